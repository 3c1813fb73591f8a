//! Where a new profile goes.

use super::staging::{check_room, is_staged, staged};
use super::{Error, encode, read, read_as_stored};
use crate::Profile;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

const EXTENSION: &str = "whyprof";

/// A place for a profile that was found writable before anything ran.
#[derive(Debug)]
pub struct Destination {
    place: Place,
    /// Tells this recording's checkpoint from others in the same file.
    key: u32,
}

#[derive(Debug)]
enum Place {
    /// The first free name of the form `STEM-N.whyprof`.
    Fresh {
        folder: PathBuf,
        stem: String,
    },
    Replace(PathBuf),
    Append(PathBuf),
    /// Something like `/dev/null`, which must be written to and not replaced.
    Device(PathBuf),
}

impl Destination {
    /// Checks `output`, or without one a new name in `folder` that starts with `stem`.
    /// To `append` without an `output` is to add to the newest profile in `folder`.
    pub fn new(output: Option<&Path>, append: bool, folder: &Path, stem: &str) -> Result<Self, Error> {
        let at = |place| Ok(Self { place, key: rand::random() });
        let output = output.map(Path::to_owned).or_else(|| append.then(|| newest_in(folder).ok()).flatten());
        let Some(path) = output else {
            check_room(folder).map_err(|error| Error::Write(folder.into(), error))?;
            return at(Place::Fresh { folder: folder.into(), stem: stem.into() });
        };
        let unwritable = |error| Error::Write(path.clone(), error);
        let target = match fs::metadata(&path) {
            Ok(found) if found.is_dir() => return Err(unwritable(ErrorKind::IsADirectory.into())),
            Ok(found) if !found.is_file() => return at(Place::Device(path)),
            Ok(found) => {
                File::options().write(true).open(&path).map_err(unwritable)?;
                if append {
                    read(&path)?;
                } else if found.len() > 0 && !is_profile(&path) {
                    return Err(Error::InTheWay(path));
                }
                if path.is_symlink() { path.canonicalize().map_err(unwritable)? } else { path.clone() }
            }
            Err(error)
                if error.kind() != ErrorKind::NotFound || path.as_os_str().as_encoded_bytes().ends_with(b"/") =>
            {
                return Err(unwritable(error));
            }
            Err(_) => path.clone(),
        };
        check_room(folder_of(&target)).map_err(unwritable)?;
        at(if append { Place::Append(target) } else { Place::Replace(target) })
    }

    /// Stores `profile` atomically in place of its checkpoints, and returns its path and all that the file now holds
    /// if that is more. If that fails, the profile goes to the temporary folder and the error says where.
    pub fn save(&self, profile: &Profile) -> Result<(PathBuf, Option<Profile>), Error> {
        self.place.store(profile, self.key, true).map_err(|error| {
            let elsewhere = Place::Fresh { folder: std::env::temp_dir(), stem: "rescued".into() };
            match elsewhere.store(profile, self.key, true) {
                Ok((path, _)) => Error::Rescued(error.into(), path),
                Err(_) => error,
            }
        })
    }

    /// Stores what has been gathered `so_far` atomically, in place of the last checkpoint. A device gets none.
    pub fn checkpoint(&mut self, so_far: Profile) -> Result<(), Error> {
        match self.place {
            Place::Device(_) => {}
            // Once the file is there, another recording may append to it.
            Place::Fresh { .. } => {
                let apart = Profile { checkpoints: vec![(self.key, so_far)], ..Profile::default() };
                self.place = Place::Append(self.place.store(&apart, self.key, false)?.0);
            }
            _ => drop(self.place.store(&so_far, self.key, false)?),
        }
        Ok(())
    }
}

impl Place {
    fn store(&self, profile: &Profile, key: u32, is_finished: bool) -> Result<(PathBuf, Option<Profile>), Error> {
        let (Self::Fresh { folder: path, .. } | Self::Replace(path) | Self::Append(path) | Self::Device(path)) = self;
        let unwritable = |error| Error::Write(path.clone(), error);
        let permissions = || path.metadata().ok().map(|found| found.permissions());
        let replace = |profile| Ok(staged(folder_of(path), &encode(profile)?, permissions())?.persist(path)?);
        match self {
            Self::Fresh { folder, stem } => return Ok((store_fresh(folder, stem, profile).map_err(unwritable)?, None)),
            Self::Device(_) => encode(profile).and_then(|bytes| fs::write(path, bytes)).map_err(unwritable)?,
            Self::Replace(_) => replace(profile).map_err(unwritable)?,
            Self::Append(_) => {
                // The file itself is replaced, so two appenders take turns on its folder.
                let turn = File::open(folder_of(path)).map_err(unwritable)?;
                if is_finished { turn.lock() } else { turn.try_lock().map_err(io::Error::from) }.map_err(unwritable)?;
                let mut whole = if path.exists() { read_as_stored(path)? } else { Profile::default() };
                whole.checkpoints.retain(|&(owner, _)| owner != key);
                match is_finished {
                    true => whole.merge(profile.clone()),
                    false => whole.checkpoints.push((key, profile.clone())),
                }
                replace(&whole).map_err(unwritable)?;
                return Ok((path.clone(), is_finished.then(|| whole.with_checkpoints())));
            }
        }
        Ok((path.clone(), None))
    }
}

fn store_fresh(folder: &Path, stem: &str, profile: &Profile) -> io::Result<PathBuf> {
    let mut file = staged(folder, &encode(profile)?, None)?;
    let mut number = 1;
    loop {
        let path = folder.join(format!("{stem}-{number}.{EXTENSION}"));
        match file.persist_noclobber(&path) {
            Ok(()) => return Ok(path),
            Err(taken) if taken.error.kind() == ErrorKind::AlreadyExists => file = taken.path,
            Err(failure) => return Err(failure.error),
        }
        number += 1;
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// The profile in `folder` that was written last, whatever its name.
pub fn newest_in(folder: &Path) -> Result<PathBuf, Error> {
    let entries = fs::read_dir(folder).map_err(|error| Error::Read(folder.into(), error))?;
    let mut files: Vec<_> = entries
        .filter_map(|entry| {
            let path = entry.ok().filter(|it| !is_staged(&it.file_name()))?.path();
            let found = path.metadata().ok().filter(fs::Metadata::is_file)?;
            Some((found.modified().ok()?, path))
        })
        .collect();
    files.sort_unstable();
    let mut newest_first = files.into_iter().rev().map(|(_, path)| path);
    newest_first.find(|path| is_profile(path)).ok_or_else(|| Error::NoneFound(folder.into()))
}

fn is_profile(path: &Path) -> bool {
    let mut magic = [0; 8];
    File::open(path).and_then(|mut file| io::Read::read_exact(&mut file, &mut magic)).is_ok() && &magic == super::MAGIC
}
