//! The policies of kubernetes-sigs/descheduler, and of the operators that run it.
//!
//! `search` lists what a file holds, and `locate` picks the policy and how it was launched. `v1alpha1`, `v1alpha2`,
//! `openshift` and `deckhouse` read it into a list of steps, and `assemble` makes one short reseat policy of those.
//!
//! An import must not evict more than upstream did. So what bears on upstream is carried over or refused by name, and
//! a policy that may do more for another reason becomes a dry run.

mod assemble;
mod chart;
mod deckhouse;
mod differences;
mod evictor;
mod flags;
mod kustomization;
mod launch;
mod locate;
mod openshift;
mod patch;
mod placeholder;
mod plugins;
mod reader;
mod release;
mod search;
pub(super) mod selector;
mod utilization;
mod v1alpha1;
mod v1alpha2;
mod workload;

use super::{
    LoadedPolicy,
    fault::{FaultCause, InvalidFile, Location, shorten},
    hint::{self, KeyIndex},
    yaml::YamlNode,
};
use crate::api::{LabelSelector, Limits, Mode};
use crate::lint;
use evictor::Evictor;
use launch::Launch;
use locate::{Found, PolicyFile};
use plugins::Configured;
use reader::Reader;

#[derive(Clone, Debug)]
pub struct ImportOptions {
    pub name: String,
    pub defaults: Defaults,
    /// In place of the mode that the file gives.
    pub mode: Option<Mode>,
}

impl Default for ImportOptions {
    fn default() -> Self {
        Self {
            name: "descheduler".into(),
            defaults: Defaults::Reseat,
            mode: None,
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
    steps: Vec<EnabledPlugin>,
    location: Location,
}

/// One enabled plugin, with its profile's evictor.
struct EnabledPlugin {
    profile: String,
    evictor: Evictor,
    plugin: Configured,
    /// Where the plugin's arguments are in the file.
    location: Location,
}

impl EnabledPlugin {
    /// For the operators, whose resources stand for arguments that no file spells out.
    fn read(
        reader: &mut Reader,
        profile: &str,
        evictor: &Evictor,
        plugin: plugins::UpstreamPlugin,
        args: &YamlNode,
    ) -> Result<Self, InvalidFile> {
        Ok(Self {
            profile: profile.to_owned(),
            evictor: evictor.clone(),
            plugin: plugin.read(reader, args, &utilization::Providers::default())?,
            location: args.location.clone(),
        })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum PolicyVersion {
    V1alpha1,
    #[default]
    V1alpha2,
}

impl PolicyVersion {
    const ALL: [Self; 2] = [Self::V1alpha1, Self::V1alpha2];

    fn name(self) -> &'static str {
        match self {
            Self::V1alpha1 => "descheduler/v1alpha1",
            Self::V1alpha2 => "descheduler/v1alpha2",
        }
    }

    fn parse(node: &YamlNode) -> Result<Self, InvalidFile> {
        let written = node.scalar().unwrap_or_else(|| node.describe());
        let known = Self::ALL
            .into_iter()
            .find(|version| version.name().eq_ignore_ascii_case(&written));
        known.ok_or_else(|| unknown_value(&node.location, &written, &Self::ALL.map(Self::name)))
    }

    /// For a policy without an `apiVersion`.
    fn by_keys(policy: &YamlNode) -> Self {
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

/// The one upstream policy among the documents, if there is one.
pub fn convert(documents: &[YamlNode], options: &ImportOptions) -> Result<Option<LoadedPolicy>, InvalidFile> {
    let mut reader = Reader::default();
    let (upstream, launch) = match locate::find(&mut reader, documents)? {
        None => return Ok(None),
        Some(Found::Policy(file, launch)) => (read_policy(&mut reader, file, &launch)?, launch),
        Some(Found::OpenShift(resource)) => openshift::read(&mut reader, &resource)?,
        Some(Found::Deckhouse(module)) => deckhouse::read(&mut reader, &module)?,
    };
    if upstream.steps.is_empty() {
        return Err(upstream.location.refuse(FaultCause::NoStrategies));
    }
    let mode = options.mode.unwrap_or_else(|| reader.mode(launch.dry_run));
    let location = upstream.location.clone();
    let mut loaded = assemble::policy(upstream, launch, mode, options)?;
    loaded.warnings = reader.into_warnings();
    let lints = lint::of_policy(&loaded.spec.policy).into_iter();
    let in_result = |lint: lint::Lint| format!("in the converted policy, {}: {}", lint.path.join("."), lint.message);
    loaded.warnings.extend(lints.map(|lint| location.warn(in_result(lint))));
    Ok(Some(loaded))
}

fn read_policy(reader: &mut Reader, file: PolicyFile, launch: &Launch) -> Result<UpstreamPolicy, InvalidFile> {
    reader.version = file.version;
    placeholder::refuse_any(&file.policy)?;
    let mut policy = without_other_version(reader, &file.policy, file.version_key)?;
    for (key, value) in &launch.policy_flags {
        if policy.at(key).is_some() {
            reader.warn(&value.location, format!("left out: the policy's {key} wins"));
        } else {
            *policy.slot(key) = value.clone();
        }
    }
    match file.version {
        PolicyVersion::V1alpha1 => v1alpha1::read(reader, &policy),
        PolicyVersion::V1alpha2 => v1alpha2::read(reader, &policy),
    }
}

/// After a chart upgrade, values often keep the other version's key. That is harmless while it enables
/// nothing; otherwise its author expects strategies to run that never do.
fn without_other_version(reader: &mut Reader, policy: &YamlNode, version_key: &str) -> Result<YamlNode, InvalidFile> {
    let (key, other) = match reader.version {
        PolicyVersion::V1alpha1 => ("profiles", PolicyVersion::V1alpha2),
        PolicyVersion::V1alpha2 => ("strategies", PolicyVersion::V1alpha1),
    };
    let Some(leftover) = policy.entry(key) else {
        return Ok(policy.clone());
    };
    let enabled = |(_, strategy): &(String, YamlNode)| {
        strategy
            .at("enabled")
            .and_then(YamlNode::scalar)
            .is_some_and(|flag| flag != "false")
    };
    if !leftover.items().is_empty() || leftover.entries().iter().any(enabled) {
        let remedy = format!("{version_key}: {}", other.name());
        return Err(leftover.refuse(FaultCause::OtherVersion {
            used: reader.version.name(),
            remedy,
        }));
    }
    if !leftover.entries().is_empty() {
        reader.warn(&leftover.location, "left out: it enables nothing");
    }
    Ok(policy.filtered(|name| !name.eq_ignore_ascii_case(key)))
}

fn unknown_value(location: &Location, value: &str, known: &[&str]) -> InvalidFile {
    location.refuse(FaultCause::UnknownValue {
        value: shorten(value),
        hint: hint::among(value, known),
    })
}

/// Upstream's counts have no maximum. One above reseat's maximum is in effect no limit.
fn count(value: u64) -> u32 {
    value.min(1_000_000) as u32
}
