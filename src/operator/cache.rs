//! All policies and runs, kept up to date by watches.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use futures::channel::mpsc::{self, UnboundedReceiver, UnboundedSender};
use hashbrown::HashSet;
use kube::{
    Api, Client,
    api::DynamicObject,
    runtime::{
        reflector::{ObjectRef, Store, store::Writer},
        watcher::{self, Event},
    },
};
use tokio::{sync::watch, task::JoinSet};

use super::{
    entries::{PolicyEntry, RunEntry},
    objects::{APPLY_CRDS, ObjectKey, ResourceType},
    watch::{Watch, WatchError},
};
use crate::engine::lock;

/// Runs are listed in small pages, since each may hold most of a mebibyte.
const RUNS_PER_PAGE: u32 = 25;

pub struct ResourceCache {
    shared: Arc<CacheState>,
    _watches: JoinSet<()>,
}

struct CacheState {
    resources: Mutex<CachedObjects>,
    run_changes: watch::Sender<()>,
    policy_changes: watch::Sender<()>,
}

pub struct CachedObjects {
    /// The cluster-scoped policies, then the namespaced ones. They cannot share a store, since it would answer a
    /// lookup of `shop/even` with the cluster-scoped `even`.
    policies: [Policies; 2],
    pub runs: BTreeMap<ObjectKey, Arc<RunEntry>>,
    /// The kinds whose watch is not up to date, and why.
    stale: BTreeMap<String, String>,
}

/// The policies of one scope.
struct Policies {
    store: Store<PolicyEntry>,
    /// Gets each policy that needs to be reconciled, while this process leads.
    subscriber: Option<UnboundedSender<Arc<PolicyEntry>>>,
}

impl ResourceCache {
    pub fn start(client: &Client) -> Self {
        let writers = [false, true].map(|namespaced| Writer::new(ResourceType::Policy.resource(namespaced)));
        let kinds = [ResourceType::Policy, ResourceType::Run].into_iter();
        let resources = CachedObjects {
            policies: writers.each_ref().map(|writer| Policies {
                store: writer.as_reader(),
                subscriber: None,
            }),
            runs: BTreeMap::new(),
            stale: kinds
                .flat_map(|kind| [kind.resource(false), kind.resource(true)])
                .map(|resource| (resource.plural, "they are still being listed".into()))
                .collect(),
        };
        let shared = Arc::new(CacheState {
            resources: Mutex::new(resources),
            run_changes: watch::Sender::new(()),
            policy_changes: watch::Sender::new(()),
        });
        let mut watches = JoinSet::new();
        for (namespaced, writer) in [false, true].into_iter().zip(writers) {
            watches.spawn(shared.clone().watch_policies(client.clone(), namespaced, writer));
            watches.spawn(shared.clone().watch_runs(client.clone(), namespaced));
        }
        Self {
            shared,
            _watches: watches,
        }
    }

    /// Fails with the cause while a change may have been missed, such as a run's cancellation.
    pub fn read<T>(&self, read: impl FnOnce(&CachedObjects) -> T) -> Result<T, String> {
        let resources = lock(&self.shared.resources);
        match resources.stale.first_key_value() {
            Some((plural, cause)) => Err(format!("the cached {plural} are not up to date: {cause}")),
            None => Ok(read(&resources)),
        }
    }

    /// Ticks when a run changes, and when a watch has caught up.
    pub fn run_changes(&self) -> watch::Receiver<()> {
        self.shared.run_changes.subscribe()
    }

    /// The same for policies.
    pub fn policy_changes(&self) -> watch::Receiver<()> {
        self.shared.policy_changes.subscribe()
    }

    /// Even if their watch has fallen behind.
    pub fn last_known_policies(&self) -> Vec<Arc<PolicyEntry>> {
        lock(&self.shared.resources).policies().collect()
    }

    pub fn reconcile_policy(&self, key: &ObjectKey) {
        lock(&self.shared.resources).notify_of_policy(key);
    }

    /// The policies of one scope, and a stream that gives each of them now, and again whenever it or one of its runs
    /// changes. It ends the stream of the previous call.
    pub fn subscribe_to_policies(&self, namespaced: bool) -> (Store<PolicyEntry>, UnboundedReceiver<Arc<PolicyEntry>>) {
        let (sender, changed) = mpsc::unbounded();
        let mut resources = lock(&self.shared.resources);
        let policies = &mut resources.policies[usize::from(namespaced)];
        policies.subscriber = Some(sender);
        policies.notify(policies.store.state());
        (policies.store.clone(), changed)
    }
}

impl CachedObjects {
    pub fn policy(&self, key: &ObjectKey) -> Option<Arc<PolicyEntry>> {
        let namespaced = key.namespace.is_some();
        let mut reference = ObjectRef::new_with(&key.name, ResourceType::Policy.resource(namespaced));
        reference.namespace.clone_from(&key.namespace);
        self.policies[usize::from(namespaced)].store.get(&reference)
    }

    pub fn policies(&self) -> impl Iterator<Item = Arc<PolicyEntry>> {
        self.policies.iter().flat_map(|policies| policies.store.state())
    }

    /// All runs that refer to this policy, including those created by hand.
    pub fn runs_of(&self, policy: &ObjectKey) -> Vec<Arc<RunEntry>> {
        self.runs
            .range(policy.sibling("")..)
            .take_while(|(key, _)| key.namespace == policy.namespace)
            .filter(|(_, run)| run.policy_key().as_ref() == Some(policy))
            .map(|(_, run)| run.clone())
            .collect()
    }

    fn notify_of_policy(&self, key: &ObjectKey) {
        self.policies[usize::from(key.namespace.is_some())].notify(self.policy(key));
    }

    /// The engine tells that a policy was edited by the address of its spec, so an unchanged spec must keep it.
    fn reuse_decoded_spec(&self, policy: &mut PolicyEntry) {
        if let Some(known) = self.policy(&policy.meta.key)
            && (&known.meta.uid, known.meta.generation) == (&policy.meta.uid, policy.meta.generation)
        {
            policy.valid.clone_from(&known.valid);
        }
    }
}

impl Policies {
    fn notify(&self, changed: impl IntoIterator<Item = Arc<PolicyEntry>>) {
        let Some(subscriber) = &self.subscriber else { return };
        for policy in changed {
            // This fails once the process no longer leads.
            let _ = subscriber.unbounded_send(policy);
        }
    }
}

impl CacheState {
    async fn watch_policies(self: Arc<Self>, client: Client, namespaced: bool, mut writer: Writer<PolicyEntry>) {
        let resource = ResourceType::Policy.resource(namespaced);
        let mut watch = Watch::new(Api::all_with(client, &resource), watcher::Config::default());
        loop {
            let mut event = match watch.next().await {
                Ok(event) => event,
                Err(error) => {
                    self.mark_stale(&resource.plural, &error);
                    continue;
                }
            };
            let mut resources = lock(&self.resources);
            if let Event::Apply(policy) | Event::InitApply(policy) = &mut event {
                resources.reuse_decoded_spec(policy);
            }
            writer.apply_watcher_event(&event);
            self.policy_changes.send_replace(());
            match event {
                Event::Apply(policy) => resources.notify_of_policy(&policy.meta.key),
                Event::InitDone => {
                    self.mark_current(&mut resources, &resource.plural);
                    let policies = &resources.policies[usize::from(namespaced)];
                    policies.notify(policies.store.state());
                }
                Event::Init | Event::InitApply(_) | Event::Delete(_) => {}
            }
        }
    }

    async fn watch_runs(self: Arc<Self>, client: Client, namespaced: bool) {
        let resource = ResourceType::Run.resource(namespaced);
        let api = Api::<DynamicObject>::all_with(client, &resource);
        let mut watch = Watch::new(api, watcher::Config::default().page_size(RUNS_PER_PAGE));
        let mut listed = HashSet::new();
        loop {
            match watch.next().await {
                Ok(Event::Init) => listed.clear(),
                Ok(Event::InitApply(object)) => {
                    listed.insert(ObjectKey::of(&object));
                    self.insert_run(RunEntry::of(&object));
                }
                Ok(Event::InitDone) => {
                    let (listed, mut resources) = (std::mem::take(&mut listed), lock(&self.resources));
                    let in_scope = resources
                        .runs
                        .keys()
                        .filter(|key| key.namespace.is_some() == namespaced);
                    let deleted: Vec<ObjectKey> = in_scope.filter(|key| !listed.contains(*key)).cloned().collect();
                    deleted.iter().for_each(|key| self.remove_run(&mut resources, key));
                    self.mark_current(&mut resources, &resource.plural);
                }
                Ok(Event::Apply(object)) => self.insert_run(RunEntry::of(&object)),
                Ok(Event::Delete(object)) => self.remove_run(&mut lock(&self.resources), &ObjectKey::of(&object)),
                Err(error) => self.mark_stale(&resource.plural, &error),
            }
        }
    }

    fn insert_run(&self, run: RunEntry) {
        let (run, mut resources) = (Arc::new(run), lock(&self.resources));
        if resources.runs.insert(run.meta.key.clone(), run.clone()).as_ref() != Some(&run) {
            self.notify_of_run(&resources, &run);
        }
    }

    fn remove_run(&self, resources: &mut CachedObjects, key: &ObjectKey) {
        if let Some(run) = resources.runs.remove(key) {
            self.notify_of_run(resources, &run);
        }
    }

    fn notify_of_run(&self, resources: &CachedObjects, run: &RunEntry) {
        self.run_changes.send_replace(());
        if let Some(policy) = run.policy_key() {
            resources.notify_of_policy(&policy);
        }
    }

    fn mark_current(&self, resources: &mut CachedObjects, plural: &str) {
        resources.stale.remove(plural);
        self.policy_changes.send_replace(());
        self.run_changes.send_replace(());
    }

    fn mark_stale(&self, plural: &str, error: &WatchError) {
        let error = match error.code {
            Some(404) => format!("the CRDs are not installed; run `{APPLY_CRDS}`"),
            _ => error.to_string(),
        };
        tracing::warn!(error, "cannot watch {plural}");
        lock(&self.resources).stale.insert(plural.to_owned(), error);
    }
}
