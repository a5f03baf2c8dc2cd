//! Keeps the executor's memory in a ConfigMap.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use chrono::Utc;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{Api, Client, api::PostParams};

use super::{CallError, call, lock, persist};
use crate::executor::SharedState;

pub const MEMORY_CONFIG_MAP: &str = "reseat-memory";
const KEY: &str = "memory.json";
/// How long `load_if_old` relies on what it last read.
const MAX_AGE: Duration = Duration::from_secs(10);

pub struct MemoryStore {
    config_maps: Api<ConfigMap>,
    shared: Arc<Mutex<SharedState>>,
    /// Holding it keeps other loads and saves out.
    last_read: tokio::sync::Mutex<LastRead>,
}

#[derive(Default)]
struct LastRead {
    /// The version of the ConfigMap that the memory builds on.
    version: Option<String>,
    at: Option<Instant>,
}

impl MemoryStore {
    pub fn new(client: Client, shared: Arc<Mutex<SharedState>>) -> Self {
        Self {
            config_maps: Api::default_namespaced(client),
            shared,
            last_read: Default::default(),
        }
    }

    /// Takes in what others wrote or deleted, so that deleting the ConfigMap makes reseat forget.
    pub async fn load(&self) -> Result<(), CallError> {
        self.load_if_read_before(Instant::now()).await
    }

    pub async fn load_if_old(&self) -> Result<(), CallError> {
        let now = Instant::now();
        self.load_if_read_before(now.checked_sub(MAX_AGE).unwrap_or(now)).await
    }

    /// Runs that start together share one request.
    async fn load_if_read_before(&self, time: Instant) -> Result<(), CallError> {
        let mut last_read = self.last_read.lock().await;
        if last_read.at.is_none_or(|at| at < time) {
            let requested = Instant::now();
            let stored = persist(|| call(self.config_maps.get_opt(MEMORY_CONFIG_MAP))).await?;
            self.adopt(stored.as_ref(), &mut last_read.version);
            last_read.at = Some(requested);
        }
        Ok(())
    }

    /// Stores what has changed here. What cannot be stored stays in force in this process, and is tried again.
    pub async fn save(&self) {
        if let Err(error) = persist(|| self.try_save()).await {
            tracing::warn!(%error, "cannot write the ConfigMap {MEMORY_CONFIG_MAP}");
        }
    }

    async fn try_save(&self) -> Result<(), CallError> {
        let version = &mut self.last_read.lock().await.version;
        if !lock(&self.shared).memory.has_unsaved_changes() {
            return Ok(());
        }
        let stored = call(self.config_maps.get_opt(MEMORY_CONFIG_MAP)).await?;
        self.adopt(stored.as_ref(), version);
        let (json, revision) = lock(&self.shared).memory.encode(Utc::now());
        let mut object = stored.unwrap_or_default();
        object.metadata.name = Some(MEMORY_CONFIG_MAP.into());
        object.data = Some(BTreeMap::from([(KEY.to_owned(), json)]));
        let params = PostParams::default();
        let written = match version {
            Some(_) => call(self.config_maps.replace(MEMORY_CONFIG_MAP, &params, &object)).await?,
            None => call(self.config_maps.create(&params, &object)).await?,
        };
        *version = written.metadata.resource_version;
        lock(&self.shared).memory.saved(revision);
        Ok(())
    }

    fn adopt(&self, stored: Option<&ConfigMap>, version: &mut Option<String>) {
        let found = stored.and_then(|object| object.metadata.resource_version.clone());
        if found == *version {
            return;
        }
        *version = found;
        let json = stored.and_then(|object| object.data.as_ref()?.get(KEY));
        let decoded = json
            .map(|json| serde_json::from_str(json))
            .transpose()
            .unwrap_or_else(|error| {
                tracing::warn!(%error, "the ConfigMap {MEMORY_CONFIG_MAP} cannot be decoded, and will be replaced");
                None
            });
        lock(&self.shared).memory.rebase(decoded.unwrap_or_default());
    }
}
