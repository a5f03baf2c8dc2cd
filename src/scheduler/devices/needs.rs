//! What an incoming pod asks of the DynamicResources plugin, and whether reseat can tell where it would get that.

use std::{fmt, sync::Arc};

use crate::{
    cluster::{
        Kind, NodeId, NodeSelector, Resource, Shared, Sym,
        devices::{ClaimSource, DeviceRequests, PodClaim},
    },
    scheduler::{Blocked, IncomingPod, Scheduler},
};

/// Without these, neither what a pod asks for nor what is free is known.
const KINDS: [Kind; 4] = [
    Kind::ResourceClaim,
    Kind::ResourceClaimTemplate,
    Kind::DeviceClass,
    Kind::ResourceSlice,
];

#[derive(Default)]
pub struct DeviceNeeds<'c> {
    /// For each claim that is allocated already, the nodes that can use it.
    pub pins: Vec<&'c NodeSelector>,
    /// The claims that are yet to be allocated.
    pub claims: Vec<Shared<DeviceRequests>>,
    /// The extended resources that a class backs. Each is a claim only on the nodes that do not offer the resource.
    pub extended: Vec<(Resource, Shared<DeviceRequests>)>,
}

#[derive(Debug)]
pub enum DeviceObstacle {
    /// The scheduler would not place the pod.
    Blocked(Blocked),
    /// reseat cannot tell where it would.
    Unknown(Arc<str>),
}

impl fmt::Display for DeviceObstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Blocked(blocked) => write!(f, "its devices cannot be allocated: {blocked}"),
            Self::Unknown(cause) => write!(f, "reseat cannot tell where it would get its devices: {cause}"),
        }
    }
}

impl From<Blocked> for DeviceObstacle {
    fn from(blocked: Blocked) -> Self {
        Self::Blocked(blocked)
    }
}

fn unknown(cause: impl Into<Arc<str>>) -> DeviceObstacle {
    DeviceObstacle::Unknown(cause.into())
}

impl DeviceNeeds<'_> {
    pub fn is_empty(&self) -> bool {
        self.pins.is_empty() && self.all().next().is_none()
    }

    pub fn all(&self) -> impl Iterator<Item = &Shared<DeviceRequests>> {
        self.claims.iter().chain(self.extended.iter().map(|(_, wanted)| wanted))
    }
}

impl<'c> Scheduler<'c> {
    pub fn device_needs(&self, incoming: &IncomingPod<'_>) -> Result<DeviceNeeds<'c>, DeviceObstacle> {
        let (cluster, pod, mut needs) = (self.cluster, incoming.pod, DeviceNeeds::default());
        if cluster.needs_devices(pod)
            && let Some(cause) = KINDS
                .into_iter()
                .find_map(|kind| Some(cluster.unlisted(kind)?.describe(kind)))
        {
            return Err(unknown(cause));
        }
        for claim in &incoming.spec.resource_claims {
            self.add_claim(&mut needs, incoming, claim)?;
        }
        for (resource, amount) in incoming.spec.demand.requests.iter().filter(|(_, amount)| *amount > 0) {
            if let Some(class) = cluster.class_backing(resource) {
                let wanted = DeviceRequests::of_class(class, amount.min(u16::MAX.into()) as usize);
                needs.extended.push((resource.clone(), Shared::new(wanted)));
            }
        }
        needs.all().try_for_each(|wanted| self.check_requests(wanted))?;
        Ok(needs)
    }

    fn add_claim(
        &self,
        needs: &mut DeviceNeeds<'c>,
        incoming: &IncomingPod<'_>,
        own: &PodClaim,
    ) -> Result<(), DeviceObstacle> {
        let (cluster, namespace) = (self.cluster, &incoming.pod.namespace);
        let mut generated = incoming
            .pod
            .generated_claims
            .iter()
            .filter(|_| !incoming.is_replacement);
        let name = match (
            &own.source,
            generated.find(|claim| claim.of.as_ref() == Some(&own.name)),
        ) {
            (ClaimSource::Claim(name), _) => name,
            (ClaimSource::Template(_), Some(generated)) => &generated.claim,
            (ClaimSource::Template(name), None) => {
                let template = cluster.resource_claim_template(namespace, name);
                needs.claims.push(
                    template
                        .ok_or_else(|| Blocked::ClaimTemplateMissing(name.clone()))?
                        .clone(),
                );
                return Ok(());
            }
            (ClaimSource::Unknown, _) => {
                return Err(unknown(format!(
                    "its resource claim {} names neither a claim nor a template",
                    own.name
                )));
            }
        };
        let claim =
            (cluster.resource_claim(namespace, name)).ok_or_else(|| Blocked::ResourceClaimMissing(name.clone()))?;
        match &claim.allocation {
            _ if claim.deleting => return Err(Blocked::ResourceClaimDeleted(name.clone()).into()),
            // It is freed some time after its last pod has gone, but the replacement may well come sooner.
            Some(allocation) => needs.pins.extend(&allocation.nodes),
            None => needs.claims.push(claim.wanted.clone()),
        }
        Ok(())
    }

    fn check_requests(&self, wanted: &DeviceRequests) -> Result<(), DeviceObstacle> {
        if let Some(feature) = wanted.unmodelled {
            return Err(unknown(format!("its claim has {feature}, which is not modelled")));
        }
        for alternative in wanted.alternatives() {
            let class: &Sym = &alternative.filter.class;
            if self.cluster.device_class(class).is_none() {
                return Err(Blocked::DeviceClassMissing(alternative.name.clone(), class.clone()).into());
            }
            if let Err(cause) = &*self.inventory().matches(&alternative.filter) {
                return Err(unknown(cause.as_str()));
            }
        }
        Ok(())
    }

    /// The claims that would be allocated on this node.
    pub(super) fn claims_on<'n>(&self, needs: &'n DeviceNeeds<'_>, node: NodeId) -> Vec<&'n DeviceRequests> {
        let extended = (needs.extended.iter()).filter(|(resource, _)| self.nodes[node].allocatable.get(resource) == 0);
        (needs
            .claims
            .iter()
            .chain(extended.map(|(_, wanted)| wanted))
            .map(|wanted| &**wanted))
        .collect()
    }
}
