//! Waiting for conditions, so that tests hold on a loaded machine.

use std::thread::sleep;
use std::time::{Duration, Instant};

/// How long a condition may take. Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(180);

/// Polls until `probe` finds something.
#[track_caller]
pub fn wait_for<T>(what: &str, probe: impl FnMut() -> Option<T>) -> T {
    wait_within(PATIENCE, what, probe)
}

/// Polls until `holds` is true.
#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()));
}

/// As [`wait_for`], with a limit of its own.
#[track_caller]
pub fn wait_within<T>(limit: Duration, what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(start.elapsed() < limit, "waited {limit:?} for {what}");
        // Short waits stay short, and long ones leave the processor to the control plane.
        sleep((start.elapsed() / 8).clamp(Duration::from_millis(10), Duration::from_millis(400)));
    }
}

/// Checks that something does not change, which only the passing of time can show.
#[track_caller]
pub fn holds_for(period: Duration, what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while start.elapsed() < period {
        assert!(holds(), "after {:?}, no longer true: {what}", start.elapsed());
        sleep(Duration::from_millis(200));
    }
}
