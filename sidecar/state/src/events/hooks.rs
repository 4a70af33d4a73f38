//! Hooks: which agent each one belongs to, what it changes, and what it is told.

use muxhive_core::leash::{self, Leash, Note};
use muxhive_core::profile::{Ability, TurnEdge};
use muxhive_protocol::{AgentId, Event, Hook, HookReply, MUXHIVE, ProcessKey, StartCause, State};

use crate::{AgentChange, AgentEntry, Change, FloorState, Origin, Result};

/// What a hook has to wait for, or the reply that it gets.
#[derive(Debug, PartialEq)]
pub enum HookStep {
    /// Wait until the writer has pressed Enter, so that no dialog opens between its paste and its Enter.
    AwaitEnter,
    /// Wait until the pause is lifted.
    AwaitResume,
    /// Wait until the plan's reserve no longer holds the agent.
    AwaitReserve,
    /// Wait until the permission request, question or plan is answered.
    AwaitApproval,
    /// Send this reply.
    Reply(HookReply),
}

/// Returns the only item, or `None` if there are none or several.
pub(crate) fn the_only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|_| items.next().is_none())
}

impl FloorState {
    /// Returns the first of these processes that is an agent on the floor. A shell does not count as an agent.
    pub fn nearest_agent(&self, ancestors: &[ProcessKey]) -> Option<&AgentEntry> {
        let agents = || self.running().filter(|entry| !entry.is_shell());
        ancestors.iter().find_map(|key| agents().find(|entry| entry.identity.process == *key))
    }

    /// Returns the agent on the floor that a hook certainly comes from.
    pub(crate) fn hook_owner(&self, hook: &Hook, origin: Origin) -> Option<AgentId> {
        let candidates = || self.running_as(&hook.harness);
        let entry = match origin {
            Origin::Agent(key) | Origin::Unknown(key) => candidates().find(|it| it.identity.process == key),
            Origin::Daemon | Origin::Untraced => {
                let session = hook.session.as_deref()?;
                let title_matches =
                    |it: &&AgentEntry| it.title_session().is_some_and(|start| session.starts_with(start));
                let is_in_session = |it: &&AgentEntry| it.is_in_session(session);
                // A daemon goes on with the turn of an agent that has quit, so that agent's leash still applies.
                let mut restrained = self.on_floor().filter(|entry| entry.agent.leash.restrains());
                the_only(candidates().filter(title_matches))
                    .or_else(|| the_only(candidates().filter(is_in_session)))
                    .or_else(|| restrained.find(is_in_session))
            }
            Origin::Headless | Origin::OtherCli => None,
        };
        entry.map(AgentEntry::id)
    }
}

impl AgentEntry {
    /// Decides on a hook of this agent. `event` is the hook's event, marked with the gate that its tool call
    /// matches now, if any.
    ///
    /// `before_tool` says that a tool runs unless the hook stops it, and `nested` that the hook comes from another
    /// agent CLI that the agent started.
    pub fn hook_step(&self, hook: &Hook, event: &Event, before_tool: bool, nested: bool) -> HookStep {
        let proceed = HookStep::Reply(HookReply::Proceed { context: None });
        let asks_first = self.agent.profile.light.asks_first;
        let precedes_dialog = before_tool || asks_first && matches!(event, Event::Ask { .. });
        match self.agent.leash.verdict(event, before_tool) {
            HookReply::Hold => HookStep::AwaitResume,
            // Gemini CLI goes on with its turn while it shuts down.
            HookReply::Proceed { .. } if self.agent.control_state.stopping => {
                let halted =
                    Leash { restraint: Some(leash::halt(Some("it is being stopped"))), ..Leash::default() };
                HookStep::Reply(halted.verdict(event, before_tool))
            }
            HookReply::Proceed { .. } if nested => proceed,
            HookReply::Proceed { .. } if precedes_dialog && self.agent.queue.writing() => {
                HookStep::AwaitEnter
            }
            HookReply::Proceed { .. } if !self.agent.profile.can(Ability::Approve) => proceed,
            HookReply::Proceed { .. } => match self.approvals.made_by(hook) {
                Some(request) => request.answer.clone().map_or(HookStep::AwaitApproval, HookStep::Reply),
                None => proceed,
            },
            refusal => HookStep::Reply(refusal),
        }
    }
}

impl Change<'_> {
    /// Gives a hook to its agent, or keeps it until a poll shows whose it is.
    ///
    /// Returns that agent, and whether the panes should be polled soon. `ancestors` are the hook's, the nearest first.
    pub fn apply_hook(
        &mut self,
        hook: &Hook,
        origin: Origin,
        ancestors: &[ProcessKey],
    ) -> (Option<AgentId>, bool) {
        if origin != Origin::OtherCli && self.harnesses.profile(&hook.harness).is_ok() {
            self.state.last_hook_at.insert(hook.harness.clone(), self.now);
        }
        if matches!(origin, Origin::Headless | Origin::OtherCli) {
            return (None, false);
        }
        // The hooks that came before this one go first.
        self.match_unmatched_hooks();
        // A harness behind a program with a terminal of its own is not found in its pane, but the pane can be adopted.
        let adopted = || {
            let nearest = self.nearest_agent(ancestors)?;
            (nearest.identity.adopted && nearest.identity.harness == hook.harness).then_some(nearest.id())
        };
        let Some(id) = self.hook_owner(hook, origin).or_else(adopted) else {
            return (None, self.keep_unmatched(hook.clone(), origin));
        };
        let light = |state: &FloorState| state.get(id).ok().map(|entry| entry.agent.light.state());
        let before = light(self);
        // A woken CLI may run a hook before a poll has found it.
        if let (Origin::Agent(process), Ok(mut agent)) = (origin, self.agent(id)) {
            agent.note_woken(process);
        }
        _ = self.apply_hook_to_agent(id, hook);
        _ = self.entry_mut(id).map(|entry| entry.runs_own_hooks |= matches!(origin, Origin::Agent(_)));
        (Some(id), light(self) != before)
    }

    pub(crate) fn apply_hook_to_agent(&mut self, id: AgentId, hook: &Hook) -> Result<()> {
        let reports_prompts = self.get(id)?.agent.profile.light.has_hook_for(TurnEdge::TurnStart);
        let from_main_agent = hook.subagent.is_none();
        // With no hook for its prompt, a turn without tools is first heard of at its end.
        let is_first_news = !reports_prompts && matches!(hook.event, Event::TurnEnd { .. });
        // A session's last hooks may come after the next session's first, so only these events name the present session.
        let names_session = is_first_news
            || matches!(
                hook.event,
                Event::SessionStart { .. } | Event::Prompt { .. } | Event::ToolStart { .. }
            );
        if let Some(session) = &hook.session
            && (from_main_agent && names_session || self.get(id)?.identity.session.is_none())
        {
            // A compacted conversation goes on, even under a new id.
            if !matches!(hook.event, Event::SessionStart { cause: StartCause::Compact }) {
                self.entry_mut(id)?.forget_other_session(session);
            }
            self.set_session(id, session)?;
        }
        let now = self.now;
        let entry = self.entry_mut(id)?;
        entry.identity.hooked = true;
        entry.launch.timers = hook.timers.unwrap_or(entry.launch.timers);
        let continues =
            matches!(hook.event, Event::SessionStart { cause: StartCause::Resume | StartCause::Compact });
        entry.launch.has_turns |= continues
            || is_first_news
            || matches!(hook.event, Event::Prompt { .. } | Event::Thinking | Event::ToolStart { .. });
        // As it resumes a conversation, Gemini CLI names a transcript that it does not keep.
        let names_transcript = hook.transcript.is_some()
            && !(continues && entry.is_loading() && entry.identity.transcript.is_some());
        if from_main_agent && hook.session == entry.identity.session && names_transcript {
            entry.identity.transcript = hook.transcript.as_ref().map(Into::into);
        }
        if from_main_agent && hook.turn.is_some() {
            entry.turn.clone_from(&hook.turn);
        }
        // A first prompt can come before the light has shown any rest.
        let is_prompt = from_main_agent && matches!(hook.event, Event::Prompt { system: false, .. });
        let is_starting =
            entry.agent.light.state() == State::Unknown && entry.agent.queue.sending().is_none();
        entry.is_between_turns |= is_prompt && is_starting;
        entry.agent.hook(hook, now);
        self.track_tool(id, hook)?;
        self.apply_todo_change(id, hook)
    }

    /// Logs that the tool call of this hook has been refused, once even if two hooks came for the call.
    pub fn log_refusal(&mut self, id: AgentId, hook: &Hook) {
        let (Event::ToolStart { call } | Event::Ask { call, .. }) = &hook.event else { return };
        if self.entry_mut(id).map_or(true, |entry| entry.refusals.admit(hook, &call.summary)) {
            self.log(id, MUXHIVE, "refuse", &format!("{} {}", call.tool, call.summary));
        }
    }

    /// Takes what the reply to a hook is to add to the model's context, for the agent or for one of its subagents.
    pub fn take_notes(&mut self, id: AgentId, subagent: Option<&str>) -> Vec<Note> {
        let instructions = if subagent.is_none() { self.take_instructions(id) } else { None };
        let others = self.entry_mut(id).map(|entry| entry.agent.take_notes(subagent)).unwrap_or_default();
        instructions.into_iter().chain(others).collect()
    }
}

impl AgentChange<'_> {
    /// Notes that a hook has begun to wait at this step if `waits` is true, or else that it has ceased to.
    pub fn set_hook_waits(&mut self, hook: &Hook, step: &HookStep, waits: bool) {
        match step {
            HookStep::AwaitResume => {
                let held = &mut self.entry.agent.control_state.waiting_hooks;
                *held = held.saturating_add_signed(if waits { 1 } else { -1 });
            }
            HookStep::AwaitReserve => self.set_waits_for_reserve(waits),
            HookStep::AwaitApproval => {
                let id = self.approvals.made_by(hook).map(|request| request.id);
                if let Some(request) = id.and_then(|id| self.entry.approvals.get_mut(id)) {
                    request.hook_waits = waits;
                }
            }
            HookStep::AwaitEnter | HookStep::Reply(_) => {}
        }
    }

    /// Notes that a tool has been refused, which shows that a pause has taken effect.
    pub fn note_refused_tool(&mut self) {
        self.entry.agent.control_state.tool_refused |= self.agent.leash.restrains();
    }

    /// Closes the permission request of this hook, whose dialog does not open since a gate has refused it.
    pub fn close_request_of(&mut self, hook: &Hook) {
        let Event::Ask { call, .. } = &hook.event else { return };
        let event = Event::ToolEnd { call: call.clone(), failed: false };
        let agent = &mut self.entry.agent;
        agent.light.hook(&Hook { event, ..hook.clone() }, &agent.profile.light, self.now);
    }

    /// Keeps notes for the next hook, because the hook that was to carry them has gone.
    pub fn put_back_notes(&mut self, notes: Vec<Note>, subagent: Option<&str>) {
        self.entry.agent.put_back_notes(notes, subagent);
    }

    /// Notes that the subagent which ran this hook has been interrupted, which no hook reports.
    pub fn end_subagent(&mut self, hook: &Hook) {
        let end = Hook { at: self.now, name: "halt".into(), event: Event::SubagentEnd, ..hook.clone() };
        self.entry.agent.hook(&end, self.now);
    }

    /// Lifts a halt if this hook is a prompt that the person typed in the pane, and returns whether it did.
    pub fn take_over(&mut self, hook: &Hook) -> bool {
        self.entry.agent.take_over(hook, self.now)
    }
}
