//! Reads the wire types from the API server's protobuf encoding.
//!
//! `buffa` reads the tags, numbers and lengths. The values go straight into the types that JSON fills, so there is one
//! declaration of each field and one conversion to the model. Fields that are not declared are skipped unread.

mod envelope;
mod error;
mod fields;
#[cfg(test)]
mod tests;

use buffa::{
    encoding::{Tag, WireType, decode_varint, skip_field},
    types::borrow_bytes,
};
pub use envelope::{ListReader, Status, WatchEvent, unwrap};
pub use error::{Cause, Error};
pub use fields::Field;

pub type Result<T> = std::result::Result<T, Error>;

/// `wire!` for structs that are also read from protobuf. Each field has its number from its group's `generated.proto`,
/// so a field cannot be added to one encoding alone.
///
/// `+ inline N { .. }` holds the fields of an embedded Go struct: JSON has them beside the others, protobuf in field N.
macro_rules! message {
    ($(
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident {
            $($(#[$field_attribute:meta])* $field_visibility:vis $field:ident: $type:ty = $number:literal,)*
        } $(+ inline $embedded:literal {
            $($inline_visibility:vis $inline_field:ident: $inline_type:ty = $inline_number:literal,)+
        })?
    )+) => {$(
        $crate::cluster::wire::wire! {
            $(#[$attribute])*
            $visibility struct $name {
                $($(#[$field_attribute])* $field_visibility $field: $type,)*
                $($($inline_visibility $inline_field: $inline_type,)+)?
            }
        }

        const _: () = {
            use $crate::cluster::wire::protobuf::{Field, Result, Value};

            impl Field for $name {
                fn merge(&mut self, message: Value<'_>) -> Result<()> {
                    message.for_each_field(|number, value| match (number, value) {
                        $(($number, value) => self.$field.merge(value).map_err(|error| error.within(stringify!($field))),)*
                        $(($embedded, embedded) => embedded.for_each_field(|number, value| match number {
                            $($inline_number => {
                                self.$inline_field.merge(value).map_err(|error| error.within(stringify!($inline_field)))
                            })+
                            _ => Ok(()),
                        }),)?
                        _ => Ok(()),
                    })
                }

                #[cfg(test)]
                fn visit_fields(&self, _visit: &mut dyn FnMut(&'static str, bool)) {
                    $(self.$field.visit_as(concat!(stringify!($name), ".", stringify!($field)), _visit);)*
                    $($(self.$inline_field.visit_as(concat!(stringify!($name), ".", stringify!($inline_field)), _visit);)+)?
                }
            }
        };
    )+};
}
pub(in crate::cluster) use message;

pub fn decode<M: Field>(message: &[u8]) -> Result<M> {
    M::decode(Value::Bytes(message))
}

/// One field's value, before its declared type is applied.
#[derive(Clone, Copy)]
pub enum Value<'a> {
    Varint(u64),
    /// A string or a message.
    Bytes(&'a [u8]),
    /// A wire type that no declared field has.
    Other,
}

impl<'a> Value<'a> {
    fn varint(self) -> Result<u64> {
        match self {
            Self::Varint(number) => Ok(number),
            _ => Err(Cause::WrongType("a number").into()),
        }
    }

    fn bytes(self) -> Result<&'a [u8]> {
        match self {
            Self::Bytes(bytes) => Ok(bytes),
            _ => Err(Cause::WrongType("a string or a message").into()),
        }
    }

    /// A Go string may hold invalid UTF-8, which the API server replaces only in JSON.
    #[inline]
    fn text(self) -> Result<std::borrow::Cow<'a, str>> {
        self.bytes().map(super::as_text)
    }

    /// Takes one field from the start of `rest`, and gives its number and its value.
    #[inline(always)]
    fn read_field(rest: &mut &'a [u8]) -> std::result::Result<(u32, Self), buffa::DecodeError> {
        let tag = Tag::decode(rest)?;
        let value = match tag.wire_type() {
            WireType::LengthDelimited => Self::Bytes(borrow_bytes(rest)?),
            WireType::Varint => Self::Varint(decode_varint(rest)?),
            _ => skip_field(tag, rest).map(|()| Self::Other)?,
        };
        Ok((tag.field_number(), value))
    }

    /// Calls `take` with the number and the value of each field of this message.
    #[inline]
    pub fn for_each_field(self, mut take: impl FnMut(u32, Self) -> Result<()>) -> Result<()> {
        let mut rest = self.bytes()?;
        while !rest.is_empty() {
            let (number, value) = Self::read_field(&mut rest)?;
            take(number, value)?;
        }
        Ok(())
    }

    /// One field of this message.
    pub fn field(self, wanted: u32) -> Result<Option<Self>> {
        let mut found = None;
        self.for_each_field(|number, value| {
            if number == wanted {
                found = Some(value);
            }
            Ok(())
        })?;
        Ok(found)
    }

    /// Fields 1 and 2 of this message, such as a map entry's key and value. One that is missing is empty.
    #[inline]
    fn pair(self) -> Result<(Self, Self)> {
        let mut pair = (Self::Bytes(&[]), Self::Bytes(&[]));
        self.for_each_field(|number, value| {
            match number {
                1 => pair.0 = value,
                2 => pair.1 = value,
                _ => {}
            }
            Ok(())
        })?;
        Ok(pair)
    }
}
