//! The cluster: its objects and their indexes, kept up to date one object at a time.

use std::{collections::BTreeMap, hash::BuildHasher, sync::Arc};

use foldhash::fast::FixedState;
use hashbrown::{HashMap, HashTable};

use super::{
    Budget, Claim, Labels, Load, Node, Owner, Pod, PodId, Resources, Sym, Volume, Workload,
    storage::{Attachment, StorageClass},
};

/// A node's place in `Cluster::nodes`. It holds only until a node is added or removed.
pub type NodeId = usize;

/// The kinds that the model is made of. Nodes come first, so that pods read after them find their node.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
pub enum Kind {
    Node,
    Namespace,
    Pod,
    ReplicaSet,
    ReplicationController,
    StatefulSet,
    Deployment,
    PodDisruptionBudget,
    Service,
    PersistentVolumeClaim,
    PersistentVolume,
    StorageClass,
    #[strum(serialize = "CSINode")]
    CsiNode,
    VolumeAttachment,
    PriorityClass,
}

/// One decoded object. Those that do not hold their own place come with their namespace, if any, and their name.
#[derive(Clone, Debug)]
pub enum Object {
    Node(Node),
    Namespace(Sym, Labels),
    Pod(Pod),
    Owner(Sym, Owner),
    Budget(Sym, Budget),
    /// A Service's selector.
    Service(Sym, Sym, Labels),
    Claim(Sym, Sym, Claim),
    Volume(Sym, Volume),
    StorageClass(Sym, StorageClass),
    /// How many volumes of each driver a node can attach.
    CsiNode(Sym, Vec<(Sym, usize)>),
    Attachment(Sym, Attachment),
    PriorityClass(Sym, i32),
}

/// A clone shares everything with its original, and a change then copies only the node and the namespace that it
/// touches. So a plan can hold a still picture while the watches go on.
#[derive(Clone, Debug, Default)]
pub struct Cluster {
    /// Sorted by name, so that no decision depends on the order in which they were read.
    nodes: Vec<Arc<NodeState>>,
    node_ids: Arc<HashMap<Sym, NodeId>>,
    /// Unfinished pods whose node is not known, by the node's name.
    stray: Arc<HashMap<Sym, Vec<Arc<Pod>>>>,
    namespaces: HashMap<Sym, Arc<Namespace>>,
    /// Unfinished pods without a node.
    unbound: Arc<HashMap<PodId, Arc<Pod>>>,
    volumes: Arc<HashMap<Sym, Arc<Volume>>>,
    storage_classes: Arc<HashMap<Sym, StorageClass>>,
    attach_limits: Arc<HashMap<Sym, Vec<(Sym, usize)>>>,
    attachments: Arc<HashMap<Sym, Attachment>>,
    priority_classes: Arc<HashMap<Sym, i32>>,
    free_pod_ids: Arc<Vec<PodId>>,
    next_pod_id: PodId,
    no_labels: Labels,
}

#[derive(Clone, Debug)]
pub struct NodeState {
    pub node: Arc<Node>,
    /// Its unfinished pods, terminating ones too, in no order.
    pub pods: Vec<Arc<Pod>>,
    /// What they hold, as the scheduler counts it.
    pub load: Load,
    /// The part of `load` that terminating pods hold.
    pub stopping: Resources,
}

impl NodeState {
    fn seat(&mut self, pod: Arc<Pod>) {
        self.load.add(&pod.holds);
        if pod.is_terminating() {
            self.stopping.add(&pod.holds.requests);
        }
        self.pods.push(pod);
    }

    fn unseat(&mut self, pod: &Arc<Pod>) {
        self.load.subtract(&pod.holds);
        if pod.is_terminating() {
            self.stopping.subtract(&pod.holds.requests);
        }
        take_out(&mut self.pods, pod);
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

impl Namespace {
    fn is_unused(&self) -> bool {
        self.labels.is_none()
            && self.pods.is_empty()
            && self.owners.is_empty()
            && self.budgets.is_empty()
            && self.services.is_empty()
            && self.claims.is_empty()
    }

    fn remove_owner(&mut self, key: &OwnerKey) {
        if let Some(owner) = self.owners.remove(key)
            && let Some(parent) = &owner.parent
        {
            unlist(
                &mut self.replica_sets_by_parent,
                &(parent.kind.clone(), parent.name.clone()),
                &owner,
            );
        }
    }
}

fn hash_of(name: &str) -> u64 {
    FixedState::default().hash_one(name)
}

fn take_out<T>(list: &mut Vec<Arc<T>>, item: &Arc<T>) {
    if let Some(place) = list.iter().position(|listed| Arc::ptr_eq(listed, item)) {
        list.swap_remove(place);
    }
}

fn unlist<K: std::hash::Hash + Eq, T>(lists: &mut HashMap<K, Vec<Arc<T>>>, key: &K, item: &Arc<T>) {
    if let Some(list) = lists.get_mut(key) {
        take_out(list, item);
        if list.is_empty() {
            lists.remove(key);
        }
    }
}

/// Reading.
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

    pub fn pod(&self, namespace: &Sym, name: &str) -> Option<&Arc<Pod>> {
        self.namespaces
            .get(namespace)?
            .pods
            .find(hash_of(name), |pod| *pod.name == *name)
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

    pub fn priority_class(&self, name: &str) -> Option<i32> {
        self.priority_classes.get(&Sym::from(name)).copied()
    }
}

/// Changing.
impl Cluster {
    /// Adds an object, or replaces the one of the same name.
    pub fn insert(&mut self, object: Object) {
        match object {
            Object::Node(node) => self.insert_node(node),
            Object::Pod(pod) => self.insert_pod(pod),
            Object::Namespace(name, labels) => self.namespace_mut(name).labels = Some(labels),
            Object::Owner(namespace, owner) => self.insert_owner(namespace, owner),
            Object::Budget(namespace, budget) => drop(
                self.namespace_mut(namespace)
                    .budgets
                    .insert(budget.name.clone(), budget),
            ),
            Object::Service(namespace, name, selector) => {
                drop(self.namespace_mut(namespace).services.insert(name, selector))
            }
            Object::Claim(namespace, name, claim) => drop(self.namespace_mut(namespace).claims.insert(name, claim)),
            Object::Volume(name, volume) => drop(Arc::make_mut(&mut self.volumes).insert(name, Arc::new(volume))),
            Object::StorageClass(name, class) => drop(Arc::make_mut(&mut self.storage_classes).insert(name, class)),
            Object::CsiNode(name, limits) => drop(Arc::make_mut(&mut self.attach_limits).insert(name, limits)),
            Object::Attachment(name, attachment) => drop(Arc::make_mut(&mut self.attachments).insert(name, attachment)),
            Object::PriorityClass(name, value) => drop(Arc::make_mut(&mut self.priority_classes).insert(name, value)),
        }
    }

    /// Removes an object if it is there. The namespace of a cluster-scoped kind is not read.
    pub fn remove(&mut self, kind: Kind, namespace: &Sym, name: &str) {
        let key = || Sym::from(name);
        match kind {
            Kind::Node => self.remove_node(&key()),
            Kind::Pod => self.remove_pod(namespace, name),
            Kind::Namespace => self.shrink_namespace(&key(), |own| own.labels = None),
            Kind::ReplicaSet | Kind::ReplicationController | Kind::StatefulSet | Kind::Deployment => {
                self.shrink_namespace(namespace, |own| own.remove_owner(&(<&str>::from(kind).into(), key())));
            }
            Kind::PodDisruptionBudget => self.shrink_namespace(namespace, |own| drop(own.budgets.remove(&key()))),
            Kind::Service => self.shrink_namespace(namespace, |own| drop(own.services.remove(&key()))),
            Kind::PersistentVolumeClaim => self.shrink_namespace(namespace, |own| drop(own.claims.remove(&key()))),
            Kind::PersistentVolume => drop(Arc::make_mut(&mut self.volumes).remove(&key())),
            Kind::StorageClass => drop(Arc::make_mut(&mut self.storage_classes).remove(&key())),
            Kind::CsiNode => drop(Arc::make_mut(&mut self.attach_limits).remove(&key())),
            Kind::VolumeAttachment => drop(Arc::make_mut(&mut self.attachments).remove(&key())),
            Kind::PriorityClass => drop(Arc::make_mut(&mut self.priority_classes).remove(&key())),
        }
    }

    /// Removes the objects of one kind for whose namespace and name `keep` is false. Cluster-scoped ones have the
    /// namespace "".
    pub fn retain(&mut self, kind: Kind, keep: impl Fn(&Sym, &str) -> bool) {
        let mut gone = Vec::new();
        let mut check = |namespace: &Sym, name: &str| {
            if !keep(namespace, name) {
                gone.push((namespace.clone(), Box::<str>::from(name)));
            }
        };
        let none = Sym::default();
        match kind {
            Kind::Node => self.node_ids.keys().for_each(|name| check(&none, name)),
            Kind::PersistentVolume => self.volumes.keys().for_each(|name| check(&none, name)),
            Kind::StorageClass => self.storage_classes.keys().for_each(|name| check(&none, name)),
            Kind::CsiNode => self.attach_limits.keys().for_each(|name| check(&none, name)),
            Kind::VolumeAttachment => self.attachments.keys().for_each(|name| check(&none, name)),
            Kind::PriorityClass => self.priority_classes.keys().for_each(|name| check(&none, name)),
            Kind::Namespace => self.namespaces.keys().for_each(|name| check(&none, name)),
            Kind::Pod => self.pods().for_each(|pod| check(&pod.namespace, &pod.name)),
            _ => {
                for (namespace, own) in &self.namespaces {
                    let owners = own.owners.keys().filter(|(owner, _)| owner == <&str>::from(kind));
                    match kind {
                        Kind::PodDisruptionBudget => own.budgets.keys().for_each(|name| check(namespace, name)),
                        Kind::Service => own.services.keys().for_each(|name| check(namespace, name)),
                        Kind::PersistentVolumeClaim => own.claims.keys().for_each(|name| check(namespace, name)),
                        _ => owners.for_each(|(_, name)| check(namespace, name)),
                    }
                }
            }
        }
        gone.iter()
            .for_each(|(namespace, name)| self.remove(kind, namespace, name));
    }

    fn namespace_mut(&mut self, name: Sym) -> &mut Namespace {
        Arc::make_mut(self.namespaces.entry(name).or_default())
    }

    fn shrink_namespace(&mut self, name: &Sym, change: impl FnOnce(&mut Namespace)) {
        if let Some(namespace) = self.namespaces.get_mut(name) {
            change(Arc::make_mut(namespace));
            if namespace.is_unused() {
                self.namespaces.remove(name);
            }
        }
    }

    fn insert_node(&mut self, node: Node) {
        match self.nodes.binary_search_by(|known| known.node.name.cmp(&node.name)) {
            // Most updates are heartbeats, which change nothing that is kept.
            Ok(id) if *self.nodes[id].node == node => {}
            Ok(id) => Arc::make_mut(&mut self.nodes[id]).node = Arc::new(node),
            Err(id) => {
                let ids = Arc::make_mut(&mut self.node_ids);
                if id < self.nodes.len() {
                    ids.values_mut()
                        .filter(|other| **other >= id)
                        .for_each(|other| *other += 1);
                }
                ids.insert(node.name.clone(), id);
                let waiting = Arc::make_mut(&mut self.stray).remove(&node.name);
                let mut state = NodeState {
                    node: Arc::new(node),
                    pods: Vec::new(),
                    load: Load::default(),
                    stopping: Resources::default(),
                };
                waiting.into_iter().flatten().for_each(|pod| state.seat(pod));
                self.nodes.insert(id, Arc::new(state));
            }
        }
    }

    fn remove_node(&mut self, name: &Sym) {
        let ids = Arc::make_mut(&mut self.node_ids);
        let Some(id) = ids.remove(name) else { return };
        ids.values_mut()
            .filter(|other| **other > id)
            .for_each(|other| *other -= 1);
        let state = self.nodes.remove(id);
        if !state.pods.is_empty() {
            Arc::make_mut(&mut self.stray).insert(name.clone(), state.pods.clone());
        }
    }

    fn insert_owner(&mut self, namespace: Sym, owner: Owner) {
        if self.owner(&namespace, &owner.kind, &owner.name) == Some(&owner) {
            return;
        }
        let (own, owner) = (self.namespace_mut(namespace), Arc::new(owner));
        let key = (owner.kind.clone(), owner.name.clone());
        own.remove_owner(&key);
        if let Some(parent) = owner.parent.as_ref().filter(|_| owner.kind == "ReplicaSet") {
            own.replica_sets_by_parent
                .entry((parent.kind.clone(), parent.name.clone()))
                .or_default()
                .push(owner.clone());
        }
        own.owners.insert(key, owner);
    }

    fn insert_pod(&mut self, mut pod: Pod) {
        if let Some(known) = self.pod(&pod.namespace, &pod.name) {
            pod.id = known.id;
            if **known == pod {
                return;
            }
            self.remove_pod(&pod.namespace, &pod.name);
        }
        pod.id = Arc::make_mut(&mut self.free_pod_ids).pop().unwrap_or_else(|| {
            self.next_pod_id += 1;
            self.next_pod_id - 1
        });
        let pod = Arc::new(pod);
        let own = self.namespace_mut(pod.namespace.clone());
        own.pods
            .insert_unique(hash_of(&pod.name), pod.clone(), |pod| hash_of(&pod.name));
        if let Some(controller) = pod.controller() {
            own.pods_by_controller
                .entry((controller.kind.clone(), controller.name.clone()))
                .or_default()
                .push(pod.clone());
        }
        match pod.node.as_ref().map(|name| (name, self.node_id(name))) {
            _ if pod.is_finished() => {}
            Some((_, Some(id))) => Arc::make_mut(&mut self.nodes[id]).seat(pod),
            Some((name, None)) => Arc::make_mut(&mut self.stray)
                .entry(name.clone())
                .or_default()
                .push(pod.clone()),
            None => drop(Arc::make_mut(&mut self.unbound).insert(pod.id, pod)),
        }
    }

    fn remove_pod(&mut self, namespace: &Sym, name: &str) {
        let Some(pod) = self.pod(namespace, name).cloned() else {
            return;
        };
        self.shrink_namespace(namespace, |own| {
            if let Ok(entry) = own.pods.find_entry(hash_of(name), |known| Arc::ptr_eq(known, &pod)) {
                entry.remove();
            }
            if let Some(controller) = pod.controller() {
                unlist(
                    &mut own.pods_by_controller,
                    &(controller.kind.clone(), controller.name.clone()),
                    &pod,
                );
            }
        });
        Arc::make_mut(&mut self.free_pod_ids).push(pod.id);
        match pod.node.as_ref().map(|name| (name, self.node_id(name))) {
            _ if pod.is_finished() => {}
            Some((_, Some(id))) => Arc::make_mut(&mut self.nodes[id]).unseat(&pod),
            Some((name, None)) => unlist(Arc::make_mut(&mut self.stray), name, &pod),
            None => drop(Arc::make_mut(&mut self.unbound).remove(&pod.id)),
        }
    }
}
