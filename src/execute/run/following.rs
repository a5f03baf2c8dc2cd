//! Notes what became of the run's moves, and draws the consequences.

use chrono::Utc;
use k8s_openapi::api::core::v1::ObjectReference;

use super::Run;
use crate::{
    api::{Eviction, GoDuration, Outcome, SkipReason},
    cluster::{Cluster, Sym, Workload},
    execute::{
        RunEvent, RunOwner, Severity,
        flight::{Departure, Flight},
        ledger::LedgerSnapshot,
        memory::workload_named,
    },
    plan::{PastEviction, Refusal},
    report::{Reason, RunState},
};

/// A run stops at so many misses, if they are also one in `MISS_SHARE` of its moves. On a large cluster the
/// scheduler scores only a sample of the nodes, so an odd miss among hundreds of moves says nothing.
const MISSES: usize = 3;
const MISS_SHARE: usize = 4;

pub fn too_many_misses(misses: usize, moves: usize) -> bool {
    misses >= MISSES && misses * MISS_SHARE >= moves
}

/// What the planner needs to know of an entry in the status.
pub fn made(row: &Eviction, assumed: Option<&str>) -> PastEviction {
    let (namespace, pod) = row.pod.split_once('/').unwrap_or_default();
    PastEviction {
        namespace: namespace.into(),
        pod: pod.into(),
        workload: row.workload.as_deref().and_then(|name| workload_named(namespace, name)),
        strategy: row.strategy.clone(),
        from: row.from.as_deref().map(Sym::from),
        to: row.to.as_deref().or(assumed).map(Sym::from),
        replacement: row.replacement.as_deref().map(Box::from),
        evicted_at: Utc::now(),
        finished_at: None,
        measured: None,
        demand: None,
    }
}

impl<H: RunOwner> Run<'_, H> {
    /// Enters an eviction that has happened.
    pub(super) fn commit(&mut self, flight: &Flight, mut row: Eviction) {
        let (job, now, limits) = (self.job, Utc::now(), &self.terms.policy.limits);
        row.outcome = Outcome::Evicting;
        self.engine.memory.with(|notes| {
            if let Some(rate) = limits.rate {
                notes.note_eviction(&job.rate_key(), rate, now);
            }
            if let Some(workload) = flight.departure.workload.as_ref().filter(|_| !flight.intent.clean_up) {
                notes.note_move(workload, &job.id, limits.workload_cooldown(), now);
            }
        });
        self.announce(&flight.departure, &row);
        self.host.observe(RunEvent::Evicted(&row));

        self.queue.remove(&row.uid);
        self.refused.remove(&row.uid);
        self.doubts.retain(|doubt| doubt.row.uid != row.uid);
        self.underway.push(flight.intent.clone());
        let made = made(&row, flight.intent.assumed.as_deref());
        self.evicted.push((row, made));
        self.queue.note_progress();
        (self.failures, self.unrecorded) = (0, true);
    }

    pub(super) fn follow(&mut self, view: &LedgerSnapshot) {
        let job = self.job;
        let mut lingered = self.lingering;
        self.underway.clear();
        for flight in view.of_run(&job.id).filter(|flight| !flight.acknowledged) {
            self.update(flight);
            match flight.outcome {
                None => self.underway.push(flight.intent.clone()),
                Some(outcome) => {
                    lingered += 1;
                    self.settle(flight, outcome, view);
                    self.engine.ledger.acknowledge(&flight.intent.uid);
                }
            }
        }
        self.lingering = view.of_run(&job.id).filter(|flight| flight.lingering).count();
        if self.lingering < lingered {
            self.queue.note_progress();
            self.queue.unpark();
        }
        self.resolve_doubts(view);
    }

    fn resolve_doubts(&mut self, view: &LedgerSnapshot) {
        for doubt in std::mem::take(&mut self.doubts) {
            if doubt
                .flight
                .old_pod(&view.cluster)
                .is_none_or(|pod| pod.is_terminating())
            {
                self.engine.ledger.launch(doubt.flight.clone());
                self.commit(&doubt.flight, doubt.row);
            } else if view.now < doubt.until {
                self.doubts.push(doubt);
            }
        }
    }

    fn entry_of(&mut self, flight: &Flight) -> Option<&mut (Eviction, PastEviction)> {
        self.evicted
            .iter_mut()
            .rev()
            .find(|(row, _)| row.uid == flight.intent.uid)
    }

    /// Keeps the move's entry in step with its replacement.
    fn update(&mut self, flight: &Flight) {
        let Some(entry) = self.entry_of(flight) else { return };
        let (name, to) = (
            flight.replacement.as_ref().map(|pod| &*pod.name),
            flight.landed().map(Sym::as_str),
        );
        if !flight.seen || (entry.0.replacement.as_deref(), entry.0.to.as_deref()) == (name, to) {
            return;
        }
        (entry.0.replacement, entry.0.to) = (name.map(str::to_owned), to.map(str::to_owned));
        let assumed = flight.intent.assumed.as_deref();
        entry.1 = made(&entry.0, assumed);
        if to.is_some() && assumed.is_some() && to != assumed {
            self.queue.note_surprise();
        }
        self.queue.note_progress();
        self.unrecorded = true;
    }

    fn settle(&mut self, flight: &Flight, outcome: Outcome, view: &LedgerSnapshot) {
        let Some((row, _)) = self.entry_of(flight) else { return };
        row.outcome = outcome;
        let row = row.clone();
        let trouble = flight.departure.workload.as_ref().and_then(|workload| {
            let trouble = self.draw_consequences(flight, &row, workload, view)?;
            let regarding = workload_reference(&view.cluster, &flight.departure, workload);
            self.engine
                .events
                .publish(&regarding, Severity::Warning, &outcome.to_string(), &trouble);
            self.queue.note_surprise();
            Some(trouble)
        });
        let entry = self
            .terms
            .policy
            .strategies
            .iter()
            .find(|entry| entry.label() == row.strategy);
        self.host.observe(RunEvent::Finished {
            row: &row,
            strategy: entry.map_or("Unknown", |entry| entry.strategy.name()),
            took: (view.now - flight.sent).to_std().unwrap_or_default(),
            missed: flight.missed(),
            trouble: trouble.as_deref(),
        });
        self.queue.note_progress();
        self.unrecorded = true;

        self.misses += usize::from(flight.missed());
        let moves = self.evicted.len();
        if flight.missed() && too_many_misses(self.misses, moves) {
            let message = format!(
                "{} of {moves} replacements came back or found no node, so the scheduler does not behave as predicted",
                self.misses
            );
            self.stop(RunState::new(Reason::RepeatedMisses, message), view.now);
        }
    }

    /// Gives the trouble, if the move ended in any.
    fn draw_consequences(
        &mut self,
        flight: &Flight,
        row: &Eviction,
        workload: &Workload,
        view: &LedgerSnapshot,
    ) -> Option<String> {
        let (memory, now) = (&self.engine.memory, view.now);
        let replacement = row.replacement.as_deref().unwrap_or_default();
        if flight.missed() {
            let length = memory.with(|notes| notes.note_miss(workload, row.outcome, flight.intent.clean_up, now));
            let fate = match (row.outcome, &row.to) {
                (Outcome::CameBack, Some(node)) => format!("came back to {node}"),
                _ => "found no node".to_owned(),
            };
            let length = GoDuration::from(length);
            return Some(format!(
                "{replacement}, the replacement of {}, {fate}; {workload} is left alone for {length}",
                row.pod
            ));
        }
        match row.outcome {
            Outcome::Moved => memory.with(|notes| notes.note_success(workload, now)),
            Outcome::NotReady => memory.with(|notes| notes.note_unready(workload, replacement, now)),
            _ => {}
        }
        // An owner that was scaled down or deleted owes no replacement.
        let overdue = flight.is_overdue(now) && row.outcome == Outcome::NotReplaced;
        (row.outcome == Outcome::NotReady || overdue).then(|| self.halt(workload, row))
    }

    /// Takes no further pod from a workload whose replacement failed, and gives the reason.
    pub(super) fn halt(&mut self, workload: &Workload, row: &Eviction) -> String {
        let timeout = GoDuration::from(self.terms.policy.limits.ready_timeout());
        let failure = match &row.replacement {
            Some(name) => format!("{name}, the replacement of {}, did not turn Ready", row.pod),
            None => format!("no replacement of {} appeared", row.pod),
        };
        let message = format!("{failure} within limits.readyTimeout of {timeout}, so {workload} loses no further pod");
        self.halted
            .insert(workload.clone(), Refusal::new(SkipReason::BackingOff, &*message));
        message
    }

    /// The pod's Event soon goes out of sight with the pod, so its workload gets one too.
    fn announce(&self, departure: &Departure, row: &Eviction) {
        let from = row
            .from
            .as_ref()
            .map(|node| format!(" from {node}"))
            .unwrap_or_default();
        let expected = match &row.predicted[..] {
            [] => String::new(),
            nodes => format!("; its replacement is expected on {}", nodes.join(" or ")),
        };
        let note = format!(
            "{} evicted {}{from} for {}: {}{expected}",
            self.job.title, departure.name, row.strategy, row.why
        );
        let pod = ObjectReference {
            api_version: Some("v1".into()),
            kind: Some("Pod".into()),
            namespace: Some(departure.namespace.to_string()),
            name: Some(departure.name.clone()),
            uid: Some(row.uid.clone()),
            ..ObjectReference::default()
        };
        let view = self.engine.ledger.look().ok();
        let workload = view
            .zip(departure.workload.as_ref())
            .map(|(view, workload)| workload_reference(&view.cluster, departure, workload));
        for regarding in [Some(pod), workload].iter().flatten() {
            self.engine
                .events
                .publish(regarding, Severity::Normal, "Descheduled", &note);
        }
    }
}

/// `kubectl describe` finds an object's Events only by its UID.
fn workload_reference(cluster: &Cluster, departure: &Departure, workload: &Workload) -> ObjectReference {
    let watched = cluster.owner(&workload.namespace, &workload.kind, &workload.name);
    let controller = departure
        .pod
        .as_ref()
        .and_then(|pod| pod.controller())
        .filter(|owner| owner.kind == workload.kind);
    let (api_version, uid) = (watched.map(|owner| (owner.api_version.to_string(), owner.uid.to_string())))
        .or_else(|| controller.map(|owner| (owner.api_version.to_string(), owner.uid.to_string())))
        .unzip();
    ObjectReference {
        api_version,
        uid,
        kind: Some(workload.kind.to_string()),
        namespace: Some(workload.namespace.to_string()),
        name: Some(workload.name.to_string()),
        ..ObjectReference::default()
    }
}
