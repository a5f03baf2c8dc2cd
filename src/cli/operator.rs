//! `reseat operator`

use std::{
    env,
    hash::{BuildHasher, RandomState},
    io::{self, IsTerminal},
    net::SocketAddr,
};

use tokio::{net::TcpListener, runtime};
use tokio_util::sync::CancellationToken;
use tracing_subscriber::EnvFilter;

use super::{Error, cluster_source::Server, connect::Connection};
use crate::operator::{self, Options};

const EXAMPLES: &str = "\
Examples:
  reseat operator --leader-elect --log-format json     As the Deployment runs it
  reseat operator --listen 127.0.0.1:8080              From a workstation, against the current context
  RUST_LOG=reseat=debug reseat operator                Also log each plan and each failed check";

/// Act on the cluster's policies and runs
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Where to serve /healthz, /readyz and /metrics
    #[arg(long, value_name = "ADDR", default_value = "0.0.0.0:8080")]
    listen: SocketAddr,
    /// Act only while holding the Lease `reseat`, so that several replicas can run
    #[arg(long)]
    leader_elect: bool,
    /// Evict only in these namespaces, separated by commas [default: in all]
    #[arg(long, value_name = "NAMES", value_delimiter = ',', value_parser = namespace)]
    only_namespaces: Option<Vec<String>>,
    /// How to write the log, which goes to stderr
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    log_format: LogFormat,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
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
        let unusable = |source| Error::Listen {
            address: args.listen,
            source,
        };
        let listener = TcpListener::bind(args.listen).await.map_err(unusable)?;
        let (address, identity) = (listener.local_addr().map_err(unusable)?, identity());
        let (version, namespace) = (env!("CARGO_PKG_VERSION"), client.default_namespace());
        tracing::info!(version, identity, namespace, %address, "starting");
        let options = Options {
            leader_elect: args.leader_elect,
            only_namespaces: args.only_namespaces,
            identity,
        };
        operator::serve(client, listener, options, shutdown).await;
        Ok(())
    });
    // A plan that is still being computed is no longer needed.
    runtime.shutdown_background();
    served
}

fn namespace(text: &str) -> Result<String, &'static str> {
    let name = text.trim();
    let valid = !name.is_empty()
        && name
            .bytes()
            .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
    valid
        .then(|| name.to_owned())
        .ok_or("a namespace's name has only lower-case letters, digits and hyphens")
}

pub fn start_logging(format: LogFormat) {
    // kube logs each failed request, which is reported here already with what it was for.
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new("warn,reseat=info,kube=off"));
    let log = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(io::stderr)
        .with_target(false);
    match format {
        LogFormat::Text => log
            .with_ansi(io::stderr().is_terminal() && env::var_os("NO_COLOR").is_none())
            .init(),
        LogFormat::Json => log.json().flatten_event(true).with_span_list(false).init(),
    }
}

/// A name that is unique to this process, even among restarts in the same pod.
pub fn identity() -> String {
    let host = env::var("HOSTNAME").unwrap_or_else(|_| "reseat".into());
    format!("{host}_{:016x}", RandomState::new().hash_one(std::process::id()))
}

/// A token that SIGTERM or Ctrl-C cancels.
pub fn cancel_on_signal() -> Result<CancellationToken, Error> {
    #[cfg(unix)]
    let signals = {
        use tokio::signal::unix::{SignalKind, signal};
        [SignalKind::terminate(), SignalKind::interrupt()].map(signal)
    };
    #[cfg(windows)]
    let signals = [tokio::signal::windows::ctrl_c()];

    let token = CancellationToken::new();
    for signal in signals {
        let (mut signal, token) = (signal.map_err(Error::Runtime)?, token.clone());
        tokio::spawn(async move {
            signal.recv().await;
            token.cancel();
        });
    }
    Ok(token)
}
