//! `reseat explain pod` without `--policy`: asks each installed policy that covers the pod.

use std::sync::Arc;

use crate::{
    api::Query,
    cli::{
        connection::{ListScope, OperatorNamespace},
        error::{Error, with_causes},
        input::{ClusterSource, InstalledPolicy, LoadedCluster, operator_state, server_side},
        output, process,
    },
    cluster::Pod,
    diagnose::{self, PodExplanation, PolicySummary},
    operator::ResourceType,
    plan::{self, Request},
    source::UsageReader,
};

/// For a user who may not list the cluster.
pub fn ask_operator(source: &ClusterSource, namespace: &str, pod: &str) -> Result<PodExplanation, Error> {
    let (server, query) = (
        source.server()?,
        Query {
            explain_pod: Some(pod.to_owned()),
            moves_of: None,
        },
    );
    let asking = async { server_side::ask(&source.lookup(&server)?, namespace, query).await };
    let answer: PodExplanation = process::runtime()?.block_on(asking)?;
    if answer.policies.is_empty() {
        output::report("note", "no policy covers the pod");
    }
    Ok(answer)
}

/// `loaded` has the default policy, which stands in if the cluster has none that can be read.
pub fn explain(
    source: &ClusterSource,
    operator_namespace: &OperatorNamespace,
    loaded: &LoadedCluster,
    pod: &Arc<Pod>,
) -> Result<PodExplanation, Error> {
    let by_default_policy = |cause: &str| {
        // The default policy has nothing to say of a pod without a node.
        if pod.node.is_some() {
            let note = format!("{cause}, so this uses the default policy; pass --policy to evaluate your own");
            output::report("note", &note);
        }
        Ok(diagnose::explain_pod(&loaded.request(), pod))
    };
    if source.is_snapshot() {
        return by_default_policy("a snapshot contains no policies");
    }
    let server = source.server()?;
    process::runtime()?.block_on(async {
        let lookup = source.lookup(&server)?;
        let (policies, errors) = InstalledPolicy::list(&lookup, ListScope::Namespace(pod.namespace.to_string())).await;
        for error in errors.iter().filter(|_| pod.node.is_some() || !policies.is_empty()) {
            output::report("warning", &with_causes(error));
        }
        match (policies.is_empty(), errors.is_empty()) {
            (true, true) => return by_default_policy("no policy is installed for its namespace"),
            (true, false) => return by_default_policy("no installed policy can be read"),
            (false, _) => {}
        }

        let mut operator = operator_state(&server, operator_namespace).await?;
        let (usage_reader, mut asked) = (UsageReader::new(lookup.client.clone()), Vec::new());
        for policy in &policies {
            let (written, namespace) = (&policy.spec.policy, policy.key.namespace.as_deref());
            let scope = Request {
                policy: written,
                ..loaded.request()
            };
            let mut next_run = None;
            if plan::covers(&scope, pod) {
                let usage = Arc::new(usage_reader.read(written, namespace).await);
                next_run = Some(policy.next_run(&mut operator, &loaded.cluster, usage, loaded.now));
            }
            let summary = PolicySummary {
                kind: ResourceType::Policy.kind(&policy.key),
                name: policy.key.to_string(),
                mode: written.mode,
                covers: next_run.is_some(),
                obstacles: policy.obstacles(&operator, loaded.now),
            };
            asked.push((summary, next_run));
        }
        let requests = (asked.iter()).map(|(summary, run)| (summary.clone(), run.as_ref().map(|run| run.request())));
        Ok(diagnose::explain_pod_by_policies(
            &loaded.request(),
            requests.collect(),
            pod,
        ))
    })
}
