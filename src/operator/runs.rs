//! Gives each unfinished run a task.
//!
//! This is no kube `Controller`, because the runs that are to be resumed must all be known before any task starts.

use std::{sync::Arc, time::Duration};

use hashbrown::{HashMap, HashSet};
use tokio::{
    task::JoinSet,
    time::{sleep, timeout},
};
use tracing::Instrument;

use super::{
    Leader,
    entries::RunEntry,
    queue::RunQueues,
    run_task::{FIRST_RETRY, RunTask},
};
use crate::engine::Resuming;

/// How long runs get to store their progress when the process stops.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(5);

/// Ends when the process shuts down. Dropping it stops every run at once.
pub async fn supervise(leader: &Leader, startup: Resuming) {
    let (operator, queues, mut startup) = (&leader.operator, RunQueues::default(), Some(startup));
    let mut changes = operator.resources.run_changes();
    let mut tasks = JoinSet::new();
    let mut busy: HashMap<tokio::task::Id, String> = HashMap::new();
    // The generation for which each run last got a task, since the watch shows a task's work only a moment later.
    let mut started_for: HashMap<String, Option<i64>> = HashMap::new();
    loop {
        changes.mark_unchanged();
        let open = operator
            .resources
            .read(|resources| resources.runs.values().filter(|run| needs_work(run)).cloned().collect());
        if let Ok::<Vec<Arc<RunEntry>>, _>(open) = open {
            let uids: HashSet<&str> = open.iter().map(|run| &*run.meta.uid).collect();
            started_for.retain(|uid, _| uids.contains(&**uid));
            let running: HashSet<String> = busy.values().cloned().collect();
            let new = open.iter().filter(|run| !running.contains(&run.meta.uid));
            let new = new.filter(|run| {
                started_for.insert(run.meta.uid.clone(), run.meta.generation) != Some(run.meta.generation)
            });
            // All join their queues before any starts, so that a new run cannot pass one that is to be resumed.
            let new_tasks: Vec<_> = new.map(|run| (run, RunTask::new(leader, &queues, run))).collect();
            for (run, task) in new_tasks {
                let span = tracing::info_span!("run", name = %run.meta.key);
                busy.insert(tasks.spawn(task.run().instrument(span)).id(), run.meta.uid.clone());
            }
            drop(startup.take());
        }
        tokio::select! {
            () = operator.shutdown.cancelled() => break,
            _ = changes.changed() => sleep(Duration::from_millis(20)).await,
            Some(ended) = tasks.join_next_with_id() => match ended {
                Ok((id, ())) => _ = busy.remove(&id),
                Err(error) => {
                    tracing::error!(%error, "a run's task failed, and is started again");
                    busy.remove(&error.id()).and_then(|uid| started_for.remove(&uid));
                    sleep(FIRST_RETRY).await;
                }
            },
        }
    }
    let _ = timeout(SHUTDOWN_GRACE, async { while tasks.join_next().await.is_some() {} }).await;
    tasks.shutdown().await;
}

fn needs_work(run: &RunEntry) -> bool {
    !run.summary.phase.is_finished() || run.summary.observed_generation != run.meta.generation
}
