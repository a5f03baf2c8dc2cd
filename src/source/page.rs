//! One page of a listing, in either encoding.

use std::fmt;

use serde::{
    Deserialize,
    de::{self, DeserializeOwned, Deserializer, IgnoredAny},
};
use serde_json::value::RawValue;

use super::answer::Encoding;
use crate::cluster::{
    Kind, Object,
    wire::{self, DecodeError, Decoded, Encoded, ForKind, Wire, protobuf},
};

#[derive(Clone, Copy)]
pub struct Page<'a> {
    pub encoding: Encoding,
    pub body: &'a [u8],
}

impl Page<'_> {
    pub fn objects(self, kind: Kind) -> Result<Vec<Object>, DecodeError> {
        kind.dispatch(self)
    }

    pub fn items<W: Wire, T>(self, convert: impl Fn(Decoded<W>) -> T) -> Result<Vec<T>, DecodeError> {
        match self.encoding {
            Encoding::Json => self.json_items(convert),
            Encoding::Protobuf => {
                let items = protobuf::List::decode(self.body)?.items.into_iter();
                (items.map(|item| wire::decode_one(Encoded::Protobuf(item)).map(&convert))).collect()
            }
        }
    }

    /// The items are decoded one by one only if the page as a whole fails.
    pub fn json_items<W: DeserializeOwned, T>(self, convert: impl Fn(Decoded<W>) -> T) -> Result<Vec<T>, DecodeError> {
        #[derive(Deserialize)]
        struct List<W> {
            items: Option<Vec<W>>,
        }

        let text = wire::as_text(self.body);
        if let Ok(list) = serde_json::from_str::<List<W>>(&text) {
            return Ok(list.items.into_iter().flatten().map(Ok).map(convert).collect());
        }
        let list: List<&RawValue> = serde_json::from_str(&text)?;
        let items = list.items.into_iter().flatten();
        items.map(|item| wire::decode_json(item.get()).map(&convert)).collect()
    }

    pub(super) fn metadata(self) -> Result<ListMetadata, DecodeError> {
        match self.encoding {
            Encoding::Json => Ok(ListMetadata::of_json(self.body)?),
            Encoding::Protobuf => {
                let list = protobuf::List::decode(self.body)?;
                Ok(ListMetadata {
                    resource_version: list.resource_version.into(),
                    next: Some(list.continue_token.into()),
                })
            }
        }
    }
}

impl ForKind for Page<'_> {
    type Output = Result<Vec<Object>, DecodeError>;

    fn run<W: Wire>(self, kind: Kind) -> Self::Output {
        self.items(|item: Decoded<W>| wire::into_object(item, kind))
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct ListMetadata {
    pub resource_version: String,
    #[serde(rename = "continue")]
    pub next: Option<String>,
}

impl ListMetadata {
    /// Reads no further than the page's metadata, which the API server writes before the items.
    fn of_json(body: &[u8]) -> serde_json::Result<Self> {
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
        // Stopping early makes the parser complain of the rest, which `json_items` reads.
        let stopped = serde_json::Deserializer::from_slice(body).deserialize_map(FindMetadata(&mut metadata));
        metadata.map_or_else(|| stopped.map(|()| Self::default()), Ok)
    }
}
