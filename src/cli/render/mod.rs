//! Results as people read them. Text is plain ASCII without colour, so that it survives a log or a ticket.

mod goals;
mod html;
mod loads;
mod node;
mod page;
mod pod;
mod run;
#[cfg(test)]
mod tests;

pub use html::html;
pub use loads::{loads, suggestion};
pub use node::node;
pub use page::width;
pub use pod::pod;
pub use run::run;
