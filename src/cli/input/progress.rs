//! Progress lines for the reads and plans that may take long.

use std::{cell::Cell, time::Duration};

use indicatif::{ProgressBar, ProgressStyle};

use crate::{
    cluster::{Cluster, Kind},
    report::count,
};

/// Draws on stderr, and only if that is a terminal.
pub fn spinner(template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_spinner());
    let spinner = ProgressBar::new_spinner()
        .with_style(style)
        .with_finish(indicatif::ProgressFinish::AndClear);
    if !spinner.is_hidden() {
        spinner.enable_steady_tick(Duration::from_millis(120));
    }
    spinner
}

/// The line is cleared when this is dropped.
pub fn planning_progress(cluster: &Cluster) -> ProgressBar {
    let (pods, nodes) = (
        count(cluster.pods().count(), "pod"),
        count(cluster.nodes().len(), "node"),
    );
    spinner("{spinner} planning for {msg}: {elapsed}").with_message(format!("{pods} on {nodes}"))
}

/// Shows how far the listing of a cluster has come. The line is cleared when this is dropped.
pub struct ListProgress {
    spinner: ProgressBar,
    objects: Cell<usize>,
}

impl ListProgress {
    pub fn start() -> Self {
        Self {
            spinner: spinner("{spinner} {msg}").with_message("connecting"),
            objects: Cell::new(0),
        }
    }

    /// Hides the progress line while `print` writes to stderr.
    pub fn suspend(&self, print: impl FnOnce()) {
        self.spinner.suspend(print);
    }

    pub fn advance(&self, kind: Kind, objects: usize) {
        self.objects.set(self.objects.get() + objects);
        self.spinner.set_message(format!(
            "listing {}: {} objects so far",
            kind.plural(),
            self.objects.get()
        ));
    }
}
