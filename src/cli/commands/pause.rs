//! `reseat pause` and `reseat resume`

use k8s_openapi::api::{
    apps::v1::Deployment,
    coordination::v1::Lease,
    core::v1::{ConfigMap, Pod},
};
use kube::{
    Api, Client, Resource,
    api::{DeleteParams, ListParams, Patch, PatchParams, PostParams},
};

use crate::{
    cli::{
        connection::{Connection, OperatorNamespace, Server, installed_namespace},
        error::{Error, LookupError},
        output, process,
    },
    engine::{CallError, MEMORY_CONFIG_MAP, call, persist},
    operator::{LEASE_NAME, PAUSE_CONFIG_MAP, pause_config_map},
};

const PAUSE_EXAMPLES: &str = "\
Examples:
  reseat pause --reason 'registry outage, ask in #platform'
  reseat pause --namespace reseat-system

It creates the ConfigMap reseat-pause in the operator's namespace. Pods that are already evicted are still replaced.
To keep only your own pods in place, annotate their workload or namespace with reseat.dev/freeze-until.";

const RESUME_EXAMPLES: &str = "\
Examples:
  reseat resume

It deletes the ConfigMap reseat-pause in the operator's namespace.";

/// Stop all runs from evicting, until `reseat resume`
#[derive(clap::Args)]
#[command(after_help = PAUSE_EXAMPLES)]
pub struct PauseArgs {
    /// Why, for the log and for the statuses of policies and runs, which tenants can read too
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    /// Pause even if reseat is not found in that namespace, as before it is installed
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    location: SwitchLocation,
}

/// Let runs evict again after `reseat pause`
#[derive(clap::Args)]
#[command(after_help = RESUME_EXAMPLES)]
pub struct ResumeArgs {
    #[command(flatten)]
    location: SwitchLocation,
}

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
#[command(mut_arg("operator_namespace", |flag| flag.short('n').visible_alias("namespace")))]
struct SwitchLocation {
    #[command(flatten)]
    namespace: OperatorNamespace,
    #[command(flatten)]
    connection: Connection,
}

pub fn pause(args: PauseArgs) -> Result<(), Error> {
    let switch = pause_config_map(args.reason.as_deref());
    args.location.change("create", !args.force, async |config_maps| {
        match call(config_maps.create(&PostParams::default(), &switch)).await {
            Err(error) if error.code() == Some(409) => {}
            created => return created.map(|_| "paused: created"),
        }
        if args.reason.is_none() {
            return Ok("already paused: found");
        }
        call(config_maps.patch(PAUSE_CONFIG_MAP, &PatchParams::default(), &Patch::Merge(&switch))).await?;
        Ok("already paused: set the reason in")
    })
}

pub fn resume(args: ResumeArgs) -> Result<(), Error> {
    args.location.change("delete", false, async |config_maps| {
        let deleted = call(config_maps.delete_opt(PAUSE_CONFIG_MAP, &DeleteParams::default())).await?;
        Ok(match deleted {
            None => "not paused: there is no",
            // The API server returns the object itself if it is not gone yet.
            Some(remains) if remains.is_left() => "still paused: finalizers delay the deletion of",
            Some(_) => "resumed: deleted",
        })
    })
}

/// Pauses reseat until the operator's Deployment and its pods have gone. They own the ConfigMap, so the garbage
/// collector removes it then, and a later installation does not start paused. A pause that exists is left as it is.
pub(super) async fn pause_until_removed(
    server: &Server,
    client: &Client,
    namespace: &str,
    deployment: &str,
) -> Result<(), Error> {
    let what = format!("Deployment {namespace}/{deployment}");
    let unreadable = |source| LookupError::Request {
        server: server.url(),
        what: format!("the {what} and its pods"),
        source,
    };
    // The operator's account may list Deployments, but not get one.
    let deployments = Api::<Deployment>::namespaced(client.clone(), namespace);
    let by_name = ListParams::default().fields(&format!("metadata.name={deployment}"));
    let found = persist(|| call(deployments.list(&by_name))).await.map_err(unreadable)?;
    let Some(operator) = found.items.first() else {
        return Err(LookupError::NotFound(vec![what.clone()]).into());
    };
    let labels = operator
        .spec
        .iter()
        .flat_map(|spec| spec.selector.match_labels.iter().flatten());
    let selector = Vec::from_iter(labels.map(|(key, value)| format!("{key}={value}"))).join(",");
    let by_labels = ListParams::default().labels(&selector);
    let pods = Api::<Pod>::namespaced(client.clone(), namespace);
    let pods = persist(|| call(pods.list(&by_labels))).await.map_err(unreadable)?;

    // A terminating pod starts no move, and may linger for ever on a node that is lost.
    let live_pods = pods
        .items
        .iter()
        .filter(|pod| pod.metadata.deletion_timestamp.is_none());
    let owners = live_pods
        .filter_map(|pod| pod.owner_ref(&()))
        .chain(operator.owner_ref(&()));
    let mut switch = pause_config_map(Some("reseat is being uninstalled"));
    switch.metadata.owner_references = Some(owners.collect());
    let (config_maps, params) = (
        Api::<ConfigMap>::namespaced(client.clone(), namespace),
        PostParams::default(),
    );
    match call(config_maps.create(&params, &switch)).await {
        Ok(_) => output::print(format!("paused until the {what} has gone\n")),
        Err(error) if error.code() == Some(409) => output::print("already paused\n"),
        Err(source) => Err(Error::PauseSwitch {
            verb: "create",
            object: format!("ConfigMap {PAUSE_CONFIG_MAP} in namespace {namespace}"),
            source,
        }),
    }
}

/// The namespace in which the operator looks for the ConfigMap.
pub(super) async fn switch_namespace(flag: &OperatorNamespace, client: &Client) -> Result<String, Error> {
    Ok(flag.find(client).await?.unwrap_or_else(|| namespace_of_context(client)))
}

fn namespace_of_context(client: &Client) -> String {
    let warning = "cannot see where reseat is installed, so the context's namespace is used; \
                   pass --operator-namespace if the operator runs in another";
    output::report("warning", warning);
    client.default_namespace().to_owned()
}

/// Fails unless reseat is installed in the namespace, or has run there. `named` is None for the context's.
async fn check_is_read(client: &Client, named: Option<&str>) -> Result<(), Error> {
    let namespace = named.unwrap_or(client.default_namespace());
    let lease = call(Api::<Lease>::namespaced(client.clone(), namespace).get_opt(LEASE_NAME)).await;
    let memory =
        async || call(Api::<ConfigMap>::namespaced(client.clone(), namespace).get_opt(MEMORY_CONFIG_MAP)).await;
    let is_installed = async || {
        installed_namespace(client)
            .await
            .is_ok_and(|found| found.as_deref() == Some(namespace))
    };
    match lease {
        Ok(Some(_)) => Ok(()),
        _ if matches!(memory().await, Ok(Some(_))) || is_installed().await => Ok(()),
        // Whoever is on call may have no other right than to pause, and must not be kept from that.
        Err(error) if named.is_some() => {
            output::report(
                "warning",
                &format!("cannot check that an operator reads this namespace: {error}"),
            );
            Ok(())
        }
        _ => Err(Error::NoOperatorToPause(namespace.to_owned())),
    }
}

impl SwitchLocation {
    /// Makes a change to the ConfigMaps of the operator's namespace, and prints what `change` says that it did.
    fn change(
        &self,
        verb: &'static str,
        needs_reader: bool,
        change: impl AsyncFnOnce(Api<ConfigMap>) -> Result<&'static str, CallError>,
    ) -> Result<(), Error> {
        let server = Server::new(&self.connection)?;
        process::runtime()?.block_on(async {
            let client = server.client_without_retries()?;
            let found = self.namespace.find(&client).await?;
            if needs_reader {
                check_is_read(&client, found.as_deref()).await?;
            }
            let namespace = found.unwrap_or_else(|| namespace_of_context(&client));
            let object = format!(
                "ConfigMap {PAUSE_CONFIG_MAP} in namespace {}",
                output::printable(&namespace)
            );
            match change(Api::namespaced(client, &namespace)).await {
                Ok(done) => output::print(format!("{done} {object}\n")),
                Err(source) => Err(Error::PauseSwitch { verb, object, source }),
            }
        })
    }
}
