//! Lists one kind and then follows its changes, for as long as the operator runs.

use std::{hash::BuildHasher, pin::pin, sync::Arc, time::Duration};

use backon::{BackoffBuilder, ExponentialBuilder};
use foldhash::quality::FixedState;
use futures::AsyncBufReadExt;
use hashbrown::HashSet;
use kube::{
    Client,
    api::WatchParams,
    core::{Request, Status},
};
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::{
    cache::SharedCache,
    list::{Collection, Failure, ListError, decode, list_pages, server_version},
};
use crate::cluster::{
    Kind, Object,
    wire::{self, Decoded, ForKind, Identity, Wire},
};

/// The server is asked to end each watch after this long, so that a longer silence proves a dead connection.
const WATCH_SECONDS: u32 = 75;
const IDLE_TIMEOUT: Duration = Duration::from_secs(WATCH_SECONDS as u64 + 15);
/// A watch that opens first replays what was missed, or is refused as too old. The cache is stale until then.
const CATCH_UP_TIME: Duration = Duration::from_millis(300);
/// How often an optional kind is asked for again. It may be installed, or the role be extended, at any time.
const UNLISTED_RETRY: Duration = Duration::from_secs(30);
const MAX_RETRY_DELAY: Duration = Duration::from_secs(8);
const RETRY_DELAYS: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(250))
    .with_max_delay(MAX_RETRY_DELAY)
    .without_max_times();

pub struct Watcher {
    pub client: Client,
    pub cache: Arc<SharedCache>,
}

#[derive(Deserialize)]
struct Event<T> {
    #[serde(rename = "type")]
    change: EventType,
    object: T,
}

#[derive(Deserialize)]
#[serde(rename_all = "UPPERCASE")]
enum EventType {
    Added,
    Modified,
    Deleted,
    Bookmark,
    Error,
}

/// The two steps that depend on the kind's type. The rest of the watcher is compiled once, not for each kind.
struct DecodePage<'a>(&'a [u8]);
struct ApplyEvent<'a>(&'a Watcher, &'a str, &'a mut String);

impl ForKind for DecodePage<'_> {
    /// Each object with its `key_of`.
    type Output = serde_json::Result<Vec<(u64, Object)>>;

    fn run<W: Wire>(self, kind: Kind) -> Self::Output {
        decode(self.0, |item: Decoded<W>| {
            let key = match &item {
                Ok(object) => key_of(&object.metadata().namespace, &object.metadata().name),
                Err(known) => key_of(&known.namespace, &known.name),
            };
            (key, wire::into_object(item, kind))
        })
    }
}

impl ForKind for ApplyEvent<'_> {
    type Output = Result<(), Failure>;

    fn run<W: Wire>(self, kind: Kind) -> Self::Output {
        let Self(watcher, line, resource_version) = self;
        watcher.apply::<W>(kind, line, resource_version)
    }
}

fn key_of(namespace: &str, name: &str) -> u64 {
    FixedState::default().hash_one((namespace, name))
}

impl Watcher {
    pub async fn run(self, kind: Kind) {
        let (mut version, mut delays) = (None, RETRY_DELAYS.build());
        loop {
            let started = Instant::now();
            let Err(error) = self.list_and_watch(kind, &mut version).await else {
                continue;
            };
            if let Some(cause) = error.unlisted(kind) {
                version = None;
                self.cache.mark_unlisted(kind, cause);
                sleep(UNLISTED_RETRY).await;
                continue;
            }
            tracing::warn!(%error, "the watch will be started again");
            self.cache.mark_stale(kind, error.failure.to_string());
            // A watch that lasted a while was healthy, so its failure starts a new series of retries.
            if started.elapsed() > MAX_RETRY_DELAY {
                delays = RETRY_DELAYS.build();
            }
            sleep(delays.next().unwrap_or(MAX_RETRY_DELAY)).await;
        }
    }

    /// One watch, after a listing if there is no resource version to resume from.
    async fn list_and_watch(&self, kind: Kind, version: &mut Option<String>) -> Result<(), ListError> {
        // A control plane is upgraded while the operator runs.
        if kind == Kind::Node {
            let server = server_version(&self.client).await?;
            self.cache.set_version(server.get().unwrap_or_default());
        }
        let mut resource_version = match version.take() {
            Some(resource_version) => resource_version,
            None => self.relist(kind).await?,
        };
        let ended = self.watch(kind, &mut resource_version).await;
        let must_relist = match &ended {
            Err(Failure::Refused(status)) => {
                status.code == 410 || status.message.contains("Too large resource version")
            }
            Err(Failure::Undecodable(_)) => true,
            _ => false,
        };
        *version = (!must_relist).then_some(resource_version);
        ended.map_err(|failure| ListError {
            collection: kind.plural(),
            failure,
        })
    }

    /// Updates the model in place and then drops what was not listed, so that it is never held twice.
    async fn relist(&self, kind: Kind) -> Result<String, ListError> {
        let mut listed = HashSet::new();
        let decode_page = move |body: &[u8]| kind.dispatch(DecodePage(body));
        let take = |page: Vec<_>| {
            let (keys, objects): (Vec<u64>, Vec<_>) = page.into_iter().unzip();
            listed.extend(keys);
            self.cache.insert(kind, objects);
        };
        let version = list_pages(&self.client, Collection::of(kind), decode_page, take).await?;
        self.cache.change(kind, |cluster| {
            cluster.retain(kind, |namespace, name| listed.contains(&key_of(namespace, name)));
        });
        Ok(version)
    }

    async fn watch(&self, kind: Kind, resource_version: &mut String) -> Result<(), Failure> {
        let request = Request::new(Collection::of(kind).path)
            .watch(&WatchParams::default().timeout(WATCH_SECONDS), resource_version);
        let opening = self.client.request_stream(request.map_err(kube::Error::BuildRequest)?);
        let requested_at = Instant::now();
        let mut events = pin!(timeout(IDLE_TIMEOUT, opening).await.map_err(|_| Failure::TimedOut)??);
        let mut catching_up = Some(Instant::now() + CATCH_UP_TIME);
        let mut line = Vec::new();
        loop {
            let deadline = catching_up.unwrap_or_else(|| Instant::now() + IDLE_TIMEOUT);
            // A read that is interrupted keeps in `line` what it had, and the next one goes on from there.
            match timeout_at(deadline, events.read_until(b'\n', &mut line)).await {
                Err(_) if catching_up.take().is_some() => self.cache.mark_current(kind),
                Err(_) => return Err(Failure::TimedOut),
                Ok(read) => {
                    read?;
                    if line.last() != Some(&b'\n') {
                        // A watch that ends before its time means that the server is going away.
                        let on_time = line.is_empty() && requested_at.elapsed().as_secs() + 1 >= WATCH_SECONDS.into();
                        return if on_time {
                            Ok(())
                        } else {
                            Err(std::io::Error::other("the watch ended early").into())
                        };
                    }
                    kind.dispatch(ApplyEvent(self, &wire::as_text(&line), resource_version))?;
                    line.clear();
                }
            }
        }
    }

    fn apply<W: Wire>(&self, kind: Kind, line: &str, resource_version: &mut String) -> Result<(), Failure> {
        match serde_json::from_str::<Event<W>>(line) {
            Ok(Event {
                change: EventType::Added | EventType::Modified,
                object,
            }) => {
                resource_version.replace_range(.., &object.metadata().resource_version);
                self.cache.insert(kind, [object.into_object(kind)]);
                Ok(())
            }
            Ok(Event {
                change: EventType::Deleted,
                object,
            }) => {
                let metadata = object.metadata();
                resource_version.replace_range(.., &metadata.resource_version);
                self.cache.remove(kind, &metadata.namespace, &metadata.name);
                Ok(())
            }
            _ => self.apply_other::<W>(kind, line, resource_version),
        }
    }

    /// The rare events: a bookmark, an error, or a change to an object that cannot be decoded.
    fn apply_other<W: Wire>(&self, kind: Kind, line: &str, resource_version: &mut String) -> Result<(), Failure> {
        let Event::<&RawValue> { change, object } = serde_json::from_str(line)?;
        let identity = Identity::of(object.get())?;
        match change {
            EventType::Added | EventType::Modified => {
                let decoded = wire::decode_one::<W>(object.get())?;
                self.cache.insert(kind, [wire::into_object(decoded, kind)]);
            }
            EventType::Deleted => self.cache.remove(kind, &identity.namespace, &identity.name),
            EventType::Bookmark => self.cache.change(kind, |_| {}),
            EventType::Error => return Err(Failure::Refused(serde_json::from_str::<Status>(object.get())?.boxed())),
        }
        resource_version.replace_range(.., &identity.resource_version);
        Ok(())
    }
}
