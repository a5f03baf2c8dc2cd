//! The two sources of real usage, with figures that a test sets.

mod metrics_api;
mod prometheus;

pub use metrics_api::MetricsApi;
pub use prometheus::Prometheus;
