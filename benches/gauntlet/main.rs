//! Runs software that others wrote under every mode, and checks its results and the profiles.
//!
//! `cargo bench --bench gauntlet -- [SUBJECT]... [MODE]...`, as root. See `docs/support.md`.

mod modes;
mod subject;

use modes::MODES;
use std::path::Path;
use std::process::ExitCode;
use subject::Subject;

fn main() -> ExitCode {
    assert!(testkit::is_root(), "the gauntlet changes users and makes chroots: run it as root");
    let subjects = Subject::all();
    let wanted: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let names = [subjects.iter().map(|it| &*it.name).collect(), MODES.map(|mode| mode.name).to_vec()];
    if let Some(word) = wanted.iter().find(|word| !names.concat().contains(&word.as_str())) {
        eprintln!("{word} is unknown.\nSubjects: {}\nModes: {}", names[0].join(" "), names[1].join(" "));
        return ExitCode::FAILURE;
    }
    let is_wanted = |name: &str, all: &[&str]| {
        wanted.iter().any(|word| word == name) || !wanted.iter().any(|word| all.contains(&word.as_str()))
    };
    let kept = Path::new(env!("CARGO_TARGET_TMPDIR")).join("gauntlet");
    std::fs::create_dir_all(kept.join("logs")).unwrap();

    let mut failures = 0;
    for subject in subjects.iter().filter(|it| is_wanted(&it.name, &names[0])) {
        let bench = subject.prepare(&kept);
        let (alone, seconds) = bench.run(&[]);
        let runs = alone.status == Some(0) && !alone.stdout.is_empty();
        assert!(runs, "{} fails alone:\n{}\n{}", subject.name, alone.stderr, alone.stdout);
        println!("{:16}{:10}{seconds:6.1} s", subject.name, "alone");
        for mode in MODES.iter().filter(|mode| is_wanted(mode.name, &names[1])) {
            let mut arguments = (mode.arguments)(subject);
            arguments.extend(subject.words("flags").into_iter().map(String::from));
            let (said, seconds) = bench.run(&arguments);
            let log = kept.join(format!("logs/{}-{}", subject.name, mode.name));
            std::fs::write(&log, format!("{}\n{}", said.stdout, said.stderr)).unwrap();
            let verdict = mode.judge(subject, &alone, &said, || bench.take_report(&log.with_extension("whyprof")));
            failures += usize::from(verdict.is_err());
            let verdict = verdict.unwrap_or_else(|why| format!("FAILED: {why}. See {}", log.display()));
            println!("{:16}{:10}{seconds:6.1} s  {verdict}", subject.name, mode.name);
        }
    }
    println!("{failures} failed");
    ExitCode::from(u8::from(failures > 0))
}
