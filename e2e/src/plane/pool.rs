//! Passes etcd and the API server from one test to the next, since starting them and installing the CRDs takes more
//! processor time than most tests do. The controllers and the scheduler are cheap, so each test gets new ones.
//!
//! The next test finds the objects that were there before the first one, no webhook or admission policy, and only its
//! own audit entries and files. A control plane is ended instead if its test failed, left the API server stopped or an
//! operator running, or changed a kind that `RESETTABLE` does not list. One with `stored` objects or `features` is
//! never reused. Idle ones end with the last `Cluster`, so with `JOBS=1` each test gets a new one.

use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex, Weak};
use std::thread;

use super::ControlPlane;
use crate::support::lock;

/// Only its users keep the pool alive. So the last cluster to end takes the idle control planes with it, and none
/// outlives the process.
static POOL: Mutex<Weak<Pool>> = Mutex::new(Weak::new());

type Pool = Mutex<Vec<(Contents, ControlPlane)>>;

/// What a control plane holds when a test gets it.
#[derive(Clone, Copy, PartialEq)]
pub enum Contents {
    Empty,
    ReseatInstalled,
}

/// A control plane that one test has to itself. Dropping it resets it for the next, or else ends it.
pub struct PooledPlane {
    /// `None` only while it is dropped.
    plane: Option<ControlPlane>,
    /// `None` if no other test may have it.
    contents: Option<Contents>,
    pool: Arc<Pool>,
}

impl PooledPlane {
    /// Takes an idle control plane with these contents. Without one, or without `contents`, it calls `start`.
    pub fn take_or_start(contents: Option<Contents>, start: impl FnOnce() -> ControlPlane) -> Self {
        let pool = {
            let mut current = lock(&POOL);
            let pool = current.upgrade().unwrap_or_default();
            *current = Arc::downgrade(&pool);
            pool
        };
        let idle = (lock(&pool).extract_if(.., |(held, _)| Some(*held) == contents)).next();
        let plane = Some(idle.map_or_else(start, |(_, plane)| plane));
        Self { plane, contents, pool }
    }
}

impl Drop for PooledPlane {
    fn drop(&mut self) {
        let is_wanted = !thread::panicking() && Arc::strong_count(&self.pool) > 1;
        if let (Some(mut plane), Some(contents)) = (self.plane.take(), self.contents)
            && is_wanted
            && plane.reset()
        {
            lock(&self.pool).push((contents, plane));
        }
    }
}

impl Deref for PooledPlane {
    type Target = ControlPlane;

    fn deref(&self) -> &ControlPlane {
        self.plane.as_ref().expect("a control plane")
    }
}

impl DerefMut for PooledPlane {
    fn deref_mut(&mut self) -> &mut ControlPlane {
        self.plane.as_mut().expect("a control plane")
    }
}
