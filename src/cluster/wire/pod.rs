//! Pods in their JSON form.

use super::{Metadata, Time, Wire, is_unset, or_default, wire};
use crate::cluster::{
    self, AffinityTerm, ContainerRole, ContainerState, HostPort, Kind, Labels, LocalKind, NodeRules, NodeSelector,
    Object, PodPhase, Qos, Requirement, Resources, Selector, Shared, Spec, SpreadConstraint, Sym, TOPOLOGY_LABELS,
    Toleration,
    devices::{self, GeneratedClaim, PodClaim},
    pod::{Condition, Health},
    quota::QuotaTraits,
    spec::PreferredNodes,
    storage::{InTreePlugin, InlineDisk, Volumes},
};

wire! {
    pub struct Pod {
        metadata: Metadata,
        spec: PodSpec,
        status: PodStatus,
    }

    pub struct PodSpec {
        pub node_name: Option<Sym>,
        scheduler_name: Option<Sym>,
        priority: i32,
        priority_class_name: Option<Sym>,
        active_deadline_seconds: Option<i64>,
        host_network: bool,
        host_users: Option<bool>,
        termination_grace_period_seconds: Option<i64>,
        pub containers: Vec<Container>,
        pub init_containers: Vec<Container>,
        pub resources: Requirements,
        pub overhead: Resources,
        node_selector: Labels,
        tolerations: Vec<Toleration>,
        affinity: Affinity,
        topology_spread_constraints: Vec<Spread>,
        volumes: Vec<Volume>,
        resource_claims: Vec<ResourceClaim>,
        scheduling_gates: Vec<Named>,
        /// A gang, in Kubernetes 1.35.
        workload_ref: Option<Named>,
        scheduling_group: SchedulingGroup,
    }

    struct SchedulingGroup {
        pod_group_name: Option<Sym>,
    }

    struct ResourceClaim {
        name: Sym,
        resource_claim_name: Option<Sym>,
        resource_claim_template_name: Option<Sym>,
    }

    pub struct Container {
        pub name: Sym,
        image: Sym,
        restart_policy: Option<Sym>,
        restart_policy_rules: Vec<RestartRule>,
        pub resources: Requirements,
        ports: Vec<Port>,
    }

    struct RestartRule {
        action: Sym,
    }

    pub struct Requirements {
        pub requests: Resources,
        pub limits: Resources,
    }

    struct Port {
        host_port: i32,
        #[serde(rename = "hostIP")]
        host_ip: Option<Sym>,
        protocol: Option<Sym>,
    }

    struct Named {
        name: Sym,
    }

    struct Affinity {
        node_affinity: NodeAffinity,
        pod_affinity: PodAffinity,
        pod_anti_affinity: PodAffinity,
    }

    struct NodeAffinity {
        #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
        required: Option<NodeSelector>,
        #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
        preferred: Vec<PreferredNodes>,
    }

    struct PodAffinity {
        #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
        required: Vec<Term>,
        #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
        preferred: Vec<WeightedTerm>,
    }

    struct WeightedTerm {
        weight: i32,
        pod_affinity_term: Term,
    }

    struct Term {
        label_selector: Option<Selector>,
        namespaces: Vec<Sym>,
        namespace_selector: Option<Selector>,
        topology_key: Sym,
    }

    struct Spread {
        max_skew: i32,
        min_domains: Option<i32>,
        topology_key: Sym,
        when_unsatisfiable: Sym,
        label_selector: Option<Selector>,
        match_label_keys: Vec<Sym>,
        node_affinity_policy: Option<Sym>,
        node_taints_policy: Option<Sym>,
    }

    struct Volume {
        name: Box<str>,
        persistent_volume_claim: Option<ClaimSource>,
        ephemeral: Option<Present>,
        host_path: Option<Present>,
        empty_dir: Option<EmptyDir>,
        image: Option<ImageSource>,
        // Boxed, since nearly every pod has a volume and nearly none of these kinds.
        aws_elastic_block_store: Option<Box<Disk>>,
        gce_persistent_disk: Option<Box<Disk>>,
        azure_disk: Option<Box<Disk>>,
        cinder: Option<Box<Disk>>,
        portworx_volume: Option<Box<Disk>>,
        iscsi: Option<Box<Disk>>,
        rbd: Option<Box<Disk>>,
    }

    struct ImageSource {
        reference: Sym,
    }

    /// An object of which only the presence matters.
    pub struct Present {}

    struct ClaimSource {
        claim_name: Sym,
    }

    struct EmptyDir {
        medium: Option<Sym>,
    }

    struct Disk {
        #[serde(rename = "volumeID")]
        volume_id: Option<Sym>,
        pd_name: Option<Sym>,
        #[serde(rename = "diskURI")]
        disk_uri: Option<Sym>,
        iqn: Option<Sym>,
        image: Option<Sym>,
        read_only: bool,
    }

    pub struct PodStatus {
        phase: PodPhase,
        reason: Option<Sym>,
        qos_class: Option<Sym>,
        start_time: Option<Time>,
        nominated_node_name: Option<Sym>,
        conditions: Vec<StatusCondition>,
        pub container_statuses: Vec<ContainerStatus>,
        pub init_container_statuses: Vec<ContainerStatus>,
        ephemeral_container_statuses: Vec<ContainerStatus>,
        pub resources: Option<Box<Requirements>>,
        pub allocated_resources: Option<Box<Resources>>,
        resource_claim_statuses: Vec<ResourceClaim>,
        extended_resource_claim_status: Option<ResourceClaim>,
    }

    pub struct StatusCondition {
        #[serde(rename = "type")]
        pub kind: Sym,
        pub status: Sym,
        reason: Option<Sym>,
        last_transition_time: Option<Time>,
    }

    pub struct ContainerStatus {
        pub name: Sym,
        restart_count: i32,
        state: State,
        pub resources: Option<Requirements>,
        pub allocated_resources: Resources,
    }

    struct State {
        waiting: Option<StateDetails>,
        terminated: Option<StateDetails>,
    }

    struct StateDetails {
        reason: Option<Sym>,
        exit_code: i32,
    }
}

/// The API treats an empty string as an unset one.
pub fn non_empty(text: Option<Sym>) -> Option<Sym> {
    text.filter(|text| !text.is_empty())
}

impl Container {
    pub fn is_sidecar(&self) -> bool {
        self.restart_policy.as_ref().is_some_and(|policy| policy == "Always")
    }
}

impl Wire for Pod {
    fn metadata(&self) -> &Metadata {
        &self.metadata
    }

    fn into_object(self, _: Kind) -> Object {
        let Self {
            metadata,
            mut spec,
            status,
        } = self;
        let namespace = metadata.namespace_or_default();
        let (node, volumes) = (non_empty(spec.node_name.take()), spec.volumes());
        let resized = status.resized_demand(&spec);
        let qos = status.qos_class.as_ref().and_then(|class| class.parse().ok());
        let spec = Shared::new(spec.into_model(&namespace, &metadata.labels, qos));
        let seconds = |time: Time| u32::try_from(time.get().timestamp()).ok();
        Object::Pod(cluster::Pod {
            id: 0,
            namespace,
            name: metadata.name,
            uid: metadata.uid,
            labels: Shared::new(metadata.labels),
            annotations: Shared::new(metadata.annotations),
            owners: Shared::new(metadata.owner_references),
            holds: resized.map_or_else(|| spec.demand.clone(), Shared::new),
            spec,
            volumes: Shared::new(volumes),
            generated_claims: status.generated_claims(),
            node,
            nominated: non_empty(status.nominated_node_name.clone()),
            created: metadata.creation_timestamp.map(Time::get),
            started: status.start_time.map(Time::get),
            deleted: metadata.deletion_timestamp.map(Time::get),
            transitions: status
                .conditions
                .iter()
                .map(|condition| condition.last_transition_time.and_then(seconds))
                .collect(),
            health: Shared::new(status.into_health()),
        })
    }
}

impl PodSpec {
    fn into_model(self, namespace: &Sym, labels: &Labels, qos: Option<Qos>) -> Spec {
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
            stops_at_once: self.termination_grace_period_seconds == Some(0),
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

    fn volumes(&self) -> Volumes {
        let mut in_tree = Vec::new();
        let (mut claims, mut ephemeral, mut local, mut disks) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for volume in &self.volumes {
            let name = || Sym::from(&*volume.name);
            claims.extend(
                volume
                    .persistent_volume_claim
                    .as_ref()
                    .map(|source| source.claim_name.clone()),
            );
            ephemeral.extend(volume.ephemeral.as_ref().map(|_| name()));
            local.extend(volume.host_path.as_ref().map(|_| (name(), LocalKind::HostPath)));
            local.extend(volume.empty_dir.as_ref().map(|dir| match &dir.medium {
                Some(medium) if !medium.is_empty() => (name(), LocalKind::MemoryEmptyDir),
                _ => (name(), LocalKind::DiskEmptyDir),
            }));
            let inline = [
                &volume.aws_elastic_block_store,
                &volume.gce_persistent_disk,
                &volume.iscsi,
                &volume.rbd,
            ];
            disks.extend(inline.into_iter().flatten().filter_map(|disk| {
                Some(InlineDisk {
                    id: disk.id()?,
                    shareable: disk.read_only && disk.volume_id.is_none(),
                })
            }));
            let migrated = [
                &volume.aws_elastic_block_store,
                &volume.gce_persistent_disk,
                &volume.azure_disk,
                &volume.cinder,
                &volume.portworx_volume,
            ];
            let migrated = InTreePlugin::ALL.into_iter().zip(migrated);
            in_tree.extend(migrated.filter_map(|(plugin, disk)| Some((plugin, disk.as_ref()?.id()?))));
        }
        Volumes {
            claims: claims.into(),
            ephemeral: ephemeral.into(),
            local: local.into(),
            disks: disks.into(),
            in_tree: in_tree.into(),
        }
    }
}

impl Disk {
    fn id(&self) -> Option<Sym> {
        let ids = [&self.volume_id, &self.pd_name, &self.disk_uri, &self.iqn, &self.image];
        ids.into_iter().flatten().next().cloned()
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

impl Term {
    fn into_model(mut self, own_namespace: &Sym) -> Shared<AffinityTerm> {
        if self.namespaces.is_empty() && self.namespace_selector.is_none() {
            self.namespaces.push(own_namespace.clone());
        }
        self.namespaces.sort();
        self.namespaces.dedup();
        Shared::new(AffinityTerm {
            selector: self.label_selector.map(Shared::new),
            namespaces: self.namespaces.into(),
            namespace_selector: self.namespace_selector,
            topology_key: self.topology_key,
        })
    }
}

impl Spread {
    fn into_model(self, labels: &Labels) -> SpreadConstraint {
        let own_values = self
            .match_label_keys
            .iter()
            // Binding may have added these, so that the scheduler did not see them.
            .filter(|key| !TOPOLOGY_LABELS.contains(&key.as_str()))
            .filter_map(|key| Some(Requirement::equals(key.clone(), labels.get(key)?.clone())));
        let selector = self
            .label_selector
            .map(|selector| selector.requirements().iter().cloned().chain(own_values).collect());
        SpreadConstraint {
            topology_key: self.topology_key,
            selector: selector.map(Shared::new),
            max_skew: self.max_skew.max(1),
            min_domains: self.min_domains.unwrap_or(1),
            hard: self.when_unsatisfiable != "ScheduleAnyway",
            honours_affinity: self.node_affinity_policy.is_none_or(|policy| policy != "Ignore"),
            honours_taints: self.node_taints_policy.is_some_and(|policy| policy == "Honor"),
        }
    }
}

impl PodStatus {
    fn generated_claims(&self) -> Box<[GeneratedClaim]> {
        let of_templates = self
            .resource_claim_statuses
            .iter()
            .map(|own| (Some(own.name.clone()), own));
        let all = of_templates.chain(self.extended_resource_claim_status.iter().map(|own| (None, own)));
        all.filter_map(|(of, own)| {
            own.resource_claim_name
                .clone()
                .map(|claim| GeneratedClaim { of, claim })
        })
        .collect()
    }

    pub(super) fn is_resize_infeasible(&self) -> bool {
        let is_infeasible = |reason: &Option<Sym>| reason.as_ref().is_some_and(|reason| reason == "Infeasible");
        (self.conditions.iter())
            .any(|condition| condition.kind == "PodResizePending" && is_infeasible(&condition.reason))
    }

    fn into_health(self) -> Health {
        let states = |statuses: Vec<ContainerStatus>, role| {
            statuses.into_iter().map(move |status| ContainerState {
                role,
                restarts: status.restart_count.max(0).unsigned_abs(),
                exit_code: status.state.terminated.as_ref().map(|details| details.exit_code),
                reason: status
                    .state
                    .waiting
                    .or(status.state.terminated)
                    .and_then(|details| details.reason),
            })
        };
        // A running pod whose readiness is not reported counts as Ready, so that it gets the same protection.
        let readiness = self.conditions.iter().find(|condition| condition.kind == "Ready");
        Health {
            phase: self.phase,
            ready: self.phase == PodPhase::Running && readiness.is_none_or(|condition| condition.status == "True"),
            reason: self.reason,
            conditions: self
                .conditions
                .into_iter()
                .map(|condition| Condition {
                    kind: condition.kind,
                    status: condition.status,
                    reason: condition.reason,
                })
                .collect(),
            containers: states(self.container_statuses, ContainerRole::App)
                .chain(states(self.init_container_statuses, ContainerRole::Init))
                .chain(states(self.ephemeral_container_statuses, ContainerRole::Ephemeral))
                .collect(),
        }
    }
}
