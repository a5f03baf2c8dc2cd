//! `reseat undo`

use std::{collections::BTreeSet, time::Duration};

use tokio::time::sleep;

use super::pause::{pause_until_removed, switch_namespace};
use crate::{
    api::GoDuration,
    cli::{
        connection::{Connection, OperatorNamespace, Server, namespace_name},
        error::Error,
        output,
        process::{self, identity},
    },
    engine::{CallError, Engine, Events, Leftover, Pass, Severity, Sweep},
    executor::{PodRef, SweepScope, TaintSweep, UndoStep},
    report::count,
};

const EXAMPLES: &str = "\
Examples:
  reseat undo --dry-run
  reseat undo
  reseat undo --namespace shop
  reseat undo --before-removing reseat && kubectl delete -k config

Use it when no operator is running. It also undoes the surges of a run that is in progress, so use
`reseat pause` instead while an operator runs. It exits with 1 if something could not be undone.

With --before-removing, the operator may still be running. What cannot be undone is then only a warning,
and an Event on the pod, so that it does not keep reseat from being removed.";

/// How long a paused operator gets to notice the pause, and to undo its own surges and record that in their runs.
const OPERATOR_HEAD_START: Duration = Duration::from_secs(5);

/// Give back every released pod, lift every scheduling gate, and remove reseat's placeholders, webhooks and taints
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Only say what would be done to each pod
    #[arg(long)]
    dry_run: bool,
    /// Only undo what is on this namespace's pods [default: everything, in all namespaces]
    #[arg(long, short, value_name = "NAME", value_parser = namespace_name)]
    namespace: Option<String>,
    /// Only touch the pods of these namespaces, as an operator with this flag does, but remove the webhooks and taints too
    #[arg(long, value_name = "NAMES", value_delimiter = ',', value_parser = namespace_name, conflicts_with = "namespace")]
    only_namespaces: Option<Vec<String>>,
    /// First pause the operator, until its Deployment of this name, in --operator-namespace, has been deleted
    #[arg(long, value_name = "DEPLOYMENT", conflicts_with_all = ["namespace", "dry_run"])]
    before_removing: Option<String>,
    /// How long to wait for a rollout that still needs a released pod
    #[arg(long, value_name = "DURATION", default_value = "1m")]
    timeout: GoDuration,
    /// Do not wait for such a rollout, although its workload then loses a Ready pod
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    operator: OperatorNamespace,
    #[command(flatten)]
    connection: Connection,
}

pub fn run(args: Args) -> Result<(), Error> {
    let server = Server::new(&args.connection)?;
    process::runtime()?.block_on(async {
        let client = server.client_without_retries()?;
        if let Some(deployment) = &args.before_removing {
            let namespace = switch_namespace(&args.operator, &client).await?;
            pause_until_removed(&server, &client, &namespace, deployment).await?;
            sleep(OPERATOR_HEAD_START).await;
        }
        let is_removal = args.before_removing.is_some();
        let cluster = server.watch_cluster(&client).await?;
        let events = Events::start(client.clone(), &identity());
        let engine = Engine::new(client.clone(), cluster, events.clone(), None);
        let is_cluster_wide = args.namespace.is_none();
        let sweep = Sweep {
            pods: Some(if args.force {
                SweepScope::Forced
            } else {
                SweepScope::All
            }),
            namespaces: args.namespace.map(|name| vec![name]).or(args.only_namespaces),
            taints: is_cluster_wide.then_some(TaintSweep::All),
            nomination_webhook: is_cluster_wide,
            eviction_webhook: is_cluster_wide,
            placeholders: is_cluster_wide,
        };
        let unreadable = |source| Error::Watch {
            server: server.url(),
            source,
        };
        if args.dry_run {
            let found = engine.find_leftovers(&sweep).map_err(unreadable)?;
            return print_lines(found.iter().map(|leftover| line(leftover, "would")).collect());
        }

        let (mut webhooks, mut taints, mut done) = (Vec::new(), Ok(()), BTreeSet::new());
        let is_done = |leftover: &&Leftover| matches!(leftover.step, UndoStep::Change(_)) && leftover.failure.is_none();
        let note = |pass| match pass {
            Pass::Webhook(configuration, result) => webhooks.push((configuration, result)),
            Pass::Taints(result) => taints = result,
            // Each that is left is among the pods.
            Pass::Placeholders(_) => {}
            Pass::Pods(swept) => done.extend(swept.iter().filter(is_done).map(|leftover| line(leftover, "done:"))),
        };
        let limit = args.timeout.get().to_std().unwrap_or(Duration::ZERO);
        let left = engine.converge(&sweep, limit, note).await;

        let mut lines = Vec::from_iter(done);
        let deleted = webhooks.iter().filter(|(_, result)| matches!(result, Ok(true)));
        lines.extend(deleted.map(|(configuration, _)| format!("{configuration}: done: delete it")));
        lines.extend(left.iter().flatten().map(|leftover| line(leftover, "cannot")));
        print_lines(lines)?;
        if is_removal {
            left.iter().flatten().for_each(|leftover| warn_owner(&events, leftover));
            events.flush().await;
        }
        let failed = |leftover: String| |source| Error::Sweep { leftover, source };
        // Another attempt would be refused too.
        let must_not_block = |error: &CallError| is_removal && !error.is_transient();
        for (configuration, result) in webhooks {
            match result {
                // An installation without that webhook has neither the object nor the right to read it.
                Err(error) if error.code() == Some(403) || must_not_block(&error) => output::report(
                    "warning",
                    &format!("cannot remove the {configuration}, if there is one: {error}"),
                ),
                result => drop(result.map_err(failed(format!("the {configuration}")))?),
            }
        }
        match taints {
            Err(error) if must_not_block(&error) => {
                output::report("warning", &format!("cannot remove reseat's taints: {error}"));
            }
            result => result.map_err(failed("reseat's taints".into()))?,
        }
        match left.map_err(unreadable)?.len() {
            0 => Ok(()),
            pods if is_removal => {
                let pods = count(pods, "pod");
                output::report(
                    "warning",
                    &format!("{pods} could not be undone; run `reseat undo` later"),
                );
                Ok(())
            }
            pods => Err(Error::LeftoversRemain(count(pods, "pod"))),
        }
    })
}

/// The log of an uninstall hook is deleted with the hook, so the pod itself gets the message.
fn warn_owner(events: &Events, leftover: &Leftover) {
    let pod = PodRef::of(&leftover.pod).to_object_reference();
    let note = format!(
        "reseat is being uninstalled, so run `reseat undo` for {}",
        line(leftover, "cannot")
    );
    events.publish(&pod, Severity::Warning, "UndoIncomplete", &note);
}

/// `lead` goes before what the step does, as in `would lift its scheduling gate`.
fn line(leftover: &Leftover, lead: &str) -> String {
    let (pod, step) = (leftover.pod.key(), leftover.describe_step());
    match (&leftover.step, &leftover.failure) {
        (UndoStep::Change(_), None) => format!("{pod}: {lead} {step}"),
        (_, Some(failure)) => format!("{pod}: cannot {step}: {failure}"),
        (_, None) if leftover.pod.is_released() => format!("{pod}: stays released, unless you pass --force: {step}"),
        (_, None) => format!("{pod}: stays as it is for now: {step}"),
    }
}

fn print_lines(lines: Vec<String>) -> Result<(), Error> {
    if lines.is_empty() {
        return output::print("no pod is released or gated\n");
    }
    output::print(
        lines
            .iter()
            .map(|line| output::printable(line) + "\n")
            .collect::<String>(),
    )
}
