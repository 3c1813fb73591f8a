//! A perf event that signals one thread each time it has run for a while in user code.

use perf_event_open_sys::{bindings, ioctls, perf_event_open};
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};

/// It is opened from outside, so the program has no descriptor to lose, and the signals stop if `record` dies.
pub struct SamplingEvent(OwnedFd);

fn check(result: i32) -> io::Result<i32> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

impl SamplingEvent {
    /// Opens a disabled event on thread `tid`, or on the caller if that is zero. It ends when the thread execs.
    /// Time in the kernel is left out, because a signal there would interrupt system calls.
    pub fn open(tid: i32, period_ns: u64) -> io::Result<Self> {
        let mut attributes = bindings::perf_event_attr {
            size: bindings::PERF_ATTR_SIZE_VER5,
            type_: bindings::PERF_TYPE_SOFTWARE,
            config: bindings::PERF_COUNT_SW_TASK_CLOCK.into(),
            ..Default::default()
        };
        attributes.__bindgen_anon_1.sample_period = period_ns;
        attributes.set_disabled(1);
        attributes.set_exclude_kernel(1);
        attributes.set_exclude_hv(1);
        attributes.set_remove_on_exec(1);
        // SAFETY: the attributes are valid, and a descriptor that the call returns is new.
        unsafe {
            let descriptor =
                check(perf_event_open(&mut attributes, tid, -1, -1, bindings::PERF_FLAG_FD_CLOEXEC.into()))?;
            Ok(Self(OwnedFd::from_raw_fd(descriptor)))
        }
    }

    /// Sends `signal` to thread `tid` at each sample.
    pub fn signal(&self, tid: i32, signal: i32) -> io::Result<()> {
        const F_SETSIG: i32 = 10;
        const F_SETOWN_EX: i32 = 15;
        const F_OWNER_TID: i32 = 0;
        let descriptor = self.0.as_raw_fd();
        // SAFETY: the array is an `f_owner_ex`, and the other arguments are numbers.
        unsafe {
            check(libc::fcntl(descriptor, F_SETOWN_EX, [F_OWNER_TID, tid].as_ptr()))?;
            check(libc::fcntl(descriptor, F_SETSIG, signal))?;
            check(libc::fcntl(descriptor, libc::F_SETFL, libc::O_ASYNC)).map(drop)
        }
    }

    /// Enables the event for `samples` more. Without a limit, signals could pile up behind a mask.
    pub fn allow(&self, samples: u32) -> io::Result<()> {
        // SAFETY: the argument is a number.
        check(unsafe { ioctls::REFRESH(self.0.as_raw_fd(), samples as _) }).map(drop)
    }

    /// Disables the event until it is allowed more samples.
    pub fn suspend(&self) -> io::Result<()> {
        // SAFETY: the argument is a number.
        check(unsafe { ioctls::DISABLE(self.0.as_raw_fd(), 0) }).map(drop)
    }

    /// Starts a new period, of this length.
    pub fn set_period(&self, period_ns: u64) -> io::Result<()> {
        // SAFETY: the request takes a pointer to the period.
        check(unsafe { libc::ioctl(self.0.as_raw_fd(), bindings::PERIOD as _, &period_ns) }).map(drop)
    }
}
