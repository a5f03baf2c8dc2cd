//! What the benchmarks in `e2e/benches` measure. It is no part of the crate's interface.

use std::error::Error;

use chrono::Utc;

use crate::{
    api::{GoalOutcome, Scoring},
    cluster::{Cluster, Resource, Usage},
    import,
    plan::{self, Allowance, History, Request},
    scheduler::{IncomingPod, Scheduler},
    source::ListPage,
};

#[derive(Default)]
pub struct Model(Cluster);

pub struct PlanCounts {
    pub moves: usize,
    pub skips: usize,
    /// The nodes that it empties, and the Pending pods that it makes room for.
    pub goals: usize,
    pub new_nodes: usize,
    /// What the nodes cost for an hour afterwards.
    pub rent: f64,
}

impl Model {
    /// Decodes one page of a listing, and adds its objects.
    pub fn read(&mut self, kind: &str, page: &[u8]) -> Result<(), Box<dyn Error>> {
        let objects = ListPage::Json(page).objects(kind.parse()?)?;
        objects.into_iter().for_each(|object| self.0.insert(object));
        Ok(())
    }

    /// The cores, the GiB and the number of the pods that have a node.
    pub fn requested(&self) -> [f64; 3] {
        let sum = |resource: Resource| {
            self.0
                .nodes()
                .iter()
                .map(|state| state.load.requests.get(&resource) as f64)
                .sum::<f64>()
        };
        [
            sum(Resource::Cpu) / 1000.0,
            sum(Resource::Memory) / f64::from(1 << 30),
            sum(Resource::Pods),
        ]
    }

    /// Each call predicts the replacement of another pod, and gives the number of nodes predicted.
    pub fn predictor(&self) -> impl FnMut() -> usize {
        let (scheduler, pods) = (Scheduler::new(&self.0), Vec::from_iter(self.0.pods()));
        let mut pods = pods.into_iter().cycle();
        move || {
            let arrival = pods.next().map(|pod| IncomingPod::replacing(&self.0, pod));
            arrival.map_or(0, |arrival| {
                scheduler.rank(&arrival, Scoring::LeastAllocated).predicted().len()
            })
        }
    }

    /// Each call plans with the policy in this text, and counts what the plan holds.
    pub fn planner(&self, policy: &str) -> Result<impl Fn() -> PlanCounts + use<'_>, String> {
        let policy = import::load(policy)
            .map_err(|rejection| format!("{rejection:?}"))?
            .spec
            .policy;
        Ok(move || {
            let plan = plan::plan(&Request {
                cluster: &self.0,
                policy: &policy,
                namespaces: None,
                now: Utc::now(),
                usage: &Usage::default(),
                history: &History::default(),
                allowance: Allowance::UNLIMITED,
            });
            PlanCounts {
                moves: plan.moves.len(),
                skips: plan.skips.len(),
                new_nodes: plan.new_nodes.len(),
                rent: (plan.saving.iter().flat_map(|saving| &saving.fleet))
                    .map(|row| row.after.per_hour.0)
                    .sum(),
                goals: plan
                    .goals
                    .iter()
                    .filter(|goal| goal.outcome == GoalOutcome::Planned)
                    .count(),
            }
        })
    }
}
