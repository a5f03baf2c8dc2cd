//! The moves of all runs, so that no two of them evict one pod or overdraw one workload.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use chrono::{DateTime, Utc};
use hashbrown::HashMap;
use tokio::sync::watch;

use super::{flight::Flight, lock};
use crate::{
    cluster::{Cluster, Sym},
    plan::InFlightMove,
    source::{ClusterCache, Stale},
};

pub struct Ledger {
    live: ClusterCache,
    state: Mutex<State>,
    /// Shared with each `Resuming` and each `Watcher`, to count them.
    resuming: Arc<()>,
    watchers: Arc<()>,
}

#[derive(Default)]
struct State {
    flights: Vec<Arc<Flight>>,
    /// For each pod's UID, the one run whose stored status may hold an intent to evict it. Otherwise, after a crash,
    /// two runs would claim one eviction.
    reserved: HashMap<String, Arc<str>>,
}

/// The cluster and the moves, as of one moment. Do not keep it: while it lives, the watches copy what they change.
pub struct LedgerSnapshot {
    pub cluster: Cluster,
    pub flights: Vec<Arc<Flight>>,
    pub now: DateTime<Utc>,
}

pub struct Resuming {
    _counted: Arc<()>,
}

/// Wakes a run when there may be news.
pub struct Watcher {
    changes: watch::Receiver<u64>,
    peers: Arc<()>,
}

impl Ledger {
    pub fn new(live: ClusterCache) -> Self {
        Self {
            live,
            state: Mutex::default(),
            resuming: Arc::default(),
            watchers: Arc::default(),
        }
    }

    /// Brings every move up to date with the cluster.
    pub fn look(&self) -> Result<LedgerSnapshot, Stale> {
        let mut state = lock(&self.state);
        // Taken under the lock, so that no move is ever shown an older cluster than it has seen.
        let (cluster, now) = (self.live.snapshot()?, Utc::now());
        let flights = &mut state.flights;
        for index in 0..flights.len() {
            let Some(flight) = flights.get_mut(index).map(Arc::make_mut) else {
                break;
            };
            let known = flight.replacement.clone();
            flight.advance(&cluster, now);
            let Some(found) = flight.replacement.clone() else {
                continue;
            };
            if known.is_none_or(|known| known.uid != found.uid) {
                let workload = flight.departure.workload.clone();
                for (_, other) in flights.iter_mut().enumerate().filter(|(other, _)| *other != index) {
                    if other.is_underway() && other.departure.workload == workload {
                        Arc::make_mut(other).rule_out(&found);
                    }
                }
            }
        }
        flights.retain(|flight| flight.lingering || !flight.acknowledged);
        Ok(LedgerSnapshot {
            cluster,
            flights: flights.clone(),
            now,
        })
    }

    /// Whether the cache is still whole.
    pub fn is_current(&self) -> bool {
        self.live.snapshot().is_ok()
    }

    pub fn launch(&self, flight: Flight) {
        lock(&self.state).flights.push(Arc::new(flight));
    }

    /// Takes back a move whose eviction did not happen.
    pub fn retract(&self, uid: &str) {
        lock(&self.state).flights.retain(|flight| flight.intent.uid != uid);
    }

    pub fn acknowledge(&self, uid: &str) {
        if let Some(flight) = lock(&self.state)
            .flights
            .iter_mut()
            .find(|flight| flight.intent.uid == uid)
        {
            Arc::make_mut(flight).acknowledged = true;
        }
    }

    /// Reserves the pod for the run, unless another has it.
    pub fn reserve(&self, run: &Arc<str>, uid: &str) -> bool {
        lock(&self.state).reserved.entry_ref(uid).or_insert_with(|| run.clone()) == run
    }

    pub fn is_reserved_by_another(&self, run: &str, uid: &str) -> bool {
        lock(&self.state)
            .reserved
            .get(uid)
            .is_some_and(|holder| **holder != *run)
    }

    /// Frees the run's reservations, except those for which `keep` holds.
    pub fn release(&self, run: &str, keep: impl Fn(&str) -> bool) {
        lock(&self.state)
            .reserved
            .retain(|uid, holder| **holder != *run || keep(uid));
    }

    /// Drops a run's moves, but for finished ones that still linger.
    pub fn forget(&self, run: &str) {
        lock(&self.state)
            .flights
            .retain(|flight| *flight.run != *run || flight.acknowledged);
    }

    pub fn in_flight(&self) -> usize {
        lock(&self.state)
            .flights
            .iter()
            .filter(|flight| flight.is_underway())
            .count()
    }

    pub fn expect_resumption(&self) -> Resuming {
        Resuming {
            _counted: self.resuming.clone(),
        }
    }

    pub fn is_resuming(&self) -> bool {
        Arc::strong_count(&self.resuming) > 1
    }

    pub fn watcher(&self) -> Watcher {
        Watcher {
            changes: self.live.changes(),
            peers: self.watchers.clone(),
        }
    }
}

impl LedgerSnapshot {
    pub fn of_run<'a>(&'a self, run: &'a str) -> impl Iterator<Item = &'a Flight> {
        self.flights
            .iter()
            .map(|flight| &**flight)
            .filter(move |flight| *flight.run == *run)
    }

    pub fn underway(&self) -> impl Iterator<Item = &Flight> {
        self.flights
            .iter()
            .map(|flight| &**flight)
            .filter(|flight| flight.is_underway())
    }

    /// The unfinished moves, as the planner takes them.
    pub fn for_planner(&self) -> Vec<InFlightMove> {
        let known = self.underway().filter_map(|flight| {
            Some(InFlightMove {
                pod: flight.departure.pod.clone()?,
                replacement: flight.replacement.as_ref().map(|pod| Box::from(&*pod.name)),
                assumed: flight.intent.assumed.as_deref().map(Sym::from),
            })
        });
        known.collect()
    }
}

impl Watcher {
    /// Until the cluster changes, or for a moment, since time and orders change too. The more runs there are, the less
    /// often each wakes, so that together they cost the same.
    pub async fn pause(&mut self) {
        let peers = Arc::strong_count(&self.peers).min(100) as u32;
        tokio::time::sleep(Duration::from_millis(4) * peers).await;
        self.next_change().await;
    }

    /// As `pause`, for the run whose turn it is, which all the others wait for.
    pub async fn next_change(&mut self) {
        let moment = Duration::from_millis(200);
        if let Ok(Err(_)) = tokio::time::timeout(moment, self.changes.changed()).await {
            tokio::time::sleep(moment).await;
        }
    }
}
