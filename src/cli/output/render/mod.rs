//! Results as people read them. Text is plain ASCII without colour, so that it survives a log or a ticket.

mod drain_forecast;
mod history;
mod loads;
mod node;
mod page;
mod pod;
mod run;
mod waste;

pub use drain_forecast::drain_forecast;
pub use history::{PolicyTotals, daily_totals, past_moves};
pub use loads::{Loads, Suggested, loads, suggestion};
pub use node::node;
pub use page::{table, width};
pub use pod::pod;
pub use run::{Detail, html, run};
pub use waste::waste;
