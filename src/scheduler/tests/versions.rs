//! The rules of 1.35 and later, which no scheduler in the tests has. The values are worked out from its source.

use serde_json::{Value, json};

use crate::{
    api::Scoring,
    cluster::Version,
    scheduler::{IncomingPod, Plugin, Scheduler},
    testing::*,
};

/// Asks about the Pending pod `new`, which has this patch, on the nodes a1 and a2 and whatever `objects` adds.
fn on_version<T>(
    minor: u16,
    objects: &[Value],
    patch: &Value,
    ask: impl FnOnce(&Scheduler<'_>, &IncomingPod<'_>) -> T,
) -> T {
    let base = [
        node("a1", 4000),
        node("a2", 4000),
        merged(unschedulable("new", 100), patch.clone()),
    ];
    let mut cluster = cluster(base.into_iter().chain(objects.iter().cloned()));
    cluster.set_version(Version(minor));
    ask(
        &Scheduler::new(&cluster),
        &IncomingPod::pending(cluster.pod(&NAMESPACE.into(), "new").unwrap()),
    )
}

/// The plugin's weighted scores for a1 and a2.
fn scores(minor: u16, plugin: Plugin, objects: &[Value], patch: &Value) -> [i32; 2] {
    on_version(minor, objects, patch, |scheduler, incoming| {
        let ranking = scheduler.rank(incoming, Scoring::LeastAllocated);
        [0, 1].map(|node| {
            (ranking.scores(node).into_iter().find(|(own, _)| *own == plugin)).map_or(0, |(_, score)| score)
        })
    })
}

fn refusals(minor: u16, objects: &[Value], patch: &Value) -> String {
    on_version(minor, objects, patch, |scheduler, incoming| {
        scheduler.failure_message(incoming)
    })
}

fn requesting(requests: Value) -> Value {
    json!({"spec": {"containers": [{"name": "app", "image": "app", "resources": {"requests": requests}}]}})
}

#[test]
fn from_1_36_balance_scores_what_the_pod_changes() {
    // a1 has 50% of its CPU and 1% of its memory requested, which scores 75, and 86 with the pod. a2 goes from 100 to 88.
    let (busy, patch) = (
        [pod("busy", "busy", "a1", 2000)],
        requesting(json!({"cpu": "100m", "memory": "4Gi"})),
    );
    let balance = |minor| scores(minor, Plugin::NodeResourcesBalancedAllocation, &busy, &patch);
    assert_eq!(balance(35), [86, 88]);
    assert_eq!(balance(36), [50 + (50 + 86 - 75) / 2, 50 + (50 + 88 - 100) / 2]);
    assert_eq!(balance(40), balance(36));
}

#[test]
fn image_volumes_count_from_1_36_and_raise_the_ceiling_from_1_37() {
    // Half of the nodes hold the image, so it counts as 500 MiB, between 23 MiB and 1,000 MiB for each image.
    let holder = [merged(
        node("a1", 4000),
        json!({"status": {"images": [{"names": ["data:1"], "sizeBytes": 1000 << 20}]}}),
    )];
    let patch = json!({"spec": {"volumes": [{"name": "data", "image": {"reference": "data:1"}}]}});
    let of_holder = [35, 36, 37].map(|minor| scores(minor, Plugin::ImageLocality, &holder, &patch)[0]);
    assert_eq!(of_holder, [0, 100 * 477 / 977, 100 * 477 / 1977]);
}

/// An unbound claim of 10 GiB, whose driver reports its free storage on a1 and a2.
fn storage(free: [&str; 2], driver: Value) -> (Vec<Value>, Value) {
    let capacities = ["a1", "a2"].into_iter().zip(free).map(|(node, free)| {
        json!({
            "kind": "CSIStorageCapacity", "metadata": {"name": node, "namespace": "csi"}, "storageClassName": "disk",
            "capacity": free, "nodeTopology": {"matchLabels": {"kubernetes.io/hostname": node}},
        })
    });
    let others = [
        json!({"kind": "StorageClass", "metadata": {"name": "disk"}, "provisioner": "csi", "volumeBindingMode": "WaitForFirstConsumer"}),
        json!({"kind": "CSIDriver", "metadata": {"name": "csi"}, "spec": merged(json!({"storageCapacity": true}), driver)}),
        json!({"kind": "CSINode", "metadata": {"name": "a1"}, "spec": {"drivers": [{"name": "csi"}]}}),
        json!({"kind": "CSINode", "metadata": {"name": "a2"}, "spec": {"drivers": []}}),
        json!({
            "kind": "PersistentVolumeClaim", "metadata": {"name": "data", "namespace": NAMESPACE},
            "spec": {"storageClassName": "disk", "resources": {"requests": {"storage": "10Gi"}}},
        }),
    ];
    let patch = json!({"spec": {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]}});
    (capacities.chain(others).collect(), patch)
}

#[test]
fn an_unbound_claim_needs_free_storage_and_from_1_37_prefers_more() {
    let (objects, patch) = storage(["100Gi", "40Gi"], json!({}));
    assert_eq!(
        [36, 37].map(|minor| scores(minor, Plugin::VolumeBinding, &objects, &patch)),
        [[0, 0], [90, 75]]
    );
    let (objects, patch) = storage(["5Gi", "40Gi"], json!({"preventPodSchedulingIfMissing": true}));
    assert_eq!(
        refusals(37, &objects, &patch),
        "0/2 nodes are available: 1 csi CSI driver is not installed on the node, 1 node(s) did not have enough free storage."
    );
}

#[test]
fn from_1_36_a_node_must_declare_the_features_that_the_pod_needs() {
    let declaring = [merged(
        node("a1", 4000),
        json!({"status": {"declaredFeatures": ["UserNamespacesHostNetworkSupport"]}}),
    )];
    let patch = json!({"spec": {"hostNetwork": true, "hostUsers": false}});
    assert!(refusals(35, &declaring, &patch).starts_with("2/2"));
    assert_eq!(
        refusals(36, &declaring, &patch),
        "1/2 nodes are available: 1 node(s) didn't match Pod's required features."
    );
}

#[test]
fn a_resize_counts_by_container_until_1_36_and_by_sums_from_1_37() {
    // Two containers swap their sizes: 3 + 3 cores by container, and 4 by sums.
    let container = |name: &str, cpu: &str| json!({"name": name, "resources": {"requests": {"cpu": cpu}}});
    let swapping = json!({
        "spec": {"containers": [container("a", "3"), container("b", "1")]},
        "status": {"containerStatuses": [container("a", "1"), container("b", "3")]},
    });
    let whole = json!({
        "spec": {"resources": {"requests": {"cpu": "1"}}},
        "status": {"resources": {"requests": {"cpu": "2"}}, "allocatedResources": {"cpu": "3"}},
    });
    let objects = [
        merged(pod("p", "p", "a1", 0), swapping),
        merged(pod("q", "q", "a2", 0), whole),
    ];
    let held = |minor| {
        on_version(minor, &objects, &json!({}), |scheduler, _| {
            [0, 1].map(|node| scheduler.load(node).requests.cpu())
        })
    };
    assert_eq!([held(36), held(37)], [[6000, 3000], [4000, 3000]]);
}

#[test]
fn from_1_35_a_replacement_lacks_the_zone_label_that_binding_copied() {
    let mut cluster = cluster([
        node("a1", 4000),
        merged(
            pod("p", "p", "a1", 0),
            json!({"metadata": {"labels": {"topology.kubernetes.io/zone": "a"}}}),
        ),
    ]);
    let labels = [34, 35].map(|minor| {
        cluster.set_version(Version(minor));
        IncomingPod::replacing(&cluster, cluster.pod(&NAMESPACE.into(), "p").unwrap())
            .labels
            .iter()
            .count()
    });
    assert_eq!(labels, [2, 1]);
}

#[test]
fn a_nominee_of_equal_priority_counts_for_ports_and_anti_affinity() {
    let listening = json!({"spec": {"containers": [{"name": "app", "ports": [{"hostPort": 80}]}]}});
    let term = json!({"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": "nominee"}}});
    let avoiding =
        json!({"spec": {"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}}});
    for (patch, priority, open) in [(&listening, 0, "1/2"), (&avoiding, 0, "1/2"), (&listening, -1, "2/2")] {
        let nominated = json!({"spec": {"priority": priority}, "status": {"nominatedNodeName": "a1"}});
        let nominee = merged(merged(unschedulable("nominee", 100), listening.clone()), nominated);
        assert!(refusals(35, &[nominee], patch).starts_with(open), "{patch}");
    }
}

#[test]
fn from_1_35_a_node_scores_for_having_an_earlier_alternative() {
    let alternative = |model: &str| {
        let expression = format!("device.attributes['gpu.example.com'].model == '{model}'");
        json!({"name": model, "deviceClassName": "gpu", "selectors": [{"cel": {"expression": expression}}]})
    };
    let either = claim_template(
        "either",
        json!({"firstAvailable": [alternative("large"), alternative("small")]}),
    );
    let objects = [
        gpu_class(),
        vec![either, gpus("a1", &["small"]), gpus("a2", &["large"])],
    ]
    .concat();
    let by_version = [34, 35].map(|minor| scores(minor, Plugin::DynamicResources, &objects, &claiming("either")));
    assert_eq!(by_version, [[0, 0], [2 * (100 * 7 / 8), 2 * 100]]);
}

#[test]
fn from_1_36_every_class_backs_a_resource_and_a_rule_may_taint_devices() {
    let mut objects = [gpu_class(), vec![gpus("a1", &["small"])]].concat();
    let patch = requesting(json!({"deviceclass.resource.kubernetes.io/gpu": "1"}));
    assert!(refusals(35, &objects, &patch).contains("2 Insufficient"));
    assert_eq!(
        refusals(36, &objects, &patch),
        "1/2 nodes are available: 1 cannot allocate all claims."
    );
    let spec = json!({"deviceSelector": {"pool": "a1"}, "taint": {"key": "worn", "effect": "NoSchedule"}});
    objects.push(json!({"kind": "DeviceTaintRule", "metadata": {"name": "worn"}, "spec": spec}));
    assert!(refusals(37, &objects, &patch).starts_with("0/2"));
}
