//! Turns the threads' blocks into a profile. Anything in a block may be garbage.

use super::{Names, events};
use crate::session::State;
use crate::thread_names::ThreadNames;
use layout::histogram::bucket_of;
use layout::work::{Block, COUNTERS, Gate, TALLIES, Tally};
use profile::histogram::Histogram;
use profile::work::{Counter, Figures, Share, WALL, Work, Worker};
use std::collections::HashMap;
use std::sync::atomic::Ordering::Relaxed;

/// How many of a tally's items are open, and how far each counter has come in them.
type Open = (u64, [u64; COUNTERS]);

pub fn look_at_threads(state: &State, threads: &mut ThreadNames) {
    let mut ids = Vec::new();
    state.thread_counters(|words| {
        ids.extend(Block::of(words).map(|it| (words.as_ptr().addr(), it.pid.load(Relaxed), it.tid.load(Relaxed))));
    });
    ids.into_iter().for_each(|(block, pid, tid)| threads.look(block, pid, tid));
}

/// The work, and why a counter that it lacks could not be read.
pub fn harvest(state: &State, first_pid: u32, threads: &ThreadNames) -> (Work, Option<anyhow::Error>) {
    let (names, now) = (state.work_names(), state.published().work.now());
    let started = state.shared().gate.0.load(Relaxed) & Gate::STARTED;
    let counters = names.counters.iter().map(|name| Counter { name: name.clone(), multiplexed: false }).collect();
    let (mut work, mut failures) = (Work { counters, ..Work::default() }, HashMap::new());
    state.thread_counters(|words| {
        let Some(block) = Block::of(words) else { return };
        for (index, counter) in work.counters.iter_mut().enumerate().skip(1) {
            counter.multiplexed |= block.multiplexed[index].load(Relaxed) != 0;
            failures.extend(Some((index, block.failures[index].load(Relaxed))).filter(|&(_, errno)| errno != 0));
        }
        work.item_cost_ns = work.item_cost_ns.max(block.item_cost_ns.load(Relaxed).into());
        if block.gate.load(Relaxed) != started {
            return;
        }
        // A process that ended before the command did is not known to have lived past its last reading.
        let pid = block.pid.load(Relaxed);
        let lived = pid == first_pid || state.has_thread(block.tid.load(Relaxed) as i32);
        let name = threads.of(words.as_ptr().addr(), block.tid.load(Relaxed));
        add_block(&mut work, block, name, &names, (lived && !state.shared().gate.is_stopped()).then_some(now));
        if [&block.tallies_used, &block.meters_used].iter().any(|used| used.load(Relaxed) as usize >= TALLIES) {
            state.note("A thread had too many kinds of work. The later ones were counted and not timed.".into());
        }
    });
    // Sampled items inside can seem to add up to more than the whole.
    work.kinds
        .values_mut()
        .flat_map(|kind| kind.figures.values_mut())
        .for_each(|it| it.own = it.own.min(it.total).max(0.0));
    work.kinds.retain(|_, kind| kind.count > 0);
    work.workers.sort_by_key(|worker| (worker.pid, worker.tid));
    let errors = failures.into_iter().map(|(index, errno)| {
        drop_counter(&mut work, &names.counters[index]);
        events::unreadable(&names.counters[index], &std::io::Error::from_raw_os_error(errno as i32))
    });
    let error = errors.reduce(|first, _| first);
    (work, error)
}

/// Takes out a counter that could not be read.
pub fn drop_counter(work: &mut Work, name: &str) {
    work.counters.retain(|counter| counter.name != name);
    work.kinds.values_mut().for_each(|kind| drop(kind.figures.remove(name)));
}

/// The open items, by their tallies. They have lasted until `now`, or else until the last reading.
fn open_items(block: &Block, now: Option<u64>) -> HashMap<u16, Open> {
    let mut last = block.last.each_ref().map(|reading| reading.load(Relaxed));
    last[0] = now.unwrap_or(last[0]);
    let mut open: HashMap<u16, Open> = HashMap::new();
    for item in block.open() {
        let (count, sums) = open.entry(item.tally.load(Relaxed)).or_default();
        *count += 1;
        let read = item.counters.load(Relaxed) as usize;
        for (index, sum) in sums.iter_mut().enumerate().filter(|_| read > 0) {
            let began = if index < read { item.began[index].load(Relaxed) } else { 0 };
            *sum = sum.saturating_add(last[index].saturating_sub(began));
        }
    }
    open
}

fn add_block(work: &mut Work, block: &Block, name: String, names: &Names, now: Option<u64>) {
    let [pid, tid, threads] = [&block.pid, &block.tid, &block.threads].map(|number| number.load(Relaxed));
    let (mut worker, open) = (Worker { name, pid, tid, threads, ..Worker::default() }, open_items(block, now));
    for (number, kind) in block.kinds.iter().enumerate().take(names.kinds.len() + 1) {
        if let (Some(name), count @ 1..) = (names.name(number as u16), kind.count.load(Relaxed)) {
            let total = &mut work.kinds.entry(name.clone()).or_default().count;
            *total = total.saturating_add(count);
            worker.kinds.insert(name.clone(), Share { count, ns: 0.0 });
        }
    }
    for number in 1..=(block.tallies_used.load(Relaxed) as usize).min(TALLIES - 1) as u16 {
        add_tally(work, &mut worker, block, number, names, open.get(&number).copied().unwrap_or_default());
    }
    work.workers.extend((!worker.kinds.is_empty()).then_some(worker));
}

fn add_tally(
    work: &mut Work,
    worker: &mut Worker,
    block: &Block,
    number: u16,
    names: &Names,
    open: Open,
) -> Option<()> {
    let tally = block.tally(number);
    let (name, place) = (names.name(tally.kind.load(Relaxed))?, tally.place.load(Relaxed));
    let (outer, is_recursive) = (names.name(place as u16), place & Tally::RECURSIVE != 0);
    let (count, begun) = (tally.count.load(Relaxed), tally.timed.load(Relaxed));
    let meter = |index: usize| Some(tally.meters[index].load(Relaxed)).filter(|&it| it != 0).map(|it| block.meter(it));
    let ended = |index| {
        meter(index).iter().flat_map(|it| &it.buckets).fold(0u64, |sum, it| sum.saturating_add(it.load(Relaxed)))
    };
    let (timed, weight) = (ended(0), count as f64 / begun.max(1) as f64);
    let kind = work.kinds.entry(name.clone()).or_default();
    kind.timed = kind.timed.saturating_add(timed);
    kind.unfinished = kind.unfinished.saturating_add(tally.left.load(Relaxed)).saturating_add(open.0);
    kind.recursive = kind.recursive.saturating_add(if is_recursive { count } else { 0 });
    for (index, counter) in names.counters.iter().enumerate().filter(|_| begun > 0) {
        let figures = work.kinds.get_mut(name)?.figures.entry(counter.clone()).or_default();
        let mut sum = open.1[index] as f64;
        if let Some(meter) = meter(index) {
            let buckets = meter.buckets.iter().map(|bucket| bucket.load(Relaxed)).enumerate();
            let values = Histogram::of_counts(meter.sum.load(Relaxed), buckets);
            figures.widen((values.weight() > 0.0).then(|| (!meter.least.load(Relaxed), meter.greatest.load(Relaxed))));
            figures.values.add(&values, weight * values.weight());
            sum += meter.sum.load(Relaxed) as f64 + meter.partial.load(Relaxed) as f64;
        }
        if index >= names.built_in {
            add_zeroes(figures, weight * timed.saturating_sub(ended(index)) as f64);
        }
        let (sum, inclusive) = (weight * sum, if is_recursive { 0.0 } else { weight * sum });
        figures.total += inclusive;
        figures.own += sum;
        if let Some(outer) = outer {
            work.kinds.entry(outer.clone()).or_default().figures.entry(counter.clone()).or_default().own -= sum;
        }
        if counter == WALL {
            worker.kinds.entry(name.clone()).or_default().ns += inclusive;
            match outer {
                Some(outer) => {
                    *work.kinds.get_mut(name)?.inside.entry(outer.clone()).or_default() += Share { count, ns: sum }
                }
                None => worker.busy_ns += sum,
            }
        }
    }
    Some(())
}

/// Adds the items that ended before the program first added to a counter of its own.
fn add_zeroes(figures: &mut Figures, weight: f64) {
    figures.widen((weight > 0.0).then_some((0, 0)));
    figures.values.add(&Histogram::of_counts(0, [(bucket_of(0), 1)].into_iter()), weight);
}
