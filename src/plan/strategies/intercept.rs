//! `interceptEvictions` in a plan, where it selects no pod. `plan::interception` decides about each eviction that is asked for.

use super::traits::{Candidate, CandidateGroup, PodStrategy, Purpose, StrategyBase};
use crate::{cluster::Pod, plan::simulation::Simulation};

pub struct Intercept;

impl<'c> PodStrategy<'c> for Intercept {
    fn propose(&self, _: &Simulation<'c>) -> Vec<CandidateGroup<'c>> {
        Vec::new()
    }
}

impl<'c> StrategyBase<'c> for Intercept {
    fn purpose(&self) -> Purpose {
        Purpose::Remove { to_other_node: false }
    }

    fn candidate(&self, _: &Simulation<'c>, _: &Pod) -> Option<Candidate> {
        None
    }

    fn explain(&self, sim: &Simulation<'c>, _: &Pod) -> String {
        self.explain_no_candidates(sim)
    }

    fn explain_no_candidates(&self, _: &Simulation<'c>) -> String {
        "it moves a pod only when someone asks to evict that; `reseat explain drain NODE` shows what a drain would do"
            .to_owned()
    }
}
