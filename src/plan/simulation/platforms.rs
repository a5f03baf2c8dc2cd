//! The nodes' operating systems and architectures, and on which of them a pod is known to run.
//!
//! The scheduler does not know what an image was built for, so it puts a pod without a node selector on any of them.

use std::cell::OnceCell;

use hashbrown::HashSet;

use crate::{
    cluster::{ARCH_LABEL, Cluster, NodeId, OS_LABEL, Operator, Pod, Requirement, Sym},
    scheduler::{Cache, NodeSet},
};

const LABELS: [&str; 2] = [OS_LABEL, ARCH_LABEL];

/// The nodes that have the same values for `LABELS`.
struct Platform<'c> {
    values: [Option<&'c Sym>; 2],
    nodes: NodeSet,
}

pub struct Platforms<'c> {
    cluster: &'c Cluster,
    all: OnceCell<Vec<Platform<'c>>>,
    /// By index into `all`, the images of its Ready pods.
    images: Cache<usize, HashSet<&'c Sym>>,
}

impl<'c> Platforms<'c> {
    pub fn new(cluster: &'c Cluster) -> Self {
        Self {
            cluster,
            all: OnceCell::new(),
            images: Cache::default(),
        }
    }

    /// The nodes on which nothing shows that the pod runs. None if there is no such node.
    pub fn unproven_for(&self, pod: &Pod, source: NodeId) -> Option<NodeSet> {
        let own = self.all().iter().find(|platform| platform.nodes.contains(source))?;
        let is_proven = |(index, other): &(usize, &Platform<'c>)| {
            let mut labels = LABELS.iter().zip(own.values).zip(other.values);
            labels.all(|((key, own), other)| {
                own.zip(other)
                    .is_none_or(|(own, other)| own == other || asks_for(pod, key, other))
            }) || images_of(pod).all(|image| self.images_on(*index).contains(image))
        };
        let unproven = self.all().iter().enumerate().filter(|other| !is_proven(other));
        unproven
            .map(|(_, platform)| platform.nodes.clone())
            .reduce(|a, b| &a | &b)
    }

    /// Such as `linux/arm64`.
    pub fn name_of(&self, node: NodeId) -> String {
        let labels = &self.cluster.nodes()[node].node.labels;
        let values = LABELS.iter().filter_map(|key| Some(labels.named(key)?.as_str()));
        values.collect::<Vec<_>>().join("/")
    }

    fn all(&self) -> &[Platform<'c>] {
        self.all.get_or_init(|| {
            let (nodes, mut all) = (self.cluster.nodes(), Vec::<Platform<'c>>::new());
            for (id, state) in nodes.iter().enumerate() {
                let values = LABELS.map(|key| state.node.labels.named(key));
                let index = all.iter().position(|known| known.values == values).unwrap_or(all.len());
                if index == all.len() {
                    let nodes = NodeSet::with_capacity(nodes.len());
                    all.push(Platform { values, nodes });
                }
                all[index].nodes.insert(id);
            }
            all
        })
    }

    fn images_on(&self, index: usize) -> std::rc::Rc<HashSet<&'c Sym>> {
        let (cluster, nodes) = (self.cluster, &self.all()[index].nodes);
        self.images.get(index, || {
            let pods = nodes.ones().flat_map(|node| &cluster.nodes()[node].pods);
            pods.filter(|pod| pod.is_ready())
                .flat_map(|pod| images_of(pod))
                .collect()
        })
    }
}

fn images_of(pod: &Pod) -> impl Iterator<Item = &Sym> {
    pod.spec.images.iter().chain(&pod.spec.init_images)
}

/// Whether the pod names this value: in its node selector, its node affinity, or a toleration, as GKE's Arm nodes need.
fn asks_for(pod: &Pod, key: &str, value: &Sym) -> bool {
    let rules = &pod.spec.node_rules;
    rules
        .requirements()
        .any(|own: &Requirement| own.key == key && own.operator == Operator::In && own.values.contains(value))
        || (rules.tolerations.iter()).any(|toleration| toleration.key == key && toleration.value == *value)
}
