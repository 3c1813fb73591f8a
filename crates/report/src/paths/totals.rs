//! The figures that sum up a whole path profile.

use profile::paths::{End, Flow, Paths};
use serde::Serialize;

/// Shares are of all the runs of paths, unless they say otherwise.
#[derive(Default, Serialize)]
pub struct Totals {
    /// How many paths were counted, each as often as it ran.
    pub executions: f64,
    /// How many instructions those hold.
    pub instructions: f64,
    /// How many different paths ran.
    pub distinct: usize,
    /// How few of them hold 90% of the instructions.
    pub covering_90_percent: usize,
    /// The share that ends at a cut.
    pub cut_share: f64,
    /// The share that an edge profile would have put on the right path.
    pub edge_predicted_share: f64,
    /// How many paths began and did not end.
    pub abandoned: f64,
}

impl Totals {
    pub fn of(paths: &Paths) -> Self {
        let (mut totals, mut weights) = (Self::default(), Vec::new());
        for (_, function) in paths.functions() {
            for path in function.ran() {
                totals.executions += path.count as f64;
                totals.cut_share += if matches!(path.end, End::Cut(_)) { path.count as f64 } else { 0.0 };
                weights.push(function.weight(path));
            }
            totals.edge_predicted_share += Flow::of(function).predicted();
            totals.abandoned += function.abandoned as f64;
        }
        totals.cut_share /= totals.executions.max(1.0);
        totals.edge_predicted_share /= totals.executions.max(1.0);
        weights.sort_by(|a, b| b.total_cmp(a));
        (totals.distinct, totals.instructions) = (weights.len(), weights.iter().fold(0.0, |sum, weight| sum + weight));
        let before_each = weights.iter().scan(0.0, |sum, weight| Some(std::mem::replace(sum, *sum + weight)));
        totals.covering_90_percent = before_each.take_while(|&before| before < 0.9 * totals.instructions).count();
        totals
    }
}
