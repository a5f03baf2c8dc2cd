//! Whether a pod may be evicted, and by which method. Where its replacement would go is for `destination` to judge.
//!
//! `evictable` runs the checks in order, and `method` asks it about evicting first and about a surge.

mod attachment;
mod availability;
mod evictable;
pub mod jobs;
mod method;
pub mod protect;
pub mod quotas;
mod resize;
mod surge;
pub mod tenant;
pub mod unmodelled;
pub mod unreadable;

pub use self::{
    attachment::check_attachments,
    evictable::check_evictable_by,
    method::{MethodChoice, check_evictable, choose_method},
    protect::opt_out,
    surge::{SurgeObstacle, is_rolling_out, surge_obstacle},
    unmodelled::{check_devices, check_scheduling},
    unreadable::{describe_unreadable, unreadable_dependency},
};
