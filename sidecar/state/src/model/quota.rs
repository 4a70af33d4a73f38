//! What the state keeps about usage limits: the settings, each account, and each agent's waits.

use std::path::PathBuf;

use muxhive_core::quota::Figures;
use muxhive_protocol::{AgentId, Millis};

/// The config's `[quota]` table.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct QuotaSettings {
    /// Whether an agent that a usage limit has stopped is told to go on after the reset.
    pub resume: bool,
    /// The percentage of each window that is kept for the agent that the person works with.
    pub reserve: Option<u8>,
}

/// Identifies an account by its harness, and by the config folder that holds its login.
pub(crate) type AccountKey = (String, Option<PathBuf>);

/// What is known of one account. The figures are gathered from its agents again after a restart.
#[derive(Default)]
pub(crate) struct AccountState {
    /// The latest figures that any of the account's agents has reported.
    pub figures: Figures,
    pub top_spender: Option<AgentId>,
    /// When the account's agents were lately told to go on.
    pub told_at: Vec<Millis>,
    /// The agent whose limit the person was last told of, when that was, and when that limit resets.
    pub announced: Option<(AgentId, Millis, Option<Millis>)>,
    /// The reset time of the window whose reserve the person was last told of.
    pub announced_reserve: Option<Millis>,
}

/// The part of an agent's usage limits that lasts only as long as the sidecar runs.
#[derive(Default)]
pub(crate) struct QuotaWaits {
    /// How many of the agent's hooks the reserve keeps waiting.
    pub reserved_hooks: u32,
    /// The reset time of the window whose reserve holds those hooks.
    pub reserved_until: Option<Millis>,
    /// When the agent's screen last said that the CLI will go on by itself.
    pub own_timer_seen_at: Option<Millis>,
    /// Whether the CLI's menu for a usage limit has been closed for the message that now waits.
    pub has_closed_menu: bool,
}
