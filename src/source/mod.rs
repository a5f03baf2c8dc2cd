//! Where a `Cluster` and its usage figures come from.

mod file;
mod list;
mod live;
mod prometheus;
mod usage;
mod watch;

pub use file::{Snapshot, SnapshotError, TAKEN_AT};
#[cfg(feature = "bench")]
pub use list::decode;
pub use list::{Collection, ListError, list, load};
pub use live::{ClusterCache, Stale};
pub use usage::UsageReader;
