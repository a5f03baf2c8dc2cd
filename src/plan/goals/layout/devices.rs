//! States devices for the optimiser, which knows only amounts of resources.
//!
//! Each set of devices that some request accepts becomes a resource. A pod takes from it what it requests of that set or
//! of a subset. That is exact for interchangeable devices and a bound otherwise, so the real allocator still checks
//! each move.

use indexmap::IndexSet;

use crate::{
    cluster::PodId,
    scheduler::{DeviceSet, IncomingPod, Scheduler},
};

/// Each set slows every step of the search, so only the most requested ones are stated.
const MAX_SETS: usize = 12;

/// The index of a set, and a number of its devices.
type DeviceCount = (usize, usize);

#[derive(Default)]
pub struct DeviceDemands {
    /// Each pod that needs devices, with its place in the problem.
    by_pod: Vec<(usize, PodId, Vec<DeviceCount>)>,
    sets: IndexSet<DeviceSet>,
}

/// One resource: what each pod requests, and what each node has free. None where the node imposes no limit.
#[derive(PartialEq)]
pub struct Column {
    pub requests: Vec<i64>,
    pub free: Vec<Option<i64>>,
}

impl DeviceDemands {
    pub fn add(&mut self, scheduler: &Scheduler<'_>, place: usize, incoming: &IncomingPod<'_>) {
        let needs = scheduler
            .cluster
            .needs_devices(incoming.pod)
            .then(|| scheduler.device_needs(incoming));
        let Some(Ok(needs)) = needs else { return };
        let requests = needs
            .all()
            .flat_map(|wanted| scheduler.least_devices(wanted))
            .map(|(set, count)| (self.sets.insert_full(set).0, count));
        let requests = requests.collect();
        self.by_pod.push((place, incoming.pod.id, requests));
    }

    pub fn columns(self, scheduler: &Scheduler<'_>, pods: usize) -> Vec<Column> {
        let sets = Vec::from_iter(self.sets);
        let mut uses = vec![0_usize; sets.len()];
        (self.by_pod.iter().flat_map(|(.., requests)| requests)).for_each(|(set, _)| uses[*set] += 1);
        let mut commonest = Vec::from_iter(0..sets.len());
        commonest.sort_by_key(|set| std::cmp::Reverse(uses[*set]));
        let mut stated: Vec<DeviceSet> = commonest.iter().take(MAX_SETS).map(|set| sets[*set].clone()).collect();
        // Sets that overlap compete for their union.
        let all = sets.iter().cloned().reduce(|all, set| &all | &set);
        stated.extend(all.filter(|all| !stated.contains(all)));

        let column = |devices: &DeviceSet| {
            let is_within: Vec<bool> = sets.iter().map(|set| set.is_subset(devices)).collect();
            let mut requests = vec![0; pods];
            for (place, pod, own) in &self.by_pod {
                let least: usize = own
                    .iter()
                    .filter(|(set, _)| is_within[*set])
                    .map(|(_, count)| count)
                    .sum();
                // A pod that would take any device still frees the one that it holds.
                requests[*place] = least.max(scheduler.devices_assigned(devices, *pod)) as i64;
            }
            // A node without such devices is ruled out for the pods that need them, and must not refuse the others.
            let free = (0..scheduler.nodes.len()).map(|node| Some(scheduler.devices_free(devices, node)? as i64));
            Column {
                requests,
                free: free.collect(),
            }
        };
        stated.iter().map(column).collect()
    }
}
