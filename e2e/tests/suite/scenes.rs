//! What the tests of the operator share.

use reseat_e2e::*;

/// Three nodes, and in each namespace a Deployment `web` that needs two moves.
pub fn unbalanced(namespaces: &[&str]) -> Cluster {
    let cluster = Cluster::start();
    cluster.add_nodes(3);
    cluster.add(
        namespaces
            .iter()
            .map(|name| deployment(&format!("{name}/web")).spread([0, 3, 3]))
            .collect::<Vec<_>>(),
    );
    cluster
}

/// Calls `start`, and holds the run in its first move: the replacement is not Ready until the result is called.
pub fn hold_first_move<'a>(cluster: &'a Cluster, workload: &str, start: impl FnOnce()) -> Box<dyn FnOnce() + 'a> {
    cluster.kubelets().start_as(workload, Behaviour::NeverReady);
    start();
    let replacement = wait_for("the first replacement to start", || {
        cluster
            .pods(workload)
            .into_iter()
            .find(|pod| pod.condition("Ready")["status"] == "False")
    });
    cluster.kubelets().start_as(workload, Behaviour::Healthy);
    Box::new(move || cluster.kubelets().turn(&replacement.name(), Behaviour::Healthy))
}

/// The phase, and the reason for it, which is empty until the operator has seen the run.
pub fn ending(run: &Run) -> (&str, &str) {
    (run.phase(), run.condition("Complete")["reason"].text_or_empty())
}

/// Lets the user `tenant` edit one namespace, with the roles of `config/tenants`.
pub fn add_tenant(cluster: &Cluster, namespace: &str) {
    cluster.kubectl("apply -k").arg(repository("config/tenants")).succeeds();
    let binding = format!("create rolebinding tenant --clusterrole edit --user tenant --namespace {namespace}");
    cluster.kubectl(&binding).succeeds();
    wait_until("the tenant's role", || {
        crate::packaging::may(cluster, "tenant", &format!("patch deschedulingruns -n {namespace}"))
    });
}

/// Checks a command's output, whose text is wrapped and whose columns are padded.
#[track_caller]
pub fn assert_holds(text: &str, parts: &[&str]) {
    let words = text.split_whitespace().collect::<Vec<_>>().join(" ");
    for part in parts {
        assert!(words.contains(part), "expected {part:?} in\n{text}");
    }
}
