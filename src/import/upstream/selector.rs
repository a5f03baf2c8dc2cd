//! Label selectors: read from their one-line form, and joined.

use crate::{
    api::{LabelOperator, LabelRequirement, LabelSelector},
    import::{
        fault::{FaultCause, InvalidFile, shorten},
        yaml::YamlNode,
    },
};

pub fn parse(node: Option<&YamlNode>) -> Result<LabelSelector, InvalidFile> {
    let Some((node, text)) = node.and_then(|node| Some((node, node.text()?))) else {
        return Ok(LabelSelector::default());
    };
    parse_selector(text).map_err(|part| node.refuse(FaultCause::Selector(shorten(part))))
}

/// Reads a selector such as `a=b,c in (d,e),!f`. It fails with the part that is no requirement.
pub fn parse_selector(text: &str) -> Result<LabelSelector, &str> {
    let mut selector = LabelSelector::default();
    let mut in_set = false;
    let ends_a_requirement = |character| {
        in_set = character == '(' || (in_set && character != ')');
        character == ',' && !in_set
    };
    for part in text.trim().split_terminator(ends_a_requirement).map(str::trim) {
        let requirement = requirement(part).ok_or(part)?;
        match (requirement.operator, requirement.values.as_slice()) {
            (LabelOperator::In, [value]) => require(&mut selector, requirement.key, value.clone()),
            _ => selector.match_expressions.push(requirement),
        }
    }
    Ok(selector)
}

/// The selector that matches what both match.
pub fn both(mut first: LabelSelector, second: LabelSelector) -> LabelSelector {
    second
        .match_labels
        .into_iter()
        .for_each(|(key, value)| require(&mut first, key, value));
    for requirement in second.match_expressions {
        if !first.match_expressions.contains(&requirement) {
            first.match_expressions.push(requirement);
        }
    }
    first
}

/// A second value for a key must not replace the first: together they match nothing.
fn require(selector: &mut LabelSelector, key: String, value: String) {
    if *selector
        .match_labels
        .entry(key.clone())
        .or_insert_with(|| value.clone())
        != value
    {
        selector.match_expressions.push(LabelRequirement {
            key,
            operator: LabelOperator::In,
            values: vec![value],
        });
    }
}

fn requirement(text: &str) -> Option<LabelRequirement> {
    let (key, operator, values) = if let Some((head, set)) = text.split_once('(') {
        let (key, word) = head.trim().rsplit_once(char::is_whitespace)?;
        let operator = match word {
            "in" => LabelOperator::In,
            "notin" => LabelOperator::NotIn,
            _ => return None,
        };
        (key, operator, set.strip_suffix(')')?.split(',').collect())
    } else if let Some((key, value)) = text.split_once("!=") {
        (key, LabelOperator::NotIn, vec![value])
    } else if let Some((key, value)) = text.split_once("==").or(text.split_once('=')) {
        (key, LabelOperator::In, vec![value])
    } else if let Some(key) = text.strip_prefix('!') {
        (key, LabelOperator::DoesNotExist, Vec::new())
    } else {
        (text, LabelOperator::Exists, Vec::new())
    };
    let key = key.trim().to_owned();
    let values: Vec<String> = values.into_iter().map(|value| value.trim().to_owned()).collect();
    let is_label = |text: &str| {
        text.chars()
            .all(|character| character.is_ascii_alphanumeric() || "-_.".contains(character))
    };
    let valid =
        key.splitn(2, '/').all(|part| !part.is_empty() && is_label(part)) && values.iter().all(|value| is_label(value));
    valid.then_some(LabelRequirement { key, operator, values })
}
