use crate::support::*;
use layout::FileAddress;
use std::path::Path;
use testkit::{Folder, require};
use whyprof_binary::{Frame, demangle};

#[test]
fn every_toolchain_gives_inlined_frames() {
    require(&["clang", "lld", "mold"]);
    let builds = [
        "-gdwarf-5",
        "-gdwarf-4 -no-pie",
        "-gdwarf64",
        "-gz",
        "-Wl,--compress-debug-sections=zstd",
        "-Wl,--compress-debug-sections=zlib-gnu",
        "-gsplit-dwarf",
        "-gsplit-dwarf -gdwarf-4",
        "-fuse-ld=lld -ffunction-sections -Wl,--gc-sections",
        "-fuse-ld=gold -ffunction-sections -Wl,--gc-sections",
        "-fuse-ld=mold",
        "-fuse-ld=lld -no-pie",
    ];
    let every = ["gcc", "clang"].into_iter().flat_map(|compiler| builds.map(|flags| (compiler, flags)));
    for (compiler, flags) in every.chain([("gcc", "-flto"), ("clang", "-flto -fuse-ld=lld"), ("clang", "-g1")]) {
        println!("{compiler} {flags}");
        let folder = Folder::default();
        let program = folder.compile_with(compiler, PLAIN, &flags.split(' ').collect::<Vec<_>>());
        assert_complete(&symbols(&program), code_of(&program, "spin"));
    }
}

/// Compares the lines of all frames, at addresses across every function.
fn compare_with_llvm(program: &Path, stride: usize) {
    require(&["llvm"]);
    let symbols = symbols(program);
    let code = symbols.functions().iter().flat_map(|function| function.range.start.0..function.range.end.0);
    let addresses: Vec<u64> = code.step_by(stride).collect();
    let mut arguments: Vec<String> = addresses.iter().map(|address| format!("{address:#x}")).collect();
    arguments.extend(["--functions=none".into(), "--obj".into()]);
    let listing = run("llvm-symbolizer", &arguments.iter().map(String::as_str).collect::<Vec<_>>(), program);
    let answers: Vec<&str> = listing.trim().split("\n\n").collect();
    assert!(answers.len() == addresses.len() && answers.len() > 500);
    let brief = |file: &str, number: u32| (number != 0).then(|| (file.rsplit('/').next().unwrap().to_owned(), number));
    for (address, answer) in addresses.into_iter().zip(answers) {
        let theirs = answer.lines().map(|line| line.split(':').collect::<Vec<_>>());
        let theirs: Vec<_> = theirs.map(|fields| brief(fields[0], fields[1].parse().unwrap())).collect();
        let ours = symbols.frames(FileAddress(address)).into_iter();
        let ours: Vec<_> = ours.map(|frame| frame.line.and_then(|line| brief(&line.file, line.number))).collect();
        assert_eq!(ours, theirs, "at {address:#x}");
    }
}

#[test]
fn cpp_functions_have_qualified_names() {
    require(&["clang"]);
    for (compiler, lambda) in
        [("g++", "shop::open::{lambda}::operator()"), ("clang++", "shop::open(long)::$_0::operator()")]
    {
        let folder = Folder::default();
        let program = folder.compile_with(compiler, NAMES, &[]);
        let symbols = symbols(&program);
        let code = ["shop::open", "shop::Cart<int>"].map(|name| code_of(&program, name));
        let frames = code.map(|code| stacks(&symbols, code).concat()).concat();
        let expected = [
            ("shop::local", "local"),
            ("shop::(anonymous namespace)::Till::ring", "hidden"),
            ("shop::Cart<int>::add", "template"),
            (lambda, "lambda"),
        ];
        for (function, mark) in expected {
            let found = frames.iter().find(|frame| frame.line == Some(line(NAMES, mark)));
            assert_eq!(found.unwrap().function, function);
        }
        compare_with_llvm(&program, 1);
    }
}

#[test]
fn rust_functions_have_paths_without_hashes() {
    let builds =
        ["-Cdwarf-version=5", "-Csplit-debuginfo=packed", "-Csplit-debuginfo=unpacked", "-Crelocation-model=static"];
    for flag in builds {
        println!("{flag}");
        let folder = Folder::default();
        let program = folder.compile(CRATES, &[flag]);
        let symbols = symbols(&program);
        let expected = [("crates::kitchen::chop", "leaf"), ("crates::kitchen::cook", "calls leaf")]
            .map(|(function, mark)| Frame { function: function.into(), line: Some(line(CRATES, mark)) });
        let stacks = stacks(&symbols, code_of(&program, "crates::kitchen::cook"));
        assert!(stacks.iter().any(|stack| stack.ends_with(&expected)), "{stacks:#?}");
        assert_eq!(symbols.main_file(), Some(line(CRATES, "leaf").file.to_string()));
        assert_eq!(symbols.problems(), [""; 0]);
        if flag == builds[0] {
            compare_with_llvm(&program, 31);
        }
    }
}

#[test]
fn stripped_functions_are_named_by_where_they_start() {
    let folder = Folder::default();
    let program = folder.compile(PLAIN, &["-Wl,--export-dynamic-symbol=main,--export-dynamic-symbol=unused"]);
    let [main, spin] = ["main", "spin"].map(|name| code_of(&program, name));
    run("strip", &[], &program);
    let symbols = symbols(&program);
    for (code, function) in [(main, "main".into()), (spin.clone(), format!("plain+{:#x}", spin.start))] {
        let expected = [Frame { function, line: None }];
        assert!(stacks(&symbols, code).iter().all(|stack| *stack == expected));
    }
    let names: Vec<&str> = symbols.functions().iter().map(|function| function.name.as_str()).collect();
    assert_eq!(names, ["main", "unused"]);
    assert_eq!((symbols.has_lines(), symbols.main_file(), symbols.problems().len()), (false, None, 0));
    assert_eq!(symbols.frames(FileAddress(u64::MAX))[0].function, "plain+0xffffffffffffffff");
}

#[test]
fn plt_stubs_are_named_for_their_targets() {
    require(&["lld"]);
    for flag in ["-fuse-ld=bfd", "-fuse-ld=lld", "-Wl,-z,ibtplt"] {
        let folder = Folder::default();
        let program = folder.compile(PLAIN, &[flag]);
        let (symbols, listing) = (symbols(&program), run("objdump", &["--disassemble"], &program));
        let stubs: Vec<_> = listing.lines().filter_map(|line| line.strip_suffix("@plt>:")?.split_once(" <")).collect();
        assert!(stubs.len() >= 3);
        for (address, name) in stubs {
            assert_eq!(symbols.frames(FileAddress(hex(address) + 5))[0].function, format!("{name}@plt"));
        }
    }
}

#[test]
fn symbols_demangle_to_what_the_source_says() {
    let cases = [
        ("spin.constprop.0.isra.0.cold", "spin"),
        ("read@@GLIBC_2.2.5", "read"),
        ("main._omp_fn.1", "main._omp_fn.1"),
        ("_Z4stepi._omp_fn.0", "step._omp_fn.0"),
        ("runtime.mallocgc", "runtime.mallocgc"),
        ("_ZN4shop4openEl.part.0", "shop::open"),
        ("_Z3maxIiET_S0_S0_", "max<int>"),
        ("_ZNK4shop4Cart4sizeEv", "shop::Cart::size"),
        ("_Z4callIPFviEEvT_", "call<void (*)(int)>"),
        ("_ZZ4mainENKUliE_clEi", "main::{lambda(int)#1}::operator()"),
        ("_ZN4core3fmt5write17h0123456789abcdefE.llvm.123", "core::fmt::write"),
        ("_RNvCs1234_7kitchen4cook", "kitchen::cook"),
        ("_ZSteqIcEN9__gnu_cxx11__enable_ifIXsrSt9__is_charIT_E7__valueEbE6__typeERKS3_SE_", "std::operator==<char>"),
        ("_Znonsense", "_Znonsense"),
        (".1", ".1"),
    ];
    assert_eq!(cases.map(|(symbol, _)| demangle(symbol)), cases.map(|(_, name)| name));
}
