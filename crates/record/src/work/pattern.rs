//! How `--function` patterns match demangled names.

use wildmatch::WildMatch;

/// A glob for a function's name, or for an end of it that follows a `::`.
pub struct Pattern<'a> {
    pub text: &'a str,
    glob: WildMatch,
}

impl<'a> Pattern<'a> {
    pub fn new(text: &'a str) -> Self {
        let bare = text.trim();
        // People write `parse()` for a function, but `operator()` is a name.
        let bare = bare.strip_suffix("()").filter(|name| !name.ends_with("operator")).unwrap_or(bare);
        Self { text, glob: WildMatch::new(bare) }
    }

    pub fn has_wildcard(&self) -> bool {
        self.text.contains(['*', '?'])
    }

    /// Whether it matches `name` as it is, without generic arguments, or as a method of its type.
    pub fn matches(&self, name: &str) -> bool {
        let matches = |name: &str| {
            let ends = name.match_indices("::").map(|(at, _)| at + 2).filter(|&at| is_outermost(&name[at..]));
            [0].into_iter().chain(ends).any(|at| self.glob.matches(&name[at..]))
        };
        if !name.contains('<') {
            return matches(name);
        }
        let merged = without_generics(name);
        // `walk*` must not match every function that has a `walk` among its generic arguments.
        matches(&merged)
            || as_method(&merged).is_some_and(|it| matches(&it))
            || self.text.contains('<') && matches(name)
    }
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
    fn a_pattern_matches_from_any_path_component() {
        let matches = |pattern, name| Pattern::new(pattern).matches(name);
        assert!(matches("push", "ns::Queue<int>::push") && matches("Queue::pu*", "ns::Queue<int>::push"));
        assert!(matches("Queue<int>::push", "ns::Queue<int>::push") && matches(" parse() ", "parse"));
        assert!(matches("Scan::run", "<app::Scan<T> as app::Work>::run") && matches("operator()", "F::operator()"));
        assert!(!matches("push", "try_push") && !matches("Queue<char>::push", "Queue<int>::push"));
        assert!(!matches("walk*", "drop<app::walk::Node>") && !matches("Work*", "<app::Scan as app::Work>::run"));
    }
}
