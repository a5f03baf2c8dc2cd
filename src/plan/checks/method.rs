//! Chooses between evicting first and a surge, and says why the other was not possible.

use super::{
    evictable::check_evictable_by,
    protect, quotas,
    surge::{SurgeObstacle, forecast_scale_up, lacks_owner, surge_obstacle},
};
use crate::{
    api::{Method, SkipReason, Surge},
    cluster::Pod,
    plan::{
        Refusal,
        simulation::{Entry, Simulation},
    },
};

/// The result of a check that passed, with the method under which it did.
pub struct MethodChoice<T> {
    pub method: Method,
    /// Why the pod is evicted first, although its entry prefers a surge.
    pub why_not_surge: Option<String>,
    pub checked: T,
}

impl<T> MethodChoice<T> {
    fn by(method: Method) -> impl Fn(T) -> Self {
        move |checked| Self {
            method,
            why_not_surge: None,
            checked,
        }
    }

    fn despite_preference(why_not_surge: String) -> impl FnOnce(T) -> Self {
        |checked| Self {
            method: Method::EvictFirst,
            why_not_surge: Some(why_not_surge),
            checked,
        }
    }
}

/// Whether the workload cannot spare the pod, which is what a surge is for.
fn is_about_availability(refusal: &Refusal) -> bool {
    use SkipReason::*;
    matches!(
        refusal.reason,
        LastReadyReplica | DisruptionBudget | WorkloadUnavailable | SurgeOnly
    )
}

/// During a surge the old pod counts for spreading, so the scheduler may choose another node.
fn may_pass_with_surge(refusal: &Refusal) -> bool {
    use SkipReason::*;
    is_about_availability(refusal)
        || matches!(
            refusal.reason,
            WouldComeBack | WouldNotHelp | WouldReduceResilience | NodeDraining
        )
}

fn extended(refusal: Refusal, more: &str) -> Refusal {
    Refusal::new(refusal.reason, format!("{}; {more}", refusal.message))
}

/// The checks that depend on neither the destination nor the number of other evictions.
pub fn check_evictable(sim: &Simulation<'_>, entry: &Entry<'_>, pod: &Pod) -> Result<(), Refusal> {
    choose_method(sim, entry, pod, |method| check_evictable_by(sim, entry, pod, method)).map(drop)
}

/// Runs `check` for the method that the entry prefers and, if that fails, for the other.
pub fn choose_method<T>(
    sim: &Simulation<'_>,
    entry: &Entry<'_>,
    pod: &Pod,
    check: impl Fn(Method) -> Result<T, Refusal>,
) -> Result<MethodChoice<T>, Refusal> {
    // A clean-up may evict a workload's last Ready pod, but should not have to.
    let is_last_pod = || entry.strategy.is_clean_up() && protect::is_last_ready_replica(sim, entry, pod);
    match entry.surge {
        // A pod that is not Ready serves nobody while its replacement starts.
        _ if !pod.is_ready() => check(Method::EvictFirst).map(MethodChoice::by(Method::EvictFirst)),
        Surge::Always => prefer_surge(sim, entry, pod, is_last_pod(), check),
        Surge::WhenNeeded if pod.is_operator() || protect::moves_by_surge_only(&entry.protect, pod) => {
            prefer_surge(sim, entry, pod, false, check)
        }
        Surge::WhenNeeded if is_last_pod() => prefer_surge(sim, entry, pod, true, check),
        Surge::WhenNeeded | Surge::Never => prefer_evicting_first(sim, entry, pod, check),
    }
}

fn obstacle_to_surge(sim: &Simulation<'_>, pod: &Pod) -> Option<SurgeObstacle> {
    let cluster = &sim.projected.cluster;
    surge_obstacle(cluster, pod).or_else(|| {
        let full_quota = quotas::delay(sim, pod).map(|cause| cause + ", and has no room for a second pod");
        Some(SurgeObstacle {
            remedy: None,
            message: full_quota.or_else(|| forecast_scale_up(cluster, pod))?,
            is_lasting: false,
        })
    })
}

fn prefer_evicting_first<T>(
    sim: &Simulation<'_>,
    entry: &Entry<'_>,
    pod: &Pod,
    check: impl Fn(Method) -> Result<T, Refusal>,
) -> Result<MethodChoice<T>, Refusal> {
    let refusal = match check(Method::EvictFirst) {
        Err(refusal) if may_pass_with_surge(&refusal) => refusal,
        result => return result.map(MethodChoice::by(Method::EvictFirst)),
    };
    match (obstacle_to_surge(sim, pod), entry.surge) {
        (Some(obstacle), _) => Err(without_surge(sim, entry, pod, refusal, &obstacle)),
        (None, Surge::Never) => Err(suggest_surge(sim, entry, pod, refusal)),
        (None, _) => check(Method::Surge)
            .map(MethodChoice::by(Method::Surge))
            .map_err(|of_surge| {
                if is_about_availability(&refusal) {
                    of_surge
                } else {
                    refusal
                }
            }),
    }
}

/// `is_last_pod` says that evicting first would take the workload down, and no protection would prevent that.
fn prefer_surge<T>(
    sim: &Simulation<'_>,
    entry: &Entry<'_>,
    pod: &Pod,
    is_last_pod: bool,
    check: impl Fn(Method) -> Result<T, Refusal>,
) -> Result<MethodChoice<T>, Refusal> {
    use SkipReason::*;
    if let Some(obstacle) = obstacle_to_surge(sim, pod) {
        let checked = check(Method::EvictFirst).and_then(|checked| {
            let refusal = || Refusal::new(LastReadyReplica, "it is the only Ready pod of its workload");
            if is_last_pod && !obstacle.is_lasting {
                Err(refusal())
            } else {
                Ok(checked)
            }
        });
        return match checked {
            Ok(checked) => Ok(MethodChoice::despite_preference(obstacle.message)(checked)),
            Err(refusal) => Err(without_surge(sim, entry, pod, refusal, &obstacle)),
        };
    }
    let refusal = match check(Method::Surge) {
        // Only the lack of a node for both pods is a reason to evict first.
        Err(refusal)
            if matches!(
                refusal.reason,
                NoNodeFits | WouldComeBack | WouldNotHelp | WouldReduceResilience
            ) && !is_last_pod =>
        {
            refusal
        }
        result => return result.map(MethodChoice::by(Method::Surge)),
    };
    let why_not_surge = format!("while the old pod runs, {}", refusal.message);
    check(Method::EvictFirst)
        .map(MethodChoice::despite_preference(why_not_surge))
        .map_err(|_| refusal)
}

/// For an entry without surge, and a pod whose owner allows one.
fn suggest_surge(sim: &Simulation<'_>, entry: &Entry<'_>, pod: &Pod, refusal: Refusal) -> Refusal {
    use SkipReason::*;
    if !is_about_availability(&refusal) {
        return refusal;
    }
    let is_temporary = |other: &Refusal| matches!(other.reason, UnsettledWorkload | Cooldown | BackingOff);
    match check_evictable_by(sim, entry, pod, Method::Surge)
        .err()
        .filter(|other| !is_temporary(other))
    {
        Some(other) if other.reason == refusal.reason => refusal,
        Some(other) => extended(
            refusal,
            &format!("placement.surge would not help, since {}", other.message),
        ),
        None => extended(refusal, "placement.surge: WhenNeeded would start its replacement first"),
    }
}

/// Adds why a surge is impossible, where one would have been the way out.
fn without_surge(
    sim: &Simulation<'_>,
    entry: &Entry<'_>,
    pod: &Pod,
    refusal: Refusal,
    obstacle: &SurgeObstacle,
) -> Refusal {
    if is_about_availability(&refusal) && lacks_owner(&sim.projected.cluster, pod) {
        return extended(
            refusal,
            &format!("whether it could be surged is unknown, since {}", obstacle.message),
        );
    }
    let impossible = format!("a surge is impossible, since {}", obstacle.message);
    if refusal.reason == SkipReason::LastReadyReplica {
        // With only its own protection off, a clean-up that may surge still waits for an obstacle to pass.
        let field = if entry.strategy.is_clean_up() && (obstacle.is_lasting || entry.surge == Surge::Never) {
            "lastReadyReplicaInCleanUp"
        } else {
            "lastReadyReplica"
        };
        let advice = format!("evicting it takes protect.{field}: false, and means downtime");
        extended(refusal, &format!("{impossible}; {advice}"))
    } else if is_about_availability(&refusal) && entry.surge != Surge::Never {
        extended(refusal, &impossible)
    } else {
        refusal
    }
}
