//! Whether the pod would fit on a new node that is like an existing one.

use std::sync::Arc;

use hashbrown::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use crate::{
    cluster::{
        Cluster, HOSTNAME_LABEL, Labels, Node, Object, Pod, Sym,
        devices::{Reach, ResourceSlice},
    },
    diagnose::words::some_of,
    scheduler::{IncomingPod, Scheduler},
};

#[derive(Debug, Serialize, Deserialize)]
pub struct MoreNodes {
    pub helps: bool,
    /// The existing nodes, one of each kind, whose copy would accept the pod.
    pub like: Vec<Sym>,
    pub message: String,
}

/// The cluster with one new node of each kind. Like a real one, each starts with its DaemonSets' pods and its devices.
pub struct ClusterWithNewNodes {
    cluster: Cluster,
    /// Each new node's name, and that of the node that it copies.
    added: Vec<(Sym, Sym)>,
}

/// The node's labels, with `name` wherever they name the node itself.
fn relabelled(node: &Node, name: &Sym) -> Labels {
    let hostname = node.labels.named(HOSTNAME_LABEL);
    let renamed = |value: &Sym| {
        if *value == node.name || Some(value) == hostname {
            name
        } else {
            value
        }
        .clone()
    };
    node.labels
        .iter()
        .map(|(key, value)| (key.clone(), renamed(value)))
        .collect()
}

impl From<&Cluster> for ClusterWithNewNodes {
    fn from(present: &Cluster) -> Self {
        let (mut cluster, mut added, mut kinds) = (present.clone(), Vec::new(), HashSet::new());
        let mut slices_by_node = HashMap::<&Sym, Vec<_>>::new();
        for (name, slice) in present.resource_slices() {
            if let Reach::Node(node) = &slice.reach {
                slices_by_node.entry(node).or_default().push((name, slice));
            }
        }
        for state in present.nodes() {
            let node = &*state.node;
            let slices = slices_by_node.remove(&node.name).unwrap_or_default();
            let devices: usize = slices.iter().map(|(_, slice)| slice.devices.len()).sum();
            let taints = Vec::from_iter(node.lasting_taints().cloned());
            if !kinds.insert((
                relabelled(node, &Sym::default()),
                taints.clone(),
                &node.allocatable,
                devices,
            )) {
                continue;
            }
            // No real name holds a tilde, and these sort last, where adding a node is cheap.
            let name = Sym::from(format!("~{}", node.name).as_str());
            let labels = relabelled(node, &name);
            let copy = Node {
                name: name.clone(),
                labels,
                taints,
                cordoned: false,
                ready: true,
                ..node.clone()
            };
            cluster.insert(Object::Node(copy));
            for (own, slice) in slices {
                let copy = ResourceSlice {
                    pool: format!("~{}", slice.pool).as_str().into(),
                    reach: Reach::Node(name.clone()),
                    ..slice.clone()
                };
                cluster.insert(Object::ResourceSlice(format!("~{own}").as_str().into(), copy));
            }
            for daemon in state.pods.iter().filter(|pod| pod.is_active() && pod.is_daemon()) {
                cluster.insert(Object::Pod(daemon.twin_on(Some(name.clone()))));
            }
            added.push((name, node.name.clone()));
        }
        Self { cluster, added }
    }
}

impl ClusterWithNewNodes {
    pub fn evaluate(&self, pod: &Arc<Pod>) -> MoreNodes {
        let rejections = Scheduler::new(&self.cluster).rejections(&IncomingPod::pending(pod));
        let refusals = |name: &Sym| rejections.as_ref().ok()?.get(self.cluster.node_id(name)?);
        let open = self
            .added
            .iter()
            .filter(|(name, _)| refusals(name).is_some_and(Vec::is_empty));
        let like: Vec<Sym> = open.map(|(_, model)| model.clone()).collect();
        let message = if self.added.is_empty() {
            "The cluster has no node to model new ones on.".to_owned()
        } else if like.len() == self.added.len() {
            "More nodes would help: a new one of any existing kind would take it.".to_owned()
        } else if like.is_empty() {
            "More nodes of the existing kinds would not help: a new, empty one would refuse it too.".to_owned()
        } else {
            format!("More nodes would help, but only new ones like {}.", some_of(&like))
        };
        MoreNodes {
            helps: !like.is_empty(),
            like,
            message,
        }
    }
}
