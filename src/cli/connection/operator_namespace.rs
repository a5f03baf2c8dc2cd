//! Finds the operator's namespace, so that every reseat process on a cluster agrees on one Lease, memory and pause switch.

use k8s_openapi::api::rbac::v1::ClusterRoleBinding;
use kube::{Api, Client, Config};

use super::flags::Connection;
use crate::{
    cli::error::Error,
    engine::{CallError, call, persist},
    names::is_namespace_name,
};

/// The ClusterRoleBinding that every installation has. It is cluster-scoped, so no tenant can forge it.
const BINDING: &str = "reseat";

/// Flatten this into a command's `Args`, before the `Connection`.
#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct OperatorNamespace {
    /// The operator's namespace [default: the one where reseat is installed; else the pod's or the context's]
    #[arg(long, value_name = "NAME", env = "RESEAT_OPERATOR_NAMESPACE", value_parser = namespace_name)]
    operator_namespace: Option<String>,
}

impl OperatorNamespace {
    /// For the operator itself. `None` if nothing points to a namespace, which leaves the context's. A failed request
    /// is an error and not `None`, since an operator that guessed wrong would act beside the installed one.
    pub async fn find_own(&self, connection: &Connection, client: &Client) -> Result<Option<String>, Error> {
        match self.operator_namespace.clone().or(pod_namespace(connection)?) {
            Some(namespace) => Ok(Some(namespace)),
            None => installed_namespace(client).await.map_err(Error::FindNamespace),
        }
    }

    /// For other commands, whose pod, if they run in one, may be in any namespace.
    pub async fn find(&self, client: &Client) -> Result<Option<String>, Error> {
        match &self.operator_namespace {
            Some(namespace) => Ok(Some(namespace.clone())),
            None => installed_namespace(client).await.map_err(Error::FindNamespace),
        }
    }
}

/// A pod with a kubeconfig for another cluster has no namespace there.
fn pod_namespace(connection: &Connection) -> Result<Option<String>, Error> {
    let server = connection.config()?.cluster_url;
    let pod = Config::incluster().ok().filter(|pod| pod.cluster_url == server);
    Ok(pod.map(|pod| pod.default_namespace))
}

pub async fn installed_namespace(client: &Client) -> Result<Option<String>, CallError> {
    let bindings = Api::<ClusterRoleBinding>::all(client.clone());
    let binding = match persist(|| call(bindings.get(BINDING))).await {
        Err(error) if matches!(error.code(), Some(403 | 404)) => return Ok(None),
        result => result?,
    };
    let mut subjects = binding.subjects.into_iter().flatten();
    let account = subjects.find(|subject| subject.kind == "ServiceAccount");
    Ok(account.and_then(|account| account.namespace))
}

pub fn namespace_name(text: &str) -> Result<String, &'static str> {
    let name = text.trim();
    is_namespace_name(name)
        .then(|| name.to_owned())
        .ok_or("a namespace's name has only lower-case letters, digits and hyphens")
}
