//! Labels, and the selectors that match them.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::{
    Node, Sym,
    shared::pooled,
    wire::{is_unset, message, or_default},
};
use crate::api;

/// A set of labels, sorted by key.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Labels(Box<[(Sym, Sym)]>);

pooled!(Labels, Selector);

impl Labels {
    pub fn get(&self, key: &Sym) -> Option<&Sym> {
        self.0.iter().find(|(own, _)| own == key).map(|(_, value)| value)
    }

    /// `get` for a key that is not interned. It compares text, so it is slower.
    pub fn named(&self, key: &str) -> Option<&Sym> {
        self.0.iter().find(|(own, _)| own == key).map(|(_, value)| value)
    }

    /// Whether each key is there with that value, as a selector that is a plain map asks.
    pub fn contains_all<'a>(&self, pairs: impl IntoIterator<Item = (&'a Sym, &'a Sym)>) -> bool {
        pairs.into_iter().all(|(key, value)| self.get(key) == Some(value))
    }

    pub fn iter(&self) -> impl Iterator<Item = &(Sym, Sym)> {
        self.0.iter()
    }

    /// Whether these labels, read as a Service's selector, select the others.
    pub fn selects(&self, other: &Self) -> bool {
        other.contains_all(self.iter().map(|(key, value)| (key, value)))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn insert(&mut self, key: Sym, value: Sym) {
        let mut pairs = Vec::from(std::mem::take(&mut self.0));
        // The API server sends them sorted, so that this is nearly always the end.
        let place = pairs
            .iter()
            .rposition(|(own, _)| *own < key)
            .map_or(0, |before| before + 1);
        pairs.reserve_exact(1);
        pairs.insert(place, (key, value));
        self.0 = pairs.into();
    }
}

impl FromIterator<(Sym, Sym)> for Labels {
    fn from_iter<I: IntoIterator<Item = (Sym, Sym)>>(pairs: I) -> Self {
        let mut pairs: Box<[_]> = pairs.into_iter().collect();
        pairs.sort();
        Self(pairs)
    }
}

impl Serialize for Labels {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter().map(|(key, value)| (key, value)))
    }
}

impl<'de> Deserialize<'de> for Labels {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Pairs;

        impl<'de> de::Visitor<'de> for Pairs {
            type Value = Labels;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a map of labels")
            }

            fn visit_map<A: de::MapAccess<'de>>(self, mut map: A) -> Result<Labels, A::Error> {
                std::iter::from_fn(|| map.next_entry().transpose()).collect()
            }
        }

        deserializer.deserialize_map(Pairs)
    }
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, strum::EnumString,
)]
pub enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
    Gt,
    Lt,
    /// An operator from a later Kubernetes version. It matches nothing.
    #[default]
    #[serde(other)]
    Unknown,
}

message! {
    /// A requirement on one label.
    #[derive(Eq, Hash, PartialOrd, Ord)]
    pub struct Requirement {
        pub key: Sym = 1,
        pub operator: Operator = 2,
        pub values: Vec<Sym> = 3,
    }

    /// All of a term's requirements must hold. An empty term matches no node.
    #[derive(Eq, Hash)]
    pub struct NodeTerm {
        pub match_expressions: Vec<Requirement> = 1,
        pub match_fields: Vec<Requirement> = 2,
    }

    /// A node must match one of the terms.
    #[derive(Eq, Hash)]
    pub struct NodeSelector {
        pub node_selector_terms: Vec<NodeTerm> = 1,
    }

    pub(super) struct LabelSelector {
        match_labels: Labels = 1,
        match_expressions: Vec<Requirement> = 2,
    }
}

impl Requirement {
    pub fn equals(key: Sym, value: Sym) -> Self {
        Self {
            key,
            operator: Operator::In,
            values: vec![value],
        }
    }

    /// Whether a label with this value, or none, meets the requirement.
    pub fn accepts(&self, value: Option<&Sym>) -> bool {
        let listed = || value.is_some_and(|value| self.values.contains(value));
        let numbers = || match self.values.as_slice() {
            [bound] => Some((value?.parse::<i64>().ok()?, bound.parse::<i64>().ok()?)),
            _ => None,
        };
        match self.operator {
            Operator::In => listed(),
            Operator::NotIn => !listed(),
            Operator::Exists => value.is_some(),
            Operator::DoesNotExist => value.is_none(),
            Operator::Gt => numbers().is_some_and(|(value, bound)| value > bound),
            Operator::Lt => numbers().is_some_and(|(value, bound)| value < bound),
            Operator::Unknown => false,
        }
    }

    pub fn matches(&self, labels: &Labels) -> bool {
        self.accepts(labels.get(&self.key))
    }
}

impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (key, values) = (
            &self.key,
            self.values.iter().map(Sym::as_str).collect::<Vec<_>>().join(","),
        );
        match (self.operator, self.values.len()) {
            (Operator::In, 1) => write!(f, "{key}={values}"),
            (Operator::NotIn, 1) => write!(f, "{key}!={values}"),
            (Operator::In, _) => write!(f, "{key} in ({values})"),
            (Operator::NotIn, _) => write!(f, "{key} notin ({values})"),
            (Operator::Exists, _) => write!(f, "{key}"),
            (Operator::DoesNotExist, _) => write!(f, "!{key}"),
            (Operator::Gt, _) => write!(f, "{key}>{values}"),
            (Operator::Lt, _) => write!(f, "{key}<{values}"),
            (Operator::Unknown, _) => write!(f, "{key} ? ({values})"),
        }
    }
}

impl NodeTerm {
    pub fn matches(&self, node: &Node) -> bool {
        !(self.match_expressions.is_empty() && self.match_fields.is_empty())
            && self.match_expressions.iter().all(|requirement| requirement.matches(&node.labels))
            // metadata.name is the only field that a term may name.
            && self.match_fields.iter().all(|requirement| requirement.accepts(Some(&node.name)))
    }
}

impl NodeSelector {
    pub fn matches(&self, node: &Node) -> bool {
        self.node_selector_terms.iter().any(|term| term.matches(node))
    }
}

/// A label selector in one canonical form, so that equal selectors are equal values. An empty one matches everything.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "LabelSelector", into = "LabelSelector")]
pub struct Selector(Vec<Requirement>);

impl Selector {
    pub fn requirements(&self) -> &[Requirement] {
        &self.0
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn matches(&self, labels: &Labels) -> bool {
        self.0.iter().all(|requirement| requirement.matches(labels))
    }

    /// The `In` requirements. An index by label can use any of them to find the matching pods.
    pub fn anchors(&self) -> impl Iterator<Item = &Requirement> {
        self.0.iter().filter(|requirement| requirement.operator == Operator::In)
    }
}

impl FromIterator<Requirement> for Selector {
    fn from_iter<I: IntoIterator<Item = Requirement>>(requirements: I) -> Self {
        let mut requirements: Vec<_> = requirements.into_iter().collect();
        for requirement in &mut requirements {
            requirement.values.sort();
            requirement.values.dedup();
        }
        requirements.sort();
        requirements.dedup();
        requirements.shrink_to_fit();
        Self(requirements)
    }
}

impl From<&Labels> for Selector {
    fn from(labels: &Labels) -> Self {
        labels
            .iter()
            .map(|(key, value)| Requirement::equals(key.clone(), value.clone()))
            .collect()
    }
}

impl From<LabelSelector> for Selector {
    fn from(written: LabelSelector) -> Self {
        Self::from(&written.match_labels)
            .0
            .into_iter()
            .chain(written.match_expressions)
            .collect()
    }
}

impl From<Selector> for LabelSelector {
    fn from(selector: Selector) -> Self {
        Self {
            match_labels: Labels::default(),
            match_expressions: selector.0,
        }
    }
}

impl From<&api::LabelSelector> for Selector {
    fn from(selector: &api::LabelSelector) -> Self {
        let labels = selector.match_labels.iter();
        let labels = labels.map(|(key, value)| Requirement::equals(key.as_str().into(), value.as_str().into()));
        let expressions = selector.match_expressions.iter().map(|expression| Requirement {
            key: expression.key.as_str().into(),
            operator: match expression.operator {
                api::LabelOperator::In => Operator::In,
                api::LabelOperator::NotIn => Operator::NotIn,
                api::LabelOperator::Exists => Operator::Exists,
                api::LabelOperator::DoesNotExist => Operator::DoesNotExist,
            },
            values: expression.values.iter().map(|value| value.as_str().into()).collect(),
        });
        labels.chain(expressions).collect()
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(ToString::to_string).collect::<Vec<_>>().join(","))
    }
}
