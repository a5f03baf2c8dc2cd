//! The messages that carry objects: the envelope, a list, a watch event, and the `Status` of a refusal.

use buffa::{
    DecodeError,
    encoding::{Tag, decode_varint, skip_field},
};
use serde::de::DeserializeOwned;

use super::{Cause, Field, Result, Value, fields::variant, message};
use crate::cluster::wire::{is_unset, or_default};

const PREFIX: &[u8] = b"k8s\0";
/// The field of the envelope that holds the message.
const RAW: u32 = 2;

/// The message inside a `runtime.Unknown`, in which the API server wraps each answer and each object of a watch.
pub fn unwrap(envelope: &[u8]) -> Result<&[u8]> {
    let unknown = envelope.strip_prefix(PREFIX).ok_or(Cause::NoEnvelope)?;
    let raw = Value::Bytes(unknown).field(RAW)?;
    raw.ok_or(DecodeError::UnexpectedEof)?.bytes()
}

/// Reads one page of a list of any kind while it arrives, so that the page is never held whole.
#[derive(Default)]
pub struct ListReader {
    pub resource_version: Box<str>,
    pub continue_token: Box<str>,
    position: Position,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Position {
    #[default]
    Prefix,
    Envelope,
    /// With the number of the list's bytes that are still to come.
    List(u64),
}

impl ListReader {
    /// Takes the whole fields from the start of `received`, and gives those that are items.
    pub fn take<'a>(&mut self, received: &mut &'a [u8]) -> Result<Vec<&'a [u8]>> {
        let mut items = Vec::new();
        while self.position != Position::List(0) {
            let mut rest = *received;
            let field = match self.advance(&mut rest) {
                Err(Cause::Malformed(DecodeError::UnexpectedEof)) => break,
                other => other?,
            };
            *received = rest;
            match field {
                Some((1, metadata)) => metadata.for_each_field(|number, value| match number {
                    2 => self.resource_version.merge(value),
                    3 => self.continue_token.merge(value),
                    _ => Ok(()),
                })?,
                Some((2, item)) => items.push(item.bytes()?),
                _ => {}
            }
        }
        Ok(items)
    }

    /// Call it at the end of the answer. One that was cut off must not pass for a shorter list.
    pub fn finish(&self) -> Result<()> {
        match self.position {
            Position::List(0) => Ok(()),
            _ => Err(DecodeError::UnexpectedEof.into()),
        }
    }

    /// Reads the next piece, and gives it if it is a field of the list. The position changes only if it is whole.
    fn advance<'a>(&mut self, rest: &mut &'a [u8]) -> std::result::Result<Option<(u32, Value<'a>)>, Cause> {
        match self.position {
            Position::Prefix => match rest.split_off(..PREFIX.len()).ok_or(DecodeError::UnexpectedEof)? {
                PREFIX => self.position = Position::Envelope,
                _ => return Err(Cause::NoEnvelope),
            },
            Position::Envelope => match Tag::decode(rest)? {
                tag if tag.field_number() == RAW => self.position = Position::List(decode_varint(rest)?),
                tag => skip_field(tag, rest)?,
            },
            Position::List(left) => {
                let (before, field) = (rest.len(), Value::read_field(rest)?);
                let left = left.checked_sub((before - rest.len()) as u64);
                self.position = Position::List(left.ok_or(DecodeError::MessageTooLarge)?);
                return Ok(Some(field));
            }
        }
        Ok(None)
    }
}

pub struct WatchEvent<'a, T> {
    pub change: T,
    pub object: &'a [u8],
}

impl<'a, T: DeserializeOwned> WatchEvent<'a, T> {
    /// The frame itself has no envelope, but the object in its `RawExtension` has.
    pub fn decode(frame: &'a [u8]) -> Result<Self> {
        let (change, extension) = Value::Bytes(frame).pair()?;
        Ok(Self {
            change: variant(change)?,
            object: unwrap(extension.pair()?.0.bytes()?)?,
        })
    }
}

message! {
    pub struct Status {
        pub message: Box<str> = 3,
        pub reason: Box<str> = 4,
        pub code: u32 = 6,
    }
}
