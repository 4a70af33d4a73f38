//! The tokens that an agent has used in the last five hours, which is the length of most plans' shortest window.

use muxhive_protocol::Millis;
use serde::{Deserialize, Serialize};

const SLOT_MS: Millis = 30 * 60_000;

/// How many slots make five hours.
const SLOTS: u64 = 10;

/// The number of each recent half hour since the Unix epoch, with the tokens that were used in it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Spending(Vec<(u64, u64)>);

fn is_recent(slot: u64, now: Millis) -> bool {
    slot.abs_diff(now / SLOT_MS) < SLOTS
}

impl Spending {
    pub(super) fn add(&mut self, tokens: u64, now: Millis) {
        self.0.retain(|(slot, _)| is_recent(*slot, now));
        match self.0.iter_mut().find(|(slot, _)| *slot == now / SLOT_MS) {
            Some((_, sum)) => *sum = sum.saturating_add(tokens),
            None => self.0.push((now / SLOT_MS, tokens)),
        }
    }

    /// Returns the tokens of the last five hours, to within half an hour.
    pub fn tokens(&self, now: Millis) -> u64 {
        let recent = self.0.iter().filter(|(slot, _)| is_recent(*slot, now));
        recent.fold(0, |sum: u64, (_, tokens)| sum.saturating_add(*tokens))
    }
}
