//! What the floor shows of agents that get in each other's way.

use serde::{Deserialize, Serialize};

/// A shell command that was refused because it would have harmed another agent or the multiplexer.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RefusedCommand {
    /// The id of the refusal, by which an `allow` request says what the person has seen.
    pub id: i64,
    /// The start of the command, with secrets masked.
    pub command: String,
    /// What the command would have done, as the words that follow "it would".
    pub harm: String,
    /// Whether the operator has allowed the command once, and the agent has yet to run it.
    pub allowed: bool,
}

/// A file in which an agent and another both have uncommitted edits.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SharedFile {
    /// The file's path from the top of its working tree.
    pub path: String,
    /// The name of the other agent.
    pub with: String,
}
