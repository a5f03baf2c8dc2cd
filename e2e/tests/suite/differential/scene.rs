//! Draws a cluster: nodes, volumes, owners, Services, and the pods that stand there already.

use std::collections::HashSet;

use reseat_e2e::*;

use super::apps::{App, NAMESPACES};
use super::devices::{BACKED_RESOURCE, Devices, needs_devices};
use super::dice::Dice;

pub const ZONE: &str = "topology.kubernetes.io/zone";
pub const ZONES: [&str; 3] = ["a", "b", "c"];
pub const IMAGES: [&str; 4] = [
    "app.example/small:1",
    "app.example/medium:1",
    "app.example/large:latest",
    "app.example/huge:2",
];
pub const GPU: &str = "example.com/gpu";
pub const CLAIMS_PER_NAMESPACE: usize = 10;

pub struct Scene {
    apps: Vec<App>,
    /// The manifests of the pods that have a node, and that nothing has disturbed yet.
    pub residents: Vec<Value>,
    pods_made: usize,
}

impl Scene {
    pub fn draw(dice: &mut Dice, size: usize, devices: Devices, api: &Api) -> Self {
        let names: Vec<String> = (1..=size).map(|number| format!("n{number}")).collect();
        let mut objects = vec![json!({
            "apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "sandbox"},
            "handler": "sandbox", "overhead": {"podFixed": {"cpu": "250m", "memory": "120Mi"}},
        })];
        objects.extend(NAMESPACES.map(|(name, team)| {
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": {"team": team}}})
        }));
        api.create_all(&objects);

        // Some clusters have no zones, and in some a few nodes lack theirs.
        let zoned = dice.pick(&[0, 85, 100, 100]);
        let mut objects: Vec<Value> = names.iter().flat_map(|name| draw_node(dice, name, zoned)).collect();
        for (namespace, _) in NAMESPACES {
            objects.extend(
                (0..CLAIMS_PER_NAMESPACE).flat_map(|n| draw_storage(dice, &format!("{namespace}/disk-{n}"), &names)),
            );
            objects.extend(dice.maybe(50, |_| service(namespace, "front", json!({"tier": "front"}))));
        }
        objects.extend(devices.draw(dice, &names));
        let mut apps: Vec<App> = (0..App::COUNT)
            .map(|index| App::draw(dice, index, &names, devices))
            .collect();
        for app in &mut apps {
            objects.extend(dice.maybe(35, |_| service(app.namespace, &app.name, json!({"app": app.name}))));
            app.create_owner(dice, api);
        }
        api.create_all(&objects);

        // These were not placed by the rules, as pods are not once labels and taints have changed.
        let mut scene = Self {
            apps,
            residents: Vec::new(),
            pods_made: 0,
        };
        let mut residents = dice.some(size..=2 * size, |dice| {
            let mut pod = scene.next_pod(dice);
            pod["spec"]["nodeName"] = json!(dice.pick(&names));
            pod
        });
        // A kubelet refuses a second pod on a host port. The scheduler relies on that, and frees the port when either goes.
        let mut ports_in_use = HashSet::new();
        residents.retain(|pod| !has_host_port(pod) || ports_in_use.insert(pod.node().to_owned()));
        // Only the scheduler allocates devices.
        residents.retain(|pod| !needs_devices(pod));
        api.create_all(&residents);
        scene.residents = residents;
        scene
    }

    pub fn next_pod(&mut self, dice: &mut Dice) -> Value {
        self.pods_made += 1;
        self.apps[dice.between(0..=App::COUNT - 1)].pod(dice, self.pods_made)
    }

    pub fn take_resident(&mut self, dice: &mut Dice) -> Option<Value> {
        let last = self.residents.len().checked_sub(1)?;
        Some(self.residents.swap_remove(dice.between(0..=last)))
    }

    /// Takes a pod as far as its controller would wait for, and gives the manifest of its replacement.
    pub fn evict(&mut self, old: &Value, api: &Api) -> Value {
        let owner = old["metadata"]["ownerReferences"][0]["kind"].text_or_empty();
        let waits = !matches!(owner, "ReplicaSet" | "ReplicationController");
        api.delete(&format!(
            "{}{}",
            path_of(old),
            if waits { "?gracePeriodSeconds=0" } else { "" }
        ));
        self.pods_made += 1;
        let mut pod = old.clone();
        pod["metadata"]["name"] = json!(format!(
            "{}-{}",
            old["metadata"]["labels"]["app"].text(),
            self.pods_made
        ));
        pod["spec"]["nodeName"] = Value::Null;
        pod
    }

    /// Sometimes ends or resizes a pod, and returns it. No kubelet runs here, so a deleted pod stays terminating.
    pub fn stir(&mut self, dice: &mut Dice, api: &Api) -> Option<Value> {
        let pod = dice.maybe(35, |dice| self.take_resident(dice))??;
        let path = path_of(&pod);
        let set_status = |status: Value| _ = api.patch(&format!("{path}/status"), json!({"status": status}));
        match dice.between(0..=9) {
            0..=2 => api.delete(&path),
            3..=6 => api.delete(&format!("{path}?gracePeriodSeconds=0")),
            7 => set_status(json!({"phase": dice.pick(&["Succeeded", "Failed"])})),
            _ => {
                let mut status = Behaviour::Healthy.status(&pod);
                let held = json!({"cpu": dice.pick(&["50m", "900m"]), "memory": dice.pick(&["64Mi", "2Gi"])});
                merge(
                    &mut status["containerStatuses"][0],
                    json!({"resources": {"requests": held}, "allocatedResources": held}),
                );
                if dice.percent(40) {
                    status["conditions"] =
                        json!([{"type": "PodResizePending", "status": "True", "reason": "Infeasible"}]);
                }
                set_status(status);
            }
        }
        Some(pod)
    }
}

/// A node, and perhaps the CSINode that limits its volumes.
fn draw_node(dice: &mut Dice, name: &str, zoned: u32) -> Vec<Value> {
    let mut node = node(name)
        .cpu(dice.pick(&["1930m", "4", "4", "7910m", "16"]))
        .memory(dice.pick(&["7Gi", "16Gi", "16Gi", "31500Mi"]))
        .resource("pods", dice.pick(&["4", "30", "110", "110"]))
        .resource("ephemeral-storage", dice.pick(&["10Gi", "100Gi"]))
        .label("pool", dice.pick(&["general", "general", "batch"]))
        .label("generation", dice.pick(&["3", "5", "7"]));
    if dice.percent(zoned) {
        node = node.zone(dice.pick(&ZONES));
    }
    if dice.percent(80) {
        node = node.label("rack", dice.pick(&["r1", "r2", "r3", "r4"]));
    }
    if dice.percent(40) {
        node = node.label("disk", dice.pick(&["ssd", "hdd"]));
    }
    if dice.percent(25) {
        node = node.resource(GPU, dice.pick(&["1", "4"]));
    }
    if dice.percent(15) {
        node = node.resource(BACKED_RESOURCE, "2");
    }
    let taints = [
        (12, "dedicated", "NoSchedule"),
        (4, "broken", "NoExecute"),
        (15, "spot", "PreferNoSchedule"),
        (10, "old", "PreferNoSchedule"),
    ];
    for (chance, key, effect) in taints {
        if dice.percent(chance) {
            node = node.taint(key, dice.pick(&["yes", "very"]), effect);
        }
    }
    if dice.percent(7) {
        node = node.cordoned();
    }
    let mut node = node.object();
    let images = IMAGES.iter().zip([10_u64, 300, 900, 2500]).filter(|_| dice.percent(35));
    node["status"]["images"] = images
        .map(|(image, size)| json!({"names": [image], "sizeBytes": size << 20}))
        .collect();

    let limit = dice.maybe(75, |dice| {
        let drivers = ["disk.example.com", "ebs.csi.aws.com"]
            .map(|driver| json!({"name": driver, "nodeID": name, "allocatable": {"count": dice.between(1..=3)}}));
        let annotations = json!({"storage.alpha.kubernetes.io/migrated-plugins": "kubernetes.io/aws-ebs"});
        let metadata = json!({"name": name, "annotations": annotations});
        json!({"apiVersion": "storage.k8s.io/v1", "kind": "CSINode", "metadata": metadata, "spec": {"drivers": drivers}})
    });
    [node].into_iter().chain(limit).collect()
}

fn draw_storage(dice: &mut Dice, name: &str, nodes: &[String]) -> [Value; 2] {
    let (node, zone) = (dice.pick(nodes), dice.pick(&ZONES));
    let reach = dice.pick(&[
        None,
        None,
        None,
        Some((ZONE, zone)),
        Some(("pool", "general")),
        Some(("kubernetes.io/hostname", &node)),
    ]);
    let (mut volume, mut claim) = (volume(name, reach), claim(name));
    if dice.percent(25) {
        let key = dice.pick(&[ZONE, "failure-domain.beta.kubernetes.io/zone"]);
        volume["metadata"]["labels"] = json!({key: dice.pick(&["a", "b", "a__c"])});
    } else if reach.is_none() && dice.percent(50) {
        let disk = json!({"volumeID": format!("vol-{}", name.replace('/', "-"))});
        merge(&mut volume["spec"], json!({"csi": null, "awsElasticBlockStore": disk}));
    }
    if dice.percent(20) {
        volume["spec"]["accessModes"] = json!(["ReadWriteOncePod"]);
        claim["spec"]["accessModes"] = json!(["ReadWriteOncePod"]);
    }
    [volume, claim]
}

fn service(namespace: &str, name: &str, selector: Value) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {"namespace": namespace, "name": name},
        "spec": {"clusterIP": "None", "selector": selector},
    })
}

fn has_host_port(pod: &Value) -> bool {
    let containers = ["containers", "initContainers"]
        .into_iter()
        .flat_map(|list| pod["spec"][list].items_or_empty());
    containers
        .flat_map(|container| container["ports"].items_or_empty())
        .any(|port| !port["hostPort"].is_null())
}
