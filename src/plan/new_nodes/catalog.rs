//! The types that may be launched: those of the policy, or else those of the cluster's nodes and of Karpenter's series.

use std::collections::BTreeMap;

use crate::{
    api::{INSTANCE_TYPE_LABEL, NodeType},
    cluster::{ARCH_LABEL, Node, Resource, Resources, Sym, is_type_label},
    plan::Request,
};

const MIB: f64 = (1 << 20) as f64;

pub struct Type {
    pub name: String,
    /// The labels by which a placeholder asks for it.
    pub selector: BTreeMap<Sym, Sym>,
    /// The other labels that such a node has, as far as they are known.
    pub implied: BTreeMap<Sym, Sym>,
    pub allocatable: Resources,
    pub origin: Origin,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    Policy,
    Node,
    Karpenter,
}

pub fn types(request: &Request<'_>) -> Vec<Type> {
    let nodes = request.cluster.nodes().iter().map(|state| &*state.node);
    let by_type = nodes.rev().filter(|node| node.ready && !node.is_virtual());
    let samples: BTreeMap<&Sym, &Node> = by_type.filter_map(|node| Some((node.instance_type()?, node))).collect();
    if !request.policy.node_types.is_empty() {
        return Vec::from_iter(request.policy.node_types.iter().map(|own| stated(own, &samples)));
    }
    let of_nodes = (samples.iter()).map(|(name, node)| named(name, node.allocatable.clone(), Origin::Node, &samples));
    let sizes = request.usage.price_list().into_iter().flat_map(|list| &list.sizes);
    let published = sizes.filter(|(name, _)| !samples.contains_key(name));
    let published = published.map(|(name, size)| named(name, estimate_allocatable(*size), Origin::Karpenter, &samples));
    of_nodes.chain(published).collect()
}

fn stated(own: &NodeType, samples: &BTreeMap<&Sym, &Node>) -> Type {
    let labels = own
        .labels
        .iter()
        .map(|(key, value)| (key.as_str().into(), value.as_str().into()));
    let instance_type = own.labels.get(INSTANCE_TYPE_LABEL).map(|name| Sym::from(name.as_str()));
    Type {
        name: own.name(),
        selector: labels.collect(),
        implied: instance_type
            .map(|name| implied_labels(&name, samples))
            .unwrap_or_default(),
        allocatable: Resources::from(&own.allocatable),
        origin: Origin::Policy,
    }
}

fn named(name: &Sym, allocatable: Resources, origin: Origin, samples: &BTreeMap<&Sym, &Node>) -> Type {
    Type {
        name: name.to_string(),
        selector: [(INSTANCE_TYPE_LABEL.into(), name.clone())].into(),
        implied: implied_labels(name, samples),
        allocatable,
        origin,
    }
}

fn implied_labels(instance_type: &Sym, samples: &BTreeMap<&Sym, &Node>) -> BTreeMap<Sym, Sym> {
    match samples.get(instance_type) {
        Some(node) => {
            let labels = node.labels.iter().cloned();
            labels
                .filter(|(key, _)| is_type_label(key) || key == ARCH_LABEL)
                .collect()
        }
        None => labels_by_aws_name(instance_type).unwrap_or_default(),
    }
}

/// What a name such as c7gd.2xlarge tells: category c, generation 7, and by the g after that, an Arm processor.
fn labels_by_aws_name(name: &str) -> Option<BTreeMap<Sym, Sym>> {
    let (family, size) = name.split_once('.')?;
    let (category, rest) = family.split_at(family.find(|letter: char| letter.is_ascii_digit())?);
    let options = rest.trim_start_matches(|letter: char| letter.is_ascii_digit());
    let is_arm = options.starts_with('g') || family == "a1";
    let generation = rest.strip_suffix(options)?;
    let parts = [
        ("category", category),
        ("family", family),
        ("generation", generation),
        ("size", size),
    ];
    let of_karpenter = parts.map(|(part, value)| (format!("karpenter.k8s.aws/instance-{part}"), value));
    let arch = (ARCH_LABEL.to_owned(), if is_arm { "arm64" } else { "amd64" });
    let labels = of_karpenter.into_iter().chain([arch]);
    Some(labels.map(|(key, value)| (key.as_str().into(), value.into())).collect())
}

/// Karpenter publishes a machine's whole size. On AWS, the hypervisor takes up to 7.5% of its memory, and the kubelet
/// keeps 355 MiB and 11 MiB for each pod that the machine's network interfaces allow.
fn estimate_allocatable((cores, bytes): (f64, f64)) -> Resources {
    let pods = match cores {
        ..2.0 => 8.0,
        ..4.0 => 29.0,
        ..16.0 => 58.0,
        ..64.0 => 234.0,
        _ => 737.0,
    };
    let amounts = [
        (Resource::Cpu, cores * 997.5 - 70.0),
        (Resource::Memory, bytes * 0.925 - (355.0 + 11.0 * pods) * MIB),
        (Resource::Pods, f64::min(pods, 110.0)),
    ];
    Resources::from_iter(amounts.map(|(resource, amount)| (resource, amount.clamp(0.0, 1e15) as i64)))
}
