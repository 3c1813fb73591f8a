//! From a command as it was typed to the words that are executed.

use super::Invocation;
use anyhow::{Context, Result, bail, ensure};
use std::str::FromStr;

/// What reads a command line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Shell {
    /// Nothing: the line is split into words, and what a shell would expand is passed on as it is.
    None,
    /// These words, then `-c` and the line.
    Program(Vec<String>),
}

impl FromStr for Shell {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        Ok(match text {
            "none" => Self::None,
            "default" => Self::Program(vec!["sh".into()]),
            _ => Self::Program(split(text)?),
        })
    }
}

/// A command to measure. If no `shell` was chosen, one that needs a shell is refused.
pub(super) fn measured(line: &str, shell: Option<&Shell>) -> Result<Invocation> {
    let words = match shell {
        Some(Shell::Program(shell)) => [&shell[..], &["-c".into(), line.into()]].concat(),
        _ => split(line)?,
    };
    if let (None, Some(feature)) = (shell, shell_feature(line.trim())) {
        bail!(
            "`{line}` needs a shell for its {feature}, and commands run without one\n  \
             Run them in a shell:          --shell sh\n  \
             Or pass the words unchanged:  --shell none"
        );
    }
    let mut invocation = Invocation::new(words);
    invocation.line = line.into();
    Ok(invocation)
}

/// A command that is not measured, so a shell costs nothing.
pub(super) fn chore(line: &str, shell: Option<&Shell>) -> Result<Invocation> {
    let sh = Shell::Program(vec!["/bin/sh".into()]);
    measured(line, shell.filter(|shell| **shell != Shell::None).or(Some(&sh)))
}

fn split(line: &str) -> Result<Vec<String>> {
    let words = shlex::split(line).with_context(|| format!("`{line}` ends inside a quotation or after a backslash"))?;
    ensure!(!words.is_empty(), "a command is empty. Put each command, with its arguments, in one pair of quotes");
    Ok(words)
}

/// The first thing in `line` that a shell would do more with than to unquote it.
fn shell_feature(line: &str) -> Option<&'static str> {
    let is_name = |text: &str| !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if line.split_once('=').is_some_and(|(name, _)| is_name(name)) {
        return Some("variable assignment");
    }
    let (mut quote, mut starts_word, mut characters) = (None, true, line.chars());
    while let Some(character) = characters.next() {
        let rest = characters.as_str();
        let before = |close| rest.split(' ').next()?.split_once(close).map(|(inside, _)| inside);
        match (quote, character) {
            (Some(open), _) if open == character => quote = None,
            (Some('\''), _) => {}
            (_, '\\') => drop(characters.next()),
            (_, '`') => return Some("backquotes"),
            (_, '$') if rest.starts_with(|c: char| c.is_ascii_alphanumeric() || "_{(@*#?$!-".contains(c)) => {
                return Some("$ expansion");
            }
            (Some(_), _) => {}
            (_, '$') if rest.starts_with('\'') => return Some("$'...' quotation"),
            (_, '\'' | '"') => quote = Some(character),
            (_, '#') if starts_word && !rest.contains('\n') => return None,
            (_, '|') if !rest.starts_with('|') => return Some("pipe"),
            (_, '<' | '>') => return Some("redirection"),
            (_, '|' | '&' | ';' | '\n') => return Some("list of commands"),
            (_, '(' | ')') => return Some("parentheses"),
            (_, '*' | '?') => return Some("wildcard"),
            (_, '[') if before(']').is_some() => return Some("wildcard"),
            (_, '{') if before('}').is_some_and(|inside| inside.contains(',') || inside.contains("..")) => {
                return Some("braces");
            }
            (_, '~') if starts_word => return Some("~"),
            _ => {}
        }
        starts_word = quote.is_none() && character.is_whitespace();
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_only_a_shell_can_do_is_noticed() {
        let lines = [
            "a | b",
            "a>f",
            "a < f",
            "a && b",
            "a || b",
            "a; b",
            "a &",
            "a\nb",
            "a $X",
            "a \"${X}\"",
            "a $(b)",
            "a `b`",
            "a *.c",
            "a f?",
            "a [ab].c",
            "a {1..3}",
            "~/a",
            "X=1 a",
            "(a)",
            "a $'\\n'",
        ];
        for line in lines {
            assert!(measured(line, None).unwrap_err().to_string().contains("--shell"), "{line}");
            assert!(measured(line, Some(&Shell::None)).is_ok(), "{line}");
        }
    }

    #[test]
    fn quoted_and_harmless_characters_need_no_shell() {
        let lines = [
            "sh -c 'a | b > $X'",
            "a \"b; *\"",
            "a \\* \\$X",
            "a --x=1",
            "env X=1 a",
            "grep a$ f",
            "git show HEAD~1",
            "find -exec a {} +",
            "[ -f a ]",
            "a \"it's\"",
            "a b # c; d",
            "a\n",
        ];
        for line in lines {
            assert!(measured(line, None).is_ok(), "{line}");
        }
    }

    #[test]
    fn broken_lines_are_refused() {
        for line in ["", "  ", "a 'b", "a \\"] {
            assert!(measured(line, None).is_err(), "{line}");
        }
    }
}
