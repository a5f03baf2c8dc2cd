//! Paged listings, decoded straight into the slim wire types.
//!
//! kube's typed lists are not used: they decode whole objects, which costs several times as much.

use std::{cell::RefCell, time::Duration};

use futures::future::try_join_all;
use kube::{Client, api::ListParams, core::Request};
use serde::de::DeserializeOwned;
use strum::VariantArray;

use super::{
    answer::{Answer, Encoding},
    error::{Failure, ListError},
    page::Page,
};
use crate::cluster::{
    Cluster, Kind, Object,
    wire::{DecodeError, Decoded, ServerVersion},
};

const PAGE_SIZE: u32 = 500;
/// Room for a page of large pods. What is never written takes no memory, whereas growing would leave copies behind.
const PAGE_BYTES: usize = 8 << 20;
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
    pub fn of(kind: Kind) -> Self {
        let root = if kind.api_version().contains('/') {
            "apis"
        } else {
            "api"
        };
        Self {
            path: format!("/{root}/{}/{}", kind.api_version(), kind.plural()),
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
    match fetch(client, "/version", Encoding::Json, None, Vec::new()).await {
        Ok((_, body)) => Ok(serde_json::from_slice(&body).unwrap_or_default()),
        Err(Failure::Refused(status)) if matches!(status.code, 403 | 404) => Ok(ServerVersion::default()),
        Err(failure) => Err(ListError {
            collection: Kind::Node.plural(),
            failure,
        }),
    }
}

/// Lists every kind once. `progress` is called with each page's kind and size.
pub async fn load(client: &Client, progress: impl Fn(Kind, usize)) -> Result<Cluster, ListError> {
    let (cluster, progress) = (&RefCell::<Cluster>::default(), &progress);
    let list_kind = |&kind: &Kind| async move {
        let on_page = move |objects: Vec<Object>| {
            progress(kind, objects.len());
            objects
                .into_iter()
                .for_each(|object| cluster.borrow_mut().insert(object));
        };
        if let Err(error) = list_pages(client, Collection::of(kind), move |page| page.objects(kind), on_page).await {
            let cause = error.unlisted(kind).ok_or(error)?;
            cluster.borrow_mut().set_unlisted(kind, Some(cause));
        }
        Ok(())
    };
    let (_, version) = tokio::try_join!(
        try_join_all(Kind::VARIANTS.iter().map(list_kind)),
        server_version(client)
    )?;
    cluster.borrow_mut().set_version(version.get().unwrap_or_default());
    Ok(cluster.take())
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
    let decode = move |page: Page<'_>| page.json_items(|item: Decoded<W>| item.map(convert));
    list_pages(client, collection, decode, on_page).await
}

/// Hands the items of each page to `on_page`, and gives the list's resource version.
///
/// One page is decoded, off the runtime's threads, while the next is fetched.
pub async fn list_pages<T: Send + 'static>(
    client: &Client,
    collection: Collection,
    decode: impl Fn(Page<'_>) -> Result<Vec<T>, DecodeError> + Copy + Send + 'static,
    mut on_page: impl FnMut(Vec<T>),
) -> Result<String, ListError> {
    let fetch = |token, buffer| fetch(client, &collection.path, collection.encoding, token, buffer);
    let pages = async {
        let ((mut encoding, mut body), mut spare) = (fetch(None, Vec::new()).await?, Vec::new());
        loop {
            let metadata = Page { encoding, body: &body }.metadata()?;
            let decoding = tokio::task::spawn_blocking(move || (decode(Page { encoding, body: &body }), body));
            let next = match metadata.next.filter(|token| !token.is_empty()) {
                Some(token) => Some(fetch(Some(token), spare).await?),
                None => None,
            };
            let (items, used) = decoding.await?;
            on_page(items?);
            match next {
                Some(next) => ((encoding, body), spare) = (next, used),
                None => return Ok(metadata.resource_version),
            }
        }
    };
    pages.await.map_err(|failure| ListError {
        collection: collection.name.clone(),
        failure,
    })
}

async fn fetch(
    client: &Client,
    path: &str,
    preferred: Encoding,
    token: Option<String>,
    mut buffer: Vec<u8>,
) -> Result<(Encoding, Vec<u8>), Failure> {
    let parameters = ListParams {
        limit: Some(PAGE_SIZE),
        continue_token: token,
        ..ListParams::default()
    };
    let request = Request::new(path)
        .list(&parameters)
        .map_err(kube::Error::BuildRequest)?;
    buffer.clear();
    buffer.reserve(PAGE_BYTES);
    let reading = async {
        let answer = Answer::to(request, client, preferred).await?;
        let encoding = answer.encoding;
        answer.read_into(&mut buffer).await?;
        Ok((encoding, buffer))
    };
    tokio::time::timeout(PAGE_TIMEOUT, reading)
        .await
        .map_err(|_| Failure::TimedOut)?
}
