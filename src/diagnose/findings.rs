//! A policy's `reports`: the diagnoses in brief, for a run's status.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use hashbrown::HashMap;

use super::{
    DEFAULT_THRESHOLD, explain_node, load,
    pending::PendingAnalyzer,
    scale_down::Utilization,
    words::{count, may_name},
};
use crate::{
    api::{Finding, Policy, Report},
    cluster::{Cluster, Pod, Usage},
    plan::{Allowance, History, Request},
    scheduler::IncomingPod,
};

/// Each report lists this many findings, and then one that says what is left out.
const MAX_FINDINGS: usize = 25;

/// What the policy's reports find. With `namespaces`, no pod elsewhere is named. `usage` may be empty.
pub fn findings(
    cluster: &Cluster,
    policy: &Policy,
    namespaces: Option<&[String]>,
    now: DateTime<Utc>,
    usage: &Usage,
) -> Vec<Finding> {
    let history = &History::default();
    let request = &Request {
        cluster,
        policy,
        namespaces,
        now,
        usage,
        history,
        allowance: Allowance::UNLIMITED,
    };
    let mut reports = policy.reports.clone();
    reports.sort();
    reports.dedup();
    let mut all = Vec::new();
    for report in reports {
        let mut list = FindingList {
            report,
            findings: Vec::new(),
        };
        let left_out = match report {
            Report::PendingPods => pending_pods(request, &mut list),
            Report::ScaleDownBlockers => scale_down_blockers(request, &mut list),
            Report::Overcommit => overcommit(request, &mut list),
        };
        if let Some((what, command)) = left_out {
            list.push(
                "",
                "Truncated",
                format!("left out: {what}"),
                Some(format!("see `reseat {command}`")),
            );
        }
        all.append(&mut list.findings);
    }
    all
}

struct FindingList {
    report: Report,
    findings: Vec<Finding>,
}

/// What a report left out, and the command that shows it.
type LeftOut = Option<(String, &'static str)>;

impl FindingList {
    fn is_full(&self) -> bool {
        self.findings.len() >= MAX_FINDINGS
    }

    fn push(&mut self, subject: &str, reason: &str, message: String, fix: Option<String>) {
        let (report, subject, reason) = (self.report.to_string(), subject.to_owned(), reason.to_owned());
        self.findings.push(Finding {
            report,
            subject,
            reason,
            message,
            fix,
        });
    }
}

fn pending_pods(request: &Request<'_>, list: &mut FindingList) -> LeftOut {
    let waits = |pod: &&Arc<Pod>| pod.is_active() && pod.spec.gates.is_empty() && may_name(request.namespaces, pod);
    let mut pods: Vec<&Arc<Pod>> = request.cluster.unbound_pods().filter(waits).collect();
    pods.sort_by_key(|pod| pod.order());
    // Replicas share one finding, so that a large workload does not crowd the others out.
    let (mut groups, mut places) = (Vec::<(&Arc<Pod>, usize)>::new(), HashMap::new());
    for pod in pods {
        let place = *places
            .entry((&pod.namespace, &pod.spec, &pod.labels, &pod.volumes))
            .or_insert(groups.len());
        match groups.get_mut(place) {
            Some((_, alike)) => *alike += 1,
            None => groups.push((pod, 1)),
        }
    }
    let (analyzer, mut left_out) = (PendingAnalyzer::new(request), 0);
    for (pod, alike) in groups {
        let arrival = IncomingPod::pending(pod);
        let fits = !analyzer.scheduler.feasible(&arrival).is_clear();
        let factor = super::pod::unmodelled_factors(&analyzer, pod).into_iter().next();
        let others = if alike > 1 {
            format!(" The same applies to {}.", count(alike - 1, "other pod"))
        } else {
            String::new()
        };
        match factor {
            // It fits, and the scheduler has just not placed it yet.
            None if fits => {}
            _ if list.is_full() => left_out += alike,
            Some(factor) if fits => list.push(&pod.key(), "NotJudged", factor + &others, None),
            _ => {
                let found = analyzer.analyze(pod);
                let causes: Vec<&str> = found
                    .obstacles
                    .iter()
                    .take(3)
                    .map(|obstacle| &*obstacle.message)
                    .collect();
                let causes: String = causes.iter().map(|cause| format!(" It {cause}.")).collect();
                let message = format!(
                    "{}{causes} {}{others}",
                    analyzer.scheduler.failure_message(&arrival),
                    found.more_nodes.message
                );
                let reason = found.obstacles.first().map_or("NoNodes", |obstacle| &obstacle.reason);
                list.push(
                    &pod.key(),
                    reason,
                    message,
                    found.remedies.into_iter().next().map(|remedy| remedy.summary),
                );
            }
        }
    }
    (left_out > 0).then(|| (count(left_out, "more Pending pod"), "explain pod"))
}

/// Only idle nodes are looked at, the idlest first: a busy one is not expected to go.
fn scale_down_blockers(request: &Request<'_>, list: &mut FindingList) -> LeftOut {
    let nodes = request.cluster.nodes().iter().filter(|state| !state.node.is_draining());
    let mut idle: Vec<_> = nodes
        .map(|state| (Utilization::of(state, request.now, DEFAULT_THRESHOLD), state))
        .collect();
    idle.retain(|(utilization, _)| !utilization.above_threshold);
    idle.sort_by_key(|(utilization, _)| utilization.percent);
    let (mut examined, mut left_out) = (0, 0);
    // Each node takes a simulation of its own, so their number is capped even if nothing is found.
    for (utilization, state) in idle.iter().take(2 * MAX_FINDINGS) {
        if list.is_full() {
            break;
        }
        examined += 1;
        let node = explain_node(request, state, DEFAULT_THRESHOLD);
        let verdict = if node.managed_by_karpenter {
            node.karpenter
        } else {
            node.cluster_autoscaler
        };
        let certain = verdict.blockers.into_iter().map(|blocker| (blocker, "is"));
        for (blocker, verb) in certain.chain(verdict.caveats.into_iter().map(|caveat| (caveat, "may be"))) {
            let summary = format!(
                "its pods request {}% of its {}, and its removal {verb} blocked",
                utilization.percent, utilization.resource
            );
            let blocking_pod = blocker
                .pod
                .as_deref()
                .and_then(|key| state.pods.iter().find(|pod| pod.key() == key));
            let (message, fix) = match blocking_pod {
                _ if list.is_full() => {
                    left_out += 1;
                    continue;
                }
                Some(pod) if !may_name(request.namespaces, pod) => {
                    (format!("{summary} by a pod of another namespace"), None)
                }
                Some(pod) => (
                    format!("{summary} by {}: {}", pod.key(), blocker.message),
                    Some(blocker.fix),
                ),
                None => (format!("{summary}: {}", blocker.message), Some(blocker.fix)),
            };
            list.push(&node.node, blocker.reason, message, fix);
        }
    }
    let parts = [(left_out, "more blocker"), (idle.len() - examined, "more idle node")];
    let parts: Vec<String> = parts
        .iter()
        .filter(|(number, _)| *number > 0)
        .map(|(number, noun)| count(*number, noun))
        .collect();
    (!parts.is_empty()).then(|| (parts.join(" and "), "explain node"))
}

fn overcommit(request: &Request<'_>, list: &mut FindingList) -> LeftOut {
    let mut nodes = load::node_loads(request);
    // Memory comes first, since running out of it kills.
    nodes.sort_by_key(|node| std::cmp::Reverse(node.resources.get("memory").map(|memory| memory.limits.percent)));
    let flags = (nodes.iter()).flat_map(|node| node.flags.iter().map(move |flag| (node, flag)));
    let notes = (nodes.iter()).flat_map(|node| node.notes.iter().map(move |note| (node, note)));
    let mut flags = flags.chain(notes);
    for (node, flag) in flags.by_ref().take(MAX_FINDINGS) {
        list.push(&node.name, flag.reason, flag.message.clone(), Some(flag.fix.to_owned()));
    }
    Some(flags.count())
        .filter(|rest| *rest > 0)
        .map(|rest| (count(rest, "more finding"), "nodes"))
}
