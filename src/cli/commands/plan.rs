//! `reseat plan`

use crate::{
    api::{RunSpec, RunStatus},
    cli::{
        arguments::FileArgument,
        connection::OperatorNamespace,
        error::Error,
        input::{ChosenPolicy, ClusterSource, LoadedCluster, UsageToRead, planning_progress, server_side},
        output::RunFormat,
        process,
    },
    diagnose, plan,
    report::{self, Caps},
};

const EXAMPLES: &str = "\
Examples:
  reseat plan --policy policy.yaml
  reseat plan --policy policy.yaml -o wide            Every move, and why each other pod stays
  reseat plan --policy rebalance                      An installed policy
  reseat plan --policy shop/rebalance --server-side   With only a tenant's rights
  reseat plan --policy descheduler-values.yaml --context staging
  reseat plan --policy policy.yaml --snapshot cluster.json -o json
  reseat plan --policy policy.yaml -o html > plan.html

It exits with 0 whether or not it finds a move.";

/// Show what a policy would evict and why other pods would stay, and change nothing
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The policy: a file with reseat's own or anything that `reseat import` takes; or an installed one, as NAME,
    /// NAMESPACE/NAME or cdsp/NAME
    #[arg(long, value_name = "FILE|NAME")]
    policy: FileArgument,
    /// Let the operator plan, in a dry run that is created and then deleted. It needs no right to list nodes or pods
    #[arg(long, conflicts_with_all = ["snapshot", "now"])]
    server_side: bool,
    /// How to print the plan; wide lists every move, json and yaml give a run object, and html one self-contained page
    #[arg(long, short, value_name = "FORMAT", default_value = "table")]
    output: RunFormat,
    #[command(flatten)]
    operator_namespace: OperatorNamespace,
    #[command(flatten)]
    source: ClusterSource,
}

pub fn run(args: Args) -> Result<(), Error> {
    let (source, policy) = (
        &args.source,
        ChosenPolicy::read(&args.source, Some(&args.policy), None)?,
    );
    let (name, namespace) = (policy.name.clone(), policy.namespace.clone());
    let spec = RunSpec {
        policy: Some(policy.spec.policy.clone()),
        dry_run: true,
        ..RunSpec::default()
    };
    let status = if args.server_side {
        let planning = async { server_side::run(&source.lookup(&source.server()?)?, namespace.clone(), &spec).await };
        process::runtime()?.block_on(planning)?
    } else {
        let mut loaded = match LoadedCluster::load_for(source, policy, UsageToRead::ForPolicy) {
            Err(error) if namespace.is_some() => return Err(error.with_advice_for_tenants()),
            loaded => loaded?,
        };
        loaded.recall_earlier_runs(source, &args.operator_namespace)?;
        status(&loaded)
    };
    args.output.print(&name, namespace, spec, status)
}

pub(super) fn status(loaded: &LoadedCluster) -> RunStatus {
    let (request, _progress) = (loaded.request(), planning_progress(&loaded.cluster));
    let mut plan = plan::plan(&request);
    if loaded.namespace.is_some() {
        plan.drained.clear();
    }
    let mut status = report::planned(request.policy, &plan, Caps::NONE, loaded.now);
    status.findings = diagnose::findings(
        request.cluster,
        request.policy,
        request.namespaces,
        loaded.now,
        request.usage,
    );
    status
}
