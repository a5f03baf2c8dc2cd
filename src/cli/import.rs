//! `reseat import`

use super::{Error, input::Input, output, policy_file};
use crate::{
    api::{ClusterDeschedulingPolicy, Kind, Triggers},
    import::{self, Defaults, Options},
};

const EXAMPLES: &str = "\
Examples:
  reseat import values.yaml > policy.yaml
  reseat import helm-release.yaml --literal --name rebalance
  kubectl get configmap,cronjob descheduler -n kube-system -o yaml | reseat import -

The file may hold a v1alpha1 or v1alpha2 policy: bare, in a ConfigMap, as Helm values, in a Flux HelmRelease or an
Argo CD Application, alone or among other documents.";

/// Convert a kubernetes-sigs/descheduler policy to a ClusterDeschedulingPolicy
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The file that holds the policy, or - for standard input
    file: Input,
    /// The new policy's name
    #[arg(long, default_value_t = Options::default().name, value_parser = name)]
    name: String,
    /// Behave as kubernetes-sigs/descheduler does: use nodeFit instead of predicting the scheduler, and turn off reseat's extra protections
    #[arg(long)]
    literal: bool,
    /// How to print the policy
    #[arg(long, short, value_name = "FORMAT", default_value = "yaml")]
    output: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Yaml,
    Json,
}

pub fn run(args: Args) -> Result<(), Error> {
    let options = Options {
        name: args.name,
        defaults: if args.literal {
            Defaults::Literal
        } else {
            Defaults::Reseat
        },
    };
    let policy = policy_file::parse(&args.file, |text| import::import(text, &options))?;
    policy_file::warn(&args.file, &policy.warnings);
    if !policy.differences.is_empty() {
        output::report(
            "note",
            "these defaults differ from upstream's behaviour; --literal turns them off",
        );
        policy
            .differences
            .iter()
            .for_each(|difference| output::report("note", &format!("  {difference}")));
    }
    if policy.spec.triggers == Triggers::default() {
        output::report(
            "warning",
            "nothing will trigger this policy: add spec.triggers.schedule or spec.triggers.interval",
        );
    }
    let manifest = ClusterDeschedulingPolicy::named(&policy.name, policy.spec);
    match args.output {
        Format::Yaml => output::print_yaml(&manifest),
        Format::Json => output::print_json(&manifest),
    }
}

fn name(text: &str) -> Result<String, &'static str> {
    let is_label = |label: &str| {
        let plain = label
            .bytes()
            .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
        plain && !label.is_empty() && !label.starts_with('-') && !label.ends_with('-')
    };
    if text.len() <= 253 && text.split('.').all(is_label) {
        Ok(text.to_owned())
    } else {
        Err("a name takes lower-case letters and digits, with - or . between them, up to 253 in all")
    }
}
