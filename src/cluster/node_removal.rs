//! The one answer to whether an autoscaler would remove a node once it is empty.

use std::fmt;

use chrono::{DateTime, Utc};

use super::{Cluster, DisruptionReason, NodeState, Sym};

#[derive(Clone, Copy, Debug)]
pub enum RemovalObstacle<'c> {
    Virtual,
    ControlPlane,
    ScaleDownDisabled,
    DoNotDisrupt,
    /// A pod that would stay on the emptied node forbids Karpenter to disrupt it.
    PodForbidsDisruption,
    StaticPool(&'c Sym),
    PoolNeverConsolidates(&'c Sym),
    PoolBudgetClosed,
}

impl fmt::Display for RemovalObstacle<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Virtual => f.write_str("it is a virtual node"),
            Self::ControlPlane => f.write_str("it belongs to the control plane"),
            Self::ScaleDownDisabled => {
                f.write_str("it is annotated cluster-autoscaler.kubernetes.io/scale-down-disabled")
            }
            Self::DoNotDisrupt => f.write_str("it is annotated karpenter.sh/do-not-disrupt"),
            Self::PodForbidsDisruption => {
                f.write_str("one of its DaemonSet or static pods is annotated karpenter.sh/do-not-disrupt")
            }
            Self::StaticPool(_) => f.write_str("its NodePool has a fixed number of replicas"),
            Self::PoolNeverConsolidates(_) => f.write_str("its NodePool has consolidateAfter: Never"),
            Self::PoolBudgetClosed => f.write_str("a disruption budget of its NodePool lets no empty node go now"),
        }
    }
}

impl Cluster {
    /// All that would keep the node if it were empty now.
    pub fn removal_obstacles<'c>(&'c self, state: &'c NodeState, now: DateTime<Utc>) -> Vec<RemovalObstacle<'c>> {
        use RemovalObstacle::*;
        let node = &*state.node;
        let is_true = |value: &Option<Sym>| value.as_ref().is_some_and(|value| value == "true");
        let of_node = [
            is_true(&node.annotations.scale_down_disabled).then_some(ScaleDownDisabled),
            is_true(&node.annotations.do_not_disrupt).then_some(DoNotDisrupt),
            node.is_control_plane().then_some(ControlPlane),
            node.is_virtual().then_some(Virtual),
        ];
        let of_pool = self.node_pool_of(node).into_iter().flat_map(|(name, pool)| {
            // A percentage is rounded up, so whether it allows any node does not depend on the pool's size.
            let is_closed = pool.limit(DisruptionReason::Empty, 1, now) == Some(0);
            [
                pool.is_static.then_some(StaticPool(name)),
                pool.never_consolidates.then_some(PoolNeverConsolidates(name)),
                is_closed.then_some(PoolBudgetClosed),
            ]
        });
        let is_karpenters = node.is_managed_by_karpenter();
        let mut staying = (state.pods.iter()).filter(|pod| is_karpenters && pod.is_active() && pod.belongs_to_node());
        let of_pods = (staying.any(|pod| pod.forbids_disruption(now))).then_some(PodForbidsDisruption);
        of_node.into_iter().chain(of_pool).flatten().chain(of_pods).collect()
    }
}
