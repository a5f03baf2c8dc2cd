//! Each of the scheduler's refusals, said in terms of what the pod requires and what the nodes have.

use std::{collections::BTreeMap, sync::Arc};

use hashbrown::HashSet;
use serde::{Deserialize, Serialize};

use super::PendingAnalyzer;
use crate::{
    cluster::{AffinityTerm, Cluster, Node, NodeId, NodeRules, NodeSelector, Pod, Requirement, Resource, Shared, Sym},
    diagnose::words::{count, may_name, some_of},
    scheduler::{Blocked, IncomingPod, Rejection},
};

#[derive(Debug, Serialize, Deserialize)]
pub struct SchedulingObstacle {
    pub reason: String,
    /// How many nodes refuse the pod for this before anything else.
    pub nodes: usize,
    /// The rest of a sentence whose subject is the pod.
    pub message: String,
}

/// The obstacles. The one that rules out the most nodes comes first.
pub fn of(analyzer: &PendingAnalyzer<'_>, pod: &Arc<Pod>) -> Vec<SchedulingObstacle> {
    let by_node = match analyzer.scheduler.rejections(&IncomingPod::pending(pod)) {
        Ok(by_node) => by_node,
        Err(blocked) => {
            let message = explain_block(analyzer.request.cluster, pod, &blocked);
            return vec![SchedulingObstacle {
                reason: <&str>::from(&blocked).to_owned(),
                nodes: analyzer.scheduler.nodes.len(),
                message,
            }];
        }
    };
    let mut groups: Vec<(&Rejection, Vec<NodeId>)> = Vec::new();
    for (node, rejection) in by_node
        .iter()
        .enumerate()
        .flat_map(|(node, all)| all.iter().map(move |one| (node, one)))
    {
        match groups.iter_mut().find(|(known, _)| *known == rejection) {
            Some((_, nodes)) => nodes.push(node),
            None => groups.push((rejection, vec![node])),
        }
    }
    groups.sort_by_key(|(_, nodes)| std::cmp::Reverse(nodes.len()));
    let obstacle = |(rejection, nodes): (&Rejection, Vec<NodeId>)| SchedulingObstacle {
        reason: <&str>::from(rejection).to_owned(),
        nodes: nodes.len(),
        message: RejectingNodes {
            analyzer,
            pod,
            nodes: &nodes,
        }
        .explain(rejection),
    };
    groups.into_iter().map(obstacle).collect()
}

fn explain_block(cluster: &Cluster, pod: &Pod, blocked: &Blocked) -> String {
    match blocked {
        Blocked::ClaimMissing(claim) => format!("mounts the claim {claim}, which does not exist"),
        Blocked::ClaimDeleted(claim) => format!("mounts the claim {claim}, which is being deleted"),
        Blocked::ResourceClaimMissing(claim) => format!("uses the ResourceClaim {claim}, which does not exist"),
        Blocked::ResourceClaimDeleted(claim) => format!("uses the ResourceClaim {claim}, which is being deleted"),
        Blocked::ClaimTemplateMissing(name) => format!("uses the ResourceClaimTemplate {name}, which does not exist"),
        Blocked::DeviceClassMissing(_, class) => format!("asks for the DeviceClass {class}, which does not exist"),
        Blocked::DeviceSearchTooLong => format!("may fit somewhere, but {blocked}"),
        Blocked::UnboundImmediateClaim => {
            let unbound = pod.claim_names().filter_map(|name| {
                let claim = cluster
                    .claim(&pod.namespace, &name)
                    .filter(|claim| claim.volume.is_none())?;
                Some(match &claim.class {
                    None => format!("{name} (no storage class)"),
                    Some(class) if cluster.storage_class(class).is_none() => {
                        format!("{name} (its storage class {class} does not exist)")
                    }
                    Some(class) => format!("{name} (storage class {class})"),
                })
            });
            format!("waits for a volume for the claim {}", some_of(unbound))
        }
    }
}

/// The nodes that refuse a pod in one way.
struct RejectingNodes<'a, 'c> {
    analyzer: &'a PendingAnalyzer<'c>,
    pod: &'a Pod,
    nodes: &'a [NodeId],
}

impl<'c> RejectingNodes<'_, 'c> {
    fn cluster(&self) -> &'c Cluster {
        self.analyzer.request.cluster
    }

    fn nodes(&self) -> impl Iterator<Item = &'c Node> {
        self.nodes.iter().map(|id| self.analyzer.scheduler.nodes[*id])
    }

    /// `n1`, `2 nodes` or `all 3 nodes`.
    fn which(&self) -> String {
        match self.nodes().next() {
            Some(only) if self.nodes.len() == 1 => only.name.to_string(),
            _ if self.nodes.len() == self.cluster().nodes().len() => format!("all {} nodes", self.nodes.len()),
            _ => count(self.nodes.len(), "node"),
        }
    }

    fn which_have(&self) -> String {
        format!(
            "{} {}",
            self.which(),
            if self.nodes.len() == 1 { "has" } else { "have" }
        )
    }

    fn explain(&self, rejection: &Rejection) -> String {
        let (spec, which, have) = (&self.pod.spec, self.which(), self.which_have());
        let claims = || some_of(self.pod.claim_names());
        let terms = |terms: &[Shared<AffinityTerm>]| some_of(terms.iter().map(|term| describe(term)));
        let hard_spread = || spec.spread.iter().filter(|constraint| constraint.hard);
        match rejection {
            Rejection::NotNamed | Rejection::NodeName => format!("names its node, which rules out {which}"),
            Rejection::Cordoned => format!("cannot use a cordoned node; {have} been cordoned"),
            Rejection::Taint => {
                let taints = self.nodes().flat_map(|node| &node.taints);
                let untolerated = taints.filter(|taint| taint.is_hard() && !spec.node_rules.tolerates(taint));
                format!(
                    "does not tolerate {}, which {have}",
                    most_common(untolerated.map(|taint| format!("`{taint}`")))
                )
            }
            Rejection::NodeAffinity => self.explain_labels(),
            Rejection::Ports => {
                let ports = spec
                    .host_ports
                    .iter()
                    .map(|port| format!("{}/{}", port.port, port.protocol));
                format!("needs hostPort {}; {have} a pod that uses it", some_of(ports))
            }
            Rejection::TooManyPods => {
                let limits = self
                    .nodes()
                    .map(|node| node.allocatable.get(&Resource::Pods).to_string());
                format!(
                    "needs a free slot; {have} reached the limit of {} pods",
                    most_common(limits)
                )
            }
            Rejection::Insufficient(resource) => self.explain_shortage(resource),
            Rejection::DiskConflict => format!("mounts a disk directly; {have} a pod that uses the same one"),
            Rejection::ClaimInUse => format!("mounts {}; another pod uses it as ReadWriteOncePod", claims()),
            Rejection::VolumeLimit => format!("mounts {}; {have} no free slot to attach a volume", claims()),
            Rejection::DriverMissing(driver) => format!("mounts {}; {have} no CSI driver {driver}", claims()),
            Rejection::NoStorage => format!("mounts {}; {have} too little free storage of that class", claims()),
            Rejection::NoDevices => format!("asks for devices; {have} too few free ones that match"),
            Rejection::ResourceClaimElsewhere => {
                format!("uses a ResourceClaim whose devices are out of reach of {which}")
            }
            Rejection::Features => format!("needs a feature of the kubelet; {have} not declared it"),
            Rejection::VolumeMissing => format!("mounts {}, whose PersistentVolume does not exist", claims()),
            Rejection::NoVolumeToBind => {
                format!(
                    "mounts {}; {have} no volume to bind, and none can be made there",
                    claims()
                )
            }
            Rejection::VolumeAffinity | Rejection::VolumeZone => {
                format!(
                    "mounts {}, whose volume is at {}, out of reach of {which}",
                    claims(),
                    self.volume_places()
                )
            }
            Rejection::SpreadLabelMissing => {
                let keys = hard_spread().map(|constraint| &constraint.topology_key);
                let missing = keys.filter(|key| self.nodes().any(|node| node.labels.get(key).is_none()));
                format!(
                    "must spread over {}; {have} no such label",
                    some_of(missing.map(|key| format!("`{key}`")))
                )
            }
            Rejection::Spread => {
                let rules = hard_spread().map(|rule| format!("`{}` with maxSkew {}", rule.topology_key, rule.max_skew));
                format!(
                    "must spread over {}; on {which} it would raise the skew past that",
                    some_of(rules)
                )
            }
            Rejection::PodAffinity => format!(
                "must run near {}; {have} no such pod in that domain",
                terms(&spec.required_affinity)
            ),
            Rejection::PodAntiAffinity => {
                format!(
                    "must avoid {}; {have} such a pod in that domain",
                    terms(&spec.required_anti_affinity)
                )
            }
            Rejection::ExistingAntiAffinity => {
                let name = |other: &Arc<Pod>| match may_name(self.analyzer.request.namespaces, other) {
                    true => owner_name(self.cluster(), other),
                    false => "a pod of another namespace".to_owned(),
                };
                let holders = most_common(
                    pods_with_anti_affinity_to(self.cluster(), self.pod, self.nodes)
                        .iter()
                        .map(name),
                );
                format!("is kept off {which} by the anti-affinity of {holders}")
            }
        }
    }

    /// Only the nodes that come closest are described. The others usually belong to another pool.
    fn explain_labels(&self) -> String {
        let unmet = |id: &NodeId| unmet_labels(&self.pod.spec.node_rules, self.analyzer.scheduler.nodes[*id]);
        let Some(fewest) = self
            .nodes
            .iter()
            .map(|id| unmet(id).len())
            .filter(|number| *number > 0)
            .min()
        else {
            return format!("has a required node affinity that rules out {}", self.which());
        };
        let closest: Vec<NodeId> = self
            .nodes
            .iter()
            .copied()
            .filter(|id| unmet(id).len() == fewest)
            .collect();
        let (mut wanted, mut found) = (Vec::new(), Vec::new());
        for id in &closest {
            for requirement in unmet(id) {
                wanted.push(format!("`{requirement}`"));
                found.push(match self.analyzer.scheduler.nodes[*id].labels.get(&requirement.key) {
                    Some(value) => format!("`{}={value}`", requirement.key),
                    None => format!("no label `{}`", requirement.key),
                });
            }
        }
        let rest = if closest.len() < self.nodes.len() {
            "; other nodes match even less"
        } else {
            ""
        };
        let have = RejectingNodes {
            nodes: &closest,
            ..*self
        }
        .which_have();
        format!("requires {}; {have} {}{rest}", most_common(wanted), most_common(found))
    }

    fn explain_shortage(&self, resource: &Resource) -> String {
        let (scheduler, amount) = (&self.analyzer.scheduler, self.pod.spec.demand.requests.get(resource));
        let size = |id: &NodeId| scheduler.nodes[*id].allocatable.get(resource);
        let free = |id: &NodeId| {
            size(id)
                .saturating_sub(scheduler.load(*id).requests.get(resource))
                .max(0)
        };
        let others = if self.nodes.len() == scheduler.nodes.len() {
            ""
        } else {
            " that it could use"
        };
        let name = if *resource == Resource::Cpu {
            "CPU"
        } else {
            resource.name()
        };
        let largest = self.nodes.iter().map(size).max().unwrap_or(0);
        let found = if largest == 0 {
            format!("no node{others} has any")
        } else if largest < amount {
            format!("the largest node{others} has {}", resource.show(largest))
        } else {
            let most = resource.show(self.nodes.iter().map(free).max().unwrap_or(0));
            let total = self.nodes.iter().map(free).fold(0, i64::saturating_add);
            let scattered = format!(", though {} is free in all", resource.show(total));
            format!(
                "no node{others} has more than {most} free{}",
                if total >= amount { &scattered } else { "" }
            )
        };
        format!("requests {} {name}; {found}", resource.show(amount))
    }

    fn volume_places(&self) -> String {
        let volume_of = |name: Sym| {
            self.cluster()
                .volume(self.cluster().claim(&self.pod.namespace, &name)?.volume.as_ref()?)
        };
        most_common(self.pod.claim_names().filter_map(volume_of).flat_map(|volume| {
            let terms = volume
                .affinity
                .iter()
                .flat_map(|affinity| &affinity.node_selector_terms);
            let wanted = terms.flat_map(|term| term.match_expressions.iter().chain(&term.match_fields));
            wanted
                .map(|wanted| format!("`{wanted}`"))
                .chain(volume.topology.iter().map(|(key, value)| format!("`{key}={value}`")))
        }))
    }
}

/// The distinct items as a phrase, the most frequent first.
fn most_common(items: impl IntoIterator<Item = String>) -> String {
    let mut counts = BTreeMap::<String, usize>::new();
    items.into_iter().for_each(|item| *counts.entry(item).or_default() += 1);
    let mut counts: Vec<_> = counts.into_iter().collect();
    counts.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    some_of(counts.into_iter().map(|(item, _)| item))
}

/// What the node lacks of the pod's nodeSelector, and of the nearest term of its required affinity.
pub fn unmet_labels<'r>(rules: &'r NodeRules, node: &Node) -> Vec<&'r Requirement> {
    let required = rules.required.as_ref().filter(|required| !required.matches(node));
    let of_affinity = required
        .and_then(|required| nearest_term(required, node))
        .into_iter()
        .flat_map(|term| term.1);
    rules
        .selector
        .requirements()
        .iter()
        .filter(|wanted| !wanted.matches(&node.labels))
        .chain(of_affinity)
        .collect()
}

/// The index of the term that the node comes closest to, and those of its label requirements that the node fails.
pub fn nearest_term<'s>(required: &'s NodeSelector, node: &Node) -> Option<(usize, Vec<&'s Requirement>)> {
    let terms = required.node_selector_terms.iter().enumerate();
    let unmet = terms.map(|(place, term)| {
        (
            place,
            term.match_expressions
                .iter()
                .filter(|wanted| !wanted.matches(&node.labels))
                .collect::<Vec<_>>(),
        )
    });
    unmet
        .filter(|(_, unmet)| !unmet.is_empty())
        .min_by_key(|(_, unmet)| unmet.len())
}

pub fn describe(term: &AffinityTerm) -> String {
    let pods = match &term.selector {
        None => "no pod".to_owned(),
        Some(selector) if selector.is_empty() => "any pod".to_owned(),
        Some(selector) => format!("pods with `{selector}`"),
    };
    format!("{pods} (by `{}`)", term.topology_key)
}

/// `Deployment shop/web`, or the pod itself if nothing controls it.
pub fn owner_name(cluster: &Cluster, pod: &Pod) -> String {
    match cluster.workload_of(pod) {
        Some(workload) => format!("{} {}/{}", workload.kind, workload.namespace, workload.name),
        None => format!("Pod {}", pod.key()),
    }
}

/// The pods whose own required anti-affinity keeps `pod` off one of these nodes, in order.
pub fn pods_with_anti_affinity_to(cluster: &Cluster, pod: &Pod, nodes: &[NodeId]) -> Vec<Arc<Pod>> {
    let domains: HashSet<&(Sym, Sym)> = nodes
        .iter()
        .flat_map(|id| cluster.nodes()[*id].node.labels.iter())
        .collect();
    let namespace_labels = cluster.namespace_labels(&pod.namespace);
    let mut holders = Vec::new();
    for state in cluster.nodes() {
        let repels = |term: &Shared<AffinityTerm>| {
            let mut own_domain = state.node.labels.iter().filter(|(key, _)| *key == term.topology_key);
            term.selects(&pod.labels)
                && term.covers(&pod.namespace, namespace_labels)
                && own_domain.any(|label| domains.contains(label))
        };
        holders.extend(
            state
                .pods
                .iter()
                .filter(|other| other.spec.required_anti_affinity.iter().any(repels))
                .cloned(),
        );
    }
    holders.sort_by(|a, b| a.order().cmp(&b.order()));
    holders
}
