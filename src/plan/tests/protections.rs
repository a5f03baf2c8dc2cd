//! What keeps a pod on a tainted node from being evicted.

use serde_json::{Value, json};

use super::{Plan, nodes, plan, reasons, tainted};
use crate::{
    api::SkipReason::{self, *},
    testing::{NAMESPACE, merged, replica_set},
};

const EVICT: &str = "descheduler.alpha.kubernetes.io/evict";

/// Why the two replicas stay, under these policy settings.
fn kept(patch: &Value, others: Vec<Value>, settings: &str) -> Option<SkipReason> {
    let web = replica_set("web", &["a1"; 2], 100, patch.clone());
    let policy = format!("{settings}\nstrategies: [removePodsViolatingNodeTaints: {{}}]");
    let plan = plan([tainted("a1", "old"), nodes(&["a2"]), web, others], &policy);
    assert_eq!(plan.moves.len() + plan.skips.len(), 2);
    reasons(&plan).first().copied()
}

fn annotated(key: &str, value: &str) -> Value {
    json!({"metadata": {"annotations": {key: value}}})
}

fn owned_by(kind: &str) -> Value {
    json!({"metadata": {"ownerReferences": [{"kind": kind, "name": "web", "controller": true}]}})
}

fn volume(volume: Value) -> Value {
    json!({"spec": {"volumes": [volume]}})
}

fn budget(name: &str, allowed: i32) -> Value {
    json!({
        "kind": "PodDisruptionBudget", "metadata": {"name": name, "namespace": NAMESPACE},
        "spec": {"selector": {}}, "status": {"disruptionsAllowed": allowed, "currentHealthy": 2, "desiredHealthy": 2 - allowed},
    })
}

#[test]
fn each_protection_holds_until_it_is_turned_off_and_consent_lifts_only_some() {
    let (none, claims) = (json!({}), json!({"spec": {"resourceClaims": [{"name": "gpu"}]}}));
    let claim = volume(json!({"name": "data", "persistentVolumeClaim": {"claimName": "data"}}));
    // The pod, the settings that keep it, those that do not, the reason, and whether the owner's consent lifts it.
    let table = [
        (
            annotated("descheduler.alpha.kubernetes.io/prefer-no-eviction", ""),
            "",
            "preferNoEviction: false",
            OptedOut,
            false,
        ),
        (
            annotated("karpenter.sh/do-not-disrupt", "true"),
            "",
            "doNotDisrupt: false",
            OptedOut,
            false,
        ),
        (
            annotated("cluster-autoscaler.kubernetes.io/safe-to-evict", "false"),
            "",
            "doNotDisrupt: false",
            OptedOut,
            false,
        ),
        (owned_by("DaemonSet"), "", "daemonSetPods: false", DaemonSet, false),
        (
            json!({"spec": {"priority": 2_000_000_000}}),
            "",
            "systemCriticalPods: false",
            Priority,
            false,
        ),
        (
            none.clone(),
            "priorityThreshold: {value: 0}",
            "priorityThreshold: {value: 1}",
            Priority,
            false,
        ),
        (
            none.clone(),
            "priorityThreshold: {className: missing}",
            "",
            Priority,
            false,
        ),
        (owned_by("Job"), "", "movableOwners: [Job]", UnmovableOwner, true),
        (
            volume(json!({"name": "cache", "emptyDir": {}})),
            "",
            "localStorage: HostPath",
            LocalStorage,
            true,
        ),
        (
            volume(json!({"name": "istio-data", "emptyDir": {}})),
            "localStorage: All",
            "",
            LocalStorage,
            true,
        ),
        (
            volume(json!({"name": "logs", "hostPath": {}})),
            "",
            "localStorage: None",
            LocalStorage,
            true,
        ),
        (claim, "pvcs: true", "", PersistentVolumeClaim, true),
        (claims, "resourceClaims: true", "", ResourceClaims, true),
        (none.clone(), "podsWithoutPdb: true", "", NoPdb, true),
        (none.clone(), "minReplicas: 3", "minReplicas: 2", TooFewReplicas, true),
        (none, "minPodAge: 1000h", "minPodAge: 1h", TooYoung, true),
        (
            json!({"status": {"phase": "Pending", "conditions": [], "startTime": "2026-01-31T23:59:00Z"}}),
            "",
            "unsettledWorkloads: false",
            UnsettledWorkload,
            false,
        ),
    ];
    for (pod, on, off, reason, lifted) in table {
        let kept = |pod: &Value, protect| {
            kept(
                pod,
                Vec::new(),
                &format!("placement: {{check: None}}\nprotect: {{{protect}}}"),
            )
        };
        assert_eq!(kept(&pod, on), Some(reason), "{pod} {on}");
        assert_eq!(kept(&pod, off), None, "{pod} {off}");
        assert_eq!(
            kept(&merged(pod.clone(), annotated(EVICT, "")), on),
            (!lifted).then_some(reason),
            "{pod} {on}"
        );
    }
}

#[test]
fn some_pods_stay_under_any_settings() {
    assert_eq!(kept(&annotated(EVICT, "false"), Vec::new(), ""), Some(OptedOut));
    assert_eq!(
        kept(&annotated("kubernetes.io/config.mirror", "x"), Vec::new(), ""),
        Some(StaticPod)
    );
    assert_eq!(
        kept(&json!({"metadata": {"ownerReferences": []}}), Vec::new(), ""),
        Some(NoController)
    );
}

#[test]
fn what_cannot_be_predicted_is_not_guessed() {
    let elsewhere = json!({"spec": {"schedulerName": "volcano"}});
    assert_eq!(kept(&elsewhere, Vec::new(), ""), Some(UnknownScheduler));
    assert_eq!(
        kept(
            &elsewhere,
            Vec::new(),
            "placement: {schedulers: [{name: volcano, scoring: MostAllocated}]}"
        ),
        None
    );
    assert_eq!(
        kept(&json!({"spec": {"resourceClaims": [{"name": "gpu"}]}}), Vec::new(), ""),
        Some(ResourceClaims)
    );
}

#[test]
fn a_budget_sets_the_pace_and_not_the_number() {
    assert_eq!(kept(&json!({}), vec![budget("one", 1)], ""), None);
    assert_eq!(kept(&json!({}), vec![budget("none", 0)], ""), Some(DisruptionBudget));
    assert_eq!(
        kept(&json!({}), vec![budget("one", 1), budget("other", 1)], ""),
        Some(MultiplePdbs)
    );
}

#[test]
fn pods_that_are_down_already_count() {
    let wants_three = || {
        vec![merged(
            replica_set("web", &[], 0, json!({})).remove(0),
            json!({"spec": {"replicas": 3}}),
        )]
    };
    assert_eq!(kept(&json!({}), wants_three(), ""), Some(WorkloadUnavailable));
    assert_eq!(
        kept(&json!({}), wants_three(), "limits: {unavailablePerWorkload: 2}"),
        None
    );
}

#[test]
fn each_limit_binds() {
    for limit in ["total", "perNode", "perNamespace"] {
        assert_eq!(
            kept(&json!({}), Vec::new(), &format!("limits: {{{limit}: 1}}")),
            Some(LimitReached)
        );
        assert_eq!(kept(&json!({}), Vec::new(), &format!("limits: {{{limit}: 2}}")), None);
    }
}

#[test]
fn an_entry_narrows_the_scope_and_overrides_one_protection() {
    let single = |app| replica_set(app, &["a1"], 100, json!({"spec": {"priority": i32::from(app == "db")}}));
    let policy = "scope: {podSelector: {matchExpressions: [{key: app, operator: NotIn, values: [api]}]}}
protect: {priorityThreshold: {value: 1}}
strategies:
- removePodsViolatingNodeTaints: {}
  protect: {lastReadyReplica: false}
  scope: {podSelector: {matchExpressions: [{key: app, operator: NotIn, values: [cache]}]}}";
    let plan = plan(
        ["api", "cache", "db", "web"]
            .map(single)
            .into_iter()
            .chain([tainted("a1", "old"), nodes(&["a2"])]),
        policy,
    );
    assert_eq!(
        (super::evicted(&plan), plan.skips.len(), reasons(&plan)),
        (vec!["web-0"], 1, vec![Priority])
    );
}

#[test]
fn a_clean_up_takes_a_workload_down_only_if_allowed_to_and_then_says_so() {
    let renew = |replicas: &[&str], rest: &str| {
        let web = crate::testing::deployment("web", replicas, 100, json!({}));
        let policy = format!("{{strategies: [podLifeTime: {{maxPodLifeTimeSeconds: 60}}], {rest}}}");
        plan([nodes(&["n1", "n2"]), web], &policy)
    };
    let downtime = |plan: &Plan| plan.moves.iter().map(|step| step.causes_downtime).collect::<Vec<_>>();

    let unprotected = renew(&["n1"], "protect: {lastReadyReplicaInCleanUp: false}");
    assert_eq!(downtime(&unprotected), [true]);
    let why = &unprotected.moves.first().unwrap().why;
    assert!(why.contains("only Ready pod of Deployment/web, which is down"), "{why}");

    assert_eq!(reasons(&renew(&["n1"], "")), [SkipReason::LastReadyReplica]);
    assert_eq!(downtime(&renew(&["n1", "n2"], "")), [false, false]);
    let surging = "placement: {surge: WhenNeeded}";
    assert_eq!(downtime(&renew(&["n1"], surging)), [false]);
    let lifted = "protect: {lastReadyReplicaInCleanUp: true, lastReadyReplica: false}";
    assert_eq!(downtime(&renew(&["n1"], lifted)), [true]);
}

#[test]
fn a_resize_in_place_protects_a_pod_but_a_size_from_admission_does_not() {
    let sized = |memory: &str| {
        let requests = json!({"cpu": "100m", "memory": memory});
        json!({"containers": [{"name": "app", "resources": {"requests": requests}}]})
    };
    let skip = |memory: &str, metadata: &Value, protect: &str| {
        let mut web = replica_set(
            "web",
            &["a1"; 2],
            100,
            json!({"metadata": metadata, "spec": sized(memory)}),
        );
        web[2]["spec"]["template"] = json!({"spec": sized("256Mi")});
        let policy = format!("{{protect: {{{protect}}}, strategies: [removePodsViolatingNodeTaints: {{}}]}}");
        super::first_skip(&plan([tainted("a1", "old"), nodes(&["a2"]), web], &policy))
    };
    let resized = json!({"managedFields": [{"subresource": "resize"}, {"subresource": "status"}]});
    assert_eq!(
        skip("4Gi", &resized, ""),
        "ResizedInPlace: it was resized in place, and its memory request is 4Gi where its template has 256Mi; \
         protect.resizedPods: false lets it go"
    );
    assert_eq!(skip("4Gi", &resized, "resizedPods: false"), "");
    assert_eq!(skip("256Mi", &resized, ""), "", "it has its first size again");

    // Removing a scheduling gate raises the generation too.
    let ungated = json!({"generation": 2, "managedFields": [{"manager": "reseat"}]});
    assert_eq!(skip("4Gi", &ungated, ""), "");
    // As kubectl prints pods.
    assert_eq!(skip("4Gi", &json!({"generation": 1}), ""), "");
    assert!(skip("4Gi", &json!({"generation": 2}), "").contains("may have been resized"));
}

#[test]
fn a_pod_with_eviction_responders_stays_even_with_the_evict_annotation() {
    let responders = json!({"spec": {"evictionResponders": [{"name": "example.com/migrate", "priority": 10000}]}});
    assert_eq!(kept(&responders, vec![], ""), Some(EvictionResponders));
    let willing = merged(responders, annotated(EVICT, "true"));
    assert_eq!(kept(&willing, vec![], ""), Some(EvictionResponders));
}

/// Why the one pod on a tainted node stays, or the method by which it moves.
fn fate(patch: Value, protect: &str) -> String {
    let objects = [
        super::tainted("n1", "old"),
        nodes(&["n2"]),
        crate::testing::deployment("web", &["n1"], 100, patch),
    ];
    let policy = format!(
        "{{placement: {{surge: WhenNeeded}}, protect: {{{protect}}}, strategies: [removePodsViolatingNodeTaints: {{}}]}}"
    );
    let plan = plan(objects, &policy);
    (plan.moves.first()).map_or_else(|| super::first_skip(&plan), |planned| format!("{:?}", planned.method))
}

#[test]
fn scratch_volumes_cover_empty_dirs_by_name_and_never_a_host_path_or_a_claim() {
    let with = |name: &str, kind: &str| json!({"spec": {"volumes": [{"name": name, kind: {"claimName": name}}]}});
    let scratch = r#"scratchVolumes: [tmp, "cache*"], pvcs: true"#;
    assert_eq!(fate(with("cache-v2", "emptyDir"), scratch), "Surge");
    assert!(fate(with("tmp-data", "emptyDir"), scratch).starts_with("LocalStorage"));
    assert!(fate(with("tmp", "hostPath"), scratch).starts_with("LocalStorage"));
    assert!(fate(with("tmp", "persistentVolumeClaim"), scratch).starts_with("PersistentVolumeClaim"));
    let safe = json!({"metadata": {"annotations": {"cluster-autoscaler.kubernetes.io/safe-to-evict": "true"}}});
    assert_eq!(fate(merged(with("data", "emptyDir"), safe), ""), "Surge");
}

#[test]
fn a_critical_pod_can_be_let_move_by_a_surge_only() {
    let critical = || json!({"spec": {"priority": 2_000_000_000}});
    let by_surge = "systemCriticalPodsInSurge: false, lastReadyReplica: false";
    assert_eq!(fate(critical(), ""), "Priority: it is system-critical");
    assert_eq!(fate(critical(), by_surge), "Surge");
    let cannot_surge = replica_set("web", &["n1", "n2"], 100, critical());
    let policy = format!(
        "{{placement: {{surge: Always}}, protect: {{{by_surge}}}, strategies: [removePodsViolatingNodeTaints: {{}}]}}"
    );
    let plan = plan([super::tainted("n1", "old"), nodes(&["n2"]), cannot_surge], &policy);
    assert!(super::first_skip(&plan).ends_with("moves only by a surge"));
}

#[test]
fn the_pods_of_other_schedulers_gangs_stay() {
    let (set, size) = (
        json!({"leaderworkerset.sigs.k8s.io/name": "model"}),
        "leaderworkerset.sigs.k8s.io/size",
    );
    for (labels, annotations, is_gang) in [
        (set.clone(), json!({size: "3"}), true),
        (set, json!({size: "1"}), false),
        (json!({}), json!({"scheduling.k8s.io/group-name": "train"}), true),
        (json!({"scheduling.x-k8s.io/pod-group": "train"}), json!({}), true),
    ] {
        let fate = fate(json!({"metadata": {"labels": labels, "annotations": annotations}}), "");
        assert_eq!(fate.starts_with("Gang"), is_gang, "{fate}");
    }
}
