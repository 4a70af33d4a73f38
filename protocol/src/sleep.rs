//! The replies to `sleep`, `wake` and `restart`.

use serde::{Deserialize, Serialize};

use crate::{Agent, AgentNote};

/// The reply to `sleep`, `wake` and `restart`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SleepReport {
    /// The agents that were put to sleep, woken or restarted, as they are now.
    pub agents: Vec<Agent>,
    /// The outdated agents that are restarted later, each with what it waits for.
    pub waiting: Vec<AgentNote>,
    /// Why each other agent was left as it was.
    pub refused: Vec<String>,
}
