//! `metadata.managedFields`, reduced to whether anyone has written through a pod's `resize` subresource, and to when a
//! tenant's annotations were written.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{
    Present, Time, is_unset, message, or_default,
    protobuf::{self, Field, Value},
    wire,
};
use crate::cluster::Sym;

const RESIZE: &str = "resize";

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ManagedFields {
    pub entries: Entries,
    /// In the order of `TenantKey::ALL`. The kinds that have those annotations are read only from JSON.
    pub tenant_writes: [Option<Time>; 3],
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Entries {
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

wire! {
    struct JsonEntry {
        subresource: Option<Sym>,
        time: Option<Time>,
        fields_v1: OwnedFields,
    }

    struct OwnedFields {
        #[serde(rename = "f:metadata")]
        metadata: OwnedMetadata,
    }

    struct OwnedMetadata {
        #[serde(rename = "f:annotations")]
        annotations: OwnedAnnotations,
    }

    struct OwnedAnnotations {
        #[serde(rename = "f:reseat.dev/window")]
        window: Option<Present>,
        #[serde(rename = "f:reseat.dev/freeze-until")]
        freeze_until: Option<Present>,
        #[serde(rename = "f:reseat.dev/surge-only")]
        surge_only: Option<Present>,
    }
}

impl JsonEntry {
    fn ownerships(&mut self) -> [&mut Option<Present>; 3] {
        let owned = &mut self.fields_v1.metadata.annotations;
        [&mut owned.window, &mut owned.freeze_until, &mut owned.surge_only]
    }
}

impl ManagedFields {
    fn note(&mut self, subresource: Option<Sym>) {
        self.entries = self.entries.max(match subresource {
            Some(name) if name == RESIZE => Entries::WithResize,
            _ => Entries::WithoutResize,
        });
    }
}

impl Field for ManagedFields {
    fn merge(&mut self, entry: Value<'_>) -> protobuf::Result<()> {
        self.note(ManagedFieldsEntry::decode(entry)?.subresource);
        Ok(())
    }
}

impl<'de> Deserialize<'de> for ManagedFields {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let mut fields = Self::default();
        for mut entry in Vec::<JsonEntry>::deserialize(input)? {
            fields.note(entry.subresource.take());
            let time = entry.time;
            for (written, ownership) in fields.tenant_writes.iter_mut().zip(entry.ownerships()) {
                // Managers that share a field have written the same value, so it is as old as the first of them.
                let times = written.iter().copied().chain(time.filter(|_| ownership.is_some()));
                *written = times.min_by_key(|time| time.get());
            }
        }
        Ok(fields)
    }
}

/// A short list that is read back as the same value.
impl Serialize for ManagedFields {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        let first = (self.entries != Entries::Missing).then(|| JsonEntry {
            subresource: (self.entries == Entries::WithResize).then(|| Sym::from(RESIZE)),
            ..JsonEntry::default()
        });
        let writes = self.tenant_writes.iter().enumerate().filter_map(|(index, time)| {
            let mut entry = JsonEntry {
                time: Some((*time)?),
                ..JsonEntry::default()
            };
            *entry.ownerships()[index] = Some(Present {});
            Some(entry)
        });
        output.collect_seq(first.into_iter().chain(writes))
    }
}
