//! One entry of a policy's `strategies`, with the policy's own settings filled in.

use hashbrown::HashSet;

use super::EntryScope;
use crate::{
    api::{Check, Placement, Protect, Steering, Strategy, Surge},
    cluster::{Node, Pod, Sym},
    plan::Request,
    scheduler::NodeSet,
};

pub struct Entry<'r> {
    pub index: usize,
    pub label: &'r str,
    pub strategy: &'r Strategy,
    pub protect: Protect,
    pub placement: Placement,
    pub check: Check,
    /// Whether it steers with the taint.
    pub steers: bool,
    pub nominates: bool,
    pub surge: Surge,
    /// The Ready nodes in scope: those that placement strategies compare, and take pods from.
    pub nodes: NodeSet,
    /// The namespaces in scope, in no order.
    pub namespaces: HashSet<Sym>,
    scope: EntryScope,
}

impl<'r> Entry<'r> {
    pub fn new(request: &Request<'r>, index: usize) -> Self {
        let (policy, cluster) = (request.policy, request.cluster);
        let written = &policy.strategies[index];
        let scope = EntryScope::new(policy, written);
        let in_scope = |namespace: &&Sym| {
            (request.namespaces).is_none_or(|allowed| allowed.iter().any(|name| name == namespace.as_str()))
                && scope.has_namespace(cluster, namespace)
        };
        let mut nodes = NodeSet::with_capacity(cluster.nodes().len());
        for (id, state) in cluster.nodes().iter().enumerate() {
            nodes.set(id, state.node.ready && scope.has_node(Some(&state.node)));
        }
        let placement = policy.placement_of(written);
        Self {
            index,
            label: written.label(),
            strategy: &written.strategy,
            protect: written.protect.over(&policy.protect),
            check: placement.check.unwrap_or_default(),
            steers: placement.steering == Some(Steering::Taint),
            nominates: placement.steering == Some(Steering::Nominate),
            surge: placement.surge.unwrap_or_default(),
            placement,
            nodes,
            namespaces: cluster.namespaces().filter(in_scope).cloned().collect(),
            scope,
        }
    }

    /// Whether the pod is in scope, whichever node it runs on.
    pub fn covers(&self, pod: &Pod) -> bool {
        self.namespaces.contains(&pod.namespace) && self.scope.has_pod(pod)
    }

    pub fn selects_nodes(&self) -> bool {
        self.scope.selects_nodes()
    }

    /// Whether the node selector covers a pod on this node, Ready or not, or a pod without a node.
    pub fn covers_node(&self, node: Option<&Node>) -> bool {
        self.scope.has_node(node)
    }
}
