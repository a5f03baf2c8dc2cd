//! Snapshot files: what `reseat snapshot` writes, and what `kubectl get -o json` or `-o yaml` prints.
//!
//! A dump can be gigabytes, so it is streamed, and only one item's text is held at a time.

mod document;
mod item;
mod limited_item;
mod limited_reader;
mod limited_value;
#[cfg(test)]
mod tests;
mod warnings;
mod yaml_limits;

use std::{
    cell::Cell,
    collections::BTreeSet,
    io::{self, BufRead, BufReader, Read},
};

use chrono::{DateTime, Utc};
use serde::de::DeserializeSeed;
use serde_saphyr::{MessageFormatter, Spanned, UserMessageFormatter};

use crate::{
    cluster::{Cluster, Object, Usage, wire},
    text,
};
pub use document::ServerFacts;
use document::{Document, DocumentReader};
pub use item::UnreadableItem;
use item::{DecodedItem, Json};
use limited_reader::LimitedReader;
pub use limited_value::MAX_OBJECT_VALUES;
use limited_value::{LimitedValue, ValueBudget, ValueReader};

/// kubectl's JSON for 5,000 nodes and 150,000 pods comes to about 3 GiB.
const MAX_GIB: u64 = 8;
const MAX_DEPTH: usize = 100;
/// An entry takes far more memory than its text. kubectl writes 15 bytes or more for each, so a file that averages less
/// than this is no dump.
const MIN_ENTRY_BYTES: u64 = 8;
/// So many entries may be of any size.
const FREE_ENTRIES: u64 = 500_000;
const MAX_OBJECTS: usize = 2_000_000;
const MAX_NODES: usize = 100_000;
/// The keys and values of a file that is held in memory as a whole.
const MAX_FILE_VALUES: usize = 3_000_000;
/// The kind of an `UnreadableItem`.
pub const UNREADABLE_KIND: &str = "UnreadableObject";

/// A cluster as a file describes it.
#[derive(Debug, Default)]
pub struct Snapshot {
    pub cluster: Cluster,
    pub usage: Usage,
    taken: Option<DateTime<Utc>>,
    objects: usize,
    holds_known_kind: bool,
    other_kinds: BTreeSet<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("{line}: {cause}")]
pub struct SnapshotError {
    line: usize,
    cause: SnapshotCause,
}

#[derive(Debug, thiserror::Error)]
enum SnapshotCause {
    #[error("larger than the limit of {MAX_GIB} GiB")]
    TooLarge,
    #[error("nested deeper than the limit of {MAX_DEPTH} levels")]
    TooDeep,
    #[error(
        "too many tiny values: past the limit of {FREE_ENTRIES} entries, and one more for every {MIN_ENTRY_BYTES} bytes"
    )]
    TooDense,
    #[error("more than the limit of {0} keys and values")]
    TooManyValues(usize),
    #[error("one object is past the limit of {} MiB of YAML", yaml_limits::MAX_OBJECT_MIB)]
    YamlObjectTooLarge,
    #[error("more than the limit of {MAX_OBJECTS} objects")]
    TooManyObjects,
    #[error("more than the limit of {MAX_NODES} nodes")]
    TooManyNodes,
    #[error("too large or too deep; its YAML anchors and aliases are too many, or expand too far; give it as JSON")]
    TooManyAliases,
    #[error("not UTF-8 text; unpack the file if it is compressed, and save it as UTF-8")]
    NotText,
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error("{0}")]
    Syntax(String),
    #[error("{object} cannot be read: {problem}")]
    Object { object: String, problem: String },
    #[error("this is not a Kubernetes object: it has no kind")]
    NoKind,
    #[error("a list inside a list is not read; put each list in a document of its own")]
    NestedList,
    #[error(
        "text follows the JSON, as the pods' logs do in `kubectl cluster-info dump`. That dump also lacks \
         PodDisruptionBudgets, StatefulSets and volumes, so use `reseat snapshot > cluster.json`"
    )]
    TextAfterJson,
    #[error(
        "the key {0} comes twice, as when one `-o yaml` output is appended to another; put a line `---` between the two"
    )]
    JoinedYaml(String),
    #[error("the file is empty")]
    Empty,
    #[error("the file contains no node, pod or other kind that planning reads, only {0}")]
    OnlyOtherKinds(String),
}

impl SnapshotCause {
    fn at(self, line: usize) -> SnapshotError {
        SnapshotError {
            line: line.max(1),
            cause: self,
        }
    }
}

impl Snapshot {
    /// `length` is the file's size, if that is known, so that one past the limit is refused unread.
    pub fn read(bytes: impl Read, length: Option<u64>) -> Result<Self, SnapshotError> {
        if length.is_some_and(|length| length > MAX_GIB << 30) {
            return Err(SnapshotCause::TooLarge.at(1));
        }
        let mut text = BufReader::with_capacity(1 << 16, text::utf8(bytes));
        let start = text.fill_buf().map_err(|error| SnapshotCause::Io(error).at(1))?;
        // JSON is YAML too, but its own parser is many times faster.
        let is_json = looks_like_json(start);
        let mut buffered = Vec::new();
        let length = if is_json || length.is_some() {
            length
        } else {
            yaml_limits::read_ahead(&mut text, &mut buffered).map_err(|error| SnapshotCause::Io(error).at(1))?
        };
        let (line, mut snapshot) = (Cell::new(1), Self::default());
        let mut reader = LimitedReader::new(buffered.as_slice().chain(text), is_json, &line);
        let documents = if is_json {
            snapshot.read_json(&mut reader, &line)
        } else {
            snapshot.read_yaml(&mut reader, length, &line)
        };
        if let Some(refusal) = reader.into_refusal() {
            return Err(refusal);
        }
        if documents? == 0 {
            return Err(SnapshotCause::Empty.at(1));
        }
        if !snapshot.holds_known_kind && !snapshot.other_kinds.is_empty() {
            return Err(SnapshotCause::OnlyOtherKinds(snapshot.other_kinds()).at(1));
        }
        Ok(snapshot)
    }

    /// When the file was made, as far as it tells: the time that it records, or else that of its newest node metrics.
    pub fn time(&self) -> Option<DateTime<Utc>> {
        self.taken
            .or_else(|| self.usage.nodes.values().filter_map(|sample| sample.taken).max())
    }

    fn other_kinds(&self) -> String {
        const NAMED: usize = 8;
        let named = self.other_kinds.iter().take(NAMED).map(String::as_str);
        named
            .chain((self.other_kinds.len() > NAMED).then_some("..."))
            .collect::<Vec<_>>()
            .join(", ")
    }

    fn read_json(&mut self, text: impl Read, line: &Cell<usize>) -> Result<usize, SnapshotError> {
        let mut parser = serde_json::Deserializer::from_reader(BufReader::new(text));
        let mut documents = 0;
        while parser.end().is_err() {
            let mut document = Document::default();
            let parsed = DocumentReader {
                format: Json { line },
                document: &mut document,
            }
            .deserialize(&mut parser);
            let is_unread = document.records.is_empty();
            self.add_document(document, line.get())?;
            let starts_with_text = |error: &serde_json::Error| documents > 0 && is_unread && error.column() <= 2;
            parsed.map_err(|error| {
                let cause = match (error.is_syntax(), wire::without_position(&error)) {
                    (true, _) if starts_with_text(&error) => SnapshotCause::TextAfterJson,
                    (true, cause) => SnapshotCause::Syntax(format!("not valid JSON: {cause}")),
                    (false, cause) => SnapshotCause::Syntax(cause),
                };
                cause.at(error.line())
            })?;
            documents += 1;
        }
        Ok(documents)
    }

    fn read_yaml(&mut self, text: impl Read, length: Option<u64>, line: &Cell<usize>) -> Result<usize, SnapshotError> {
        let options = yaml_limits::options(length, usize::MAX);
        let mut text = yaml_limits::ObjectLimit::new(text);
        let mut parser = serde_saphyr::read_with_options::<_, Spanned<Document>>(&mut text, options);
        let documents = parser.try_fold(0, |documents, parsed| {
            let document = parsed.map_err(|error| yaml_error(&error, line.get()))?;
            yaml_limits::begin_object();
            self.add_document(document.value, document.referenced.line() as usize)?;
            Ok(documents + 1)
        });
        drop(parser);
        match text.is_exceeded {
            true => Err(SnapshotCause::YamlObjectTooLarge.at(line.get())),
            false => documents,
        }
    }

    /// `line` is reported for an error that has no line of its own.
    fn add_document(&mut self, document: Document, line: usize) -> Result<(), SnapshotError> {
        if let Some((own_line, cause)) = document.fault {
            return Err(cause.at(own_line.unwrap_or(line)));
        }
        self.objects += document.records.len();
        if self.objects > MAX_OBJECTS {
            return Err(SnapshotCause::TooManyObjects.at(line));
        }
        for facts in document.facts {
            self.taken = self.taken.max(facts.taken_at);
            (facts.server_version.and_then(|own| own.get()).into_iter())
                .for_each(|version| self.cluster.set_version(version));
            let unlisted = facts
                .unlisted
                .into_iter()
                .filter_map(|(kind, cause)| Some((kind.parse().ok()?, cause)));
            unlisted.for_each(|(kind, cause)| self.cluster.set_unlisted(kind, Some(cause)));
        }
        // Before they are sorted into the cluster, which takes long for so many.
        let nodes = document
            .records
            .iter()
            .filter(|record| matches!(record, DecodedItem::Object(Object::Node(_))));
        if self.cluster.nodes().len() + nodes.count() > MAX_NODES {
            return Err(SnapshotCause::TooManyNodes.at(line));
        }
        for record in document.records {
            self.holds_known_kind |= !matches!(record, DecodedItem::Other(_));
            match record {
                DecodedItem::Object(object) => self.cluster.insert(object),
                DecodedItem::NodeMetrics(metrics) => metrics.record_node(&mut self.usage),
                DecodedItem::PodMetrics(metrics) => metrics.record_pod(&mut self.usage),
                DecodedItem::Other(kind) => drop(self.other_kinds.insert(kind)),
            }
        }
        Ok(())
    }
}

fn looks_like_json(start: &[u8]) -> bool {
    matches!(start.trim_ascii_start().first(), Some(b'{' | b'['))
}

/// The documents of another file that kubectl or jq wrote, within the same limits on nesting, aliases and tiny values.
pub fn documents(text: &str) -> Result<Vec<serde_json::Value>, SnapshotError> {
    let line = Cell::new(1);
    let mut reader = LimitedReader::new(text.as_bytes(), looks_like_json(text.as_bytes()), &line);
    let scanned = io::copy(&mut reader, &mut io::sink());
    if let Some(refusal) = reader.into_refusal() {
        return Err(refusal);
    }
    scanned.map_err(|error| SnapshotCause::Io(error).at(line.get()))?;

    // jq prints one JSON value after another, which is not YAML.
    let mut budget = ValueBudget::new(MAX_FILE_VALUES);
    match json_documents(text, &mut budget) {
        Ok(values) => return Ok(values),
        Err(error) if budget.is_exceeded() => {
            return Err(SnapshotCause::TooManyValues(MAX_FILE_VALUES).at(error.line()));
        }
        Err(_) => {}
    }
    let options = yaml_limits::options(Some(text.len() as u64), MAX_FILE_VALUES);
    let values: Vec<LimitedValue<MAX_FILE_VALUES>> =
        serde_saphyr::from_multiple_with_options(text, options).map_err(|error| yaml_error(&error, 1))?;
    Ok(values.into_iter().map(|value| value.0).collect())
}

fn json_documents(text: &str, budget: &mut ValueBudget) -> serde_json::Result<Vec<serde_json::Value>> {
    // A parser of a `str` would count the lines from the start each time that `end` finds another document.
    let (mut parser, mut values) = (serde_json::Deserializer::from_reader(text.as_bytes()), Vec::new());
    while parser.end().is_err() {
        values.push(ValueReader(&mut *budget).deserialize(&mut parser)?);
    }
    Ok(values)
}

/// `reached` is the last line that was read, for an error that has no place of its own.
fn yaml_error(error: &serde_saphyr::Error, reached: usize) -> SnapshotError {
    yaml_cause(error).at(error.location().map_or(reached, |location| location.line() as usize))
}

fn yaml_cause(error: &serde_saphyr::Error) -> SnapshotCause {
    use serde_saphyr::{Error, budget::BudgetBreach::*};
    match error {
        Error::AliasError { error, .. } => yaml_cause(error),
        Error::AliasReplayLimitExceeded { .. } => SnapshotCause::TooManyAliases,
        Error::Budget {
            breach: Depth { .. }, ..
        } => SnapshotCause::TooDeep,
        Error::Budget {
            breach: Nodes { .. }, ..
        } => SnapshotCause::TooManyValues(MAX_FILE_VALUES),
        Error::Budget {
            breach:
                Aliases { .. }
                | Anchors { .. }
                | MergeKeys { .. }
                | RecordedAnchorEvents { .. }
                | RecordedAnchorBytes { .. }
                | ScalarBytes { .. },
            ..
        } => SnapshotCause::TooManyAliases,
        Error::DuplicateMappingKey {
            key: Some(key),
            location,
        } if location.column() == 1 => SnapshotCause::JoinedYaml(wire::truncate(key)),
        // The scanner meets nested brackets before the budget does.
        Error::ExternalMessage { msg, .. } if msg.contains("recursion limit") => SnapshotCause::TooDeep,
        // The reader keeps the real errors of reading, so this one is about the encoding.
        Error::IOError { .. } => SnapshotCause::NotText,
        _ => SnapshotCause::Syntax(wire::truncate(&UserMessageFormatter.format_message(error))),
    }
}
