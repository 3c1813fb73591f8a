//! A command with all that it runs with.

use crate::command;
use crate::sys::launcher::Image;
use anyhow::{Context, Result};
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// A command line, and the input, environment and folder that it runs with.
#[derive(Clone, Debug, Hash)]
pub struct Invocation {
    /// As reports show it.
    pub(super) line: String,
    words: Vec<OsString>,
    input: Option<PathBuf>,
    environment: BTreeMap<OsString, OsString>,
    folder: PathBuf,
}

impl Invocation {
    /// A program and its arguments. It reads nothing, and has this process's environment and folder.
    pub fn new(words: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        let words: Vec<OsString> = words.into_iter().map(Into::into).collect();
        let line = words.iter().map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ");
        Self { line, words, input: None, environment: BTreeMap::new(), folder: PathBuf::new() }
    }

    /// Every run reads this file, from its start, as stdin.
    pub fn input(self, file: impl Into<PathBuf>) -> Self {
        Self { input: Some(file.into()), ..self }
    }

    /// Sets an environment variable.
    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.environment.insert(name.into(), value.into());
        self
    }

    /// It runs in this folder. The paths of the program and the input still start from the present one.
    pub fn folder(self, folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into(), ..self }
    }

    pub(super) fn input_path(&self) -> &Path {
        self.input.as_deref().unwrap_or(Path::new("/dev/null"))
    }

    /// The file that is executed.
    pub(super) fn program(&self) -> Result<PathBuf, command::Error> {
        command::find(self.words.first().map_or("".as_ref(), |word| word))
    }

    /// The file that is of interest: under a shell, the first program that the line names.
    pub(super) fn subject(&self) -> Option<PathBuf> {
        let under_shell = self.words.last().is_some_and(|last| *last == *self.line);
        let named = shlex::Shlex::new(&self.line).next().filter(|_| under_shell);
        named.and_then(|word| command::find(word.as_ref()).ok()).or_else(|| self.program().ok())
    }

    /// Finds the program.
    pub(super) fn image(&self) -> Result<Image> {
        let mut program = self.program()?;
        if !self.folder.as_os_str().is_empty() {
            program = std::path::absolute(program)?;
        }
        let inherited = std::env::vars_os().filter(|(name, _)| !self.environment.contains_key(name));
        let entries = inherited.chain(self.environment.clone()).map(|(name, value)| [name, value].join("=".as_ref()));
        Image::new([&program, &self.folder, self.input_path()], &self.words, &entries.collect::<Vec<OsString>>())
            .with_context(|| format!("cannot run `{}`", self.line))
    }
}
