//! Finds the policy in a file: bare, in a ConfigMap, in Helm values at any depth, or in a release of the chart.

use super::{
    Version,
    chart::{self, ChartVersion},
    launch::Launch,
    release, unknown_value,
};
use crate::import::{
    fault::{Cause, Rejection, Warning},
    yaml::{Content, Node},
};

const KIND: &str = "DeschedulerPolicy";
const SUBCHART: &str = "descheduler";
/// Each may expand to the limit of a whole file.
const MAX_EMBEDDED: usize = 16;

/// A policy as upstream would have read it.
pub struct FoundPolicy {
    /// Without `apiVersion` and `kind`.
    pub policy: Node,
    pub version: Version,
    /// The key that sets the version in this kind of file.
    pub version_key: &'static str,
    pub launch: Launch,
    pub warnings: Vec<Warning>,
}

pub fn find(documents: &[Node]) -> Result<Option<FoundPolicy>, Rejection> {
    let objects: Vec<&Node> = documents
        .iter()
        .flat_map(|document| match &document.content {
            Content::List(items) => items,
            _ if document.is_kind("List") => document.items_at("items"),
            _ => std::slice::from_ref(document),
        })
        .collect();
    let mut search = Search {
        objects: &objects,
        found: None,
        embedded: 0,
    };
    let sources = release::value_sources(&objects);
    for object in objects
        .iter()
        .filter(|object| !sources.iter().any(|source| std::ptr::eq(*source, **object)))
    {
        search.document(object)?;
    }
    Ok(search.found)
}

struct Search<'a> {
    objects: &'a [&'a Node],
    found: Option<FoundPolicy>,
    embedded: usize,
}

impl Search<'_> {
    fn document(&mut self, document: &Node) -> Result<(), Rejection> {
        let untyped = document.at("apiVersion").is_none();
        let nests_values = document
            .entries()
            .iter()
            .any(|(key, child)| key == SUBCHART || chart::holds_policy(child));
        if let Some(release) = release::of_the_chart(document, self.objects)? {
            let mut found = chart::read(&release.values, release.version)?;
            found.warnings.extend(release.warnings);
            self.add(found)
        } else if untyped && !nests_values && chart::looks_like_values(document) {
            self.add(chart::read(document, ChartVersion::Unknown)?)
        } else if untyped && document.at("kind").is_none() && has_policy_keys(document) {
            self.add(self.bare(document)?)
        } else if document.is_kind("CustomResourceDefinition") {
            Ok(())
        } else {
            self.descend(document, untyped)?;
            // A parent chart's values may do no more than switch the chart on.
            match document
                .at(SUBCHART)
                .filter(|values| untyped && self.found.is_none() && !values.entries().is_empty())
            {
                Some(values) => self.add(chart::read(values, ChartVersion::Unknown)?),
                None => Ok(()),
            }
        }
    }

    /// In values, a parent chart keeps the chart's own under its name or alias, with or without a policy.
    fn descend(&mut self, node: &Node, in_values: bool) -> Result<(), Rejection> {
        if chart::holds_policy(node) {
            return self.add(chart::read(node, ChartVersion::Unknown)?);
        }
        if node.is_kind(KIND)
            || node
                .text_at("apiVersion")
                .is_some_and(|version| version.starts_with("descheduler/"))
        {
            return self.add(self.bare(node)?);
        }
        if node.text().is_some_and(is_embedded_policy) {
            self.embedded += 1;
            if self.embedded > MAX_EMBEDDED {
                return Err(node.refuse(Cause::PastLimits(format!("{MAX_EMBEDDED} files inside strings"))));
            }
            return node.embedded()?.iter().try_for_each(|document| self.document(document));
        }
        // kubectl keeps a second copy of an object in its annotations.
        for (key, child) in node
            .entries()
            .iter()
            .filter(|(key, _)| key != "metadata" && key != "status")
        {
            if in_values && key.contains(SUBCHART) && chart::looks_like_values(child) {
                self.add(chart::read(child, ChartVersion::Unknown)?)?;
            } else {
                self.descend(child, in_values || key.starts_with("values"))?;
            }
        }
        node.items()
            .iter()
            .try_for_each(|item| match release::of_a_chart_list(item)? {
                Some(release) => self.add(chart::read(&release.values, release.version)?),
                None => self.descend(item, in_values),
            })
    }

    fn bare(&self, document: &Node) -> Result<FoundPolicy, Rejection> {
        if let Some(kind) = document.at("kind").filter(|_| !document.is_kind(KIND)) {
            return Err(unknown_value(
                &kind.location,
                &kind.scalar().unwrap_or_default(),
                &[KIND],
            ));
        }
        let mut warnings = Vec::from_iter(
            document
                .at("metadata")
                .map(|unused| unused.location.warn("left out: upstream does not read it")),
        );
        Ok(FoundPolicy {
            policy: document.filtered(|key| {
                !["apiVersion", "kind", "metadata"]
                    .iter()
                    .any(|own| own.eq_ignore_ascii_case(key))
            }),
            version: document
                .at("apiVersion")
                .map_or(Ok(Version::by_keys(document)), Version::parse)?,
            version_key: "apiVersion",
            launch: Launch::of_workload(self.objects, &mut warnings)?,
            warnings,
        })
    }

    fn add(&mut self, found: FoundPolicy) -> Result<(), Rejection> {
        if let Some(first) = &self.found {
            return Err(found.policy.refuse(Cause::SeveralPolicies {
                first_line: first.policy.location.line(),
            }));
        }
        self.found = Some(found);
        Ok(())
    }
}

fn has_policy_keys(document: &Node) -> bool {
    document
        .items_at("profiles")
        .iter()
        .any(|profile| profile.at("pluginConfig").is_some())
        || document
            .at("strategies")
            .is_some_and(|strategies| strategies.entries().iter().any(|(_, one)| one.at("enabled").is_some()))
}

fn is_embedded_policy(text: &str) -> bool {
    let is_a_file = text.trim().contains('\n') || text.starts_with('{');
    is_a_file
        && ["DeschedulerPolicy", "deschedulerPolicy", "descheduler/v1alpha"]
            .iter()
            .any(|mark| text.contains(mark))
}
