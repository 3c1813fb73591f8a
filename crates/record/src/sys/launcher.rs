//! whyprof's end of the `launcher` program, which starts commands and waits for them.

use launcher::{PROGRAM, Reply, Request};
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::process::Pid;
use std::ffi::{CStr, CString, OsStr};
use std::fs::File;
use std::io::{self, Read, Write};
use std::mem::transmute;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::{ffi::OsStrExt, net::UnixStream, process::CommandExt, process::ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};

/// Where the stdout and stderr of commands go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Output {
    /// To `/dev/null`.
    Discard,
    /// Where whyprof's own go.
    Inherit,
    /// To [`Launcher::captured`].
    Capture,
}

/// A command in the form that is sent to the launcher.
pub struct Image {
    strings: Vec<u8>,
    arguments: usize,
    variables: usize,
}

impl Image {
    /// Fails if a string holds a NUL.
    pub fn new(
        [program, folder, input]: [&Path; 3],
        arguments: &[impl AsRef<OsStr>],
        environment: &[impl AsRef<OsStr>],
    ) -> io::Result<Self> {
        let paths = [program, folder, input].map(Path::as_os_str).into_iter();
        let mut strings = Vec::new();
        for string in paths.chain(arguments.iter().map(AsRef::as_ref)).chain(environment.iter().map(AsRef::as_ref)) {
            strings.extend(CString::new(string.as_bytes())?.as_bytes_with_nul());
        }
        Ok(Self { strings, arguments: arguments.len(), variables: environment.len() })
    }
}

/// How a command ended, and what it and the children that it waited for used.
pub struct Exit {
    pub status: ExitStatus,
    pub wall_ns: u64,
    pub usage: libc::rusage,
}

/// Why a command did not start.
#[derive(Debug)]
pub enum Refusal {
    /// Its input could not be opened.
    Input(io::Error),
    /// Its folder could not be entered, or `execve` failed.
    Exec(io::Error),
}

/// Lets all that this thread starts from now on have a random address layout, even under `setarch -R` or a debugger.
pub fn randomise_addresses() {
    // SAFETY: these calls read and write only the thread's personality.
    unsafe { libc::personality((libc::personality(0xffff_ffff) & !libc::ADDR_NO_RANDOMIZE) as libc::c_ulong) };
}

/// A running launcher. Dropping this ends it, and leaves alone what that started.
pub struct Launcher {
    process: Child,
    socket: UnixStream,
    captured: io::PipeReader,
    /// While this is open, the pipe is not at its end, and so wakes nobody.
    _capture: io::PipeWriter,
}

impl Launcher {
    /// Starts one from memory, so that no folder need be writable.
    pub fn spawn(output: Output) -> io::Result<Self> {
        let mut program = File::from(memfd_create("whyprof-launcher", MemfdFlags::CLOEXEC)?);
        program.write_all(PROGRAM)?;
        let (socket, theirs) = UnixStream::pair()?;
        let (captured, capture) = io::pipe()?;
        rustix::io::ioctl_fionbio(&captured, true)?;
        let stream = || match output {
            Output::Discard => Ok(Stdio::null()),
            Output::Inherit => Ok(Stdio::inherit()),
            Output::Capture => capture.try_clone().map(Stdio::from),
        };
        let mut command = Command::new(format!("/proc/self/fd/{}", program.as_raw_fd()));
        command.arg0("whyprof-launcher").stdin(OwnedFd::from(theirs)).stdout(stream()?).stderr(stream()?);
        Ok(Self { process: command.spawn()?, socket, captured, _capture: capture })
    }

    /// The parent of every command, and of their orphans.
    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.process)
    }

    /// Starts `image`, with one more `NAME=value` in its environment if there is a `variable`.
    pub fn start(&mut self, image: &Image, variable: Option<&CStr>) -> io::Result<()> {
        let extra = variable.map_or(&[][..], CStr::to_bytes_with_nul);
        let request = Request {
            bytes: image.strings.len() + extra.len(),
            strings: 3 + image.arguments + image.variables + variable.iter().len(),
            arguments: image.arguments,
        };
        // SAFETY: it is three integers.
        let request: [u8; size_of::<Request>()] = unsafe { transmute(request) };
        self.socket.write_all(&[&request[..], &image.strings, extra].concat())
    }

    /// Becomes readable when the command has ended.
    pub fn ended(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }

    /// What commands write under [`Output::Capture`]. Reading it never blocks.
    pub fn captured(&self) -> &io::PipeReader {
        &self.captured
    }

    /// Waits for the command to end.
    pub fn finish(&mut self) -> io::Result<Result<Exit, Refusal>> {
        let mut bytes = [0u8; size_of::<Reply>()];
        self.socket.read_exact(&mut bytes)?;
        // SAFETY: both types are nothing but integers.
        let (reply, usage) = unsafe {
            let reply: Reply = transmute(bytes);
            let usage: libc::rusage = transmute(reply.usage);
            (reply, usage)
        };
        let error = |errno| io::Error::from_raw_os_error(errno as i32);
        let ns = |[seconds, ns]: [u64; 2]| seconds * 1_000_000_000 + ns;
        Ok(match (reply.input_errno, reply.exec_errno) {
            (0, 0) => Ok(Exit {
                status: ExitStatus::from_raw(reply.status[0]),
                wall_ns: ns(reply.ended) - ns(reply.began),
                usage,
            }),
            (0, errno) => Err(Refusal::Exec(error(errno))),
            (errno, _) => Err(Refusal::Input(error(errno))),
        })
    }
}

impl Drop for Launcher {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
