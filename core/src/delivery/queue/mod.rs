//! One agent's messages, first in, first out.

mod edits;
mod receipts;
mod sending;

use std::collections::BTreeSet;

use muxhive_protocol::{Error, Hold, MessageId, MessageState, Millis, error, require};

use super::QueuedMessage;

/// How many messages may wait for one agent.
pub const MAX_QUEUED: usize = 1000;

/// How long after Enter a message without a receipt becomes `unconfirmed`.
pub const RECEIPT_MS: Millis = 10_000;

/// After this long, a hold that only the person can clear shows in the bar.
const HOLD_OVERDUE_MS: Millis = 60_000;

/// How many ended messages stay in memory, for a late receipt or a reply. The store has the rest.
const MAX_ENDED_KEPT: usize = 16;

/// A notice for the person about a queue.
#[derive(Clone, Debug)]
pub struct QueueNotice {
    /// What happened, and what to do about it.
    pub text: String,
    /// The message that has become unconfirmed, if the notice is about one.
    pub unconfirmed: Option<MessageId>,
}

/// The messages that wait for one agent, and those that have ended most recently.
#[derive(Clone, Debug, Default)]
pub struct Queue {
    /// Whether the operator has held the queue.
    pub held: bool,
    /// Whether the last turn hit a usage limit or a login failure.
    pub failing: bool,
    /// Whether the store cannot be written, so that a crash would forget what was typed.
    pub unstored: bool,
    /// Whether muxhive is merging, undoing or removing the agent's worktree.
    pub worktree_is_busy: bool,
    /// Whether the agent is asleep, falling asleep, or loading its conversation again.
    pub asleep: bool,
    messages: Vec<QueuedMessage>,
    /// The message that is being typed, until its Enter has been written.
    writing: Option<MessageId>,
    /// The message that an earlier sidecar was writing.
    resumed: Option<MessageId>,
    /// The messages that an earlier sidecar sent, whose turn may have ended unseen.
    recovered: BTreeSet<MessageId>,
    /// Why the first queued message waits, and since when.
    hold: Option<(Hold, Millis)>,
    /// When Enter was pressed on the message that is `sending`.
    pub(crate) entered_at: Option<Millis>,
    /// The messages that have changed since they were last given to the store.
    changed: BTreeSet<MessageId>,
    /// The notices that the person has yet to be given.
    pub notices: Vec<QueueNotice>,
}

impl Queue {
    /// Adds a message that has yet to be stored.
    pub fn enqueue(&mut self, message: QueuedMessage) {
        self.changed.insert(message.id);
        self.push(message);
    }

    /// Adds a message that is already in the store.
    pub fn push(&mut self, message: QueuedMessage) {
        let index = self.messages.partition_point(|other| other.order <= message.order);
        self.messages.insert(index, message);
    }

    /// Adds a stored message after a restart. One that was being written may or may not have arrived.
    pub fn recover(&mut self, message: QueuedMessage) {
        if message.state == MessageState::Sending {
            self.resumed = Some(message.id);
        }
        self.recovered.extend(message.sent_at.map(|_| message.id));
        self.push(message);
    }

    /// Takes over the messages and holds of the agent that this queue's agent continues.
    pub(crate) fn inherit(&mut self, other: Queue) {
        self.held |= other.held;
        self.failing |= other.failing;
        for message in other.messages {
            let id = message.id;
            self.enqueue(message);
            self.unconfirm(id, "the agent ended while it was being typed");
        }
    }

    /// Returns the `queued`, `sending` and recently ended messages, in the queue's order.
    pub fn messages(&self) -> &[QueuedMessage] {
        &self.messages
    }

    /// Returns the message with this id, unless it ended so long ago that only the store has it.
    pub fn get(&self, id: MessageId) -> Option<&QueuedMessage> {
        self.messages.iter().find(|message| message.id == id)
    }

    /// Returns how many messages are `queued` or `sending`.
    pub fn open_count(&self) -> usize {
        self.messages.iter().filter(|message| message.is_open()).count()
    }

    /// Returns the first message that is `queued`.
    pub fn next(&self) -> Option<&QueuedMessage> {
        self.messages.iter().find(|message| message.state == MessageState::Queued)
    }

    /// Returns the message that is being typed, or that awaits its receipt.
    pub fn sending(&self) -> Option<&QueuedMessage> {
        self.messages.iter().find(|message| message.state == MessageState::Sending)
    }

    /// Returns why the first queued message waits.
    pub fn hold(&self) -> Option<Hold> {
        self.next().and(self.hold).map(|(hold, _)| hold)
    }

    /// Whether a hold that only the person can clear has lasted long enough to show in the bar.
    pub fn hold_overdue(&self, now: Millis) -> bool {
        let hold = self.next().and(self.hold);
        hold.is_some_and(|(hold, since)| hold.fix().is_some() && now >= since + HOLD_OVERDUE_MS)
    }

    pub(crate) fn set_hold(&mut self, hold: Option<Hold>, now: Millis) {
        if hold != self.hold.map(|(hold, _)| hold) {
            self.hold = hold.map(|hold| (hold, now));
        }
    }

    /// Moves every time that lies in the future back to `now`, after the clock has been set back.
    pub(crate) fn clamp_times(&mut self, now: Millis) {
        self.entered_at = self.entered_at.map(|at| at.min(now));
        self.hold = self.hold.map(|(hold, since)| (hold, since.min(now)));
        self.change_each(|message| message.sent_at > Some(now), |message| message.sent_at = Some(now));
    }

    /// Returns a message for editing if it is in one of the `allowed` states, and marks it for the store.
    fn change(&mut self, id: MessageId, allowed: &[MessageState]) -> Result<&mut QueuedMessage, Error> {
        let found = self.messages.iter_mut().find(|message| message.id == id);
        let message = found.ok_or_else(|| error!(NotFound, "there is no message {id}"))?;
        let why = match allowed {
            [MessageState::Unconfirmed, ..] => "; only an unconfirmed or cancelled one can be retried",
            _ => ", and no longer queued",
        };
        require!(allowed.contains(&message.state), Refused, "message {id} is {}{why}", message.state);
        self.changed.insert(id);
        Ok(message)
    }

    /// Changes each message that `pick` accepts, and marks it for the store.
    fn change_each(&mut self, pick: impl Fn(&QueuedMessage) -> bool, change: impl Fn(&mut QueuedMessage)) {
        for message in self.messages.iter_mut().filter(|message| pick(message)) {
            change(message);
            self.changed.insert(message.id);
        }
    }

    /// Returns the messages that have to be stored, and forgets the oldest ended ones that are stored already.
    pub fn take_changed(&mut self) -> Vec<QueuedMessage> {
        let changed = std::mem::take(&mut self.changed);
        if changed.is_empty() {
            return Vec::new();
        }
        let mut excess = (self.messages.len() - self.open_count()).saturating_sub(MAX_ENDED_KEPT);
        self.messages.retain(|message| {
            let forget = excess > 0 && !message.is_open() && !changed.contains(&message.id);
            excess -= usize::from(forget);
            !forget
        });
        self.messages.iter().filter(|message| changed.contains(&message.id)).cloned().collect()
    }
}
