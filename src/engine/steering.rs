//! Edits reseat's taints on nodes: the steering taint of a run, and the keep-empty taint of an emptied node.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex},
};

use chrono::Utc;
use k8s_openapi::api::core::v1::Node;
use kube::{
    Api, Client,
    api::{ApiResource, DynamicObject, Patch, PatchParams},
};
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use super::{CallError, call, lock, persist, semaphore::FairSemaphore};
use crate::{
    cluster::{Cluster, KEEP_EMPTY_TAINT, STEERING_TAINT, Sym, keep_empty_expiry},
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

/// What becomes of a keep-empty taint that has not expired.
#[derive(Clone, Copy, PartialEq)]
pub enum KeepEmpty {
    Leave,
    Remove,
}

/// The nodes that carry a taint that a sweep may have to remove.
pub fn tainted_nodes(cluster: &Cluster, keep_empty: KeepEmpty) -> Vec<Sym> {
    let is_due = |until| keep_empty == KeepEmpty::Remove || until <= Utc::now();
    let nodes = cluster.nodes().iter().map(|state| &state.node);
    let tainted = nodes.filter(|node| node.steered || node.kept_empty_until().is_some_and(is_due));
    tainted.map(|node| node.name.clone()).collect()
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

    /// Gives each of the nodes the taints that runs need on it, and no others of reseat's.
    pub async fn sync(&self, nodes: Vec<Sym>) -> Result<(), CallError> {
        for node in nodes {
            persist(|| self.edit(&node, KeepEmpty::Leave)).await?;
        }
        Ok(())
    }

    /// Removes the taints from these nodes, and from any that this process tainted, unless a run needs them.
    pub async fn sweep(&self, tainted: Vec<Sym>, keep_empty: KeepEmpty) -> Result<(), CallError> {
        let mut nodes = lock(&self.touched).clone();
        nodes.extend(tainted);
        nodes.retain(|node| lock(&self.shared).taints_on(node, Utc::now()).steering.is_none());
        for node in nodes {
            persist(|| self.edit(&node, keep_empty)).await?;
        }
        Ok(())
    }

    async fn edit(&self, name: &Sym, keep_empty: KeepEmpty) -> Result<(), CallError> {
        let _editing = self.edits.acquire(name).await;
        let now = Utc::now();
        let wanted = lock(&self.shared).taints_on(name, now);
        if let Some(node) = call(self.nodes.get_opt(name.as_str())).await? {
            lock(&self.touched).insert(name.clone());
            let all = node.data["spec"]["taints"].as_array().into_iter().flatten().cloned();
            let is_own = |taint: &Value| taint["key"] == STEERING_TAINT || taint["key"] == KEEP_EMPTY_TAINT;
            let (before, mut taints): (Vec<Value>, Vec<Value>) = all.partition(is_own);

            let steering = (wanted.steering).map(|effect| json!({"key": STEERING_TAINT, "effect": effect}));
            let new = (wanted.kept_empty_until)
                .map(|until| json!({"key": KEEP_EMPTY_TAINT, "value": until.timestamp().to_string(), "effect": "PreferNoSchedule"}));
            // It stays even if the memory has lost the node.
            let expiry = |taint: &Value| keep_empty_expiry(taint["value"].as_str().unwrap_or_default());
            let old = (before.iter()).find(|taint| taint["key"] == KEEP_EMPTY_TAINT && expiry(taint) > now);
            let kept_empty = new.or(old.cloned()).filter(|_| keep_empty == KeepEmpty::Leave);
            let after: Vec<Value> = steering.into_iter().chain(kept_empty).collect();
            if before.len() != after.len() || after.iter().any(|taint| !before.contains(taint)) {
                let own = json!(after).to_string();
                taints.extend(after);
                // A patch replaces the whole list. With the version, it fails rather than undo another client's edit.
                let version = node.metadata.resource_version;
                let patch = Patch::Merge(json!({"metadata": {"resourceVersion": version}, "spec": {"taints": taints}}));
                call(self.nodes.patch(name.as_str(), &PatchParams::default(), &patch)).await?;
                tracing::info!(node = name.as_str(), taints = own, "changed reseat's taints");
            }
        }
        if wanted.steering.is_none() {
            lock(&self.touched).remove(name);
        }
        Ok(())
    }
}
