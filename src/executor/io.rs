//! What goes into a step, and what comes out.

use std::{sync::Arc, time::Duration};

use chrono::{DateTime, Utc};
use k8s_openapi::api::core::v1::ObjectReference;

use super::query::{MoveCheck, PlanQuery};
use crate::{
    api::{Eviction, Finding, Policy, RunStatus},
    cluster::{Cluster, Sym, Usage},
    plan::{Move, Plan, Refusal},
    report::RunState,
};

/// The world as it is at one step.
pub struct Observation<'a> {
    /// The cached cluster, or why it may not be relied on. No step may see an older cluster than the step before it.
    pub cluster: Result<&'a Cluster, &'a str>,
    pub directive: Directive,
    /// Whether some run of an earlier process has yet to be resumed, so that its moves are not in the ledger.
    pub awaiting_resumption: bool,
    pub now: DateTime<Utc>,
}

/// What the run's owner allows at this moment.
#[derive(Clone)]
pub enum Directive {
    /// Go on, under the policy as it is now.
    Go(Arc<Policy>),
    /// Start no move for now, for this reason.
    Hold(String),
    /// Start no more moves, and end in this state.
    Stop(RunState),
    /// Leave the run unfinished, for another process to resume.
    Leave,
}

/// Something to do. Those that have an answer name the input that carries it.
pub enum Effect {
    /// Answer: [`Input::Usage`].
    ReadUsage(Arc<Policy>),
    /// Answer: [`Input::PlannerFree`], once a plan could start at once.
    WaitForPlanner,
    /// Answer: [`Input::Planned`].
    Plan(Box<PlanQuery>),
    /// Answer: [`Input::Checked`].
    Check(Box<MoveCheck>),
    /// Save the memory, then shorten this status with `report::fit` and store it. Answer: [`Input::Stored`].
    Store(Box<RunStatus>),
    /// Add or remove the steering taint on these nodes, as `SharedState::taints` says. Answer: [`Input::TaintsSynced`].
    SyncTaints(Vec<Sym>),
    /// Send one request, and never repeat it. Answer: [`Input::EvictionAnswered`].
    Evict {
        pod: PodRef,
        grace_seconds: Option<u32>,
    },
    /// Ask the API server, not the cache, whether the pod was evicted. Answer: [`Input::LookedUp`].
    LookUp(PodRef),
    /// Work out the policy's `reports`. Answer: [`Input::Findings`].
    MakeReports(Arc<Policy>),
    Publish(Box<PodEvent>),
    Report(Box<RunEvent>),
    /// The run must not be stepped again.
    Exit(Exit),
}

pub enum Input {
    /// Time has passed, or the cluster has changed.
    Tick,
    Usage(Arc<Usage>),
    PlannerFree,
    Planned {
        plan: Box<Plan>,
        took: Duration,
    },
    Checked(Result<Move, Refusal>),
    /// In place of `Planned` or `Checked`.
    PlannerPanicked(String),
    /// After an error the status may or may not be stored.
    Stored(Result<(), String>),
    TaintsSynced(Result<(), TaintFailure>),
    EvictionAnswered {
        uid: String,
        answer: EvictionAnswer,
    },
    LookedUp {
        uid: String,
        evicted: Result<bool, String>,
    },
    Findings(Vec<Finding>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Exit {
    /// The final status is stored.
    Finished,
    /// The run obeyed [`Directive::Leave`].
    Left,
}

/// One pod, and not a successor of the same name.
#[derive(Clone, Debug, PartialEq)]
pub struct PodRef {
    pub namespace: Sym,
    pub name: String,
    pub uid: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum EvictionAnswer {
    Evicted,
    /// The pod was not evicted, and asking again would not help.
    Refused(Refusal),
    /// The pod was not evicted, and asking again might help.
    Deferred(Refusal),
    /// The API server failed, before or after it evicted the pod.
    Failed(Refusal),
    /// No answer came. The request may have been carried out, or may still be.
    Lost(Refusal),
}

pub enum TaintFailure {
    Transient,
    Refused(String),
}

/// A Kubernetes Event on an evicted pod or its workload.
pub struct PodEvent {
    /// The same whenever this Event is published again after a restart, so that it is stored once.
    pub key: String,
    pub regarding: ObjectReference,
    pub is_warning: bool,
    pub reason: String,
    pub note: String,
}

/// Something that happened in a run, for the log and the metrics.
pub enum RunEvent {
    Planned(Duration),
    PolicyChanged,
    /// A planned move did not pass the check before its eviction.
    CheckFailed {
        pod: String,
        refusal: Refusal,
    },
    Evicted(Eviction),
    /// The API server did not carry out an eviction.
    Refused {
        pod: String,
        refusal: Refusal,
    },
    /// A move has its outcome.
    Finished {
        row: Eviction,
        /// The kind of strategy, never a name that a user chose.
        strategy: &'static str,
        took: Duration,
        missed: bool,
        /// What went wrong, and what follows from it.
        warning: Option<String>,
    },
    Stopping(RunState),
}
