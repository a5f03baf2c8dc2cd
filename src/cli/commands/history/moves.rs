//! Finds the moves of one pod or workload.
//!
//! The runs that are kept know most, and the operator tells a tenant what cluster runs did to its pods. Events last only
//! about an hour, but they are all that `reseat run` leaves behind, and all that is left to a user who may only read.

use k8s_openapi::api::core::v1::Event;
use kube::{Api, api::ListParams};
use serde::Serialize;

use super::subject::PodOrWorkload;
use crate::{
    api::Query,
    cli::{
        arguments::{ObjectName, title},
        connection::{ListScope, Lookup},
        error::Error,
        input::{StoredRun, server_side},
        output,
    },
    engine::{EVENT_CONTROLLER, call},
    operator::ResourceType,
    report::{self, PastMove},
    timing::format_time,
};

#[derive(Serialize)]
pub struct FoundMoves {
    /// The oldest first.
    pub moves: Vec<PastMove>,
}

pub async fn find(lookup: &Lookup, subject: &PodOrWorkload, policy: Option<&ObjectName>) -> Result<FoundMoves, Error> {
    let (runs, mut moves) = read_runs(lookup, subject).await?;
    let known = runs
        .iter()
        .map(|run| format!("{} {}", ResourceType::Run.kind(&run.key), run.key.name));
    let known = Vec::from_iter(known.chain(moves.iter().filter_map(|past| past.run.clone())));
    let of_policy = |name: &ObjectName| format!("ClusterDeschedulingPolicy {}", name.name);
    moves.retain(|past| policy.is_none_or(|name| past.policy == Some(of_policy(name))));
    let runs = StoredRun::of_policy(runs, policy)?;
    for run in (runs.iter()).filter(|run| run.field("/status/totals/planned").as_u64() > Some(0)) {
        let policy = run.policy().map(|key| title(ResourceType::Policy, &key));
        match run.status() {
            Ok(status) => moves.extend(report::past_moves(status, run.title(), policy).filter(is_of(subject))),
            Err(error) => output::report("warning", &error.with_causes()),
        }
    }
    let events = read_events(lookup, subject).await.into_iter();
    moves.extend(
        events
            .filter(|event| is_news(event, &known, policy))
            .map(|event| PastMove {
                time: event.metadata.creation_timestamp.as_ref().map(report::instant),
                run: None,
                policy: None,
                eviction: None,
                event: event.message,
            }),
    );
    if moves.is_empty() {
        let oldest = runs.iter().filter_map(StoredRun::start_time).min();
        let reach = oldest.map(|time| format!("; the oldest that is kept started at {}", format_time(time)));
        let searched = format!(
            "searched {} and the Events{}",
            report::count(runs.len(), "run"),
            reach.unwrap_or_default()
        );
        output::report("note", &searched);
    }
    moves.sort_by_key(|past| past.time);
    Ok(FoundMoves { moves })
}

fn is_of(subject: &PodOrWorkload) -> impl Fn(&PastMove) -> bool {
    |past| past.eviction.as_ref().is_some_and(|row| subject.is_in(row))
}

/// The runs of either kind that the user may list, and the subject's moves in the other cluster runs.
async fn read_runs(lookup: &Lookup, subject: &PodOrWorkload) -> Result<(Vec<StoredRun>, Vec<PastMove>), Error> {
    let own = (subject.namespace.clone()).map_or(ListScope::AllNamespaces, ListScope::Namespace);
    let (mut runs, mut moves) = (Vec::new(), Vec::new());
    let note = |kind: &str| {
        let note = format!("you may not list {kind}, so their moves show only while Kubernetes keeps the Events");
        output::report("note", &note);
    };
    match lookup.list_allowed(ResourceType::Run, &[own]).await {
        Err(error) if error.is_forbidden() => note("DeschedulingRuns"),
        listed => runs.extend(listed?),
    }
    match lookup.list_allowed(ResourceType::Run, &[ListScope::Cluster]).await {
        Err(error) if error.is_forbidden() => match ask_operator(lookup, subject).await {
            Ok(found) => moves.extend(found.into_iter().filter(is_of(subject))),
            Err(error) => {
                output::report("note", &error.with_causes());
                note("ClusterDeschedulingRuns");
            }
        },
        listed => runs.extend(listed?),
    }
    Ok((runs.into_iter().map(StoredRun::from).collect(), moves))
}

async fn ask_operator(lookup: &Lookup, subject: &PodOrWorkload) -> Result<Vec<PastMove>, Error> {
    let namespace = subject
        .namespace
        .as_deref()
        .unwrap_or(lookup.client.default_namespace());
    let query = Query {
        explain_pod: None,
        moves_of: Some(subject.name.clone()),
    };
    server_side::ask(lookup, namespace, query).await
}

async fn read_events(lookup: &Lookup, subject: &PodOrWorkload) -> Vec<Event> {
    let selector = format!(
        "reportingComponent={EVENT_CONTROLLER},involvedObject.name={}",
        subject.name
    );
    let parameters = ListParams::default().fields(&selector);
    let list = async |api: Api<Event>| call(api.list(&parameters)).await;
    let client = || lookup.client.clone();
    let listed = match &subject.namespace {
        Some(namespace) => list(Api::namespaced(client(), namespace)).await,
        None => match list(Api::all(client())).await {
            Err(error) if error.code() == Some(403) => list(Api::default_namespaced(client())).await,
            listed => listed,
        },
    };
    let mut events = listed.map(|list| list.items).unwrap_or_else(|error| {
        output::report("warning", &format!("cannot list Events: {error}"));
        Vec::new()
    });
    events.retain(|event| {
        let object = &event.involved_object;
        let [namespace, kind, name] =
            [&object.namespace, &object.kind, &object.name].map(|text| text.as_deref().unwrap_or_default());
        matches!(event.reason.as_deref(), Some("Descheduled" | "RolledBack")) && subject.is(namespace, kind, name)
    });
    events
}

/// Whether the Event is of a run that is not among these. Its note starts with the run's kind and name.
fn is_news(event: &Event, runs: &[String], policy: Option<&ObjectName>) -> bool {
    let words: Vec<&str> = event.message.iter().flat_map(|note| note.split([' ', ':'])).collect();
    let is_of_run = |run: &String| run.split(' ').eq(words.iter().copied().take(2));
    let is_of_policy = |policy: &ObjectName| words.windows(2).any(|pair| pair == ["policy", &policy.name]);
    !runs.iter().any(is_of_run) && policy.is_none_or(is_of_policy)
}
