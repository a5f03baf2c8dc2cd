//! What to do about one eviction that someone else has asked for. The webhook, its runs and `reseat explain drain` all
//! ask here.
//!
//! The eviction is that someone's decision, so no protection, cooldown or back-off applies. The only question is whether
//! waiting keeps the workload whole.

mod placement;
mod treatment;

use std::{collections::BTreeSet, sync::Arc};

use chrono::TimeDelta;

pub use self::{
    placement::Placer,
    treatment::{EvictionCase, Treatment},
};
use super::simulation::EntryScope;
use crate::{
    api::{Mode, Placement, Policy, Steering},
    cluster::{Cluster, Pod, Sym},
};

/// A policy's namespace, if it has one, and its name.
pub type PolicyName = (Option<String>, String);

/// A policy whose strategy is `interceptEvictions`.
#[derive(Debug)]
pub struct Interceptor {
    pub name: PolicyName,
    pub policy: Arc<Policy>,
    /// What rows and Events call its entry.
    pub label: String,
    pub placement: Placement,
    max_delay: TimeDelta,
    scope: EntryScope,
}

/// What an installation allows the policies that intercept.
#[derive(Clone, Copy)]
pub struct InterceptionLimits<'a> {
    /// None: all namespaces are served.
    pub only_namespaces: Option<&'a [String]>,
    pub max_tenant_delay: TimeDelta,
}

/// The namespaces in which a webhook is called.
#[derive(Clone, Debug, PartialEq)]
pub enum NamespaceSet {
    Only(BTreeSet<Sym>),
    AllBut(BTreeSet<Sym>),
}

impl NamespaceSet {
    pub fn is_empty(&self) -> bool {
        matches!(self, Self::Only(names) if names.is_empty())
    }
}

impl Default for NamespaceSet {
    fn default() -> Self {
        Self::Only(BTreeSet::new())
    }
}

impl InterceptionLimits<'_> {
    pub const DEFAULT: Self = Self {
        only_namespaces: None,
        max_tenant_delay: TimeDelta::minutes(5),
    };

    pub fn serves(&self, namespace: &str) -> bool {
        (self.only_namespaces).is_none_or(|served| served.iter().any(|name| name == namespace))
    }

    /// Where some of these policies may cover a pod.
    pub fn namespaces<'i>(
        &self,
        interceptors: impl IntoIterator<Item = &'i Interceptor>,
        cluster: &Cluster,
    ) -> NamespaceSet {
        let (of_tenants, of_cluster): (Vec<_>, Vec<_>) = interceptors.into_iter().partition(|it| it.is_of_tenant());
        let tenants: BTreeSet<&str> = of_tenants.iter().filter_map(|it| it.name.0.as_deref()).collect();
        let is_covered = |name: &Sym| {
            self.serves(name)
                && (tenants.contains(name.as_str()) || of_cluster.iter().any(|it| it.covers_namespace(cluster, name)))
        };
        let (covered, others) = cluster.namespaces().cloned().partition(is_covered);
        match self.only_namespaces.is_none() && of_cluster.iter().any(|it| it.scope.is_open_to_new_namespaces()) {
            true => NamespaceSet::AllBut(others),
            false => NamespaceSet::Only(covered),
        }
    }

    /// Of the policies that cover the pod, one that enforces comes first, and then the one with the shortest delay.
    pub fn choose<'i>(
        &self,
        interceptors: impl IntoIterator<Item = &'i Interceptor>,
        cluster: &Cluster,
        pod: &Pod,
    ) -> Option<&'i Interceptor> {
        let covering = (interceptors.into_iter()).filter(|it| self.serves(&pod.namespace) && it.covers(cluster, pod));
        covering.min_by_key(|it| (it.is_dry_run(), it.max_delay(self), &it.name))
    }
}

impl Interceptor {
    /// None if the policy has another strategy.
    pub fn new(name: PolicyName, policy: &Arc<Policy>) -> Option<Self> {
        let (entry, arguments) = policy.interception()?;
        Some(Self {
            name,
            policy: policy.clone(),
            label: entry.label().to_owned(),
            placement: policy.placement_of(entry),
            max_delay: arguments.max_delay(),
            scope: EntryScope::new(policy, entry),
        })
    }

    /// As namespace/name for a namespaced policy.
    pub fn title(&self) -> String {
        let (namespace, name) = &self.name;
        namespace
            .as_ref()
            .map_or(name.clone(), |namespace| format!("{namespace}/{name}"))
    }

    pub fn is_of_tenant(&self) -> bool {
        self.name.0.is_some()
    }

    pub fn is_dry_run(&self) -> bool {
        self.policy.mode == Mode::DryRun
    }

    pub fn nominates(&self) -> bool {
        self.placement.steering == Some(Steering::Nominate)
    }

    pub fn max_delay(&self, limits: &InterceptionLimits<'_>) -> TimeDelta {
        match self.is_of_tenant() {
            true => self.max_delay.min(limits.max_tenant_delay),
            false => self.max_delay,
        }
    }

    fn covers_namespace(&self, cluster: &Cluster, namespace: &Sym) -> bool {
        self.name.0.as_ref().is_none_or(|own| namespace == own.as_str()) && self.scope.has_namespace(cluster, namespace)
    }

    /// A DaemonSet's or a static pod goes with its node, and one that has ended is only being cleared away.
    pub fn covers(&self, cluster: &Cluster, pod: &Pod) -> bool {
        pod.keeps_node_in_use()
            && self.covers_namespace(cluster, &pod.namespace)
            && self.scope.has_pod(pod)
            && self.scope.has_node(cluster.node_of(pod))
    }
}
