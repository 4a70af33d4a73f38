//! One agent's reducers, and what passes between them.

use std::sync::Arc;

use muxhive_protocol::{Event, Hold, Hook, MessageId, Millis, Source, StartCause};

use crate::delivery::Queue;
use crate::delivery::guard::{self, Look};
use crate::leash::Leash;
use crate::light::{Ending, Light, Observation};
use crate::profile::Profile;

#[derive(Clone, Debug)]
pub struct Agent {
    pub profile: Arc<Profile>,
    pub light: Light,
    pub queue: Queue,
    pub leash: Leash,
    /// The latest look at its pane.
    pub look: Look,
    /// Whether a hook or a transcript can report its prompts.
    pub receipts_come: bool,
    /// The latest answer of the running turn.
    answer: Option<String>,
}

impl Agent {
    pub fn new(profile: Arc<Profile>, light: Light) -> Self {
        let (queue, leash, look) = Default::default();
        Self { profile, light, queue, leash, look, receipts_come: true, answer: None }
    }

    pub fn hook(&mut self, hook: &Hook, now: Millis) {
        self.light.hook(hook, &self.profile.light, now);
        if hook.subagent.is_none() {
            match &hook.event {
                Event::Prompt { text, system: false } => _ = self.prompt(text, hook.at, Source::Hook),
                Event::SessionStart { cause: StartCause::Clear } => self.queue.set_review(true),
                Event::TurnEnd { answer: Some(answer), .. } => self.answer = Some(answer.clone()),
                _ => {}
            }
        }
        self.judge(now);
    }

    /// Returns whether the prompt was a message's receipt.
    pub fn prompt(&mut self, text: &str, at: Millis, source: Source) -> bool {
        self.queue.prompt(text, at, source, &self.profile.typing)
    }

    /// Takes over the queue and the leash of the agent that this one continues.
    pub fn inherit(&mut self, former: Agent) {
        self.queue.inherit(former.queue);
        if self.leash.is_slack() {
            self.leash = former.leash;
        }
    }

    /// The transcript has an answer.
    pub fn answered(&mut self, answer: String, at: Millis) {
        if self
            .queue
            .letters()
            .iter()
            .filter_map(|letter| letter.sent_at)
            .max()
            .is_some_and(|sent| at >= sent)
        {
            self.answer = Some(answer);
        }
    }

    /// Takes in a look at the pane, unless a later one is already in. Returns how a turn ended, if one just did.
    pub fn observe(&mut self, seen: Observation, look: Look, now: Millis) -> Option<Ending> {
        // A look from the future means that the clock was set back.
        if look.at < self.look.at && self.look.at <= now {
            return None;
        }
        let failed_before = self.light.fault();
        let ending = self.light.observe(seen, &self.profile.light, look.at);
        self.look = look;
        // An error can show up after its turn has settled, or without one that we saw.
        let late_fault = self.light.fault().filter(|_| failed_before.is_none()).map(Ending::Failed);
        if let Some(ending) = ending.or(late_fault) {
            self.queue.turn_ended(ending, self.answer.take());
        }
        self.queue.expire(self.receipts_come, now);
        self.judge(now);
        ending
    }

    /// Works out anew why the first message waits.
    pub fn judge(&mut self, now: Millis) {
        let in_flight = self.queue.sending().map(|_| Hold::Busy);
        let hold = self.queue.next().and_then(|letter| match guard::hold(self, letter) {
            Some(Hold::Draft) if self.queue.writing() => in_flight,
            hold => hold.or(in_flight),
        });
        self.queue.set_hold(hold, now);
    }

    /// Why a queued message waits: for what holds the first, or else for those ahead of it.
    pub fn hold_of(&self, id: MessageId) -> Option<Hold> {
        let behind = self.queue.next()?.id != id;
        self.queue.hold().or(behind.then_some(Hold::Busy))
    }

    /// The drain: gives the writer the first message, if nothing holds it.
    pub fn drain(&mut self, now: Millis) -> Option<MessageId> {
        guard::paste(self, self.queue.next()?, now).ok()?;
        let id = self.queue.take(now)?;
        self.answer = None;
        self.judge(now);
        Some(id)
    }

    /// The multiplexer refused the Enter.
    pub fn not_entered(&mut self) {
        self.queue.not_entered();
        self.light.expect_no_turn();
    }

    /// The writer is about to press Enter.
    pub fn entering(&mut self, id: MessageId, now: Millis) {
        self.queue.entered(id, now);
        self.light.expect_turn(now);
    }
}
