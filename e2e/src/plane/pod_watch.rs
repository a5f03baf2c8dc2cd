//! One watch on all pods, which feeds the kubelets and the witness.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use reqwest::Method;
use serde_json::Value;
use tokio_util::task::AbortOnDropHandle;

use super::{Api, ApiError, Kubelets, Witness, crowd};
use crate::support::{Json, lock, runtime, wait_for};

pub struct PodWatch {
    api: Api,
    seen: Arc<Mutex<Seen>>,
    _task: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct Seen {
    /// By UID.
    pods: HashMap<String, Value>,
    witness: Witness,
}

impl PodWatch {
    pub fn start(api: &Api, kubelets: &Kubelets) -> Self {
        let seen = Arc::<Mutex<Seen>>::default();
        let follower = Follower {
            api: api.clone(),
            kubelets: kubelets.clone(),
            seen: seen.clone(),
        };
        let task = runtime().spawn(async move {
            loop {
                // An error means that the API server is down or that our resource version has expired. Both need a new
                // list.
                follower.list_and_watch().await.ok();
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        });
        Self {
            api: api.clone(),
            seen,
            _task: AbortOnDropHandle::new(task),
        }
    }

    /// What has been seen, once the watch has caught up with the API server. `then` may change the record.
    pub fn witness<T>(&self, mut then: impl FnMut(&mut Witness) -> T) -> T {
        let list = self.api.get(&pods());
        let listed: HashMap<&str, u64> = list["items"]
            .items()
            .iter()
            .map(|pod| (uid(pod), version(pod)))
            .collect();
        wait_for("the pod watch to catch up", || {
            let mut seen = lock(&self.seen);
            let updates_seen = listed.values().all(|&listed| listed <= seen.witness.version);
            let deletions_seen = seen
                .pods
                .values()
                .all(|pod| listed.contains_key(uid(pod)) || version(pod) > version(&list));
            (updates_seen && deletions_seen).then(|| then(&mut seen.witness))
        })
    }
}

struct Follower {
    api: Api,
    kubelets: Kubelets,
    seen: Arc<Mutex<Seen>>,
}

impl Follower {
    async fn list_and_watch(&self) -> Result<(), ApiError> {
        let list = self.api.send(Method::GET, &pods(), None).await?;
        let listed: HashSet<&str> = list["items"].items().iter().map(uid).collect();
        let gone: Vec<Value> = lock(&self.seen)
            .pods
            .values()
            .filter(|pod| !listed.contains(uid(pod)))
            .cloned()
            .collect();
        gone.into_iter().for_each(|pod| self.record(pod, true));
        list["items"]
            .items()
            .iter()
            .for_each(|pod| self.record(pod.clone(), false));

        self.api.watch(&pods(), &list, |pod, gone| self.record(pod, gone)).await
    }

    fn record(&self, mut pod: Value, gone: bool) {
        pod["metadata"]["managedFields"].take();
        let mut seen = lock(&self.seen);
        let before = seen.pods.remove(uid(&pod));
        seen.witness.version = seen.witness.version.max(version(&pod));
        seen.witness.observe(before.as_ref(), &pod, gone);
        if !gone {
            self.kubelets.observe(before.as_ref(), &pod);
            seen.pods.insert(uid(&pod).to_owned(), pod);
        }
    }
}

fn pods() -> String {
    format!("/api/v1/pods?labelSelector=!{}", crowd::LABEL)
}

fn uid(pod: &Value) -> &str {
    pod["metadata"]["uid"].text()
}

fn version(object: &Value) -> u64 {
    object["metadata"]["resourceVersion"]
        .text()
        .parse()
        .expect("a numeric resource version")
}
