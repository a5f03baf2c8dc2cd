//! The scope of one strategy entry, which narrows that of its policy.

use crate::{
    api::{NameFilter, Policy, Scope, StrategyEntry},
    cluster::{Cluster, Node, Pod, Selector, Sym},
};

#[derive(Debug)]
pub struct EntryScope {
    node_selector: Selector,
    pod_selector: Selector,
    namespace_selector: Selector,
    namespace_names: [NameFilter; 2],
}

impl EntryScope {
    pub fn new(policy: &Policy, entry: &StrategyEntry) -> Self {
        let scopes = [&policy.scope, &entry.scope];
        let both = |selector: fn(&Scope) -> Selector| -> Selector {
            let selectors = scopes.map(selector);
            selectors.iter().flat_map(Selector::requirements).cloned().collect()
        };
        Self {
            node_selector: both(|scope| (&scope.node_selector).into()),
            pod_selector: both(|scope| (&scope.pod_selector).into()),
            namespace_selector: both(|scope| (&scope.namespace_selector).into()),
            namespace_names: scopes.map(|scope| scope.namespaces.clone()),
        }
    }

    pub fn has_namespace(&self, cluster: &Cluster, namespace: &Sym) -> bool {
        // If the namespace's labels are unknown, not even a selector with only NotIn can be evaluated.
        let (labels, selector) = (cluster.known_namespace_labels(namespace), &self.namespace_selector);
        self.namespace_names.iter().all(|names| names.admits(namespace))
            && (selector.is_empty() || labels.is_some_and(|labels| selector.matches(labels)))
    }

    /// Whether it only leaves some namespaces out, so that a new one is most likely in it.
    pub fn is_open_to_new_namespaces(&self) -> bool {
        self.namespace_selector.is_empty() && self.namespace_names.iter().all(|names| names.include.is_empty())
    }

    /// By the pod's labels alone.
    pub fn has_pod(&self, pod: &Pod) -> bool {
        self.pod_selector.matches(&pod.labels)
    }

    pub fn selects_nodes(&self) -> bool {
        !self.node_selector.is_empty()
    }

    /// Whether the node selector covers a pod on this node, Ready or not, or a pod without a node.
    pub fn has_node(&self, node: Option<&Node>) -> bool {
        node.map_or(!self.selects_nodes(), |node| self.node_selector.matches(&node.labels))
    }
}
