//! The workloads that request far more than they use, and the nodes that smaller requests would free.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::{
    api::{Consolidate, Placement, Policy, SavingFigures, Steering, Strategy, Surge},
    cluster::{Cluster, Demand, Object, Owner, Pod, Resource, Shared, Spec, Workload},
    plan::{self, Request},
};

/// A request is far too large if it is at least this many times the usage of the workload's busiest pod.
const FAR_MORE: i64 = 3;
/// The request that is tried in its place, since one sample says little about peaks.
const HEADROOM: i64 = 2;
/// Requests are rounded up to these, in millicores and bytes.
const STEPS: [i64; 2] = [50, 64 << 20];
/// What a core and a byte weigh in the order of the workloads: roughly their prices.
const WEIGHTS: [f64; 2] = [1e-3, 0.125 / (1 << 30) as f64];

/// CPU is in millicores, and memory in bytes.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Waste {
    /// By resource, for all pods that have figures.
    pub requested: BTreeMap<String, i64>,
    pub used: BTreeMap<String, i64>,
    /// Ready pods, as namespace/name. Any of them may be busier than the pods that were measured.
    pub pods_without_usage: Vec<String>,
    /// The most wasteful first.
    pub workloads: Vec<OversizedWorkload>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub effect: Option<WasteEffect>,
}

#[derive(Debug, Serialize)]
pub struct OversizedWorkload {
    /// As namespace/Kind/name.
    pub workload: String,
    pub pods: usize,
    /// Only those of which it requests far too much.
    pub resources: BTreeMap<String, OversizedRequest>,
    #[serde(skip)]
    id: Workload,
}

/// For one pod.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct OversizedRequest {
    pub requested: i64,
    /// By the busiest pod.
    pub used: i64,
    pub suggested: i64,
}

/// What `consolidate` would give back.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct WasteEffect {
    pub with_present_requests: SavingFigures,
    pub with_suggested_requests: SavingFigures,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub currency: Option<String>,
}

/// None without figures for pods.
pub fn waste(request: &Request<'_>) -> Option<Waste> {
    let (cluster, mut totals) = (request.cluster, [[0_i64; 2]; 2]);
    let mut by_workload = BTreeMap::<Workload, Vec<[[i64; 2]; 2]>>::new();
    let mut pods_without_usage = Vec::new();
    for pod in cluster.pods().filter(|pod| pod.is_ready()) {
        let Some(used) = (request.usage.of_pod(pod)).and_then(|sample| sample.trusted_amounts(request.now)) else {
            pods_without_usage.push(pod.key());
            continue;
        };
        let figures = [
            Resource::MEASURED.map(|resource| pod.allocated.requests.get(&resource)),
            used,
        ];
        let sums = totals.as_flattened_mut().iter_mut().zip(figures.as_flattened());
        sums.for_each(|(sum, amount)| *sum = sum.saturating_add(*amount));
        // A Job's usage comes and goes.
        if let Some(workload) = cluster.workload_of(pod).filter(|_| pod.job_name().is_none()) {
            by_workload.entry(workload).or_default().push(figures);
        }
    }
    pods_without_usage.sort();
    let mut workloads = Vec::from_iter(by_workload.into_iter().filter_map(oversized));
    workloads.sort_by(|a, b| b.weight().total_cmp(&a.weight()));
    let [requested, used] = totals.map(|amounts| {
        Resource::MEASURED
            .iter()
            .map(Resource::to_string)
            .zip(amounts)
            .collect()
    });
    (totals[1] != [0; 2]).then_some(Waste {
        requested,
        used,
        pods_without_usage,
        workloads,
        effect: None,
    })
}

/// Each pod has its requests, and then its usage.
fn oversized((id, pods): (Workload, Vec<[[i64; 2]; 2]>)) -> Option<OversizedWorkload> {
    let of_resource = |i: usize| {
        let requested = pods.iter().map(|[requested, _]| requested[i]).min()?;
        let used = pods.iter().map(|[_, used]| used[i]).max()?;
        let suggested = (used.saturating_mul(HEADROOM).max(1) as u64).next_multiple_of(STEPS[i] as u64);
        let suggested = i64::try_from(suggested).ok()?;
        let is_oversized = requested >= used.saturating_mul(FAR_MORE) && requested - suggested >= STEPS[i];
        is_oversized.then(|| {
            (
                Resource::MEASURED[i].to_string(),
                OversizedRequest {
                    requested,
                    used,
                    suggested,
                },
            )
        })
    };
    let resources = BTreeMap::from_iter((0..Resource::MEASURED.len()).filter_map(of_resource));
    (!resources.is_empty()).then(|| OversizedWorkload {
        workload: format!("{}/{id}", id.namespace),
        pods: pods.len(),
        resources,
        id,
    })
}

impl OversizedWorkload {
    fn weight(&self) -> f64 {
        let excess = |(resource, weight): (&Resource, f64)| {
            let request = self.resources.get(resource.name())?;
            Some((request.requested - request.suggested) as f64 * weight)
        };
        Resource::MEASURED.iter().zip(WEIGHTS).filter_map(excess).sum::<f64>() * self.pods as f64
    }

    fn resized(&self, demand: &Demand) -> Shared<Demand> {
        let mut demand = Demand {
            by_sums: None,
            ..demand.clone()
        };
        for (i, resource) in Resource::MEASURED.iter().enumerate() {
            if let Some(request) = self.resources.get(resource.name()) {
                demand.requests.set(resource, request.suggested);
                for scored in [
                    &mut demand.padded,
                    &mut demand.padded_incoming,
                    &mut demand.padded_without_sidecars,
                ] {
                    scored[i] = request.suggested;
                }
            }
        }
        Shared::new(demand)
    }

    /// A replacement gets the larger of its pod's and its template's requests, so both change.
    fn apply_to(&self, original: &Cluster, cluster: &mut Cluster) {
        for pod in original.pods_of(&self.id).filter(|pod| pod.is_active()) {
            let demand = self.resized(&pod.allocated);
            if let Some(owner) = original.controller_of(pod) {
                let template_demand = self.resized(&owner.template_demand);
                cluster.insert(Object::Owner(
                    pod.namespace.clone(),
                    Owner {
                        template_demand,
                        ..owner.clone()
                    },
                ));
            }
            cluster.insert(Object::Pod(Pod {
                allocated: demand.clone(),
                spec: Shared::new(Spec {
                    demand,
                    ..Spec::clone(&pod.spec)
                }),
                ..Pod::clone(pod)
            }));
        }
    }
}

/// Plans the policy's `consolidate`, or else one with the defaults, with the present requests and with the suggested.
pub fn effect_of_smaller_requests(request: &Request<'_>, workloads: &[OversizedWorkload]) -> WasteEffect {
    let mut policy: Policy = request.policy.clone();
    (policy.strategies).retain(|entry| matches!(entry.strategy, Strategy::Consolidate(_)));
    if policy.strategies.is_empty() {
        policy
            .strategies
            .push(Strategy::Consolidate(Consolidate::default()).into());
        policy.placement = Placement {
            surge: Some(Surge::Always),
            steering: Some(Steering::Nominate),
            ..policy.placement
        };
    }
    let mut smaller = request.cluster.clone();
    workloads
        .iter()
        .for_each(|workload| workload.apply_to(request.cluster, &mut smaller));
    let [with_present_requests, with_suggested_requests] = [request.cluster, &smaller].map(|cluster| {
        let plan = plan::plan(&Request {
            cluster,
            policy: &policy,
            ..*request
        });
        plan.saving.unwrap_or_default().planned
    });
    WasteEffect {
        with_present_requests,
        with_suggested_requests,
        currency: policy.currency().map(str::to_owned),
    }
}
