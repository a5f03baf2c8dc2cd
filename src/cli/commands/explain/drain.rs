//! `reseat explain drain`

use std::sync::Arc;

use super::find_node;
use crate::{
    api::LabelSelector,
    cli::{
        commands::diagnosis_flags::DiagnosisArgs,
        connection::ListScope,
        error::{Error, with_causes},
        input::{ChosenPolicy, InstalledPolicy, LoadedCluster, UsageToRead},
        output::{self, render},
        process,
    },
    cluster::{Selector, Sym},
    diagnose,
    plan::Interceptor,
};

pub fn explain(names: &[String], selector: Option<&LabelSelector>, args: &DiagnosisArgs) -> Result<(), Error> {
    let chosen = ChosenPolicy::read(&args.source, args.policy.as_ref(), None)?;
    let interceptors = match &args.policy {
        Some(_) => {
            let (name, mut policy) = (
                (chosen.namespace.clone(), chosen.name.clone()),
                chosen.spec.policy.clone(),
            );
            // Whoever names a dry run's policy wants to know what it would do.
            policy.mode = Default::default();
            vec![
                Interceptor::new(name, &Arc::new(policy))
                    .ok_or_else(|| Error::DoesNotIntercept(chosen.name.clone()))?,
            ]
        }
        None => installed_interceptors(args)?,
    };
    let loaded = LoadedCluster::load_for(&args.source, chosen, UsageToRead::ForPolicy)?;
    let named = names
        .iter()
        .map(|name| Ok(find_node(&loaded.cluster, name)?.node.name.clone()));
    let mut nodes: Vec<Sym> = named.collect::<Result<_, Error>>()?;
    if let Some(selector) = selector.map(Selector::from) {
        let matching = loaded
            .cluster
            .nodes()
            .iter()
            .filter(|state| selector.matches(&state.node.labels));
        nodes.extend(matching.map(|state| state.node.name.clone()));
        if nodes.is_empty() {
            return Err(Error::NoNodeMatches(selector.to_string()));
        }
    }
    nodes.sort();
    nodes.dedup();
    let answer = diagnose::explain_drain(&loaded.cluster, &nodes, &interceptors, loaded.now);
    args.output
        .print(&answer, |answer, width| Ok(render::drain_forecast(answer, width)))
}

/// Those that would hold an eviction now. A note names each that would not.
fn installed_interceptors(args: &DiagnosisArgs) -> Result<Vec<Interceptor>, Error> {
    if args.source.is_snapshot() {
        output::report(
            "note",
            "a snapshot contains no policies; pass --policy to see the drain with one",
        );
        return Ok(Vec::new());
    }
    let (policies, errors) = process::runtime()?.block_on(async {
        let lookup = args.source.lookup(&args.source.server()?)?;
        Ok::<_, Error>(InstalledPolicy::list(&lookup, ListScope::AllNamespaces).await)
    })?;
    errors
        .iter()
        .for_each(|error| output::report("warning", &with_causes(error)));
    let in_effect = policies.into_iter().filter_map(|policy| {
        let name = (policy.key.namespace.clone(), policy.key.name.clone());
        let interceptor = Interceptor::new(name, &Arc::new(policy.spec.policy.clone()))?;
        let dry_run = interceptor.is_dry_run().then(|| "its mode is DryRun".to_owned());
        let Some(obstacle) = policy
            .obstacles(&Default::default(), Default::default())
            .into_iter()
            .next()
            .or(dry_run)
        else {
            return Some(interceptor);
        };
        output::report("note", &format!("{} holds no eviction: {obstacle}", policy.title()));
        None
    });
    Ok(in_effect.collect())
}
