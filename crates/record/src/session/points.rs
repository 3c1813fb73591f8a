//! The progress points of a run, each with a counter in shared memory.

use profile::causal::PointKind;

/// A point's place here is its counter's index.
#[derive(Clone, Default)]
pub struct Points(Vec<(PointKind, String)>);

impl Points {
    /// The index of the point's counter, unless all are taken.
    pub fn counter(&mut self, kind: PointKind, name: &str) -> Option<u16> {
        let known = self.0.iter().position(|point| point.0 == kind && point.1 == name);
        if known.is_none() && self.0.len() < layout::COUNTERS {
            self.0.push((kind, name.into()));
            return Some(self.0.len() as u16 - 1);
        }
        known.map(|index| index as u16)
    }

    /// The points, in the order of their counters.
    pub fn all(&self) -> &[(PointKind, String)] {
        &self.0
    }
}
