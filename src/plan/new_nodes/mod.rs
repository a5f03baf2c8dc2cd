//! Makes a plan that may launch nodes, in two passes.
//!
//! The first pass adds to the cluster one template for each type and site, and has the optimiser choose among them. The
//! second adds only the chosen nodes, and plans the moves with every check, as if those nodes were there and empty.
//!
//! `catalog` lists the types and `sites` the places. `templates` combines them, within the `limits` that can be read.
//! `request` says how to ask for a chosen node.

mod catalog;
mod limits;
mod request;
mod sites;
mod templates;

use std::collections::BTreeMap;

use hashbrown::HashSet;

pub use self::templates::refused_type;
use self::templates::{Template, Templates};
use super::{
    Plan, Request,
    goals::{ChosenFleet, Place},
    rounds::choose_fleet,
    search::Planner,
    simulation::{ChosenLayout, Entry, EvictedPods, NewNodes, ProjectedCluster},
    steering::plan_with_steering,
};
use crate::{
    api::{GoalOutcome, NewNode},
    cluster::{Cluster, Sym},
};

pub fn plan(request: &Request<'_>) -> Plan {
    let Some(entry) = launching_entry(request) else {
        return plan_with_steering(&ProjectedCluster::new(request, EvictedPods::Gone));
    };
    let templates = Templates::new(request, &entry);
    let mut plan = match choose(request, &entry, &templates) {
        Some(fleet) => plan_with_fleet(request, &entry, &templates, &fleet),
        None => plan_with_steering(&ProjectedCluster::new(request, EvictedPods::Gone)),
    };
    if let Some(report) = plan.strategies.get_mut(entry.index) {
        (templates.notes.iter()).for_each(|note| report.message += &format!("; {note}"));
    }
    plan
}

/// A run asks for nodes once, by its first plan.
fn launching_entry<'r>(request: &Request<'r>) -> Option<Entry<'r>> {
    let (history, mut entries) = (request.history, request.policy.strategies.iter());
    let index = entries.position(|entry| entry.strategy.replace().is_some())?;
    let is_first = history.baseline.is_none() && history.goals.is_empty() && history.new_nodes.is_empty();
    (is_first && history.evictions.is_empty()).then(|| Entry::new(request, index))
}

fn with_nodes<'t>(cluster: &Cluster, nodes: impl Iterator<Item = (&'t Sym, &'t Template)>) -> Cluster {
    let mut cluster = cluster.clone();
    nodes.for_each(|(name, template)| template.add_to(&mut cluster, name));
    cluster
}

/// None if no type can be launched.
fn choose(request: &Request<'_>, entry: &Entry<'_>, templates: &Templates) -> Option<ChosenFleet> {
    templates.by_name.first_key_value()?;
    let cluster = &with_nodes(request.cluster, templates.by_name.iter());
    let mut projected = ProjectedCluster::new(&Request { cluster, ..*request }, EvictedPods::Gone);
    let offers = (templates.by_name.iter()).map(|(name, template)| (name.clone(), template.offer.clone()));
    projected.offer(NewNodes {
        entry: Some(entry.index),
        offers: offers.collect(),
        sites: templates.site_by_node.clone(),
        limits: templates.limits.clone(),
        layout: None,
    });
    choose_fleet(&mut Planner::new(&projected), entry.index)
}

fn plan_with_fleet(request: &Request<'_>, entry: &Entry<'_>, templates: &Templates, fleet: &ChosenFleet) -> Plan {
    let names = (1..).map(|number| Sym::from(format!("new-{number}").as_str()));
    let names = names.filter(|name| request.cluster.node(name).is_none());
    let chosen = fleet.to_launch.iter().filter_map(|name| templates.by_name.get(name));
    let chosen: Vec<(Sym, &Template)> = names.zip(chosen).collect();
    let name_of = |place: &Place| match place {
        Place::Existing(name) => Some(name.clone()),
        Place::New(index) => Some(chosen.get(*index)?.0.clone()),
    };
    let moves = fleet
        .moves
        .iter()
        .filter_map(|(pod, place)| Some((*pod, name_of(place)?)));

    let cluster = &with_nodes(request.cluster, chosen.iter().map(|(name, template)| (name, *template)));
    let mut projected = ProjectedCluster::new(&Request { cluster, ..*request }, EvictedPods::Gone);
    projected.offer(NewNodes {
        entry: Some(entry.index),
        offers: (chosen
            .iter()
            .map(|(name, template)| (name.clone(), template.offer.clone())))
        .collect(),
        layout: Some(ChosenLayout {
            moves: moves.collect(),
            emptied: fleet.emptied.clone(),
        }),
        ..NewNodes::default()
    });
    let mut plan = plan_with_steering(&projected);
    list_new_nodes(&mut plan, request, entry, &chosen);
    plan
}

/// A chosen node that gets no pod after all is not launched.
fn list_new_nodes(plan: &mut Plan, request: &Request<'_>, entry: &Entry<'_>, chosen: &[(Sym, &Template)]) {
    let mut arrivals = BTreeMap::<&Sym, Vec<_>>::new();
    for planned in &plan.moves {
        (planned.assumed.iter()).for_each(|node| arrivals.entry(node).or_default().push(&*planned.pod));
    }
    let describe = |(name, template): &(Sym, &Template)| {
        Some(request::describe(request, entry, name, template, arrivals.get(name)?))
    };
    let new_nodes: Vec<NewNode> = chosen.iter().filter_map(describe).collect();
    let unused = chosen
        .iter()
        .map(|(name, _)| name)
        .filter(|name| !arrivals.contains_key(name));
    let unused: HashSet<&str> = unused.map(|name| name.as_str()).collect();
    plan.nodes.retain(|node| !unused.contains(&*node.name));
    // A follow-up search takes a new node that has received pods for one in use.
    let is_new = |subject: &str| chosen.iter().any(|(name, _)| name == subject);
    (plan.goals).retain(|goal| goal.outcome != GoalOutcome::Skipped || !is_new(&goal.subject));
    if let Some(saving) = &mut plan.saving {
        saving.planned = saving.planned.less(new_nodes.iter());
    }
    plan.new_nodes = new_nodes;
}
