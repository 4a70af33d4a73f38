//! The reserve: the last part of a plan's window is kept for the agent that the person works with.

use muxhive_core::profile::Ability;
use muxhive_core::quota::SAME_RESET_MS;
use muxhive_protocol::{Agent, AgentId, Control, HookReply, MUXHIVE, Millis, UsageWindow, minutes_in_words};

use crate::model::accounts::minutes_until;
use crate::{AgentChange, AgentEntry, Cause, Change, FloorState, HookStep, Result};

impl FloorState {
    /// Turns the step that would let a tool run into a wait, while the reserve holds the agent.
    pub fn with_reserve(&self, entry: &AgentEntry, step: HookStep, now: Millis) -> HookStep {
        let proceeds = matches!(step, HookStep::Reply(HookReply::Proceed { .. }));
        if proceeds && self.reserve_against(entry, now).is_some() { HookStep::AwaitReserve } else { step }
    }

    /// Returns the window whose reserve keeps this agent from its next tool, if one does.
    fn reserve_against(&self, entry: &AgentEntry, now: Millis) -> Option<UsageWindow> {
        let reserve = self.settings.quota.reserve?;
        let quota = &entry.agent.quota;
        // An agent with no figures of its own may use an API key, though it shares the account's config folder.
        let is_bound = !quota.figures.is_empty() && entry.agent.profile.can(Ability::Hold);
        if !is_bound || entry.focused || entry.has_ended() || now < quota.exempt_until {
            return None;
        }
        let key = entry.account_key();
        let window = self.accounts.get(&key)?.figures.in_reserve(reserve, now)?;
        let is_on_plan = |other: &&AgentEntry| {
            other.config_folders.first() == entry.config_folders.first()
                && !other.agent.quota.figures.is_empty()
        };
        let last_prompted = self
            .running_as(&entry.identity.harness)
            .filter(is_on_plan)
            .filter(|other| other.agent.prompted_at.is_some())
            .max_by_key(|other| other.agent.prompted_at);
        last_prompted.is_none_or(|last| last.id() != entry.id()).then_some(window)
    }

    /// Shows an agent as paused while the reserve holds a tool of its.
    pub(crate) fn add_reserve_to_view(&self, entry: &AgentEntry, view: &mut Agent, now: Millis) {
        if let Some(reset) = entry.quota_waits.reserved_until.filter(|_| view.control == Control::None) {
            let span = minutes_in_words(minutes_until(reset, now));
            view.control = Control::Paused;
            view.control_reason = Some(format!("the plan's reserve, for {span} or until `muxhive resume`"));
        }
    }
}

impl Change<'_> {
    /// Notes until when the reserve holds an agent. It logs each hold, and tells the person once for each window.
    pub(crate) fn track_reserve(&mut self, id: AgentId) -> Result<()> {
        let entry = self.get(id)?;
        let is_held = entry.quota_waits.reserved_hooks > 0;
        let window = if is_held { self.reserve_against(entry, self.now) } else { None };
        let reset = window.and_then(|window| window.resets_at_ms);
        let was_held =
            std::mem::replace(&mut self.entry_mut(id)?.quota_waits.reserved_until, reset).is_some();
        let Some((window, reset)) = window.zip(reset).filter(|_| !was_held) else { return Ok(()) };
        let key = self.get(id)?.account_key();
        let why = format!("{}'s {} window is {}% used", key.0, window.name(), window.used_percent);
        self.log(id, MUXHIVE, "reserve", &why);
        let announced = self.state.accounts.entry(key).or_default().announced_reserve.replace(reset);
        if announced.is_none_or(|announced| announced.abs_diff(reset) > SAME_RESET_MS) {
            let span = minutes_in_words(minutes_until(reset, self.now));
            let text = format!("{why}, so its background agents pause for {span}, or until `muxhive resume`");
            self.notify_while(Cause::Reserve, None, text);
        }
        Ok(())
    }
}

impl AgentChange<'_> {
    /// Notes that a hook has begun to wait for the reserve if `waits` is true, or else that it has ceased to.
    pub(crate) fn set_waits_for_reserve(&mut self, waits: bool) {
        let entry = &mut *self.entry;
        for count in [&mut entry.quota_waits.reserved_hooks, &mut entry.agent.control_state.waiting_hooks] {
            *count = count.saturating_add_signed(if waits { 1 } else { -1 });
        }
    }

    /// Lets an agent that the reserve holds go on until the window resets, and returns whether it was held.
    pub(crate) fn lift_reserve(&mut self) -> bool {
        let Some(reset) = self.entry.quota_waits.reserved_until.take() else { return false };
        self.entry.agent.quota.exempt_until = reset;
        true
    }
}
