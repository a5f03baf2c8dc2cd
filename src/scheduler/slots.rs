//! NodeVolumeLimits: whether a node has a pod's CSI drivers, and can attach its volumes.

use std::{cell::OnceCell, sync::Arc};

use hashbrown::{HashMap, HashSet};

use super::{IncomingPod, Rejection, Scheduler, cache::Cache};
use crate::cluster::{Claim, NodeId, Pod, PodId, Rule, SlotDriver, Sym};

#[derive(Default)]
pub(super) struct Indexes<'c> {
    /// By node: the driver and volume of each VolumeAttachment.
    attachments: OnceCell<HashMap<&'c Sym, Vec<(&'c Sym, &'c Sym)>>>,
    in_use: Cache<NodeId, Vec<Attached>>,
}

impl Indexes<'_> {
    pub fn forget(&mut self, node: NodeId) {
        self.in_use.forget(&node);
    }
}

/// A volume's driver, and its name or, until it has one, its claim's.
pub(super) type Slot = (SlotDriver, Sym);

/// A volume that takes one of a node's slots.
struct Attached {
    driver: Sym,
    volume: Sym,
    /// None for a VolumeAttachment.
    user: Option<PodId>,
}

pub(super) fn inline_slots(pod: &Pod) -> impl Iterator<Item = Slot> {
    (pod.volumes.in_tree.iter()).map(|(plugin, id)| (SlotDriver::InTree(*plugin), id.clone()))
}

impl<'c> Scheduler<'c> {
    pub(super) fn slot_of(&self, name: &Sym, claim: &Claim) -> Option<Slot> {
        match &claim.volume {
            Some(volume) => Some((self.cluster.volume(volume)?.driver.clone()?, volume.clone())),
            None => {
                let class = self.cluster.storage_class(claim.class.as_ref()?)?;
                Some((SlotDriver::of_provisioner(&class.provisioner), name.clone()))
            }
        }
    }

    pub(super) fn slot_rejection(&self, incoming: &IncomingPod<'_>, slots: &[Slot], node: NodeId) -> Option<Rejection> {
        let csi_node = self.cluster.csi_node(&self.nodes[node].name);
        let named =
            |(driver, volume): &'_ Slot| Some((driver.name_on(csi_node, self.cluster.version())?, volume.clone()));
        let wanted: Vec<(Sym, Sym)> = slots.iter().filter_map(named).collect();
        let installed = |driver: &Sym| csi_node?.drivers.iter().find(|(own, _)| own == driver);
        let is_required = |driver: &Sym| {
            self.cluster
                .csi_driver(driver)
                .is_some_and(|own| own.is_required_on_node)
        };
        if let Some((driver, _)) =
            (wanted.iter()).find(|(driver, _)| installed(driver).is_none() && is_required(driver))
        {
            return Some(Rejection::DriverMissing(driver.clone()));
        }
        let is_over_limit = |(driver, _): &(Sym, Sym)| {
            let Some(limit) = installed(driver).and_then(|(_, limit)| *limit) else {
                return false;
            };
            let in_use = self.slots.in_use.get(node, || self.attached_to(node));
            let nominated: Vec<_> = (self.nominees_on(incoming, node))
                .flat_map(|pod| self.attached_for(pod, node))
                .collect();
            if in_use.len() + nominated.len() + wanted.len() <= limit {
                return false;
            }
            let stays = |used: &&Attached| {
                used.driver == *driver && (incoming.old_pod_remains() || used.user != Some(incoming.pod.id))
            };
            let mut volumes: HashSet<_> =
                (in_use.iter().chain(&nominated).filter(stays).map(|used| &used.volume)).collect();
            let before = volumes.len();
            volumes.extend(wanted.iter().filter(|(own, _)| own == driver).map(|(_, volume)| volume));
            volumes.len() > before && volumes.len() > limit
        };
        wanted.iter().any(is_over_limit).then_some(Rejection::VolumeLimit)
    }

    fn attached_to(&self, node: NodeId) -> Vec<Attached> {
        let attachments = self.slots.attachments.get_or_init(|| {
            let mut by_node = HashMap::<_, Vec<_>>::new();
            let counts = self.cluster.version().has(Rule::AttachmentsTakeSlots);
            for attachment in self.cluster.attachments().filter(|_| counts) {
                let volumes = attachment.volume.iter().map(|name| (&attachment.driver, name));
                by_node.entry(&attachment.node).or_default().extend(volumes);
            }
            by_node
        });
        let lingering = attachments.get(&self.nodes[node].name).into_iter().flatten();
        let lingering = lingering.map(|&(driver, volume)| Attached {
            driver: driver.clone(),
            volume: volume.clone(),
            user: None,
        });
        (lingering.chain(self.pods_on(node).flat_map(|pod| self.attached_for(pod, node)))).collect()
    }

    fn attached_for(&self, pod: &'c Arc<Pod>, node: NodeId) -> impl Iterator<Item = Attached> {
        let csi_node = self.cluster.csi_node(&self.nodes[node].name);
        let of_claims =
            (pod.claim_names()).filter_map(|name| self.slot_of(&name, self.cluster.claim(&pod.namespace, &name)?));
        of_claims.chain(inline_slots(pod)).filter_map(move |(driver, volume)| {
            Some(Attached {
                driver: driver.name_on(csi_node, self.cluster.version())?,
                volume,
                user: Some(pod.id),
            })
        })
    }
}
