//! A pod's status.

use super::spec::Requirements;
use crate::cluster::{
    ContainerRole, ContainerState, PodPhase, Resources, Sym,
    devices::GeneratedClaim,
    pod::{Condition, Health},
    wire::{Time, is_unset, message, or_default},
};

message! {
    pub struct PodStatus {
        phase: PodPhase = 1,
        reason: Option<Sym> = 4,
        message: Box<str> = 3,
        pub qos_class: Option<Sym> = 9,
        pub start_time: Option<Time> = 7,
        pub nominated_node_name: Option<Sym> = 11,
        pub conditions: Vec<StatusCondition> = 2,
        pub container_statuses: Vec<ContainerStatus> = 8,
        pub init_container_statuses: Vec<ContainerStatus> = 10,
        ephemeral_container_statuses: Vec<ContainerStatus> = 13,
        pub resources: Option<Box<Requirements>> = 20,
        pub allocated_resources: Option<Box<Resources>> = 19,
        resource_claim_statuses: Vec<ClaimStatus> = 15,
        extended_resource_claim_status: Option<ExtendedClaimStatus> = 18,
    }

    struct ClaimStatus {
        name: Sym = 1,
        resource_claim_name: Option<Sym> = 2,
    }

    struct ExtendedClaimStatus {
        resource_claim_name: Option<Sym> = 2,
    }

    /// Of a pod or of a node.
    pub struct StatusCondition {
        #[serde(rename = "type")]
        pub kind: Sym = 1,
        pub status: Sym = 2,
        reason: Option<Sym> = 5,
        pub last_transition_time: Option<Time> = 4,
    }

    pub struct ContainerStatus {
        pub name: Sym = 1,
        restart_count: i32 = 5,
        state: State = 2,
        pub resources: Option<Requirements> = 11,
        pub allocated_resources: Resources = 10,
    }

    struct State {
        waiting: Option<Waiting> = 1,
        terminated: Option<Terminated> = 3,
    }

    struct Waiting {
        reason: Option<Sym> = 1,
    }

    struct Terminated {
        reason: Option<Sym> = 3,
        exit_code: i32 = 1,
        started_at: Option<Time> = 5,
        finished_at: Option<Time> = 6,
    }
}

/// The kubelet forgets a container's earlier crashes once it has run for longer than this.
const BACK_OFF_RESET_SECONDS: i64 = 600;

impl Terminated {
    fn has_reset_back_off(&self) -> bool {
        // A container that could not be started has the start of 1970 as its start time.
        let started = self.started_at.map(Time::get).filter(|time| time.timestamp() > 0);
        let times = started.zip(self.finished_at.map(Time::get));
        times.is_some_and(|(started, finished)| (finished - started).num_seconds() > BACK_OFF_RESET_SECONDS)
    }
}

impl PodStatus {
    pub fn generated_claims(&self) -> Box<[GeneratedClaim]> {
        let of_templates =
            (self.resource_claim_statuses.iter()).map(|own| (Some(own.name.clone()), &own.resource_claim_name));
        let extended = (self.extended_resource_claim_status.iter()).map(|own| (None, &own.resource_claim_name));
        (of_templates.chain(extended))
            .filter_map(|(of, claim)| claim.clone().map(|claim| GeneratedClaim { of, claim }))
            .collect()
    }

    pub fn is_resize_infeasible(&self) -> bool {
        let is_infeasible = |reason: &Option<Sym>| reason.as_ref().is_some_and(|reason| reason == "Infeasible");
        (self.conditions.iter())
            .any(|condition| condition.kind == "PodResizePending" && is_infeasible(&condition.reason))
    }

    pub fn into_health(self) -> Health {
        let states = |statuses: Vec<ContainerStatus>, role| {
            statuses.into_iter().map(move |status| ContainerState {
                role,
                restarts: status.restart_count.max(0).unsigned_abs(),
                exit_code: status.state.terminated.as_ref().map(|terminated| terminated.exit_code),
                has_reset_back_off: status
                    .state
                    .terminated
                    .as_ref()
                    .is_some_and(Terminated::has_reset_back_off),
                reason: match status.state.waiting {
                    Some(waiting) => waiting.reason,
                    None => status.state.terminated.and_then(|terminated| terminated.reason),
                },
            })
        };
        // A running pod whose readiness is not reported counts as Ready, so that it gets the same protection.
        let readiness = self.conditions.iter().find(|condition| condition.kind == "Ready");
        Health {
            phase: self.phase,
            ready: self.phase == PodPhase::Running && readiness.is_none_or(|condition| condition.status == "True"),
            reason: self.reason,
            failure: Some(self.message).filter(|message| self.phase == PodPhase::Failed && !message.is_empty()),
            conditions: self
                .conditions
                .into_iter()
                .map(|condition| Condition {
                    kind: condition.kind,
                    status: condition.status,
                    reason: condition.reason,
                })
                .collect(),
            containers: states(self.container_statuses, ContainerRole::App)
                .chain(states(self.init_container_statuses, ContainerRole::Init))
                .chain(states(self.ephemeral_container_statuses, ContainerRole::Ephemeral))
                .collect(),
        }
    }
}
