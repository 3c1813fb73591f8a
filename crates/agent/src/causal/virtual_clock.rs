//! A thread's virtual clock: real time minus the time that the thread has *removed*.
//!
//! A thread removes the part of the target's time that the speed-up would save. Every other thread must then remove
//! as much, or it would have run ahead of a program that was really faster. What it has yet to remove is its *debt*.
//! It pays by pausing, and is let off for time that the faster program would not have spent either: waiting for a
//! thread, or for a core, that was removing time meanwhile.

use crate::clock::{self, ThreadClock};
use crate::link::Link;
use crate::sys;
use core::cell::Cell;
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};
use layout::Stage;
use layout::delays::{Key, WHOLE};

/// A sleep overshoots by about this much, so the end of a pause is spun.
const OVERSLEEP_NS: u64 = 100_000;
/// A sleeping thread looks this often whether its debt still stands.
const LONGEST_NAP_NS: u64 = 5_000_000;
/// A longer gap in a spin means that the thread lost its core.
const LONGEST_INTERRUPT_NS: u64 = 200_000;

/// Spinning excuses debt that shows this much later at most: the thread that was awaited books its time at samples.
const LONGEST_SLACK_NS: u64 = 8_000_000;

/// A stretch of a thread's life.
#[derive(Clone, Copy)]
pub struct Lap {
    pub running_ns: u64,
    pub off_ns: u64,
}

/// Zeroes are a valid first state.
pub struct VirtualClock {
    removed_ns: Cell<u64>,
    /// When the last lap ended.
    pub lapped_ns: Cell<u64>,
    /// What [`ThreadClock::Running`] was, or is thought to have been, at that time.
    running_ns: Cell<u64>,
    /// The sum of the running laps.
    pub ran_ns: Cell<u64>,
    /// The core that the thread was last on, and that core's tally then.
    core: Cell<(usize, u64)>,
    /// Time spent waiting for timers since the debt was last paid.
    idle_ns: Cell<u64>,
    /// Time spent spinning that has excused no debt yet, and the floor of the experiment in which it was.
    slack: Cell<(u64, u64)>,
    /// The thread has spun, so others may spin for it.
    spins: Cell<bool>,
}

fn core_tally(link: Link, core: usize) -> &'static AtomicU64 {
    let cores = &link.shared.ledger.core_ns;
    &cores[core % cores.len()].0
}

fn inserted(link: Link) -> u64 {
    link.shared.ledger.inserted_ns.0.load(Relaxed)
}

/// Raises a shared tally, without claiming its cache line if it is high enough.
fn raise(tally: &AtomicU64, to: u64) {
    if tally.load(Relaxed) < to {
        tally.fetch_max(to, Relaxed);
    }
}

impl VirtualClock {
    /// Starts without debt: whoever made the thread has just paid.
    pub fn begin(&self, link: Link) {
        self.removed_ns.set(inserted(link));
        self.idle_ns.set(0);
        self.spins.set(false);
        self.running_ns.set(ThreadClock::Running.read());
        self.lapped_ns.set(clock::now());
        self.removed_on_core(link);
    }

    /// Ends a lap. One that is shorter than `trusted_ns` is taken to have run throughout, which saves a system call.
    #[inline]
    pub fn lap(&self, trusted_ns: u64) -> Lap {
        let now = clock::now();
        let wall_ns = now.saturating_sub(self.lapped_ns.replace(now));
        let total = if wall_ns < trusted_ns { self.running_ns.get() + wall_ns } else { ThreadClock::Running.read() };
        let running_ns = total.saturating_sub(self.running_ns.replace(total)).min(wall_ns);
        self.ran_ns.set(self.ran_ns.get() + running_ns);
        Lap { running_ns, off_ns: wall_ns - running_ns }
    }

    /// What other threads have removed, since the last call, on the core that this one was on.
    #[inline]
    fn removed_on_core(&self, link: Link) -> u64 {
        let (old, seen) = self.core.get();
        let core = clock::core().unwrap_or(0) as usize;
        self.core.set((core, core_tally(link, core).load(Relaxed)));
        core_tally(link, old).load(Relaxed).saturating_sub(seen)
    }

    #[inline]
    fn remove(&self, ns: u64) {
        self.removed_ns.set(self.removed_ns.get().saturating_add(ns));
    }

    /// Removes time for which the thread held its core, and so for all that queue for that core.
    fn remove_running(&self, link: Link, ns: u64) {
        let (core, seen) = self.core.get();
        core_tally(link, core).fetch_add(ns, Relaxed);
        self.core.set((core, seen.wrapping_add(ns)));
        self.remove(ns);
    }

    /// Removes up to `ns`, but gets no further than `limit`.
    #[inline]
    fn excuse(&self, ns: u64, limit: u64) {
        self.remove(ns.min(limit.saturating_sub(self.removed_ns.get())));
    }

    #[inline]
    fn debt(&self, link: Link) -> u64 {
        self.excuse(u64::MAX, link.published.experiment.floor_ns.load(Relaxed));
        inserted(link).saturating_sub(self.removed_ns.get())
    }

    /// The part of `ns`, spent in a segment of class `keys`, that the speed-up saves.
    #[inline]
    fn saved(link: Link, ns: u64, keys: impl FnOnce(&layout::delays::Experiment) -> u64) -> u64 {
        let experiment = &link.published.experiment;
        match experiment.speedup.load(Relaxed) {
            0 => 0,
            speedup => (u128::from(ns) * u128::from(speedup * keys(experiment)) / u128::from(WHOLE * WHOLE)) as u64,
        }
    }

    /// Makes the others owe what this thread has just saved, beyond its own debt.
    fn announce(&self, link: Link, saved: u64) {
        link.shared.ledger.removed_ns.0.fetch_add(saved, Relaxed);
        raise(&link.shared.ledger.inserted_ns.0, self.removed_ns.get());
    }

    /// Books `ns` of running in a segment that began at `site`.
    #[inline]
    pub fn ran(&self, link: Link, thread: u32, site: u64, ns: u64) {
        let saved = Self::saved(link, ns, |experiment| experiment.share(&Key::running(thread, site)));
        if saved > 0 {
            self.debt(link);
            self.remove_running(link, saved);
            self.announce(link, saved);
        }
    }

    /// Books time that the thread may have spent waiting for a core.
    #[inline]
    pub fn queued(&self, link: Link) {
        self.debt(link);
        self.excuse(self.removed_on_core(link), inserted(link));
    }

    /// Books a wait of `ns` that another thread ended. The thread goes on at the waker's virtual time, unless its
    /// own is later.
    #[inline]
    pub fn was_woken(&self, link: Link, ns: u64) {
        self.debt(link);
        let waker = link.shared.ledger.waker_ns.0.load(Relaxed).saturating_add(self.removed_on_core(link));
        self.excuse(ns + self.idle_ns.get(), waker.min(inserted(link)));
    }

    /// Books a wait of `ns` for a timer or a device, which a faster program would have to sit out too.
    pub fn slept(&self, link: Link, site: u64, ns: u64) {
        self.removed_on_core(link);
        self.debt(link);
        self.idle_ns.set(self.idle_ns.get() + ns);
        let saved = Self::saved(link, ns, |experiment| experiment.share(&[Key::waiting(site)]));
        if saved > 0 {
            self.remove(saved);
            self.announce(link, saved);
        }
    }

    /// Books `ns` of spinning, which is waiting for some other thread that spins.
    #[inline]
    pub fn spun(&self, link: Link, ns: u64) {
        if ns == 0 && !self.spins.get() {
            return;
        }
        self.spins.set(true);
        let (experiment, spinners) = (&link.published.experiment, &link.shared.ledger.spinner_ns.0);
        let ((old_ns, old_floor), floor) = (self.slack.get(), experiment.floor_ns.load(Relaxed));
        let slack_ns = ns + if floor == old_floor && experiment.speedup.load(Relaxed) != 0 { old_ns } else { 0 };
        let debt = self.debt(link);
        let excused = slack_ns.min(debt).min(spinners.load(Relaxed).saturating_sub(self.removed_ns.get()));
        if excused > 0 {
            self.remove_running(link, excused);
        }
        self.slack.set(((slack_ns - excused).min(LONGEST_SLACK_NS), floor));
        self.tell_spinners(link);
    }

    #[inline]
    fn tell_spinners(&self, link: Link) {
        if self.spins.get() {
            raise(&link.shared.ledger.spinner_ns.0, self.removed_ns.get().min(inserted(link)));
        }
    }

    /// The thread's virtual time at the end of the last lap or pause.
    pub fn now_ns(&self) -> u64 {
        self.lapped_ns.get().wrapping_sub(self.removed_ns.get())
    }

    /// Cancels the debt.
    pub fn forgive(&self, link: Link) {
        self.excuse(u64::MAX, inserted(link));
    }

    /// Whether there are waits for timers that [`VirtualClock::pay`] has not seen.
    pub fn has_idled(&self) -> bool {
        self.idle_ns.get() > 0
    }

    /// Tells whoever this thread is about to wake what its virtual time is.
    #[inline]
    pub fn will_wake(&self, link: Link) {
        raise(&link.shared.ledger.waker_ns.0, self.removed_ns.get().min(inserted(link)));
    }

    /// Pauses until the debt is paid. It must follow a lap.
    #[inline]
    pub fn pay(&self, link: Link) {
        let asleep = self.idle_ns.take() > 0;
        if self.debt(link) > 0 {
            self.pause(link, asleep);
        }
    }

    /// Debt from running is spun off, because a sleeper would give its core to threads that the faster program keeps
    /// waiting. Debt from sleeping is slept off, because a spinner would take a core that it leaves to them.
    #[inline(never)]
    fn pause(&self, link: Link, asleep: bool) {
        let (mut before, mut spun_ns, mut was_off) = (self.lapped_ns.get(), 0, false);
        while let debt @ 1.. = self.debt(link)
            && link.published.stage() == Stage::Measuring
        {
            let naps = asleep && debt > 2 * OVERSLEEP_NS;
            if naps {
                sys::sleep((debt - OVERSLEEP_NS).min(LONGEST_NAP_NS));
            }
            let now = clock::now();
            let step = now.saturating_sub(core::mem::replace(&mut before, now));
            was_off |= naps || step > LONGEST_INTERRUPT_NS;
            if naps {
                self.remove(step);
                self.removed_on_core(link);
            } else if step > LONGEST_INTERRUPT_NS {
                self.queued(link);
            } else {
                self.remove_running(link, step);
                spun_ns += step;
            }
        }
        self.tell_spinners(link);
        self.lapped_ns.set(before);
        self.running_ns.set(if was_off { ThreadClock::Running.read() } else { self.running_ns.get() + spun_ns });
    }
}
