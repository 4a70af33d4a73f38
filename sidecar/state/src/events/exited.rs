//! Agents that have ended: which process continues one, and which were lost with their multiplexer.

use std::borrow::Cow;
use std::collections::BTreeSet;

use muxhive_core::report::Job;
use muxhive_core::stored::{AgentRow, ExitKind, Identity};
use muxhive_protocol::{AgentId, Millis, ProcessKey, Restraint};

use super::restraints::is_restrained;
use crate::model::floor::gone_error;
use crate::{AgentEntry, Cause, Change, Effect, Event, FloorState, Result, Write};

/// How many exited agents are cached. The store has the rest.
pub const MAX_EXITED: usize = 200;

/// At a shutdown, agents may end this long before their multiplexer does.
const SHUTDOWN_MS: Millis = 10_000;

/// Two losses of agents that are farther apart than this do not belong to one reboot.
const SAME_REBOOT_MS: Millis = 10 * 60_000;

/// Whether an agent is of this harness, and in this session.
fn in_session(identity: &Identity, harness: &str, session: &str) -> bool {
    identity.harness == harness && identity.session.as_deref() == Some(session)
}

/// Whether an agent ended together with its multiplexer.
fn is_lost(row: &AgentRow) -> bool {
    matches!(row.launch.exit, Some(ExitKind::Lost(_)))
}

impl FloorState {
    /// Returns the agents that ended with their multiplexer, in the order in which they first came.
    pub fn lost_agents(&self) -> Vec<AgentRow> {
        let mut lost: Vec<AgentRow> = self.past_rows().map(Cow::into_owned).filter(is_lost).collect();
        lost.sort_by_key(|row| row.identity.id);
        lost
    }

    /// Whether an agent ended with its multiplexer, and has not been restored.
    pub(crate) fn has_lost_agents(&self) -> bool {
        self.past_rows().any(|row| is_lost(&row))
    }

    /// Returns the row of each agent whose process has ended: those still on the floor, then those that have left.
    pub(crate) fn past_rows(&self) -> impl Iterator<Item = Cow<'_, AgentRow>> {
        let ended = self.on_floor().filter(|entry| entry.has_ended()).map(|entry| Cow::Owned(entry.row()));
        ended.chain(self.exited.iter().map(Cow::Borrowed))
    }

    /// Returns the name and the restraint of an agent that was paused or halted in this session when it ended.
    pub fn restraint_left_on(&self, harness: &str, session: &str) -> Option<(String, Restraint)> {
        let mut rows = self.past_rows().filter(|row| in_session(&row.identity, harness, session));
        rows.find_map(|row| Some((row.identity.name.clone(), row.leash.restraint.clone()?)))
    }

    /// Whether an agent of this name has left the floor, and none of that name is on it.
    pub fn has_left(&self, name: &str) -> bool {
        self.named(name).is_none() && self.exited.iter().any(|row| row.identity.name == name)
    }
}

impl AgentEntry {
    /// Forgets the last answer, the to-do list and the progress, if they are of another session than this one.
    pub(crate) fn forget_other_session(&mut self, session: &str) {
        if self.identity.session.is_some() && !self.is_in_session(session) {
            self.agent.turns.forget_conversation();
            self.agent.quota.stop = None;
            self.progress = None;
        }
    }
}

impl Change<'_> {
    /// Gives a running agent the name and leash of one that has ended, and its queue if it is still on the floor.
    pub(crate) fn inherit(&mut self, into: AgentId, from: AgentId) -> Result<()> {
        self.get(into)?;
        // Both rows must be in the store before they are merged.
        self.run_rules(from);
        self.run_rules(into);
        let now = self.now;
        let name = match self.state.agents.remove(&from) {
            Some(mut ended) => {
                let entry = self.entry_mut(into)?;
                if ended.identity.session.as_deref().is_some_and(|session| entry.is_in_session(session)) {
                    entry.agent.turns.inherit(std::mem::take(&mut ended.agent.turns));
                    entry.agent.quota.inherit(std::mem::take(&mut ended.agent.quota));
                }
                entry.footprint.edits.inherit(ended.footprint.edits, now);
                entry.agent.inherit(ended.agent);
                Some(ended.identity.name)
            }
            None => self.inherit_from_exited(into, from)?,
        };
        self.effects.push(Effect::Publish(Event::Continued { from, into }));
        if let Some(name) = name {
            self.set_name(into, name)?;
        }
        let identity = &self.get(into)?.identity;
        self.info(format!("{} continued in {}", identity.name, identity.pane));
        self.run_rules(into);
        self.store(Write::Merge { from, into });
        Ok(())
    }

    /// Takes over an exited agent's leash and usage, and returns its name unless another agent has a better claim.
    fn inherit_from_exited(&mut self, into: AgentId, from: AgentId) -> Result<Option<String>> {
        let index = self.exited.iter().position(|row| row.identity.id == from).ok_or_else(gone_error)?;
        let row = self.state.exited.remove(index).ok_or_else(gone_error)?;
        let now = self.now;
        self.entry_mut(into)?.footprint.edits.inherit(row.edits, now);
        let agent = &mut self.entry_mut(into)?.agent;
        agent.queue.held |= row.held;
        agent.leash.inherit(row.leash);
        agent.meter.inherit(&row.meter);
        let name = row.identity.name;
        // A member's name belongs to the agent that left with it last.
        let is_a_later_member_name =
            self.is_member(&name) && self.exited.iter().take(index).any(|later| later.identity.name == name);
        Ok((self.named(&name).is_none() && !is_a_later_member_name).then_some(name))
    }

    /// Notes the session that an agent is in. If an ended agent was in that session, this one continues it.
    pub(crate) fn set_session(&mut self, id: AgentId, session: &str) -> Result<()> {
        let entry = self.entry_mut(id)?;
        if entry.is_in_session(session) {
            return Ok(());
        }
        let is_first = entry.identity.session.replace(session.to_owned()).is_none();
        entry.launch.has_turns &= is_first;
        let entry = self.get(id)?;
        // An agent that is in use under its own name keeps the name, even if it opens another's session later.
        let can_inherit = is_first || !entry.has_inheritable_state() && !self.is_member(&entry.identity.name);
        let harness = &entry.identity.harness;
        let earlier =
            self.past_rows().find(|row| row.identity.id != id && in_session(&row.identity, harness, session));
        match earlier.map(|row| (row.identity.id, row.launch.has_turns)) {
            Some((from, has_turns)) if can_inherit => {
                self.entry_mut(id)?.launch.has_turns |= has_turns;
                self.inherit(id, from)
            }
            Some((from, _)) => self.move_restraints(from, id),
            None => Ok(()),
        }
    }

    /// Has a new worker of Claude Code's background service continue the exited agent that was in the job's
    /// session, or in its earlier one.
    pub fn continue_job(&mut self, id: AgentId, job: &Job) -> Result<()> {
        for session in std::iter::once(&job.session).chain(&job.earlier_session) {
            self.entry_mut(id)?.identity.session = None;
            self.set_session(id, session)?;
        }
        self.entry_mut(id)?.identity.session = Some(job.session.clone());
        Ok(())
    }

    /// Has an agent that `restore` started continue a stored one, in `session` if its conversation was resumed.
    pub fn continue_restored(&mut self, id: AgentId, row: &AgentRow, session: Option<String>) -> Result<()> {
        // The agent's own first hook may have named the session already.
        if session.is_none() || self.get(id)?.identity.session != session {
            // The cache may have dropped an agent that left long ago.
            if self.get(row.identity.id).is_err() {
                self.state.exited.retain(|other| other.identity.id != row.identity.id);
                self.state.exited.push_front(row.clone());
            }
            if session.is_some() {
                self.entry_mut(id)?.identity.session.clone_from(&session);
            }
            self.inherit(id, row.identity.id)?;
        }
        self.entry_mut(id)?.launch.has_turns |= session.is_some();
        Ok(())
    }

    /// Records for each ended agent whether it quit by itself, or was lost with one of `ended_servers`.
    pub(crate) fn classify_exits(&mut self, ended_servers: &BTreeSet<ProcessKey>) {
        let now = self.now;
        let mut any_lost = false;
        for id in self.ids(|entry| entry.is_on_floor() && entry.has_ended() && entry.launch.exit.is_none()) {
            let Ok(entry) = self.entry_mut(id) else { continue };
            let is_agent = entry.is_recognised() || entry.identity.adopted && !entry.is_shell();
            if is_agent && ended_servers.contains(&entry.identity.server) {
                entry.launch.exit = Some(ExitKind::Lost(now));
                any_lost = true;
            } else if now.abs_diff(entry.agent.light.since()) >= SHUTDOWN_MS {
                entry.launch.exit = Some(ExitKind::Quit);
            }
        }
        if any_lost {
            let is_old = |exit| matches!(exit, Some(ExitKind::Lost(at)) if now.abs_diff(at) > SAME_REBOOT_MS);
            self.give_up_restoring(|row| is_old(row.launch.exit));
            let text = "agents have ended with their multiplexer; `muxhive restore` brings them back";
            if !self.shows_notice(Cause::Lost) {
                self.notify_while(Cause::Lost, None, text.into());
            }
        }
    }

    /// Makes `restore` skip the lost agents that `pick` accepts, unless it is given their names.
    pub fn give_up_restoring(&mut self, pick: impl Fn(&AgentRow) -> bool) {
        self.edit_exited(|row| is_lost(row) && pick(row), |row| row.launch.exit = Some(ExitKind::Quit));
    }

    /// Edits and saves each cached row of an exited agent that `pick` accepts.
    pub(crate) fn edit_exited(
        &mut self,
        pick: impl Fn(&AgentRow) -> bool,
        mut edit: impl FnMut(&mut AgentRow),
    ) {
        for row in self.state.exited.iter_mut().filter(|row| pick(row)) {
            edit(row);
            self.effects.push(Effect::Store(Write::Agent(Box::new(row.clone()))));
        }
    }

    /// Caches the row of an agent that has left. The oldest row that restrains nothing is dropped if the cache is full.
    pub(crate) fn remember_exited(&mut self, row: AgentRow) {
        let exited = &mut self.state.exited;
        if exited.len() >= MAX_EXITED {
            let unrestrained = exited.iter().rposition(|row| !is_restrained(&row.leash, row.held));
            exited.remove(unrestrained.unwrap_or(exited.len() - 1));
        }
        exited.push_front(row);
    }
}
