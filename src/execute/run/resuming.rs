//! Picks a run up from its stored status: an approved plan, or what an earlier process left unfinished.

use chrono::Utc;

use super::{Run, following::made};
use crate::{
    api::{Eviction, Intent, Journal, Outcome, SkipReason},
    cluster::{Cluster, Sym},
    execute::{
        Interrupted, RunOwner,
        evict::{self, Target},
        flight::{Departure, Flight},
    },
    plan::{Move, Refusal},
};

impl<H: RunOwner> Run<'_, H> {
    pub(super) async fn resume(&mut self, rows: Vec<Eviction>, journal: Journal) -> Result<(), Interrupted> {
        let (engine, job) = (self.engine, self.job);
        let cluster = engine.ledger.look()?.cluster;
        // Whoever can write a status must not gain any reach by it.
        if job.tenant.is_none() {
            self.steer = journal.steer.iter().map(|node| Sym::from(&**node)).collect();
            engine.steering.want(&job.id, self.steer.clone());
        }
        for row in rows {
            let Some((namespace, name)) = row.pod.split_once('/').filter(|(namespace, _)| job.reaches(namespace))
            else {
                continue;
            };
            let intent = journal.intents.iter().find(|intent| intent.uid == row.uid);
            let target = Target {
                namespace,
                name,
                uid: &row.uid,
            };
            match (row.outcome, intent) {
                (Outcome::Planned, Some(intent)) if evict::was_evicted(&engine.client, target).await? => {
                    let flight = self.relaunch(&cluster, &row, intent);
                    self.commit(&flight, row);
                }
                (Outcome::Planned, _) if self.approved => self.requeue(&cluster, &row),
                (Outcome::Planned, _) => {}
                (_, intent) => {
                    if let Some(intent) = intent.filter(|_| row.outcome == Outcome::Evicting) {
                        self.relaunch(&cluster, &row, intent);
                        self.underway.push(intent.clone());
                    }
                    self.recall(row, intent);
                }
            }
        }
        // The stored status still lists these, so no other run may have them until it is written again.
        for intent in &journal.intents {
            engine.ledger.reserve(&job.id, &intent.uid);
        }
        Ok(())
    }

    fn relaunch(&self, cluster: &Cluster, row: &Eviction, intent: &Intent) -> Flight {
        let made = made(row, None);
        let pod = cluster
            .pod(&made.namespace, &made.pod)
            .filter(|pod| *pod.uid == *row.uid)
            .cloned();
        let departure = Departure {
            namespace: made.namespace,
            name: made.pod.into(),
            workload: made.workload,
            from: made.from,
            pod,
        };
        let timeout = self.terms.policy.limits.ready_timeout();
        let flight = Flight::new(self.job.id.clone(), departure, intent.clone(), timeout, Utc::now());
        let flight = flight.recalling(row.replacement.clone());
        self.engine.ledger.launch(flight.clone());
        flight
    }

    fn recall(&mut self, row: Eviction, intent: Option<&Intent>) {
        let made = made(&row, intent.and_then(|intent| intent.assumed.as_deref()));
        self.misses += usize::from(matches!(row.outcome, Outcome::CameBack | Outcome::Stranded));
        if let Some(workload) = made.workload.as_ref().filter(|_| row.outcome == Outcome::NotReady) {
            self.halt(workload, &row);
        }
        self.evicted.push((row, made));
    }

    fn requeue(&mut self, cluster: &Cluster, row: &Eviction) {
        let made = made(row, row.predicted.first().map(String::as_str));
        let Some(pod) = cluster
            .pod(&made.namespace, &made.pod)
            .filter(|pod| *pod.uid == *row.uid)
        else {
            let refusal = Refusal::new(SkipReason::Changed, "the pod has gone");
            return self.refuse_named(&row.uid, &row.pod, &row.strategy, refusal);
        };
        let entry = self
            .terms
            .policy
            .strategies
            .iter()
            .find(|entry| entry.label() == row.strategy);
        let step = Move {
            pod: pod.clone(),
            workload: cluster.workload_of(pod),
            entry: 0,
            why: row.why.clone(),
            predicted: row.predicted.iter().map(|node| Sym::from(&**node)).collect(),
            assumed: made.to,
            must_leave: entry.is_some_and(|entry| !entry.strategy.is_clean_up()),
        };
        self.enqueue_approved(step, &row.strategy);
    }
}
