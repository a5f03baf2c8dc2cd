//! Objects as plain JSON, which is all that a user of the API sees.

use serde_json::Value;

/// Parses one YAML document. It may be indented as a whole, as in a string literal.
#[track_caller]
pub fn yaml(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap_or_else(|error| panic!("bad YAML: {error}\n{text}"))
}

/// Applies a JSON merge patch: maps merge, null removes, anything else replaces.
pub fn merge(target: &mut Value, patch: Value) {
    match (target, patch) {
        (Value::Object(fields), Value::Object(changes)) => {
            for (key, change) in changes {
                if change.is_null() {
                    fields.remove(&key);
                } else {
                    merge(fields.entry(key).or_insert(Value::Null), change);
                }
            }
        }
        (target, patch) => *target = patch,
    }
}

/// Typed readers. A field that is missing or has another type fails the test, so that a misspelt key cannot pass for 0.
///
/// The `_or_` variants are for fields that are omitted when they are empty, such as a node's `spec.taints`. They accept
/// a missing field, and still fail on another type.
pub trait Json {
    fn text(&self) -> &str;
    fn text_or_empty(&self) -> &str;
    fn items(&self) -> &[Value];
    fn items_or_empty(&self) -> &[Value];
    fn count(&self) -> u64;
    fn count_or_zero(&self) -> u64;
    /// `namespace/name`, or the name alone for a cluster-scoped object.
    fn name(&self) -> String;
    /// The status condition of this type, or null.
    fn condition(&self, kind: &str) -> &Value;
    /// A pod's node; empty until it is bound.
    fn node(&self) -> &str;
    /// `namespace/app` of a pod.
    fn workload(&self) -> String;
    fn is_terminating(&self) -> bool;
    /// Ready, and not terminating.
    fn is_ready(&self) -> bool;
}

#[track_caller]
fn expected<T>(read: Option<T>, what: &str, found: &Value) -> T {
    match read {
        Some(value) => value,
        None if found.is_null() => panic!("expected {what}, but the field is missing"),
        None => panic!("expected {what}, but found {:.300}", found.to_string()),
    }
}

impl Json for Value {
    #[track_caller]
    fn text(&self) -> &str {
        expected(self.as_str(), "a string", self)
    }

    #[track_caller]
    fn text_or_empty(&self) -> &str {
        if self.is_null() { "" } else { self.text() }
    }

    #[track_caller]
    fn items(&self) -> &[Value] {
        expected(self.as_array(), "a list", self).as_slice()
    }

    #[track_caller]
    fn items_or_empty(&self) -> &[Value] {
        if self.is_null() { &[] } else { self.items() }
    }

    #[track_caller]
    fn count(&self) -> u64 {
        expected(self.as_u64(), "a whole number", self)
    }

    #[track_caller]
    fn count_or_zero(&self) -> u64 {
        if self.is_null() { 0 } else { self.count() }
    }

    #[track_caller]
    fn name(&self) -> String {
        let name = self["metadata"]["name"].text();
        self["metadata"]["namespace"]
            .as_str()
            .map_or(name.to_owned(), |namespace| format!("{namespace}/{name}"))
    }

    fn condition(&self, kind: &str) -> &Value {
        self["status"]["conditions"]
            .items_or_empty()
            .iter()
            .find(|condition| condition["type"] == kind)
            .unwrap_or(&Value::Null)
    }

    fn node(&self) -> &str {
        self["spec"]["nodeName"].text_or_empty()
    }

    fn workload(&self) -> String {
        format!(
            "{}/{}",
            self["metadata"]["namespace"].text(),
            self["metadata"]["labels"]["app"].text_or_empty()
        )
    }

    fn is_terminating(&self) -> bool {
        !self["metadata"]["deletionTimestamp"].is_null()
    }

    fn is_ready(&self) -> bool {
        self.condition("Ready")["status"] == "True" && !self.is_terminating()
    }
}
