//! VolumeRestrictions, VolumeBinding and VolumeZone. `slots` has NodeVolumeLimits.

use std::{cell::OnceCell, sync::Arc};

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::{
    Blocked, IncomingPod, Rejection, Scheduler,
    cache::Cache,
    slots::{Slot, inline_slots},
};
use crate::cluster::{Claim, Node, NodeId, NodeSelector, Pod, Rule, StorageCapacity, Sym, Volume};

/// The provisioner of classes whose volumes are all made by hand.
const NO_PROVISIONER: &str = "kubernetes.io/no-provisioner";
const TOPOLOGY_PREFIXES: [&str; 2] = ["topology.kubernetes.io/", "failure-domain.beta.kubernetes.io/"];

type Users<'c> = SmallVec<[&'c Arc<Pod>; 1]>;

#[derive(Default)]
pub(super) struct Indexes<'c> {
    /// By namespace and claim: the unfinished pods that mount it.
    users: Cache<Sym, HashMap<&'c Sym, Users<'c>>>,
    unclaimed: OnceCell<Vec<&'c Volume>>,
}

/// What the incoming pod's volumes require of a node.
#[derive(Default)]
pub(super) struct VolumeNeeds<'c> {
    bound: Vec<&'c Volume>,
    /// Whether a claim is bound to a volume that does not exist.
    has_lost_volume: bool,
    unbound: Vec<UnboundClaim<'c>>,
    slots: Vec<Slot>,
    /// The pods that use one of its ReadWriteOncePod claims.
    exclusive_users: Vec<&'c Arc<Pod>>,
}

/// A claim that is bound once the pod has a node.
struct UnboundClaim<'c> {
    claim: &'c Claim,
    /// The existing volumes that would do.
    candidates: Vec<&'c Volume>,
    /// Where its class can make one. None: nowhere. Some(None): anywhere.
    made_in: Option<Option<&'c NodeSelector>>,
    /// Those that are large enough, if its driver reports capacity.
    capacities: Option<Vec<&'c StorageCapacity>>,
}

fn is_reachable(volume: &Volume, node: &Node) -> bool {
    volume.affinity.as_ref().is_none_or(|affinity| affinity.matches(node))
}

impl UnboundClaim<'_> {
    /// The size of the existing volume that it would get, which is the smallest.
    fn existing_on(&self, node: &Node) -> Option<i64> {
        let reachable = self.candidates.iter().filter(|volume| is_reachable(volume, node));
        reachable.map(|volume| volume.bytes).min()
    }

    fn capacities_on(&self, node: &Node) -> impl Iterator<Item = &StorageCapacity> {
        let reaches = |own: &&StorageCapacity| own.nodes.as_ref().is_some_and(|nodes| nodes.matches(&node.labels));
        self.capacities.iter().flatten().copied().filter(reaches)
    }

    fn rejection(&self, node: &Node) -> Option<Rejection> {
        match self.made_in {
            _ if self.existing_on(node).is_some() => None,
            Some(topologies) if topologies.is_none_or(|allowed| allowed.matches(node)) => {
                (self.capacities.is_some() && self.capacities_on(node).next().is_none()).then_some(Rejection::NoStorage)
            }
            _ => Some(Rejection::NoVolumeToBind),
        }
    }
}

impl<'c> Scheduler<'c> {
    /// The unfinished pods that mount a claim, in no order.
    pub fn users_of_claim(&self, namespace: &Sym, claim: &Sym) -> Users<'c> {
        let by_claim = self.volumes.users.get(namespace.clone(), || {
            let mut by_claim = HashMap::<_, Users<'c>>::new();
            for pod in self.cluster.pods_in(namespace).filter(|pod| !pod.is_finished()) {
                (pod.volumes.claims.iter()).for_each(|claim| by_claim.entry(claim).or_default().push(pod));
            }
            by_claim
        });
        by_claim.get(claim).cloned().unwrap_or_default()
    }

    pub(super) fn volume_needs(&self, incoming: &IncomingPod<'_>) -> Result<VolumeNeeds<'c>, Blocked> {
        let (pod, mut needs) = (incoming.pod, VolumeNeeds::default());
        needs.slots.extend(inline_slots(pod));
        for (place, name) in pod.claim_names().enumerate() {
            let is_made_anew = place >= pod.volumes.claims.len() && incoming.is_replacement;
            let claim =
                (self.cluster.claim(&pod.namespace, &name)).ok_or_else(|| Blocked::ClaimMissing(name.clone()))?;
            match claim.volume.as_ref().filter(|_| !is_made_anew) {
                _ if claim.deleting && !is_made_anew => return Err(Blocked::ClaimDeleted(name)),
                Some(volume) => {
                    needs.bound.extend(self.cluster.volume(volume));
                    needs.has_lost_volume |= self.cluster.volume(volume).is_none();
                    needs.slots.extend(self.slot_of(&name, claim));
                    if claim.exclusive {
                        needs.exclusive_users.extend(self.users_of_claim(&pod.namespace, &name));
                    }
                }
                None => match self.unbound_claim(claim) {
                    Some(unbound) => {
                        let fresh = Claim {
                            volume: None,
                            ..claim.clone()
                        };
                        needs.slots.extend(self.slot_of(&name, &fresh));
                        needs.unbound.push(unbound);
                    }
                    // The replacement gets a new claim of the same class. If that binds at once, its place cannot be known.
                    None if is_made_anew => {}
                    None => return Err(Blocked::UnboundImmediateClaim),
                },
            }
        }
        Ok(needs)
    }

    /// None unless the claim's class waits for a pod.
    fn unbound_claim(&self, claim: &'c Claim) -> Option<UnboundClaim<'c>> {
        let cluster = self.cluster;
        let class = cluster
            .storage_class(claim.class.as_ref()?)
            .filter(|class| class.waits_for_pod)?;
        let unclaimed =
            (self.volumes.unclaimed).get_or_init(|| cluster.volumes().filter(|volume| volume.available).collect());
        let candidates = (unclaimed.iter()).filter(|volume| volume.class == claim.class && volume.bytes >= claim.bytes);
        let is_large_enough = |own: &&StorageCapacity| {
            Some(&own.class) == claim.class.as_ref() && own.largest_volume >= Some(claim.bytes)
        };
        let reports_capacity = (cluster.csi_driver(&class.provisioner)).is_some_and(|driver| driver.reports_capacity);
        Some(UnboundClaim {
            claim,
            candidates: candidates.copied().collect(),
            made_in: (class.provisioner != NO_PROVISIONER).then_some(class.topologies.as_ref()),
            capacities: reports_capacity.then(|| cluster.storage_capacities().filter(is_large_enough).collect()),
        })
    }

    /// Why the incoming pod's volumes keep it off a node, if they do.
    pub(super) fn volume_rejection(
        &self,
        incoming: &IncomingPod<'_>,
        needs: &VolumeNeeds<'c>,
        id: NodeId,
    ) -> Option<Rejection> {
        let node = self.nodes[id];
        let holds_claim = |other: &&Arc<Pod>| {
            (incoming.is_affected_by(other) && self.node_of(other).is_some())
                || self.nominees_on(incoming, id).any(|nominee| nominee.id == other.id)
        };
        if self.shares_a_disk(incoming, id) {
            return Some(Rejection::DiskConflict);
        }
        if needs.exclusive_users.iter().any(holds_claim) {
            return Some(Rejection::ClaimInUse);
        }
        let is_out_of_reach = || needs.bound.iter().any(|volume| !is_reachable(volume, node));
        (self.slot_rejection(incoming, &needs.slots, id))
            .or_else(|| is_out_of_reach().then_some(Rejection::VolumeAffinity))
            .or_else(|| needs.has_lost_volume.then_some(Rejection::VolumeMissing))
            .or_else(|| needs.unbound.iter().find_map(|claim| claim.rejection(node)))
            .or_else(|| (!needs.bound.iter().all(|volume| in_zone(volume, node))).then_some(Rejection::VolumeZone))
    }

    fn shares_a_disk(&self, incoming: &IncomingPod<'_>, node: NodeId) -> bool {
        incoming.pod.volumes.disks.iter().any(|disk| {
            let residents = self.pods_on(node).filter(|other| incoming.is_affected_by(other));
            let mut others = (residents.chain(self.nominees_on(incoming, node))).flat_map(|other| &other.volumes.disks);
            others.any(|other| other.id == disk.id && !(other.shareable && disk.shareable))
        })
    }

    /// For each class, the share of the storage that would be left; and of those, the mean.
    pub(super) fn score_volumes(&self, incoming: &IncomingPod<'_>, nodes: &[NodeId]) -> Option<Vec<i32>> {
        let is_scored = self.cluster.version().has(Rule::UnboundClaimsAreScored);
        let unbound =
            Some(is_scored.then(|| self.volume_needs(incoming).ok())??.unbound).filter(|all| !all.is_empty())?;
        let score = |node: &Node| {
            // New volumes count only if no claim gets an existing one.
            let binds_existing = unbound.iter().any(|own| own.existing_on(node).is_some());
            let mut by_class = HashMap::<_, (i64, i64)>::new();
            for own in &unbound {
                let size = match binds_existing {
                    true => own.existing_on(node),
                    false => own.capacities_on(node).filter_map(|capacity| capacity.bytes).max(),
                };
                let Some(size) = size else { continue };
                let (requested, capacity) = by_class.entry(&own.claim.class).or_default();
                *requested = requested.saturating_add(own.claim.bytes);
                *capacity = if binds_existing {
                    capacity.saturating_add(size)
                } else {
                    size
                };
            }
            let left = |&(requested, capacity): &(i64, i64)| {
                100 - requested
                    .saturating_mul(100)
                    .checked_div(capacity)
                    .unwrap_or(100)
                    .min(100)
            };
            (by_class.values().map(left).sum::<i64>() as f64 / by_class.len().max(1) as f64).round() as i32
        };
        Some(nodes.iter().map(|node| score(self.nodes[*node])).collect())
    }
}

/// Whether the volume's zone and region labels admit the node. A node without any such label passes.
fn in_zone(volume: &Volume, node: &Node) -> bool {
    let label = |prefix: &str, name: &str| {
        node.labels
            .iter()
            .find(|(key, _)| key.strip_prefix(prefix) == Some(name))
    };
    let placed = || {
        TOPOLOGY_PREFIXES
            .iter()
            .any(|prefix| label(prefix, "zone").or(label(prefix, "region")).is_some())
    };
    let admits = |(key, values): &(Sym, Sym)| {
        let current = || Some(&label(TOPOLOGY_PREFIXES[0], key.strip_prefix(TOPOLOGY_PREFIXES[1])?)?.1);
        node.labels
            .get(key)
            .or_else(current)
            .is_some_and(|own| values.split("__").any(|value| own == value))
    };
    volume.topology.iter().all(admits) || !placed()
}
