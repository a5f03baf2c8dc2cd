//! Which pods may be nominated to a node.

use crate::{
    api::SkipReason,
    cluster::Pod,
    plan::{Refusal, simulation::Entry},
};

/// A scheduler that does not read the nomination puts the pod where it likes, so the user must list those that do.
pub fn check_nomination_is_read(entry: &Entry<'_>, pod: &Pod) -> Result<(), Refusal> {
    if entry.placement.scoring_of(&pod.spec.scheduler).is_some() {
        return Ok(());
    }
    let message = format!(
        "its scheduler, {}, may ignore a nomination; if it reads status.nominatedNodeName, as kube-scheduler does, \
         list it in placement.schedulers",
        pod.spec.scheduler
    );
    Err(Refusal::new(SkipReason::UnknownScheduler, message))
}
