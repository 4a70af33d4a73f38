//! What the worktrees feature needs of an agent: when its turns begin, and keeping it still while its files change.

use muxhive_core::profile::Ability;
use muxhive_protocol::{AgentId, State};

use crate::{AgentChange, AgentEntry, Change, Effect, Event, FloorState, Result, WorktreeStatus};

impl AgentEntry {
    /// Returns the folder that the agent works in. A shell is no agent, and has none.
    pub fn folder(&self) -> Option<&str> {
        let folder = self.surroundings.cwd.as_deref().or(self.identity.cwd.as_deref());
        folder.filter(|_| !self.is_shell())
    }
}

impl FloorState {
    /// Whether the agent's hooks can add a note to the model's context.
    pub fn hooks_carry_notes(&self, entry: &AgentEntry) -> bool {
        entry.agent.profile.can(Ability::Steer)
            && entry.hook_problem(self.has_hooks_installed(entry)).is_none()
    }
}

impl Change<'_> {
    /// Publishes the beginning and the end of an agent's turn. The turn of a message begins as that is typed.
    pub(crate) fn publish_turn_edges(&mut self, id: AgentId) -> Result<()> {
        let entry = self.entry_mut(id)?;
        let state = entry.agent.light.state();
        let prompt = entry.agent.queue.sending().filter(|message| !message.command).map(|message| message.id);
        // A message can be typed in the very change that first shows the agent at rest.
        let is_new_prompt = prompt.is_some() && prompt != entry.typed_prompt;
        entry.typed_prompt = prompt;
        let is_in_turn = prompt.is_some() || state == State::Working;
        if is_new_prompt || is_in_turn && entry.is_between_turns {
            entry.is_between_turns = false;
            self.effects.push(Effect::Publish(Event::TurnBegan(id)));
        } else if !is_in_turn && state.at_rest() && !entry.is_between_turns {
            entry.is_between_turns = true;
            self.effects.push(Effect::Publish(Event::Rests(id)));
        }
        Ok(())
    }
}

impl AgentChange<'_> {
    /// Replaces what the floor shows of the agent's worktree.
    pub fn set_worktree_status(&mut self, status: WorktreeStatus) {
        self.entry.worktree = status;
    }

    /// Holds the agent's messages while its worktree is merged or undone, or lets them go again.
    pub fn set_worktree_busy(&mut self, is_busy: bool) {
        self.entry.agent.queue.worktree_is_busy = is_busy;
        self.entry.agent.update_hold(self.now);
    }

    /// Adds or takes away one reason for the agent's prompt and tools to wait in their hooks.
    pub fn hold_hooks(&mut self, holds: bool) {
        self.entry.hook_holds = self.entry.hook_holds.saturating_add_signed(if holds { 1 } else { -1 });
    }

    /// Sets what the model is told with its next prompt, in place of any earlier reminder.
    pub fn set_reminder(&mut self, text: String) {
        self.entry.agent.leash.reminder = Some(text);
    }
}
