//! `reseat reference`, whose output is docs/reference.md.

use std::fmt::Display;

use serde_json::Value;
use strum::{EnumMessage, IntoEnumIterator};

use crate::{
    api::{self, API_VERSION, AdmitReason, ProblemReason, RollbackReason, SkipReason},
    cli::{error::Error, output},
    report::Reason,
};

const TABLE_HEAD: &str = "| Field | Type | Meaning |\n|---|---|---|\n";

/// The journal's fields are no part of the interface, so its one row links to the page for developers.
const JOURNAL_PAGE: &str = "docs/executor.md";
const JOURNAL_LINK: &str = "[The executor](executor.md#the-journal)";

/// Print the reference of the four kinds as Markdown
#[derive(clap::Args)]
#[command(hide = true)]
pub struct Args {}

pub fn run(_: Args) -> Result<(), Error> {
    output::print(page())
}

fn page() -> String {
    let crds = api::crds();
    let mut page = format!(
        "# Reference\n\n<!-- Written by `make reference` from the types in src/api. -->\n\n\
         The four kinds of `{API_VERSION}`. `kubectl explain` prints the same text. \
         The namespaced kinds lack what is marked \"Cluster kinds only\".\n\n\
         | Kind | Short name | Scope | Meaning |\n|---|---|---|---|\n"
    );
    for crd in &crds {
        let (names, about) = (&crd["spec"]["names"], cell(&schema(crd)["description"]));
        let [kind, short, scope] = [&names["kind"], &names["shortNames"][0], &crd["spec"]["scope"]].map(cell);
        page += &format!("| {kind} | `{short}` | {scope} | {about} |\n");
    }
    let fields = |kind: &str| {
        crds.iter()
            .find(|crd| crd["spec"]["names"]["kind"] == kind)
            .map_or(&Value::Null, |crd| &schema(crd)["properties"])
    };
    let (policy, run) = (fields("ClusterDeschedulingPolicy"), fields("ClusterDeschedulingRun"));
    let entry = &policy["spec"]["properties"]["strategies"]["items"];
    let shared = ["name", "scope", "protect", "placement"];
    let strategies = || properties(entry).filter(|(name, _)| !shared.contains(&name.as_str()));

    page += &format!("\n## Policy spec\n\n{}", table(&policy["spec"], &["strategies"]));
    page += "\n## Strategies\n\nAn entry of `strategies` has one of the keys below, and may add these. \
             Its `scope`, `protect` and `placement` have the fields of the policy's.\n\n";
    page += TABLE_HEAD;
    page.extend(
        properties(entry)
            .filter(|(name, _)| shared.contains(&name.as_str()))
            .map(|(name, field)| row(name, field, false)),
    );
    for (name, strategy) in strategies() {
        page += &format!(
            "\n### {name}\n\n{}\n\n{}",
            cell(&strategy["description"]),
            table(strategy, &[])
        );
    }
    page += &format!("\n## Policy status\n\n{}", table(&policy["status"], &["conditions"]));
    page += &format!("\n## Run spec\n\n{}", table(&run["spec"], &["policy"]));
    let status = table(&run["status"], &["conditions", "journal"]);
    page += &format!("\n## Run status\n\n{}", status.replace(JOURNAL_PAGE, JOURNAL_LINK));
    page += &run_reasons();
    page += &reasons::<SkipReason>("Skip reasons", "status.skipped[].reason");
    page += &reasons::<ProblemReason>("Problem reasons", "status.problems[].reason");
    page += &reasons::<AdmitReason>(
        "Reasons for admitting an eviction",
        "status.interception.requests[].reason",
    );
    page + &reasons::<RollbackReason>("Rollback reasons", "status.evictions[].rollback.reason")
}

fn reasons<R: IntoEnumIterator + EnumMessage + Display>(title: &str, field: &str) -> String {
    let rows = R::iter().map(|reason| format!("| `{reason}` | {} |\n", cell(&reason.get_documentation().into())));
    format!(
        "\n## {title}\n\nThe values of a run's `{field}`. Later releases may add to them.\n\n\
         | Reason | Meaning |\n|---|---|\n{}",
        rows.collect::<String>()
    )
}

fn run_reasons() -> String {
    let mut reasons = Vec::from_iter(Reason::iter());
    reasons.sort_by_key(|reason| reason.phase() as u8);
    let rows = reasons.iter().map(|reason| {
        let meaning = cell(&reason.get_documentation().into());
        format!("| {} | `{reason}` | {meaning} |\n", reason.phase())
    });
    format!(
        "\n## Reasons of a run\n\nThe reasons of its Complete condition. Later releases may add to them.\n\n\
         | Phase | Reason | Meaning |\n|---|---|---|\n{}",
        rows.collect::<String>()
    )
}

fn schema(crd: &Value) -> &Value {
    &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
}

fn properties(schema: &Value) -> impl Iterator<Item = (&String, &Value)> {
    schema["properties"].as_object().into_iter().flatten()
}

/// A row for every field at any depth, but for those under the `closed` ones, which are described elsewhere.
fn table(schema: &Value, closed: &[&str]) -> String {
    format!("{TABLE_HEAD}{}", rows("", schema, closed))
}

fn rows(prefix: &str, schema: &Value, closed: &[&str]) -> String {
    let mut text = String::new();
    for (name, field) in properties(schema) {
        let path = format!("{prefix}{name}");
        let required = schema["required"]
            .as_array()
            .is_some_and(|names| names.iter().any(|listed| listed == name));
        text += &row(&path, field, required);
        if !closed.contains(&path.as_str()) {
            text += &rows(&format!("{path}."), field, closed);
            text += &rows(&format!("{path}[]."), &field["items"], closed);
        }
    }
    text
}

fn row(path: &str, field: &Value, required: bool) -> String {
    let required = if required { ", required" } else { "" };
    format!(
        "| `{path}` | {}{required} | {} |\n",
        type_of(field),
        cell(&field["description"])
    )
}

fn type_of(field: &Value) -> String {
    if let Some(values) = field["enum"].as_array() {
        return values
            .iter()
            .map(|value| format!("`{}`", cell(value)))
            .collect::<Vec<_>>()
            .join(" or ");
    }
    let is_duration = field["x-kubernetes-validations"]
        .to_string()
        .contains("must be a duration");
    match field["type"].as_str() {
        Some("array") => format!("list of {}", type_of(&field["items"])),
        Some("object") if field["additionalProperties"].is_object() => {
            format!("map of {}", type_of(&field["additionalProperties"]))
        }
        Some("string") if field["format"] == "date-time" => "time".into(),
        Some("string") if is_duration => "duration".into(),
        Some(plain) => plain.into(),
        None => "integer or string".into(),
    }
}

fn cell(text: &Value) -> String {
    text.as_str()
        .unwrap_or_default()
        .trim()
        .replace('\n', " ")
        .replace('|', "\\|")
        .replace('*', "\\*")
        .replace('<', "&lt;")
}

#[cfg(test)]
mod tests {
    use strum::VariantNames;

    use super::*;

    #[test]
    fn names_every_strategy_and_reason_and_the_deepest_fields() {
        let page = page();
        for name in api::Strategy::VARIANTS {
            assert!(
                page.to_lowercase().contains(&format!("### {}\n", name.to_lowercase())),
                "{name}"
            );
        }
        for reason in SkipReason::iter() {
            assert!(
                page.contains(&format!("| `{reason}` | ")) && reason.get_documentation().is_some(),
                "{reason}"
            );
        }
        assert!(Reason::iter().all(|reason| reason.get_documentation().is_some()));
        assert!(page.contains("| Failed | `TooManyRuns` | The namespace"));
        assert!(page.contains("| `windows[].duration` | duration, required |"));
        assert!(page.contains("| `metricsUtilization.prometheus.authToken.secretReference.name` |"));
    }

    #[test]
    fn the_journal_has_one_row_which_links_to_its_page() {
        let page = page();
        let rows: Vec<_> = page.lines().filter(|line| line.starts_with("| `journal")).collect();
        assert!(matches!(rows[..], [row] if row.contains(JOURNAL_LINK)), "{rows:?}");
    }
}
