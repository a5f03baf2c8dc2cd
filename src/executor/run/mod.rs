//! One run, from when it may evict until it ends.
//!
//! Each step takes the answer to an earlier effect, obeys the owner's directive, notes what became of the run's moves,
//! and then decides on the next effect. The files beside this one each hold one of those parts.

mod answers;
mod ending;
mod planning;
mod progress;
mod queue;
mod resuming;
mod starting;
mod status;
mod steering;
mod usage;

use std::{collections::BTreeMap, sync::Arc};

use chrono::{DateTime, Utc};
use hashbrown::HashMap;

use self::{
    answers::FollowUp,
    ending::{Cleanup, Stop},
    queue::{Changes, Queue},
    status::StatusTracker,
    usage::CachedUsage,
};
use super::{
    Directive, Effect, Input, Observation, RunEvent, RunIdentity, SharedState, journal::StartedMoves, moves::ActiveMove,
};
use crate::{
    api::{GoDuration, Intent, Policy, StrategyEntry},
    cluster::{Cluster, Workload},
    plan::{Move, Refusal},
    report::{Reason, RunState},
};

pub struct Run {
    identity: RunIdentity,
    settings: RunSettings,
    stage: Stage,
    activity: Activity,
    /// The moves still to be made.
    queue: Queue,
    started: StartedMoves,
    given_up: GivenUp,
    usage: CachedUsage,
    status: StatusTracker,
}

struct RunSettings {
    policy: Arc<Policy>,
    start_time: DateTime<Utc>,
    evicting_since: DateTime<Utc>,
    /// Whether the run evicts only the pods of an approved plan.
    approved: bool,
}

enum Stage {
    Moving,
    /// No move may start for now, for this reason.
    Held(String),
    /// No more moves start, and those in flight are followed.
    Stopping(Stop),
    /// The moves are over. `stop` is why the run stopped early, if it did.
    CleaningUp {
        stop: Option<RunState>,
        next: Cleanup,
    },
    /// The process is stopping, and the run stores its progress for the next one.
    Leaving,
    Exited,
}

/// The effect whose answer the run waits for. Evictions are not among these: each move's phase tracks its own.
enum Activity {
    Idle,
    ReadingUsage {
        since: DateTime<Utc>,
    },
    WaitingForPlanner,
    /// `seen` is what had happened when the plan was asked for.
    Planning {
        seen: Changes,
    },
    Checking {
        planned: Move,
    },
    /// `intents` are those of the journal that is being stored, by UID.
    Storing {
        intents: HashMap<String, Intent>,
        purpose: status::WritePurpose,
    },
    SyncingTaints,
    MakingReports,
}

/// What the run will not try again.
#[derive(Default)]
struct GivenUp {
    /// By UID.
    pods: BTreeMap<String, GivenUpPod>,
    workloads: HashMap<Workload, Refusal>,
}

struct GivenUpPod {
    /// As namespace/name.
    pod: String,
    strategy: String,
    refusal: Refusal,
}

/// What the parts of one step share.
struct Step<'a> {
    shared: &'a mut SharedState,
    cluster: Result<&'a Cluster, &'a str>,
    now: DateTime<Utc>,
    /// Whether the ledger holds every move there is, and the cache shows them all.
    is_ledger_complete: bool,
    effects: Vec<Effect>,
}

impl Step<'_> {
    fn report(&mut self, event: RunEvent) {
        self.effects.push(Effect::Report(Box::new(event)));
    }
}

impl Run {
    /// Call it with the answer to each effect, and with [`Input::Tick`] whenever the cluster may have changed, at least
    /// a few times a second. Steps of different runs must not overlap.
    pub fn step(&mut self, shared: &mut SharedState, observation: Observation<'_>, input: Input) -> Vec<Effect> {
        let Observation {
            cluster,
            directive,
            awaiting_resumption,
            now,
        } = observation;
        shared.turn.stop_waiting(&self.identity.id);
        let mut step = Step {
            shared,
            cluster,
            now,
            is_ledger_complete: false,
            effects: Vec::new(),
        };
        let policy_before = self.settings.policy.clone();
        let follow_up = self.take_answer(&mut step, input);
        if matches!(self.stage, Stage::Exited) {
            return step.effects;
        }

        // A run that is not resumed yet may have claimed replacements, which no other move must take.
        if let (Ok(cluster), false) = (cluster, awaiting_resumption) {
            step.shared.ledger.observe(cluster, now);
            step.is_ledger_complete = !step.shared.ledger.cache_lags(now);
        }
        self.obey(&mut step, directive);
        self.note_progress(&mut step);

        match follow_up.filter(|_| policy_before == self.settings.policy) {
            Some(FollowUp::Plan) => self.start_plan(&mut step),
            Some(FollowUp::Evict(checked)) => self.evict_if_still_due(&mut step, &checked),
            None => {}
        }
        if matches!(self.activity, Activity::Idle) {
            self.decide(&mut step);
        }
        step.effects
    }

    fn obey(&mut self, step: &mut Step<'_>, directive: Directive) {
        let mut hold = step.cluster.err().map(str::to_owned);
        match directive {
            Directive::Go(policy) => self.adopt_policy(step, policy),
            Directive::Hold(cause) => hold = Some(cause),
            Directive::Stop(state) => self.stop(step, state),
            Directive::Leave => self.leave(),
        }
        let timeout = self.settings.policy.limits.run_timeout();
        if step.now >= self.settings.evicting_since + timeout {
            let message = format!("stopped at limits.runTimeout of {}", GoDuration::from(timeout));
            self.stop(step, RunState::new(Reason::TimedOut, message));
        }
        match (&self.stage, hold) {
            (Stage::Held(known), Some(cause)) if *known == cause => {}
            (Stage::Moving | Stage::Held(_), Some(cause)) => self.enter(Stage::Held(cause)),
            (Stage::Held(_), None) => self.enter(Stage::Moving),
            _ => {}
        }
    }

    fn decide(&mut self, step: &mut Step<'_>) {
        match self.stage {
            Stage::Moving => {
                if !self.store_progress_if_due(step) {
                    self.keep_moving(step);
                }
            }
            Stage::Held(_) | Stage::Stopping(_) => {
                if self.has_stopped(step) {
                    self.begin_cleanup(step);
                } else if !self.store_progress_if_due(step) {
                    self.lift_taints_once_placed(step);
                }
            }
            Stage::CleaningUp { .. } => self.clean_up(step),
            Stage::Leaving => self.store_and_leave(step),
            Stage::Exited => {}
        }
    }

    fn enter(&mut self, stage: Stage) {
        self.stage = stage;
        self.status.mark_changed();
    }

    fn start_activity(&mut self, step: &mut Step<'_>, activity: Activity, effect: Effect) {
        self.activity = activity;
        step.effects.push(effect);
    }

    fn entry_labelled(&self, label: &str) -> Option<&StrategyEntry> {
        self.settings
            .policy
            .strategies
            .iter()
            .find(|entry| entry.label() == label)
    }

    /// The run's unfinished moves.
    fn own_moves<'a>(&'a self, step: &'a Step<'_>) -> impl Iterator<Item = &'a ActiveMove> {
        step.shared.ledger.of_run(&self.identity.id)
    }
}
