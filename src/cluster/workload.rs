//! The controllers that own pods, and the PodDisruptionBudgets that protect them.

use std::{fmt, sync::Arc};

use chrono::TimeDelta;

use super::{Cluster, Demand, Labels, OwnerRef, Pod, Resources, Selector, Shared, Spec, Sym, TenantSettings};

/// What users think of as a pod's owner: its Deployment rather than its ReplicaSet.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Workload {
    pub namespace: Sym,
    pub kind: Sym,
    pub name: Sym,
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind, self.name)
    }
}

/// A ReplicaSet, ReplicationController, StatefulSet, Deployment or Argo Rollout.
#[derive(Clone, Debug, PartialEq)]
pub struct Owner {
    pub api_version: Sym,
    pub kind: Sym,
    pub name: Sym,
    pub uid: Sym,
    /// Its own controller, such as a ReplicaSet's Deployment.
    pub parent: Option<OwnerRef>,
    pub replicas: usize,
    pub selector: Shared<Selector>,
    pub min_ready: TimeDelta,
    pub deleting: bool,
    /// Whether its controller has yet to act on its spec, or is still replacing pods.
    pub rolling: bool,
    /// Whether its controller has acted on its present spec.
    pub is_observed: bool,
    /// Whether a Deployment's rollouts are paused.
    pub paused: bool,
    /// The setting by which a Deployment forbids pods beyond `replicas`, such as `maxSurge: 0`.
    pub forbids_surge: Option<&'static str>,
    /// How many of a Deployment's replicas its rollouts may take down.
    pub max_unavailable: usize,
    /// Whether a ReplicaSet's last attempt to create a pod failed.
    pub cannot_create: bool,
    /// A StatefulSet's newest revision, and the lowest ordinal that is recreated at that revision.
    pub update: Option<(Sym, usize)>,
    /// The first ordinal of a StatefulSet that creates each pod only once all lower ones are available.
    pub ordered_from: Option<usize>,
    /// The node that its template names.
    pub pinned_to: Option<Sym>,
    /// What its template's pods demand.
    pub template_demand: Shared<Demand>,
    pub tenant_settings: Option<Arc<TenantSettings>>,
}

/// A PodDisruptionBudget.
#[derive(Clone, Debug, PartialEq)]
pub struct Budget {
    pub name: Sym,
    /// None selects no pod.
    pub selector: Option<Shared<Selector>>,
    pub disruptions_allowed: i32,
    pub current_healthy: i32,
    pub desired_healthy: i32,
    /// Whether its status describes its present spec.
    pub is_current: bool,
    pub always_allows_unhealthy: bool,
    /// The setting by which it forbids every disruption, however many pods there are, such as `maxUnavailable: 0`.
    pub forbids_all: Option<&'static str>,
}

impl Budget {
    pub fn selects(&self, pod: &Pod) -> bool {
        self.selector
            .as_ref()
            .is_some_and(|selector| selector.matches(&pod.labels))
    }

    /// Whether it has as many healthy pods as it needs, so that one more would allow a disruption.
    pub fn is_met(&self) -> bool {
        self.is_current && self.current_healthy >= self.desired_healthy
    }

    /// Whether the Eviction API would let this pod go now, by the budget's status.
    pub fn admits(&self, pod: &Pod) -> bool {
        let intact = self.current_healthy >= self.desired_healthy && self.desired_healthy > 0;
        !pod.answers_to_budgets()
            || (!pod.is_ready() && (self.always_allows_unhealthy || intact))
            || (self.is_current && self.disruptions_allowed > 0)
    }
}

impl Pod {
    /// The number at the end of a StatefulSet's pod's name.
    pub fn ordinal(&self) -> Option<usize> {
        self.name.trim_end_matches('~').rsplit('-').next()?.parse().ok()
    }

    /// Whether the Eviction API consults budgets for it at all.
    pub fn answers_to_budgets(&self) -> bool {
        self.is_active() && self.health.phase != super::PodPhase::Pending
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Availability {
    /// The replicas that the workload should have; for an unknown kind of owner, those that it has.
    pub desired: usize,
    pub ready: usize,
}

impl Cluster {
    /// The pod's controller, if it is of a known kind and still exists.
    pub fn controller_of(&self, pod: &Pod) -> Option<&Owner> {
        let reference = pod.controller()?;
        let same = |owner: &&Owner| owner.uid == reference.uid || owner.uid.is_empty() || reference.uid.is_empty();
        self.owner(&pod.namespace, &reference.kind, &reference.name)
            .filter(same)
    }

    /// The pod's controller, if that has been deleted. Only a live cluster can tell: a snapshot may just lack it.
    pub fn deleted_controller<'p>(&self, pod: &'p Pod) -> Option<&'p OwnerRef> {
        let is_gone = || self.controller_of(pod).is_none_or(|owner| owner.deleting);
        let is_unreadable = |reference: &OwnerRef| {
            let kind = reference.kind.parse();
            kind.is_ok_and(|kind| self.unreadable().get(kind, &pod.namespace, &reference.name).is_some())
        };
        pod.controller()
            .filter(|reference| reference.exact_kind().keeps_replicas() && is_gone() && !is_unreadable(reference))
    }

    pub fn workload_of(&self, pod: &Pod) -> Option<Workload> {
        let replica_set = self.controller_of(pod).filter(|owner| owner.owner_kind().is_revision());
        let top = replica_set
            .and_then(|owner| owner.parent.as_ref())
            .or(pod.controller())?;
        Some(Workload {
            namespace: pod.namespace.clone(),
            kind: top.kind.clone(),
            name: top.name.clone(),
        })
    }

    /// The workload's pods in no order, terminating and finished ones too.
    pub fn pods_of<'c>(&'c self, workload: &Workload) -> impl Iterator<Item = &'c Arc<Pod>> + Clone + use<'c> {
        let namespace = workload.namespace.clone();
        let own = self.pods_controlled_by(&namespace, &workload.kind, &workload.name);
        let sets = self.replica_sets_of(workload);
        own.iter()
            .chain(sets.flat_map(move |set| self.pods_controlled_by(&namespace, &set.kind, &set.name)))
    }

    pub fn availability(&self, workload: &Workload) -> Availability {
        let (active, ready) = self.pods_of(workload).fold((0, 0), |(active, ready), pod| {
            (
                active + usize::from(pod.is_active()),
                ready + usize::from(pod.is_ready()),
            )
        });
        let stated = self
            .owner(&workload.namespace, &workload.kind, &workload.name)
            .map(|owner| owner.replicas);
        let of_sets = || {
            self.replica_sets_of(workload)
                .map(|set| set.replicas)
                .reduce(usize::saturating_add)
        };
        Availability {
            desired: stated.or_else(of_sets).unwrap_or(active),
            ready,
        }
    }

    /// The budgets that select the pod, by name.
    pub fn budgets_of<'c>(&'c self, pod: &Pod) -> impl Iterator<Item = &'c Budget> {
        self.budgets(&pod.namespace).filter(|budget| budget.selects(pod))
    }

    /// Whether the pod may stop while nodes still send it a Service's new connections.
    pub fn serves_without_pre_stop(&self, pod: &Pod) -> bool {
        let selects = |selector: &Labels| !selector.is_empty() && selector.selects(&pod.labels);
        pod.is_ready() && !pod.spec.has_pre_stop && self.service_selectors(&pod.namespace).any(selects)
    }

    /// The spec of the pod that would take this one's place. Admission has changed the live pod in ways that its
    /// template does not show, so the pod is the better guide; but a replacement does not inherit an in-place resize.
    pub fn replacement_spec(&self, pod: &Pod) -> Shared<Spec> {
        let own = &pod.spec.demand;
        let exceeds = |asked: &Resources| {
            asked
                .iter()
                .any(|(resource, amount)| amount > own.requests.get(resource))
        };
        match self.controller_of(pod).map(|owner| &owner.template_demand) {
            Some(template) if template != own && exceeds(&template.requests) => {
                let mut demand = Demand::clone(own);
                demand.requests.raise_to(&template.requests);
                let asked = [template.requests.cpu(), template.requests.memory()];
                demand.padded = [0, 1].map(|i| demand.padded[i].max(asked[i]));
                demand.padded_incoming = [0, 1].map(|i| demand.padded_incoming[i].max(asked[i]));
                Shared::new(Spec {
                    demand: Shared::new(demand),
                    ..Spec::clone(&pod.spec)
                })
            }
            _ => pod.spec.clone(),
        }
    }
}
