//! Estimates the money that each protection and each safeguard costs, and says what would lift it.

use std::collections::BTreeMap;

use hashbrown::HashMap;

use super::what_if::WhatIf;
use crate::{
    api::{ProtectionCost, SafeguardCost, SavingFigures, SkipReason, WorkloadCost},
    cluster::NodeId,
    optimizer::{Objective, PodIndex, Solution},
    plan::{goals::planned::ForgoneSavings, strategies::GoalTarget},
};

const NAMED_WORKLOADS: usize = 5;

/// By node, its cost for an hour.
struct Prices(HashMap<NodeId, f64>);

impl Prices {
    fn of(&self, node: NodeId) -> f64 {
        self.0.get(&node).copied().unwrap_or(0.0)
    }

    /// How many more nodes `after` gives back, and how much more it saves.
    fn gain(&self, before: &Solution, after: &Solution) -> SavingFigures {
        let saving = |solution: &Solution| {
            let emptied = solution.goals.iter().filter_map(|goal| match goal {
                Objective::EmptyNode(node) => Some((1, self.of(*node))),
                Objective::Schedule(_) => None,
            });
            let changes = emptied.chain(solution.opened.iter().map(|node| (-1, -self.of(*node))));
            changes.fold((0_i32, 0.0), |sums, (nodes, cost)| (sums.0 + nodes, sums.1 + cost))
        };
        let (before, after) = (saving(before), saving(after));
        SavingFigures::new((after.0 - before.0).max(0) as u32, (after.1 - before.1).max(0.0))
    }
}

fn is_gain(saving: &SavingFigures) -> bool {
    saving.per_hour.0 > 0.0
}

pub fn forgone_savings(what_if: &WhatIf<'_, '_>) -> ForgoneSavings {
    let (stated, goals) = (what_if.stated, what_if.goals);
    if stated.protections.is_empty() && stated.safeguards.is_empty() {
        return ForgoneSavings::default();
    }
    let in_use = goals.wanted.iter().filter_map(|goal| match goal.target {
        GoalTarget::Node(node) => Some((node, goal.per_hour?.0)),
        GoalTarget::Pod(_) => None,
    });
    let empty = goals.empty_nodes.iter().map(|empty| (empty.node, empty.per_hour.0));
    let prices = Prices(in_use.chain(empty).collect());
    // What a further search finds with nothing lifted is nobody's cost.
    let start = what_if.unprotecting(what_if.found, &[]);
    let safeguards = stated.safeguards.iter().map(|safeguard| SafeguardCost {
        field: safeguard.to_string(),
        keeps: safeguard.keeps().to_owned(),
        saving: prices.gain(&start, &what_if.without(&start, *safeguard)),
    });
    let mut safeguards: Vec<_> = safeguards.filter(|cost| is_gain(&cost.saving)).collect();
    safeguards.sort_by(|a, b| b.saving.per_hour.0.total_cmp(&a.saving.per_hour.0));
    ForgoneSavings {
        protections: rank_protections(what_if, &prices, start),
        safeguards,
    }
}

/// Lifts the protection that gains most, again and again. One node often has pods with several, so one that gains
/// nothing by itself is listed if a later one counts on it.
fn rank_protections(what_if: &WhatIf<'_, '_>, prices: &Prices, mut layout: Solution) -> Vec<ProtectionCost> {
    let (mut remaining, mut lifted, mut steps) = (what_if.protections(), Vec::new(), Vec::new());
    loop {
        let attempts = remaining.iter().enumerate().map(|(place, (_, pods))| {
            let solution = what_if.unprotecting(&layout, &[&lifted[..], pods].concat());
            let is_used = moved(&solution, pods).next().is_some();
            (
                place,
                if is_used {
                    prices.gain(&layout, &solution)
                } else {
                    SavingFigures::default()
                },
                solution,
            )
        });
        let best = attempts.reduce(|best, other| {
            if other.1.per_hour > best.1.per_hour {
                other
            } else {
                best
            }
        });
        let Some((place, saving, solution)) = best else { break };
        let (reason, pods) = remaining.remove(place);
        lifted.extend(&pods);
        layout = solution;
        steps.push((reason, pods, saving, is_gain(&saving).then(|| layout.clone())));
    }
    steps.truncate(
        steps
            .iter()
            .rposition(|(_, _, saving, _)| is_gain(saving))
            .map_or(0, |last| last + 1),
    );
    let costs = steps.iter().map(|(reason, pods, saving, solution)| {
        let moved: Vec<PodIndex> = moved(solution.as_ref().unwrap_or(&layout), pods).collect();
        ProtectionCost {
            reason: reason.to_string(),
            pods: moved.len() as u32,
            saving: *saving,
            lifted_by: way_out(*reason).to_owned(),
            workloads: rank_workloads(what_if, prices, &moved, saving),
        }
    });
    costs.filter(|cost| cost.pods > 0).collect()
}

/// `pods` is sorted.
fn moved(solution: &Solution, pods: &[PodIndex]) -> impl Iterator<Item = PodIndex> {
    (solution.assignments.iter().map(|(pod, _)| *pod)).filter(|pod| pods.binary_search(pod).is_ok())
}

/// The pods that hold a node share its cost, and the saving is divided in proportion.
fn rank_workloads(
    what_if: &WhatIf<'_, '_>,
    prices: &Prices,
    pods: &[PodIndex],
    saving: &SavingFigures,
) -> Vec<WorkloadCost> {
    let (stated, cluster) = (what_if.stated, &what_if.planner.sim.projected.cluster);
    let mut by_node = BTreeMap::<NodeId, Vec<PodIndex>>::new();
    for &pod in pods {
        (stated.problem.pods[pod].source.iter()).for_each(|node| by_node.entry(*node).or_default().push(pod));
    }
    let total: f64 = by_node.keys().map(|node| prices.of(*node)).sum();
    let mut shares = BTreeMap::<String, (f64, PodIndex)>::new();
    for (node, holders) in &by_node {
        for &index in holders {
            let pod = stated.pods[index];
            let name = (cluster.workload_of(pod)).map_or_else(|| pod.key(), |own| format!("{}/{own}", own.namespace));
            shares.entry(name).or_insert((0.0, index)).0 += prices.of(*node) / holders.len() as f64;
        }
    }
    let mut ranked = Vec::from_iter(shares);
    ranked.sort_by(|a, b| b.1.0.total_cmp(&a.1.0));
    let named = ranked.into_iter().take(NAMED_WORKLOADS);
    let costs = named.map(|(workload, (share, pod))| WorkloadCost {
        workload,
        per_month: SavingFigures::new(0, saving.per_hour.0 * share / total.max(f64::MIN_POSITIVE)).per_month,
        message: stated.protections[&pod].message.to_string(),
    });
    costs.collect()
}

/// The field or annotation that lets pods move which are protected for this reason.
fn way_out(reason: SkipReason) -> &'static str {
    use SkipReason::*;
    match reason {
        OptedOut => "removing the pod's annotation, or protect.doNotDisrupt: false",
        Frozen => "waiting for the freeze to end, or protect.maxFreeze",
        OutsideWindow => "a run within the workload's window, or protect.maxWindowWait",
        SurgeOnly => "placement.surge, or protect.surgeOnly: false",
        UnreadableAnnotation => "correcting the annotation",
        Priority => "protect.systemCriticalPodsInSurge: false, or protect.priorityThreshold",
        NoController => "the pod annotation descheduler.alpha.kubernetes.io/evict, which deletes the pod for good",
        UnmovableOwner => "protect.movableOwners",
        LocalStorage => {
            "protect.scratchVolumes, or the pod annotation cluster-autoscaler.kubernetes.io/safe-to-evict: \"true\""
        }
        PersistentVolumeClaim => "protect.pvcs: false",
        ResourceClaims => "protect.resourceClaims: false",
        ResizedInPlace => "protect.resizedPods: false",
        WouldFailJob => "protect.lastJobAttempt: false",
        NoPdb => "protect.podsWithoutPdb: false",
        TooFewReplicas => "protect.minReplicas",
        TooYoung => "protect.minPodAge",
        LastReadyReplica => {
            "a second replica, placement.surge, or protect.lastReadyReplica: false, which means downtime"
        }
        UnsettledWorkload => "waiting for the workload to settle, or protect.unsettledWorkloads: false",
        DisruptionBudget | MultiplePdbs => "one PodDisruptionBudget that allows a disruption",
        UnknownScheduler => "placement.schedulers",
        Cooldown | BackingOff | OtherRunInProgress | EvictionInProgress | WorkloadUnavailable => {
            "waiting for a later run"
        }
        _ => "",
    }
}
