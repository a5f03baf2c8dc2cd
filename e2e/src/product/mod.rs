//! reseat as a user meets it: its binary, its manifests, its operator, and its policies and runs.

mod install;
mod operator;
mod run;
mod scope;

use std::env;
use std::path::PathBuf;

pub use install::OPERATOR_USER;
pub use operator::{Operator, OperatorBuilder, Signals};
pub use run::Run;
pub use scope::Scope;

use crate::support::{Invocation, repository};

/// The binary under test: `RESEAT_BIN`, or else the debug build.
pub fn reseat_binary() -> PathBuf {
    // A relative path is taken from the checkout's root, since cargo runs tests in e2e/.
    let path = repository(&env::var("RESEAT_BIN").unwrap_or("target/debug/reseat".to_owned()));
    assert!(
        path.is_file(),
        "{} is missing: run `cargo build`, or set RESEAT_BIN",
        path.display()
    );
    path
}

/// A reseat command line, split at spaces, that has no cluster.
pub fn reseat(line: &str) -> Invocation {
    Invocation::new(reseat_binary()).words(line)
}
