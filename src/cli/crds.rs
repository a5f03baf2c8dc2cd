//! `reseat crds`

use super::{Error, output};

/// Print the CustomResourceDefinitions
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  reseat crds | kubectl apply --server-side -f -")]
pub struct Args {}

pub fn run(_: Args) -> Result<(), Error> {
    crate::api::crds().iter().try_for_each(|crd| {
        output::print("---\n")?;
        output::print_yaml(crd)
    })
}
