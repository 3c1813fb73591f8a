//! Starting a program exactly as given, and reading this process's vDSO.

use std::ffi::{CString, OsString};
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};

fn c_strings(strings: impl IntoIterator<Item = OsString>) -> io::Result<(Vec<CString>, Vec<usize>)> {
    let strings = strings.into_iter().map(|string| CString::new(string.into_vec())).collect::<Result<Vec<_>, _>>()?;
    let pointers = strings.iter().map(|string| string.as_ptr() as usize).chain([0]).collect();
    Ok((strings, pointers))
}

/// Starts `program` with an `environment` of `NAME=value` entries, whose order and repeats `Command` would not keep.
pub fn spawn(program: &Path, arguments: &[OsString], environment: Vec<OsString>) -> io::Result<Child> {
    let lists = [c_strings([program.into()])?, c_strings(arguments.iter().cloned())?, c_strings(environment)?];
    let mut command = Command::new(program);
    // SAFETY: the closure owns the strings, and makes one async-signal-safe call.
    unsafe {
        command.pre_exec(move || {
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
