//! Messages: queueing them, editing a queue, and the writer's steps in delivering them.

use muxhive_core::delivery::guard::Permit;
use muxhive_core::delivery::{Delivery, MAX_QUEUED, QueuedMessage, WriterStep, command, text};
use muxhive_core::leash::Note;
use muxhive_protocol::{AgentId, KeyBindings, KeyReload, Message, MessageId, OPERATOR, error, fail, require};

use crate::{AgentChange, AgentEntry, Change, FloorState, Result};

/// How much text may wait for one agent.
const MAX_QUEUED_MIB: usize = 32;

/// How many messages of one sender may wait for one agent, so that the operator's message still fits.
const MAX_PER_SENDER: usize = 100;

/// A change to one message of a queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QueueEdit {
    /// Cancel a queued message.
    Cancel,
    /// Move a queued message to the front.
    First,
    /// Queue an unconfirmed or cancelled message again.
    Retry,
    /// Let a queued message be typed although the screen is not recognised.
    Force,
}

impl AgentEntry {
    /// Fails if the entry is a shell, where a message would wait for ever.
    pub fn check_not_shell(&self) -> Result<()> {
        let name = &self.identity.name;
        require!(!self.is_shell(), Refused, "{name} is a shell, and nothing is ever typed into one");
        Ok(())
    }

    /// Checks that this text can be typed into the agent's harness, as a slash command or as a plain message.
    pub fn check_text(&self, text: &str, is_command: bool) -> Result<()> {
        let profile = &self.agent.profile;
        let checked = match is_command {
            true => command::check(text, profile),
            false => {
                command::check_not_command(text, profile).and(text::check_line_length(text, &profile.typing))
            }
        };
        text::check(text).and(checked)
    }
}

impl FloorState {
    /// Returns a message as `send` prints it, with the reason why it waits, if a queue still has it.
    pub fn message(&self, id: MessageId) -> Option<Message> {
        let entry = self.recipient(id)?;
        Some(entry.agent.queue.get(id)?.message(&entry.identity.name, entry.agent.hold_of(id)))
    }
}

impl Change<'_> {
    /// Queues a message within the limits of a queue, and returns it as it was queued.
    pub fn queue_message(
        &mut self,
        to: AgentId,
        from: &str,
        text: String,
        command: bool,
    ) -> Result<QueuedMessage> {
        self.queue_keyed_message(to, from, text, command, None)
    }

    /// Queues a message as [`Self::queue_message`] does, with the key that another machine has given it.
    pub fn queue_keyed_message(
        &mut self,
        to: AgentId,
        from: &str,
        text: String,
        command: bool,
        send_key: Option<String>,
    ) -> Result<QueuedMessage> {
        let entry = self.get(to)?;
        entry.check_text(&text, command)?;
        let name = &entry.identity.name;
        let waiting = || entry.agent.queue.messages().iter().filter(|message| message.is_open());
        let advice = format!("`muxhive queue list {name}` says why");
        if waiting().count() >= MAX_QUEUED {
            fail!(Limit, "{MAX_QUEUED} messages wait for {name} already; {advice}");
        }
        if waiting().map(|message| message.text.len()).sum::<usize>() + text.len() > MAX_QUEUED_MIB << 20 {
            fail!(Limit, "{MAX_QUEUED_MIB} MiB of messages wait for {name} already; {advice}");
        }
        if from != OPERATOR && waiting().filter(|message| message.from == from).count() >= MAX_PER_SENDER {
            let advice = "send more once they have gone";
            fail!(Limit, "{MAX_PER_SENDER} of your messages wait for {name} already; {advice}");
        }

        let text = if command { text } else { self.with_reminder(to, text)? };
        let message = QueuedMessage::new(self.new_message_id(), from.to_owned(), text, self.now);
        let message = QueuedMessage { command, send_key, ..message };
        self.put_on_floor(to)?.enqueue(message.clone());
        Ok(message)
    }

    /// Puts an agent's reminder before a message, if no hook can carry it and the two fit together.
    fn with_reminder(&mut self, to: AgentId, text: String) -> Result<String> {
        let entry = self.get(to)?;
        let reminder = entry.agent.leash.reminder.clone().filter(|_| !self.hooks_carry_notes(entry));
        let joined = reminder.map(|reminder| format!("{}\n\n{text}", Note::Reminder(reminder).text()));
        let Some(joined) = joined.filter(|joined| entry.check_text(joined, false).is_ok()) else {
            return Ok(text);
        };
        self.entry_mut(to)?.agent.leash.reminder = None;
        Ok(joined)
    }

    /// Cancels an agent's queue and its steers. `why` goes into the notices.
    pub(crate) fn cancel_waiting(&mut self, id: AgentId, why: &str) {
        let Ok(entry) = self.entry_mut(id) else { return };
        let name = entry.identity.name.clone();
        entry.agent.queue.cancel_all(why);
        for steer in std::mem::take(&mut entry.agent.leash.steers) {
            self.notify(Some(name.clone()), format!("a steer is cancelled, as {why}: {steer}"));
        }
    }

    /// Gives out the id for a new message.
    pub fn new_message_id(&mut self) -> MessageId {
        self.state.last_ids.message += 1;
        MessageId(self.last_ids.message)
    }
}

impl AgentChange<'_> {
    /// Queues a message of muxhive's own, which no limit keeps out.
    pub fn enqueue(&mut self, message: QueuedMessage) {
        self.entry.agent.queue.enqueue(message);
        self.entry.agent.update_hold(self.now);
    }

    /// Cancels a message, unless the writer has it already.
    pub fn cancel(&mut self, id: MessageId, why: &str) {
        _ = self.entry.agent.queue.cancel(id, why);
        self.entry.agent.update_hold(self.now);
    }

    /// Cancels a message that could not be stored. The writer may have taken it, but cannot have typed it.
    pub fn withdraw_unstored(&mut self, id: MessageId) {
        self.entry.agent.queue.withdraw(id, "it could not be stored");
    }

    /// Edits a message for `by`. `stored` is the message as the store has it, since a queue forgets old messages.
    pub fn edit_message(&mut self, stored: QueuedMessage, edit: QueueEdit, by: &str) -> Result<()> {
        if edit == QueueEdit::Force {
            self.check_not_shell()?;
        }
        let id = stored.id;
        let queue = &mut self.entry.agent.queue;
        if queue.get(id).is_none() {
            queue.push(stored);
        }
        let edited = match edit {
            QueueEdit::Cancel => queue.cancel(id, &format!("cancelled by {by}")),
            QueueEdit::First => queue.move_first(id),
            QueueEdit::Retry => queue.retry(id),
            QueueEdit::Force => queue.force(id),
        };
        self.entry.agent.update_hold(self.now);
        edited
    }

    /// Holds the agent's queue, or releases it from every hold that only the operator can lift.
    pub fn set_queue_held(&mut self, held: bool) {
        match held {
            true => self.entry.agent.queue.held = true,
            false => self.entry.agent.release(self.now),
        }
        self.entry.agent.update_hold(self.now);
    }

    /// Notes which keys the agent's own settings give for submitting and interrupting.
    pub fn set_key_settings(&mut self, keys: KeyBindings, reload: KeyReload) {
        self.entry.agent.set_key_settings(keys, reload, self.now);
    }

    /// Returns the writer's next step for a delivery, given whether its last step succeeded. `None` ends it.
    pub fn next_step(&mut self, delivery: &mut Delivery, succeeded: bool) -> Option<WriterStep> {
        delivery.next(&mut self.entry.agent, succeeded, self.now)
    }

    /// Asks the guard for a permit to type the operator's own keys.
    pub fn permit_keys(&mut self, keys: &str) -> Result<Permit> {
        let permit = self.entry.agent.type_keys(keys, self.now);
        permit.map_err(|hold| error!(Refused, "nothing was typed: {}; try again", hold.reason()))
    }

    /// Asks the guard for a permit to press the profile's interrupt key with this index.
    pub fn permit_interrupt(&mut self, key: usize) -> Result<Permit> {
        self.entry.agent.press_interrupt(key, self.now).map_err(|hold| error!(Refused, "{}", hold.reason()))
    }
}
