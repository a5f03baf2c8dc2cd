//! The four custom resources: their types, their schema and the rules that the API server enforces on them.
//!
//! Doc comments here become the descriptions that `kubectl explain` prints. A field whose description ends in
//! "Cluster kinds only." is left out of the namespaced kinds' schema (see `schema`).

mod drain;
mod duration;
mod goal;
mod history;
mod interception;
mod journal;
mod kinds;
mod new_nodes;
mod policy;
mod problem;
mod protect;
mod reason;
mod resilience;
mod run;
mod schema;
mod scope;
mod status;
mod strategy;

pub use drain::*;
pub use duration::GoDuration;
pub use goal::*;
pub use history::*;
pub use interception::*;
pub use journal::*;
pub use kinds::*;
pub use new_nodes::*;
pub use policy::*;
pub use problem::*;
pub use protect::*;
pub use reason::{RollbackReason, SkipReason};
pub use resilience::*;
pub use run::*;
pub use schema::{CRDS, crds};
pub use scope::*;
pub use status::*;
pub use strategy::*;

/// The `apiVersion` of all four kinds.
pub const API_VERSION: &str = "reseat.dev/v1alpha1";

/// Defaults are not written out, so that a printed policy contains only what its author chose.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// A CEL rule, as an item of a schema's `x-kubernetes-validations`.
fn rule(expression: &str, message: &str) -> serde_json::Value {
    serde_json::json!({"rule": expression, "message": message})
}

/// A CEL rule whose failure is reported at one field of the object that it is set on.
fn field_rule(field: &str, expression: &str, message: &str) -> serde_json::Value {
    serde_json::json!({"rule": expression, "message": message, "fieldPath": format!(".{field}")})
}
