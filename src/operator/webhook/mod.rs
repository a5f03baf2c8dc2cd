//! Serves both webhooks: the one that gates a move's replacement until it is nominated, and the one that holds other
//! tools' evictions. They have a thread of their own, so that no run delays an answer.

mod answer;
mod certificate;
mod eviction;
mod forward;
mod nomination;
mod review;

use std::{collections::VecDeque, convert::Infallible, io, net::SocketAddr, sync::Arc, thread, time::Duration};

pub use certificate::CertificateError;
use chrono::Utc;
use http_body_util::{BodyExt, Full};
use hyper::{
    Request, Response,
    body::{Bytes, Incoming},
    header::{CONTENT_TYPE, HeaderValue},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::{
    net::{TcpListener, TcpStream},
    runtime,
    sync::{Semaphore, SemaphorePermit, watch},
    time::{sleep, timeout},
};
use tokio_rustls::TlsAcceptor;
use tokio_util::task::AbortOnDropHandle;

use self::{
    answer::{Answerer, encode},
    certificate::Certificates,
    forward::{FORWARDED_HEADER, Forwarder},
};
use super::{
    Operator,
    lease::{Registration, Replica},
};
use crate::engine::{WebhookAddress, WebhookEndpoint, tls_provider};

/// The API server takes objects of up to 3 MiB.
const MAX_BODY_BYTES: usize = 4 << 20;
/// Anyone who can reach the port can connect, so these bound the memory that they can take. The oldest connection makes
/// way for a new one, and only a large body has to wait its turn, so holding on to either keeps no ordinary review out.
const MAX_CONNECTIONS: usize = 256;
const LARGE_BODY_BYTES: usize = 128 << 10;
const MAX_LARGE_BODIES: usize = 8;
/// For a handshake or a request. The API server has given up by then.
const TIME_LIMIT: Duration = Duration::from_secs(3);
/// Longer than the API server keeps an idle connection, so that none is closed just as it is used.
const IDLE_LIMIT: Duration = Duration::from_secs(120);

pub struct WebhookOptions {
    pub listener: TcpListener,
    pub address: WebhookAddress,
    /// Where other replicas reach the listener, if that is known.
    pub peer_address: Option<SocketAddr>,
}

pub struct Webhook {
    options: WebhookOptions,
    certificates: Certificates,
    /// Used if no other replica has chosen one.
    token: String,
}

struct Server {
    certificates: Certificates,
    answerer: Answerer,
    large_bodies: Semaphore,
}

impl Webhook {
    /// `namespace` is the operator's.
    pub fn new(options: WebhookOptions, namespace: &str) -> Result<Self, CertificateError> {
        let host = match &options.address {
            WebhookAddress::Url(url) => {
                let url = url.parse::<hyper::Uri>().unwrap_or_default();
                url.host().unwrap_or_default().trim_matches(['[', ']']).to_owned()
            }
            WebhookAddress::Service { name, .. } => format!("{name}.{namespace}.svc"),
        };
        let mut token = [0; 16];
        tls_provider()
            .secure_random
            .fill(&mut token)
            .map_err(rustls::Error::from)?;
        Ok(Self {
            certificates: Certificates::new(host, Utc::now())?,
            token: format!("{:032x}", u128::from_be_bytes(token)),
            options,
        })
    }

    /// Serves until the process ends. Returns what the other replicas need to know of it.
    pub(super) fn start(self, operator: Arc<Operator>) -> io::Result<Registration> {
        let Self {
            options,
            certificates,
            token,
        } = self;
        let own = Replica {
            identity: operator.options.identity.clone(),
            address: options.address,
            peer_address: options.peer_address,
            authority: certificates.authority_pem(),
            seen_at: Utc::now(),
            is_leaving: false,
        };
        let (endpoint, known_endpoint) = watch::channel(WebhookEndpoint {
            own: own.address.clone(),
            others: Vec::new(),
            authorities: own.authority.clone(),
            token,
        });
        let peers = operator.peers.clone();
        let server = Arc::new(Server {
            certificates,
            answerer: Answerer {
                operator,
                endpoint: known_endpoint,
                forwarder: Forwarder::default(),
            },
            large_bodies: Semaphore::new(MAX_LARGE_BODIES),
        });
        let runtime = runtime::Builder::new_current_thread()
            .max_blocking_threads(2)
            .enable_all()
            .build()?;
        let listener = {
            let _entered = runtime.enter();
            TcpListener::from_std(options.listener.into_std()?)?
        };
        thread::Builder::new()
            .name("webhook".into())
            .spawn(move || runtime.block_on(server.serve(listener)))?;
        Ok(Registration { own, endpoint, peers })
    }
}

impl Server {
    async fn serve(self: Arc<Self>, listener: TcpListener) -> Infallible {
        let mut connections = VecDeque::<AbortOnDropHandle<()>>::new();
        loop {
            let Ok((stream, _)) = listener.accept().await else {
                // Most likely the process is out of file descriptors for now.
                sleep(Duration::from_millis(100)).await;
                continue;
            };
            let server = self.clone();
            connections.retain(|connection| !connection.is_finished());
            if connections.len() >= MAX_CONNECTIONS {
                connections.pop_front();
            }
            connections.push_back(AbortOnDropHandle::new(tokio::spawn(async move {
                if let Err(error) = server.connection(stream).await {
                    tracing::debug!(%error, "a connection to the webhook failed");
                }
            })));
        }
    }

    async fn connection(&self, stream: TcpStream) -> io::Result<()> {
        stream.set_nodelay(true)?;
        let config = self.certificates.server_config(Utc::now()).map_err(io::Error::other)?;
        let stream = timeout(TIME_LIMIT, TlsAcceptor::from(config).accept(stream)).await??;
        let service = service_fn(async |request| Ok::<_, Infallible>(self.respond(request).await));
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new())
            .header_read_timeout(IDLE_LIMIT)
            .max_buf_size(64 << 10);
        http.serve_connection(TokioIo::new(stream), service)
            .await
            .map_err(io::Error::other)
    }

    async fn respond(&self, request: Request<Incoming>) -> Response<Full<Bytes>> {
        let (head, body) = request.into_parts();
        let review = async {
            let (body, _permit) = read(body, &self.large_bodies).await.unwrap_or_default();
            let is_forwarded = head.headers.contains_key(FORWARDED_HEADER);
            self.answerer.answer(head.uri.path(), body.into(), is_forwarded).await
        };
        let answer = (timeout(TIME_LIMIT, review).await).unwrap_or_else(|_| encode(review::admit_undecoded(&[])));
        let mut response = Response::new(Full::from(answer));
        response
            .headers_mut()
            .insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        response
    }
}

/// None if the body is too large. It is read to its end all the same, or the client would not get the answer.
async fn read(mut body: Incoming, large_bodies: &Semaphore) -> Option<(Vec<u8>, Option<SemaphorePermit<'_>>)> {
    let (mut kept, mut permit) = (Some(Vec::new()), None);
    while let Some(frame) = body.frame().await {
        let data = frame.ok()?.into_data().unwrap_or_default();
        kept = kept.filter(|kept| kept.len() + data.len() <= MAX_BODY_BYTES);
        if permit.is_none() && kept.as_ref().is_some_and(|kept| kept.len() > LARGE_BODY_BYTES) {
            permit = large_bodies.acquire().await.ok();
        }
        kept.iter_mut().for_each(|kept| kept.extend_from_slice(&data));
    }
    Some((kept?, permit))
}
