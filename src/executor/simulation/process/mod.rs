//! One life of the operator. It does what `engine` does, but its calls can fail and it can die after any effect.

mod converging;
mod effects;

use std::sync::Arc;

use chrono::{DateTime, TimeDelta, Utc};
use rand::seq::SliceRandom;

use self::{
    converging::{PlaceholderPass, TaintPass, WebhookPass},
    effects::evict,
};
use super::{
    World,
    drain::DrainSetup,
    promises,
    scenario::{NODES, Outstanding},
};
use crate::{
    api::RunStatus,
    cluster::Cluster,
    executor::{
        Directive, Effect, EvictionRequests, Input, InterceptionRun, Leftovers, NewPod, Observation, PlannerAnswer,
        PodAction, PodChange, PodRef, Precondition, RequestGroup, Review, ReviewAnswer, ReviewContext, Run,
        SharedState, mover::MovePhase,
    },
    plan::{InterceptionLimits, Interceptor},
    report::{Reason, RunState},
    testing::NAMESPACE,
};

/// How long an API call, a plan or a check may take.
const LATENCY: TimeDelta = TimeDelta::milliseconds(400);
/// How long the answer may take that a run is waiting for when its policy is edited.
const SLOW_ANSWER: TimeDelta = TimeDelta::seconds(5);

/// The process has crashed, or has shut down.
pub struct Ended;

pub struct Process {
    shared: SharedState,
    cache: Cluster,
    /// How many of the cluster's changes the cache has.
    changes_seen: usize,
    runs: Vec<RunSlot>,
    requests: EvictionRequests,
    pending: Vec<Pending>,
    is_shutting_down: bool,
    leftovers: Leftovers,
    taint_pass: Option<TaintPass>,
    webhook_pass: Option<WebhookPass>,
    placeholder_pass: Option<PlaceholderPass>,
    /// Only the process that put the webhook in force has a certificate that the API server trusts.
    is_webhook_in_force: bool,
}

enum RunSlot {
    ToResume,
    Executing(Box<Run>),
    Intercepting(Box<InterceptionRun>),
    Done,
}

struct Pending {
    due: DateTime<Utc>,
    run: usize,
    work: Work,
}

enum Work {
    Answer(Input),
    Store(Box<RunStatus>),
    Evict(EvictionRequest),
    /// A request whose sender has stopped waiting for the answer.
    LateEviction(EvictionRequest),
    LookUp(PodRef),
    ChangePod(Box<PodChange>),
}

impl Work {
    fn is(&self, awaited: Outstanding) -> bool {
        match awaited {
            Outstanding::Plan => matches!(
                self,
                Self::Answer(Input::Planner(PlannerAnswer::Free | PlannerAnswer::Plan { .. }))
            ),
            Outstanding::Check => matches!(
                self,
                Self::Answer(Input::Planner(PlannerAnswer::Check(_) | PlannerAnswer::Replacement(_)))
            ),
            Outstanding::StatusWrite => matches!(self, Self::Store(_)),
            Outstanding::WebhookProbe => false,
            Outstanding::Release => {
                matches!(self, Self::ChangePod(change) if matches!(change.action, PodAction::Release(_)))
            }
        }
    }
}

pub struct EvictionRequest {
    pub uid: String,
    pub sent: DateTime<Utc>,
    ends_surge: bool,
}

impl Process {
    pub fn start(world: &mut World) -> Self {
        world.trace(|_| "the operator starts".into());
        let slot = |is_finished| if is_finished { RunSlot::Done } else { RunSlot::ToResume };
        let mut process = Self {
            shared: SharedState::default(),
            cache: Cluster::default(),
            changes_seen: 0,
            runs: world
                .runs
                .iter()
                .map(|run| slot(run.status.phase.is_finished()))
                .collect(),
            requests: EvictionRequests::default(),
            pending: Vec::new(),
            is_shutting_down: false,
            leftovers: Leftovers::default(),
            taint_pass: None,
            webhook_pass: None,
            placeholder_pass: None,
            is_webhook_in_force: false,
        };
        process.shared.desired.placeholders.namespace = NAMESPACE.into();
        if let Some(json) = &world.memory {
            process
                .shared
                .memory
                .rebase(serde_json::from_str(json).expect("a memory"));
        }
        process.update_cache(world, TimeDelta::zero());
        process
    }

    pub fn is_busy(&self) -> bool {
        let is_converging = self.taint_pass.is_some() || self.webhook_pass.is_some() || self.placeholder_pass.is_some();
        is_converging
            || self
                .pending
                .iter()
                .any(|pending| !matches!(pending.work, Work::LateEviction(_)))
    }

    pub fn wants_webhook(&self) -> bool {
        self.shared.desired.webhook.is_needed()
    }

    pub fn awaits(&self, awaited: Outstanding) -> bool {
        let is_probing = awaited == Outstanding::WebhookProbe && self.webhook_pass.is_some();
        is_probing || self.pending.iter().any(|pending| pending.work.is(awaited))
    }

    pub fn delay(&mut self, awaited: Outstanding, world: &mut World) {
        for pending in self.pending.iter_mut().filter(|pending| pending.work.is(awaited)) {
            pending.due = world.within(SLOW_ANSWER);
        }
        if let (Some(pass), Outstanding::WebhookProbe) = (&mut self.webhook_pass, awaited) {
            pass.due = world.within(SLOW_ANSWER);
        }
    }

    /// If the pod gets the gate, the pod that it replaces.
    pub fn gate(&mut self, pod: &NewPod<'_>, now: DateTime<Utc>) -> Option<&PodRef> {
        let moved = self.is_webhook_in_force.then(|| self.shared.mover.gate(pod, now))??;
        Some(&moved.spec.old.id)
    }

    /// A new process stands for a standby, which answers from the moment that the leader has gone.
    pub fn review(&mut self, world: &World, drain: &DrainSetup, name: &str) -> ReviewAnswer {
        let review = Review {
            namespace: NAMESPACE,
            name,
            uid: None,
            user: "upgrader",
            grace_seconds: None,
        };
        let interceptor = Interceptor::new(drain_group().policy, &drain.policy).expect("a policy that intercepts");
        let context = ReviewContext {
            cluster: &self.cache,
            interceptors: &[Arc::new(interceptor)],
            limits: InterceptionLimits::DEFAULT,
            is_paused: world.now < world.paused_until,
            now: world.now,
        };
        self.requests.refresh(&self.cache, world.now);
        self.requests.review(&review, &context)
    }

    pub fn has_untaken_requests(&self) -> bool {
        !self.requests.untaken_groups().is_empty()
    }

    pub fn notice_new_run(&mut self) {
        self.runs.push(RunSlot::ToResume);
    }

    pub fn shut_down(&mut self) {
        self.is_shutting_down = true;
    }

    /// Each request that was on its way either arrives now or never. The API server drops a dead client's requests.
    pub fn die(mut self, world: &mut World) {
        world.trace(|_| "the operator ends".into());
        world.crashes += 1;
        self.settle_writes(world);
        world.phases_at_crash.extend(self.phases_of_surges());
        for Pending { run, work, .. } in std::mem::take(&mut self.pending) {
            match work {
                _ if world.chance(0.5) => {}
                Work::Store(status) => self.store(world, run, *status),
                Work::Evict(request) | Work::LateEviction(request) => drop(evict(world, run, &request)),
                Work::ChangePod(change) => drop(world.cluster.apply(&change)),
                Work::Answer(_) | Work::LookUp(_) => {}
            }
        }
        world.drain.forget_unstored(&world.runs);
    }

    /// Delivers what is due, and steps every run.
    pub fn advance(&mut self, world: &mut World) -> Result<(), Ended> {
        if world.now >= world.cache_stale_until {
            let lag = world.within(world.scenario.faults.cache_lag) - world.now;
            self.update_cache(world, lag);
        }
        self.pending.shuffle(&mut world.rng);
        while let Some(index) = self.pending.iter().position(|pending| pending.due <= world.now) {
            let Pending { run, work, .. } = self.pending.swap_remove(index);
            if let Some(answer) = self.carry_out(world, run, work) {
                self.step(world, run, answer)?;
            }
        }
        for run in 0..self.runs.len() {
            if matches!(self.runs[run], RunSlot::ToResume) && world.now >= world.cache_stale_until && world.chance(0.6)
            {
                self.resume(world, run)?;
            }
            self.step(world, run, Input::Tick)?;
        }
        self.converge(world)?;
        let is_executing = self
            .runs
            .iter()
            .any(|slot| matches!(slot, RunSlot::Executing(_) | RunSlot::Intercepting(_)));
        if self.is_shutting_down && !is_executing {
            Err(Ended)
        } else {
            Ok(())
        }
    }

    fn update_cache(&mut self, world: &World, lag: TimeDelta) {
        let unseen = world.cluster.changes[self.changes_seen..].iter();
        for (_, change) in unseen.take_while(|(at, _)| *at + lag <= world.now) {
            change.apply_to(&mut self.cache);
            self.changes_seen += 1;
        }
    }

    fn resume(&mut self, world: &mut World, run: usize) -> Result<(), Ended> {
        let (setup, status) = (&world.scenario.runs[run], world.runs[run].status.clone());
        let (shared, now) = (&mut self.shared, world.now);
        let effects;
        let (identity, policy) = (setup.identity.clone(), setup.policy.clone());
        (self.runs[run], effects) = match setup.intercepts() {
            true => {
                let (resumed, effects) =
                    InterceptionRun::resume(identity, drain_group(), &policy, status, shared, &self.cache, now);
                (RunSlot::Intercepting(Box::new(resumed)), effects)
            }
            false => {
                let (resumed, effects) = Run::resume(identity, policy, status, shared, &self.cache, now);
                (RunSlot::Executing(Box::new(resumed)), effects)
            }
        };
        self.perform_all(world, run, effects)
    }

    pub fn is_awaiting_resumption(&self) -> bool {
        self.runs.iter().any(|slot| matches!(slot, RunSlot::ToResume))
    }

    fn directive(&self, world: &World, run: usize) -> Directive {
        if self.is_shutting_down {
            // Either holds, since the next process starts at once.
            let has_successor = world.crashes.is_multiple_of(2);
            Directive::Leave { has_successor }
        } else if world.runs[run].is_cancelled {
            Directive::Stop(RunState::new(Reason::Cancelled, "cancelled"))
        } else if world.now < world.paused_until {
            Directive::Pause("paused".into())
        } else {
            Directive::Go(world.scenario.runs[run].policy.clone())
        }
    }

    fn step(&mut self, world: &mut World, run: usize, input: Input) -> Result<(), Ended> {
        let observation = Observation {
            cluster: if world.now < world.cache_stale_until {
                Err("stale")
            } else {
                Ok(&self.cache)
            },
            directive: self.directive(world, run),
            awaiting_resumption: self.is_awaiting_resumption(),
            now: world.now,
        };
        let may_evict = matches!(observation.directive, Directive::Go(_)) && observation.cluster.is_ok();
        let phases_before = self.phases_of_surges();
        let effects = match &mut self.runs[run] {
            RunSlot::Executing(executing) => executing.step(&mut self.shared, observation, input),
            RunSlot::Intercepting(intercepting) => {
                intercepting.exchange(&mut self.requests, world.now);
                let effects = intercepting.step(&mut self.shared, observation, input);
                intercepting.exchange(&mut self.requests, world.now);
                effects
            }
            RunSlot::ToResume | RunSlot::Done => return Ok(()),
        };
        if effects.iter().any(starts_a_move) {
            let needs = self
                .shared
                .desired
                .taints
                .needs_of(&world.scenario.runs[run].identity.id);
            promises::check_tainted(world, run, &needs.steering);
            super::launches::check_nothing_is_awaited(world);
        }
        for pod in effects.iter().filter_map(evicted_or_released) {
            assert!(
                may_evict,
                "run {run} evicts or releases a pod while it is paused or stopped, or on a stale cache"
            );
            promises::check_not_excluded(world, run, &pod.uid);
        }
        if effects.is_empty() && self.phases_of_surges() != phases_before {
            return world.may_crash();
        }
        self.perform_all(world, run, effects)
    }

    fn perform_all(&mut self, world: &mut World, run: usize, effects: Vec<Effect>) -> Result<(), Ended> {
        for effect in effects {
            if let Some(work) = self.perform(world, run, effect) {
                let due = world.within(LATENCY);
                self.pending.push(Pending { due, run, work });
            }
            world.may_crash()?;
        }
        Ok(())
    }

    fn phases_of_surges(&self) -> Vec<&'static str> {
        let surges = self
            .shared
            .mover
            .moves()
            .in_flight()
            .filter(|moved| moved.spec.is_surge());
        let phases = surges.map(|moved| match moved.phase() {
            MovePhase::Surging(step) => step.into(),
            phase => phase.into(),
        });
        phases.collect()
    }
}

fn drain_group() -> RequestGroup {
    RequestGroup {
        policy: (None, "drains".to_owned()),
        node: Some(NODES[0].into()),
    }
}

fn starts_a_move(effect: &Effect) -> bool {
    let ends_surge = matches!(
        effect,
        Effect::Evict {
            precondition: Some(Precondition::Replaced(_)),
            ..
        }
    );
    evicted_or_released(effect).is_some() && !ends_surge
}

fn evicted_or_released(effect: &Effect) -> Option<&PodRef> {
    match effect {
        Effect::ChangePod(change) if matches!(change.action, PodAction::Release(_)) => Some(&change.pod),
        Effect::Evict { pod, .. } => Some(pod),
        _ => None,
    }
}
