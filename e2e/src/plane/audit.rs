//! The API server's own record of what service accounts asked of it.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::Json;

/// One answered request by a service account, which in these clusters means by reseat.
#[derive(Clone, Debug)]
pub struct AuditEntry {
    /// As RBAC names it: `create`, `list`, `patch`...
    pub verb: String,
    /// With its subresource, as in `pods/eviction`.
    pub resource: String,
    /// `namespace/name`; either part may be empty.
    pub object: String,
    pub code: u64,
}

pub(super) fn policy() -> Value {
    json!({
        "apiVersion": "audit.k8s.io/v1",
        "kind": "Policy",
        "omitStages": ["RequestReceived"],
        "rules": [{"level": "Metadata", "userGroups": ["system:serviceaccounts"]}],
    })
}

pub(super) fn read(log: &Path) -> Vec<AuditEntry> {
    let entry = |event: Value| {
        let target = &event["objectRef"];
        let resource = format!(
            "{}/{}",
            target["resource"].text_or_empty(),
            target["subresource"].text_or_empty()
        );
        AuditEntry {
            verb: event["verb"].text().to_owned(),
            resource: resource.trim_end_matches('/').to_owned(),
            object: format!(
                "{}/{}",
                target["namespace"].text_or_empty(),
                target["name"].text_or_empty()
            ),
            code: event["responseStatus"]["code"].count(),
        }
    };
    // The last line may be half written.
    let text = fs::read_to_string(log).unwrap_or_default();
    text.lines()
        .filter_map(|line| serde_json::from_str(line).ok())
        .map(entry)
        .collect()
}
