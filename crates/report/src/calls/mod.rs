//! Calls between modules: by function, by component and by thread, and the slowest.

mod distributions;

use crate::document::{Document, Tone};
use crate::text::Detail;
use crate::text::style::{duration, percent, shortened};
use profile::calls::{Calls, Cause, Edge, Function};

/// The share of all calls that the list of the most called makes up.
pub const MOST_CALLS: f64 = 0.95;
const NAME_WIDTH: usize = 40;

fn name(edge: &Edge) -> String {
    shortened(&edge.function, NAME_WIDTH)
}

fn route(edge: &Edge) -> String {
    format!("{} → {}", edge.caller, edge.callee)
}

fn grouped(count: u64) -> String {
    crate::text::style::number(count as f64)
}

/// A duration, or nothing if there was none.
fn some_time(ns: f64) -> String {
    if ns >= 0.5 { duration(ns) } else { String::new() }
}

fn table(document: &mut Document, headings: &[&str], rows: impl Iterator<Item = Vec<String>>) {
    document.table(headings, rows.map(|cells| (Tone::Neutral, cells)).collect());
}

fn say(document: &mut Document, text: String) {
    document.line(Tone::Neutral, text);
}

pub fn document(calls: &Calls, detail: Detail) -> Document {
    let mut document = Document::default();
    let rows = if detail == Detail::Full { 40 } else { 10 };
    if calls.functions.is_empty() && calls.threads.iter().any(|thread| !thread.functions.is_empty()) {
        of_chosen_threads(&mut document, calls, rows);
        threads(&mut document, calls, rows);
        return document;
    }
    if calls.functions.is_empty() {
        document.heading("No call between shared objects was seen".into());
        say(&mut document, "The program made none in the measured time, or the filters leave none.".into());
        return document;
    }
    functions(&mut document, calls, rows);
    components(&mut document, calls, rows);
    outliers(&mut document, calls, rows / 2);
    if detail == Detail::Full {
        distributions::add(&mut document, calls);
        threads(&mut document, calls, rows);
        unhooked(&mut document, calls, rows);
    } else if let Some(first) = calls.unhooked.first() {
        let more = if calls.unhooked.len() > 1 { " and others" } else { "" };
        let name = shortened(&first.function, NAME_WIDTH);
        say(&mut document, format!("Some calls to {name}{more} may be uncounted. The whole report says which."));
    }
    document
}

fn functions(document: &mut Document, calls: &Calls, rows: usize) {
    let (count, functions) = (grouped(calls.count()), calls.functions.len());
    document.heading(format!("Library calls, by time. There were {count}"));
    let row = |it: &Function| {
        let total = it.time.total_ns();
        let timed = |text: String| if it.raw.weight() > 0.0 || total > 0.0 { text } else { String::new() };
        let error = calls.error_ns(it) / total.max(1.0);
        vec![
            name(&it.edge),
            grouped(it.count),
            if it.counted_only { "not timed".into() } else { timed(duration(total)) },
            timed(if error < 1.0 { format!("{:.0}%", error * 100.0) } else { "≥100%".into() }),
            some_time(it.own.total_ns()),
            some_time(it.time.blocked_ns),
            some_time(it.time.preempted_ns),
            some_time(it.unfinished_ns),
            route(&it.edge),
        ]
    };
    let headings = ["Function", ">Calls", ">Time", ">±", ">Self", ">Blocked", ">Preempted", ">Unfinished", "From → to"];
    table(document, &headings, calls.functions.iter().take(rows).map(row));
    if functions > rows {
        say(document, format!("{} more. To pick some: whyprof report --calls-to 'str*'", functions - rows));
    }
}

/// A filter by thread leaves only each thread's own counts and times.
fn of_chosen_threads(document: &mut Document, calls: &Calls, rows: usize) {
    let mut sum = Calls::default();
    let functions = calls.threads.iter().flat_map(|thread| thread.functions.iter().cloned());
    sum.extend(functions.map(|(edge, count, time)| Function { edge, count, time, ..Function::default() }));
    document.heading(format!("Library calls of these threads, by time. There were {}", grouped(sum.count())));
    let rows = sum.functions.iter().take(rows).map(|it| {
        let times = [it.time.total_ns(), it.time.blocked_ns, it.time.preempted_ns].map(some_time);
        [name(&it.edge), grouped(it.count)].into_iter().chain(times).chain([route(&it.edge)]).collect()
    });
    table(document, &["Function", ">Calls", ">About", ">Blocked", ">Preempted", "From → to"], rows);
}

fn components(document: &mut Document, calls: &Calls, rows: usize) {
    document.heading("Components, by the time in their own code".into());
    let components = calls.components();
    let is_parallel = components.iter().any(|it| it.own.serial_ns < 0.99 * it.own.total_ns() - 1e6);
    let rows = components.iter().take(rows).map(|it| {
        let callees = it.callees.iter().filter(|callee| callee.1 >= 0.5).take(3);
        let phase = |ns| if is_parallel { some_time(ns) } else { String::new() };
        vec![
            it.name.into(),
            some_time(it.own.running_ns),
            some_time(it.own.waiting_ns),
            some_time(it.own.unfinished_ns),
            phase(it.own.serial_ns),
            phase(it.own.total_ns() - it.own.serial_ns),
            callees.map(|&(name, ns)| format!("{name} {}", duration(ns))).collect::<Vec<_>>().join(", "),
        ]
    });
    table(document, &["Module", ">Running", ">Waiting", ">Unfinished", ">Serial", ">Parallel", "Time in others"], rows);
}

fn outliers(document: &mut Document, calls: &Calls, rows: usize) {
    let Some(floor) = calls.outlier_floor_ns else { return };
    document.heading(format!("The slowest calls. None longer than {} was missed", duration(floor)));
    // One function that waits for a living must not crowd out the others.
    let mut slowest: Vec<_> =
        calls.functions.iter().flat_map(|it| it.outliers.iter().take(2).map(move |outlier| (it, outlier))).collect();
    slowest.sort_by(|one, other| other.1.time.total_ns().total_cmp(&one.1.time.total_ns()));
    let rows = slowest.into_iter().take(rows).map(|(function, it)| {
        let cause = match it.time.cause() {
            Cause::Blocked => "blocked",
            Cause::Preempted => "preempted",
            Cause::Running => "ran long",
        };
        vec![
            name(&function.edge),
            duration(it.time.total_ns()),
            some_time(it.slack_ns),
            function.raw.quantile(0.5).map_or_default(duration),
            cause.into(),
            duration(it.at_ns),
            it.thread.to_string(),
            shortened(&it.site, 3 * NAME_WIDTH),
        ]
    });
    table(document, &["Function", ">Took", ">Or less by", ">Median", "Cause", ">At", ">Thread", "Called from"], rows);
    say(document, "A call that ran long may have been held up by an interrupt or the hypervisor.".into());
}

fn threads(document: &mut Document, calls: &Calls, rows: usize) {
    if calls.threads.len() < 2 {
        return;
    }
    document.heading("Threads, by their calls".into());
    let count =
        |thread: &profile::calls::Thread| thread.functions.iter().fold(0u64, |sum, it| sum.saturating_add(it.1));
    let mut threads: Vec<_> = calls.threads.iter().collect();
    threads.sort_by_key(|thread| std::cmp::Reverse(count(thread)));
    let rows = threads.into_iter().take(rows).map(|it| {
        let most =
            it.functions.iter().take(3).map(|(edge, _, time)| format!("{} {}", name(edge), duration(time.total_ns())));
        vec![
            it.program.clone(),
            if it.name == it.program { String::new() } else { it.name.clone() },
            it.pid.to_string(),
            if it.threads > 1 { format!("{} and {} before", it.tid, it.threads - 1) } else { it.tid.to_string() },
            grouped(count(it)),
            duration(it.wall_ns),
            percent(1.0 - it.outside.total_ns() / it.wall_ns.max(1.0)),
            most.collect::<Vec<_>>().join(", "),
        ]
    });
    table(document, &["Program", "Name", ">Process", ">Thread", ">Calls", ">Lived", ">In calls", "Most time in"], rows);
}

fn unhooked(document: &mut Document, calls: &Calls, rows: usize) {
    if calls.unhooked.is_empty() {
        return;
    }
    document.heading("Calls that are not counted, if the program makes them".into());
    let mut groups = std::collections::BTreeMap::<_, Vec<&str>>::new();
    calls.unhooked.iter().for_each(|it| groups.entry((&it.module, &it.reason)).or_default().push(&it.function));
    let rows = groups.into_iter().take(rows).map(|((module, reason), functions)| {
        vec![module.clone(), functions.len().to_string(), shortened(&functions.join(", "), NAME_WIDTH), reason.clone()]
    });
    table(document, &["From", ">Functions", "Names", "Which, and why"], rows);
}
