//! Who has joined the hive, and the work that each name has. An agent is a member by its name.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use muxhive_core::delivery::QueuedMessage;
use muxhive_core::hive::address::{Peer, Presence};
use muxhive_core::hive::text::NUDGE;
use muxhive_core::hive::watchdog::{GRACE_MS, LiveMember, Step};
use muxhive_core::hive::{Member, Rules, WorkSummary};
use muxhive_git::own_worktree_containing;
use muxhive_protocol::{AgentId, MUXHIVE, MemberInfo, MessageId, Millis, State, fail};
use muxhive_state::{Change, FloorState, HiveStatus};
use muxhive_store::Store;

use super::queries;

/// The hive's state in memory. Each change of it is saved, and published to the floor.
pub struct Members {
    /// The members, by name.
    pub all: BTreeMap<String, Member>,
    /// The config's `[hive]` table.
    pub rules: Rules,
    /// The names whose work summary has to be read from the store again.
    pub stale: BTreeSet<String>,
    /// The names that spawns have reserved, each with whether an agent asked for it.
    pub starting: BTreeMap<String, bool>,
    /// The work summary of each name that has any work, whether or not it is a member.
    work: BTreeMap<String, WorkSummary>,
    store: Store,
}

impl Members {
    pub fn new(all: BTreeMap<String, Member>, store: Store) -> Self {
        Self {
            all,
            rules: Rules::default(),
            stale: BTreeSet::new(),
            starting: BTreeMap::new(),
            work: BTreeMap::new(),
            store,
        }
    }

    /// Returns a name's place in the hive, as the floor shows it.
    pub fn status(&self, name: &str) -> HiveStatus {
        let member = self.all.get(name);
        HiveStatus {
            is_member: member.is_some(),
            role: member.and_then(|member| member.role.clone()),
            work: self.work.get(name).cloned().unwrap_or_default(),
        }
    }

    /// Replaces the work summaries of these names with what has been read from the store.
    pub fn set_work(&mut self, change: &mut Change, summaries: Vec<(String, WorkSummary)>) {
        for (name, work) in summaries {
            self.stale.remove(&name);
            if work == WorkSummary::default() {
                self.work.remove(&name);
            } else {
                self.work.insert(name.clone(), work);
            }
            change.set_hive_status(&name, self.status(&name));
        }
    }

    /// Adds or replaces the member with this name, or with `None` removes it.
    pub fn put(&mut self, change: &mut Change, name: &str, member: Option<Member>) {
        match member.clone() {
            Some(member) => self.all.insert(name.to_owned(), member),
            None => self.all.remove(name),
        };
        change.set_hive_status(name, self.status(name));
        let name = name.to_owned();
        self.store.save(move |db| queries::save_member(db, &name, member.as_ref()));
    }

    /// Edits the member with this name, if there is one.
    pub fn edit(&mut self, change: &mut Change, name: &str, edit: impl FnOnce(&mut Member)) {
        if let Some(mut member) = self.all.get(name).cloned() {
            edit(&mut member);
            self.put(change, name, Some(member));
        }
    }

    /// Makes an agent a member on behalf of `by`, unless it is a member already, and returns its name.
    pub fn join(&mut self, change: &mut Change, id: AgentId, by: &str) -> Result<String> {
        change.put_on_floor(id)?;
        let identity = change.get(id)?.identity.clone();
        if !self.all.contains_key(&identity.name) {
            // An agent that left the hive while it ran in a worktree gets that worktree back when it joins again.
            let is_owned = |path| self.all.values().any(|other| other.worktree.as_deref() == Some(path));
            let worktree =
                identity.cwd.as_deref().and_then(|cwd| own_worktree_containing(cwd.as_ref())?.to_str());
            let mut member = Member::default();
            member.worktree = worktree.filter(|path| !is_owned(*path)).map(Into::into);
            self.put(change, &identity.name, Some(member));
            change.agent(id)?.repeat_instructions();
            change.log(id, by, "join", "");
        }
        Ok(identity.name)
    }

    /// Moves an agent's membership, mail, tasks and memory to its new name.
    ///
    /// An agent that takes an absent member's name becomes that member.
    pub fn rename(&mut self, change: &mut Change, old: &str, new: &str) {
        self.edit(change, new, |member| member.watchdog.reset_nudges());
        let member = self.all.get(old).cloned();
        let work = self.work.remove(old);
        if member.is_none() && work.is_none() {
            return;
        }
        self.put(change, old, None);
        if member.is_some() && !self.all.contains_key(new) {
            self.put(change, new, member);
        }
        let children = self.all.iter().filter(|(_, member)| member.parent.as_deref() == Some(old));
        for child in children.map(|(child, _)| child.clone()).collect::<Vec<_>>() {
            self.edit(change, &child, |member| member.parent = Some(new.to_owned()));
        }
        if let Some(work) = work.filter(|_| !self.work.contains_key(new)) {
            self.set_work(change, vec![(new.to_owned(), work)]);
        }
        self.stale.insert(new.to_owned());
        let (old, new) = (old.to_owned(), new.to_owned());
        self.store.save(move |db| queries::rename(db, &old, &new));
    }

    /// Returns every member's name, role and presence, for resolving addresses.
    pub fn peers(&self, state: &FloorState) -> Vec<Peer> {
        let has_ended: BTreeMap<_, _> =
            state.on_floor().map(|entry| (&entry.identity.name, entry.has_ended())).collect();
        let peer = |(name, member): (&String, &Member)| Peer {
            name: name.clone(),
            role: member.role.clone(),
            presence: match has_ended.get(name) {
                Some(false) => Presence::Here,
                Some(true) => Presence::JustExited,
                None => Presence::Away,
            },
        };
        self.all.iter().map(peer).collect()
    }

    /// Returns a member as `roster` lists it.
    pub fn info(&self, state: &FloorState, name: &str, now: Millis) -> Result<MemberInfo> {
        let (Some(member), Some(membership)) = (self.all.get(name), self.status(name).membership()) else {
            fail!(NotFound, "{name} has left the hive");
        };
        let agent = state.named(name).map(|entry| state.view(entry, now));
        Ok(MemberInfo {
            name: name.to_owned(),
            state: agent.as_ref().map_or(State::Gone, |agent| agent.state),
            room: agent.as_ref().and_then(|agent| agent.context).map(|used| 100_u8.saturating_sub(used)),
            harness: agent.as_ref().map(|agent| agent.harness.clone()),
            pane: agent.map(|agent| agent.pane),
            cursor: member.cursor,
            worktree: member.worktree.clone(),
            membership,
        })
    }

    /// Returns the watchdog's next step for a member, or for an agent outside the hive in whose name a task was claimed.
    pub fn due_step(&self, state: &FloorState, name: &str, now: Millis) -> Option<Step> {
        let no_work = WorkSummary::default();
        let work = self.work.get(name).unwrap_or(&no_work);
        let Some(member) = self.all.get(name) else {
            let ended_at = state.named(name).filter(|entry| entry.has_ended())?.agent.light.since();
            return (work.task.is_some() && now >= ended_at + GRACE_MS).then_some(Step::ReleaseWork);
        };
        let entry = state.running_named(name);
        let live = entry.map(|it| LiveMember { agent: &it.agent, fetches_mail: it.fetches_mail() });
        member.watchdog.due(work, live, &self.rules, now)
    }

    /// Returns the names for which the watchdog has a step to take.
    pub fn names_with_due_step(&self, state: &FloorState, now: Millis) -> Vec<String> {
        let names: BTreeSet<&String> = self.all.keys().chain(self.work.keys()).collect();
        names.into_iter().filter(|name| self.due_step(state, name, now).is_some()).cloned().collect()
    }

    /// Takes the watchdog's due step for a name, unless the step needs a transaction in the store.
    /// Returns whether a message was queued.
    pub fn take_step_in_memory(&mut self, change: &mut Change, name: &str) -> bool {
        let now = change.now();
        match self.due_step(change, name, now) {
            Some(Step::MarkGone) => self.edit(change, name, |member| member.watchdog.gone_since = Some(now)),
            Some(Step::MarkBack) => {
                self.edit(change, name, |member| {
                    member.watchdog.gone_since = None;
                    member.watchdog.reset_nudges();
                });
                return self.take_step_in_memory(change, name);
            }
            Some(Step::Nudge) => {
                let id = change.new_message_id();
                self.edit(change, name, |member| member.watchdog.record_nudge(now));
                queue_message(change, name, id, NUDGE.to_owned());
                return true;
            }
            Some(Step::Withdraw(id)) => {
                self.edit(change, name, |member| member.watchdog.typed_mail = None);
                cancel_message(change, name, id, "the mail has been read");
            }
            _ => {}
        }
        false
    }
}

/// Queues a message from muxhive for the agent with this name.
pub fn queue_message(change: &mut Change, name: &str, id: MessageId, text: String) {
    let message = QueuedMessage::new(id, MUXHIVE.to_owned(), text, change.now());
    _ = change.find(name).and_then(|agent| change.agent(agent)).map(|mut agent| agent.enqueue(message));
}

/// Cancels a message in the queue of the agent with this name, unless it is being typed already.
pub fn cancel_message(change: &mut Change, name: &str, id: MessageId, why: &str) {
    _ = change.find(name).and_then(|agent| change.agent(agent)).map(|mut agent| agent.cancel(id, why));
}
