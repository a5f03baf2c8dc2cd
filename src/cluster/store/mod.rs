//! The cluster: its objects and their indexes, and the queries on them. `update` changes them.

mod update;

use std::{collections::BTreeMap, hash::BuildHasher, sync::Arc};

use foldhash::fast::FixedState;
use hashbrown::{HashMap, HashTable};

use super::{
    Budget, Claim, Labels, Load, Node, Owner, Pod, PodId, Resources, Sym, UnreadableObjects, Volume, Workload,
    storage::{Attachment, StorageClass},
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
    volumes: Arc<HashMap<Sym, Arc<Volume>>>,
    storage_classes: Arc<HashMap<Sym, StorageClass>>,
    attach_limits: Arc<HashMap<Sym, Vec<(Sym, usize)>>>,
    attachments: Arc<HashMap<Sym, Attachment>>,
    priority_classes: Arc<HashMap<Sym, i32>>,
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
    pods: HashTable<Arc<Pod>>,
    pods_by_controller: HashMap<OwnerKey, Vec<Arc<Pod>>>,
    owners: HashMap<OwnerKey, Arc<Owner>>,
    replica_sets_by_parent: HashMap<OwnerKey, Vec<Arc<Owner>>>,
    budgets: BTreeMap<Sym, Budget>,
    services: HashMap<Sym, Labels>,
    claims: HashMap<Sym, Claim>,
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

    /// Whether any owner of this kind is known. A snapshot may lack a whole kind.
    pub fn holds_owners_of_kind(&self, kind: &Sym) -> bool {
        self.namespaces
            .values()
            .any(|namespace| namespace.owners.keys().any(|(own, _)| own == kind))
    }

    pub fn replica_sets_of<'c>(&'c self, workload: &Workload) -> impl Iterator<Item = &'c Owner> + use<'c> {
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
        self.volumes.get(name).map(|volume| &**volume)
    }

    pub fn volumes(&self) -> impl Iterator<Item = &Volume> {
        self.volumes.values().map(|volume| &**volume)
    }

    pub fn storage_class(&self, name: &Sym) -> Option<&StorageClass> {
        self.storage_classes.get(name)
    }

    /// How many of the driver's volumes the node can attach, if there is a limit.
    pub fn attach_limit(&self, node: &Sym, driver: &Sym) -> Option<usize> {
        self.attach_limits
            .get(node)?
            .iter()
            .find(|(own, _)| own == driver)
            .map(|(_, limit)| *limit)
    }

    pub fn attachments(&self) -> impl Iterator<Item = &Attachment> {
        self.attachments.values()
    }

    /// The objects that exist but cannot be decoded. No other query returns them.
    pub fn unreadable(&self) -> &UnreadableObjects {
        &self.unreadable
    }

    pub fn priority_class(&self, name: &str) -> Option<i32> {
        self.priority_classes.get(&Sym::from(name)).copied()
    }
}
