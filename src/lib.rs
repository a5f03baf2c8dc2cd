//! reseat, a Kubernetes descheduler. The crate is a program: its interface is the command line and the custom resources.
//!
//! Each module uses only those listed before it. Up to `executor` they are pure: no client, no async and no clock.

mod names;
mod text;

mod api;
mod lint;
mod timing;

mod cluster;
mod import;
mod optimizer;
mod scheduler;

mod plan;
mod report;

mod diagnose;
mod executor;

mod source;

mod engine;
mod operator;

mod cli;

#[cfg(feature = "bench")]
#[doc(hidden)]
pub mod bench;
#[cfg(test)]
mod testing;

pub use cli::main;
