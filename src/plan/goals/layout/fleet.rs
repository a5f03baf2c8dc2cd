//! Has the optimiser choose among the templates, and carries its layout over to the problem that has the chosen nodes.

use hashbrown::HashMap;

use super::problem::StatedProblem;
use crate::{
    cluster::{PodId, Sym},
    optimizer::{self, Objective, Solution},
    plan::{
        goals::add::GoalPlanner,
        simulation::{ChosenLayout, Simulation},
        strategies::WantedGoals,
    },
};

pub struct ChosenFleet {
    /// The name of each new node's template.
    pub to_launch: Vec<Sym>,
    pub moves: Vec<(PodId, Place)>,
    pub emptied: Vec<Sym>,
}

pub enum Place {
    Existing(Sym),
    /// By its index in `to_launch`.
    New(usize),
}

impl GoalPlanner<'_, '_> {
    pub fn choose_fleet(&mut self) -> Option<ChosenFleet> {
        self.without_own_holds(|this| {
            let strategy = this.planner.strategies[this.id].strategy.goals()?;
            let WantedGoals::Layout(mut goals) = strategy.wanted_goals(&this.planner.sim) else {
                return None;
            };
            this.rule_out_goals(&mut goals, &HashMap::new());
            let stated = StatedProblem::new(this.planner, this.id, &goals, &this.entry.protect);
            let fleet = optimizer::choose_fleet(&stated.problem, &stated.veto(this.planner, this.id, &goals));
            Some(name_fleet(&this.planner.sim, &stated, fleet))
        })
    }
}

fn name_fleet(sim: &Simulation<'_>, stated: &StatedProblem<'_>, fleet: optimizer::Fleet) -> ChosenFleet {
    let mut to_launch = Vec::from_iter(fleet.to_launch);
    to_launch.sort_by_key(|(node, template)| (*template, *node));
    let places: HashMap<_, _> = to_launch
        .iter()
        .enumerate()
        .map(|(index, (node, _))| (*node, index))
        .collect();
    let place_of = |node| match places.get(&node) {
        Some(index) => Place::New(*index),
        None => Place::Existing(sim.name_of(node).clone()),
    };
    let emptied = fleet.solution.goals.iter().filter_map(|goal| match goal {
        Objective::EmptyNode(node) => Some(sim.name_of(*node).clone()),
        Objective::Schedule(_) => None,
    });
    let moves = fleet.solution.assignments.iter();
    ChosenFleet {
        to_launch: to_launch
            .iter()
            .map(|(_, template)| sim.name_of(*template).clone())
            .collect(),
        moves: moves
            .map(|(pod, node)| (stated.pods[*pod].id, place_of(*node)))
            .collect(),
        emptied: emptied.collect(),
    }
}

/// None if the strategies before this one have left the cluster otherwise than in the first pass.
pub fn solution_of(sim: &Simulation<'_>, stated: &StatedProblem<'_>, layout: &ChosenLayout) -> Option<Solution> {
    let (cluster, nodes) = (&sim.projected.cluster, &stated.problem.nodes);
    let indexes: HashMap<PodId, usize> = stated
        .pods
        .iter()
        .enumerate()
        .map(|(index, pod)| (pod.id, index))
        .collect();
    let moves = (layout.moves.iter()).map(|(pod, node)| Some((*indexes.get(pod)?, cluster.node_id(node)?)));
    let goals = layout
        .emptied
        .iter()
        .map(|name| Some(Objective::EmptyNode(cluster.node_id(name)?)));
    let assignments: Vec<_> = moves.collect::<Option<_>>()?;
    let opened = assignments
        .iter()
        .map(|(_, node)| *node)
        .filter(|node| nodes[*node].is_empty);
    Some(Solution {
        goals: goals.collect::<Option<_>>()?,
        opened: Vec::from_iter(std::collections::BTreeSet::from_iter(opened)),
        assignments,
    })
}
