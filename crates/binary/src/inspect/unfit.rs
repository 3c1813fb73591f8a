//! The reasons why a command cannot take the agent.

use std::io;
use std::path::PathBuf;

/// Why a command cannot be profiled. It displays as a clause to follow "cannot profile PATH: ".
#[derive(Debug, thiserror::Error)]
pub enum Unfit {
    /// It cannot be opened.
    #[error("it cannot be read ({cause}); check its path and permissions")]
    Unreadable {
        /// What the system said.
        cause: io::Error,
        /// Whether it may be executed all the same.
        executable: bool,
    },
    /// It has no bytes.
    #[error("the file is empty; build or copy it again")]
    Empty,
    /// It is of no format that the kernel knows.
    #[error("it is neither an ELF program nor a script; if it is a script, start it with a line such as #!/bin/sh")]
    NotAProgram,
    /// An editor put a byte order mark before the `#!`.
    #[error("a byte order mark hides its #! line; save it as UTF-8 without one")]
    ByteOrderMark,
    /// Its headers are unsound, or promise more than the file holds.
    #[error("it is a truncated or damaged ELF file; build or copy it again")]
    Damaged,
    /// It is relocatable, or a core dump.
    #[error("it is an object file or a core dump, not a program; name the linked executable")]
    Object,
    /// It is a library with no loader of its own.
    #[error("it is a shared library, not a program; name a program that uses it")]
    Library,
    /// Its `#!` line is blank, or too long for the kernel.
    #[error("its #! line names no interpreter within 255 bytes; correct that line")]
    NoInterpreter,
    /// Its `#!` line names a file that is not there.
    #[error("its #! line names {0:?}, which does not exist; install that or correct the line")]
    MissingInterpreter(PathBuf),
    /// Its `#!` line ends in a carriage return, which the kernel takes as part of the name.
    #[error("its #! line has a Windows line end (CR LF), so the interpreter is not found; convert it with dos2unix")]
    CarriageReturn,
    /// Its interpreters are scripts, more of them than the kernel follows.
    #[error("its #! lines loop or nest too deeply; name a real program in one of them")]
    TooDeep,
    /// It is a script whose interpreter is unfit.
    #[error("its #! line leads to {path:?}, and {cause}")]
    Interpreter {
        /// The interpreter.
        path: PathBuf,
        /// What is wrong with it.
        cause: Box<Unfit>,
    },
    /// It has no loader: it is static or static-pie.
    #[error("it is statically linked, so it cannot load whyprof's agent; link it dynamically against glibc")]
    Static,
    /// Running it changes the user or the group.
    #[error("it is setuid or setgid, so the loader refuses whyprof's agent; profile a copy without that mode bit")]
    SetId,
    /// Running it grants capabilities.
    #[error("it has file capabilities, so the loader refuses whyprof's agent; profile a copy made with cp, or as root")]
    Capabilities,
    /// It is for the 32-bit mode of this processor.
    #[error("it is a 32-bit program, and whyprof's agent is 64-bit; build it for x86-64")]
    Bits32,
    /// It is for another processor, whose `e_machine` this is.
    #[error("it is built for another architecture (ELF machine {0}); build it for x86-64")]
    Architecture(u16),
    /// It uses musl.
    #[error("it is linked against musl, and whyprof's agent needs glibc; build it against glibc")]
    Musl,
    /// Its `PT_INTERP` names a file that is not there.
    #[error("its loader {0:?} does not exist; install the C library that it was built for, or build it here")]
    MissingLoader(PathBuf),
}

impl Unfit {
    /// Whether the kernel could run the command, though without the agent.
    pub fn runs(&self) -> bool {
        match self {
            Self::Unreadable { executable, .. } => *executable,
            Self::Interpreter { cause, .. } => cause.runs(),
            other => matches!(other, Self::Static | Self::SetId | Self::Capabilities | Self::Bits32 | Self::Musl),
        }
    }
}
