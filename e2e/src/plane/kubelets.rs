//! Simulates every node's kubelet: reports bound pods as started, and removes deleted ones once they have stopped.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use reqwest::Method;
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use tokio::time::sleep;

use super::{Api, pod_path};
use crate::support::{Json, lock, now, runtime};

/// What becomes of a pod on its node.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Behaviour {
    #[default]
    Healthy,
    /// Runs, and fails its readiness probe.
    NeverReady,
    /// Stays Pending, in ImagePullBackOff.
    NeverStarts,
    /// In CrashLoopBackOff.
    Crashing { restarts: u32 },
    /// Ready for this long, and then in CrashLoopBackOff.
    CrashesAfter(Duration),
    /// In phase Failed at once, since the kubelet does not admit it.
    Refused { reason: &'static str },
    /// In phase Failed, after its containers exited.
    Failed { reason: &'static str, exit_code: i32 },
}

/// Clones are cheap, and may be moved into a proxy's hook.
#[derive(Clone)]
pub struct Kubelets(Arc<Shared>);

struct Shared {
    api: Api,
    settings: Mutex<Settings>,
    /// Keeps a burst of pods from opening a connection each.
    calls: Semaphore,
}

struct Settings {
    start: Duration,
    stop: Duration,
    behaviours: HashMap<String, Behaviour>,
}

impl Kubelets {
    pub(crate) fn new(api: &Api) -> Self {
        // Stopping takes long enough that a ReplicaSet's replacement is scheduled first, as on a real cluster.
        let settings = Settings {
            start: Duration::from_millis(300),
            stop: Duration::from_secs(1),
            behaviours: HashMap::new(),
        };
        Self(Arc::new(Shared {
            api: api.clone(),
            settings: Mutex::new(settings),
            calls: Semaphore::new(16),
        }))
    }

    /// How long pods take from now on between being bound and being Ready.
    pub fn set_start_delay(&self, delay: Duration) {
        lock(&self.0.settings).start = delay;
    }

    /// How long deleted pods hold their nodes from now on.
    pub fn set_stop_delay(&self, delay: Duration) {
        lock(&self.0.settings).stop = delay;
    }

    /// Sets what becomes of the workload's pods that are bound from now on.
    pub fn start_as(&self, workload: &str, behaviour: Behaviour) {
        lock(&self.0.settings).behaviours.insert(workload.to_owned(), behaviour);
    }

    /// Changes the state of one pod at once.
    #[track_caller]
    pub fn turn(&self, pod: &str, behaviour: Behaviour) {
        let path = pod_path(pod);
        self.0.api.patch(
            &format!("{path}/status"),
            json!({"status": behaviour.status(&self.0.api.get(&path))}),
        );
    }

    pub(super) fn observe(&self, before: Option<&Value>, pod: &Value) {
        if pod.node().is_empty() {
            return;
        }
        let settings = lock(&self.0.settings);
        let (path, uid) = (pod_path(&pod.name()), &pod["metadata"]["uid"]);
        // Both calls name the UID, so that neither can reach a successor of the same name.
        if pod.is_terminating() {
            if !before.is_some_and(Json::is_terminating) {
                let options = json!({"gracePeriodSeconds": 0, "preconditions": {"uid": uid}});
                self.call_after(settings.stop, Method::DELETE, path, move || options);
            }
        } else if before.is_none_or(|before| before.node().is_empty()) && pod["status"]["startTime"].is_null() {
            let behaviour = settings.behaviours.get(&pod.workload()).copied().unwrap_or_default();
            let report = |behaviour: Behaviour, delay| {
                let (pod, uid) = (pod.clone(), uid.clone());
                let patch = move || json!({"metadata": {"uid": uid}, "status": behaviour.status(&pod)});
                self.call_after(delay, Method::PATCH, format!("{path}/status"), patch);
            };
            report(behaviour, settings.start);
            if let Behaviour::CrashesAfter(time) = behaviour {
                report(Behaviour::Crashing { restarts: 1 }, settings.start + time);
            }
        }
    }

    fn call_after(&self, delay: Duration, method: Method, path: String, body: impl FnOnce() -> Value + Send + 'static) {
        let cluster = Arc::downgrade(&self.0);
        runtime().spawn(async move {
            sleep(delay).await;
            let body = body();
            // Tries again while the API server is down, for as long as the cluster exists.
            while let Some(shared) = cluster.upgrade() {
                let turn = shared.calls.acquire().await;
                match shared.api.send(method.clone(), &path, Some(&body)).await {
                    Err(error) if matches!(error.code, 0 | 401 | 429 | 500..) => drop(turn),
                    _ => return,
                }
                drop(shared);
                sleep(Duration::from_millis(200)).await;
            }
        });
    }
}

impl Behaviour {
    /// The status that a kubelet reports for a pod in this state.
    pub fn status(self, pod: &Value) -> Value {
        let time = now(0);
        let running = json!({"running": {"startedAt": time}});
        let (phase, state, restarts) = match self {
            Self::Refused { reason } => {
                return json!({"phase": "Failed", "reason": reason, "message": "Pod was rejected", "startTime": time});
            }
            Self::Healthy | Self::NeverReady | Self::CrashesAfter(_) => ("Running", running, 0),
            Self::NeverStarts => ("Pending", json!({"waiting": {"reason": "ImagePullBackOff"}}), 0),
            Self::Crashing { restarts } => ("Running", json!({"waiting": {"reason": "CrashLoopBackOff"}}), restarts),
            Self::Failed { reason, exit_code } => (
                "Failed",
                json!({"terminated": {"reason": reason, "exitCode": exit_code, "finishedAt": time}}),
                0,
            ),
        };
        let ready = matches!(self, Self::Healthy | Self::CrashesAfter(_));
        let conditions = [("PodScheduled", true), ("Initialized", true), ("ContainersReady", ready), ("Ready", ready)]
            .map(|(kind, holds)| {
                json!({"type": kind, "status": if holds { "True" } else { "False" }, "lastTransitionTime": time})
            });
        let container = |container: &Value| {
            json!({
                "name": container["name"], "image": container["image"], "imageID": "",
                "ready": ready, "restartCount": restarts, "state": state,
            })
        };
        // A merge patch replaces the whole list, and others' conditions must outlive it.
        let others = pod["status"]["conditions"].items_or_empty().iter();
        let others = others.filter(|other| conditions.iter().all(|ours| ours["type"] != other["type"]));
        // Nothing is ever sent to it. The endpoints controller only lists pods that have an address.
        let uid = pod["metadata"]["uid"].text_or_empty();
        let octet = |start: usize| {
            uid.get(start..start + 2)
                .and_then(|digits| u8::from_str_radix(digits, 16).ok())
        };
        let address = format!("198.18.{}.{}", octet(0).unwrap_or(0), octet(2).unwrap_or(1));
        json!({
            "phase": phase,
            "podIP": address,
            "podIPs": [{"ip": address}],
            "startTime": pod["status"]["startTime"].as_str().unwrap_or(&time),
            "conditions": conditions.iter().chain(others).collect::<Vec<_>>(),
            "containerStatuses": pod["spec"]["containers"].items().iter().map(container).collect::<Vec<_>>(),
        })
    }
}
