//! The phases of a move, and the events that its requester learns of. docs/executor.md draws them.

use chrono::{DateTime, Utc};

use crate::{api::Outcome, plan::Refusal};

#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(test, derive(strum::IntoStaticStr))]
pub enum MovePhase {
    Queued {
        /// It failed its check, and is not tried again until an old pod has gone or it is submitted again.
        is_postponed: bool,
    },
    /// It was taken out of the queue, and may be submitted again.
    Withdrawn,
    /// The requester does not try this pod again.
    Skipped(Refusal),

    /// The patch that releases the old pod is sent, and not answered yet. A surge starts here.
    Releasing,
    /// That patch was applied or may have been, and the cache does not show it yet.
    ReleaseUnseen {
        give_up_at: DateTime<Utc>,
    },
    /// The old pod is released, and serves while its replacement starts.
    Surging(SurgeStep),
    /// The old pod is being given back.
    Undoing,

    /// The eviction request is sent, and not answered yet. Any move but a surge starts here.
    Requested,
    /// It is not known whether the pod was evicted. Unless the cache shows it first, the API server is asked.
    Unconfirmed {
        look_up_at: DateTime<Utc>,
    },
    /// The API server is being asked.
    LookingUp,
    /// The pod is evicted, and the cache does not show that yet.
    Accepted,
    /// The pod's controller is moving it, and it runs until that has ended.
    Evacuating {
        /// Whether the pod has had the annotation that says so.
        was_announced: bool,
    },
    AwaitingReplacement,
    /// The replacement has no node yet.
    Scheduling,
    /// The replacement has a node, and is not stable yet.
    Starting,

    Finished(Outcome),
    /// Its requester stopped before the move had an outcome.
    Abandoned,
}

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(test, derive(strum::IntoStaticStr, strum::VariantNames))]
pub enum SurgeStep {
    AwaitingReplacement,
    /// The replacement has the gate, and differs from the pod that was planned for. The requester has yet to say whether
    /// it fits on any node.
    Altered,
    /// It has no node yet.
    Scheduling,
    /// It has a node that was not predicted, and the requester has yet to say whether that one helps.
    Landed,
    /// It is not stable yet, or the workload has lost another Ready pod.
    Starting,
    /// The old pod may be evicted.
    Stable {
        since: DateTime<Utc>,
    },
}

/// What it takes to get out of a move when its requester stops.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Undo {
    /// Find out whether the pod was released. If it was not, the move has changed nothing.
    ConfirmRelease,
    GiveBack,
    /// Find out whether the pod was evicted. If it was not, the move is back where it was before the request.
    ConfirmEviction,
    /// An eviction cannot be taken back, so the move is followed to its outcome.
    FollowToEnd,
    Nothing,
}

/// How a queued move is taken out of the queue.
pub enum Cancellation {
    /// Without a trace. It may be submitted again.
    Withdraw,
    /// For good, with this reason in the status.
    Skip(Refusal),
    /// As `Skip` for an approved move. Any other is withdrawn, since the next plan says why its pod stays.
    Drop(Refusal),
}

#[derive(Clone, Debug)]
pub enum MoveEvent {
    /// It started with another node than its plan assumed.
    Diverged,
    Released,
    Evicted,
    /// The replacement has appeared, has got its node, or is now another pod.
    ReplacementChanged {
        is_as_assumed: bool,
    },
    UndoBegan,
    Finished {
        went_wrong: bool,
    },
    /// The move had worked, and now counts as failed.
    ReplacementCrashed,
    /// The finished move no longer affects others: its old pod has gone, and its budget has caught up.
    Settled,
    /// It has changed nothing, and is back in the queue.
    Requeued,
    /// It was taken out of the queue before it started.
    Dropped,
    /// It failed its checks, or the API server kept refusing it.
    GivenUp(Refusal),
    /// The API server failed on so many pods in a row that the requester should stop.
    ServerFailing(String),
    /// It is not known whether its request took effect.
    InDoubt,
}

impl MovePhase {
    pub const QUEUED: Self = Self::Queued { is_postponed: false };

    pub fn undo(&self) -> Undo {
        match self {
            Self::Releasing | Self::ReleaseUnseen { .. } => Undo::ConfirmRelease,
            Self::Surging(_) | Self::Undoing => Undo::GiveBack,
            Self::Requested | Self::Unconfirmed { .. } | Self::LookingUp => Undo::ConfirmEviction,
            Self::Accepted
            | Self::Evacuating { .. }
            | Self::AwaitingReplacement
            | Self::Scheduling
            | Self::Starting => Undo::FollowToEnd,
            Self::Queued { .. } | Self::Withdrawn | Self::Skipped(_) | Self::Finished(_) | Self::Abandoned => {
                Undo::Nothing
            }
        }
    }
}
