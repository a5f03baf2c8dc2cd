//! Why a message cannot be decoded, and in which field.

use std::fmt;

/// Boxed, since every field's decoder returns it.
#[derive(Debug)]
pub struct Error(Box<Details>);

#[derive(Debug)]
struct Details {
    /// The innermost field first.
    path: Vec<String>,
    cause: Cause,
}

#[derive(Debug, thiserror::Error)]
pub enum Cause {
    #[error("invalid protobuf: {0}")]
    Malformed(#[from] buffa::DecodeError),
    #[error("invalid protobuf: the prefix `k8s` is missing")]
    NoEnvelope,
    #[error("invalid type: expected {0}")]
    WrongType(&'static str),
    #[error("invalid value: {found}, expected {expected}")]
    Invalid { found: String, expected: &'static str },
}

impl Cause {
    pub fn invalid(found: impl fmt::Debug, expected: &'static str) -> Self {
        let found = format!("{found:?}");
        Self::Invalid { found, expected }
    }
}

impl<C: Into<Cause>> From<C> for Error {
    #[cold]
    fn from(cause: C) -> Self {
        Self(Box::new(Details {
            path: Vec::new(),
            cause: cause.into(),
        }))
    }
}

impl Error {
    /// `field` is the Rust name, and is shown as in a manifest.
    #[cold]
    pub fn within(self, field: &str) -> Self {
        let mut words = field.split('_');
        let first = words.next().unwrap_or_default().to_owned();
        let later = words.filter_map(|word| word.split_at_checked(1));
        self.at_key(&later.fold(first, |name, (initial, rest)| name + &initial.to_uppercase() + rest))
    }

    #[cold]
    pub fn at_key(mut self, key: &str) -> Self {
        self.0.path.push(key.into());
        self
    }
}

impl std::error::Error for Error {}

/// `spec.initContainers.resources.requests.cpu: invalid value: ...`
impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (depth, field) in self.0.path.iter().enumerate().rev() {
            write!(f, "{field}{}", if depth == 0 { ": " } else { "." })?;
        }
        self.0.cause.fmt(f)
    }
}
