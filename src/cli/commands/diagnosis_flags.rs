//! The flags that `reseat explain` and `reseat nodes` share.

use crate::cli::{arguments::FileArgument, input::ClusterSource, output::AnswerFormat};

/// Flatten this into a command's `Args`, last.
#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct DiagnosisArgs {
    /// The policy to evaluate: a file or an installed one, as for `reseat plan` [default: for a pod or a drain, the installed
    /// policies; else the default settings]
    #[arg(long, value_name = "FILE|NAME")]
    pub policy: Option<FileArgument>,
    /// How to print the answer
    #[arg(long, short, value_name = "FORMAT", default_value = "text")]
    pub output: AnswerFormat,
    #[command(flatten)]
    pub source: ClusterSource,
}
