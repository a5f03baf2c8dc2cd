//! The two kinds of run that the driver steps.

use std::sync::{Arc, Mutex};

use chrono::{DateTime, Utc};

use super::lock;
use crate::{
    api::{Policy, RunStatus},
    cluster::Cluster,
    executor::{
        Effect, EvictionRequests, Input, InterceptionRun, Observation, RequestGroup, Run, RunIdentity, SharedState,
    },
};

/// Where a run gets its moves from.
pub enum MoveSource {
    Plan,
    /// The evictions that others have asked for.
    Requests {
        table: Arc<Mutex<EvictionRequests>>,
        group: RequestGroup,
    },
}

pub(super) enum SteppedRun {
    Planning(Box<Run>),
    Intercepting(Box<InterceptionRun>, Arc<Mutex<EvictionRequests>>),
}

impl MoveSource {
    pub(super) fn resume(
        self,
        identity: RunIdentity,
        policy: Arc<Policy>,
        status: RunStatus,
        shared: &mut SharedState,
        cluster: &Cluster,
    ) -> (SteppedRun, Vec<Effect>) {
        let now = Utc::now();
        match self {
            Self::Plan => {
                let (run, effects) = Run::resume(identity, policy, status, shared, cluster, now);
                (SteppedRun::Planning(Box::new(run)), effects)
            }
            Self::Requests { table, group } => {
                let (run, effects) = InterceptionRun::resume(identity, group, &policy, status, shared, cluster, now);
                (SteppedRun::Intercepting(Box::new(run), table), effects)
            }
        }
    }
}

impl SteppedRun {
    pub fn step(&mut self, shared: &mut SharedState, observation: Observation<'_>, input: Input) -> Vec<Effect> {
        match self {
            Self::Planning(run) => run.step(shared, observation, input),
            Self::Intercepting(run, _) => run.step(shared, observation, input),
        }
    }

    /// See [`InterceptionRun::exchange`].
    pub fn exchange_requests(&mut self, now: DateTime<Utc>) {
        if let Self::Intercepting(run, table) = self {
            run.exchange(&mut lock(table), now);
        }
    }

    pub fn request_table(&self) -> Option<&Mutex<EvictionRequests>> {
        match self {
            Self::Planning(_) => None,
            Self::Intercepting(_, table) => Some(table),
        }
    }
}
