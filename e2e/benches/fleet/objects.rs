//! The API objects of a fleet, complete as the API server would have stored them.

use reseat_e2e::{Behaviour, Json, Value, json, merge, pod};

const HOST: &str = "kubernetes.io/hostname";
const ZONE: &str = "topology.kubernetes.io/zone";
const LONG_AGO: &str = "2026-01-01T00:00:00Z";

#[derive(Clone, Copy)]
pub enum Rule {
    None,
    Pool,
    Apart,
    RatherApart,
    SpreadByZone,
    SpreadByZoneAndHost,
}

/// A ReplicaSet and its pods.
pub struct App {
    pub number: usize,
    /// How many pods the fleet has before this one's.
    pub first_pod: usize,
    pub namespace: String,
    pub millicores: usize,
    /// The number of each pod's node.
    pub nodes: Vec<usize>,
    pub rule: Rule,
    pub pods_differ: bool,
}

pub fn namespace(name: &str) -> Value {
    stored(
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}),
        0,
    )
}

pub fn unschedulable(number: usize, cores: &str) -> Value {
    let mut pod = pod(&format!("team-0/large-{number}")).cpu(cores).object();
    let verdict =
        json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "lastTransitionTime": LONG_AGO});
    pod["status"] = json!({"phase": "Pending", "conditions": [verdict]});
    stored(pod, 1 << 31 | number)
}

/// Adds what the API server would. `serial` must differ among the objects of one kind.
pub fn stored(mut object: Value, serial: usize) -> Value {
    let managed = |part: &str| {
        json!({
            "manager": part, "operation": "Update", "apiVersion": object["apiVersion"], "time": LONG_AGO,
            "fieldsType": "FieldsV1", "fieldsV1": {format!("f:{part}"): field_set(&object[part])},
        })
    };
    let managed = ["metadata", "spec", "status"].map(managed);
    let added = json!({"uid": uid(object["kind"].text(), serial), "creationTimestamp": LONG_AGO, "generation": 1});
    merge(&mut object["metadata"], added);
    object["metadata"]["managedFields"] = json!(managed);
    object
}

fn uid(kind: &str, serial: usize) -> String {
    format!("{:08x}-0000-4000-8000-{serial:012x}", kind.len())
}

/// The fields of a value as `managedFields` lists them, which is nearly half of a pod's bytes.
fn field_set(value: &Value) -> Value {
    let own = std::iter::once((".".to_owned(), json!({})));
    let keyed = |item: &Value| {
        let key = ["name", "type"].into_iter().find(|key| item[key].is_string())?;
        Some((format!("k:{}", json!({key: item[key]})), field_set(item)))
    };
    match value {
        Value::Object(fields) => own
            .chain(
                fields
                    .iter()
                    .map(|(name, field)| (format!("f:{name}"), field_set(field))),
            )
            .collect(),
        _ => value.as_array().into_iter().flatten().filter_map(keyed).collect(),
    }
}

impl App {
    fn name(&self) -> String {
        format!("service-{}", self.number)
    }

    pub fn replica_set(&self) -> Value {
        let replicas = self.nodes.len();
        let set = json!({
            "apiVersion": "apps/v1",
            "kind": "ReplicaSet",
            "metadata": {"namespace": self.namespace, "name": self.name()},
            "spec": {"replicas": replicas, "selector": self.selector(), "template": self.template()},
            "status": {"observedGeneration": 1, "replicas": replicas, "readyReplicas": replicas, "availableReplicas": replicas},
        });
        stored(set, self.number)
    }

    pub fn pods(self, revision: usize) -> impl Iterator<Item = Value> {
        let owner = json!({
            "apiVersion": "apps/v1", "kind": "ReplicaSet", "name": self.name(), "uid": uid("ReplicaSet", self.number),
            "controller": true,
        });
        let mut first = json!({"apiVersion": "v1", "kind": "Pod"});
        merge(&mut first, self.template());
        let labels = json!({"build": format!("{}.{revision}", self.number)});
        merge(
            &mut first["metadata"],
            json!({"namespace": self.namespace, "ownerReferences": [owner], "labels": labels}),
        );
        first["status"] = Behaviour::Healthy.status(&first);
        let first = stored(first, 0);
        (0..self.nodes.len()).map(move |index| {
            let (mut pod, serial) = (first.clone(), self.first_pod + index);
            pod["metadata"]["name"] = json!(format!("{}-{revision:02}x{index}", self.name()));
            pod["metadata"]["uid"] = json!(uid("Pod", revision << 32 | serial));
            pod["spec"]["nodeName"] = json!(format!("node-{}", self.nodes[index]));
            if self.pods_differ {
                pod["metadata"]["labels"]["serial"] = json!(serial.to_string());
                pod["spec"]["tolerations"] = json!([{"key": format!("only-{serial}"), "operator": "Exists"}]);
                let requests = &mut pod["spec"]["containers"][0]["resources"]["requests"];
                requests["cpu"] = json!(format!("{}m", self.millicores + serial % 11));
                requests["memory"] = json!(format!("{}Ki", 200_000 + serial));
            }
            pod
        })
    }

    fn selector(&self) -> Value {
        json!({"matchLabels": {"app": self.name()}})
    }

    fn template(&self) -> Value {
        let container = |name: &str, port: u16, millicores: usize| {
            let setting =
                |number| json!({"name": format!("OPTION_{number}"), "value": format!("backend-{number}.example:443")});
            json!({
                "name": name,
                "image": format!("images.example/{}/{name}:3.1", self.name()),
                "env": (0..10).map(setting).collect::<Value>(),
                "ports": [{"name": name, "containerPort": port}],
                "resources": {"requests": {"cpu": format!("{millicores}m"), "memory": "200Mi"}, "limits": {"memory": "1Gi"}},
                "livenessProbe": {"httpGet": {"path": "/healthz", "port": port}},
                "volumeMounts": [{"name": "keys", "mountPath": "/run/keys"}],
            })
        };
        let mut spec = json!({
            "containers": [container("server", 8000, self.millicores), container("agent", 9000, 20)],
            "volumes": [{"name": "keys", "secret": {"secretName": self.name()}}],
        });
        merge(&mut spec, self.placement());
        json!({"metadata": {"labels": {"app": self.name(), "team": self.namespace, "tier": "backend"}}, "spec": spec})
    }

    fn placement(&self) -> Value {
        let term = json!({"labelSelector": self.selector(), "topologyKey": HOST});
        let spread = |key: &str| json!({"labelSelector": self.selector(), "topologyKey": key, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"});
        let apart = |rules: Value| json!({"affinity": {"podAntiAffinity": rules}});
        match self.rule {
            Rule::None => json!({}),
            Rule::Pool => json!({"nodeSelector": {"pool": "standard"}}),
            Rule::Apart => apart(json!({"requiredDuringSchedulingIgnoredDuringExecution": [term]})),
            Rule::RatherApart => apart(
                json!({"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 50, "podAffinityTerm": term}]}),
            ),
            Rule::SpreadByZone => json!({"topologySpreadConstraints": [spread(ZONE)]}),
            Rule::SpreadByZoneAndHost => json!({"topologySpreadConstraints": [spread(ZONE), spread(HOST)]}),
        }
    }
}
