//! `metadata.managedFields`, reduced to whether anyone has written through a pod's `resize` subresource.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{
    is_unset, message, or_default,
    protobuf::{self, Field, Value},
};
use crate::cluster::Sym;

const RESIZE: &str = "resize";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum ManagedFields {
    /// kubectl leaves them out of what it prints.
    #[default]
    Missing,
    WithoutResize,
    WithResize,
}

message! {
    struct ManagedFieldsEntry {
        subresource: Option<Sym> = 8,
    }
}

impl ManagedFields {
    fn with(self, entry: &ManagedFieldsEntry) -> Self {
        let is_resize = entry.subresource.as_ref().is_some_and(|name| name == RESIZE);
        self.max(if is_resize {
            Self::WithResize
        } else {
            Self::WithoutResize
        })
    }
}

impl Field for ManagedFields {
    fn merge(&mut self, entry: Value<'_>) -> protobuf::Result<()> {
        *self = self.with(&ManagedFieldsEntry::decode(entry)?);
        Ok(())
    }
}

impl<'de> Deserialize<'de> for ManagedFields {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let entries = Vec::<ManagedFieldsEntry>::deserialize(input)?;
        Ok(entries.iter().fold(Self::Missing, Self::with))
    }
}

/// The shortest list that is read back as the same value.
impl Serialize for ManagedFields {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        let subresource = (*self == Self::WithResize).then(|| Sym::from(RESIZE));
        output.collect_seq((*self != Self::Missing).then_some(ManagedFieldsEntry { subresource }))
    }
}
