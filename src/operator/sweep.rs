//! The leader's sweeps: they remove the taints, gates and webhook that no run needs, and give back released pods that
//! no run claims.

use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::Leader;
use crate::{
    api::Phase,
    engine::{CallError, log_sweep},
    executor::SweepScope,
};

const INTERVAL: Duration = Duration::from_secs(3);
/// Shorter, since a gate holds up a pod.
const POD_INTERVAL: Duration = Duration::from_millis(1500);
/// The delay after a failure, which most likely means a missing permission.
const RETRY: Duration = Duration::from_secs(30);
const LAST_SWEEP_TIMEOUT: Duration = Duration::from_secs(10);

impl Leader {
    /// Never ends.
    pub(super) async fn keep_sweeping(&self) {
        tokio::join!(
            self.repeat("sweep_taints", "a steering taint", || self.engine.sweep_taints()),
            self.repeat("sweep_webhook", "the webhook configuration", || self
                .engine
                .sweep_webhook()),
            self.keep_sweeping_pods(),
        );
    }

    /// For a leader whose runs have all left. There may be no successor, as when reseat is being removed.
    pub(super) async fn sweep_before_exit(&self) {
        let taints = async {
            if let Err(error) = self.engine.withdraw_taints().await {
                tracing::warn!(%error, "cannot remove the steering taints");
            }
        };
        let webhook_and_gates = async {
            if !self.others_may_be_moving()
                && let Err(error) = self.engine.sweep_webhook().await
            {
                tracing::warn!(%error, "cannot remove the webhook configuration");
            }
            self.sweep_pods(&SweepScope::BeforeExit).await;
        };
        let _ = timeout(LAST_SWEEP_TIMEOUT, async { tokio::join!(taints, webhook_and_gates) }).await;
    }

    async fn repeat<F>(&self, operation: &'static str, leftover: &str, sweep: impl Fn() -> F)
    where
        F: Future<Output = Result<(), CallError>>,
    {
        loop {
            sleep(INTERVAL).await;
            if !self.others_may_be_moving()
                && let Err(error) = sweep().await
            {
                tracing::warn!(%error, "cannot remove {leftover} that no run needs");
                self.operator.metrics.count_error(operation);
                sleep(RETRY).await;
            }
        }
    }

    /// Released pods carry their run's claim, so another operator's are safe from this.
    async fn keep_sweeping_pods(&self) {
        loop {
            sleep(POD_INTERVAL).await;
            self.sweep_pods(&SweepScope::Unclaimed).await;
        }
    }

    async fn sweep_pods(&self, scope: &SweepScope) {
        let namespaces = self.operator.options.only_namespaces.as_deref();
        if let Ok(leftovers) = self.engine.sweep_pods(scope, namespaces).await {
            log_sweep(&leftovers);
            self.operator.metrics.observe_sweep(&leftovers);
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
