//! What a change of the state asks the engine to do.

use muxhive_core::delivery::QueuedMessage;
use muxhive_core::stored::AgentRow;
use muxhive_core::turns::{FinishedTurn, TurnState};
use muxhive_protocol::{AgentId, HookReply, LogEntry, Millis, State, Totals};

/// Something for the engine to do. Effects are carried out in the order in which they are returned.
#[derive(Debug)]
pub enum Effect {
    /// Write to the store.
    Store(Write),
    /// Tell the features that have subscribed.
    Publish(Event),
    /// Add a line to the sidecar's log file.
    Info(String),
    /// Add a line to the sidecar's log file if it is set to `debug`.
    Debug(String),
}

/// A write to the store.
#[derive(Debug)]
pub enum Write {
    /// Save an agent's row.
    Agent(Box<AgentRow>),
    /// Mark an agent as having left the floor at this time.
    AgentLeft(AgentId, Millis),
    /// Give one agent's messages, log, turns and usage to the agent that continues it.
    Merge {
        /// The agent that has ended.
        from: AgentId,
        /// The agent that continues it.
        into: AgentId,
    },
    /// Save a message of this agent's queue.
    Message(AgentId, QueuedMessage),
    /// Add a line about this agent to the log of who did what.
    Log(AgentId, LogEntry),
    /// Save what is known of this agent's running turn, and add the turns that it has finished to the history.
    Turns(AgentId, Box<TurnState>, Vec<FinishedTurn>),
    /// Add to today's usage of this agent, whose harness is given by its id.
    Usage(AgentId, String, Totals),
}

/// Something that has happened on the floor, for features to react to.
#[derive(Debug)]
pub enum Event {
    /// The person is to be notified.
    Notice(Announcement),
    /// A request of an agent's has been answered through muxhive.
    Answered {
        /// The id of the request.
        request: i64,
        /// The name of who answered, as the log gives it.
        by: String,
        /// The reply that the harness is given.
        reply: HookReply,
    },
    /// This agent's turn has begun, or the message that begins it is about to be typed.
    TurnBegan(AgentId),
    /// This agent has come to rest: after a turn, or for the first time.
    Rests(AgentId),
    /// A tool of this agent's has ended that may have changed files.
    MayHaveEdited(AgentId),
    /// An agent's name has changed.
    Renamed {
        /// The name that it had.
        old: String,
        /// The name that it has now.
        new: String,
    },
    /// A request has given this agent this name, whether or not it had it already.
    NameGiven(AgentId, String),
    /// The person has gone back to the window that is attached to this agent of another host.
    Revisited(String),
    /// A new process has taken the place of an agent that has ended.
    Continued {
        /// The agent that has ended.
        from: AgentId,
        /// The agent that continues it.
        into: AgentId,
    },
}

/// A notice on its way to the person's channels. Its secrets are masked.
#[derive(Clone, Debug)]
pub struct Announcement {
    /// The name of the agent that the notice is about.
    pub agent: Option<String>,
    /// The state that the agent has entered, if that is the news.
    pub state: Option<State>,
    /// Whether the news is a change of the agent's light, and not something that it or muxhive has to say.
    pub is_from_light: bool,
    /// The whole text, with the agent's name in it.
    pub text: String,
    /// The id of the agent's pane.
    pub pane: Option<String>,
}
