//! The floor, each time it changes.

use std::time::Duration;

use muxhive_protocol::Floor;
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until, timeout_at};

use crate::sidecar::Sidecar;

/// A view that hears nothing for much longer knows that the sidecar is lost.
const PULSE: Duration = Duration::from_secs(4);

const THROTTLE: Duration = Duration::from_millis(15);

pub struct Feed {
    changes: watch::Receiver<()>,
    last: Option<(Floor, Instant)>,
}

impl Feed {
    pub fn new(sidecar: &Sidecar) -> Self {
        Self { changes: sidecar.changes(), last: None }
    }

    pub async fn next(&mut self, sidecar: &Sidecar) -> Floor {
        loop {
            if let Some((_, sent)) = self.last {
                sleep_until(sent + THROTTLE).await;
                // Running out of time makes the pulse.
                _ = timeout_at(sent + PULSE, self.changes.changed()).await;
            }
            let floor = sidecar.read(|roster, now| roster.floor(now));
            let ageless = floor.ageless();
            if self.last.as_ref().is_none_or(|(last, sent)| *last != ageless || sent.elapsed() >= PULSE) {
                self.last = Some((ageless, Instant::now()));
                return floor;
            }
        }
    }
}
