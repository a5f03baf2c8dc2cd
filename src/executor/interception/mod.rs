//! Turns other tools' evictions into moves.
//!
//! The webhook answers each review from [`EvictionRequests`], a table with a lock of its own. An [`InterceptionRun`] takes
//! the requests of one drain from there, submits their moves to the mover, and stores what became of them.
//!
//! A run exchanges requests with the table before and after each step, and never holds both locks, so no answer waits
//! for a step. At each step it has the mover's queue hold exactly the moves that could start now.
//!
//! The status stores each request's deadline, so a restart does not extend it. One that no run had stored yet counts
//! from the caller's next try. After SIGTERM, a run leaves its surges to a standby if there is one, and otherwise
//! undoes them.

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
