//! What sampling costs, how near it comes to the exact profile, and whether it is safe.

use super::{RUNS, each_case, invocation, whyprof};
use std::cmp::Reverse;
use std::collections::HashMap;
use testkit::ratios::ratios;
use testkit::{Folder, succeed};

/// Each workload is repeated until it takes this long alone.
const SECONDS: f64 = 2.0;
/// So many of the hottest paths have their margins checked.
const HOTTEST: usize = 100;

/// The runs of each path and their margin, by its function's address and its id.
type Counts = HashMap<(u64, u64), (u64, f64)>;

fn read(folder: &Folder, name: &str) -> Counts {
    let paths = profile::file::read(&folder.path().join(name)).unwrap().paths.unwrap();
    let counts = paths.functions().flat_map(|(module, function)| {
        function.ran().map(move |path| ((function.address, path.id), (path.count, module.margin(path))))
    });
    counts.collect()
}

fn accuracy(exact: &Counts, sampled: &Counts) -> String {
    let [ran, estimated] = [exact, sampled].map(|counts| counts.values().map(|it| it.0 as f64).sum::<f64>());
    let of = |key| sampled.get(key).copied().unwrap_or_default();
    let overlap: f64 = exact.iter().map(|(key, it)| (it.0 as f64 / ran).min(of(key).0 as f64 / estimated)).sum();
    let mut hottest: Vec<_> = exact.iter().collect();
    hottest.sort_by_key(|(_, it)| Reverse(it.0));
    let held = hottest.iter().take(HOTTEST).filter(|(key, it)| of(key).0.abs_diff(it.0) as f64 <= of(key).1).count();
    format!("overlap {overlap:.3}, runs {:.3} of the true, {held} of {HOTTEST} margins hold", estimated / ran)
}

/// All sides are tuned by an earlier exact run.
pub fn run(folder: &Folder) {
    let modes: [(&str, &[&str]); 3] =
        [("exact", &[]), ("counted", &["--period", "65536", "--burst", "200"]), ("timed", &["--sample"])];
    each_case(SECONDS, |name, module, command| {
        succeed(whyprof(folder).args(["--module", module, "-o", "exact", "--"]).args(command));
        let flags = modes.map(|(mode, flags)| [&["--module", module, "-o", mode], flags].concat());
        let sides = [&[][..], &flags[0], &flags[1], &flags[2]].map(|flags| invocation(folder, flags, command));
        let found = ratios(RUNS, &sides);
        println!("{name} ({:.2} s alone)\n  exact: {}", found[0].baseline_ns / 1e9, found[0]);
        let exact = read(folder, "exact");
        for ((mode, _), ratio) in modes.iter().zip(&found).skip(1) {
            println!("  {mode}: {ratio}, {}", accuracy(&exact, &read(folder, mode)));
        }
    });
}

/// Each awkward program a hundred times in each mode, with short gaps.
pub fn awkward(folder: &Folder) {
    let script = testkit::awkward_rounds(100);
    let programs = testkit::awkward(folder);
    for flags in ["--sample --ticks=2", "--period=7 --burst=3 --module=*"] {
        let command = flags.split(' ').chain(["-o", "out", "--", "sh", "-c", &script, "sh"]);
        let failures = String::from_utf8(succeed(whyprof(folder).args(command).args(&programs)).stdout).unwrap();
        assert!(failures.is_empty(), "{flags}:\n{failures}");
        let paths = profile::file::read(&folder.path().join("out")).unwrap().paths.unwrap();
        let sampled = paths.functions().filter(|(_, function)| function.name == "main").count();
        println!("{flags}: all {} runs passed, with bursts in the `main` of {sampled} programs", 100 * programs.len());
    }
}
