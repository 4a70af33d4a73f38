//! The notices on the floor. A notice of a lasting condition is removed when the condition ends.

use muxhive_core::secrets;
use muxhive_protocol::{Degraded, MessageState, Millis, Notice, OPERATOR, State};

use crate::model::notice::ShownNotice;
use crate::{AgentEntry, Announcement, Cause, Change, Effect, Event, FloorState};

/// How long a notice is shown at most.
const MAX_AGE_MS: Millis = 10 * 60_000;

/// How many notices are shown at most.
const MAX_NOTICES: usize = 20;

impl FloorState {
    /// Returns the notices that the floor shows, the newest first.
    pub fn notices(&self, now: Millis) -> Vec<Notice> {
        self.notices.iter().map(|shown| shown.view(now)).collect()
    }

    /// Returns the notices that a machine which has this one as a host is given, the newest first.
    ///
    /// Those about other hosts are left out, or two machines would pass them to and fro. Mail raises its own there.
    pub fn own_notices(&self, now: Millis) -> Vec<Notice> {
        let is_own = |shown: &&ShownNotice| {
            shown.cause != Cause::UnreadMail && !shown.agent.as_ref().is_some_and(|name| name.contains('@'))
        };
        self.notices.iter().filter(is_own).map(|shown| shown.view(now)).collect()
    }

    /// Whether a notice with this cause is shown.
    pub fn shows_notice(&self, cause: Cause) -> bool {
        self.notices.iter().any(|shown| shown.cause == cause)
    }

    fn still_applies(&self, cause: Cause) -> bool {
        let agent_is = |id, test: &dyn Fn(&AgentEntry) -> bool| self.agents.get(&id).is_some_and(test);
        match cause {
            Cause::OneOff | Cause::External(..) => true,
            // A message whose agent has left stays unconfirmed.
            Cause::Unconfirmed(id) => {
                let message = self.recipient(id).and_then(|entry| entry.agent.queue.get(id));
                message.is_none_or(|message| message.state == MessageState::Unconfirmed)
            }
            Cause::ScreenUnrecognised(id) => {
                agent_is(id, &|entry| matches!(entry.read_error, Some((Degraded::ScreenUnrecognised, _))))
            }
            Cause::HooksMissed(id) => agent_is(id, &AgentEntry::leash_missed_hooks),
            Cause::Unenforced(id, why) => {
                agent_is(id, &|entry| entry.agent.control_state.unenforced == Some(why))
            }
            Cause::ContextSizeUnknown(id) => {
                self.settings.compact_at.is_some()
                    && agent_is(id, &|entry| entry.agent.meter.context(&entry.agent.profile.usage).is_none())
            }
            Cause::Restrained(id) => agent_is(id, &|entry| entry.agent.leash.restrains()),
            Cause::Lost => self.has_lost_agents(),
            Cause::Reserve => self.watched().any(|entry| entry.quota_waits.reserved_until.is_some()),
            Cause::Store => self.store_fails,
            Cause::UnreadMail => self.unread_mail(OPERATOR) > 0,
        }
    }
}

impl Change<'_> {
    /// Tells the person of something that has happened, to the agent of this name or to none.
    pub fn notify(&mut self, agent: Option<String>, text: String) {
        self.notify_while(Cause::OneOff, agent, text);
    }

    /// Tells the person of something that has happened, unless a notice that is still shown says the same.
    pub fn notify_once(&mut self, agent: Option<String>, text: String) {
        if !self.notices.iter().any(|shown| shown.agent == agent && shown.text == text) {
            self.notify(agent, text);
        }
    }

    /// Tells the person of a condition, and shows the notice for as long as the condition lasts.
    pub fn notify_while(&mut self, cause: Cause, agent: Option<String>, text: String) {
        let text = secrets::mask(&text);
        let whole = agent.as_ref().map_or(text.clone(), |agent| format!("{agent}: {text}"));
        let about = agent.as_ref().map_or(String::new(), |agent| format!(" agent={agent:?}"));
        self.info(format!("notice: {text}{about}"));
        self.announce(agent.clone(), None, &whole);
        self.state.notices.truncate(MAX_NOTICES - 1);
        self.state.notices.push_front(ShownNotice { agent, text, cause, at: self.now });
    }

    /// Sends a text to the person's channels without showing it on the floor, unless its agent is snoozed.
    pub fn announce(&mut self, agent: Option<String>, state: Option<State>, text: &str) {
        self.publish_notice(agent, state, text, /* is_from_light */ false);
    }

    /// Tells the person's channels that an agent's light has entered a state, unless the agent is snoozed.
    pub(crate) fn announce_light(&mut self, agent: String, state: State, text: &str) {
        self.publish_notice(Some(agent), Some(state), text, /* is_from_light */ true);
    }

    fn publish_notice(
        &mut self,
        agent: Option<String>,
        state: Option<State>,
        text: &str,
        is_from_light: bool,
    ) {
        let entry = agent.as_ref().and_then(|name| self.named(name));
        if !entry.is_some_and(|entry| entry.attention.is_snoozed(self.now)) {
            let pane = entry.map(|entry| entry.identity.pane.clone());
            let announcement = Announcement { agent, state, is_from_light, text: secrets::mask(text), pane };
            self.effects.push(Effect::Publish(Event::Notice(announcement)));
        }
    }

    /// Removes the notices of a cause whose end the state cannot see for itself.
    pub fn withdraw_notices(&mut self, cause: Cause) {
        self.state.notices.retain(|shown| shown.cause != cause);
    }

    /// Removes the notices that are old, and those whose cause is over.
    pub(crate) fn prune_notices(&mut self) {
        let mut notices = std::mem::take(&mut self.state.notices);
        notices.retain(|shown| self.now.abs_diff(shown.at) < MAX_AGE_MS && self.still_applies(shown.cause));
        self.state.notices = notices;
    }
}
