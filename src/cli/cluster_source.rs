//! How the read-only commands load the cluster: from a snapshot file, or from the API server.

use std::{cell::Cell, fs, mem::ManuallyDrop, sync::Arc, time::Duration};

use chrono::{DateTime, SubsecRound, Utc};
use indicatif::{ProgressBar, ProgressStyle};
use kube::{Client, Config};

use super::{
    Error,
    chosen_policy::ChosenPolicy,
    connect::{self, Connection},
    input::Input,
    installed_policy::{InstalledPolicy, operator_state},
    lookup::Lookup,
    operator_namespace::OperatorNamespace,
    output,
};
use crate::{
    api::{Policy, PolicySpec},
    cluster::{Cluster, Kind, Unlisted, Unreadable, Usage},
    executor::PlanQuery,
    plan::{Allowance, History, Request},
    source::{self, ListError, Snapshot, UsageReader},
};

/// Flatten this into a command's `Args`, last.
#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct ClusterSource {
    /// Read the cluster from a file, or - for standard input: the output of `reseat snapshot` or `kubectl get -o json|yaml`
    #[arg(long, value_name = "FILE")]
    snapshot: Option<Input>,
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

/// A cluster at one moment, and the policy to evaluate on it.
pub struct LoadedCluster {
    // The process ends with the command, and freeing a large model would take longer than planning on it.
    pub cluster: ManuallyDrop<Cluster>,
    pub usage: ManuallyDrop<Arc<Usage>>,
    pub now: DateTime<Utc>,
    /// The policy's namespace, if it is of the namespaced kind.
    pub namespace: Option<String>,
    pub spec: PolicySpec,
    installed: Option<InstalledPolicy>,
    /// Set by `recall_earlier_runs`.
    next_run: Option<PlanQuery>,
    history: History,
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
        self.snapshot == Some(Input::Stdin)
    }

    pub fn server(&self) -> Result<Server, Error> {
        Server::new(&self.connection)
    }

    pub fn lookup(&self, server: &Server) -> Result<Lookup, Error> {
        Lookup::new(server, self.namespace.as_deref())
    }

    /// Reads the policy, and then the cluster with the usage figures that the two need.
    pub fn load(&self, policy: Option<&Input>, usage_to_read: UsageToRead) -> Result<LoadedCluster, Error> {
        self.load_for(ChosenPolicy::read(self, policy, None)?, usage_to_read)
    }

    pub fn load_for(&self, policy: ChosenPolicy, usage_to_read: UsageToRead) -> Result<LoadedCluster, Error> {
        let ChosenPolicy {
            namespace,
            spec,
            installed,
            ..
        } = policy;
        let (cluster, usage, time) = match &self.snapshot {
            Some(input) => {
                let snapshot = read_snapshot(input)?;
                let time = snapshot.time();
                (snapshot.cluster, snapshot.usage, time)
            }
            None => {
                let server = self.server()?;
                let reading = server.read(&spec.policy, namespace.as_deref(), usage_to_read);
                let (cluster, usage) = connect::runtime()?.block_on(reading)?;
                (cluster, usage, None)
            }
        };
        cluster.unreadable().iter().for_each(warn_unreadable);
        cluster.forbidden_kinds().for_each(warn_forbidden);
        (cluster.version().note().iter()).for_each(|note| output::report("note", note));
        let (cluster, usage) = (ManuallyDrop::new(cluster), ManuallyDrop::new(Arc::new(usage)));
        let now = self.now.or(time).unwrap_or_else(current_time);
        Ok(LoadedCluster {
            cluster,
            usage,
            now,
            namespace,
            spec,
            installed,
            next_run: None,
            history: History::default(),
        })
    }
}

impl LoadedCluster {
    /// For an installed policy, makes `request` that of the operator's next run, and notes what would hold that run up.
    pub fn recall_earlier_runs(&mut self, source: &ClusterSource, namespace: &OperatorNamespace) -> Result<(), Error> {
        let Some(policy) = &self.installed else { return Ok(()) };
        let mut operator = connect::runtime()?.block_on(operator_state(&source.server()?, namespace))?;
        for obstacle in policy.obstacles(&operator, self.now) {
            output::report("note", &format!("{}: {obstacle}", policy.title()));
        }
        self.next_run = Some(policy.next_run(&mut operator, &self.cluster, Arc::clone(&self.usage), self.now));
        Ok(())
    }

    /// Unless earlier runs were recalled, a first run of the policy, with no cap on its moves but the policy's own.
    pub fn request(&self) -> Request<'_> {
        if let Some(next_run) = &self.next_run {
            return next_run.request();
        }
        Request {
            cluster: &self.cluster,
            policy: &self.spec.policy,
            namespaces: self.namespace.as_ref().map(std::slice::from_ref),
            now: self.now,
            usage: &self.usage,
            history: &self.history,
            allowance: Allowance::UNLIMITED,
        }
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

fn read_snapshot(input: &Input) -> Result<Snapshot, Error> {
    let length = match input {
        // A named pipe reports a length of 0.
        Input::File(path) => fs::metadata(path)
            .ok()
            .filter(fs::Metadata::is_file)
            .map(|metadata| metadata.len()),
        Input::Stdin => None,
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
        snapshot.usage.failure = Some("the snapshot holds no NodeMetrics".into());
    }
    Ok(snapshot)
}

/// Draws on stderr, and only if that is a terminal.
fn spinner(template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_spinner());
    let spinner = ProgressBar::new_spinner()
        .with_style(style)
        .with_finish(indicatif::ProgressFinish::AndClear);
    if !spinner.is_hidden() {
        spinner.enable_steady_tick(Duration::from_millis(120));
    }
    spinner
}

/// Shows how far the listing of a cluster has come. The line is cleared when this is dropped.
pub struct ListProgress {
    spinner: ProgressBar,
    objects: Cell<usize>,
}

impl ListProgress {
    pub fn start() -> Self {
        Self {
            spinner: spinner("{spinner} {msg}").with_message("connecting"),
            objects: Cell::new(0),
        }
    }

    /// Hides the progress line while `print` writes to stderr.
    pub fn suspend(&self, print: impl FnOnce()) {
        self.spinner.suspend(print);
    }

    pub fn advance(&self, kind: Kind, objects: usize) {
        self.objects.set(self.objects.get() + objects);
        self.spinner.set_message(format!(
            "listing {}: {} objects so far",
            kind.plural(),
            self.objects.get()
        ));
    }
}

/// The API server that the connection flags lead to.
pub struct Server(Config);

impl Server {
    pub fn new(connection: &Connection) -> Result<Self, Error> {
        Ok(Self(connection.config()?))
    }

    pub fn client(&self) -> Result<Client, Error> {
        Client::try_from(self.0.clone()).map_err(|source| Error::Client(Box::new(source)))
    }

    /// The same server, for a client whose default namespace is this one.
    pub fn in_namespace(&self, namespace: String) -> Self {
        let mut config = self.0.clone();
        config.default_namespace = namespace;
        Self(config)
    }

    /// For evictions, and for `metrics.k8s.io`, which answers 503 while it is down. The usual client retries for minutes.
    pub fn client_without_retries(&self) -> Result<Client, Error> {
        let mut config = self.0.clone();
        config.default_retry = false;
        Self(config).client()
    }

    pub fn list_error(&self, source: ListError) -> Error {
        Error::List {
            server: self.url(),
            source: Box::new(source),
        }
    }

    pub fn url(&self) -> String {
        self.0.cluster_url.to_string().trim_end_matches('/').into()
    }

    async fn read(
        &self,
        policy: &Policy,
        namespace: Option<&str>,
        usage_to_read: UsageToRead,
    ) -> Result<(Cluster, Usage), Error> {
        let (client, progress) = (self.client()?, ListProgress::start());
        let loading = source::load(&client, |kind, objects| progress.advance(kind, objects));
        let cluster = loading.await.map_err(|error| self.list_error(error))?;
        let reader = UsageReader::new(self.client_without_retries()?);
        let mut usage = reader.read(policy, namespace).await;
        if usage_to_read == UsageToRead::All && usage.nodes.is_empty() && usage.failure.is_none() {
            usage = Usage {
                queries: usage.queries,
                ..reader.metrics(None).await
            };
        }
        Ok((cluster, usage))
    }
}
