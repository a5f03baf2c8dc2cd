//! Makes one reseat policy of upstream's steps, with their common settings at the policy's level.

use chrono::TimeDelta;
use serde_json::{Value, json};

use super::{Defaults, EnabledPlugin, ImportOptions, UpstreamPolicy, differences, launch::Launch, selector};
use crate::{
    api::{API_VERSION, Check, CountOrPercent, Mode, Placement, Policy, PolicySpec, Protect, Scope, StrategyEntry},
    import::{
        LoadedPolicy,
        fault::{FaultCause, InvalidFile, Location},
        native,
        yaml::{Content, YamlNode},
    },
};

pub fn policy(
    upstream: UpstreamPolicy,
    launch: Launch,
    mode: Mode,
    options: &ImportOptions,
) -> Result<LoadedPolicy, InvalidFile> {
    let UpstreamPolicy {
        node_selector,
        limits,
        steps,
        location,
    } = upstream;
    let mut policy = Policy {
        mode,
        scope: Scope {
            node_selector,
            ..Scope::default()
        },
        limits,
        strategies: steps.iter().map(|step| entry(step, &steps, options.defaults)).collect(),
        ..Policy::default()
    };
    let differences = match options.defaults {
        Defaults::Reseat => differences::of(&policy, &launch.triggers),
        Defaults::Literal => {
            turn_off_what_upstream_lacks(&mut policy);
            Vec::new()
        }
    };
    let Launch {
        triggers,
        time_zone,
        suspend,
        ..
    } = launch;
    let mut spec = json!(PolicySpec {
        suspend,
        triggers,
        time_zone,
        policy,
        ..PolicySpec::default()
    });
    for section in ["scope", "protect", "placement"] {
        move_common_fields_up(&mut spec, section);
    }

    // Checked like any other policy, so that nothing is printed that the API server would refuse.
    let kind = "ClusterDeschedulingPolicy";
    let manifest = json!({"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": options.name}, "spec": spec});
    let mut manifest = YamlNode::from_json(&Location::root(location.line()), &manifest);
    if let Content::List(entries) = &mut manifest.slot("spec").slot("strategies").content {
        entries
            .iter_mut()
            .zip(&steps)
            .for_each(|(entry, step)| *entry = YamlNode::from_json(&step.location, &entry.to_json()));
    }
    let loaded = native::check(&manifest)?
        .into_policy()
        .ok_or_else(|| location.refuse(FaultCause::NoStrategies))?;
    Ok(LoadedPolicy { differences, ..loaded })
}

fn entry(step: &EnabledPlugin, all: &[EnabledPlugin], defaults: Defaults) -> StrategyEntry {
    let EnabledPlugin { evictor, plugin, .. } = step;
    let fit = if evictor.node_fit || plugin.checks_fit {
        Check::Fit
    } else {
        Check::None
    };
    StrategyEntry {
        name: name(step, all),
        strategy: plugin.strategy.clone(),
        scope: Scope {
            pod_selector: selector::both(evictor.label_selector.clone(), plugin.pod_selector.clone()),
            namespace_selector: evictor.namespace_label_selector.clone(),
            namespaces: plugin.namespaces.clone(),
            node_selector: plugin.node_selector.clone(),
        },
        protect: evictor.protect(defaults),
        placement: Placement {
            check: (defaults == Defaults::Literal).then_some(fit),
            ..Placement::default()
        },
    }
}

/// A strategy that several profiles use is told apart by the profile's name, or else by a number.
fn name(step: &EnabledPlugin, all: &[EnabledPlugin]) -> Option<String> {
    let strategy = step.plugin.strategy.name();
    let suffix = |step: &EnabledPlugin| {
        step.profile
            .split_whitespace()
            .collect::<Vec<_>>()
            .join("-")
            .chars()
            .take(62 - strategy.len())
            .collect::<String>()
    };
    let alike: Vec<&EnabledPlugin> = all
        .iter()
        .filter(|other| other.plugin.strategy.name() == strategy)
        .collect();
    let own = suffix(step);
    if alike.len() == 1 {
        None
    } else if !own.is_empty() && alike.iter().filter(|other| suffix(other) == own).count() == 1 {
        Some(format!("{strategy}-{own}"))
    } else {
        alike
            .iter()
            .position(|other| std::ptr::eq(*other, step))
            .map(|index| format!("{strategy}-{}", index + 1))
    }
}

fn turn_off_what_upstream_lacks(policy: &mut Policy) {
    policy.protect = Protect {
        do_not_disrupt: Some(false),
        last_ready_replica: Some(false),
        last_job_attempt: Some(false),
        resized_pods: Some(false),
        unsettled_workloads: Some(false),
        movable_owners: Some(vec!["*".into()]),
        ..Protect::default()
    };
    policy.limits.workload_cooldown = Some(TimeDelta::zero().into());
    policy.limits.unavailable_per_workload = Some(CountOrPercent::Percent(100));
}

/// Moves each field of a section that all entries agree on up to the policy.
fn move_common_fields_up(spec: &mut Value, section: &str) {
    let first = spec["strategies"][0][section].as_object().cloned().unwrap_or_default();
    for (field, value) in first {
        let Some(entries) = spec["strategies"].as_array_mut() else {
            return;
        };
        if entries.iter().all(|entry| entry[section][&field] == value) {
            for own in entries.iter_mut().filter_map(|entry| entry[section].as_object_mut()) {
                own.shift_remove(&field);
            }
            spec[section][&field] = value;
        }
    }
}
