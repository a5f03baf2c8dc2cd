//! The CustomResourceDefinitions: the derived schemas, adjusted where a derive cannot say what is meant.

use kube::CustomResourceExt;
use serde_json::{Map, Value, json};

use super::{ClusterDeschedulingPolicy, ClusterDeschedulingRun, DeschedulingPolicy, DeschedulingRun, field_rule, rule};

const RULES: &str = "x-kubernetes-validations";
const CLUSTER_ONLY_MARK: &str = "Cluster kinds only.";
const CLUSTER_ONLY_VALUES: [&str; 4] = ["Prometheus", "ScaleDownBlockers", "Overcommit", "Taint"];

/// The definitions of the four kinds, as JSON.
pub fn crds() -> Vec<Value> {
    CRDS.iter().map(|(_, crd)| crd()).collect()
}

type MakeCrd = fn() -> Value;

/// Each kind's name, and how to make its definition, which takes long enough to be left until it is needed.
pub const CRDS: [(&str, MakeCrd); 4] = [
    ("DeschedulingPolicy", crd::<DeschedulingPolicy>),
    ("DeschedulingRun", crd::<DeschedulingRun>),
    ("ClusterDeschedulingPolicy", crd::<ClusterDeschedulingPolicy>),
    ("ClusterDeschedulingRun", crd::<ClusterDeschedulingRun>),
];

fn crd<K: CustomResourceExt>() -> Value {
    let derived = K::crd();
    let mut crd = json!(derived);
    if let Some(Value::Object(root)) = crd.pointer_mut("/spec/versions/0/schema/openAPIV3Schema") {
        adjust(root, derived.spec.scope == "Namespaced");
        // Until the operator has seen the object, GitOps tools must not take an absent status for a healthy one.
        root["properties"]["status"]["default"] = json!({"observedGeneration": -1});
    }
    crd
}

fn adjust(schema: &mut Map<String, Value>, namespaced: bool) {
    // The API server prunes a null where it is not allowed, so `limits:` with nothing under it means "unset".
    schema.shift_remove("nullable");
    // It knows no unsigned formats, and warns about them.
    if schema
        .get("format")
        .and_then(Value::as_str)
        .is_some_and(|format| format.starts_with("uint"))
    {
        schema.insert("format".into(), "int64".into());
    }
    // Helm and the API server both write 1000.0 back as 1000.
    for bound in ["minimum", "maximum"] {
        if let Some(whole) = schema
            .get(bound)
            .and_then(Value::as_f64)
            .filter(|number| number.fract() == 0.0)
        {
            schema.insert(bound.into(), (whole as i64).into());
        }
    }
    if let Some(Value::Array(values)) = schema.get_mut("enum") {
        values.retain(|value| {
            value
                .as_str()
                .is_some_and(|value| !(namespaced && CLUSTER_ONLY_VALUES.contains(&value)))
        });
    }
    if let Some(Value::String(description)) = schema.get_mut("description") {
        *description = description.replace('\n', " ");
    }
    if namespaced {
        remove_cluster_only_fields(schema);
    }
    explain_choice_of_strategy(schema);
    add_rules_for_policy(schema, namespaced);
    for (key, child) in schema.iter_mut() {
        match (key.as_str(), child) {
            ("properties", Value::Object(fields)) => {
                fields
                    .values_mut()
                    .filter_map(Value::as_object_mut)
                    .for_each(|field| adjust(field, namespaced));
            }
            ("items" | "additionalProperties", Value::Object(inner)) => adjust(inner, namespaced),
            _ => {}
        }
    }
}

/// Removes the marked fields, and the rules that could not compile without them.
fn remove_cluster_only_fields(schema: &mut Map<String, Value>) {
    let mut removed = Vec::new();
    if let Some(Value::Object(fields)) = schema.get_mut("properties") {
        fields.retain(|name, field| {
            let marked = field["description"]
                .as_str()
                .is_some_and(|text| text.replace('\n', " ").ends_with(CLUSTER_ONLY_MARK));
            if marked {
                removed.push(format!("self.{name}"));
            }
            !marked
        });
    }
    if let Some(Value::Array(rules)) = schema.get_mut(RULES) {
        rules.retain(|rule| {
            !removed
                .iter()
                .any(|field| rule["rule"].as_str().is_some_and(|text| text.contains(field)))
        });
        if rules.is_empty() {
            schema.shift_remove(RULES);
        }
    }
}

/// Replaces a strategy entry's `oneOf`, for which the API server's error message is cryptic, with a rule that says what
/// to do.
fn explain_choice_of_strategy(schema: &mut Map<String, Value>) {
    let Some(Value::Array(choices)) = schema.shift_remove("oneOf") else {
        return;
    };
    let present: Vec<String> = choices
        .iter()
        .filter_map(|choice| choice["required"][0].as_str())
        .filter(|key| schema.get("properties").is_some_and(|fields| fields.get(key).is_some()))
        .map(|key| format!("has(self.{key})"))
        .collect();
    let expression = format!("[{}].exists_one(set, set)", present.join(", "));
    let message = "each entry of strategies needs exactly one strategy key with a value; \
                   write a strategy without arguments as `removeDuplicates: {}`";
    schema.insert(RULES.into(), json!([rule(&expression, message)]));
}

/// The rules that span a whole policy. A derive cannot add them, since they differ by scope.
fn add_rules_for_policy(schema: &mut Map<String, Value>, namespaced: bool) {
    let has = |field: &str| {
        schema
            .get("properties")
            .is_some_and(|fields| fields.get(field).is_some())
    };
    if !has("strategies") || !has("placement") {
        return;
    }
    let needs_nomination = |strategy: &str| {
        let expression = format!(
            "!has(self.strategies) || self.strategies.all(entry, !has(entry.{strategy}) || (has(entry.placement) && has(entry.placement.steering) \
             ? entry.placement.steering == 'Nominate' \
             : has(self.placement) && has(self.placement.steering) && self.placement.steering == 'Nominate'))"
        );
        let message = format!(
            "{strategy} chooses each pod's node: set `placement: {{steering: Nominate}}` on the policy or on that entry"
        );
        field_rule("strategies", &expression, &message)
    };
    let has_work = field_rule(
        "strategies",
        "(has(self.strategies) && size(self.strategies) > 0) || (has(self.reports) && size(self.reports) > 0)",
        "list at least one entry in `strategies`, or in `reports`",
    );
    let mut rules = vec![has_work, needs_nomination("makeRoom")];
    rules.extend((!namespaced).then(|| needs_nomination("consolidate")));
    rules.extend(has("triggers").then(|| {
        let expression = "!has(self.triggers) || !has(self.triggers.pendingPods) || !self.triggers.pendingPods \
                          || (has(self.strategies) && self.strategies.exists(entry, has(entry.makeRoom)))";
        field_rule(
            "triggers",
            expression,
            "pendingPods needs an entry `makeRoom: {}` in strategies",
        )
    }));
    rules.extend(rules_for_interception(has("triggers")));
    schema.insert(RULES.into(), rules.into());
}

/// `is_policy` is false for a run's inline policy.
fn rules_for_interception(is_policy: bool) -> Vec<Value> {
    let unless_intercepting = |field: &str, condition: &str, message: &str| {
        let others = "!has(self.strategies) || self.strategies.all(entry, !has(entry.interceptEvictions))";
        field_rule(field, &format!("{condition} || {others}"), message)
    };
    if !is_policy {
        let message = "interceptEvictions works only in a policy, which starts a run for each drain";
        return vec![unless_intercepting("strategies", "false", message)];
    }
    vec![
        unless_intercepting(
            "strategies",
            "(has(self.strategies) && size(self.strategies) == 1)",
            "interceptEvictions must be the only entry of its policy, since its runs make no plan; put the others in a second policy",
        ),
        unless_intercepting(
            "triggers",
            "!has(self.triggers)",
            "interceptEvictions takes no triggers, since each drain starts a run by itself",
        ),
        unless_intercepting(
            "windows",
            "(!has(self.windows) || size(self.windows) == 0)",
            "interceptEvictions takes no windows, since others decide when pods are evicted",
        ),
        unless_intercepting(
            "mode",
            "(!has(self.mode) || self.mode != 'Approve')",
            "interceptEvictions cannot wait for an approval, since that would hold up the drain; use Enforce or DryRun",
        ),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spec_of(kind: &str) -> Value {
        let crd = crds()
            .into_iter()
            .find(|crd| crd["spec"]["names"]["kind"] == kind)
            .unwrap();
        crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"].clone()
    }

    #[test]
    fn namespaced_kinds_cannot_reach_beyond_their_namespace() {
        let cluster = spec_of("ClusterDeschedulingPolicy").to_string();
        for word in [
            "namespaceSelector",
            "namespaces",
            "Taint",
            "highNodeUtilization",
            "consolidate",
            "nodeCosts",
            "nodeTypes",
            "pricesFrom",
            "prometheus",
            "Overcommit",
        ] {
            let quoted = format!("\"{word}\"");
            assert!(cluster.contains(&quoted), "{word}");
            for kind in ["DeschedulingPolicy", "DeschedulingRun"] {
                assert!(!spec_of(kind).to_string().contains(&quoted), "{kind} has {word}");
            }
        }
    }

    #[test]
    fn a_strategy_entry_has_no_defaults_to_undo_the_policys_settings() {
        let entry = &spec_of("ClusterDeschedulingPolicy")["properties"]["strategies"]["items"]["properties"];
        for part in ["protect", "placement"] {
            assert!(entry[part]["properties"].is_object());
            assert!(!entry[part].to_string().contains("\"default\""), "{part}");
        }
    }

    #[test]
    fn every_field_is_described() {
        fn check(schema: &Value, path: &str) {
            for (name, field) in schema["properties"].as_object().into_iter().flatten() {
                assert!(field["description"].is_string(), "{path}.{name}");
                check(field, &format!("{path}.{name}"));
                check(&field["items"], &format!("{path}.{name}"));
            }
        }
        for crd in crds() {
            check(&crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"], "");
        }
    }
}
