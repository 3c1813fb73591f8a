//! Coz's files, cut and altered.

use crate::{assert_too_large, exercise};
use profile::file::import;
use rand::prelude::*;
use std::fs;
use testkit::{Folder, fuzz};

/// Every experiment has 1,234 visits to each of two points.
fn run(as_json: bool) -> String {
    let experiment = |round: usize| {
        let (line, speedup) = (round % 3, [0.0, 0.5][round % 2]);
        format!(
            "experiment\tselected=a.c:{line}\tspeedup={speedup}\tduration=5000000{round}\tselected-samples=20\n\
             throughput-point\tname=op\tdelta=1234\nlatency-point\tname=wait\tarrivals=1234\tdifference=2\tdepartures=1234\n"
        )
    };
    let experiments: String = (0..12).map(experiment).collect();
    let text = format!("startup\ttime=1\n{experiments}runtime\ttime=900000000\nsamples\tlocation=a.c:1\tcount=300\n");
    let object = |line: &str| {
        let fields = format!("type={line}").replace('=', r#"":""#).replace('\t', r#"",""#);
        format!("{{\"{fields}\"}}\n")
    };
    if as_json { text.lines().map(object).collect() } else { text }
}

#[test]
fn no_cut_changes_a_number() {
    let folder = Folder::default();
    let path = folder.path().join("cut");
    for whole in [run(false), run(true)] {
        // Until a second experiment has begun, nothing says how many points there are.
        for length in whole.match_indices("experiment").nth(1).unwrap().0..=whole.len() {
            fs::write(&path, &whole[..length]).unwrap();
            let causal = import(&path).unwrap().causal.unwrap();
            assert!(causal.series.concat().iter().all(|it| it.visits == [1234, 1234]), "{}", &whole[..length]);
            assert!(causal.targets.iter().all(|target| ![3, 30].contains(&target.samples)), "{}", &whole[..length]);
            assert!(length < whole.len() || causal.experiments() == 12);
        }
    }
}

#[test]
fn an_altered_file_is_refused_or_goes_through_everything() {
    let folder = Folder::default();
    let path = folder.path().join("altered");
    fs::write(&path, run(false)).unwrap();
    let untouched = import(&path).unwrap();
    fuzz(200, |seed| {
        let (mut random, mut bytes) = (StdRng::seed_from_u64(seed), run(seed % 2 == 0).into_bytes());
        for _ in 0..random.random_range(1..12) {
            let odd: [&[u8]; 11] =
                [b"", b"0", b"99999999", b"e9", b"-", b"nan", b"\n", b"\t", b"\xff", b"\x1b", b"\nstartup\ttime=2\n"];
            let digits = (0..bytes.len()).filter(|&at| seed % 4 < 2 || bytes[at].is_ascii_digit());
            let at = digits.choose(&mut random).unwrap();
            bytes.splice(at..=at, odd.choose(&mut random).unwrap().iter().copied());
        }
        fs::write(&path, bytes).unwrap();
        import(&path).into_iter().for_each(|profile| exercise(&profile, &untouched, None));
    });
}

#[test]
fn what_is_beyond_the_limits_is_refused_without_the_memory_for_it() {
    let folder = Folder::default();
    let path = folder.path().join("large");
    let experiment = "experiment\tselected=a.c:1\tspeedup=0\tduration=5\tselected-samples=1\n";
    for points in [50_000, 1000] {
        let text = (0..50_000).map(|round| format!("{experiment}throughput-point\tname={}\tdelta=1\n", round % points));
        fs::write(&path, text.collect::<String>()).unwrap();
        assert_too_large(&path);
    }
    fs::write(&path, run(false)).unwrap();
    fs::File::options().write(true).open(&path).unwrap().set_len(2 << 30).unwrap();
    assert_too_large(&path);
}
