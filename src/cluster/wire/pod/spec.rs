//! A pod's spec and its containers.

use super::{
    affinity::{Affinity, Spread, Term, WeightedTerm},
    volumes::Volume,
};
use crate::cluster::{
    HostPort, Labels, NodeRules, Qos, Resources, Selector, Shared, Spec, Sym, Toleration,
    devices::{self, PodClaim},
    quota::QuotaTraits,
    wire::{Present, is_unset, message, non_empty, or_default},
};

const DEFAULT_GRACE_SECONDS: u32 = 30;

message! {
    pub struct PodSpec {
        pub node_name: Option<Sym> = 10,
        scheduler_name: Option<Sym> = 19,
        priority: i32 = 25,
        priority_class_name: Option<Sym> = 24,
        preemption_policy: Option<Sym> = 31,
        active_deadline_seconds: Option<i64> = 5,
        host_network: bool = 11,
        host_users: Option<bool> = 37,
        termination_grace_period_seconds: Option<i64> = 4,
        pub containers: Vec<Container> = 2,
        pub init_containers: Vec<Container> = 20,
        pub resources: Requirements = 40,
        pub overhead: Resources = 32,
        node_selector: Labels = 7,
        tolerations: Vec<Toleration> = 22,
        affinity: Affinity = 18,
        topology_spread_constraints: Vec<Spread> = 33,
        pub volumes: Vec<Volume> = 1,
        resource_claims: Vec<ResourceClaim> = 39,
        scheduling_gates: Vec<SchedulingGate> = 38,
        /// A gang, in Kubernetes 1.35.
        workload_ref: Option<WorkloadReference> = 42,
        scheduling_group: SchedulingGroup = 43,
        eviction_responders: Vec<Present> = 44,
    }

    struct SchedulingGate {
        name: Sym = 1,
    }

    struct WorkloadReference {
        name: Sym = 1,
    }

    struct SchedulingGroup {
        pod_group_name: Option<Sym> = 1,
    }

    struct ResourceClaim {
        name: Sym = 1,
        resource_claim_name: Option<Sym> = 3,
        resource_claim_template_name: Option<Sym> = 4,
    }

    pub struct Container {
        pub name: Sym = 1,
        image: Sym = 2,
        restart_policy: Option<Sym> = 24,
        restart_policy_rules: Vec<RestartRule> = 25,
        pub resources: Requirements = 8,
        ports: Vec<Port> = 6,
        lifecycle: Lifecycle = 12,
    }

    struct Lifecycle {
        pre_stop: Option<Present> = 2,
    }

    struct RestartRule {
        action: Sym = 1,
    }

    pub struct Requirements {
        pub requests: Resources = 2,
        pub limits: Resources = 1,
    }

    struct Port {
        host_port: i32 = 2,
        #[serde(rename = "hostIP")]
        host_ip: Option<Sym> = 5,
        protocol: Option<Sym> = 4,
    }
}

impl Container {
    pub fn is_sidecar(&self) -> bool {
        self.restart_policy.as_ref().is_some_and(|policy| policy == "Always")
    }
}

impl PodSpec {
    pub(super) fn into_model(self, namespace: &Sym, labels: &Labels, qos: Option<Qos>) -> Spec {
        let demand = Shared::new(self.demand(|container| container.resources.requests.clone()));
        let qos = qos.unwrap_or_else(|| self.qos());
        let (features, quota_traits) = (self.features(), self.quota_traits());
        let listening = self
            .containers
            .iter()
            .chain(self.init_containers.iter().filter(|container| container.is_sidecar()));
        let host_ports = listening
            .flat_map(|container| container.ports.iter().map(|port| (port, container.is_sidecar())))
            .filter(|(port, _)| port.host_port > 0)
            .map(|(port, is_of_sidecar)| HostPort {
                is_of_sidecar,
                port: port.host_port,
                protocol: non_empty(port.protocol.clone()).unwrap_or_else(|| "TCP".into()),
                address: non_empty(port.host_ip.clone()).filter(|address| address != "0.0.0.0"),
            });
        let host_ports = host_ports.collect();
        let has_pre_stop = (self.containers.iter()).any(|container| container.lifecycle.pre_stop.is_some());
        let mut images: Box<[Sym]> = self.containers.into_iter().map(|container| container.image).collect();
        images.sort();

        let Affinity {
            node_affinity,
            pod_affinity,
            pod_anti_affinity,
        } = self.affinity;
        let required = |terms: Vec<Term>| terms.into_iter().map(|term| term.into_model(namespace)).collect();
        let preferred = |terms: Vec<WeightedTerm>, sign: i32| {
            terms.into_iter().map(move |term| {
                (
                    term.pod_affinity_term.into_model(namespace),
                    sign * term.weight.clamp(0, 100),
                )
            })
        };
        Spec {
            scheduler: non_empty(self.scheduler_name).unwrap_or_else(|| "default-scheduler".into()),
            priority: self.priority,
            may_preempt: self.preemption_policy.is_none_or(|policy| policy != "Never"),
            qos,
            demand,
            node_rules: Shared::new(NodeRules {
                selector: Selector::from(&self.node_selector),
                required: node_affinity.required,
                preferred: node_affinity.preferred,
                tolerations: Shared::new(self.tolerations),
            }),
            host_ports,
            required_affinity: required(pod_affinity.required),
            required_anti_affinity: required(pod_anti_affinity.required),
            preferred_affinity: preferred(pod_affinity.preferred, 1)
                .chain(preferred(pod_anti_affinity.preferred, -1))
                .collect(),
            spread: self
                .topology_spread_constraints
                .into_iter()
                .map(|spread| spread.into_model(labels))
                .collect(),
            images,
            init_images: self
                .init_containers
                .into_iter()
                .map(|container| container.image)
                .collect(),
            volume_images: (self
                .volumes
                .into_iter()
                .filter_map(|volume| Some(volume.image?.reference)))
            .collect(),
            resource_claims: self
                .resource_claims
                .into_iter()
                .map(ResourceClaim::into_model)
                .collect(),
            features,
            pod_group: (self.scheduling_group.pod_group_name).or(self.workload_ref.map(|workload| workload.name)),
            quota_traits,
            gates: self.scheduling_gates.into_iter().map(|gate| gate.name).collect(),
            grace_seconds: (self.termination_grace_period_seconds)
                .map_or(DEFAULT_GRACE_SECONDS, |seconds| seconds.try_into().unwrap_or(u32::MAX)),
            has_pre_stop,
            has_eviction_responders: !self.eviction_responders.is_empty(),
        }
    }

    fn features(&self) -> Box<[Sym]> {
        let containers = self.containers.iter().chain(&self.init_containers);
        let mut rules = containers.flat_map(|container| &container.restart_policy_rules);
        let needs = [
            (
                rules.any(|rule| rule.action == "RestartAllContainers"),
                "RestartAllContainersOnContainerExits",
            ),
            (
                self.host_network && self.host_users == Some(false),
                "UserNamespacesHostNetworkSupport",
            ),
        ];
        needs
            .into_iter()
            .filter(|(is_needed, _)| *is_needed)
            .map(|(_, name)| name.into())
            .collect()
    }

    fn quota_traits(&self) -> QuotaTraits {
        let affinities = [&self.affinity.pod_affinity, &self.affinity.pod_anti_affinity];
        let mut terms = (affinities.into_iter()).flat_map(|own| {
            (own.required.iter()).chain(own.preferred.iter().map(|weighted| &weighted.pod_affinity_term))
        });
        QuotaTraits {
            priority_class: non_empty(self.priority_class_name.clone()),
            has_deadline: self.active_deadline_seconds.is_some(),
            has_cross_namespace_affinity: terms
                .any(|term| !term.namespaces.is_empty() || term.namespace_selector.is_some()),
            lacks: self.unstated(),
        }
    }
}

impl ResourceClaim {
    fn into_model(self) -> PodClaim {
        PodClaim {
            name: self.name,
            source: match (self.resource_claim_name, self.resource_claim_template_name) {
                (Some(claim), _) => devices::ClaimSource::Claim(claim),
                (None, Some(template)) => devices::ClaimSource::Template(template),
                (None, None) => devices::ClaimSource::Unknown,
            },
        }
    }
}
