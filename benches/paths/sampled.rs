//! What sampling costs, and how near it comes to the exact profile.

use super::{RUNS, each_case, invocation};
use profile::paths::Path;
use std::collections::HashMap;
use testkit::Folder;
use testkit::ratios::ratios;

/// The paths of a profile, by their functions' addresses and their ids.
fn read(folder: &Folder, name: &str) -> HashMap<(u64, u64), Path> {
    let paths = profile::file::read(&folder.path().join(name)).unwrap().paths.unwrap();
    paths.functions().flat_map(|(_, it)| it.ran().map(|path| ((it.address, path.id), path.clone()))).collect()
}

pub fn run(folder: &Folder) {
    let modes: [(&str, &[&str]); 3] =
        [("exact", &["--no-tune"]), ("counted", &["--period", "65536", "--burst", "200"]), ("timed", &["--sample"])];
    each_case(|name, module, command| {
        let flags = modes.map(|(mode, flags)| [&["--module", module, "-o", mode], flags].concat());
        let sides = [&[][..], &flags[0], &flags[1], &flags[2]].map(|flags| invocation(folder, flags, command));
        let found = ratios(RUNS, &sides);
        println!("{name} ({:.2} s alone)\n  exact: {}", found[0].baseline_ns / 1e9, found[0]);

        let total = |paths: &HashMap<_, Path>| paths.values().map(|path| path.count as f64).sum::<f64>();
        let exact = read(folder, "exact");
        for ((mode, _), ratio) in modes.iter().zip(&found).skip(1) {
            let sampled = read(folder, mode);
            let (ran, estimated) = (total(&exact), total(&sampled));
            let common = |(key, path): (_, &Path)| {
                exact.get(key).map_or(0.0, |it| (it.count as f64 / ran).min(path.count as f64 / estimated))
            };
            let overlap: f64 = sampled.iter().map(common).sum();
            println!("  {mode}: {ratio}, overlap {overlap:.3}, estimated runs {:.3} of the true", estimated / ran);
        }
    });
}
