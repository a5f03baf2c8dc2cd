//! Writes objects straight into etcd. Creating tens of thousands through the API server would take minutes.

use k8s_openapi::ByteString;
use serde_json::{Value, json};

use super::{Behaviour, collection_of};
use crate::support::{Json, Port, http_client, http_get, now, runtime, wait_until};

/// Marks the pods of a crowd.
pub(super) const LABEL: &str = "e2e.reseat.dev/crowd";
/// etcd takes at most 128 operations and 1.5 MiB in one transaction.
const BATCH: usize = 64;

/// One change to what the API server has stored.
pub enum Write {
    Put(Value),
    Delete(Value),
}

/// Gives a pod what the API server and a kubelet would have.
pub fn member((number, mut pod): (usize, Value)) -> Value {
    pod["metadata"]["uid"] = json!(format!("{number:08x}-0000-4000-8000-000000000000"));
    pod["metadata"]["creationTimestamp"] = json!(now(0));
    pod["metadata"]["labels"][LABEL] = json!("");
    pod["status"] = Behaviour::Healthy.status(&pod);
    pod
}

pub(super) fn store(etcd: &Port, writes: impl Iterator<Item = Write>) {
    let (url, client) = (format!("http://{}", etcd.address()), http_client(None));
    let mut operations = writes.map(operation).peekable();
    if operations.peek().is_some() {
        wait_until("etcd to be ready", || {
            http_get(&format!("{url}/health")).is_some_and(|(code, _)| code == 200)
        });
    }
    while operations.peek().is_some() {
        let transaction = json!({"success": operations.by_ref().take(BATCH).collect::<Value>()});
        let sent =
            runtime().block_on(async { client.post(format!("{url}/v3/kv/txn")).json(&transaction).send().await });
        sent.and_then(reqwest::Response::error_for_status)
            .expect("etcd takes the objects");
    }
}

fn operation(write: Write) -> Value {
    match write {
        Write::Put(object) => {
            json!({"requestPut": {"key": key(&object), "value": ByteString(object.to_string().into_bytes())}})
        }
        Write::Delete(object) => json!({"requestDeleteRange": {"key": key(&object)}}),
    }
}

fn key(object: &Value) -> ByteString {
    let collection = collection_of(object);
    let folder = match collection.rsplit('/').next().unwrap_or_default() {
        "nodes" => "minions",
        plural => plural,
    };
    let group = if collection.starts_with("/apis/reseat.dev/") {
        "reseat.dev/"
    } else {
        ""
    };
    ByteString(format!("/registry/{group}{folder}/{}", object.name()).into_bytes())
}
