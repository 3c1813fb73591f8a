use super::*;
use std::fs;

fn noting(note: &str) -> Profile {
    Profile { notes: vec![note.into()], ..Profile::default() }
}

fn save(output: Option<&Path>, append: bool, folder: &Path, note: &str) -> PathBuf {
    Destination::new(output, append, folder, "x").unwrap().save(&noting(note)).unwrap().0
}

#[test]
fn a_default_name_overwrites_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let paths = ["one", "two"].map(|note| save(None, false, folder.path(), note));
    assert_eq!(paths.map(|path| read(&path).unwrap()), [noting("one"), noting("two")]);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
}

#[test]
fn a_named_file_is_replaced_or_appended_to() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("any name");
    for (append, note) in [(true, "lost"), (false, "one"), (true, "two")] {
        save(Some(&path), append, folder.path(), note);
    }
    fs::write(folder.path().join("newer.txt"), "not a profile").unwrap();
    assert_eq!(save(None, true, folder.path(), "three"), path);
    assert_eq!(read(&path).unwrap().notes, ["one", "two", "three"]);
}

#[test]
fn a_private_file_stays_private() {
    use std::os::unix::fs::PermissionsExt;
    let folder = tempfile::tempdir().unwrap();
    let path = save(None, false, folder.path(), "one");
    fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).unwrap();
    for append in [true, false] {
        save(Some(&path), append, folder.path(), "two");
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
}

#[test]
fn merging_into_a_file_leaves_its_checkpoint_to_be_replaced() {
    let folder = tempfile::tempdir().unwrap();
    let files = ["total", "today"].map(|note| save(None, false, folder.path(), note));
    let mut recording = Destination::new(Some(&files[0]), true, folder.path(), "x").unwrap();
    recording.checkpoint(noting("early")).unwrap();
    let sum = merged(&files, &files[0]).unwrap().profile;
    Destination::new(Some(&files[0]), false, folder.path(), "x").unwrap().save(&sum).unwrap();
    recording.save(&noting("late")).unwrap();
    assert_eq!(read(&files[0]).unwrap().notes, ["total", "today", "late"]);
}

#[test]
fn checkpoints_of_recordings_that_share_a_file_count_once_each() {
    let folder = tempfile::tempdir().unwrap();
    let mut one = Destination::new(None, false, folder.path(), "x").unwrap();
    one.checkpoint(noting("one, early")).unwrap();
    let [mut two, mut killed] = [(); 2].map(|()| Destination::new(None, true, folder.path(), "x").unwrap());
    let notes = || read(&newest_in(folder.path()).unwrap()).unwrap().notes;
    two.checkpoint(noting("two, early")).unwrap();
    one.checkpoint(noting("one, late")).unwrap();
    assert_eq!(notes(), ["two, early", "one, late"]);
    killed.checkpoint(noting("killed")).unwrap();
    two.save(&noting("two")).unwrap();
    one.save(&noting("one")).unwrap();
    assert_eq!(notes(), ["two", "one", "killed"]);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[test]
fn a_bad_destination_is_refused_at_once() {
    let folder = tempfile::tempdir().unwrap();
    let check = |name: &str, append| Destination::new(Some(&folder.path().join(name)), append, folder.path(), "x");
    fs::write(folder.path().join("text"), "precious").unwrap();
    std::assert_matches!(check("missing/out", false), Err(Error::Write(..)));
    std::assert_matches!(check("missing/", false), Err(Error::Write(..)));
    std::assert_matches!(check("", false), Err(Error::Write(..)));
    std::assert_matches!(check("text", true), Err(Error::NotAProfile(_)));
    std::assert_matches!(check("text", false), Err(Error::InTheWay(_)));
}

#[test]
fn a_profile_whose_folder_vanished_is_rescued() {
    let folder = tempfile::tempdir().unwrap();
    let destination = Destination::new(None, false, folder.path(), "x").unwrap();
    folder.close().unwrap();
    let Err(Error::Rescued(_, path)) = destination.save(&noting("kept")) else { panic!("not rescued") };
    assert_eq!(read(&path).unwrap(), noting("kept"));
    fs::remove_file(path).unwrap();
}

#[test]
fn every_cut_and_every_flipped_bit_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let path = save(None, false, folder.path(), "whole");
    let whole = fs::read(&path).unwrap();
    for at in 0..whole.len() {
        let mut flipped = whole.clone();
        flipped[at] ^= 1 << (at % 8);
        for damaged in [&whole[..at], &flipped] {
            fs::write(&path, damaged).unwrap();
            assert!(read(&path).is_err(), "damage at byte {at} went unnoticed");
        }
    }
}
