//! The planner on small clusters, written as API objects, with policies written as users write them.

mod consolidate;
mod crash_loops;
mod devices;
mod drain;
mod ending_nodes;
mod field_faults;
mod huge_requests;
mod late_replacements;
mod layouts;
mod make_room;
mod max_usage;
mod mid_run;
mod new_nodes;
mod other_schedulers;
mod packing;
mod pod_autoscalers;
mod problems;
mod properties;
mod protections;
mod real_usage;
mod resilient_layouts;
mod safeguards;
mod strategies;
mod summary;
mod surge;
mod tenant_settings;
mod unreadable;
mod unsuitable_nodes;
mod zones;

use serde_json::{Value, json};

use super::{Allowance, History, Plan, Request};
use crate::{
    api::{GoalOutcome, Policy, SkipReason},
    cluster::{Cluster, Usage},
    testing::{cluster, deployment, merged, node, now, pod},
};

struct Fixture {
    cluster: Cluster,
    policy: Policy,
    usage: Usage,
    history: History,
}

impl Fixture {
    fn new(objects: impl IntoIterator<Item = Vec<Value>>, policy: &str) -> Self {
        Self {
            cluster: cluster(objects.into_iter().flatten()),
            policy: serde_saphyr::from_str(policy).unwrap(),
            usage: Usage::default(),
            history: History::default(),
        }
    }

    fn request(&self) -> Request<'_> {
        let Self {
            cluster,
            policy,
            usage,
            history,
        } = self;
        Request {
            cluster,
            policy,
            namespaces: None,
            now: now(),
            usage,
            history,
            allowance: Allowance::UNLIMITED,
        }
    }

    fn plan(&self) -> Plan {
        super::plan(&self.request())
    }
}

fn plan(objects: impl IntoIterator<Item = Vec<Value>>, policy: &str) -> Plan {
    Fixture::new(objects, policy).plan()
}

/// Nodes of four cores.
fn nodes(names: &[&str]) -> Vec<Value> {
    names.iter().map(|name| node(name, 4000)).collect()
}

fn tainted(name: &str, key: &str) -> Vec<Value> {
    vec![merged(
        node(name, 4000),
        json!({"spec": {"taints": [{"key": key, "effect": "NoSchedule"}]}}),
    )]
}

/// A node of four cores with these labels.
fn labelled(name: &str, labels: Value) -> Vec<Value> {
    vec![merged(node(name, 4000), json!({"metadata": {"labels": labels}}))]
}

/// The single replicas `web-0` on n1 and `www-0` on n2, which may share a node.
fn two_singles(millicores: i64, patch: Value) -> Vec<Value> {
    let on = |app, node| deployment(app, &[node], millicores, patch.clone());
    [on("web", "n1"), on("www", "n2")].concat()
}

/// A pod that keeps its node in use, since nothing would replace it.
fn pinned(on: &str, millicores: i64) -> Vec<Value> {
    vec![pod(&format!("bare-{on}"), "bare", on, millicores)]
}

/// Each move as `from>to`, sorted.
fn routes(plan: &Plan) -> Vec<String> {
    let name = |node: &Option<crate::cluster::Sym>| node.as_ref().map_or("-".to_owned(), ToString::to_string);
    let mut routes: Vec<_> = plan
        .moves
        .iter()
        .map(|step| format!("{}>{}", name(&step.pod.node), name(&step.assumed)))
        .collect();
    routes.sort();
    routes
}

fn evicted(plan: &Plan) -> Vec<&str> {
    plan.moves.iter().map(|step| &*step.pod.name).collect()
}

/// The distinct reasons.
fn reasons(plan: &Plan) -> Vec<SkipReason> {
    let mut reasons: Vec<_> = plan.skips.iter().map(|skip| skip.refusal.reason).collect();
    reasons.sort();
    reasons.dedup();
    reasons
}

/// The first skipped pod's refusal, as `reason: message`. Empty if no pod is skipped.
fn first_skip(plan: &Plan) -> String {
    let refusal = plan.skips.first().map(|skip| &skip.refusal);
    refusal.map_or_else(String::new, |refusal| {
        format!("{}: {}", refusal.reason, refusal.message)
    })
}

/// A policy whose moves are directed surges. `rest` holds further fields.
fn directed(strategies: &str, rest: &str) -> String {
    format!("{{placement: {{surge: Always, steering: Nominate}}, strategies: [{strategies}], {rest}}}")
}

/// The subjects of the goals that the plan reaches.
fn planned_goals(plan: &Plan) -> Vec<&str> {
    let planned = plan.goals.iter().filter(|goal| goal.outcome == GoalOutcome::Planned);
    planned.map(|goal| &*goal.subject).collect()
}

/// Why a goal is skipped, as `reason: message`.
#[track_caller]
fn obstacle(plan: &Plan, subject: &str) -> String {
    let goal = plan.goals.iter().find(|goal| goal.subject == subject).expect("a goal");
    format!("{}: {}", goal.reason.as_deref().expect("an obstacle"), goal.message)
}
