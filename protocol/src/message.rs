//! Messages on their way into an agent's input box.

use serde::{Deserialize, Serialize};

use crate::{Millis, words};

/// The longest message, in bytes.
pub const MAX_MESSAGE: usize = 256 * 1024;

words! {
    /// How far a message has come.
    #[derive(Default)]
    MessageState {
        /// The message waits to be typed.
        #[default]
        Queued,
        /// The message is being typed, or waits for its receipt.
        Sending,
        /// The message has its receipt.
        Delivered,
        /// The message may have been typed, but no receipt came. It is not typed again unless retried.
        Unconfirmed,
        /// The message will not be typed unless it is retried.
        Cancelled,
        /// A newer peer names a state that this version lacks.
        Unknown,
    } else Unknown
}

words! {
    /// Why a message waits, in the order that the guard checks.
    Hold {
        /// The agent does not have its pane's keyboard: it has exited, or is not in the foreground.
        Gone,
        /// The agent is paused or halted.
        Paused,
        /// Someone has held the queue.
        Held,
        /// The agent's worktree is being merged, undone or removed.
        Worktree,
        /// The store cannot be written, so a delivery could not be recorded.
        Store,
        /// A permission prompt, question or menu is open.
        Dialog,
        /// The agent is working, or has only just stopped.
        Busy,
        /// A picker, search or shell mode is open.
        Picker,
        /// The input box holds text that the person typed.
        Draft,
        /// Someone is typing in the pane, or has scrolled it back.
        Person,
        /// Since the message was queued, the person has interrupted, refused a tool or cleared the chat.
        Review,
        /// The last turn hit a usage limit or a login failure.
        Error,
        /// The agent CLI's settings bind no submit key that muxhive can press.
        Keys,
        /// The agent is asleep, or has yet to load its conversation again.
        Asleep,
        /// The input box cannot be recognised.
        Unknown,
        /// A newer peer names a hold that this version lacks.
        Other,
    } else Other
}

impl Hold {
    /// Returns why a message waits under this hold, as a clause.
    pub fn reason(self) -> &'static str {
        match self {
            Self::Gone => "the agent does not have its pane's keyboard",
            Self::Paused => "the agent is paused or halted",
            Self::Held => "its queue is held",
            Self::Worktree => "its worktree is being merged, undone or removed",
            Self::Store => "the store cannot be written",
            Self::Dialog => "a permission prompt, question or menu is open",
            Self::Busy => "the agent is busy",
            Self::Picker => "a picker, search or shell mode is open",
            Self::Draft => "the input box holds a draft",
            Self::Person => "someone is typing in the pane, or has scrolled it back",
            Self::Review => "since it was queued, the person interrupted, refused a tool or cleared",
            Self::Error => "the last turn hit a usage limit or a login failure",
            Self::Keys => "the CLI's settings bind no key that muxhive can press",
            Self::Asleep => "the agent is being woken",
            Self::Unknown => "the input box cannot be recognised",
            Self::Other => "the sidecar gives a reason that is unknown to this version",
        }
    }

    /// Returns what the person can do about this hold, unless it clears by itself.
    pub fn fix(self) -> Option<&'static str> {
        Some(match self {
            Self::Busy | Self::Asleep | Self::Worktree => return None,
            Self::Gone => "bring it to the foreground",
            Self::Paused => "muxhive resume",
            Self::Held | Self::Review | Self::Error => "muxhive queue release",
            Self::Store => "free some disk space, or make the store writable",
            Self::Dialog => "answer the dialog",
            Self::Picker => "close the picker",
            Self::Draft => "send or clear the draft",
            Self::Person => "stop typing, or scroll to the bottom",
            Self::Keys => "bind Enter, Alt+Enter or Ctrl+Enter to submit, and restart the CLI",
            Self::Unknown => "muxhive queue force",
            Self::Other => "upgrade muxhive to see the reason",
        })
    }
}

/// A message's id in the store.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct MessageId(pub i64);

impl std::fmt::Display for MessageId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

/// A message, as `send` and `queue list` print it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Message {
    /// The id by which `queue` commands name the message.
    pub id: MessageId,
    /// The name of the agent that the message is for.
    pub to: String,
    /// The sender: `operator`, `muxhive` or an agent's name.
    pub from: String,
    /// How far the message has come.
    pub state: MessageState,
    /// Why the message waits, while it is queued.
    pub hold: Option<Hold>,
    /// What is typed into the input box.
    pub text: String,
    /// Whether the text is one of the harness's own slash commands.
    #[serde(default)]
    pub command: bool,
    /// When the message was queued.
    pub queued_at: Millis,
    /// Where the receipt came from, or why the message is unconfirmed or cancelled.
    pub note: Option<String>,
    /// The answer that ended the message's turn, for `send --reply`.
    pub reply: Option<String>,
}

/// The reply to `queue list`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Messages {
    /// The open messages, and the latest that have ended.
    pub messages: Vec<Message>,
}

/// The reply to a message for several agents.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SentToMany {
    /// The message that was queued for each agent, each of which gets a receipt of its own.
    pub messages: Vec<Message>,
    /// Why each other agent got no message.
    pub refused: Vec<String>,
}
