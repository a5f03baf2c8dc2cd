//! A JSON value of limited size. In memory a value takes up to a few hundred bytes, however short its text is.

use std::fmt;

use serde::{
    Deserialize, Deserializer,
    de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor},
};
use serde_json::{Map, Value};

use super::SnapshotCause;

/// etcd stores at most 1.5 MiB for an object, and a key or a value takes several bytes.
pub const MAX_OBJECT_VALUES: usize = 500_000;

/// A value that holds at most `LIMIT` keys and values.
pub struct LimitedValue<const LIMIT: usize>(pub Value);

pub type ObjectValue = LimitedValue<MAX_OBJECT_VALUES>;

impl<'de, const LIMIT: usize> Deserialize<'de> for LimitedValue<LIMIT> {
    fn deserialize<D: Deserializer<'de>>(parser: D) -> Result<Self, D::Error> {
        ValueReader(&mut ValueBudget::new(LIMIT)).deserialize(parser).map(Self)
    }
}

/// How many keys and values may be read, by one `ValueReader` or by several.
pub struct ValueBudget {
    limit: usize,
    used: usize,
}

impl ValueBudget {
    pub fn new(limit: usize) -> Self {
        Self { limit, used: 0 }
    }

    pub fn is_exceeded(&self) -> bool {
        self.used > self.limit
    }

    pub fn count_one<E: de::Error>(&mut self) -> Result<(), E> {
        self.used += 1;
        if self.is_exceeded() {
            return Err(E::custom(SnapshotCause::TooManyValues(self.limit)));
        }
        Ok(())
    }
}

pub struct ValueReader<'a>(pub &'a mut ValueBudget);

impl<'de> DeserializeSeed<'de> for ValueReader<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<Value, D::Error> {
        self.0.count_one::<D::Error>()?;
        parser.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for ValueReader<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any valid JSON value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(text.into())
    }

    fn visit_string<E>(self, text: String) -> Result<Value, E> {
        Ok(text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut array: A) -> Result<Value, A::Error> {
        // A vector would otherwise begin with room for four, and many arrays hold one.
        let mut items = Vec::with_capacity(1);
        while let Some(item) = array.next_element_seed(ValueReader(&mut *self.0))? {
            items.push(item);
        }
        Ok(Value::Array(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        let mut fields = Map::new();
        while let Some(key) = map.next_key::<String>()? {
            self.0.count_one::<A::Error>()?;
            fields.insert(key, map.next_value_seed(ValueReader(&mut *self.0))?);
        }
        Ok(Value::Object(fields))
    }
}
