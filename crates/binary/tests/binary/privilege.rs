use crate::support::{PLAIN, run};
use rustix::process::{Uid, getuid};
use std::path::Path;
use std::process::Command;
use testkit::{Folder, require, succeed};
use whyprof_binary::{Unfit, inspect};

fn as_root(words: &[&str], file: &Path) {
    succeed(Command::new(if getuid().is_root() { "env" } else { "sudo" }).args(words).arg(file));
}

/// Runs `test` on a thread of its own that is not root.
fn as_ordinary_user(test: impl FnOnce() + Send) {
    std::thread::scope(|scope| {
        scope.spawn(|| {
            if getuid().is_root() {
                rustix::thread::set_thread_uid(Uid::from_raw(65534)).unwrap();
            }
            test();
        });
    });
}

#[test]
fn only_a_change_of_credentials_is_unfit() {
    require(&["libcap2-bin"]);
    let folder = Folder::default();
    let program = folder.compile(PLAIN, &[]);
    run("chmod", &["6755"], &program);
    inspect(&program).unwrap();

    as_root(&["chown", "1:1"], &program);
    for mode in ["4755", "2755"] {
        as_root(&["chmod", mode], &program);
        assert!(matches!(inspect(&program), Err(Unfit::SetId)));
        as_ordinary_user(|| {
            rustix::thread::set_no_new_privs(true).unwrap();
            inspect(&program).unwrap();
        });
    }

    as_root(&["chmod", "0755"], &program);
    as_root(&["setcap", "cap_net_bind_service=ep"], &program);
    assert_eq!(inspect(&program).is_ok(), getuid().is_root());
    as_ordinary_user(|| assert!(matches!(inspect(&program), Err(Unfit::Capabilities))));

    as_root(&["chmod", "0711"], &program);
    as_ordinary_user(|| assert!(matches!(inspect(&program), Err(Unfit::Unreadable { executable: true, .. }))));
}
