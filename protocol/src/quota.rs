//! A plan's usage limits: how full each window is, and which agents a limit has stopped.

use serde::{Deserialize, Serialize};

use crate::Millis;

/// One of the spans of time over which a plan limits usage, such as five hours or a week.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct UsageWindow {
    /// The window's length.
    pub minutes: u32,
    /// How much of the window's allowance is used, rounded down.
    pub used_percent: u8,
    /// The Unix time at which the window resets, if the harness tells it.
    pub resets_at_ms: Option<Millis>,
}

impl UsageWindow {
    /// Returns the window's length as a person says it, such as `5h` or `7d`.
    pub fn name(&self) -> String {
        minutes_in_words(self.minutes).replace(' ', "")
    }
}

/// Formats minutes in their two largest units, such as `5m`, `2h 5m` or `3d`.
pub fn minutes_in_words(minutes: u32) -> String {
    match (minutes / 1440, minutes / 60 % 24, minutes % 60) {
        (0, 0, minutes) => format!("{minutes}m"),
        (0, hours, 0) => format!("{hours}h"),
        (0, hours, minutes) => format!("{hours}h {minutes}m"),
        (days, 0, _) => format!("{days}d"),
        (days, hours, _) => format!("{days}d {hours}h"),
    }
}

/// The latest figure of an account's window.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WindowStatus {
    /// The window as a harness last reported it.
    #[serde(flatten)]
    pub window: UsageWindow,
    /// How long it is until the window resets, rounded up.
    pub resets_in_minutes: Option<u32>,
    /// Whether the figure is too old for the reserve to act on.
    pub stale: bool,
}

/// Who makes an agent go on once its usage limit has reset.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ResumedBy {
    /// muxhive sends the agent a message.
    Muxhive,
    /// The agent CLI has a timer of its own.
    Harness,
    /// The agent waits for the person.
    #[serde(other)]
    Person,
}

/// The state of an agent whose last turn ended on a usage limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limited {
    /// How long it is until the limit resets, rounded up. It is 0 afterwards, and `None` if the harness did not say.
    pub resets_in_minutes: Option<u32>,
    /// Who makes the agent go on.
    pub resumed_by: ResumedBy,
}

/// What the floor shows of an agent's plan.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct PlanStatus {
    /// The windows of the agent's account, the shortest first.
    pub windows: Vec<WindowStatus>,
    /// The name of the account's agent that has used the most tokens in the last five hours.
    pub top_spender: Option<String>,
    /// Whether muxhive is to tell the agent to go on after a reset, by the operator's choice or else the config's.
    pub resumes: bool,
    /// The agent's state, if a limit has stopped it.
    pub limited: Option<Limited>,
}

/// One agent of an account.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Spender {
    /// The agent's name.
    pub name: String,
    /// The input and output tokens that the agent has used in the last five hours, without cache reads.
    pub tokens: u64,
    /// The Unix time at which the limit that has stopped the agent resets.
    pub limited_until_ms: Option<Millis>,
    /// The agent's state, if a limit has stopped it.
    pub limited: Option<Limited>,
    /// Whether the reserve holds a tool of the agent.
    pub paused_by_reserve: bool,
}

/// The agents that share a login, and so a plan.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Account {
    /// The id of the agents' harness, such as `claude`.
    pub harness: String,
    /// The harness's config folder, which holds the login. An agent that may be on another machine has none.
    pub folder: Option<String>,
    /// The plan's windows, the shortest first. There are none unless the harness has reported them.
    pub windows: Vec<WindowStatus>,
    /// The account's agents, the one that has used the most first.
    pub agents: Vec<Spender>,
}

/// The reply to `quota`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Accounts {
    /// Each account that has an agent on the floor.
    pub accounts: Vec<Account>,
    /// The config's `quota.resume`.
    pub resume: bool,
    /// The config's `quota.reserve`, in percent.
    pub reserve: Option<u8>,
}
