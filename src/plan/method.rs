//! Chooses between evicting first and a surge, and says why the other was not possible.

use super::{Refusal, entry::Entry, planner::Planner, protect, surge::check_owner_allows_surge};
use crate::{
    api::{Method, SkipReason, Surge},
    cluster::Pod,
};

/// The result of a check that passed, with the method under which it did.
pub struct Chosen<T> {
    pub method: Method,
    /// Why the pod is evicted first, although its entry prefers a surge.
    pub why_not_surge: Option<String>,
    pub checked: T,
}

impl<T> Chosen<T> {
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
        LastReadyReplica | DisruptionBudget | WorkloadUnavailable
    )
}

/// During a surge the old pod counts for spreading, so the scheduler may choose another node.
fn may_pass_with_surge(refusal: &Refusal) -> bool {
    is_about_availability(refusal) || matches!(refusal.reason, SkipReason::WouldComeBack | SkipReason::WouldNotHelp)
}

fn extended(refusal: Refusal, more: &str) -> Refusal {
    Refusal::new(refusal.reason, format!("{}; {more}", refusal.message))
}

impl<'c> Planner<'c> {
    /// Runs `check` for the method that the entry prefers and, if that fails, for the other.
    pub(super) fn choose_method<T>(
        &self,
        entry: &Entry<'c>,
        pod: &Pod,
        check: impl Fn(Method) -> Result<T, Refusal>,
    ) -> Result<Chosen<T>, Refusal> {
        let attempt = |method| check(method).map(Chosen::by(method));
        // A pod that is not Ready serves nobody while its replacement starts.
        if !pod.is_ready() {
            return attempt(Method::EvictFirst);
        }
        // A clean-up may evict a workload's last Ready pod, but should not have to.
        let saves_last_pod = || entry.strategy.is_clean_up() && protect::is_last_ready_replica(&self.sim, entry, pod);
        let obstacle = || check_owner_allows_surge(&self.sim.projected.cluster, pod).err();
        if entry.surge == Surge::Never || (entry.surge == Surge::WhenNeeded && !saves_last_pod()) {
            return attempt(Method::EvictFirst).or_else(|refusal| {
                if !may_pass_with_surge(&refusal) {
                    return Err(refusal);
                }
                match (obstacle(), entry.surge) {
                    (Some(obstacle), _) => Err(without_surge(entry, refusal, &obstacle)),
                    (None, Surge::Never) => Err(self.suggest_surge(entry, pod, refusal)),
                    (None, _) => attempt(Method::Surge),
                }
            });
        }
        if let Some(obstacle) = obstacle() {
            return match check(Method::EvictFirst) {
                Ok(checked) => Ok(Chosen::despite_preference(obstacle)(checked)),
                Err(refusal) => Err(without_surge(entry, refusal, &obstacle)),
            };
        }
        attempt(Method::Surge).or_else(|refusal| {
            use SkipReason::*;
            // Only a lack of room for both pods is a reason to evict first, and never for the last Ready one.
            if !matches!(refusal.reason, NoNodeFits | WouldComeBack | WouldNotHelp) || saves_last_pod() {
                return Err(refusal);
            }
            let why_not_surge = format!("while the old pod runs, {}", refusal.message);
            check(Method::EvictFirst)
                .map(Chosen::despite_preference(why_not_surge))
                .map_err(|_| refusal)
        })
    }

    /// For an entry without surge, and a pod whose owner allows one.
    fn suggest_surge(&self, entry: &Entry<'c>, pod: &Pod, refusal: Refusal) -> Refusal {
        if !is_about_availability(&refusal) {
            return refusal;
        }
        match self.check_evictable_by(entry, pod, Method::Surge) {
            Err(other) if other.reason == refusal.reason => refusal,
            Err(other) if other.reason == SkipReason::DisruptionBudget => extended(
                refusal,
                &format!("placement.surge would not help, since {}", other.message),
            ),
            _ => extended(refusal, "placement.surge: WhenNeeded would start its replacement first"),
        }
    }
}

/// Adds why a surge is impossible, where one would have been the way out.
fn without_surge(entry: &Entry<'_>, refusal: Refusal, obstacle: &str) -> Refusal {
    let impossible = format!("a surge is impossible, since {obstacle}");
    if refusal.reason == SkipReason::LastReadyReplica {
        let advice = "protect.lastReadyReplica: false would move it, with downtime";
        extended(refusal, &format!("{impossible}; {advice}"))
    } else if is_about_availability(&refusal) && entry.surge != Surge::Never {
        extended(refusal, &impossible)
    } else {
        refusal
    }
}
