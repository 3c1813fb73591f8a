//! Verdicts on runs that were made up to show one thing each.

use crate::machine::{failed, scripted, timed};
use std::time::Duration;
use whyprof_profile::compare::{Basis, Benchmark, Criterion, Doubt, End, Failure, Metric, Rule, Sample, Verdict};

/// Block `n` of two commands that take these times, within 0.1%.
fn steady(n: usize, old: f64, new: f64) -> [Sample; 2] {
    let jitter = |step: f64| 1.0 + (n as f64 * step).sin() / 1000.0;
    [timed(old * jitter(1.7)), timed(new * jitter(2.9))]
}

fn fixed(runs: usize, block: impl Fn(usize) -> [Sample; 2]) -> Benchmark {
    scripted(Rule::fixed(runs), Criterion::default(), block)
}

fn until_sure(block: impl Fn(usize) -> [Sample; 2]) -> Benchmark {
    scripted(Rule::until_sure(Some(Duration::from_secs(200))), Criterion::default(), block)
}

#[test]
fn the_threshold_parts_the_verdicts() {
    let verdicts = [98.0, 99.5, 100.0, 100.5, 102.0].map(|new| until_sure(|n| steady(n, 100.0, new)));
    assert_eq!(verdicts.each_ref().map(Benchmark::runs), [12, 21, 21, 21, 6]);
    let [faster, same, slower] = [Verdict::Faster, Verdict::Same, Verdict::Slower];
    assert_eq!(verdicts.map(|it| it.comparison(1).verdict), [faster, same, same, same, slower]);
}

#[test]
fn a_higher_score_is_faster_and_keeps_its_ratio() {
    let higher = Criterion { higher_is_better: true, ..Criterion::default() };
    let [up, down] = [120.0, 80.0].map(|new| scripted(Rule::until_sure(None), higher, |n| steady(n, 100.0, new)));
    assert_eq!([up.comparison(1).verdict, down.comparison(1).verdict], [Verdict::Faster, Verdict::Slower]);
    assert!((up.comparison(1).ratio.unwrap() - 1.2).abs() < 0.01);
}

#[test]
fn one_pair_has_a_ratio_two_an_interval_and_three_a_verdict() {
    let found = [1, 2, 3].map(|runs| fixed(runs, |n| steady(n, 100.0, 200.0)).comparison(1));
    assert!(found.iter().all(|it| (it.ratio.unwrap() - 2.0).abs() < 0.01));
    assert_eq!(found.map(|it| it.interval.is_some()), [false, true, true]);
    assert_eq!(found.map(|it| it.doubt), [Some(Doubt::TooFewRuns), Some(Doubt::TooFewRuns), None]);
}

#[test]
fn readings_that_never_vary_or_have_no_ratio_are_judged_too() {
    let found = |old, new| until_sure(|_| [timed(old), timed(new)]).comparison(1);
    assert_eq!([found(7.0, 7.0).verdict, found(7.0, 9.0).verdict], [Verdict::Same, Verdict::Slower]);
    assert_eq!(found(7.0, 9.0).basis, Basis::Typical);
    for (old, new) in [(0.0, 1.0), (1.0, 0.0), (-1.0, -2.0)] {
        assert_eq!((found(old, new).ratio, found(old, new).doubt), (None, Some(Doubt::NotPositive)));
    }
}

#[test]
fn a_failure_blocks_faster_but_not_slower() {
    let flaky = |side: usize, failure, new| {
        let benchmark = fixed(20, |n| {
            let mut block = steady(n, 100.0, new);
            block[side] = if n == 3 { failed(failure) } else { block[side].clone() };
            block
        });
        assert_eq!((benchmark.failed(side), benchmark.comparison(1).pairs), (1, 19));
        benchmark.comparison(1).doubt
    };
    for side in [0, 1] {
        assert_eq!(flaky(side, Failure::Status(1), 50.0), Some(Doubt::Failures));
        assert_eq!(flaky(side, Failure::Status(1), 200.0), None);
    }
    assert_eq!(flaky(0, Failure::TimedOut, 200.0), Some(Doubt::Failures));
    let hopeless = until_sure(|_| [timed(1.0), failed(Failure::Status(3))]);
    assert_eq!((hopeless.runs(), hopeless.total_failure()), (5, Some(Failure::Status(3))));
}

#[test]
fn a_regression_that_does_not_return_is_not_reported() {
    let passing = |blocks| move |n| steady(n, 100.0, if n < blocks { 110.0 } else { 99.9 });
    assert_eq!(until_sure(passing(3)).comparison(1).verdict, Verdict::Same);
    assert_eq!(fixed(10, passing(10)).comparison(1).verdict, Verdict::Slower);
    let confirming = Rule { confirm: true, ..Rule::fixed(10) };
    assert_eq!(scripted(confirming, Criterion::default(), passing(10)).comparison(1).verdict, Verdict::Inconclusive);
    let lasting = scripted(confirming, Criterion::default(), |n| steady(n, 100.0, 110.0));
    assert_eq!((lasting.comparison(1).verdict, lasting.runs()), (Verdict::Slower, 14));
}

#[test]
fn a_rare_slow_path_is_not_trimmed_away() {
    for usual in [100.0, 97.0] {
        let found = until_sure(|n| steady(n, 100.0, if n % 6 == 2 { 300.0 } else { usual })).comparison(1);
        assert_eq!((found.verdict, found.basis), (Verdict::Slower, Basis::Mean));
        assert!((found.ratio.unwrap() - 1.32).abs() < 0.04);
    }
}

#[test]
fn one_stray_run_moves_the_mean_and_not_the_verdict() {
    let benchmark = fixed(20, |n| steady(n, if n == 7 { 1100.0 } else { 100.0 }, 105.0));
    let summary = benchmark.summary(0, Metric::Wall).unwrap();
    assert_eq!([summary.mean, summary.mean_without_outliers, summary.median].map(f64::round), [150.0, 100.0, 100.0]);
    assert_eq!((summary.outliers, benchmark.comparison(1).verdict), (1, Verdict::Slower));
    let ratios = [benchmark.ratio_of_means(1, Metric::Wall), benchmark.ratio_without_outliers(1, Metric::Wall)];
    assert_eq!(ratios.map(|ratio| (ratio.unwrap().value * 100.0).round()), [70.0, 105.0]);
}

#[test]
fn runs_go_on_until_the_limit_is_decided() {
    let limited = |limit, new: f64| {
        let criterion = Criterion { limit: Some(limit), ..Criterion::default() };
        let rule = Rule::until_sure(Some(Duration::from_secs(50)));
        let benchmark = scripted(rule, criterion, |n| steady(n, 100.0, new + (n as f64).sin()));
        (benchmark.breaks_limit(1), benchmark.sittings[0].end)
    };
    assert_eq!([limited(0.05, 103.0), limited(0.05, 108.0)], [(false, End::Sure), (true, End::Sure)]);
    assert_eq!(limited(0.05, 105.0).1, End::Budget);
}
