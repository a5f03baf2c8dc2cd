//! A semaphore that no tenant can monopolise.

use std::sync::{Arc, Mutex, Weak};

use hashbrown::HashMap;
use tokio::sync::{Mutex as AsyncMutex, OwnedMutexGuard, OwnedSemaphorePermit, Semaphore};

use super::lock;

/// First come, first served, but each key holds or waits for only one permit at a time.
#[derive(Clone)]
pub struct FairSemaphore {
    permits: Arc<Semaphore>,
    keys: Arc<Mutex<HashMap<String, Weak<AsyncMutex<()>>>>>,
}

pub struct Permit {
    _permit: Option<OwnedSemaphorePermit>,
    _key: OwnedMutexGuard<()>,
}

impl FairSemaphore {
    pub fn new(permits: usize) -> Self {
        Self {
            permits: Arc::new(Semaphore::new(permits)),
            keys: Arc::default(),
        }
    }

    pub async fn acquire(&self, key: &str) -> Permit {
        let key = self.lock_of(key).lock_owned().await;
        // The semaphore is never closed.
        let permit = self.permits.clone().acquire_owned().await.ok();
        Permit {
            _permit: permit,
            _key: key,
        }
    }

    fn lock_of(&self, key: &str) -> Arc<AsyncMutex<()>> {
        let mut keys = lock(&self.keys);
        if let Some(existing) = keys.get(key).and_then(Weak::upgrade) {
            return existing;
        }
        keys.retain(|_, lock| lock.strong_count() > 0);
        let new = Arc::default();
        keys.insert(key.to_owned(), Arc::downgrade(&new));
        new
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_busy_key_does_not_keep_another_waiting() {
        let (semaphore, order) = (FairSemaphore::new(1), Mutex::new(Vec::new()));
        let acquire = async |key| {
            let _permit = semaphore.acquire(key).await;
            lock(&order).push(key);
            tokio::task::yield_now().await;
        };
        futures::future::join_all(["busy", "busy", "busy", "quiet"].map(acquire)).await;
        assert_eq!(*lock(&order), ["busy", "quiet", "busy", "busy"]);
    }
}
