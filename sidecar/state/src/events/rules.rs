//! The rules that run for an agent after each event that has touched it, and the writes that follow.

use muxhive_core::delivery::QueuedMessage;
use muxhive_core::leash::Trip;
use muxhive_protocol::{AgentId, MUXHIVE, OPERATOR};

use crate::{AgentEntry, Cause, Change, Result, Write};

/// The name under which the circuit breaker acts in the log.
const BREAKER: &str = "breaker";

impl Change<'_> {
    /// Runs every rule for an agent on the floor, and asks the store to save what has changed.
    pub(crate) fn run_rules(&mut self, id: AgentId) {
        if self.get(id).is_ok_and(AgentEntry::is_on_floor) {
            // Each rule fails only if the agent is no longer watched.
            _ = self.try_rules(id);
        }
        self.touched.remove(&id);
    }

    fn try_rules(&mut self, id: AgentId) -> Result<()> {
        self.track_sleep(id)?;
        self.store_usage(id)?;
        self.warn_of_unenforced_controls(id)?;
        self.report_trips(id)?;
        self.track_usage_limit(id)?;
        self.track_reserve(id)?;
        self.sync_requests(id)?;
        self.queue_late_steers(id)?;
        self.compact(id)?;
        self.publish_turn_edges(id)?;
        self.track_work(id)?;
        self.announce_state(id);
        self.save(id)?;
        self.show_pending_notices(id)
    }

    fn store_usage(&mut self, id: AgentId) -> Result<()> {
        let limits = self.settings.limits;
        let entry = self.entry_mut(id)?;
        entry.set_default_limits(limits);
        entry.agent.meter.clear_newly_priced_models(&entry.agent.profile.usage);
        if let Some(totals) = entry.agent.unstored_usage.take() {
            let harness = entry.identity.harness.clone();
            self.store(Write::Usage(id, harness, totals));
        }
        Ok(())
    }

    fn warn_of_unenforced_controls(&mut self, id: AgentId) -> Result<()> {
        let why = self.why_unenforced(self.get(id)?, self.now);
        let entry = self.entry_mut(id)?;
        let before = std::mem::replace(&mut entry.agent.control_state.unenforced, why);
        if let Some(why) = why.filter(|why| before != Some(why)) {
            entry.pending_notices.push((Cause::Unenforced(id, why), why.to_owned()));
        }
        let missed = entry.leash_missed_hooks();
        if missed && !entry.missed_hooks_notice_shown {
            let text = "a turn went by without its hooks, so its leash does not bind; run `muxhive doctor`";
            entry.pending_notices.push((Cause::HooksMissed(id), text.into()));
        }
        entry.missed_hooks_notice_shown = missed;
        Ok(())
    }

    /// Logs what the circuit breaker has done, and tells the person.
    fn report_trips(&mut self, id: AgentId) -> Result<()> {
        for trip in std::mem::take(&mut self.entry_mut(id)?.agent.control_state.trips) {
            let (cause, action, outcome, why) = match trip {
                Trip::Warn(why) => (Cause::OneOff, "warn", "was warned", why),
                Trip::Pause(why) => (Cause::Restrained(id), "pause", "is paused until `muxhive resume`", why),
                Trip::Halt(why) => (Cause::Restrained(id), "halt", "is halted", why),
            };
            self.log(id, BREAKER, action, &why);
            self.entry_mut(id)?.pending_notices.push((cause, format!("{why}, so it {outcome}")));
        }
        Ok(())
    }

    /// Queues as messages the steers whose turn ended before a hook could carry them.
    fn queue_late_steers(&mut self, id: AgentId) -> Result<()> {
        let now = self.now;
        for steer in self.entry_mut(id)?.agent.take_late_steers() {
            let message = QueuedMessage::new(self.new_message_id(), OPERATOR.to_owned(), steer, now);
            self.log(id, MUXHIVE, "queue", &format!("no turn runs, so the steer is message {}", message.id));
            self.entry_mut(id)?.agent.enqueue_steer(message, now);
        }
        Ok(())
    }

    /// Queues the harness's command for compaction once the context is as full as the config says.
    fn compact(&mut self, id: AgentId) -> Result<()> {
        let Some(percent) = self.settings.compact_at else { return Ok(()) };
        let now = self.now;
        let AgentEntry { agent, identity, pending_notices, .. } = self.entry_mut(id)?;
        let turn_is_over = agent.light.state().at_rest() && agent.light.settled(now);
        let can_compact = turn_is_over && agent.profile.typing.compact.is_some();
        let size_is_unknown = can_compact && agent.meter.take_size_warning(&agent.profile.usage);
        if size_is_unknown {
            let harness = &identity.harness;
            let text = format!(
                "its context's size is unknown, so it is NOT compacted; set usage.context_sizes in harnesses/{harness}.toml"
            );
            pending_notices.push((Cause::ContextSizeUnknown(id), text));
        }
        let waiting = agent.queue.next().filter(|message| message.command && message.from == MUXHIVE);
        if let Some(waiting) = waiting.map(|message| message.id)
            && agent.meter.context(&agent.profile.usage).is_none_or(|(used, _)| used < percent)
        {
            agent.queue.withdraw(waiting, "the context has shrunk since");
        }
        let Some(command) = agent.due_compaction(percent).map(str::to_owned) else { return Ok(()) };
        agent.meter.mark_compacted();
        // `true` queues the text as a slash command.
        match self.queue_message(id, MUXHIVE, command, true) {
            Ok(QueuedMessage { id: message, .. }) => {
                let detail = format!("the context has reached {percent}%, so message {message} compacts it");
                self.log(id, MUXHIVE, "compact", &detail);
            }
            Err(error) => self.notify(self.name_of(id), format!("cannot compact: {error}")),
        }
        Ok(())
    }

    fn save(&mut self, id: AgentId) -> Result<()> {
        let entry = self.entry_mut(id)?;
        let messages = entry.agent.queue.take_changed();
        let turns = entry.agent.turns.take_changes();
        let row = entry.row();
        if entry.saved.as_ref() != Some(&row) {
            entry.saved = Some(row.clone());
            self.store(Write::Agent(Box::new(row)));
        }
        if let Some((state, finished)) = turns {
            self.store(Write::Turns(id, Box::new(state), finished));
        }
        for message in messages {
            let name = self.name_of(id).unwrap_or_default();
            let note = message.note.as_deref().map_or(String::new(), |note| format!(" note={note:?}"));
            self.info(format!("message {} {} agent={name:?}{note}", message.id, message.state));
            self.store(Write::Message(id, message));
        }
        Ok(())
    }

    fn show_pending_notices(&mut self, id: AgentId) -> Result<()> {
        let entry = self.entry_mut(id)?;
        for notice in std::mem::take(&mut entry.agent.queue.notices) {
            let cause = notice.unconfirmed.map_or(Cause::OneOff, Cause::Unconfirmed);
            entry.pending_notices.push((cause, notice.text));
        }
        for (cause, text) in std::mem::take(&mut entry.pending_notices) {
            self.notify_while(cause, self.name_of(id), text);
        }
        Ok(())
    }
}
