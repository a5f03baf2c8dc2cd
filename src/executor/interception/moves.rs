//! Turns requests into moves for the mover.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use hashbrown::{HashMap, HashSet};

use super::request::Request;
use crate::{
    api::Method,
    cluster::{Cluster, Pod},
    executor::{
        Step,
        mover::{Cancellation, Move, MovePhase, MoveSpec, Mover, OldPod},
    },
    plan::{Interceptor, Placer},
};

/// A run's moves of each pod, by its UID, in the order in which they were submitted.
pub type MovesByPod<'m> = HashMap<&'m str, Vec<&'m Move>>;

/// A move that could start now.
pub struct WantedMove<'c> {
    pub request: Request,
    pub pod: &'c Arc<Pod>,
    pub method: Method,
    pub why_not_surge: Option<String>,
}

/// Has the mover's queue hold exactly these moves of the run.
pub fn submit<'c>(
    step: &Step<'_>,
    mover: &mut Mover,
    cluster: &'c Cluster,
    interceptor: &Interceptor,
    mut wanted: Vec<WantedMove<'c>>,
) {
    // A nomination is only a preference, and must not hold the drain up.
    let nominates = interceptor.nominates() && step.desired.webhook.refusal(&step.requester.id).is_none();
    mover.cancel_queued(step, |queued| {
        let is_same = |next: &WantedMove<'_>| *next.pod.uid == *queued.uid() && next.method == queued.spec.method;
        (!wanted.iter().any(is_same) || (queued.spec.is_nominated && !nominates)).then_some(Cancellation::Withdraw)
    });
    let queued: HashSet<&str> = mover.moves().queued(&step.requester.id).map(Move::uid).collect();
    wanted.retain(|next| !queued.contains(&*next.pod.uid));
    drop(queued);
    wanted.sort_by_key(|next| (next.request.deadline, !next.request.is_last_replica));
    let mut placer = (nominates && !wanted.is_empty()).then(|| placer_with_moves(cluster, mover, step.now));
    let specs = wanted.into_iter().map(
        |WantedMove {
             request,
             pod,
             method,
             why_not_surge,
         }| {
            let nominee = placer.as_mut().and_then(|placer| {
                let node = placer.nominee(&interceptor.placement, pod, method)?;
                placer.assume(pod, &node);
                Some(node)
            });
            let (old, why) = (
                OldPod::of(pod, cluster.workload_of(pod)),
                format!("{} asked to evict it", request.user),
            );
            let spec = MoveSpec {
                why_not_surge,
                lacks_pre_stop: cluster.serves_without_pre_stop(pod),
                is_nominated: nominee.is_some(),
                predicted: Vec::from_iter(nominee.clone()),
                assumed: nominee,
                ..MoveSpec::new(old, method, &interceptor.label, why)
            };
            as_requested(spec, &request)
        },
    );
    mover.submit(step, specs.collect());
}

/// Any node will do for the replacement: the caller only wants the old pod gone.
pub fn as_requested(spec: MoveSpec, request: &Request) -> MoveSpec {
    MoveSpec {
        strategy_kind: "InterceptEvictions",
        must_leave: false,
        is_requested: true,
        deadline: Some(request.deadline),
        grace_seconds: request.grace_seconds,
        ..spec
    }
}

pub fn by_pod<'m>(mover: &'m Mover, step: &'m Step<'_>) -> MovesByPod<'m> {
    let mut by_pod = HashMap::<_, Vec<_>>::new();
    for moved in (mover.moves().of(&step.requester.id)).filter(|moved| *moved.phase() != MovePhase::Withdrawn) {
        by_pod.entry(moved.uid()).or_default().push(moved);
    }
    by_pod
}

/// With the replacements that are meant for a node, and that the scheduler does not count there yet.
fn placer_with_moves<'c>(cluster: &'c Cluster, mover: &Mover, now: DateTime<Utc>) -> Placer<'c> {
    let mut placer = Placer::new(cluster, now);
    let is_uncounted = |moved: &&Move| {
        (moved.is_queued() || moved.is_in_flight())
            && moved
                .replacement()
                .is_none_or(|pod| pod.node.is_none() && pod.nominated.is_none())
    };
    for moved in mover.moves().all().filter(is_uncounted) {
        if let Some((pod, node)) = moved.spec.old.id.find_in(cluster).zip(moved.spec.assumed.as_ref()) {
            placer.assume(pod, node);
        }
    }
    placer
}
