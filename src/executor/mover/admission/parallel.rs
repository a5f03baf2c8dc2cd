//! Which moves need not wait for each other.
//!
//! A replacement that the scheduler places by itself changes the prediction for the next one, so such moves take turns.
//! A nominated replacement has its room whatever is bound first, so directed moves overlap unless something ties them.

use crate::{
    cluster::{Cluster, Pod},
    executor::mover::{Move, MoveSpec},
};

/// Whether a directed move of `pod` may start before the other move's replacement is bound.
pub fn may_be_bound_together(pod: &Pod, other: &Move) -> bool {
    // A nomination reserves no device, and which one a claim gets depends on the order.
    let share_devices = |other: &Pod| claims_devices(pod) && claims_devices(other);
    directed_pod(other).is_some_and(|other| !counts_on(pod, other) && !counts_on(other, pod) && !share_devices(other))
}

/// Whether a move of `pod` may send its release or eviction before the other move's is answered.
///
/// Moves send one request at a time, so that they do not pile onto a slow API server or webhook. For directed ones,
/// `limits.inFlight` and the slow start bound that, and urgent ones cannot afford to wait.
pub fn may_be_requested_together(cluster: &Cluster, spec: &MoveSpec, pod: &Pod, other: &Move) -> bool {
    // The cache shows a budget as it was before the unanswered request.
    let share_a_budget =
        |other: &Pod| other.namespace == pod.namespace && cluster.budgets_of(pod).any(|budget| budget.selects(other));
    let may_overlap = spec.is_urgent() || (spec.is_nominated && other.spec.is_nominated);
    may_overlap
        && other
            .spec
            .old
            .pod
            .as_deref()
            .is_some_and(|other| !share_a_budget(other))
}

fn directed_pod(moved: &Move) -> Option<&Pod> {
    moved.spec.old.pod.as_deref().filter(|_| moved.spec.is_nominated)
}

/// Whether `pod` may fit its node only once `other` is bound. The scheduler counts a nominated pod only when it tries
/// that pod's own node, and never lets one satisfy an affinity. Anti-affinity holds in either order.
fn counts_on(pod: &Pod, other: &Pod) -> bool {
    let mut spread = (pod.spec.spread.iter()).filter(|constraint| constraint.hard && pod.namespace == other.namespace);
    spread.any(|constraint| (constraint.selector.as_ref()).is_some_and(|selector| selector.matches(&other.labels)))
        || pod
            .spec
            .required_affinity
            .iter()
            .any(|term| term.selects(&other.labels))
}

fn claims_devices(pod: &Pod) -> bool {
    !pod.spec.resource_claims.is_empty() || !pod.generated_claims.is_empty()
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::{Value, json};

    use super::*;
    use crate::{
        api::Method,
        cluster::Object,
        executor::{
            Requester,
            mover::{MoveId, MovePhase, Mover, OldPod},
        },
        testing::{self, merged},
    };

    fn pod(app: &str, spec: Value) -> Arc<Pod> {
        match testing::decode(merged(testing::pod(app, app, "n1", 100), json!({"spec": spec}))) {
            Object::Pod(pod) => Arc::new(pod),
            other => panic!("{other:?}"),
        }
    }

    fn requested(pod: Arc<Pod>, is_nominated: bool) -> Move {
        let spec = MoveSpec {
            is_nominated,
            ..MoveSpec::new(OldPod::of(&pod, None), Method::EvictFirst, "", String::new())
        };
        let mut moved = Move::queued(MoveId(0), "other".into(), spec);
        moved.enter(MovePhase::Requested, testing::now());
        moved
    }

    /// Whether a requester gets its turn while the other move's replacement has no node.
    fn starts(nominated: Option<Arc<Pod>>, other: Move) -> bool {
        let requester = Requester {
            id: "own".into(),
            title: String::new(),
            fairness_key: String::new(),
        };
        let mut mover = Mover::default();
        mover.table.add_restored(other, testing::now());
        mover.admission.turn.request(&requester, nominated);
        mover.next_to_start(testing::now()).is_some()
    }

    #[test]
    fn a_move_waits_for_a_binding_unless_both_moves_are_directed() {
        let starts = |is_directed: bool, other_is_directed| {
            let other = requested(pod("cache", json!({})), other_is_directed);
            starts(is_directed.then(|| pod("web", json!({}))), other)
        };
        let both = [true, false].map(|own| [true, false].map(|other| starts(own, other)));
        assert_eq!(both, [[true, false], [false, false]]);
    }

    #[test]
    fn directed_moves_wait_for_each_other_if_the_order_of_binding_matters() {
        let of = |app| json!({"matchLabels": {"app": app}});
        let spread = |app, when| json!({"topologySpreadConstraints": [{"topologyKey": "zone", "whenUnsatisfiable": when, "labelSelector": of(app)}]});
        let term = |kind: &str, app| json!({"affinity": {kind: {"requiredDuringSchedulingIgnoredDuringExecution": [{"labelSelector": of(app)}]}}});
        let device = json!({"resourceClaims": [{"name": "gpu", "resourceClaimTemplateName": "one"}]});
        for (web, cache, overlap) in [
            (spread("cache", "DoNotSchedule"), json!({}), false),
            (spread("cache", "ScheduleAnyway"), json!({}), true),
            (spread("web", "DoNotSchedule"), spread("cache", "DoNotSchedule"), true),
            (term("podAffinity", "cache"), json!({}), false),
            (term("podAntiAffinity", "cache"), json!({}), true),
            (device.clone(), device.clone(), false),
            (device, json!({}), true),
        ] {
            let (web, cache) = (pod("web", web), pod("cache", cache));
            assert_eq!(
                starts(Some(web.clone()), requested(cache.clone(), true)),
                overlap,
                "{web:?}"
            );
            assert_eq!(starts(Some(cache), requested(web.clone(), true)), overlap, "{web:?}");
        }
    }

    #[test]
    fn requests_under_one_budget_are_sent_one_at_a_time() {
        let selector = json!({"matchExpressions": [{"key": "app", "operator": "In", "values": ["web", "cache"]}]});
        let metadata = json!({"namespace": testing::NAMESPACE, "name": "both"});
        let budget = json!({"kind": "PodDisruptionBudget", "metadata": metadata, "spec": {"selector": selector}});
        let (cluster, web) = (testing::cluster([budget]), pod("web", json!({})));
        let own = requested(web.clone(), true).spec;
        let overlaps = |app, nominates| {
            may_be_requested_together(&cluster, &own, &web, &requested(pod(app, json!({})), nominates))
        };
        assert_eq!(
            [overlaps("cache", true), overlaps("mail", true), overlaps("mail", false)],
            [false, true, false]
        );
    }
}
