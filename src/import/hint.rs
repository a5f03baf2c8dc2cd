//! What an unknown key or word was probably meant to be.

use std::fmt;

use serde_json::Value;

pub use crate::names::nearest;

#[derive(Debug)]
pub enum Hint {
    Spelling(String),
    /// The key, or one spelt like it, exists in these other places.
    Elsewhere {
        key: String,
        locations: Vec<String>,
    },
    ClusterOnly,
    Choices(Vec<String>),
}

impl fmt::Display for Hint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Spelling(word) => write!(f, "did you mean {word}?"),
            Self::Elsewhere { key, locations } => write!(f, "{key} belongs {}", locations.join(", or ")),
            Self::ClusterOnly => f.write_str("only ClusterDeschedulingPolicy and ClusterDeschedulingRun have it"),
            Self::Choices(words) if words.is_empty() => f.write_str("nothing is expected here"),
            Self::Choices(words) => write!(f, "expected one of {}", words.join(", ")),
        }
    }
}

/// Every key of a format, with the places where it is allowed.
#[derive(Default)]
pub struct KeyIndex(Vec<(String, String)>);

impl KeyIndex {
    /// Adds all the keys of the schema at `path`.
    pub fn with(mut self, path: &str, schema: &Value) -> Self {
        for (key, field) in schema["properties"].as_object().into_iter().flatten() {
            let (location, inner) = match path {
                "" => ("at the top of the policy".to_owned(), key.clone()),
                _ => (format!("under {path}"), format!("{path}.{key}")),
            };
            self.0.push((key.clone(), location));
            self = self.with(&inner, field).with(&format!("{inner}[]"), &field["items"]);
        }
        self
    }

    /// Where this very key belongs, in any letter case.
    pub fn find(&self, key: &str) -> Option<Hint> {
        let mut entries: Vec<_> = self
            .0
            .iter()
            .filter(|(known, _)| known.eq_ignore_ascii_case(key))
            .collect();
        entries.sort_by_key(|(_, location)| location.matches('.').count());
        let mut locations: Vec<String> = entries.iter().take(2).map(|(_, location)| location.clone()).collect();
        locations.extend((entries.len() > 2).then(|| "the like".to_owned()));
        entries.first().map(|(key, _)| Hint::Elsewhere {
            key: key.clone(),
            locations,
        })
    }

    /// The likely intent of a key that is none of `siblings`.
    pub fn hint(&self, key: &str, siblings: &[&str]) -> Hint {
        let suggested_spelling = || nearest(key, self.0.iter().map(|(known, _)| known.as_str()));
        nearest(key, siblings.iter().copied())
            .map(|word| Hint::Spelling(word.to_owned()))
            .or_else(|| overlapping(key, siblings))
            .or_else(|| self.find(key))
            .or_else(|| self.find(suggested_spelling()?))
            .unwrap_or_else(|| choices(siblings))
    }
}

/// The likely intent of a word that is none of `known`.
pub fn among(word: &str, known: &[&str]) -> Hint {
    KeyIndex::default().hint(word, known)
}

/// The only known word that holds this one, as `evictableNamespaces` holds `namespaces`.
fn overlapping(word: &str, known: &[&str]) -> Option<Hint> {
    let word = word.to_ascii_lowercase();
    let mut holders = known
        .iter()
        .filter(|candidate| word.len() >= 3 && candidate.to_ascii_lowercase().contains(&word));
    holders
        .next()
        .filter(|_| holders.next().is_none())
        .map(|holder| Hint::Spelling((*holder).to_owned()))
}

fn choices(known: &[&str]) -> Hint {
    Hint::Choices(known.iter().map(|word| (*word).to_owned()).collect())
}
