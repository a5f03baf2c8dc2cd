//! `explain pod` against the real scheduler. For each cause, the tally must be the scheduler's own, and each remedy that
//! is tried must get the pod a node. The remedies are carried out from the JSON alone, as a script would.

use std::path::Path;

use reseat_e2e::*;

/// Every case has a pool of nodes to itself, and a namespace of the same name.
struct Case {
    name: &'static str,
    nodes: Vec<Node>,
    /// What is there before the pod.
    objects: Vec<Value>,
    residents: Vec<Workload>,
    pod: Workload,
    /// A part of the scheduler's message.
    cause: &'static str,
    /// The remedy to try, by its first change.
    action: &'static str,
    more_nodes_help: bool,
}

fn in_pool(pool: &str, workload: Workload) -> Workload {
    workload.pod_spec(&format!("nodeSelector: {{pool: {pool}}}"))
}

fn case(name: &'static str, cause: &'static str, action: &'static str, more_nodes_help: bool) -> Case {
    let pod = in_pool(name, pod(&format!("{name}/new"))).pending();
    Case {
        name,
        nodes: Vec::new(),
        objects: Vec::new(),
        residents: Vec::new(),
        pod,
        cause,
        action,
        more_nodes_help,
    }
}

impl Case {
    /// Adds a node, named after the case with a number.
    fn node(mut self, edit: impl FnOnce(Node) -> Node) -> Self {
        self.nodes.push(edit(
            node(&format!("{}{}", self.name, self.nodes.len() + 1)).label("pool", self.name),
        ));
        self
    }

    fn plain_node(self) -> Self {
        self.node(|node| node)
    }

    /// Adds the Deployment `old`, with one replica on each of the case's nodes of these numbers.
    fn resident(self, numbers: &[usize], edit: impl FnOnce(Workload) -> Workload) -> Self {
        self.named_resident("old", numbers, edit)
    }

    fn named_resident(mut self, name: &str, numbers: &[usize], edit: impl FnOnce(Workload) -> Workload) -> Self {
        let nodes = numbers.iter().map(|number| format!("{}{number}", self.name));
        self.residents.push(edit(
            in_pool(self.name, deployment(&format!("{}/{name}", self.name))).on(nodes),
        ));
        self
    }

    fn objects(self, objects: Vec<Value>) -> Self {
        Self { objects, ..self }
    }

    fn pod(self, edit: impl FnOnce(Workload) -> Workload) -> Self {
        Self {
            pod: edit(self.pod),
            ..self
        }
    }
}

fn affinity(kind: &str, app: &str) -> String {
    format!(
        "affinity: {{{kind}: {{requiredDuringSchedulingIgnoredDuringExecution:
           [{{topologyKey: kubernetes.io/hostname, labelSelector: {{matchLabels: {{app: {app}}}}}}}]}}}}"
    )
}

fn spread_over(key: &str) -> String {
    format!(
        "topologySpreadConstraints:
           [{{maxSkew: 1, topologyKey: {key}, whenUnsatisfiable: DoNotSchedule, labelSelector: {{}}}}]"
    )
}

fn cases() -> Vec<Case> {
    let tainted = |node: Node| node.taint("dedicated", "batch", "NoSchedule");
    let listening = |pod: Workload| pod.container("ports: [{containerPort: 80, hostPort: 8080}]");
    vec![
        case("cpu", "Insufficient cpu", "LowerRequest", false)
            .node(|node| node.cpu("2"))
            .pod(|pod| pod.cpu("2200m")),
        case("memory", "Insufficient memory", "LowerRequest", true)
            .plain_node()
            .resident(&[1], |old| old.memory("10001M"))
            .pod(|pod| pod.memory("8Gi")),
        case("device", "Insufficient example.com/fpga", "LowerRequest", false)
            .node(|node| node.resource("example.com/fpga", "1"))
            .pod(|pod| pod.container("resources: {limits: {example.com/fpga: 2}}")),
        case("scattered", "2 Insufficient cpu", "MovePods", true)
            .plain_node()
            .plain_node()
            .resident(&[1], |old| old.cpu("1500m"))
            .named_resident("other", &[2], |other| other.cpu("1500m"))
            .pod(|pod| pod.cpu("3")),
        case("slots", "Too many pods", "RaisePodLimit", true)
            .node(|node| node.resource("pods", "1"))
            .resident(&[1], |old| old),
        case("selector", "node affinity/selector", "LabelNode", false)
            .node(|node| node.label("disk", "hdd"))
            .pod(|pod| pod.pod_spec("nodeSelector: {disk: ssd}")),
        case("affinity", "node affinity/selector", "DropNodeAffinity", false)
            .node(|node| node.zone("a"))
            .pod(|pod| pod.requires("topology.kubernetes.io/zone", "z")),
        case("toleration", "untolerated taint", "Tolerate", false).node(tainted),
        case("taint", "untolerated taint", "RemoveTaint", false).node(tainted),
        case("cordon", "were unschedulable", "Uncordon", true).node(Node::cordoned),
        case("port", "free ports", "DropHostPort", true)
            .plain_node()
            .resident(&[1], listening)
            .pod(listening),
        case("friend", "pod affinity rules", "SoftenPodAffinity", false)
            .plain_node()
            .pod(|pod| pod.pod_spec(&affinity("podAffinity", "absent"))),
        case("foe", "match pod anti-affinity rules", "SoftenAntiAffinity", true)
            .plain_node()
            .resident(&[1], |old| old)
            .pod(|pod| pod.pod_spec(&affinity("podAntiAffinity", "old"))),
        case(
            "shunned",
            "existing pods anti-affinity",
            "SoftenOthersAntiAffinity",
            true,
        )
        .plain_node()
        .resident(&[1], |old| old.pod_spec(&affinity("podAntiAffinity", "new"))),
        case("skew", "topology spread constraints", "RaiseMaxSkew", true)
            .plain_node()
            .node(|node| node.cpu("10m"))
            .resident(&[1, 1], |old| old)
            .pod(|pod| pod.pod_spec(&spread_over("kubernetes.io/hostname").replace("{}", "{matchLabels: {app: old}}"))),
        case("rack", "missing required label", "SoftenSpread", false)
            .plain_node()
            .pod(|pod| pod.pod_spec(&spread_over("rack"))),
        case("claim", "\"data\" not found", "CreateClaim", false)
            .plain_node()
            .pod(|pod| pod.claims("data")),
        case("volume", "PersistentVolume's node affinity", "ProvideVolume", false)
            .plain_node()
            .objects(vec![
                volume("volume/data", Some(("pool", "gone"))),
                claim("volume/data"),
            ])
            .pod(|pod| pod.claims("data")),
    ]
}

#[test]
fn each_cause_gets_the_schedulers_tally_and_a_remedy_that_works() {
    // It has no policy, and only carries out the run that a remedy creates.
    let cluster = Cluster::start();
    cluster.install_surge_and_nomination();
    let _operator = cluster.operator().webhook().start();
    let cases = cases();
    cases.iter().for_each(|case| cluster.add(case.nodes.clone()));
    cases.iter().for_each(|case| cluster.add(case.objects.clone()));
    cluster.add(cases.iter().flat_map(|case| case.residents.clone()).collect::<Vec<_>>());

    for case in cases {
        let name = format!("{}/new", case.name);
        cluster.add(case.pod.clone());
        let explanation = agreed_explanation(&cluster, &case);
        let found = &explanation["unschedulable"];
        assert_eq!(found["moreNodes"]["helps"], case.more_nodes_help, "{explanation:#}");

        // Dropping the pool's selector is a remedy too, but it would fix every case alike.
        let is_wanted = |remedy: &&Value| remedy["changes"][0]["action"] == case.action;
        let remedy = found["remedies"].items().iter().find(is_wanted);
        let remedy = remedy.unwrap_or_else(|| panic!("no {} in {explanation:#}", case.action));
        carry_out(&cluster, &case, remedy);
        let node = wait_for(&format!("{name} to get a node after {remedy}"), || {
            cluster
                .pods(&name)
                .pop()
                .map(|pod| pod.node().to_owned())
                .filter(|node| !node.is_empty())
        });
        assert!(
            remedy["node"] == node && node.starts_with(case.name),
            "{node} after {remedy}"
        );
    }
}

/// The pod's explanation, once its tally is the first sentence of the scheduler's message.
fn agreed_explanation(cluster: &Cluster, case: &Case) -> Value {
    let name = format!("{}/new", case.name);
    let explanation = cluster.reseat(&format!("explain pod {name} -o json")).json();
    let tally = explanation["placement"]["tally"].text();
    assert!(tally.contains(case.cause), "{explanation:#}");
    // The scheduler may hear of the pod before it hears of the last case's changes. A new pod makes it look again.
    let mut message = String::new();
    for _ in 0..5 {
        message = wait_for("the scheduler's refusal", || {
            cluster.pods(&name)[0].condition("PodScheduled")["message"]
                .as_str()
                .map(str::to_owned)
        });
        if reasons(&message) == reasons(tally) {
            return explanation;
        }
        replace(cluster, &case.pod.object());
    }
    panic!("the scheduler says\n{message}\nbut reseat says\n{tally}");
}

/// Sorted, and in the same words for every release: older ones name the taint, and word a volume's affinity otherwise.
fn reasons(message: &str) -> Vec<String> {
    let message = message.replace("taint {dedicated: batch}", "taint(s)").replace(
        "had volume node affinity conflict",
        "didn't match PersistentVolume's node affinity",
    );
    let first_sentence = message.split(". ").next().unwrap_or_default().trim_end_matches('.');
    let mut parts: Vec<String> = first_sentence
        .split([':', ','])
        .map(|part| part.trim().to_owned())
        .collect();
    parts.sort();
    parts
}

fn replace(cluster: &Cluster, pod: &Value) {
    cluster.api().delete(&(path_of(pod) + "?gracePeriodSeconds=0"));
    cluster.api().create(pod);
}

fn carry_out(cluster: &Cluster, case: &Case, remedy: &Value) {
    let (original, old) = (case.pod.object(), format!("{}/old", case.name));
    for command in remedy["commands"].items() {
        cluster
            .command(Path::new("sh"))
            .arg("-c")
            .arg(command.text())
            .succeeds();
        wait_until("the other pods to be Ready", || {
            cluster.pods(&old).iter().all(Json::is_ready)
        });
    }
    let mut pod = original.clone();
    for change in remedy["changes"].items() {
        let spec = &mut pod["spec"];
        let provide = |claim_name: String| cluster.add(vec![volume(&claim_name, None), claim(&claim_name)]);
        match change["action"].text() {
            "LowerRequest" => {
                let amount = json!({change["resource"].text(): change["to"]});
                merge(
                    &mut spec["containers"][0]["resources"],
                    json!({"requests": amount, "limits": amount}),
                );
            }
            "Tolerate" => spec["tolerations"] = json!([change["taint"]]),
            "DropNodeAffinity" | "SoftenPodAffinity" | "SoftenAntiAffinity" => spec["affinity"] = Value::Null,
            "DropHostPort" => spec["containers"][0]["ports"][0]["hostPort"] = Value::Null,
            "RaiseMaxSkew" => spec["topologySpreadConstraints"][0]["maxSkew"] = change["to"].clone(),
            "SoftenSpread" => spec["topologySpreadConstraints"][0]["whenUnsatisfiable"] = json!("ScheduleAnyway"),
            "CreateClaim" => provide(format!("{}/{}", case.name, change["claim"].text())),
            "ProvideVolume" => {
                provide(format!("{}/nearer", case.name));
                spec["volumes"][0]["persistentVolumeClaim"]["claimName"] = json!("nearer");
            }
            "RaisePodLimit" => {
                let pods = json!({"pods": change["to"].to_string()});
                let path = format!("/api/v1/nodes/{}/status", change["node"].text());
                cluster
                    .api()
                    .patch(&path, json!({"status": {"capacity": pods, "allocatable": pods}}));
            }
            "SoftenOthersAntiAffinity" => {
                assert_eq!(change["of"], format!("Deployment {old}"));
                let path = path_of(&deployment(&old).object());
                let spec = json!({"template": {"spec": {"affinity": null}}});
                cluster.api().patch(&path, json!({"spec": spec}));
                let pods = || cluster.api().list(&format!("/api/v1/namespaces/{}/pods", case.name));
                wait_until("the rollout", || {
                    pods().iter().all(|pod| pod["spec"]["affinity"].is_null())
                });
                // The end of another pod's anti-affinity does not wake a waiting pod; the scheduler's sweep does, in 5 minutes.
                replace(cluster, &pod);
            }
            "MovePods" | "LabelNode" | "RemoveTaint" | "Uncordon" => assert!(!remedy["commands"].items().is_empty()),
            other => panic!("this test cannot carry out {other}"),
        }
    }
    if pod != original {
        replace(cluster, &pod);
    }
}
