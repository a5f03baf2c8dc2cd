//! All policies and runs, kept up to date by watches. A run's status may be large, so only a summary of it is kept.

use std::{
    collections::BTreeMap,
    pin::pin,
    sync::{Arc, Mutex},
    time::Duration,
};

use chrono::{DateTime, Utc};
use futures::TryStreamExt;
use hashbrown::HashSet;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::{
    Api, Client, ResourceExt,
    api::DynamicObject,
    runtime::watcher::{self, Event},
};
use serde::Deserialize;
use tokio::{sync::watch, task::JoinSet};

use super::objects::{ObjectKey, ResourceType, StoredStatus, decode_spec};
use crate::{
    api::{Phase, Policy, PolicySpec, RunSpec, Totals, Trigger},
    execute::lock,
    report,
    timing::Timing,
};

/// Says which trigger created a run. It is an annotation because GitOps tools prune by labels.
pub const TRIGGER_ANNOTATION: &str = "reseat.dev/trigger";
/// Runs are listed in small pages, since each may hold most of a mebibyte.
const PAGE_SIZE: u32 = 25;
const WATCH_SECONDS: u32 = 75;
const FIRST_RETRY: Duration = Duration::from_millis(250);
const LAST_RETRY: Duration = Duration::from_secs(8);

pub struct ResourceCache {
    shared: Arc<Shared>,
    _watches: JoinSet<()>,
}

struct Shared {
    resources: Mutex<Resources>,
    changes: watch::Sender<()>,
}

#[derive(Default)]
pub struct Resources {
    pub policies: BTreeMap<ObjectKey, Arc<PolicyEntry>>,
    pub runs: BTreeMap<ObjectKey, Arc<RunEntry>>,
    /// The kinds whose watch is not up to date, and why.
    stale: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Metadata {
    pub key: ObjectKey,
    pub uid: String,
    pub generation: Option<i64>,
    pub created: DateTime<Utc>,
    pub deleting: bool,
}

pub struct PolicyEntry {
    pub meta: Metadata,
    /// The decoded spec, or why it is not valid.
    pub valid: Result<Arc<ValidSpec>, String>,
    pub status: StoredStatus,
}

/// A valid policy's spec.
pub struct ValidSpec {
    pub spec: PolicySpec,
    pub policy: Arc<Policy>,
    pub timing: Timing,
}

#[derive(PartialEq)]
pub struct RunEntry {
    pub meta: Metadata,
    /// Its inline policy, if any, is moved to `inline`.
    pub spec: Result<RunSpec, String>,
    pub inline: Option<Arc<Policy>>,
    /// The UID of the policy that created it.
    pub owner: Option<String>,
    pub trigger: Trigger,
    pub summary: RunSummary,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RunSummary {
    pub observed_generation: Option<i64>,
    pub phase: Phase,
    pub start_time: Option<Time>,
    pub totals: Totals,
}

impl ResourceCache {
    pub fn start(client: &Client) -> Self {
        let shared = Arc::new(Shared {
            resources: Mutex::default(),
            changes: watch::Sender::new(()),
        });
        let mut watches = JoinSet::new();
        for namespaced in [false, true] {
            for resource_type in [ResourceType::Policy, ResourceType::Run] {
                let plural = resource_type.resource(namespaced).plural;
                lock(&shared.resources)
                    .stale
                    .insert(plural, "they are still being listed".into());
                watches.spawn(shared.clone().watch(client.clone(), resource_type, namespaced));
            }
        }
        Self {
            shared,
            _watches: watches,
        }
    }

    /// Fails with the cause while a change may have been missed, such as a run's cancellation.
    pub fn read<T>(&self, read: impl FnOnce(&Resources) -> T) -> Result<T, String> {
        let resources = lock(&self.shared.resources);
        match resources.stale.first_key_value() {
            Some((plural, cause)) => Err(format!("the view of {plural} is not current: {cause}")),
            None => Ok(read(&resources)),
        }
    }

    pub fn changes(&self) -> watch::Receiver<()> {
        self.shared.changes.subscribe()
    }
}

impl Shared {
    /// Lists again after every error, since a watch that merely reconnects gives no sign of having caught up.
    async fn watch(self: Arc<Self>, client: Client, resource_type: ResourceType, namespaced: bool) {
        let resource = resource_type.resource(namespaced);
        let api = Api::<DynamicObject>::all_with(client, &resource);
        let mut delay = FIRST_RETRY;
        loop {
            let mut events = pin!(watcher::watcher(
                api.clone(),
                watcher::Config::default().page_size(PAGE_SIZE).timeout(WATCH_SECONDS)
            ));
            let mut listed = HashSet::new();
            let error = loop {
                let event = match events.try_next().await {
                    Ok(Some(event)) => event,
                    Ok(None) => break "the watch ended".to_owned(),
                    Err(error) => break describe(&error),
                };
                let changed = match event {
                    Event::Init => false,
                    Event::InitApply(object) => {
                        listed.insert(ObjectKey::of(&object));
                        self.insert(resource_type, object)
                    }
                    Event::InitDone => {
                        let listed = std::mem::take(&mut listed);
                        self.retain(resource_type, |key| {
                            key.namespace.is_some() != namespaced || listed.contains(key)
                        });
                        delay = FIRST_RETRY;
                        lock(&self.resources).stale.remove(&resource.plural).is_some()
                    }
                    Event::Apply(object) => self.insert(resource_type, object),
                    Event::Delete(object) => {
                        let deleted = ObjectKey::of(&object);
                        self.retain(resource_type, |key| *key != deleted);
                        true
                    }
                };
                if changed {
                    self.changes.send_replace(());
                }
            };
            tracing::warn!(error, "cannot watch {}", resource.plural);
            lock(&self.resources).stale.insert(resource.plural.clone(), error);
            tokio::time::sleep(delay).await;
            delay = LAST_RETRY.min(delay * 2);
        }
    }

    /// Returns whether the cache changed.
    fn insert(&self, resource_type: ResourceType, mut object: DynamicObject) -> bool {
        let meta = Metadata::of(&object);
        match resource_type {
            ResourceType::Policy => {
                let known = lock(&self.resources).policies.get(&meta.key).cloned();
                let known =
                    known.filter(|known| (&known.meta.uid, known.meta.generation) == (&meta.uid, meta.generation));
                let valid = known.map_or_else(|| ValidSpec::of(&object).map(Arc::new), |known| known.valid.clone());
                let entry = PolicyEntry {
                    meta,
                    valid,
                    status: StoredStatus::take(&mut object),
                };
                lock(&self.resources)
                    .policies
                    .insert(entry.meta.key.clone(), Arc::new(entry));
                true
            }
            ResourceType::Run => {
                let entry = Arc::new(RunEntry::of(meta, &object));
                lock(&self.resources).runs.insert(entry.meta.key.clone(), entry.clone()) != Some(entry)
            }
        }
    }

    fn retain(&self, resource_type: ResourceType, keep: impl Fn(&ObjectKey) -> bool) {
        let mut resources = lock(&self.resources);
        match resource_type {
            ResourceType::Policy => resources.policies.retain(|key, _| keep(key)),
            ResourceType::Run => resources.runs.retain(|key, _| keep(key)),
        }
    }
}

fn describe(error: &watcher::Error) -> String {
    match error {
        watcher::Error::InitialListFailed(kube::Error::Api(status)) if status.code == 404 => {
            "the CRDs are not installed; run `reseat crds | kubectl apply --server-side -f -`".to_owned()
        }
        watcher::Error::InitialListFailed(kube::Error::Api(status)) => status.message.clone(),
        other => other.to_string(),
    }
}

impl Metadata {
    fn of(object: &DynamicObject) -> Self {
        let metadata = &object.metadata;
        Self {
            key: ObjectKey::of(object),
            uid: metadata.uid.clone().unwrap_or_default(),
            generation: metadata.generation,
            created: metadata
                .creation_timestamp
                .as_ref()
                .map(report::instant)
                .unwrap_or_default(),
            deleting: metadata.deletion_timestamp.is_some(),
        }
    }
}

impl ValidSpec {
    fn of(object: &DynamicObject) -> Result<Self, String> {
        Self::new(decode_spec(object)?)
    }

    pub fn new(spec: PolicySpec) -> Result<Self, String> {
        let timing = Timing::of(&spec).map_err(|error| error.to_string())?;
        Ok(Self {
            policy: Arc::new(spec.policy.clone()),
            timing,
            spec,
        })
    }
}

impl RunEntry {
    fn of(meta: Metadata, object: &DynamicObject) -> Self {
        let mut spec: Result<RunSpec, String> = decode_spec(object);
        let owner = object
            .owner_references()
            .iter()
            .find(|owner| owner.controller == Some(true));
        let owner = owner.filter(|owner| owner.kind == ResourceType::Policy.kind(&meta.key));
        let trigger = object.annotations().get(TRIGGER_ANNOTATION).filter(|_| owner.is_some());
        Self {
            inline: spec.as_mut().ok().and_then(|spec| spec.policy.take()).map(Arc::new),
            owner: owner.map(|owner| owner.uid.clone()),
            trigger: trigger
                .and_then(|name| serde_json::from_value(name.as_str().into()).ok())
                .unwrap_or_default(),
            summary: RunSummary::deserialize(&object.data["status"]).unwrap_or_default(),
            meta,
            spec,
        }
    }

    /// The policy that it refers to.
    pub fn policy_key(&self) -> Option<ObjectKey> {
        Some(
            self.meta
                .key
                .sibling(&self.spec.as_ref().ok()?.policy_ref.as_ref()?.name),
        )
    }
}
