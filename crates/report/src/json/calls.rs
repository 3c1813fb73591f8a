//! The sections of `whyprof calls`. `docs/calls.md` describes their fields.

use profile::calls::{Calls, Cause, Function, Own, Time, Unhooked};
use profile::histogram::Histogram;
use serde::Serialize;
use serde_json::{Value, json};

#[derive(Serialize)]
pub struct Sections<'a> {
    calls: Vec<Value>,
    calls_overview: Overview<'a>,
}

#[derive(Serialize)]
struct Overview<'a> {
    count: u64,
    clock_step_ns: f64,
    outlier_floor_ns: Option<u64>,
    raw: Value,
    running: Value,
    most_called: Vec<&'a profile::calls::Edge>,
    components: Vec<Value>,
    threads: Vec<Value>,
    unhooked: &'a [Unhooked],
}

fn whole(ns: f64) -> u64 {
    ns.round() as u64
}

/// `fields`, and after them the parts of `time` and their sum as `total`.
fn with_time(mut fields: Value, total: &str, time: Time) -> Value {
    let parts = [("running_ns", time.running_ns), ("blocked_ns", time.blocked_ns), ("preempted_ns", time.preempted_ns)];
    fields[total] = parts.iter().fold(0u64, |sum, &(_, ns)| sum.saturating_add(whole(ns))).into();
    parts.into_iter().for_each(|(name, ns)| fields[name] = whole(ns).into());
    fields
}

fn distribution(calls: &Calls, histogram: &Histogram) -> Value {
    let [p50, p90, p99, p999] = [0.5, 0.9, 0.99, 0.999].map(|share| histogram.quantile(share).map(whole));
    histogram.mean().map_or(Value::Null, |mean| {
        json!({
            "mean_ns": mean, "p50_ns": p50, "p90_ns": p90, "p99_ns": p99, "p999_ns": p999,
            "vs_mean": histogram.against_mean(calls.resolution_ns()),
            "unresolved": histogram.share_below(calls.resolution_ns()),
        })
    })
}

fn function(calls: &Calls, function: &Function) -> Value {
    let outliers = function.outliers.iter().map(|it| {
        let cause: Cause = it.time.cause();
        let fields = json!({
            "cause": cause, "slack_ns": whole(it.slack_ns), "at_ns": whole(it.at_ns), "thread": it.thread, "site": it.site,
        });
        with_time(fields, "ns", it.time)
    });
    let steadiness = calls.steadiness(function);
    let fields = json!({
        "caller": function.edge.caller, "callee": function.edge.callee, "function": function.edge.function,
        "count": function.count, "timed": function.timed, "counted_only": function.counted_only,
        "error_ns": whole(calls.error_ns(function)),
        "self_ns": whole(function.own.total_ns()),
        "unfinished_ns": whole(function.unfinished_ns),
        "vs_mean": function.raw.against_mean(calls.resolution_ns()).unwrap_or_default(),
        "raw": distribution(calls, &function.raw),
        "running": distribution(calls, &function.running),
        "steadiness": steadiness.map(|it| json!({ "steady": it.is_steady, "cost_ns": it.cost_ns, "error": it.error })),
        "outliers": outliers.collect::<Vec<_>>(),
    });
    with_time(fields, "total_ns", function.time)
}

pub fn sections(calls: &Calls) -> Sections<'_> {
    let components = calls.components().into_iter().map(|component| {
        let Own { running_ns, waiting_ns, unfinished_ns, serial_ns } = component.own;
        let callees = component.callees.iter().map(|&(name, ns)| json!({ "name": name, "total_ns": whole(ns) }));
        json!({
            "name": component.name, "running_ns": whole(running_ns), "waiting_ns": whole(waiting_ns),
            "unfinished_ns": whole(unfinished_ns), "serial_ns": whole(serial_ns),
            "parallel_ns": whole(component.own.total_ns() - serial_ns), "callees": callees.collect::<Vec<_>>(),
        })
    });
    let threads = calls.threads.iter().map(|thread| {
        let functions = thread.functions.iter().map(|(edge, count, time)| {
            let fields =
                json!({ "caller": edge.caller, "callee": edge.callee, "function": edge.function, "count": count });
            with_time(fields, "total_ns", *time)
        });
        json!({
            "program": thread.program, "name": thread.name,
            "pid": thread.pid, "tid": thread.tid, "threads": thread.threads,
            "wall_ns": whole(thread.wall_ns), "calls": functions.collect::<Vec<_>>(),
        })
    });
    let all = calls.whole();
    Sections {
        calls: calls.functions.iter().map(|it| function(calls, it)).collect(),
        calls_overview: Overview {
            count: calls.count(),
            clock_step_ns: calls.clock_step_ns,
            outlier_floor_ns: calls.outlier_floor_ns.map(whole),
            raw: distribution(calls, &all.raw),
            running: distribution(calls, &all.running),
            most_called: calls.most_called(crate::calls::MOST_CALLS).into_iter().map(|it| &it.edge).collect(),
            components: components.collect(),
            threads: threads.collect(),
            unhooked: &calls.unhooked,
        },
    }
}
