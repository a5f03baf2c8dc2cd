//! A fleet as the planner's model, with no API server.

#![allow(dead_code, reason = "only some benchmarks link the planner")]

use reseat::bench::Model;
use reseat_e2e::{Json, json};

use super::Fleet;

pub const PAGE_SIZE: usize = 500;

/// Each page's kind and body.
pub fn pages(fleet: Fleet) -> impl Iterator<Item = (String, Vec<u8>)> {
    let mut objects = fleet.objects().peekable();
    std::iter::from_fn(move || {
        let kind = objects.peek()?["kind"].text().to_owned();
        let items = std::iter::from_fn(|| objects.next_if(|object| object["kind"] == kind)).take(PAGE_SIZE);
        let mut page = json!({});
        page["items"] = items.collect();
        Some((kind, page.to_string().into_bytes()))
    })
}

pub fn model(fleet: Fleet) -> Model {
    let mut model = Model::default();
    pages(fleet).for_each(|(kind, page)| model.read(&kind, &page).expect("a page"));
    model
}

/// The manifest of a policy with these fields in its spec.
pub fn policy(fields: &str) -> String {
    format!(
        "{{apiVersion: reseat.dev/v1alpha1, kind: ClusterDeschedulingPolicy, metadata: {{name: benchmark}}, spec: {{{fields}}}}}"
    )
}
