//! What a plan says of its own effects.

use serde_json::json;

use super::{Fixture, directed, first_skip, labelled, nodes, plan, tainted};
use crate::{
    cluster::ZONE_LABEL,
    testing::{deployment, merged, unschedulable},
};

#[test]
fn a_plan_says_which_workloads_end_up_in_fewer_zones_or_only_on_spot_nodes() {
    let retiring = merged(
        tainted("n1", "retiring").remove(0),
        json!({"metadata": {"labels": {ZONE_LABEL: "a"}}}),
    );
    let spot = labelled("n2", json!({ZONE_LABEL: "b", "karpenter.sh/capacity-type": "spot"}));
    let objects = [vec![retiring], spot, deployment("web", &["n1", "n2"], 100, json!({}))];
    let changes = plan(objects, "strategies: [removePodsViolatingNodeTaints: {}]").resilience;
    let web = json!({"count": 1, "names": ["shop/Deployment/web"]});
    assert_eq!(
        json!(changes),
        json!({"fewerZones": web, "fewerNodes": web, "onlyOnSpot": web})
    );
}

#[test]
fn a_consolidation_says_how_full_the_fleet_gets_and_in_which_currency() {
    let on = |app, node| deployment(app, &[node], 1000, json!({}));
    let saving = |fields| {
        let objects = [nodes(&["n1", "n2"]), on("web", "n1"), on("api", "n2")];
        plan(objects, &directed("consolidate: {}", fields)).saving.unwrap()
    };
    let requests = saving("").requests.unwrap();
    assert_eq!([requests.before["cpu"], requests.after["cpu"]], [25, 50]);
    let currencies =
        ["", "nodeCosts: [perHour: 1]", "nodeCosts: [perHour: 1], currency: EUR"].map(|fields| saving(fields).currency);
    assert_eq!(currencies, [Some("USD".to_owned()), None, Some("EUR".to_owned())]);
}

#[test]
fn a_moves_cause_names_no_pod_of_another_namespace() {
    let on = |app, node| deployment(app, &[node], 1500, json!({}));
    let waiting = merged(
        unschedulable("secret", 3000),
        json!({"metadata": {"namespace": "bank"}}),
    );
    let objects = [nodes(&["n1", "n2"]), on("web", "n1"), on("api", "n2"), vec![waiting]];
    let plan = Fixture::new(objects, &directed("makeRoom: {}", "")).plan();
    assert!(
        plan.moves[0].why.ends_with("for a Pending pod of another namespace"),
        "{}",
        plan.moves[0].why
    );
}

#[test]
fn without_the_pods_owners_a_plan_does_not_advise_downtime() {
    for kept in [1, 2] {
        let web = deployment("web", &["n1"], 100, json!({}))[..kept].to_vec();
        let policy = "{placement: {surge: Always}, strategies: [removePodsViolatingNodeTaints: {}]}";
        let skip = first_skip(&plan([tainted("n1", "retiring"), nodes(&["n2"]), web], policy));
        assert!(
            skip.contains("whether it could be surged is unknown") && !skip.contains("downtime"),
            "{skip}"
        );
    }
}
