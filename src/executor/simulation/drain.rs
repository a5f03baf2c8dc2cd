//! Someone who drains the first node as `kubectl drain` does, and what reseat promises them.

use std::{collections::BTreeMap, sync::Arc};

use chrono::{DateTime, TimeDelta, Utc};

use super::{
    FakeRunObject, World,
    cluster::FakePod,
    process::Process,
    scenario::{Budget, NODES, NewPods, RunSetup},
};
use crate::{
    api::{AdmitReason, Policy, RequestOutcome, RunStatus},
    executor::ReviewAnswer,
    testing,
};

const RETRY_INTERVAL: TimeDelta = TimeDelta::seconds(5);
/// The caller gives up on a pod after this many admitted evictions that the API server refused.
const MAX_REFUSALS: usize = 4;

#[derive(Clone, Debug)]
pub struct DrainSetup {
    pub policy: Arc<Policy>,
    /// If not, the caller asks once for each pod.
    pub asks_again: bool,
}

#[derive(Clone, Default)]
pub struct Drain {
    next_round: DateTime<Utc>,
    /// By the pod's UID.
    asked: BTreeMap<String, Asked>,
}

#[derive(Clone, Default)]
struct Asked {
    /// When the wait began that the deadline counts from.
    held_since: Option<DateTime<Utc>>,
    refusals: usize,
    is_admitted: bool,
}

impl Drain {
    /// A deadline outlasts a crash only once a run has stored it.
    pub fn forget_unstored(&mut self, runs: &[FakeRunObject]) {
        let open = runs.iter().filter(|run| !run.status.phase.is_finished());
        let requests = open
            .flat_map(|run| &run.status.interception)
            .flat_map(|all| &all.requests);
        let stored: BTreeMap<_, _> = requests.map(|request| (&request.uid, request)).collect();
        for (uid, asked) in &mut self.asked {
            let binds = |reason: Option<AdmitReason>| reason.is_none_or(AdmitReason::is_final);
            asked
                .held_since
                .take_if(|_| !stored.get(uid).is_some_and(|request| binds(request.reason)));
        }
    }
}

impl World {
    fn pods_to_evict(&self) -> impl Iterator<Item = &FakePod> {
        let is_wanted = |pod: &&FakePod| match (&self.scenario.drain, self.drain.asked.get(&pod.uid)) {
            (Some(setup), Some(asked)) => setup.asks_again && asked.refusals < MAX_REFUSALS,
            (setup, _) => setup.is_some(),
        };
        let on_node = self
            .cluster
            .pods
            .iter()
            .filter(|pod| pod.is_active() && pod.node == Some(NODES[0]));
        on_node.filter(is_wanted)
    }

    /// Whether the pod may be lost, since its eviction can be held no longer and no budget guards it.
    pub(super) fn is_out_of_time(&self, uid: &str) -> bool {
        let held_since = self.drain.asked.get(uid).and_then(|asked| asked.held_since);
        let delay = (self.scenario.drain.as_ref()).and_then(|setup| Some(setup.policy.interception()?.1.max_delay()));
        // A stored deadline is rounded down to its second.
        let is_late =
            (held_since.zip(delay)).is_some_and(|(since, delay)| self.now >= since + delay - TimeDelta::seconds(1));
        is_late && self.scenario.workloads[self.cluster.pod(uid).workload].budget.is_none()
    }

    pub(super) fn is_draining(&self) -> bool {
        self.pods_to_evict().next().is_some()
    }

    /// Asks for the evictions that are due, and creates a run for them as the operator does.
    pub(super) fn go_on_draining(&mut self, process: &mut Process) {
        let Some(setup) = self.scenario.drain.clone() else {
            return;
        };
        if self.now >= self.drain.next_round {
            self.drain.next_round = self.now + RETRY_INTERVAL;
            for pod in self.pods_to_evict().cloned().collect::<Vec<_>>() {
                self.ask_to_evict(&pod, &setup, process);
            }
        }
        let runs = self.scenario.runs.iter().zip(&self.runs);
        let has_run = runs
            .into_iter()
            .any(|(setup, run)| setup.intercepts() && !run.status.phase.is_finished());
        if !has_run && process.has_untaken_requests() {
            self.scenario.runs.push(RunSetup::of_drain(self.runs.len(), &setup));
            self.runs.push(FakeRunObject {
                status: RunStatus::default(),
                approved: Vec::new(),
                is_cancelled: false,
            });
            process.notice_new_run();
        }
    }

    fn ask_to_evict(&mut self, pod: &FakePod, setup: &DrainSetup, process: &mut Process) {
        let answer = process.review(self, setup, &pod.name);
        self.trace(|_| format!("the eviction of {} is asked for: {answer:?}", pod.name));
        let asked = self.drain.asked.entry(pod.uid.clone()).or_default();
        if let ReviewAnswer::Held(message) = answer {
            let (_, arguments) = setup.policy.interception().expect("a policy that intercepts");
            let deadline = *asked.held_since.get_or_insert(self.now) + arguments.max_delay();
            // A new process learns the stored deadlines when it resumes the run.
            let is_in_time = self.now < deadline || process.is_awaiting_resumption();
            return assert!(
                is_in_time,
                "the eviction of {} is held past its deadline: {message}",
                pod.name
            );
        }
        asked.held_since = None;
        asked.is_admitted = self.cluster.evict_for_another(&pod.uid);
        asked.refusals += usize::from(!asked.is_admitted);
    }
}

/// Call it at the end. That the drain has ended at all is checked by the time limit.
pub fn check_drain(world: &World) {
    let (scenario, runs) = (&world.scenario, world.runs.iter());
    let Some(setup) = &scenario.drain else { return };
    let requests: Vec<_> = runs
        .flat_map(|run| &run.status.interception)
        .flat_map(|all| &all.requests)
        .collect();
    for request in &requests {
        let is_open = request.outcome == Some(RequestOutcome::Held) || request.message.is_empty();
        assert!(!is_open, "the request for {} ends in silence", request.pod);
    }
    // A webhook that admitted everything would keep all the other promises.
    let is_calm = scenario.incidents.is_empty() && scenario.all_new_pods(&[NewPods::TurnReady]);
    let has_time = setup
        .policy
        .interception()
        .is_some_and(|(_, it)| it.max_delay() >= TimeDelta::minutes(3));
    let is_alone = scenario.runs.iter().all(RunSetup::intercepts);
    if !(is_calm && has_time && is_alone && scenario.faults.failed_call == 0.0) {
        return;
    }
    for pod in world.cluster.pods.iter().filter(|pod| pod.node == Some(NODES[0])) {
        let workload = scenario.workloads[pod.workload];
        let is_admitted = world.drain.asked.get(&pod.uid).is_some_and(|asked| asked.is_admitted);
        assert!(
            !(is_admitted && workload.is_deployment),
            "{} is evicted without a surge",
            pod.name
        );
        // A caller that asks once may have asked a process that crashed before it stored that.
        let must_go = (workload.is_deployment || workload.budget != Some(Budget::AllReplicas))
            && (setup.asks_again || (world.crashes == 0 && workload.is_deployment));
        let took = world.now - testing::now();
        assert!(
            !(must_go && pod.is_active()),
            "{} is still on the drained node after {took}",
            pod.name
        );
    }
}
