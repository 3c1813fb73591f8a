use crate::support::{PLAIN, code_of, run, system_library};
use layout::FileAddress;
use testkit::Folder;
use whyprof_binary::Elf;

#[test]
fn headers_give_identity_and_code() {
    let folder = Folder::default();
    let program = folder.compile(PLAIN, &["-no-pie", "-Wl,--build-id=0x0123abcd"]);
    let elf = Elf::open(&program).unwrap();
    assert_eq!(elf.build_id(), Some(&[0x01, 0x23, 0xab, 0xcd][..]));
    assert_eq!((elf.soname(), elf.is_go()), (None, false));
    assert_eq!(elf.segments()[0].address, FileAddress(0x40_0000));
    assert_eq!(elf.segments().iter().filter(|segment| segment.executable).count(), 1);
    assert!(elf.bytes_from(FileAddress(0x40_0001)).unwrap().starts_with(b"ELF"));
    assert_eq!(elf.bytes_from(FileAddress(0x3f_ffff)), None);
    let main = code_of(&program, "main");
    assert!(elf.function_ranges().contains(&(FileAddress(main.start)..FileAddress(main.end))));

    run("objcopy", &["--add-section", ".go.buildinfo=/etc/passwd"], &program);
    assert!(Elf::open(&program).unwrap().is_go());
}

#[test]
fn section_headers_are_not_needed() {
    let whole = Elf::open(&system_library("libc.so.6")).unwrap();
    let mut bytes = whole.data().to_vec();
    bytes[0x28..0x30].fill(0);
    bytes[0x3c..0x40].fill(0);
    let bare = Elf::from_bytes("bare".as_ref(), bytes).unwrap();
    assert_eq!(bare.soname(), Some("libc.so.6"));
    assert_eq!(bare.build_id().unwrap(), whole.build_id().unwrap());
    assert!(bare.function_ranges().len() > 1000);
    assert_eq!(bare.function_ranges(), whole.function_ranges());
    assert_eq!(bare.unwind_table(), whole.unwind_table());
}

#[test]
fn other_files_are_refused_by_name() {
    for path in ["/etc/passwd", "/etc", "/no/such/file"] {
        assert!(Elf::open(path.as_ref()).unwrap_err().to_string().contains(path));
    }
}
