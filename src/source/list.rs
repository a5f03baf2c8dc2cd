//! Paged listings, decoded straight into the slim wire types.
//!
//! kube's typed lists are not used: they decode whole objects, which costs several times as much.

use std::{cell::RefCell, time::Duration};

use futures::{StreamExt, TryStreamExt, stream};
use kube::{Client, api::ListParams, core::Request};
use serde::de::DeserializeOwned;
use strum::VariantArray;
use tokio::{task::spawn_blocking, time::timeout};

use super::{
    answer::{Answer, Encoding},
    error::{Failure, ListError},
    page::{ListMetadata, ListPage},
};
use crate::cluster::{
    Cluster, Kind, Object, Unlisted,
    wire::{DecodeError, Decoded, ServerVersion, protobuf::ListReader},
};

const PAGE_SIZE: u32 = 500;
/// Each takes a connection of its own, and most kinds have so few objects that the handshake costs more than they do.
const PARALLEL_LISTINGS: usize = 4;
/// The API server itself gives up after a minute, and kube sets no limit on reading.
const PAGE_TIMEOUT: Duration = Duration::from_secs(70);

/// A list of objects that the API server serves.
#[derive(Clone, Debug)]
pub struct Collection {
    pub path: String,
    /// What messages call it.
    pub name: String,
    /// The encoding to ask for.
    pub encoding: Encoding,
}

impl Collection {
    fn of(kind: Kind, api_version: &str) -> Self {
        let root = if api_version.contains('/') { "apis" } else { "api" };
        Self {
            path: format!("/{root}/{api_version}/{}", kind.plural()),
            name: kind.plural(),
            encoding: if kind.is_read_as_protobuf() {
                Encoding::Protobuf
            } else {
                Encoding::Json
            },
        }
    }

    pub fn node_metrics() -> Self {
        Self {
            path: "/apis/metrics.k8s.io/v1beta1/nodes".into(),
            name: "nodes.metrics.k8s.io".into(),
            encoding: Encoding::Json,
        }
    }

    pub fn pod_metrics(namespace: Option<&str>) -> Self {
        let within = namespace.map(|name| format!("/namespaces/{name}")).unwrap_or_default();
        Self {
            path: format!("/apis/metrics.k8s.io/v1beta1{within}/pods"),
            name: "pods.metrics.k8s.io".into(),
            encoding: Encoding::Json,
        }
    }
}

/// It is empty if the server does not tell, as behind a proxy that passes on only resource requests.
pub async fn server_version(client: &Client) -> Result<ServerVersion, ListError> {
    let reading = async {
        let request = Request::new("/version").list(&ListParams::default());
        let answer = Answer::to(request.map_err(kube::Error::BuildRequest)?, client, Encoding::Json).await?;
        answer.into_bytes().await
    };
    match timeout(PAGE_TIMEOUT, reading).await.unwrap_or(Err(Failure::TimedOut)) {
        Ok(body) => Ok(serde_json::from_slice(&body).unwrap_or_default()),
        Err(Failure::Refused(status)) if matches!(status.code, 403 | 404) => Ok(ServerVersion::default()),
        Err(failure) => Err(ListError {
            collection: Kind::Node.plural(),
            failure,
        }),
    }
}

/// Lists every kind once. `progress` is called with the kind and the number of the objects that have arrived.
pub async fn load(client: &Client, progress: impl Fn(Kind, usize)) -> Result<Cluster, ListError> {
    let (cluster, progress) = (&RefCell::<Cluster>::default(), &progress);
    let load_kind = |&kind: &Kind| async move {
        let on_page = move |objects: Vec<Object>| {
            progress(kind, objects.len());
            objects
                .into_iter()
                .for_each(|object| cluster.borrow_mut().insert(object));
        };
        if let Err(error) = list_kind(client, kind, move |page| page.objects(kind), on_page).await {
            let cause = error.unlisted(kind).ok_or(error)?;
            cluster.borrow_mut().set_unlisted(kind, Some(cause));
        }
        Ok(())
    };
    let listings = stream::iter(Kind::VARIANTS)
        .map(load_kind)
        .buffer_unordered(PARALLEL_LISTINGS);
    let ((), version) = tokio::try_join!(listings.try_collect(), server_version(client))?;
    cluster.borrow_mut().set_version(version.get().unwrap_or_default());
    Ok(cluster.take())
}

/// Where a watch goes on after a listing.
pub struct WatchPosition {
    pub collection: Collection,
    pub resource_version: String,
}

/// `list_pages` for a kind, in the newest version of its API that the server serves.
pub async fn list_kind<T: Send + 'static>(
    client: &Client,
    kind: Kind,
    decode: impl Fn(ListPage<'_>) -> Result<Vec<T>, DecodeError> + Copy + Send + 'static,
    mut on_items: impl FnMut(Vec<T>),
) -> Result<WatchPosition, ListError> {
    let (mut collection, mut older) = (Collection::of(kind, kind.api_version()), kind.older_api_versions());
    loop {
        let error = match list_pages(client, collection.clone(), decode, &mut on_items).await {
            Ok(resource_version) => {
                return Ok(WatchPosition {
                    collection,
                    resource_version,
                });
            }
            Err(error) => error,
        };
        match older.split_first() {
            Some((next, rest)) if error.unlisted(kind) == Some(Unlisted::NotServed) => {
                collection = Collection::of(kind, next);
                older = rest;
            }
            _ => return Err(error),
        }
    }
}

/// Lists samples of usage. One that cannot be decoded is left out, and so counts as missing.
pub async fn list<W: DeserializeOwned, T: Send + 'static>(
    client: &Client,
    collection: Collection,
    convert: impl Fn(W) -> T + Copy + Send + 'static,
    mut on_page: impl FnMut(Vec<T>),
) -> Result<String, ListError> {
    // Samples are listed again and again, so a warning would fill the log.
    let readable = |item: Decoded<T>| item.map_err(|sample| tracing::debug!("the usage of {sample}")).ok();
    let on_page = |page: Vec<Decoded<T>>| on_page(page.into_iter().filter_map(readable).collect());
    let decode = move |page: ListPage<'_>| page.json_items(|item: Decoded<W>| item.map(convert));
    list_pages(client, collection, decode, on_page).await
}

/// Hands the items to `on_items`, at most a page at a time, and gives the list's resource version.
pub async fn list_pages<T: Send + 'static>(
    client: &Client,
    collection: Collection,
    decode: impl Fn(ListPage<'_>) -> Result<Vec<T>, DecodeError> + Copy + Send + 'static,
    mut on_items: impl FnMut(Vec<T>),
) -> Result<String, ListError> {
    let pages = async {
        let (mut parameters, mut buffer) = (ListParams::default().limit(PAGE_SIZE), Vec::new());
        loop {
            let request = Request::new(&collection.path).list(&parameters);
            let reading = async {
                let request = request.map_err(kube::Error::BuildRequest)?;
                let answer = Answer::to(request, client, collection.encoding).await?;
                match answer.encoding {
                    Encoding::Json => read_json_page(answer, decode, &mut on_items).await,
                    Encoding::Protobuf => read_protobuf_page(answer, &mut buffer, decode, &mut on_items).await,
                }
            };
            let metadata = timeout(PAGE_TIMEOUT, reading).await.map_err(|_| Failure::TimedOut)??;
            parameters.continue_token = metadata.next.filter(|token| !token.is_empty());
            if parameters.continue_token.is_none() {
                return Ok(metadata.resource_version);
            }
        }
    };
    pages.await.map_err(|failure| ListError {
        collection: collection.name.clone(),
        failure,
    })
}

/// A whole page takes long enough to decode that it is done off the runtime's threads.
async fn read_json_page<T: Send + 'static>(
    answer: Answer,
    decode: impl Fn(ListPage<'_>) -> Result<Vec<T>, DecodeError> + Send + 'static,
    on_items: &mut impl FnMut(Vec<T>),
) -> Result<ListMetadata, Failure> {
    let body = answer.into_bytes().await?;
    let metadata = ListMetadata::of_json(&body).map_err(DecodeError::from)?;
    on_items(spawn_blocking(move || decode(ListPage::Json(&body))).await??);
    Ok(metadata)
}

/// The items are decoded as they arrive, while the server encodes the next ones.
async fn read_protobuf_page<T>(
    answer: Answer,
    received: &mut Vec<u8>,
    decode: impl Fn(ListPage<'_>) -> Result<Vec<T>, DecodeError>,
    on_items: &mut impl FnMut(Vec<T>),
) -> Result<ListMetadata, Failure> {
    let (mut reader, mut unfinished) = (ListReader::default(), Some(answer));
    received.clear();
    while let Some(answer) = unfinished {
        (unfinished, *received) = answer.read_batch(std::mem::take(received)).await?;
        let mut unread = &received[..];
        let items = reader.take(&mut unread).map_err(DecodeError::from)?;
        on_items(decode(ListPage::Protobuf(&items))?);
        received.drain(..received.len() - unread.len());
    }
    reader.finish().map_err(DecodeError::from)?;
    Ok(ListMetadata {
        resource_version: reader.resource_version.into(),
        next: Some(reader.continue_token.into()),
    })
}
