//! Scopes that no pod can be in.

use super::{Linter, Place};
use crate::{
    api::{LabelSelector, ProblemReason, Scope},
    names::is_namespace_name,
};

const PROBLEM: Option<ProblemReason> = Some(ProblemReason::InvalidScope);

impl Linter<'_> {
    pub(super) fn check_scope(&mut self) {
        let (outer, inner) = (&self.policy.scope, &self.entry.scope);
        self.check_namespace_names(Place::Policy, outer);
        self.check_namespace_names(Place::Entry, inner);

        let mut included = outer
            .namespaces
            .include
            .iter()
            .chain(&inner.namespaces.include)
            .peekable();
        if included.peek().is_some()
            && !included.any(|name| outer.namespaces.admits(name) && inner.namespaces.admits(name))
        {
            let message = "an entry's scope narrows the policy's, and no namespace is in both".to_owned();
            self.add(Place::Entry, &["scope", "namespaces"], PROBLEM, message);
        }
        self.check_labels("nodeSelector", &outer.node_selector, &inner.node_selector);
        self.check_labels("podSelector", &outer.pod_selector, &inner.pod_selector);
        self.check_labels(
            "namespaceSelector",
            &outer.namespace_selector,
            &inner.namespace_selector,
        );
    }

    fn check_namespace_names(&mut self, place: Place, scope: &Scope) {
        let filter = &scope.namespaces;
        for (field, names, problem) in [
            ("include", &filter.include, PROBLEM),
            ("exclude", &filter.exclude, None),
        ] {
            let is_pattern = |name: &str| field == "exclude" && name.strip_suffix('*').is_some_and(is_namespace_name);
            for name in names
                .iter()
                .filter(|name| !is_namespace_name(name) && !is_pattern(name))
            {
                let message = format!(
                    "scope.namespaces.{field} lists {name:?}, which cannot be a namespace; \
                     list exact names, or use scope.namespaceSelector"
                );
                self.add(place, &["scope", "namespaces", field], problem, message);
            }
        }
    }

    fn check_labels(&mut self, field: &str, outer: &LabelSelector, inner: &LabelSelector) {
        for (key, value) in &inner.match_labels {
            if let Some(other) = outer.match_labels.get(key).filter(|other| *other != value) {
                let message = format!(
                    "an entry's {field} narrows the policy's, and {key} cannot be both {other:?} and {value:?}"
                );
                self.add(Place::Entry, &["scope", field], PROBLEM, message);
            }
        }
    }
}
