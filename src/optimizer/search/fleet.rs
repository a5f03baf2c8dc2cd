//! Chooses the nodes to launch.
//!
//! A problem has one template for each type and site. Both the construction and the annealing stop from time to time, so
//! that the problem can get more copies of the templates that they use.

use std::collections::BTreeMap;

use super::{Search, Veto, batches::Batching, replacing::Copies};
use crate::optimizer::problem::{LayoutProblem, NodeIndex, Objective, Solution};

/// A swap disturbs most of a node's pods for part of its price, so its moves count half as much again.
const MOVE_SURCHARGE: f64 = 1.5;
/// Another search finds a layout that is a little better or worse by chance. So that it launches nothing for that, a
/// fleet must beat the best layout on the existing nodes by this share of its new nodes' worth.
const LEAST_GAIN: f64 = 0.02;
const MAX_STEPS_WITHOUT_NEW_NODES: f64 = 6e7;
/// There is more to try than on the existing nodes alone.
const TIMES_THE_STEPS: u64 = 8;
/// The most steps: this many, or so many for each pod of a large cluster.
const MAX_STEPS: u64 = 60_000_000;
const MAX_STEPS_PER_POD: u64 = 1_000;
/// In pods. Large batches pack best, and small ones get what one awkward pod has kept from a large one.
const BATCH_SIZES: [usize; 3] = [256, 64, 1];
/// How often the construction goes over the nodes again, with more copies, for each size of batch.
const MOST_PASSES: usize = 24;
const ROUNDS: u32 = 6;
/// The temperature at the start of the first round, in mean prices of a move.
const HEAT: f64 = 1.5;

/// A layout, and the nodes that it needs and that do not exist yet.
#[derive(Default)]
pub struct Fleet {
    pub solution: Solution,
    /// Each with its template. Their indexes may be beyond those of the problem.
    pub to_launch: BTreeMap<NodeIndex, NodeIndex>,
}

pub fn choose_fleet(problem: &LayoutProblem, veto: &Veto<'_>) -> Fleet {
    let mut search = Search::new(problem, veto);
    let is_worth_a_run = search.construct_from_start();
    search.anneal(MAX_STEPS_WITHOUT_NEW_NODES);
    search.construct();
    let on_existing_nodes = search.solution();
    let most_steps = MAX_STEPS.max(MAX_STEPS_PER_POD * problem.pods.len() as u64);
    let steps = (search.budget(f64::MAX) * TIMES_THE_STEPS).min(most_steps);
    drop(search);

    let mut problem = problem.clone();
    (problem.pods.iter_mut()).for_each(|pod| pod.price = (pod.price as f64 * MOVE_SURCHARGE) as i64);
    let start = Progress {
        solution: on_existing_nodes.clone(),
        gain: 0,
    };
    let mut progress = construct(&mut problem, veto, &start);
    anneal_in_rounds(&mut problem, veto, &mut progress, steps);
    let Progress { solution, gain } = progress;
    let to_launch = (solution.opened.iter()).filter_map(|node| Some((*node, problem.nodes[*node].template?)));
    let to_launch = BTreeMap::from_iter(to_launch);
    let worth: i64 = to_launch.keys().filter_map(|node| problem.nodes[*node].worth).sum();
    let empties_a_node = solution
        .goals
        .iter()
        .any(|goal| matches!(goal, Objective::EmptyNode(_)));
    if !to_launch.is_empty() && empties_a_node && gain as f64 >= LEAST_GAIN * worth as f64 {
        return Fleet { solution, to_launch };
    }
    Fleet {
        solution: if is_worth_a_run {
            on_existing_nodes
        } else {
            Solution::default()
        },
        to_launch: BTreeMap::new(),
    }
}

/// A layout, and how much better it is than the best one on the existing nodes.
#[derive(Clone)]
struct Progress {
    solution: Solution,
    gain: i64,
}

impl Progress {
    /// Lets a search go on from here, with the copies that the problem has by now.
    fn advance<T>(
        &mut self,
        problem: &LayoutProblem,
        veto: &Veto<'_>,
        work: impl FnOnce(&mut Search, &Copies) -> T,
    ) -> T {
        let veto = |pod, node: NodeIndex| veto(pod, problem.nodes[node].template.unwrap_or(node));
        let mut search = Search::new(problem, &veto);
        search.restore(&self.solution);
        let before = search.layout().value();
        let result = work(&mut search, &Copies::new(problem));
        (self.solution, self.gain) = (search.solution(), self.gain + search.layout().value() - before);
        result
    }
}

/// Small types are often the cheapest for their size. Where they use up `maxNewNodes`, large ones are tried too.
fn construct(problem: &mut LayoutProblem, veto: &Veto<'_>, start: &Progress) -> Progress {
    let (cheapest, met_limit) = construct_with(problem, veto, start.clone(), 0);
    if !met_limit {
        return cheapest;
    }
    let dearest = problem.nodes.iter().filter_map(|node| node.worth).max();
    let (largest, _) = construct_with(problem, veto, start.clone(), dearest.unwrap_or(0));
    if largest.gain > cheapest.gain {
        largest
    } else {
        cheapest
    }
}

/// Also returns whether it ran into a limit.
fn construct_with(
    problem: &mut LayoutProblem,
    veto: &Veto<'_>,
    mut progress: Progress,
    surcharge: i64,
) -> (Progress, bool) {
    let mut met_limit = false;
    for pods in BATCH_SIZES {
        for _ in 0..MOST_PASSES {
            let batching = Batching { pods, surcharge };
            let shortages = progress.advance(problem, veto, |search, copies| {
                search.replace_in_batches(copies, batching)
            });
            met_limit |= shortages.met_limit;
            if shortages.copies.is_empty() {
                break;
            }
            for template in shortages.copies {
                let copies = problem
                    .nodes
                    .iter()
                    .filter(|node| node.template == Some(template))
                    .count();
                (0..2 * copies + 6).for_each(|_| problem.copy_node(template));
            }
        }
    }
    (progress, met_limit)
}

fn anneal_in_rounds(problem: &mut LayoutProblem, veto: &Veto<'_>, progress: &mut Progress, steps: u64) {
    for round in 0..ROUNDS {
        add_copies(problem, &progress.solution);
        progress.advance(problem, veto, |search, copies| {
            search.packer.random.seed(round.into());
            let heat = HEAT * f64::from(ROUNDS - round) / f64::from(ROUNDS);
            search.anneal_by(steps / u64::from(ROUNDS), heat, |search, least_gain| {
                if search.packer.random.bool() {
                    search.try_other_types(copies, least_gain);
                } else {
                    search.try_other_nodes(least_gain);
                }
            });
            search.list_candidates();
            if round + 1 == ROUNDS {
                [0, 8]
                    .into_iter()
                    .for_each(|displacements| search.empty_each_node(displacements));
            }
        });
    }
}

/// Each template that is in use gets an unused copy for each used one, and four more.
fn add_copies(problem: &mut LayoutProblem, solution: &Solution) {
    let mut lacking = BTreeMap::<NodeIndex, i64>::new();
    for template in solution.opened.iter().filter_map(|node| problem.nodes[*node].template) {
        *lacking.entry(template).or_insert(4) += 2;
    }
    for template in problem.nodes.iter().filter_map(|node| node.template) {
        lacking.entry(template).and_modify(|copies| *copies -= 1);
    }
    for (template, copies) in lacking {
        (0..copies).for_each(|_| problem.copy_node(template));
    }
}

#[cfg(test)]
mod tests {
    use fixedbitset::FixedBitSet;
    use smallvec::smallvec;

    use super::*;
    use crate::optimizer::problem::{Constraints, Node, Pod};

    const OLD_NODES: usize = 120;
    const SMALL: NodeIndex = OLD_NODES;
    const LARGE: NodeIndex = OLD_NODES + 1;

    /// Each old node is full with four pods, and costs 25 for each. A small type costs 10 for each of two pods, and a
    /// large one 11 for each of forty.
    fn constructed(max_new_nodes: i64) -> (usize, Vec<NodeIndex>) {
        let node = |worth: i64, template: Option<NodeIndex>| Node {
            worth: Some(worth * 1000),
            is_empty: template.is_some(),
            limits: template.map_or_else(Default::default, |_| smallvec![(0, 1)]),
            site: Some(0),
            template,
        };
        let pod = |number: usize| Pod {
            source: Some(number / 4),
            price: 1000,
            ..Pod::default()
        };
        let types = vec![node(20, Some(SMALL)), node(440, Some(LARGE))];
        let mut problem = LayoutProblem {
            resources: 1,
            free: [vec![0; OLD_NODES], vec![2, 40]].concat(),
            requests: vec![1; 4 * OLD_NODES],
            nodes: [vec![node(100, None); OLD_NODES], types].concat(),
            pods: (0..4 * OLD_NODES).map(pod).collect(),
            constraints: vec![Constraints::default()],
            node_sets: vec![FixedBitSet::from_iter(0..=LARGE)],
            limits: vec![max_new_nodes],
            chain_factor: 2,
            templates: vec![vec![SMALL, LARGE]],
            ..LayoutProblem::default()
        };
        let start = Progress {
            solution: Solution::default(),
            gain: 0,
        };
        let solution = construct(&mut problem, &|_, _| false, &start).solution;
        let launched = solution.opened.iter().filter_map(|node| problem.nodes[*node].template);
        (solution.goals.len(), launched.collect())
    }

    #[test]
    fn the_construction_alone_replaces_a_whole_fleet_by_as_many_copies_as_that_takes() {
        assert_eq!(constructed(1000), (OLD_NODES, vec![SMALL; 2 * OLD_NODES]));
    }

    #[test]
    fn few_new_nodes_are_large_ones() {
        let (emptied, launched) = constructed(10);
        let large = launched.iter().filter(|template| **template == LARGE).count();
        assert!(
            launched.len() <= 10 && large >= 7 && emptied >= 70,
            "{emptied} for {launched:?}"
        );
    }
}
