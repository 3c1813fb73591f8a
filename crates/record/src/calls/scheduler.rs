//! What the kernel's scheduler says of each thread: that it lives, and how long it waits for a core after it wakes.
//!
//! The agent cannot read that itself. A descriptor of its own, however brief, would change the program's.

use crate::session::State;
use crate::thread_names::ThreadNames;
use std::collections::HashMap;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

/// The first looks come quickly, for the sake of short programs.
const PAUSES: std::ops::RangeInclusive<Duration> = Duration::from_millis(5)..=Duration::from_millis(40);
/// Looking takes no more than one part in this many of the time.
const THRIFT: u32 = 200;

/// The waits for a core that the agent took for sleep, and the switches that went with them.
#[derive(Clone, Copy, Default)]
struct Waits {
    ns: f64,
    sleeps: f64,
}

/// What is known of one block's threads.
#[derive(Default)]
struct Seen {
    /// The thread and its totals at the last look at which the agent's were up to date.
    last: Option<(u32, Waits)>,
    waits: Waits,
    /// When the thread was last found alive, on the stopwatch.
    alive: Option<(u32, f64)>,
    gone: Option<u32>,
}

#[derive(Default)]
pub struct Scheduler {
    blocks: HashMap<usize, Seen>,
    pause: Duration,
    pub names: ThreadNames,
}

/// The time that a thread has waited for a core, and how often it has got one, if it lives.
fn schedstat(pid: u32, tid: u32) -> Option<[f64; 2]> {
    let read = |file: &str| std::fs::read(format!("/proc/{pid}/task/{tid}/{file}")).ok();
    // A process's first thread stays listed until its parent has waited for it. Its state follows its name.
    if tid == pid && read("stat")?.rsplit(|&byte| byte == b')').next()?.starts_with(b" Z") {
        return None;
    }
    let text = String::from_utf8(read("schedstat")?).ok()?;
    let mut numbers = text.split_whitespace().skip(1).map(|number| number.parse().ok());
    Some([numbers.next()??, numbers.next()??])
}

impl Scheduler {
    /// How long to wait before the next look.
    pub fn pause(&self) -> Duration {
        self.pause.max(*PAUSES.start())
    }

    pub fn look(&mut self, state: &State) {
        let (began, now) = (Instant::now(), state.published().stopwatch.now());
        let mut live = Vec::new();
        super::blocks(state, |key, block| {
            let it = &block.account;
            let totals = [&it.seen, &it.switches, &it.preempted, &it.sleeps].map(|total| total.get());
            live.push((key, it.pid.load(Relaxed), it.live_tid.load(Relaxed), totals));
        });
        // After `exec`, the thread goes on in another block.
        live.sort_by(|one, other| one.2.cmp(&other.2).then(other.3[0].total_cmp(&one.3[0])));
        live.dedup_by_key(|it| it.2);
        for (key, pid, tid, [_, switches, preempted, sleeps]) in live.into_iter().filter(|it| it.2 != 0) {
            let seen = self.blocks.entry(key).or_default();
            let Some([waited, arrivals]) = (seen.gone != Some(tid)).then(|| schedstat(pid, tid)).flatten() else {
                seen.gone = Some(tid);
                continue;
            };
            seen.alive = Some((tid, now));
            self.names.look(key, pid, tid);
            if arrivals - 1.0 - switches > arrivals / 50.0 {
                continue;
            }
            let totals = Waits { ns: waited - preempted, sleeps };
            if let Some((_, last)) = seen.last.replace((tid, totals)).filter(|&(last_tid, _)| last_tid == tid) {
                seen.waits.ns += totals.ns - last.ns;
                seen.waits.sleeps += totals.sleeps - last.sleeps;
            }
        }
        self.pause = (self.pause() * 5 / 4).min(*PAUSES.end()).max(began.elapsed().min(*PAUSES.start()) * THRIFT);
    }

    /// The mean wait for a core after a sleep of the threads of block `key`, or else of all threads.
    pub fn wake_up_ns(&self, key: usize) -> f64 {
        let own = self.blocks.get(&key).map(|seen| seen.waits).filter(|waits| waits.sleeps > 0.0);
        let add =
            |sum: Waits, seen: &Seen| Waits { ns: sum.ns + seen.waits.ns, sleeps: sum.sleeps + seen.waits.sleeps };
        let waits = own.unwrap_or_else(|| self.blocks.values().fold(Waits::default(), add));
        waits.ns.max(0.0) / waits.sleeps.max(1.0)
    }

    /// When thread `tid` of block `key` was last found alive.
    pub fn last_alive(&self, key: usize, tid: u32) -> Option<f64> {
        self.blocks.get(&key)?.alive.filter(|alive| alive.0 == tid).map(|alive| alive.1)
    }
}
