//! Undoes what moves left on pods and no run is taking care of.

use std::{sync::Arc, time::Duration};

use chrono::Utc;
use futures::{StreamExt, stream};
use tokio::time::timeout;

use super::{Engine, Sweep, lock, pod_changes};
use crate::{
    api::SkipReason,
    cluster::Pod,
    executor::{NewPod, OpenGate, PatchFailure, PodAction, PodChange, SweepScope, UndoStep},
    source::Stale,
};

/// A namespace gets this long in each sweep, so that a slow webhook or many forged marks there delay no other for long.
const TIME_PER_NAMESPACE: Duration = Duration::from_secs(5);
const NAMESPACES_AT_ONCE: usize = 16;

/// A pod that a sweep found, and what it did about it.
#[derive(Clone)]
pub struct Leftover {
    pub pod: Arc<Pod>,
    pub step: UndoStep,
    /// Why the step's change failed.
    pub failure: Option<String>,
}

impl Leftover {
    /// What the step does, or why it has to wait.
    pub fn describe_step(&self) -> &str {
        match &self.step {
            UndoStep::Wait(reason) => reason,
            UndoStep::Change(PodChange { action, .. }) => match action {
                PodAction::GiveBack { .. } => "give it back to its ReplicaSet",
                PodAction::EvictReleased => "evict it, since its ReplicaSet has gone",
                PodAction::LiftGate { .. } => "lift its scheduling gate",
                PodAction::WithdrawNomination => "withdraw its nomination",
                PodAction::DeletePlaceholder => "delete this placeholder",
                _ => "remove reseat's labels and annotations",
            },
            UndoStep::Done => "nothing is left to do",
        }
    }
}

impl Engine {
    /// What a sweep would do to pods.
    pub fn find_leftovers(&self, sweep: &Sweep) -> Result<Vec<Leftover>, Stale> {
        let scope = match &sweep.pods {
            Some(SweepScope::Unleased) if self.is_awaiting_resumption() => &SweepScope::Gates,
            Some(scope) => scope,
            None => return Ok(Vec::new()),
        };
        let namespaces = sweep.namespaces.as_ref();
        let (shared, cluster) = (lock(&self.shared), self.cluster.snapshot()?);
        let found = lock(&self.leftovers).find(&shared, &cluster, scope, Utc::now());
        let is_served = |pod: &Pod| {
            (pod.is_placeholder() && sweep.placeholders)
                || namespaces.is_none_or(|names| names.iter().any(|name| pod.namespace == name.as_str()))
        };
        let found = found.into_iter().filter(|(pod, _)| is_served(pod));
        Ok(found
            .map(|(pod, step)| Leftover {
                pod,
                step,
                failure: None,
            })
            .collect())
    }

    /// Takes the next step for each pod that needs one.
    pub(super) async fn converge_pods(&self, sweep: &Sweep) -> Result<Vec<Leftover>, Stale> {
        if let Some(scope) = &sweep.pods {
            self.lift_overdue_gates(scope).await;
        }
        let mut found = self.find_leftovers(sweep)?;
        let by_namespace = found.chunk_by_mut(|a, b| a.pod.namespace == b.pod.namespace);
        in_each_namespace(by_namespace.map(|leftovers| self.sweep_namespace(leftovers)).collect()).await;
        Ok(found)
    }

    async fn sweep_namespace(&self, leftovers: &mut [Leftover]) {
        let is_change = |leftover: &&mut Leftover| matches!(leftover.step, UndoStep::Change(_));
        for leftover in leftovers.iter_mut().filter(is_change) {
            leftover.failure = Some("the sweep's time for the namespace ran out".to_owned());
        }
        for leftover in leftovers {
            if let UndoStep::Change(change) = &leftover.step {
                let result = pod_changes::apply(&self.client, change).await;
                if matches!(&result, Err(PatchFailure::Refused(refusal)) if refusal.reason != SkipReason::Changed) {
                    lock(&self.leftovers).note_refusal(&leftover.pod, Utc::now());
                }
                leftover.failure = result.err().map(|failure| failure.message().to_owned());
            }
        }
    }

    /// It needs no cache, so a gate goes even while the watches are broken.
    async fn lift_overdue_gates(&self, scope: &SweepScope) {
        let mut gates = lock(&self.shared).overdue_gates(scope, Utc::now());
        gates.sort_by(|a, b| a.namespace.cmp(&b.namespace));
        let lift = async |gates: &[OpenGate]| {
            if let Err(failure) = self.lift_gates(gates, scope).await {
                tracing::warn!(error = failure.message(), "cannot lift a scheduling gate");
            }
        };
        in_each_namespace(gates.chunk_by(|a, b| a.namespace == b.namespace).map(lift).collect()).await;
    }

    /// The gates are in one namespace.
    async fn lift_gates(&self, gates: &[OpenGate], scope: &SweepScope) -> Result<(), PatchFailure> {
        let Some(OpenGate { namespace, .. }) = gates.first() else {
            return Ok(());
        };
        let gated = pod_changes::gated_pods(&self.client, namespace).await?;
        // The listing may show a pod that has got its gate since, and that is yet to be nominated.
        let still_overdue = lock(&self.shared).overdue_gates(scope, Utc::now());
        let mut result = Ok(());
        for gate in gates.iter().filter(|gate| still_overdue.contains(gate)) {
            let mut lifted = Ok(());
            for (pod, controller_uid) in &gated {
                let name = &pod.name;
                if gate.may_be_on(&NewPod {
                    namespace,
                    name,
                    controller_uid,
                }) {
                    let (pod, action) = (pod.clone(), PodAction::LiftGate { nominate: None });
                    lifted = lifted.and(pod_changes::apply(&self.client, &PodChange { pod, action }).await);
                }
            }
            result = result.and(lifted.map(|()| lock(&self.shared).mover.forget_gate(gate)));
        }
        result
    }
}

async fn in_each_namespace(work: Vec<impl Future<Output = ()>>) {
    let limited: Vec<_> = work
        .into_iter()
        .map(|work| async { timeout(TIME_PER_NAMESPACE, work).await })
        .collect();
    stream::iter(limited).buffer_unordered(NAMESPACES_AT_ONCE).count().await;
}

/// Logs what a sweep has changed, or has failed to.
pub fn log_sweep(leftovers: &[Leftover]) {
    for leftover in leftovers
        .iter()
        .filter(|leftover| matches!(leftover.step, UndoStep::Change(_)))
    {
        let (pod, step) = (leftover.pod.key(), leftover.describe_step());
        match &leftover.failure {
            None => tracing::info!(pod, "a move left this pod behind; done: {step}"),
            Some(error) => tracing::warn!(pod, error, "a move left this pod behind; cannot {step}"),
        }
    }
}
