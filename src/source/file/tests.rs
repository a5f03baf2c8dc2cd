use serde_json::{Value, json};

use super::*;
use crate::testing::{node, pod};

fn read(text: &str) -> Snapshot {
    Snapshot::read(text.as_bytes(), None).unwrap()
}

fn refusal(text: impl AsRef<[u8]>) -> String {
    Snapshot::read(text.as_ref(), None).unwrap_err().to_string()
}

fn yaml(value: &Value) -> String {
    serde_saphyr::to_string(value).unwrap()
}

fn without_kind(mut object: Value) -> Value {
    object.as_object_mut().unwrap().remove("kind");
    object
}

#[test]
fn every_file_layout_gives_the_same_cluster() {
    let (node, pod) = (node("n1", 2000), pod("web", "web", "n1", 500));
    let secret = json!({"kind": "Secret", "metadata": {"name": "s"}, "spec": 7});
    let foreign = json!({"apiVersion": "longhorn.io/v1beta2", "kind": "Node", "metadata": {"name": "other"}});
    let list = json!({"apiVersion": "v1", "items": [pod, secret, foreign, node], "kind": "List"});
    let nodes = json!({"kind": "NodeList", "apiVersion": "v1", "items": [without_kind(node.clone())]});
    let pods = json!({"items": [without_kind(pod.clone())], "kind": "PodList"});
    let none = json!({"kind": "List", "items": null});
    for text in [
        list.to_string(),
        format!("\u{feff}\n{list:#}\n").replace('\n', "\r\n"),
        format!("{nodes:#}\n{pods:#}\n{none}"),
        format!("{node}{pod}"),
        json!([nodes, pod]).to_string(),
        yaml(&list),
        format!(
            "\u{feff}# saved by hand\n---\n{}---\n---\n{}---\n{}",
            yaml(&pods),
            yaml(&node),
            yaml(&none)
        )
        .replace('\n', "\r\n"),
    ] {
        let cluster = read(&text).cluster;
        let loads: Vec<_> = cluster
            .nodes()
            .iter()
            .map(|n| (n.node.name.as_str(), n.load.requests.cpu()))
            .collect();
        assert_eq!(loads, [("n1", 500)], "{text}");
    }
}

#[test]
fn anchors_and_bare_numbers_are_read() {
    let text = "
kind: List
items:
- {kind: Node, metadata: {name: n}, status: &size {allocatable: {cpu: 1.5, pods: 110}}}
- {kind: Node, metadata: {name: y}, status: {<<: *size}}";
    let cluster = read(text).cluster;
    assert_eq!(
        cluster
            .nodes()
            .iter()
            .map(|state| state.node.allocatable.cpu())
            .collect::<Vec<_>>(),
        [1500, 1500]
    );
}

#[test]
fn what_is_missing_or_ignored_is_named() {
    let (node, pod) = (node("n1", 2000), pod("web", "web", "n2", 500));
    let misspelt = json!({"kind": "node", "metadata": {"name": "n2"}});
    let warnings = |objects: Value| read(&objects.to_string()).warnings();
    assert_eq!(warnings(json!([node])), ["contains no pods"]);
    assert_eq!(warnings(json!([pod])), ["contains no nodes"]);
    assert_eq!(
        warnings(json!([node, misspelt, pod])),
        [
            "has 1 pod on nodes that it does not contain",
            "contains kinds that are not read: node"
        ]
    );
}

#[test]
fn its_time_is_the_recorded_one_or_else_that_of_the_newest_metrics() {
    let sample = |name, time| json!({"kind": "NodeMetrics", "metadata": {"name": name}, "timestamp": time});
    let mut list = json!({"items": [sample("a", "2026-01-01T00:00:30Z"), sample("b", "2026-01-01T00:00:00Z")]});
    assert_eq!(read(&list.to_string()).time(), "2026-01-01T00:00:30Z".parse().ok());
    list["takenAt"] = "2026-01-02T00:00:00Z".into();
    assert_eq!(read(&yaml(&list)).time(), "2026-01-02T00:00:00Z".parse().ok());
    assert_eq!(read(&node("n1", 1).to_string()).time(), None);
}

#[test]
fn a_fault_names_its_line_its_object_and_its_field() {
    let cause = r#"Node n2 cannot be read: status.allocatable.cpu: invalid value: string "lots", expected a quantity such as 250m or 1Gi"#;
    let json = r#"{"items": [
        {"kind": "Node", "metadata": {"name": "n1"}},
        {"kind": "Node", "metadata": {"name": "n2"},
         "status": {"allocatable": {"cpu": "lots"}},
         "spec": {}},
        {"kind": "Node", "metadata": {"name": "n3"}}]}"#;
    assert_eq!(refusal(json), format!("4: {cause}"));
    let (good, bad) = (
        "{kind: Node, metadata: {name: n1}}",
        "{kind: Node, metadata: {name: n2}, status: {allocatable: {cpu: lots}}}",
    );
    assert_eq!(
        refusal(format!("items:\n- {good}\n- {bad}\n- {good}\nkind: List")),
        format!("3: {cause}")
    );
    assert_eq!(refusal(format!("---\n{good}\n---\n{bad}")), format!("4: {cause}"));
}

#[test]
fn what_is_no_snapshot_is_refused_with_the_cause() {
    for (text, expected) in [
        (&b"# nothing\n"[..], "1: the file is empty"),
        (b"NAME  READY\nweb   1/1\n", "found the text \"NAME  READY"),
        (b"{\"items\": [\n{\"kind\": \"Pod\",\n", "EOF while parsing"),
        (
            b"{\"kind\": \"List\", \"items\": [\n{\"metadata\": {}}]}",
            "2: this is not a Kubernetes object",
        ),
        (b"kind: Pod\n", "1: a Pod cannot be read: it has no metadata.name"),
        (b"kind: ConfigMap\n", "only ConfigMap"),
        (b"items:\n- {kind: List, items: []}\n", "2: a list inside a list"),
        (b"\x1f\x8b\x08\x00", "1: not UTF-8 text"),
    ] {
        assert!(refusal(text).contains(expected), "{expected}: {}", refusal(text));
    }
}

#[test]
fn a_file_past_a_limit_is_refused_without_reading_on() {
    for start in ["{\"items\": [{\"note\": \"[[\\\"\", \"spec\": ", "items:\n- spec: "] {
        let error = Snapshot::read(start.as_bytes().chain(io::repeat(b'[')), None).unwrap_err();
        assert!(matches!(error.cause, SnapshotCause::TooDeep), "{error}");
    }
    let error = Snapshot::read(io::repeat(b' '), Some(9 << 30)).unwrap_err();
    assert_eq!(error.to_string(), "1: larger than the limit of 8 GiB");
}

#[test]
fn aliases_that_multiply_are_refused() {
    let level = |i: usize| format!("a{}: &a{0} [{}]\n", i + 1, vec![format!("*a{i}"); 9].join(","));
    let anchors = |levels: usize| {
        let above: String = (0..levels).map(level).collect();
        format!("a0: &a0 [x,x,x,x,x,x,x,x,x]\n{above}")
    };
    let in_one_object = refusal(anchors(11));
    assert!(in_one_object.contains("500000 keys and values"), "{in_one_object}");
    let items = "- {kind: ConfigMap, note: *a4}\n".repeat(20);
    let in_many = refusal(format!("{}items:\n{items}", anchors(4)));
    assert!(in_many.contains("expand too far"), "{in_many}");
}

/// A list of nodes that each use one anchor of `bytes` bytes.
fn nodes_sharing_an_anchor(bytes: usize, nodes: usize) -> String {
    let item = |number| format!("- {{kind: Node, metadata: {{name: n{number}}}, note: *text}}\n");
    let items: String = (0..nodes).map(item).collect();
    format!("note: &text {}\nitems:\n{items}", "x".repeat(bytes))
}

#[test]
fn a_large_anchor_that_is_used_often_is_refused_from_a_file_and_from_a_pipe() {
    let in_items = nodes_sharing_an_anchor(1 << 16, 20_000);
    // The parser buffers a merged map itself, before any of it is handed over.
    let keys: String = (0..20_000).map(|number| format!("k{number}: *text, ")).collect();
    let merged = format!("note: &text {}\nspec: {{<<: {{{keys}}}}}", "x".repeat(1 << 16));
    for text in [in_items, merged] {
        for length in [Some(text.len() as u64), None] {
            let error = Snapshot::read(text.as_bytes(), length).unwrap_err();
            assert!(matches!(error.cause, SnapshotCause::TooManyAliases), "{error}");
        }
    }
}

#[test]
fn a_pipe_too_long_to_measure_may_hold_only_small_anchors() {
    let read_with_anchor_of = |bytes| {
        let text = nodes_sharing_an_anchor(bytes, 10);
        Snapshot::default().read_yaml(text.as_bytes(), None, &Cell::new(1))
    };
    assert!(read_with_anchor_of(1000).is_ok());
    let error = read_with_anchor_of(10_000).unwrap_err();
    assert!(matches!(error.cause, SnapshotCause::TooManyAliases), "{error}");
}

#[test]
fn a_long_file_may_hold_more_text_than_a_short_one() {
    // About 100 MB of text.
    let text = nodes_sharing_an_anchor(100_000, 1000);
    let snapshot = Snapshot::read(text.as_bytes(), Some(100_000_000)).unwrap();
    assert_eq!(snapshot.cluster.nodes().len(), 1000);
    assert_eq!(read(&nodes_sharing_an_anchor(10_000, 1000)).cluster.nodes().len(), 1000);
}

#[test]
fn a_file_of_tiny_values_is_refused() {
    let error = Snapshot::read("{\"items\": [[".as_bytes().chain("0,".repeat(1 << 20).as_bytes()), None).unwrap_err();
    assert!(matches!(error.cause, SnapshotCause::TooDense), "{error}");
    let error = documents(&"---\n".repeat(1 << 21)).unwrap_err();
    assert!(matches!(error.cause, SnapshotCause::TooDense), "{error}");
}

#[test]
fn one_object_holds_a_limited_number_of_values_in_a_list_or_alone() {
    let pod = format!("{{\"kind\": \"Pod\", \"note\": [{}0]}}", "0,".repeat(MAX_OBJECT_VALUES));
    for text in [format!("{{\"items\": [{pod}]}}"), pod] {
        assert_eq!(refusal(text), "1: more than the limit of 500000 keys and values");
    }
}

#[test]
fn keys_and_values_count_together_in_both_formats_and_across_documents() {
    let text = r#"{"a": [1, {"b": null}], "c": "d"}"#;
    let whole: Value = serde_json::from_str(text).unwrap();
    assert_eq!(serde_json::from_str::<LimitedValue<9>>(text).unwrap().0, whole);
    assert_eq!(serde_saphyr::from_str::<LimitedValue<9>>(text).unwrap().0, whole);
    assert!(serde_json::from_str::<LimitedValue<8>>(text).is_err());
    let error = serde_saphyr::from_str::<LimitedValue<8>>(text).err().unwrap();
    assert!(yaml_cause(&error).to_string().contains("limit of 8 keys and values"));
    assert!(json_documents(&text.repeat(2), &mut ValueBudget::new(18)).is_ok());
    assert!(json_documents(&text.repeat(2), &mut ValueBudget::new(17)).is_err());
}

#[test]
fn objects_are_counted_across_documents() {
    let mut snapshot = Snapshot {
        objects: MAX_OBJECTS - 1,
        ..Snapshot::default()
    };
    let mut read_one = || snapshot.read_json(node("n1", 1).to_string().as_bytes(), &Cell::new(1));
    assert!(read_one().is_ok());
    assert!(matches!(read_one().unwrap_err().cause, SnapshotCause::TooManyObjects));
}

#[test]
fn dumps_as_people_save_them_name_the_cause_and_the_fix() {
    let list = |item: Value| json!({"apiVersion": "v1", "items": [item], "kind": "List"});
    let (nodes, pods) = (list(node("n1", 2000)), list(pod("web", "web", "n1", 500)));
    let with_logs = format!("{nodes:#}\n{pods:#}\n==== START logs for container app of pod shop/web ====\n{{");
    assert!(refusal(with_logs).contains("`kubectl cluster-info dump`"));
    assert!(refusal(yaml(&nodes) + &yaml(&pods)).contains("put a line `---` between the two"));
    assert!(!refusal(format!("{nodes:#}\n{{\n  \"kind\": nope}}")).contains("cluster-info"));
    assert!(refusal("{\"items\": NaN}").contains("not valid JSON: expected value"));
}

#[test]
fn a_tenants_annotation_that_cannot_be_read_gets_a_warning() {
    let annotations = json!({"reseat.dev/freeze-until": "05/01/2027"});
    let namespace = json!({"kind": "Namespace", "metadata": {"name": "shop", "annotations": annotations}});
    let warnings = read(&json!([node("n1", 2000), namespace]).to_string()).warnings();
    let expected = "has 1 annotation that cannot be read, such as reseat.dev/freeze-until on Namespace/shop in shop";
    assert_eq!(warnings, ["contains no pods", expected]);
}

#[test]
fn a_dump_without_the_pods_owners_gets_a_warning() {
    let objects = crate::testing::deployment("web", &["n1"], 100, json!({}));
    let warnings = |kept: usize| {
        read(&json!([node("n1", 2000), objects[..kept]]).to_string())
            .warnings()
            .concat()
    };
    assert!(warnings(1).contains("it has no ReplicaSets") && warnings(2).contains("it has no Deployments"));
    assert_eq!(warnings(3), "");
}
