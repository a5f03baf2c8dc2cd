//! Tells the owners of workloads and namespaces, with a warning Event, that an annotation of theirs cannot be read.

use std::{convert::Infallible, time::Duration};

use chrono::Utc;
use hashbrown::HashSet;
use k8s_openapi::api::core::v1::ObjectReference;
use tokio::time::sleep;

use super::Leader;
use crate::{
    api::SkipReason,
    cluster::{Cluster, Sym},
    executor::PodEvent,
    plan::describe_unreadable_setting,
};

const CHECK_INTERVAL: Duration = Duration::from_secs(5);
/// Kubernetes keeps an Event for an hour by default, so each is repeated that often.
const REPEAT_SECONDS: i64 = 3600;
/// So that one namespace cannot crowd out the Events of moves.
const MOST_PER_NAMESPACE: usize = 20;

pub async fn keep_warning(leader: &Leader) -> Infallible {
    let (operator, mut sent) = (&leader.operator, HashSet::new());
    loop {
        if let Ok(cluster) = operator.cluster.snapshot() {
            let served = (cluster.namespaces()).filter(|name| operator.options.why_excluded(Some(name)).is_none());
            let period = Utc::now().timestamp() / REPEAT_SECONDS;
            let due = Vec::from_iter(served.flat_map(|namespace| warnings_in(&cluster, namespace, period)));
            (due.iter().filter(|event| !sent.contains(&event.key)))
                .for_each(|event| operator.events.publish_once(event));
            sent = due.into_iter().map(|event| event.key).collect();
        }
        sleep(CHECK_INTERVAL).await;
    }
}

fn warnings_in(cluster: &Cluster, namespace: &Sym, period: i64) -> impl Iterator<Item = PodEvent> {
    let objects = cluster.tenant_settings_in(namespace);
    let settings = objects.flat_map(|object| object.settings.iter().map(move |setting| (object, setting)));
    let events = settings.filter_map(move |(object, setting)| {
        Some(PodEvent {
            note: describe_unreadable_setting(setting)?,
            key: format!("{}/{}/{}/{period}", object.uid, setting.key, setting.text),
            regarding: ObjectReference {
                api_version: Some(object.api_version.to_owned()),
                kind: Some(object.kind.to_owned()),
                // Also for a Namespace, whose Events would otherwise go to `default`, where its users cannot see them.
                namespace: Some(namespace.to_string()),
                name: Some(object.name.to_string()),
                uid: Some(object.uid.to_string()),
                ..ObjectReference::default()
            },
            is_warning: true,
            reason: SkipReason::UnreadableAnnotation.to_string(),
        })
    });
    events.take(MOST_PER_NAMESPACE)
}
