//! Adds and removes objects one at a time, and keeps the indexes up to date.

use std::sync::Arc;

use hashbrown::HashMap;
use strum::VariantArray;

use super::{Cluster, Namespace, NodeState, OwnerKey, hash_of};
use crate::cluster::{Kind, Load, Node, Object, Owner, Pod, Resources, Sym, Unlisted, Version};

impl Cluster {
    /// Adds an object, or replaces the one of the same name.
    pub fn insert(&mut self, object: Object) {
        if !self.unreadable.is_empty()
            && let Some((kind, namespace, name)) = object.identity()
        {
            self.forget_unreadable(kind, &namespace, name);
        }
        match object {
            Object::Unreadable(object) => {
                // The last copy that could be read no longer describes the object.
                self.remove(object.kind, &object.known.namespace, &object.known.name);
                Arc::make_mut(&mut self.unreadable).insert(object);
            }
            Object::Node(node) => self.insert_node(node),
            Object::Pod(pod) => self.insert_pod(pod),
            Object::Namespace(name, labels, settings) => {
                let own = self.namespace_mut(name);
                (own.labels, own.settings) = (Some(labels), settings);
            }
            Object::Owner(namespace, owner) => self.insert_owner(namespace, owner),
            Object::Budget(namespace, budget) => drop(
                self.namespace_mut(namespace)
                    .budgets
                    .insert(budget.name.clone(), budget),
            ),
            Object::Quota(namespace, quota) => {
                drop(self.namespace_mut(namespace).quotas.insert(quota.name.clone(), quota))
            }
            Object::Service(namespace, name, selector) => self.namespace_mut(namespace).services.insert(name, selector),
            Object::Claim(namespace, name, claim) => self.namespace_mut(namespace).claims.insert(name, claim),
            Object::Job(namespace, name, job) => self.namespace_mut(namespace).jobs.insert(name, job),
            Object::PodAutoscaler(namespace, autoscaler) => {
                let name = autoscaler.name.clone();
                self.namespace_mut(namespace).pod_autoscalers.insert(name, autoscaler);
            }
            Object::StorageCapacity(namespace, name, capacity) => {
                self.namespace_mut(namespace).storage_capacities.insert(name, capacity);
            }
            Object::ResourceClaim(namespace, name, claim) => {
                self.namespace_mut(namespace).resource_claims.insert(name, claim)
            }
            Object::ResourceClaimTemplate(namespace, name, wanted) => {
                self.namespace_mut(namespace)
                    .resource_claim_templates
                    .insert(name, wanted);
            }
            Object::Volume(name, volume) => self.volumes.insert(name, volume),
            Object::StorageClass(name, class) => self.storage_classes.insert(name, class),
            Object::CsiNode(name, node) => self.csi_nodes.insert(name, node),
            Object::CsiDriver(name, driver) => self.csi_drivers.insert(name, driver),
            Object::Attachment(name, attachment) => self.attachments.insert(name, attachment),
            Object::PriorityClass(name, value) => self.priority_classes.insert(name, value),
            Object::NodePool(name, pool) => self.node_pools.insert(name, *pool),
            Object::DeviceClass(name, class) => self.device_classes.insert(name, class),
            Object::ResourceSlice(name, slice) => self.resource_slices.insert(name, slice),
            Object::DeviceTaintRule(name, rule) => self.device_taint_rules.insert(name, rule),
        }
    }

    /// Removes an object if it is there. Cluster-scoped objects have the namespace "".
    pub fn remove(&mut self, kind: Kind, namespace: &Sym, name: &str) {
        if !self.unreadable.is_empty() {
            self.forget_unreadable(kind, namespace, name);
        }
        let key = || Sym::from(name);
        match kind {
            Kind::Node => self.remove_node(&key()),
            Kind::Pod => self.remove_pod(namespace, name),
            Kind::Namespace => self.remove_from_namespace(&key(), |own| (own.labels, own.settings) = (None, None)),
            _ if kind.is_owner() => {
                self.remove_from_namespace(namespace, |own| own.remove_owner(&(<&str>::from(kind).into(), key())));
            }
            _ => match self.table_of(kind) {
                Some(table) => table.forget(&key()),
                None => self.remove_from_namespace(namespace, |own| {
                    own.table_of(kind).into_iter().for_each(|table| table.forget(&key()));
                }),
            },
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
        for object in self.unreadable.iter().filter(|object| object.kind == kind) {
            check(&object.known.namespace, &object.known.name);
        }
        let none = Sym::default();
        match kind {
            Kind::Node => self.node_ids.keys().for_each(|name| check(&none, name)),
            Kind::Namespace => self.namespaces.keys().for_each(|name| check(&none, name)),
            Kind::Pod => self.pods().for_each(|pod| check(&pod.namespace, &pod.name)),
            _ => match self.table_of(kind) {
                Some(table) => table.names().for_each(|name| check(&none, name)),
                None => {
                    for (namespace, own) in &mut self.namespaces {
                        let owners = own.owners.keys().filter(|(owner, _)| owner == <&str>::from(kind));
                        owners.for_each(|(_, name)| check(namespace, name));
                        let table = Arc::make_mut(own).table_of(kind);
                        (table.iter().flat_map(|table| table.names())).for_each(|name| check(namespace, name));
                    }
                }
            },
        }
        gone.iter()
            .for_each(|(namespace, name)| self.remove(kind, namespace, name));
    }

    pub fn set_version(&mut self, version: Version) {
        if std::mem::replace(&mut self.version, version) != version {
            let affected = self.pods().filter(|pod| version.allocated_to(pod).is_some());
            for pod in affected.map(|pod| Pod::clone(pod)).collect::<Vec<_>>() {
                self.insert_pod(pod);
            }
        }
    }

    /// Notes why an optional kind cannot be listed. None: it can be listed.
    pub fn set_unlisted(&mut self, kind: Kind, cause: Option<Unlisted>) {
        match cause {
            _ if self.unlisted(kind) == cause => {}
            Some(cause) => drop(Arc::make_mut(&mut self.unlisted).insert(kind, cause)),
            None => drop(Arc::make_mut(&mut self.unlisted).remove(&kind)),
        }
    }

    fn forget_unreadable(&mut self, kind: Kind, namespace: &Sym, name: &str) {
        let name = Sym::from(name);
        if self.unreadable.get(kind, namespace, &name).is_some() {
            Arc::make_mut(&mut self.unreadable).remove(kind, namespace, &name);
        }
    }

    fn namespace_mut(&mut self, name: Sym) -> &mut Namespace {
        Arc::make_mut(self.namespaces.entry(name).or_default())
    }

    fn remove_from_namespace(&mut self, name: &Sym, change: impl FnOnce(&mut Namespace)) {
        if let Some(namespace) = self.namespaces.get_mut(name) {
            let namespace = Arc::make_mut(namespace);
            change(namespace);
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
                let waiting = Arc::make_mut(&mut self.pods_on_unknown_nodes).remove(&node.name);
                let mut state = NodeState {
                    node: Arc::new(node),
                    pods: Vec::new(),
                    load: Load::default(),
                    stopping: Resources::default(),
                };
                waiting.into_iter().flatten().for_each(|pod| state.add_pod(pod));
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
            Arc::make_mut(&mut self.pods_on_unknown_nodes).insert(name.clone(), state.pods.clone());
        }
    }

    fn insert_owner(&mut self, namespace: Sym, owner: Owner) {
        if self.owner(&namespace, &owner.kind, &owner.name) == Some(&owner) {
            return;
        }
        let (own, owner) = (self.namespace_mut(namespace), Arc::new(owner));
        let key = (owner.kind.clone(), owner.name.clone());
        own.remove_owner(&key);
        if let Some(parent) = owner.parent.as_ref().filter(|_| owner.owner_kind().is_revision()) {
            own.replica_sets_by_parent
                .entry((parent.kind.clone(), parent.name.clone()))
                .or_default()
                .push(owner.clone());
        }
        own.owners.insert(key, owner);
    }

    fn insert_pod(&mut self, mut pod: Pod) {
        if let Some(allocated) = self.version.allocated_to(&pod) {
            pod.allocated = allocated;
        }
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
        if pod.is_marked() {
            Arc::make_mut(&mut self.marked).insert(pod.id, pod.clone());
        }
        if pod.is_evacuating() {
            Arc::make_mut(&mut self.evacuating).insert(pod.id, pod.clone());
        }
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
            Some((_, Some(id))) => Arc::make_mut(&mut self.nodes[id]).add_pod(pod),
            Some((name, None)) => Arc::make_mut(&mut self.pods_on_unknown_nodes)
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
        self.remove_from_namespace(namespace, |own| {
            if let Ok(entry) = own.pods.find_entry(hash_of(name), |known| Arc::ptr_eq(known, &pod)) {
                entry.remove();
            }
            if let Some(controller) = pod.controller() {
                remove_from_index(
                    &mut own.pods_by_controller,
                    &(controller.kind.clone(), controller.name.clone()),
                    &pod,
                );
            }
        });
        Arc::make_mut(&mut self.free_pod_ids).push(pod.id);
        if pod.is_marked() {
            Arc::make_mut(&mut self.marked).remove(&pod.id);
        }
        if pod.is_evacuating() {
            Arc::make_mut(&mut self.evacuating).remove(&pod.id);
        }
        match pod.node.as_ref().map(|name| (name, self.node_id(name))) {
            _ if pod.is_finished() => {}
            Some((_, Some(id))) => Arc::make_mut(&mut self.nodes[id]).remove_pod(&pod),
            Some((name, None)) => remove_from_index(Arc::make_mut(&mut self.pods_on_unknown_nodes), name, &pod),
            None => drop(Arc::make_mut(&mut self.unbound).remove(&pod.id)),
        }
    }
}

impl NodeState {
    fn add_pod(&mut self, pod: Arc<Pod>) {
        self.load.add(&pod.allocated);
        if pod.is_terminating() {
            self.stopping.add(&pod.allocated.requests);
        }
        self.pods.push(pod);
    }

    fn remove_pod(&mut self, pod: &Arc<Pod>) {
        self.load.subtract(&pod.allocated);
        if pod.is_terminating() {
            self.stopping.subtract(&pod.allocated.requests);
        }
        remove_from_list(&mut self.pods, pod);
    }
}

impl Namespace {
    fn is_unused(&mut self) -> bool {
        self.labels.is_none()
            && self.pods.is_empty()
            && self.owners.is_empty()
            && (Kind::VARIANTS.iter())
                .all(|kind| self.table_of(*kind).is_none_or(|table| table.names().next().is_none()))
    }

    fn remove_owner(&mut self, key: &OwnerKey) {
        if let Some(owner) = self.owners.remove(key)
            && let Some(parent) = &owner.parent
        {
            remove_from_index(
                &mut self.replica_sets_by_parent,
                &(parent.kind.clone(), parent.name.clone()),
                &owner,
            );
        }
    }
}

fn remove_from_list<T>(list: &mut Vec<Arc<T>>, item: &Arc<T>) {
    if let Some(place) = list.iter().position(|listed| Arc::ptr_eq(listed, item)) {
        list.swap_remove(place);
    }
}

fn remove_from_index<K: std::hash::Hash + Eq, T>(lists: &mut HashMap<K, Vec<Arc<T>>>, key: &K, item: &Arc<T>) {
    if let Some(list) = lists.get_mut(key) {
        remove_from_list(list, item);
        if list.is_empty() {
            lists.remove(key);
        }
    }
}
