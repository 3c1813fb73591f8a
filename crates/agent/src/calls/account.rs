//! A thread's whole time, and the time during which its process had no other thread.

use super::Context;
use crate::descheduling::Reading;
use crate::process::modules;
use crate::sys;
use crate::x86_64::numbers::GETPID;
use core::sync::atomic::{AtomicI64, AtomicU32, Ordering::Relaxed};
use layout::calls::Parts;

static THREADS: AtomicU32 = AtomicU32::new(0);
/// The serial time so far, less the present time while there is one thread.
static SERIAL_NS: AtomicI64 = AtomicI64::new(0);

/// A clock that runs while the process has one thread.
pub fn serial(now: f64) -> f64 {
    SERIAL_NS.load(Relaxed) as f64 + if THREADS.load(Relaxed) == 1 { now } else { 0.0 }
}

impl Context {
    pub(super) fn open_account(&self, new_process: bool) {
        let (account, now) = (&self.block.account, self.stopwatch.now());
        if new_process {
            THREADS.store(1, Relaxed);
        } else if THREADS.fetch_add(1, Relaxed) == 1 {
            SERIAL_NS.fetch_add(now as i64, Relaxed);
        }
        if account.threads.fetch_add(1, Relaxed) > 0 {
            self.forget_last_thread();
        }
        account.pid.store(sys::id(GETPID), Relaxed);
        account.tid.store(self.thread.tid.get(), Relaxed);
        account.executable.store(modules::executable(), Relaxed);
        self.calls.clock.begin(self.stopwatch);
        self.calls.serial.set(serial(now));
        self.publish(self.calls.clock.last.get());
        account.live_tid.store(self.thread.tid.get(), Relaxed);
    }

    pub(super) fn close_account(&self) {
        let now = self.stopwatch.now();
        self.read_clock(now);
        self.block.account.live_tid.store(0, Relaxed);
        if THREADS.fetch_sub(1, Relaxed) == 2 {
            SERIAL_NS.fetch_sub(now as i64, Relaxed);
        }
    }

    /// Reads the descheduling clock as of `at`, and brings the account up to date.
    pub(super) fn read_clock(&self, at: f64) -> Reading {
        let before = self.calls.clock.last.get();
        let reading = self.calls.clock.read(self.stopwatch, at);
        let now = self.calls.clock.last.get();
        let own_serial = serial(now.at) - self.calls.serial.replace(serial(now.at));
        if self.is_measuring() {
            let [preempted, asleep] = [now.preempted - before.preempted, now.asleep - before.asleep];
            let running = now.at - before.at - preempted - asleep;
            let parts = Parts { running, preempted, asleep, own_serial, ..Parts::default() };
            self.block.account.time.add(&parts, self.share_in_window(before.at, now.at));
        }
        self.publish(now);
        reading
    }

    /// How much of the time `from` one moment `to` another came after the window opened.
    pub(super) fn share_in_window(&self, from: f64, to: f64) -> f64 {
        let opened = self.settings.opened.get();
        if from >= opened { 1.0 } else { (to - opened).max(0.0) / (to - from).max(1.0) }
    }

    fn publish(&self, reading: Reading) {
        let account = &self.block.account;
        account.seen.set(reading.at);
        account.preempted.set(reading.preempted);
        account.sleeps.set(reading.sleeps);
        account.switches.set(self.calls.clock.switches() as f64);
    }
}
