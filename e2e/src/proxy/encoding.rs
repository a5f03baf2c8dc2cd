//! What the proxy must know of a watch's encoding to cut it into events and to add one of its own.

use buffa::types::{put_bytes_field, put_int32_field, put_string_field};
use bytes::Bytes;
use hyper::header::{CONTENT_TYPE, HeaderMap};
use serde_json::json;

use super::failure;

#[derive(Clone, Copy)]
pub enum Encoding {
    Json,
    Protobuf,
}

impl Encoding {
    pub fn of(headers: &HeaderMap) -> Self {
        match headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()) {
            Some(media_type) if media_type.contains("protobuf") => Self::Protobuf,
            _ => Self::Json,
        }
    }

    /// How many bytes at the start of `stream` are whole events.
    pub fn whole_events(self, stream: &[u8]) -> usize {
        match self {
            Self::Json => stream
                .iter()
                .rposition(|&byte| byte == b'\n')
                .map_or(0, |last| last + 1),
            Self::Protobuf => {
                let mut rest = stream;
                while let Some((length, after)) = rest.split_first_chunk()
                    && let Some(next) = after.get(u32::from_be_bytes(*length) as usize..)
                {
                    rest = next;
                }
                stream.len() - rest.len()
            }
        }
    }

    pub fn error_event(self, code: u16, reason: &str, message: &str) -> Bytes {
        if let Self::Json = self {
            return format!(
                "{}\n",
                json!({"type": "ERROR", "object": failure(code, reason, message)})
            )
            .into();
        }
        let (mut status, mut envelope, mut extension, mut event) =
            (Vec::new(), b"k8s\0".to_vec(), Vec::new(), Vec::new());
        put_string_field(3, message, &mut status);
        put_string_field(4, reason, &mut status);
        put_int32_field(6, code.into(), &mut status);
        put_bytes_field(2, &status, &mut envelope);
        put_bytes_field(1, &envelope, &mut extension);
        put_string_field(1, "ERROR", &mut event);
        put_bytes_field(2, &extension, &mut event);
        [&(event.len() as u32).to_be_bytes()[..], &event].concat().into()
    }
}
