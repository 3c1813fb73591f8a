//! What is worked out from the calls: components, errors and verdicts.

use super::{Calls, Function, Own};
use crate::interval::NORMAL_REACH;
use indexmap::IndexMap;
use layout::calls::is_steady;

/// The clock's own cost is known to about this share of its step, or a nanosecond.
const CALIBRATION_ERROR: f64 = 0.1;
/// Fewer timed calls give no verdict.
const FREQUENT: u64 = 100;

/// One module's time.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Component<'a> {
    /// The module.
    pub name: &'a str,
    /// In its own code. For an executable, that includes what a thread spent in no call.
    pub own: Own,
    /// In each module that it calls, with all that those call, the most first.
    pub callees: Vec<(&'a str, f64)>,
}

/// Whether a function need not be timed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Steadiness {
    /// See [`is_steady`].
    pub is_steady: bool,
    /// Its median duration without descheduled time.
    pub cost_ns: f64,
    /// How far count times cost is above the measured time without preemption, as a share of that.
    pub error: f64,
}

impl Calls {
    /// The modules, the most own time first.
    pub fn components(&self) -> Vec<Component<'_>> {
        let mut components: IndexMap<&str, (Own, IndexMap<&str, f64>)> = IndexMap::new();
        for thread in &self.threads {
            components.entry(&thread.program).or_default().0 += thread.outside;
        }
        for function in &self.functions {
            components.entry(&function.edge.callee).or_default().0 += function.own;
            let callees = &mut components.entry(&function.edge.caller).or_default().1;
            *callees.entry(&function.edge.callee).or_default() += function.inclusive_ns();
        }
        let component = |(name, (own, callees)): (_, (_, IndexMap<_, f64>))| Component {
            name,
            own,
            callees: callees.sorted_by(|_, one, _, other| other.total_cmp(one)).collect(),
        };
        let mut components: Vec<Component> = components.into_iter().map(component).collect();
        components.sort_by(|one, other| other.own.total_ns().total_cmp(&one.own.total_ns()));
        components
    }

    /// How many calls there were.
    pub fn count(&self) -> u64 {
        self.functions.iter().fold(0, |sum, function| sum.saturating_add(function.count))
    }

    /// The fewest functions that make up `share` of all calls, the most frequent first.
    pub fn most_called(&self, share: f64) -> Vec<&Function> {
        let mut functions: Vec<&Function> = self.functions.iter().collect();
        functions.sort_by_key(|function| std::cmp::Reverse(function.count));
        let mut wanted = share * self.count() as f64;
        functions.retain(|function| (wanted > 0.0, wanted -= function.count as f64).0);
        functions
    }

    /// All calls as those of one function, for their distribution.
    pub fn whole(&self) -> Function {
        self.functions.iter().cloned().fold(Function::default(), |mut whole, function| (whole.add(function), whole).1)
    }

    /// Durations below this cannot be told from zero or from one step of the clock.
    pub fn resolution_ns(&self) -> f64 {
        1.5 * self.clock_step_ns
    }

    /// How far the time of `function` may be from its estimate, through sampling and the clock's calibration.
    pub fn error_ns(&self, function: &Function) -> f64 {
        let calibration = function.raw.weight() * (CALIBRATION_ERROR * self.clock_step_ns).max(1.0);
        (NORMAL_REACH * function.variance.max(0.0).sqrt()).hypot(calibration)
    }

    /// The verdict on `function`, if it was timed often enough.
    pub fn steadiness(&self, function: &Function) -> Option<Steadiness> {
        let cost_ns = function.running.quantile(0.5).filter(|_| function.timed >= FREQUENT)?;
        let mean = function.running.mean()? + function.time.blocked_ns / function.running.weight();
        let error = if mean > 0.0 { cost_ns / mean - 1.0 } else { 0.0 };
        Some(Steadiness { is_steady: is_steady(mean, cost_ns, self.clock_step_ns), cost_ns, error })
    }
}
