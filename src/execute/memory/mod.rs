//! What has to outlast runs and restarts: cooldowns, back-offs and rates. It is kept in one ConfigMap.

mod notes;

use std::{collections::BTreeMap, sync::Mutex};

use chrono::Utc;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{Api, Client, api::PostParams};
pub use notes::{Inquiry, Notes, workload_named};

use super::{CallError, call, lock, persist};

pub const NAME: &str = "reseat-memory";
const KEY: &str = "memory.json";

pub struct Memory {
    config_maps: Api<ConfigMap>,
    notes: Mutex<Notes>,
    /// The version of the ConfigMap that `notes` builds on. Holding it keeps other syncs out.
    version: tokio::sync::Mutex<Option<String>>,
}

impl Memory {
    pub fn new(client: Client) -> Self {
        Self {
            config_maps: Api::default_namespaced(client),
            notes: Mutex::default(),
            version: Default::default(),
        }
    }

    pub fn with<T>(&self, use_notes: impl FnOnce(&mut Notes) -> T) -> T {
        use_notes(&mut lock(&self.notes))
    }

    /// Takes in what others wrote or deleted, so that deleting the ConfigMap makes reseat forget.
    pub async fn load(&self) -> Result<(), CallError> {
        let mut version = self.version.lock().await;
        persist(|| call(self.config_maps.get_opt(NAME)))
            .await
            .map(|stored| self.adopt(stored.as_ref(), &mut version))
    }

    /// Stores what has changed here. What cannot be stored stays in force in this process, and is tried again.
    pub async fn save(&self) {
        if let Err(error) = persist(|| self.try_save()).await {
            tracing::warn!(%error, "cannot write the ConfigMap {NAME}");
        }
    }

    async fn try_save(&self) -> Result<(), CallError> {
        let mut version = self.version.lock().await;
        if !self.with(|notes| notes.is_changed()) {
            return Ok(());
        }
        let stored = call(self.config_maps.get_opt(NAME)).await?;
        self.adopt(stored.as_ref(), &mut version);
        let (json, edition) = self.with(|notes| notes.encode(Utc::now()));
        let mut object = stored.unwrap_or_default();
        object.metadata.name = Some(NAME.into());
        object.data = Some(BTreeMap::from([(KEY.to_owned(), json)]));
        let params = PostParams::default();
        let written = match *version {
            Some(_) => call(self.config_maps.replace(NAME, &params, &object)).await?,
            None => call(self.config_maps.create(&params, &object)).await?,
        };
        *version = written.metadata.resource_version;
        self.with(|notes| notes.saved(edition));
        Ok(())
    }

    fn adopt(&self, stored: Option<&ConfigMap>, version: &mut Option<String>) {
        let found = stored.and_then(|object| object.metadata.resource_version.clone());
        if found == *version {
            return;
        }
        *version = found;
        let json = stored.and_then(|object| object.data.as_ref()?.get(KEY));
        let base = json
            .map(|json| serde_json::from_str(json))
            .transpose()
            .unwrap_or_else(|error| {
                tracing::warn!(%error, "the ConfigMap {NAME} does not decode, and will be replaced");
                None
            });
        self.with(|notes| notes.rebase(base.unwrap_or_default()));
    }
}
