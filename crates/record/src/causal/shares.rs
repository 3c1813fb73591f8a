//! Estimates the target's share of each class of segments, from the latest samples: see [`layout::delays`].

use super::targets::{Owners, TargetId};
use layout::delays::{Experiment, Key, WHOLE};
use std::collections::{HashMap, VecDeque};

/// The most samples behind one share.
const WINDOW: usize = 512;
/// A thread's own share at a site needs this many. Until then that of all threads at the site stands in.
const OWN_SAMPLES: usize = 4;
/// The log-likelihood ratio at which the latest samples are taken to differ from those before.
const CHANGE: f64 = 9.0;
/// Half of the table that the agent reads.
const MOST_CLASSES: usize = 8192;

#[derive(Default)]
struct History {
    /// Newest first.
    samples: VecDeque<(Owners, u64)>,
    needed: usize,
    /// The number of the latest sample.
    latest: u64,
}

/// The recent samples of every class, whatever their target, so that a new experiment starts with good shares.
#[derive(Default)]
pub struct Shares {
    histories: HashMap<Key, History>,
    changed: Vec<Key>,
    samples: u64,
    published: u64,
    target: Option<TargetId>,
}

impl Shares {
    /// Adds `ns` of running by `thread` in a segment that began at `site`.
    pub fn ran(&mut self, thread: u32, site: u64, owners: Owners, ns: u64) {
        for (key, needed) in Key::running(thread, site).into_iter().zip([OWN_SAMPLES, 1, 1]) {
            self.add(key, needed, owners, ns);
        }
    }

    /// Adds a wait for a timer or a device at `site`.
    pub fn waited(&mut self, site: u64, owners: Owners, ns: u64) {
        self.add(Key::waiting(site), 1, owners, ns);
    }

    fn add(&mut self, key: Key, needed: usize, owners: Owners, ns: u64) {
        self.samples += 1;
        let history = self.histories.entry(key).or_default();
        if history.latest <= self.published {
            self.changed.push(key);
        }
        history.samples.truncate(WINDOW - 1);
        history.samples.push_front((owners, ns));
        (history.needed, history.latest) = (needed, self.samples);
    }

    /// Brings the agents' table up to date for `target`.
    pub fn publish(&mut self, target: Option<TargetId>, experiment: &Experiment) {
        if self.histories.len() > MOST_CLASSES {
            let mut ages: Vec<u64> = self.histories.values().map(|history| history.latest).collect();
            let (_, &mut median, _) = ages.select_nth_unstable(self.histories.len() / 2);
            self.histories.retain(|_, history| history.latest > median);
        }
        if std::mem::replace(&mut self.target, target) != target && target.is_some() {
            experiment.clear();
            self.changed = self.histories.keys().copied().collect();
        }
        for key in self.changed.drain(..) {
            if let (Some(target), Some(history)) = (target, self.histories.get(&key))
                && history.samples.len() >= history.needed
            {
                experiment.publish(key, (share(&history.samples, target) * WHOLE as f64).round() as u64);
            }
        }
        self.published = self.samples;
    }
}

/// The share of `target` in the samples since its last change.
fn share(samples: &VecDeque<(Owners, u64)>, target: TargetId) -> f64 {
    let is_hit = |owners: &Owners| owners.each().any(|owner| owner == target);
    let all_hits = samples.iter().filter(|(owners, _)| is_hit(owners)).count();
    let (mut hits, mut hit_ns, mut ns) = (0, 0.0, 0.0);
    let mut changed: Option<(f64, f64)> = None;
    for (count, (owners, weight)) in (1..).zip(samples) {
        ns += *weight as f64;
        if is_hit(owners) {
            (hits, hit_ns) = (hits + 1, hit_ns + *weight as f64);
        }
        if usize::is_power_of_two(count) && count < samples.len() {
            let evidence = likelihood(hits, count) + likelihood(all_hits - hits, samples.len() - count)
                - likelihood(all_hits, samples.len());
            if evidence > changed.map_or(CHANGE, |(best, _)| best) {
                changed = Some((evidence, hit_ns / ns));
            }
        }
    }
    changed.map_or(hit_ns / ns, |(_, share)| share)
}

/// The log-likelihood of `hits` in `count` draws, at the chance that fits them best.
fn likelihood(hits: usize, count: usize) -> f64 {
    [hits, count - hits]
        .into_iter()
        .filter(|&part| part > 0)
        .map(|part| part as f64 * (part as f64 / count as f64).ln())
        .sum()
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{RngExt, SeedableRng, rngs::StdRng};

    fn samples(hits: impl Iterator<Item = bool>) -> VecDeque<(Owners, u64)> {
        hits.map(|hit| (Owners { line: Some(hit.into()), ..Owners::default() }, 1000)).collect()
    }

    #[test]
    fn a_steady_share_uses_the_whole_window_without_bias() {
        let mut random = StdRng::seed_from_u64(1);
        for truth in [0.02, 0.5] {
            let shares: Vec<f64> =
                (0..400).map(|_| share(&samples((0..WINDOW).map(|_| random.random_bool(truth))), 1)).collect();
            assert!((shares.iter().sum::<f64>() / 400.0 / truth - 1.0).abs() < 0.05);
            assert!(shares.iter().filter(|share| (*share - truth).abs() > 0.08).count() < 4);
        }
    }

    #[test]
    fn a_new_phase_shows_within_a_few_samples() {
        assert_eq!(share(&samples((0..WINDOW).map(|age| age >= 4)), 1), 0.0);
        assert_eq!(share(&samples((0..WINDOW).map(|age| age >= 16 && age % 2 == 0)), 1), 0.0);
    }
}
