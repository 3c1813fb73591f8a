//! Every mode on servers and under hard conditions.

#[path = "conditions/limits.rs"]
mod limits;
#[path = "conditions/servers.rs"]
mod servers;
#[path = "conditions/signals.rs"]
mod signals;

use serde_json::Value;
use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use testkit::{Condition, Desk, Said};

/// A way to record `tests/programs/steps.c`.
struct Mode {
    flags: &'static str,
    /// How many steps a report holds, if the mode counts them all.
    steps: fn(&Value) -> Option<u64>,
}

const MODES: [Mode; 7] = [
    Mode { flags: "run", steps: |_| None },
    Mode { flags: "calls", steps: |report| sum(&report["calls"], ("function", "labs"), "count") },
    Mode { flags: "paths", steps: |report| sum(&report["paths"]["functions"], ("name", "step"), "entries") },
    Mode { flags: "paths --sample --ticks 2", steps: |_| None },
    Mode { flags: "paths --period 1009 --burst 7", steps: |_| None },
    Mode { flags: "causal -p fn:step", steps: |_| None },
    Mode { flags: "work --function step", steps: |report| sum(&report["work"], ("name", "step"), "count") },
];

fn sum(list: &Value, (key, name): (&str, &str), field: &str) -> Option<u64> {
    Some(list.as_array()?.iter().filter(|it| it[key] == name).map(|it| it[field].as_u64().unwrap()).sum())
}

/// A desk with the program on it.
struct Bench(Desk);

impl Bench {
    fn new(condition: Condition, compiler_flags: &[&str]) -> Self {
        let desk = Desk::new(env!("CARGO_BIN_EXE_whyprof"), condition);
        desk.folder.compile("tests/programs/steps.c", &[&["-fno-builtin", "-ldl"], compiler_flags].concat());
        Self(desk)
    }

    fn plain() -> Self {
        Self::new(Condition::AsIs, &[])
    }

    /// A shell `script` in which `$whyprof` stands for whyprof in that `mode`.
    fn shell(&self, mode: &Mode, script: &str) -> Command {
        let mut command = self.0.shell(&script.replace("$whyprof", &format!(r#""$WHYPROF" {}"#, mode.flags)));
        command.env("XDG_CACHE_HOME", self.0.folder.path().join("cache"));
        command
    }

    fn run(&self, mode: &Mode, script: &str) -> Said {
        self.shell(mode, script).output().unwrap().into()
    }

    /// Starts a `script` whose program waits for its input to end. Returns it with the program's process id.
    fn start(&self, mode: &Mode, script: &str) -> (Child, String) {
        let mut command = self.shell(mode, script);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
        let mut child = command.spawn().unwrap();
        let line = BufReader::new(child.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
        (child, line.split_once(' ').unwrap().1.into())
    }

    /// The report of the profile in `file`, if there is one.
    fn report(&self, file: &str) -> Option<Value> {
        serde_json::from_str(&self.0.run(&format!("report {file} --format json"), &[]).stdout).ok()
    }

    /// Checks that the profile in `file` holds all of so many `steps`, and removes it.
    #[track_caller]
    fn assert_holds(&self, mode: &Mode, file: &str, steps: u64) -> Value {
        let report = self.report(file).unwrap_or_else(|| panic!("{}: no profile", mode.flags));
        assert!(
            holds(mode, &report, steps),
            "{}: {:?} of {steps}: {}",
            mode.flags,
            (mode.steps)(&report),
            report["notes"]
        );
        std::fs::remove_file(self.0.folder.path().join(file)).unwrap();
        let names = std::fs::read_dir(self.0.folder.path()).unwrap().map(|entry| entry.unwrap().file_name());
        assert_eq!(names.filter(|name| name.as_encoded_bytes().starts_with(b".")).count(), 0);
        report
    }

    /// In every mode, `script` succeeds and stores all the steps that the program printed in the file `out`.
    #[track_caller]
    fn all_is_counted(&self, script: &str) {
        for mode in &MODES {
            let said = self.run(mode, script);
            assert_eq!(said.status, Some(0), "{}: {said:?}", mode.flags);
            let steps = said.stdout.split(' ').next().unwrap().parse();
            self.assert_holds(mode, "out", steps.unwrap_or_else(|_| panic!("{}: {said:?}", mode.flags)));
        }
    }
}

/// A mode that samples must have seen the function that takes the time.
fn holds(mode: &Mode, report: &Value, steps: u64) -> bool {
    (mode.steps)(report).map_or_else(|| report.to_string().contains(r#""burn""#), |counted| counted == steps)
}

#[track_caller]
fn wait_until(mut is_so: impl FnMut() -> bool) {
    let began = Instant::now();
    while !is_so() {
        assert!(began.elapsed() < Duration::from_secs(60), "it never came about");
        std::thread::sleep(Duration::from_millis(30));
    }
}

const SIMPLY: &str = "$whyprof -o out -- ./steps alone";

#[test]
fn an_unprivileged_user_and_denied_perf() {
    for condition in [Condition::Unprivileged, Condition::PerfDenied] {
        Bench::new(condition, &[]).all_is_counted(SIMPLY);
    }
}

#[test]
fn two_thousand_live_threads() {
    Bench::plain().all_is_counted("$whyprof -o out -- ./steps threads 2000");
}

#[test]
fn a_hundred_thousand_short_threads_leave_memory_flat() {
    const SLACK_KIB: u64 = 4 << 10;
    let bench = Bench::plain();
    let script = "for count in 20000 80000; do ./steps short $count >/dev/null; grep RssAnon /proc/$PPID/status; done";
    for mode in &MODES {
        let said = bench.run(mode, &format!("$whyprof --checkpoint 50ms -o out -- sh -ec '{script}'"));
        let kib: Vec<u64> = said.stdout.split_whitespace().filter_map(|word| word.parse().ok()).collect();
        assert!(said.status == Some(0) && kib[1] < kib[0] + SLACK_KIB, "{}: {said:?}", mode.flags);
        bench.assert_holds(mode, "out", 100_000);
    }
}

#[test]
fn a_thousand_children() {
    Bench::plain().all_is_counted("$whyprof -o out -- ./steps children 1000");
}

#[test]
fn a_library_that_is_preloaded_already() {
    let script = "sh -c 'test $LD_PRELOAD = libm.so.6 && grep -q libm.so /proc/self/maps && ./steps threads 4'";
    Bench::plain().all_is_counted(&format!("LD_PRELOAD=libm.so.6 $whyprof -o out -- {script}"));
}

#[test]
fn sanitised_builds() {
    for sanitiser in ["address", "thread", "undefined"] {
        // Before gcc 14 the runtimes fail by themselves where addresses are very random.
        Bench::new(Condition::AsIs, &[&format!("-fsanitize={sanitiser}")])
            .all_is_counted("setarch -R $whyprof -o out -- ./steps threads 8");
    }
}

#[test]
fn two_whyprofs_at_once() {
    let bench = Bench::plain();
    for mode in &MODES {
        let record = "$whyprof --checkpoint 10ms --append -o out -- ./steps alone";
        let said = bench.run(mode, &format!("{record} & {record} && wait $!"));
        assert_eq!(said.status, Some(0), "{said:?}");
        assert_eq!(bench.assert_holds(mode, "out", 2000)["runs"].as_array().unwrap().len(), 2);
        bench.run(mode, &format!(r#""$WHYPROF" calls -o /dev/null -- {SIMPLY}"#));
        bench.assert_holds(mode, "out", 1000);
    }
}
