//! `reseat completions`

use clap::CommandFactory;
use clap_complete::Shell;

use super::{Cli, Error, output};

const EXAMPLES: &str = "\
Examples:
  source <(reseat completions bash)
  reseat completions zsh > \"${fpath[1]}/_reseat\"
  reseat completions fish > ~/.config/fish/completions/reseat.fish";

/// Print a shell's completion script
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The shell to write for
    shell: Shell,
}

pub fn run(args: Args) -> Result<(), Error> {
    // The generator panics when a write fails, so it gets a buffer.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "reseat", &mut script);
    output::print(script)
}
