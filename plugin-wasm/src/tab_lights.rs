//! Takes the lights out of the tabs' names once the sidecar no longer confirms them.

use muxhive_floor::tab_name;
use muxhive_protocol::Millis;
use zellij_tile::prelude::*;

use crate::{TIMER_SLACK_MS, now, set_timer};

/// How long a light stays without a poll from the sidecar, which comes at least every 6 s.
const VALID_FOR_MS: Millis = 15_000;

/// The tabs whose names have a light.
#[derive(Default)]
pub struct TabLights {
    tabs: Vec<u32>,
    /// When the sidecar last confirmed the lights.
    confirmed_at: Millis,
    /// When the timer that checks for that is due, while there is one.
    timer_due: Option<Millis>,
}

impl TabLights {
    /// Notes which tabs have a light now. No timer runs while there are none.
    pub fn confirm(&mut self, tabs: &[u32]) {
        self.tabs = tabs.to_vec();
        self.confirmed_at = now();
        self.keep_timer();
    }

    /// Handles any of the plugin's timers, and takes the lights out if they have expired.
    pub fn on_timer(&mut self) {
        self.timer_due.take_if(|due| now() + TIMER_SLACK_MS >= *due);
        if now() + TIMER_SLACK_MS >= self.confirmed_at + VALID_FOR_MS {
            self.remove();
        }
        self.keep_timer();
    }

    /// Gives each tab that has a light its own name back.
    fn remove(&mut self) {
        for tab in std::mem::take(&mut self.tabs) {
            let name = get_tab_info(tab as usize).and_then(|info| tab_name::without_light(tab, &info.name));
            if let Some(name) = name {
                rename_tab_with_id(tab.into(), name);
            }
        }
    }

    fn keep_timer(&mut self) {
        if self.timer_due.is_none() && !self.tabs.is_empty() {
            let due = self.confirmed_at + VALID_FOR_MS;
            self.timer_due = Some(due);
            set_timer(due.saturating_sub(now()).min(VALID_FOR_MS));
        }
    }
}
