//! The Kubernetes Events on a moved pod and on its workload, and on the node or the pod of a goal.

use k8s_openapi::api::core::v1::ObjectReference;

use super::{Run, Step, goals::pending_pod};
use crate::{
    api::{Eviction, GoalKind, GoalOutcome, GoalStatus, Method},
    cluster::{Cluster, Workload},
    executor::{Effect, PodEvent, moves::OldPod},
    report,
};

const OPT_OUT: &str = "To opt out, annotate the pod template with descheduler.alpha.kubernetes.io/evict: \"false\"";
/// A note has at most 1,024 bytes, and a long cause must not push the advice out.
const NOTE_BYTES_BEFORE_OPT_OUT: usize = 900;

impl Run {
    pub(super) fn publish_release(&self, step: &mut Step<'_>, old: &OldPod, row: &Eviction) {
        let (run, name, cause) = (&self.identity.title, &old.id.name, cause(row));
        let note = format!(
            "{run} starts a replacement for {name}, to evict it{cause}{}",
            expectation(row)
        );
        self.publish_on_both(step, old, row, "Surging", &note);
    }

    pub(super) fn publish_eviction(&self, step: &mut Step<'_>, old: &OldPod, row: &Eviction) {
        let replacement = match (row.method, &row.to) {
            (Method::Surge, Some(node)) => format!("; its replacement is Ready on {node}"),
            _ => expectation(row),
        };
        let note = format!(
            "{} evicted {}{}{replacement}",
            self.identity.title,
            old.id.name,
            cause(row)
        );
        self.publish_on_both(step, old, row, "Descheduled", &note);
    }

    pub(super) fn publish_warning(&self, step: &mut Step<'_>, old: &OldPod, row: &Eviction, warning: &str) {
        if let Some(workload) = &old.workload {
            let regarding = workload_reference(step.cluster.ok(), old, workload);
            let note = format!("{}: {warning}", self.identity.title);
            let event = PodEvent {
                is_warning: true,
                ..self.event(row, regarding, &row.outcome.to_string(), &note)
            };
            step.effects.push(Effect::Publish(Box::new(event)));
        }
    }

    pub(super) fn publish_goal(&self, step: &mut Step<'_>, goal: &GoalStatus) {
        let pod = step.cluster.ok().and_then(|cluster| pending_pod(cluster, goal));
        let (kind, namespace, name, uid) = match (goal.kind, pod) {
            // `kubectl describe node` takes a node's name for its UID.
            (GoalKind::EmptyNode, _) => ("Node", None, &*goal.subject, &*goal.subject),
            (GoalKind::MakeRoom, Some(pod)) => ("Pod", Some(pod.namespace.to_string()), &*pod.name, &*pod.uid),
            (GoalKind::MakeRoom, None) => return,
        };
        let reason = format!("Goal{}", goal.outcome);
        let event = PodEvent {
            key: format!("{}/{}/{reason}", self.identity.id, goal.subject),
            regarding: ObjectReference {
                api_version: Some("v1".into()),
                kind: Some(kind.into()),
                namespace,
                name: Some(name.into()),
                uid: Some(uid.into()),
                ..ObjectReference::default()
            },
            is_warning: goal.outcome != GoalOutcome::Reached,
            reason,
            note: format!("{}: {}", self.identity.title, report::explain_goal(goal)),
        };
        step.effects.push(Effect::Publish(Box::new(event)));
    }

    /// The pod's Event is hard to find once the pod has gone, so its workload gets one too.
    fn publish_on_both(&self, step: &mut Step<'_>, old: &OldPod, row: &Eviction, reason: &str, note: &str) {
        let pod = ObjectReference {
            api_version: Some("v1".into()),
            kind: Some("Pod".into()),
            namespace: Some(old.id.namespace.to_string()),
            name: Some(old.id.name.clone()),
            uid: Some(row.uid.clone()),
            ..ObjectReference::default()
        };
        let workload = (old.workload.as_ref()).map(|workload| workload_reference(step.cluster.ok(), old, workload));
        let note = format!("{}. {OPT_OUT}", report::clip(note, NOTE_BYTES_BEFORE_OPT_OUT));
        for regarding in [Some(pod), workload].into_iter().flatten() {
            let event = self.event(row, regarding, reason, &note);
            step.effects.push(Effect::Publish(Box::new(event)));
        }
    }

    fn event(&self, row: &Eviction, regarding: ObjectReference, reason: &str, note: &str) -> PodEvent {
        let kind = regarding.kind.as_deref().unwrap_or_default();
        PodEvent {
            key: format!("{}/{}/{kind}/{reason}", self.identity.id, row.uid),
            regarding,
            is_warning: false,
            reason: reason.to_owned(),
            note: note.to_owned(),
        }
    }
}

/// ` from n1 for RemoveDuplicates: …`
fn cause(row: &Eviction) -> String {
    let from = row.from.as_ref().map(|node| format!(" from {node}"));
    format!("{} for {}: {}", from.unwrap_or_default(), row.strategy, row.why)
}

fn expectation(row: &Eviction) -> String {
    let verb = if row.nominated { "nominated to" } else { "expected on" };
    match &row.predicted[..] {
        [] => String::new(),
        nodes => format!("; its replacement is {verb} {}", nodes.join(" or ")),
    }
}

/// `kubectl describe` finds an object's Events only by its UID.
fn workload_reference(cluster: Option<&Cluster>, old: &OldPod, workload: &Workload) -> ObjectReference {
    let watched = cluster.and_then(|cluster| cluster.owner(&workload.namespace, &workload.kind, &workload.name));
    let controller = old
        .pod
        .as_ref()
        .and_then(|pod| pod.controller())
        .filter(|owner| owner.kind == workload.kind);
    let (api_version, uid) = match (watched, controller) {
        (Some(owner), _) => (Some(&owner.api_version), Some(&owner.uid)),
        (None, Some(owner)) => (Some(&owner.api_version), Some(&owner.uid)),
        (None, None) => (None, None),
    };
    ObjectReference {
        api_version: api_version.map(ToString::to_string),
        uid: uid.map(ToString::to_string),
        kind: Some(workload.kind.to_string()),
        namespace: Some(workload.namespace.to_string()),
        name: Some(workload.name.to_string()),
        ..ObjectReference::default()
    }
}
