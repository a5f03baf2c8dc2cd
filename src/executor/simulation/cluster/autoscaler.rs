//! The placeholders, and an autoscaler that launches nodes for them and removes the new nodes that stay empty.

use std::collections::BTreeMap;

use chrono::{DateTime, TimeDelta, Utc};
use serde_json::json;

use super::{Change, FakeCluster, FakeNode};
use crate::{
    cluster::{Kind, marks::PLACEHOLDER_LABEL},
    executor::{
        SyncFailure,
        desired::placeholders::PlaceholderWrite,
        simulation::scenario::{Launch, SPARE_NODES},
    },
    testing,
};

const REMOVES_AFTER: TimeDelta = TimeDelta::seconds(8);

#[derive(Clone, Default)]
pub struct FakeAutoscaler {
    pub placeholders: BTreeMap<String, FakePlaceholder>,
    /// When each node that it has ordered joins, in the order of `SPARE_NODES`.
    pub orders: Vec<DateTime<Utc>>,
    /// The new nodes that have never had a workload's pod, each with since when it has had no placeholder either.
    unused: BTreeMap<&'static str, DateTime<Utc>>,
    /// The nodes that it has removed.
    pub removed: Vec<&'static str>,
}

#[derive(Clone)]
pub struct FakePlaceholder {
    pub node: Option<&'static str>,
    pub is_large: bool,
}

impl FakeCluster {
    pub fn write_placeholder(&mut self, write: &PlaceholderWrite) -> Result<(), SyncFailure> {
        let Some(own) = &write.create else {
            self.delete_placeholder(&write.name);
            return Ok(());
        };
        if self.launch == Some(Launch::IsRefused) {
            return Err(SyncFailure::Refused("exceeded quota".into()));
        }
        if !self.autoscaler.placeholders.contains_key(&write.name) {
            let placeholder = FakePlaceholder {
                node: SPARE_NODES
                    .into_iter()
                    .find(|node| own.keeps.as_ref().is_some_and(|kept| kept == *node)),
                is_large: own.keeps.is_none(),
            };
            self.autoscaler.placeholders.insert(write.name.clone(), placeholder);
            self.publish_placeholder(&write.name);
        }
        Ok(())
    }

    pub fn delete_placeholder(&mut self, name: &str) {
        if self.autoscaler.placeholders.remove(name).is_some() {
            self.changes
                .push((self.now, Change::Remove(Kind::Pod, name.to_owned())));
        }
    }

    pub fn has_large_placeholder_on(&self, node: &str) -> bool {
        (self.autoscaler.placeholders.values()).any(|own| own.is_large && own.node == Some(node))
    }

    pub(super) fn autoscale(&mut self) {
        let Some(launch) = self.launch else { return };
        self.add_nodes_that_are_due(launch);
        let pending = (self.autoscaler.placeholders.iter()).filter(|(_, own)| own.node.is_none());
        let mut starting = self.autoscaler.orders.iter().filter(|due| **due > self.now).count();
        for name in Vec::from_iter(pending.map(|(name, _)| name.clone())) {
            let free = (self.autoscaler.unused.keys().copied()).find(|node| !self.has_large_placeholder_on(node));
            match (free, launch.delay()) {
                (Some(node), _) => {
                    self.autoscaler
                        .placeholders
                        .entry(name.clone())
                        .and_modify(|own| own.node = Some(node));
                    self.publish_placeholder(&name);
                }
                (None, _) if starting > 0 => starting -= 1,
                (None, Some(delay)) if self.autoscaler.orders.len() < SPARE_NODES.len() => {
                    self.autoscaler.orders.push(self.now + delay);
                }
                (None, _) => {}
            }
        }
        self.remove_unused_nodes();
    }

    fn add_nodes_that_are_due(&mut self, launch: Launch) {
        for (name, due) in SPARE_NODES.into_iter().zip(self.autoscaler.orders.clone()) {
            if due <= self.now && !self.nodes.contains_key(name) && !self.autoscaler.removed.contains(&name) {
                let node_type = if launch == Launch::IsDearer { "dear" } else { "cheap" };
                self.nodes.insert(name, FakeNode::new(node_type));
                self.autoscaler.unused.insert(name, self.now);
                self.publish_node(name);
            }
        }
    }

    fn remove_unused_nodes(&mut self) {
        for (name, since) in self.autoscaler.unused.clone() {
            if self.is_in_use(name) {
                self.autoscaler.unused.remove(name);
            } else if self.autoscaler.placeholders.values().any(|own| own.node == Some(name)) {
                self.autoscaler.unused.insert(name, self.now);
            } else if self.now - since > REMOVES_AFTER {
                self.autoscaler.unused.remove(name);
                self.autoscaler.removed.push(name);
                self.nodes.remove(name);
                self.changes
                    .push((self.now, Change::Remove(Kind::Node, name.to_owned())));
            }
        }
    }

    fn publish_placeholder(&mut self, name: &str) {
        let own = &self.autoscaler.placeholders[name];
        let mut pod = testing::pod(name, "placeholder", "", if own.is_large { 5000 } else { 0 });
        pod["metadata"]["labels"] = json!({PLACEHOLDER_LABEL: "true"});
        pod["spec"]["nodeName"] = json!(own.node);
        pod["status"] = json!({"phase": "Pending"});
        self.publish(pod);
    }
}
