//! Creates a run for each group of requests that has none.

use std::{convert::Infallible, time::Duration};

use chrono::Utc;
use futures::future::join_all;
use hashbrown::HashMap;
use kube::{ResourceExt, api::PostParams};
use tokio::time::{Instant, sleep, timeout};

use crate::{
    api::{AdmitReason, Trigger},
    engine::{call, lock},
    executor::RequestGroup,
    operator::{
        Leader, Operator,
        entries::DRAINED_NODE_ANNOTATION,
        objects::{ObjectKey, ResourceType},
    },
};

const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// Lets the cordon that came just before an eviction reach the cache, and spaces the passes out in a storm.
const PAUSE: Duration = Duration::from_millis(100);
/// How long the watch gets to show a run that was just created.
const WATCH_LAG: Duration = Duration::from_secs(10);

pub async fn create_runs(leader: &Leader) -> Infallible {
    let operator = &*leader.operator;
    // The runs that the watch has not shown yet.
    let mut created = HashMap::<RequestGroup, (ObjectKey, Instant)>::new();
    loop {
        let _ = timeout(POLL_INTERVAL, operator.interception.reviewed.notified()).await;
        sleep(PAUSE).await;
        let mut groups = operator.cluster.read(|cluster| {
            let mut requests = lock(&operator.interception.requests);
            requests.refresh(cluster, Utc::now());
            requests.untaken_groups()
        });
        if groups.is_empty() || !leader.lease.is_held() || operator.shutdown.is_cancelled() {
            continue;
        }
        let open_runs = operator.resources.read(|resources| {
            created.retain(|_, (run, at)| !resources.runs.contains_key(run) && at.elapsed() < WATCH_LAG);
            let open = resources.runs.values().filter(|run| !run.summary.phase.is_finished());
            Vec::from_iter(open.filter_map(|run| Some((run.request_group()?, run.meta.uid.clone()))))
        });
        let Ok(open_runs) = open_runs else { continue };
        for (group, run) in open_runs {
            if !lock(&operator.interception.requests).is_run_full(&run) {
                groups.remove(&group);
            }
        }
        let new = groups.into_iter().filter(|group| !created.contains_key(group));
        let new = join_all(new.map(async |group| Some((create(operator, &group).await?, group)))).await;
        created.extend(
            new.into_iter()
                .flatten()
                .map(|(run, group)| (group, (run, Instant::now()))),
        );
    }
}

/// After a failure that may pass, the next pass tries again.
async fn create(operator: &Operator, group: &RequestGroup) -> Option<ObjectKey> {
    let admit = |message: &str| {
        lock(&operator.interception.requests).admit_untaken(group, AdmitReason::RunStopped, message);
        None
    };
    let (namespace, name) = group.policy.clone();
    let key = ObjectKey { namespace, name };
    let Some(policy) = operator.resources.read(|resources| resources.policy(&key)).ok()? else {
        return admit("the policy was deleted");
    };
    let host = group.node.as_ref().and_then(|node| node.split('.').next());
    let mut run = policy.new_run(host, Utc::now(), Trigger::Eviction);
    run.annotations_mut()
        .extend((group.node.iter()).map(|node| (DRAINED_NODE_ANNOTATION.to_owned(), node.to_string())));
    match call(
        ResourceType::Run
            .api(&operator.client, &key)
            .create(&PostParams::default(), &run),
    )
    .await
    {
        Ok(_) => {
            tracing::info!(policy = %key, run = run.name_any(), trigger = %Trigger::Eviction, "created a run");
            Some(key.sibling(&run.name_any()))
        }
        // Another run got that name in the same second.
        Err(error) if error.code() == Some(409) => None,
        Err(error) => {
            tracing::warn!(policy = %key, %error, "cannot create a run for intercepted evictions");
            operator.metrics.count_error("create_run");
            (!error.is_transient()).then(|| admit(&format!("its run could not be created: {error}")))?
        }
    }
}
