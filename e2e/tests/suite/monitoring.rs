//! The alert rules and the dashboard: that Prometheus takes them, and that the operator serves what they ask for.

use std::fs;

use reseat_e2e::*;

fn read(name: &str) -> Value {
    yaml(&fs::read_to_string(repository(&format!("config/monitoring/{name}"))).expect("the file"))
}

fn promtool(line: &str) -> Invocation {
    Invocation::new(program("promtool"))
        .directory(&repository("config/monitoring"))
        .words(line)
}

/// The `expr` of each item under `inner`, in each item of `list`.
fn expressions(list: &Value, inner: &str) -> Vec<String> {
    let found: Vec<_> = list
        .items()
        .iter()
        .flat_map(|item| item[inner].items())
        .map(|one| one["expr"].text().to_owned())
        .collect();
    assert!(!found.is_empty());
    found
}

#[test]
fn promtool_takes_the_alerts_and_the_dashboards_queries() {
    promtool("check rules --lint-fatal alerts.yaml").succeeds();
    promtool("test rules alerts-test.yaml").succeeds();

    let as_rule = |(index, query): (usize, String)| json!({"record": format!("panel_{index}"), "expr": query.replace("$__range", "1h").replace("$__interval", "5m")});
    let rules: Vec<Value> = expressions(&read("dashboard.json")["panels"], "targets")
        .into_iter()
        .enumerate()
        .map(as_rule)
        .collect();
    promtool("check rules /dev/stdin")
        .stdin(&json!({"groups": [{"name": "panels", "rules": rules}]}).to_string())
        .succeeds();
}

#[test]
fn the_chart_ships_them_unchanged() {
    let flags =
        "--set monitoring.alerts=true,monitoring.dashboard=true,monitoring.serviceMonitor=true,crds.install=false";
    let rendered = Invocation::new(program("helm"))
        .arg("template")
        .arg(repository("config/helm/reseat"))
        .words(flags)
        .succeeds();
    let objects: Vec<Value> = serde_saphyr::from_multiple(&rendered).expect("YAML");
    let one = |kind: &str| objects.iter().find(|object| object["kind"] == kind).expect(kind);

    assert_eq!(one("PrometheusRule")["spec"], read("alerts.yaml"));
    assert_eq!(
        yaml(one("ConfigMap")["data"]["reseat.json"].text()),
        read("dashboard.json")
    );
    let metrics = objects
        .iter()
        .find(|object| object["kind"] == "Service" && object.name().ends_with("-metrics"));
    assert_eq!(
        one("ServiceMonitor")["spec"]["endpoints"][0]["port"],
        metrics.expect("a Service")["spec"]["ports"][0]["name"]
    );
}

#[test]
fn the_operator_serves_every_series_that_they_name() {
    let cluster = Cluster::builder().api_server_only().start();
    let operator = cluster.operator().start();
    // Only a policy that empties nodes has a bill.
    let packing = "strategies: [highNodeUtilization: {thresholds: {cpu: 20}}]";
    cluster.cluster_scope().apply_policy("pack", packing);
    let served = wait_for("the policy's bill", || {
        let (_, served) = operator.get("/metrics").expect("metrics");
        served.contains(r#"policy="pack""#).then_some(served)
    });
    let is_served = |name: &str, label: &str| {
        served
            .lines()
            .any(|line| line.split(['{', ' ']).next() == Some(name) && line.contains(label))
    };

    let queries = [
        expressions(&read("alerts.yaml")["groups"], "rules"),
        expressions(&read("dashboard.json")["panels"], "targets"),
    ];
    for query in queries.concat() {
        assert!(query.contains("reseat_"), "{query}");
        for (start, _) in query.match_indices("reseat_") {
            let selector = &query[start..];
            let name = selector
                .split(|character: char| character != '_' && !character.is_alphanumeric())
                .next()
                .expect("a name");
            assert!(is_served(name, ""), "{name} is not in:\n{served}");
            // Each selector here has at most one matcher, `label="value"` or `label=~"one|other"`.
            let matcher = selector[name.len()..]
                .strip_prefix('{')
                .and_then(|rest| rest.split_once("\"}")?.0.split_once('='));
            if let Some((label, values)) = matcher {
                for value in values.trim_start_matches(['~', '"']).split('|') {
                    assert!(
                        is_served(name, &format!("{label}=\"{value}\"")),
                        "{name} has no {label} {value}"
                    );
                }
            }
            let grouping = query.split_once("by (").and_then(|(_, rest)| rest.split_once(')'));
            for label in grouping.into_iter().flat_map(|(labels, _)| labels.split(", ")) {
                assert!(is_served(name, &format!("{label}=\"")), "{name} has no label {label}");
            }
        }
    }
}
