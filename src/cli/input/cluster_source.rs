//! How the read-only commands load the cluster: from a snapshot file, or from the API server.

use std::fs;

use chrono::{DateTime, SubsecRound, Utc};

use super::progress::{ListProgress, spinner};
use crate::{
    api::Policy,
    cli::{
        arguments::FileArgument,
        connection::{Connection, Lookup, Server},
        error::Error,
        output, process,
    },
    cluster::{Cluster, Kind, Unlisted, Unreadable, Usage},
    source::{self, Snapshot, UsageReader},
};

/// Flatten this into a command's `Args`, last.
#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct ClusterSource {
    /// Read the cluster from a file, or - for standard input: the output of `reseat snapshot` or `kubectl get -o json|yaml`
    #[arg(long, value_name = "FILE")]
    snapshot: Option<FileArgument>,
    /// Compute ages relative to this time, such as 2026-03-01T12:00:00Z [default: the snapshot's time, or the present]
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    now: Option<DateTime<Utc>>,
    /// The namespace of a namespaced policy or a pod that names none [default: the context's]
    #[arg(long, short, value_name = "NAME")]
    namespace: Option<String>,
    #[command(flatten)]
    connection: Connection,
}

/// Which usage figures a command reads from a live cluster.
#[derive(Clone, Copy, PartialEq)]
pub enum UsageToRead {
    /// Those that the policy asks for.
    ForPolicy,
    /// Also those of `metrics.k8s.io`, if it is served.
    All,
}

impl ClusterSource {
    /// The namespace that applies, where a file or an argument may have `named` one.
    pub fn namespace(&self, named: Option<&str>) -> Result<String, Error> {
        match (named, self.namespace.as_deref()) {
            (None, None) if self.snapshot.is_some() => Ok("default".into()),
            (named, flag) => self.connection.namespace(named, flag),
        }
    }

    pub fn is_snapshot(&self) -> bool {
        self.snapshot.is_some()
    }

    pub fn reads_stdin(&self) -> bool {
        self.snapshot == Some(FileArgument::Stdin)
    }

    pub fn server(&self) -> Result<Server, Error> {
        Server::new(&self.connection)
    }

    pub fn lookup(&self, server: &Server) -> Result<Lookup, Error> {
        Lookup::new(server, self.namespace.as_deref())
    }

    /// The cluster, its usage figures, and the time at which to evaluate it. `namespace` is that of a namespaced policy.
    pub fn read(
        &self,
        policy: &Policy,
        namespace: Option<&str>,
        usage_to_read: UsageToRead,
    ) -> Result<(Cluster, Usage, DateTime<Utc>), Error> {
        let (cluster, usage, time) = match &self.snapshot {
            Some(input) => {
                let mut snapshot = read_snapshot(input)?;
                snapshot.usage.prices = (policy.prices_from.as_ref()).map(|_| Err("a snapshot holds no prices".into()));
                let time = snapshot.time();
                (snapshot.cluster, snapshot.usage, time)
            }
            None => {
                let server = self.server()?;
                let reading = read_server(&server, policy, namespace, usage_to_read);
                let (cluster, usage) = process::runtime()?.block_on(reading)?;
                (cluster, usage, None)
            }
        };
        cluster.unreadable().iter().for_each(warn_unreadable);
        cluster.forbidden_kinds().for_each(warn_forbidden);
        (cluster.version().note().iter()).for_each(|note| output::report("note", note));
        Ok((cluster, usage, self.now.or(time).unwrap_or_else(current_time)))
    }
}

/// In whole seconds, like the API's timestamps.
pub fn current_time() -> DateTime<Utc> {
    Utc::now().trunc_subsecs(0)
}

pub fn warn_unreadable(object: &Unreadable) {
    output::report(
        "warning",
        &format!("{object}; the pods that it may affect are not moved"),
    );
}

pub fn warn_forbidden(kind: Kind) {
    let cause = Unlisted::Forbidden.describe(kind);
    output::report(
        "warning",
        &format!("{cause}; the pods that depend on them are not moved"),
    );
}

fn parse_time(text: &str) -> Result<DateTime<Utc>, &'static str> {
    text.parse()
        .map_err(|_| "expected a date, a time and a zone, such as 2026-03-01T12:00:00Z")
}

fn read_snapshot(input: &FileArgument) -> Result<Snapshot, Error> {
    let length = match input {
        // A named pipe reports a length of 0.
        FileArgument::File(path) => fs::metadata(path)
            .ok()
            .filter(fs::Metadata::is_file)
            .map(|metadata| metadata.len()),
        FileArgument::Stdin => None,
    };
    let spinner = spinner("{spinner} reading the snapshot: {binary_bytes}");
    let snapshot = Snapshot::read(spinner.wrap_read(input.open()?), length);
    spinner.finish_and_clear();
    let mut snapshot = snapshot.map_err(|fault| Error::Snapshot {
        input: input.clone(),
        fault,
    })?;
    snapshot
        .warnings()
        .iter()
        .for_each(|warning| output::report("warning", &format!("{input} {warning}")));
    if snapshot.usage.nodes.is_empty() {
        snapshot.usage.failure = Some("the snapshot contains no NodeMetrics".into());
    }
    Ok(snapshot)
}

async fn read_server(
    server: &Server,
    policy: &Policy,
    namespace: Option<&str>,
    usage_to_read: UsageToRead,
) -> Result<(Cluster, Usage), Error> {
    let (client, progress) = (server.client()?, ListProgress::start());
    let loading = source::load(&client, |kind, objects| progress.advance(kind, objects));
    let cluster = loading.await.map_err(|error| server.list_error(error))?;
    let reader = UsageReader::new(server.client_without_retries()?);
    let mut usage = reader.read(policy, namespace).await;
    if usage_to_read == UsageToRead::All && usage.pods.is_empty() && usage.failure.is_none() {
        usage = Usage {
            queries: usage.queries,
            prices: usage.prices,
            node_groups: usage.node_groups,
            ..reader.metrics(None).await
        };
    }
    Ok((cluster, usage))
}
