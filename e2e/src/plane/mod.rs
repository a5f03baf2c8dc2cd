//! The Kubernetes side: the real programs, a client for them, and the simulated kubelets.

mod api;
mod audit;
mod crowd;
mod endpoints;
mod etcd;
mod initial_placement;
mod kubelets;
mod pod_watch;
mod pool;
mod programs;
mod reset;
mod webhook;
mod witness;

pub use api::{Api, ApiError, collection_of, path_of, pod_path};
pub use audit::AuditEntry;
pub use crowd::{Write, member as crowd_member};
pub use endpoints::Endpoints;
pub use initial_placement::InitialPlacement;
pub use kubelets::{Behaviour, Kubelets};
pub use pod_watch::PodWatch;
pub use pool::{Contents, PooledPlane};
pub use programs::{ControlPlane, Features, PACKING_SCHEDULER, admission_policy_version, kubernetes_minor};
pub use webhook::{Evacuator, EvictionDelay, EvictionVeto, SidecarInjector};
pub use witness::{Eviction, Witness};
