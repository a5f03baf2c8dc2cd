//! Has the operator plan, or answer a query, for a user who may create runs but may not list the whole cluster.

use std::time::Duration;

use kube::api::{DeleteParams, DynamicObject, PostParams};
use serde::de::DeserializeOwned;
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::{StoredRun, spinner};
use crate::{
    api::{Phase, Query, RunSpec, RunStatus},
    cli::{
        connection::Lookup,
        error::{Error, ServerSideError},
        output,
        process::cancel_on_signal,
    },
    engine::call,
    operator::{ObjectKey, ResourceType},
};

const POLL_INTERVAL: Duration = Duration::from_millis(200);
/// A run gets its status only once it is planned or answered, and may first wait for other runs' plans.
const TIMEOUT: Duration = Duration::from_secs(60);

pub async fn ask<T: DeserializeOwned>(lookup: &Lookup, namespace: &str, query: Query) -> Result<T, Error> {
    let spec = RunSpec {
        query: Some(query),
        ..RunSpec::default()
    };
    let answer = run(lookup, Some(namespace.to_owned()), &spec).await?.answer;
    Ok(serde_json::from_str(&answer.unwrap_or_default()).map_err(ServerSideError::Unreadable)?)
}

/// Creates a run that evicts nothing, waits for its status, and deletes it.
pub async fn run(lookup: &Lookup, namespace: Option<String>, spec: &RunSpec) -> Result<RunStatus, Error> {
    let _progress = spinner("{spinner} waiting for the operator: {elapsed}");
    let prefix = if spec.query.is_some() { "query-" } else { "plan-" };
    let (name, interrupted) = (String::new(), cancel_on_signal()?);
    let resource = ResourceType::Run.resource(namespace.is_some());
    let api = ResourceType::Run.api(&lookup.client, &ObjectKey { namespace, name });
    let mut object = DynamicObject::new("", &resource).data(json!({"spec": spec}));
    (object.metadata.name, object.metadata.generate_name) = (None, Some(prefix.into()));
    let created = call(api.create(&PostParams::default(), &object)).await;
    let run = StoredRun::from(created.map_err(ServerSideError::Create)?);

    let status = interrupted.run_until_cancelled(final_status(lookup, &run.key)).await;
    if let Err(error) = call(api.delete_opt(&run.key.name, &DeleteParams::default())).await {
        output::report("warning", &format!("cannot delete {}: {error}", run.title()));
    }
    let status = status.ok_or(ServerSideError::Stopped)??;
    if status.phase == Phase::Succeeded {
        return Ok(status);
    }
    let complete = status.condition("Complete");
    let message = complete.map_or("", |condition| &condition.message);
    Err(ServerSideError::Failed(format!("{}: {message}", status.phase)).into())
}

async fn final_status(lookup: &Lookup, key: &ObjectKey) -> Result<RunStatus, Error> {
    let deadline = Instant::now() + TIMEOUT;
    while Instant::now() < deadline {
        let object = lookup.get_by_key(ResourceType::Run, key).await?;
        match StoredRun::from(object.ok_or(ServerSideError::Stopped)?).status() {
            Ok(status) if status.phase.is_finished() => return Ok(status),
            Ok(_) | Err(Error::NoStatus(_)) => sleep(POLL_INTERVAL).await,
            Err(error) => return Err(error),
        }
    }
    Err(ServerSideError::TimedOut(TIMEOUT).into())
}
