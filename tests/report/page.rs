//! The HTML report, in a browser.

use crate::{printed, recorded};
use std::fs;
use testkit::{Desk, Page};

fn open(desk: &Desk) -> Page {
    printed(desk, "report p.whyprof --format html -o page.html");
    Page::open(&desk.folder.path().join("page.html"))
}

#[test]
fn every_view_draws_and_answers_to_mouse_and_keyboard() {
    let desk = recorded("run --runs 3 --progress fn:spell -- ./tally 1500");
    desk.run("calls --outliers --append -o p.whyprof -- ./tally 20", &[]);
    printed(&desk, "compare --runs 6 --append -o p.whyprof true /bin/true");
    let mut page = open(&desk);
    assert!(page.texts(".findings h3 a").contains(&"churn".into()));

    page.follow(".findings h3 a", "spell", "Flame graph");
    assert_eq!(page.texts(".flame .found"), ["spell"]);
    page.click(".flame button", "spell");
    assert!(!page.texts(".flame button").contains(&"churn".into()));
    page.press("ArrowUp");
    assert!(page.texts(".status")[0].starts_with("main "));
    page.press("Escape");
    assert!(page.texts(".flame button").contains(&"churn".into()));

    page.press("3");
    page.wait_for("Gains");
    assert!(!page.texts("figure svg [aria-label=area] path").is_empty());
    page.follow("td a", "tally.c:6", "Source");
    assert!(page.texts(".source .picked")[0].contains("// HOT"));

    page.follow("nav a", "Paths", "Paths");
    page.click(".pick", "spell");
    assert!(page.texts("h2").contains(&"Paths through spell".into()));
    assert!(page.texts(".flow .edge.taken").contains(&"2,998,500 times".into()));

    page.follow("nav a", "Library calls", "Library calls");
    assert!(page.texts(".sankey text").iter().any(|text| text.starts_with("snprintf")));
    assert!(!page.texts("svg [aria-label=rect] rect").is_empty() && !page.texts("svg circle").is_empty());
    assert_eq!(page.texts(".pick")[0], "snprintf");
    page.click("th button", "Function");
    let names = page.texts(".pick");
    assert!(names.len() > 2 && names.is_sorted(), "{names:?}");
    ["/", "p", "u", "t"].into_iter().for_each(|key| page.press(key));
    assert_eq!(page.texts(".pick"), ["puts"]);

    page.follow("nav a", "Comparison", "Comparison");
    assert_eq!(page.texts("svg circle").len(), 1 + 2 * 6);
    page.follow("nav a", "All tables", "All tables");
    let background = "getComputedStyle(document.body).backgroundColor";
    let before = page.value(background);
    page.click("#theme", "");
    assert_ne!(page.value(background), before);
}

#[test]
fn a_large_switch_is_drawn_near_the_path_and_inside_the_picture() {
    let desk = recorded("run -- ./tally 1");
    let cases: String = (0..200).map(|case| format!("case {case}: sink += sink % {}; break;\n", case + 3)).collect();
    let source = desk.folder.path().join("switch.c");
    fs::write(
        &source,
        format!("volatile int sink; int main() {{ for (int i = 0; i < 9000; i++) switch (i % 201) {{ {cases} }} }}"),
    )
    .unwrap();
    desk.folder.compile(source.to_str().unwrap(), &[]);
    printed(&desk, "paths -o p.whyprof -- ./switch");
    let mut page = open(&desk);
    page.follow("nav a", "Paths", "Paths");
    assert!(page.texts(".flow g").len() < 12);
    assert!(
        page.texts(".flow .taken text").iter().any(|text| text.starts_with("+ 19")),
        "{:?}",
        page.texts(".flow text")
    );
    page.until(
        "(({ x, width }, view) => x >= view.x && x + width <= view.x + view.width)
         (document.querySelector('.flow').getBBox(), document.querySelector('.flow').viewBox.baseVal)",
    );
}

#[test]
fn work_has_a_table_by_counter() {
    let mut page = open(&recorded("work --function churn -- ./tally 25"));
    page.follow("nav a", "Work", "Work");
    assert_eq!(page.texts("tbody td")[..2], ["churn", "25"]);
    assert_eq!(page.texts("option")[0], "wall_ns");
}

#[test]
fn markup_and_escapes_in_a_profile_stay_text() {
    const HOSTILE: &str = "</script><img src=x onerror=alert(1)>\"'\\\x1b[2J\u{202e}<!--";
    let desk = recorded("run --runs 3 -- ./tally 200");
    let path = desk.folder.path().join("p.whyprof");
    let json = serde_json::to_string(&profile::file::read(&path).unwrap()).unwrap();
    let quoted = serde_json::to_string(HOSTILE).unwrap();
    let spoil = |json: String, name| json.replace(name, &format!("{}{name}", &quoted[1..quoted.len() - 1]));
    let spoiled = ["churn", "snprintf", "tally", "do {"].into_iter().fold(json, spoil);
    let destination = profile::file::Destination::new(Some(&path), false, desk.folder.path(), "").unwrap();
    destination.save(&serde_json::from_str(&spoiled).unwrap()).unwrap();

    let mut page = open(&desk);
    for view in page.texts("nav a") {
        page.follow("nav a", &view, &view);
        let text = page.texts("main").concat();
        assert!(text.contains("</script><img") && !text.contains(['\x1b', '\u{202e}']), "{view}: {text}");
        assert!(page.texts("img").is_empty());
    }
    for format in ["text", "markdown"] {
        assert!(!printed(&desk, &format!("report --format {format}")).contains(['\x1b', '\u{202e}']));
    }
}

#[test]
fn the_flame_graph_shows_one_thread_and_its_name_stays_text() {
    let mut page = open(&recorded("run -- ./crew"));
    page.follow("nav a", "Flame graph", "Flame graph");
    page.choose("Thread", "<img src=x>");
    let boxes = page.texts(".flame button");
    assert!(boxes.contains(&"carry".into()) && !boxes.contains(&"dig".into()), "{boxes:?}");
    page.follow("nav a", "All tables", "All tables");
    assert!(page.texts("img").is_empty() && page.texts("td").contains(&r"<img src=x>\u001b[2J".into()));
}

#[test]
fn source_is_embedded_only_if_it_is_wanted_unchanged_and_source() {
    let desk = recorded("run -- ./tally 200");
    let (hot, neighbour) = ("// HOT", "static unsigned long churn");
    let has = |flags: &str| {
        [hot, neighbour].map(|text| printed(&desk, &format!("report --format html{flags}")).contains(text))
    };
    assert_eq!(has(""), [true, true]);
    assert_eq!(has(" --no-source"), [false, false]);

    let [source, other] = ["tally.c", "secret"].map(|name| desk.folder.path().join(name));
    fs::rename(&source, &other).unwrap();
    fs::write(&source, format!("\n{}", fs::read_to_string(&other).unwrap())).unwrap();
    assert_eq!(has(""), [true, false]);
    fs::remove_file(&source).unwrap();
    std::os::unix::fs::symlink(other, source).unwrap();
    assert_eq!(has(""), [true, false]);
}

#[test]
fn open_writes_the_page_beside_the_profile_and_hands_it_to_the_browser() {
    let desk = recorded("run -- ./tally 1");
    let said = desk.run("report --open", &[("BROWSER", "echo")]);
    let page = desk.folder.path().canonicalize().unwrap().join("p.whyprof.html");
    assert_eq!((said.status, said.stdout.trim()), (Some(0), page.to_str().unwrap()));
    assert!(fs::read_to_string(page).unwrap().starts_with("<!doctype html>"));
    let said = desk.run("report --open", &[("BROWSER", "./missing")]);
    assert!(said.status == Some(125) && said.stderr.contains("p.whyprof.html"), "{said:?}");
}
