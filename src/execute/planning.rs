//! Asks the planner, off the async threads, with all that the ledger and the memory know.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use chrono::{DateTime, Utc};
use tokio::task::spawn_blocking;

use super::{Engine, Interrupted, RunEvent, RunIdentity, RunOwner, ledger::LedgerSnapshot, memory::Inquiry};
use crate::{
    api::{Finding, Journal, Policy, RunStatus, SkipReason},
    cluster::{Cluster, Usage, Workload},
    diagnose,
    plan::{self, Allowance, History, Move, Plan, Refusal, Request},
    report,
};

/// So that a run's status can list every move.
const MOST_MOVES: usize = 1000;

/// A `plan::Request` that owns its parts, so that it can go to another thread.
pub struct Question {
    cluster: Cluster,
    policy: Arc<Policy>,
    namespaces: Option<Vec<String>>,
    now: DateTime<Utc>,
    usage: Arc<Usage>,
    history: History,
    allowance: (usize, String),
}

/// What a run plans with, besides the cluster.
pub struct Terms {
    pub policy: Arc<Policy>,
    pub usage: Arc<Usage>,
}

impl Question {
    fn request(&self) -> Request<'_> {
        Request {
            cluster: &self.cluster,
            policy: &self.policy,
            namespaces: self.namespaces.as_deref(),
            now: self.now,
            usage: &self.usage,
            history: &self.history,
            allowance: Allowance {
                moves: self.allowance.0,
                cause: &self.allowance.1,
            },
        }
    }

    /// Judges one move on the cluster as it is now. The first of the strategy entries that accepts it has it.
    pub async fn recheck(self, step: &Move, entries: Vec<usize>) -> Result<Result<Move, Refusal>, Interrupted> {
        if self.allowance.0 == 0 {
            return Ok(Err(Refusal::new(SkipReason::LimitReached, self.allowance.1)));
        }
        let (pod, first) = (step.pod.clone(), step.entry);
        let judge = move || {
            let judge = |entry| plan::recheck(&self.request(), &pod, entry);
            judge(first).or_else(|refusal| entries.into_iter().find_map(|entry| judge(entry).ok()).ok_or(refusal))
        };
        Ok(spawn_blocking(judge).await?)
    }
}

impl Engine {
    /// Reads what a run needs before its first plan.
    pub(super) async fn terms(&self, job: &RunIdentity, policy: Arc<Policy>) -> Result<Terms, Interrupted> {
        self.memory.load().await.map_err(Interrupted::Memory)?;
        let usage = Arc::new(self.usage.read(&policy, job.tenant.as_deref()).await);
        Ok(Terms { policy, usage })
    }

    /// Completes the run's own history with the moves of all runs and the holds on `only` that workload, or on all.
    pub(super) fn question(
        &self,
        job: &RunIdentity,
        terms: &Terms,
        view: &LedgerSnapshot,
        mut history: History,
        only: Option<&Workload>,
    ) -> Question {
        let (limits, now) = (&terms.policy.limits, view.now);
        history.in_flight = view.for_planner();
        history.steered = self.steering.held_alone(&job.id);
        let mut allowance = (
            MOST_MOVES.saturating_sub(history.evictions.len()),
            format!("a run makes at most {MOST_MOVES} moves"),
        );
        self.memory.with(|notes| {
            let inquiry = Inquiry {
                cluster: &view.cluster,
                run: &job.id,
                cooldown: limits.workload_cooldown(),
                now,
            };
            notes.add_holds(&mut history, only, &inquiry);
            if let Some(rate) = limits.rate {
                let left = notes.rate_left(&job.rate_key(), rate, now);
                if left < allowance.0 {
                    let evictions = report::count(rate.evictions as usize, "eviction");
                    allowance = (left, format!("limits.rate allows {evictions} per {}", rate.per));
                }
            }
        });
        Question {
            cluster: view.cluster.clone(),
            policy: terms.policy.clone(),
            namespaces: job.namespaces.clone(),
            now,
            usage: terms.usage.clone(),
            history,
            allowance,
        }
    }

    /// Waits for a turn, and only then asks for the question, so that it is about the present.
    pub(super) async fn plan(
        &self,
        lane: &str,
        question: impl FnOnce(&LedgerSnapshot) -> Question,
    ) -> Result<(Plan, Duration), Interrupted> {
        let turn = self.planning.take(lane).await;
        let question = question(&self.ledger.look()?);
        let work = move || {
            let (_turn, start) = (turn, Instant::now());
            (plan::plan(&question.request()), start.elapsed())
        };
        Ok(spawn_blocking(work).await?)
    }

    /// What the policy's `reports` find.
    pub(super) async fn findings(&self, job: &RunIdentity, terms: &Terms) -> Result<Vec<Finding>, Interrupted> {
        if terms.policy.reports.is_empty() {
            return Ok(Vec::new());
        }
        let turn = self.planning.take(job.lane()).await;
        let LedgerSnapshot { cluster, now, .. } = self.ledger.look()?;
        let (policy, usage, namespaces) = (terms.policy.clone(), terms.usage.clone(), job.namespaces.clone());
        let work = move || {
            let _turn = turn;
            diagnose::findings(&cluster, &policy, namespaces.as_deref(), now, &usage)
        };
        Ok(spawn_blocking(work).await?)
    }

    /// Plans, and evicts nothing. The status is a finished dry run's, but for the journal that an approval would need.
    pub async fn preview(
        &self,
        job: &RunIdentity,
        policy: Arc<Policy>,
        host: &mut impl RunOwner,
    ) -> Result<RunStatus, Interrupted> {
        let terms = self.terms(job, policy).await?;
        let started = Utc::now();
        let (mut plan, took) = self
            .plan(job.lane(), |view| {
                self.question(job, &terms, view, History::default(), None)
            })
            .await?;
        host.observe(RunEvent::Planned(took));
        if job.tenant.is_some() {
            plan.nodes.clear();
        }
        let mut status = report::planned(&terms.policy, &plan, job.caps, started);
        status.findings = self.findings(job, &terms).await?;
        status.journal = Some(Journal {
            steer: plan.steer.iter().map(ToString::to_string).collect(),
            ..Journal::default()
        });
        report::fit(&mut status, job.caps);
        Ok(status)
    }
}
