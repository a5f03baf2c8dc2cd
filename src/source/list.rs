//! Paged listings, decoded straight into the slim wire types.
//!
//! kube's typed lists are not used: they decode whole objects, which costs several times as much.

use std::{cell::RefCell, fmt, time::Duration};

use futures::future::try_join_all;
use kube::{Client, api::ListParams, core::Request};
use serde::{
    Deserialize, Deserializer,
    de::{self, DeserializeOwned, IgnoredAny},
};
use serde_json::value::RawValue;
use strum::VariantArray;

use crate::cluster::{
    Cluster, Kind, Object, Unlisted,
    wire::{self, Decoded, ForKind, ServerVersion, Wire},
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
        }
    }

    pub fn node_metrics() -> Self {
        Self {
            path: "/apis/metrics.k8s.io/v1beta1/nodes".into(),
            name: "nodes.metrics.k8s.io".into(),
        }
    }

    pub fn pod_metrics(namespace: Option<&str>) -> Self {
        let within = namespace.map(|name| format!("/namespaces/{name}")).unwrap_or_default();
        Self {
            path: format!("/apis/metrics.k8s.io/v1beta1{within}/pods"),
            name: "pods.metrics.k8s.io".into(),
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("cannot list {collection}: {failure}")]
pub struct ListError {
    pub collection: String,
    pub failure: Failure,
}

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("{}", .0.message)]
    Refused(Box<kube::core::Status>),
    #[error("the API server cannot be reached: {}", root_cause(.0))]
    Unreachable(kube::Error),
    #[error("the connection broke: {}", root_cause(.0))]
    Disconnected(#[from] std::io::Error),
    #[error("the API server did not answer in time")]
    TimedOut,
    #[error("the answer cannot be read: {0}")]
    Undecodable(#[from] serde_json::Error),
    #[error("decoding was interrupted")]
    Interrupted(#[from] tokio::task::JoinError),
}

impl ListError {
    pub fn is_forbidden(&self) -> bool {
        matches!(&self.failure, Failure::Refused(status) if status.code == 403)
    }

    /// Some if reseat can work without the kind, and asking again at once would not help.
    pub fn unlisted(&self, kind: Kind) -> Option<Unlisted> {
        match &self.failure {
            Failure::Refused(status) if kind.is_optional() && status.code == 403 => Some(Unlisted::Forbidden),
            Failure::Refused(status) if kind.is_optional() && status.code == 404 => Some(Unlisted::NotServed),
            _ => None,
        }
    }
}

impl From<kube::Error> for Failure {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => Self::Refused(status),
            other => Self::Unreachable(other),
        }
    }
}

/// The outer layers of a connection error say only that it is one.
pub(super) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source())
        .last()
        .map(ToString::to_string)
        .unwrap_or_default()
}

/// It is empty if the server does not tell, as behind a proxy that passes on only resource requests.
pub async fn server_version(client: &Client) -> Result<ServerVersion, ListError> {
    match fetch(client, "/version", None, Vec::new()).await {
        Ok(body) => Ok(serde_json::from_slice(&body).unwrap_or_default()),
        Err(Failure::Refused(status)) if matches!(status.code, 403 | 404) => Ok(ServerVersion::default()),
        Err(failure) => Err(ListError {
            collection: Kind::Node.plural(),
            failure,
        }),
    }
}

/// Lists every kind once. `progress` is called with each page's kind and size.
pub async fn load(client: &Client, progress: impl Fn(Kind, usize)) -> Result<Cluster, ListError> {
    struct DecodePage<'a>(&'a [u8]);

    impl ForKind for DecodePage<'_> {
        type Output = serde_json::Result<Vec<Object>>;

        fn run<W: Wire>(self, kind: Kind) -> Self::Output {
            decode(self.0, |item: Decoded<W>| wire::into_object(item, kind))
        }
    }

    let (cluster, progress) = (&RefCell::<Cluster>::default(), &progress);
    let list_kind = |&kind: &Kind| async move {
        let on_page = move |objects: Vec<Object>| {
            progress(kind, objects.len());
            objects
                .into_iter()
                .for_each(|object| cluster.borrow_mut().insert(object));
        };
        let decode_page = move |body: &[u8]| kind.dispatch(DecodePage(body));
        if let Err(error) = list_pages(client, Collection::of(kind), decode_page, on_page).await {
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
    list_with_unreadable(client, collection, move |item: Decoded<W>| item.map(convert), on_page).await
}

/// Hands each page to `on_page`, with `convert` applied to its items, and gives the list's resource version.
pub async fn list_with_unreadable<W: DeserializeOwned, T: Send + 'static>(
    client: &Client,
    collection: Collection,
    convert: impl Fn(Decoded<W>) -> T + Copy + Send + 'static,
    on_page: impl FnMut(Vec<T>),
) -> Result<String, ListError> {
    list_pages(client, collection, move |body| decode(body, convert), on_page).await
}

/// One page is decoded, off the runtime's threads, while the next is fetched.
pub(super) async fn list_pages<T: Send + 'static>(
    client: &Client,
    collection: Collection,
    decode: impl Fn(&[u8]) -> serde_json::Result<Vec<T>> + Copy + Send + 'static,
    mut on_page: impl FnMut(Vec<T>),
) -> Result<String, ListError> {
    let pages = async {
        let (mut body, mut spare) = (fetch(client, &collection.path, None, Vec::new()).await?, Vec::new());
        loop {
            let metadata = ListMetadata::of(&body)?;
            let decoding = tokio::task::spawn_blocking(move || (decode(&body), body));
            let next = match metadata.next.filter(|token| !token.is_empty()) {
                Some(token) => Some(fetch(client, &collection.path, Some(token), spare).await?),
                None => None,
            };
            let (items, used) = decoding.await?;
            on_page(items?);
            match next {
                Some(next) => (body, spare) = (next, used),
                None => return Ok(metadata.resource_version),
            }
        }
    };
    pages.await.map_err(|failure| ListError {
        collection: collection.name.clone(),
        failure,
    })
}

async fn fetch(client: &Client, path: &str, token: Option<String>, mut buffer: Vec<u8>) -> Result<Vec<u8>, Failure> {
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
        futures::io::copy_buf(client.request_stream(request).await?, &mut buffer).await?;
        Ok::<_, Failure>(())
    };
    tokio::time::timeout(PAGE_TIMEOUT, reading)
        .await
        .map_err(|_| Failure::TimedOut)??;
    Ok(buffer)
}

/// The items of one page. They are decoded one by one only if the page as a whole fails.
pub fn decode<W: DeserializeOwned, T>(body: &[u8], convert: impl Fn(Decoded<W>) -> T) -> serde_json::Result<Vec<T>> {
    #[derive(Deserialize)]
    struct Page<W> {
        items: Option<Vec<W>>,
    }

    let text = wire::as_text(body);
    if let Ok(page) = serde_json::from_str::<Page<W>>(&text) {
        return Ok(page.items.into_iter().flatten().map(Ok).map(convert).collect());
    }
    let page: Page<&RawValue> = serde_json::from_str(&text)?;
    let items = page.items.into_iter().flatten();
    items.map(|item| wire::decode_one(item.get()).map(&convert)).collect()
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ListMetadata {
    resource_version: String,
    #[serde(rename = "continue")]
    next: Option<String>,
}

impl ListMetadata {
    /// Reads no further than the page's metadata, which the API server writes before the items.
    fn of(body: &[u8]) -> serde_json::Result<Self> {
        struct FindMetadata<'a>(&'a mut Option<ListMetadata>);

        impl<'de> de::Visitor<'de> for FindMetadata<'_> {
            type Value = ();

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a list")
            }

            fn visit_map<A: de::MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
                while let Some(key) = map.next_key::<String>()? {
                    if key == "metadata" {
                        *self.0 = Some(map.next_value()?);
                        break;
                    }
                    map.next_value::<IgnoredAny>()?;
                }
                Ok(())
            }
        }

        let mut metadata = None;
        // Stopping early makes the parser complain of the rest, which `decode` reads.
        let stopped = serde_json::Deserializer::from_slice(body).deserialize_map(FindMetadata(&mut metadata));
        metadata.map_or_else(|| stopped.map(|()| Self::default()), Ok)
    }
}
