//! Whether an eviction is surged, has to wait, or may go ahead. It reads only the pod's workload, so a webhook can ask.

use std::sync::Arc;

use chrono::{DateTime, TimeDelta, Utc};

use super::Interceptor;
use crate::{
    api::{AdmitReason, GoDuration, Surge},
    cluster::{Budget, Cluster, Pod, Workload},
    plan::checks::{SurgeObstacle, is_rolling_out, surge_obstacle},
};

/// How long a workload that could spare the pod still waits for a rollout to end, or for room in its quota.
const OBSTACLE_PATIENCE: TimeDelta = TimeDelta::seconds(30);

#[derive(Clone, Debug, PartialEq)]
pub enum Treatment {
    /// Its replacement can start beside it now.
    Surge,
    /// It is not surged, for this reason, and its workload can spare it now.
    EvictFirst(String),
    /// Neither is possible yet. The text completes "waiting for".
    Wait(String),
    /// Waiting would gain nothing.
    Admit(AdmitReason, String),
}

/// One pod that someone has asked to evict.
#[derive(Clone, Copy)]
pub struct EvictionCase<'a> {
    pub cluster: &'a Cluster,
    pub pod: &'a Arc<Pod>,
    pub now: DateTime<Utc>,
    /// For how long the eviction has been held.
    pub waited: TimeDelta,
    /// Whether another pod is going, although the cluster does not show that yet.
    pub is_leaving: &'a dyn Fn(&Pod) -> bool,
    /// Whether its replacement is known to fit nowhere while it runs. See `Placer::must_make_way`.
    pub must_make_way: bool,
}

impl EvictionCase<'_> {
    pub fn treatment(&self, interceptor: &Interceptor) -> Treatment {
        let (cluster, pod) = (self.cluster, self.pod);
        if !pod.is_ready() {
            return Treatment::Admit(AdmitReason::NotReady, "it is not Ready".to_owned());
        }
        let Some(workload) = self.replicated_workload() else {
            let message = match pod.controller() {
                Some(owner) => format!("its owner, {}/{}, keeps no number of replicas", owner.kind, owner.name),
                None => "it has no controller".to_owned(),
            };
            return Treatment::Admit(AdmitReason::NotReplicated, message);
        };
        if let Some(message) = self.budget_that_never_allows() {
            return Treatment::Admit(AdmitReason::DisruptionBudget, message);
        }
        if let Some(released) = cluster.released_pods_of(&workload).next() {
            return Treatment::Wait(match released.uid == pod.uid {
                true => self.describe_replacement(interceptor, &workload),
                false => format!(
                    "the surge of {} to end, since {workload} has one at a time",
                    released.name
                ),
            });
        }
        let can_spare = self.can_spare(interceptor, &workload);
        let refusing_budget = cluster.budgets_of(pod).find(|budget| !budget.admits(pod));
        let surge = interceptor.placement.surge.unwrap_or_default();
        let Some(SurgeObstacle {
            message, is_lasting, ..
        }) = self.obstacle(surge, &workload)
        else {
            return match surge == Surge::WhenNeeded && can_spare && refusing_budget.is_none() {
                true => Treatment::EvictFirst("placement.surge is WhenNeeded".to_owned()),
                false => Treatment::Surge,
            };
        };
        if !is_lasting && (!can_spare || self.waited < OBSTACLE_PATIENCE) {
            return Treatment::Wait(format!("a surge to become possible: {message}"));
        }
        let is_single = cluster.availability(&workload).desired <= 1;
        match refusing_budget {
            _ if !is_single && !can_spare => Treatment::Wait(format!(
                "the other pods of {workload} to be Ready and stable. No surge is possible: {message}"
            )),
            Some(Budget { name, .. }) => Treatment::Admit(
                AdmitReason::DisruptionBudget,
                format!("PodDisruptionBudget {name} allows no disruption, and no surge is possible: {message}"),
            ),
            None if is_single => Treatment::Admit(AdmitReason::CannotSurge, message),
            None => Treatment::EvictFirst(message),
        }
    }

    /// Whether its workload has no Ready pod once this one and those that are leaving have gone, and no budget prevents that.
    pub fn would_go_down(&self) -> bool {
        let is_guarded = |budget: &Budget| budget.desired_healthy > 0;
        self.pod.is_ready()
            && (self.replicated_workload()).is_some_and(|workload| self.other_ready_pods(&workload).next().is_none())
            && !self.cluster.budgets_of(self.pod).any(is_guarded)
    }

    fn replicated_workload(&self) -> Option<Workload> {
        let owner = self.cluster.controller_of(self.pod).filter(|owner| !owner.deleting)?;
        (self.cluster.workload_of(self.pod)).filter(|_| owner.owner_kind().keeps_replicas() || self.pod.is_released())
    }

    fn other_ready_pods(&self, workload: &Workload) -> impl Iterator<Item = &Arc<Pod>> {
        let pods = self.cluster.pods_of(workload);
        pods.filter(|other| other.is_ready() && other.uid != self.pod.uid && !(self.is_leaving)(other))
    }

    /// The Eviction API would count the replacement of a surge, and allow what such a budget is meant to forbid.
    fn budget_that_never_allows(&self) -> Option<String> {
        let mut budgets = self.cluster.budgets_of(self.pod);
        let Budget { name, forbids_all, .. } = budgets.next()?;
        Some(match budgets.next() {
            Some(second) => format!("the PodDisruptionBudgets {name} and {} both select it", second.name),
            None => format!("PodDisruptionBudget {name} has {}", (*forbids_all)?),
        })
    }

    fn time_to_be_stable(&self, interceptor: &Interceptor) -> TimeDelta {
        let min_ready = self.cluster.controller_of(self.pod).map(|owner| owner.min_ready);
        interceptor
            .policy
            .limits
            .stable_for()
            .max(min_ready.unwrap_or_default())
    }

    fn can_spare(&self, interceptor: &Interceptor, workload: &Workload) -> bool {
        let needed = self.time_to_be_stable(interceptor);
        let is_stable =
            |pod: &&Arc<Pod>| needed.is_zero() || pod.ready_since().is_none_or(|at| self.now - at >= needed);
        let staying = self.other_ready_pods(workload).filter(is_stable).count();
        let desired = self.cluster.availability(workload).desired;
        // An OrderedReady StatefulSet does not create the pod again while one of a lower ordinal is down.
        let is_ordered = (self.cluster.controller_of(self.pod)).is_some_and(|owner| owner.ordered_from.is_some());
        let allowed = match is_ordered {
            true => 1,
            false => interceptor.policy.limits.unavailable_per_workload().of(desired),
        };
        staying > 0 && desired.saturating_sub(staying) <= allowed
    }

    /// The change that would let it be surged, or let its eviction through.
    pub fn remedy(&self, interceptor: &Interceptor) -> Option<&'static str> {
        if self.budget_that_never_allows().is_some() {
            return Some("have exactly one PodDisruptionBudget select it, and let that allow a disruption");
        }
        let surge = interceptor.placement.surge.unwrap_or_default();
        self.obstacle(surge, &self.replicated_workload()?)?.remedy
    }

    /// An HPA that would add a replica is none: that is better than an outage.
    fn obstacle(&self, surge: Surge, workload: &Workload) -> Option<SurgeObstacle> {
        let (cluster, pod) = (self.cluster, self.pod);
        let obstacle = |message: String, is_lasting, remedy| {
            Some(SurgeObstacle {
                message,
                is_lasting,
                remedy: Some(remedy),
            })
        };
        if surge == Surge::Never {
            return obstacle(
                "placement.surge is Never".to_owned(),
                true,
                "remove placement.surge from the policy",
            );
        }
        if let Some(found) = surge_obstacle(cluster, pod) {
            // A paused Deployment stays so for longer than a drain should wait.
            return Some(SurgeObstacle {
                is_lasting: true,
                ..found
            });
        }
        if self.must_make_way {
            let remedy = "make its anti-affinity or spread constraint a preference";
            return obstacle("its replacement fits on no node while it runs".to_owned(), true, remedy);
        }
        if let Some(quota) = cluster.quota_without_room_for(pod, &[]) {
            let frees_room = |other: &Arc<Pod>| other.is_released() || other.is_stopping(self.now);
            let message = format!("ResourceQuota {} has no room for a second pod", quota.name);
            return obstacle(
                message,
                !cluster.pods_in(&pod.namespace).any(frees_room),
                "raise the quota by one pod",
            );
        }
        let rollout = obstacle(
            format!("{workload} is rolling out or scaling"),
            false,
            "let the rollout end first",
        );
        rollout.filter(|_| is_rolling_out(cluster, pod, true))
    }

    fn describe_replacement(&self, interceptor: &Interceptor, workload: &Workload) -> String {
        let others = (self.cluster.pods_of(workload)).filter(|other| other.is_active() && !other.is_released());
        let is_complete = others.clone().count() >= self.cluster.availability(workload).desired;
        let Some(newest) = others.max_by_key(|other| other.created).filter(|_| is_complete) else {
            return "its replacement to be created".to_owned();
        };
        let stable_for = GoDuration::from(self.time_to_be_stable(interceptor));
        match (&newest.name, &newest.node) {
            (name, None) => format!("its replacement {name} to get a node"),
            (name, Some(node)) if !newest.is_ready() => format!("its replacement {name} to turn Ready on {node}"),
            (name, Some(_)) => format!("its replacement {name} to stay Ready for {stable_for}"),
        }
    }
}
