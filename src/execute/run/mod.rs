//! One run, from when it is cleared to evict until it ends.
//!
//! It goes round one loop: take orders, look at the cluster, note what became of earlier moves, and then plan, evict
//! one pod, or wait. The files beside this one hold one of those steps each.

mod evicting;
mod following;
mod queue;
mod recording;
mod resuming;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use chrono::{DateTime, TimeDelta, Utc};
use hashbrown::HashMap;

use self::{evicting::Doubt, following::too_many_misses, queue::Queue, recording::Refused};
use super::{
    Directive, Engine, Interrupted, Resuming, RunIdentity, RunOwner,
    ledger::{LedgerSnapshot, Watcher},
    pacing,
    planning::Terms,
};
use crate::{
    api::{Eviction, GoDuration, Intent, NodeChange, Phase, Policy, RunStatus},
    cluster::{Sym, Workload},
    plan::{PastEviction, Refusal},
    report::{self, Reason, RunState},
};

/// How long a cancelled run still follows its moves.
const CANCEL_PATIENCE: TimeDelta = TimeDelta::seconds(10);

/// Marks a status as that of a run that may start evicting. If `approved`, it keeps to the pods that are listed.
pub fn clear_to_evict(status: &mut RunStatus, approved: bool, now: DateTime<Utc>) {
    status.start_time.get_or_insert(report::time(now));
    status.completion_time = None;
    let journal = status.journal.get_or_insert_default();
    (journal.evicting_since, journal.approved) = (Some(report::time(now)), approved);
}

struct Run<'a, H> {
    engine: &'a Engine,
    job: &'a RunIdentity,
    host: &'a mut H,
    watcher: Watcher,
    terms: Terms,
    /// As last stored, without its list of evictions.
    status: RunStatus,
    started: DateTime<Utc>,
    evicting_since: DateTime<Utc>,
    approved: bool,

    queue: Queue,
    /// The nodes that the planned moves need tainted.
    steer: BTreeSet<Sym>,
    /// Every node as the first plan had it.
    nodes: Vec<NodeChange>,
    /// The evictions so far: each one's entry in the status, and the same for the planner.
    evicted: Vec<(Eviction, PastEviction)>,
    /// By UID.
    refused: BTreeMap<String, Refused>,
    halted: HashMap<Workload, Refusal>,
    doubts: Vec<Doubt>,
    /// The unfinished moves' intents, as of the last look.
    underway: Vec<Intent>,
    /// How many of its finished moves lingered at the last look.
    lingering: usize,
    misses: usize,
    /// How many pods in a row were given up on because the API server kept failing.
    failures: usize,

    /// The pods that the stored status allows to be evicted.
    intended: BTreeSet<String>,
    unrecorded: bool,
    next_record: DateTime<Utc>,
    /// No eviction is sent before this, after the API server throttled or failed one.
    paused_until: DateTime<Utc>,
    /// Why nothing can be evicted just now.
    held: Option<String>,
    stop: Option<Stop>,
}

struct Stop {
    standing: RunState,
    /// Moves that have not finished by then are left as they are.
    abandon_at: DateTime<Utc>,
}

enum Action {
    Plan,
    /// Try the step at this place in the queue.
    Evict(usize),
    Wait,
    End,
}

impl Engine {
    /// Carries out a run that `clear_to_evict` has marked, or resumes it from its journal, and stores its last status.
    pub async fn execute<H: RunOwner>(
        &self,
        job: &RunIdentity,
        policy: Arc<Policy>,
        host: &mut H,
        mut status: RunStatus,
        resuming: Option<Resuming>,
    ) -> Result<(), Interrupted> {
        let now = Utc::now();
        let journal = status.journal.clone().unwrap_or_default();
        let rows = std::mem::take(&mut status.evictions);
        let mut run = Run {
            engine: self,
            job,
            host,
            watcher: self.ledger.watcher(),
            terms: self.terms(job, policy).await?,
            started: status.start_time.as_ref().map_or(now, report::instant),
            evicting_since: journal.evicting_since.as_ref().map_or(now, report::instant),
            approved: journal.approved,
            status,
            queue: Queue::default(),
            steer: BTreeSet::new(),
            nodes: Vec::new(),
            evicted: Vec::new(),
            refused: BTreeMap::new(),
            halted: HashMap::new(),
            doubts: Vec::new(),
            underway: Vec::new(),
            lingering: 0,
            misses: 0,
            failures: 0,
            intended: BTreeSet::new(),
            unrecorded: true,
            next_record: now,
            paused_until: now,
            held: None,
            stop: None,
        };
        run.resume(rows, journal).await?;
        drop(resuming);
        run.carry_out().await?;
        run.finish().await
    }
}

impl<H: RunOwner> Run<'_, H> {
    async fn carry_out(&mut self) -> Result<(), Interrupted> {
        loop {
            let (was_held, now) = (self.held.take(), Utc::now());
            if !self.take_orders(now) {
                self.record().await?;
                return Err(Interrupted::Leaving);
            }
            let (action, placing) = match self.engine.ledger.look() {
                Ok(view) => {
                    self.follow(&view);
                    (
                        self.decide(&view),
                        view.of_run(&self.job.id).any(|flight| flight.awaits_scheduler()),
                    )
                }
                Err(stale) => (self.endure(stale.to_string(), now), true),
            };
            self.unrecorded |= self.held != was_held;
            if self.stop.is_some() && !placing {
                self.let_go_of_nodes().await;
            }
            let result = match action {
                Action::End => return Ok(()),
                Action::Plan => self.plan().await,
                Action::Evict(index) => self.attempt(index).await,
                Action::Wait => {
                    self.watcher.pause().await;
                    Ok(())
                }
            };
            self.ride_out(result)?;
            if self.unrecorded && Utc::now() >= self.next_record {
                let result = self.record().await;
                self.ride_out(result)?;
            }
        }
    }

    /// An outage of the API server is waited out in place, since a run knows more than its status holds.
    fn ride_out(&mut self, result: Result<(), Interrupted>) -> Result<(), Interrupted> {
        match result {
            // The next look deals with a cache that broke just now.
            Err(Interrupted::Stale(_)) => Ok(()),
            Err(Interrupted::Status(error)) if error.is_passing() => {
                tracing::warn!(%error, "cannot store the run's status, so nothing is evicted");
                self.intended.clear();
                self.unrecorded = true;
                Ok(())
            }
            other => other,
        }
    }

    /// False if the process is leaving.
    fn take_orders(&mut self, now: DateTime<Utc>) -> bool {
        match self.host.directive(now) {
            Directive::Go(policy) if Arc::ptr_eq(&policy, &self.terms.policy) => {}
            Directive::Go(policy) => self.adopt(policy),
            Directive::Hold(why) => self.held = Some(why),
            Directive::Stop(standing) => self.stop(standing, now),
            Directive::Leave => return false,
        }
        let timeout = self.terms.policy.limits.run_timeout();
        if now >= self.evicting_since + timeout {
            let message = format!("stopped at limits.runTimeout of {}", GoDuration::from(timeout));
            self.stop(RunState::new(Reason::TimedOut, message), now);
        }
        true
    }

    /// The first cause to stop is the one that is reported, but a cancellation always shortens the wait.
    fn stop(&mut self, standing: RunState, now: DateTime<Utc>) {
        let limits = &self.terms.policy.limits;
        let abandon_at = match standing.reason.phase() {
            Phase::Cancelled => now + CANCEL_PATIENCE,
            // Time for the old pods to stop, and as much again for the new ones to start.
            _ => now + limits.ready_timeout() * 2,
        };
        match &mut self.stop {
            Some(stop) => stop.abandon_at = stop.abandon_at.min(abandon_at),
            None => {
                tracing::info!(reason = %standing.reason, "stopping: {}", standing.message);
                self.stop = Some(Stop { standing, abandon_at });
                self.unrecorded = true;
            }
        }
    }

    /// Waits out a broken cache, for as long as the run may last.
    fn endure(&mut self, cause: String, now: DateTime<Utc>) -> Action {
        let over = self
            .stop
            .as_mut()
            .filter(|stop| self.underway.is_empty() || now >= stop.abandon_at);
        let Some(stop) = over else {
            self.held = Some(cause);
            return Action::Wait;
        };
        if stop.standing.reason == Reason::TimedOut {
            stop.standing = RunState::new(Reason::ClusterUnreadable, format!("{}: {cause}", stop.standing.message));
        }
        Action::End
    }

    fn decide(&mut self, view: &LedgerSnapshot) -> Action {
        let idle = self.underway.is_empty() && self.doubts.is_empty();
        if let Some(stop) = &self.stop {
            return if idle || view.now >= stop.abandon_at {
                Action::End
            } else {
                Action::Wait
            };
        }
        if self.held.is_some() || self.engine.ledger.is_resuming() || pacing::cache_lags(view) {
            return Action::Wait;
        }
        // A replacement is called stranded only after `readyTimeout`, by when many more pods could have followed it.
        let astray = view.of_run(&self.job.id).filter(|flight| flight.is_astray()).count();
        if astray > 0 && too_many_misses(self.misses + astray, self.evicted.len()) {
            self.held = Some("too many replacements have come back or have no node yet".into());
            return Action::Wait;
        }
        self.next_in_queue(view, idle)
    }
}

impl<H> Drop for Run<'_, H> {
    fn drop(&mut self) {
        self.engine.ledger.forget(&self.job.id);
        // If the run did not get to remove its taints, the next sweep does.
        self.engine.steering.want(&self.job.id, BTreeSet::new());
    }
}
