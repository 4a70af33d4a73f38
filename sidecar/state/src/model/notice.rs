//! A notice on the floor, and its cause.

use muxhive_protocol::{AgentId, MessageId, Millis, Notice};

/// What a notice reports, so that the notice can be removed when its cause is over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// A single event, whose notice stays until it is too old.
    OneOff,
    /// A condition outside the state, under a name and a number of its owner's choosing. The owner withdraws it.
    External(&'static str, i64),
    /// This message has no receipt, and has not been queued again.
    Unconfirmed(MessageId),
    /// No screen rule knows this agent's screen.
    ScreenUnrecognised(AgentId),
    /// This agent has a leash, and its last turn came without hooks.
    HooksMissed(AgentId),
    /// A control of this agent has no effect, for the reason that is given.
    Unenforced(AgentId, &'static str),
    /// This agent is to be compacted, but the size of its context is unknown.
    ContextSizeUnknown(AgentId),
    /// The breaker has paused or halted this agent.
    Restrained(AgentId),
    /// An agent that ended with its multiplexer has not been restored.
    Lost,
    /// The plan's reserve holds an agent.
    Reserve,
    /// The operator has unread mail.
    UnreadMail,
    /// The store cannot be written.
    Store,
}

/// A notice that the floor shows.
pub(crate) struct ShownNotice {
    pub agent: Option<String>,
    pub text: String,
    pub cause: Cause,
    pub at: Millis,
}

impl ShownNotice {
    /// Returns the notice as the floor shows it.
    pub fn view(&self, now: Millis) -> Notice {
        Notice { agent: self.agent.clone(), text: self.text.clone(), age_ms: now.saturating_sub(self.at) }
    }
}
