//! Gathers changes of nodes into bursts, so that a pool that grows by fifty nodes starts one run.

use std::time::Duration;

use tokio::{sync::watch, time::timeout};

/// A burst ends after this long without a change, which also gives new nodes' DaemonSets time to start.
const QUIET_PERIOD: Duration = Duration::from_secs(10);
/// In a cluster whose nodes never stop changing, it ends after this long.
const MAX_BURST: Duration = Duration::from_secs(120);

/// Counts the bursts that have ended. It returns only when the node watch ends.
pub async fn count_bursts(mut changes: watch::Receiver<u64>, bursts: &watch::Sender<u64>) {
    while changes.changed().await.is_ok() {
        let settle = async { while let Ok(Ok(())) = timeout(QUIET_PERIOD, changes.changed()).await {} };
        let _ = timeout(MAX_BURST, settle).await;
        bursts.send_modify(|count| *count += 1);
    }
}
