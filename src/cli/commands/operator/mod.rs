//! `reseat operator`

mod webhook;

use std::{net::SocketAddr, time::Duration};

use backon::{ExponentialBuilder, Retryable};
use kube::Client;
use tokio::runtime;

use self::webhook::{WebhookFlags, bind};
use crate::{
    api::GoDuration,
    cli::{
        connection::{Connection, OperatorNamespace, Server, namespace_name},
        error::Error,
        process::{LogFormat, cancel_on_signal, identity, start_logging},
    },
    operator::{Operator, Options, Webhook},
};

const EXAMPLES: &str = "\
Examples:
  reseat operator --leader-elect --log-format json     As the Deployment runs it
  reseat operator --listen 127.0.0.1:8080              From a workstation, against the current context
  RUST_LOG=reseat=debug reseat operator                Also log each plan and each failed check
  reseat operator --webhook-listen 127.0.0.1:9443 --webhook-url https://127.0.0.1:9443
                                                       With the webhooks, beside an API server on this machine

An operator acts only while it holds the Lease `reseat` in the operator's namespace. If another one holds it, as the
installed one does when you start a second on a workstation, this one says so and waits.";

/// Act on the cluster's policies and runs
#[derive(clap::Args)]
// Two kustomize components may add the same flag.
#[command(after_help = EXAMPLES, args_override_self = true)]
pub struct Args {
    /// Where to serve /healthz, /readyz and /metrics
    #[arg(long, value_name = "ADDR", default_value = "0.0.0.0:8080")]
    listen: SocketAddr,
    /// Run as one of several replicas, and take over as soon as the Lease is free. An operator without this
    /// flag waits 30 seconds longer if the last leader had it
    #[arg(long)]
    leader_elect: bool,
    /// Evict only in these namespaces, separated by commas [default: in all]
    #[arg(long, value_name = "NAMES", value_delimiter = ',', value_parser = namespace_name)]
    only_namespaces: Option<Vec<String>>,
    /// The longest that a namespaced policy's interceptEvictions may hold up the drain of a node
    #[arg(long, value_name = "DURATION", default_value = "5m")]
    max_tenant_delay: GoDuration,
    /// How to write the log, which goes to stderr
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    log_format: LogFormat,
    #[command(flatten)]
    webhook: WebhookFlags,
    #[command(flatten)]
    namespace: OperatorNamespace,
    #[command(flatten)]
    connection: Connection,
}

pub fn run(args: Args) -> Result<(), Error> {
    let server = Server::new(&args.connection)?;
    start_logging(args.log_format);
    // A second thread keeps the lease and the probes going while the first applies a long listing.
    let runtime = runtime::Builder::new_multi_thread()
        .worker_threads(2)
        .enable_all()
        .build()
        .map_err(Error::Runtime)?;
    let served = runtime.block_on(async {
        let (client, shutdown) = (server.client_without_retries()?, cancel_on_signal()?);
        let ((listener, address), identity) = (bind(args.listen).await?, identity());
        let webhook = args.webhook.listen().await?;
        tracing::info!(version = env!("CARGO_PKG_VERSION"), identity, %address, "starting");
        let options = Options {
            leader_elect: args.leader_elect,
            only_namespaces: args.only_namespaces.clone(),
            max_tenant_delay: args.max_tenant_delay.get(),
            serves_webhook: webhook.is_some(),
            identity,
        };
        let operator = Operator::start(client.clone(), listener, options, shutdown.clone());
        if let Some(client) = shutdown
            .run_until_cancelled(client_in_own_namespace(&args, &client))
            .await
            .transpose()?
        {
            tracing::info!(namespace = client.default_namespace(), "found the operator's namespace");
            let webhook = webhook.map(|options| Webhook::new(options, client.default_namespace()));
            operator
                .run(client, webhook.transpose()?)
                .await
                .map_err(Error::WebhookThread)?;
        }
        Ok(())
    });
    // A plan that is still being computed is no longer needed.
    runtime.shutdown_background();
    served
}

/// A client whose default namespace is the operator's. It waits for the API server for as long as that takes.
async fn client_in_own_namespace(args: &Args, client: &Client) -> Result<Client, Error> {
    let found = (|| args.namespace.find_own(&args.connection, client))
        .retry(
            ExponentialBuilder::new()
                .with_max_delay(Duration::from_secs(8))
                .without_max_times(),
        )
        .when(|error| matches!(error, Error::FindNamespace(_)))
        .notify(|error, _| tracing::warn!("{}", error.with_causes()))
        .await?;
    let namespace = found.unwrap_or_else(|| client.default_namespace().to_owned());
    Server::new(&args.connection)?
        .in_namespace(namespace)
        .client_without_retries()
}
