//! Progress points of `whyprof causal`, from markers and on unmodified programs.

use super::{desk, desk_with};
use serde_json::Value;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::process::Stdio;
use std::time::{Duration, Instant};
use testkit::{Condition, Desk, Said, marked_line, require};

const REPEATED: &str = "tests/programs/work/repeated.c";

#[track_caller]
fn causal(desk: &Desk, arguments: &str) -> (Said, Value) {
    let said = desk.run(&format!("causal -o out.whyprof {arguments}"), &[]);
    assert_eq!(said.status, Some(0), "{arguments}: {said:?}");
    (said, desk.json()["causal"].take())
}

#[track_caller]
fn visits(causal: &Value, name: &str) -> f64 {
    let point = causal["progress"].as_array().unwrap().iter().find(|point| point["name"] == name);
    point.and_then(|point| point["visits"].as_f64()).unwrap_or_else(|| panic!("no {name} in {causal}"))
}

#[test]
fn markers_are_progress_on_every_thread() {
    let (_, causal) = causal(&desk_with("marked.c", &[]), "-- ./marked 600000");
    for point in ["rounds", "request"] {
        assert!((600_000.0..=1_200_002.0).contains(&visits(&causal, point)), "{causal}");
    }
    assert!(causal["progress"].as_array().unwrap().iter().any(|point| point["kind"] == "latency"), "{causal}");
}

#[test]
fn an_unrolled_line_counts_in_every_copy_beside_other_points() {
    require(&["clang"]);
    let (desk, line) = (desk(Condition::Unprivileged), marked_line(REPEATED, "stepped"));
    for (compiler, level) in [("gcc", "-O2"), ("gcc", "-O0"), ("clang", "-O2")] {
        desk.folder.compile_with(compiler, REPEATED, &[level]);
        let (_, causal) =
            causal(&desk, &format!("-p {line} -p fn:step -p call:getppid -p fn:main -- ./repeated 15000"));
        let [line, step, batch] = [&line, "fn:step", "call:getppid"].map(|point| visits(&causal, point));
        // clang has one row of its line table for the four copies in the loop, and one for the loop of the rest.
        let least = if compiler == "gcc" { 38.6 } else { 11.8 };
        assert!((least..39.4).contains(&(line / batch)) && (step / batch - 39.0).abs() < 0.4, "{compiler}: {causal}");
    }
}

#[test]
fn a_run_without_points_suggests_what_was_called_steadily() {
    let (said, causal) = causal(&desk_with("repeated.c", &[]), "-- ./repeated 20000");
    assert!(said.stderr.contains("whyprof causal --progress fn:batch -- ./repeated 20000"), "{said:?}");
    let suggested: Vec<&Value> = causal["suggestions"].as_array().unwrap().iter().map(|it| &it["point"]).collect();
    assert!(suggested.contains(&&"call:getppid".into()) && !suggested.contains(&&"fn:main".into()), "{causal}");
}

#[test]
fn the_probe_that_looks_for_points_leaves_a_hot_function() {
    let desk = desk_with("hurried.c", &[]);
    for command in ["./hurried", "./hurried writable"] {
        let (said, causal) = causal(&desk, &format!("-- {command}"));
        assert_eq!(said.stdout, "tiny 0, then 1; batch 0\n");
        assert!(!causal["suggestions"].to_string().contains("tiny"), "{causal}");
    }
}

#[test]
fn debians_memcached_is_profiled_by_its_replies() {
    require(&["memcached"]);
    let desk = desk(Condition::Unprivileged);
    let socket = desk.folder.path().join("socket");
    let arguments = "causal --progress call:sendmsg -- timeout 60 memcached -t 1 --enable-shutdown -s".split(' ');
    let mut server = desk.command(arguments).arg(&socket).stderr(Stdio::null()).spawn().unwrap();
    let connect = |_| UnixStream::connect(&socket).inspect_err(|_| std::thread::sleep(Duration::from_millis(50))).ok();
    let mut client = BufReader::new((0..1000).find_map(connect).unwrap());
    let (began, mut replies) = (Instant::now(), 0.0);
    while began.elapsed() < Duration::from_secs(4) {
        client.get_mut().write_all(b"get key\r\n").unwrap();
        assert_eq!(client.read_line(&mut String::new()).unwrap(), "END\r\n".len());
        replies += 1.0;
    }
    client.get_mut().write_all(b"shutdown\r\n").unwrap();
    assert!(server.wait().unwrap().success());
    let causal = desk.json()["causal"].take();
    assert!((replies / 4.0..=replies + 1.0).contains(&visits(&causal, "call:sendmsg")), "{replies}: {causal}");
    assert!(causal["experiments"].as_u64().unwrap() > 0, "{causal}");
}
