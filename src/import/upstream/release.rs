//! The values that a Flux HelmRelease, an Argo CD Application or a list of charts gives to upstream's chart.

use super::chart::{self, ChartVersion};
use crate::import::{
    fault::{Cause, PathSegment, Rejection, Warning},
    yaml::{Content, Node},
};

/// The longest path that a Helm parameter may have.
const MAX_STEPS: usize = 32;

pub struct Release {
    pub values: Node,
    pub version: ChartVersion,
    pub warnings: Vec<Warning>,
}

impl Release {
    fn new(owner: &Node, version: Option<&Node>) -> Self {
        let values = Node::new(&owner.location, Content::Map(Vec::new()));
        Self {
            values,
            version: ChartVersion::of(version),
            warnings: Vec::new(),
        }
    }

    /// Merges values, given as a map or as YAML in a string, over the earlier ones.
    fn add(&mut self, values: Option<&Node>) -> Result<(), Rejection> {
        for layer in values.map_or(Ok(Vec::new()), Node::embedded)? {
            if !matches!(layer.content, Content::Map(_)) {
                return Err(layer.refuse(Cause::Invalid(format!(
                    "Helm values must be a map, not {}",
                    layer.describe()
                ))));
            }
            self.values = layer.over(&self.values);
        }
        Ok(())
    }

    /// A parent chart's release has the values one level down.
    fn unnested(mut self) -> Self {
        let nested = self
            .values
            .entries()
            .iter()
            .find(|(key, child)| key == "descheduler" || chart::holds_policy(child));
        if let Some((_, child)) = nested.filter(|_| !chart::holds_policy(&self.values)) {
            (self.values, self.version) = (child.clone(), ChartVersion::Unknown);
        }
        self
    }

    /// If the file shows no policy, the chart's default one would be imported in place of the user's.
    fn warn_of_external_values(&mut self, reference: &Node) -> Result<(), Rejection> {
        if !chart::holds_policy(&self.values) {
            return Err(reference.refuse(Cause::ValuesElsewhere));
        }
        self.warnings.push(
            reference
                .location
                .warn("these values are not in the file, so they are left out"),
        );
        Ok(())
    }
}

/// The release that a document is, if it is one of upstream's chart.
pub fn of_the_chart(document: &Node, objects: &[&Node]) -> Result<Option<Release>, Rejection> {
    if document.is_kind("HelmRelease") {
        return flux(document, objects);
    }
    let spec = match document.text_at("kind") {
        Some("Application") => document.at("spec"),
        Some("ApplicationSet") => document.at("spec.template.spec"),
        Some("HelmChart") => return document.at("spec").map_or(Ok(None), of_a_chart_list),
        _ => None,
    };
    let sources = spec
        .into_iter()
        .flat_map(|spec| spec.at("source").into_iter().chain(spec.items_at("sources")));
    sources.filter_map(|source| argo(source).transpose()).next().transpose()
}

/// An entry of kustomize's `helmCharts`, or the spec of a k3s HelmChart.
pub fn of_a_chart_list(entry: &Node) -> Result<Option<Release>, Rejection> {
    let values = entry.at("valuesInline").or(entry.at("valuesContent"));
    if values.is_none()
        || !entry
            .text_at("chart")
            .or(entry.text_at("name"))
            .is_some_and(names_the_chart)
    {
        return Ok(None);
    }
    let mut release = Release::new(entry, entry.at("version"));
    release.add(values)?;
    entry
        .at("valuesFile")
        .map_or(Ok(()), |file| release.warn_of_external_values(file))?;
    Ok(Some(release))
}

/// The objects that a release of the chart takes values from. They are no policies of their own.
pub fn value_sources<'a>(objects: &[&'a Node]) -> Vec<&'a Node> {
    let releases = objects
        .iter()
        .filter(|object| object.is_kind("HelmRelease") && flux_chart(object, objects).0);
    releases
        .flat_map(|release| release.items_at("spec.valuesFrom"))
        .filter_map(|from| referenced_object(from, objects))
        .collect()
}

fn flux(document: &Node, objects: &[&Node]) -> Result<Option<Release>, Rejection> {
    let (is_the_chart, version) = flux_chart(document, objects);
    if !is_the_chart {
        return Ok(None);
    }
    let mut release = Release::new(document, version);
    let mut unread = Vec::from_iter(document.at("spec.chart.spec.valuesFiles"));
    for from in document.items_at("spec.valuesFrom") {
        let key = from.text_at("valuesKey").unwrap_or("values.yaml");
        let values = referenced_object(from, objects).and_then(|source| {
            source
                .at("stringData")
                .or(source.at("data").filter(|_| source.is_kind("ConfigMap")))
        });
        match values
            .and_then(|data| data.entry(key))
            .filter(|_| from.at("targetPath").is_none())
        {
            Some(values) => release.add(Some(values))?,
            None => unread.push(from),
        }
    }
    release.add(document.at("spec.values"))?;
    let mut release = release.unnested();
    unread
        .into_iter()
        .try_for_each(|reference| release.warn_of_external_values(reference))?;
    Ok(Some(release))
}

/// Whether a HelmRelease is of upstream's chart, and of which version.
fn flux_chart<'a>(release: &'a Node, objects: &[&'a Node]) -> (bool, Option<&'a Node>) {
    let source = release
        .at("spec.chartRef")
        .and_then(|reference| referenced_object(reference, objects));
    let first = |node: Option<&'a Node>, paths: &[&str]| paths.iter().find_map(|path| node?.at(path));
    let name = first(source, &["spec.url", "spec.chart"]).or(first(
        Some(release),
        &["spec.chart.spec.chart", "spec.chart.name", "spec.chartRef.name"],
    ));
    let version = first(source, &["spec.ref.tag", "spec.ref.semver", "spec.version"])
        .or(first(Some(release), &["spec.chart.spec.version", "spec.chart.version"]));
    let by_name = name.and_then(Node::text).is_some_and(names_the_chart);
    (
        by_name || release.at("spec.values").is_some_and(chart::holds_policy),
        version,
    )
}

fn referenced_object<'a>(reference: &Node, objects: &[&'a Node]) -> Option<&'a Node> {
    let (kind, name) = (reference.text_at("kind")?, reference.text_at("name")?);
    objects
        .iter()
        .copied()
        .find(|object| object.is_kind(kind) && object.text_at("metadata.name") == Some(name))
}

fn argo(source: &Node) -> Result<Option<Release>, Rejection> {
    // A path in Git is a chart only if Helm is named, and its revision is no chart version.
    let by_path = source.at("helm").and(source.text_at("path"));
    let by_name = source.text_at("chart").or(by_path).is_some_and(names_the_chart);
    // Argo CD reads `values` only where there is no `valuesObject`.
    let values = source.at("helm.valuesObject").or(source.at("helm.values"));
    let names_a_policy = |values: &Node| {
        chart::holds_policy(values) || values.text().is_some_and(|text| text.contains("deschedulerPolicy"))
    };
    if !by_name && !values.is_some_and(names_a_policy) {
        return Ok(None);
    }
    let mut release = Release::new(source, source.at("chart").and(source.at("targetRevision")));
    release.add(values)?;
    if let (Some(_), Some(unused)) = (source.at("helm.valuesObject"), source.at("helm.values")) {
        release
            .warnings
            .push(unused.location.warn("left out: Argo CD reads only valuesObject"));
    }
    source
        .items_at("helm.parameters")
        .iter()
        .try_for_each(|parameter| set(&mut release.values, parameter))?;
    let mut release = release.unnested();
    let files = ["helm.valueFiles", "helm.fileParameters"]
        .into_iter()
        .flat_map(|key| source.items_at(key).first());
    files
        .chain(source.at("path"))
        .try_for_each(|reference| release.warn_of_external_values(reference))?;
    Ok(Some(release))
}

/// Applies a parameter as `helm --set` would. Values stay text, since the policy's reader takes quoted ones.
fn set(values: &mut Node, parameter: &Node) -> Result<(), Rejection> {
    let malformed = || {
        parameter.refuse(Cause::Missing(
            "a name such as a.b[0].c, whose indices leave no gap".into(),
        ))
    };
    let path = parameter.text_at("name").ok_or_else(malformed)?.replace("\\.", "\0");
    let steps: Vec<&str> = path.split(['.', '[']).collect();
    if steps.len() > MAX_STEPS {
        return Err(malformed());
    }
    let mut node = values;
    for step in steps {
        node = match step.strip_suffix(']') {
            Some(index) => index
                .parse()
                .ok()
                .and_then(|index| item(node, index))
                .ok_or_else(malformed)?,
            None => node.slot(&step.replace('\0', ".")),
        };
    }
    let location = parameter.location_of("value");
    let text = parameter.at("value").and_then(Node::scalar).unwrap_or_default();
    *node = match text.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')) {
        Some(list) => Node::new(
            location,
            Content::List(
                list.split_terminator(',')
                    .map(|item| Node::of_text(location, item))
                    .collect(),
            ),
        ),
        None if text == "null" => Node::new(location, Content::Null),
        None => Node::of_text(location, &text),
    };
    Ok(())
}

/// A list's item, added if it is the next one.
fn item(list: &mut Node, index: usize) -> Option<&mut Node> {
    if list.is_null() {
        list.content = Content::List(Vec::new());
    }
    let Content::List(items) = &mut list.content else {
        return None;
    };
    if index == items.len() {
        items.push(Node::new(
            &list.location.child(PathSegment::Index(index), list.location.line()),
            Content::Null,
        ));
    }
    items.get_mut(index)
}

fn names_the_chart(name: &str) -> bool {
    name.trim_end_matches('/')
        .rsplit('/')
        .next()
        .is_some_and(|last| last.contains("descheduler"))
}
