//! consolidate by real usage: with good figures, with bad ones, and with none.

use chrono::TimeDelta;
use serde_json::json;

use super::{Fixture, directed, nodes, obstacle, pinned, planned_goals};
use crate::{
    api::ProblemReason,
    cluster::Sample,
    testing::{NAMESPACE, deployment, merged, now},
};

const PEAKS: &str = "peakUsage: {cpu: {url: 'http://prometheus', query: peak}}";

fn sample(cpu: i64) -> Sample {
    Sample {
        cpu,
        memory: 100 << 20,
        taken: Some(now()),
    }
}

/// `web-0` on n1 could join `bare-n2` on n2, of four cores. Each requests 100m.
fn with_arguments(arguments: &str) -> Fixture {
    let objects = [
        nodes(&["n1", "n2"]),
        deployment("web", &["n1"], 100, json!({})),
        pinned("n2", 100),
    ];
    Fixture::new(objects, &directed(&format!("consolidate: {{{arguments}}}"), ""))
}

impl Fixture {
    fn measured(mut self, nodes: &[(&str, Sample)], pods: &[(&str, Sample)]) -> Self {
        (self.usage.nodes).extend(nodes.iter().map(|(name, sample)| ((*name).into(), *sample)));
        let of_pods = pods.iter().map(|(name, sample)| ((*name).into(), *sample));
        self.usage.pods.entry(NAMESPACE.into()).or_default().extend(of_pods);
        self
    }

    fn empties_n1(&self) -> bool {
        planned_goals(&self.plan()) == ["n1"]
    }
}

#[test]
fn a_move_may_take_a_node_up_to_max_usage_by_the_pods_own_figure() {
    let with_web = |cpu, arguments| {
        let nodes = [("n1", sample(cpu)), ("n2", sample(2000))];
        with_arguments(arguments).measured(&nodes, &[("web-0", sample(cpu)), ("bare-n2", sample(1500))])
    };
    assert!(with_web(1200, "").empties_n1());
    let refused = obstacle(&with_web(1201, "").plan(), "n1");
    assert!(
        refused.contains("real usage") && refused.contains("protect.hotNodes"),
        "{refused}"
    );
    assert!(with_web(1201, "maxUsage: {cpu: 90}").empties_n1());
}

#[test]
fn without_its_own_figure_a_pod_counts_as_its_share_of_its_nodes() {
    let with_n1 = |cpu| with_arguments("").measured(&[("n1", sample(cpu)), ("n2", sample(2000))], &[]);
    assert!(with_n1(1000).empties_n1());
    assert!(!with_n1(2000).empties_n1());
}

#[test]
fn no_figure_makes_a_node_look_emptier_than_its_requests_do() {
    let stale = Sample {
        taken: Some(now() - TimeDelta::hours(1)),
        ..sample(1)
    };
    for figure in [
        sample(1),
        sample(0),
        sample(-5000),
        sample(i64::MIN),
        sample(i64::MAX),
        stale,
    ] {
        let objects = [
            nodes(&["n1", "n2"]),
            deployment("web", &["n1"], 500, json!({})),
            pinned("n2", 3000),
        ];
        let fixture = Fixture::new(objects, &directed("consolidate: {}", ""));
        let fixture = fixture.measured(
            &[("n1", figure), ("n2", figure)],
            &[("web-0", figure), ("bare-n2", figure)],
        );
        assert!(!fixture.empties_n1(), "{figure:?}");
    }
}

#[test]
fn a_node_whose_figure_is_below_the_sum_of_its_pods_counts_as_that_sum() {
    let pods = [("web-0", sample(1000)), ("bare-n2", sample(3000))];
    assert!(
        !with_arguments("")
            .measured(&[("n1", sample(1000)), ("n2", sample(1))], &pods)
            .empties_n1()
    );
}

#[test]
fn without_figures_the_plan_says_so_and_a_pod_without_requests_is_not_free() {
    let without_requests = |replicas: usize| {
        let mut pods = deployment("web", &vec!["n1"; replicas], 0, json!({}));
        for pod in &mut pods[..replicas] {
            *pod = merged(
                pod.take(),
                json!({"spec": {"containers": [{"name": "app", "image": "web"}]}}),
            );
        }
        Fixture::new(
            [nodes(&["n1", "n2"]), pods, pinned("n2", 3000)],
            &directed("consolidate: {}", ""),
        )
    };
    assert!(without_requests(4).empties_n1());
    let plan = without_requests(5).plan();
    assert!(plan.moves.is_empty() && plan.strategies[0].message.contains("no usage figures for any node"));
}

#[test]
fn a_layout_that_is_made_at_night_allows_for_each_workloads_peak() {
    let with_answer = |answer: Result<[(&str, f64); 2], &str>| {
        let quiet = [("n1", sample(50)), ("n2", sample(50))];
        let mut fixture = with_arguments(PEAKS).measured(&quiet, &[("web-0", sample(10)), ("bare-n2", sample(10))]);
        let answer = answer.map(|peaks| peaks.into_iter().map(|(name, cores)| (name.into(), cores)).collect());
        let key = ("http://prometheus".to_owned(), "peak".to_owned());
        fixture.usage.queries.insert(key, answer.map_err(str::to_owned));
        fixture
    };
    assert!(with_answer(Ok([("shop/web", 1.5), ("shop/bare-n2", 1.5)])).empties_n1());
    assert!(!with_answer(Ok([("shop/web", 1.5), ("shop/bare-n2", 2.0)])).empties_n1());
    assert!(!with_answer(Ok([("shop/web", 1e300), ("shop/bare-n2", 0.0)])).empties_n1());
    let failed = with_answer(Err("Prometheus cannot be reached")).plan();
    assert!(failed.moves.is_empty());
    assert_eq!(failed.problems[0].reason, ProblemReason::UsageUnavailable.to_string());
}
