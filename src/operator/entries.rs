//! What the cache keeps of a policy and of a run. A run's status may be large, so only a summary of it is kept.

use std::{borrow::Cow, collections::BTreeSet, sync::Arc};

use chrono::{DateTime, Utc};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::{
    Resource, ResourceExt,
    api::{ApiResource, DynamicObject, ObjectMeta},
    core::DynamicResourceScope,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::objects::{ObjectKey, ResourceType, StoredStatus, Undecodable, decode_spec, decode_status};
use crate::{
    api::{
        API_VERSION, EmptiedNode, Executor, GoalKind, GoalOutcome, GoalStatus, Phase, Policy, PolicySpec, RunSpec,
        RunStatus, Totals, Trigger,
    },
    executor::RequestGroup,
    plan::Interceptor,
    report,
    timing::Timing,
};

/// Says which trigger created a run. It is an annotation because GitOps tools prune by labels.
const TRIGGER_ANNOTATION: &str = "reseat.dev/trigger";
/// On a run of intercepted evictions, unless their node is not being drained.
pub const DRAINED_NODE_ANNOTATION: &str = "reseat.dev/drained-node";
/// Leaves room for the time in a run's name.
const MAX_STEM_CHARS: usize = 240;

#[derive(Clone, Debug, PartialEq)]
pub struct Metadata {
    pub key: ObjectKey,
    pub uid: String,
    pub generation: Option<i64>,
    pub created: DateTime<Utc>,
    pub deleting: bool,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(from = "DynamicObject")]
pub struct PolicyEntry {
    pub meta: Metadata,
    /// The decoded spec, or why it is not valid.
    pub valid: Result<Arc<ValidSpec>, String>,
    pub status: StoredStatus,
    /// What kube reads: the name and namespace for its store, and the resource version to resume a watch.
    kube_meta: ObjectMeta,
}

/// A valid policy's spec.
#[derive(Debug)]
pub struct ValidSpec {
    pub spec: PolicySpec,
    pub policy: Arc<Policy>,
    pub timing: Timing,
    pub interceptor: Option<Arc<Interceptor>>,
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
    drained_node: Option<String>,
    pub summary: RunSummary,
    pub emptied_nodes: Vec<EmptiedNode>,
    /// For a cluster run, sorted digests of the names by which its moves are looked up.
    moved_names: Vec<u32>,
    /// Set for an unfinished run whose status cannot be decoded, which the operator therefore leaves alone.
    pub undecodable: Option<Undecodable>,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RunSummary {
    pub observed_generation: Option<i64>,
    pub phase: Phase,
    pub start_time: Option<Time>,
    pub completion_time: Option<Time>,
    pub retry_after: Option<Time>,
    pub totals: Totals,
    pub state: Option<String>,
    pub executor: Option<Executor>,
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
        let spec: PolicySpec = decode_spec(object)?;
        let timing = Timing::of(&spec).map_err(|error| error.to_string())?;
        let (policy, ObjectKey { namespace, name }) = (Arc::new(spec.policy.clone()), ObjectKey::of(object));
        Ok(Self {
            interceptor: Interceptor::new((namespace, name), &policy).map(Arc::new),
            policy,
            timing,
            spec,
        })
    }
}

impl RunSummary {
    /// A run in a phase that this release does not know may be moving pods.
    fn of(status: &Value) -> Self {
        let (mut summary, faults) = decode_status::<Self>(status);
        if faults.iter().any(|fault| fault.path == "phase") {
            summary.phase = Phase::Running;
        }
        summary
    }
}

fn emptied_nodes(status: &Value) -> Vec<EmptiedNode> {
    let goals = status["goals"].as_array().into_iter().flatten();
    let goals = goals.filter_map(|goal| GoalStatus::deserialize(goal).ok());
    let reached = goals.filter(|goal| (goal.kind, goal.outcome) == (GoalKind::EmptyNode, GoalOutcome::Reached));
    let nodes = reached.map(|goal| EmptiedNode {
        name: goal.subject,
        per_hour: goal.per_hour,
    });
    nodes.collect()
}

fn moved_names(status: &Value) -> Vec<u32> {
    let rows = status["evictions"].as_array().into_iter().flatten();
    let names = rows.filter(|row| row["outcome"] != "Planned").flat_map(|row| {
        let [pod, replacement, workload] = ["pod", "replacement", "workload"].map(|field| row[field].as_str());
        report::names_in(pod.unwrap_or_default(), replacement, workload)
    });
    let digests = BTreeSet::from_iter(names.map(|(namespace, name)| name_digest(namespace, name)));
    digests.into_iter().collect()
}

fn name_digest(namespace: &str, name: &str) -> u32 {
    report::digest([namespace, "/", name].into_iter().flat_map(str::bytes)) as u32
}

impl RunEntry {
    /// Whether it is a cluster run that has most likely moved the pod or workload of this name.
    pub fn may_have_moved(&self, namespace: &str, name: &str) -> bool {
        self.moved_names.binary_search(&name_digest(namespace, name)).is_ok()
    }

    pub fn of(object: &DynamicObject) -> Self {
        let meta = Metadata::of(object);
        let mut spec: Result<RunSpec, String> = decode_spec(object);
        let owner = object
            .owner_references()
            .iter()
            .find(|owner| owner.controller == Some(true));
        let owner = owner.filter(|owner| owner.kind == ResourceType::Policy.kind(&meta.key));
        let trigger = object.annotations().get(TRIGGER_ANNOTATION).filter(|_| owner.is_some());
        let status = &object.data["status"];
        let summary = RunSummary::of(status);
        let faults = (!summary.phase.is_finished()).then(|| decode_status::<RunStatus>(status).1);
        Self {
            undecodable: faults.into_iter().flatten().next(),
            inline: spec.as_mut().ok().and_then(|spec| spec.policy.take()).map(Arc::new),
            owner: owner.map(|owner| owner.uid.clone()),
            trigger: trigger
                .and_then(|name| serde_json::from_value(name.as_str().into()).ok())
                .unwrap_or_default(),
            drained_node: object.annotations().get(DRAINED_NODE_ANNOTATION).cloned(),
            emptied_nodes: emptied_nodes(status),
            moved_names: if meta.key.namespace.is_none() {
                moved_names(status)
            } else {
                Vec::new()
            },
            summary,
            meta,
            spec,
        }
    }

    /// For a run of intercepted evictions, the requests that it takes.
    pub fn request_group(&self) -> Option<RequestGroup> {
        let ObjectKey { namespace, name } = self.policy_key().filter(|_| self.trigger == Trigger::Eviction)?;
        Some(RequestGroup {
            policy: (namespace, name),
            node: self.drained_node.as_deref().map(Into::into),
        })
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

impl PolicyEntry {
    /// A run of its own, named after the policy, the host if there is one, and the time.
    pub fn new_run(&self, host: Option<&str>, time: DateTime<Utc>, trigger: Trigger) -> DynamicObject {
        let Metadata { key, uid, .. } = &self.meta;
        let stem = host.map_or(key.name.clone(), |host| format!("{}-{host}", key.name));
        // Long names that begin alike must not collide once they are cut.
        let stem = if stem.len() > MAX_STEM_CHARS {
            format!("{stem:.200}x{uid}")
        } else {
            stem
        };
        let owner = json!({
            "apiVersion": API_VERSION, "kind": ResourceType::Policy.kind(key), "name": key.name, "uid": uid, "controller": true,
        });
        let name = format!("{stem}-{}", time.timestamp());
        let mut run = DynamicObject::new(&name, &ResourceType::Run.resource(key.namespace.is_some()))
            .data(json!({"spec": {"policyRef": {"name": key.name}}}));
        run.metadata.owner_references = serde_json::from_value(json!([owner])).ok();
        run.metadata.annotations = Some([(TRIGGER_ANNOTATION.to_owned(), trigger.to_string())].into());
        run
    }
}

impl From<DynamicObject> for PolicyEntry {
    fn from(mut object: DynamicObject) -> Self {
        Self {
            meta: Metadata::of(&object),
            valid: ValidSpec::of(&object).map(Arc::new),
            status: StoredStatus::take(&mut object),
            kube_meta: ObjectMeta {
                name: object.metadata.name,
                namespace: object.metadata.namespace,
                resource_version: object.metadata.resource_version,
                ..ObjectMeta::default()
            },
        }
    }
}

/// Lets kube watch, store and reconcile policies in this form. The `ApiResource` says which of the two kinds is meant.
impl Resource for PolicyEntry {
    type DynamicType = ApiResource;
    type Scope = DynamicResourceScope;

    fn kind(resource: &ApiResource) -> Cow<'_, str> {
        DynamicObject::kind(resource)
    }

    fn group(resource: &ApiResource) -> Cow<'_, str> {
        DynamicObject::group(resource)
    }

    fn version(resource: &ApiResource) -> Cow<'_, str> {
        DynamicObject::version(resource)
    }

    fn plural(resource: &ApiResource) -> Cow<'_, str> {
        DynamicObject::plural(resource)
    }

    fn meta(&self) -> &ObjectMeta {
        &self.kube_meta
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.kube_meta
    }
}
