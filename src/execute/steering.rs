//! The PreferNoSchedule taint that keeps replacements off the nodes being relieved.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex},
};

use hashbrown::HashMap;
use k8s_openapi::api::core::v1::{Node, Taint};
use kube::{
    Api, Client,
    api::{Patch, PatchParams},
};
use serde_json::json;

use super::{CallError, call, lock, persist};
use crate::cluster::{Cluster, STEERING_TAINT, Sym};

pub struct Steering {
    nodes: Api<Node>,
    state: Mutex<State>,
    /// One edit at a time, so that the last one reflects the last wish.
    editing: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct State {
    /// The nodes that each run wants tainted.
    wanted: HashMap<Arc<str>, BTreeSet<Sym>>,
    /// The nodes that this process may have tainted, which the cache may not show yet.
    touched: BTreeSet<Sym>,
}

/// The nodes that carry the taint.
pub fn tainted(cluster: &Cluster) -> Vec<Sym> {
    cluster
        .nodes()
        .iter()
        .filter(|state| state.node.steered)
        .map(|state| state.node.name.clone())
        .collect()
}

impl Steering {
    pub fn new(client: Client) -> Self {
        Self {
            nodes: Api::all(client),
            state: Mutex::default(),
            editing: tokio::sync::Mutex::default(),
        }
    }

    /// Notes which nodes the run wants tainted, and gives those that it wanted before. No node is edited.
    pub fn want(&self, run: &Arc<str>, nodes: BTreeSet<Sym>) -> BTreeSet<Sym> {
        let wanted = &mut lock(&self.state).wanted;
        if nodes.is_empty() {
            wanted.remove(run)
        } else {
            wanted.insert(run.clone(), nodes)
        }
        .unwrap_or_default()
    }

    pub fn wanted_by(&self, run: &str) -> BTreeSet<Sym> {
        lock(&self.state).wanted.get(run).cloned().unwrap_or_default()
    }

    /// The nodes whose taint would go if this run let go of them.
    pub fn held_alone(&self, run: &str) -> Vec<Sym> {
        let wanted = &lock(&self.state).wanted;
        let alone = |node: &&Sym| wanted.values().filter(|nodes| nodes.contains(*node)).count() == 1;
        wanted.get(run).into_iter().flatten().filter(alone).cloned().collect()
    }

    /// Adds the taint to those of the nodes that a run wants it on, and removes it from the others.
    pub async fn apply(&self, nodes: impl IntoIterator<Item = Sym>) -> Result<(), CallError> {
        for node in nodes {
            persist(|| self.edit(&node)).await?;
        }
        Ok(())
    }

    /// Removes the taint from these nodes, and from any that this process tainted, unless a run wants it.
    pub async fn sweep(&self, tainted: Vec<Sym>) -> Result<(), CallError> {
        let unwanted: BTreeSet<Sym> = {
            let state = lock(&self.state);
            let all = tainted.into_iter().chain(state.touched.iter().cloned());
            all.filter(|node| !state.wants(node)).collect()
        };
        self.apply(unwanted).await
    }

    pub async fn withdraw(&self) -> Result<(), CallError> {
        lock(&self.state).wanted.clear();
        self.sweep(Vec::new()).await
    }

    async fn edit(&self, name: &Sym) -> Result<(), CallError> {
        let _editing = self.editing.lock().await;
        let wanted = lock(&self.state).wants(name);
        if let Some(node) = call(self.nodes.get_opt(name.as_str())).await? {
            let mut taints = node.spec.and_then(|spec| spec.taints).unwrap_or_default();
            lock(&self.state).touched.insert(name.clone());
            if taints.iter().any(|taint| taint.key == STEERING_TAINT) != wanted {
                taints.retain(|taint| taint.key != STEERING_TAINT);
                let ours = Taint {
                    key: STEERING_TAINT.into(),
                    effect: "PreferNoSchedule".into(),
                    ..Taint::default()
                };
                taints.extend(wanted.then_some(ours));
                // A patch replaces the whole list. With the version, it fails rather than undo another's edit.
                let version = node.metadata.resource_version;
                let patch = Patch::Merge(json!({"metadata": {"resourceVersion": version}, "spec": {"taints": taints}}));
                call(
                    self.nodes
                        .patch_metadata(name.as_str(), &PatchParams::default(), &patch),
                )
                .await?;
                tracing::info!(
                    node = name.as_str(),
                    "{} the steering taint",
                    if wanted { "set" } else { "removed" }
                );
            }
        }
        if !wanted {
            lock(&self.state).touched.remove(name);
        }
        Ok(())
    }
}

impl State {
    fn wants(&self, node: &Sym) -> bool {
        self.wanted.values().any(|nodes| nodes.contains(node))
    }
}
