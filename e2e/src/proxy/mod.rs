//! An HTTP proxy on loopback between the operator and the API server, which injects faults.

mod checkpoint;
mod encoding;

use std::collections::HashSet;
use std::io;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
pub use checkpoint::{Checkpoint, Held};
use encoding::Encoding;
use futures::stream;
use http_body_util::{BodyExt, StreamBody};
use hyper::Response;
use hyper::body::Frame;
use serde_json::{Value, json};
use tokio::sync::{broadcast, watch};
use tokio::task::spawn_blocking;

use crate::support::{Body, Server, lock, respond};
use crate::{Api, Cluster};

/// A request as the hook sees it.
#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    pub path: String,
    pub query: String,
    pub accepts_protobuf: bool,
    /// Null if it has none.
    pub body: Value,
}

impl Request {
    /// `namespace/name` of the pod that this request would evict.
    pub fn evicts(&self) -> Option<String> {
        let target = self
            .path
            .strip_prefix("/api/v1/namespaces/")?
            .strip_suffix("/eviction")?;
        Some(target.replacen("/pods/", "/", 1))
    }

    fn watched(&self) -> Option<&str> {
        let is_watch = self
            .query
            .split('&')
            .any(|pair| matches!(pair, "watch=true" | "watch=1"));
        self.path.rsplit('/').next().filter(|_| is_watch)
    }
}

/// What the proxy is to do with a request.
pub enum Action {
    Forward,
    /// Answers in the API server's place, which never sees the request.
    Answer {
        code: u16,
        body: String,
        retry_after: Option<u32>,
    },
    /// Closes the connection without forwarding.
    DropRequest,
    /// Forwards, and calls back with the status code before the client gets the answer.
    ForwardThen(Box<dyn FnOnce(u16) -> Reply + Send>),
}

pub enum Reply {
    Deliver,
    /// Closes the connection instead.
    Drop,
}

impl Action {
    /// Answers with a Status object, as the API server does when it refuses a request.
    pub fn refuse(code: u16, reason: &str, message: &str) -> Self {
        Self::Answer {
            code,
            body: failure(code, reason, message).to_string(),
            retry_after: None,
        }
    }

    /// Answers as the API server does when it sheds load.
    pub fn throttle() -> Self {
        Self::Answer {
            code: 429,
            body: "Too many requests, please try again later.\n".to_owned(),
            retry_after: Some(1),
        }
    }

    /// The request takes effect, but the client never learns that.
    pub fn drop_reply() -> Self {
        Self::forward_then(|_| Reply::Drop)
    }

    pub fn forward_then(callback: impl FnOnce(u16) -> Reply + Send + 'static) -> Self {
        Self::ForwardThen(Box::new(callback))
    }
}

/// The state of the network between the client and the proxy.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Link {
    #[default]
    Up,
    /// Open connections are cut, and new ones close without an answer.
    Down,
    /// Requests and watch events are held until the link changes, as in a partition.
    Silent,
}

type Hook = dyn Fn(&Request) -> Action + Send + Sync;

pub struct Proxy {
    shared: Arc<Shared>,
    server: Server,
}

struct Shared {
    api: Api,
    hook: Mutex<Arc<Hook>>,
    requests: Mutex<Vec<Request>>,
    faults: watch::Sender<Faults>,
    /// Carries the resource whose open watches are to end.
    expiries: broadcast::Sender<String>,
}

#[derive(Default)]
struct Faults {
    link: Link,
    stalled_watches: HashSet<String>,
    /// The resources whose next watch event is cut off in its middle.
    truncated_watches: HashSet<String>,
    /// Some bytes, and what they are replaced with in answers.
    rewrites: Vec<(Vec<u8>, Vec<u8>)>,
    is_json_only: bool,
}

impl Proxy {
    /// Forwards everything, with the client's own credentials, until told otherwise.
    pub fn start(cluster: &Cluster) -> Self {
        let shared = Arc::new(Shared {
            api: cluster.api().clone(),
            hook: Mutex::new(Arc::new(|_| Action::Forward)),
            requests: Mutex::default(),
            faults: watch::Sender::default(),
            expiries: broadcast::Sender::new(64),
        });
        let handler = shared.clone();
        // On a task of its own, a request that is under way still arrives when its sender is killed.
        let server = Server::start(None, move |request| {
            let exchange = tokio::spawn(handler.clone().exchange(request));
            async { exchange.await? }
        });
        Self { shared, server }
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.server.port)
    }

    /// Decides what happens to each request from now on. The hook runs on a thread of its own before the request is
    /// forwarded, so it may block to hold the request, call the [`Api`], or signal the operator.
    pub fn on_request(&self, hook: impl Fn(&Request) -> Action + Send + Sync + 'static) {
        *lock(&self.shared.hook) = Arc::new(hook);
    }

    /// Every request so far, whatever became of it.
    pub fn requests(&self) -> Vec<Request> {
        lock(&self.shared.requests).clone()
    }

    pub fn set_link(&self, link: Link) {
        self.shared.faults.send_modify(|faults| faults.link = link);
        if link == Link::Down {
            self.cut_connections();
        }
    }

    /// Closes every open connection once.
    pub fn cut_connections(&self) {
        self.server.hang_up();
    }

    /// Holds back the events of every watch on a resource, so that the client's cache goes stale without an error.
    pub fn stall_watches(&self, resource: &str) {
        self.shared
            .faults
            .send_modify(|faults| _ = faults.stalled_watches.insert(resource.to_owned()));
    }

    pub fn resume_watches(&self, resource: &str) {
        self.shared
            .faults
            .send_modify(|faults| _ = faults.stalled_watches.remove(resource));
    }

    /// Ends one watch on a resource in the middle of its next event.
    pub fn truncate_watch(&self, resource: &str) {
        (self.shared.faults).send_modify(|faults| _ = faults.truncated_watches.insert(resource.to_owned()));
    }

    /// Replaces some bytes in every answer and watch event from now on, to serve what no API server would.
    /// In protobuf the two must have the same length.
    pub fn rewrite_answers(&self, from: impl Into<Vec<u8>>, to: impl Into<Vec<u8>>) {
        (self.shared.faults).send_modify(|faults| faults.rewrites.push((from.into(), to.into())));
    }

    /// Answers like a server that does not speak protobuf.
    pub fn answer_in_json(&self) {
        self.shared.faults.send_modify(|faults| faults.is_json_only = true);
    }

    /// Ends the open watches on a resource with 410 Gone. Events that were held back are lost.
    pub fn expire_watches(&self, resource: &str) {
        // Fails only when no watch is open.
        self.shared.expiries.send(resource.to_owned()).ok();
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.set_link(Link::Down);
        // A hook may hold on to the cluster's handles.
        self.on_request(|_| Action::DropRequest);
    }
}

impl Shared {
    async fn exchange(self: Arc<Self>, incoming: hyper::Request<Bytes>) -> io::Result<Response<Body>> {
        let request = Request {
            method: incoming.method().to_string(),
            path: incoming.uri().path().to_owned(),
            query: incoming.uri().query().unwrap_or_default().to_owned(),
            accepts_protobuf: accepts_protobuf(incoming.headers()),
            body: serde_json::from_slice(incoming.body()).unwrap_or_default(),
        };
        let watched = request.watched().map(str::to_owned);
        lock(&self.requests).push(request.clone());
        self.wait_for_link(None).await?;

        let hook = lock(&self.hook).clone();
        let callback = match spawn_blocking(move || hook(&request)).await? {
            Action::Forward => None,
            Action::ForwardThen(callback) => Some(callback),
            Action::DropRequest => return Err(io::ErrorKind::ConnectionAborted.into()),
            Action::Answer {
                code,
                body,
                retry_after,
            } => {
                let mut response = respond(
                    code,
                    if body.starts_with('{') {
                        "application/json"
                    } else {
                        "text/plain"
                    },
                    body,
                );
                response
                    .headers_mut()
                    .extend(retry_after.map(|seconds| (hyper::header::RETRY_AFTER, seconds.into())));
                return Ok(response);
            }
        };

        let (mut head, body) = incoming.into_parts();
        head.headers.remove("host");
        if self.faults.borrow().is_json_only && accepts_protobuf(&head.headers) {
            head.headers.remove(hyper::header::ACCEPT);
        }
        let forwarded = self
            .api
            .anonymous(head.method, &head.uri.to_string())
            .headers(head.headers)
            .body(body);
        let upstream = forwarded.send().await.map_err(io::Error::other)?;
        let status = upstream.status();
        if let Some(callback) = callback
            && let Reply::Drop = spawn_blocking(move || callback(status.as_u16())).await?
        {
            return Err(io::ErrorKind::ConnectionAborted.into());
        }
        self.wait_for_link(None).await?;

        let mut headers = upstream.headers().clone();
        let rewrites = !self.faults.borrow().rewrites.is_empty();
        let mut response = Response::new(match watched {
            Some(resource) if status.is_success() => self.relay_watch(resource, upstream),
            _ if rewrites => {
                headers.remove(hyper::header::CONTENT_LENGTH);
                let body = self.rewritten(upstream.bytes().await.map_err(io::Error::other)?);
                reqwest::Body::from(body).map_err(io::Error::other).boxed_unsync()
            }
            _ => reqwest::Body::from(upstream).map_err(io::Error::other).boxed_unsync(),
        });
        (*response.status_mut(), *response.headers_mut()) = (status, headers);
        Ok(response)
    }

    /// Waits until traffic may pass, and fails if the link is down.
    async fn wait_for_link(&self, watched: Option<&str>) -> io::Result<()> {
        let open = |faults: &Faults| match faults.link {
            Link::Up => !watched.is_some_and(|resource| faults.stalled_watches.contains(resource)),
            Link::Down => true,
            Link::Silent => false,
        };
        let link = self
            .faults
            .subscribe()
            .wait_for(open)
            .await
            .map_err(io::Error::other)?
            .link;
        if link == Link::Down {
            Err(io::ErrorKind::ConnectionReset.into())
        } else {
            Ok(())
        }
    }

    fn rewritten(&self, body: Bytes) -> Bytes {
        self.faults.borrow().rewrites.iter().fold(body, |body, (from, to)| {
            let (mut rewritten, mut rest) = (Vec::new(), &body[..]);
            while let Some(start) = rest.windows(from.len()).position(|window| window == from) {
                rewritten.extend(rest[..start].iter().chain(to));
                rest = &rest[start + from.len()..];
            }
            rewritten.extend(rest);
            rewritten.into()
        })
    }

    fn relay_watch(self: Arc<Self>, resource: String, upstream: reqwest::Response) -> Body {
        let expiries = self.expiries.subscribe();
        let relay = Relay {
            shared: self,
            resource,
            encoding: Encoding::of(upstream.headers()),
            upstream,
            buffer: Vec::new(),
            has_ended: false,
        };
        let frames = stream::try_unfold(Some((relay, expiries)), async |state| {
            let Some((mut relay, mut expiries)) = state else {
                return Ok(None);
            };
            let resource = relay.resource.clone();
            let expired = async { while expiries.recv().await.ok().as_ref() != Some(&resource) {} };
            tokio::select! {
                biased;
                () = expired => {
                    let event = relay.encoding.error_event(410, "Expired", "too old resource version");
                    Ok(Some((Frame::data(event), None)))
                }
                events = relay.next_events() => events.map(|events| Some((Frame::data(events?), Some((relay, expiries))))),
            }
        });
        StreamBody::new(frames).boxed_unsync()
    }
}

struct Relay {
    shared: Arc<Shared>,
    resource: String,
    upstream: reqwest::Response,
    encoding: Encoding,
    buffer: Vec<u8>,
    has_ended: bool,
}

impl Relay {
    /// Whole events only, so that an event of our own can follow at any moment.
    async fn next_events(&mut self) -> io::Result<Option<Bytes>> {
        while !self.has_ended
            && let Some(chunk) = self.upstream.chunk().await.map_err(io::Error::other)?
        {
            self.buffer.extend_from_slice(&chunk);
            let end = self.encoding.whole_events(&self.buffer);
            if end > 0 {
                self.shared.wait_for_link(Some(&self.resource)).await?;
                self.has_ended =
                    (self.shared.faults).send_if_modified(|faults| faults.truncated_watches.remove(&self.resource));
                let end = if self.has_ended { end - 9 } else { end };
                return Ok(Some(self.shared.rewritten(self.buffer.drain(..end).collect())));
            }
        }
        Ok(None)
    }
}

fn accepts_protobuf(headers: &hyper::HeaderMap) -> bool {
    let accepted = headers.get(hyper::header::ACCEPT).and_then(|value| value.to_str().ok());
    accepted.is_some_and(|media_types| media_types.contains("protobuf"))
}

fn failure(code: u16, reason: &str, message: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "reason": reason, "message": message})
}
