//! One eviction: record the intent, steer, take the turn, check again, ask, and see the replacement bound.

use std::{
    collections::BTreeSet,
    time::{Duration, Instant},
};

use chrono::{DateTime, TimeDelta, Utc};

use super::Run;
use crate::{
    api::{Eviction, Intent, SkipReason},
    cluster::{Cluster, Sym},
    execute::{
        Interrupted, RunEvent, RunOwner,
        evict::{self, Answer, Target},
        flight::{self, Departure, Flight},
        pacing,
    },
    plan::{Move, Refusal},
    report::{self, Reason, RunState},
};

/// How long all runs wait for a replacement to be bound. After that its room is only reserved.
const BINDING_PATIENCE: Duration = Duration::from_secs(3);
/// How often one pod's eviction is sent. The pauses in between are 1, 2 and 4 seconds.
const ATTEMPTS: u32 = 4;
/// After giving up on so many pods in a row, the run concludes that the API server is the trouble.
const FAILURES: usize = 3;
/// How long an unanswered request is thought able to arrive.
const DOUBT: TimeDelta = TimeDelta::seconds(15);
/// The scheduler has a cache of its own, which is given this long to show a taint that ours shows.
const SCHEDULER_LAG: Duration = Duration::from_millis(250);

/// An eviction that got no answer, and had not happened when we looked.
pub struct Doubt {
    pub flight: Flight,
    pub row: Eviction,
    pub until: DateTime<Utc>,
}

impl<H: RunOwner> Run<'_, H> {
    pub(super) async fn attempt(&mut self, index: usize) -> Result<(), Interrupted> {
        let Some(mut step) = self.queue.steps.get(index).map(|step| step.planned.clone()) else {
            return Ok(());
        };
        if !self.intended.contains(&*step.pod.uid) {
            return self.record_intents(index).await;
        }
        if !self.steer_nodes().await? {
            return Ok(());
        }

        // One eviction at a time across all runs, so that each is judged on a cluster that shows the one before.
        let (engine, job) = (self.engine, self.job);
        let _turn = engine.evicting.take(job.lane()).await;
        let view = engine.ledger.look()?;
        self.follow(&view);
        let still_queued = self
            .queue
            .steps
            .iter()
            .any(|queued| queued.planned.pod.uid == step.pod.uid);
        if !still_queued || pacing::cache_lags(&view) {
            return Ok(());
        }
        let present = view.cluster.pod(&step.pod.namespace, &step.pod.name);
        let Some(pod) = present.filter(|pod| pod.uid == step.pod.uid && !pod.is_terminating()) else {
            self.drop_vanished(&step);
            return Ok(());
        };
        step.pod = pod.clone();
        if let Some(queued) = self
            .queue
            .steps
            .iter_mut()
            .find(|queued| queued.planned.pod.uid == pod.uid)
        {
            queued.planned.pod = pod.clone();
        }
        if !self.is_due(&view, &step) {
            return Ok(());
        }

        let question = engine.question(job, &self.terms, &view, self.history(), step.workload.as_ref());
        let checked = match question.recheck(&step, self.namesakes(step.entry)).await? {
            Ok(checked) => checked,
            Err(refusal) => {
                self.set_aside(&step, refusal);
                return Ok(());
            }
        };
        if checked.assumed != step.assumed {
            self.queue.note_surprise();
        }
        let intent = self.intent(&view.cluster, &checked);
        drop(view);
        if self.is_cleared() && self.send(&checked, intent).await? {
            self.await_binding(&checked.pod.uid).await;
        }
        Ok(())
    }

    pub(super) fn intent(&self, cluster: &Cluster, step: &Move) -> Intent {
        let clean_up = self
            .terms
            .policy
            .strategies
            .get(step.entry)
            .is_some_and(|entry| entry.strategy.is_clean_up());
        flight::intent(cluster, step, clean_up)
    }

    /// An approved plan names each move's entry only by its label, which later entries may share.
    fn namesakes(&self, entry: usize) -> Vec<usize> {
        let policy = &self.terms.policy;
        let later = entry + 1..if self.approved { policy.strategies.len() } else { 0 };
        later
            .filter(|other| report::label(policy, *other) == report::label(policy, entry))
            .collect()
    }

    /// A pod that has gone is no longer wanted by any strategy, so it is mentioned only if someone approved its move.
    fn drop_vanished(&mut self, step: &Move) {
        if self.approved {
            self.refuse(step, Refusal::new(SkipReason::Changed, "the pod has gone"));
        }
        self.queue.remove(&step.pod.uid);
        self.queue.note_surprise();
    }

    /// The last word before an eviction. Nothing may be awaited between this and the request.
    fn is_cleared(&mut self) -> bool {
        let policy = self.terms.policy.clone();
        self.take_orders(Utc::now())
            && self.held.is_none()
            && self.stop.is_none()
            && policy == self.terms.policy
            && self.engine.ledger.is_current()
    }

    /// Whether the pod was evicted.
    async fn send(&mut self, step: &Move, intent: Intent) -> Result<bool, Interrupted> {
        let (pod, limits, ledger) = (&step.pod, &self.terms.policy.limits, &self.engine.ledger);
        let flight = Flight::new(
            self.job.id.clone(),
            Departure::of(step),
            intent,
            limits.ready_timeout(),
            Utc::now(),
        );
        let row = report::eviction(&self.terms.policy, step);
        // Entered first, or another run could see the pod stopping and not know why.
        ledger.launch(flight.clone());
        let target = Target {
            namespace: pod.namespace.as_str(),
            name: &pod.name,
            uid: &pod.uid,
        };
        let answer = evict::evict(&self.engine.client, target, limits.grace_period_seconds).await?;

        let (refusal, lost, final_) = match answer {
            Answer::Evicted => {
                self.commit(&flight, row);
                return Ok(true);
            }
            Answer::Refused(refusal) => (refusal, false, true),
            Answer::Deferred(refusal) => (refusal, false, false),
            Answer::Lost(refusal) => (refusal, true, false),
        };
        ledger.retract(&pod.uid);
        self.host.observe(RunEvent::Refused {
            pod: &row.pod,
            reason: refusal.reason,
            message: &refusal.message,
        });
        if lost {
            self.doubts.retain(|doubt| doubt.row.uid != row.uid);
            self.doubts.push(Doubt {
                flight,
                row,
                until: Utc::now() + DOUBT,
            });
        }
        self.note_refusal(step, refusal, final_);
        Ok(false)
    }

    fn note_refusal(&mut self, step: &Move, refusal: Refusal, final_: bool) {
        let (now, reason) = (Utc::now(), refusal.reason);
        let server_trouble = matches!(reason, SkipReason::Throttled | SkipReason::ApiError);
        // A budget that moves under way have just spent refuses before the cache shows it. Pacing takes over from there.
        let own_doing = reason == SkipReason::DisruptionBudget && !final_ && !self.underway.is_empty();
        let setbacks = self.queue.setbacks(&step.pod.uid);
        setbacks.retry_at = now + TimeDelta::seconds(1 << setbacks.attempts.min(ATTEMPTS));
        setbacks.attempts += u32::from(!own_doing);
        if !final_ && setbacks.attempts < ATTEMPTS {
            if server_trouble {
                self.paused_until = setbacks.retry_at;
            }
            return;
        }
        // The permission covers a namespace, so the pod's siblings would fare no better.
        if let (SkipReason::Forbidden, Some(workload)) = (reason, &step.workload) {
            self.halted.insert(workload.clone(), refusal.clone());
        }
        self.failures = if server_trouble { self.failures + 1 } else { 0 };
        if self.failures >= FAILURES {
            let message = format!("the eviction of {FAILURES} pods in a row failed: {}", refusal.message);
            self.stop(RunState::new(Reason::EvictionsFailed, message), now);
        }
        self.refuse(step, refusal);
    }

    /// Keeps the turn until the cache shows the eviction and, if that is a matter of moments, the replacement's node.
    async fn await_binding(&mut self, uid: &str) {
        let start = Instant::now();
        while start.elapsed() < BINDING_PATIENCE {
            let pending = self.engine.ledger.look().is_ok_and(|view| {
                let mut ours = view.underway().filter(|flight| flight.intent.uid == uid);
                ours.any(|flight| !flight.seen || (flight.is_replaced_at_once() && flight.awaits_scheduler()))
            });
            if !pending {
                return;
            }
            self.watcher.next_change().await;
        }
    }

    /// Brings the taints into line with the plan. True if they are in line already.
    async fn steer_nodes(&mut self) -> Result<bool, Interrupted> {
        let (steering, run) = (&self.engine.steering, &self.job.id);
        let held = steering.wanted_by(run);
        if held.is_empty() && self.steer.is_empty() {
            return Ok(true);
        }
        let (wanted, edits) = {
            let view = self.engine.ledger.look()?;
            // A replacement that the scheduler has yet to place was predicted with the taints as they are.
            let placing = view.of_run(run).any(Flight::awaits_scheduler);
            let wanted: BTreeSet<Sym> = if placing {
                &self.steer | &held
            } else {
                self.steer.clone()
            };
            let missing = wanted
                .iter()
                .filter(|name| view.cluster.node(name).is_some_and(|node| !node.steered));
            let edits: Vec<Sym> = missing.chain(held.difference(&wanted)).cloned().collect();
            (wanted, edits)
        };
        steering.want(run, wanted);
        if edits.is_empty() {
            return Ok(true);
        }
        match steering.apply(edits).await {
            Ok(()) => {}
            Err(error) if error.is_passing() => tracing::warn!(%error, "cannot set the steering taint"),
            Err(error) => {
                let message =
                    format!("placement.steering needs the optional permission to get and patch nodes: {error}");
                self.stop(RunState::new(Reason::SteeringFailed, message), Utc::now());
            }
        }
        tokio::time::sleep(SCHEDULER_LAG).await;
        Ok(false)
    }

    pub(super) async fn let_go_of_nodes(&mut self) {
        let held = self.engine.steering.want(&self.job.id, BTreeSet::new());
        if let Err(error) = self.engine.steering.apply(held).await {
            tracing::warn!(%error, "cannot remove the steering taint");
        }
    }
}
