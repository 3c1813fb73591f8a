//! How long every command takes, and how much memory, from a tiny program to a very large one.
//!
//! `cargo bench --bench speed [-- PART...]`, where a part is `recording` or `reading`.

use profile::Profile;
use profile::file::{Destination, read};
use report::text::style::{bytes, duration, table};
use std::path::{Path, PathBuf};
use testkit::ratios::{Invocation, cost};
use testkit::{Folder, Page, repository, require};

const WHYPROF: &str = env!("CARGO_BIN_EXE_whyprof");
const PYTHON: &str = "/usr/bin/python3.11";
/// Whatever is quicker than this is run several times.
const QUICK_NS: f64 = 3e8;

fn main() {
    require(&["clang", "python3.11", "python3.11-dbg"]);
    let parts: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    for (name, part) in [("recording", recording as fn(&Folder)), ("reading", reading)] {
        if parts.is_empty() || parts.iter().any(|named| named == name) {
            let folder = Folder::default();
            folder.compile("tests/programs/export/weights.c", &[]);
            part(&folder);
        }
    }
}

/// The `words`, split at spaces, in the folder and with its cache.
fn invocation(folder: &Folder, words: &str) -> Invocation {
    Invocation::new(words.split(' ')).folder(folder.path()).env("XDG_CACHE_HOME", folder.path().to_str().unwrap())
}

fn once(folder: &Folder, arguments: &str) -> [f64; 2] {
    cost(1, invocation(folder, &format!("{WHYPROF} {arguments}")))
}

fn cell([ns, memory]: [f64; 2]) -> String {
    format!("{}, {}", duration(ns), bytes(memory))
}

fn typical(folder: &Folder, words: &str) -> String {
    let first = cost(1, invocation(folder, words));
    cell(if first[0] < QUICK_NS { cost(3, invocation(folder, words)) } else { first })
}

/// Each program does next to nothing, so that all the time is whyprof's.
fn recording(folder: &Folder) {
    std::fs::write(folder.path().join("empty.c"), "int main(void) { return 0; }").unwrap();
    let cargo = format!("{} --version", env!("CARGO"));
    let tiny = format!("{}/weights 1", folder.path().display());
    // clang's code is in two libraries.
    let programs = [(&*tiny, "weights"), (&cargo, "cargo"), ("clang -c empty.c", "libclang-cpp* --module libLLVM*")];
    let row = |name: &str, cell: &dyn Fn(&str) -> String| {
        [name.into()].into_iter().chain(programs.map(|(command, _)| cell(command))).collect()
    };
    let mut rows = vec![row("alone", &|command| typical(folder, command))];
    for mode in ["run", "causal --progress fn:malloc", "calls", "work --function malloc --module libc.so.6"] {
        rows.push(row(mode, &|command| typical(folder, &format!("{WHYPROF} {mode} -o p -- {command}"))));
    }
    for mode in ["paths --no-tune", "paths --sample"] {
        // One after the other, since the cache cannot hold all of these programs at once.
        let times = programs.map(|(command, modules)| {
            [(); 2].map(|()| cell(once(folder, &format!("{mode} --module {modules} -o p -- {command}"))))
        });
        for (turn, name) in ["first", "cached"].into_iter().enumerate() {
            rows.push([format!("{mode}, {name}")].into_iter().chain(times.iter().map(|it| it[turn].clone())).collect());
        }
    }
    println!("{}", table(&["", ">Tiny", ">cargo", ">clang"], rows));
    for arguments in ["--help", "doctor", "completions bash", "man", "compare --runs 10 -o c true true"] {
        println!("  {arguments}: {}", typical(folder, &format!("{WHYPROF} {arguments}")));
    }
}

/// A profile, and the binary that its paths are of if that has debug information.
type Subject = (&'static str, Option<PathBuf>);

fn reading(folder: &Folder) {
    let python = format!("{PYTHON} {}", repository("benches/workloads/mixed.py").display());
    let cargo = format!("{} tree --offline --manifest-path {}", env!("CARGO"), repository("Cargo.toml").display());
    for (file, command) in [("tiny", "./weights 20000000"), ("CPython", &python), ("cargo", &cargo)] {
        for mode in ["paths", "calls", "causal --progress fn:malloc", "work --function malloc --module libc.so.6"] {
            once(folder, &format!("{mode} --append -o {file} -- {command}"));
        }
    }
    let tenfold = tenfold(&read(&folder.path().join("CPython")).unwrap());
    Destination::new(Some(&folder.path().join("tenfold")), false, folder.path(), "").unwrap().save(&tenfold).unwrap();

    let subjects: [Subject; 4] =
        [("tiny", Some("weights".into())), ("CPython", Some(PYTHON.into())), ("tenfold", None), ("cargo", None)];
    let row = |name: &str, cell: &dyn Fn(&Subject) -> String| {
        [name.into()].into_iter().chain(subjects.iter().map(cell)).collect::<Vec<String>>()
    };
    let timed = |arguments: String| typical(folder, &format!("{WHYPROF} {arguments}"));
    let mut rows = vec![row("The file", &|(file, _)| bytes(folder.path().join(file).metadata().unwrap().len() as f64))];
    for format in ["text", "markdown", "json", "html"] {
        rows.push(row(format, &|(file, _)| timed(format!("report {file} --format {format} -o {file}.{format}"))));
    }
    rows.push(row("The page opens; slowest view", &|(file, _)| browse(&folder.path().join(format!("{file}.html")))));
    for format in ["pprof", "folded", "coz"] {
        rows.push(row(format, &|(file, _)| match (format, *file) {
            ("coz", "tiny" | "cargo") => String::new(),
            _ => timed(format!("export {file} --to {format} -o out")),
        }));
    }
    for format in ["bolt", "llvm-sample", "gcc-afdo", "lcov"] {
        rows.push(row(format, &|(file, binary)| {
            let export = |binary: &PathBuf| format!("export {file} --to {format} --binary {} -o out", binary.display());
            binary.as_ref().map(export).map_or_default(timed)
        }));
    }
    rows.push(row("merge", &|(file, _)| {
        std::fs::copy(folder.path().join(file), folder.path().join("copy")).unwrap();
        timed(format!("merge {file} copy -o out"))
    }));
    rows.push(row("diff", &|(file, _)| timed(format!("diff {file} {file}"))));
    println!("{}", table(&["", ">Tiny", ">CPython", ">Ten times that", ">cargo"], rows));
}

/// The sum of ten copies, in which no function, target or build is that of another.
fn tenfold(profile: &Profile) -> Profile {
    let json = serde_json::to_string(profile).unwrap();
    let mut sum = Profile::default();
    for copy in 0..10 {
        let rename = |json: String, key| json.replace(&format!(r#""{key}":""#), &format!(r#""{key}":"{copy}"#));
        sum.merge(
            serde_json::from_str(&["name", "function", "build_id"].into_iter().fold(json.clone(), rename)).unwrap(),
        );
    }
    sum
}

/// From the start of the navigation until the overview is laid out, and the longest that another view takes.
fn browse(file: &Path) -> String {
    const NOW: &str = "(document.body.offsetHeight, performance.now() * 1e6)";
    let mut page = Page::open(file);
    let (opened, mut slowest) = (page.value(NOW).as_f64().unwrap(), 0f64);
    for view in page.texts("nav a") {
        let before = page.value(NOW).as_f64().unwrap();
        page.follow("nav a", &view, &view);
        slowest = slowest.max(page.value(NOW).as_f64().unwrap() - before);
    }
    format!("{}; {}", duration(opened), duration(slowest))
}
