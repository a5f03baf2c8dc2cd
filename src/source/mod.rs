//! Where a `Cluster` and its usage figures come from.

mod answer;
mod cache;
mod error;
mod events;
mod file;
mod list;
mod page;
mod prices;
mod prometheus;
mod usage;
mod watch;

pub use cache::{ClusterCache, NodeChange, Stale};
pub use error::ListError;
pub use file::{MAX_OBJECT_VALUES, ServerFacts, Snapshot, SnapshotError, UNREADABLE_KIND, UnreadableItem, documents};
pub use list::{Collection, list, list_kind, list_pages, load, server_version};
pub use page::ListPage;
pub use usage::UsageReader;
