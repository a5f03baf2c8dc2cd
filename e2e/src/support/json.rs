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

/// Readers that treat an absent field as empty, as Kubernetes does.
pub trait Json {
    fn text(&self) -> &str;
    fn items(&self) -> &[Value];
    fn count(&self) -> u64;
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

impl Json for Value {
    fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    fn items(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }

    fn count(&self) -> u64 {
        self.as_u64().unwrap_or_default()
    }

    fn name(&self) -> String {
        let name = self["metadata"]["name"].text();
        self["metadata"]["namespace"]
            .as_str()
            .map_or(name.to_owned(), |namespace| format!("{namespace}/{name}"))
    }

    fn condition(&self, kind: &str) -> &Value {
        self["status"]["conditions"]
            .items()
            .iter()
            .find(|condition| condition["type"] == kind)
            .unwrap_or(&Value::Null)
    }

    fn node(&self) -> &str {
        self["spec"]["nodeName"].text()
    }

    fn workload(&self) -> String {
        format!(
            "{}/{}",
            self["metadata"]["namespace"].text(),
            self["metadata"]["labels"]["app"].text()
        )
    }

    fn is_terminating(&self) -> bool {
        !self["metadata"]["deletionTimestamp"].is_null()
    }

    fn is_ready(&self) -> bool {
        self.condition("Ready")["status"] == "True" && !self.is_terminating()
    }
}
