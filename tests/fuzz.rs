//! Damaged input is refused or read with a message, and never ends in a panic. `WHYPROF_FUZZ=100` tries 100 times as much.

#[path = "fuzz/coz.rs"]
mod coz;
#[path = "fuzz/profiles.rs"]
mod profiles;
#[path = "fuzz/shared_memory.rs"]
mod shared_memory;

use profile::diff::Diff;
use profile::{Filter, Profile};
use report::text::Detail;
use std::path::Path;
use std::process::Command;
use testkit::{Condition, Desk, Said};

const WHYPROF: &str = env!("CARGO_BIN_EXE_whyprof");

fn desk() -> Desk {
    Desk::new(WHYPROF, Condition::AsIs)
}

/// Puts `profile` through every report, export, filter, merge and diff. `binary` is what its paths may be of.
fn exercise(profile: &Profile, other: &Profile, binary: Option<&Path>) {
    let show = |profile: &Profile| {
        let text = [Detail::Summary, Detail::Full].map(|detail| report::text::render(profile, detail)).concat();
        assert!(
            !(text + &report::markdown::render(profile) + &report::advice::summary(profile, &[], None))
                .contains('\x1b')
        );
        serde_json::from_str::<serde_json::Value>(&report::json::render(profile)).unwrap();
    };
    show(profile);
    assert!(report::html::render(profile.clone(), true).ends_with("</html>\n"));
    for format in export::FORMATS {
        let _refusal = (format.make)(&export::Request { profile, module: None, binary, output: Path::new("out") });
    }
    let some = || vec!["*a*".to_string()];
    for filter in [Filter { functions: some(), ..Filter::default() }, Filter { threads: some(), ..Filter::default() }] {
        let mut narrowed = profile.clone();
        narrowed.filter(&filter);
        show(&narrowed);
    }
    for (one, another) in [(profile, other), (other, profile), (profile, profile)] {
        let (diff, mut sum) = (Diff::new(one, another), one.clone());
        let _reports = [report::diff::text, report::diff::json, report::diff::markdown].map(|render| render(&diff));
        sum.merge(another.clone());
        show(&sum);
    }
}

/// Checks that `report` refuses `file` for its size, with 400 MB of address space.
#[track_caller]
fn assert_too_large(file: &Path) {
    let mut capped = Command::new("sh");
    capped.args(["-c", r#"ulimit -v 400000; exec "$0" report "$1""#, WHYPROF]).arg(file);
    let said = Said::from(capped.output().unwrap());
    assert!(said.status == Some(125) && said.stderr.contains("limit"), "{said:?}");
}
