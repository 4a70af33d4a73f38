//! The part of an agent that is stored, and so outlives the sidecar.

use std::path::PathBuf;

use muxhive_protocol::{AgentId, Millis, MuxKind, ProcessKey};
use serde::{Deserialize, Serialize};

use crate::edits::Edits;
use crate::leash::Leash;
use crate::usage::Meter;

/// Which agent this is, and where it runs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    /// The agent's id in the store.
    pub id: AgentId,
    /// The name by which commands address the agent.
    pub name: String,
    /// The id of the agent's profile, such as `claude`.
    pub harness: String,
    /// The process of the agent's CLI.
    pub process: ProcessKey,
    /// The kind of multiplexer that the agent runs in.
    pub mux: MuxKind,
    /// The socket that identifies the multiplexer's server.
    pub mux_socket: String,
    /// The process of the multiplexer's server.
    pub server: ProcessKey,
    /// The multiplexer's id for the agent's pane.
    pub pane: String,
    /// The agent's working directory.
    pub cwd: Option<String>,
    /// The name of the repository or the folder in which the agent works.
    pub project: Option<String>,
    /// The harness's id for the conversation.
    pub session: Option<String>,
    /// The path of the transcript, as a hook gave it.
    pub transcript: Option<PathBuf>,
    /// Whether the person named the harness with `muxhive adopt`, because the process does not show it.
    pub adopted: bool,
    /// Whether a hook has come from the agent's process.
    pub hooked: bool,
}

/// Everything stored about an agent except its messages. A new field needs a default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AgentRow {
    /// Which agent this is, and where it runs.
    #[serde(flatten)]
    pub identity: Identity,
    /// Whether the queue is held until the operator releases it.
    pub held: bool,
    /// Whether the queue is held because a turn failed.
    pub failing: bool,
    /// Whether a turn has finished that the person has not seen.
    pub unseen: bool,
    /// The operator's controls on the agent.
    #[serde(deserialize_with = "Leash::deserialize_stored")]
    pub leash: Leash,
    /// The agent's usage of tokens, money and context.
    pub meter: Meter,
    /// The agent's figures of its plan, and the usage limit that has stopped it.
    #[serde(default)]
    pub quota: crate::quota::Quota,
    /// The agent's snooze and unread count.
    pub marks: Marks,
    /// The files that the agent has changed, and when it worked.
    #[serde(default)]
    pub edits: Edits,
    /// Whether the hive's instructions are in the model's context.
    #[serde(default, rename = "taught")]
    pub has_instructions: bool,
    /// When the agent last got a prompt from the person.
    pub prompted_at: Option<Millis>,
    /// Whether the person interrupted the last turn.
    #[serde(default)]
    pub interrupted: bool,
    /// How to start the agent again.
    #[serde(default, rename = "trail")]
    pub launch: LaunchSpec,
}

/// What `muxhive restore` needs to start an agent again.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LaunchSpec {
    /// The arguments that the profile says to pass again, or the whole command of an adopted program.
    pub arguments: Vec<String>,
    /// The environment variables that the profile says to set again, each as `NAME=VALUE`.
    pub variables: Vec<String>,
    /// Whether the agent ran under `muxhive run`.
    pub wrapped: bool,
    /// Whether the agent ran with `muxhive run --proxy`.
    pub proxied: bool,
    /// Where the agent's pane was in the multiplexer, such as `work:1.0`.
    pub position: String,
    /// Whether the session holds a turn. No harness can resume an empty session.
    #[serde(rename = "conversed")]
    pub has_turns: bool,
    /// How the agent exited, once it has.
    #[serde(rename = "parting")]
    pub exit: Option<ExitKind>,
    /// What is kept of the agent's light, while the agent is asleep.
    pub asleep: Option<crate::sleep::Asleep>,
    /// When the agent was last woken. Its process is older, since the sleeper becomes the CLI.
    pub woken_at: Option<Millis>,
    /// Whether the agent is to be restarted as soon as that disturbs nothing.
    pub restart_due: bool,
    /// How many prompts the CLI has scheduled for itself, which do not fire without its process.
    pub timers: u32,
}

/// How an agent exited.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ExitKind {
    /// The agent exited by itself, or is no longer expected to be restored.
    Quit,
    /// The agent died with its multiplexer, which was noticed at this time.
    Lost(Millis),
}

/// An agent's snooze and its count of unread notices.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Marks {
    /// The time until which the agent is snoozed.
    pub snoozed_until: Millis,
    /// How many of the agent's notices the person has not seen.
    pub unread: u32,
    /// When `unread` last grew.
    pub marked_at: Millis,
}
