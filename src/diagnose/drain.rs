//! What a drain of some nodes would do to each of their pods, and the change that would prevent the harm.

use std::sync::Arc;

use chrono::{DateTime, TimeDelta, Utc};
use serde::Serialize;

use crate::{
    api::{AdmitReason, GoDuration, Method, Policy, Scoring, Strategy},
    cluster::{Cluster, LocalKind, Node, Object, Pod, Sym},
    plan::{EvictionCase, InterceptionLimits, Interceptor, Placer, Treatment},
};

const INTERCEPT: &str = "apply a policy with interceptEvictions that covers it, such as config/samples/drains.yaml";

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct DrainExplanation {
    /// They are taken to be drained at the same time.
    pub nodes: Vec<String>,
    /// The policies that would hold some of the evictions.
    pub policies: Vec<String>,
    /// The flags without which `kubectl drain` refuses to begin.
    pub kubectl_flags: Vec<&'static str>,
    /// The worst effects first.
    pub pods: Vec<DrainedPod>,
}

#[derive(Debug, Serialize)]
pub struct DrainedPod {
    /// As namespace/name.
    pub pod: String,
    pub node: String,
    pub workload: Option<String>,
    pub effect: DrainEffect,
    pub message: String,
    pub fix: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum DrainEffect {
    /// Its workload is left without a Ready pod.
    GoesDown,
    /// Its eviction is refused, so the drain does not end.
    Blocks,
    /// No controller keeps a number of its replicas, so it is deleted, or its work starts over.
    Interrupted,
    /// Its eviction is held for something that may not happen in time.
    Waits,
    /// Its workload has fewer Ready pods for a while.
    Dips,
    /// Its replacement is Ready before it goes.
    Surged,
    /// It serves nobody.
    NotReady,
}

struct Forecast<'c> {
    cluster: &'c Cluster,
    placer: Placer<'c>,
    drained: &'c [Sym],
    now: DateTime<Utc>,
    /// Says what a policy would do for a pod that none covers.
    with_defaults: Option<Interceptor>,
}

type Verdict = (DrainEffect, String, Option<String>);

pub fn explain_drain(
    cluster: &Cluster,
    nodes: &[Sym],
    interceptors: &[Interceptor],
    now: DateTime<Utc>,
) -> DrainExplanation {
    let mut cordoned = cluster.clone();
    for node in nodes.iter().filter_map(|name| cluster.node(name)) {
        cordoned.insert(Object::Node(Node {
            cordoned: true,
            ..node.clone()
        }));
    }
    let policy = Policy {
        strategies: vec![Strategy::InterceptEvictions(Default::default()).into()],
        ..Policy::default()
    };
    let mut forecast = Forecast {
        cluster: &cordoned,
        placer: Placer::new(&cordoned, now),
        drained: nodes,
        now,
        with_defaults: Interceptor::new(Default::default(), &Arc::new(policy)),
    };
    let states = cordoned.nodes().iter().filter(|state| nodes.contains(&state.node.name));
    let mut on_nodes: Vec<&Arc<Pod>> = states
        .flat_map(|state| &state.pods)
        .filter(|pod| pod.is_active())
        .collect();
    on_nodes.sort_by(|a, b| a.order().cmp(&b.order()));

    let (mut policies, mut pods) = (Vec::new(), Vec::new());
    for pod in on_nodes.iter().copied().filter(|pod| pod.keeps_node_in_use()) {
        let enforcing = interceptors.iter().filter(|it| !it.is_dry_run());
        let interceptor = InterceptionLimits::DEFAULT.choose(enforcing, &cordoned, pod);
        policies.extend(interceptor.map(Interceptor::title));
        let (effect, message, fix) = match interceptor {
            Some(interceptor) => forecast.intercepted(pod, interceptor),
            None => forecast.evicted_at_once(pod),
        };
        pods.push(DrainedPod {
            pod: pod.key(),
            node: pod.node.as_ref().map(ToString::to_string).unwrap_or_default(),
            workload: cordoned.workload_of(pod).map(|workload| workload.to_string()),
            effect,
            message,
            fix,
        });
    }
    pods.sort_by_key(|pod| pod.effect);
    policies.sort();
    policies.dedup();
    DrainExplanation {
        nodes: nodes.iter().map(ToString::to_string).collect(),
        policies,
        kubectl_flags: kubectl_flags(&on_nodes),
        pods,
    }
}

fn kubectl_flags(pods: &[&Arc<Pod>]) -> Vec<&'static str> {
    let evicted = || pods.iter().filter(|pod| pod.keeps_node_in_use());
    let has_empty_dir = |pod: &&&Arc<Pod>| pod.volumes.local.iter().any(|(_, kind)| *kind != LocalKind::HostPath);
    let flags = [
        (
            "--ignore-daemonsets",
            pods.iter().any(|pod| pod.has_owner_of_kind("DaemonSet")),
        ),
        ("--delete-emptydir-data", evicted().any(|pod| has_empty_dir(&pod))),
        ("--force", evicted().any(|pod| pod.controller().is_none())),
    ];
    flags
        .into_iter()
        .filter_map(|(flag, is_needed)| is_needed.then_some(flag))
        .collect()
}

impl<'c> Forecast<'c> {
    fn case<'a>(&self, pod: &'c Arc<Pod>, is_leaving: &'a dyn Fn(&Pod) -> bool) -> EvictionCase<'a>
    where
        'c: 'a,
    {
        EvictionCase {
            cluster: self.cluster,
            pod,
            now: self.now,
            waited: TimeDelta::zero(),
            is_leaving,
            must_make_way: self.placer.must_make_way(pod),
        }
    }

    fn intercepted(&mut self, pod: &'c Arc<Pod>, interceptor: &Interceptor) -> Verdict {
        let case = self.case(pod, &|_| false);
        let max_delay = GoDuration::from(interceptor.max_delay(&InterceptionLimits::DEFAULT));
        let fix = case.remedy(interceptor).map(str::to_owned);
        let (method, effect, mut message) = match case.treatment(interceptor) {
            Treatment::Admit(reason, message) => return admitted(pod, reason, message, fix),
            Treatment::Wait(awaited) => {
                return (
                    DrainEffect::Waits,
                    format!("it is held for up to {max_delay}, waiting for {awaited}"),
                    fix,
                );
            }
            Treatment::Surge => (
                Method::Surge,
                DrainEffect::Surged,
                "its replacement starts first".to_owned(),
            ),
            Treatment::EvictFirst(cause) => (
                Method::EvictFirst,
                DrainEffect::Dips,
                format!("its workload loses one pod at a time, without a surge: {cause}"),
            ),
        };
        match self.place(pod, method) {
            Ok(()) => (effect, message, fix),
            Err(cause) => {
                message += &format!(", but that has no node yet: {cause}");
                let fix = format!("add a node first, unless an autoscaler does so within {max_delay}");
                (DrainEffect::Waits, message, Some(fix))
            }
        }
    }

    /// As the Eviction API treats it, when all pods of the drained nodes are asked for together.
    fn evicted_at_once(&mut self, pod: &'c Arc<Pod>) -> Verdict {
        let is_drained = |other: &Pod| other.node.as_ref().is_some_and(|node| self.drained.contains(node));
        let goes_down = self.case(pod, &is_drained).would_go_down();
        let alone = self.case(pod, &|_| false);
        let defaults = self.with_defaults.as_ref();
        let mut fix = defaults.and_then(|it| alone.remedy(it)).map(str::to_owned);
        match defaults.map(|it| alone.treatment(it)) {
            Some(Treatment::Admit(reason, message)) => return admitted(pod, reason, message, fix),
            Some(Treatment::EvictFirst(_)) if !goes_down => {}
            _ => fix = Some(INTERCEPT.to_owned()),
        }
        let refusing = self.cluster.budgets_of(pod).find(|budget| !budget.admits(pod));
        let (effect, mut message) = match refusing {
            Some(budget) => {
                let message = format!("PodDisruptionBudget {} allows no disruption", budget.name);
                return (DrainEffect::Blocks, message, fix);
            }
            None if goes_down => (
                DrainEffect::GoesDown,
                "its workload has no Ready pod on another node".to_owned(),
            ),
            None => (
                DrainEffect::Dips,
                "it is evicted before its replacement starts".to_owned(),
            ),
        };
        if let Err(cause) = self.place(pod, Method::EvictFirst) {
            message += &format!(", and its replacement has no node yet: {cause}");
        }
        (effect, message, fix)
    }

    /// Later replacements find the room taken.
    fn place(&mut self, pod: &'c Arc<Pod>, method: Method) -> Result<(), String> {
        let node = self.placer.best_node(pod, method, Scoring::LeastAllocated);
        let node = node.ok_or_else(|| self.placer.failure_message(pod, method))?;
        self.placer.assume(pod, &node);
        Ok(())
    }
}

/// For a pod whose eviction no policy would hold.
fn admitted(pod: &Pod, reason: AdmitReason, message: String, remedy: Option<String>) -> Verdict {
    let fix = |text: &str| Some(text.to_owned());
    match reason {
        AdmitReason::NotReplicated if pod.controller().is_none() => (
            DrainEffect::Interrupted,
            message + ", so nothing replaces it",
            fix("run it as a Deployment"),
        ),
        AdmitReason::NotReplicated => (
            DrainEffect::Interrupted,
            message,
            fix("cordon the node, and let the pod finish first"),
        ),
        AdmitReason::DisruptionBudget => (DrainEffect::Blocks, message, remedy),
        AdmitReason::NotReady => (DrainEffect::NotReady, message, None),
        _ => (
            DrainEffect::GoesDown,
            format!("it is the only replica, and no surge is possible: {message}"),
            remedy,
        ),
    }
}
