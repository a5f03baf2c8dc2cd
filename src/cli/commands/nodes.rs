//! `reseat nodes`

use super::diagnosis_flags::DiagnosisArgs;
use crate::{
    api::{ClusterDeschedulingPolicy, DeschedulingPolicy, NamedResource, PolicySpec},
    cli::{
        error::Error,
        input::{LoadedCluster, UsageToRead, planning_progress},
        output::render::{self, Loads, Suggested},
    },
    diagnose::{self, Waste},
    report::{self, Caps},
};

const EXAMPLES: &str = "\
Examples:
  reseat nodes

  # Also say which nodes a policy classes as under-used or over-used
  reseat nodes --policy policy.yaml
  reseat nodes --policy rebalance

  # Workloads that request far more than they use
  reseat nodes --waste

  # Thresholds that suit this cluster, with their moves as comments
  reseat nodes --suggest > policy.yaml";

const SUGGESTED_NAME: &str = "balance";

/// Show each node's requests, limits and real usage, and flag what needs action
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Print a policy with thresholds that suit this cluster, and what it would move. With --policy, only its strategies are replaced
    #[arg(long)]
    suggest: bool,
    /// List the workloads that request far more than they use, and how many nodes smaller requests would free
    #[arg(long, conflicts_with = "suggest")]
    waste: bool,
    #[command(flatten)]
    args: DiagnosisArgs,
}

pub fn run(Args { suggest, waste, args }: Args) -> Result<(), Error> {
    let loaded = LoadedCluster::load(&args.source, args.policy.as_ref(), UsageToRead::All)?;
    if suggest {
        return args.output.print(&suggested(&loaded)?, render::suggestion);
    }
    if waste {
        return (args.output).print(&waste_in_full(&loaded)?, |found, width| Ok(render::waste(found, width)));
    }
    args.output
        .print(&loads(&loaded), |loads, width| Ok(render::loads(loads, width)))
}

pub(super) fn loads(loaded: &LoadedCluster) -> Loads {
    let nodes = diagnose::node_loads(&loaded.request());
    let measured = nodes
        .iter()
        .any(|node| node.resources.values().any(|load| load.usage.is_some()));
    let cause = || {
        loaded
            .usage
            .failure
            .clone()
            .unwrap_or_else(|| "metrics.k8s.io has no recent samples".into())
    };
    Loads {
        nodes,
        usage_missing: (!measured).then(cause),
        waste: diagnose::waste(&loaded.request()),
    }
}

pub(super) fn waste_in_full(loaded: &LoadedCluster) -> Result<Waste, Error> {
    let (request, usage) = (loaded.request(), &loaded.usage);
    let cause =
        (usage.failure.as_deref().or(usage.pods_failure.as_deref())).unwrap_or("there are no recent PodMetrics");
    let mut waste = diagnose::waste(&request).ok_or_else(|| Error::NoPodUsage(cause.to_owned()))?;
    if !waste.workloads.is_empty() {
        let _progress = planning_progress(&loaded.cluster);
        waste.effect = Some(diagnose::effect_of_smaller_requests(&request, &waste.workloads));
    }
    Ok(waste)
}

pub(super) fn suggested(loaded: &LoadedCluster) -> Result<Suggested, Error> {
    let _progress = planning_progress(&loaded.cluster);
    let suggestion = diagnose::suggest(&loaded.request());
    let plan = report::planned(&suggestion.policy, &suggestion.plan, Caps::NONE, loaded.now);
    let spec = PolicySpec {
        policy: suggestion.policy,
        ..loaded.spec.clone()
    };
    let policy = match &loaded.namespace {
        None => serde_json::to_value(ClusterDeschedulingPolicy::named(SUGGESTED_NAME, spec))?,
        Some(namespace) => {
            let mut policy = DeschedulingPolicy::named(SUGGESTED_NAME, spec);
            policy.metadata.namespace = Some(namespace.clone());
            serde_json::to_value(policy)?
        }
    };
    Ok(Suggested {
        policy,
        by_usage: suggestion.is_by_usage,
        spread: suggestion.spread,
        plan,
    })
}
