//! When the daemon's tasks wake. Each wake-up costs processor time, so a task at rest has as few as it can.

use std::sync::LazyLock;
use std::time::Duration;

use muxhive_engine::Engine;
use muxhive_protocol::Millis;
use tokio::sync::watch;
use tokio::time::{Instant, Interval, MissedTickBehavior, interval_at, sleep_until, timeout};

/// The least time between two rounds of a task.
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);

/// The most time between two rounds. Timers stand still while a machine sleeps, and miss a clock that is set.
pub const LONGEST_PAUSE_MS: Millis = 30_000;

/// Paces a task whose work follows from the floor and the time.
pub struct Rounds {
    changes: watch::Receiver<()>,
}

impl Rounds {
    /// Starts to note the changes of the floor.
    pub fn new(engine: &Engine) -> Self {
        Self { changes: engine.changes() }
    }

    /// Waits a second, and then for a change of the floor since the last round, unless work `is_due_soon`. That
    /// means that time alone could bring some within [`LONGEST_PAUSE_MS`].
    pub async fn next(&mut self, is_due_soon: bool) {
        let earliest = Instant::now() + SHORTEST_PAUSE;
        if !is_due_soon {
            _ = timeout(Duration::from_millis(LONGEST_PAUSE_MS), self.changes.changed()).await;
        }
        sleep_until(earliest).await;
        self.changes.mark_unchanged();
    }
}

/// Returns a timer for a poll that has to stay. All such timers tick together, so they wake the sidecar once.
pub fn every(seconds: u64) -> Interval {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    let first = *START + Duration::from_secs(START.elapsed().as_secs() + seconds);
    let mut ticks = interval_at(first, Duration::from_secs(seconds));
    ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
    ticks
}
