//! From the calls that one thread timed, to the time of all that it made.

use layout::Real;
use layout::calls::{Account, Parts, Tally};
use profile::calls::{Function, Own, Time};
use profile::histogram::Histogram;
use std::sync::atomic::Ordering::Relaxed;

/// What is known of the thread as a whole.
pub struct Setting {
    /// Its mean wait for a core after a sleep.
    pub wake_up_ns: f64,
    /// How long it was preempted for each nanosecond that it ran, if untimed calls are to be charged with that.
    preemption: f64,
    /// All its sleep, which no estimate can exceed.
    asleep_ns: f64,
    /// The share of its life during which its process had no other thread.
    pub serial: f64,
    /// When it was last seen, and when the window opened.
    pub ended: f64,
    opened: f64,
    pub wall_ns: f64,
    /// The part of `wall_ns` in which it may have run.
    running_ns: f64,
    /// What the running time of untimed calls is scaled by.
    fit: f64,
}

impl Setting {
    /// `sees_stalls` says that every long absence was caught in its own call.
    pub fn new(account: &Account, wake_up_ns: f64, alive: Option<f64>, opened: f64, sees_stalls: bool) -> Self {
        let [running, preempted, asleep_ns, serial] =
            [&account.time.running, &account.time.preempted, &account.time.asleep, &account.time.own_serial]
                .map(|it| it.get().max(0.0));
        let ended = account.seen.get().max(alive.unwrap_or(0.0));
        let accounted = running + preempted + asleep_ns;
        let unseen = (ended - account.seen.get().max(opened)).max(0.0);
        Self {
            wake_up_ns,
            preemption: if sees_stalls { 0.0 } else { preempted / running.max(1.0) },
            asleep_ns,
            serial: (serial / accounted.max(1.0)).min(1.0),
            ended,
            opened,
            wall_ns: accounted + unseen,
            running_ns: running + unseen,
            fit: 1.0,
        }
    }

    /// Keeps the estimates for `tallies` within the time that the thread ran. A timed call runs alone, whereas the
    /// processor overlaps untimed ones with their callers, so short calls can add up to more.
    pub fn fit<'a>(&mut self, tallies: impl Iterator<Item = (&'a Tally, u64)>) {
        let (exact, estimated) = tallies.fold((0.0, 0.0), |(exact, estimated), (tally, count)| {
            let (_, sample, scale) = sample(tally, count);
            (exact + tally.exact.own_running.get(), estimated + scale * sample.own_running.get())
        });
        self.fit = ((self.running_ns - exact) / estimated.max(1.0)).clamp(0.0, 1.0);
    }

    /// Parts the time `asleep` into blocked time and the wait for a core.
    pub fn time(&self, running: f64, preempted: f64, asleep: f64, sleeps: f64) -> Time {
        let waking = (sleeps * self.wake_up_ns).min(asleep).max(0.0);
        Time {
            running_ns: running.max(0.0),
            blocked_ns: asleep.max(0.0) - waking,
            preempted_ns: preempted.max(0.0) + waking,
        }
    }
}

/// How many of `count` calls returned untimed, the sums that stand for them, and what those are to be scaled by.
fn sample(tally: &Tally, count: u64) -> (f64, &Parts<Real>, f64) {
    let (timed, others) = (tally.timed.load(Relaxed), tally.others.get());
    let untimed = count.saturating_sub(timed).saturating_sub(tally.open.load(Relaxed).into()) as f64;
    // Calls that were timed with no gap between them stand for the rest only if nothing else does.
    if others > 0.0 {
        (untimed, &tally.weighted, untimed / others)
    } else {
        (untimed, &tally.exact, untimed / timed.max(1) as f64)
    }
}

/// The function of which `tally` has timed some of `count` calls. It has no name yet.
pub fn function(tally: &Tally, count: u64, thread: &Setting) -> Function {
    let (timed, exact) = (tally.timed.load(Relaxed).min(count), &tally.exact);
    let (untimed, sample, scale) = sample(tally, count);
    let room = (thread.asleep_ns - exact.asleep.get()).max(0.0);
    let sleep_scale = scale.min(room / sample.asleep.get().max(1.0));
    let [running_estimate, own_running] =
        [&sample.running, &sample.own_running].map(|ns| thread.fit * scale * ns.get());
    let time = thread.time(
        exact.running.get() + running_estimate,
        exact.preempted.get() + running_estimate * thread.preemption,
        exact.asleep.get() + sleep_scale * sample.asleep.get(),
        exact.sleeps.get() + sleep_scale * sample.sleeps.get(),
    );

    let since = tally.open_since.get();
    let unfinished_ns = if since > 0.0 { (thread.ended - since.max(thread.opened)).max(0.0) } else { 0.0 };
    let own_away = exact.own_away.get() + sleep_scale * sample.own_away.get().min(sample.asleep.get());
    let mut own = Own {
        running_ns: (exact.own_running.get() + own_running).max(0.0),
        waiting_ns: (own_away + own_running * thread.preemption).max(0.0),
        unfinished_ns: (unfinished_ns - tally.open_nested.get().max(0.0)).max(0.0),
        serial_ns: 0.0,
    };
    let measured =
        exact.own_running.get() + exact.own_away.get() + scale * (sample.own_running.get() + sample.own_away.get());
    let serial = (exact.own_serial.get() + scale * sample.own_serial.get()) / measured.max(1.0);
    own.serial_ns = serial.clamp(0.0, 1.0) * (own.running_ns + own.waiting_ns) + thread.serial * own.unfinished_ns;

    let [raw, running] = [&tally.raw, &tally.running].map(|shared| {
        let mut histogram = Histogram::default();
        histogram.add(&shared.into(), timed as f64 + untimed);
        histogram
    });
    let variance = if untimed > 0.0 { untimed.powi(2) * variance_of_mean(tally, &raw, timed) } else { 0.0 };
    let variance = variance + ((1.0 - thread.fit) * running_estimate / 2.0).powi(2);
    Function { count, timed, time, unfinished_ns, own, variance, raw, running, ..Function::default() }
}

/// Of a ratio estimator over clusters, which are the bursts (Cochran, Sampling Techniques, 1977).
fn variance_of_mean(tally: &Tally, durations: &Histogram, timed: u64) -> f64 {
    let [x, y] = tally.burst.each_ref().map(|sum| sum.get());
    let last = [f64::from(u8::from(x > 0.0)), x * x, x * y, y * y];
    let [bursts, xx, xy, yy] = std::array::from_fn(|index| tally.moments[index].get() + last[index]);
    if bursts < 2.0 {
        // The spread of single calls has to do, and for a single call its own length.
        let spread = [0.16, 0.84].map(|share| durations.quantile(share).unwrap_or(0.0));
        return ((spread[1] - spread[0]) / 2.0)
            .powi(2)
            .max(durations.mean().unwrap_or(0.0).powi(2) / timed.max(1) as f64);
    }
    let others = tally.others.get().max(f64::MIN_POSITIVE);
    let mean = (tally.weighted.running.get() + tally.weighted.asleep.get()) / others;
    let variance = (yy - 2.0 * mean * xy + mean * mean * xx) * bursts / (bursts - 1.0) / (others * others);
    if variance.is_finite() { variance.max(0.0) } else { 0.0 }
}
