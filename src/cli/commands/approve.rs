//! `reseat approve`

use std::io::{self, IsTerminal, Write};

use kube::api::{Patch, PatchParams};
use serde_json::json;

use crate::{
    api::Phase,
    cli::{
        arguments::{ObjectName, argument},
        connection::{Connection, Lookup, Server},
        error::{ApprovalError, Error},
        input::StoredRun,
        output::{self, render},
        process,
    },
    engine::call,
    operator::ResourceType,
    report::count,
};

const EXAMPLES: &str = "\
Examples:
  # The one run that awaits approval; if several do, a list of them
  reseat approve

  reseat approve rebalance-1798378523
  reseat approve shop/now --yes

It approves only the plan that it has shown. It exits with 1 if it has approved nothing.";

/// How often the patch is tried while others keep editing the run, as a GitOps tool may edit its labels.
const ATTEMPTS: usize = 5;

/// Show the plan of a run that awaits approval, and then approve it
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The run, as NAME, NAMESPACE/NAME or cdsr/NAME [default: the one that awaits approval]
    #[arg(value_name = "RUN", value_parser = ObjectName::run)]
    run: Option<ObjectName>,
    /// Look only at the runs of this policy, given as NAME, NAMESPACE/NAME or cdsp/NAME
    #[arg(long, value_name = "NAME", value_parser = ObjectName::policy, conflicts_with = "run")]
    policy: Option<ObjectName>,
    /// Approve without asking. It is needed without a terminal
    #[arg(long, short)]
    yes: bool,
    /// The namespace of a namespaced run or policy [default: the context's; without a name, all]
    #[arg(long, short, value_name = "NAME")]
    namespace: Option<String>,
    #[command(flatten)]
    connection: Connection,
}

pub fn run(args: Args) -> Result<(), Error> {
    let (server, runtime) = (Server::new(&args.connection)?, process::runtime()?);
    let lookup = runtime.block_on(async { Lookup::new(&server, args.namespace.as_deref()) })?;
    let run = match &args.run {
        Some(name) => runtime.block_on(StoredRun::get(&lookup, name))?,
        None => the_waiting_run(runtime.block_on(StoredRun::list(&lookup, args.policy.as_ref()))?)?,
    };
    let (plan_id, status) = (awaited_plan(&run)?.to_owned(), run.status()?);

    run.introduce(1);
    output::print(render::run(&status, render::Detail::Full, render::width()))
        .map_err(|error| ApprovalError::NotShown(Box::new(error)))?;
    let moves = count(status.totals.planned as usize, "move");
    let subject = output::printable(&format!("plan {plan_id} of {}, with {moves}", run.title())).into_owned();
    if !args.yes {
        confirm(&format!("Approve {subject}?"))?;
    }
    let name = argument(ResourceType::Run, &run.key);
    runtime.block_on(approve(&lookup, run, &plan_id))?;
    output::print(format!("\nApproved {subject}.\nTo follow it: reseat show {name}\n"))
}

/// If several runs wait, it lists them.
fn the_waiting_run(mut runs: Vec<StoredRun>) -> Result<StoredRun, Error> {
    runs.retain(|run| awaited_plan(run).is_ok());
    if runs.len() <= 1 {
        return Ok(runs.pop().ok_or(ApprovalError::NoneWaits)?);
    }
    let row = |run: &StoredRun| {
        vec![
            argument(ResourceType::Run, &run.key),
            run.policy().map_or("-".into(), |policy| policy.name),
            run.field("/status/totals/planned").to_string(),
            awaited_plan(run).unwrap_or_default().to_owned(),
        ]
    };
    let rows: Vec<_> = runs.iter().map(row).collect();
    // A closed pipe must not turn this into a success.
    let _ = output::print(render::table(&["RUN", "POLICY", "MOVES", "PLAN"], &rows));
    Err(ApprovalError::SeveralWait(runs.len()).into())
}

/// The id of the plan whose approval the run waits for. The spec counts too, since the status follows it only later.
fn awaited_plan(run: &StoredRun) -> Result<&str, ApprovalError> {
    let text = |pointer| run.field(pointer).as_str();
    let cause = match (text("/status/phase"), text("/status/planId")) {
        (None, _) => "the operator has not planned it yet".to_owned(),
        (Some(phase), Some(id)) if phase == Phase::AwaitingApproval.to_string() => {
            if run.field("/spec/cancel") == true || run.object.metadata.deletion_timestamp.is_some() {
                "it is being cancelled".to_owned()
            } else if text("/spec/approvedPlan") == Some(id) {
                format!("its plan {id} is approved already")
            } else {
                return Ok(id);
            }
        }
        (Some(phase), _) => {
            let mut conditions = run.field("/status/conditions").as_array().into_iter().flatten();
            let complete = conditions.find(|condition| condition["type"] == "Complete");
            let message = complete.and_then(|condition| condition["message"].as_str());
            format!(
                "its phase is {phase}{}",
                message.map(|text| format!(" ({text})")).unwrap_or_default()
            )
        }
    };
    let run = run.title();
    Err(ApprovalError::NotWaiting { run, cause })
}

fn confirm(question: &str) -> Result<(), ApprovalError> {
    if !io::stdin().is_terminal() {
        return Err(ApprovalError::NoTerminal);
    }
    let mut answer = String::new();
    write!(io::stderr(), "\n{question} [y/N] ")
        .and_then(|()| io::stdin().read_line(&mut answer))
        .map_err(ApprovalError::Terminal)?;
    match answer.trim().to_ascii_lowercase().as_str() {
        "y" | "yes" => Ok(()),
        _ => Err(ApprovalError::Declined),
    }
}

/// The patch applies only to the version of the run that was shown, or to a later one that awaits the same plan.
async fn approve(lookup: &Lookup, shown: StoredRun, plan_id: &str) -> Result<(), Error> {
    let (api, mut run) = (ResourceType::Run.api(&lookup.client, &shown.key), shown);
    let mut attempts = 1;
    loop {
        let precondition = json!({"resourceVersion": run.object.metadata.resource_version});
        let patch = Patch::Merge(json!({"metadata": precondition, "spec": {"approvedPlan": plan_id}}));
        match call(api.patch(&run.key.name, &PatchParams::default(), &patch)).await {
            Ok(_) => return Ok(()),
            Err(error) if matches!(error.code(), Some(404 | 409)) && attempts < ATTEMPTS => attempts += 1,
            Err(source) => {
                let run = run.title();
                return Err(ApprovalError::Patch { run, source }.into());
            }
        }
        let current = lookup.get_by_key(ResourceType::Run, &run.key).await?;
        run = with_same_plan(&run, current.map(StoredRun::from))?;
    }
}

fn with_same_plan(shown: &StoredRun, current: Option<StoredRun>) -> Result<StoredRun, ApprovalError> {
    match current.filter(|current| current.object.metadata.uid == shown.object.metadata.uid) {
        Some(current) if awaited_plan(&current)? == awaited_plan(shown)? => Ok(current),
        _ => Err(ApprovalError::Changed(shown.title())),
    }
}

#[cfg(test)]
mod tests {
    use kube::api::DynamicObject;
    use serde_json::Value;

    use super::*;
    use crate::testing::merged;

    fn waiting(change: Value) -> StoredRun {
        let run = json!({
            "metadata": {"name": "now", "uid": "1"}, "spec": {},
            "status": {"phase": "AwaitingApproval", "planId": "p1"},
        });
        serde_json::from_value::<DynamicObject>(merged(run, change))
            .unwrap()
            .into()
    }

    #[test]
    fn only_an_edit_that_leaves_the_plan_waiting_is_passed_over() {
        let after = |change| with_same_plan(&waiting(json!({})), Some(waiting(change))).map(drop);
        after(json!({"metadata": {"labels": {"a": "b"}}, "spec": {"approvedPlan": "another"}})).unwrap();
        for (change, words) in [
            (json!({"metadata": {"uid": "2"}}), "replaced"),
            (json!({"status": {"planId": "p2"}}), "replaced"),
            (json!({"status": {"phase": "Cancelled"}}), "its phase is Cancelled"),
            (json!({"spec": {"cancel": true}}), "being cancelled"),
            (json!({"spec": {"approvedPlan": "p1"}}), "approved already"),
        ] {
            let error = after(change).unwrap_err().to_string();
            assert!(error.contains(words), "{error}");
        }
    }
}
