//! The cluster: its objects and their indexes, and the queries on them. `update` changes them.

mod tables;
mod update;

use std::{collections::BTreeMap, hash::BuildHasher, sync::Arc};

use foldhash::fast::FixedState;
use hashbrown::{HashMap, HashTable};

use self::tables::Table;
use super::{
    Budget, Claim, Job, Kind, Labels, Load, Node, NodePool, Owner, Pod, PodAutoscaler, PodId, Quota, Resources, Shared,
    Sym, TenantSettings, Unlisted, UnreadableObjects, Version, Volume, Workload,
    devices::{DeviceClass, DeviceRequests, DeviceTaintRule, ResourceClaim, ResourceSlice},
    storage::{Attachment, CsiDriver, CsiNode, StorageCapacity, StorageClass},
};

/// A node's index in `Cluster::nodes`. It is valid only until a node is added or removed.
pub type NodeId = usize;

/// A clone shares everything with its original, and a change then copies only the node and the namespace that it
/// touches. So a plan can work on a fixed snapshot while the watches keep updating the original.
#[derive(Clone, Debug, Default)]
pub struct Cluster {
    /// Sorted by name, so that no decision depends on the order in which they were read.
    nodes: Vec<Arc<NodeState>>,
    node_ids: Arc<HashMap<Sym, NodeId>>,
    /// Unfinished pods whose node is not known, by the node's name.
    pods_on_unknown_nodes: Arc<HashMap<Sym, Vec<Arc<Pod>>>>,
    namespaces: HashMap<Sym, Arc<Namespace>>,
    /// Unfinished pods without a node.
    unbound: Arc<HashMap<PodId, Arc<Pod>>>,
    /// Pods that carry a label or the scheduling gate of a move.
    marked: Arc<HashMap<PodId, Arc<Pod>>>,
    /// Pods that their controller is evacuating.
    evacuating: Arc<HashMap<PodId, Arc<Pod>>>,
    volumes: Table<Volume>,
    storage_classes: Table<StorageClass>,
    csi_nodes: Table<CsiNode>,
    csi_drivers: Table<CsiDriver>,
    attachments: Table<Attachment>,
    priority_classes: Table<i32>,
    node_pools: Table<NodePool>,
    device_classes: Table<DeviceClass>,
    resource_slices: Table<ResourceSlice>,
    device_taint_rules: Table<DeviceTaintRule>,
    version: Version,
    unlisted: Arc<BTreeMap<Kind, Unlisted>>,
    unreadable: Arc<UnreadableObjects>,
    free_pod_ids: Arc<Vec<PodId>>,
    next_pod_id: PodId,
    no_labels: Labels,
}

#[derive(Clone, Debug)]
pub struct NodeState {
    pub node: Arc<Node>,
    /// Its unfinished pods, terminating ones too, in no order.
    pub pods: Vec<Arc<Pod>>,
    /// The sum of their requests, as the scheduler counts it.
    pub load: Load,
    /// The part of `load` that comes from terminating pods.
    pub stopping: Resources,
}

impl NodeState {
    /// Whether it runs a pod that an autoscaler would have to move.
    pub fn is_in_use(&self) -> bool {
        self.pods.iter().any(|pod| pod.keeps_node_in_use())
    }
}

/// A kind and a name.
type OwnerKey = (Sym, Sym);

#[derive(Clone, Debug, Default)]
struct Namespace {
    /// None if the Namespace object itself has not been seen.
    labels: Option<Labels>,
    settings: Option<Arc<TenantSettings>>,
    pods: HashTable<Arc<Pod>>,
    pods_by_controller: HashMap<OwnerKey, Vec<Arc<Pod>>>,
    owners: HashMap<OwnerKey, Arc<Owner>>,
    replica_sets_by_parent: HashMap<OwnerKey, Vec<Arc<Owner>>>,
    budgets: BTreeMap<Sym, Budget>,
    quotas: BTreeMap<Sym, Quota>,
    services: Table<Labels>,
    claims: Table<Claim>,
    jobs: Table<Job>,
    pod_autoscalers: Table<PodAutoscaler>,
    storage_capacities: Table<StorageCapacity>,
    resource_claims: Table<ResourceClaim>,
    resource_claim_templates: Table<Shared<DeviceRequests>>,
}

fn hash_of(name: &str) -> u64 {
    FixedState::default().hash_one(name)
}

impl Cluster {
    pub fn nodes(&self) -> &[Arc<NodeState>] {
        &self.nodes
    }

    pub fn node_id(&self, name: &Sym) -> Option<NodeId> {
        self.node_ids.get(name).copied()
    }

    pub fn node(&self, name: &Sym) -> Option<&Node> {
        Some(&self.nodes.get(self.node_id(name)?)?.node)
    }

    /// Every namespace that exists or holds an object, in no order.
    pub fn namespaces(&self) -> impl Iterator<Item = &Sym> {
        self.namespaces.keys()
    }

    pub fn namespace_labels(&self, namespace: &Sym) -> &Labels {
        self.known_namespace_labels(namespace).unwrap_or(&self.no_labels)
    }

    /// None if the Namespace object is missing, as it may be from a snapshot.
    pub fn known_namespace_labels(&self, namespace: &Sym) -> Option<&Labels> {
        self.namespaces.get(namespace)?.labels.as_ref()
    }

    pub fn namespace_settings(&self, namespace: &Sym) -> Option<&TenantSettings> {
        self.namespaces.get(namespace)?.settings.as_deref()
    }

    /// Every pod, in no order.
    pub fn pods(&self) -> impl Iterator<Item = &Arc<Pod>> {
        self.namespaces.values().flat_map(|namespace| &namespace.pods)
    }

    pub fn pods_in<'c>(&'c self, namespace: &Sym) -> impl Iterator<Item = &'c Arc<Pod>> + use<'c> {
        self.namespaces
            .get(namespace)
            .into_iter()
            .flat_map(|namespace| &namespace.pods)
    }

    /// The unfinished pods that have no node, in no order.
    pub fn unbound_pods(&self) -> impl Iterator<Item = &Arc<Pod>> {
        self.unbound.values()
    }

    /// The pods that carry a label or the scheduling gate of a move, in no order.
    pub fn marked_pods(&self) -> impl Iterator<Item = &Arc<Pod>> {
        self.marked.values()
    }

    /// The pods that their controller is evacuating, in no order.
    pub fn evacuating_pods(&self) -> impl Iterator<Item = &Arc<Pod>> {
        self.evacuating.values()
    }

    pub fn pod(&self, namespace: &Sym, name: &str) -> Option<&Arc<Pod>> {
        self.namespaces
            .get(namespace)?
            .pods
            .find(hash_of(name), |pod| *pod.name == *name)
    }

    /// The pod whose `Pod::key` this is.
    pub fn pod_by_key(&self, key: &str) -> Option<&Arc<Pod>> {
        let (namespace, name) = key.split_once('/')?;
        self.pod(&namespace.into(), name)
    }

    /// One more than the highest `PodId` in use.
    pub fn pod_id_bound(&self) -> usize {
        self.next_pod_id as usize
    }

    pub fn pods_controlled_by(&self, namespace: &Sym, kind: &Sym, name: &Sym) -> &[Arc<Pod>] {
        let pods = || {
            self.namespaces
                .get(namespace)?
                .pods_by_controller
                .get(&(kind.clone(), name.clone()))
        };
        pods().map_or(&[], Vec::as_slice)
    }

    /// The pods of each controller of the namespace, in no order.
    pub fn pods_by_controller<'c>(&'c self, namespace: &Sym) -> impl Iterator<Item = &'c [Arc<Pod>]> + use<'c> {
        let namespace = self.namespaces.get(namespace).into_iter();
        namespace.flat_map(|namespace| namespace.pods_by_controller.values().map(Vec::as_slice))
    }

    pub fn owner(&self, namespace: &Sym, kind: &Sym, name: &Sym) -> Option<&Owner> {
        self.namespaces
            .get(namespace)?
            .owners
            .get(&(kind.clone(), name.clone()))
            .map(|owner| &**owner)
    }

    /// In no order.
    pub fn owners_in<'c>(&'c self, namespace: &Sym) -> impl Iterator<Item = &'c Owner> + use<'c> {
        let namespace = self.namespaces.get(namespace).into_iter();
        namespace.flat_map(|namespace| namespace.owners.values().map(|owner| &**owner))
    }

    /// Whether any owner of this kind is known. A snapshot may lack a whole kind.
    pub fn has_owners_of_kind(&self, kind: &Sym) -> bool {
        self.namespaces
            .values()
            .any(|namespace| namespace.owners.keys().any(|(own, _)| own == kind))
    }

    pub fn replica_sets_of<'c>(&'c self, workload: &Workload) -> impl Iterator<Item = &'c Owner> + Clone + use<'c> {
        let key = (workload.kind.clone(), workload.name.clone());
        let sets = self
            .namespaces
            .get(&workload.namespace)
            .and_then(|namespace| namespace.replica_sets_by_parent.get(&key));
        sets.into_iter().flatten().map(|set| &**set)
    }

    /// The namespace's budgets, by name.
    pub fn budgets<'c>(&'c self, namespace: &Sym) -> impl Iterator<Item = &'c Budget> + use<'c> {
        self.namespaces
            .get(namespace)
            .into_iter()
            .flat_map(|namespace| namespace.budgets.values())
    }

    /// The selectors of the namespace's Services, in no order.
    pub fn service_selectors<'c>(&'c self, namespace: &Sym) -> impl Iterator<Item = &'c Labels> + use<'c> {
        self.namespaces
            .get(namespace)
            .into_iter()
            .flat_map(|namespace| namespace.services.values())
    }

    pub fn claim(&self, namespace: &Sym, name: &Sym) -> Option<&Claim> {
        self.namespaces.get(namespace)?.claims.get(name)
    }

    pub fn volume(&self, name: &Sym) -> Option<&Volume> {
        self.volumes.get(name)
    }

    pub fn volumes(&self) -> impl Iterator<Item = &Volume> {
        self.volumes.values()
    }

    pub fn storage_class(&self, name: &Sym) -> Option<&StorageClass> {
        self.storage_classes.get(name)
    }

    pub fn csi_node(&self, name: &Sym) -> Option<&CsiNode> {
        self.csi_nodes.get(name)
    }

    pub fn csi_driver(&self, name: &Sym) -> Option<&CsiDriver> {
        self.csi_drivers.get(name)
    }

    /// In no order.
    pub fn storage_capacities(&self) -> impl Iterator<Item = &StorageCapacity> {
        (self.namespaces.values()).flat_map(|namespace| namespace.storage_capacities.values())
    }

    pub fn attachments(&self) -> impl Iterator<Item = &Attachment> {
        self.attachments.values()
    }

    pub fn job(&self, namespace: &Sym, name: &Sym) -> Option<&Job> {
        self.namespaces.get(namespace)?.jobs.get(name)
    }

    /// The namespace's quotas, by name.
    pub fn quotas<'c>(&'c self, namespace: &Sym) -> impl Iterator<Item = &'c Quota> + use<'c> {
        (self.namespaces.get(namespace).into_iter()).flat_map(|namespace| namespace.quotas.values())
    }

    /// The namespace's HorizontalPodAutoscalers, in no order.
    pub fn pod_autoscalers<'c>(&'c self, namespace: &Sym) -> impl Iterator<Item = &'c PodAutoscaler> + use<'c> {
        (self.namespaces.get(namespace).into_iter()).flat_map(|namespace| namespace.pod_autoscalers.values())
    }

    pub fn node_pool(&self, name: &Sym) -> Option<&NodePool> {
        self.node_pools.get(name)
    }

    pub fn device_class(&self, name: &Sym) -> Option<&DeviceClass> {
        self.device_classes.get(name)
    }

    /// In no order.
    pub fn device_classes(&self) -> impl Iterator<Item = (&Sym, &DeviceClass)> {
        self.device_classes.iter()
    }

    /// In no order.
    pub fn resource_slices(&self) -> impl Iterator<Item = (&Sym, &ResourceSlice)> {
        self.resource_slices.iter()
    }

    pub fn device_taint_rules(&self) -> impl Iterator<Item = &DeviceTaintRule> {
        self.device_taint_rules.values()
    }

    pub fn resource_claim(&self, namespace: &Sym, name: &Sym) -> Option<&ResourceClaim> {
        self.namespaces.get(namespace)?.resource_claims.get(name)
    }

    /// The namespace's ResourceClaims, in no order.
    pub fn resource_claims<'c>(
        &'c self,
        namespace: &Sym,
    ) -> impl Iterator<Item = (&'c Sym, &'c ResourceClaim)> + use<'c> {
        (self.namespaces.get(namespace).into_iter()).flat_map(|namespace| namespace.resource_claims.iter())
    }

    pub fn resource_claim_template(&self, namespace: &Sym, name: &Sym) -> Option<&Shared<DeviceRequests>> {
        self.namespaces.get(namespace)?.resource_claim_templates.get(name)
    }

    pub fn version(&self) -> Version {
        self.version
    }

    /// Why the objects of an optional kind are not known, if they are not.
    pub fn unlisted(&self, kind: Kind) -> Option<Unlisted> {
        self.unlisted.get(&kind).copied()
    }

    pub fn forbidden_kinds(&self) -> impl Iterator<Item = Kind> {
        let forbidden = self.unlisted.iter().filter(|(_, cause)| **cause == Unlisted::Forbidden);
        forbidden.map(|(kind, _)| *kind)
    }

    /// The objects that exist but cannot be decoded. No other query returns them.
    pub fn unreadable(&self) -> &UnreadableObjects {
        &self.unreadable
    }

    pub fn priority_class(&self, name: &str) -> Option<i32> {
        self.priority_classes.get(&Sym::from(name)).copied()
    }
}
