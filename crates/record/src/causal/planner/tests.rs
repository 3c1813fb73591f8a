//! The planner and the estimator against simulated programs, whose true gains are known.

use super::*;
use profile::causal::{Causal, Experiment, Point, PointKind, Target, TargetKind, Verdict};
use std::ops::Range;

const LENGTH_NS: f64 = 5e7;
const VISITS: f64 = 1e4;

struct Line {
    /// Its time over the run's, while it runs.
    presence: f64,
    /// The time saved for each nanosecond that is removed from it.
    efficiency: f64,
    /// The experiments during which it runs.
    phase: Range<usize>,
    /// The speed-up beyond which it saves no more.
    knee: f64,
    whole: Option<u32>,
}

fn line(presence: f64, efficiency: f64) -> Line {
    Line { presence, efficiency, phase: 0..usize::MAX, knee: 1.0, whole: None }
}

/// Runs so many experiments on a machine whose speed drifts by 10% and jumps about by up to `noise`.
fn simulate(lines: &[Line], count: usize, noise: f64, seed: u64, fixed: Option<u8>) -> Causal {
    let (mut planner, mut random) = (Planner::new(seed, fixed, false), StdRng::seed_from_u64(!seed));
    let mut targets: Vec<Target> = (0..lines.len())
        .map(|number| Target {
            kind: TargetKind::Line,
            name: number.to_string(),
            function: None,
            symbol: None,
            source: None,
            cpu_ns: 0,
            present_ns: 0,
            samples: 0,
        })
        .collect();
    let mut series = Vec::new();
    for step in 0..count {
        let Trial { target, percent, .. } = planner.next();
        let length = LENGTH_NS * (1.0 + 0.1 * (step as f64 / 30.0).sin());
        let time_in = |line: &Line| if line.phase.contains(&step) { line.presence * length } else { 0.0 };
        for (number, line) in lines.iter().enumerate().filter(|(_, line)| time_in(line) > 0.0) {
            planner.warm(number as u32, line.whole, time_in(line));
            targets[number].present_ns += time_in(line) as u64;
            targets[number].samples += (time_in(line) / 1e6).ceil() as u64;
        }
        let chosen = target.map(|target| &lines[target as usize]);
        let removed = chosen.map_or(0.0, |line| time_in(line) * f64::from(percent) / 100.0);
        let saved = chosen.map_or(0.0, |line| removed.min(time_in(line) * line.knee) * line.efficiency);
        let real_ns = (length * (1.0 + noise * random.random_range(-1.0..1.0)) + removed - saved) as u64;
        let (inserted_ns, removed_ns, visits) = (removed as u64, removed as u64, vec![VISITS as u64]);
        let experiment =
            Experiment { target, percent, real_ns, inserted_ns, removed_ns, visits, ..Experiment::default() };
        planner.learn(&experiment);
        series.push(experiment);
    }
    let points = vec![Point {
        name: "op".into(),
        kind: PointKind::Throughput,
        visits: VISITS as u64 * count as u64,
        timed: false,
    }];
    Causal { points, targets, series: vec![series], ..Causal::default() }
}

fn tries(causal: &Causal, target: u32) -> usize {
    causal.series[0].iter().filter(|experiment| experiment.target == Some(target)).count()
}

#[test]
fn a_seed_repeats_the_plan() {
    let plan = |seed| simulate(&[line(0.5, 1.0), line(0.5, 0.0)], 50, 0.0, seed, None).series;
    assert!(plan(1) == plan(1) && plan(1) != plan(2));
}

#[test]
fn every_experiment_has_a_baseline_next_to_it() {
    for fixed in [None, Some(30)] {
        let series = simulate(&[line(0.5, 1.0), line(0.2, 0.0)], 100, 0.0, 3, fixed).series.remove(0);
        assert!(series.windows(3).all(|three| three.iter().filter(|it| it.percent == 0).count() == 1));
        assert!(fixed.is_none_or(|fixed| series.iter().all(|it| it.percent == 0 || it.percent == fixed)));
    }
}

#[test]
fn one_deck_fills_a_curve() {
    for seed in 0..20 {
        let causal = simulate(&[line(0.5, 1.0)], 63, 0.02, seed, None);
        let percents: Vec<u8> = causal.rankings()[0].curves[0].gains.iter().map(|gain| gain.percent).collect();
        assert_eq!(percents, (0..=100).step_by(5).collect::<Vec<u8>>());
    }
}

#[test]
fn a_cool_bottleneck_ranks_above_hot_lines_and_a_long_tail() {
    let hot = (0..4).map(|_| line(0.9, 0.0));
    let lines: Vec<Line> =
        [line(0.15, 1.0)].into_iter().chain(hot).chain((0..300).map(|_| line(0.0005, 1.0))).collect();
    for seed in 0..20 {
        let causal = simulate(&lines, 125, 0.03, seed, None);
        let best = &causal.rankings()[0].curves[0];
        assert_eq!((best.target.name.as_str(), best.verdict), ("0", Verdict::Helps));
        assert!(tries(&causal, 0) * 4 > tries(&causal, 1), "it has a sixth of the heat");
    }
}

#[test]
fn the_coldest_line_keeps_a_chance() {
    let causal = simulate(&[line(1.0, 1.0), line(1e-7, 1.0)], 600, 0.0, 5, None);
    assert!((1..40).contains(&tries(&causal, 1)));
}

#[test]
fn a_line_that_starts_late_is_found_and_gains_only_its_phase() {
    let lines = [Line { phase: 0..150, ..line(1.0, 1.0) }, Line { phase: 150..200, ..line(1.0, 1.0) }];
    let causal = simulate(&lines, 200, 0.02, 7, None);
    assert!(causal.series[0][156..].iter().all(|experiment| experiment.target != Some(0)));
    for (curve, share) in causal.rankings()[0].curves.iter().zip([0.75, 0.25]) {
        assert!((curve.headline().share.value - share / 2.0).abs() < 0.02, "{:?}", curve.headline());
        assert!(curve.gains.iter().all(|gain| gain.share.value < share + 0.03));
    }
}

#[test]
fn intervals_hold_the_truth() {
    let lines = [line(0.5, 0.6), line(0.8, 0.0), line(0.1, 1.0)];
    for (count, fixed) in [(20, None), (100, None), (100, Some(50))] {
        let (mut held, mut all) = (0, 0);
        for seed in 0..100 {
            for curve in &simulate(&lines, count, 0.15, seed, fixed).rankings()[0].curves {
                let line = &lines[curve.target.name.parse::<usize>().unwrap()];
                for gain in &curve.gains[1..] {
                    let truth = line.presence * line.efficiency * f64::from(gain.percent) / 100.0;
                    (held, all) = (held + usize::from((gain.share.low..=gain.share.high).contains(&truth)), all + 1);
                }
            }
        }
        assert!((0.93..0.995).contains(&(held as f64 / all as f64)), "{held} of {all} with {count} experiments");
    }
}

#[test]
fn verdicts_tell_help_contention_and_too_little_data_apart() {
    let verdicts = |count, noise| {
        let causal = simulate(&[line(0.5, 1.0), line(0.5, 0.0), line(0.5, -0.5)], count, noise, 11, None);
        causal.rankings()[0].curves.iter().map(|curve| curve.verdict).collect::<Vec<_>>()
    };
    assert_eq!(verdicts(100, 0.02), [Verdict::Helps, Verdict::NoGain, Verdict::Contention]);
    assert_eq!(verdicts(7, 0.02), [Verdict::TooLittleData; 3]);
}

#[test]
fn merged_profiles_pool_their_experiments_by_name() {
    let lines = [line(0.5, 1.0), line(0.5, 0.0)];
    let (mut merged, mut later) = (simulate(&lines, 40, 0.1, 1, Some(50)), simulate(&lines, 400, 0.1, 2, Some(50)));
    let width = |causal: &Causal| causal.rankings()[0].curves[1].headline().share.reach();
    let before = width(&merged);
    later.targets.reverse();
    later.series[0].iter_mut().for_each(|experiment| experiment.target = experiment.target.map(|target| 1 - target));
    merged.merge(later);
    assert_eq!((merged.experiments(), merged.targets.len(), merged.points.len()), (440, 2, 1));
    assert!(
        (merged.rankings()[0].curves[0].headline().share.value - 0.25).abs() < 0.02 && width(&merged) < before / 2.0
    );
}

#[test]
fn one_wild_experiment_does_not_put_a_target_first() {
    let mut causal = simulate(&[line(0.9, 0.3), line(0.1, 0.0)], 17, 0.02, 1, Some(50));
    let first = causal.series[0].iter().position(|experiment| experiment.target == Some(1)).unwrap();
    causal.series[0][first].visits[0] *= 5;
    causal.series[0].iter_mut().skip(first + 1).filter(|it| it.target == Some(1)).for_each(|it| it.target = None);
    let curves = &causal.rankings()[0].curves;
    assert_eq!((curves[0].target.name.as_str(), curves[1].verdict), ("0", Verdict::TooLittleData));
    assert!(curves[1].headline().share.value < 0.051);
}

#[test]
fn a_function_that_gains_nothing_rules_its_lines_out() {
    let spent_on_lines = |whole| {
        let idle = (0..19).map(|_| Line { whole, ..line(1.0 / 19.0, 0.0) });
        let lines: Vec<Line> = [line(1.0, 0.0), line(0.09, 1.0)].into_iter().chain(idle).collect();
        let runs = (0..20).map(|seed| simulate(&lines, 60, 0.01, seed, None));
        runs.map(|causal| (2..21).map(|line| tries(&causal, line)).sum::<usize>()).sum::<usize>()
    };
    assert!(spent_on_lines(Some(0)) * 3 < spent_on_lines(None) * 2);
}

#[test]
fn a_small_gain_is_proven_beside_plain_ones_and_idle_lines() {
    let idle = (0..19).map(|_| Line { whole: Some(0), ..line(1.0 / 19.0, 0.0) });
    let others = [line(1.0, 0.0), line(0.09, 1.0), line(0.85, 1.0), line(0.85, 1.0)];
    let lines: Vec<Line> = others.into_iter().chain(idle).collect();
    let proven = (0..40).filter(|&seed| {
        let causal = simulate(&lines, 240, 0.05, seed, None);
        let rankings = causal.rankings();
        rankings[0].curves.iter().any(|curve| curve.target.name == "1" && curve.verdict == Verdict::Helps)
    });
    let proven = proven.count();
    assert!(proven >= 33, "{proven} of 40");
}

#[test]
fn a_whole_curve_is_refined_near_its_knee() {
    let causal = simulate(&[Line { knee: 0.3, ..line(0.8, 1.0) }], 600, 0.02, 4, None);
    let count = |percent| causal.series[0].iter().filter(|it| it.percent == percent).count();
    assert!(count(30) > 2 * count(90) && count(90) > 3, "{} and {}", count(30), count(90));
}

#[test]
fn the_hooks_rest_between_two_baselines() {
    let mut planner = Planner::new(1, None, true);
    let trials: Vec<Trial> = (0..200).map(|_| (planner.warm(0, None, 1.0), planner.next()).1).collect();
    let rests: Vec<&[Trial]> = trials.windows(3).filter(|three| three[1].undisturbed).collect();
    assert!(
        (5..12).contains(&rests.len())
            && rests.iter().all(|three| three[0] == Trial::default() && three[2] == three[0])
    );
}
