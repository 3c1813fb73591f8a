//! Tells the user's program from the shells and build tools that only lead to it.
//!
//! This applies only if the command is itself such a launcher. Whether one is left out is known only once something
//! more worth profiling has started, so they are measured like any program and dropped at the harvest.

use super::{Module, ModuleKind};
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::Path;
use wildmatch::WildMatch;

const SHELLS: &str = "sh dash bash zsh ksh fish env timeout nice nohup setsid stdbuf taskset time xargs sleep \
    basename dirname readlink realpath uname mkdir mktemp rm touch true";
const BUILDERS: &str = "make ninja cmake ctest cargo cargo-* rustup";
const COMPILERS: &str = "rustc rustdoc build-script-* build_script_* rust-lld librustc_driver* libLLVM*-rust-* \
    cc c++ gcc g++ clang clang++ clang-?? cc1 cc1plus lto1 as collect2 ld ld.* lld mold x86_64-linux-gnu-*";
/// The tasks with which Cargo surely goes on to a program.
const CARGO_TASKS: [&str; 6] = ["run", "r", "test", "t", "bench", "nextest"];
const SYSTEM_FOLDERS: [&str; 6] = ["/bin", "/sbin", "/usr/bin", "/usr/sbin", "/usr/lib", "/usr/libexec"];

/// A launcher is left out once a program of a higher rank has run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    #[default]
    Shell,
    /// A build tool, or any program of the system's, such as the `sed` that a build calls.
    Tool,
    Own,
}

fn is_among(globs: &str, name: &str) -> bool {
    globs.split_whitespace().any(|glob| WildMatch::new(glob).matches(name))
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

/// What the command says of the programs that it will start.
#[derive(Clone, Default)]
pub struct Policy {
    applies: bool,
    /// The highest rank that is sure to run.
    expected: Rank,
    /// The user has asked for these.
    pub kept: Vec<WildMatch>,
}

impl Policy {
    /// For the command `words`, which the kernel runs with `executable`.
    pub fn of(words: &[OsString], executable: &Path) -> Self {
        let name = file_name(executable);
        let task = words.iter().skip(1).find(|word| !matches!(word.as_encoded_bytes(), [b'-' | b'+', ..]));
        let runs_program = words.first().is_some_and(|first| Path::new(first).ends_with("cargo"))
            && task.is_some_and(|task| CARGO_TASKS.iter().any(|known| task == known));
        Self {
            applies: is_among(SHELLS, &name) || is_among(BUILDERS, &name),
            expected: if runs_program { Rank::Own } else { Rank::Shell },
            kept: Vec::new(),
        }
    }

    /// The rank of the file with this name, if it is a launcher.
    fn launcher(&self, name: &str) -> Option<Rank> {
        (self.applies && !self.kept.iter().any(|glob| glob.matches(name))).then_some(())?;
        let ranks = [(SHELLS, Rank::Shell), (BUILDERS, Rank::Tool), (COMPILERS, Rank::Tool)];
        ranks.into_iter().find(|(globs, _)| is_among(globs, name)).map(|(_, rank)| rank)
    }
}

/// The launchers of a session so far.
#[derive(Default)]
pub struct Launchers {
    pub(super) policy: Policy,
    /// By module number. A library has no name here.
    seen: BTreeMap<u32, (Rank, Option<String>)>,
    highest: Rank,
}

impl Launchers {
    pub(super) fn arrive(&mut self, module: &Module) {
        self.add(module.number, &module.path, module.kind == ModuleKind::Executable);
    }

    fn add(&mut self, number: u32, path: &Path, is_executable: bool) {
        let name = file_name(path);
        let launcher = self.policy.launcher(&name).filter(|_| is_executable || name.starts_with("lib"));
        self.seen.extend(launcher.map(|rank| (number, (rank, is_executable.then_some(name)))));
        let of_others = if SYSTEM_FOLDERS.iter().any(|it| path.starts_with(it)) { Rank::Tool } else { Rank::Own };
        let rank = if is_executable { launcher.unwrap_or(of_others) } else { Rank::Shell };
        self.highest = self.highest.max(rank).max(self.policy.expected);
    }

    /// Whether the module with this number is a launcher, left out or not.
    pub fn has(&self, module: u32) -> bool {
        self.seen.contains_key(&module)
    }

    /// Whether the module is a launcher that has given way. That is final.
    pub fn leaves_out(&self, module: u32) -> bool {
        self.seen.get(&module).is_some_and(|(rank, _)| *rank < self.highest)
    }

    /// Says what is missing from the profile, if anything is.
    pub(super) fn note(&self) -> Option<String> {
        let left_out = self.seen.values().filter(|(rank, _)| *rank < self.highest);
        let names: BTreeSet<&str> = left_out.filter_map(|(_, name)| name.as_deref()).collect();
        let names: Vec<&str> = names.into_iter().collect();
        (!names.is_empty()).then(|| format!("Left out {}. --all-programs keeps every program.", names.join(", ")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Which of the `programs` are left out, if the first is the command's.
    fn left_out(command: &str, programs: &str) -> Vec<String> {
        let programs: Vec<&Path> = programs.split(' ').map(Path::new).collect();
        let words: Vec<OsString> = command.split(' ').map(Into::into).collect();
        let mut launchers = Launchers { policy: Policy::of(&words, programs[0]), ..Launchers::default() };
        programs.iter().zip(1..).for_each(|(path, number)| launchers.add(number, path, true));
        programs.iter().zip(1..).filter(|it| launchers.leaves_out(it.1)).map(|it| file_name(it.0)).collect()
    }

    #[test]
    fn a_launcher_gives_way_only_to_something_of_a_higher_rank() {
        assert_eq!(left_out("make", "/usr/bin/make /usr/bin/dash /usr/lib/gcc/cc1 /usr/bin/sed"), ["dash"]);
        assert_eq!(left_out("make check", "/usr/bin/make /usr/lib/gcc/cc1 /usr/bin/sed /u/app"), ["make", "cc1"]);
        assert_eq!(left_out("cargo +nightly -q run", "/u/.cargo/bin/rustup"), ["rustup"]);
        assert!(left_out("cargo build", "/u/bin/cargo /u/bin/rustc /u/target/build-script-build").is_empty());
        assert!(left_out("./loop.sh", "/usr/bin/bash /usr/bin/sleep").is_empty());
        assert!(left_out("./app", "/u/app /usr/bin/dash /usr/bin/make").is_empty());
    }
}
