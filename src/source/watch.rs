//! Lists one kind and then follows its changes, for as long as the operator runs.

use std::{hash::BuildHasher, sync::Arc, time::Duration};

use backon::{BackoffBuilder, ExponentialBuilder};
use foldhash::quality::FixedState;
use futures::StreamExt;
use hashbrown::HashSet;
use kube::{Client, api::WatchParams, core::Request};
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tokio_util::{codec::FramedRead, io::StreamReader};

use super::{
    answer::Answer,
    cache::SharedCache,
    error::{Failure, ListError},
    events::{EventDecoder, WatchedChange},
    list::{WatchPosition, list_kind, server_version},
    page::ListPage,
};
use crate::cluster::{
    Kind, Object, Unlisted,
    wire::{self, DecodeError, Decoded, ForKind, Wire},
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

/// Decodes each object of a page, with its `key_of`.
struct WithKeys<'a>(ListPage<'a>);

impl ForKind for WithKeys<'_> {
    type Output = Result<Vec<(u64, Object)>, DecodeError>;

    fn run<W: Wire>(self, kind: Kind) -> Self::Output {
        self.0.items(|item: Decoded<W>| {
            let key = match &item {
                Ok(object) => key_of(&object.metadata().namespace, &object.metadata().name),
                Err(known) => key_of(&known.namespace, &known.name),
            };
            (key, wire::into_object(item, kind))
        })
    }
}

fn key_of(namespace: &str, name: &str) -> u64 {
    FixedState::default().hash_one((namespace, name))
}

impl Watcher {
    pub async fn run(self, kind: Kind) {
        let (mut position, mut delays) = (None::<WatchPosition>, RETRY_DELAYS.build());
        loop {
            let (started, is_resumed) = (Instant::now(), position.is_some());
            let Err(error) = self.list_and_watch(kind, &mut position).await else {
                continue;
            };
            if let Some(cause) = error.unlisted(kind) {
                position = None;
                // An upgraded server may serve the kind in another version, which a new listing finds.
                if is_resumed && cause == Unlisted::NotServed {
                    continue;
                }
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
    async fn list_and_watch(&self, kind: Kind, position: &mut Option<WatchPosition>) -> Result<(), ListError> {
        // A control plane is upgraded while the operator runs.
        if kind == Kind::Node {
            let server = server_version(&self.client).await?;
            self.cache.set_version(server.get().unwrap_or_default());
        }
        let mut current = match position.take() {
            Some(current) => current,
            None => self.relist(kind).await?,
        };
        let ended = self.watch(kind, &mut current).await;
        let must_relist = match &ended {
            Err(Failure::Refused(status)) => {
                status.code == 410 || status.message.contains("Too large resource version")
            }
            Err(Failure::Undecodable(_) | Failure::EventTooLarge(_)) => true,
            _ => false,
        };
        *position = (!must_relist).then_some(current);
        ended.map_err(|failure| ListError {
            collection: kind.plural(),
            failure,
        })
    }

    /// Updates the model in place and then drops what was not listed, so that it is never held twice.
    async fn relist(&self, kind: Kind) -> Result<WatchPosition, ListError> {
        let mut listed = HashSet::new();
        let decode_page = move |page: ListPage<'_>| kind.dispatch(WithKeys(page));
        let take = |page: Vec<_>| {
            let (keys, objects): (Vec<u64>, Vec<_>) = page.into_iter().unzip();
            listed.extend(keys);
            self.cache.insert(kind, objects);
        };
        let position = list_kind(&self.client, kind, decode_page, take).await?;
        self.cache.change(kind, |cluster| {
            cluster.retain(kind, |namespace, name| listed.contains(&key_of(namespace, name)));
        });
        Ok(position)
    }

    async fn watch(&self, kind: Kind, position: &mut WatchPosition) -> Result<(), Failure> {
        let (path, encoding) = (position.collection.path.clone(), position.collection.encoding);
        let resource_version = &mut position.resource_version;
        let request = Request::new(path).watch(&WatchParams::default().timeout(WATCH_SECONDS), resource_version);
        let opening = Answer::to(request.map_err(kube::Error::BuildRequest)?, &self.client, encoding);
        let requested_at = Instant::now();
        let answer = timeout(IDLE_TIMEOUT, opening).await.map_err(|_| Failure::TimedOut)??;
        let decoder = EventDecoder::new(kind, answer.encoding);
        let mut events = FramedRead::new(StreamReader::new(answer.into_chunks()), decoder);
        let mut catching_up = Some(Instant::now() + CATCH_UP_TIME);
        loop {
            let deadline = catching_up.unwrap_or_else(|| Instant::now() + IDLE_TIMEOUT);
            match timeout_at(deadline, events.next()).await {
                Err(_) if catching_up.take().is_some() => self.cache.mark_current(kind),
                Err(_) => return Err(Failure::TimedOut),
                Ok(Some(event)) => {
                    let event = event?;
                    match event.change {
                        WatchedChange::Stored(object) => self.cache.insert(kind, [object]),
                        WatchedChange::Deleted { namespace, name } => self.cache.remove(kind, &namespace, &name),
                        WatchedChange::Bookmark => self.cache.change(kind, |_| {}),
                    }
                    *resource_version = event.resource_version.into();
                }
                Ok(None) if requested_at.elapsed().as_secs() + 1 >= WATCH_SECONDS.into() => return Ok(()),
                // A watch that ends before its time means that the server is going away.
                Ok(None) => return Err(std::io::Error::other("the watch ended early").into()),
            }
        }
    }
}
