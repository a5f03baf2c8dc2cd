//! A real Kubernetes control plane on loopback, for testing reseat from the outside.
//!
//! etcd, kube-apiserver, kube-controller-manager and kube-scheduler are the real programs; only the kubelets are
//! simulated. reseat is driven as a user drives it, through its binary and kubectl, and no test links it in.
//!
//! Every call blocks, and panics with the cause when it fails, so a test reads as a plain script:
//!
//! ```ignore
//! let cluster = Cluster::start();
//! cluster.add_nodes(3);
//! cluster.add(deployment("shop/web").spread([0, 3, 3]));
//! let _operator = cluster.operator().start();
//!
//! let run = cluster.cluster_scope().run("strategies: [removeDuplicates: {}]");
//!
//! assert_eq!(run.total("evicted"), 2, "{run}");
//! assert_eq!(cluster.spread("shop/web"), [2, 2, 2]);
//! assert_eq!(cluster.witness().most_down("shop/web"), 1);
//! ```
//!
//! Namespaced objects are named `namespace/name`. A workload's pods are those whose `app` label is its name.
//!
//! - `Cluster` is the control plane, with `kubectl`, `reseat` and an API client. `Cluster::audit` has every request of
//!   the operator, and `ClusterBuilder::crowd` writes tens of thousands of pods straight into etcd.
//! - `fixtures` builds nodes, budgets, volumes, and workloads whose first pods run on the nodes that the test names.
//! - `Kubelets` has start and stop delays, and pods that crash, fail, are refused or never turn Ready.
//! - `Witness` knows from a watch of its own who was evicted and how many replicas were down, and `Endpoints` each
//!   change of a Service's ready endpoints.
//! - `Operator` is the child process, and `Scope` and `Run` are the policies and runs of either scope.
//! - `Proxy` puts faults between the operator and the API server. Its `checkpoint` holds each eviction while the test
//!   acts.
//! - `EvictionVeto`, `EvictionDelay` and `SidecarInjector` are admission webhooks.
//! - `MetricsApi` serves `metrics.k8s.io` through the real aggregation layer, and `Prometheus` is a real one.
//!
//! The scheduler has a second profile, `gke.io/optimize-utilization-scheduler`, which scores with MostAllocated. The
//! node lifecycle and volume controllers do not run, and those for quotas, resource claims and endpoints only if a test
//! asks.
//!
//! A failing test prints the end of the operator's log, each node's pods, the runs' status and any refused request.

mod cluster;
mod fixtures;
mod plane;
mod product;
mod proxy;
mod support;
mod usage;

pub use cluster::{Cluster, ClusterBuilder};
pub use fixtures::{Fixture, Node, Workload, budget, claim, demo, devices, volume};
pub use fixtures::{daemon_set, deployment, job, node, pod, replica_set, stateful_set};
pub use plane::{Api, ApiError, AuditEntry, Behaviour, Eviction, EvictionVeto, Kubelets, PACKING_SCHEDULER, Witness};
pub use plane::{Endpoints, EvictionDelay, Write, collection_of, path_of, pod_path};
pub use plane::{Evacuator, Features, SidecarInjector, admission_policy_version, kubernetes_minor};
pub use product::{OPERATOR_USER, Operator, OperatorBuilder, Run, Scope, Signals, reseat, reseat_binary};
pub use proxy::{Action, Checkpoint, Held, Link, Proxy, Reply, Request};
pub use serde_json::{Value, json};
pub use support::{Browser, Pki, Port, Process, http_get, https_post, wait_for, wait_until, wait_within};
pub use support::{
    Invocation, Json, Output, PATIENCE, holds_for, lock, merge, now, pem_of, program, repository, split_name, yaml,
};
pub use usage::{MetricsApi, Prometheus};
