//! Builds the programs that tests profile.

use crate::require;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

/// The absolute form of a path inside the repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap().join(path)
}

/// Runs `command`, and panics with all it said unless it succeeds.
#[track_caller]
pub fn succeed(command: &mut Command) -> Output {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let said = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success(), "{command:?}: {}\n{}{}", output.status, said[0], said[1]);
    output
}

/// A scratch folder that every user can write to. It is removed when dropped.
pub struct Folder(tempfile::TempDir);

impl Default for Folder {
    fn default() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        folder.open_to_all();
        folder
    }
}

impl Folder {
    pub(crate) fn open_to_all(&self) {
        fs::set_permissions(self.path(), Permissions::from_mode(0o777)).unwrap();
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// Compiles `source`, a path in the repository, to a program in this folder that is named after it.
    /// The extension picks gcc, g++ or rustc, optimising and with debug information.
    #[track_caller]
    pub fn compile(&self, source: &str, flags: &[&str]) -> PathBuf {
        let compiler = match source.rsplit('.').next() {
            Some("rs") => "rustc",
            Some("cc") => "g++",
            _ => "gcc",
        };
        self.compile_with(compiler, source, flags)
    }

    /// As [`Folder::compile`], with a chosen compiler. `flags` come last, so they override.
    #[track_caller]
    pub fn compile_with(&self, compiler: &str, source: &str, flags: &[&str]) -> PathBuf {
        require(&["g++"]);
        let source = repository(source);
        let program = self.path().join(source.file_stem().unwrap());
        let usual = if compiler == "rustc" { ["--edition=2024", "-O", "-g"] } else { ["-pthread", "-O2", "-g"] };
        succeed(
            Command::new(compiler).current_dir(self.path()).args(usual).arg(source).arg("-o").arg(&program).args(flags),
        );
        program
    }
}

/// Has Cargo build a program of the workspace for release, and returns its path.
#[track_caller]
pub fn build_member(package: &str) -> PathBuf {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(repository("")).args(["build", "--release", "--message-format=json", "--package", package]);
    let messages = succeed(&mut cargo).stdout;
    let messages = serde_json::Deserializer::from_slice(&messages).into_iter::<serde_json::Value>().flatten();
    messages.filter_map(|message| message["executable"].as_str().map(PathBuf::from)).last().unwrap()
}

/// Builds `tests/programs/awkward` in `folder` and lists its programs. Run from there, each prints `OK`.
pub fn awkward(folder: &Folder) -> Vec<PathBuf> {
    require(&["g++"]);
    let sources = repository("tests/programs/awkward");
    succeed(Command::new("bash").arg(sources.join("build")).arg(folder.path()));
    let mut programs: Vec<PathBuf> = fs::read_dir(sources)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some_and(|extension| extension != "h"))
        .map(|path| folder.path().join(path.file_stem().unwrap()))
        .collect();
    programs.sort();
    programs
}

/// A shell script that runs the [`awkward`] programs in its arguments so many times, and prints only their failures.
pub fn awkward_rounds(rounds: usize) -> String {
    let once = r#"said=$(AWKWARD_LATE=1 "$program") && test "$said" = OK || echo "$program, round $round: $said""#;
    format!("for round in $(seq {rounds}); do for program; do {once}; done; done")
}
