//! Reads the runs in a file: what `kubectl get` or `reseat plan` prints, as JSON or YAML.

use kube::api::DynamicObject;
use serde_json::Value;

use super::stored_run::StoredRun;
use crate::{
    cli::{
        arguments::FileArgument,
        error::{Error, RunFileError},
    },
    operator::ResourceType,
    report::clip,
    source,
};

/// A stored run takes at most 1 MiB, and most take a few KiB.
const MAX_FILE_MIB: u64 = 64;
/// A parser's message may quote the file.
const MESSAGE_BYTES: usize = 300;

/// At least one run. Objects of other kinds are ignored.
pub fn read(input: &FileArgument) -> Result<Vec<StoredRun>, Error> {
    parse(&input.read(MAX_FILE_MIB)?).map_err(|fault| Error::RunFile {
        input: input.clone(),
        fault,
    })
}

fn parse(text: &str) -> Result<Vec<StoredRun>, RunFileError> {
    let objects = source::documents(text)?.into_iter().flat_map(items);
    let runs: Vec<StoredRun> = objects.filter_map(as_run).collect::<Result<_, _>>()?;
    if runs.is_empty() {
        return Err(RunFileError::NoRun);
    }
    Ok(runs)
}

/// The items of a List or of an array, or else the document itself.
fn items(mut document: Value) -> Vec<Value> {
    match document.get_mut("items").map(Value::take).unwrap_or(document) {
        Value::Array(items) => items,
        object => vec![object],
    }
}

/// Some JSON tools write 1 as 1.0, which Kubernetes takes for an integer too.
fn restore_integers(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(restore_integers),
        Value::Object(fields) => fields.values_mut().for_each(restore_integers),
        _ => {
            let whole = value
                .as_f64()
                .filter(|number| number.fract() == 0.0 && number.abs() < 2e15);
            if let Some(whole) = whole {
                *value = (whole as i64).into();
            }
        }
    }
}

fn count_keys_and_values(value: &Value) -> usize {
    1 + match value {
        Value::Array(items) => items.iter().map(count_keys_and_values).sum::<usize>(),
        Value::Object(fields) => fields.len() + fields.values().map(count_keys_and_values).sum::<usize>(),
        _ => 0,
    }
}

fn as_run(mut object: Value) -> Option<Result<StoredRun, RunFileError>> {
    let is_kind = |namespaced: &bool| object["kind"] == ResourceType::Run.resource(*namespaced).kind;
    let namespaced = [true, false].into_iter().find(is_kind)?;
    if count_keys_and_values(&object) > source::MAX_OBJECT_VALUES {
        let problem = format!(
            "it has more than the limit of {} keys and values",
            source::MAX_OBJECT_VALUES
        );
        return Some(Err(RunFileError::Undecodable(problem)));
    }
    restore_integers(&mut object);
    let decoded = serde_path_to_error::deserialize::<_, DynamicObject>(object);
    let decoded = decoded.map_err(|error| RunFileError::Undecodable(clip(&error.to_string(), MESSAGE_BYTES)));
    Some(decoded.map(|object| {
        // The kind decides the scope, whatever the metadata says.
        let mut run = StoredRun::from(object);
        run.key.namespace = namespaced.then(|| run.key.namespace.take().unwrap_or_else(|| "default".into()));
        run
    }))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::cli::{arguments::ObjectName, output};

    fn run(namespace: Option<&str>, name: &str, policy: &str, start: Option<&str>) -> Value {
        let kind = ResourceType::Run.resource(namespace.is_some()).kind;
        json!({
            "apiVersion": "reseat.dev/v1alpha1", "kind": kind, "metadata": {"name": name, "namespace": namespace},
            "spec": {"policyRef": {"name": policy}},
            "status": {"startTime": start, "totals": {"planned": 2.0}, "journal": "of a later release"},
        })
    }

    fn runs() -> [Value; 4] {
        [
            run(None, "b", "even", Some("2026-03-02T00:00:00Z")),
            run(None, "c", "even", Some("2026-03-01T00:00:00Z")),
            run(None, "waiting", "even", None),
            run(Some("shop"), "b", "even", Some("2026-03-03T00:00:00Z")),
        ]
    }

    #[test]
    fn runs_are_found_in_each_form_that_kubectl_and_jq_print() {
        let list = json!({"kind": "List", "items": runs()});
        for text in [
            list.to_string(),
            output::yaml(&list).unwrap(),
            json!(runs()).to_string(),
            runs().map(|run| run.to_string()).join("\n"),
            runs()
                .map(|run| output::yaml(&run).unwrap())
                .join("---\nkind: Pod\n---\n"),
        ] {
            let found = parse(&text).unwrap();
            let keys: Vec<_> = found.iter().map(|run| run.key.to_string()).collect();
            assert_eq!(keys, ["b", "c", "waiting", "shop/b"], "{text}");
            assert_eq!(found[0].status().unwrap().totals.planned, 2);
        }
    }

    #[test]
    fn a_policys_latest_run_is_the_one_that_started_last_and_a_name_must_mean_one_object() {
        let all = || parse(&json!(runs()).to_string()).unwrap();
        let latest = |policy| {
            let runs = StoredRun::of_policy(all(), Some(&ObjectName::policy(policy).unwrap()));
            runs.map(|runs| StoredRun::latest(runs).unwrap().key.to_string())
        };
        assert_eq!(latest("cdsp/even").unwrap(), "b");
        assert_eq!(latest("shop/even").unwrap(), "shop/b");
        let ambiguous = latest("even").unwrap_err().to_string();
        assert!(ambiguous.ends_with("cdsp/even or shop/even"), "{ambiguous}");
        assert!(StoredRun::named(all(), &ObjectName::run("b").unwrap()).is_err());
    }

    #[test]
    fn a_fault_is_named() {
        let fault = |text: &str| parse(text).err().unwrap().to_string();
        assert!(fault("a: 1\nb: [}").starts_with("2: "));
        assert!(fault("kind: Pod").contains("found no"));
        assert!(fault("kind: DeschedulingRun\nmetadata: 3").contains("metadata"));
        let run = parse("{kind: DeschedulingRun, metadata: {}, status: {totals: {moved: lots}}}").unwrap();
        assert!(run[0].status().unwrap_err().to_string().contains("totals.moved"));
    }
}
