//! Draws devices, and the claims for them. The real controller creates and deallocates the claims.

use std::thread::sleep;
use std::time::Duration;

use reseat_e2e::devices::{DRIVER, VERSION, class, slice};
use reseat_e2e::*;

use super::apps::NAMESPACES;
use super::dice::Dice;
use super::scene::{ZONE, ZONES};

/// Some nodes offer it themselves, and on others the class `gpu` backs it.
pub const BACKED_RESOURCE: &str = "example.com/accelerator";
const TEMPLATES: usize = 6;
const SHARED_CLAIMS: usize = 2;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Devices {
    /// The server is too old.
    None,
    Stable,
    /// With `Features::NEWER_DEVICES`.
    Newer,
}

impl Devices {
    pub fn draw(self, dice: &mut Dice, nodes: &[String]) -> Vec<Value> {
        if self == Self::None {
            return Vec::new();
        }
        let (mut gpu, mut link) = (class(), class());
        gpu["spec"]["extendedResourceName"] = json!((self == Self::Newer).then_some(BACKED_RESOURCE));
        link["metadata"]["name"] = json!("link");
        link["spec"]["selectors"][0]["cel"]["expression"] = json!("device.driver == 'link.example.com'");
        let mut objects = vec![gpu, link, links(dice)];
        objects.extend(
            nodes
                .iter()
                .filter_map(|node| dice.maybe(65, |dice| self.gpus(dice, node))),
        );
        for (namespace, _) in NAMESPACES {
            let object = |kind: &str, name: String, spec: Value| json!({"apiVersion": VERSION, "kind": kind, "metadata": {"namespace": namespace, "name": name}, "spec": spec});
            for n in 0..TEMPLATES {
                objects.push(object(
                    "ResourceClaimTemplate",
                    format!("own-{n}"),
                    json!({"spec": self.requests(dice)}),
                ));
            }
            objects.extend(
                (0..SHARED_CLAIMS).map(|n| object("ResourceClaim", format!("shared-{n}"), self.requests(dice))),
            );
        }
        objects
    }

    /// Makes some pods' specs ask for devices.
    pub fn add_to(self, dice: &mut Dice, spec: &mut Value) {
        match dice.between(0..=19) {
            0..=4 if self > Self::None => {
                let own = |name: &str, n: usize| json!({"name": name, "resourceClaimTemplateName": format!("own-{n}")});
                let second = dice.maybe(20, |dice| own("b", dice.between(0..=TEMPLATES - 1)));
                spec["resourceClaims"] = [own("a", dice.between(0..=TEMPLATES - 1))]
                    .into_iter()
                    .chain(second)
                    .collect();
            }
            5 if self > Self::None => {
                let name = format!("shared-{}", dice.between(0..=SHARED_CLAIMS - 1));
                spec["resourceClaims"] = json!([{"name": "a", "resourceClaimName": name}]);
            }
            6 | 7 if self == Self::Newer => {
                spec["containers"][0]["resources"]["limits"][BACKED_RESOURCE] = json!(dice.pick(&["1", "2"]))
            }
            _ => {}
        }
    }

    fn gpus(self, dice: &mut Dice, node: &str) -> Value {
        let mut slice = slice(node, &dice.some(1..=6, |dice| dice.pick(&["large", "small", "small"])));
        for device in slice["spec"]["devices"].as_array_mut().into_iter().flatten() {
            device["attributes"]["numa"] = json!({"int": dice.between(0..=1)});
            device["attributes"]["firmware"] = json!({"version": dice.pick(&["1.9.0", "1.10.2"])});
            device["capacity"] = json!({"memory": {"value": dice.pick(&["16Gi", "80Gi"])}});
            let chance = if self == Self::Newer { 15 } else { 0 };
            device["taints"] = json!(dice.maybe(chance, |_| [json!({"key": "worn", "effect": "NoSchedule"})]));
        }
        slice
    }

    fn requests(self, dice: &mut Dice) -> Value {
        let mut requests = dice.some(1..=2, |dice| match dice.between(0..=9) {
            0 => json!({"exactly": {"deviceClassName": "link"}}),
            1 | 2 => {
                let alternatives = ["first", "second"].map(|name| {
                    let mut wanted = self.wanted(dice);
                    wanted["name"] = json!(name);
                    wanted
                });
                json!({"firstAvailable": alternatives})
            }
            _ => json!({"exactly": self.wanted(dice)}),
        });
        (requests.iter_mut().zip(["a", "b"])).for_each(|(request, name)| request["name"] = json!(name));
        // reseat does not predict a claim that has both.
        let chance = if json!(requests).to_string().contains("\"All\"") {
            0
        } else {
            30
        };
        let constraints = dice.maybe(chance, |_| [json!({"matchAttribute": format!("{DRIVER}/numa")})]);
        json!({"devices": {"requests": requests, "constraints": constraints}})
    }

    fn wanted(self, dice: &mut Dice) -> Value {
        let expression = dice.pick(&[
            "true",
            "device.attributes['@'].model == 'large'",
            "device.attributes['@'].model in ['small', 'tiny'] && !('other' in device.attributes['nowhere.example.com'])",
            "device.capacity['@'].memory.compareTo(quantity('40Gi')) >= 0",
            "device.attributes['@'].firmware.isGreaterThan(semver('1.9.5'))",
            "cel.bind(gpu, device.attributes['@'], has(gpu.numa) && (gpu.numa < 1 || gpu.model.startsWith('l')))",
        ]);
        let all = dice.percent(10);
        let chance = if self == Self::Newer { 40 } else { 0 };
        json!({
            "deviceClassName": "gpu",
            "selectors": [{"cel": {"expression": expression.replace('@', DRIVER)}}],
            "allocationMode": if all { "All" } else { "ExactCount" },
            "count": (!all).then(|| dice.pick(&[1, 1, 1, 2])),
            "tolerations": dice.maybe(chance, |_| [json!({"key": "worn", "operator": "Exists"})]),
        })
    }

    /// Waits until each claim that only ended pods had is deallocated.
    pub fn wait_for_deallocation(self, api: &Api) {
        if self == Self::None {
            return;
        }
        wait_until("unused claims to be deallocated", || {
            let claims = api.list(&format!("/apis/{VERSION}/resourceclaims"));
            claims.iter().all(|claim| {
                let is_running = |user: &Value| {
                    let pod = api.find(&pod_path(&format!(
                        "{}/{}",
                        claim["metadata"]["namespace"].text(),
                        user["name"].text()
                    )));
                    pod.is_some_and(|pod| !matches!(pod["status"]["phase"].text(), "Succeeded" | "Failed"))
                };
                let status = &claim["status"];
                let is_settled =
                    status["allocation"].is_null() || status["reservedFor"].items_or_empty().iter().any(is_running);
                // The controller looks at an extended resource's claim only when the claim itself changes.
                if !is_settled {
                    let (namespace, name) = (claim["metadata"]["namespace"].text(), claim["metadata"]["name"].text());
                    let path = format!("/apis/{VERSION}/namespaces/{namespace}/resourceclaims/{name}");
                    _ = api.call(
                        "PATCH",
                        &path,
                        Some(&json!({"metadata": {"annotations": {"unused-at": now(0)}}})),
                    );
                }
                is_settled
            })
        });
        // The scheduler hears of claims and of pods through separate watches.
        sleep(Duration::from_millis(100));
    }
}

/// Devices that belong to no node.
fn links(dice: &mut Dice) -> Value {
    let mut slice = slice("links", &["fast"; 5]);
    let term = json!({"matchExpressions": [{"key": ZONE, "operator": "In", "values": [dice.pick(&ZONES)]}]});
    let reach = dice.pick(&[
        json!({"allNodes": true}),
        json!({"nodeSelector": {"nodeSelectorTerms": [term]}}),
    ]);
    merge(
        &mut slice["spec"],
        json!({"driver": "link.example.com", "nodeName": null}),
    );
    merge(&mut slice["spec"], reach);
    slice
}

/// Waits until the claims that are made from the pod's templates exist, and its status names them.
pub fn wait_for_claims(pod: &Value, api: &Api) {
    let count = pod["spec"]["resourceClaims"].items_or_empty().len();
    if count == 0 || shares_claim(pod) {
        return;
    }
    let namespace = pod["metadata"]["namespace"].text();
    let statuses = wait_for("the pod's claims", || {
        let claims = api.list(&format!("/apis/{VERSION}/namespaces/{namespace}/resourceclaims"));
        let statuses: Vec<Value> = (claims.iter().map(|claim| &claim["metadata"]))
            .filter(|claim| claim["ownerReferences"][0]["uid"] == pod["metadata"]["uid"])
            .map(|claim| {
                let name = &claim["annotations"]["resource.kubernetes.io/pod-claim-name"];
                json!({"name": name, "resourceClaimName": claim["name"]})
            })
            .collect();
        (statuses.len() == count).then_some(statuses)
    });
    // If the controller's cache lags between a pod's two claims, it applies each entry without the other, in turn and
    // for ever (kubernetes/kubernetes#138407). A second owner keeps both in place.
    api.apply(
        &format!("{}/status", path_of(pod)),
        &json!({"apiVersion": "v1", "kind": "Pod", "status": {"resourceClaimStatuses": statuses}}),
    );
}

pub fn needs_devices(pod: &Value) -> bool {
    !pod["spec"]["resourceClaims"].is_null()
        || !pod["spec"]["containers"][0]["resources"]["limits"][BACKED_RESOURCE].is_null()
}

/// If the pod is its last user, whether a replacement finds the claim still allocated is a race.
pub fn shares_claim(pod: &Value) -> bool {
    !pod["spec"]["resourceClaims"][0]["resourceClaimName"].is_null()
}
