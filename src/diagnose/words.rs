//! Small pieces of sentences and commands.

use std::fmt::Display;

use crate::cluster::Pod;
pub(super) use crate::report::count;

/// `a, b, c and 2 more`.
pub fn some_of<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    const NAMED: usize = 3;
    let mut items = items.into_iter();
    let mut words: Vec<String> = items.by_ref().take(NAMED).map(|item| item.to_string()).collect();
    words.extend(
        Some(items.count())
            .filter(|rest| *rest > 0)
            .map(|rest| format!("{rest} more")),
    );
    match words.split_last() {
        Some((last, others)) if !others.is_empty() => format!("{} and {last}", others.join(", ")),
        _ => words.concat(),
    }
}

/// A kubectl command line. A snapshot can hold any text as a name, so each word is quoted for a shell if need be.
pub fn kubectl(words: &[&str]) -> String {
    let words = words.iter().map(|word| quoted(word));
    std::iter::once("kubectl".to_owned())
        .chain(words)
        .collect::<Vec<_>>()
        .join(" ")
}

/// The text as one word for a shell.
pub fn quoted(word: &str) -> String {
    let plain = word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./=:,".contains(c)) && !word.is_empty();
    if plain {
        word.to_owned()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

/// Whether a report that is confined to these namespaces may name the pod.
pub fn may_name(namespaces: Option<&[String]>, pod: &Pod) -> bool {
    namespaces.is_none_or(|names| names.iter().any(|name| pod.namespace == name.as_str()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_one_word_of_a_command() {
        assert_eq!(
            kubectl(&["uncordon", "n1; rm 'x'"]),
            r"kubectl uncordon 'n1; rm '\''x'\'''"
        );
    }

    #[test]
    fn long_lists_are_cut() {
        assert_eq!(
            [1, 2, 5].map(|last| some_of(1..=last)),
            ["1", "1 and 2", "1, 2, 3 and 2 more"]
        );
    }
}
