//! Finds what moves left on pods and no run is taking care of, as after a crash.

use std::sync::Arc;

use chrono::{DateTime, TimeDelta, Utc};
use hashbrown::HashMap;

use super::{
    OpenGate, PodAction, RequesterId, SharedState,
    undo::{self, UndoStep},
};
use crate::cluster::{Cluster, Pod};

/// A run lifts a gate within milliseconds. After this long a sweep does, whoever follows the pod.
const GATE_TIMEOUT: TimeDelta = TimeDelta::seconds(3);
/// How long the operator leaves a pod alone after the API server refused to change it.
const REFUSAL_DELAY: TimeDelta = TimeDelta::seconds(30);

#[derive(Clone, Debug, PartialEq)]
pub enum SweepScope {
    /// Gates only, while some run has yet to be resumed.
    Gates,
    /// Also the released pods whose lease has expired, and the nominations that have failed.
    Unleased,
    /// Also those of this run, which has ended.
    AfterRun(RequesterId),
    /// Every gate at once, for a process that is about to exit.
    BeforeExit,
    /// Every gate and every released pod at once.
    All,
    /// The same, even if giving a pod back costs its workload a Ready pod.
    Forced,
}

/// What sweeps remember of each pod, by its UID and by this process's clock.
#[derive(Default)]
pub struct Leftovers {
    gates_seen: HashMap<Box<str>, DateTime<Utc>>,
    refused_at: HashMap<Box<str>, DateTime<Utc>>,
}

impl Leftovers {
    pub fn note_refusal(&mut self, pod: &Pod, now: DateTime<Utc>) {
        self.refused_at.insert(pod.uid.clone(), now);
    }

    /// The next step for each pod that needs one, by namespace and name.
    pub fn find(
        &mut self,
        shared: &SharedState,
        cluster: &Cluster,
        scope: &SweepScope,
        now: DateTime<Utc>,
    ) -> Vec<(Arc<Pod>, UndoStep)> {
        let gated = cluster.marked_pods().filter(|pod| pod.awaits_nomination());
        let first_seen = |pod: &Arc<Pod>| (pod.uid.clone(), self.gates_seen.get(&pod.uid).copied().unwrap_or(now));
        self.gates_seen = gated.map(first_seen).collect();

        let takes_all = matches!(scope, SweepScope::All | SweepScope::Forced);
        self.refused_at.retain(|_, at| now - *at < REFUSAL_DELAY);
        let next_step = |pod: &Pod| {
            if *scope == SweepScope::Unleased && self.refused_at.contains_key(&pod.uid) {
                return Some(UndoStep::Wait("the API server has refused to change it".to_owned()));
            }
            // An operator has `DesiredPlaceholders` for those of its own namespace.
            if pod.is_placeholder() {
                return (takes_all && !pod.is_terminating())
                    .then(|| UndoStep::change(pod, PodAction::DeletePlaceholder));
            }
            if let Some(seen) = self.gates_seen.get(&pod.uid).filter(|_| !pod.is_terminating()) {
                let is_due = takes_all || *scope == SweepScope::BeforeExit || now - *seen >= GATE_TIMEOUT;
                let wait = || undo::reason_to_keep_gated(cluster, pod).filter(|_| *scope != SweepScope::Forced);
                let lift = || UndoStep::change(pod, PodAction::LiftGate { nominate: None });
                return is_due.then(|| wait().unwrap_or_else(lift));
            }
            if pod.has_nominated_label() && !pod.is_terminating() {
                let is_wanted =
                    pod.node.is_none() && (shared.desired.nominations.all()).any(|pods| pods.contains(&pod.key()));
                return (!is_wanted && *scope != SweepScope::Gates).then(|| undo::end_nomination(pod));
            }
            if !takes_all && is_leased(shared, pod, scope, now) {
                return None;
            }
            let step = match undo::eviction_under_way(pod, now) {
                Some(_) => UndoStep::Wait("its eviction was sent, and may still take effect".to_owned()),
                None => undo::next_step(cluster, pod, None),
            };
            Some(match step {
                UndoStep::Wait(_) if *scope == SweepScope::Forced && pod.is_released() => {
                    undo::give_back(cluster, pod, None)
                }
                step => step,
            })
        };
        let steps = (cluster.marked_pods()).filter_map(|pod| Some((pod.clone(), next_step(pod)?)));
        let mut steps: Vec<_> = steps.filter(|(_, step)| *step != UndoStep::Done).collect();
        steps.sort_unstable_by(|(a, _), (b, _)| a.order().cmp(&b.order()));
        steps
    }
}

fn is_leased(shared: &SharedState, pod: &Pod, scope: &SweepScope, now: DateTime<Utc>) -> bool {
    let has_ended = matches!(scope, SweepScope::AfterRun(run) if pod.is_released_by(run));
    *scope == SweepScope::Gates
        || shared.mover.moves().follows(&pod.uid)
        || (pod.is_released() && !has_ended && pod.leased_until().is_some_and(|until| undo::is_ahead(until, now)))
}

impl SharedState {
    /// The gates that the webhook gave and that nobody has lifted in time. The cache may not show their pods, so the
    /// API server must be asked.
    pub fn overdue_gates(&self, scope: &SweepScope, now: DateTime<Utc>) -> Vec<OpenGate> {
        let timeout = if *scope == SweepScope::BeforeExit {
            TimeDelta::zero()
        } else {
            GATE_TIMEOUT
        };
        self.mover.moves().gates_given_before(now - timeout)
    }
}
