//! Turns symbols into the names that their source uses.

use cpp_demangle::{DemangleOptions, ParseOptions};

/// What compilers append, after a dot, to the name of a piece or a variant of a function.
const CLONES: [&str; 9] =
    ["cold", "part", "isra", "constprop", "llvm", "lto_priv", "localalias", "specialized", "__uniq"];
/// Deeply nested templates pass the demangler's own limit.
const DEEPEST_NESTING: u32 = 256;
/// Keeps the search for the end of a name linear in the length of the symbol.
const MOST_PREFIXES: usize = 64;

/// The readable name of a symbol: no parameters, hash or version, and a compiler's clone named as its parent.
/// A name that is not mangled, or not soundly, keeps its form.
pub fn demangle(symbol: &str) -> String {
    let symbol = without_clone_suffixes(without_version(symbol));
    if !is_mangled(symbol) {
        symbol.into()
    } else if let Ok(rust) = rustc_demangle::try_demangle(symbol) {
        format!("{rust:#}")
    } else {
        demangle_cpp(symbol).unwrap_or_else(|| symbol.into())
    }
}

pub(crate) fn is_mangled(symbol: &str) -> bool {
    symbol.starts_with("_Z") || symbol.starts_with("_R")
}

pub(super) fn without_version(symbol: &str) -> &str {
    symbol.split_once('@').map_or(symbol, |(name, _)| name)
}

fn without_clone_suffixes(mut symbol: &str) -> &str {
    while let Some((parent, suffix)) = symbol.rsplit_once('.') {
        // The number after `_omp_fn` tells one parallel region from the next.
        let is_serial = suffix.bytes().all(|byte| byte.is_ascii_digit()) && !parent.ends_with("._omp_fn");
        if parent.is_empty() || !(is_serial || CLONES.contains(&suffix)) {
            break;
        }
        symbol = parent;
    }
    symbol
}

fn demangle_cpp(symbol: &str) -> Option<String> {
    let (mangled, suffix) = symbol.split_at(symbol.find('.').unwrap_or(symbol.len()));
    let parsing = ParseOptions::default().recursion_limit(DEEPEST_NESTING);
    let printing = DemangleOptions::new().no_params().no_return_type().recursion_limit(DEEPEST_NESTING);
    // The demangler rejects some of gcc's signatures (`std::operator==` for strings). The name before one will do.
    let without_signature = mangled.match_indices('E').take(MOST_PREFIXES).map(|(end, _)| &mangled[..=end]);
    let name = [mangled].into_iter().chain(without_signature).find_map(|text| {
        cpp_demangle::Symbol::new_with_options(text, &parsing).ok()?.demangle_with_options(&printing).ok()
    })?;
    // A lambda's call operator keeps its qualifier when its parameters go.
    Some(name.trim_end_matches(" const").to_owned() + suffix)
}
