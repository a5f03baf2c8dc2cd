//! Draws workloads that between them use every filter and score that reseat models.

use reseat_e2e::*;

use super::devices::Devices;
use super::dice::Dice;
use super::scene::{CLAIMS_PER_NAMESPACE, GPU, IMAGES, ZONE, ZONES};

/// With the value of their `team` label.
pub const NAMESPACES: [(&str, &str); 3] = [("red", "x"), ("green", "x"), ("blue", "y")];
const HOST: &str = "kubernetes.io/hostname";
const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

/// Pods that share a spec, so that selectors find siblings.
pub struct App {
    pub namespace: &'static str,
    pub name: String,
    labels: Value,
    spec: Value,
    owner: Option<Value>,
    has_claims: bool,
}

impl App {
    pub const COUNT: usize = 18;

    pub fn draw(dice: &mut Dice, index: usize, nodes: &[String], devices: Devices) -> Self {
        let name = format!("app{index}");
        let mut spec = json!({
            "schedulerName": dice.maybe(25, |_| PACKING_SCHEDULER),
            "runtimeClassName": dice.maybe(10, |_| "sandbox"),
            "containers": dice.some(1..=2, container),
            "initContainers": dice.maybe(25, |dice| dice.some(1..=3, init_container)),
            "tolerations": dice.maybe(45, |dice| dice.some(1..=3, toleration)),
            "nodeSelector": dice.maybe(12, |dice| dice.pick(&[json!({"pool": "general"}), json!({"disk": "ssd"})])),
            "affinity": {
                "nodeAffinity": node_affinity(dice, nodes),
                "podAffinity": pod_affinity(dice, &name, 8),
                "podAntiAffinity": pod_affinity(dice, &name, 14),
            },
            "topologySpreadConstraints": dice.maybe(35, |dice| spread_constraints(dice, &name)),
            "volumes": dice.maybe(10, |dice| {
                let target = json!({"targetPortal": "disk.example", "iqn": "iqn.2001-04.com.example:disk", "lun": 0, "readOnly": dice.percent(50)});
                let disk = json!({"volumeID": format!("vol-{}", dice.between(1..=3))});
                [dice.pick(&[json!({"name": "inline", "iscsi": target}), json!({"name": "inline", "awsElasticBlockStore": disk})])]
            }),
        });
        for list in ["containers", "initContainers"] {
            for (position, container) in spec[list].as_array_mut().into_iter().flatten().enumerate() {
                container["name"] = json!(format!("{}-{position}", list.to_lowercase()));
                // The API server refuses two containers of one pod on the same host port.
                if position == 0 && dice.percent(12) {
                    container["ports"] = json!([host_port(dice, if list == "containers" { 8080 } else { 8082 })]);
                }
            }
        }
        // An API server before 1.32 does not know the field.
        if dice.percent(10) && kubernetes_minor() >= 32 {
            request_at_pod_level(dice, &mut spec);
        }
        devices.add_to(dice, &mut spec);
        let labels = json!({"app": name, "tier": dice.pick(&["front", "back", "data"])});
        Self {
            namespace: dice.pick(&NAMESPACES).0,
            name,
            labels,
            spec,
            owner: None,
            has_claims: dice.percent(20),
        }
    }

    /// The scheduler spreads a controller's pods by default. No controller runs here, so the owner creates none.
    pub fn create_owner(&mut self, dice: &mut Dice, api: &Api) {
        let selector = json!({"app": self.name});
        let (version, kind, selector) = match dice.between(0..=9) {
            0..=4 => ("apps/v1", "ReplicaSet", json!({"matchLabels": selector})),
            5..=6 => ("apps/v1", "StatefulSet", json!({"matchLabels": selector})),
            7 => ("v1", "ReplicationController", selector),
            _ => return,
        };
        let mut template = json!({"metadata": {"labels": self.labels}, "spec": self.spec});
        template["metadata"]["labels"]["revision"] = json!("old");
        let owner = api.create(&json!({
            "apiVersion": version,
            "kind": kind,
            "metadata": {"namespace": self.namespace, "name": self.name},
            "spec": {"selector": selector, "template": template},
        }));
        let uid = &owner["metadata"]["uid"];
        self.owner =
            Some(json!([{"apiVersion": version, "kind": kind, "name": self.name, "uid": uid, "controller": true}]));
    }

    pub fn pod(&self, dice: &mut Dice, number: usize) -> Value {
        let name = format!("{}-{number}", self.name);
        let mut pod = json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"namespace": self.namespace, "name": name, "labels": self.labels, "ownerReferences": self.owner},
            "spec": self.spec,
        });
        pod["metadata"]["labels"]["revision"] = json!(dice.pick(&["old", "new"]));
        if self.has_claims {
            let first = dice.between(0..=CLAIMS_PER_NAMESPACE - 2);
            let mount =
                |n| json!({"name": format!("disk-{n}"), "persistentVolumeClaim": {"claimName": format!("disk-{n}")}});
            pod["spec"]["volumes"] = (first..=first + dice.pick(&[0, 0, 1])).map(mount).collect();
        }
        pod
    }
}

/// An absent request and a zero one are scored differently.
fn container(dice: &mut Dice) -> Value {
    let mut resources = json!({"requests": {}});
    merge(
        &mut resources["requests"],
        json!({
            "cpu": dice.maybe(80, |dice| dice.pick(&["0", "10m", "100m", "150m", "250m", "0.5", "1100m"])),
            "memory": dice.maybe(80, |dice| dice.pick(&["0", "64Mi", "200M", "512Mi", "1Gi", "2500Mi"])),
            "ephemeral-storage": dice.maybe(8, |dice| dice.pick(&["1Gi", "6Gi"])),
        }),
    );
    if dice.percent(4) {
        resources["limits"] = json!({GPU: "1"});
    }
    let image = if dice.percent(50) {
        dice.pick(&IMAGES).trim_end_matches(":latest")
    } else {
        "app.example/other:1"
    };
    json!({"image": image, "resources": resources})
}

fn init_container(dice: &mut Dice) -> Value {
    let mut container = container(dice);
    container["restartPolicy"] = json!(dice.maybe(50, |_| "Always"));
    container
}

fn host_port(dice: &mut Dice, lowest: usize) -> Value {
    let port = lowest + dice.pick(&[0, 0, 1]);
    json!({
        "containerPort": port,
        "hostPort": port,
        "protocol": dice.pick(&["TCP", "TCP", "UDP"]),
        "hostIP": dice.maybe(35, |dice| dice.pick(&["192.0.2.1", "192.0.2.2", "0.0.0.0"])),
    })
}

/// The pod's figure must cover its containers', so theirs are made small or left out.
fn request_at_pod_level(dice: &mut Dice, spec: &mut Value) {
    let (resource, whole, part) = dice.pick(&[("cpu", "1200m", "100m"), ("memory", "3Gi", "100Mi")]);
    spec["resources"] = json!({"requests": {resource: whole}});
    for list in ["containers", "initContainers"] {
        for container in spec[list].as_array_mut().into_iter().flatten() {
            merge(
                &mut container["resources"]["requests"],
                json!({resource: dice.maybe(40, |_| part)}),
            );
        }
    }
}

fn toleration(dice: &mut Dice) -> Value {
    dice.pick(&[
        json!({"operator": "Exists"}),
        json!({"operator": "Exists", "effect": "NoSchedule"}),
        json!({"key": "dedicated", "operator": "Exists"}),
        json!({"key": "dedicated", "value": "yes", "effect": "NoSchedule"}),
        json!({"key": "broken", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 60}),
        json!({"key": "spot", "operator": "Exists", "effect": "PreferNoSchedule"}),
        json!({"key": "spot", "operator": "Exists", "effect": "NoSchedule"}),
        json!({"key": "old", "value": "very"}),
        json!({"key": "node.kubernetes.io/unschedulable", "operator": "Exists"}),
    ])
}

fn node_affinity(dice: &mut Dice, nodes: &[String]) -> Value {
    let term = |dice: &mut Dice| {
        if dice.percent(12) {
            let operator = dice.pick(&["In", "NotIn"]);
            return json!({"matchFields": [{"key": "metadata.name", "operator": operator, "values": [dice.pick(nodes)]}]});
        }
        json!({"matchExpressions": dice.some(1..=2, node_requirement)})
    };
    json!({
        REQUIRED: dice.maybe(20, |dice| json!({"nodeSelectorTerms": dice.some(1..=2, term)})),
        PREFERRED: dice.maybe(30, |dice| {
            dice.some(1..=3, |dice| json!({"weight": dice.between(1..=100), "preference": term(dice)}))
        }),
    })
}

fn node_requirement(dice: &mut Dice) -> Value {
    let zone = dice.pick(&ZONES);
    let (key, operator, values) = dice.pick(&[
        (ZONE, "In", vec![zone, "a"]),
        (ZONE, "NotIn", vec![zone]),
        ("pool", "In", vec!["general"]),
        ("disk", "NotIn", vec!["hdd"]),
        ("rack", "Exists", vec![]),
        ("disk", "DoesNotExist", vec![]),
        ("generation", "Gt", vec!["3"]),
        ("generation", "Lt", vec!["6"]),
    ]);
    json!({"key": key, "operator": operator, "values": values})
}

fn pod_selector(dice: &mut Dice, own: &str) -> Value {
    let other = format!("app{}", dice.between(0..=App::COUNT - 1));
    match dice.between(0..=19) {
        0..=9 => json!({"matchLabels": {"app": own}}),
        10..=12 => json!({"matchLabels": {"app": other}}),
        13..=15 => json!({"matchExpressions": [{"key": "app", "operator": "In", "values": [own, other]}]}),
        16..=17 => json!({"matchLabels": {"tier": dice.pick(&["front", "back"])}}),
        18 => json!({"matchExpressions": [{"key": "tier", "operator": "NotIn", "values": ["front", "back"]}]}),
        _ => json!({}),
    }
}

fn pod_affinity(dice: &mut Dice, own: &str, chance_of_required: u32) -> Value {
    let term = |dice: &mut Dice| {
        let mut term = json!({
            "topologyKey": dice.pick(&[HOST, HOST, HOST, ZONE, "rack"]),
            "labelSelector": pod_selector(dice, own),
            "namespaces": dice.maybe(15, |dice| [dice.pick(&NAMESPACES).0]),
            "namespaceSelector": dice.maybe(30, |dice| dice.pick(&[
                json!({}),
                json!({"matchLabels": {"team": "x"}}),
                json!({"matchExpressions": [{"key": "team", "operator": "NotIn", "values": ["x"]}]}),
            ])),
        });
        if dice.percent(15) {
            term[dice.pick(&["matchLabelKeys", "mismatchLabelKeys"])] = json!(["revision"]);
        }
        term
    };
    json!({
        REQUIRED: dice.maybe(chance_of_required, |dice| dice.some(1..=2, term)),
        PREFERRED: dice.maybe(20, |dice| {
            dice.some(1..=2, |dice| json!({"weight": dice.between(1..=100), "podAffinityTerm": term(dice)}))
        }),
    })
}

fn spread_constraints(dice: &mut Dice, own: &str) -> Vec<Value> {
    let keys = dice.pick(&[&[HOST][..], &[ZONE], &["rack"], &[ZONE, HOST], &["pool", "rack"]]);
    let constraint = |key: &&str| {
        let hard = dice.percent(50);
        let policy = |dice: &mut Dice| dice.pick(&["Honor", "Ignore"]);
        json!({
            "topologyKey": key,
            "maxSkew": dice.pick(&[1, 1, 2, 3]),
            "whenUnsatisfiable": if hard { "DoNotSchedule" } else { "ScheduleAnyway" },
            "labelSelector": pod_selector(dice, own),
            "minDomains": dice.maybe(if hard { 25 } else { 0 }, |dice| dice.between(2..=5)),
            "nodeAffinityPolicy": dice.maybe(35, policy),
            "nodeTaintsPolicy": dice.maybe(35, policy),
            "matchLabelKeys": dice.maybe(25, |dice| [dice.pick(&["revision", "absent"])]),
        })
    };
    keys.iter().map(constraint).collect()
}
