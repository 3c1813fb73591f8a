//! Performance events that are counted, not sampled.

use perf_event_open_sys::bindings as perf;
use rustix::process::Pid;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::FromRawFd;

/// Counts one event in the user-mode code of a process and of all that it starts from now on.
pub struct Counter {
    file: File,
    /// The count, the time for which it was wanted, and the time for which it had a register.
    last: [u64; 3],
}

impl Counter {
    /// `kind` and `event` are the `type` and `config` of perf_event_open(2).
    pub fn open(process: Pid, kind: u32, event: u32) -> io::Result<Self> {
        Self::open_on(process.as_raw_pid(), kind, event.into(), false)
    }

    /// Whether this thread may count an event in its own code and, if `in_kernel` is set, in the kernel.
    pub fn try_event(kind: u32, event: u64, in_kernel: bool) -> io::Result<()> {
        Self::open_on(0, kind, event, in_kernel).map(drop)
    }

    fn open_on(pid: i32, kind: u32, event: u64, in_kernel: bool) -> io::Result<Self> {
        let mut attributes = perf::perf_event_attr {
            type_: kind,
            size: size_of::<perf::perf_event_attr>() as u32,
            config: event,
            read_format: (perf::PERF_FORMAT_TOTAL_TIME_ENABLED | perf::PERF_FORMAT_TOTAL_TIME_RUNNING).into(),
            ..Default::default()
        };
        attributes.set_inherit(1);
        attributes.set_exclude_kernel((!in_kernel).into());
        attributes.set_exclude_hv(1);
        let flags = perf::PERF_FLAG_FD_CLOEXEC.into();
        // SAFETY: the attributes are valid and say their own size. A descriptor that is returned has no other owner.
        unsafe {
            match perf_event_open_sys::perf_event_open(&mut attributes, pid, -1, -1, flags) {
                ..0 => Err(io::Error::last_os_error()),
                descriptor => Ok(Self { file: File::from_raw_fd(descriptor), last: [0; 3] }),
            }
        }
    }

    /// The events since the last call. There is no answer if the counter had to share its register meanwhile.
    pub fn take(&mut self) -> Option<u64> {
        let mut now = [[0; 8]; 3];
        self.file.read_exact(now.as_flattened_mut()).ok()?;
        let before = std::mem::replace(&mut self.last, now.map(u64::from_ne_bytes));
        let [count, wanted, counted] = [0, 1, 2].map(|field| self.last[field].saturating_sub(before[field]));
        (counted >= wanted).then_some(count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::launcher::{Image, Launcher, Output};
    use std::path::Path;

    /// Page faults stand in for hardware events, which few test machines have.
    #[test]
    fn each_command_of_a_launcher_is_counted_by_itself() {
        let mut launcher = Launcher::spawn(Output::Discard).unwrap();
        let mut counter = match Counter::open(launcher.pid(), perf::PERF_TYPE_SOFTWARE, perf::PERF_COUNT_SW_PAGE_FAULTS)
        {
            Ok(counter) => counter,
            Err(error) => return assert_eq!(error.kind(), io::ErrorKind::PermissionDenied),
        };
        for script in ["/bin/true; /bin/true; /bin/true; :", ":"] {
            let paths = ["/bin/sh", "", "/dev/null"].map(Path::new);
            launcher.start(&Image::new(paths, &["sh", "-c", script], &["A=1"]).unwrap(), None).unwrap();
            let faults = launcher.finish().unwrap().unwrap().usage.ru_minflt as u64;
            let counted = counter.take().unwrap();
            assert!((faults / 2..faults + 20).contains(&counted), "{counted} of {faults}");
        }
    }
}
