//! The values of `--output`, and how each prints a result.

use serde::Serialize;

use super::{
    render::{self, Detail},
    terminal,
};
use crate::{
    api::{ClusterDeschedulingRun, DeschedulingRun, NamedResource, RunSpec, RunStatus},
    cli::error::Error,
};

/// The forms in which a diagnosis or a history is printed.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum AnswerFormat {
    #[value(alias = "table")]
    Text,
    Json,
    Yaml,
}

impl AnswerFormat {
    /// Prints the answer as JSON or YAML, or as the text that `text` renders for the terminal's width.
    pub fn print<T: Serialize>(
        self,
        answer: &T,
        text: impl FnOnce(&T, usize) -> Result<String, Error>,
    ) -> Result<(), Error> {
        match self {
            Self::Text => terminal::print(text(answer, render::width())?),
            Self::Json => terminal::print_json(answer),
            Self::Yaml => terminal::print_yaml(answer),
        }
    }
}

/// The forms in which a run is printed.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum RunFormat {
    Table,
    Wide,
    Json,
    Yaml,
    Html,
}

impl RunFormat {
    /// Prints a run that has no API object. `name` and `namespace` are its policy's.
    pub fn print(
        self,
        name: &str,
        namespace: Option<String>,
        spec: RunSpec,
        mut status: RunStatus,
    ) -> Result<(), Error> {
        match (self, namespace) {
            (Self::Table | Self::Wide | Self::Html, _) => terminal::print(self.render(name, &status)?),
            (_, None) => {
                let mut run = ClusterDeschedulingRun::named(name, spec);
                run.status = Some(status);
                self.print_object(&run)
            }
            (_, namespace) => {
                let mut run = DeschedulingRun::named(name, spec);
                // The namespaced kind has no such field.
                status.nodes.clear();
                (run.metadata.namespace, run.status) = (namespace, Some(status));
                self.print_object(&run)
            }
        }
    }

    /// As a page, or else as text.
    pub fn render(self, name: &str, status: &RunStatus) -> Result<String, Error> {
        Ok(match self {
            Self::Html => render::html(name, status)?,
            Self::Wide => render::run(status, Detail::Full, render::width()),
            _ => render::run(status, Detail::Brief, render::width()),
        })
    }

    pub fn print_object(self, run: &impl Serialize) -> Result<(), Error> {
        if matches!(self, Self::Yaml) {
            terminal::print_yaml(run)
        } else {
            terminal::print_json(run)
        }
    }
}
