//! The requests that carry out a [`PodChange`].
//!
//! A patch of a pod's marks is built from the pod as the API server has it, and names that version. So two processes that
//! disagree about a pod cannot both succeed: one that gives a pod back keeps the other from marking it for eviction, and
//! the other way round. The eviction itself names no version, since the API server charges the PodDisruptionBudget before
//! it compares versions, and a request that fails there keeps the budget spent for two minutes.
//!
//! A released pod is marked before its eviction is sent, and a process that does not know the answer leaves it alone
//! until the mark has expired. Just before it gives a pod back or evicts it, the engine reads the ReplicaSet or the
//! replacement from the API server. The patches that nominate a pod or lift its gate name only its UID.

use chrono::{DateTime, SecondsFormat, TimeDelta, Utc};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use serde_json::{Value, json};

use super::LivePod;
use crate::{
    cluster::{
        OwnerRef, Sym,
        marks::{
            DO_NOT_DISRUPT, EVICTING_UNTIL, FORMER_DELETION_COST, FORMER_DO_NOT_DISRUPT, FORMER_OWNER, LEASED_BY,
            LEASED_UNTIL, NOMINATED_LABEL, NOMINATION_GATE, READY_PODS, RELEASED_LABEL, SURPLUS_LABEL,
        },
    },
    executor::{Nominee, PodAction, PodChange, PodRef, Release, RequesterId},
};

const DELETION_COST: &str = "controller.kubernetes.io/pod-deletion-cost";
const LOWEST_DELETION_COST: &str = "-2147483647";
/// It covers the time limits of the patch and of the eviction, and a request that arrives late after that.
const LONGEST_EVICTION: TimeDelta = TimeDelta::seconds(55);

/// One part of a change. The parts are carried out in order, until one fails.
pub struct PodStep<'a> {
    pub pod: &'a PodRef,
    pub request: PodRequest<'a>,
    /// If set, the change goes on when this step fails, and this is the warning.
    pub if_failed: Option<&'static str>,
}

pub enum PodRequest<'a> {
    /// Read the pod, and send what [`MetadataEdit::merge_patch`] returns. A pod that has gone needs nothing.
    EditMetadata(MetadataEdit<'a>),
    /// Read the ReplicaSet, and ask [`confirm_replicas`].
    ConfirmReplicas {
        replica_set: &'a OwnerRef,
        replicas: usize,
    },
    /// A merge patch of the status. It names the UID and no version, so the pod need not be read first.
    PatchStatus(Value),
    /// The same for a strategic merge patch of the spec. A pod that has gone needs nothing.
    PatchSpec(Value),
    /// Evict the pod if it is still released.
    EvictReleased,
    /// Evict a replacement that its ReplicaSet is about to delete, unless the pod that it replaces is no longer released.
    EvictSurplus {
        released: &'a PodRef,
    },
    DeletePlaceholder,
}

pub enum MetadataEdit<'a> {
    Release(&'a Release),
    RenewLease {
        requester: &'a RequesterId,
        until: DateTime<Utc>,
    },
    /// For a released pod, just before its eviction is sent.
    MarkForEviction {
        now: DateTime<Utc>,
    },
    MarkAsSurplus,
    GiveBack {
        replica_set: &'a OwnerRef,
        past_eviction: Option<&'a Sym>,
    },
    RemoveMarks,
}

/// The live object is not as the decision assumed.
#[derive(Debug, thiserror::Error)]
pub enum Outdated {
    #[error("the pod no longer belongs to its ReplicaSet")]
    Controller,
    #[error("the ReplicaSet has changed since the cache showed it")]
    ReplicaSet,
    #[error("the pod was deleted or given back")]
    NotReleased,
    #[error("an eviction of the pod has been sent since the cache showed it")]
    Eviction,
}

impl PodChange {
    pub fn steps(&self) -> Vec<PodStep<'_>> {
        let pod = &self.pod;
        let required = |request| PodStep {
            pod,
            request,
            if_failed: None,
        };
        let edit = |edit| required(PodRequest::EditMetadata(edit));
        match &self.action {
            PodAction::Release(release) => vec![edit(MetadataEdit::Release(release))],
            PodAction::RenewLease {
                requester,
                leased_until,
            } => {
                vec![edit(MetadataEdit::RenewLease {
                    requester,
                    until: *leased_until,
                })]
            }
            PodAction::GiveBack {
                replica_set,
                replicas,
                surplus,
                is_surplus_in_budget,
                past_eviction,
            } => {
                // Without the mark, the ReplicaSet may delete another pod, but never so that it is short of a Ready one.
                let mark = surplus.as_ref().map(|pod| PodStep {
                    pod,
                    request: PodRequest::EditMetadata(MetadataEdit::MarkAsSurplus),
                    if_failed: Some("cannot lower the deletion cost of a replacement"),
                });
                let confirm = required(PodRequest::ConfirmReplicas {
                    replica_set,
                    replicas: *replicas,
                });
                let give_back = edit(MetadataEdit::GiveBack {
                    replica_set,
                    past_eviction: past_eviction.as_ref(),
                });
                // A ReplicaSet deletes without asking the budget, which would go on counting both pods for a moment and let
                // another tool evict the old one. If the budget refuses, it has nothing left to give to that tool either.
                let evict = surplus
                    .as_ref()
                    .filter(|_| *is_surplus_in_budget)
                    .map(|surplus| PodStep {
                        pod: surplus,
                        request: PodRequest::EvictSurplus { released: pod },
                        if_failed: Some("cannot evict a replacement, so its ReplicaSet deletes it"),
                    });
                mark.into_iter()
                    .chain([confirm])
                    .chain(evict)
                    .chain([give_back])
                    .collect()
            }
            PodAction::EvictReleased => vec![required(PodRequest::EvictReleased)],
            PodAction::RemoveMarks => vec![edit(MetadataEdit::RemoveMarks)],
            PodAction::LiftGate { nominate } => {
                let nomination = nominate.as_ref().map(|nominee| PodStep {
                    pod,
                    request: nominate_to(pod, Some(nominee)),
                    if_failed: Some("cannot nominate a replacement, so the scheduler chooses its node"),
                });
                nomination.into_iter().chain([required(lift_gate(pod))]).collect()
            }
            PodAction::Nominate(nominee) => vec![required(nominate_to(pod, Some(nominee)))],
            PodAction::DeletePlaceholder => vec![required(PodRequest::DeletePlaceholder)],
            PodAction::WithdrawNomination => vec![required(nominate_to(pod, None))],
        }
    }
}

impl MetadataEdit<'_> {
    /// None if the pod needs no change, as one that is terminating never does.
    pub fn merge_patch(&self, live: &LivePod) -> Result<Option<Value>, Outdated> {
        let metadata = match *self {
            Self::MarkForEviction { .. } if live.is_terminating() || !live.is_released() => {
                return Err(Outdated::NotReleased);
            }
            Self::MarkForEviction { now } => {
                Some(json!({"annotations": {EVICTING_UNTIL: timestamp(now + LONGEST_EVICTION)}}))
            }
            _ if live.is_terminating() => None,
            Self::Release(wanted) => release(live, wanted)?,
            Self::RenewLease { requester, until } => {
                (live.is_released_by(requester)).then(|| json!({"annotations": {LEASED_UNTIL: timestamp(until)}}))
            }
            Self::MarkAsSurplus => mark_as_surplus(live),
            Self::GiveBack {
                replica_set,
                past_eviction,
            } => give_back(live, replica_set, past_eviction)?,
            Self::RemoveMarks => remove_marks(live),
        };
        Ok(metadata.map(|mut metadata| {
            metadata["resourceVersion"] = json!(live.version());
            json!({"metadata": metadata})
        }))
    }
}

/// Whether the live ReplicaSet, with this UID and `spec`, is still the one with the `replicas` that a decision relied on.
pub fn confirm_replicas(
    replica_set: &OwnerRef,
    replicas: usize,
    uid: Option<&str>,
    spec: &Value,
) -> Result<(), Outdated> {
    let is_unchanged = uid.is_some_and(|uid| replica_set.uid == *uid) && spec["replicas"] == replicas;
    is_unchanged.then_some(()).ok_or(Outdated::ReplicaSet)
}

fn release(live: &LivePod, release: &Release) -> Result<Option<Value>, Outdated> {
    let Release {
        replica_set,
        deployment,
        ready_pods,
        requester,
        leased_until,
        is_on_karpenter_node,
    } = release;
    if live.is_released_by(requester) {
        return Ok(None);
    }
    if live
        .controller()
        .is_none_or(|controller| replica_set.uid != *controller.uid)
    {
        return Err(Outdated::Controller);
    }
    let mut patch = json!({
        "ownerReferences": with_controller(live, deployment),
        "labels": {RELEASED_LABEL: live.uid()},
        "annotations": {
            FORMER_OWNER: replica_set.name, READY_PODS: ready_pods.to_string(),
            LEASED_BY: requester, LEASED_UNTIL: timestamp(*leased_until),
        },
    });
    if *is_on_karpenter_node {
        let own_value = (live.annotation(FORMER_DO_NOT_DISRUPT)).or(live.annotation(DO_NOT_DISRUPT));
        patch["annotations"][DO_NOT_DISRUPT] = json!("true");
        patch["annotations"][FORMER_DO_NOT_DISRUPT] = json!(own_value.unwrap_or_default());
    }
    Ok(Some(patch))
}

fn give_back(live: &LivePod, replica_set: &OwnerRef, past_eviction: Option<&Sym>) -> Result<Option<Value>, Outdated> {
    if !live.is_released() {
        return Ok(None);
    }
    if live.annotation(EVICTING_UNTIL) != past_eviction.map(Sym::as_str) || live.is_disruption_target() {
        return Err(Outdated::Eviction);
    }
    let mut patch = without_release_marks(live);
    patch["ownerReferences"] = with_controller(live, replica_set);
    Ok(Some(patch))
}

fn mark_as_surplus(live: &LivePod) -> Option<Value> {
    let former_cost = live.annotation(DELETION_COST).unwrap_or_default();
    (!live.has_label_with_own_uid(SURPLUS_LABEL)).then(|| {
        json!({
            "labels": {SURPLUS_LABEL: live.uid()},
            "annotations": {DELETION_COST: LOWEST_DELETION_COST, FORMER_DELETION_COST: former_cost},
        })
    })
}

fn remove_marks(live: &LivePod) -> Option<Value> {
    if live.has_label_with_own_uid(NOMINATED_LABEL) {
        return Some(json!({"labels": {NOMINATED_LABEL: null}}));
    }
    if live.has_label_with_own_uid(SURPLUS_LABEL) {
        let former_cost = live.annotation(FORMER_DELETION_COST).filter(|cost| !cost.is_empty());
        return Some(json!({
            "labels": {SURPLUS_LABEL: null},
            "annotations": {DELETION_COST: former_cost, FORMER_DELETION_COST: null},
        }));
    }
    (live.has_label_with_own_uid(RELEASED_LABEL) && !live.is_released()).then(|| without_release_marks(live))
}

fn without_release_marks(live: &LivePod) -> Value {
    let mut patch = json!({
        "labels": {RELEASED_LABEL: null},
        "annotations": {FORMER_OWNER: null, READY_PODS: null, LEASED_BY: null, LEASED_UNTIL: null, EVICTING_UNTIL: null},
    });
    // Without this mark, Karpenter's annotation is the pod's own.
    if let Some(former) = live.annotation(FORMER_DO_NOT_DISRUPT) {
        patch["annotations"][DO_NOT_DISRUPT] = json!(Some(former).filter(|value| !value.is_empty()));
        patch["annotations"][FORMER_DO_NOT_DISRUPT] = Value::Null;
    }
    patch
}

/// The pod's owner references, with another controller.
fn with_controller(live: &LivePod, controller: &OwnerRef) -> Value {
    let reference = OwnerReference {
        api_version: controller.api_version.to_string(),
        kind: controller.kind.to_string(),
        name: controller.name.to_string(),
        uid: controller.uid.to_string(),
        controller: Some(true),
        // As a ReplicaSet sets it on its own pods.
        block_owner_deletion: controller.owner_kind().is_revision().then_some(true),
    };
    let others = live.owners().iter().filter(|owner| owner.controller != Some(true));
    json!(others.chain([&reference]).collect::<Vec<_>>())
}

fn lift_gate(pod: &PodRef) -> PodRequest<'static> {
    let gate = json!({"name": NOMINATION_GATE, "$patch": "delete"});
    PodRequest::PatchSpec(json!({"metadata": {"uid": pod.uid}, "spec": {"schedulingGates": [gate]}}))
}

/// A patch of the status may change labels too, so the label comes and goes with the nomination.
fn nominate_to(pod: &PodRef, nominee: Option<&Nominee>) -> PodRequest<'static> {
    let label = nominee.filter(|nominee| nominee.is_labelled).map(|_| &pod.uid);
    PodRequest::PatchStatus(json!({
        "metadata": {"uid": pod.uid, "labels": {NOMINATED_LABEL: label}},
        "status": {"nominatedNodeName": nominee.map(|nominee| &nominee.node)},
    }))
}

fn timestamp(time: DateTime<Utc>) -> String {
    time.to_rfc3339_opts(SecondsFormat::Secs, true)
}
