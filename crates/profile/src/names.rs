//! What demangled function names say, and how the user's words match them.

use wildmatch::WildMatch;

/// How the names of the standard libraries' functions begin.
const STANDARD: [&str; 8] =
    ["std::", "core::", "alloc::", "hashbrown::", "__rust", "__rdl_", "__gnu_cxx::", "__gthread_"];

/// A glob for a function's name, or for an end of it that follows a `::`.
pub struct Pattern {
    /// As the user gave it.
    pub text: String,
    glob: WildMatch,
}

impl Pattern {
    /// `*` and `?` are wildcards.
    pub fn new(text: &str) -> Self {
        Self { text: text.into(), glob: WildMatch::new(bare(text)) }
    }

    /// Whether it may match functions that the user has not thought of.
    pub fn has_wildcard(&self) -> bool {
        self.text.contains(['*', '?'])
    }

    /// Whether it matches `name` as it is, without generic arguments, or as a method of its type.
    pub fn matches(&self, name: &str) -> bool {
        any_form(name, self.text.contains('<'), |form| self.glob.matches(form))
    }
}

/// As [`Pattern::matches`], without wildcards.
pub fn names_function(wanted: &str, name: &str) -> bool {
    any_form(name, true, |form| form == bare(wanted))
}

/// People write `parse()` for a function, but `operator()` is a name.
fn bare(text: &str) -> &str {
    text.trim().strip_suffix("()").filter(|name| !name.ends_with("operator")).unwrap_or(text.trim())
}

/// Generic arguments are optional, since `walk*` must not match every function that has a `walk` among them.
fn any_form(name: &str, with_generics: bool, is_wanted: impl Fn(&str) -> bool) -> bool {
    let matches = |name: &str| {
        let ends = name.match_indices("::").map(|(at, _)| at + 2).filter(|&at| is_outermost(&name[at..]));
        [0].into_iter().chain(ends).any(|at| is_wanted(&name[at..]))
    };
    if !name.contains('<') {
        return matches(name);
    }
    let merged = without_generics(name);
    matches(&merged) || as_method(&merged).is_some_and(|it| matches(&it)) || with_generics && matches(name)
}

/// A part that the symbol of any function which `wanted` names must hold, since mangling keeps identifiers whole.
pub fn identifier(wanted: &str) -> String {
    let is_plain = |part: &&str| *part != "std" && part.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'_');
    without_generics(bare(wanted)).rsplit("::").next().filter(is_plain).unwrap_or_default().into()
}

/// The function in which a Rust closure is written. Any other function is its own host.
pub fn host(function: &str) -> &str {
    let marks = ["::{{closure}}", "::{closure#"].into_iter().flat_map(|mark| function.match_indices(mark));
    let outermost = marks.map(|(at, _)| at).filter(|&at| is_outermost(&function[at..]));
    outermost.min().map_or(function, |at| &function[..at])
}

/// Whether it is of Rust's or C++'s standard library, which are compiled into the program.
pub fn is_standard(function: &str) -> bool {
    let begins_so = |path: &str| STANDARD.iter().any(|start| path.starts_with(start));
    let merged = without_generics(function);
    let Some((owner, _)) = merged.strip_prefix('<').and_then(|rest| rest.rsplit_once(">::")) else {
        return begins_so(function);
    };
    // A method is the user's if its type or its trait is.
    owner.split(" as ").all(|part| {
        let prefixes = ["<", "&", "*", "const ", "mut ", "dyn "];
        let path = prefixes.iter().fold(part, |path, prefix| path.trim_start_matches(prefix));
        begins_so(path) || path.starts_with(['[', '(']) || !path.contains("::")
    })
}

/// Whether `end`, of a name, starts outside all brackets.
fn is_outermost(end: &str) -> bool {
    end.contains("operator") || end.matches('<').count() >= end.replace("->", "").matches('>').count()
}

/// `Type::method` for Rust's `<Type as Trait>::method` and `<Type>::method`.
fn as_method(name: &str) -> Option<String> {
    let (inside, method) = name.strip_prefix('<')?.rsplit_once(">::")?;
    Some(format!("{}::{method}", inside.split(" as ").next()?))
}

/// The name that all instances of a generic function share.
pub fn without_generics(name: &str) -> String {
    let (mut merged, mut depth, mut previous) = (String::new(), 0, ' ');
    for (at, character) in name.char_indices() {
        let in_operator = merged.trim_end_matches(['<', '>', '=', '-']).ends_with("operator")
            && !matches!((merged.chars().last(), character), (Some('>' | '=' | '-'), '<'))
            && !merged.ends_with("<<");
        let follows_name =
            !merged.is_empty() && (previous.is_alphanumeric() || "_:)]}<>=-+*/%&|^~!, ".contains(previous));
        let is_rust_path =
            name[at..].starts_with("<impl ") || merged.ends_with(['<', '&']) && !merged.contains("operator");
        match character {
            '<' if depth > 0 || (follows_name && !in_operator && !is_rust_path) => {
                if depth == 0 {
                    merged.truncate(merged.trim_end().trim_end_matches("::").len());
                }
                depth += 1;
            }
            '>' if depth > 0 && previous != '-' => depth -= 1,
            _ if depth == 0 => merged.push(character),
            _ => {}
        }
        previous = character;
    }
    if depth == 0 { merged } else { name.into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn instances_share_a_name() {
        for (name, merged) in [
            ("ns::Queue<std::pair<int, char>>::push<int>", "ns::Queue::push"),
            ("app::scan::<fn(u8) -> u8>::{closure#0}", "app::scan::{closure#0}"),
            ("<app::Scan<T> as app::Work<u8>>::run", "<app::Scan as app::Work>::run"),
            ("core::slice::<impl [T]>::sort", "core::slice::<impl [T]>::sort"),
            ("Box<int>::operator<<", "Box::operator<<"),
            ("operator< <int>", "operator<"),
            ("Box<int>::operator->", "Box::operator->"),
        ] {
            assert_eq!(without_generics(name), merged);
        }
    }

    #[test]
    fn a_name_is_found_with_or_without_its_path_and_arguments() {
        for (name, symbol) in [
            ("queue::push<int>", "_ZN5queue4pushIiEEvv"),
            ("app::push::<app::Item>", "_RINvCs1_3app4pushNtB2_4ItemEB2_"),
            ("<app::Queue>::push::<u8>", "_RINvMCs1_3appNtB3_5Queue4pushhEB3_"),
            ("Queue<int>::push<char>", "_ZN5QueueIiE4pushIcEEvv"),
        ] {
            for wanted in ["push", "push()", name] {
                assert!(names_function(wanted, name) && symbol.contains(&identifier(wanted)), "{wanted}, {name}");
            }
            assert!(!["Queue", "ush", "Item", "pus?"].iter().any(|wanted| names_function(wanted, name)), "{name}");
        }
        assert!(names_function("Queue::push", "<app::Queue>::push") && !names_function("push", "push::inner"));
        assert_eq!(["app::f::{closure#0}", "Box::operator<<", "app::f::<u8>"].map(identifier), ["", "", "f"]);
    }

    #[test]
    fn a_closure_among_generic_arguments_has_no_bearing_on_the_host() {
        let apply = "app::apply::<app::main::{closure#0}>";
        assert_eq!([apply, &format!("{apply}::{{closure#1}}::{{closure#0}}")].map(host), [apply; 2]);
        assert_eq!(host("app::main::{{closure}}"), "app::main");
    }

    #[test]
    fn a_method_is_standard_if_its_type_and_its_trait_are() {
        let standard =
            ["<str>::trim", "<[app::Item]>::to_vec", "<usize as core::fmt::Display>::fmt", "std::sort<a::B>"];
        assert!(standard.into_iter().chain(["<alloc::vec::Vec<app::Item>>::push"]).all(is_standard));
        let own = ["main", "<app::Queue>::push", "<u8 as app::Work>::run", "<&mut app::Item as core::fmt::Debug>::fmt"];
        assert!(!own.into_iter().chain(["<alloc::vec::Vec<u8> as app::Work>::run"]).any(is_standard));
    }

    #[test]
    fn a_pattern_matches_from_any_path_component() {
        let matches = |pattern, name| Pattern::new(pattern).matches(name);
        assert!(matches("push", "ns::Queue<int>::push") && matches("Queue::pu*", "ns::Queue<int>::push"));
        assert!(matches("Queue<int>::push", "ns::Queue<int>::push") && matches(" parse() ", "parse"));
        assert!(matches("Scan::run", "<app::Scan<T> as app::Work>::run") && matches("operator()", "F::operator()"));
        assert!(!matches("push", "try_push") && !matches("Queue<char>::push", "Queue<int>::push"));
        assert!(!matches("walk*", "drop<app::walk::Node>") && !matches("Work*", "<app::Scan as app::Work>::run"));
    }
}
