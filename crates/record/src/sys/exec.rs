//! Starting a program exactly as given, and reading this process's vDSO.

use std::ffi::{CString, OsString};
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};
use std::sync::OnceLock;

/// Signals whose action whyprof changes for itself. Rust ignores `SIGPIPE`.
const CHANGED_SIGNALS: [i32; 2] = [libc::SIGPIPE, libc::SIGCHLD];

/// What whyprof was started with, and hands on to the program.
#[derive(Clone, Copy)]
struct Inheritance {
    actions: [libc::sighandler_t; 2],
    /// Rust opens `/dev/null` in place of a standard stream that is closed.
    closed: [bool; 3],
}

static INHERITANCE: OnceLock<Inheritance> = OnceLock::new();

/// Constructors run before Rust's runtime has changed anything.
#[used]
#[unsafe(link_section = ".init_array")]
static TAKE_STOCK: extern "C" fn() = take_stock;

/// Also resets both signals, because with `SIGCHLD` ignored the kernel keeps no exit status.
extern "C" fn take_stock() {
    // SAFETY: neither call takes a pointer, and no handler has been installed yet.
    INHERITANCE.get_or_init(|| unsafe {
        Inheritance {
            actions: CHANGED_SIGNALS.map(|signal| libc::signal(signal, libc::SIG_DFL)),
            closed: [0, 1, 2].map(|stream| libc::fcntl(stream, libc::F_GETFD) < 0),
        }
    });
}

impl Inheritance {
    /// # Safety
    /// The process must be about to exec.
    unsafe fn restore(self) {
        // SAFETY: an inherited action is no handler, and nothing uses the streams again.
        unsafe {
            for (signal, action) in CHANGED_SIGNALS.into_iter().zip(self.actions) {
                libc::signal(signal, action);
            }
            for (stream, _) in (0..).zip(self.closed).filter(|&(_, closed)| closed) {
                libc::close(stream);
            }
        }
    }
}

fn c_strings(strings: impl IntoIterator<Item = OsString>) -> io::Result<(Vec<CString>, Vec<usize>)> {
    let strings = strings.into_iter().map(|string| CString::new(string.into_vec())).collect::<Result<Vec<_>, _>>()?;
    let pointers = strings.iter().map(|string| string.as_ptr() as usize).chain([0]).collect();
    Ok((strings, pointers))
}

/// Starts `program` with an `environment` of `NAME=value` entries, whose order and repeats `Command` would not keep.
pub fn spawn(program: &Path, arguments: &[OsString], environment: Vec<OsString>) -> io::Result<Child> {
    let lists = [c_strings([program.into()])?, c_strings(arguments.iter().cloned())?, c_strings(environment)?];
    let mut command = Command::new(program);
    // SAFETY: the closure owns the strings, and makes only async-signal-safe calls.
    unsafe {
        command.pre_exec(move || {
            INHERITANCE.get().inspect(|inheritance| inheritance.restore());
            libc::execve(lists[0].0[0].as_ptr(), lists[1].1.as_ptr().cast(), lists[2].1.as_ptr().cast());
            Err(io::Error::last_os_error())
        });
    }
    command.spawn()
}

/// The image of the vDSO, which is the same in every 64-bit process.
pub fn vdso() -> Option<Vec<u8>> {
    // SAFETY: the kernel maps the whole image, which ends with its section headers.
    unsafe {
        let header = (libc::getauxval(libc::AT_SYSINFO_EHDR) as *const libc::Elf64_Ehdr).as_ref()?;
        let bytes = header.e_shoff as usize + usize::from(header.e_shnum) * usize::from(header.e_shentsize);
        Some(std::slice::from_raw_parts((&raw const *header).cast::<u8>(), bytes).to_vec())
    }
}
