//! A watch whose user always knows whether it is up to date.

use std::{fmt::Debug, time::Duration};

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use futures::{StreamExt, stream::BoxStream};
use kube::{
    Api, Resource,
    runtime::watcher::{self, Event},
};
use serde::de::DeserializeOwned;

/// The server ends each watch request after this long, so a dead connection is noticed soon afterwards.
const WATCH_SECONDS: u32 = 75;
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(250))
    .with_max_delay(Duration::from_secs(8))
    .without_max_times();

/// Unlike kube's watcher, it lists again after every error, because a watch that only reconnects gives no sign of
/// having caught up. So it is up to date from each `Event::InitDone` until the next error.
pub struct Watch<K> {
    api: Api<K>,
    config: watcher::Config,
    /// `None` after an error.
    events: Option<BoxStream<'static, watcher::Result<Event<K>>>>,
    delays: ExponentialBackoff,
}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct WatchError {
    /// The HTTP status, if the API server refused a request.
    pub code: Option<u16>,
    message: String,
}

impl<K: Resource + Clone + Debug + DeserializeOwned + Send + 'static> Watch<K> {
    pub fn new(api: Api<K>, config: watcher::Config) -> Self {
        let config = config.timeout(WATCH_SECONDS);
        Self {
            events: Some(watcher::watcher(api.clone(), config.clone()).boxed()),
            api,
            config,
            delays: BACKOFF.build(),
        }
    }

    pub async fn next(&mut self) -> Result<Event<K>, WatchError> {
        if self.events.is_none() {
            tokio::time::sleep(self.delays.next().unwrap_or_default()).await;
        }
        let restart = || watcher::watcher(self.api.clone(), self.config.clone()).boxed();
        let next = self.events.get_or_insert_with(restart).next().await;
        let next = next.ok_or_else(WatchError::ended).and_then(|event| Ok(event?));
        match &next {
            Ok(Event::InitDone) => self.delays = BACKOFF.build(),
            Ok(_) => {}
            Err(_) => self.events = None,
        }
        next
    }
}

impl WatchError {
    fn ended() -> Self {
        Self {
            code: None,
            message: "the watch ended".into(),
        }
    }
}

impl From<watcher::Error> for WatchError {
    fn from(error: watcher::Error) -> Self {
        match error {
            watcher::Error::InitialListFailed(kube::Error::Api(status))
            | watcher::Error::WatchStartFailed(kube::Error::Api(status))
            | watcher::Error::WatchError(status) => Self {
                code: Some(status.code),
                message: status.message,
            },
            other => Self {
                code: None,
                message: other.to_string(),
            },
        }
    }
}
