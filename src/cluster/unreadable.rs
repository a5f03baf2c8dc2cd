//! Objects that exist in the cluster but cannot be decoded. The model holds a record of each in its place.

use std::{collections::BTreeMap, fmt};

use hashbrown::HashMap;
use serde::{Deserialize, Serialize};

use super::{Kind, Labels, OwnerRef, Sym};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Unreadable {
    pub kind: Kind,
    #[serde(flatten)]
    pub known: PartialObject,
}

/// What could still be read of an object that failed to decode.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PartialObject {
    /// Empty for a cluster-scoped object.
    pub namespace: Sym,
    pub name: Sym,
    /// The field at fault, and what is wrong with it.
    pub problem: String,
    /// The node that it occupies, if it is an unfinished pod or a VolumeAttachment.
    pub node: Option<Sym>,
    /// None if these fields cannot be read either.
    pub relations: Option<Relations>,
}

/// The metadata that ties an object to others.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Relations {
    pub labels: Labels,
    pub controller: Option<OwnerRef>,
}

/// `shop/web cannot be read: spec.replicas: ...`, to follow the kind.
impl fmt::Display for PartialObject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let slash = if self.namespace.is_empty() { "" } else { "/" };
        write!(
            f,
            "{}{slash}{} cannot be read: {}",
            self.namespace, self.name, self.problem
        )
    }
}

impl fmt::Display for Unreadable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.known)
    }
}

impl Unreadable {
    /// The node whose free capacity or free volume slots are unknown because of it.
    fn node(&self) -> Option<&Sym> {
        match self.kind {
            Kind::CsiNode => Some(&self.known.name),
            _ => self.known.node.as_ref(),
        }
    }
}

/// A cluster's unreadable objects. Every query is in a fixed order, so that equal clusters give equal messages.
#[derive(Clone, Debug, Default)]
pub struct UnreadableObjects {
    by_namespace: BTreeMap<Sym, BTreeMap<(Kind, Sym), Unreadable>>,
    /// Keyed by kind, namespace and name within each node.
    by_node: HashMap<Sym, BTreeMap<(Kind, Sym, Sym), Unreadable>>,
}

impl UnreadableObjects {
    pub fn is_empty(&self) -> bool {
        self.by_namespace.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Unreadable> {
        self.by_namespace.values().flat_map(BTreeMap::values)
    }

    pub fn get(&self, kind: Kind, namespace: &Sym, name: &Sym) -> Option<&Unreadable> {
        self.by_namespace.get(namespace)?.get(&(kind, name.clone()))
    }

    pub fn cluster_scoped(&self, kind: Kind, name: &Sym) -> Option<&Unreadable> {
        self.get(kind, &Sym::default(), name)
    }

    pub fn in_namespace<'u>(&'u self, namespace: &Sym) -> impl Iterator<Item = &'u Unreadable> + use<'u> {
        self.by_namespace.get(namespace).into_iter().flat_map(BTreeMap::values)
    }

    /// The node's pods, then its CSINode and its VolumeAttachments.
    pub fn on_node<'u>(&'u self, node: &Sym) -> impl Iterator<Item = &'u Unreadable> + use<'u> {
        self.by_node.get(node).into_iter().flat_map(BTreeMap::values)
    }

    pub fn pod_on_node(&self, node: &Sym) -> Option<&Unreadable> {
        self.on_node(node).find(|object| object.kind == Kind::Pod)
    }

    /// An earlier record of the same object must have been removed.
    pub(super) fn insert(&mut self, object: Unreadable) {
        let (kind, namespace, name) = (object.kind, object.known.namespace.clone(), object.known.name.clone());
        if let Some(node) = object.node() {
            let on_node = self.by_node.entry(node.clone()).or_default();
            on_node.insert((kind, namespace.clone(), name.clone()), object.clone());
        }
        self.by_namespace
            .entry(namespace)
            .or_default()
            .insert((kind, name), object);
    }

    pub(super) fn remove(&mut self, kind: Kind, namespace: &Sym, name: &Sym) {
        let Some(in_namespace) = self.by_namespace.get_mut(namespace) else {
            return;
        };
        let Some(object) = in_namespace.remove(&(kind, name.clone())) else {
            return;
        };
        if in_namespace.is_empty() {
            self.by_namespace.remove(namespace);
        }
        if let Some(node) = object.node()
            && let Some(on_node) = self.by_node.get_mut(node)
        {
            on_node.remove(&(kind, namespace.clone(), name.clone()));
            if on_node.is_empty() {
                self.by_node.remove(node);
            }
        }
    }
}
