//! A `Cluster` that watches keep up to date, and that knows when it is stale.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use chrono::Utc;
use hashbrown::HashMap;
use kube::Client;
use strum::VariantArray;
use tokio::{
    sync::{broadcast, watch},
    task::JoinSet,
};

use super::watch::Watcher;
use crate::cluster::{self, Cluster, KEEP_EMPTY_TAINT, Kind, Node, Object, Sym, Taint, Unlisted, Unreadable, Version};

const FREE_UNUSED_EVERY: Duration = Duration::from_secs(60);
/// How many changes of nodes a slow reader may fall behind.
const NODE_CHANGES_KEPT: usize = 256;
const STILL_LISTING: &str = "they are still being listed";

/// The watches end when the last clone is dropped.
#[derive(Clone)]
pub struct ClusterCache {
    cache: Arc<SharedCache>,
    _tasks: Arc<JoinSet<()>>,
}

/// The model may lack objects or changes, so nothing may be decided on it.
#[derive(Clone, Debug, thiserror::Error)]
#[error("the cached {} are not up to date: {cause}", kind.plural())]
pub struct Stale {
    kind: Kind,
    cause: String,
}

impl Stale {
    /// False if the first listing is only slow, and has not failed.
    pub fn is_failure(&self) -> bool {
        self.cause != STILL_LISTING
    }
}

pub struct NodeChange {
    /// None if the node has just joined.
    pub before: Option<Node>,
    pub after: Node,
}

pub(super) struct SharedCache {
    state: Mutex<WatchedCluster>,
    changes: watch::Sender<u64>,
    node_changes: broadcast::Sender<Arc<NodeChange>>,
}

struct WatchedCluster {
    cluster: Cluster,
    /// The kinds that are not current, and why.
    stale_kinds: HashMap<Kind, String>,
    nodes_listed: bool,
    last_pod_event: Instant,
}

impl ClusterCache {
    pub fn start(client: Client) -> Self {
        let stale_kinds = Kind::VARIANTS
            .iter()
            .map(|kind| (*kind, STILL_LISTING.to_owned()))
            .collect();
        let state = WatchedCluster {
            cluster: Cluster::default(),
            stale_kinds,
            nodes_listed: false,
            last_pod_event: Instant::now(),
        };
        let cache = Arc::new(SharedCache {
            state: Mutex::new(state),
            changes: watch::Sender::new(0),
            node_changes: broadcast::Sender::new(NODE_CHANGES_KEPT),
        });
        let mut tasks = JoinSet::new();
        for kind in Kind::VARIANTS {
            let (client, cache) = (client.clone(), cache.clone());
            tasks.spawn(Watcher { client, cache }.run(*kind));
        }
        tasks.spawn(async {
            loop {
                tokio::time::sleep(FREE_UNUSED_EVERY).await;
                // An error means that the runtime is ending, and this task with it.
                let _ = tokio::task::spawn_blocking(cluster::free_unused_values).await;
            }
        });
        Self {
            cache,
            _tasks: Arc::new(tasks),
        }
    }

    /// The cluster as it is now. It shares its contents with the live one, so taking it is cheap.
    pub fn snapshot(&self) -> Result<Cluster, Stale> {
        let state = self.cache.lock();
        match Kind::VARIANTS
            .iter()
            .find_map(|kind| state.stale_kinds.get_key_value(kind))
        {
            Some((kind, cause)) => Err(Stale {
                kind: *kind,
                cause: cause.clone(),
            }),
            None => Ok(state.cluster.clone()),
        }
    }

    /// For a short look at what the watches have shown last, even if they have fallen behind. They wait meanwhile.
    pub fn read<T>(&self, read: impl FnOnce(&Cluster) -> T) -> T {
        read(&self.cache.lock().cluster)
    }

    /// Each gap in the model is logged once, when it is first seen. This is for a log that starts later than that.
    pub fn log_gaps(&self) {
        let cluster = &self.cache.lock().cluster;
        cluster.unreadable().iter().for_each(log_unreadable);
        cluster.forbidden_kinds().for_each(log_forbidden);
        log_version(cluster.version());
    }

    /// Signals every change, and when the model turns stale or current.
    pub fn changes(&self) -> watch::Receiver<u64> {
        self.cache.changes.subscribe()
    }

    /// Signals when a node joins, turns Ready, or changes its labels, taints or deadline. reseat's taints do not count.
    pub fn node_changes(&self) -> broadcast::Receiver<Arc<NodeChange>> {
        self.cache.node_changes.subscribe()
    }

    /// How long ago the pod watch last heard from the server, which sends a bookmark every minute.
    pub fn age(&self) -> Duration {
        self.cache.lock().last_pod_event.elapsed()
    }
}

impl SharedCache {
    fn lock(&self) -> MutexGuard<'_, WatchedCluster> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn insert(&self, kind: Kind, objects: impl IntoIterator<Item = Object>) {
        self.update(kind, |state| {
            for mut object in objects {
                if let Object::Node(node) = &mut object {
                    let before = state.cluster.node(&node.name);
                    let noticed_at = before.and_then(|before| before.interrupted_at);
                    node.interrupted_at = node.interruption_notice().map(|_| noticed_at.unwrap_or_else(Utc::now));
                    if state.nodes_listed && may_change_placement(before, node) {
                        let (before, after) = (before.cloned(), node.clone());
                        // This fails while nobody listens.
                        let _ = self.node_changes.send(Arc::new(NodeChange { before, after }));
                    }
                }
                if let Object::Unreadable(new) = &object {
                    let known = state
                        .cluster
                        .unreadable()
                        .get(kind, &new.known.namespace, &new.known.name);
                    if known.is_none() {
                        log_unreadable(new);
                    }
                }
                state.cluster.insert(object);
            }
        });
    }

    pub fn remove(&self, kind: Kind, namespace: &Sym, name: &str) {
        self.change(kind, |cluster| cluster.remove(kind, namespace, name));
    }

    pub fn change(&self, kind: Kind, change: impl FnOnce(&mut Cluster)) {
        self.update(kind, |state| change(&mut state.cluster));
    }

    pub fn mark_current(&self, kind: Kind) {
        self.update(kind, |state| {
            state.stale_kinds.remove(&kind);
            state.nodes_listed |= kind == Kind::Node;
            state.cluster.set_unlisted(kind, None);
        });
    }

    pub fn mark_unlisted(&self, kind: Kind, cause: Unlisted) {
        self.update(kind, |state| {
            if cause == Unlisted::Forbidden && state.cluster.unlisted(kind) != Some(cause) {
                log_forbidden(kind);
            }
            state.stale_kinds.remove(&kind);
            // A role may allow the listing and not the watch.
            state.cluster.retain(kind, |_, _| false);
            state.cluster.set_unlisted(kind, Some(cause));
        });
    }

    pub fn set_version(&self, version: Version) {
        let cluster = &mut self.lock().cluster;
        if cluster.version() != version {
            log_version(version);
            cluster.set_version(version);
        }
    }

    pub fn mark_stale(&self, kind: Kind, cause: String) {
        self.lock().stale_kinds.insert(kind, cause);
        self.changes.send_modify(|count| *count += 1);
    }

    fn update(&self, kind: Kind, change: impl FnOnce(&mut WatchedCluster)) {
        let mut state = self.lock();
        change(&mut state);
        if kind == Kind::Pod {
            state.last_pod_event = Instant::now();
        }
        drop(state);
        self.changes.send_modify(|count| *count += 1);
    }
}

fn log_unreadable(object: &Unreadable) {
    tracing::warn!(
        object = object.to_string(),
        "an object is set aside, and the pods that it may affect are not moved"
    );
}

fn log_forbidden(kind: Kind) {
    tracing::warn!(
        "{}; the pods that depend on them are not moved",
        Unlisted::Forbidden.describe(kind)
    );
}

fn log_version(version: Version) {
    version.note().into_iter().for_each(|note| tracing::warn!("{note}"));
}

fn may_change_placement(before: Option<&Node>, now: &Node) -> bool {
    let is_of_others = |taint: &&Taint| taint.key != KEEP_EMPTY_TAINT && !taint.is_steering();
    before.is_none_or(|before| {
        (now.ready && !before.ready)
            || before.labels != now.labels
            || before
                .taints
                .iter()
                .filter(is_of_others)
                .ne(now.taints.iter().filter(is_of_others))
            || before.cordoned != now.cordoned
            || before.annotations.deadline != now.annotations.deadline
    })
}
