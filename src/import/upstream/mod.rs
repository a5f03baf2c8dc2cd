//! The policies of kubernetes-sigs/descheduler.
//!
//! `locate` finds the policy and how it was launched, `v1alpha1` and `v1alpha2` read it into a list of steps, and
//! `assemble` makes one short reseat policy of those.

mod assemble;
mod chart;
mod evictor;
mod launch;
mod locate;
mod plugins;
mod release;
mod selector;
mod utilization;
mod v1alpha1;
mod v1alpha2;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{
    Loaded,
    fault::{Cause, Location, Rejection, Warning, shorten},
    hint::{self, KeyIndex},
    schema_check::{self, ReadOptions},
    yaml::{Content, Node},
};
use crate::api::{LabelSelector, Limits};
use evictor::Evictor;
use plugins::Configured;

#[derive(Clone, Debug)]
pub struct Options {
    pub name: String,
    pub defaults: Defaults,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            name: "descheduler".into(),
            defaults: Defaults::Reseat,
        }
    }
}

/// Whose defaults apply to the settings that a policy omits: reseat's or upstream's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Defaults {
    Reseat,
    Literal,
}

/// An upstream policy of either version.
struct UpstreamPolicy {
    node_selector: LabelSelector,
    limits: Limits,
    /// In the order in which upstream runs them.
    steps: Vec<Step>,
}

/// One enabled plugin, with its profile's evictor.
struct Step {
    profile: String,
    evictor: Evictor,
    plugin: Configured,
    /// Where the plugin's arguments are in the file.
    location: Location,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Version {
    V1alpha1,
    V1alpha2,
}

impl Version {
    const ALL: [Self; 2] = [Self::V1alpha1, Self::V1alpha2];

    fn name(self) -> &'static str {
        match self {
            Self::V1alpha1 => "descheduler/v1alpha1",
            Self::V1alpha2 => "descheduler/v1alpha2",
        }
    }

    fn parse(node: &Node) -> Result<Self, Rejection> {
        let written = node.scalar().unwrap_or_else(|| node.describe());
        let known = Self::ALL
            .into_iter()
            .find(|version| version.name().eq_ignore_ascii_case(&written));
        known.ok_or_else(|| unknown_value(&node.location, &written, &Self::ALL.map(Self::name)))
    }

    /// For a policy without an `apiVersion`.
    fn by_keys(policy: &Node) -> Self {
        if policy.at("strategies").is_some() && policy.at("profiles").is_none() {
            Self::V1alpha1
        } else {
            Self::V1alpha2
        }
    }

    fn key_index(self) -> KeyIndex {
        match self {
            Self::V1alpha1 => v1alpha1::key_index(),
            Self::V1alpha2 => v1alpha2::key_index(),
        }
    }
}

/// Reads parts of one policy, and collects the warnings about them.
struct Reader {
    version: Version,
    warnings: Vec<Warning>,
}

impl Reader {
    /// A null stands for a map with nothing in it.
    fn conform(&mut self, node: &Node, schema: &Value) -> Result<Node, Rejection> {
        let version = self.version;
        let options = ReadOptions {
            lenient: true,
            key_index: &|| version.key_index(),
            wider: &Value::Null,
        };
        let empty = Node::new(&node.location, Content::Map(Vec::new()));
        schema_check::conform(
            if node.is_null() { &empty } else { node },
            schema,
            &options,
            &mut self.warnings,
        )
    }

    fn read<T: JsonSchema + DeserializeOwned>(&mut self, node: &Node) -> Result<T, Rejection> {
        schema_check::decode(&self.conform(node, &schema_check::schema_of::<T>())?)
    }

    fn warn(&mut self, location: &Location, message: impl Into<String>) {
        self.warnings.push(location.warn(message));
    }
}

/// The one upstream policy among the documents, if there is one.
pub fn convert(documents: &[Node], options: &Options) -> Result<Option<Loaded>, Rejection> {
    let Some(found) = locate::find(documents)? else {
        return Ok(None);
    };
    let mut reader = Reader {
        version: found.version,
        warnings: found.warnings,
    };
    let policy = without_other_version(&mut reader, &found.policy, found.version_key)?;
    let upstream = match found.version {
        Version::V1alpha1 => v1alpha1::read(&mut reader, &policy)?,
        Version::V1alpha2 => v1alpha2::read(&mut reader, &policy)?,
    };
    if upstream.steps.is_empty() {
        return Err(policy.refuse(Cause::NoStrategies));
    }
    let mut loaded = assemble::policy(upstream, found.launch, options, &policy.location)?;
    reader.warnings.sort_by_key(|warning| warning.location.line());
    reader.warnings.dedup_by_key(|warning| warning.to_string());
    loaded.warnings = reader.warnings;
    Ok(Some(loaded))
}

/// After a chart upgrade, values often keep the other version's key. That is harmless while it enables
/// nothing; otherwise its author expects strategies to run that never do.
fn without_other_version(reader: &mut Reader, policy: &Node, version_key: &str) -> Result<Node, Rejection> {
    let (key, other) = match reader.version {
        Version::V1alpha1 => ("profiles", Version::V1alpha2),
        Version::V1alpha2 => ("strategies", Version::V1alpha1),
    };
    let Some(leftover) = policy.entry(key) else {
        return Ok(policy.clone());
    };
    let enabled = |(_, strategy): &(String, Node)| {
        strategy
            .at("enabled")
            .and_then(Node::scalar)
            .is_some_and(|flag| flag != "false")
    };
    if !leftover.items().is_empty() || leftover.entries().iter().any(enabled) {
        let remedy = format!("{version_key}: {}", other.name());
        return Err(leftover.refuse(Cause::OtherVersion {
            used: reader.version.name(),
            remedy,
        }));
    }
    if !leftover.entries().is_empty() {
        reader.warn(&leftover.location, "left out: it enables nothing");
    }
    Ok(policy.filtered(|name| !name.eq_ignore_ascii_case(key)))
}

fn unknown_value(location: &Location, value: &str, known: &[&str]) -> Rejection {
    location.refuse(Cause::UnknownValue {
        value: shorten(value),
        hint: hint::among(value, known),
    })
}

/// Upstream's counts have no maximum. One above reseat's maximum is in effect no limit.
fn count(value: u64) -> u32 {
    value.min(1_000_000) as u32
}
