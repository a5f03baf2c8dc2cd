//! Why a command failed.

use std::{io, net::SocketAddr, path::PathBuf, time::Duration};

use kube::config::{InClusterError, KubeconfigError};

use super::arguments::{FileArgument, NamespaceConflict, ReadError};
use crate::{
    api::Phase,
    cluster::Kind,
    engine::{CallError, Interrupted},
    import::InvalidFile,
    operator::CertificateError,
    source::{ListError, SnapshotError, Stale},
    timing::TimingError,
};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Connect(#[from] ConnectError),
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error("{input} is refused")]
    Policy { input: FileArgument, invalid: InvalidFile },
    #[error("{input}:{fault}")]
    Snapshot { input: FileArgument, fault: SnapshotError },
    #[error("{input}:{fault}")]
    RunFile { input: FileArgument, fault: RunFileError },
    #[error(transparent)]
    Lookup(#[from] LookupError),
    #[error("{input} is not a file, and cannot be read as an installed policy")]
    PolicyName { input: FileArgument, source: Box<Error> },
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
        "{0}; this command reads the whole cluster, whereas `reseat plan --server-side`, `reseat show`, and `reseat explain pod` \
         without --policy need only a tenant's rights"
    )]
    TenantCannotList(Box<ListError>),
    #[error("cannot set up a client")]
    Client(#[source] Box<kube::Error>),
    #[error("{server}")]
    List { server: String, source: Box<ListError> },
    #[error(transparent)]
    NamespaceConflict(#[from] NamespaceConflict),
    #[error("there is no {kind} {name}{}", nearest.as_ref().map(|name| format!("; did you mean {name}?")).unwrap_or_default())]
    NotFound {
        kind: &'static str,
        name: String,
        nearest: Option<String>,
    },
    #[error("{kind} {name} exists, but cannot be explained because it cannot be read")]
    Unreadable { kind: Kind, name: String },
    #[error("cannot compare requests with usage: {0}")]
    NoPodUsage(String),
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
    #[error(
        "interceptEvictions needs the operator's webhook, so apply the policy; `reseat explain drain NODE` shows what it would do"
    )]
    InterceptionNeedsOperator,
    #[error("policy {0} has no interceptEvictions, so it would hold no eviction; config/samples/drains.yaml has one")]
    DoesNotIntercept(String),
    #[error("no node matches the selector {0}")]
    NoNodeMatches(String),
    #[error("cannot start the webhook's thread")]
    WebhookThread(#[source] std::io::Error),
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
    #[error(
        "nothing was paused: no operator reads namespace {0}. To stop all runs, pass the operator's namespace, or --force if it \
         is yet to start there. To keep your own pods in place, run `kubectl annotate deployment NAME \
         reseat.dev/freeze-until=DATE`, and set spec.suspend in your own policies"
    )]
    NoOperatorToPause(String),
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
    pub fn is_forbidden_list(&self) -> bool {
        matches!(self, Self::List { source, .. } if source.is_forbidden())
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

#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    #[error("no cluster is configured: set KUBECONFIG, or pass --kubeconfig or --server")]
    NoCluster,
    #[error("the kubeconfig has no current context: pass --context with one of {known}")]
    NoContext { known: String },
    #[error("the kubeconfig has no {what} named {name:?}; it has {known}")]
    Unknown {
        what: &'static str,
        name: String,
        known: String,
    },
    #[error("cannot read the kubeconfig {}", path.display())]
    Unreadable { path: PathBuf, source: io::Error },
    // The parser's own message quotes the file, which holds credentials.
    #[error("the kubeconfig {} is not valid at line {line}", path.display())]
    Malformed { path: PathBuf, line: u64 },
    #[error("cannot use the kubeconfig")]
    Kubeconfig(#[from] KubeconfigError),
    #[error("cannot use the pod's service account")]
    InCluster(#[from] InClusterError),
}

#[derive(Debug, thiserror::Error)]
pub enum LookupError {
    #[error("{server}: cannot read {what}")]
    Request {
        server: String,
        what: String,
        source: CallError,
    },
    #[error("found no {}", .0.join(" and no "))]
    NotFound(Vec<String>),
    #[error("the name is ambiguous: write {}", .0.join(" or "))]
    Ambiguous(Vec<String>),
    #[error("{object} cannot be read: {cause}")]
    Undecodable { object: String, cause: String },
}

impl LookupError {
    pub fn is_forbidden(&self) -> bool {
        matches!(self, Self::Request { source, .. } if source.code() == Some(403))
    }
}

/// It follows the name of the file and a colon.
#[derive(Debug, thiserror::Error)]
pub enum RunFileError {
    #[error(transparent)]
    Syntax(#[from] SnapshotError),
    #[error(" a run cannot be read: {0}")]
    Undecodable(String),
    #[error(" found no DeschedulingRun or ClusterDeschedulingRun")]
    NoRun,
}

#[derive(Debug, thiserror::Error)]
pub enum ApprovalError {
    #[error("no run awaits approval")]
    NoneWaits,
    #[error("{0} runs await approval; name one")]
    SeveralWait(usize),
    #[error("{run} does not await approval: {cause}")]
    NotWaiting { run: String, cause: String },
    #[error("nothing was approved: the plan could not be shown")]
    NotShown(#[source] Box<Error>),
    #[error("nothing was approved: there is no terminal to ask on; pass --yes")]
    NoTerminal,
    #[error("nothing was approved: cannot ask on the terminal")]
    Terminal(#[source] io::Error),
    #[error("nothing was approved")]
    Declined,
    #[error("nothing was approved: {0} was deleted or replaced after its plan was shown")]
    Changed(String),
    #[error("cannot approve {run}")]
    Patch { run: String, source: CallError },
}

#[derive(Debug, thiserror::Error)]
pub enum ServerSideError {
    #[error("cannot ask the operator, which takes creating a run")]
    Create(#[source] CallError),
    #[error("the operator did not answer within {}s; is it running?", .0.as_secs())]
    TimedOut(Duration),
    #[error("the run was stopped before the operator answered")]
    Stopped,
    #[error("the operator's run ended as {0}")]
    Failed(String),
    #[error("cannot read the operator's answer; use the same release of reseat as the operator")]
    Unreadable(#[source] serde_json::Error),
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
