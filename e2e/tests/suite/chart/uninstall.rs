//! Removing reseat while a surge is in flight.

use reseat_e2e::*;

use super::{CHART, release::helm};
use crate::{
    packaging::{arguments, may},
    surge::{DIRECTED, assert_nothing_left, is_released, retire, web},
};

const PAUSE: &str = "/api/v1/namespaces/reseat-system/configmaps/reseat-pause";

fn install_confined_to(cluster: &Cluster, namespace: &str) {
    let values = format!("surge=true,nomination=true,onlyNamespaces={{{namespace}}}");
    helm(cluster, &format!("install reseat --create-namespace --set {values}"))
        .arg(repository(CHART))
        .succeeds();
    cluster
        .kubectl("wait --for condition=Established customresourcedefinitions --all")
        .succeeds();
    for action in [
        format!("patch pods --namespace {namespace}"),
        "patch mutatingwebhookconfigurations/reseat".to_owned(),
    ] {
        wait_until(&action, || may(cluster, OPERATOR_USER, &action));
    }
    running_pod(cluster, "operator");
}

fn running_pod(cluster: &Cluster, component: &str) -> Value {
    wait_for(&format!("a pod of the component {component}"), || {
        let pods = cluster.api().list("/api/v1/namespaces/reseat-system/pods");
        pods.into_iter()
            .find(|pod| pod["metadata"]["labels"]["app.kubernetes.io/component"] == component && pod.is_ready())
    })
}

fn on_account(cluster: &Cluster, account: &str, line: &str) -> Invocation {
    let kubeconfig = cluster.kubeconfig_of(&format!("reseat-system/{account}"), cluster.api().url());
    cluster.reseat(line).env("KUBECONFIG", kubeconfig)
}

/// The second round also shows that the first has left nothing that stops a new installation.
#[test]
fn helm_uninstall_undoes_a_surge_whether_or_not_the_operator_still_runs() {
    let cluster = Cluster::builder().without_reseat().start();
    // The configuration exists too briefly to poll for it.
    let watch = cluster.kubectl("get mutatingwebhookconfigurations --watch -o jsonpath={.webhooks[*].rules[*].scope}");
    let scopes = Process::spawn(&mut watch.into_command(), &cluster.write("scopes.log", ""));
    cluster.add(vec![node("n1").taint("retiring", "", "NoSchedule"), node("n2")]);
    cluster.add(vec![web("shop"), web("blog")]);
    cluster.reset_witness();

    for (namespace, has_crashed) in [("shop", false), ("blog", true)] {
        let workload = format!("{namespace}/web");
        let old = cluster.pods(&workload)[0].name();
        install_confined_to(&cluster, namespace);
        let flags = format!("--only-namespaces {namespace}");
        let operator = cluster.operator().webhook().args(&flags).start();
        cluster.kubelets().start_as(&workload, Behaviour::NeverReady);
        let scope = cluster.namespace_scope(namespace);
        scope.apply_policy("retire", &retire(DIRECTED, ""));
        scope.create_run("move", "policyRef: {name: retire}");
        wait_until("the replacement", || {
            let pods = cluster.pods(&workload);
            pods.iter()
                .any(|pod| pod.name() != old && pod["status"]["phase"] == "Running")
        });
        assert!(is_released(&cluster.api().get(&pod_path(&old))));
        if has_crashed {
            operator.signals().kill();
        }

        let mut command = helm(&cluster, "uninstall reseat").into_command();
        let mut uninstall = Process::spawn(&mut command, &cluster.write(&format!("uninstall-{namespace}.log"), ""));
        // The simulated kubelets run no containers, so the test runs this one.
        let hook = running_pod(&cluster, "uninstall");
        let account = hook["spec"]["serviceAccountName"].text();
        on_account(&cluster, account, &arguments(&hook).join(" ")).succeeds();
        assert!(!is_released(&cluster.api().get(&pod_path(&old))));
        let pause = cluster.api().get(PAUSE);
        let owners = pause["metadata"]["ownerReferences"].items().iter();
        assert_eq!(
            Vec::from_iter(owners.map(|owner| owner["kind"].text())),
            ["Pod", "Deployment"]
        );
        cluster.api().patch(
            &format!("{}/status", pod_path(&hook.name())),
            json!({"status": {"phase": "Succeeded"}}),
        );
        let exit = wait_for("Helm to end", || uninstall.exit_status());
        assert!(exit.success(), "{}", uninstall.log());

        wait_until("the pause to go", || cluster.api().find(PAUSE).is_none());
        drop(operator);
        assert_nothing_left(&cluster);
        wait_until("only the old pod to be left", || {
            Vec::from_iter(cluster.pods(&workload).iter().map(Json::name)) == [old.as_str()]
        });
        assert_eq!(cluster.witness().fewest_ready(&workload), 1);
        wait_until("reseat's pods to go", || {
            cluster.api().list("/api/v1/namespaces/reseat-system/pods").is_empty()
        });
        cluster.api().delete(&scope.path("Run", "move"));
    }
    assert!(scopes.log().contains("Namespaced Namespaced"), "{}", scopes.log());
}

#[test]
fn a_pod_that_cannot_be_given_back_gets_an_event_and_does_not_block_the_removal() {
    // The account has no right to patch pods.
    let cluster = Cluster::start();
    cluster.add_nodes(1);
    cluster.add(web("shop"));
    cluster.api().create(&deployment("reseat-system/reseat").object());
    let pod = cluster.pods("shop/web").remove(0);
    let owner = cluster.api().get("/apis/apps/v1/namespaces/shop/deployments/web");
    let metadata = json!({
        "ownerReferences": [{
            "apiVersion": "apps/v1", "kind": "Deployment", "name": "web", "uid": owner["metadata"]["uid"], "controller": true,
        }],
        "labels": {"reseat.dev/released": pod["metadata"]["uid"]},
        "annotations": {"reseat.dev/former-owner": pod["metadata"]["ownerReferences"][0]["name"]},
    });
    cluster
        .api()
        .patch(&pod_path(&pod.name()), json!({"metadata": metadata}));
    cluster.reseat("pause --reason mine").succeeds();
    let undo = |flags: &str| on_account(&cluster, "reseat", &format!("undo --timeout 1s {flags}"));

    assert!(undo("").fails().contains("1 pod could not be undone"));
    assert!(
        undo("--before-removing other")
            .fails()
            .contains("found no Deployment reseat-system/other")
    );
    let output = undo("--before-removing reseat").output();

    assert!(
        output.succeeded() && output.stderr.contains("1 pod could not be undone"),
        "{output}"
    );
    let events = cluster.api().list("/api/v1/namespaces/shop/events");
    let warning = events.iter().find(|event| event["reason"] == "UndoIncomplete");
    assert_eq!(
        warning.expect("an Event")["involvedObject"]["uid"],
        pod["metadata"]["uid"]
    );
    // A pause that someone made is theirs to lift.
    let pause = cluster.api().get(PAUSE);
    assert!(pause["data"]["reason"] == "mine" && pause["metadata"]["ownerReferences"].is_null());
}
