//! `reseat plan`

use super::{
    Error,
    chosen_policy::ChosenPolicy,
    cluster_source::{ClusterSource, LoadedCluster, UsageToRead},
    connect,
    input::Input,
    operator_namespace::OperatorNamespace,
    output, render, server_side,
};
use crate::{
    api::{ClusterDeschedulingRun, DeschedulingRun, Kind, RunSpec, RunStatus},
    diagnose, plan,
    report::{self, Caps},
};

const EXAMPLES: &str = "\
Examples:
  reseat plan --policy policy.yaml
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
    policy: Input,
    /// Let the operator plan, in a dry run that is created and then deleted. It needs no right to list nodes or pods
    #[arg(long, conflicts_with_all = ["snapshot", "now"])]
    server_side: bool,
    /// How to print the plan; json and yaml give a run object, and html one self-contained page
    #[arg(long, short, value_name = "FORMAT", default_value = "table")]
    output: Format,
    #[command(flatten)]
    operator_namespace: OperatorNamespace,
    #[command(flatten)]
    source: ClusterSource,
}

/// The forms in which a run is printed.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Table,
    Json,
    Yaml,
    Html,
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
        let planning = async { server_side::plan(&source.lookup(&source.server()?)?, namespace.clone(), &spec).await };
        connect::runtime()?.block_on(planning)?
    } else {
        let mut loaded = match source.load_for(policy, UsageToRead::ForPolicy) {
            Err(error) if namespace.is_some() => return Err(error.with_advice_for_tenants()),
            loaded => loaded?,
        };
        loaded.recall_earlier_runs(source, &args.operator_namespace)?;
        status(&loaded)
    };
    print_run(&name, namespace, spec, status, args.output)
}

pub(super) fn status(loaded: &LoadedCluster) -> RunStatus {
    let request = loaded.request();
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

/// `name` and `namespace` are the policy's.
pub fn print_run(
    name: &str,
    namespace: Option<String>,
    spec: RunSpec,
    status: RunStatus,
    format: Format,
) -> Result<(), Error> {
    match (format, namespace) {
        (Format::Table, _) => output::print(render::run(&status, render::width())),
        (Format::Html, _) => output::print(render::html(name, &status)?),
        (_, None) => {
            let mut run = ClusterDeschedulingRun::named(name, spec);
            run.status = Some(status);
            print_object(&run, format)
        }
        (_, namespace) => {
            let mut run = DeschedulingRun::named(name, spec);
            // The namespaced kind has no such field.
            (run.metadata.namespace, run.status) = (
                namespace,
                Some(RunStatus {
                    nodes: Vec::new(),
                    ..status
                }),
            );
            print_object(&run, format)
        }
    }
}

pub fn print_object(run: &impl serde::Serialize, format: Format) -> Result<(), Error> {
    if matches!(format, Format::Yaml) {
        output::print_yaml(run)
    } else {
        output::print_json(run)
    }
}
