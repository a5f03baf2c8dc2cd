//! The commands, and how their results are shown. Each command has a file, with its `Args` and its `run`.

mod approve;
mod chosen_policy;
mod cluster_source;
mod completions;
mod connect;
mod crds;
mod error;
mod explain;
mod explain_installed;
mod history;
mod import;
mod input;
mod installed_policy;
mod lookup;
mod manifest_folder;
mod nodes;
mod object_name;
mod operator;
mod operator_namespace;
mod output;
mod pause;
mod plan;
mod policy_file;
mod reference;
mod render;
mod run;
mod run_file;
mod server_side;
mod show;
mod snapshot;
mod stored_run;
mod undo;
mod validate;
mod webhook;

use std::{env, path::Path, process::ExitCode};

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use error::Error;

const EXAMPLES: &str = "\
Examples:
  # Convert a kubernetes-sigs/descheduler policy, and see what it would do
  reseat import descheduler-values.yaml > policy.yaml
  reseat plan --policy policy.yaml

  # Ask why a pod is Pending, or what keeps it in place
  reseat explain pod shop/web-0

  # See what an installed policy did last, and approve the run that waits
  reseat show --policy rebalance
  reseat approve

  # Ask what the policies achieved this week, and who moved a workload's pods
  reseat history
  reseat history --workload shop/web

  # Stop all evictions at once
  reseat pause --reason 'registry outage'

  # Install the custom resources
  reseat crds | kubectl apply --server-side -f -

Copied or linked onto PATH as kubectl-reseat, it also works as `kubectl reseat`.";

/// A Kubernetes descheduler that predicts the scheduler, paces its moves and explains every decision
#[derive(Parser)]
#[command(name = "reseat", version, after_help = EXAMPLES, max_term_width = 120)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Plan(plan::Args),
    Show(show::Args),
    Approve(approve::Args),
    History(history::Args),
    Nodes(nodes::Args),
    Explain(explain::Args),
    Snapshot(snapshot::Args),
    Operator(operator::Args),
    Run(run::Args),
    Pause(pause::PauseArgs),
    Resume(pause::ResumeArgs),
    Undo(undo::Args),
    Import(import::Args),
    Validate(validate::Args),
    Crds(crds::Args),
    Completions(completions::Args),
    Reference(reference::Args),
}

impl Command {
    fn run(self) -> Result<(), Error> {
        match self {
            Self::Plan(args) => plan::run(args),
            Self::Show(args) => show::run(args),
            Self::Approve(args) => approve::run(args),
            Self::History(args) => history::run(args),
            Self::Nodes(args) => nodes::run(args),
            Self::Explain(args) => explain::run(args),
            Self::Snapshot(args) => snapshot::run(args),
            Self::Operator(args) => operator::run(args),
            Self::Run(args) => run::run(args),
            Self::Pause(args) => pause::pause(args),
            Self::Resume(args) => pause::resume(args),
            Self::Undo(args) => undo::run(args),
            Self::Import(args) => import::run(args),
            Self::Validate(args) => validate::run(args),
            Self::Crds(args) => crds::run(args),
            Self::Completions(args) => completions::run(args),
            Self::Reference(args) => reference::run(args),
        }
    }
}

/// Runs the command that the process was started with.
pub fn main() -> ExitCode {
    let matches = Cli::command().bin_name(invoked_as()).get_matches();
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    // For the Prometheus client, which has none of its own. This fails only if a provider is installed already.
    let _ = crate::engine::tls_provider().install_default();
    match cli.command.run() {
        Ok(()) | Err(Error::OutputClosed) => ExitCode::SUCCESS,
        Err(error) => {
            error.report();
            ExitCode::FAILURE
        }
    }
}

/// What the user typed, for usage lines.
fn invoked_as() -> &'static str {
    let program = env::args_os().next().unwrap_or_default();
    if Path::new(&program)
        .file_stem()
        .is_some_and(|name| name == "kubectl-reseat")
    {
        "kubectl reseat"
    } else {
        "reseat"
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_flags_are_consistent() {
        Cli::command().debug_assert();
    }

    #[test]
    fn every_command_shows_examples() {
        for command in Cli::command()
            .get_subcommands()
            .filter(|command| !command.is_hide_set())
        {
            let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            assert!(
                help.contains(&format!("reseat {}", command.get_name())),
                "{}",
                command.get_name()
            );
        }
    }
}
