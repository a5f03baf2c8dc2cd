//! Which pod runs on which node: the cluster's real placement, with hypothetical moves applied.

use std::{cell::Cell, sync::Arc};

use hashbrown::HashMap;

use super::{
    NodeSet, affinity, devices, filter, images, matching, node_rules, nominees, resources, slots, spread, topology,
    volumes,
};
use crate::cluster::{Cluster, Load, Node, NodeId, Pod, PodId};

pub struct Scheduler<'c> {
    pub cluster: &'c Cluster,
    /// By `NodeId`.
    pub nodes: Vec<&'c Node>,
    node_by_pod: Vec<Cell<PackedNode>>,
    loads: Vec<Load>,
    moved_in: HashMap<NodeId, Vec<&'c Arc<Pod>>>,
    /// The nodes whose load changed, in order, so that tables can catch up instead of being rebuilt.
    pub(super) touched: Vec<NodeId>,
    pub(super) steered: NodeSet,
    /// The held nodes whose NoSchedule steering taint is assumed to be gone.
    pub(super) lifted_holds: Vec<NodeId>,
    pub(super) affinity: affinity::Indexes<'c>,
    pub(super) devices: devices::Indexes<'c>,
    pub(super) nominees: nominees::Indexes<'c>,
    pub(super) slots: slots::Indexes<'c>,
    pub(super) matching: matching::Indexes<'c>,
    pub(super) images: images::Indexes<'c>,
    pub(super) node_rules: node_rules::Indexes,
    pub(super) ports: filter::Indexes<'c>,
    pub(super) resources: resources::Indexes,
    pub(super) spread: spread::Indexes,
    pub(super) topologies: topology::Indexes,
    pub(super) volumes: volumes::Indexes<'c>,
}

/// A pod's node, packed small: there is one for each pod of the cluster.
#[derive(Clone, Copy, PartialEq)]
struct PackedNode(u32);

impl PackedNode {
    const NOT_LOOKED_UP: Self = Self(0);

    fn of(node: Option<NodeId>) -> Self {
        Self(node.map_or(1, |node| node as u32 + 2))
    }

    fn node(self) -> Option<NodeId> {
        (self.0 as usize).checked_sub(2)
    }
}

impl<'c> Scheduler<'c> {
    pub fn new(cluster: &'c Cluster) -> Self {
        let nodes: Vec<&Node> = cluster.nodes().iter().map(|state| &*state.node).collect();
        let mut steered = NodeSet::with_capacity(nodes.len());
        steered.extend((0..nodes.len()).filter(|id| nodes[*id].has_soft_steering_taint()));
        Self {
            cluster,
            node_by_pod: vec![Cell::new(PackedNode::NOT_LOOKED_UP); cluster.pod_id_bound()],
            loads: cluster.nodes().iter().map(|state| state.load.clone()).collect(),
            moved_in: HashMap::new(),
            touched: Vec::new(),
            steered,
            lifted_holds: Vec::new(),
            affinity: Default::default(),
            devices: Default::default(),
            nominees: nominees::Indexes::new(cluster),
            slots: Default::default(),
            matching: Default::default(),
            images: Default::default(),
            node_rules: Default::default(),
            ports: Default::default(),
            resources: resources::Indexes::new(cluster),
            spread: Default::default(),
            topologies: Default::default(),
            volumes: Default::default(),
            nodes,
        }
    }

    /// The known node on which a pod of this cluster holds resources.
    pub fn node_of(&self, pod: &Pod) -> Option<NodeId> {
        self.node_of_id(pod.id, pod)
    }

    /// `node_of`, without reading the pod once its node is cached. Counting loops depend on that for their speed.
    pub(super) fn node_of_id(&self, id: PodId, pod: &Pod) -> Option<NodeId> {
        let packed = self.node_by_pod.get(id as usize)?;
        if packed.get() == PackedNode::NOT_LOOKED_UP {
            let name = pod.node.as_ref().filter(|_| !pod.is_finished());
            packed.set(PackedNode::of(name.and_then(|name| self.cluster.node_id(name))));
        }
        packed.get().node()
    }

    /// The unfinished pods on a node, terminating ones too, in no order.
    pub fn pods_on(&self, node: NodeId) -> impl Iterator<Item = &'c Arc<Pod>> {
        let residents = self.cluster.nodes()[node]
            .pods
            .iter()
            .filter(move |pod| self.node_of(pod) == Some(node));
        residents.chain(self.moved_in.get(&node).into_iter().flatten().copied())
    }

    /// What the pods on a node hold, terminating ones too.
    pub fn load(&self, node: NodeId) -> &Load {
        &self.loads[node]
    }

    /// Assumes that a pod of this cluster runs on another node, or on none.
    pub fn relocate(&mut self, pod: &'c Arc<Pod>, to: Option<NodeId>) {
        let from = self.node_of(pod);
        self.relocate_devices(pod, to);
        let Some(packed) = self.node_by_pod.get(pod.id as usize) else {
            return;
        };
        packed.set(PackedNode::of(to));
        if let Some(from) = from {
            self.loads[from].subtract(&pod.allocated);
            self.moved_in
                .entry(from)
                .or_default()
                .retain(|other| other.id != pod.id);
        }
        if let Some(to) = to {
            self.loads[to].add(&pod.allocated);
            if pod.node.as_ref() != Some(&self.nodes[to].name) || pod.is_finished() {
                self.moved_in.entry(to).or_default().push(pod);
            }
        }
        for node in [from, to].into_iter().flatten() {
            self.touched.push(node);
            self.resources.refresh(node, self.nodes[node], &self.loads[node]);
            self.slots.forget(node);
        }
    }

    /// The nodes that carry the PreferNoSchedule steering taint.
    pub fn steered(&self) -> &NodeSet {
        &self.steered
    }

    /// Assumes that exactly these nodes carry the PreferNoSchedule steering taint.
    pub fn steer(&mut self, nodes: NodeSet) {
        self.steered = nodes;
        self.node_rules.forget_taints();
    }

    /// Assumes that exactly these of the held nodes have lost their NoSchedule steering taint.
    pub fn lift_holds(&mut self, mut nodes: Vec<NodeId>) {
        nodes.sort_unstable();
        if nodes != self.lifted_holds {
            self.lifted_holds = nodes;
            self.node_rules.forget_taints();
            self.spread = Default::default();
        }
    }

    pub fn no_nodes(&self) -> NodeSet {
        NodeSet::with_capacity(self.nodes.len())
    }

    pub fn nodes_where(&self, is_wanted: impl Fn(&Node) -> bool) -> NodeSet {
        let mut set = self.no_nodes();
        set.extend((0..self.nodes.len()).filter(|id| is_wanted(self.nodes[*id])));
        set
    }
}
