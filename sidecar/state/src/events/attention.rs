//! The person's attention: snoozes, unread marks, an agent's own reports, and which changes of a light are announced.

use muxhive_core::secrets;
use muxhive_protocol::{AgentId, Millis, State, first_line, require};

use crate::{AgentChange, Change, Result};

/// How many characters of a line from `muxhive report --log` are kept.
const MAX_REPORT_CHARS: usize = 500;

impl AgentChange<'_> {
    /// Leaves the agent out of `next` and of notices for this long. A length of 0 ends a snooze.
    pub fn snooze(&mut self, seconds: u64) {
        self.entry.attention.marks.snoozed_until = self.now.saturating_add(seconds.saturating_mul(1000));
    }

    /// Counts one more thing that the agent has left for the person.
    pub fn add_unread(&mut self) {
        let marks = &mut self.entry.attention.marks;
        marks.unread = marks.unread.saturating_add(1);
        marks.marked_at = self.now;
    }

    /// Marks the agent as not yet seen, at the person's own wish, so nothing is announced.
    pub fn mark_unread(&mut self) {
        if self.attention.marks.unread == 0 {
            self.add_unread();
        }
        let agent = &mut self.entry.agent;
        agent.light.mark_unseen(&agent.profile.light, self.now);
        self.entry.attention.debounce.skip_current_state(agent);
    }

    /// Marks the agent's last turn, and what else it has left for the person, as seen.
    pub fn mark_read(&mut self) {
        self.entry.attention.marks.unread = 0;
        let agent = &mut self.entry.agent;
        agent.light.mark_seen(&agent.profile.light, self.now);
    }

    /// Applies what `muxhive report` says of the agent: its state, a line of text, and its progress in percent.
    pub fn report(&mut self, state: Option<State>, line: Option<String>, progress: Option<u8>) -> Result<()> {
        require!(!self.has_ended(), Refused, "{} has ended", self.identity.name);
        let entry = &mut *self.entry;
        if let Some(state) = state {
            entry.attention.debounce.notify_next_state();
            entry.agent.light.state_reported(state, &entry.agent.profile.light, self.now);
            entry.progress.take_if(|_| state != State::Working && state != State::NeedsYou);
            entry.agent.update_hold(self.now);
        }
        if let Some(line) = line {
            let line = secrets::mask_and_cut(line.trim_end(), MAX_REPORT_CHARS);
            entry.reported_line = Some(line).filter(|line| !line.is_empty());
        }
        entry.progress = progress.or(entry.progress);
        Ok(())
    }
}

impl Change<'_> {
    /// Clears the unread count of an agent that the person is watching, and announces a state that is news to them.
    pub(crate) fn announce_state(&mut self, id: AgentId) {
        let now = self.now;
        let settings = &self.state.settings;
        let Some(entry) = self.state.agents.get_mut(&id) else { return };
        let (agent, attention) = (&entry.agent, &mut entry.attention);
        let light = &agent.light;
        if light.watched_since(attention.marks.marked_at, now) {
            attention.marks.unread = 0;
        }
        let idle_seconds = agent.snapshot.last_input.map(|input| now.saturating_sub(input) / 1000);
        let is_away = idle_seconds.is_some_and(|idle| idle >= settings.away_seconds);
        let still_needs_you =
            |since: &mut Millis| is_away && light.state() == State::NeedsYou && light.since() == *since;
        // A need that went unannounced because its pane was in focus is announced once the person is away.
        let overdue = attention.unannounced_since.take_if(still_needs_you).map(|_| State::NeedsYou);
        let news = attention.debounce.take_notice(agent, now).or(overdue);
        let Some(state) = news.filter(|state| settings.notify_on.contains(state)) else { return };
        if entry.focused && !is_away {
            attention.unannounced_since = Some(light.since());
            return;
        }
        let reported = entry.reported_line.clone();
        let (what, about) = match state {
            State::NeedsYou => ("needs you", light.tool().or(reported)),
            State::Error => ("hit an error", reported.or(Some(light.evidence(now).detail))),
            _ => {
                let answer = agent.turns.answer(light).and_then(first_line).map(str::to_owned);
                ("is done", answer.or(reported).or(entry.topic()))
            }
        };
        let name = entry.identity.name.clone();
        let text = format!("{name} {what}{}", about.map_or(String::new(), |about| format!(": {about}")));
        let text = if state == State::Error { self.error_notice(id, text) } else { Some(text) };
        if let Some(text) = text {
            self.announce_light(name, state, &text);
        }
    }
}
