//! The bounds on what one plan launches: the policy's, each NodePool's and each node group's.

use indexmap::IndexMap;

use crate::{
    api::Replace,
    cluster::{Node, Resource},
    plan::{Request, simulation::LaunchLimit},
};

/// So that a run's status can list each.
const MAX_NODES_IN_A_RUN: u32 = 200;
/// A NodePool counts whole machines, of whose memory at least this share is allocatable.
const LEAST_ALLOCATABLE_MEMORY: f64 = 0.75;

pub struct Limits<'a> {
    request: &'a Request<'a>,
    replace: &'a Replace,
    by_cause: IndexMap<String, LaunchLimit>,
}

impl<'a> Limits<'a> {
    pub fn new(request: &'a Request<'a>, replace: &'a Replace) -> Self {
        Self {
            request,
            replace,
            by_cause: IndexMap::new(),
        }
    }

    /// How much of which limit one such node uses, or the limit that allows not even one.
    pub fn uses_of(&mut self, node: &Node, type_name: &str) -> Result<Vec<(usize, i64)>, String> {
        let is_run = self.request.allowance.moves < usize::MAX;
        let most = (self.replace.max_new_nodes()).min(if is_run { MAX_NODES_IN_A_RUN } else { u32::MAX });
        let of_policy = (format!("replace.maxNewNodes is {most}"), i64::from(most), 1);
        let all = [of_policy].into_iter().chain(self.of_pool(node));
        let all: Vec<_> = all.chain(self.of_node_groups(node, type_name)).collect();
        if let Some((cause, ..)) = all.iter().find(|(_, left, amount)| amount > left) {
            return Err(cause.clone());
        }
        let mut uses = Vec::from_iter(
            all.into_iter()
                .map(|(cause, left, amount)| (self.index(cause, left, false), amount)),
        );
        if node.is_spot() && !self.replace.allow_spot {
            let cause = "spot nodes replace only spot nodes, unless replace.allowSpot is true";
            uses.push((self.index(cause.to_owned(), 0, true), node.allocatable.cpu()));
        }
        Ok(uses)
    }

    pub fn into_list(self) -> Vec<LaunchLimit> {
        self.by_cause.into_values().collect()
    }

    fn index(&mut self, cause: String, left: i64, is_of_spot_cores: bool) -> usize {
        let limit = LaunchLimit {
            left,
            cause: cause.clone(),
            is_of_spot_cores,
        };
        self.by_cause.insert_full(cause, limit).0
    }

    /// The old nodes still run while the new ones start, so they free none of it.
    fn of_pool(&self, node: &Node) -> Vec<(String, i64, i64)> {
        let Some((name, pool)) = self.request.cluster.node_pool_of(node) else {
            return Vec::new();
        };
        let capacity = |node: &Node, resource: &Resource| match resource {
            Resource::Cpu => (node.allocatable.cpu() + 999) / 1000 * 1000,
            Resource::Memory => (node.allocatable.memory() as f64 / LEAST_ALLOCATABLE_MEMORY) as i64,
            _ if resource.name() == "nodes" => 1,
            _ => node.allocatable.get(resource),
        };
        let limits = pool.limits.iter().map(|(resource, most)| {
            let nodes = self.request.cluster.nodes_of_pool(name);
            let counted = || nodes.map(|node| capacity(node, resource)).fold(0, i64::saturating_add);
            let left = most.saturating_sub(pool.provisioned.stated(resource).unwrap_or_else(counted));
            let cause = format!("the NodePool {name} limits {resource} to {}", resource.show(most));
            (cause, left, capacity(node, resource))
        });
        limits.filter(|(.., amount)| *amount > 0).collect()
    }

    /// The cluster autoscaler's status has no labels, so a group is known by a name that contains the node's group or type.
    fn of_node_groups(&self, node: &Node, type_name: &str) -> Option<(String, i64, i64)> {
        let word = node.node_group().map_or(type_name, |group| group.as_str());
        let groups = (self.request.usage.node_groups.iter()).filter(|group| group.name.contains(word));
        let room = groups.map(|group| i64::from(group.room)).reduce(i64::saturating_add)?;
        let cause = format!("the cluster autoscaler may add {room} to the node group of {word}");
        (!node.is_managed_by_karpenter()).then_some((cause, room, 1))
    }
}
