//! One move, from the eviction until its replacement is Ready or has failed to be.

use std::sync::Arc;

use chrono::{DateTime, TimeDelta, Utc};

use crate::{
    api::{Intent, IntentOwner, Outcome},
    cluster::{Cluster, Pod, Sym, Workload},
    plan::Move,
    report,
};

/// How much of a UID tells a workload's pods apart.
const UID_PREFIX: usize = 8;
/// After a move has finished, how long others wait for the old pod to stop, and for its budget to count the new one.
const STOPPING_PATIENCE: TimeDelta = TimeDelta::minutes(2);
const BUDGET_PATIENCE: TimeDelta = TimeDelta::seconds(15);

#[derive(Clone, Debug)]
pub struct Flight {
    pub run: Arc<str>,
    pub departure: Departure,
    pub intent: Intent,
    pub sent: DateTime<Utc>,
    ready_timeout: TimeDelta,

    /// Whether the cache shows the eviction yet.
    pub seen: bool,
    gone_at: Option<DateTime<Utc>>,
    /// As last seen.
    pub replacement: Option<Arc<Pod>>,
    /// The replacement's name, where an earlier process had found it.
    recalled: Option<String>,
    ready_at: Option<DateTime<Utc>>,
    /// The workload was scaled, rolled or deleted meanwhile, so no prediction can be blamed.
    disturbed: bool,
    pub outcome: Option<Outcome>,
    finished_at: Option<DateTime<Utc>>,
    /// The move has finished, but the old pod still holds its room, or its budget has not caught up.
    pub lingering: bool,
    /// Its run has noted the outcome.
    pub acknowledged: bool,
}

/// The evicted pod.
#[derive(Clone, Debug)]
pub struct Departure {
    pub namespace: Sym,
    pub name: String,
    pub workload: Option<Workload>,
    pub from: Option<Sym>,
    /// Absent if it had gone before this process resumed the run.
    pub pod: Option<Arc<Pod>>,
}

impl Departure {
    pub fn of(Move { pod, workload, .. }: &Move) -> Self {
        Self {
            namespace: pod.namespace.clone(),
            name: pod.name.to_string(),
            workload: workload.clone(),
            from: pod.node.clone(),
            pod: Some(pod.clone()),
        }
    }
}

/// Notes what will be needed to recognise the move's replacement. Creation times have only whole seconds, and come from
/// the API server's clock, so the mark is the workload's youngest pods and not the present time.
pub fn intent(cluster: &Cluster, step: &Move, clean_up: bool) -> Intent {
    let siblings = || step.workload.iter().flat_map(|workload| cluster.pods_of(workload));
    let youngest = siblings().filter_map(|pod| pod.created).max();
    let mut others: Vec<String> = siblings()
        .filter(|pod| pod.created == youngest)
        .map(|pod| prefix(&pod.uid).to_owned())
        .collect();
    others.sort_unstable();
    let owner = step.pod.controller().map(|owner| IntentOwner {
        kind: owner.kind.to_string(),
        name: owner.name.to_string(),
        uid: owner.uid.to_string(),
        replicas: cluster
            .owner(&step.pod.namespace, &owner.kind, &owner.name)
            .map(|owner| owner.replicas as u32),
    });
    Intent {
        uid: step.pod.uid.to_string(),
        owner: owner.filter(|_| !step.pod.is_finished()),
        was_ready: step.pod.is_ready(),
        must_leave: step.must_leave,
        clean_up,
        assumed: step.assumed.as_ref().map(ToString::to_string),
        created_since: youngest.map(report::time),
        others,
    }
}

fn prefix(uid: &str) -> &str {
    uid.get(..UID_PREFIX).unwrap_or(uid)
}

impl Flight {
    pub fn new(run: Arc<str>, departure: Departure, intent: Intent, timeout: TimeDelta, now: DateTime<Utc>) -> Self {
        Self {
            run,
            departure,
            intent,
            sent: now,
            ready_timeout: timeout,
            seen: false,
            gone_at: None,
            replacement: None,
            recalled: None,
            ready_at: None,
            disturbed: false,
            outcome: None,
            finished_at: None,
            lingering: false,
            acknowledged: false,
        }
    }

    pub fn recalling(self, replacement: Option<String>) -> Self {
        Self {
            recalled: replacement,
            ..self
        }
    }

    pub fn is_underway(&self) -> bool {
        self.outcome.is_none()
    }

    /// The replacement's node.
    pub fn landed(&self) -> Option<&Sym> {
        self.replacement.as_ref()?.node.as_ref()
    }

    /// Whether the scheduler has yet to try the replacement.
    pub fn awaits_scheduler(&self) -> bool {
        self.is_underway()
            && self
                .replacement
                .as_ref()
                .is_none_or(|pod| pod.node.is_none() && !pod.is_unschedulable())
    }

    /// Whether the replacement is created at once, and not only after the old pod has stopped.
    pub fn is_replaced_at_once(&self) -> bool {
        self.intent
            .owner
            .as_ref()
            .is_some_and(|owner| matches!(&*owner.kind, "ReplicaSet" | "ReplicationController"))
    }

    /// Whether the cache counts a pod of this move as Ready that should not be relied on.
    pub fn looks_available(&self) -> bool {
        self.is_underway() && (self.ready_at.is_some() || (self.intent.was_ready && !self.seen))
    }

    /// Whether the move is heading for a miss.
    pub fn is_astray(&self) -> bool {
        self.is_underway()
            && self
                .replacement
                .as_ref()
                .is_some_and(|pod| self.came_back(pod) || pod.is_unschedulable())
    }

    pub fn is_overdue(&self, now: DateTime<Utc>) -> bool {
        self.gone_at.is_some_and(|gone| now - gone >= self.ready_timeout)
    }

    pub fn missed(&self) -> bool {
        matches!(self.outcome, Some(Outcome::CameBack | Outcome::Stranded)) && !self.disturbed
    }

    /// Rules out a pod as the replacement, because it is another move's.
    pub fn rule_out(&mut self, pod: &Pod) {
        if let Err(at) = self.place_among_others(pod) {
            self.intent.others.insert(at, prefix(&pod.uid).to_owned());
        }
    }

    /// The evicted pod as the cache has it.
    pub fn old_pod<'a>(&self, cluster: &'a Cluster) -> Option<&'a Arc<Pod>> {
        cluster
            .pod(&self.departure.namespace, &self.departure.name)
            .filter(|pod| *pod.uid == *self.intent.uid)
    }

    /// Takes in the present state of the cluster.
    pub fn advance(&mut self, cluster: &Cluster, now: DateTime<Utc>) {
        let old = self.old_pod(cluster);
        self.seen |= old.is_none_or(|pod| pod.is_terminating());
        // A pod on a dead node, or with a finalizer, may outstay its grace period for ever.
        if old.is_none_or(|pod| pod.deleted.is_some_and(|deadline| now >= deadline)) {
            self.gone_at.get_or_insert(now);
        }
        if self.is_underway() && self.seen {
            self.outcome = self.judge(cluster, now);
        }
        if !self.is_underway() {
            let since = now - *self.finished_at.get_or_insert(now);
            let arrived = !matches!(self.outcome, Some(Outcome::Stranded | Outcome::NotReady));
            let budget_lags = arrived && self.intent.was_ready && self.is_held_by_budget(cluster);
            self.lingering = (old.is_some() && since < STOPPING_PATIENCE) || (budget_lags && since < BUDGET_PATIENCE);
        }
    }

    fn is_held_by_budget(&self, cluster: &Cluster) -> bool {
        let pod = self.replacement.as_ref().or(self.departure.pod.as_ref());
        pod.is_some_and(|pod| cluster.budgets_of(pod).any(|budget| !budget.admits(pod)))
    }

    fn judge(&mut self, cluster: &Cluster, now: DateTime<Utc>) -> Option<Outcome> {
        let Intent {
            was_ready,
            must_leave,
            clean_up,
            ..
        } = self.intent;
        let unreplaced = if clean_up {
            Outcome::Removed
        } else {
            Outcome::NotReplaced
        };
        let Some(owner) = self.intent.owner.clone() else {
            return Some(unreplaced);
        };
        if clean_up && !was_ready && !must_leave {
            return Some(Outcome::Removed);
        }
        let (kind, name) = (Sym::from(&*owner.kind), Sym::from(&*owner.name));
        let present = cluster.owner(&self.departure.namespace, &kind, &name);
        let present = present.filter(|present| present.uid == *owner.uid && !present.deleting);
        let siblings: Vec<&Arc<Pod>> = (self.departure.workload.iter())
            .flat_map(|workload| cluster.pods_of(workload))
            .filter(|pod| !pod.is_terminating())
            .collect();
        let owned = |pod: &Pod| pod.controller().is_some_and(|controller| controller.uid == *owner.uid);
        self.disturbed |= present.map(|present| present.replicas as u32) != owner.replicas
            || siblings.iter().any(|pod| !owned(pod) && self.is_new(pod));

        let candidates = siblings.iter().copied().filter(|pod| owned(pod) && self.is_new(pod));
        let keeps_name = owner.kind == "StatefulSet";
        self.replacement = self.choose(candidates.filter(|pod| !keeps_name || *pod.name == *self.departure.name));

        let overdue = self.is_overdue(now);
        let Some(pod) = self.replacement.clone() else {
            self.ready_at = None;
            let standing = siblings.iter().filter(|pod| owned(pod) && !pod.is_finished()).count();
            // Of an owner that is not watched, such as a Job, only time can tell.
            let unwanted = owner.replicas.is_some() && present.is_none_or(|owner| standing >= owner.replicas);
            return (unwanted || overdue).then_some(unreplaced);
        };
        if pod.node.is_none() {
            return overdue.then_some(Outcome::Stranded);
        }
        self.ready_at = pod.is_ready().then(|| self.ready_at.unwrap_or(now));
        let min_ready = present.map_or(TimeDelta::zero(), |owner| owner.min_ready);
        let available = self.ready_at.is_some_and(|ready| now - ready >= min_ready);
        let ran_to_its_end = pod.is_finished() && owner.replicas.is_none();
        if was_ready && !available && !ran_to_its_end {
            return (overdue && self.ready_at.is_none()).then_some(Outcome::NotReady);
        }
        Some(match () {
            () if self.came_back(&pod) => Outcome::CameBack,
            () if clean_up && !must_leave => Outcome::Removed,
            () => Outcome::Moved,
        })
    }

    /// Keeps to the pod that was found first. After a scale-up, though, any new pod may be the replacement, and one that
    /// went astray should not be blamed on the move while another did not.
    fn choose<'a>(&self, candidates: impl Iterator<Item = &'a Arc<Pod>>) -> Option<Arc<Pod>> {
        let known = self
            .replacement
            .as_ref()
            .map(|pod| &*pod.name)
            .or(self.recalled.as_deref());
        let best = candidates.min_by_key(|pod| {
            let astray = self.disturbed && (pod.node.is_none() || self.came_back(pod));
            let expected = pod.node.as_ref().map(Sym::as_str) == self.intent.assumed.as_deref();
            (astray, Some(&*pod.name) != known, pod.created, !expected)
        });
        best.cloned()
    }

    fn came_back(&self, pod: &Pod) -> bool {
        self.intent.must_leave && pod.node.is_some() && pod.node == self.departure.from
    }

    fn is_new(&self, pod: &Pod) -> bool {
        *pod.uid != *self.intent.uid
            && self
                .intent
                .created_since
                .as_ref()
                .is_none_or(|since| pod.created >= Some(report::instant(since)))
            && self.place_among_others(pod).is_err()
    }

    fn place_among_others(&self, pod: &Pod) -> Result<usize, usize> {
        self.intent
            .others
            .binary_search_by(|other| other.as_str().cmp(prefix(&pod.uid)))
    }
}

#[cfg(test)]
mod tests;
