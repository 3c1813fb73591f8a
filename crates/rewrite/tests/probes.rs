//! The structure of probes, on the system's libraries and on compiled programs.

use binary::Elf;
use gimli::{BaseAddresses, CfaRule, EhFrame, EhFrameHdr, LittleEndian, UnwindContext, UnwindSection};
use layout::FileAddress;
use layout::island::{FixupKind, Hook, Origin};
use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;
use testkit::{Folder, require, succeed};
use whyprof_rewrite::{Builder, Island, Reason};

/// Each instruction's address and text, according to objdump.
fn disassemble(path: &Path) -> Vec<(u32, String)> {
    require(&["binutils"]);
    let output = succeed(Command::new("objdump").args(["-d", "--no-show-raw-insn"]).arg(path));
    let line = |line: &str| {
        let (address, text) = line.split_once(":\t")?;
        Some((u32::from_str_radix(address.trim(), 16).ok()?, text.trim().to_owned()))
    };
    String::from_utf8_lossy(&output.stdout).lines().filter_map(line).collect()
}

/// No patch covers another, or the target of a direct branch.
fn assert_patches_are_safe(island: &Island, code: &[(u32, String)]) {
    let targets: BTreeSet<u32> = code
        .iter()
        .filter(|(_, text)| text.starts_with('j') || text.starts_with("call"))
        .filter_map(|(_, text)| u32::from_str_radix(text.split_whitespace().nth(1)?, 16).ok())
        .collect();
    for patch in &island.patches {
        assert_eq!(targets.range(patch.address + 1..patch.address + u32::from(patch.length)).next(), None);
    }
    assert!(island.patches.is_sorted_by(|a, b| a.address + u32::from(a.length) <= b.address));
}

#[test]
fn every_system_call_of_the_system_libraries_is_hooked() {
    require(&["libgomp1", "libstdc++6", "libjemalloc2"]);
    for name in ["libc.so.6", "ld-linux-x86-64.so.2", "libgomp.so.1", "libstdc++.so.6", "libjemalloc.so.2"] {
        let path = Path::new("/usr/lib/x86_64-linux-gnu").join(name);
        let elf = Elf::open(&path).unwrap();
        let mut builder = Builder::new(&elf);
        assert_eq!(builder.hook_syscalls(|_| true), [], "{name}");
        let island = builder.finish();
        let code = disassemble(&path);
        let hooked: BTreeSet<u32> = island.origins.iter().filter(|it| it.pushed == 128).map(|it| it.address).collect();
        for window in code.windows(2).filter(|window| window[1].1 == "syscall") {
            // The return from a signal, and the cancellation point of glibc 2.41.
            let stays = ["$0xf,%rax", "%r11,0x8(%rsp)"].iter().any(|operands| window[0].1.ends_with(operands));
            assert_eq!(hooked.contains(&window[1].0), !stays, "{name}: {window:x?}");
        }
        assert_patches_are_safe(&island, &code);
    }
}

#[test]
fn only_wanted_calls_are_hooked_and_clone_is_followed() {
    let elf = Elf::open(Path::new("/usr/lib/x86_64-linux-gnu/libc.so.6")).unwrap();
    let island = |wanted: fn(u32) -> bool| {
        let mut builder = Builder::new(&elf);
        builder.hook_syscalls(wanted);
        builder.finish()
    };
    let follows = |island: &Island| {
        island.fixups.iter().any(|it| (it.kind, it.argument) == (FixupKind::Hook64, Hook::Cloned as u16))
    };
    let (none, clone, all) = (island(|_| false), island(|number| number == 56), island(|_| true));
    assert!(none.patches.len() < clone.patches.len() && clone.patches.len() < all.patches.len() / 2);
    assert!(!follows(&none) && follows(&clone));
}

#[test]
fn call_frame_information_agrees_with_the_origins() {
    let elf = Elf::open(Path::new("/usr/lib/x86_64-linux-gnu/libc.so.6")).unwrap();
    let mut builder = Builder::new(&elf);
    builder.hook_syscalls(|_| true);
    let island = builder.finish();
    let bases = BaseAddresses::default().set_eh_frame_hdr(island.eh_frame_hdr.into());
    let header = EhFrameHdr::new(&island.bytes[island.eh_frame_hdr as usize..], LittleEndian).parse(&bases, 8).unwrap();
    let start = header.eh_frame_ptr().direct().unwrap();
    let (bases, frames) = (bases.set_eh_frame(start), EhFrame::new(&island.bytes[start as usize..], LittleEndian));
    let mut context = UnwindContext::new();
    for offset in 0..island.origins.last().unwrap().start {
        let origin = Origin::find(&island.origins, offset).unwrap();
        let fde = header.table().unwrap().fde_for_address(&frames, &bases, offset.into(), EhFrame::cie_from_offset);
        let row = fde.unwrap().unwind_info_for_address(&frames, &bases, &mut context, offset.into()).unwrap();
        let rule = |register| match row.register(register) {
            Some(gimli::RegisterRule::ValExpression(expression)) => expression.get(&frames).unwrap().0.slice(),
            other => panic!("{other:?}"),
        };
        let (register, offset) = (gimli::X86_64::RSP, i64::from(origin.pushed) + 4);
        assert_eq!(*row.cfa(), CfaRule::RegisterAndOffset { register, offset });
        assert_eq!(rule(register), [gimli::DW_OP_lit4.0, gimli::DW_OP_minus.0]);
        assert_eq!(rule(gimli::X86_64::RA)[1..], (u64::from(origin.address) + 1).to_le_bytes());
    }
}

#[test]
fn progress_points_keep_clear_of_targets_that_only_the_whole_function_shows() {
    let folder = Folder::default();
    let program = folder.compile("tests/programs/support/hidden_targets.c", &["-rdynamic"]);
    let elf = Elf::open(&program).unwrap();
    let targets: Vec<_> = elf.exports().into_iter().filter(|it| it.name.starts_with("hidden_")).collect();
    assert_eq!(targets.len(), 2);
    for target in targets {
        // The instruction before it is short, and starts its range.
        let mut builder = Builder::new(&elf);
        let skipped = builder.count_at(&[FileAddress(target.address.0 - 1)], 0);
        assert_eq!(skipped.first().map(|it| it.reason), Some(Reason::NoRoom), "{}", target.name);
        assert_eq!(builder.count_at(&[target.address], 0), []);
    }
}

#[test]
fn progress_points_share_windows_and_keep_clear_of_branch_targets() {
    let folder = Folder::default();
    let program = folder.compile("tests/programs/truth/pipeline.c", &[]);
    let (elf, code) = (Elf::open(&program).unwrap(), disassemble(&program));
    let mut builder = Builder::new(&elf);
    let addresses: Vec<_> = code.iter().map(|&(address, _)| FileAddress(address.into())).collect();
    builder.count_at(&addresses, 7);
    let placed = code.len() - builder.count_at(&addresses, 7).len();
    assert!(placed > code.len() / 2, "{placed} of {}", code.len());
    assert_eq!(builder.count_at(&[FileAddress(1)], 7)[0].reason, Reason::NoFunction);
    let island = builder.finish();
    assert_patches_are_safe(&island, &code);
    assert!(island.fixups.iter().filter(|fixup| fixup.kind == FixupKind::ThreadCounters32).count() <= placed);
}
