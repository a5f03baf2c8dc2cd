//! All policies and runs, kept current by watches. Of a run's status, which may be large, only the summary is held.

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

use super::objects::{Key, Noun, StoredStatus, decode_spec};
use crate::{
    api::{Phase, Policy, PolicySpec, RunSpec, Totals, Trigger},
    execute::lock,
    report,
    timing::Timing,
};

/// Says which trigger created a run. It is no label, since GitOps tools prune by labels.
pub const TRIGGER_ANNOTATION: &str = "reseat.dev/trigger";
/// Runs are listed in small pages, since each may hold most of a mebibyte.
const PAGE: u32 = 25;
const WATCH_SECONDS: u32 = 75;
const FIRST_RETRY: Duration = Duration::from_millis(250);
const LAST_RETRY: Duration = Duration::from_secs(8);

pub struct Catalog {
    shared: Arc<Shared>,
    _watches: JoinSet<()>,
}

struct Shared {
    contents: Mutex<Contents>,
    changes: watch::Sender<()>,
}

#[derive(Default)]
pub struct Contents {
    pub policies: BTreeMap<Key, Arc<PolicyEntry>>,
    pub runs: BTreeMap<Key, Arc<RunEntry>>,
    /// The kinds that are not current, and why.
    behind: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Identity {
    pub key: Key,
    pub uid: String,
    pub generation: Option<i64>,
    pub created: DateTime<Utc>,
    pub deleting: bool,
}

pub struct PolicyEntry {
    pub id: Identity,
    /// Or why it is not valid.
    pub rules: Result<Arc<Rules>, String>,
    pub status: StoredStatus,
}

/// A valid policy's spec.
pub struct Rules {
    pub spec: PolicySpec,
    pub policy: Arc<Policy>,
    pub timing: Timing,
}

#[derive(PartialEq)]
pub struct RunEntry {
    pub id: Identity,
    /// Its inline policy, if any, is moved to `inline`.
    pub spec: Result<RunSpec, String>,
    pub inline: Option<Arc<Policy>>,
    /// The UID of the policy that created it.
    pub owner: Option<String>,
    pub trigger: Trigger,
    pub summary: Summary,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Summary {
    pub observed_generation: Option<i64>,
    pub phase: Phase,
    pub start_time: Option<Time>,
    pub totals: Totals,
}

impl Catalog {
    pub fn start(client: &Client) -> Self {
        let shared = Arc::new(Shared {
            contents: Mutex::default(),
            changes: watch::Sender::new(()),
        });
        let mut watches = JoinSet::new();
        for namespaced in [false, true] {
            for noun in [Noun::Policy, Noun::Run] {
                let plural = noun.resource(namespaced).plural;
                lock(&shared.contents)
                    .behind
                    .insert(plural, "they are still being listed".into());
                watches.spawn(shared.clone().follow(client.clone(), noun, namespaced));
            }
        }
        Self {
            shared,
            _watches: watches,
        }
    }

    /// Fails with the cause while a change may have been missed, such as a run's cancellation.
    pub fn read<T>(&self, read: impl FnOnce(&Contents) -> T) -> Result<T, String> {
        let contents = lock(&self.shared.contents);
        match contents.behind.first_key_value() {
            Some((plural, cause)) => Err(format!("the view of {plural} is not current: {cause}")),
            None => Ok(read(&contents)),
        }
    }

    pub fn changes(&self) -> watch::Receiver<()> {
        self.shared.changes.subscribe()
    }
}

impl Shared {
    /// Lists again after every error, since a watch that merely reconnects gives no sign of having caught up.
    async fn follow(self: Arc<Self>, client: Client, noun: Noun, namespaced: bool) {
        let resource = noun.resource(namespaced);
        let api = Api::<DynamicObject>::all_with(client, &resource);
        let mut pause = FIRST_RETRY;
        loop {
            let mut events = pin!(watcher::watcher(
                api.clone(),
                watcher::Config::default().page_size(PAGE).timeout(WATCH_SECONDS)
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
                        listed.insert(Key::of(&object));
                        self.insert(noun, object)
                    }
                    Event::InitDone => {
                        let listed = std::mem::take(&mut listed);
                        self.retain(noun, |key| {
                            key.namespace.is_some() != namespaced || listed.contains(key)
                        });
                        pause = FIRST_RETRY;
                        lock(&self.contents).behind.remove(&resource.plural).is_some()
                    }
                    Event::Apply(object) => self.insert(noun, object),
                    Event::Delete(object) => {
                        let deleted = Key::of(&object);
                        self.retain(noun, |key| *key != deleted);
                        true
                    }
                };
                if changed {
                    self.changes.send_replace(());
                }
            };
            tracing::warn!(error, "cannot watch {}", resource.plural);
            lock(&self.contents).behind.insert(resource.plural.clone(), error);
            tokio::time::sleep(pause).await;
            pause = LAST_RETRY.min(pause * 2);
        }
    }

    /// Whether anything that is held has changed.
    fn insert(&self, noun: Noun, mut object: DynamicObject) -> bool {
        let id = Identity::of(&object);
        match noun {
            Noun::Policy => {
                let known = lock(&self.contents).policies.get(&id.key).cloned();
                let known = known.filter(|known| (&known.id.uid, known.id.generation) == (&id.uid, id.generation));
                let rules = known.map_or_else(|| Rules::of(&object).map(Arc::new), |known| known.rules.clone());
                let entry = PolicyEntry {
                    id,
                    rules,
                    status: StoredStatus::take(&mut object),
                };
                lock(&self.contents)
                    .policies
                    .insert(entry.id.key.clone(), Arc::new(entry));
                true
            }
            Noun::Run => {
                let entry = Arc::new(RunEntry::of(id, &object));
                lock(&self.contents).runs.insert(entry.id.key.clone(), entry.clone()) != Some(entry)
            }
        }
    }

    fn retain(&self, noun: Noun, keep: impl Fn(&Key) -> bool) {
        let mut contents = lock(&self.contents);
        match noun {
            Noun::Policy => contents.policies.retain(|key, _| keep(key)),
            Noun::Run => contents.runs.retain(|key, _| keep(key)),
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

impl Identity {
    fn of(object: &DynamicObject) -> Self {
        let metadata = &object.metadata;
        Self {
            key: Key::of(object),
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

impl Rules {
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
    fn of(id: Identity, object: &DynamicObject) -> Self {
        let mut spec: Result<RunSpec, String> = decode_spec(object);
        let owner = object
            .owner_references()
            .iter()
            .find(|owner| owner.controller == Some(true));
        let owner = owner.filter(|owner| owner.kind == Noun::Policy.kind(&id.key));
        let trigger = object.annotations().get(TRIGGER_ANNOTATION).filter(|_| owner.is_some());
        Self {
            inline: spec.as_mut().ok().and_then(|spec| spec.policy.take()).map(Arc::new),
            owner: owner.map(|owner| owner.uid.clone()),
            trigger: trigger
                .and_then(|name| serde_json::from_value(name.as_str().into()).ok())
                .unwrap_or_default(),
            summary: Summary::deserialize(&object.data["status"]).unwrap_or_default(),
            id,
            spec,
        }
    }

    /// The policy that it refers to.
    pub fn policy_key(&self) -> Option<Key> {
        Some(self.id.key.sibling(&self.spec.as_ref().ok()?.policy_ref.as_ref()?.name))
    }
}
