//! What the goals need in the cluster besides their moves: taints on their nodes, and nominations of their pods.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};

use super::{Goals, empty_node, make_room, moves_of, order::Order, tracked::TrackedGoal};
use crate::{
    api::{GoalKind, GoalOutcome, Policy},
    cluster::{Cluster, Sym},
    executor::{
        Step,
        mover::{Move, MoveTable},
    },
};

impl Goals {
    /// The nodes that new pods should not refill while they are being emptied.
    pub fn nodes_to_steer(&self, policy: &Policy) -> impl Iterator<Item = Sym> {
        let kept_empty = self
            .open()
            .filter(|tracked| !self.is_tenant && empty_node::keeps_empty(policy, &tracked.status));
        kept_empty.map(TrackedGoal::node)
    }

    /// The nodes that need the NoSchedule taint now, given those that have it.
    pub fn nodes_needing_no_schedule(
        &self,
        step: &Step<'_>,
        moves: &MoveTable,
        cluster: &Cluster,
        tainted: &BTreeSet<Sym>,
    ) -> BTreeSet<Sym> {
        let clearing = Order::new(self.open().collect(), moves, &step.requester.id).goals_clearing_a_node();
        let tainting = clearing
            .into_iter()
            .filter(|tracked| make_room::needs_taint(tracked, cluster, tainted, step.now));
        tainting.map(TrackedGoal::node).collect()
    }

    /// The nodes on which an earlier process has set that taint for a goal that is still open.
    pub fn nodes_left_with_no_schedule(&self, cluster: &Cluster) -> BTreeSet<Sym> {
        let nodes = self
            .open()
            .filter(|tracked| tracked.status.holds_node)
            .map(TrackedGoal::node);
        nodes
            .filter(|name| cluster.node(name).is_some_and(|node| node.has_hard_steering_taint()))
            .collect()
    }

    /// The emptied nodes that need the keep-empty taint, each with when that expires.
    pub fn nodes_to_keep_empty(&self, step: &Step<'_>, policy: &Policy) -> BTreeMap<Sym, DateTime<Utc>> {
        let reached = self
            .pursued
            .iter()
            .filter(|tracked| tracked.status.outcome == GoalOutcome::Reached);
        let emptied = reached.filter(|tracked| !self.is_tenant && empty_node::keeps_empty(policy, &tracked.status));
        let with_expiry = |node: Sym| {
            Some((
                node.clone(),
                step.memory.tainted_until(&node).filter(|until| *until > step.now)?,
            ))
        };
        emptied.map(TrackedGoal::node).filter_map(with_expiry).collect()
    }

    /// The Pending pods that room is being made for, as namespace/name.
    pub fn pending_pods(&self) -> BTreeSet<String> {
        let making_room = self.open().filter(|tracked| tracked.goal.kind() == GoalKind::MakeRoom);
        making_room.map(|tracked| tracked.goal.subject().to_owned()).collect()
    }

    /// Nominates the Pending pods that room is being made for.
    pub fn nominate(&mut self, step: &mut Step<'_>, moves: &MoveTable) {
        let (Ok(cluster), requester) = (step.cluster, &step.requester.id) else {
            return;
        };
        let open = self.pursued.iter().filter(|tracked| tracked.is_open());
        for tracked in Order::new(open.collect(), moves, requester).goals_clearing_a_node() {
            let own = || moves_of(&tracked.goal, moves, requester);
            if (own().any(Move::has_started) || !own().any(Move::is_queued))
                && let Some(change) = make_room::missing_nomination(cluster, tracked)
            {
                self.sent.send_if_due(step, change);
            }
        }
    }

    pub fn pod_changed(&mut self, uid: &str, now: DateTime<Utc>) {
        self.sent.note_answer(uid, now);
    }
}
