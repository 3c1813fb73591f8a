//! Profiles whose content was altered, and whose checksum was then made right.

use crate::{assert_too_large, desk, exercise};
use flate2::{Compression, write::DeflateEncoder};
use profile::file::{Error, read};
use rand::prelude::*;
use serde_json::{Value, json};
use std::io::Write;
use std::path::{Path, PathBuf};
use testkit::{Folder, fuzz, repository};

fn sample(name: &str) -> PathBuf {
    repository(&format!("tests/profiles/1/{name}.whyprof"))
}

fn content(path: &Path) -> Value {
    serde_json::from_str(&serde_json::to_string(&read(path).unwrap()).unwrap()).unwrap()
}

fn write_packed(path: &Path, packed: &[u8]) {
    let checksum = crc32fast::hash(packed).wrapping_add(3).to_le_bytes();
    std::fs::write(path, [b"WHYPROF\0\x03\0\0\0", &checksum[..], packed].concat()).unwrap();
}

fn write(path: &Path, content: &Value) {
    let mut packer = DeflateEncoder::new(Vec::new(), Compression::fast());
    packer.write_all(content.to_string().as_bytes()).unwrap();
    write_packed(path, &packer.finish().unwrap());
}

/// Changes one thing. Each step down is even among the children, so the short lists are reached as often as the long.
fn mutate(value: &mut Value, random: &mut StdRng) {
    let goes_down = random.random_bool(0.85);
    match value {
        Value::Array(items) if goes_down && !items.is_empty() => mutate(items.choose_mut(random).unwrap(), random),
        Value::Object(fields) if !fields.is_empty() && (goes_down || random.random_bool(0.7)) => {
            mutate(fields.values_mut().choose(random).unwrap(), random)
        }
        Value::Object(fields) => drop(fields.keys().choose(random).cloned().map(|key| fields.remove(&key))),
        Value::Array(items) => match random.random_range(0..4) {
            0 => items.clear(),
            1 => items.truncate(random.random_range(0..=items.len())),
            2 => items.extend(items.choose(random).cloned()),
            _ => items.shuffle(random),
        },
        Value::Number(number) if number.is_f64() => {
            *value = json!([0.0, -1.0, 0.5, 1e-300, 1e19, f64::MAX, f64::MIN].choose(random));
        }
        Value::Number(_) | Value::Null => {
            *value = json!([0, 1, 2, 7, 100, 255, 65_535, u32::MAX.into(), 1 << 63, u64::MAX].choose(random));
        }
        Value::String(text) => {
            let odd = ["", "\x1b[2J", "é/é:4294967295", ":0", "a.c:18446744073709551615", "(", "end-to-end", "\0"];
            *text = odd.choose(random).unwrap().repeat(*[1, 1, 40].choose(random).unwrap());
        }
        Value::Bool(truth) => *truth ^= true,
    }
}

/// Alters one section of the profile at `original`, so many `rounds`.
fn alter(original: &Path, section: &str, rounds: u64, binary: Option<&Path>) {
    let (folder, whole, untouched, mut opened) = (Folder::default(), content(original), read(original).unwrap(), 0);
    let path = folder.path().join("altered");
    fuzz(rounds, |seed| {
        let (mut random, mut altered) = (StdRng::seed_from_u64(seed), whole.clone());
        for _ in 0..random.random_range(1..6) {
            mutate(if section.is_empty() { &mut altered } else { &mut altered[section] }, &mut random);
        }
        write(&path, &altered);
        match read(&path) {
            Ok(profile) => (exercise(&profile, &untouched, binary), opened += 1).0,
            Err(error) => assert!(matches!(error, Error::Damaged(..)), "{error}"),
        }
    });
    assert!(opened > rounds / 10, "only {opened} were read");
}

#[test]
fn each_altered_section_is_refused_or_goes_through_everything() {
    for section in ["causal", "calls", "work", "compare"] {
        alter(&sample(section), section, 100, None);
    }
    alter(&sample("sampled"), "paths", 100, None);
    alter(&sample("run"), "", 100, None);
}

#[test]
fn altered_paths_go_through_the_exports_that_read_the_binary() {
    let desk = desk();
    let program = desk.folder.compile("tests/programs/export/weights.c", &[]);
    desk.run("paths -o p -- ./weights 100", &[("XDG_CACHE_HOME", desk.folder.path().to_str().unwrap())]);
    alter(&desk.folder.path().join("p"), "paths", 200, Some(&program));
}

#[test]
fn altered_packed_paths_are_refused_or_go_through_everything() {
    let (folder, untouched) = (Folder::default(), read(&repository("tests/profiles/2/paths.whyprof")).unwrap());
    let (original, _) =
        profile::file::Destination::new(None, false, folder.path(), "x").unwrap().save(&untouched).unwrap();
    let (path, mut opened) = (folder.path().join("altered"), 0);
    let whole = std::fs::read(&original).unwrap().split_off(16);
    let mut json = flate2::bufread::DeflateDecoder::new(&whole[..]);
    std::io::copy(&mut json, &mut std::io::sink()).unwrap();
    let paths = json.total_in() as usize..whole.len();
    fuzz(400, |seed| {
        let (mut random, mut altered) = (StdRng::seed_from_u64(seed), whole.clone());
        let at = random.random_range(paths.clone());
        let replacements = [&[][..], &[0], &[0x7f], &[whole[at] ^ 1], &[0xff, 0xff, 0xff, 0xff, 0x0f]];
        altered.splice(at..=at, replacements.choose(&mut random).unwrap().iter().copied());
        write_packed(&path, &altered);
        match read(&path) {
            Ok(profile) => (exercise(&profile, &untouched, None), opened += 1).0,
            Err(error) => assert!(matches!(error, Error::Damaged(..)), "{error}"),
        }
    });
    assert!(opened > 40, "only {opened} were read");
}

#[test]
fn a_reference_to_nothing_is_refused() {
    let folder = Folder::default();
    let path = folder.path().join("altered");
    for (name, place, value) in [
        ("run", "/stacks/stacks/0/frames/0", json!(9999)),
        ("run", "/stacks/stacks/0/thread", json!(9)),
        ("causal", "/causal/series/0/0/target", json!(9999)),
        ("causal", "/causal/series/0/0/percent", json!(101)),
        ("causal", "/causal/points", json!([])),
        ("calls", "/calls/functions/0/raw/weights", json!({ "9999": 1.0 })),
        ("paths", "/paths/modules/0/functions/0/blocks", json!([])),
        ("compare", "/compare/0/sittings/0/blocks/0/0/build", json!(1)),
        ("compare", "/compare/0/sittings/0/blocks/0", json!([])),
    ] {
        let mut altered = content(&sample(name));
        *altered.pointer_mut(place).unwrap() = value;
        write(&path, &altered);
        assert!(matches!(read(&path), Err(Error::Damaged(..))), "{place}");
    }
}

#[test]
fn what_is_beyond_the_limit_is_refused_without_the_memory_for_it() {
    let folder = Folder::default();
    let (path, mut packer) = (folder.path().join("large"), DeflateEncoder::new(Vec::new(), Compression::default()));
    packer.write_all(&[b' '; 1 << 20]).and_then(|()| packer.flush()).unwrap();
    let (mebibyte, end) = (packer.get_ref().clone(), packer.finish().unwrap());
    write_packed(&path, &[mebibyte.repeat(1024), end].concat());
    assert_too_large(&path);
    std::fs::File::options().write(true).open(&path).unwrap().set_len(2 << 30).unwrap();
    assert_too_large(&path);
}

#[test]
fn a_large_content_within_the_limit_is_read_whole() {
    let folder = Folder::default();
    let path = folder.path().join("large");
    write(&path, &json!({ "notes": ["x".repeat(65 << 20), "last"] }));
    assert_eq!(read(&path).unwrap().notes[1], "last");
}
