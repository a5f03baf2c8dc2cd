//! The Kubernetes version, and the rules of the scheduler that depend on it.

use std::fmt;

use super::{Demand, Pod, Shared};

/// A minor version of Kubernetes 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u16);

/// For a snapshot that records none, and a server that does not tell.
impl Default for Version {
    fn default() -> Self {
        Self(34)
    }
}

/// A rule that some supported version lacks. A rule that needs a new field is not listed, since a server that lacks
/// the rule drops the field.
#[derive(Clone, Copy, Debug)]
pub enum Rule {
    InitImagesAreScored,
    PortworxTakesSlots,
    AttachmentsTakeSlots,
    /// Before, NodeResourcesFit scores a running pod as if its sidecars had ended.
    SidecarsAddToTheScoredLoad,
    BalanceIgnoresPodsWithoutRequests,
    /// Before, a pod holds what its spec says, whatever its status does.
    ResizesAreCounted,
    SidecarPortsAreChecked,
    /// A bug, which a later patch release may lack.
    NamespaceSelectorsMayBeLax,
    BindingCopiesTopologyLabels,
    DeviceAlternativesAreScored,
    /// BalancedAllocation scores what the pod changes, and not the node's balance.
    BalanceScoresTheChange,
    ImageVolumesAreScored,
    DeclaredFeaturesAreChecked,
    PortworxIsAlwaysMigrated,
    /// Every DeviceClass backs `deviceclass.resource.kubernetes.io/NAME`.
    ClassesBackImplicitResources,
    ImageVolumesRaiseTheCeiling,
    UnboundClaimsAreScored,
    MissingDriversAreChecked,
    /// During a resize, the spec, the allocated and the actual requests are each summed before the largest is taken.
    ResizeComparesSums,
    /// A request past 64 bits counts as the largest amount. Before, see `Demand::without_overflows`.
    OverflowsSaturate,
}

impl Version {
    const OLDEST: Self = Self(29);
    const NEWEST: Self = Self(37);

    pub fn has(self, rule: Rule) -> bool {
        use Rule::*;
        let since = match rule {
            InitImagesAreScored => 30,
            PortworxTakesSlots => 31,
            AttachmentsTakeSlots | SidecarsAddToTheScoredLoad => 32,
            BalanceIgnoresPodsWithoutRequests | ResizesAreCounted => 33,
            SidecarPortsAreChecked | NamespaceSelectorsMayBeLax => 34,
            BindingCopiesTopologyLabels | DeviceAlternativesAreScored => 35,
            BalanceScoresTheChange
            | ImageVolumesAreScored
            | DeclaredFeaturesAreChecked
            | PortworxIsAlwaysMigrated
            | ClassesBackImplicitResources => 36,
            ImageVolumesRaiseTheCeiling | UnboundClaimsAreScored | MissingDriversAreChecked | ResizeComparesSums => 37,
            OverflowsSaturate => 38,
        };
        self.0 >= since
    }

    /// What the pod occupies under this version's rules, if that is not what it was decoded with.
    pub(super) fn allocated_to(self, pod: &Pod) -> Option<Shared<Demand>> {
        let wanted = &pod.spec.demand;
        let allocated =
            if !self.has(Rule::SidecarsAddToTheScoredLoad) && wanted.padded != wanted.padded_without_sidecars {
                Shared::new(Demand {
                    padded: wanted.padded_without_sidecars,
                    ..Demand::clone(wanted)
                })
            } else if !self.has(Rule::ResizesAreCounted) {
                wanted.clone()
            } else {
                let by_sums = (pod.allocated.by_sums.as_ref()).filter(|_| self.has(Rule::ResizeComparesSums));
                by_sums.unwrap_or(&pod.allocated).clone()
            };
        let counted = allocated
            .without_overflows()
            .filter(|_| !self.has(Rule::OverflowsSaturate));
        let allocated = counted.map_or(allocated, Shared::new);
        (allocated != pod.allocated).then_some(allocated)
    }

    /// What users should be told if reseat does not know this version.
    pub fn note(self) -> Option<String> {
        let nearest = self.clamp(Self::OLDEST, Self::NEWEST);
        let side = if self > nearest { "newer" } else { "older" };
        (nearest != self)
            .then(|| format!("Kubernetes {self} is {side} than reseat knows, so it uses the rules of {nearest}"))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "1.{}", self.0)
    }
}
