//! Writes the run's status: the intents before evictions, progress now and then, and the end.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{TimeDelta, Utc};
use hashbrown::HashSet;

use super::{Run, queue::Step};
use crate::{
    api::{Eviction, Intent, Journal, Outcome, SkipReason},
    execute::{Interrupted, RunOwner},
    plan::{self, Move, Refusal},
    report::{self, Reason, RunState, SkipEntry, count},
};

/// How many evictions one write of the status allows. After a crash, a pod among them that someone else deleted cannot
/// be told from an evicted one, which speaks for few.
const BATCH: usize = 20;
/// Each write stores the whole status again, so a long run takes larger batches, and needs only about so many.
const BATCHES: usize = 10;
/// The most pods of the same second that a stored intent lists.
const MOST_OTHERS: usize = 16;

/// A pod that the run has given up on.
pub struct Refused {
    pod: String,
    strategy: String,
    pub refusal: Refusal,
}

impl<H: RunOwner> Run<'_, H> {
    pub(super) fn refuse(&mut self, step: &Move, refusal: Refusal) {
        let policy = self.terms.policy.clone();
        self.refuse_named(
            &step.pod.uid,
            &step.pod.key(),
            report::label(&policy, step.entry),
            refusal,
        );
    }

    pub(super) fn refuse_named(&mut self, uid: &str, pod: &str, strategy: &str, refusal: Refusal) {
        self.refused.insert(
            uid.to_owned(),
            Refused {
                pod: pod.to_owned(),
                strategy: strategy.to_owned(),
                refusal,
            },
        );
        self.queue.remove(uid);
        self.queue.note_surprise();
        self.unrecorded = true;
    }

    /// Stores the intent to make the step at this place in the queue, and those that are likely to follow it. A workload
    /// gives up few pods at a time, so every workload's first step comes before any second.
    pub(super) async fn record_intents(&mut self, index: usize) -> Result<(), Interrupted> {
        let mut seen = BTreeMap::<_, usize>::new();
        let mut ranked: Vec<_> = (self.queue.steps.iter().enumerate())
            .map(|(at, Step { planned, .. })| {
                let round = seen
                    .entry(&planned.workload)
                    .and_modify(|round| *round += 1)
                    .or_default();
                (at != index, *round, at, &*planned.pod.uid)
            })
            .collect();
        ranked.sort_unstable();
        let next = ranked.into_iter().map(|(.., uid)| uid);
        let reserved = next.filter(|uid| self.engine.ledger.reserve(&self.job.id, uid));
        let batch = BATCH.max((self.evicted.len() + self.queue.steps.len()) / BATCHES);
        self.intended = reserved.take(batch).map(str::to_owned).collect();
        self.record().await
    }

    pub(super) async fn record(&mut self) -> Result<(), Interrupted> {
        let mut intents = self.underway.clone();
        intents.extend(self.doubts.iter().map(|doubt| doubt.flight.intent.clone()));
        // Without the cluster at hand no intent can be noted. Those that lapse are recorded again when they are due.
        let view = self.engine.ledger.look().ok().filter(|_| self.stop.is_none());
        let steps = self.queue.steps.iter().map(|step| &step.planned);
        let intended = steps.filter(|step| self.intended.contains(&*step.pod.uid));
        let next: Vec<Intent> = intended
            .filter_map(|step| Some(self.intent(&view.as_ref()?.cluster, step)))
            .collect();
        drop(view);
        self.intended = next.iter().map(|intent| intent.uid.clone()).collect();
        intents.extend(next);

        let listed: BTreeSet<String> = intents.iter().map(|intent| intent.uid.clone()).collect();
        self.status.journal = Some(Journal {
            evicting_since: Some(report::time(self.evicting_since)),
            approved: self.approved,
            steer: self.steer.iter().map(ToString::to_string).collect(),
            intents: intents.into_iter().map(shorten).collect(),
        });
        self.store(&RunState::new(Reason::Running, self.progress())).await?;
        self.engine.ledger.release(&self.job.id, |uid| listed.contains(uid));
        Ok(())
    }

    pub(super) async fn finish(mut self) -> Result<(), Interrupted> {
        self.let_go_of_nodes().await;
        // A run that stops right after a restart or an edit has no plan, and only a plan can say which pods stay.
        if self.queue.is_unplanned()
            && let Err(error) = self.plan().await
        {
            tracing::warn!(%error, "cannot list the pods that stay");
        }
        let stop = self.stop.take().map(|stop| stop.standing);
        if let Some(stop) = &stop {
            for step in std::mem::take(&mut self.queue.steps) {
                self.refuse(&step.planned, Refusal::new(SkipReason::RunStopped, &*stop.message));
            }
        }
        self.doubts.clear();
        self.count_by_strategy();
        self.measure_nodes();
        match self.engine.findings(self.job, &self.terms).await {
            Ok(findings) => self.status.findings = findings,
            Err(error) => tracing::warn!(%error, "cannot make the policy's reports"),
        }
        let standing = match stop.or_else(|| self.failure()) {
            Some(stop) => RunState::new(stop.reason, format!("{}; {}", stop.message, self.tally())),
            None => RunState::new(Reason::Succeeded, self.tally()),
        };
        self.store(&standing).await
    }

    async fn store(&mut self, standing: &RunState) -> Result<(), Interrupted> {
        let now = Utc::now();
        let mut status = self.status.clone();
        status.evictions = self.rows();
        let listed: HashSet<String> = status.evictions.iter().map(|row| row.uid.clone()).collect();
        let planned = self.queue.skips.iter().filter(|skip| {
            let uid = &*skip.pod.uid;
            !listed.contains(uid) && !self.refused.contains_key(uid)
        });
        let refused = self.refused.values().map(|refused| {
            let (namespace, name) = refused.pod.split_once('/').unwrap_or_default();
            SkipEntry {
                namespace,
                name,
                strategy: &refused.strategy,
                refusal: &refused.refusal,
            }
        });
        let stayed: Vec<SkipEntry> = refused
            .chain(planned.map(|skip| SkipEntry::of(&self.terms.policy, skip)))
            .collect();
        report::set_skips(&mut status, stayed, self.job.caps);
        report::set_state(&mut status, standing, now);
        report::fit(&mut status, self.job.caps);

        // The memory goes first, since an eviction that the status shows as made is not noted again after a crash.
        self.engine.memory.save().await;
        self.host.record(&status).await?;
        self.status.conditions.clone_from(&status.conditions);
        self.unrecorded = false;
        // A long status is written less often.
        self.next_record = Utc::now() + TimeDelta::milliseconds(1000 + 30 * status.evictions.len() as i64);
        Ok(())
    }

    /// The evictions so far, and then those to come.
    fn rows(&self) -> Vec<Eviction> {
        let made = self.evicted.iter().map(|(row, _)| row.clone());
        let doubted = self.doubts.iter().map(|doubt| doubt.row.clone());
        let queued = self.queue.steps.iter().map(|step| &step.planned);
        let queued = queued.filter(|step| self.doubts.iter().all(|doubt| *doubt.row.uid != *step.pod.uid));
        made.chain(doubted)
            .chain(queued.map(|step| report::eviction(&self.terms.policy, step)))
            .collect()
    }

    /// The last plan's counts include moves that a stop or an approval has kept from being made.
    fn count_by_strategy(&mut self) {
        let names: Vec<String> = self
            .status
            .strategies
            .iter()
            .map(|strategy| strategy.name.clone())
            .collect();
        for strategy in &mut self.status.strategies {
            if names.iter().filter(|name| **name == strategy.name).count() == 1 {
                strategy.planned = self
                    .evicted
                    .iter()
                    .filter(|(row, _)| row.strategy == strategy.name)
                    .count() as u32;
            }
        }
    }

    /// Replaces the figures that were planned for the nodes with the real ones.
    fn measure_nodes(&mut self) {
        let Some(view) = self.engine.ledger.look().ok().filter(|_| !self.nodes.is_empty()) else {
            return;
        };
        let mut real: BTreeMap<String, _> = plan::utilisation(&view.cluster)
            .into_iter()
            .map(|(node, figures)| (node.to_string(), figures))
            .collect();
        let mut nodes = std::mem::take(&mut self.nodes);
        nodes.retain_mut(|node| real.remove(&node.name).map(|figures| node.after = figures).is_some());
        report::set_nodes(&mut self.status, nodes, self.job.caps);
    }

    /// A run that was able to evict nothing of what it set out to has not done its job.
    fn failure(&self) -> Option<RunState> {
        use SkipReason::{ApiError, Forbidden, Throttled};
        let mut refusals = self.refused.values().map(|refused| &refused.refusal);
        let cause = refusals.find(|refusal| matches!(refusal.reason, Forbidden | Throttled | ApiError))?;
        let message = format!("no eviction succeeded: {}", cause.message);
        self.evicted
            .is_empty()
            .then(|| RunState::new(Reason::EvictionsFailed, message))
    }

    fn progress(&self) -> String {
        let counts = format!(
            "{} evicted, {} under way, {} to come",
            self.evicted.len(),
            self.underway.len(),
            self.queue.steps.len()
        );
        match (&self.stop, &self.held) {
            (Some(stop), _) => format!(
                "{}; following {}",
                stop.standing.message,
                count(self.underway.len(), "move")
            ),
            (None, Some(cause)) => format!("{counts}; paused: {cause}"),
            (None, None) => counts,
        }
    }

    /// `evicted 3 pods: 2 moved, 1 not Ready in time`
    fn tally(&self) -> String {
        let fates = [
            (Outcome::Moved, "moved"),
            (Outcome::Removed, "removed"),
            (Outcome::CameBack, "came back"),
            (Outcome::Stranded, "found no node"),
            (Outcome::NotReady, "not Ready in time"),
            (Outcome::NotReplaced, "not replaced"),
            (Outcome::Evicting, "still under way"),
        ];
        let parts: Vec<String> = (fates.iter())
            .map(|(outcome, fate)| {
                (
                    self.evicted.iter().filter(|(row, _)| row.outcome == *outcome).count(),
                    fate,
                )
            })
            .filter(|(number, _)| *number > 0)
            .map(|(number, fate)| format!("{number} {fate}"))
            .collect();
        match self.evicted.len() {
            0 => "evicted no pod".to_owned(),
            evicted => format!("evicted {}: {}", count(evicted, "pod"), parts.join(", ")),
        }
    }
}

/// Where many pods were created in one second, the stored mark moves on to the next second instead of listing them. At
/// worst, a resumed run then fails to name a replacement.
fn shorten(mut intent: Intent) -> Intent {
    if intent.others.len() > MOST_OTHERS {
        intent.others.clear();
        intent.created_since = intent
            .created_since
            .map(|since| report::time(report::instant(&since) + TimeDelta::seconds(1)));
    }
    intent
}
