//! A policy that is installed in the cluster, and what the operator remembers of its earlier runs.

use std::sync::{Arc, Mutex};

use chrono::{DateTime, Utc};
use kube::api::DynamicObject;

use crate::{
    api::PolicySpec,
    cli::{
        arguments::title,
        connection::{ListScope, Lookup, OperatorNamespace, Server},
        error::{Error, LookupError},
        output,
    },
    cluster::{Cluster, Usage},
    engine::{MemoryStore, lock},
    executor::{PlanQuery, RunIdentity, SharedState},
    operator::{ObjectKey, ResourceType, decode_spec},
    report::Caps,
};

pub struct InstalledPolicy {
    pub key: ObjectKey,
    pub spec: PolicySpec,
    /// The message of its Ready condition, while that is False.
    not_ready: Option<String>,
}

impl InstalledPolicy {
    pub fn decode(object: &DynamicObject) -> Result<Self, LookupError> {
        let key = ObjectKey::of(object);
        let spec = decode_spec(object).map_err(|cause| LookupError::Undecodable {
            object: title(ResourceType::Policy, &key),
            cause,
        })?;
        let mut conditions = object.data["status"]["conditions"].as_array().into_iter().flatten();
        let not_ready = conditions.find(|condition| condition["type"] == "Ready" && condition["status"] == "False");
        let not_ready = not_ready.and_then(|condition| condition["message"].as_str().map(str::to_owned));
        Ok(Self { key, spec, not_ready })
    }

    /// The cluster's policies and then these namespaced ones, with the reasons why any are missing.
    pub async fn list(lookup: &Lookup, namespaced: ListScope) -> (Vec<Self>, Vec<LookupError>) {
        let (mut policies, mut errors) = (Vec::new(), Vec::new());
        for scope in [ListScope::Cluster, namespaced] {
            let objects = (lookup.list(ResourceType::Policy, &scope).await).map_err(|error| errors.push(error));
            let decoded = objects.iter().flatten().map(Self::decode);
            policies.extend(decoded.filter_map(|policy| policy.map_err(|error| errors.push(error)).ok()));
        }
        (policies, errors)
    }

    pub fn title(&self) -> String {
        title(ResourceType::Policy, &self.key)
    }

    /// What the operator would ask the planner if the policy started a run now.
    pub fn next_run(
        &self,
        operator: &mut SharedState,
        cluster: &Cluster,
        usage: Arc<Usage>,
        now: DateTime<Utc>,
    ) -> PlanQuery {
        let run = RunIdentity {
            // No run has this id, so the cooldowns of all earlier runs apply.
            id: "plan".into(),
            title: self.title(),
            tenant: self.key.namespace.clone(),
            namespaces: self.key.namespace.clone().map(|own| vec![own]),
            policy_name: Some(self.key.name.clone()),
            caps: Caps::NONE,
        };
        PlanQuery::first(operator, &run, Arc::new(self.spec.policy.clone()), usage, cluster, now)
    }

    /// Why the operator would not carry out that run's plan now. Each follows the policy's title and a colon.
    pub fn obstacles(&self, operator: &SharedState, now: DateTime<Utc>) -> Vec<String> {
        let suspended = self.spec.suspend.then(|| "it is suspended".to_owned());
        let back_off = (operator.memory).policy_back_off(self.key.namespace.as_deref(), &self.key.name);
        let back_off = back_off.map(|back_off| back_off.message(now));
        let not_ready = self
            .not_ready
            .as_ref()
            .filter(|message| back_off.as_ref() != Some(message));
        let not_ready = not_ready.map(|message| format!("it is not Ready: {message}"));
        [suspended, not_ready, back_off].into_iter().flatten().collect()
    }
}

/// The operator's cooldowns, back-offs and rates. If they cannot be read there are none, and a note says so.
pub async fn operator_state(server: &Server, namespace: &OperatorNamespace) -> Result<SharedState, Error> {
    let state = Arc::new(Mutex::default());
    let failure = match namespace.find(&server.client_without_retries()?).await {
        Ok(Some(namespace)) => {
            let store = MemoryStore::new(server.in_namespace(namespace).client_without_retries()?, state.clone());
            store.load().await.err().map(|error| error.to_string())
        }
        Ok(None) => Some("cannot see where reseat is installed; pass --operator-namespace".to_owned()),
        Err(error) => Some(error.with_causes()),
    };
    if let Some(cause) = failure {
        let note = format!("the cooldowns and back-offs of earlier runs are ignored: {cause}");
        output::report("note", &note);
    }
    Ok(std::mem::take(&mut *lock(&state)))
}
