//! Which code is the user's own.

use crate::session::{Module, ModuleKind};
use std::path::Path;
use wildmatch::WildMatch;

/// Where libraries that came with the system or a toolchain live.
const SYSTEM_LIBRARIES: [&str; 6] =
    ["/lib/*", "/lib64/*", "/usr/lib*", "/nix/store/*", "*/.rustup/*", "*/lib/libstdc++*"];
/// Where the sources of standard libraries and system headers claim to live.
const SYSTEM_SOURCES: [&str; 9] = [
    "/usr/include/*",
    "/usr/local/include/*",
    "/usr/lib/*",
    "*/include/c++/*",
    "*/lib/gcc/*",
    "*/lib/clang/*",
    "/rustc/*",
    "/rust/deps/*",
    "*/rustlib/src/*",
];
/// Where Cargo keeps dependencies, and how many folders below that a package's root is.
const PACKAGE_STORES: [(&str, usize); 2] = [("/registry/src/", 2), ("/git/checkouts/", 2)];

/// Patterns in which `%` (as in Coz) and `*` stand for anything. One that is not absolute matches the end of a path.
struct Patterns(Vec<WildMatch>);

impl Patterns {
    fn new(patterns: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let compile = |pattern: &str| {
            let pattern = pattern.trim().trim_start_matches("./").replace('%', "*");
            let folder = if pattern.ends_with('/') { "*" } else { "" };
            WildMatch::new(&format!("{}{pattern}{folder}", if pattern.starts_with(['/', '*']) { "" } else { "*/" }))
        };
        Self(patterns.into_iter().map(|pattern| compile(pattern.as_ref())).collect())
    }

    fn match_path(&self, path: &str) -> bool {
        let rooted = if path.starts_with('/') { path.into() } else { format!("/{path}") };
        self.0.iter().any(|pattern| pattern.matches(&rooted))
    }
}

/// The user's own code: what the flags say, or else whatever did not come with the system or from a package store.
pub struct Scope {
    binaries: Option<Patterns>,
    /// `MAIN` is among the binaries.
    executables: bool,
    sources: Option<Patterns>,
    system_libraries: Patterns,
    system_sources: Patterns,
}

impl Scope {
    pub fn new(binaries: &[String], sources: &[String]) -> Self {
        let given = |patterns: &[String]| (!patterns.is_empty()).then(|| Patterns::new(patterns));
        Self {
            binaries: given(binaries),
            executables: binaries.iter().any(|pattern| pattern == "MAIN"),
            sources: given(sources),
            system_libraries: Patterns::new(SYSTEM_LIBRARIES),
            system_sources: Patterns::new(SYSTEM_SOURCES),
        }
    }

    pub fn limits_binaries(&self) -> bool {
        self.binaries.is_some()
    }

    pub fn limits_sources(&self) -> bool {
        self.sources.is_some()
    }

    pub fn has_module(&self, module: &Module) -> bool {
        let (path, is_executable) = (module.path.to_string_lossy(), module.kind == ModuleKind::Executable);
        let by_name = |patterns: &Patterns| module.names().iter().any(|name| patterns.match_path(name));
        match &self.binaries {
            Some(patterns) => patterns.match_path(&path) || by_name(patterns) || self.executables && is_executable,
            None => is_executable || module.kind == ModuleKind::Library && !self.system_libraries.match_path(&path),
        }
    }

    /// `main_file` is that of the file's module: a program that Cargo installed is itself in a package store.
    pub fn has_file(&self, file: &str, main_file: Option<&str>) -> bool {
        match &self.sources {
            Some(patterns) => patterns.match_path(file),
            None => {
                !self.system_sources.match_path(file)
                    && package(file).is_none_or(|root| Some(root) == main_file.and_then(package))
            }
        }
    }
}

/// Whether a function without lines may be the user's.
pub fn may_be_users(function: &str) -> bool {
    let is_start_up = function.starts_with("_start") || function.starts_with("__libc_");
    !function.ends_with("@plt") && !is_start_up && !profile::names::is_standard(function)
}

/// The root of the downloaded package that holds `file`.
fn package(file: &str) -> Option<&Path> {
    let (at, depth) =
        PACKAGE_STORES.iter().find_map(|&(store, depth)| Some((file.find(store)? + store.len(), depth)))?;
    Path::new(file).ancestors().nth(Path::new(&file[at..]).components().count().checked_sub(depth)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn by_default_only_the_package_of_main_is_the_users() {
        let (scope, store) = (Scope::new(&[], &[]), "/u/.cargo/registry/src/index-1");
        let has = |file: &str, main: &str| scope.has_file(file, Some(main));
        assert!(has("/u/app/src/lib.rs", "/u/app/src/main.rs"));
        assert!(!has(&format!("{store}/rayon-1.0/src/join.rs"), "/u/app/src/main.rs"));
        assert!(has(&format!("{store}/app-2.1/src/a/b.rs"), &format!("{store}/app-2.1/src/main.rs")));
        assert!(!has(&format!("{store}/rayon-1.0/src/join.rs"), &format!("{store}/app-2.1/src/main.rs")));
        assert!(!has("/rustc/59807616/library/core/src/ptr.rs", "") && !has("/usr/include/c++/12/vector", ""));
    }

    #[test]
    fn patterns_are_cozs_or_the_end_of_a_path() {
        let has = |pattern: &str| Scope::new(&[], &[pattern.into()]).has_file("/u/app/src/queue.c", None);
        assert!(["%", "/u/app/%", "%.c", "src/%", "./src/", "queue.c", "*/q%.c"].map(has).iter().all(|&it| it));
        assert!(!["%.h", "/src/%", "ueue.c"].map(has).iter().any(|&it| it));
    }
}
