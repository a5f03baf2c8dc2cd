//! The four kinds. The namespaced and the cluster-scoped kinds wrap the same specs, so one implementation serves both.

use std::fmt::Debug;

use kube::{CustomResource, Resource};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{PolicySpec, PolicyStatus, RunSpec, RunStatus};

/// What generic code needs of a policy kind or a run kind.
pub trait NamedResource:
    Resource<DynamicType = ()> + Clone + Debug + Serialize + DeserializeOwned + Send + Sync + 'static
{
    type Spec;

    fn named(name: &str, spec: Self::Spec) -> Self;
}

macro_rules! kind {
    ($kind:ident, $wrapper:ident($spec:ty), $about:literal, $($attribute:tt)*) => {
        #[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[kube(group = "reseat.dev", version = "v1alpha1", category = "descheduling", doc = $about, $($attribute)*)]
        #[serde(transparent)]
        pub struct $wrapper(pub $spec);

        impl NamedResource for $kind {
            type Spec = $spec;

            fn named(name: &str, spec: $spec) -> Self {
                Self::new(name, $wrapper(spec))
            }
        }
    };
}

macro_rules! policy_kind {
    ($kind:ident, $wrapper:ident, $about:literal, $($attribute:tt)*) => {
        kind!(
            $kind, $wrapper(PolicySpec), $about,
            status = "PolicyStatus",
            printcolumn(name = "Mode", type_ = "string", json_path = ".spec.mode"),
            printcolumn(name = "Schedule", type_ = "string", json_path = ".spec.triggers['schedule','interval']"),
            printcolumn(name = "Suspend", type_ = "boolean", json_path = ".spec.suspend"),
            printcolumn(name = "Ready", type_ = "string", json_path = ".status.conditions[?(@.type=='Ready')].status"),
            printcolumn(name = "Last run", type_ = "date", json_path = ".status.lastRun.startTime"),
            printcolumn(name = "Evicted", type_ = "integer", json_path = ".status.lastRun.totals.evicted"),
            printcolumn(name = "Status", type_ = "string", json_path = ".status.state"),
            printcolumn(name = "Next run", type_ = "string", json_path = ".status.nextRunTime", priority = 1),
            printcolumn(
                name = "Message", type_ = "string", json_path = ".status.conditions[?(@.type=='Ready')].message",
                priority = 1
            ),
            printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
            $($attribute)*
        );
    };
}

macro_rules! run_kind {
    ($kind:ident, $wrapper:ident, $about:literal, $($attribute:tt)*) => {
        kind!(
            $kind, $wrapper(RunSpec), $about,
            status = "RunStatus",
            selectable = ".spec.policyRef.name",
            selectable = ".status.phase",
            printcolumn(name = "Policy", type_ = "string", json_path = ".spec.policyRef.name"),
            printcolumn(name = "Phase", type_ = "string", json_path = ".status.phase"),
            printcolumn(name = "Status", type_ = "string", json_path = ".status.state"),
            printcolumn(name = "Planned", type_ = "integer", json_path = ".status.totals.planned"),
            printcolumn(name = "Evicted", type_ = "integer", json_path = ".status.totals.evicted"),
            printcolumn(name = "Skipped", type_ = "integer", json_path = ".status.totals.skipped"),
            printcolumn(name = "Mode", type_ = "string", json_path = ".status.mode"),
            printcolumn(name = "Requested by", type_ = "string", json_path = ".status.interception.requestedBy"),
            printcolumn(name = "Trigger", type_ = "string", json_path = ".status.trigger", priority = 1),
            printcolumn(name = "Plan", type_ = "string", json_path = ".status.planId", priority = 1),
            printcolumn(
                name = "Message", type_ = "string", json_path = ".status.conditions[?(@.type=='Complete')].message",
                priority = 1
            ),
            printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
            $($attribute)*
        );
    };
}

policy_kind!(
    DeschedulingPolicy,
    DeschedulingPolicySpec,
    "Says which pods of its own namespace to evict, and when. It starts DeschedulingRuns as a CronJob starts Jobs.",
    kind = "DeschedulingPolicy",
    shortname = "dsp",
    namespaced
);

policy_kind!(
    ClusterDeschedulingPolicy,
    ClusterDeschedulingPolicySpec,
    "Says which pods of any namespace to evict, and when. It starts ClusterDeschedulingRuns as a CronJob starts Jobs.",
    kind = "ClusterDeschedulingPolicy",
    shortname = "cdsp"
);

run_kind!(
    DeschedulingRun,
    DeschedulingRunSpec,
    "One pass of a policy over its own namespace: what was evicted, where it went, and why other pods were skipped.",
    kind = "DeschedulingRun",
    shortname = "dsr",
    namespaced
);

run_kind!(
    ClusterDeschedulingRun,
    ClusterDeschedulingRunSpec,
    "One pass of a policy over the cluster: what was evicted, where it went, and why other pods were skipped.",
    kind = "ClusterDeschedulingRun",
    shortname = "cdsr"
);
