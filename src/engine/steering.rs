//! Edits the PreferNoSchedule taint that keeps replacements off the nodes that a run moves pods from.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex},
};

use k8s_openapi::api::core::v1::Node;
use kube::{
    Api, Client,
    api::{ApiResource, DynamicObject, Patch, PatchParams},
};
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use super::{CallError, call, lock, persist, semaphore::FairSemaphore};
use crate::{
    cluster::{Cluster, STEERING_TAINT, Sym},
    executor::SharedState,
};

#[derive(Clone)]
pub struct TaintWriter {
    nodes: Api<DynamicObject>,
    shared: Arc<Mutex<SharedState>>,
    /// The nodes that this process may have tainted, which the cache may not show yet.
    touched: Arc<Mutex<BTreeSet<Sym>>>,
    /// One edit of a node at a time, so that the last one reflects what the runs need last.
    edits: FairSemaphore,
}

pub fn tainted_nodes(cluster: &Cluster) -> Vec<Sym> {
    let tainted = cluster.nodes().iter().filter(|state| state.node.steered);
    tainted.map(|state| state.node.name.clone()).collect()
}

impl TaintWriter {
    pub fn new(client: Client, shared: Arc<Mutex<SharedState>>) -> Self {
        Self {
            nodes: Api::all_with(client, &ApiResource::erase::<Node>(&())),
            shared,
            touched: Arc::default(),
            edits: FairSemaphore::new(Semaphore::MAX_PERMITS),
        }
    }

    /// Adds the taint to those of the nodes that some run needs it on, and removes it from the others.
    pub async fn sync(&self, nodes: Vec<Sym>) -> Result<(), CallError> {
        for node in nodes {
            persist(|| self.edit(&node)).await?;
        }
        Ok(())
    }

    /// Removes the taint from these nodes, and from any that this process tainted, unless a run needs it.
    pub async fn sweep(&self, tainted: Vec<Sym>) -> Result<(), CallError> {
        let mut nodes = lock(&self.touched).clone();
        nodes.extend(tainted);
        self.sync(nodes.into_iter().filter(|node| !self.is_wanted(node)).collect())
            .await
    }

    fn is_wanted(&self, node: &Sym) -> bool {
        lock(&self.shared).taints.is_wanted(node)
    }

    async fn edit(&self, name: &Sym) -> Result<(), CallError> {
        let _editing = self.edits.acquire(name).await;
        let wanted = self.is_wanted(name);
        if let Some(node) = call(self.nodes.get_opt(name.as_str())).await? {
            lock(&self.touched).insert(name.clone());
            let all = node.data["spec"]["taints"].as_array().into_iter().flatten().cloned();
            let (own, mut taints): (Vec<Value>, _) = all.partition(|taint| taint["key"] == STEERING_TAINT);
            if own.is_empty() == wanted {
                taints.extend(wanted.then(|| json!({"key": STEERING_TAINT, "effect": "PreferNoSchedule"})));
                // A patch replaces the whole list. With the version, it fails rather than undo another client's edit.
                let version = node.metadata.resource_version;
                let patch = Patch::Merge(json!({"metadata": {"resourceVersion": version}, "spec": {"taints": taints}}));
                call(self.nodes.patch(name.as_str(), &PatchParams::default(), &patch)).await?;
                let action = if wanted { "set" } else { "removed" };
                tracing::info!(node = name.as_str(), "{action} the steering taint");
            }
        }
        if !wanted {
            lock(&self.touched).remove(name);
        }
        Ok(())
    }
}
