//! Waiting on conditions.

use std::sync::atomic::{AtomicU64, Ordering};
use std::thread::sleep;
use std::time::{Duration, Instant};

/// How long a wait may take. It is generous, so that a loaded machine does not fail a journey.
pub const TIMEOUT: Duration = Duration::from_secs(60);
static POLL_INTERVAL_MS: AtomicU64 = AtomicU64::new(50);
/// How long [`stays`] checks: longer than the guard waits after a key, or the light takes to follow lower
/// evidence.
pub const STAY_DURATION: Duration = Duration::from_secs(4);

/// Makes every wait poll less often, which saves processor time in a journey that measures no latency.
pub fn poll_slowly() {
    POLL_INTERVAL_MS.store(250, Ordering::Relaxed);
}

fn poll_interval() -> Duration {
    Duration::from_millis(POLL_INTERVAL_MS.load(Ordering::Relaxed))
}

/// Polls until there is a value, and returns it. Panics after [`TIMEOUT`], naming `what`.
#[track_caller]
pub fn until_some<T>(what: &str, poll: impl FnMut() -> Option<T>) -> T {
    within(TIMEOUT, what, poll)
}

/// Polls until there is a value, and returns it. Panics after `timeout`, naming `what`.
#[track_caller]
pub fn within<T>(timeout: Duration, what: &str, mut poll: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = poll() {
            return found;
        }
        assert!(start.elapsed() < timeout, "gave up waiting for {what}");
        sleep(poll_interval());
    }
}

/// Polls until a condition is true, and returns when the successful poll began.
#[track_caller]
pub fn until(what: &str, mut is_true: impl FnMut() -> bool) -> Instant {
    until_some(what, || Some(Instant::now()).filter(|_| is_true()))
}

/// Asserts that a condition stays true for a few seconds, which is how a journey shows that something does
/// not happen.
#[track_caller]
pub fn stays(what: &str, mut is_true: impl FnMut() -> bool) {
    let start = Instant::now();
    while start.elapsed() < STAY_DURATION {
        assert!(is_true(), "after {:.1?} this was not so: {what}", start.elapsed());
        sleep(2 * poll_interval());
    }
}
