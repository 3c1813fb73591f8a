//! Suite files.

use crate::{Desk, number};

const SUITE: &str = r#"# Each program multiplies its arguments.
baseline = "./times 10"
candidate = "./times 12"
figure = '(\d+)'
runs = 10

[[configuration]]
name = "small"
args = "1"

[[configuration]]
name = "größer"
args = "5"
env = { EXTRA = "2" }

[[benchmark]]
name = "cost"
command = "{program} {args}"

[[benchmark]]
name = "score"
command = "{program} {args}"
higher-is-better = true
"#;

fn desk() -> Desk {
    let desk = Desk::default();
    desk.script("times", "echo $(($1 * $2 * ${EXTRA:-1}))");
    desk.write("suite.toml", SUITE);
    desk
}

#[test]
fn each_configuration_has_a_table() {
    let desk = desk();
    let said = desk.compare(1, &["--suite", "suite.toml", "--fail-if-slower", "10"]);
    assert_eq!(desk.verdicts(), ["slower", "faster", "slower", "faster"]);
    let benchmark = &desk.json()["benchmarks"][2];
    assert_eq!((&benchmark["configuration"], &benchmark["family"]), (&"größer".into(), &4.into()));
    assert_eq!(number(&benchmark["sides"][0]["metrics"]["figure"]["median"]), 100.0);
    for text in [said, desk.report("markdown")] {
        assert_eq!((text.matches("in the configuration").count(), text.matches(" verdict").count()), (2, 2), "{text}");
    }
}

#[test]
fn the_command_line_overrides_the_file() {
    let desk = desk();
    desk.compare(0, &["--suite", "suite.toml", "-r", "4", "--fail-if-slower", "10", "./times 7", "./times 7"]);
    assert_eq!(desk.verdicts(), ["same"; 4]);
    assert_eq!(desk.json()["comparisons"][0]["pairs"], 4);
}

#[test]
fn any_line_ends_and_byte_order_marks_give_the_same_result() {
    let desk = desk();
    let said = |bytes: Vec<u8>| {
        desk.write("suite.toml", bytes);
        desk.compare(0, &["--suite", "suite.toml", "-r", "3", "-o", "out"])
    };
    let clean = said(SUITE.into());
    let marked = format!("\u{feff}{}", SUITE.replace('\n', "\r\n"));
    assert_eq!(said(marked.encode_utf16().flat_map(u16::to_le_bytes).collect()), clean);
    assert_eq!(said(marked.into()), clean);
    assert_eq!(said(SUITE.replace('\n', "\r").into()), clean);
}

#[test]
fn a_mistake_is_reported_with_its_line() {
    let desk = desk();
    let mistakes = [
        ("runs = 10", "runs = many", 5, "quoted"),
        ("runs = 10", "runs = 0", 5, "from 1 to"),
        ("runs = 10", "rusn = 10", 5, "`rusn` is not a key"),
        ("runs = 10", "timeout = \"soon\"", 5, "500ms"),
        ("runs = 10", "metric = \"speed\"", 5, "`wall`"),
        (r"(\d+)", r"(\d+", 4, "unclosed group"),
        ("\"./times 12\"", "[]", 3, "empty"),
        ("EXTRA = \"2\"", "EXTRA = 2", 14, "expected a string"),
        ("name = \"score\"", "name = \"cost\"", 21, "this name too"),
        ("name = \"score\"", "", 20, "no name"),
        ("{program} {args}", "./times {args}", 18, "no {program}"),
        ("{program} {args}", "{program}", 18, "no {args}"),
        ("{program} {args}", "{program} {args} >out", 18, "needs a shell"),
    ];
    for (right, wrong, line, cause) in mistakes {
        for end in ["\n", "\r\n", "\r"] {
            desk.write("suite.toml", SUITE.replacen(right, wrong, 1).replace('\n', end));
            let said = desk.compare(125, &["--suite", "suite.toml"]);
            assert!(said.contains(&format!("suite.toml, line {line}: ")) && said.contains(cause), "{wrong}: {said}");
        }
    }
    assert!(desk.compare(125, &["--suite", "/dev/zero"]).contains("1 MiB"));
}
