//! Settings that have no effect beside `interceptEvictions`, since the evictions are someone else's decision.

use super::{Linter, Place};
use crate::api::{Protect, Steering, Strategy};

impl Linter<'_> {
    pub(super) fn check_interception(&mut self) {
        if !matches!(self.entry.strategy, Strategy::InterceptEvictions(_)) {
            return;
        }
        let (policy, entry, limits) = (self.policy, self.entry, &self.policy.limits);
        let mut ignored = vec![
            (Place::Policy, &["limits", "total"][..], limits.total.is_some()),
            (Place::Policy, &["limits", "perNode"], limits.per_node.is_some()),
            (
                Place::Policy,
                &["limits", "perNamespace"],
                limits.per_namespace.is_some(),
            ),
            (Place::Policy, &["limits", "rate"], limits.rate.is_some()),
            (Place::Policy, &["limits", "runTimeout"], limits.run_timeout.is_some()),
            (Place::Policy, &["reports"], !policy.reports.is_empty()),
            (Place::Policy, &["nodeCosts"], !policy.node_costs.is_empty()),
            (Place::Policy, &["pricesFrom"], policy.prices_from.is_some()),
        ];
        for (place, protect, placement) in [
            (Place::Policy, &policy.protect, &policy.placement),
            (Place::Entry, &entry.protect, &entry.placement),
        ] {
            ignored.extend([
                (place, &["protect"][..], *protect != Protect::default()),
                (place, &["placement", "check"], placement.check.is_some()),
                (
                    place,
                    &["placement", "steering"],
                    placement.steering == Some(Steering::Taint),
                ),
            ]);
        }
        for (place, keys, _) in ignored.into_iter().filter(|(.., is_set)| *is_set) {
            let message = format!(
                "this {} has no effect on interceptEvictions, which moves every pod in scope that someone asks to evict",
                keys.join(".")
            );
            self.add(place, keys, None, message);
        }
    }
}
