//! Why a command failed.

use std::{error::Error as _, io, net::SocketAddr};

use super::{connect::ConnectError, input::Input, output};
use crate::{
    api::Phase,
    cluster::Kind,
    engine::{CallError, Interrupted},
    import::Rejection,
    operator::CertificateError,
    source::{ListError, SnapshotError, Stale},
    text::TextError,
    timing::TimingError,
};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Connect(#[from] ConnectError),
    #[error("cannot read {input}")]
    Read { input: Input, source: TextError },
    #[error("{input} is refused")]
    Policy { input: Input, rejection: Rejection },
    #[error("{input}:{fault}")]
    Snapshot { input: Input, fault: SnapshotError },
    #[error("cannot set up a client")]
    Client(#[source] Box<kube::Error>),
    #[error("{server}")]
    List { server: String, source: Box<ListError> },
    #[error("the namespace {named:?} does not match --namespace {flag:?}")]
    NamespaceConflict { named: String, flag: String },
    #[error("there is no {kind} {name}{}", nearest.as_ref().map(|name| format!("; did you mean {name}?")).unwrap_or_default())]
    NotFound {
        kind: &'static str,
        name: String,
        nearest: Option<String>,
    },
    #[error("{kind} {name} exists, but cannot be explained because it cannot be read")]
    Unreadable { kind: Kind, name: String },
    #[error("cannot render the page")]
    Html(#[from] askama::Error),
    #[error("standard input can give the policy or the snapshot, but not both")]
    StdinTwice,
    #[error("{refused} of {of} files are not valid")]
    InvalidFiles { refused: usize, of: usize },
    #[error("found no policy or run to check")]
    NothingToValidate,
    #[error("{server}")]
    Watch { server: String, source: Stale },
    #[error(transparent)]
    Timing(#[from] TimingError),
    #[error("the policy's mode is Approve: pass the id that `reseat plan` prints as --approved-plan")]
    ApprovalNeeded,
    #[error(
        "placement.steering: Nominate needs the operator's webhook: apply the policy to a cluster with the operator, or remove that setting"
    )]
    NominationNeedsOperator,
    #[error("the run was interrupted")]
    Interrupted(#[from] Interrupted),
    #[error("the run ended as {phase}: {message}")]
    RunEnded { phase: Phase, message: String },
    #[error("cannot look up the operator's namespace in the ClusterRoleBinding reseat")]
    FindNamespace(#[source] CallError),
    #[error("cannot {verb} {object}")]
    PauseSwitch {
        verb: &'static str,
        object: String,
        source: CallError,
    },
    #[error("{0}")]
    PauseUnknown(String),
    #[error("cannot listen on {address}")]
    Listen { address: SocketAddr, source: io::Error },
    #[error("cannot make the webhook's certificate")]
    Certificate(#[from] CertificateError),
    #[error("cannot remove {leftover}")]
    Sweep { leftover: String, source: CallError },
    #[error("{0} could not be undone")]
    LeftoversRemain(String),
    /// The reader closed stdout early, as `head` does. This ends a command quietly.
    #[error("standard output was closed")]
    OutputClosed,
    #[error("cannot write the output")]
    Write(#[source] io::Error),
    #[error("cannot encode the output")]
    Yaml(#[from] serde_saphyr::ser::Error),
    #[error("cannot encode the output")]
    Json(#[from] serde_json::Error),
    #[error("cannot start the async runtime")]
    Runtime(#[source] io::Error),
}

impl Error {
    /// Writes one line to stderr, or one for each fault of a file.
    pub fn report(&self) {
        match self {
            Self::Policy { input, rejection } => {
                rejection
                    .faults
                    .iter()
                    .for_each(|fault| output::report("error", &format!("{input}:{fault}")));
            }
            _ => output::report("error", &self.with_causes()),
        }
    }

    /// The message, followed by those of its causes that add something.
    pub fn with_causes(&self) -> String {
        let causes = std::iter::successors(self.source(), |cause| (*cause).source()).map(ToString::to_string);
        causes.fold(self.to_string(), |line, cause| {
            if line.contains(&cause) {
                line
            } else {
                format!("{line}: {cause}")
            }
        })
    }
}
