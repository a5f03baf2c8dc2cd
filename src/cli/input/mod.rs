//! What commands read: policies, runs and clusters, from files or from the API server.

mod chosen_policy;
mod cluster_source;
mod installed_policy;
mod loaded_cluster;
pub mod policy_file;
mod progress;
pub mod run_file;
pub mod server_side;
mod stored_run;

pub use chosen_policy::ChosenPolicy;
pub use cluster_source::{ClusterSource, UsageToRead, current_time, warn_forbidden, warn_unreadable};
pub use installed_policy::{InstalledPolicy, operator_state};
pub use loaded_cluster::LoadedCluster;
pub use progress::{ListProgress, planning_progress, spinner};
pub use stored_run::StoredRun;
