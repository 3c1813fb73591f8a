//! How the durations of calls are spread, and how close sampling and the descheduling clock come to the truth.

use crate::WHYPROF;
use crate::servers::{MEMCACHED, NGINX, REDIS};
use serde_json::Value;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use testkit::{Desk, repository, succeed};

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or(0.0)
}

fn entry<'a>(report: &'a Value, function: &str) -> &'a Value {
    let mut entries = report["calls"].as_array().unwrap().iter();
    entries.find(|entry| entry["caller"] == "subject" && entry["function"] == function).unwrap()
}

/// The mean, the six classes and the unresolved share, as cells.
fn cells(distribution: &Value) -> String {
    let shares = distribution["vs_mean"].as_array().unwrap().iter().chain([&distribution["unresolved"]]);
    let shares: Vec<String> = shares.map(|share| format!("{:.2}", 100.0 * number(share))).collect();
    format!("{:.1} | {}", number(&distribution["mean_ns"]), shares.join(" | "))
}

pub fn shapes(desk: &Desk) {
    let show = |name: &str| {
        let report = desk.json();
        let overview = &report["calls_overview"];
        ["raw", "running"].into_iter().for_each(|kind| println!("| {name}, {kind} | {} |", cells(&overview[kind])));
        let share = |edge: &Value| {
            let same = |it: &&Value| ["caller", "callee", "function"].iter().all(|&key| it[key] == edge[key]);
            let count = number(&report["calls"].as_array().unwrap().iter().find(same).unwrap()["count"]);
            format!("`{}` {:.0}%", edge["function"].as_str().unwrap(), 100.0 * count / number(&overview["count"]))
        };
        let most: Vec<String> = overview["most_called"].as_array().unwrap().iter().map(share).collect();
        println!("| {name} | {} of {} | {} |", most.len(), report["calls"].as_array().unwrap().len(), most.join(", "));
    };
    let input = std::fs::File::open(repository("benches/workloads/index.sql")).unwrap();
    succeed(desk.command(["calls", "--", "sqlite3", ":memory:"]).stdin(input));
    show("SQLite");
    for server in [REDIS, MEMCACHED, NGINX] {
        server.load(desk, &[WHYPROF, "calls", "--"]);
        show(server.name);
    }
}

/// Runs `work` on an idle machine, and then beside two spinning threads for each core.
fn idle_then_oversubscribed(work: impl Fn(&str)) {
    work("idle");
    let ended = AtomicBool::new(false);
    std::thread::scope(|scope| {
        for _ in 0..2 * std::thread::available_parallelism().unwrap().get() {
            scope.spawn(|| {
                while !ended.load(Relaxed) {
                    std::hint::spin_loop()
                }
            });
        }
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| work("oversubscribed")));
        ended.store(true, Relaxed);
        outcome.unwrap();
    });
}

pub fn functions(desk: &Desk) {
    println!(
        "| Function | Machine | Sampled, ns | All timed, ns | Verdict | Waiting, of the kernel's | Raw | Running |"
    );
    idle_then_oversubscribed(|machine| {
        for function in ["trivial", "exp", "pthread_mutex_unlock", "malloc", "memcpy", "fread"] {
            desk.run(&format!("calls --period 1 -- ./subject {function} 1000000"), &[]);
            let all = entry(&desk.json(), function).clone();
            let said = desk.run(&format!("calls -- ./subject {function} 20000000"), &[]);
            let report = desk.json();
            let sampled = entry(&report, function);
            let components = report["calls_overview"]["components"].as_array().unwrap();
            let waiting: f64 = components.iter().map(|component| number(&component["waiting_ns"])).sum();
            let kernels: f64 = said.stdout.trim().parse().unwrap();
            let [mean, all_mean] = [sampled, &all].map(|it| number(&it["running_ns"]) / number(&it["count"]));
            let error = number(&sampled["error_ns"]) / number(&sampled["count"]);
            let verdict = if sampled["steadiness"]["steady"] == true { "steady" } else { "varies" };
            let waits = format!("{:.1} of {:.1} ms", waiting / 1e6, kernels / 1e6);
            let [raw, running] = ["raw", "running"].map(|kind| cells(&all[kind]));
            println!(
                "| `{function}` | {machine} | {mean:.1} ± {error:.1} | {all_mean:.1} | {verdict} | {waits} || {raw} || {running} |"
            );
        }
    });
}

/// One sleep and one spin of 5 ms among ten million quick calls.
pub fn stall(desk: &Desk) {
    for _ in 0..10 {
        desk.run("calls --outliers -- ./subject stalls 5", &[]);
        let report = desk.json();
        let outliers = entry(&report, "stall")["outliers"].as_array().unwrap().iter().take(3);
        let found: Vec<String> =
            outliers.map(|it| format!("{:.2} ms {}", number(&it["ns"]) / 1e6, it["cause"])).collect();
        println!("floor {:.2} ms: {}", number(&report["calls_overview"]["outlier_floor_ns"]) / 1e6, found.join(", "));
    }
}
