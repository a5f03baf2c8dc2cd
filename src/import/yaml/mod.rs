//! YAML or JSON as a tree in which every value knows its line and path.

mod parser;

pub use parser::parse;

use serde_json::{Number, Value};

use super::fault::{FaultCause, InvalidFile, Location, PathSegment, shorten};
use parser::{MAX_EMBEDDED_VALUES, parse_at};

#[derive(Clone, Debug, Default)]
pub struct YamlNode {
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
    List(Vec<YamlNode>),
    Map(Vec<(String, YamlNode)>),
}

impl YamlNode {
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
    pub fn embedded(&self) -> Result<Vec<YamlNode>, InvalidFile> {
        let Content::Text { text, first_line } = &self.content else {
            return Ok(vec![self.clone()]);
        };
        let line_of = |line: usize| first_line.map_or(self.location.line(), |first| first + line.saturating_sub(1));
        parse_at(text, MAX_EMBEDDED_VALUES, &line_of, &Location::root)
    }

    /// Replaces a text by a part of it that starts on its first line, so that its lines stay known.
    pub fn set_text(&mut self, part: &str) {
        if let Content::Text { text, .. } = &mut self.content {
            part.clone_into(text);
        }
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

    pub fn items(&self) -> &[YamlNode] {
        if let Content::List(items) = &self.content {
            items
        } else {
            &[]
        }
    }

    pub fn entries(&self) -> &[(String, YamlNode)] {
        if let Content::Map(entries) = &self.content {
            entries
        } else {
            &[]
        }
    }

    /// The value of a key in any letter case, even if it is null.
    pub fn entry(&self, key: &str) -> Option<&YamlNode> {
        self.entries()
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(key))
            .map(|(_, value)| value)
    }

    /// The value at a dotted path of keys, unless it is null.
    pub fn at(&self, path: &str) -> Option<&YamlNode> {
        path.split('.')
            .try_fold(self, |node, key| node.entry(key))
            .filter(|node| !node.is_null())
    }

    pub fn text_at(&self, path: &str) -> Option<&str> {
        self.at(path)?.text()
    }

    pub fn items_at(&self, path: &str) -> &[YamlNode] {
        self.at(path).map_or(&[], YamlNode::items)
    }

    pub fn is_kind(&self, kind: &str) -> bool {
        self.text_at("kind").is_some_and(|own| own.eq_ignore_ascii_case(kind))
    }

    /// Null, or a text, list or map with nothing in it.
    pub fn is_empty(&self) -> bool {
        match &self.content {
            Content::Null => true,
            Content::Bool(_) | Content::Number(_) => false,
            Content::Text { text, .. } => text.is_empty(),
            Content::List(items) => items.is_empty(),
            Content::Map(entries) => entries.is_empty(),
        }
    }

    /// Refuses anything but a map.
    pub fn require_map(&self) -> Result<&Self, InvalidFile> {
        match self.content {
            Content::Map(_) => Ok(self),
            _ => Err(self.refuse(FaultCause::Invalid(format!("must be a map, not {}", self.describe())))),
        }
    }

    /// The first value, at any depth, that passes the test along with its key. A list's items have no key.
    pub fn find(&self, test: &impl Fn(&str, &YamlNode) -> bool) -> Option<&YamlNode> {
        let entries = self.entries().iter().map(|(key, value)| (key.as_str(), value));
        entries
            .chain(self.items().iter().map(|item| ("", item)))
            .find_map(|(key, value)| {
                if test(key, value) {
                    Some(value)
                } else {
                    value.find(test)
                }
            })
    }

    /// Whether a key or a text, at any depth, holds the word.
    pub fn mentions(&self, word: &str) -> bool {
        let holds =
            |key: &str, value: &YamlNode| key.contains(word) || value.text().is_some_and(|text| text.contains(word));
        holds("", self) || self.find(&holds).is_some()
    }

    /// The deepest value on the way down these keys and indices.
    pub fn closest<'a>(&self, steps: impl IntoIterator<Item = &'a str>) -> &YamlNode {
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
    pub fn filtered(&self, keep: impl Fn(&str) -> bool) -> YamlNode {
        YamlNode::new(
            &self.location,
            Content::Map(self.entries().iter().filter(|(key, _)| keep(key)).cloned().collect()),
        )
    }

    /// The value of a key, made null if it was absent. Anything but a map is replaced by one.
    pub fn slot(&mut self, key: &str) -> &mut YamlNode {
        let location = self
            .location
            .child(PathSegment::Key(key.to_owned()), self.location.line());
        match self.content {
            Content::Map(ref mut entries) => {
                let index = entries
                    .iter()
                    .position(|(name, _)| name.eq_ignore_ascii_case(key))
                    .unwrap_or_else(|| {
                        entries.push((key.to_owned(), YamlNode::new(&location, Content::Null)));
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
    pub fn over(&self, base: &YamlNode) -> YamlNode {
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
        YamlNode::new(&self.location, Content::Map(merged.chain(kept).collect()))
    }

    pub fn to_json(&self) -> Value {
        match &self.content {
            Content::Null => Value::Null,
            Content::Bool(value) => (*value).into(),
            Content::Number(number) => number.clone().into(),
            Content::Text { text, .. } => text.as_str().into(),
            Content::List(items) => items.iter().map(YamlNode::to_json).collect(),
            Content::Map(entries) => entries
                .iter()
                .map(|(key, value)| (key.clone(), value.to_json()))
                .collect(),
        }
    }

    /// A value that is in no file. Its errors are reported at the line of `location`.
    pub fn from_json(location: &Location, value: &Value) -> YamlNode {
        let child = |step, value| YamlNode::from_json(&location.child(step, location.line()), value);
        let content = match value {
            Value::Null => Content::Null,
            Value::Bool(value) => Content::Bool(*value),
            Value::Number(number) => Content::Number(number.clone()),
            Value::String(text) => return YamlNode::of_text(location, text),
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
        YamlNode::new(location, content)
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

    pub fn refuse(&self, cause: FaultCause) -> InvalidFile {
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
