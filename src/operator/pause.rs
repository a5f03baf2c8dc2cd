//! The pause switch: while the ConfigMap `reseat-pause` exists, no run starts a move.

use std::time::Duration;

use k8s_openapi::api::core::v1::ConfigMap;
use kube::{
    Api, Client,
    api::{ListParams, ObjectMeta, PostParams},
    runtime::watcher::{self, Event},
};
use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout},
};

use super::watch::Watch;
use crate::{engine::call, report::clip};

pub const PAUSE_CONFIG_MAP: &str = "reseat-pause";
const REASON_KEY: &str = "reason";
const REASON_BYTES: usize = 200;

/// These three apply while the ConfigMap may not be watched.
const POLL_INTERVAL: Duration = Duration::from_secs(1);
const POLL_TIMEOUT: Duration = Duration::from_secs(3);
const RETRY_WATCH_INTERVAL: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, Default, PartialEq)]
pub enum PauseState {
    #[default]
    NotReadYet,
    Off,
    /// With a message that names the ConfigMap and quotes its reason.
    On(String),
    /// A request failed, so the switch may have changed unseen.
    Unknown(String),
    /// This process may neither read the ConfigMap nor probe for it.
    Forbidden(String),
}

impl PauseState {
    /// Why no move may start, unless the switch is known to be off.
    pub fn reason_to_hold(&self) -> Option<String> {
        match self {
            Self::Off => None,
            Self::NotReadYet => Some(format!("the ConfigMap {PAUSE_CONFIG_MAP} has not been read yet")),
            Self::On(message) | Self::Unknown(message) | Self::Forbidden(message) => Some(message.clone()),
        }
    }
}

/// The ConfigMap that pauses reseat.
pub fn pause_config_map(reason: Option<&str>) -> ConfigMap {
    ConfigMap {
        metadata: ObjectMeta {
            name: Some(PAUSE_CONFIG_MAP.into()),
            ..ObjectMeta::default()
        },
        data: reason.map(|reason| [(REASON_KEY.to_owned(), reason.to_owned())].into()),
        ..ConfigMap::default()
    }
}

/// Keeps `state` up to date with the switch in one namespace, and logs each change. Never ends.
pub async fn watch_pause_switch(client: Client, namespace: String, state: watch::Sender<PauseState>) {
    let mut reader = SwitchReader {
        config_maps: Api::namespaced(client, &namespace),
        name: format!("ConfigMap {namespace}/{PAUSE_CONFIG_MAP}"),
        state,
        warned_of_polling: false,
    };
    loop {
        reader.watch_until_forbidden().await;
        reader.poll_until_allowed().await;
    }
}

struct SwitchReader {
    config_maps: Api<ConfigMap>,
    /// For messages.
    name: String,
    state: watch::Sender<PauseState>,
    warned_of_polling: bool,
}

impl SwitchReader {
    async fn watch_until_forbidden(&self) {
        let mut watch = Watch::new(self.config_maps.clone(), watcher::Config::default().fields(&selector()));
        let mut listed = None;
        loop {
            match watch.next().await {
                Ok(Event::Init) => listed = None,
                Ok(Event::InitApply(found)) => listed = Some(self.on(&found)),
                Ok(Event::InitDone) => self.set(listed.take().unwrap_or(PauseState::Off)),
                Ok(Event::Apply(found)) => self.set(self.on(&found)),
                Ok(Event::Delete(_)) => self.set(PauseState::Off),
                Err(error) if error.code == Some(403) => return self.set(PauseState::NotReadYet),
                Err(error) => self.set(PauseState::Unknown(self.unreadable(error))),
            }
        }
    }

    /// A Role written for release 0.1.0 does not allow the watch, and the switch must work all the same.
    async fn poll_until_allowed(&mut self) {
        let mut retry_watch_at = Instant::now() + RETRY_WATCH_INTERVAL;
        loop {
            let state = self.probe().await;
            if matches!(state, PauseState::On(_) | PauseState::Off) && !self.warned_of_polling {
                self.warned_of_polling = true;
                tracing::warn!(
                    "not allowed to watch {}, so it is polled and its reason cannot be read; grant get, list and watch on it",
                    self.name
                );
            }
            // An API server that has just started may forbid everything for a moment.
            let retry_watch = matches!(state, PauseState::Forbidden(_)) || Instant::now() >= retry_watch_at;
            self.set(state);
            sleep(POLL_INTERVAL).await;
            if retry_watch {
                let params = ListParams::default().fields(&selector());
                if let Ok(Ok(_)) = timeout(POLL_TIMEOUT, self.config_maps.list(&params)).await {
                    return;
                }
                retry_watch_at = Instant::now() + RETRY_WATCH_INTERVAL;
            }
        }
    }

    /// Tells whether the ConfigMap exists by creating it as a dry run, which stores nothing.
    async fn probe(&self) -> PauseState {
        let params = PostParams {
            dry_run: true,
            ..PostParams::default()
        };
        let probe = pause_config_map(None);
        match timeout(POLL_TIMEOUT, call(self.config_maps.create(&params, &probe))).await {
            Ok(Ok(_)) => PauseState::Off,
            Ok(Err(error)) => match error.code() {
                Some(409) => self.on(&probe),
                // The namespace does not exist.
                Some(404) => PauseState::Off,
                Some(403) => PauseState::Forbidden(self.unreadable(error)),
                _ => PauseState::Unknown(self.unreadable(error)),
            },
            Err(_) => PauseState::Unknown(self.unreadable("no answer from the API server")),
        }
    }

    fn on(&self, config_map: &ConfigMap) -> PauseState {
        let reason = config_map.data.as_ref().and_then(|data| data.get(REASON_KEY));
        // The reason is a user's text. `{:?}` escapes whatever a terminal or a log parser would act on.
        let reason = reason.map(|reason| format!(" (reason: {:?})", clip(reason.trim(), REASON_BYTES)));
        PauseState::On(format!("{} stops all moves{}", self.name, reason.unwrap_or_default()))
    }

    fn unreadable(&self, error: impl std::fmt::Display) -> String {
        format!("cannot tell whether {} exists: {error}", self.name)
    }

    fn set(&self, state: PauseState) {
        let previous = self.state.borrow().clone();
        if previous == state {
            return;
        }
        match (&previous, &state) {
            (_, PauseState::NotReadYet) | (PauseState::NotReadYet, PauseState::Off) => {}
            (_, PauseState::Off) => tracing::info!("not paused: {} does not exist", self.name),
            (_, PauseState::On(message)) => tracing::warn!("paused: {message}"),
            (_, PauseState::Unknown(message) | PauseState::Forbidden(message)) => tracing::warn!("{message}"),
        }
        self.state.send_replace(state);
    }
}

/// RBAC allows listing and watching a single name only with this selector.
fn selector() -> String {
    format!("metadata.name={PAUSE_CONFIG_MAP}")
}
