//! What each pod really uses, and so what a node would use after some moves.
//!
//! A node's figure lags behind its pods by up to a minute. So a node's usage is taken to be the sum of its pods', plus
//! the part of its figure that no pod accounts for. That stays right while pods come and go.

use std::{cell::OnceCell, sync::Arc};

use chrono::{DateTime, TimeDelta, Utc};
use hashbrown::HashMap;

use super::{ProjectedCluster, Route};
use crate::{
    cluster::{NodeId, Pod, Resource, Sym},
    plan::Request,
    scheduler::{Cache, Scheduler},
};

/// What the scheduler counts for a missing request when it scores nodes: 100m and 200Mi.
const MISSING_REQUEST: Amounts = [100, 200 << 20];
/// No node has this much, and the sum for a whole cluster still fits into 64 bits.
const MAX_AMOUNT: i64 = 1 << 44;
/// A query gives cores and bytes.
const PER_QUERY_UNIT: [f64; 2] = [1000.0, 1.0];
/// How long a pod may have run, or been gone, without its node's figure showing that.
const LAG: TimeDelta = TimeDelta::seconds(90);

/// Millicores and bytes.
pub type Amounts = [i64; 2];

pub struct RealUsage<'c> {
    projected: &'c ProjectedCluster<'c>,
    /// For CPU and for memory, by namespace/workload.
    peaks: [Option<&'c HashMap<Sym, f64>>; 2],
    /// By namespace and name of a replacement, what the pod that it replaces used.
    inherited: OnceCell<HashMap<(&'c Sym, String), Amounts>>,
    unaccounted: Cache<NodeId, Option<Unaccounted>>,
    loads: Cache<NodeId, NodeLoad>,
}

/// The part of a node's figure that the figures of its pods do not account for.
struct Unaccounted {
    amounts: Amounts,
    /// The pods that started before this are in the node's figure.
    shows_until: DateTime<Utc>,
    /// The summed requests of those that have no figure of their own. They share `amounts` in proportion. If there
    /// are none, it is the system's.
    shared_among: Amounts,
}

#[derive(Clone, Copy)]
pub struct NodeLoad {
    pub amounts: Amounts,
    /// False if it rests on requests alone.
    pub is_measured: bool,
}

fn add(a: Amounts, b: Amounts) -> Amounts {
    [0, 1].map(|i| a[i].saturating_add(b[i]))
}

fn larger(a: Amounts, b: Amounts) -> Amounts {
    [0, 1].map(|i| a[i].max(b[i]))
}

/// A pod that could move never counts as free.
fn requests_of(pod: &Pod) -> Amounts {
    [0, 1].map(|i| match pod.allocated.requests.get(&Resource::MEASURED[i]) {
        0 if !pod.belongs_to_node() => MISSING_REQUEST[i],
        requested => requested,
    })
}

impl<'c> RealUsage<'c> {
    pub fn new(projected: &'c ProjectedCluster<'c>) -> Self {
        let Request { policy, usage, .. } = projected.request;
        let peaks = [0, 1].map(|i| {
            let query = (policy.strategies.iter()).find_map(|entry| entry.strategy.peak_queries()[i])?;
            usage.queries.get(&query.key())?.as_ref().ok()
        });
        Self {
            projected,
            peaks,
            inherited: OnceCell::new(),
            unaccounted: Cache::default(),
            loads: Cache::default(),
        }
    }

    /// The node's own figure: the higher of the latest and the moving average.
    pub fn figure_of(&self, node: NodeId) -> Option<Amounts> {
        let Request { usage, now, .. } = self.projected.request;
        let name = &self.projected.cluster.nodes()[node].node.name;
        let latest = usage.nodes.get(name)?.trusted_amounts(now)?;
        let average = usage.averages.get(name).and_then(|sample| sample.trusted_amounts(now));
        Some(larger(latest, average.unwrap_or_default()).map(|amount| amount.min(MAX_AMOUNT)))
    }

    /// What the pod adds to a node: the higher of its present usage and its workload's peak.
    pub fn of_pod(&self, pod: &Pod) -> Amounts {
        let present = self.measured(pod).or_else(|| self.share_of_node(pod));
        let (present, requests) = (present.unwrap_or_else(|| requests_of(pod)), requests_of(pod));
        [0, 1].map(|i| {
            let Some(peaks) = self.peaks[i] else { return present[i] };
            let workload = self.projected.cluster.workload_of(pod);
            let name = workload.as_ref().map_or(&*pod.name, |workload| workload.name.as_str());
            let peak = peaks.get(&Sym::from(format!("{}/{name}", pod.namespace).as_str()));
            // A workload that the query does not know may be at its quietest now.
            present[i].max(peak.map_or(requests[i], |peak| ((peak * PER_QUERY_UNIT[i]) as i64).min(MAX_AMOUNT)))
        })
    }

    /// With the pods that the scheduler's model has on the node.
    pub fn of_node(&self, scheduler: &Scheduler<'c>, node: NodeId) -> NodeLoad {
        *self.loads.get(node, || {
            let unaccounted = self.unaccounted_on(node);
            let system = Option::as_ref(&unaccounted).filter(|rest| rest.shared_among == [0; 2]);
            let amounts = scheduler.pods_on(node).map(|pod| self.of_pod(pod));
            let mut residents = self.projected.cluster.nodes()[node].pods.iter();
            NodeLoad {
                amounts: amounts.fold(system.map_or([0; 2], |rest| rest.amounts), add),
                is_measured: unaccounted.is_some()
                    || self.peaks.iter().any(Option::is_some)
                    || residents.any(|pod| self.sample_of(pod).is_some()),
            }
        })
    }

    pub fn pod_moved(&mut self, route: Route) {
        [route.from, route.to]
            .iter()
            .flatten()
            .for_each(|node| self.loads.forget(node));
    }

    pub fn sample_of(&self, pod: &Pod) -> Option<Amounts> {
        let Request { usage, now, .. } = self.projected.request;
        Some((usage.of_pod(pod)?.trusted_amounts(now)?).map(|amount| amount.min(MAX_AMOUNT)))
    }

    /// A replacement has no figure at first, and then one from before it has warmed up.
    fn measured(&self, pod: &Pod) -> Option<Amounts> {
        let inherited = self.inherited.get_or_init(|| {
            let evictions = self.projected.request.history.evictions.iter();
            let of_eviction = evictions.filter_map(|made| {
                let name = (made.replacement.as_deref()).map_or_else(|| Pod::twin_name(&made.pod), str::to_owned);
                Some((
                    (&made.namespace, name),
                    made.measured?.trusted_amounts(made.evicted_at)?,
                ))
            });
            of_eviction.collect()
        });
        let of_old_pod = (!inherited.is_empty()).then(|| inherited.get(&(&pod.namespace, pod.name.to_string())));
        let of_old_pod = of_old_pod
            .flatten()
            .map(|amounts| amounts.map(|amount| amount.min(MAX_AMOUNT)));
        self.sample_of(pod).into_iter().chain(of_old_pod).reduce(larger)
    }

    /// For a pod without a figure, its part of its node's. None if that does not show the pod.
    fn share_of_node(&self, pod: &Pod) -> Option<Amounts> {
        let unaccounted = self.unaccounted_on(self.projected.cluster.node_id(pod.node.as_ref()?)?);
        let rest = Option::as_ref(&unaccounted)?;
        if !pod.keeps_node_in_use() {
            return Some([0; 2]);
        }
        let requests = requests_of(pod);
        let share =
            |i: usize| (rest.amounts[i] as f64 * requests[i] as f64 / rest.shared_among[i].max(1) as f64) as i64;
        is_shown(pod, rest.shows_until).then(|| [0, 1].map(share))
    }

    fn unaccounted_on(&self, node: NodeId) -> std::rc::Rc<Option<Unaccounted>> {
        self.unaccounted.get(node, || {
            let Request {
                cluster,
                usage,
                history,
                ..
            } = self.projected.request;
            let (figure, state) = (self.figure_of(node)?, &cluster.nodes()[node]);
            let shows_until = usage.nodes.get(&state.node.name)?.taken?.checked_sub_signed(LAG)?;
            let just_left = history.evictions.iter().filter(|made| {
                made.from.as_ref() == Some(&state.node.name)
                    && made.finished_at.is_none_or(|finished| finished > shows_until)
                    && !state
                        .pods
                        .iter()
                        .any(|pod| pod.namespace == made.namespace && pod.name == made.pod)
            });
            let of_left = just_left.filter_map(|made| made.measured?.trusted_amounts(made.evicted_at));
            let accounted = (state.pods.iter().filter_map(|pod| self.sample_of(pod)))
                .chain(of_left)
                .fold([0; 2], add);
            let has_share =
                |pod: &&Arc<Pod>| pod.keeps_node_in_use() && is_shown(pod, shows_until) && self.measured(pod).is_none();
            let sharing = self.projected.cluster.nodes()[node].pods.iter().filter(has_share);
            Some(Unaccounted {
                amounts: [0, 1].map(|i| figure[i].saturating_sub(accounted[i]).max(0)),
                shows_until,
                shared_among: sharing.map(|pod| requests_of(pod)).fold([0; 2], add),
            })
        })
    }
}

/// A pod that only the plan assumes has no UID.
fn is_shown(pod: &Pod, shows_until: DateTime<Utc>) -> bool {
    !pod.uid.is_empty() && pod.started.or(pod.created).is_none_or(|started| started <= shows_until)
}
