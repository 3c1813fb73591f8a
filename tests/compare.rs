//! `whyprof compare`, as a user runs it. Verdicts are asked only of printed figures and of huge differences in time.

#[path = "compare/judging.rs"]
mod judging;
#[path = "compare/running.rs"]
mod running;
#[path = "compare/suites.rs"]
mod suites;

use serde_json::Value;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use testkit::{Folder, succeed};

/// A folder in which to call whyprof.
#[derive(Default)]
struct Desk(Folder);

impl Desk {
    fn whyprof(&self, subcommand: &str, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_whyprof"));
        command.current_dir(self.0.path()).arg(subcommand).args(arguments);
        command
    }

    /// Checks the exit status, and returns what was said.
    #[track_caller]
    fn compare(&self, status: i32, arguments: &[&str]) -> String {
        let output = self.whyprof("compare", arguments).output().unwrap();
        let said = String::from_utf8(output.stderr).unwrap();
        assert_eq!((output.status.code(), output.stdout.len()), (Some(status), 0), "{said}");
        said
    }

    fn report(&self, format: &str) -> String {
        String::from_utf8(succeed(&mut self.whyprof("report", &["--format", format])).stdout).unwrap()
    }

    /// The `compare` section of the newest profile.
    fn json(&self) -> Value {
        serde_json::from_str::<Value>(&self.report("json")).unwrap()["compare"].take()
    }

    fn verdicts(&self) -> Vec<String> {
        self.json()["comparisons"].as_array().unwrap().iter().map(|it| it["verdict"].as_str().unwrap().into()).collect()
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(name), contents).unwrap();
    }

    /// A child makes the file, since a descriptor that is open for writing here could be inherited by another
    /// test's child, and would keep the script from being executed.
    fn script(&self, name: &str, body: &str) {
        let path = self.0.path().join(name);
        succeed(Command::new("sh").args(["-c", "printf '#!/bin/sh\\n%s\\n' \"$1\" >\"$0\""]).arg(&path).arg(body));
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }

    fn lines(&self, name: &str) -> Vec<String> {
        fs::read_to_string(self.0.path().join(name)).unwrap_or_default().lines().map(String::from).collect()
    }
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is not a number"))
}
