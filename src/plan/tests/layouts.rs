//! What must hold of the plans of consolidate and makeRoom, on seeded random clusters.

use std::sync::Arc;

use hashbrown::HashSet;
use rand::{
    Rng, SeedableRng,
    rngs::StdRng,
    seq::{IndexedRandom, SliceRandom},
};
use serde_json::{Value, json};

use super::{
    Fixture, directed, planned_goals,
    properties::{draw_protection, draw_rules},
};
use crate::{
    api::{GoalKind, GoalOutcome, GoalStatus, Method},
    cluster::{Object, Pod},
    plan::Plan,
    scheduler::{IncomingPod, Scheduler},
    testing::{NAMESPACE, decode, deployment, merged, node, replica_set, unschedulable},
};

const SEEDS: u64 = 120;
const CONSOLIDATE: &str = "consolidate: {maxUtilization: {cpu: 100}}";
const MAKE_ROOM: &str = "makeRoom: {}";
const BOTH: &str = "makeRoom: {}, consolidate: {}";

/// Half-full nodes, and some large Pending pods. Workloads whose name begins with `kept` have some protection.
fn draw_cluster(rng: &mut StdRng) -> Vec<Value> {
    let names = (0..rng.random_range(3..10)).map(|number| format!("{}{number}", ["a", "b", "c"][number % 3]));
    let mut free: Vec<(String, i64)> = names.map(|name| (name, 4000)).collect();
    let mut objects: Vec<Value> = free.iter().map(|(name, size)| node(name, *size)).collect();
    for number in 0..2 * free.len() {
        let is_kept = rng.random_ratio(1, 10);
        let app = format!("{}{number}", if is_kept { "kept" } else { "app" });
        let millicores = *[100, 250, 500, 1000, 1500].choose(rng).unwrap();
        free.shuffle(rng);
        let hosts = free.iter_mut().filter(|(_, free)| *free >= millicores);
        let hosts = hosts.take(rng.random_range(1..3)).map(|(name, free)| {
            *free -= millicores;
            name.as_str()
        });
        let hosts: Vec<&str> = hosts.collect();
        let mut patch = json!({"spec": draw_rules(rng, &app)});
        if is_kept {
            patch = merged(patch, draw_protection(rng));
        }
        let workload = if rng.random_ratio(1, 5) {
            replica_set
        } else {
            deployment
        };
        objects.extend(workload(&app, &hosts, millicores, patch));
    }
    let most_free = free.iter().map(|(_, free)| *free).max().unwrap();
    for name in &["big0", "big1", "big2"][..rng.random_range(0..=3)] {
        let pod = unschedulable(name, (most_free + rng.random_range(1..1500)).min(4000));
        objects.push(merged(pod, json!({"spec": draw_rules(rng, name)})));
    }
    objects
}

fn for_each_seed(seeds: u64, strategies: &[&str], check: impl Fn(u64, Vec<Value>, &str) -> usize) {
    let goals = (0..seeds).map(|seed| {
        let rng = &mut StdRng::seed_from_u64(seed);
        let strategies = strategies[seed as usize % strategies.len()];
        check(seed, draw_cluster(rng), &directed(strategies, ""))
    });
    assert!(goals.sum::<usize>() as u64 > seeds, "too few goals to prove anything");
}

impl Fixture {
    fn passes_filters(&self, incoming: &IncomingPod<'_>, node: &str) -> bool {
        let node = self.cluster.node_id(&node.into()).unwrap();
        Scheduler::new(&self.cluster).feasible(incoming).contains(node)
    }

    /// Makes the goal's moves one by one, each on the cluster as the one before has left it.
    fn carry_out(&mut self, seed: u64, plan: &Plan, goal: &GoalStatus) {
        for planned in plan
            .moves
            .iter()
            .filter(|planned| planned.goal == Some(crate::plan::Goal::of(goal)))
        {
            let incoming = match planned.method {
                Method::Surge => IncomingPod::beside(&self.cluster, &planned.pod),
                Method::EvictFirst => IncomingPod::replacing(&self.cluster, &planned.pod),
            };
            let fits = self.passes_filters(&incoming, planned.assumed.as_ref().unwrap());
            assert!(
                fits,
                "seed {seed}: the replacement of {} does not fit",
                planned.pod.name
            );
            self.apply([planned]);
        }
        if let Some((_, name)) = goal.subject.split_once('/') {
            let pod: Arc<Pod> = self.cluster.pod(&NAMESPACE.into(), name).unwrap().clone();
            let fits = self.passes_filters(&IncomingPod::pending(&pod), goal.node_name());
            assert!(fits, "seed {seed}: {name} gets no room");
            self.cluster.insert(Object::Pod(Pod {
                node: Some(goal.node_name().into()),
                ..Pod::clone(&pod)
            }));
        }
    }

    fn carry_out_all(&mut self, seed: u64, plan: &Plan) {
        for goal in plan.goals.iter().filter(|goal| goal.outcome == GoalOutcome::Planned) {
            self.carry_out(seed, plan, goal);
        }
    }
}

#[test]
fn every_move_passes_the_filters_in_its_turn_and_every_goal_is_reached() {
    for_each_seed(SEEDS, &[CONSOLIDATE, MAKE_ROOM, BOTH], |seed, objects, policy| {
        let mut fixture = Fixture::new([objects], policy);
        let (plan, mut moved) = (fixture.plan(), HashSet::new());
        for planned in &plan.moves {
            assert!(
                moved.insert(&planned.pod.name) && !planned.pod.name.starts_with("kept"),
                "seed {seed}"
            );
        }
        fixture.carry_out_all(seed, &plan);
        for goal in &plan.goals {
            let is_empty = || {
                fixture
                    .cluster
                    .pods()
                    .all(|pod| pod.node != Some(goal.node_name().into()))
            };
            match (goal.outcome, goal.kind) {
                (GoalOutcome::Planned, GoalKind::EmptyNode) => assert!(is_empty(), "seed {seed}: {goal:?}"),
                (GoalOutcome::Planned, GoalKind::MakeRoom) => {}
                _ => assert!(
                    goal.reason.is_some() && !goal.message.is_empty(),
                    "seed {seed}: {goal:?}"
                ),
            }
        }
        planned_goals(&plan).len()
    });
}

#[test]
fn the_order_of_the_input_does_not_matter() {
    let outline = |plan: &Plan| {
        let moves = plan.moves.iter().map(|planned| (&planned.pod.name, &planned.assumed));
        format!("{:?} {:?}", Vec::from_iter(moves), plan.goals)
    };
    for_each_seed(
        SEEDS / 4,
        &[CONSOLIDATE, MAKE_ROOM, BOTH],
        |seed, mut objects, policy| {
            let plan = Fixture::new([objects.clone()], policy).plan();
            objects.shuffle(&mut StdRng::seed_from_u64(seed));
            assert_eq!(
                outline(&plan),
                outline(&Fixture::new([objects], policy).plan()),
                "seed {seed}"
            );
            planned_goals(&plan).len()
        },
    );
}

/// With both, the next plan may empty a node that the first could not, because makeRoom had moved a pod there.
#[test]
fn a_second_plan_on_the_result_moves_nothing() {
    for_each_seed(SEEDS, &[CONSOLIDATE, MAKE_ROOM], |seed, objects, policy| {
        let mut fixture = Fixture::new([objects], policy);
        fixture.policy.protect.replica_spread = Some(false);
        let plan = fixture.plan();
        fixture.carry_out_all(seed, &plan);
        assert_eq!(planned_goals(&fixture.plan()), [""; 0], "seed {seed}");
        planned_goals(&plan).len()
    });
}

/// A replica may take the place that another has left in a zone only in a later search, and no pod moves twice.
#[test]
fn where_replicas_are_kept_apart_a_second_plan_empties_only_nodes_that_got_pods_and_a_third_none() {
    for_each_seed(SEEDS, &[CONSOLIDATE, MAKE_ROOM], |seed, objects, policy| {
        let mut fixture = Fixture::new([objects], policy);
        let first = fixture.plan();
        fixture.carry_out_all(seed, &first);
        let second = fixture.plan();
        for node in planned_goals(&second) {
            let got_pods = first.moves.iter().any(|planned| planned.assumed == Some(node.into()));
            assert!(got_pods, "seed {seed}: {node}");
        }
        if !second.moves.is_empty() {
            fixture.carry_out_all(seed, &second);
            assert_eq!(planned_goals(&fixture.plan()), [""; 0], "seed {seed}");
        }
        planned_goals(&first).len()
    });
}

/// A cluster that is small enough to try every sequence of moves. It shares no code with the planner.
#[derive(Debug)]
struct SmallCluster {
    /// Each node's millicores, which are also its cost.
    sizes: Vec<i64>,
    /// Each pod's millicores and node.
    pods: Vec<(i64, usize)>,
    /// By pod, whether its node selector allows only its own node.
    is_pinned: Vec<bool>,
    pending: Vec<i64>,
}

impl SmallCluster {
    fn draw(rng: &mut StdRng, pending: usize) -> Self {
        let sizes = (0..4).map(|_| *[3000, 4000, 6000].choose(rng).unwrap()).collect();
        let mut cluster = Self {
            sizes,
            pods: Vec::new(),
            is_pinned: Vec::new(),
            pending: Vec::new(),
        };
        for number in 0..7 {
            let size = 100 * rng.random_range(4..22);
            if cluster.free()[number % 4] >= size {
                cluster.pods.push((size, number % 4));
                cluster.is_pinned.push(rng.random_ratio(1, 4));
            }
        }
        let most_free = cluster.free().into_iter().max().unwrap();
        cluster.pending = (0..pending).map(|_| most_free + 100 * rng.random_range(1..8)).collect();
        cluster
    }

    fn free(&self) -> Vec<i64> {
        let mut free = self.sizes.clone();
        self.pods.iter().for_each(|(size, node)| free[*node] -= size);
        free
    }

    /// The most Pending pods that fit or, if there are none, the cost of the empty nodes.
    fn gain(&self) -> i64 {
        fn most_that_fit(pending: &[i64], free: &mut [i64]) -> i64 {
            let Some((first, rest)) = pending.split_first() else {
                return 0;
            };
            let mut most = most_that_fit(rest, free);
            for node in 0..free.len() {
                free[node] -= first;
                if free[node] >= 0 {
                    most = most.max(1 + most_that_fit(rest, free));
                }
                free[node] += first;
            }
            most
        }
        let mut free = self.free();
        match self.pending[..] {
            [] => free
                .iter()
                .zip(&self.sizes)
                .filter(|(free, size)| free == size)
                .map(|(_, size)| size)
                .sum(),
            _ => most_that_fit(&self.pending, &mut free),
        }
    }

    /// Each pod moves at most once, into room that is free at that moment.
    fn best_gain(&mut self, sources: &[usize], seen: &mut HashSet<Vec<(i64, usize)>>) -> i64 {
        if !seen.insert(self.pods.clone()) {
            return 0;
        }
        let (mut best, free) = (self.gain(), self.free());
        for (pod, &source) in sources.iter().enumerate() {
            let (size, node) = self.pods[pod];
            let may_move = node == source && !self.is_pinned[pod];
            for to in (0..free.len()).filter(|to| may_move && *to != source && free[*to] >= size) {
                self.pods[pod].1 = to;
                best = best.max(self.best_gain(sources, seen));
                self.pods[pod].1 = source;
            }
        }
        best
    }

    fn planned_gain(&self) -> i64 {
        let name = |node: usize| format!("n{node}");
        let nodes = self
            .sizes
            .iter()
            .enumerate()
            .map(|(number, size)| node(&name(number), *size));
        let pods = self.pods.iter().enumerate();
        let pods = pods.flat_map(|(number, (size, on))| {
            let selector = self.is_pinned[number].then(|| json!({"kubernetes.io/hostname": name(*on)}));
            deployment(
                &format!("app{number}"),
                &[&name(*on)],
                *size,
                json!({"spec": {"nodeSelector": selector}}),
            )
        });
        let cost = |(number, size)| format!("{{matchLabels: {{kubernetes.io/hostname: n{number}}}, perHour: {size}}}");
        let costs = format!(
            "nodeCosts: [{}]",
            Vec::from_iter(self.sizes.iter().enumerate().map(cost)).join(", ")
        );
        let strategy = if self.pending.is_empty() {
            CONSOLIDATE
        } else {
            MAKE_ROOM
        };
        let mut fixture = Fixture::new([nodes.chain(pods).collect()], &directed(strategy, &costs));
        for (number, size) in self.pending.iter().enumerate() {
            fixture
                .cluster
                .insert(decode(unschedulable(&format!("big{number}"), *size)));
        }
        let plan = fixture.plan();
        plan.saving
            .as_ref()
            .map_or(planned_goals(&plan).len() as i64, |saving| {
                saving.planned.per_hour.0 as i64
            })
    }
}

#[test]
fn on_small_clusters_a_plan_gains_nearly_what_exhaustive_search_does() {
    for pending in [0, 2] {
        let (mut planned, mut possible) = (0, 0);
        for seed in 0..SEEDS {
            let mut cluster = SmallCluster::draw(&mut StdRng::seed_from_u64(seed), pending);
            let sources: Vec<usize> = cluster.pods.iter().map(|(_, node)| *node).collect();
            let (gain, best) = (cluster.planned_gain(), cluster.best_gain(&sources, &mut HashSet::new()));
            assert!(
                gain <= best,
                "seed {seed} gains {gain}, which is impossible: {cluster:?}"
            );
            (planned, possible) = (planned + gain, possible + best);
        }
        println!("with {pending} Pending pods, the plans gain {planned} of {possible}");
        assert!(
            possible > SEEDS as i64 / 2 && planned * 100 >= possible * 98,
            "{planned} of {possible}"
        );
    }
}
