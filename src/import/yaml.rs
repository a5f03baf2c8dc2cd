//! YAML or JSON as a tree in which every value knows its line and path.

use std::fmt;

use serde::{Deserialize, Deserializer, de};
use serde_json::{Number, Value};
use serde_saphyr::{MessageFormatter, Spanned, UserMessageFormatter};

use super::fault::{Cause, Location, PathSegment, Rejection, shorten};

const MAX_DEPTH: usize = 64;
const MAX_VALUES: usize = 500_000;
const MAX_DOCUMENTS: usize = 10_000;

#[derive(Clone, Debug, Default)]
pub struct Node {
    pub location: Location,
    pub content: Content,
}

#[derive(Clone, Debug, Default)]
pub enum Content {
    #[default]
    Null,
    Bool(bool),
    Number(Number),
    /// `first_line` is set if the text appears in the file line for line, as in a `|` block.
    Text {
        text: String,
        first_line: Option<usize>,
    },
    List(Vec<Node>),
    Map(Vec<(String, Node)>),
}

/// The documents of a file, without the empty ones.
pub fn parse(text: &str) -> Result<Vec<Node>, Rejection> {
    parse_at(text, &|line| line, &Location::root)
}

fn parse_at(
    text: &str,
    line_of: &dyn Fn(usize) -> usize,
    root: &dyn Fn(usize) -> Location,
) -> Result<Vec<Node>, Rejection> {
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_nodes: MAX_VALUES,
            max_documents: MAX_DOCUMENTS,
            enforce_alias_anchor_ratio: false,
        },
        emit_comments: false,
        with_snippet: false,
    };
    let documents: Vec<Spanned<Raw>> = serde_saphyr::from_multiple_with_options(text, options).map_err(|error| {
        let line = error.location().map_or(1, |location| location.line() as usize);
        // The parser may fail only on the line after a no-break space.
        let mut nearby = (1..).zip(text.lines()).take(line).skip(line.saturating_sub(2));
        match nearby.find(|(_, text)| text.contains(":\u{a0}") || text.starts_with('\u{a0}')) {
            Some((line, _)) => root(line_of(line)).refuse(Cause::NoBreakSpace),
            None => root(line_of(line)).refuse(cause(&error)),
        }
    })?;
    let source = Source {
        lines: text.lines().collect(),
        line_of,
    };
    let nodes = documents
        .into_iter()
        .map(|raw| source.node(root(source.line(&raw)), raw));
    Ok(nodes.filter(|node| !node.is_null()).collect())
}

fn cause(error: &serde_saphyr::Error) -> Cause {
    match error {
        serde_saphyr::Error::AliasError { error, .. } => cause(error),
        serde_saphyr::Error::Budget { .. } | serde_saphyr::Error::AliasReplayLimitExceeded { .. } => Cause::PastLimits(
            format!("{MAX_DEPTH} levels, {MAX_VALUES} values and {MAX_DOCUMENTS} documents"),
        ),
        _ => Cause::Syntax(UserMessageFormatter.format_message(error).chars().take(300).collect()),
    }
}

impl Node {
    pub fn new(location: &Location, content: Content) -> Self {
        Self {
            location: location.clone(),
            content,
        }
    }

    pub fn of_text(location: &Location, text: &str) -> Self {
        Self::new(
            location,
            Content::Text {
                text: text.to_owned(),
                first_line: None,
            },
        )
    }

    /// The documents inside a string, as a ConfigMap holds them.
    pub fn embedded(&self) -> Result<Vec<Node>, Rejection> {
        let Content::Text { text, first_line } = &self.content else {
            return Ok(vec![self.clone()]);
        };
        let line_of = |line: usize| first_line.map_or(self.location.line(), |first| first + line.saturating_sub(1));
        parse_at(text, &line_of, &Location::root)
    }

    pub fn is_null(&self) -> bool {
        matches!(self.content, Content::Null)
    }

    pub fn text(&self) -> Option<&str> {
        if let Content::Text { text, .. } = &self.content {
            Some(text)
        } else {
            None
        }
    }

    /// A string, number or boolean as text.
    pub fn scalar(&self) -> Option<String> {
        match &self.content {
            Content::Bool(value) => Some(value.to_string()),
            Content::Number(number) => Some(number.to_string()),
            _ => self.text().map(str::to_owned),
        }
    }

    pub fn items(&self) -> &[Node] {
        if let Content::List(items) = &self.content {
            items
        } else {
            &[]
        }
    }

    pub fn entries(&self) -> &[(String, Node)] {
        if let Content::Map(entries) = &self.content {
            entries
        } else {
            &[]
        }
    }

    /// The value of a key in any letter case, even if it is null.
    pub fn entry(&self, key: &str) -> Option<&Node> {
        self.entries()
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(key))
            .map(|(_, value)| value)
    }

    /// The value at a dotted path of keys, unless it is null.
    pub fn at(&self, path: &str) -> Option<&Node> {
        path.split('.')
            .try_fold(self, |node, key| node.entry(key))
            .filter(|node| !node.is_null())
    }

    pub fn text_at(&self, path: &str) -> Option<&str> {
        self.at(path)?.text()
    }

    pub fn items_at(&self, path: &str) -> &[Node] {
        self.at(path).map_or(&[], Node::items)
    }

    pub fn is_kind(&self, kind: &str) -> bool {
        self.text_at("kind").is_some_and(|own| own.eq_ignore_ascii_case(kind))
    }

    /// The deepest value on the way down these keys and indices.
    pub fn closest<'a>(&self, steps: impl IntoIterator<Item = &'a str>) -> &Node {
        let mut node = self;
        for step in steps {
            match node
                .entry(step)
                .or_else(|| node.items().get(step.parse::<usize>().ok()?))
            {
                Some(child) => node = child,
                None => break,
            }
        }
        node
    }

    /// The location of a dotted path, or of as much of it as is there.
    pub fn location_of(&self, path: &str) -> &Location {
        &self
            .closest(path.split(['.', '[', ']']).filter(|step| !step.is_empty()))
            .location
    }

    /// A copy of a map with only the keys that pass.
    pub fn filtered(&self, keep: impl Fn(&str) -> bool) -> Node {
        Node::new(
            &self.location,
            Content::Map(self.entries().iter().filter(|(key, _)| keep(key)).cloned().collect()),
        )
    }

    /// The value of a key, made null if it was absent. Anything but a map is replaced by one.
    pub fn slot(&mut self, key: &str) -> &mut Node {
        let location = self
            .location
            .child(PathSegment::Key(key.to_owned()), self.location.line());
        match self.content {
            Content::Map(ref mut entries) => {
                let index = entries
                    .iter()
                    .position(|(name, _)| name.eq_ignore_ascii_case(key))
                    .unwrap_or_else(|| {
                        entries.push((key.to_owned(), Node::new(&location, Content::Null)));
                        entries.len() - 1
                    });
                &mut entries[index].1
            }
            _ => {
                self.content = Content::Map(Vec::new());
                self.slot(key)
            }
        }
    }

    /// This value over another, as Helm merges them: maps key by key; anything else, null too, replaces.
    pub fn over(&self, base: &Node) -> Node {
        let (Content::Map(own), Content::Map(inherited)) = (&self.content, &base.content) else {
            return self.clone();
        };
        let merged = own.iter().map(|(key, value)| {
            (
                key.clone(),
                base.entry(key).map_or(value.clone(), |under| value.over(under)),
            )
        });
        let kept = inherited.iter().filter(|(key, _)| self.entry(key).is_none()).cloned();
        Node::new(&self.location, Content::Map(merged.chain(kept).collect()))
    }

    pub fn to_json(&self) -> Value {
        match &self.content {
            Content::Null => Value::Null,
            Content::Bool(value) => (*value).into(),
            Content::Number(number) => number.clone().into(),
            Content::Text { text, .. } => text.as_str().into(),
            Content::List(items) => items.iter().map(Node::to_json).collect(),
            Content::Map(entries) => entries
                .iter()
                .map(|(key, value)| (key.clone(), value.to_json()))
                .collect(),
        }
    }

    /// A value that is in no file. Its errors are reported at the line of `location`.
    pub fn from_json(location: &Location, value: &Value) -> Node {
        let child = |step, value| Node::from_json(&location.child(step, location.line()), value);
        let content = match value {
            Value::Null => Content::Null,
            Value::Bool(value) => Content::Bool(*value),
            Value::Number(number) => Content::Number(number.clone()),
            Value::String(text) => return Node::of_text(location, text),
            Value::Array(items) => Content::List(
                items
                    .iter()
                    .enumerate()
                    .map(|(index, item)| child(PathSegment::Index(index), item))
                    .collect(),
            ),
            Value::Object(fields) => Content::Map(
                fields
                    .iter()
                    .map(|(key, field)| (key.clone(), child(PathSegment::Key(key.clone()), field)))
                    .collect(),
            ),
        };
        Node::new(location, content)
    }

    /// The value in a few words, for a message.
    pub fn describe(&self) -> String {
        match &self.content {
            Content::List(_) => "a list".into(),
            Content::Map(_) => "a map".into(),
            Content::Text { text, .. } => format!("{:?}", shorten(text)),
            _ => self.scalar().unwrap_or("null".into()),
        }
    }

    pub fn refuse(&self, cause: Cause) -> Rejection {
        self.location.refuse(cause)
    }
}

/// A number, whole if it can be: Kubernetes' YAML reader takes `5.0` for an integer too.
pub fn number(value: f64) -> Option<Content> {
    let whole = value.fract() == 0.0 && value.abs() < 2e15;
    if whole {
        Some(Number::from(value as i64))
    } else {
        Number::from_f64(value)
    }
    .map(Content::Number)
}

/// The text that is being parsed, and how its lines lie in the file.
struct Source<'a> {
    lines: Vec<&'a str>,
    line_of: &'a dyn Fn(usize) -> usize,
}

impl Source<'_> {
    fn line<T>(&self, value: &Spanned<T>) -> usize {
        (self.line_of)(value.defined.line() as usize)
    }

    fn node(&self, location: Location, raw: Spanned<Raw>) -> Node {
        let own_line = raw.defined.line() as usize;
        let content = match raw.value {
            Raw::Scalar(content) => content,
            Raw::Text(text) => Content::Text {
                first_line: self.first_line(&text, own_line),
                text,
            },
            Raw::List(items) => {
                let item = |(index, item)| self.node(location.child(PathSegment::Index(index), self.line(&item)), item);
                Content::List(items.into_iter().enumerate().map(item).collect())
            }
            Raw::Map(entries) => {
                let entry = |(key, value): (Spanned<String>, _)| {
                    let location = location.child(PathSegment::Key(key.value.clone()), self.line(&key));
                    (key.value, self.node(location, value))
                };
                Content::Map(entries.into_iter().map(entry).collect())
            }
        };
        Node { location, content }
    }

    /// The parser places a block at its first line that is not blank.
    fn first_line(&self, text: &str, line: usize) -> Option<usize> {
        let (blank_lines, first) = text.lines().enumerate().find(|(_, line)| !line.trim().is_empty())?;
        let in_file = self.lines.get(line.checked_sub(1)?)?;
        (in_file.trim() == first.trim()).then(|| (self.line_of)(line.saturating_sub(blank_lines)))
    }
}

enum Raw {
    Scalar(Content),
    Text(String),
    List(Vec<Spanned<Raw>>),
    Map(Vec<(Spanned<String>, Spanned<Raw>)>),
}

impl<'de> Deserialize<'de> for Raw {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(RawVisitor)
    }
}

struct RawVisitor;

impl<'de> de::Visitor<'de> for RawVisitor {
    type Value = Raw;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a plain YAML value")
    }

    fn visit_unit<E>(self) -> Result<Raw, E> {
        Ok(Raw::Scalar(Content::Null))
    }

    fn visit_none<E>(self) -> Result<Raw, E> {
        Ok(Raw::Scalar(Content::Null))
    }

    fn visit_bool<E>(self, value: bool) -> Result<Raw, E> {
        Ok(Raw::Scalar(Content::Bool(value)))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Raw, E> {
        Ok(Raw::Scalar(Content::Number(value.into())))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Raw, E> {
        Ok(Raw::Scalar(Content::Number(value.into())))
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<Raw, E> {
        number(value)
            .map(Raw::Scalar)
            .ok_or_else(|| E::custom("a number must be finite"))
    }

    fn visit_str<E>(self, text: &str) -> Result<Raw, E> {
        Ok(Raw::Text(text.to_owned()))
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut items: A) -> Result<Raw, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose())
            .collect::<Result<_, _>>()
            .map(Raw::List)
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut entries: A) -> Result<Raw, A::Error> {
        std::iter::from_fn(|| entries.next_entry().transpose())
            .collect::<Result<_, _>>()
            .map(Raw::Map)
    }
}
