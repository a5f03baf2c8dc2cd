//! The only annotations that are read.

use super::{
    Sym,
    shared::pooled,
    wire::{is_unset, or_default, wire},
};

macro_rules! annotations {
    ($($field:ident = $key:literal,)+) => {
        wire! {
            #[derive(Eq, Hash)]
            pub struct Annotations {
                $(#[serde(rename = $key)] pub $field: Option<Sym>,)+
            }
        }

        impl Annotations {
            /// None if the annotation is not one that is read.
            pub(super) fn value_mut(&mut self, key: &str) -> Option<&mut Option<Sym>> {
                match key {
                    $($key => Some(&mut self.$field),)+
                    _ => None,
                }
            }
        }
    };
}

annotations! {
    evict = "descheduler.alpha.kubernetes.io/evict",
    prefer_no_eviction = "descheduler.alpha.kubernetes.io/prefer-no-eviction",
    request_evict_only = "descheduler.alpha.kubernetes.io/request-evict-only",
    eviction_in_progress = "descheduler.alpha.kubernetes.io/eviction-in-progress",
    index_failures = "batch.kubernetes.io/job-index-failure-count",
    migrated_plugins = "storage.alpha.kubernetes.io/migrated-plugins",
    do_not_disrupt = "karpenter.sh/do-not-disrupt",
    safe_to_evict = "cluster-autoscaler.kubernetes.io/safe-to-evict",
    safe_local_volumes = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes",
    daemon_set_pod = "cluster-autoscaler.kubernetes.io/daemonset-pod",
    scale_down_disabled = "cluster-autoscaler.kubernetes.io/scale-down-disabled",
    volcano_group = "scheduling.volcano.sh/group-name",
    kube_batch_group = "scheduling.k8s.io/group-name",
    leader_worker_size = "leaderworkerset.sigs.k8s.io/size",
    mirror = "kubernetes.io/config.mirror",
    config_source = "kubernetes.io/config.source",
    deletion_cost = "controller.kubernetes.io/pod-deletion-cost",
    deadline = "reseat.dev/deadline",
    is_operator = "reseat.dev/operator",
    // What tenants write on workloads and namespaces. `tenant_settings` explains them.
    window = "reseat.dev/window",
    freeze_until = "reseat.dev/freeze-until",
    surge_only = "reseat.dev/surge-only",
    // What moves write. `marks` explains them.
    former_owner = "reseat.dev/former-owner",
    ready_pods = "reseat.dev/ready-pods",
    leased_by = "reseat.dev/claimed-by",
    leased_until = "reseat.dev/claimed-until",
    evicting_until = "reseat.dev/evicting-until",
    former_do_not_disrupt = "reseat.dev/former-do-not-disrupt",
    former_deletion_cost = "reseat.dev/former-deletion-cost",
}

pooled!(Annotations);
