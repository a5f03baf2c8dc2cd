//! The kinds that need no index but their name, and which table holds each.

use std::{collections::BTreeMap, sync::Arc};

use hashbrown::HashMap;

use super::{Cluster, Namespace};
use crate::cluster::{Kind, Sym};

/// Objects by name. A clone shares them until it is changed, and an empty table takes no memory.
#[derive(Debug)]
pub(super) struct Table<T>(Option<Arc<HashMap<Sym, Arc<T>>>>);

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T> Clone for Table<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Table<T> {
    pub fn get(&self, name: &Sym) -> Option<&T> {
        self.0.as_ref()?.get(name).map(|object| &**object)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Sym, &T)> {
        (self.0.iter().flat_map(|objects| &**objects)).map(|(name, object)| (name, &**object))
    }

    pub fn values(&self) -> impl Iterator<Item = &T> {
        self.iter().map(|(_, object)| object)
    }

    pub fn insert(&mut self, name: Sym, object: T) {
        Arc::make_mut(self.0.get_or_insert_default()).insert(name, Arc::new(object));
    }
}

/// What does not depend on the type of a table's objects.
pub(super) trait Names {
    fn names(&self) -> Box<dyn Iterator<Item = &Sym> + '_>;
    fn forget(&mut self, name: &Sym);
}

impl<T> Names for Table<T> {
    fn names(&self) -> Box<dyn Iterator<Item = &Sym> + '_> {
        Box::new(self.iter().map(|(name, _)| name))
    }

    fn forget(&mut self, name: &Sym) {
        if let Some(objects) = self.0.as_mut().filter(|objects| objects.contains_key(name)) {
            Arc::make_mut(objects).remove(name);
        }
    }
}

impl<T> Names for BTreeMap<Sym, T> {
    fn names(&self) -> Box<dyn Iterator<Item = &Sym> + '_> {
        Box::new(self.keys())
    }

    fn forget(&mut self, name: &Sym) {
        self.remove(name);
    }
}

impl Cluster {
    pub(super) fn table_of(&mut self, kind: Kind) -> Option<&mut dyn Names> {
        Some(match kind {
            Kind::PersistentVolume => &mut self.volumes,
            Kind::StorageClass => &mut self.storage_classes,
            Kind::CsiNode => &mut self.csi_nodes,
            Kind::CsiDriver => &mut self.csi_drivers,
            Kind::VolumeAttachment => &mut self.attachments,
            Kind::PriorityClass => &mut self.priority_classes,
            Kind::NodePool => &mut self.node_pools,
            Kind::DeviceClass => &mut self.device_classes,
            Kind::ResourceSlice => &mut self.resource_slices,
            Kind::DeviceTaintRule => &mut self.device_taint_rules,
            _ => return None,
        })
    }
}

impl Namespace {
    pub(super) fn table_of(&mut self, kind: Kind) -> Option<&mut dyn Names> {
        Some(match kind {
            Kind::PodDisruptionBudget => &mut self.budgets,
            Kind::ResourceQuota => &mut self.quotas,
            Kind::Service => &mut self.services,
            Kind::PersistentVolumeClaim => &mut self.claims,
            Kind::HorizontalPodAutoscaler => &mut self.pod_autoscalers,
            Kind::Job => &mut self.jobs,
            Kind::CsiStorageCapacity => &mut self.storage_capacities,
            Kind::ResourceClaim => &mut self.resource_claims,
            Kind::ResourceClaimTemplate => &mut self.resource_claim_templates,
            _ => return None,
        })
    }
}
