//! How fast a program runs on after `--duration`, against the same program alone.
//!
//! `cargo bench --bench servers [-- PROGRAM...]`, where a program is `lua` or `python`.

use testkit::ratios::{Invocation, figure_ratios};
use testkit::{Folder, repository, require};

const RUNS: usize = 8;
/// Each works until the window is well over, and then prints the microseconds of CPU time that its workload takes.
const LUA: &str = "while os.clock() < 0.5 do for _ = 1, 1e4 do tostring(_) end end
    local show, began = print, os.clock(); print, arg = tostring, {}; dofile(os.getenv('WORKLOAD'))
    show(math.floor((os.clock() - began) * 1e6))";
const PYTHON: &str = "import os, runpy, time
while time.process_time() < 0.5: [str(i) for i in range(10000)]
began = time.process_time(); runpy.run_path(os.environ['WORKLOAD'], {'print': lambda *_: 0}, '__main__')
print(int((time.process_time() - began) * 1e6))";

fn main() {
    require(&["lua5.4", "python3.11"]);
    let named: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let cases = [
        ("lua", ["lua5.4", "-e", LUA], "mixed.lua", "lua_*"),
        ("python", ["/usr/bin/python3.11", "-c", PYTHON], "mixed.py", "PyLong_*"),
    ];
    for (name, program, workload, functions) in cases {
        if !named.is_empty() && !named.iter().any(|it| it == name) {
            continue;
        }
        let (folder, workload) = (Folder::default(), repository("benches/workloads").join(workload));
        let modes = [
            &["run"][..],
            &["causal", "--progress", "call:free"],
            &["calls", "--outliers"],
            &["paths"],
            &["paths", "--sample"],
            &["work", "--function", functions],
        ];
        let window = ["--duration", "0.3", "-o", "/dev/null", "--"];
        let profiled = modes.map(|mode| [&[env!("CARGO_BIN_EXE_whyprof")], mode, &window, &program].concat());
        let invoke = |words: &[&str]| {
            let invocation = Invocation::new(words.iter().copied()).env("WORKLOAD", workload.to_str().unwrap());
            invocation.env("XDG_CACHE_HOME", folder.path().to_str().unwrap())
        };
        let commands: Vec<_> =
            [&program[..]].into_iter().chain(profiled.iter().map(Vec::as_slice)).map(invoke).collect();
        for (mode, ratio) in modes.iter().zip(figure_ratios(RUNS, &commands)) {
            println!("{name:8}{:28}{:.3}x ({:.3} to {:.3})", mode.join(" "), ratio.value, ratio.low, ratio.high);
        }
    }
}
