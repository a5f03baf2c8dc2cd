//! What the leader has the converging loop remove: the taints, gates, placeholders and webhook that no run needs, and the marks on
//! released pods whose lease has expired.

use std::{convert::Infallible, time::Duration};

use tokio::time::timeout;

use super::Leader;
use crate::{
    api::Phase,
    engine::{Pass, Sweep, log_sweep},
    executor::{SweepScope, TaintSweep},
};

const LAST_SWEEP_TIMEOUT: Duration = Duration::from_secs(10);

impl Leader {
    pub(super) async fn keep_converging(&self) -> Infallible {
        let sweep = || self.sweep(SweepScope::Unleased);
        self.engine.keep_converging(sweep, |pass| self.observe(pass)).await
    }

    /// For a leader whose runs have all left. There may be no successor, as when reseat is being removed.
    pub(super) async fn converge_before_exit(&self) {
        let mut sweep = self.sweep(SweepScope::BeforeExit);
        // A standby goes on answering, and finishes the surges of intercepted evictions.
        sweep.eviction_webhook = self.operator.interception.has_policies() && !self.operator.has_other_replicas();
        let last_pass = self.engine.converge(&sweep, Duration::ZERO, |pass| self.observe(pass));
        let _ = timeout(LAST_SWEEP_TIMEOUT, last_pass).await;
    }

    /// A released pod carries its run's lease, and a keep-empty taint its expiry, so sweeping those is always safe.
    fn sweep(&self, pods: SweepScope) -> Sweep {
        let is_alone = !self.others_may_be_moving();
        Sweep {
            pods: Some(pods),
            namespaces: self.operator.options.only_namespaces.clone(),
            taints: Some(if is_alone {
                TaintSweep::Unneeded
            } else {
                TaintSweep::Expired
            }),
            nomination_webhook: is_alone && self.engine.serves_webhook(),
            eviction_webhook: false,
            placeholders: true,
        }
    }

    fn observe(&self, pass: Pass) {
        let metrics = &self.operator.metrics;
        match pass {
            Pass::Taints(Err(_)) => metrics.count_error("sweep_taints"),
            Pass::Webhook(_, Err(_)) => metrics.count_error("sweep_webhook"),
            Pass::Placeholders(Err(_)) => metrics.count_error("sweep_placeholders"),
            Pass::Taints(Ok(())) | Pass::Placeholders(Ok(())) | Pass::Webhook(_, Ok(_)) => {}
            Pass::Pods(leftovers) => {
                log_sweep(&leftovers);
                metrics.observe_sweep(&leftovers);
            }
        }
    }

    /// Whether an operator with a Lease in another namespace is executing a run. What that needs is no leftover.
    fn others_may_be_moving(&self) -> bool {
        let found = self.operator.resources.read(|resources| {
            let running = (resources.runs.values()).filter(|run| run.summary.phase == Phase::Running);
            let mut executors = running.filter_map(|run| run.summary.executor.as_ref());
            executors.any(|executor| executor.lease_namespace != self.executor.lease_namespace)
        });
        found.unwrap_or(true)
    }
}
