//! What a harness or the proxy reports about an agent, outside its hooks.

use std::collections::VecDeque;

use muxhive_protocol::{FailureCause, Millis, ProcessKey, Usage};
use serde::{Deserialize, Serialize};

use crate::light::Traffic;

/// An agent's status according to its harness, such as from a session file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report {
    /// The reported status.
    pub status: Status,
    /// The status in the harness's words, such as `session file: waiting (permission prompt)`.
    pub detail: String,
    /// The id of the session that the report is about.
    pub session: Option<String>,
    /// When the harness last changed its status.
    pub at: Millis,
}

/// What a harness says that its agent is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// A turn is running.
    Working,
    /// The agent waits for a permission or an answer.
    NeedsYou,
    /// A dialog is open, which the person may have opened themselves.
    Dialog,
    /// No turn is running.
    Rest {
        /// Whether a background task is still running.
        background: bool,
    },
}

/// One line of a transcript that matters to muxhive.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    /// The line's timestamp.
    pub at: Millis,
    /// What the line says.
    pub record: Record,
}

/// What a line of a transcript says.
#[derive(Clone, Debug, PartialEq)]
pub enum Record {
    /// A prompt that was submitted in the input box.
    Prompt(String),
    /// The harness submitted a prompt by a schedule of its own.
    Scheduled,
    /// The model gave this answer.
    Answer(String),
    /// The person interrupted the turn, or refused a tool.
    Interrupted,
    /// The turn ended on an error.
    Failed {
        /// The cause of the error.
        cause: FailureCause,
        /// The error in the harness's words.
        detail: String,
    },
    /// A request of the agent used these tokens.
    Usage(Usage),
    /// A request of a subagent used these tokens.
    SubagentUsage(Usage),
    /// The model's context holds at most this many tokens.
    ContextSize(u64),
    /// The windows of the agent's plan are this full.
    Windows(Vec<muxhive_protocol::UsageWindow>),
    /// The plan's limit has been reached and resets at this time, or with `None` no such time is known.
    LimitReset(Option<Millis>),
}

/// A session that runs in a harness's background service.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Job {
    /// The process that runs the session.
    pub worker: ProcessKey,
    /// The session's id.
    pub session: String,
    /// The session whose conversation this one continues under a new id.
    pub earlier_session: Option<String>,
    /// Whether the earlier session is known to have moved into this job. If not, the job may be a copy of a
    /// session that still runs.
    pub is_move: bool,
}

/// What `muxhive run --proxy` reports to the sidecar about its proxy. Fields may only be added.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ProxyReport {
    /// Why the CLI runs without the proxy, if it does.
    #[serde(rename = "fault")]
    pub error: Option<String>,
    /// The state of the CLI's requests to its model.
    pub traffic: Traffic,
    /// The usage of the latest requests.
    pub used: VecDeque<ProxyUsage>,
}

/// The usage of one request that went through the proxy.
#[derive(Clone, Serialize, Deserialize)]
pub struct ProxyUsage {
    /// The tokens that the request used.
    pub usage: Usage,
    /// When the proxy counted the request.
    pub at: Millis,
    /// Whether the request belonged to a turn, and so shows how full the context is.
    pub in_turn: bool,
}
