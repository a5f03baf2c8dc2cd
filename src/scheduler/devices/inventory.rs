//! A cluster's devices, numbered, and which of them each filter matches.

use std::{collections::BTreeMap, rc::Rc, sync::Arc};

use fixedbitset::FixedBitSet;
use hashbrown::HashMap;

use super::selector::{Interpreter, Selector};
use crate::{
    cluster::{
        Cluster, NodeId, Shared, Sym,
        devices::{Device, DeviceFilter, DeviceName, Reach, ResourceSlice},
        wire,
    },
    scheduler::Cache,
};

/// An index into `Inventory::devices`.
pub type DeviceId = usize;
/// A set of `DeviceId`s.
pub type DeviceSet = FixedBitSet;

pub struct Inventory<'c> {
    cluster: &'c Cluster,
    /// By driver, pool and slice, which is the order in which they are tried.
    pub devices: Vec<(&'c ResourceSlice, &'c Device)>,
    /// The current slices, each with its first device.
    slices: Vec<(&'c ResourceSlice, DeviceId)>,
    by_name: HashMap<[&'c Sym; 3], DeviceId>,
    by_node: Vec<Vec<DeviceId>>,
    /// The devices of pools that lack a slice, as while a driver updates them.
    incomplete: DeviceSet,
    /// The devices whose name their pool has twice. The scheduler gives up on a pod when it meets one.
    duplicates: DeviceSet,
    interpreter: Interpreter,
    matches: Cache<Shared<DeviceFilter>, Result<Matches, String>, 1024>,
}

pub struct Matches {
    /// The devices that pass the selectors.
    pub selected: DeviceSet,
    /// Those of them that can be allocated: their taints are tolerated, and their pool is complete.
    pub usable: DeviceSet,
}

impl<'c> Inventory<'c> {
    pub fn of(cluster: &'c Cluster) -> Self {
        let mut pools = BTreeMap::<_, BTreeMap<&Sym, &ResourceSlice>>::new();
        for (name, slice) in cluster.resource_slices() {
            pools
                .entry((&slice.driver, &slice.pool))
                .or_default()
                .insert(name, slice);
        }
        let mut inventory = Self {
            cluster,
            devices: Vec::new(),
            slices: Vec::new(),
            by_name: HashMap::new(),
            by_node: vec![Vec::new(); cluster.nodes().len()],
            incomplete: DeviceSet::new(),
            duplicates: DeviceSet::new(),
            interpreter: Interpreter::default(),
            matches: Cache::default(),
        };
        for mut slices in pools.into_values() {
            let newest = slices.values().map(|slice| slice.generation).max();
            slices.retain(|_, slice| Some(slice.generation) == newest);
            for slice in slices.values() {
                inventory.add(slice, slices.len() == slice.slices_in_pool);
            }
        }
        inventory
    }

    fn add(&mut self, slice: &'c ResourceSlice, is_complete: bool) {
        let ids = self.devices.len()..self.devices.len() + slice.devices.len();
        self.slices.push((slice, ids.start));
        for (id, device) in ids.clone().zip(&slice.devices) {
            self.devices.push((slice, device));
            if self
                .by_name
                .insert([&slice.driver, &slice.pool, &device.name], id)
                .is_some()
            {
                self.duplicates.grow_and_insert(id);
            }
            if !is_complete {
                self.incomplete.grow_and_insert(id);
            }
        }
        let nodes = self.cluster.nodes().iter().enumerate();
        let reached: Vec<NodeId> = match &slice.reach {
            Reach::Node(name) => Vec::from_iter(self.cluster.node_id(name)),
            Reach::Selected(selector) => (nodes
                .filter(|(_, state)| selector.matches(&state.node))
                .map(|(id, _)| id))
            .collect(),
            Reach::AllNodes => nodes.map(|(id, _)| id).collect(),
        };
        reached
            .into_iter()
            .for_each(|node| self.by_node[node].extend(ids.clone()));
    }

    pub fn id_of(&self, name: &DeviceName) -> Option<DeviceId> {
        self.by_name.get(&name.each_ref()).copied()
    }

    /// The devices that a pod on this node can use.
    pub fn on_node(&self, node: NodeId) -> &[DeviceId] {
        &self.by_node[node]
    }

    /// The devices that a filter matches, or why that cannot be known.
    pub fn matches(&self, filter: &Shared<DeviceFilter>) -> Rc<Result<Matches, String>> {
        self.matches.get(filter.clone(), || {
            let mut selected = DeviceSet::with_capacity(self.devices.len());
            selected.insert_range(..);
            let of_class = self.cluster.device_class(&filter.class).map(|class| &class.selectors);
            for expression in of_class.into_iter().flatten().chain(&filter.selectors) {
                (self.narrow(&mut selected, expression))
                    .map_err(|cause| format!("the selector `{}` {cause}", wire::truncate(expression.trim())))?;
            }
            let mut usable = DeviceSet::with_capacity(self.devices.len());
            for id in selected.ones() {
                let (slice, device) = self.devices[id];
                if let Some(kind) = device
                    .unmodelled
                    .or(self.duplicates.contains(id).then_some("listed twice in its pool"))
                {
                    let (name, pool) = (&device.name, &slice.pool);
                    return Err(format!(
                        "it may get the device {name} of the pool {pool}, which is {kind}"
                    ));
                }
                usable.set(id, !self.incomplete.contains(id) && self.is_tolerated(id, filter));
            }
            Ok(Matches { selected, usable })
        })
    }

    /// Keeps the devices that the expression selects. It may fail on those that an earlier one has ruled out.
    fn narrow(&self, devices: &mut DeviceSet, expression: &Sym) -> Result<(), String> {
        let selector = Selector::parse(expression).map_err(|error| error.to_string())?;
        selector
            .check_cost(self.devices.len())
            .map_err(|error| error.to_string())?;
        for &(slice, first) in &self.slices {
            if !devices.contains_any_in_range(first..first + slice.devices.len()) {
                continue;
            }
            let selects = |device| self.interpreter.selects(&selector, &slice.driver, device);
            let selection =
                (slice.selections).get(expression, || slice.devices.iter().map(selects).collect::<Arc<[_]>>());
            for (id, (result, device)) in (first..).zip(selection.iter().zip(&slice.devices)) {
                match result {
                    Err(error) if devices.contains(id) => {
                        return Err(format!("fails on the device {}: {error}", device.name));
                    }
                    Ok(true) => {}
                    _ => devices.remove(id),
                }
            }
        }
        Ok(())
    }

    fn is_tolerated(&self, id: DeviceId, filter: &DeviceFilter) -> bool {
        let (slice, device) = self.devices[id];
        let is_named = |names: &[Option<Sym>; 3]| {
            let own = [&slice.driver, &slice.pool, &device.name];
            names
                .iter()
                .zip(own)
                .all(|(name, own)| name.as_ref().is_none_or(|name| name == own))
        };
        let rules = (self.cluster.device_taint_rules()).filter(|rule| rule.selector.as_ref().is_some_and(is_named));
        (device.taints.iter().chain(rules.map(|rule| &rule.taint)))
            .all(|taint| !taint.is_hard() || filter.tolerations.iter().any(|toleration| toleration.tolerates(taint)))
    }
}
