//! Agents that a usage limit has stopped: telling the person once, and telling the agents to go on after the reset.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use muxhive_core::delivery::guard::{self, Permit};
use muxhive_core::quota::{GO_ON, MAX_TRIES, RESET_MARGIN_MS, SAME_RESET_MS};
use muxhive_protocol::{AgentId, FailureCause, Hold, MUXHIVE, Millis, error, minutes_in_words, require};

use crate::model::accounts::minutes_until;
use crate::model::quota::AccountKey;
use crate::{AgentChange, AgentEntry, Change, FloorState, Result};

/// How many agents of one account are told to go on within [`BATCH_MS`].
pub const BATCH_SIZE: usize = 3;

/// The time between two batches of agents that are told to go on.
pub const BATCH_MS: Millis = 15_000;

/// For this long, one agent's notice of a limit with no known reset time stands for the others of its account.
const ONE_NOTICE_MS: Millis = 10 * 60_000;

impl AgentEntry {
    /// Whether the CLI's own menu for a usage limit is what keeps the message to go on from being typed.
    pub fn has_limit_menu_in_the_way(&self) -> bool {
        let agent = &self.agent;
        let pattern = agent.profile.usage.limit_menu.as_ref();
        agent.quota.stop.is_some()
            && !self.quota_waits.has_closed_menu
            && self.has_go_on_queued()
            && agent.queue.hold() == Some(Hold::Dialog)
            && pattern.zip(self.reading()).is_some_and(|(pattern, reading)| pattern.0.is_match(&reading.text))
    }

    /// Whether the pane shows another conversation than the one that the limit stopped.
    fn has_left_conversation(&self) -> bool {
        let sessions = self.title_session().zip(self.identity.session.as_ref());
        let is_empty = self.reading().is_some_and(|reading| reading.is_new_conversation);
        // A CLI that resumes a session may show an empty one first.
        let is_starting = self.is_loading() || !self.agent.light.settled(self.agent.snapshot.at);
        sessions.is_some_and(|(start, session)| !session.starts_with(start)) || is_empty && !is_starting
    }
}

impl FloorState {
    /// Whether an agent's limit has reset, and nobody else is about to make it go on or wants it to wait.
    fn is_ready_to_go_on(&self, entry: &AgentEntry, now: Millis) -> bool {
        let agent = &entry.agent;
        // A CLI's own timer leaves the screen a moment before the turn that it starts shows.
        let may_start_itself =
            entry.quota_waits.own_timer_seen_at.is_some_and(|seen| now.abs_diff(seen) < RESET_MARGIN_MS);
        agent.quota.is_due(now)
            && self.resumes(entry)
            && agent.light.state().at_rest()
            && agent.light.settled(agent.snapshot.at)
            && !agent.leash.restrains()
            && !agent.queue.held
            && !entry.continues_by_itself()
            && !may_start_itself
    }
}

impl Change<'_> {
    /// Passes an agent's figures on to its account, reads the time in a refusal, and looks after its message to go on.
    pub(crate) fn track_usage_limit(&mut self, id: AgentId) -> Result<()> {
        let now = self.now;
        let resumes = self.resumes(self.get(id)?);
        let FloorState { agents, accounts, harnesses, .. } = &mut *self.state;
        let Some(entry) = agents.get_mut(&id) else { return Ok(()) };
        if !entry.agent.quota.figures.is_empty() {
            let account = accounts.entry(entry.account_key()).or_default();
            entry.agent.quota.figures.iter().for_each(|figure| account.figures.update(*figure, now));
        }
        if entry.agent.quota.stop.is_some() && entry.has_left_conversation() {
            entry.agent.quota.stop = None;
        }
        if entry.continues_by_itself() {
            entry.quota_waits.own_timer_seen_at = Some(now);
        }
        let (is_local, is_queued) = (entry.is_local(), entry.has_go_on_queued());
        let muxhive_core::Agent { quota, queue, .. } = &mut entry.agent;
        if let Some((text, at)) = quota.unread_refusal.take()
            && let Some(stop) = &mut quota.stop
        {
            stop.resets_at = harnesses.reset_time(&text, at, is_local).or(stop.resets_at);
        }
        let Some(message) = quota.message.filter(|_| is_queued) else { return Ok(()) };
        match quota.stop.as_mut().filter(|stop| stop.is_told) {
            // After a restart, the error on the screen holds the queue again.
            Some(_) if resumes => queue.failing = false,
            Some(stop) => {
                stop.is_told = false;
                quota.tries = quota.tries.saturating_sub(1);
                queue.failing = true;
                queue.withdraw(message, "the agent is no longer to go on by itself");
            }
            None => queue.withdraw(message, "another turn has begun"),
        }
        entry.agent.update_hold(now);
        Ok(())
    }

    /// Finds each account's top spender, and tells the next few agents whose limit has reset to go on.
    pub(crate) fn tick_accounts(&mut self) {
        self.find_top_spenders();
        let now = self.now;
        let mut ready = Vec::from_iter(self.running().filter(|entry| self.is_ready_to_go_on(entry, now)));
        if ready.is_empty() {
            return;
        }
        // A refusal after the reset would meet the account's other agents too.
        let refused = self.running().filter(|entry| entry.agent.quota.was_just_refused(now));
        let refused = BTreeSet::from_iter(refused.map(AgentEntry::account_key));
        ready.sort_by_key(|entry| (entry.agent.quota.tries, Reverse(entry.agent.prompted_at)));
        for (id, key) in Vec::from_iter(ready.into_iter().map(|entry| (entry.id(), entry.account_key()))) {
            if refused.contains(&key) {
                continue;
            }
            let told_at = &mut self.state.accounts.entry(key).or_default().told_at;
            told_at.retain(|at| now.abs_diff(*at) < BATCH_MS);
            if told_at.len() < BATCH_SIZE {
                told_at.push(now);
                _ = self.tell_to_go_on(id);
            }
        }
    }

    fn find_top_spenders(&mut self) {
        let mut top = BTreeMap::<AccountKey, (u64, AgentId)>::new();
        for entry in self.running().filter(|entry| !entry.agent.quota.figures.is_empty()) {
            let spent = (entry.agent.quota.spending.tokens(self.now), entry.id());
            let most = top.entry(entry.account_key()).or_insert(spent);
            *most = spent.max(*most);
        }
        for (key, account) in &mut self.state.accounts {
            account.top_spender = top.get(key).filter(|(tokens, _)| *tokens > 0).map(|(_, id)| *id);
        }
    }

    /// Puts the message to go on at the front of an agent's queue, and lifts the hold that the limit has set.
    fn tell_to_go_on(&mut self, id: AgentId) -> Result<()> {
        let now = self.now;
        let quota = &mut self.entry_mut(id)?.agent.quota;
        quota.stop.iter_mut().for_each(|stop| stop.is_told = true);
        quota.tries += 1;
        let tries = quota.tries;
        // `false`: it is a plain message, and not a slash command.
        let queued = self.queue_message(id, MUXHIVE, GO_ON.to_owned(), false);
        let message = queued
            .inspect_err(|error| self.notify(self.name_of(id), format!("cannot tell it to go on: {error}")))?
            .id;
        let detail = format!("its usage limit has reset, so message {message} is try {tries} of {MAX_TRIES}");
        self.log(id, MUXHIVE, "go on", &detail);
        let entry = self.entry_mut(id)?;
        entry.quota_waits.has_closed_menu = false;
        entry.agent.quota.message = Some(message);
        entry.agent.queue.failing = false;
        entry.agent.queue.move_first(message)?;
        entry.agent.update_hold(now);
        Ok(())
    }

    /// Returns the notice of an agent's error, which is `usual` unless the error is a usage limit. It returns `None`
    /// if the person has been told of that limit already.
    pub(crate) fn error_notice(&mut self, id: AgentId, usual: String) -> Option<String> {
        let now = self.now;
        let entry = self.state.agents.get(&id)?;
        if entry.agent.light.failure_cause() != Some(FailureCause::Limit) {
            return Some(usual);
        }
        let (name, quota) = (&entry.identity.name, &entry.agent.quota);
        if quota.tries >= MAX_TRIES {
            return Some(format!("{name} is still refused after {MAX_TRIES} tries, and waits for you"));
        }
        // A snoozed agent's notice is dropped, and so stands for no other.
        if entry.attention.is_snoozed(now) {
            return Some(usual);
        }
        let announced = &mut self.state.accounts.entry(entry.account_key()).or_default().announced;
        let is_known =
            |(first, at, reset): (AgentId, Millis, Option<Millis>)| match reset.zip(quota.resets_at()) {
                // A time that was read from a text is up to a minute late.
                Some((announced, own)) => announced.abs_diff(own) <= 2 * SAME_RESET_MS,
                None => now.abs_diff(at) < ONE_NOTICE_MS && (first != id || quota.tries > 0),
            };
        if announced.is_some_and(is_known) {
            return None;
        }
        *announced = Some((id, now, quota.resets_at()));
        let Some(reset) = quota.resets_at().filter(|reset| *reset > now) else { return Some(usual) };
        let span = minutes_in_words(minutes_until(reset, now));
        Some(format!(
            "{name} hit a usage limit, which resets in {span}; `muxhive quota` lists the agents that it has stopped"
        ))
    }
}

impl AgentChange<'_> {
    /// Sets whether the agent is told to go on after a reset, whatever the config says.
    pub fn set_resumes(&mut self, resumes: bool) -> Result<()> {
        let name = &self.entry.identity.name;
        let quota = &mut self.entry.agent.quota;
        require!(
            !resumes || quota.stop.is_none() || quota.resets_at().is_some(),
            Refused,
            "{name} did not say when its limit resets; `muxhive schedule add` sends a message at a time of your choice"
        );
        quota.resumes = Some(resumes);
        // The operator's word starts the tries anew, also after a message that was cancelled or lost.
        if resumes && !self.has_go_on_queued() && self.agent.queue.sending().is_none() {
            let quota = &mut self.entry.agent.quota;
            quota.tries = 0;
            quota.stop.iter_mut().for_each(|stop| stop.is_told = false);
        }
        Ok(())
    }

    /// Asks the guard for a permit to close the CLI's menu for a usage limit. It gives one for each message to go on.
    pub fn permit_closing_limit_menu(&mut self) -> Result<Permit> {
        require!(self.has_limit_menu_in_the_way(), Refused, "no menu for a usage limit is in the way");
        let permit = guard::close_menu(&self.agent, self.now);
        self.entry.quota_waits.has_closed_menu = permit.is_ok();
        permit.map_err(|hold| error!(Refused, "{}", hold.reason()))
    }
}
