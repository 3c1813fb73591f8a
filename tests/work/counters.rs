//! The counters beside wall time.

use super::{desk, desk_with, figure, work};
use testkit::Condition;

#[test]
fn each_counter_sees_the_function_that_incurs_it() {
    let counters = "cpu_ns,descheduled_ns,page-faults,context_switches,allocations,allocated_bytes";
    let functions = "-f burn -f nap -f touch -f allocate";
    let (_, report) = work(&desk_with("functions.c", &[]), &format!("{functions} -c {counters} -- ./functions costs"));
    let [least, greatest] = ["min", "max"].map(|field| {
        let report = &report;
        move |name, counter| figure(report, name, counter, field)
    });
    assert!((2e6..2.5e6).contains(&least("burn", "cpu_ns")) && least("nap", "cpu_ns") < 1e6, "{report}");
    assert!(least("nap", "descheduled_ns") > 4e6 && least("allocate", "descheduled_ns") == 0.0, "{report}");
    assert!(least("nap", "context_switches") >= 1.0 && least("allocate", "context_switches") == 0.0, "{report}");
    assert_eq!([least("touch", "page_faults"), least("burn", "page_faults")], [64.0, 0.0]);
    assert_eq!([least("allocate", "allocations"), greatest("allocate", "allocations")], [3.0; 2]);
    assert_eq!([greatest("allocate", "allocated_bytes"), greatest("touch", "allocations")], [137.0, 0.0]);
}

#[test]
fn a_perf_event_is_counted_or_refused_with_the_reason() {
    let desk = desk_with("functions.c", &[]);
    for (event, expected) in [("minor_faults", 64.0..65.0), ("instructions", 64.0..1e5)] {
        let said = desk.run(&format!("work -f touch -c {event} -- ./functions costs"), &[]);
        match said.status {
            Some(0) => assert!(expected.contains(&figure(&desk.json(), "touch", event, "min")), "{said:?}"),
            _ => assert!(said.stderr.contains(&format!("the counter {event} cannot be read: ")), "{said:?}"),
        }
    }
}

#[test]
fn a_counter_that_cannot_be_read_stops_the_run_before_it_starts() {
    let desk = desk(Condition::PerfDenied);
    for (counter, words) in [("minor_faults", "kernel.perf_event_paranoid"), ("speed", "Choose from wall_ns, cpu_ns")] {
        let said = desk.run(&format!("work -c {counter} -- echo ran"), &[]);
        assert!(said.status == Some(125) && said.stdout.is_empty() && said.stderr.contains(words), "{said:?}");
    }
}
