//! A generated cluster that has drifted, with objects as large as those of production.

pub mod in_memory;
mod objects;

use rand::{Rng, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use reseat_e2e::{Value, node};

use objects::{App, Rule};

/// Six placement strategies, in upstream's format so that both programs can read it.
#[allow(dead_code, reason = "one benchmark has policies of its own")]
pub const POLICY: &str = include_str!("policy.yaml");
const PODS_PER_NODE: usize = 30;

#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(dead_code, reason = "each benchmark uses some of these")]
pub enum Shape {
    /// Four nodes in a hundred are new and empty, and one is being retired. Pods are placed at random on all but the
    /// new.
    Typical,
    /// One workload has as many replicas as there are nodes, and spreads them by zone and by host.
    OneHugeWorkload,
    AntiAffinityEverywhere,
    /// No two pods have the same requests, labels or tolerations.
    EverySpecDifferent,
    /// Half of the nodes are being retired, and none has room.
    NothingFits,
    /// No node is empty, and for every ten nodes there is a Pending pod that needs seven eighths of one.
    ScatteredRoom,
}

#[derive(Clone, Copy)]
pub struct Fleet {
    pub nodes: usize,
    pub shape: Shape,
}

impl Fleet {
    /// All objects, those of each kind together.
    pub fn objects(self) -> impl Iterator<Item = Value> {
        let namespaces = (0..self.teams()).map(|team| objects::namespace(&format!("team-{team}")));
        let nodes = (0..self.nodes).map(move |number| self.node(number));
        let owners = self.apps().map(|app| app.replica_set());
        let pending = if self.shape == Shape::ScatteredRoom {
            self.nodes / 10
        } else {
            0
        };
        let pending = (0..pending).map(|number| objects::unschedulable(number, "14"));
        namespaces.chain(nodes).chain(owners).chain(self.pods(0)).chain(pending)
    }

    /// Each revision has the same pods in the same places, under new names and labels.
    pub fn pods(self, revision: usize) -> impl Iterator<Item = Value> {
        self.apps().flat_map(move |app| app.pods(revision))
    }

    fn teams(self) -> usize {
        self.nodes.div_ceil(12)
    }

    fn node(self, number: usize) -> Value {
        let (cores, retiring) = match self.shape {
            Shape::NothingFits => ("50m", number % 2 == 1),
            _ => ("16", number % 100 == 7),
        };
        let zone = ["east", "north", "west"][number % 3];
        let node = node(&format!("node-{number}"))
            .cpu(cores)
            .memory("64Gi")
            .zone(zone)
            .label("pool", "standard");
        objects::stored(
            if retiring {
                node.taint("retiring", "", "NoSchedule")
            } else {
                node
            }
            .object(),
            number,
        )
    }

    fn apps(self) -> impl Iterator<Item = App> {
        let mut dice = StdRng::seed_from_u64(7);
        let is_old = |number: &usize| !number.is_multiple_of(25) || self.shape == Shape::ScatteredRoom;
        let old_nodes: Vec<usize> = (0..self.nodes).filter(is_old).collect();
        let mut pods = 0;
        (0..).map_while(move |number| {
            let room = Some(self.nodes * PODS_PER_NODE - pods).filter(|room| *room > 0)?;
            let is_huge = number == 0 && self.shape == Shape::OneHugeWorkload;
            let replicas = if is_huge {
                self.nodes
            } else {
                room.min(*[2, 2, 3, 4, 6, 12, 40].choose(&mut dice)?)
            };
            let rule = match (self.shape, dice.random_range(0..20)) {
                _ if is_huge => Rule::SpreadByZoneAndHost,
                (Shape::AntiAffinityEverywhere, 0..10) | (_, 0) => Rule::Apart,
                (Shape::AntiAffinityEverywhere, _) | (_, 1..4) => Rule::RatherApart,
                (_, 4..7) => Rule::SpreadByZone,
                (_, 7) => Rule::Pool,
                _ => Rule::None,
            };
            pods += replicas;
            Some(App {
                number,
                first_pod: pods - replicas,
                namespace: format!("team-{}", dice.random_range(0..self.teams())),
                millicores: *[50, 100, 200, 250, 500].choose(&mut dice)?,
                nodes: (0..replicas)
                    .filter_map(|_| old_nodes.choose(&mut dice).copied())
                    .collect(),
                rule,
                pods_differ: self.shape == Shape::EverySpecDifferent,
            })
        })
    }
}
