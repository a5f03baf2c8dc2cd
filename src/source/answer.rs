//! A read from the API server, with content negotiation. kube's own requests assume that every answer is JSON.

use std::io;

use futures::{Stream, TryStreamExt};
use http_body_util::BodyExt;
use hyper::{
    Request,
    body::Bytes,
    header::{ACCEPT, CONTENT_TYPE, HeaderValue},
};
use kube::{Client, client::Body, core::Status};
use tokio_util::task::AbortOnDropHandle;

use super::error::Failure;
use crate::cluster::wire::{self, DecodeError, Encoded, protobuf};

const PROTOBUF: &str = "application/vnd.kubernetes.protobuf";
/// Small enough to stay in the processor's cache until it is decoded.
const BATCH_BYTES: usize = 256 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Json,
    Protobuf,
}

impl Encoding {
    fn accept_header(self) -> HeaderValue {
        HeaderValue::from_static(match self {
            Self::Json => "application/json",
            Self::Protobuf => "application/vnd.kubernetes.protobuf, application/json",
        })
    }
}

/// A successful answer, whose body is still to be read.
pub struct Answer {
    /// The one that the server chose.
    pub encoding: Encoding,
    body: Body,
}

impl Answer {
    pub async fn to(mut request: Request<Vec<u8>>, client: &Client, preferred: Encoding) -> Result<Self, Failure> {
        request.headers_mut().insert(ACCEPT, preferred.accept_header());
        let (head, body) = client.send(request.map(Body::from)).await?.into_parts();
        let encoding = match head.headers.get(CONTENT_TYPE) {
            Some(media_type) if media_type.as_bytes().starts_with(PROTOBUF.as_bytes()) => Encoding::Protobuf,
            _ => Encoding::Json,
        };
        if !head.status.is_client_error() && !head.status.is_server_error() {
            return Ok(Self { encoding, body });
        }
        let body = body.collect_bytes().await?;
        let text = wire::as_text(&body);
        let status = match encoding {
            Encoding::Json => status_of(Encoded::Json(&text)).ok(),
            Encoding::Protobuf => (protobuf::unwrap(&body).ok()).and_then(|own| status_of(Encoded::Protobuf(own)).ok()),
        };
        // A proxy refuses in words of its own.
        let status = status.unwrap_or_else(|| Status::failure(text.trim(), "").boxed());
        Err(Failure::Refused(status.with_code(head.status.as_u16()).boxed()))
    }

    pub fn into_chunks(self) -> impl Stream<Item = io::Result<Bytes>> + Unpin {
        self.body.into_data_stream().map_err(io::Error::other)
    }

    /// Adds the next part of the body to `received`. The answer comes back unless that was the last part.
    ///
    /// The API server sends a list in pieces of a few kilobytes. A task gathers them, since tokio would poll for I/O
    /// after each piece that it hands to a command's main future.
    pub async fn read_batch(mut self, mut received: Vec<u8>) -> Result<(Option<Self>, Vec<u8>), Failure> {
        let gathering = tokio::spawn(async move {
            let full = received.len() + BATCH_BYTES;
            while received.len() < full {
                let Some(frame) = self.body.frame().await else {
                    return io::Result::Ok((None, received));
                };
                received.extend_from_slice(frame.map_err(io::Error::other)?.data_ref().map_or(&[], |data| data));
            }
            Ok((Some(self), received))
        });
        Ok(AbortOnDropHandle::new(gathering).await??)
    }

    pub async fn into_bytes(self) -> Result<Vec<u8>, Failure> {
        let (mut unfinished, mut received) = (Some(self), Vec::new());
        while let Some(answer) = unfinished {
            (unfinished, received) = answer.read_batch(received).await?;
        }
        Ok(received)
    }
}

pub fn status_of(object: Encoded<'_>) -> Result<Box<Status>, DecodeError> {
    Ok(match object {
        Encoded::Json(json) => serde_json::from_str(json)?,
        Encoded::Protobuf(message) => {
            let protobuf::Status { message, reason, code } = protobuf::decode(message)?;
            (Status::failure(&message, &reason).with_code(code.try_into().unwrap_or(u16::MAX))).boxed()
        }
    })
}
