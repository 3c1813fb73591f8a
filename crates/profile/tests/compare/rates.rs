//! How often verdicts and intervals are right.

use crate::machine::{Machine, NOISES, Noise};
use std::ops::RangeInclusive;
use whyprof_profile::compare::{Rule, Verdict};

/// 95%, give or take what chance does to a thousand trials, and the steps of a rank test.
const ABOUT_95: RangeInclusive<f64> = 0.93..=0.975;

/// Shares of the trials, and the mean number of runs.
#[derive(Debug, Default)]
struct Rates {
    covered: f64,
    slower: f64,
    faster: f64,
    same: f64,
    runs: f64,
}

impl Rates {
    fn of(machine: Machine, rule: Rule, trials: u32) -> Self {
        let mut rates = Self::default();
        for seed in 0..trials {
            let benchmark = machine.run(rule, seed.into());
            let found = benchmark.comparison(1);
            let share = |happened: bool| f64::from(happened) / f64::from(trials);
            rates.covered += share(found.interval.is_some_and(|it| (it.low..=it.high).contains(&machine.ratio)));
            rates.slower += share(found.verdict == Verdict::Slower);
            rates.faster += share(found.verdict == Verdict::Faster);
            rates.same += share(found.verdict == Verdict::Same);
            rates.runs += benchmark.runs() as f64 / f64::from(trials);
        }
        let Machine { noise, ratio, builds, between_builds, sittings, between_sittings, .. } = machine;
        println!(
            "{noise:?} {ratio}, builds {builds:?} ±{between_builds}, sittings {sittings} ±{between_sittings}: {rates:.3?}"
        );
        rates
    }

    #[track_caller]
    fn assert_honest(&self) {
        assert!(self.slower + self.faster <= 0.05 && self.covered >= *ABOUT_95.start(), "{self:?}");
    }
}

fn until_sure() -> Rule {
    Rule::until_sure(None)
}

#[test]
fn forty_runs_give_95_percent_coverage_under_every_noise() {
    for noise in NOISES {
        let rates = Rates::of(Machine::new(noise, 1.0), Rule::fixed(40), 1000);
        rates.assert_honest();
        assert!(ABOUT_95.contains(&rates.covered), "{rates:?}");
    }
}

#[test]
fn few_runs_raise_no_more_false_alarms() {
    for (noise, runs) in NOISES.into_iter().flat_map(|noise| [3, 5, 6, 10].map(|runs| (noise, runs))) {
        Rates::of(Machine::new(noise, 1.0), Rule::fixed(runs), 2000).assert_honest();
    }
}

#[test]
fn forty_runs_find_a_slowdown_of_5_percent() {
    for noise in NOISES {
        let rates = Rates::of(Machine::new(noise, 1.05), Rule::fixed(40), 1000);
        let least = if matches!(noise, Noise::TwoModes) { 0.5 } else { 0.9 };
        assert!(rates.slower >= least && ABOUT_95.contains(&rates.covered), "{rates:?}");
    }
}

#[test]
fn repeated_looks_raise_no_more_false_alarms() {
    for noise in NOISES {
        Rates::of(Machine::new(noise, 1.0), until_sure(), 300).assert_honest();
    }
}

#[test]
fn a_clear_difference_stops_early_and_its_interval_still_holds() {
    for noise in NOISES {
        let [slower, faster] = [1.1, 0.9].map(|ratio| Rates::of(Machine::new(noise, ratio), until_sure(), 300));
        let (least, most_runs) = if matches!(noise, Noise::TwoModes) { (0.75, 70.0) } else { (0.99, 20.0) };
        assert!(slower.slower >= least && slower.covered >= 0.95 && slower.runs <= most_runs, "{slower:?}");
        assert!(faster.faster >= least && faster.covered >= 0.95 && faster.runs <= most_runs, "{faster:?}");
    }
}

#[test]
fn same_is_found_when_true_and_seldom_when_not() {
    let patient = Rule { max_runs: 600, ..Rule::until_sure(Some(std::time::Duration::MAX)) };
    assert!(Rates::of(Machine::new(Noise::Drift, 1.0), patient, 60).same >= 0.85);
    assert!(Rates::of(Machine::new(Noise::Drift, 1.0101), patient, 60).same <= 0.05);
}

#[test]
fn the_luck_of_builds_is_in_the_interval() {
    let lucky = |builds, between_builds, ratio| Machine { builds, between_builds, ..Machine::new(Noise::Drift, ratio) };
    for builds in [[2, 2], [3, 3], [5, 5], [1, 4], [6, 3]] {
        for between in [0.0, 0.01, 0.04] {
            Rates::of(lucky(builds, between, 1.0), Rule::fixed(40), 500).assert_honest();
        }
    }
    Rates::of(lucky([4, 4], 0.04, 1.0), until_sure(), 200).assert_honest();
    assert!(Rates::of(lucky([5, 5], 0.01, 1.05), Rule::fixed(40), 500).slower >= 0.85);
    // With one build a side nothing can tell luck from a change, which is why there is --builds.
    assert!(Rates::of(lucky([1, 1], 0.04, 1.0), Rule::fixed(40), 200).covered < 0.5);
}

#[test]
fn the_luck_of_sittings_is_in_the_interval() {
    let lucky =
        |sittings, between_sittings, ratio| Machine { sittings, between_sittings, ..Machine::new(Noise::Drift, ratio) };
    for sittings in [2, 3, 5] {
        for between in [0.0, 0.05] {
            Rates::of(lucky(sittings, between, 1.0), Rule::fixed(20), 1000).assert_honest();
        }
    }
    Rates::of(lucky(3, 0.05, 1.0), until_sure(), 200).assert_honest();
    let both = Machine { builds: [3, 3], between_builds: 0.03, ..lucky(3, 0.03, 1.0) };
    Rates::of(both, Rule::fixed(20), 500).assert_honest();
    assert!(Rates::of(lucky(4, 0.005, 1.05), Rule::fixed(20), 500).slower >= 0.9);
}

#[test]
fn twenty_benchmarks_share_one_chance_of_a_false_alarm() {
    const SUITES: u64 = 200;
    let alarms = |family| {
        let alarmed = |seed: u64| {
            let machine = Machine { family, ..Machine::new(NOISES[seed as usize % NOISES.len()], 1.0) };
            matches!(machine.run(Rule::fixed(20), seed).comparison(1).verdict, Verdict::Faster | Verdict::Slower)
        };
        (0..SUITES).filter(|suite| (suite * 20..suite * 20 + 20).any(alarmed)).count() as f64 / SUITES as f64
    };
    let (corrected, uncorrected) = (alarms(20), alarms(1));
    println!("suites of 20 with a false alarm: {corrected}, and {uncorrected} without the correction");
    assert!(corrected <= 0.05 && uncorrected > 0.15);
    let one_of_many = Machine { family: 20, ..Machine::new(Noise::Drift, 1.05) };
    assert!(Rates::of(one_of_many, until_sure(), 200).slower >= 0.9);
}
