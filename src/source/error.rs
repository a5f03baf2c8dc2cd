//! Why a listing or a watch failed.

use crate::cluster::{Kind, Unlisted, wire::DecodeError};

#[derive(Debug, thiserror::Error)]
#[error("cannot list {collection}: {failure}")]
pub struct ListError {
    pub collection: String,
    pub failure: Failure,
}

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("{}", .0.message)]
    Refused(Box<kube::core::Status>),
    #[error("the API server cannot be reached: {}", root_cause(.0))]
    Unreachable(kube::Error),
    #[error("the connection broke: {}", root_cause(.0))]
    Disconnected(#[from] std::io::Error),
    #[error("the API server did not answer in time")]
    TimedOut,
    #[error("the answer cannot be read: {0}")]
    Undecodable(#[from] DecodeError),
    #[error("an event is larger than {} MiB", .0 >> 20)]
    EventTooLarge(usize),
    #[error("decoding was interrupted")]
    Interrupted(#[from] tokio::task::JoinError),
}

impl ListError {
    pub fn is_forbidden(&self) -> bool {
        matches!(&self.failure, Failure::Refused(status) if status.code == 403)
    }

    /// Some if reseat can work without the kind, and asking again at once would not help.
    pub fn unlisted(&self, kind: Kind) -> Option<Unlisted> {
        match &self.failure {
            Failure::Refused(status) if kind.is_optional() && status.code == 403 => Some(Unlisted::Forbidden),
            Failure::Refused(status) if kind.is_optional() && status.code == 404 => Some(Unlisted::NotServed),
            _ => None,
        }
    }
}

impl From<kube::Error> for Failure {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => Self::Refused(status),
            other => Self::Unreachable(other),
        }
    }
}

/// The outer layers of a connection error say only that it is one.
pub(super) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source())
        .last()
        .map(ToString::to_string)
        .unwrap_or_default()
}
