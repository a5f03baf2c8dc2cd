//! VolumeRestrictions, NodeVolumeLimits, VolumeBinding and VolumeZone.

use std::{cell::OnceCell, sync::Arc};

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::{Blocked, IncomingPod, Rejection, Scheduler, cache::Cache};
use crate::cluster::{Claim, Node, NodeId, NodeSelector, Pod, PodId, Sym, Volume};

/// The provisioner of classes whose volumes are all made by hand.
const NO_PROVISIONER: &str = "kubernetes.io/no-provisioner";
const TOPOLOGY_PREFIXES: [&str; 2] = ["topology.kubernetes.io/", "failure-domain.beta.kubernetes.io/"];

type Users<'c> = SmallVec<[&'c Arc<Pod>; 1]>;

#[derive(Default)]
pub(super) struct Indexes<'c> {
    /// By node: the driver and volume of each VolumeAttachment.
    attachments: OnceCell<HashMap<&'c Sym, Vec<(&'c Sym, &'c Sym)>>>,
    in_use: Cache<NodeId, Vec<Attached>>,
    /// By namespace and claim: the unfinished pods that mount it.
    users: Cache<Sym, HashMap<&'c Sym, Users<'c>>>,
    unclaimed: OnceCell<Vec<&'c Volume>>,
}

impl Indexes<'_> {
    pub fn forget(&mut self, node: NodeId) {
        self.in_use.forget(&node);
    }
}

/// A volume that takes one of a node's slots.
struct Attached {
    driver: Sym,
    /// The volume's name, or its claim's until there is one.
    volume: Sym,
    /// None for a VolumeAttachment.
    user: Option<PodId>,
}

/// What one of the incoming pod's claims requires of a node.
pub(super) struct Need<'c> {
    source: Source<'c>,
    /// The driver and the volume, if it takes a slot.
    slot: Option<(Sym, Sym)>,
    /// ReadWriteOncePod, and another pod has it.
    taken: bool,
}

enum Source<'c> {
    Bound(&'c Volume),
    /// Bound to a volume that does not exist.
    Lost,
    /// To be bound once the pod has a node: to one of these volumes, or to one that the class makes in its topologies.
    Unbound {
        candidates: Vec<&'c Volume>,
        made_in: Option<Option<&'c NodeSelector>>,
    },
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

    pub(super) fn volume_needs(&self, incoming: &IncomingPod<'_>) -> Result<Vec<Need<'c>>, Blocked> {
        let pod = incoming.pod;
        let mut needs = Vec::new();
        for (place, name) in pod.claim_names().enumerate() {
            let ephemeral = place >= pod.volumes.claims.len();
            let claim = self
                .cluster
                .claim(&pod.namespace, &name)
                .ok_or_else(|| Blocked::ClaimMissing(name.clone()))?;
            if ephemeral && incoming.is_replacement {
                // The replacement gets a new claim of the same class. If that binds at once, its place cannot be known.
                needs.extend(self.unbound_need(&name, claim));
            } else if claim.deleting {
                return Err(Blocked::ClaimDeleted(name));
            } else if let Some(volume) = &claim.volume {
                let uses = |other: &&Arc<Pod>| incoming.is_affected_by(other) && self.node_of(other).is_some();
                needs.push(Need {
                    source: self.cluster.volume(volume).map_or(Source::Lost, Source::Bound),
                    slot: self.slot(&name, claim),
                    taken: claim.exclusive && self.users_of_claim(&pod.namespace, &name).iter().any(uses),
                });
            } else {
                needs.push(self.unbound_need(&name, claim).ok_or(Blocked::UnboundImmediateClaim)?);
            }
        }
        Ok(needs)
    }

    /// None unless the claim's class waits for a pod.
    fn unbound_need(&self, name: &Sym, claim: &Claim) -> Option<Need<'c>> {
        let class = self
            .cluster
            .storage_class(claim.class.as_ref()?)
            .filter(|class| class.waits_for_pod)?;
        let unclaimed = self
            .volumes
            .unclaimed
            .get_or_init(|| self.cluster.volumes().filter(|volume| volume.available).collect());
        let candidates = unclaimed
            .iter()
            .filter(|volume| volume.class == claim.class && volume.bytes >= claim.bytes);
        let made_in = (class.provisioner != NO_PROVISIONER).then_some(class.topologies.as_ref());
        let source = Source::Unbound {
            candidates: candidates.copied().collect(),
            made_in,
        };
        Some(Need {
            source,
            slot: Some((class.provisioner.clone(), name.clone())),
            taken: false,
        })
    }

    fn slot(&self, name: &Sym, claim: &Claim) -> Option<(Sym, Sym)> {
        match &claim.volume {
            Some(volume) => Some((self.cluster.volume(volume)?.driver.clone()?, volume.clone())),
            None => Some((
                self.cluster.storage_class(claim.class.as_ref()?)?.provisioner.clone(),
                name.clone(),
            )),
        }
    }

    /// Why the incoming pod's volumes keep it off a node, if they do.
    pub(super) fn volume_rejection(
        &self,
        incoming: &IncomingPod<'_>,
        needs: &[Need<'c>],
        id: NodeId,
    ) -> Option<Rejection> {
        let node = self.nodes[id];
        let reachable = |volume: &Volume| volume.affinity.as_ref().is_none_or(|affinity| affinity.matches(node));
        let binding = |need: &Need<'_>| match &need.source {
            Source::Bound(volume) => (!reachable(volume)).then_some(Rejection::VolumeAffinity),
            Source::Lost => Some(Rejection::VolumeMissing),
            Source::Unbound { candidates, made_in } => {
                let makeable = made_in.is_some_and(|topologies| topologies.is_none_or(|allowed| allowed.matches(node)));
                (!makeable && !candidates.iter().any(|volume| reachable(volume))).then_some(Rejection::NoVolumeToBind)
            }
        };
        let elsewhere = |need: &Need<'_>| matches!(need.source, Source::Bound(volume) if !in_zone(volume, node));
        if self.shares_a_disk(incoming, id) {
            Some(Rejection::DiskConflict)
        } else if needs.iter().any(|need| need.taken) {
            Some(Rejection::ClaimInUse)
        } else if self.lacks_slots(incoming, needs, id) {
            Some(Rejection::VolumeLimit)
        } else {
            needs
                .iter()
                .find_map(binding)
                .or_else(|| needs.iter().any(elsewhere).then_some(Rejection::VolumeZone))
        }
    }

    fn shares_a_disk(&self, incoming: &IncomingPod<'_>, node: NodeId) -> bool {
        incoming.pod.volumes.disks.iter().any(|disk| {
            let mut others = self
                .pods_on(node)
                .filter(|other| incoming.is_affected_by(other))
                .flat_map(|other| &other.volumes.disks);
            others.any(|other| other.id == disk.id && !(other.shareable && disk.shareable))
        })
    }

    fn lacks_slots(&self, incoming: &IncomingPod<'_>, needs: &[Need<'c>], node: NodeId) -> bool {
        let slots = || needs.iter().filter_map(|need| need.slot.as_ref());
        slots().any(|(driver, _)| {
            let Some(limit) = self.cluster.attach_limit(&self.nodes[node].name, driver) else {
                return false;
            };
            let in_use = self.volumes.in_use.get(node, || self.attached_to(node));
            if in_use.len() + needs.len() <= limit {
                return false;
            }
            let stays = |used: &&Attached| {
                used.driver == *driver && (incoming.old_pod_remains() || used.user != Some(incoming.pod.id))
            };
            let mut volumes: hashbrown::HashSet<_> = in_use.iter().filter(stays).map(|used| &used.volume).collect();
            let before = volumes.len();
            volumes.extend(slots().filter(|(own, _)| own == driver).map(|(_, volume)| volume));
            volumes.len() > before && volumes.len() > limit
        })
    }

    fn attached_to(&self, node: NodeId) -> Vec<Attached> {
        let attachments = self.volumes.attachments.get_or_init(|| {
            let mut by_node = HashMap::<_, Vec<_>>::new();
            for attachment in self.cluster.attachments() {
                by_node
                    .entry(&attachment.node)
                    .or_default()
                    .extend(attachment.volume.iter().map(|name| (&attachment.driver, name)));
            }
            by_node
        });
        let lingering = attachments.get(&self.nodes[node].name).into_iter().flatten();
        let mut attached: Vec<_> = lingering
            .map(|&(driver, volume)| Attached {
                driver: driver.clone(),
                volume: volume.clone(),
                user: None,
            })
            .collect();
        for pod in self.pods_on(node) {
            let slots = pod
                .claim_names()
                .filter_map(|name| self.slot(&name, self.cluster.claim(&pod.namespace, &name)?));
            attached.extend(slots.map(|(driver, volume)| Attached {
                driver,
                volume,
                user: Some(pod.id),
            }));
        }
        attached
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
