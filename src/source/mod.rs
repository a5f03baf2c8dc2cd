//! Where a `Cluster` and its usage figures come from.

mod cache;
mod file;
mod list;
mod prometheus;
mod usage;
mod watch;

pub use cache::{ClusterCache, Stale};
pub use file::{ServerFacts, Snapshot, SnapshotError, UNREADABLE_KIND, UnreadableItem, yaml_documents};
#[cfg(feature = "bench")]
pub use list::decode;
pub use list::{Collection, ListError, list, list_with_unreadable, load, server_version};
pub use usage::UsageReader;
