//! `reseat snapshot`

use std::io::{self, Write};

use chrono::SecondsFormat;
use kube::Client;
use serde::{Serialize, de::DeserializeOwned};
use strum::VariantArray;

use super::{
    Error,
    cluster_source::{self, ListProgress, Server},
    connect::{self, Connection},
    output,
};
use crate::{
    cluster::{
        Kind,
        wire::{ForKind, Metrics, Wire},
    },
    source::{self, Collection, ListError, TAKEN_AT},
};

const EXAMPLES: &str = "\
Examples:
  reseat snapshot > cluster.json
  reseat plan --policy policy.yaml --snapshot cluster.json
  reseat snapshot --context production | gzip > production.json.gz

A snapshot holds names, labels, image names, requests and scheduling rules. It holds no environment value, command,
argument or Secret, and only the few annotations that affect evictions.";

/// Write what planning needs of the cluster to standard output, as JSON
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    connection: Connection,
}

pub fn run(args: Args) -> Result<(), Error> {
    let server = Server::new(&args.connection)?;
    connect::runtime()?.block_on(async {
        let (client, progress) = (server.client()?, ListProgress::start());
        let mut list = ListWriter {
            out: output::json_stdout(),
            items: 0,
            written: Ok(()),
        };
        for &kind in Kind::VARIANTS {
            let copying = kind.dispatch(CopyKind {
                client: &client,
                list: &mut list,
                progress: &progress,
            });
            copying.await.map_err(|error| server.list_error(error))?;
            list.check()?;
        }
        drop(progress);
        if let Err(error) = copy_metrics(&server.client_without_retries()?, &mut list).await {
            output::report("note", &format!("the snapshot holds no usage figures: {error}"));
        }
        list.finish()
    })
}

/// Writes a `ListWriter`, one item to a line. Its end comes last, so that a snapshot that was cut short cannot be read.
struct ListWriter<W> {
    out: W,
    items: usize,
    written: io::Result<()>,
}

const START: &str = r#"{"apiVersion":"v1","kind":"List","items":["#;

impl<W: Write> ListWriter<W> {
    fn extend<T: Serialize>(&mut self, api_version: &str, kind: &str, objects: &[T]) {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Item<'a, T> {
            api_version: &'a str,
            kind: &'a str,
            #[serde(flatten)]
            object: &'a T,
        }

        if self.written.is_ok() {
            self.written = objects.iter().try_for_each(|object| {
                writeln!(self.out, "{}", if self.items == 0 { START } else { "," })?;
                self.items += 1;
                Ok(serde_json::to_writer(
                    &mut self.out,
                    &Item {
                        api_version,
                        kind,
                        object,
                    },
                )?)
            });
        }
    }

    fn check(&mut self) -> Result<(), Error> {
        std::mem::replace(&mut self.written, Ok(())).map_err(output::write_error)
    }

    fn finish(mut self) -> Result<(), Error> {
        self.check()?;
        let start = if self.items == 0 { START } else { "" };
        let time = cluster_source::current_time().to_rfc3339_opts(SecondsFormat::Secs, true);
        let ended = writeln!(self.out, "{start}\n],\"{TAKEN_AT}\":\"{time}\"}}");
        ended.and_then(|()| self.out.flush()).map_err(output::write_error)
    }
}

struct CopyKind<'a, W> {
    client: &'a Client,
    list: &'a mut ListWriter<W>,
    progress: &'a ListProgress,
}

impl<'a, O: Write> ForKind for CopyKind<'a, O> {
    type Output = futures::future::LocalBoxFuture<'a, Result<(), ListError>>;

    fn run<W: Wire>(self, kind: Kind) -> Self::Output {
        Box::pin(pages(self.client, Collection::of(kind), move |page: Vec<W>| {
            self.progress.advance(kind, page.len());
            self.list.extend(kind.api_version(), kind.into(), &page);
        }))
    }
}

/// Node metrics are written last, so that the snapshot has none if the pod metrics cannot be listed.
async fn copy_metrics(client: &Client, list: &mut ListWriter<impl Write>) -> Result<(), ListError> {
    const VERSION: &str = "metrics.k8s.io/v1beta1";
    let mut nodes: Vec<Metrics> = Vec::new();
    pages(client, Collection::node_metrics(), |page| nodes.extend(page)).await?;
    pages(client, Collection::pod_metrics(None), |page: Vec<Metrics>| {
        list.extend(VERSION, "PodMetrics", &page)
    })
    .await?;
    list.extend(VERSION, "NodeMetrics", &nodes);
    Ok(())
}

async fn pages<T: DeserializeOwned + Send + 'static>(
    client: &Client,
    collection: Collection,
    take: impl FnMut(Vec<T>),
) -> Result<(), ListError> {
    source::list(client, collection, std::convert::identity, take)
        .await
        .map(drop)
}
