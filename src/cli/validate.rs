//! `reseat validate`

use super::{Error, input::Input, output, policy_file};
use crate::import;

const EXAMPLES: &str = "\
Examples:
  reseat validate policies/*.yaml
  kustomize build clusters/production | reseat validate -

Objects of other kinds are ignored. It fails if any file has an error, or if none holds a policy or a run.";

/// Check policies and runs by the API server's rules, without a cluster
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The files to check, or - for standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<Input>,
}

pub fn run(args: Args) -> Result<(), Error> {
    let (mut valid, mut refused) = (Vec::new(), 0);
    for file in &args.files {
        match policy_file::parse(file, import::validate) {
            Ok(found) => {
                policy_file::warn(file, &found.warnings);
                valid.extend(found.objects.iter().map(|object| format!("{file}: {object} is valid")));
            }
            Err(error) if args.files.len() == 1 => return Err(error),
            Err(error) => {
                error.report();
                refused += 1;
            }
        }
    }
    // A closed pipe must not hide the verdict.
    let printed = valid
        .iter()
        .try_for_each(|line| output::print(format!("{}\n", output::printable(line))));
    match (refused, valid.len()) {
        (0, 0) => Err(Error::NothingToValidate),
        (0, _) => printed,
        _ => Err(Error::InvalidFiles {
            refused,
            of: args.files.len(),
        }),
    }
}
