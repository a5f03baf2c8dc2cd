//! Why a command failed.

use std::{io, net::SocketAddr};

use super::{
    approve::ApprovalError, connect::ConnectError, input::Input, lookup::LookupError, output, run_file::RunFileError,
    server_side::ServerSideError,
};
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
    #[error("{input}:{fault}")]
    RunFile { input: Input, fault: RunFileError },
    #[error(transparent)]
    Lookup(#[from] LookupError),
    #[error("{input} is not a file, and cannot be read as an installed policy")]
    PolicyName { input: Input, source: Box<Error> },
    #[error("{0}; for a run of a policy, pass --policy")]
    NoSuchRun(LookupError),
    #[error("found no run that matches")]
    NoRunToShow,
    #[error("{0} has no status: the operator has not planned it yet")]
    NoStatus(String),
    #[error(transparent)]
    Approval(#[from] ApprovalError),
    #[error(transparent)]
    ServerSide(#[from] ServerSideError),
    #[error(
        "{0}; this command reads the whole cluster, whereas `reseat plan --server-side` and `reseat show` need only a \
         tenant's rights"
    )]
    TenantCannotList(Box<ListError>),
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

    /// For a command about one namespace: if listing the cluster was forbidden, adds what a tenant can do instead.
    pub fn with_advice_for_tenants(self) -> Self {
        match self {
            Self::List { source, .. } if source.is_forbidden() => Self::TenantCannotList(source),
            other => other,
        }
    }

    pub fn with_causes(&self) -> String {
        with_causes(self)
    }
}

/// The message, followed by those of its causes that add something.
pub fn with_causes(error: &dyn std::error::Error) -> String {
    let causes = std::iter::successors(error.source(), |cause| (*cause).source()).map(ToString::to_string);
    causes.fold(error.to_string(), |line, cause| {
        if line.contains(&cause) {
            line
        } else {
            format!("{line}: {cause}")
        }
    })
}
