//! Finds the strategy entries that cannot work, so that neither a policy nor its runs look healthy then.

use crate::{
    api::{METRIC_RESOURCE, Problem, ProblemReason, PrometheusQuery, Strategy},
    cluster::{Node, Resource},
    lint,
    plan::{Request, new_nodes::refused_type, simulation::Entry},
};

/// The problems of all entries. Of `request.usage`, only the failures are read.
pub fn problems(request: &Request<'_>) -> Vec<Problem> {
    let entries = (0..request.policy.strategies.len()).map(|index| Entry::new(request, index));
    merge(entries.filter_map(|entry| problem_of(request, &entry)))
}

/// Lists a problem that several entries share once.
pub(super) fn merge(problems: impl Iterator<Item = Problem>) -> Vec<Problem> {
    let mut merged: Vec<Problem> = Vec::new();
    for problem in problems {
        match merged.iter_mut().find(|known| known.message == problem.message) {
            Some(known) => known.strategies.extend(problem.strategies),
            None => merged.push(problem),
        }
    }
    merged
}

/// The entry's first problem.
pub(super) fn problem_of(request: &Request<'_>, entry: &Entry<'_>) -> Option<Problem> {
    let mut lints = lint::of_entry(request.policy, entry.index).into_iter();
    let problem = (lints.find_map(|lint| Some(Problem::new(lint.problem?, lint.message))))
        .or_else(|| missing_priority_class(request, entry))
        .or_else(|| unavailable_usage(request, entry))
        .or_else(|| {
            Some(Problem::new(
                ProblemReason::InvalidNodeType,
                refused_type(request, entry)?,
            ))
        })
        .or_else(|| empty_scope(request, entry))
        .or_else(|| missing_from_nodes(request, entry))?;
    Some(Problem {
        strategies: vec![entry.label.to_owned()],
        ..problem
    })
}

fn missing_priority_class(request: &Request<'_>, entry: &Entry<'_>) -> Option<Problem> {
    let class = entry.protect.priority_threshold.as_ref()?.class_name.as_ref()?;
    request.cluster.priority_class(class).is_none().then(|| {
        let message = format!(
            "protect.priorityThreshold names the PriorityClass {class}, which does not exist, so every pod is protected"
        );
        Problem::new(ProblemReason::PriorityClassNotFound, message)
    })
}

fn unavailable_usage(request: &Request<'_>, entry: &Entry<'_>) -> Option<Problem> {
    let usage = request.usage;
    let failure_of = |query: &PrometheusQuery| usage.queries.get(&query.key())?.as_ref().err();
    if let Some(failure) = entry.strategy.peak_queries().into_iter().flatten().find_map(failure_of) {
        let message = format!("peakUsage could not be read, so no node is emptied: {failure}");
        return Some(Problem::new(ProblemReason::UsageUnavailable, message));
    }
    if let (Strategy::Consolidate(_), Some(Err(failure))) = (entry.strategy, &usage.prices) {
        let message = format!("pricesFrom could not be read, so only nodeCosts and estimates count: {failure}");
        return Some(Problem::new(ProblemReason::UsageUnavailable, message));
    }
    let failure = match &entry.strategy.usage_source()?.prometheus {
        None => usage.failure.as_ref()?,
        Some(query) => failure_of(query)?,
    };
    let message = format!("usage could not be read: {failure}; without metricsUtilization, requests would be used");
    Some(Problem::new(ProblemReason::UsageUnavailable, message))
}

/// A cluster or a namespace that is simply empty is no problem: only a selector can be wrong.
fn empty_scope(request: &Request<'_>, entry: &Entry<'_>) -> Option<Problem> {
    let (cluster, policy) = (request.cluster, request.policy);
    let scopes = [&policy.scope, &policy.strategies.get(entry.index)?.scope];
    let selects_namespaces = (scopes.iter())
        .any(|scope| !scope.namespaces.include.is_empty() || scope.namespace_selector != Default::default());
    let mut pods = (entry.namespaces.iter())
        .flat_map(|namespace| cluster.pods_in(namespace))
        .peekable();
    let (reason, message) = if entry.selects_nodes() && nodes_in_scope(request, entry).next().is_none() {
        (ProblemReason::NoNodeInScope, "scope.nodeSelector matches no node")
    } else if selects_namespaces && entry.namespaces.is_empty() {
        (
            ProblemReason::NoNamespaceInScope,
            "no namespace is in scope, by scope.namespaces and scope.namespaceSelector",
        )
    } else if pods.peek().is_some() && !pods.any(|pod| entry.covers(pod)) {
        (ProblemReason::NoPodInScope, "scope.podSelector matches no pod")
    } else {
        return None;
    };
    Some(Problem::new(reason, message))
}

fn missing_from_nodes(request: &Request<'_>, entry: &Entry<'_>) -> Option<Problem> {
    let nodes = || nodes_in_scope(request, entry);
    nodes().next()?;
    if let Strategy::RemoveDuplicates(args) = entry.strategy {
        let key = args.topology_key.as_ref()?;
        let message = || format!("no node in scope has the label {key}, which topologyKey names");
        let is_missing = nodes().all(|node| node.labels.named(key).is_none());
        return is_missing.then(|| Problem::new(ProblemReason::NoTopologyLabel, message()));
    }
    // A limit on a resource that no node has does no harm, whereas a threshold is meant to select nodes.
    let (field, percents) = entry
        .strategy
        .percentages()
        .filter(|_| !matches!(entry.strategy, Strategy::Consolidate(_)))?;
    let is_offered = |name: &str| {
        let resource = Resource::from(name);
        name == METRIC_RESOURCE || nodes().any(|node| node.allocatable.get(&resource) > 0)
    };
    let missing = percents.keys().find(|name| !is_offered(name))?;
    let message = format!("no node offers {missing}, which {field} names");
    Some(Problem::new(ProblemReason::ResourceNotOffered, message))
}

/// Ready or not.
fn nodes_in_scope<'a>(request: &Request<'a>, entry: &'a Entry<'_>) -> impl Iterator<Item = &'a Node> {
    let nodes = request.cluster.nodes().iter().map(|state| -> &Node { &state.node });
    nodes.filter(|node| entry.covers_node(Some(node)))
}
