//! A small process that starts commands and waits for them.
//!
//! At `exec`, Linux takes the peak memory of the address space that is being left as the first peak of the new
//! program. A command that whyprof started itself would seem at least as large as whyprof with all its results. The
//! launcher is forked before there are any, and stays small. It also adopts the orphans of its commands, so all that a
//! command started can be found below it, whatever session or process group it moved to.

use rustix::process::{Pid, Signal, WaitOptions};
use std::ffi::{CStr, OsStr, c_char, c_int, c_void};
use std::io::{self, BufReader, Read, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::{ffi::OsStrExt, net::UnixStream, process::ExitStatusExt};
use std::path::Path;
use std::process::ExitStatus;
use std::time::Instant;

/// Where a command's stdout and stderr go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Output {
    /// To `/dev/null`.
    Discard,
    /// Where whyprof's own go.
    Inherit,
    /// To [`Launcher::captured`].
    Capture,
}

/// A command in the form that is sent to the launcher: strings that end in NUL.
/// They are the program, the folder, the input, the arguments and the environment.
pub struct Image {
    strings: Vec<u8>,
    arguments: usize,
    output: Output,
}

impl Image {
    /// Fails if a string holds a NUL.
    pub fn new(
        [program, folder, input]: [&Path; 3],
        arguments: &[impl AsRef<OsStr>],
        environment: &[impl AsRef<OsStr>],
        output: Output,
    ) -> io::Result<Self> {
        let paths = [program, folder, input].map(Path::as_os_str).into_iter();
        let mut strings = Vec::new();
        for string in paths.chain(arguments.iter().map(AsRef::as_ref)).chain(environment.iter().map(AsRef::as_ref)) {
            strings.extend(std::ffi::CString::new(string.as_bytes())?.as_bytes_with_nul());
        }
        Ok(Self { strings, arguments: arguments.len(), output })
    }
}

/// How a command ended, and what it and the children that it waited for used, as getrusage(2) has it.
#[derive(Clone, Copy, Debug)]
pub struct Exit {
    pub status: ExitStatus,
    pub wall_ns: u64,
    pub user_ns: u64,
    pub system_ns: u64,
    pub peak_bytes: u64,
    pub minor_faults: u64,
    pub major_faults: u64,
    pub voluntary_switches: u64,
    pub involuntary_switches: u64,
}

/// Why a command did not start.
#[derive(Debug)]
pub enum Refusal {
    /// Its input could not be opened.
    Input(io::Error),
    /// Its folder could not be entered, or `execve` failed.
    Exec(io::Error),
}

/// The `errno` of the input, that of `exec`, and the fields of [`Exit`].
type Reply = [u64; 11];

/// whyprof's end of a launcher. Dropping it ends the launcher, and leaves alone what that started.
pub struct Launcher {
    pid: Pid,
    socket: UnixStream,
    captured: io::PipeReader,
    request: Vec<u8>,
}

impl Launcher {
    /// With `randomise`, commands get a random address layout even if whyprof was started without one.
    pub fn fork(randomise: bool) -> io::Result<Self> {
        let (socket, theirs) = UnixStream::pair()?;
        let (captured, capture) = io::pipe()?;
        rustix::io::ioctl_fionbio(&captured, true)?;
        let null = std::fs::File::options().write(true).open("/dev/null")?;
        // SAFETY: the child never returns from here. It takes no lock but the allocator's, which `fork` resets.
        match unsafe { libc::fork() } {
            -1 => Err(io::Error::last_os_error()),
            0 => {
                drop((socket, captured));
                let _ = serve(&theirs, [null.as_raw_fd(), -1, capture.as_raw_fd()], randomise);
                // SAFETY: this ends the process without running the parent's exit handlers.
                unsafe { libc::_exit(0) }
            }
            pid => Ok(Self { pid: Pid::from_raw(pid).expect("not zero"), socket, captured, request: Vec::new() }),
        }
    }

    /// The parent of every command, and of their orphans.
    pub fn pid(&self) -> Pid {
        self.pid
    }

    /// Starts `image`, with one more `NAME=value` in its environment unless `variable` is empty.
    pub fn start(&mut self, image: &Image, variable: &[u8]) -> io::Result<()> {
        let end: &[u8] = if variable.is_empty() { b"" } else { b"\0" };
        let header = [image.strings.len() + variable.len() + end.len(), image.arguments, image.output as usize];
        self.request.clear();
        for part in [header.map(usize::to_ne_bytes).as_flattened(), &image.strings, variable, end] {
            self.request.extend_from_slice(part);
        }
        self.socket.write_all(&self.request)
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
        let mut reply = [[0; 8]; size_of::<Reply>() / 8];
        self.socket.read_exact(reply.as_flattened_mut())?;
        let error = |errno| io::Error::from_raw_os_error(errno as i32);
        Ok(match reply.map(u64::from_ne_bytes) {
            [0, 0, status, wall_ns, user_ns, system_ns, peak_bytes, minor, major, voluntary, involuntary] => Ok(Exit {
                status: ExitStatus::from_raw(status as i32),
                wall_ns,
                user_ns,
                system_ns,
                peak_bytes,
                minor_faults: minor,
                major_faults: major,
                voluntary_switches: voluntary,
                involuntary_switches: involuntary,
            }),
            [0, errno, ..] => Err(Refusal::Exec(error(errno))),
            [errno, ..] => Err(Refusal::Input(error(errno))),
        })
    }
}

impl Drop for Launcher {
    fn drop(&mut self) {
        let _ = rustix::process::kill_process(self.pid, Signal::KILL);
        let _ = rustix::io::retry_on_intr(|| rustix::process::waitpid(Some(self.pid), WaitOptions::empty()));
    }
}

/// What the child needs between `clone` and `execve`. It shares the launcher's memory, and the launcher is stopped.
struct Start {
    program: *const c_char,
    folder: *const c_char,
    arguments: *const *const c_char,
    environment: *const *const c_char,
    /// Those of stdin, stdout and stderr, or -1 to keep one.
    descriptors: [c_int; 3],
    mask: libc::sigset_t,
    errno: u64,
}

/// The launcher's life: it ends when whyprof closes the socket. `outputs` has a descriptor for each [`Output`].
fn serve(mut socket: &UnixStream, outputs: [c_int; 3], randomise: bool) -> io::Result<()> {
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    // SAFETY: zeroes are valid signal sets, and the calls change only this process's signals and personality.
    let mask = unsafe {
        let [mut all, mut mask]: [libc::sigset_t; 2] = std::mem::zeroed();
        libc::sigfillset(&mut all);
        libc::sigprocmask(libc::SIG_SETMASK, &all, &mut mask);
        // Rust ignores the first. If the second were ignored, there would be no child to wait for.
        libc::signal(libc::SIGPIPE, libc::SIG_DFL);
        libc::signal(libc::SIGCHLD, libc::SIG_DFL);
        if randomise {
            libc::personality((libc::personality(0xffff_ffff) & !libc::ADDR_NO_RANDOMIZE) as libc::c_ulong);
        }
        mask
    };
    let mut requests = BufReader::with_capacity(32 << 10, socket);
    let (mut strings, mut pointers, mut stack) = (Vec::new(), Vec::new(), Vec::<u128>::with_capacity(4096));
    loop {
        let mut header = [[0; size_of::<usize>()]; 3];
        requests.read_exact(header.as_flattened_mut())?;
        let [length, arguments, output] = header.map(usize::from_ne_bytes);
        strings.resize(length, 0);
        requests.read_exact(&mut strings)?;
        pointers.clear();
        let mut rest = &strings[..];
        while let Ok(string) = CStr::from_bytes_until_nul(rest) {
            pointers.push(string.as_ptr());
            rest = &rest[string.count_bytes() + 1..];
        }
        pointers.insert(3 + arguments, std::ptr::null());
        pointers.push(std::ptr::null());
        let mut start = Start {
            program: pointers[0],
            folder: pointers[1],
            arguments: pointers[3..].as_ptr(),
            environment: pointers[4 + arguments..].as_ptr(),
            descriptors: [-1, outputs[output], outputs[output]],
            mask,
            errno: 0,
        };
        // SAFETY: every pointer is to a string in `strings`, both lists end in null, and the stack is 64 KiB.
        let reply = unsafe { run(pointers[2], &mut start, stack.spare_capacity_mut().as_mut_ptr_range().end.cast()) };
        socket.write_all(reply.map(u64::to_ne_bytes).as_flattened())?;
    }
}

fn errno() -> u64 {
    io::Error::last_os_error().raw_os_error().unwrap_or(libc::EIO) as u64
}

/// Runs one command to its end.
///
/// # Safety
/// `input` and the pointers in `start` are valid as `open` and `execve` take them, and `stack` is the top of a free one.
unsafe fn run(input: *const c_char, start: &mut Start, stack: *mut c_void) -> Reply {
    let refusal = |input, exec| [input, exec, 0, 0, 0, 0, 0, 0, 0, 0, 0];
    // SAFETY: as the caller promises. With `CLONE_VFORK` this process sleeps while the child uses `start` and `stack`.
    unsafe {
        start.descriptors[0] = libc::open(input, libc::O_RDONLY | libc::O_CLOEXEC);
        if start.descriptors[0] < 0 {
            return refusal(errno(), 0);
        }
        let (mut status, mut usage) = (0, std::mem::zeroed::<libc::rusage>());
        let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD;
        let began = Instant::now();
        let child = libc::clone(become_command, stack, flags, (&raw mut *start).cast());
        if child < 0 {
            start.errno = errno();
        }
        // Adopted orphans are reaped on the way.
        while child > 0 && ![child, -1].contains(&libc::wait4(-1, &mut status, 0, &mut usage)) {}
        let wall_ns = began.elapsed().as_nanos() as u64;
        libc::close(start.descriptors[0]);
        let ns = |time: libc::timeval| time.tv_sec as u64 * 1_000_000_000 + time.tv_usec as u64 * 1000;
        [
            0,
            start.errno,
            status as u64,
            wall_ns,
            ns(usage.ru_utime),
            ns(usage.ru_stime),
            usage.ru_maxrss as u64 * 1024,
            usage.ru_minflt as u64,
            usage.ru_majflt as u64,
            usage.ru_nvcsw as u64,
            usage.ru_nivcsw as u64,
        ]
    }
}

extern "C" fn become_command(start: *mut c_void) -> c_int {
    // SAFETY: `run` passes its `Start` and sleeps until `execve` or `_exit`. These are all plain system calls.
    unsafe {
        let start = &mut *start.cast::<Start>();
        for (standard, descriptor) in (0..).zip(start.descriptors).filter(|&(_, descriptor)| descriptor >= 0) {
            libc::dup2(descriptor, standard);
        }
        if *start.folder == 0 || libc::chdir(start.folder) == 0 {
            libc::sigprocmask(libc::SIG_SETMASK, &start.mask, std::ptr::null_mut());
            libc::execve(start.program, start.arguments, start.environment);
        }
        start.errno = errno();
        libc::_exit(127)
    }
}
