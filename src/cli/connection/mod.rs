//! How commands reach the API server, and find the operator, policies and runs on it.

mod flags;
mod lookup;
mod operator_namespace;
mod server;

pub use flags::Connection;
pub use lookup::{ListScope, Lookup};
pub use operator_namespace::{OperatorNamespace, installed_namespace, namespace_name};
pub use server::Server;
