//! Runs the whyprof binary as a user would, on machines that allow more or less.

use crate::{Folder, repository, succeed};
use serde_json::Value;
use std::ffi::OsStr;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Output};

/// What the user is allowed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    /// Whatever the tests are.
    AsIs,
    /// The user `nobody`, if the tests run as root. Otherwise they are unprivileged already.
    Unprivileged,
    /// `perf_event_open` fails, as it does in Docker.
    PerfDenied,
}

/// A scratch folder in which to build programs and call whyprof.
pub struct Desk {
    /// The folder.
    pub folder: Folder,
    whyprof: PathBuf,
    condition: Condition,
}

/// How a call of whyprof ended.
#[derive(Debug)]
pub struct Said {
    /// `None` after a signal.
    pub status: Option<i32>,
    /// The program's output, or a report.
    pub stdout: String,
    /// whyprof's own words, and the program's complaints.
    pub stderr: String,
}

impl From<Output> for Said {
    fn from(output: Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into();
        Self { status: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }
}

impl Desk {
    /// `whyprof` is the path of the binary.
    pub fn new(whyprof: &str, condition: Condition) -> Self {
        let (folder, mut whyprof) = (Folder::default(), PathBuf::from(whyprof));
        match condition {
            Condition::AsIs => {}
            Condition::Unprivileged => {
                succeed(Command::new("cp").arg(whyprof).arg(folder.path()));
                whyprof = folder.path().join("whyprof");
            }
            Condition::PerfDenied => drop(folder.compile("tests/programs/deny_perf.c", &[])),
        }
        Self { folder, whyprof, condition }
    }

    /// whyprof with these arguments, in the folder.
    pub fn command(&self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
        self.under_condition(self.whyprof.as_ref(), arguments)
    }

    /// bash with this `script`, in the folder. `$WHYPROF` is the binary.
    pub fn shell(&self, script: &str) -> Command {
        let mut shell = self.under_condition("bash".as_ref(), ["-c", script]);
        shell.env("WHYPROF", &self.whyprof);
        shell
    }

    fn under_condition(&self, program: &OsStr, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
        const NOBODY: u32 = 65534;
        let mut command = Command::new(program);
        match self.condition {
            Condition::Unprivileged if crate::is_root() => drop(command.uid(NOBODY).gid(NOBODY)),
            Condition::PerfDenied => {
                command = Command::new(self.folder.path().join("deny_perf"));
                command.arg(program);
            }
            _ => {}
        }
        command.current_dir(self.folder.path()).args(arguments);
        command
    }

    /// Runs whyprof with the `arguments`, split at spaces, and `environment` added.
    pub fn run(&self, arguments: &str, environment: &[(&str, &str)]) -> Said {
        self.command(arguments.split(' ')).envs(environment.iter().copied()).output().unwrap().into()
    }

    /// The JSON report of the newest profile.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_slice(&succeed(&mut self.command(["report", "--format", "json"])).stdout).unwrap()
    }
}

/// `FILE:LINE` for the first line of `source`, a path in the repository, that ends in the comment `marker`.
#[track_caller]
pub fn marked_line(source: &str, marker: &str) -> String {
    let text = std::fs::read_to_string(repository(source)).unwrap();
    let index = text.lines().position(|line| line.ends_with(&format!("// {marker}")));
    format!("{}:{}", source.rsplit('/').next().unwrap(), index.unwrap_or_else(|| panic!("no {marker} in {source}")) + 1)
}
