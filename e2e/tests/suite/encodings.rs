//! Pods, nodes and ReplicaSets are read as protobuf, and give the same model as their JSON does.

use reseat_e2e::*;

use crate::scenes::unbalanced;

const EVEN: &str = "strategies: [removeDuplicates: {}]";

/// Fields of the fixture that an older API server drops, with the versions that know them.
const NEWER_FIELDS: [(&str, std::ops::Range<u32>); 11] = [
    ("/spec/resourceClaims", 31..u32::MAX),
    ("/image/reference", 31..u32::MAX),
    ("/spec/resources", 32..u32::MAX),
    ("/restartPolicyRules", 34..u32::MAX),
    ("/status/extendedResourceClaimStatus", 34..u32::MAX),
    ("/status/resources", 35..u32::MAX),
    ("/status/allocatedResources", 35..u32::MAX),
    ("/status/declaredFeatures", 35..u32::MAX),
    ("/spec/workloadRef", 35..36),
    ("/spec/schedulingGroup", 36..u32::MAX),
    ("/spec/evictionResponders", 37..u32::MAX),
];

/// The JSON pointer of each scalar in `value`.
fn leaves(value: &Value, pointer: &str) -> Vec<String> {
    let within = |key: &str, child| leaves(child, &format!("{pointer}/{}", key.replace('/', "~1")));
    match value {
        Value::Object(fields) => fields.iter().flat_map(|(key, child)| within(key, child)).collect(),
        Value::Array(items) => (items.iter().enumerate())
            .flat_map(|(index, child)| within(&index.to_string(), child))
            .collect(),
        _ => vec![pointer.to_owned()],
    }
}

fn pod_listings(proxy: &Proxy) -> Vec<Request> {
    let is_listing = |request: &Request| request.path == "/api/v1/pods" && !request.query.contains("watch=");
    proxy.requests().into_iter().filter(is_listing).collect()
}

/// A snapshot holds all that is decoded of each object, and nothing else goes into the model.
#[test]
fn every_modelled_field_is_read_alike_from_protobuf_and_from_json() {
    let objects = yaml(include_str!("../fixtures/every-field.yaml")).items().to_vec();
    let cluster = (Cluster::builder().api_server_only().stored(objects.clone().into_iter())).start();
    for object in &objects {
        let served = cluster.api().get(&path_of(object));
        let is_known = |pointer: &String| {
            (NEWER_FIELDS.iter()).all(|(field, known)| !pointer.contains(field) || known.contains(&kubernetes_minor()))
        };
        for pointer in leaves(object, "").into_iter().filter(is_known) {
            assert_eq!(served.pointer(&pointer), object.pointer(&pointer), "{pointer}");
        }
    }
    let proxy = Proxy::start(&cluster);
    let kubeconfig = cluster.kubeconfig_of("reseat-system/reseat", &proxy.url());
    let snapshot = || {
        let mut items = cluster.reseat("snapshot").env("KUBECONFIG", &kubeconfig).json()["items"]
            .items()
            .to_vec();
        items.retain(|item| objects.iter().any(|object| object["kind"] == item["kind"]));
        items
    };

    let from_protobuf = snapshot();
    proxy.answer_in_json();
    let from_json = snapshot();

    for path in ["/api/v1/pods", "/api/v1/nodes", "/apis/apps/v1/replicasets"] {
        let mut requests = proxy.requests().into_iter();
        assert!(requests.any(|request| request.path == path && request.accepts_protobuf));
        assert!(cluster.api().protobuf(path).starts_with(b"k8s\0"));
    }
    assert_eq!([from_protobuf.len(), from_json.len()], [objects.len(); 2]);
    for (protobuf, json) in from_protobuf.iter().zip(&from_json) {
        assert_eq!(protobuf.to_string(), json.to_string());
    }
}

#[test]
fn a_watch_that_is_cut_off_within_an_event_resumes_in_either_encoding() {
    let cluster = unbalanced(&["shop", "bank"]);
    let proxy = Proxy::start(&cluster);
    let operator = cluster.operator().through(&proxy).start();

    for (cuts, namespace) in [(1, "shop"), (2, "bank")] {
        proxy.truncate_watch("pods");
        cluster.namespace_scope(namespace).run(EVEN).assert_evicted(2);
        assert_eq!(cluster.spread(&format!("{namespace}/web")), [2, 2, 2]);
        assert_eq!(
            operator.log().matches("bytes remaining on stream").count(),
            cuts,
            "{}",
            operator.log()
        );

        proxy.answer_in_json();
        let watches = || {
            proxy
                .requests()
                .iter()
                .filter(|request| request.path == "/api/v1/pods")
                .count()
        };
        let before = watches();
        proxy.cut_connections();
        wait_until("a new watch on pods", || watches() > before);
    }
    assert_eq!(pod_listings(&proxy).len(), 1);
}
