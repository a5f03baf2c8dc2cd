//! ResourceQuotas: which pods they cover, and what they charge for each.

use std::sync::Arc;

use super::{Cluster, Demand, Pod, Qos, Requirement, Resource, Resources, Spec, Sym, devices::ClaimSource};

/// A quota on one of these refuses a pod with a container that does not state it.
pub const MUST_BE_STATED: [&str; 4] = ["requests.cpu", "requests.memory", "limits.cpu", "limits.memory"];

#[derive(Clone, Debug, PartialEq)]
pub struct Quota {
    pub name: Sym,
    /// By the quota's own names, such as `requests.cpu`.
    pub hard: Resources,
    pub used: Resources,
    /// Each key is the name of a scope.
    pub scopes: Vec<Requirement>,
}

/// What quotas read of a pod, besides its requests and limits.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct QuotaTraits {
    pub priority_class: Option<Sym>,
    pub has_deadline: bool,
    pub has_cross_namespace_affinity: bool,
    /// For each of `MUST_BE_STATED`, whether some container lacks it.
    pub lacks: [bool; 4],
}

impl Quota {
    pub fn covers(&self, spec: &Spec) -> bool {
        let traits = &spec.quota_traits;
        self.scopes.iter().all(|scope| match scope.key.as_str() {
            "Terminating" => traits.has_deadline,
            "NotTerminating" => !traits.has_deadline,
            "BestEffort" => spec.qos == Qos::BestEffort,
            "NotBestEffort" => spec.qos != Qos::BestEffort,
            "CrossNamespacePodAffinity" => traits.has_cross_namespace_affinity,
            "PriorityClass" => scope.accepts(traits.priority_class.as_ref()),
            _ => false,
        })
    }

    /// A request or a limit that the quota demands of every container, and that the pod lacks.
    pub fn unstated_by(&self, spec: &Spec) -> Option<&'static str> {
        let is_limited = |name: &str| {
            let short = name.trim_start_matches("requests.");
            self.hard
                .iter()
                .any(|(own, _)| own.name() == name || own.name() == short)
        };
        let mut lacking = MUST_BE_STATED.into_iter().zip(spec.quota_traits.lacks);
        Some(lacking.find(|(name, lacks)| *lacks && is_limited(name))?.0)
    }
}

/// What a pod itself is charged under this name. None for a name that counts other objects.
pub fn charge_for_pod(demand: &Demand, counted: &Resource) -> Option<i64> {
    let amount = |amounts: &Resources, name: &str| {
        let found = amounts.iter().find(|(resource, _)| resource.name() == name);
        Some(found.map_or(0, |(_, amount)| amount))
    };
    match (counted.name(), counted.name().split_once('.')) {
        ("pods" | "count/pods", _) => Some(1),
        ("requests.storage", _) => None,
        (_, Some(("requests", name))) => amount(&demand.requests, name),
        (_, Some(("limits", name))) => amount(&demand.limits, name),
        (name @ ("cpu" | "memory" | "ephemeral-storage"), _) => amount(&demand.requests, name),
        (name, _) if name.starts_with("hugepages-") => amount(&demand.requests, name),
        _ => None,
    }
}

impl Cluster {
    /// A quota whose status leaves no room for a second pod like this one, after those like the `arriving` ones.
    pub fn quota_without_room_for(&self, pod: &Arc<Pod>, arriving: &[&Arc<Pod>]) -> Option<&Quota> {
        let mut quotas = (self.quotas(&pod.namespace)).filter(|quota| pod.is_active() && quota.covers(&pod.spec));
        quotas.find(|quota| {
            quota.hard.iter().any(|(counted, hard)| {
                let charges =
                    (arriving.iter().chain([&pod])).map(|pod| self.quota_charge(pod, &pod.spec.demand, counted));
                let needed = charges.fold(0, i64::saturating_add);
                needed > 0 && quota.used.get(counted).saturating_add(needed) > hard
            })
        })
    }

    /// What a pod like this one is charged under this name, with the claims that are created for it.
    pub fn quota_charge(&self, pod: &Pod, demand: &Demand, counted: &Resource) -> i64 {
        charge_for_pod(demand, counted).unwrap_or_else(|| {
            let name = counted.name();
            let charges = self.volume_charges(pod, name).chain(self.device_charges(pod, name));
            charges.fold(0, i64::saturating_add)
        })
    }

    fn volume_charges(&self, pod: &Pod, name: &str) -> impl Iterator<Item = i64> {
        let (class, what) = match name.split_once(".storageclass.storage.k8s.io/") {
            Some((class, what)) => (Some(class), what),
            None => (None, name.trim_start_matches("count/")),
        };
        let ephemeral = pod.volumes.ephemeral.iter();
        let claims = ephemeral.filter_map(|volume| self.claim(&pod.namespace, &pod.ephemeral_claim(volume)));
        let of_class = claims.filter(move |claim| class.is_none() || claim.class.as_ref().map(Sym::as_str) == class);
        of_class.map(move |claim| match what {
            "persistentvolumeclaims" => 1,
            "requests.storage" => claim.bytes,
            _ => 0,
        })
    }

    fn device_charges(&self, pod: &Pod, name: &str) -> impl Iterator<Item = i64> {
        let templates = pod.spec.resource_claims.iter().filter_map(|claim| match &claim.source {
            ClaimSource::Template(template) => self.resource_claim_template(&pod.namespace, template),
            _ => None,
        });
        templates.map(
            move |wanted| match name.strip_suffix(".deviceclass.resource.k8s.io/devices") {
                Some(class) => wanted.most_devices_of(class) as i64,
                None => i64::from(name == "count/resourceclaims.resource.k8s.io"),
            },
        )
    }
}
