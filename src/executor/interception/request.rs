//! One pod that someone has asked to evict.

use chrono::{DateTime, Utc};

use crate::{
    api::{AdmitReason, EvictionRequest},
    cluster::{Cluster, Pod, Sym, Workload},
    executor::{PodRef, memory::workload_named},
    plan::PolicyName,
    report,
};

/// The requests that share a run: those of one policy for one node that is being drained, or for all other nodes. So
/// whoever can only evict pods, and not cordon nodes, cannot start many runs.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct RequestGroup {
    pub policy: PolicyName,
    pub node: Option<Sym>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    pub pod: PodRef,
    pub workload: Option<Workload>,
    pub user: String,
    pub grace_seconds: Option<u32>,
    pub asked_at: DateTime<Utc>,
    pub deadline: DateTime<Utc>,
    /// See `EvictionRequest::last_replica`.
    pub is_last_replica: bool,
    /// None while the eviction is held.
    pub admission: Option<Admission>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Admission {
    pub reason: AdmitReason,
    pub message: String,
    /// Whether the workload has no Ready pod once the eviction is carried out.
    pub causes_downtime: bool,
}

impl Request {
    /// The deadline only ever moves closer, as when the pod's node gets an interruption notice.
    pub fn heed_node_deadline(&mut self, cluster: &Cluster, pod: &Pod, now: DateTime<Utc>) {
        self.deadline = (cluster.latest_eviction(pod, now)).map_or(self.deadline, |latest| self.deadline.min(latest));
    }

    pub fn is_admitted_for_good(&self) -> bool {
        self.admission
            .as_ref()
            .is_some_and(|admitted| admitted.reason.is_final())
    }

    /// The parts of its row that do not depend on its move.
    pub fn row(&self) -> EvictionRequest {
        EvictionRequest {
            pod: self.pod.key(),
            uid: self.pod.uid.clone(),
            workload: self.workload.as_ref().map(ToString::to_string),
            requested_by: self.user.clone(),
            requested_at: Some(report::time(self.asked_at)),
            deadline: Some(report::time(self.deadline)),
            grace_period_seconds: self.grace_seconds,
            last_replica: self.is_last_replica,
            ..EvictionRequest::default()
        }
    }

    pub fn stored(row: &EvictionRequest) -> Self {
        let (namespace, name) = row.pod.split_once('/').unwrap_or_default();
        Self {
            pod: PodRef {
                namespace: namespace.into(),
                name: name.to_owned(),
                uid: row.uid.clone(),
            },
            workload: (row.workload.as_ref()).and_then(|name| workload_named(namespace, name)),
            user: row.requested_by.clone(),
            grace_seconds: row.grace_period_seconds,
            asked_at: row.requested_at.as_ref().map(report::instant).unwrap_or_default(),
            deadline: row.deadline.as_ref().map(report::instant).unwrap_or_default(),
            is_last_replica: row.last_replica,
            admission: row.reason.map(|reason| Admission {
                reason,
                message: row.message.clone(),
                causes_downtime: row.downtime || (row.last_replica && reason.is_final()),
            }),
        }
    }
}
