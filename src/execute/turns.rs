//! Fair turns at something scarce.

use std::sync::{Arc, Mutex, Weak};

use hashbrown::HashMap;
use tokio::sync::{Mutex as Lane, OwnedMutexGuard, OwnedSemaphorePermit, Semaphore};

use super::lock;

/// First come, first served, but each lane has only one place in the queue.
pub struct Turns {
    slots: Arc<Semaphore>,
    lanes: Mutex<HashMap<String, Weak<Lane<()>>>>,
}

/// Dropping it ends the turn.
pub struct Turn {
    _slot: Option<OwnedSemaphorePermit>,
    _lane: OwnedMutexGuard<()>,
}

impl Turns {
    pub fn new(at_once: usize) -> Self {
        Self {
            slots: Arc::new(Semaphore::new(at_once)),
            lanes: Mutex::default(),
        }
    }

    pub async fn take(&self, lane: &str) -> Turn {
        let lane = self.lane(lane).lock_owned().await;
        // The semaphore is never closed.
        Turn {
            _slot: self.slots.clone().acquire_owned().await.ok(),
            _lane: lane,
        }
    }

    fn lane(&self, name: &str) -> Arc<Lane<()>> {
        let mut lanes = lock(&self.lanes);
        lanes.get(name).and_then(Weak::upgrade).unwrap_or_else(|| {
            lanes.retain(|_, lane| lane.strong_count() > 0);
            let lane = Arc::default();
            lanes.insert(name.to_owned(), Arc::downgrade(&lane));
            lane
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_crowded_lane_does_not_keep_another_waiting() {
        let (turns, order) = (Turns::new(1), Mutex::new(Vec::new()));
        let take = async |lane| {
            let _turn = turns.take(lane).await;
            lock(&order).push(lane);
            tokio::task::yield_now().await;
        };
        futures::future::join_all(["busy", "busy", "busy", "quiet"].map(take)).await;
        assert_eq!(*lock(&order), ["busy", "quiet", "busy", "busy"]);
    }
}
