//! Finds the operator's namespace, so that every reseat process on a cluster agrees on one Lease, memory and pause switch.

use k8s_openapi::api::rbac::v1::ClusterRoleBinding;
use kube::{Api, Client, Config};

use super::{Error, connect::Connection};
use crate::{
    engine::{CallError, call, persist},
    operator::is_namespace_name,
};

/// The ClusterRoleBinding that every installation has. It is cluster-scoped, so no tenant can forge it.
const BINDING: &str = "reseat";

/// Flatten this into a command's `Args`, before the `Connection`.
#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct OperatorNamespace {
    /// The operator's namespace [default: in a pod, the pod's; else the one where reseat is installed; else the context's]
    #[arg(long, value_name = "NAME", env = "RESEAT_OPERATOR_NAMESPACE", value_parser = namespace_name)]
    operator_namespace: Option<String>,
}

impl OperatorNamespace {
    /// `None` if nothing points to one, which leaves the context's. A failed request is an error and not `None`, since
    /// an operator that guessed wrong would act beside the installed one.
    pub async fn find(&self, connection: &Connection, client: &Client) -> Result<Option<String>, Error> {
        if let Some(namespace) = &self.operator_namespace {
            return Ok(Some(namespace.clone()));
        }
        // A pod with a kubeconfig for another cluster has no namespace there.
        let server = connection.config()?.cluster_url;
        match Config::incluster() {
            Ok(pod) if pod.cluster_url == server => Ok(Some(pod.default_namespace)),
            _ => installed_namespace(client).await.map_err(Error::FindNamespace),
        }
    }
}

async fn installed_namespace(client: &Client) -> Result<Option<String>, CallError> {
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
