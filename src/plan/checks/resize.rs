//! Whether a replacement would lose the size that a pod was given in place.

use crate::{
    api::SkipReason,
    cluster::{Cluster, Demand, Pod, ResizeEvidence, Resource, Resources},
    plan::Refusal,
};

pub fn check(cluster: &Cluster, pod: &Pod) -> Result<(), Refusal> {
    if pod.resize_evidence == ResizeEvidence::None || !pod.is_active() {
        return Ok(());
    }
    let is_recorded = pod.resize_evidence == ResizeEvidence::Recorded;
    let loss = match cluster.controller_of(pod) {
        Some(owner) => difference(&pod.spec.demand, &owner.template_demand),
        // The templates of other kinds of controller are not read.
        None => is_recorded.then(|| "a replacement would not inherit that".to_owned()),
    };
    let Some(loss) = loss else { return Ok(()) };
    let verb = if is_recorded { "was" } else { "may have been" };
    let message = format!("it {verb} resized in place, and {loss}; protect.resizedPods: false lets it go");
    Err(Refusal::new(SkipReason::ResizedInPlace, message))
}

/// The first difference in the resources that can be resized.
fn difference(own: &Demand, template: &Demand) -> Option<String> {
    let compare = |part: &str, own: &Resources, template: &Resources| {
        let mut resources = [Resource::Memory, Resource::Cpu].into_iter();
        let resource = resources.find(|resource| own.get(resource) != template.get(resource))?;
        let [has, gets] = [own, template].map(|amounts| {
            let amount = amounts.stated(&resource);
            amount.map_or_else(|| "none".to_owned(), |amount| resource.show(amount))
        });
        Some(format!("its {resource} {part} is {has} where its template has {gets}"))
    };
    compare("request", &own.requests, &template.requests).or_else(|| compare("limit", &own.limits, &template.limits))
}
