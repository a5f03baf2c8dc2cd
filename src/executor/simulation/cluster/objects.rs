//! The objects as the API server would serve them.

use serde_json::{Value, json};

use super::{FakeCluster, PodState};
use crate::{
    cluster::{Cluster, Kind, Object, marks::NOMINATION_GATE},
    executor::{
        EVICTION_CONDITION_REASON,
        simulation::scenario::{Disturbance, NewPods},
    },
    testing::{self, NAMESPACE},
};

#[derive(Clone)]
pub enum Change {
    Put(Object),
    Remove(Kind, String),
}

impl Change {
    pub fn apply_to(&self, cache: &mut Cluster) {
        match self {
            Self::Put(object) => cache.insert(object.clone()),
            Self::Remove(kind, name) => cache.remove(*kind, &NAMESPACE.into(), name),
        }
    }
}

/// Each owner's name is also its UID.
pub fn replica_set_name(workload: usize, revision: usize) -> String {
    format!("app{workload}-r{revision}")
}

pub fn controller(kind: &str, name: &str) -> Value {
    let mut owner = json!({"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": name, "controller": true});
    owner["blockOwnerDeletion"] = json!(true);
    json!([owner])
}

impl FakeCluster {
    /// As a cache without lag has it.
    pub fn as_cached(&self) -> Cluster {
        let mut cache = Cluster::default();
        self.changes.iter().for_each(|(_, change)| change.apply_to(&mut cache));
        cache
    }

    pub(super) fn publish(&mut self, object: Value) {
        self.changes.push((self.now, Change::Put(testing::decode(object))));
    }

    pub(super) fn publish_node(&mut self, name: &str) {
        let own = self.nodes.get_mut(name).expect("a node of this cluster");
        own.version += 1;
        let mut node = testing::node(name, 8000);
        node["spec"]["taints"] = own.taints.clone();
        node["spec"]["unschedulable"] = json!(own.is_cordoned);
        // An autoscaler may serve a placeholder with either of the new types.
        let class = if own.node_type == "old" { "old" } else { "new" };
        node["metadata"]["labels"]["class"] = json!(class);
        node["metadata"]["labels"][crate::api::INSTANCE_TYPE_LABEL] = json!(own.node_type);
        self.publish(node);
    }

    pub(super) fn publish_loner(&mut self) {
        let Some(loner) = &self.loner else { return };
        let apps = json!({"matchExpressions": [{"key": "app", "operator": "Exists"}]});
        let terms = json!([{"topologyKey": "kubernetes.io/hostname", "labelSelector": apps}]);
        let mut pod = testing::unschedulable("loner", 0);
        pod["spec"]["affinity"] = json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}});
        pod["spec"]["nodeName"] = json!(loner.node);
        pod["status"]["nominatedNodeName"] = json!(loner.nominated);
        if loner.node.is_some() {
            pod["status"]["conditions"] = json!([]);
        }
        self.publish(pod);
    }

    pub(super) fn publish_owners(&mut self, workload: usize) {
        let (own, app) = (&self.workloads[workload], format!("app{workload}"));
        let sets = (own.revisions.iter().enumerate())
            .map(|(revision, replicas)| (Kind::ReplicaSet, replica_set_name(workload, revision), *replicas));
        let deployment = own
            .setup
            .is_deployment
            .then(|| (Kind::Deployment, app.clone(), own.setup.replicas));
        for (kind, name, replicas) in deployment.into_iter().chain(sets) {
            let parent = (own.setup.is_deployment && kind == Kind::ReplicaSet).then(|| controller("Deployment", &app));
            let object = json!({
                "kind": kind,
                "metadata": {"name": name, "namespace": NAMESPACE, "uid": name, "ownerReferences": parent},
                "spec": {"replicas": replicas, "selector": {"matchLabels": {"app": app}}, "paused": own.has(Disturbance::Pause)},
            });
            let change = if own.has(Disturbance::Delete) {
                Change::Remove(kind, name)
            } else {
                Change::Put(testing::decode(object))
            };
            self.changes.push((self.now, change));
        }
    }

    pub(super) fn update_budget(&mut self, workload: usize) {
        let Some(desired) = self.desired_healthy(workload) else {
            return;
        };
        let ready = self.ready(workload);
        if self.workloads[workload].budget_shows.replace((ready, desired)) == Some((ready, desired)) {
            return;
        }
        let app = format!("app{workload}");
        self.publish(json!({
            "kind": "PodDisruptionBudget",
            "metadata": {"name": app, "namespace": NAMESPACE, "generation": 1},
            "spec": {"selector": {"matchLabels": {"app": app}}},
            "status": {
                "observedGeneration": 1,
                "disruptionsAllowed": self.disruptions_allowed(workload),
                "currentHealthy": ready,
                "desiredHealthy": desired,
            },
        }));
    }

    pub(super) fn metadata_of(&self, index: usize) -> Value {
        let pod = &self.pods[index];
        let mut metadata = pod.marks.metadata.clone();
        metadata["name"] = json!(pod.name);
        metadata["namespace"] = json!(NAMESPACE);
        metadata["uid"] = json!(pod.uid);
        metadata["resourceVersion"] = json!(pod.version.to_string());
        metadata["creationTimestamp"] = json!(pod.created);
        if pod.state == PodState::Terminating {
            metadata["deletionTimestamp"] = json!(pod.due);
        }
        metadata
    }

    pub(super) fn publish_pod(&mut self, index: usize) {
        self.pods[index].version += 1;
        let pod = &self.pods[index];
        let condition =
            |kind: &str, status: &str, reason: &str| json!([{"type": kind, "status": status, "reason": reason}]);
        let (phase, conditions) = match pod.state {
            PodState::Gone => {
                return self
                    .changes
                    .push((self.now, Change::Remove(Kind::Pod, pod.name.clone())));
            }
            PodState::Pending => ("Pending", json!([])),
            PodState::Unschedulable => ("Pending", condition("PodScheduled", "False", "Unschedulable")),
            PodState::Ready => (
                "Running",
                json!([{"type": "Ready", "status": "True", "lastTransitionTime": pod.ready_at}]),
            ),
            PodState::Failed => ("Failed", json!([])),
            PodState::Terminating if pod.evicted_by.is_some() => (
                "Running",
                condition("DisruptionTarget", "True", EVICTION_CONDITION_REASON),
            ),
            PodState::Starting | PodState::Crashed | PodState::Terminating => {
                ("Running", condition("Ready", "False", ""))
            }
        };
        let (app, metadata) = (format!("app{}", pod.workload), self.metadata_of(index));
        let gates = pod.gated_since.map(|_| json!([{"name": NOMINATION_GATE}]));
        let is_oversized = pod.is_new && self.workloads[pod.workload].setup.new_pods == NewPods::AreOversized;
        let resources = is_oversized.then(|| json!({"requests": {"cpu": "100"}}));
        let exit = (pod.state == PodState::Crashed).then(|| json!({"terminated": {"reason": "Error", "exitCode": 1}}));
        let containers = json!([{"name": "app", "restartCount": pod.restarts, "state": exit}]);
        self.publish(json!({
            "kind": "Pod",
            "metadata": metadata,
            "spec": {"nodeName": pod.node, "schedulingGates": gates, "containers": [{"name": "app", "image": app, "resources": resources}]},
            "status": {"phase": phase, "conditions": conditions, "containerStatuses": containers, "nominatedNodeName": pod.nominated},
        }));
    }
}
