//! Reads a list's items within the limit on one object, in either format.

use serde::de::{self, SeqAccess};
use serde_json::value::RawValue;
use serde_saphyr::Spanned;

use super::{
    item::{ItemFormat, Json, JsonItem, ValueItem, Yaml},
    limited_value::{MAX_OBJECT_VALUES, ObjectValue},
    yaml_limits,
};
use crate::cluster::wire::without_position;

pub trait LimitedFormat: ItemFormat {
    /// An item that waits for the list's kind. Any number may wait, so it takes little more memory than its text.
    type Waiting;

    fn next_item<'de, A: SeqAccess<'de>>(self, items: &mut A) -> Result<Option<Self::Item>, A::Error>;
    fn put_aside(item: Self::Item) -> Self::Waiting;
    fn take_up(waiting: Self::Waiting) -> serde_json::Result<Self::Item>;
}

impl LimitedFormat for Json<'_> {
    type Waiting = JsonItem;

    fn next_item<'de, A: SeqAccess<'de>>(self, items: &mut A) -> Result<Option<JsonItem>, A::Error> {
        let Some(json) = items.next_element::<Box<RawValue>>()? else {
            return Ok(None);
        };
        // A value takes two bytes or more, so a shorter item is within the limit.
        if json.get().len() >= 2 * MAX_OBJECT_VALUES
            && let Err(error) = serde_json::from_str::<ObjectValue>(json.get())
        {
            return Err(de::Error::custom(without_position(&error)));
        }
        Ok(Some(self.item(json)))
    }

    fn put_aside(item: JsonItem) -> JsonItem {
        item
    }

    fn take_up(waiting: JsonItem) -> serde_json::Result<JsonItem> {
        Ok(waiting)
    }
}

impl LimitedFormat for Yaml {
    /// The item as JSON, and its line.
    type Waiting = (Box<str>, Option<usize>);

    fn next_item<'de, A: SeqAccess<'de>>(self, items: &mut A) -> Result<Option<ValueItem>, A::Error> {
        let next = items.next_element::<Spanned<ObjectValue>>()?;
        yaml_limits::begin_object();
        Ok(next.map(|own| self.item(Spanned::new(own.value.0, own.referenced, own.defined))))
    }

    fn put_aside(item: ValueItem) -> Self::Waiting {
        (item.value.to_string().into(), item.line)
    }

    fn take_up((json, line): Self::Waiting) -> serde_json::Result<ValueItem> {
        serde_json::from_str(&json).map(|value| ValueItem { value, line })
    }
}
