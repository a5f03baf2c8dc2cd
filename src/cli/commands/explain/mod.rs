//! `reseat explain pod`, `node` and `drain`

mod drain;
mod installed;

use super::diagnosis_flags::DiagnosisArgs;
use crate::{
    api::LabelSelector,
    cli::{
        connection::OperatorNamespace,
        error::Error,
        input::{ChosenPolicy, LoadedCluster, UsageToRead},
        output::render,
    },
    cluster::{Cluster, Kind, NodeState},
    diagnose, import,
};

const EXAMPLES: &str = "\
Examples:
  # Why a pod is Pending, or whether the installed policies would move it
  reseat explain pod shop/web-0

  # The same for one policy, from a file or installed
  reseat explain pod web-0 -n shop --policy policy.yaml
  reseat explain pod shop/web-0 --policy rebalance

  # What keeps an autoscaler from removing a node
  reseat explain node n3 --snapshot cluster.json

  # What a drain would take down, and what would block it
  reseat explain drain n3
  reseat explain drain -l pool=old --policy config/samples/drains.yaml";

/// Explain why a pod is Pending or stays in place, why a node is not removed, or what a drain would do
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    explained: Explained,
}

#[derive(clap::Subcommand)]
enum Explained {
    /// Explain why a pod is Pending and what would let it run, or whether a running pod would be moved
    #[command(visible_aliases = ["pods", "po"], after_help = EXAMPLES)]
    Pod {
        /// The pod, as NAMESPACE/NAME or as NAME alone
        #[arg(value_name = "POD")]
        name: String,
        #[command(flatten)]
        operator_namespace: OperatorNamespace,
        #[command(flatten)]
        args: DiagnosisArgs,
    },
    /// What keeps cluster-autoscaler or Karpenter from removing a node, with a fix for each blocker
    #[command(visible_aliases = ["nodes", "no"], after_help = EXAMPLES)]
    Node {
        /// The node's name
        #[arg(value_name = "NODE")]
        name: String,
        /// cluster-autoscaler's --scale-down-utilization-threshold, from 0 to 1
        #[arg(long, value_name = "SHARE", default_value_t = diagnose::DEFAULT_THRESHOLD / 100.0, value_parser = share)]
        utilization_threshold: f64,
        #[command(flatten)]
        args: DiagnosisArgs,
    },
    /// What draining some nodes would take down or be blocked by, with the change that would prevent it
    #[command(after_help = EXAMPLES)]
    Drain {
        /// The nodes, which are taken to be drained at the same time
        #[arg(value_name = "NODE", required_unless_present = "selector")]
        names: Vec<String>,
        /// In place of names: a label selector, as for kubectl
        #[arg(long, short = 'l', value_name = "SELECTOR", conflicts_with = "names", value_parser = selector)]
        selector: Option<LabelSelector>,
        #[command(flatten)]
        args: DiagnosisArgs,
    },
}

pub fn run(args: Args) -> Result<(), Error> {
    match args.explained {
        Explained::Pod {
            name,
            operator_namespace,
            args,
        } => pod(&name, &operator_namespace, &args),
        Explained::Node {
            name,
            utilization_threshold,
            args,
        } => node(&name, utilization_threshold, &args),
        Explained::Drain { names, selector, args } => drain::explain(&names, selector.as_ref(), &args),
    }
}

fn pod(written: &str, operator_namespace: &OperatorNamespace, args: &DiagnosisArgs) -> Result<(), Error> {
    let (namespace, name) = written
        .split_once('/')
        .map_or((None, written), |(own, name)| (Some(own), name));
    let namespace = args.source.namespace(namespace)?;
    let policy = ChosenPolicy::read(&args.source, args.policy.as_ref(), Some(&namespace))?;
    let print = |answer| (args.output).print(&answer, |answer, width| Ok(render::pod(answer, width)));
    let mut loaded = match LoadedCluster::load_for(&args.source, policy, UsageToRead::All) {
        Err(error) if error.is_forbidden_list() && args.policy.is_none() => {
            return print(installed::ask_operator(&args.source, &namespace, name)?);
        }
        loaded => loaded.map_err(Error::with_advice_for_tenants)?,
    };
    loaded.recall_earlier_runs(&args.source, operator_namespace)?;
    let Some(pod) = loaded.cluster.pod(&namespace.as_str().into(), name) else {
        if loaded
            .cluster
            .unreadable()
            .get(Kind::Pod, &namespace.as_str().into(), &name.into())
            .is_some()
        {
            return Err(Error::Unreadable {
                kind: Kind::Pod,
                name: format!("{namespace}/{name}"),
            });
        }
        let known = loaded.cluster.pods().map(|pod| (pod.key(), &*pod.name));
        return Err(Error::NotFound {
            kind: "pod",
            name: format!("{namespace}/{name}"),
            nearest: nearest(name, known),
        });
    };
    let answer = match args.policy {
        Some(_) => diagnose::explain_pod(&loaded.request(), pod),
        None => installed::explain(&args.source, operator_namespace, &loaded, pod)?,
    };
    print(answer)
}

fn node(name: &str, threshold: f64, args: &DiagnosisArgs) -> Result<(), Error> {
    let loaded = LoadedCluster::load(&args.source, args.policy.as_ref(), UsageToRead::ForPolicy)?;
    let state = find_node(&loaded.cluster, name)?;
    // 0.55 is not exact in binary, and would print as 55.00000000000001%.
    let percent = (threshold * 1e6).round() / 1e4;
    args.output
        .print(&diagnose::explain_node(&loaded.request(), state, percent), render::node)
}

fn find_node<'c>(cluster: &'c Cluster, name: &str) -> Result<&'c NodeState, Error> {
    if let Some(state) = cluster.nodes().iter().find(|state| state.node.name == name) {
        return Ok(state);
    }
    let name = name.to_owned();
    if cluster
        .unreadable()
        .cluster_scoped(Kind::Node, &name.as_str().into())
        .is_some()
    {
        return Err(Error::Unreadable { kind: Kind::Node, name });
    }
    let known = (cluster.nodes().iter()).map(|state| (state.node.name.to_string(), state.node.name.as_str()));
    Err(Error::NotFound {
        kind: "node",
        nearest: nearest(&name, known),
        name,
    })
}

/// The object that the user most likely meant: one of the same name in another namespace, or else one whose name starts
/// with it, such as `web-0` for `web`. `known` gives each object as `namespace/name` and as its name alone.
fn nearest<'n>(name: &str, known: impl Iterator<Item = (String, &'n str)>) -> Option<String> {
    known
        .filter(|(_, own)| own.starts_with(name))
        .map(|(full, own)| (own != name, full))
        .min()
        .map(|(_, full)| full)
}

fn selector(text: &str) -> Result<LabelSelector, &'static str> {
    import::parse_selector(text).map_err(|_| "expected a label selector such as pool=old or 'zone in (a,b)'")
}

fn share(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|share| (0.0..=1.0).contains(share))
        .ok_or("expected a number from 0 to 1, such as 0.5")
}
