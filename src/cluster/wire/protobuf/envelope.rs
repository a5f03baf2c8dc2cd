//! The messages that carry objects: the envelope, a list, a watch event, and the `Status` of a refusal.

use serde::de::DeserializeOwned;

use super::{Cause, Field, Result, Value, fields::variant, message};
use crate::cluster::wire::{is_unset, or_default};

const PREFIX: &[u8] = b"k8s\0";

/// The message inside a `runtime.Unknown`, in which the API server wraps each answer and each object of a watch.
pub fn unwrap(envelope: &[u8]) -> Result<&[u8]> {
    let unknown = envelope.strip_prefix(PREFIX).ok_or(Cause::NoEnvelope)?;
    // A body that was cut off before this field must not pass for an empty list.
    let raw = Value::Bytes(unknown).field(2)?;
    raw.ok_or(buffa::DecodeError::UnexpectedEof)?.bytes()
}

/// One page of a list of any kind.
#[derive(Default)]
pub struct List<'a> {
    pub resource_version: Box<str>,
    pub continue_token: Box<str>,
    pub items: Vec<&'a [u8]>,
}

impl<'a> List<'a> {
    pub fn decode(envelope: &'a [u8]) -> Result<Self> {
        let mut list = Self::default();
        Value::Bytes(unwrap(envelope)?).for_each_field(|number, value| match number {
            1 => value.for_each_field(|number, value| match number {
                2 => list.resource_version.merge(value),
                3 => list.continue_token.merge(value),
                _ => Ok(()),
            }),
            2 => value.bytes().map(|item| list.items.push(item)),
            _ => Ok(()),
        })?;
        Ok(list)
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
