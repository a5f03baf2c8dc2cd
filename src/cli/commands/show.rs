//! `reseat show`

use crate::{
    cli::{
        arguments::{FileArgument, ObjectName},
        connection::{Connection, Lookup, Server},
        error::Error,
        input::{StoredRun, run_file},
        output::{self, RunFormat},
        process,
    },
    operator::ResourceType,
};

const EXAMPLES: &str = "\
Examples:
  reseat show rebalance-1798378523
  reseat show shop/now -o html > run.html

  # The latest run of a policy
  reseat show --policy rebalance

  # From a file, without a cluster
  kubectl get cdsr -o yaml > runs.yaml
  reseat show -f runs.yaml rebalance-1798378523";

/// Show a run, from the cluster or from a file, as `reseat plan` shows a plan
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The run, as NAME, NAMESPACE/NAME or cdsr/NAME; or a file, as for --filename [default: the run that started last]
    #[arg(value_name = "RUN")]
    run: Option<FileArgument>,
    /// Look only at the runs of this policy, given as NAME, NAMESPACE/NAME or cdsp/NAME
    #[arg(long, value_name = "NAME", value_parser = ObjectName::policy)]
    policy: Option<ObjectName>,
    /// Read the runs from a file, or - for standard input: the JSON or YAML of `kubectl get`, `reseat plan` or `reseat run`
    #[arg(long, short, value_name = "FILE")]
    filename: Option<FileArgument>,
    /// How to print the run; wide lists every move, json and yaml give the run object, and html one self-contained page
    #[arg(long, short, value_name = "FORMAT", default_value = "table")]
    output: RunFormat,
    /// The namespace of a namespaced run or policy [default: the context's; without a name, all]
    #[arg(long, short, value_name = "NAME")]
    namespace: Option<String>,
    #[command(flatten)]
    connection: Connection,
}

pub fn run(args: Args) -> Result<(), Error> {
    let runs = match (&args.filename, &args.run) {
        (Some(file), None) => args.read_file(file, None)?,
        (Some(file), Some(run)) => {
            let name = ObjectName::run(&run.to_string()).map_err(|_| Error::NoRunToShow)?;
            args.read_file(file, Some(&name))?
        }
        (None, Some(run)) => match ObjectName::unless_file(run, ResourceType::Run) {
            Some(name) => args.read_cluster(Some(&name))?,
            None => args.read_file(run, None)?,
        },
        (None, None) => args.read_cluster(None)?,
    };
    let among = runs.len();
    let run = StoredRun::latest(runs).ok_or(Error::NoRunToShow)?;
    let text = match args.output {
        format @ (RunFormat::Json | RunFormat::Yaml) => {
            run.introduce(among);
            return format.print_object(&run.object);
        }
        format => format.render(&run.key.to_string(), &run.status()?)?,
    };
    run.introduce(among);
    output::print(text)
}

impl Args {
    fn read_file(&self, file: &FileArgument, name: Option<&ObjectName>) -> Result<Vec<StoredRun>, Error> {
        let mut runs = run_file::read(file)?;
        if self.namespace.is_some() {
            runs.retain(|run| run.key.namespace == self.namespace);
        }
        if let Some(name) = name {
            runs = StoredRun::named(runs, name)?;
        }
        Ok(StoredRun::of_policy(runs, self.policy.as_ref())?)
    }

    fn read_cluster(&self, name: Option<&ObjectName>) -> Result<Vec<StoredRun>, Error> {
        let (server, policy) = (Server::new(&self.connection)?, self.policy.as_ref());
        process::runtime()?.block_on(async {
            let lookup = Lookup::new(&server, self.namespace.as_deref())?;
            match name {
                Some(name) => Ok(StoredRun::of_policy(
                    vec![StoredRun::get(&lookup, name).await?],
                    policy,
                )?),
                None => StoredRun::list(&lookup, policy).await,
            }
        })
    }
}
