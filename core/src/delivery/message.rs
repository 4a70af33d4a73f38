//! One message in a queue.

use muxhive_protocol::{Hold, Message, MessageId, MessageState, Millis};

use super::text;
use crate::profile::Typing;

/// A message, with what the queue needs to know about it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct QueuedMessage {
    /// The number by which commands name the message.
    pub id: MessageId,
    /// The message's place in the queue. A lower one goes first.
    pub order: i64,
    /// The sender's name.
    pub from: String,
    /// The text as it was sent, before any escaping.
    pub text: String,
    /// Whether the text is one of the harness's own slash commands, which is to run.
    pub command: bool,
    /// How far the message has got.
    pub state: MessageState,
    /// When the message was first queued.
    pub queued_at: Millis,
    /// When the writer took the message.
    pub sent_at: Option<Millis>,
    /// Whether the person interrupted, refused a tool or cleared the conversation since this was queued.
    pub review: bool,
    /// Whether the person has waived the hold `unknown` for the message.
    pub forced: bool,
    /// How the message ended. An `unconfirmed` one has a note only if something went wrong.
    pub note: Option<String>,
    /// The answer that ended the message's turn. It is empty if the turn gave none.
    pub reply: Option<String>,
    /// The key with which another machine has sent the message, and by which it can ask about it.
    pub send_key: Option<String>,
}

impl QueuedMessage {
    /// Makes a plain message that is `queued` behind every message with a lower id.
    pub fn new(id: MessageId, from: String, text: String, now: Millis) -> Self {
        Self { id, order: id.0, from, text, state: MessageState::Queued, queued_at: now, ..Self::default() }
    }

    /// Whether the message is `queued` or `sending`.
    pub fn is_open(&self) -> bool {
        matches!(self.state, MessageState::Queued | MessageState::Sending)
    }

    /// Whether the message was typed and entered with no error, for an agent that gives no receipts.
    pub fn only_lacks_receipt(&self) -> bool {
        self.state == MessageState::Unconfirmed && self.note.is_none()
    }

    pub(super) fn end(&mut self, state: MessageState, note: &str) {
        self.state = state;
        self.note = Some(note.to_owned());
    }

    /// Returns the text that goes into the input box.
    pub fn typed(&self, typing: &Typing) -> String {
        match self.command {
            // One space closes the CLI's list of commands, where Enter would take the nearest entry. A second keeps
            // Claude Code from drawing a hint that would read as more text.
            true => text::without_controls(self.text.trim(), typing) + "  ",
            false => text::typed(&self.text, typing),
        }
    }

    /// Returns the message as clients see it, given its recipient's name and why it waits.
    pub fn message(&self, to: &str, hold: Option<Hold>) -> Message {
        let no_receipts = "typed and entered, but this agent gives no receipts";
        Message {
            id: self.id,
            to: to.to_owned(),
            from: self.from.clone(),
            state: self.state,
            hold: hold.filter(|_| self.state == MessageState::Queued),
            text: self.text.clone(),
            command: self.command,
            queued_at: self.queued_at,
            note: if self.only_lacks_receipt() { Some(no_receipts.into()) } else { self.note.clone() },
            reply: self.reply.clone(),
        }
    }
}
