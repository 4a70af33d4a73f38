//! Waiting on conditions.

use std::thread::sleep;
use std::time::{Duration, Instant};

/// When something happened.
pub type Moment = Instant;

/// Generous, since a loaded machine must not fail a journey. The latency table shows what is merely slow.
pub const PATIENCE: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(50);
/// Longer than the guard waits after a person's key, and than the light takes to yield to lower evidence.
pub const WATCH: Duration = Duration::from_secs(4);

#[track_caller]
pub fn until_some<T>(what: &str, look: impl FnMut() -> Option<T>) -> T {
    within(PATIENCE, what, look)
}

#[track_caller]
pub fn within<T>(patience: Duration, what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(start.elapsed() < patience, "gave up waiting for {what}");
        sleep(POLL);
    }
}

/// Returns the start of the look that found it true.
#[track_caller]
pub fn until(what: &str, mut is_true: impl FnMut() -> bool) -> Moment {
    until_some(what, || Some(Moment::now()).filter(|_| is_true()))
}

/// For what must not happen: watches for a few seconds.
#[track_caller]
pub fn stays(what: &str, mut is_true: impl FnMut() -> bool) {
    let start = Instant::now();
    while start.elapsed() < WATCH {
        assert!(is_true(), "after {:.1?} this was not so: {what}", start.elapsed());
        sleep(2 * POLL);
    }
}
