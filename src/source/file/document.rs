//! One document of a snapshot, in either format: a list, a single object, or an array of those.

use std::{
    collections::{BTreeMap, LinkedList},
    fmt,
};

use chrono::{DateTime, Utc};
use serde::{
    Deserialize, Deserializer, Serialize,
    de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor},
};
use serde_json::{Map, Value};

use super::{
    MAX_OBJECTS, SnapshotCause,
    item::{DecodedItem, Item, LocatedError, TypeMeta, ValueItem, Yaml},
    limited_item::LimitedFormat,
    limited_value::{MAX_OBJECT_VALUES, ValueBudget, ValueReader},
};
use crate::cluster::{
    Unlisted,
    wire::{ServerVersion, truncate},
};

/// What `reseat snapshot` records beside a list's `items`. `kubectl version -o json` has the same `serverVersion`.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ServerFacts {
    pub taken_at: Option<DateTime<Utc>>,
    pub server_version: Option<ServerVersion>,
    /// By kind.
    pub unlisted: BTreeMap<String, Unlisted>,
}

#[derive(Default)]
pub struct Document {
    /// Unlike a vector, a linked list needs no spare room, and is freed bit by bit while the cluster is built.
    pub records: LinkedList<DecodedItem>,
    pub facts: Vec<ServerFacts>,
    /// What ended the reading. A parser's own error type could carry neither its line nor its cause.
    pub fault: Option<LocatedError>,
}

impl Document {
    fn add<E: de::Error>(&mut self, record: Result<DecodedItem, LocatedError>) -> Result<(), E> {
        record
            .map(|record| self.records.push_back(record))
            .map_err(|fault| self.fail::<E>(fault))?;
        self.check_count(0)
    }

    /// `waiting` is the number of items that are read but not yet added.
    fn check_count<E: de::Error>(&mut self, waiting: usize) -> Result<(), E> {
        if self.records.len() + self.facts.len() + waiting > MAX_OBJECTS {
            return Err(self.fail((None, SnapshotCause::TooManyObjects)));
        }
        Ok(())
    }

    fn add_facts<E: de::Error>(&mut self, fields: &Map<String, Value>, line: Option<usize>) -> Result<(), E> {
        // One at a time, so that an error names its field.
        for (key, value) in fields {
            let facts = serde_json::from_value(serde_json::json!({key: value})).map_err(|error| {
                let (object, problem) = (key.clone(), truncate(&error.to_string()));
                self.fail::<E>((line, SnapshotCause::Object { object, problem }))
            })?;
            self.facts.push(facts);
        }
        self.check_count(0)
    }

    fn fail<E: de::Error>(&mut self, fault: LocatedError) -> E {
        self.fault = Some(fault);
        E::custom("stopped at a fault")
    }
}

/// The YAML parser reads a stream of documents only into owned values.
impl<'de> Deserialize<'de> for Document {
    fn deserialize<D: Deserializer<'de>>(parser: D) -> Result<Self, D::Error> {
        let mut document = Self::default();
        match (DocumentReader {
            format: Yaml,
            document: &mut document,
        })
        .deserialize(parser)
        {
            Err(error) if document.fault.is_none() => Err(error),
            _ => Ok(document),
        }
    }
}

pub struct DocumentReader<'a, F> {
    pub format: F,
    pub document: &'a mut Document,
}

impl<'de, F: LimitedFormat> DeserializeSeed<'de> for DocumentReader<'_, F> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<(), D::Error> {
        parser.deserialize_any(self)
    }
}

impl<'de, F: LimitedFormat> Visitor<'de> for DocumentReader<'_, F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Kubernetes objects")
    }

    // The default would quote the whole text.
    fn visit_str<E: de::Error>(self, text: &str) -> Result<(), E> {
        let start: String = text.chars().take(30).collect();
        Err(E::custom(format!(
            "found the text {start:?}, not Kubernetes objects; give kubectl `-o json` or `-o yaml`"
        )))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut array: A) -> Result<(), A::Error> {
        while array
            .next_element_seed(DocumentReader {
                format: self.format,
                document: self.document,
            })?
            .is_some()
        {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let Self { format, document } = self;
        let (line, mut fields, mut without_kind) = (format.line(), Map::new(), None);
        let mut budget = ValueBudget::new(MAX_OBJECT_VALUES);
        while let Some(key) = map.next_key::<String>()? {
            budget.count_one::<A::Error>()?;
            if key == "items" {
                let implied = TypeMeta::of_items(&fields);
                without_kind = Some(map.next_value_seed(Items {
                    format,
                    document,
                    implied,
                })?);
            } else {
                fields.insert(key, map.next_value_seed(ValueReader(&mut budget))?);
            }
        }
        let Some(without_kind) = without_kind else {
            if fields.contains_key("serverVersion") && !fields.contains_key("kind") {
                return document.add_facts(&fields, line);
            }
            return document.add(
                ValueItem {
                    value: Value::Object(fields),
                    line,
                }
                .record(None),
            );
        };
        document.add_facts(&fields, line)?;
        let implied = TypeMeta::of_items(&fields);
        for waiting in without_kind {
            let item = F::take_up(waiting).map_err(<A::Error as de::Error>::custom)?;
            document.add::<A::Error>(item.record(implied.as_ref()))?;
        }
        Ok(())
    }
}

/// Reads a list's items. It gives back those that have no kind while the list's own kind is still to come.
struct Items<'a, F> {
    format: F,
    document: &'a mut Document,
    implied: Option<TypeMeta>,
}

impl<'de, F: LimitedFormat> DeserializeSeed<'de> for Items<'_, F> {
    type Value = Vec<F::Waiting>;

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<Self::Value, D::Error> {
        parser.deserialize_any(self)
    }
}

impl<'de, F: LimitedFormat> Visitor<'de> for Items<'_, F> {
    type Value = Vec<F::Waiting>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of objects under `items`")
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(Vec::new())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
        let mut without_kind = Vec::new();
        while let Some(item) = self.format.next_item(&mut items)? {
            match item.record(self.implied.as_ref()) {
                Err((_, SnapshotCause::NoKind)) => {
                    without_kind.push(F::put_aside(item));
                    self.document.check_count::<A::Error>(without_kind.len())?;
                }
                record => self.document.add(record)?,
            }
        }
        Ok(without_kind)
    }
}
