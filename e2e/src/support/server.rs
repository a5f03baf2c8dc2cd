//! A small HTTP server on loopback.

use std::io;
use std::sync::Arc;

use bytes::Bytes;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

use super::{Pki, runtime};

pub type Body = UnsyncBoxBody<Bytes, io::Error>;

pub fn respond(code: u16, content_type: &str, body: String) -> Response<Body> {
    let body = Full::new(Bytes::from(body)).map_err(io::Error::other).boxed_unsync();
    Response::builder()
        .status(code)
        .header("content-type", content_type)
        .body(body)
        .expect("a valid status code")
}

/// Serves until it is dropped.
pub struct Server {
    pub port: u16,
    hang_up: Arc<Notify>,
    _task: AbortOnDropHandle<()>,
}

impl Server {
    /// Speaks TLS if given a certificate. An error from `handler` closes the connection without an answer.
    pub fn start<H, F>(tls: Option<&Pki>, handler: H) -> Self
    where
        H: Fn(Request<Bytes>) -> F + Clone + Send + Sync + 'static,
        F: Future<Output = io::Result<Response<Body>>> + Send + 'static,
    {
        let listener = runtime()
            .block_on(TcpListener::bind("127.0.0.1:0"))
            .expect("a free port");
        let port = listener.local_addr().expect("a bound socket").port();
        let acceptor = tls.map(|pki| pki.acceptor.clone());
        let hang_up = Arc::new(Notify::new());
        let told_to_hang_up = hang_up.clone();
        let task = runtime().spawn(async move {
            let mut connections = JoinSet::new();
            loop {
                tokio::select! {
                    biased;
                    () = told_to_hang_up.notified() => connections.abort_all(),
                    Some(_) = connections.join_next() => {}
                    Ok((socket, _)) = listener.accept() => {
                        socket.set_nodelay(true).ok();
                        let (acceptor, handler) = (acceptor.clone(), handler.clone());
                        connections.spawn(async move {
                            match acceptor {
                                Some(acceptor) => serve_connection(acceptor.accept(socket).await.ok()?, handler).await,
                                None => serve_connection(socket, handler).await,
                            }
                        });
                    }
                }
            }
        });
        Self {
            port,
            hang_up,
            _task: AbortOnDropHandle::new(task),
        }
    }

    /// Closes every open connection, and goes on accepting new ones.
    pub fn hang_up(&self) {
        self.hang_up.notify_one();
    }
}

async fn serve_connection<H, F>(socket: impl AsyncRead + AsyncWrite + Unpin, handler: H) -> Option<()>
where
    H: Fn(Request<Bytes>) -> F + Clone,
    F: Future<Output = io::Result<Response<Body>>>,
{
    let service = service_fn(move |request: Request<Incoming>| {
        let handler = handler.clone();
        async move {
            let (head, body) = request.into_parts();
            let body = body.collect().await.map_err(io::Error::other)?.to_bytes();
            handler(Request::from_parts(head, body)).await
        }
    });
    http1::Builder::new()
        .serve_connection(TokioIo::new(socket), service)
        .await
        .ok()
}
