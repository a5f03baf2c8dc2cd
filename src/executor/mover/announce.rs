//! Tells the world what a move has done: with Kubernetes Events on the pod and its workload, in the log and the
//! metrics, and in the memory.

use k8s_openapi::api::core::v1::ObjectReference;

use super::{Move, MoveEvent, outcome};
use crate::{
    api::{Eviction, Method},
    cluster::Workload,
    executor::{Effect, PodEvent, RunEvent, Step},
    report,
};

const ADVICE: &str = "To say when and how its pods move, annotate the workload with reseat.dev/window, \
                      reseat.dev/freeze-until or reseat.dev/surge-only";
/// A note has at most 1,024 bytes, and a long cause must not push the advice out.
const NOTE_BYTES_BEFORE_ADVICE: usize = 880;

pub fn announce(step: &mut Step<'_>, moved: &Move, event: &MoveEvent) {
    match event {
        MoveEvent::Released => {
            let (row, name) = (moved.row(), &moved.spec.old.id.name);
            let action = format!(
                "starts a replacement for {name}, to evict it{}{}",
                cause(&row),
                expectation(&row)
            );
            publish_on_both(step, moved, "Surging", &action);
            step.report(RunEvent::Released(row));
        }
        MoveEvent::Evicted => {
            if let Some(workload) = moved
                .spec
                .old
                .workload
                .as_ref()
                .filter(|_| !moved.record().intent.clean_up)
            {
                let cooldown = step.limits.workload_cooldown();
                (step.memory).start_cooldown(workload, &step.requester.id, cooldown, step.now);
            }
            publish_eviction(step, moved);
            step.report(RunEvent::Evicted(moved.row()));
        }
        MoveEvent::Finished { .. } => announce_outcome(step, moved),
        MoveEvent::ReplacementCrashed => {
            if let Some(warning) = remember_and_warn(step, moved) {
                let row = moved.row();
                step.report(RunEvent::ReplacementCrashed { row, warning });
            }
        }
        _ => {}
    }
}

/// Returns the warning, if the move went wrong.
fn remember_and_warn(step: &mut Step<'_>, finished: &Move) -> Option<String> {
    let warning = outcome::remember(step, finished)?;
    if let Some(workload) = &finished.spec.old.workload {
        let regarding = workload_reference(step, finished, workload);
        let note = format!("{}: {warning}", step.requester.title);
        let event = PodEvent {
            is_warning: true,
            ..event(step, finished, regarding, &finished.row().outcome.to_string(), &note)
        };
        step.effects.push(Effect::Publish(Box::new(event)));
    }
    Some(warning)
}

fn announce_outcome(step: &mut Step<'_>, finished: &Move) {
    let (row, warning) = (finished.row(), remember_and_warn(step, finished));
    let node = finished
        .replacement()
        .filter(|pod| pod.node.is_some() || pod.is_unschedulable());
    let event = RunEvent::Finished {
        strategy: finished.spec.strategy_kind,
        took: (step.now - finished.record().started_at).to_std().unwrap_or_default(),
        missed: outcome::missed(finished),
        nomination_held: (node.filter(|_| finished.spec.is_nominated)).map(|pod| pod.node == finished.assumed_node()),
        row,
        warning,
    };
    step.report(event);
}

pub fn publish_eviction(step: &mut Step<'_>, evicted: &Move) {
    let row = evicted.row();
    let replacement = match (row.method, &row.to) {
        (Method::Surge, Some(node)) => format!("; its replacement is Ready on {node}"),
        _ => expectation(&row),
    };
    let action = format!("evicted {}{}{replacement}", evicted.spec.old.id.name, cause(&row));
    publish_on_both(step, evicted, "Descheduled", &action);
}

/// The pod's Event is hard to find once the pod has gone, so its workload gets one too.
fn publish_on_both(step: &mut Step<'_>, moved: &Move, reason: &str, action: &str) {
    let old = &moved.spec.old;
    let pod = old.id.to_object_reference();
    let workload = (old.workload.as_ref()).map(|workload| workload_reference(step, moved, workload));
    let note = format!("{} {action}", step.requester.title);
    let mut note = report::clip(&note, NOTE_BYTES_BEFORE_ADVICE);
    // No annotation keeps someone else from evicting the pod.
    if !moved.spec.is_requested {
        note += &format!(". {ADVICE}");
    }
    for regarding in [Some(pod), workload].into_iter().flatten() {
        let event = event(step, moved, regarding, reason, &note);
        step.effects.push(Effect::Publish(Box::new(event)));
    }
}

fn event(step: &Step<'_>, moved: &Move, regarding: ObjectReference, reason: &str, note: &str) -> PodEvent {
    let kind = regarding.kind.as_deref().unwrap_or_default();
    PodEvent {
        key: format!("{}/{}/{kind}/{reason}", step.requester.id, moved.uid()),
        regarding,
        is_warning: false,
        reason: reason.to_owned(),
        note: note.to_owned(),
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
fn workload_reference(step: &Step<'_>, moved: &Move, workload: &Workload) -> ObjectReference {
    let watched =
        (step.cluster.ok()).and_then(|cluster| cluster.owner(&workload.namespace, &workload.kind, &workload.name));
    let controller = moved.spec.old.pod.as_ref().and_then(|pod| pod.controller());
    let (api_version, uid) = match (watched, controller.filter(|owner| owner.kind == workload.kind)) {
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
