//! `whyprof.h` and the `whyprof-markers` crate.

use super::{counts, desk, desk_with, figure, kind, work};
use std::pin::pin;
use std::process::Command;
use std::task::{Context, Poll, Waker};
use std::time::Duration;
use testkit::{Condition, require, succeed};
use tracing::Instrument;
use tracing_subscriber::layer::SubscriberExt;
use whyprof_markers::{Span, WorkLayer, count, span};

#[test]
fn spans_and_a_counter_of_ones_own_are_measured_after_the_warm_up() {
    let (_, report) = work(&desk_with("marked.c", &[]), "-- ./marked 100");
    assert_eq!(counts(&report), [("even", 100), ("last", 1), ("odd", 100), ("round", 200)]);
    let rows = |name| ["total", "self", "min", "max", "mean"].map(|field| figure(&report, name, "rows", field));
    assert_eq!((rows("round"), rows("odd")), ([588.0, 0.0, 0.0, 3.0, 2.94], [294.0, 294.0, 0.0, 3.0, 2.94]));
    assert_eq!(kind(&report, "odd")["inside"][0]["name"], "round");
}

#[test]
fn the_header_is_clean_and_does_nothing_without_the_profiler() {
    require(&["clang"]);
    let strict = ["-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Werror"];
    let (desk, include) = (desk(Condition::AsIs), testkit::repository("crates/markers/include"));
    let source = testkit::repository("tests/programs/work/marked.c");
    for (compiler, language) in [("gcc", "-std=c99"), ("clang", "-std=c11"), ("g++", "-xc++"), ("clang++", "-xc++")] {
        for (switch, has_markers) in [("-fPIC", true), ("-DWHYPROF_DISABLED", false)] {
            let program = desk.folder.path().join("marked");
            let mut compile = Command::new(compiler);
            succeed(
                compile.args(strict).args([language, switch, "-I"]).args([&include, &source]).arg("-o").arg(&program),
            );
            succeed(Command::new(&program).arg("10"));
            assert_eq!(counts(&work(&desk, "-- ./marked 10").1).len(), if has_markers { 4 } else { 0 }, "{compiler}");
        }
    }
}

#[test]
fn an_inline_function_may_mark_in_two_modules() {
    let (desk, source) = (desk(Condition::AsIs), "tests/programs/work/two_modules.cc");
    let library = desk.folder.compile(source, &["-DLIBRARY", "-shared", "-fPIC"]);
    let moved = desk.folder.path().join("libsteps.so");
    std::fs::rename(library, &moved).unwrap();
    desk.folder.compile(source, &["-Wl,--no-as-needed", moved.to_str().unwrap()]);
    assert_eq!(counts(&work(&desk, "-- ./two_modules").1), [("step", 2)]);
}

struct Scan<T>(T);

/// Uses the markers as a program would. It passes alone, and the next test profiles it.
#[test]
fn rust_markers_leave_the_program_alone() {
    for bytes in 1..=4 {
        let _outer = span!("request");
        let _inner = Span::of::<Scan<u8>>();
        count!("read_bytes", Scan(bytes).0);
    }
    let _subscriber = tracing::subscriber::set_default(tracing_subscriber::registry().with(WorkLayer));
    let mut polls = 0;
    let task = std::future::poll_fn(|_| {
        polls += 1;
        std::thread::sleep(Duration::from_millis(1));
        if polls < 3 { Poll::Pending } else { Poll::Ready(polls) }
    });
    let mut task = pin!(task.instrument(tracing::info_span!("task")));
    let outcomes = [(); 3].map(|()| {
        std::thread::sleep(Duration::from_millis(300));
        task.as_mut().poll(&mut Context::from_waker(Waker::noop()))
    });
    assert_eq!(outcomes, [Poll::Pending, Poll::Pending, Poll::Ready(3)]);
}

#[test]
fn rust_spans_are_named_by_string_or_type_and_a_future_counts_only_while_polled() {
    let command = format!("-- {} rust_markers_leave_the_program_alone", std::env::current_exe().unwrap().display());
    let (_, report) = work(&desk(Condition::AsIs), &command);
    // `tracing` enters the span once more to drop the future.
    assert_eq!(counts(&report), [("request", 4), ("task", 4), ("work::markers::Scan<u8>", 4)]);
    assert_eq!(["total", "min", "max"].map(|field| figure(&report, "request", "read_bytes", field)), [10.0, 1.0, 4.0]);
    assert!((3e6..300e6).contains(&figure(&report, "task", "wall_ns", "total")), "{report}");
}
