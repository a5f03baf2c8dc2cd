//! Builds a run from its stored status: a new one, an approved plan, or what an earlier process left unfinished.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use hashbrown::HashMap;

use super::{Run, Stage, journal, planning::Planning, policy_was_edited, status::StatusBuilder};
use crate::{
    api::{Eviction, Policy, RunStatus, SkipReason},
    cluster::{Cluster, Sym},
    executor::{
        Directive, Effect, Observation, RunIdentity, SharedState,
        desired::TaintNeeds,
        goal::Goals,
        mover::{Cancellation, MoveSpec},
    },
    plan::Refusal,
    report,
};

impl Run {
    /// `status` is one that `clear_to_evict` has marked. The mover has the run's moves when this returns.
    pub fn resume(
        identity: RunIdentity,
        policy: Arc<Policy>,
        mut status: RunStatus,
        shared: &mut SharedState,
        cluster: &Cluster,
        now: DateTime<Utc>,
    ) -> (Self, Vec<Effect>) {
        let journal = status.journal.take().unwrap_or_default();
        let rows = std::mem::take(&mut status.evictions);
        let (requester, digest) = (Arc::new(identity.requester()), journal::policy_digest(&policy));
        let mut run = Self {
            goals: Goals::restore(&mut status, &identity),
            identity,
            requester: requester.clone(),
            policy: policy.clone(),
            surge_digest: journal.policy_digest.clone().unwrap_or_else(|| digest.clone()),
            evicting_since: journal.evicting_since.as_ref().map_or(now, report::instant),
            is_approved: journal.approved,
            stage: Stage::Moving,
            planning: Planning::default(),
            status: StatusBuilder::new(status, now),
            writes: Default::default(),
        };
        let observation = Observation {
            cluster: Ok(cluster),
            directive: Directive::Go(policy.clone()),
            awaiting_resumption: true,
            now,
        };
        let (mover, mut step) = shared.begin_step(&requester, &policy.limits, &observation);

        // Whoever can write a run's status must not reach further by it than the run itself may.
        if run.identity.tenant.is_none() {
            run.planning.steer = journal.steer.iter().map(|node| Sym::from(node.as_str())).collect();
        }
        let rows_by_uid: HashMap<&str, &Eviction> = rows.iter().map(|row| (&*row.uid, row)).collect();
        for record in journal::stored_records(&journal, &rows) {
            let entry = policy
                .strategies
                .iter()
                .position(|entry| entry.label() == record.strategy);
            let spec = MoveSpec::stored(&record, rows_by_uid.get(&*record.uid).copied(), cluster);
            let mut spec = spec.selected_by(&policy, entry.unwrap_or(policy.strategies.len()));
            if let Some(origin) = &mut spec.plan {
                (origin.is_approved, origin.is_superseded) = (journal.approved, true);
            }
            if run.identity.may_evict_in(&spec.old.id.namespace) {
                mover.restore(&mut step, cluster, spec, record);
            }
        }
        let has_gone = || Cancellation::Drop(Refusal::new(SkipReason::Changed, "the pod has gone"));
        mover.cancel_queued(&step, |queued| queued.spec.old.pod.is_none().then(has_gone));
        run.skip_moves_of_removed_entries(&step, mover);
        if run.surge_digest != digest {
            mover.cancel_surges(&step, |_| Some(policy_was_edited()));
        }

        // Otherwise a sweep would remove the earlier process's taints before the first plan asks for them again.
        let is_tainted = |node: &Sym| cluster.node(node).is_some_and(|node| node.steered);
        let steering = run
            .planning
            .steer
            .iter()
            .cloned()
            .chain(run.goals.nodes_to_steer(&policy));
        let needs = TaintNeeds {
            steering: steering.filter(is_tainted).collect(),
            no_schedule: run.goals.nodes_left_with_no_schedule(cluster),
            ..TaintNeeds::default()
        };
        step.desired.taints.need(&requester.id, needs);
        run.goals.reserve_nodes(&mut step);
        // The memory may be older than the journal, if it could not be saved.
        run.count_toward_rate(&mut step, mover.moves());
        run.stop_if_breaker_trips(&mut step, mover.moves());
        (run, step.effects)
    }
}
