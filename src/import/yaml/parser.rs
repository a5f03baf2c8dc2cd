//! Parses text into the tree, and says why a text is no YAML.

use std::fmt;

use serde::{Deserialize, Deserializer, de};
use serde_saphyr::{MessageFormatter, Spanned, UserMessageFormatter};

use super::{Content, YamlNode, number};
use crate::import::fault::{FaultCause, InvalidFile, Location, PathSegment, RenderCommand, shorten};

const MAX_DEPTH: usize = 64;
const MAX_VALUES: usize = 500_000;
/// For a file inside a string. A file may hold several, which are in memory together.
pub const MAX_EMBEDDED_VALUES: usize = 100_000;
const MAX_DOCUMENTS: usize = 10_000;

/// The documents of a file, without the empty ones.
pub fn parse(text: &str) -> Result<Vec<YamlNode>, InvalidFile> {
    // Parts of a Terraform file can pass for YAML, so it is told apart first.
    let opens_a_block = |line: &str| {
        (line.starts_with("resource \"") || line.starts_with("module \"")) && line.trim_end().ends_with('{')
    };
    if let Some((line, _)) = (1..).zip(text.lines()).find(|(_, line)| opens_a_block(line)) {
        let why = "Terraform, with its helm_release and set blocks, is not read";
        return Err(Location::root(line).refuse(RenderCommand::Helm.because(why)));
    }
    parse_at(text, MAX_VALUES, &|line| line, &Location::root)
}

pub fn parse_at(
    text: &str,
    max_values: usize,
    line_of: &dyn Fn(usize) -> usize,
    root: &dyn Fn(usize) -> Location,
) -> Result<Vec<YamlNode>, InvalidFile> {
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_nodes: max_values,
            max_documents: MAX_DOCUMENTS,
            enforce_alias_anchor_ratio: false,
        },
        emit_comments: false,
        with_snippet: false,
    };
    let documents: Vec<Spanned<RawYaml>> =
        serde_saphyr::from_multiple_with_options(text, options).map_err(|error| {
            let line = error.location().map_or(1, |location| location.line() as usize);
            // The parser may fail only on the line after a no-break space.
            let mut nearby = (1..).zip(text.lines()).take(line).skip(line.saturating_sub(2));
            let no_break_space = nearby
                .clone()
                .find(|(_, text)| text.contains(":\u{a0}") || text.starts_with('\u{a0}'))
                .map(|(line, _)| (line, FaultCause::NoBreakSpace));
            let (line, cause) = no_break_space
                .or_else(|| nearby.find_map(|(line, content)| Some((line, template_action(content, text)?))))
                .unwrap_or_else(|| (line, cause(&error, max_values)));
            root(line_of(line)).refuse(cause)
        })?;
    let source = SourceText {
        lines: text.lines().collect(),
        line_of,
    };
    let nodes = documents
        .into_iter()
        .map(|raw| source.node(root(source.line(&raw)), raw));
    Ok(nodes.filter(|node| !node.is_null()).collect())
}

/// A line of a Go or Jinja template is no YAML until it is rendered.
fn template_action(line: &str, file: &str) -> Option<FaultCause> {
    let start = line.find("{{").or(line.find("{%"))?;
    let why = format!("the template {} awaits substitution", shorten(line[start..].trim_end()));
    let is_helmfile = file.lines().any(|line| line.trim_end() == "releases:");
    Some(
        if is_helmfile {
            RenderCommand::Helmfile
        } else {
            RenderCommand::Installed
        }
        .because(why),
    )
}

fn cause(error: &serde_saphyr::Error, max_values: usize) -> FaultCause {
    match error {
        serde_saphyr::Error::AliasError { error, .. } => cause(error, max_values),
        serde_saphyr::Error::Budget { .. } | serde_saphyr::Error::AliasReplayLimitExceeded { .. } => {
            FaultCause::PastLimits(format!(
                "{MAX_DEPTH} levels, {max_values} values and {MAX_DOCUMENTS} documents"
            ))
        }
        _ => FaultCause::Syntax(UserMessageFormatter.format_message(error).chars().take(300).collect()),
    }
}

/// The text that is being parsed, and how its lines lie in the file.
struct SourceText<'a> {
    lines: Vec<&'a str>,
    line_of: &'a dyn Fn(usize) -> usize,
}

impl SourceText<'_> {
    fn line<T>(&self, value: &Spanned<T>) -> usize {
        (self.line_of)(value.defined.line() as usize)
    }

    fn node(&self, location: Location, raw: Spanned<RawYaml>) -> YamlNode {
        let own_line = raw.defined.line() as usize;
        let content = match raw.value {
            RawYaml::Scalar(content) => content,
            RawYaml::Text(text) => Content::Text {
                first_line: self.first_line(&text, own_line),
                text,
            },
            RawYaml::List(items) => {
                let item = |(index, item)| self.node(location.child(PathSegment::Index(index), self.line(&item)), item);
                Content::List(items.into_iter().enumerate().map(item).collect())
            }
            RawYaml::Map(entries) => {
                let entry = |(key, value): (Spanned<String>, _)| {
                    let location = location.child(PathSegment::Key(key.value.clone()), self.line(&key));
                    (key.value, self.node(location, value))
                };
                Content::Map(entries.into_iter().map(entry).collect())
            }
        };
        YamlNode { location, content }
    }

    /// The parser places a block at its first line that is not blank.
    fn first_line(&self, text: &str, line: usize) -> Option<usize> {
        let (blank_lines, first) = text.lines().enumerate().find(|(_, line)| !line.trim().is_empty())?;
        let in_file = self.lines.get(line.checked_sub(1)?)?;
        (in_file.trim() == first.trim()).then(|| (self.line_of)(line.saturating_sub(blank_lines)))
    }
}

enum RawYaml {
    Scalar(Content),
    Text(String),
    List(Vec<Spanned<RawYaml>>),
    Map(Vec<(Spanned<String>, Spanned<RawYaml>)>),
}

impl<'de> Deserialize<'de> for RawYaml {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(RawVisitor)
    }
}

struct RawVisitor;

impl<'de> de::Visitor<'de> for RawVisitor {
    type Value = RawYaml;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a plain YAML value")
    }

    fn visit_unit<E>(self) -> Result<RawYaml, E> {
        Ok(RawYaml::Scalar(Content::Null))
    }

    fn visit_none<E>(self) -> Result<RawYaml, E> {
        Ok(RawYaml::Scalar(Content::Null))
    }

    fn visit_bool<E>(self, value: bool) -> Result<RawYaml, E> {
        Ok(RawYaml::Scalar(Content::Bool(value)))
    }

    fn visit_i64<E>(self, value: i64) -> Result<RawYaml, E> {
        Ok(RawYaml::Scalar(Content::Number(value.into())))
    }

    fn visit_u64<E>(self, value: u64) -> Result<RawYaml, E> {
        Ok(RawYaml::Scalar(Content::Number(value.into())))
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<RawYaml, E> {
        number(value)
            .map(RawYaml::Scalar)
            .ok_or_else(|| E::custom("a number must be finite"))
    }

    fn visit_str<E>(self, text: &str) -> Result<RawYaml, E> {
        Ok(RawYaml::Text(text.to_owned()))
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut items: A) -> Result<RawYaml, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose())
            .collect::<Result<_, _>>()
            .map(RawYaml::List)
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut entries: A) -> Result<RawYaml, A::Error> {
        std::iter::from_fn(|| entries.next_entry().transpose())
            .collect::<Result<_, _>>()
            .map(RawYaml::Map)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_inside_a_string_has_a_lower_limit() {
        let list = format!("[{}0]", "0,".repeat(MAX_EMBEDDED_VALUES));
        let error = YamlNode::of_text(&Location::root(1), &list).embedded().unwrap_err();
        assert!(error.faults[0].cause.to_string().contains("100000 values"), "{error:?}");
    }
}
