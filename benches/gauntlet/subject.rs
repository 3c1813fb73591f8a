//! A subject is a script in `subjects/` with the functions `prepare` and `run`. Lines of the form `# KEY: WORDS` say
//! what it needs and what its profiles must show. `docs/support.md` lists the keys.

use serde_json::Value;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;
use testkit::{Folder, Said, repository, require, succeed, unpack};

const WHYPROF: &str = env!("CARGO_BIN_EXE_whyprof");
const PROFILE: &str = "profile.whyprof";

pub struct Subject {
    pub name: String,
    script: PathBuf,
    text: String,
}

/// A folder in which a subject is ready to run.
pub struct Bench<'a> {
    subject: &'a Subject,
    folder: Folder,
    kept: &'a Path,
}

impl Subject {
    pub fn all() -> Vec<Self> {
        let files = std::fs::read_dir(repository("benches/gauntlet/subjects")).unwrap();
        let mut scripts: Vec<PathBuf> = files.map(|file| file.unwrap().path()).collect();
        scripts.sort();
        let read = |script: PathBuf| Self {
            name: script.file_stem().unwrap().to_string_lossy().into(),
            text: std::fs::read_to_string(&script).unwrap(),
            script,
        };
        scripts.into_iter().map(read).collect()
    }

    /// What follows `key` in the script's heading.
    pub fn words(&self, key: &str) -> Vec<&str> {
        let values = self.text.lines().filter_map(|line| line.strip_prefix("# ")?.strip_prefix(key)?.strip_prefix(':'));
        values.flat_map(str::split_whitespace).collect()
    }

    /// What is slow to make goes in the folder `kept`, for the next time.
    pub fn prepare<'a>(&'a self, kept: &'a Path) -> Bench<'a> {
        let bench = Bench { subject: self, folder: Folder::default(), kept };
        require(&self.words("install"));
        unpack(&self.words("unpack"), &bench.folder);
        succeed(&mut bench.command(&[], "prepare"));
        bench
    }
}

impl Bench<'_> {
    /// `timeout` ends the whole process group, so no server outlives it.
    fn command(&self, whyprof: &[String], function: &str) -> Command {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let mut command = Command::new("timeout");
        command.args(["--kill-after=5", "1200"]).current_dir(self.folder.path()).stdin(Stdio::null());
        if !whyprof.is_empty() {
            command.arg(WHYPROF).args(whyprof).args(["-o", PROFILE, "--"]);
        }
        command.arg("bash").arg(repository("benches/gauntlet/stage.sh")).arg(&self.subject.script).arg(function);
        command.env("PORT", port.to_string()).env("KEPT", self.kept).env("XDG_CACHE_HOME", self.kept);
        command.env("REPOSITORY", repository("")).env("CARGO", env!("CARGO"));
        command
    }

    /// Runs the subject under whyprof with these arguments, or alone without any. Returns the seconds too.
    pub fn run(&self, whyprof: &[String]) -> (Said, f64) {
        let began = Instant::now();
        (self.command(whyprof, "run").output().unwrap().into(), began.elapsed().as_secs_f64())
    }

    /// Moves the last run's profile to `path`, and returns its report.
    pub fn take_report(&self, path: &Path) -> Value {
        succeed(Command::new("mv").arg(self.folder.path().join(PROFILE)).arg(path));
        serde_json::from_slice(&succeed(Command::new(WHYPROF).args(["report", "--format=json"]).arg(path)).stdout)
            .unwrap()
    }
}
