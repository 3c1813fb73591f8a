//! What holds of every profile that whyprof recorded, and what the reports rely on. A checksum cannot vouch for it,
//! since whoever alters a file can make a new one.

use crate::Profile;
use crate::causal::Causal;
use crate::compare::Benchmark;
use crate::histogram::Histogram;
use crate::stacks::Stacks;

/// The first thing that is wrong with `profile`, as a clause.
pub fn first(profile: &Profile) -> Option<&'static str> {
    let calls = profile.calls.iter().flat_map(|calls| &calls.functions).flat_map(|it| [&it.raw, &it.running]);
    let kinds = profile.work.iter().flat_map(|work| work.kinds.values());
    let mut histograms = calls.chain(kinds.flat_map(|kind| kind.figures.values().map(|it| &it.values)));
    let checks = [
        (profile.paths.iter().all(|paths| paths.is_sound()), "its paths refer to blocks that it does not hold"),
        (are_sound(&profile.stacks), "its stacks refer to frames or threads that it does not hold"),
        (profile.causal.iter().all(is_sound), "its experiments do not fit its targets and progress points"),
        (histograms.all(Histogram::is_sound), "one of its histograms is impossible"),
        (profile.compare.iter().all(fits_its_sides), "the runs of a comparison do not fit its commands"),
    ];
    checks.into_iter().find(|(holds, _)| !holds).map(|(_, flaw)| flaw)
}

fn are_sound(stacks: &Stacks) -> bool {
    stacks.stacks.iter().all(|stack| {
        stack.frames.iter().all(|&frame| (frame as usize) < stacks.frames.len())
            && stack.thread.is_none_or(|thread| (thread as usize) < stacks.threads.len())
    })
}

fn is_sound(causal: &Causal) -> bool {
    causal.series.iter().flatten().all(|experiment| {
        experiment.percent <= 100
            && experiment.target.is_none_or(|target| (target as usize) < causal.targets.len())
            && experiment.visits.len().max(experiment.in_flight_ns.len()) <= causal.points.len()
    })
}

fn fits_its_sides(Benchmark { sides, sittings, family, .. }: &Benchmark) -> bool {
    let mut blocks = sittings.iter().flat_map(|sitting| &sitting.blocks);
    !sides.is_empty()
        && (*family > 0 || sides.len() == 1)
        && sides.iter().all(|side| !side.builds.is_empty())
        && sittings.iter().all(|sitting| sitting.fresh_from.keys().all(|&side| side < sides.len()))
        && blocks.all(|block| {
            block.len() == sides.len() && block.iter().zip(sides).all(|(sample, side)| sample.build < side.builds.len())
        })
}
