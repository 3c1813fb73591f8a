//! The cost of a call, and of whole programs.

use crate::WHYPROF;
use crate::servers::{MEMCACHED, NGINX};
use profile::interval::{CONFIDENCE, Interval};
use testkit::ratios::{Invocation, figure_ratios, ratios};
use testkit::{Desk, repository, succeed};

const DEFAULT: &[&str] = &[WHYPROF, "calls", "-o", "out", "--"];
const OUTLIERS: &[&str] = &[WHYPROF, "calls", "--outliers", "-o", "out", "--"];
const UFTRACE: &[&str] = &["uftrace", "record", "--force", "--nest-libcall", "--no-event"];

fn shown(ratio: Interval) -> String {
    format!("{:.3} ± {:.3}", ratio.value, ratio.reach())
}

pub fn per_call(desk: &Desk) {
    println!("| Threads | Alone | whyprof adds | With --outliers | uftrace adds |");
    let subject = desk.folder.path().join("subject");
    for scene in ["one-thread", "two-threads"] {
        let words = |calls| [subject.to_str().unwrap(), scene, calls];
        let run = |tool: &[&str], calls| Invocation::new([tool, &words(calls)].concat()).folder(desk.folder.path());
        let alone = succeed(std::process::Command::new(&subject).args(&words("200000000")[1..])).stdout;
        let alone = String::from_utf8(alone).unwrap().trim().parse::<f64>().unwrap() / 1e3;
        let many = "50000000";
        let ratios =
            figure_ratios(5, &[run(&[], many), run(DEFAULT, many), run(OUTLIERS, many), run(UFTRACE, "1000000")]);
        let added = ratios.iter().map(|it| format!("{:.2} ± {:.2} ns", (it.value - 1.0) * alone, it.reach() * alone));
        println!("| {scene} | {alone:.2} ns | {} |", added.collect::<Vec<_>>().join(" | "));
    }
}

/// The times include whyprof's start and its report.
pub fn programs(desk: &Desk) {
    println!("| Program | Alone | whyprof | With --outliers |");
    let programs: [(&[&str], &str); 5] = [
        (&["sqlite3", ":memory:"], "index.sql"),
        (&["lua5.4", "-"], "mixed.lua"),
        (&["/usr/bin/python3.11", "-"], "mixed.py"),
        (
            &["rg", "-j1", "-c", r"\w+_[a-z]+\(", "/usr/include", "/usr/include", "/usr/include", "/usr/include"],
            "mixed.py",
        ),
        (&["true"], "mixed.py"),
    ];
    for (words, input) in programs {
        let input = repository(&format!("benches/workloads/{input}"));
        let run = |tool: &[&str]| Invocation::new([tool, words].concat()).input(&input).folder(desk.folder.path());
        let ratios = ratios(7, &[run(&[]), run(DEFAULT), run(OUTLIERS)]);
        let alone = ratios[0].baseline_ns / 1e6;
        println!("| {} | {alone:.1} ms | {} | {} |", words[0], shown(ratios[0].wall), shown(ratios[1].wall));
    }
}

/// The time that a request takes at full load.
pub fn servers(desk: &Desk) {
    println!("| Server | whyprof |");
    for server in [MEMCACHED, NGINX] {
        let pair = |turn: usize| {
            let mut rates = [0.0; 2];
            [turn % 2, 1 - turn % 2].into_iter().for_each(|side| rates[side] = server.load(desk, [&[], DEFAULT][side]));
            (rates[0] / rates[1]).ln()
        };
        let ratios: Vec<f64> = (0..6).map(pair).collect();
        println!("| {} | {} |", server.name, shown(Interval::of_mean(&ratios, CONFIDENCE).unwrap().map(f64::exp)));
    }
}
