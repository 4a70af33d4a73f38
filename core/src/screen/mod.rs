//! Reading a pane: from its cells and title to what they say about the agent.

mod reading;

pub use reading::{Capture, Input, Reading, Shows, Sign};

/// The `[screen]` table of a profile.
#[derive(Clone, Debug, Default, serde::Deserialize)]
pub struct Rules {}

impl Rules {
    pub fn read(&self, _capture: &Capture) -> Reading {
        Reading::default()
    }
}
