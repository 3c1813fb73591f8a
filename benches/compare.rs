//! `whyprof compare` beside hyperfine: the cost of a run, false alarms, power and early stopping.
//!
//! `cargo bench --bench compare [-- PART...]`, where a part is `cost`, `drift`, `neighbour` or `jitter`.

use profile::compare::{Benchmark, Referee, Rule, Verdict};
use profile::interval::{CONFIDENCE, Interval};
use rand::RngExt;
use serde_json::Value;
use std::hint::black_box;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};
use testkit::ratios::{Invocation, ratios};
use testkit::{Folder, require, succeed};

const WHYPROF: &str = env!("CARGO_BIN_EXE_whyprof");
/// Thousands of multiplications in a run of the baseline.
const STEPS: u32 = 12_000;
const RUNS: &str = "40";

fn main() {
    require(&["hyperfine"]);
    let parts: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let wanted = |part: &str| parts.is_empty() || parts.iter().any(|named| named == part);
    let folder = Folder::default();
    folder.compile("tests/programs/compare/spin.c", &[]);
    if wanted("cost") {
        cost(&folder);
    }
    if wanted("drift") {
        Trials { folder: &folder, drift: 12, jitter: 0 }.run("A drift of 12% every two seconds");
    }
    if wanted("neighbour") {
        beside_neighbours(|| Trials { folder: &folder, drift: 0, jitter: 0 }.run("A noisy neighbour on every core"));
    }
    if wanted("jitter") {
        Trials { folder: &folder, drift: 12, jitter: 20 }.run("That drift, and up to 20% more work at random");
    }
}

/// The whole time of each tool, from its start to its report, on commands that do nothing.
fn cost(folder: &Folder) {
    for (runs, other) in [("20", "true"), ("500", "true"), ("500", "echo")] {
        let tool =
            |start: &[&str]| Invocation::new([start, &["--runs", runs, "true", other]].concat()).folder(folder.path());
        let ratio =
            ratios(15, &[tool(&["hyperfine", "-N", "--style=none"]), tool(&[WHYPROF, "compare", "-o", "out"])])[0];
        let each = ratio.baseline_ns / 2e3 / runs.parse::<f64>().unwrap();
        println!("{runs} runs of true and {other}: whyprof over hyperfine -N ({each:.0} µs a run): {ratio}");
    }
}

/// Runs `work` while a thread for each core churns memory and sleeps, in random bursts of 20 to 500 ms.
fn beside_neighbours(work: impl FnOnce()) {
    struct Finish<'a>(&'a AtomicBool);
    impl Drop for Finish<'_> {
        fn drop(&mut self) {
            self.0.store(true, Relaxed);
        }
    }
    let done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        let _even_after_a_panic = Finish(&done);
        for _ in 0..std::thread::available_parallelism().unwrap().get() {
            scope.spawn(|| {
                let burst = || Duration::from_millis(rand::rng().random_range(20..500));
                let mut memory = vec![0u8; 16 << 20];
                while !done.load(Relaxed) {
                    let end = Instant::now() + burst();
                    while Instant::now() < end {
                        black_box(&mut memory).fill(1);
                    }
                    std::thread::sleep(burst());
                }
            });
        }
        work();
    });
}

struct Trials<'a> {
    folder: &'a Folder,
    drift: u32,
    jitter: u32,
}

impl Trials<'_> {
    fn run(&self, title: &str) {
        println!("{title}");
        let [equal, slower] = [(20, 0), (10, 5)].map(|(trials, percent)| {
            let both = |_| (self.whyprof(percent, &["--runs", RUNS]), self.hyperfine(percent));
            (0..trials).map(both).collect::<(Vec<Benchmark>, Vec<Interval>)>()
        });
        let count =
            |trials: &[Benchmark], verdict| trials.iter().filter(|it| it.comparison(1).verdict == verdict).count();
        println!(
            "  false alarms in 20 trials of {RUNS} runs: whyprof {}, a t test on hyperfine's runs {}",
            count(&equal.0, Verdict::Slower) + count(&equal.0, Verdict::Faster),
            equal.1.iter().filter(|difference| difference.low > 0.0 || difference.high < 0.0).count()
        );
        println!(
            "  5% slowdowns found in 10 trials: whyprof {}, a t test on hyperfine's runs {}",
            count(&slower.0, Verdict::Slower),
            slower.1.iter().filter(|difference| difference.low > 0.0).count()
        );
        let stopped: Vec<Benchmark> = (0..10).map(|_| self.whyprof(10, &[])).collect();
        println!(
            "  10% slowdowns found and confirmed in 10 trials: {}, in {:.1} runs. A fixed test for 5% needs {}",
            count(&stopped, Verdict::Slower),
            stopped.iter().map(Benchmark::runs).sum::<usize>() as f64 / 10.0,
            fixed_size(&slower.0).map_or("over 200".into(), |runs| runs.to_string())
        );
    }

    /// Runs `tool` on the baseline and on a command that does `percent` more work.
    fn call(&self, tool: &mut Command, percent: u32) {
        let spin = |percent| format!("./spin {} {} {}", STEPS * (100 + percent) / 100, self.drift, self.jitter);
        succeed(tool.args([spin(0), spin(percent)]).current_dir(self.folder.path()));
    }

    fn whyprof(&self, percent: u32, flags: &[&str]) -> Benchmark {
        self.call(Command::new(WHYPROF).args(["compare", "-o", "out"]).args(flags), percent);
        profile::file::read(&self.folder.path().join("out")).unwrap().compare.remove(0)
    }

    /// Student's interval for the difference of the means. hyperfine itself gives no verdict.
    fn hyperfine(&self, percent: u32) -> Interval {
        self.call(Command::new("hyperfine").args(["-N", "--runs", RUNS, "--export-json", "json"]), percent);
        let json: Value = serde_json::from_slice(&std::fs::read(self.folder.path().join("json")).unwrap()).unwrap();
        let [means, deviations] =
            ["mean", "stddev"].map(|key| [0, 1].map(|side| json["results"][side][key].as_f64().unwrap()));
        let runs: f64 = RUNS.parse().unwrap();
        let error = deviations[0].hypot(deviations[1]) / runs.sqrt();
        Interval::student(means[1] - means[0], error, 2.0 * runs - 2.0, CONFIDENCE).unwrap()
    }
}

/// The fewest runs with which a fixed test finds the slowdown in nine of ten stretches of the blocks of `trials`.
fn fixed_size(trials: &[Benchmark]) -> Option<usize> {
    let blocks: Vec<_> = trials.iter().flat_map(|trial| &trial.sittings[0].blocks).collect();
    (3..=200).find(|&runs| {
        let found = blocks.windows(runs).filter(|stretch| {
            let mut referee = Referee::new(Rule::fixed(runs), trials[0].clone());
            stretch.iter().for_each(|&block| _ = referee.wants_more(block.clone(), Duration::ZERO));
            referee.finish().comparison(1).verdict == Verdict::Slower
        });
        found.count() * 10 >= blocks.windows(runs).len() * 9
    })
}
