//! `reseat plan`

use super::{
    Error,
    cluster_source::{ClusterSource, LoadedCluster, UsageToRead},
    input::Input,
    output, render,
};
use crate::{
    api::{ClusterDeschedulingRun, DeschedulingRun, Kind, RunSpec, RunStatus},
    diagnose, plan,
    report::{self, Caps},
};

const EXAMPLES: &str = "\
Examples:
  reseat plan --policy policy.yaml
  reseat plan --policy descheduler-values.yaml --context staging
  reseat plan --policy policy.yaml --snapshot cluster.json -o json
  reseat plan --policy policy.yaml -o html > plan.html

It exits with 0 whether or not it finds a move.";

/// Show what a policy would evict and why other pods would stay, and change nothing
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The policy: reseat's own, or anything that `reseat import` takes
    #[arg(long, value_name = "FILE")]
    policy: Input,
    /// How to print the plan; json and yaml give a run object, and html one self-contained page
    #[arg(long, short, value_name = "FORMAT", default_value = "table")]
    output: Format,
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
    let loaded = args.source.load(Some(&args.policy), UsageToRead::ForPolicy)?;
    let status = status(&loaded);
    let spec = RunSpec {
        policy: Some(loaded.spec.policy),
        dry_run: true,
        ..RunSpec::default()
    };
    print_run(&loaded.name, loaded.namespace, spec, status, args.output)
}

pub(super) fn status(loaded: &LoadedCluster) -> RunStatus {
    let request = loaded.request();
    let mut status = report::planned(request.policy, &plan::plan(&request), Caps::NONE, loaded.now);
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

fn print_object(run: &impl Kind, format: Format) -> Result<(), Error> {
    if matches!(format, Format::Yaml) {
        output::print_yaml(run)
    } else {
        output::print_json(run)
    }
}
