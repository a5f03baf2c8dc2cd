//! Policy files: reseat's own, checked as the API server would check them, and those of kubernetes-sigs/descheduler.
//!
//! Both are read in the same way. `yaml` parses a file into a tree that remembers its lines, and `schema_check` checks a part of
//! that tree against a schema. So every error names its line, and no key is dropped silently.

mod fault;
mod hint;
mod native;
mod openapi;
mod schema_check;
#[cfg(test)]
mod tests;
mod upstream;
mod yaml;

pub use fault::{FaultCause, InvalidFile, Warning};
pub use upstream::{Defaults, ImportOptions, selector::parse_selector};

use crate::api::PolicySpec;
use yaml::YamlNode;

/// The largest policy file that is read.
pub const MAX_FILE_MIB: u64 = 16;

/// A policy that the API server would accept.
#[derive(Debug)]
pub struct LoadedPolicy {
    pub name: String,
    pub scope: PolicyScope,
    pub spec: PolicySpec,
    /// Settings of the file that were changed or left out.
    pub warnings: Vec<Warning>,
    /// For a converted policy: where reseat's defaults will behave differently from upstream.
    pub differences: Vec<String>,
}

/// Which pods a policy's kind lets it act on.
#[derive(Clone, Debug, PartialEq)]
pub enum PolicyScope {
    Cluster,
    /// One namespace. The file need not name it.
    Namespace(Option<String>),
}

/// What `validate` found in a file that has no fault.
#[derive(Debug, Default)]
pub struct Validated {
    /// Each as `Kind/name`. Empty if the file holds only other things.
    pub objects: Vec<String>,
    pub warnings: Vec<Warning>,
}

/// Converts the one upstream policy in a file.
pub fn import(text: &str, options: &ImportOptions) -> Result<LoadedPolicy, InvalidFile> {
    let documents = yaml::parse(text)?;
    upstream::convert(&documents, options)?.ok_or_else(|| match native::objects(&documents).first() {
        Some(object) => object.refuse(FaultCause::AlreadyConverted),
        None => no_policy(&documents),
    })
}

/// The one policy in a file: reseat's, of either scope or inside a run, or else anything that `import` takes.
pub fn load(text: &str) -> Result<LoadedPolicy, InvalidFile> {
    let documents = yaml::parse(text)?;
    let objects = native::objects(&documents);
    let mut policies = Vec::new();
    for object in &objects {
        policies.extend(native::check(object)?.into_policy().map(|policy| (*object, policy)));
    }
    if let [(first, _), (second, _), ..] = policies.as_slice() {
        return Err(second.refuse(FaultCause::SeveralPolicies {
            first_line: first.location.line(),
        }));
    }
    match (policies.pop(), objects.first()) {
        (Some((_, policy)), _) => Ok(policy),
        (None, Some(run)) => Err(run.refuse(FaultCause::RunWithoutPolicy)),
        (None, None) => upstream::convert(&documents, &ImportOptions::default())?.ok_or_else(|| no_policy(&documents)),
    }
}

/// Checks every reseat object in a file. A file without any is checked for an upstream policy.
pub fn validate(text: &str) -> Result<Validated, InvalidFile> {
    let documents = yaml::parse(text)?;
    let (mut valid, mut faults) = (Validated::default(), Vec::new());
    for object in native::objects(&documents) {
        match native::check(object) {
            Ok(checked) => {
                valid.objects.push(checked.title());
                checked.report_lints(&mut faults, &mut valid.warnings);
            }
            Err(invalid) => faults.extend(invalid.faults),
        }
    }
    InvalidFile::unless_empty(faults)?;
    // A repository holds the values of other charts too, which may look like those of upstream's.
    if valid.objects.is_empty() && text.to_ascii_lowercase().contains("descheduler") {
        match upstream::convert(&documents, &ImportOptions::default()) {
            Ok(None) => {}
            Ok(Some(converted)) => {
                valid.objects.push("DeschedulerPolicy".into());
                valid.warnings = converted.warnings;
            }
            Err(invalid) => valid.warnings = invalid.unless_unrendered()?,
        }
    }
    Ok(valid)
}

fn no_policy(documents: &[YamlNode]) -> InvalidFile {
    let mut kinds: Vec<&str> = documents
        .iter()
        .filter_map(|document| document.text_at("kind"))
        .take(8)
        .collect();
    kinds.dedup();
    let contents = match (documents.is_empty(), kinds.is_empty()) {
        (true, _) => "nothing".into(),
        (false, true) => "no Kubernetes object, and no key deschedulerPolicy".into(),
        (false, false) => format!("only {}", kinds.join(", ")),
    };
    documents
        .first()
        .map(|first| first.location.clone())
        .unwrap_or_default()
        .refuse(FaultCause::NoPolicy { contents })
}
