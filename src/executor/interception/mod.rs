//! Turns other tools' evictions into moves.
//!
//! The webhook answers each review from [`EvictionRequests`], a table with a lock of its own. An [`InterceptionRun`] takes
//! the requests of one drain from there, submits their moves to the mover, and stores what became of them.

mod moves;
mod request;
mod requests;
mod run;
mod run_requests;
mod status;
#[cfg(test)]
mod tests;
mod tracked;

pub use self::{
    request::RequestGroup,
    requests::{EvictionRequests, Review, ReviewAnswer, ReviewContext},
    run::InterceptionRun,
};
