//! The moves that makeRoom would make for a pod, as a remedy.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::change::Change;
use crate::{
    api::{API_VERSION, GoDuration, GoalOutcome, MakeRoom, Placement, Policy, Steering, Strategy, Surge},
    cluster::{Object, Pod, Sym},
    diagnose::words::quoted,
    plan::{self, Goal, Plan, Request},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Relocation {
    pub pod: String,
    pub to: Sym,
}

/// One plan for all Pending pods, since they compete for the same room.
pub struct RoomPlan {
    plan: Plan,
    /// Creates a run that makes the moves. None if the policy's own runs make them.
    command: Option<String>,
}

/// The policy's scope, protections and limits, with makeRoom as its only strategy.
fn with_make_room(policy: &Policy) -> Policy {
    Policy {
        strategies: vec![Strategy::MakeRoom(MakeRoom::default()).into()],
        placement: Placement {
            steering: Some(Steering::Nominate),
            surge: policy.placement.surge.or(Some(Surge::WhenNeeded)),
            ..policy.placement.clone()
        },
        scope: policy.scope.clone(),
        protect: policy.protect.clone(),
        limits: policy.limits.clone(),
        ..Policy::default()
    }
}

fn command_to_run(policy: &Policy, namespaces: Option<&[String]>) -> String {
    let (kind, metadata) = match namespaces {
        Some([namespace]) => (
            "DeschedulingRun",
            json!({"generateName": "make-room-", "namespace": namespace}),
        ),
        _ => ("ClusterDeschedulingRun", json!({"generateName": "make-room-"})),
    };
    let run = json!({"apiVersion": API_VERSION, "kind": kind, "metadata": metadata, "spec": {"policy": policy}});
    format!("echo {} | kubectl create -f -", quoted(&run.to_string()))
}

impl RoomPlan {
    pub fn new(request: &Request<'_>) -> Self {
        let has_own = (request.policy.strategies.iter()).any(|entry| matches!(entry.strategy, Strategy::MakeRoom(_)));
        let mut policy = if has_own {
            request.policy.clone()
        } else {
            with_make_room(request.policy)
        };
        // The pod is asked about now, even if a run would wait for it to be older.
        for entry in &mut policy.strategies {
            if let Strategy::MakeRoom(args) = &mut entry.strategy {
                args.min_pending_age = Some(GoDuration::default());
            }
        }
        // A pod in a hand-made snapshot, or one that is only a moment old, lacks the scheduler's verdict.
        let mut cluster = request.cluster.clone();
        let untried = request
            .cluster
            .unbound_pods()
            .filter(|pod| pod.spec.gates.is_empty() && pod.health.conditions.is_empty());
        untried
            .filter(|pod| pod.is_active())
            .for_each(|pod| cluster.insert(Object::Pod(pod.as_unschedulable())));
        Self {
            plan: plan::plan(&Request {
                cluster: &cluster,
                policy: &policy,
                ..*request
            }),
            command: (!has_own).then(|| command_to_run(&policy, request.namespaces)),
        }
    }

    /// The pod's node, and the step that makes room there.
    pub fn change_for(&self, pod: &Pod) -> Option<(Sym, Change)> {
        let (key, mut goals) = (pod.key(), self.plan.goals.iter());
        let goal = goals.find(|goal| goal.subject == key && goal.outcome == GoalOutcome::Planned)?;
        let moves = self
            .plan
            .moves
            .iter()
            .filter(|planned| planned.goal == Some(Goal::of(goal)));
        let relocations = moves.filter_map(|planned| {
            let (pod, to) = (planned.pod.key(), planned.assumed.clone()?);
            Some(Relocation { pod, to })
        });
        let change = Change::MovePods {
            node: goal.node_name().into(),
            moves: relocations.collect(),
            command: self.command.clone(),
        };
        Some((goal.node_name().into(), change))
    }
}
