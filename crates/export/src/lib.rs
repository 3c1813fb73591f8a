//! A profile in the formats of compilers and other tools. Each format is one file, and one entry of [`FORMATS`].

mod bolt;
mod by_line;
mod coz;
mod folded;
mod gcc_afdo;
mod lcov;
mod llvm_sample;
mod pprof;
mod samples;
mod subject;
mod x86_64;

use profile::Profile;
use report::text::style::path_word as word;
use std::path::{Path, PathBuf};

/// Every format.
pub const FORMATS: &[Format] =
    &[bolt::FORMAT, llvm_sample::FORMAT, gcc_afdo::FORMAT, lcov::FORMAT, pprof::FORMAT, folded::FORMAT, coz::FORMAT];

/// A kind of file that another tool reads.
pub struct Format {
    /// As `--to` takes it.
    pub name: &'static str,
    /// What it is for.
    pub purpose: &'static str,
    /// Makes the file.
    pub make: fn(&Request) -> Result<Export, Error>,
}

/// What to export.
pub struct Request<'a> {
    /// The profile.
    pub profile: &'a Profile,
    /// A pattern for the file name of the module whose paths are wanted.
    pub module: Option<&'a str>,
    /// That module's file. Without it, the profiled command is tried.
    pub binary: Option<&'a Path>,
    /// Where the file will go, for the command that consumes it.
    pub output: &'a Path,
}

/// A finished file.
#[derive(Default)]
pub struct Export {
    /// Its contents.
    pub bytes: Vec<u8>,
    /// The command lines that consume it.
    pub commands: Vec<String>,
    /// What the user should know about it.
    pub notes: Vec<String>,
    /// The binary that was read for it.
    pub binary: Option<PathBuf>,
}

/// Why a profile cannot be exported.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say what each variant means")]
pub enum Error {
    #[error("the profile holds no {0}. Record some: whyprof {1} -- COMMAND")]
    Lacks(&'static str, &'static str),
    #[error("no module with paths matches. The profile has {0}. Choose one with --module")]
    NoModule(String),
    #[error("this format describes one module, and there are {0}. Choose one with --module or --binary")]
    SeveralModules(String),
    #[error("this format needs the file that was profiled, {0}. Name it with --binary")]
    NoBinary(String),
    #[error(
        "{0} has build id {1}, and the profile is of {2}. Give --binary the file that was profiled, or record again"
    )]
    OtherBuild(PathBuf, String, String),
    #[error("the code of {0} is not what the profile describes. Give --binary the file that was profiled")]
    OtherCode(PathBuf),
    #[error("{0} has no debug information for the code that ran. Build it with -g and record again")]
    NoLines(PathBuf),
    #[error("a sampled profile cannot show that a line never ran. Record without --sample and --period")]
    Sampled,
    #[error(transparent)]
    Binary(#[from] binary::Error),
}
