//! What a requester asks of the mover.

use std::sync::Arc;

use chrono::{DateTime, Utc};

use crate::{
    api::{Eviction, Method, MoveRecord, Policy},
    cluster::{Cluster, Pod, Sample, Sym, Workload},
    executor::{PodRef, memory::workload_named},
    plan::{Goal, PlannedMove},
    report,
};

#[derive(Clone, Debug)]
pub struct MoveSpec {
    pub old: OldPod,
    /// What rows and Events name as the cause of the move, such as the label of a strategy entry.
    pub strategy: String,
    /// For metrics, so never a name that a user chose.
    pub strategy_kind: &'static str,
    pub why: String,
    pub method: Method,
    pub why_not_surge: Option<String>,
    pub causes_downtime: bool,
    pub lacks_pre_stop: bool,
    /// Whether the replacement is nominated to `assumed`.
    pub is_nominated: bool,
    /// The likeliest nodes for the replacement, best first.
    pub predicted: Vec<Sym>,
    /// The node on which later moves assume that the replacement runs.
    pub assumed: Option<Sym>,
    /// Whether the move is wasted if the replacement returns to the same node.
    pub must_leave: bool,
    pub is_clean_up: bool,
    pub goal: Option<Goal>,
    /// Set if the move comes from a plan. Its requester then checks it before it starts, and where its surge lands.
    pub plan: Option<PlanOrigin>,
    /// The old pod's usage when the move was checked.
    pub measured: Option<Sample>,
    /// Set if the pod goes by this time whether or not it is moved. The move then waits for no slow start and no other
    /// workload's request, and a replacement that is Ready by then need not be stable.
    pub deadline: Option<DateTime<Utc>>,
    /// Whether someone else has asked for the eviction, and is waiting for it.
    pub is_requested: bool,
    /// The grace period that they asked for.
    pub grace_seconds: Option<u32>,
}

/// The pod that is evicted.
#[derive(Clone, Debug)]
pub struct OldPod {
    pub id: PodRef,
    pub workload: Option<Workload>,
    pub node: Option<Sym>,
    /// As it was before the move. None if it had gone before this process restored the move.
    pub pod: Option<Arc<Pod>>,
}

#[derive(Clone, Debug)]
pub struct PlanOrigin {
    /// The index that the strategy entry had when it selected the pod.
    pub entry: usize,
    /// The node that the plan's later moves assume. A check may choose another.
    pub assumed: Option<Sym>,
    /// Whether the requester's queue was replaced while the move was in flight.
    pub is_superseded: bool,
    /// Someone has approved the move, so the journal lists it from the start, and it is never dropped in silence.
    pub is_approved: bool,
}

impl OldPod {
    pub fn of(pod: &Arc<Pod>, workload: Option<Workload>) -> Self {
        Self {
            id: PodRef::of(pod),
            workload,
            node: pod.node.clone(),
            pod: Some(pod.clone()),
        }
    }
}

impl MoveSpec {
    /// A move that belongs to no plan: its replacement may run on any other node.
    pub fn new(old: OldPod, method: Method, strategy: &str, why: String) -> Self {
        Self {
            old,
            strategy: strategy.to_owned(),
            strategy_kind: "Unknown",
            why,
            method,
            why_not_surge: None,
            causes_downtime: false,
            lacks_pre_stop: false,
            is_nominated: false,
            predicted: Vec::new(),
            assumed: None,
            must_leave: true,
            is_clean_up: false,
            goal: None,
            plan: None,
            measured: None,
            deadline: None,
            is_requested: false,
            grace_seconds: None,
        }
    }

    pub fn planned(policy: &Policy, planned: PlannedMove) -> Self {
        let old = OldPod::of(&planned.pod, planned.workload);
        let spec = Self {
            why_not_surge: planned.why_not_surge,
            causes_downtime: planned.causes_downtime,
            lacks_pre_stop: planned.lacks_pre_stop,
            is_nominated: planned.is_nominated,
            predicted: planned.predicted,
            assumed: planned.assumed,
            goal: planned.goal,
            deadline: planned.deadline,
            ..Self::new(old, planned.method, report::label(policy, planned.entry), planned.why)
        };
        Self {
            must_leave: planned.must_leave,
            ..spec.selected_by(policy, planned.entry)
        }
    }

    /// `row` is the move's row in the status. It adds what is only for display, and may have been cut for size.
    pub fn stored(record: &MoveRecord, row: Option<&Eviction>, cluster: &Cluster) -> Self {
        let (namespace, name) = record.pod.split_once('/').unwrap_or_default();
        let id = PodRef {
            namespace: namespace.into(),
            name: name.to_owned(),
            uid: record.uid.clone(),
        };
        let pod = id.find_in(cluster).map(|pod| Arc::new(cluster.given_back(pod)));
        let workload = record
            .workload
            .as_ref()
            .and_then(|name| workload_named(namespace, name));
        let old = OldPod {
            workload: workload.or_else(|| cluster.workload_of(pod.as_ref()?)),
            node: (record.from.as_deref().map(Sym::from)).or_else(|| pod.as_ref()?.node.clone()),
            pod,
            id,
        };
        let predicted = row.iter().flat_map(|row| &row.predicted);
        let predicted: Vec<Sym> = predicted.map(|node| Sym::from(node.as_str())).collect();
        let assumed = record.intent.as_ref().and_then(|intent| intent.assumed.as_deref());
        let why = row.map(|row| row.why.clone()).unwrap_or_default();
        Self {
            why_not_surge: row.and_then(|row| row.why_not_surge.clone()),
            causes_downtime: row.is_some_and(|row| row.downtime),
            lacks_pre_stop: row.is_some_and(|row| row.no_pre_stop),
            is_nominated: record.nominated,
            assumed: assumed.map(Sym::from).or_else(|| predicted.first().cloned()),
            predicted,
            goal: record.goal.as_deref().map(Goal::from_subject),
            ..Self::new(old, record.method, &record.strategy, why)
        }
    }

    /// Makes it a move of the policy's entry at this index.
    pub fn selected_by(self, policy: &Policy, entry: usize) -> Self {
        let strategy = policy.strategies.get(entry).map(|entry| &entry.strategy);
        let is_clean_up = strategy.is_some_and(|strategy| strategy.is_clean_up());
        Self {
            strategy_kind: strategy.map_or(self.strategy_kind, |strategy| strategy.name()),
            must_leave: !is_clean_up,
            is_clean_up,
            plan: Some(PlanOrigin {
                entry,
                assumed: self.assumed.clone(),
                is_superseded: false,
                is_approved: false,
            }),
            ..self
        }
    }

    pub fn is_approved(&self) -> bool {
        self.plan.as_ref().is_some_and(|origin| origin.is_approved)
    }

    pub fn is_urgent(&self) -> bool {
        self.deadline.is_some()
    }

    pub fn is_surge(&self) -> bool {
        self.method == Method::Surge
    }
}
