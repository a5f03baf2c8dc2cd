//! `reseat snapshot`

use std::{
    convert::identity,
    io::{self, Write},
};

use futures::TryFutureExt;
use kube::Client;
use serde::Serialize;
use strum::VariantArray;

use crate::{
    api::API_VERSION,
    cli::{
        connection::{Connection, Server},
        error::Error,
        input::{self, ListProgress},
        output, process,
    },
    cluster::{
        Kind, Unlisted, Unreadable,
        wire::{Decoded, ForKind, Metrics, Wire},
    },
    source::{self, Collection, ListError, ListPage, ServerFacts, UNREADABLE_KIND, UnreadableItem},
};

const EXAMPLES: &str = "\
Examples:
  reseat snapshot > cluster.json
  reseat plan --policy policy.yaml --snapshot cluster.json
  reseat snapshot --context production | gzip > production.json.gz

A snapshot contains names, labels, image names, requests and scheduling rules. It contains no environment value,
command, argument or Secret, and only the few annotations that affect evictions.";

/// Write what planning needs of the cluster to standard output, as JSON
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    connection: Connection,
}

pub fn run(args: Args) -> Result<(), Error> {
    let server = Server::new(&args.connection)?;
    process::runtime()?.block_on(async {
        let (client, progress) = (server.client()?, ListProgress::start());
        let mut list = ListWriter {
            out: output::json_stdout(),
            items: 0,
            written: Ok(()),
        };
        let version = source::server_version(&client).await;
        let mut facts = ServerFacts {
            server_version: Some(version.map_err(|error| server.list_error(error))?),
            ..ServerFacts::default()
        };
        for &kind in Kind::VARIANTS {
            let copying = kind.dispatch(CopyKind {
                client: &client,
                list: &mut list,
                progress: &progress,
            });
            if let Err(error) = copying.await {
                let cause = error.unlisted(kind).ok_or_else(|| server.list_error(error))?;
                if cause == Unlisted::Forbidden {
                    progress.suspend(|| input::warn_forbidden(kind));
                }
                facts.unlisted.insert(kind.to_string(), cause);
            }
            list.check()?;
        }
        drop(progress);
        if let Err(error) = copy_metrics(&server.client_without_retries()?, &mut list).await {
            output::report("note", &format!("the snapshot contains no usage figures: {error}"));
        }
        facts.taken_at = Some(input::current_time());
        list.finish(&facts)
    })
}

/// Writes a List, one item to a line. Its end comes last, so that a snapshot that was cut short cannot be read.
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
        struct TypedItem<'a, T> {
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
                    &TypedItem {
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

    fn finish(mut self, facts: &ServerFacts) -> Result<(), Error> {
        self.check()?;
        let start = if self.items == 0 { START } else { "" };
        let facts = serde_json::json!(facts).to_string();
        let ended = writeln!(self.out, "{start}\n],{}", facts.trim_start_matches('{'));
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
        let on_page = move |page: Vec<Decoded<W>>| {
            self.progress.advance(kind, page.len());
            for item in page {
                match item {
                    Ok(object) => self.list.extend(kind.api_version(), kind.into(), &[object]),
                    // A plan from the snapshot must leave alone the same pods as a plan from the cluster.
                    Err(known) => {
                        let object = Unreadable { kind, known: *known };
                        self.progress.suspend(|| input::warn_unreadable(&object));
                        self.list
                            .extend(API_VERSION, UNREADABLE_KIND, &[UnreadableItem { object }]);
                    }
                }
            }
        };
        let decode = |page: ListPage<'_>| page.items(identity);
        Box::pin(source::list_kind(self.client, kind, decode, on_page).map_ok(drop))
    }
}

/// Node metrics are written last, so that the snapshot has none if the pod metrics cannot be listed.
async fn copy_metrics(client: &Client, list: &mut ListWriter<impl Write>) -> Result<(), ListError> {
    const VERSION: &str = "metrics.k8s.io/v1beta1";
    let mut nodes = Vec::new();
    metrics_pages(client, Collection::node_metrics(), |page| {
        nodes.extend(readable_samples(page))
    })
    .await?;
    metrics_pages(client, Collection::pod_metrics(None), |page| {
        list.extend(VERSION, "PodMetrics", &readable_samples(page))
    })
    .await?;
    list.extend(VERSION, "NodeMetrics", &nodes);
    Ok(())
}

fn readable_samples(page: Vec<Decoded<Metrics>>) -> Vec<Metrics> {
    let warn = |sample| output::report("warning", &format!("the usage of {sample}; it is left out"));
    page.into_iter().filter_map(|item| item.map_err(warn).ok()).collect()
}

async fn metrics_pages(
    client: &Client,
    collection: Collection,
    on_page: impl FnMut(Vec<Decoded<Metrics>>),
) -> Result<(), ListError> {
    source::list_pages(client, collection, |page| page.json_items(identity), on_page)
        .await
        .map(drop)
}
