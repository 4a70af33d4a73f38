//! A stream that gives a viewer the floor each time that it changes.

use std::time::Duration;

use muxhive_core::rate::{Rate, RateLimiter};
use muxhive_protocol::Floor;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until};

use crate::engine::Engine;

/// An unchanged floor is given again this often. A view that gets none for much longer knows that the sidecar is lost.
const HEARTBEAT: Duration = Duration::from_secs(4);

/// The least time between two floors.
const MIN_INTERVAL: Duration = Duration::from_millis(15);

/// Building a floor delays hooks, so a feed then waits this many times as long as the building took.
const BACKOFF_FACTOR: u32 = 30;

/// The longest that a feed backs off after building a floor.
const MAX_BACKOFF: Duration = Duration::from_millis(100);

/// One viewer's stream of floors.
pub struct Feed {
    /// The pace of floors, whatever has changed.
    any: Pace,
    /// The pace of the floors that show a change on this machine. Hosts use none of it up, so they delay no local light.
    local: Pace,
    /// The last floor that was given, without its elapsed times, and when it was given.
    last: Option<(Floor, Instant)>,
}

impl Feed {
    /// Starts a feed, whose first floor comes at once.
    pub fn new(engine: &Engine) -> Self {
        Self { any: Pace::new(engine.changes()), local: Pace::new(engine.local_changes()), last: None }
    }

    /// Limits the floors to a rate, for a viewer to whom each is costly.
    pub(crate) fn at_most(mut self, rate: Rate) -> Self {
        self.any.rate = Some(rate);
        self.local.rate = Some(rate);
        self
    }

    /// Returns the floor once it has changed, or a heartbeat is due.
    pub async fn next(&mut self, engine: &Engine) -> Floor {
        loop {
            let mut is_local = false;
            if let Some((_, sent)) = self.last {
                tokio::select! {
                    biased;
                    () = self.local.due(engine) => is_local = true,
                    () = self.any.due(engine) => {}
                    () = sleep_until(sent + HEARTBEAT) => {}
                }
            }
            is_local |= self.local.changes.borrow_and_update().has_changed();
            self.any.changes.mark_unchanged();
            let began = Instant::now();
            let floor = engine.query(|state, now| state.floor(now));
            let ageless = floor.without_ages();
            let backoff_end = began + (began.elapsed() * BACKOFF_FACTOR).min(MAX_BACKOFF);
            let is_given =
                self.last.as_ref().is_none_or(|(last, sent)| *last != ageless || sent.elapsed() >= HEARTBEAT);
            self.any.charge(backoff_end, is_given);
            if is_local {
                self.local.charge(backoff_end, is_given);
            }
            if is_given {
                self.last = Some((ageless, Instant::now()));
                return floor;
            }
        }
    }
}

/// How soon one kind of change may lead to another floor.
struct Pace {
    changes: watch::Receiver<()>,
    /// When the pause after the last floor ends.
    not_before: Instant,
    rate: Option<Rate>,
    limiter: RateLimiter,
    /// Whether the limiter has allowed the next floor.
    is_allowed: bool,
}

impl Pace {
    fn new(changes: watch::Receiver<()>) -> Self {
        let limiter = RateLimiter::default();
        Self { changes, not_before: Instant::now(), rate: None, limiter, is_allowed: false }
    }

    /// Waits until there is a change, and a floor may be built for it. A wait that is dropped loses nothing.
    async fn due(&mut self, engine: &Engine) {
        while let Some(rate) = self.rate.filter(|_| !self.is_allowed) {
            match self.limiter.take(rate, engine.now()) {
                Ok(()) => self.is_allowed = true,
                Err(wait) => sleep(Duration::from_millis(wait)).await,
            }
        }
        if self.not_before > Instant::now() {
            sleep_until(self.not_before).await;
        }
        // This cannot fail, since the sender lives as long as the engine.
        _ = self.changes.changed().await;
    }

    /// Counts a floor that was built, and perhaps given to the viewer.
    fn charge(&mut self, backoff_end: Instant, is_given: bool) {
        self.not_before = backoff_end;
        if is_given {
            self.not_before = backoff_end.max(Instant::now() + MIN_INTERVAL);
            self.is_allowed = false;
        }
    }
}
