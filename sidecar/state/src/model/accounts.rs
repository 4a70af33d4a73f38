//! The accounts that agents share, and what the floor and `quota` show of them.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use muxhive_core::quota::Figure;
use muxhive_protocol::{
    Account, Accounts, Limited, MessageState, Millis, PlanStatus, ResumedBy, Spender, WindowStatus,
};

use super::quota::{AccountKey, QuotaSettings};
use crate::{AgentEntry, FloorState};

/// Returns how long it is until a time, in minutes that are rounded up.
pub(crate) fn minutes_until(time: Millis, now: Millis) -> u32 {
    time.saturating_sub(now).div_ceil(60_000).try_into().unwrap_or(u32::MAX)
}

impl AgentEntry {
    pub(crate) fn account_key(&self) -> AccountKey {
        let folder = self.config_folders.first().filter(|_| self.is_local());
        (self.identity.harness.clone(), folder.cloned())
    }

    /// Whether a usage limit has stopped the agent, and its screen says that the CLI will go on by itself.
    pub fn continues_by_itself(&self) -> bool {
        let pattern = self.agent.profile.usage.own_timer.as_ref().filter(|_| self.agent.quota.stop.is_some());
        pattern.zip(self.reading()).is_some_and(|(pattern, reading)| pattern.0.is_match(&reading.text))
    }

    /// Whether the message that tells the agent to go on waits to be typed.
    pub(crate) fn has_go_on_queued(&self) -> bool {
        let message = self.agent.quota.message.and_then(|id| self.agent.queue.get(id));
        message.is_some_and(|message| message.state == MessageState::Queued)
    }
}

impl FloorState {
    /// Whether this agent is to be told to go on after a reset, by the operator's choice or else the config's.
    pub fn resumes(&self, entry: &AgentEntry) -> bool {
        entry.agent.quota.resumes.unwrap_or(self.settings.quota.resume)
    }

    fn limited(&self, entry: &AgentEntry, now: Millis) -> Option<Limited> {
        let quota = &entry.agent.quota;
        quota.stop.as_ref().filter(|_| !entry.has_ended())?;
        let message = quota.message.and_then(|id| entry.agent.queue.get(id));
        let will_be_told = quota.can_be_told() || message.is_some_and(|message| message.is_open());
        let resumed_by = if entry.continues_by_itself() {
            ResumedBy::Harness
        } else if self.resumes(entry) && will_be_told {
            ResumedBy::Muxhive
        } else {
            ResumedBy::Person
        };
        Some(Limited { resets_in_minutes: quota.resets_at().map(|at| minutes_until(at, now)), resumed_by })
    }

    fn windows(&self, key: &AccountKey, now: Millis) -> Vec<WindowStatus> {
        let status = |figure: &Figure| WindowStatus {
            window: figure.window,
            resets_in_minutes: figure.window.resets_at_ms.map(|at| minutes_until(at, now)),
            stale: figure.is_stale(now),
        };
        self.accounts
            .get(key)
            .into_iter()
            .flat_map(|account| account.figures.current(now))
            .map(status)
            .collect()
    }

    /// Returns what the floor shows of an agent's plan, if the agent is known to be on one or has hit a limit.
    pub(crate) fn plan_status(&self, entry: &AgentEntry, now: Millis) -> Option<PlanStatus> {
        let limited = self.limited(entry, now);
        if limited.is_none() && entry.agent.quota.figures.is_empty() && entry.agent.quota.resumes.is_none() {
            return None;
        }
        let key = entry.account_key();
        let top_spender = self.accounts.get(&key).and_then(|account| self.name_of(account.top_spender?));
        Some(PlanStatus {
            windows: self.windows(&key, now),
            top_spender,
            resumes: self.resumes(entry),
            limited,
        })
    }

    /// Returns each account that has a running agent, as `quota` prints it.
    pub fn accounts(&self, now: Millis) -> Accounts {
        let mut spenders = BTreeMap::<AccountKey, Vec<Spender>>::new();
        for entry in self.running().filter(|entry| entry.has_screen_rules()) {
            spenders.entry(entry.account_key()).or_default().push(Spender {
                name: entry.identity.name.clone(),
                tokens: entry.agent.quota.spending.tokens(now),
                limited_until_ms: entry.agent.quota.resets_at(),
                limited: self.limited(entry, now),
                paused_by_reserve: entry.quota_waits.reserved_hooks > 0,
            });
        }
        let account = |(key, mut agents): (AccountKey, Vec<Spender>)| {
            agents.sort_by_key(|agent| Reverse(agent.tokens));
            let windows = self.windows(&key, now);
            let folder = key.1.map(|folder| folder.to_string_lossy().into_owned());
            Account { harness: key.0, folder, windows, agents }
        };
        let QuotaSettings { resume, reserve } = self.settings.quota;
        Accounts { accounts: spenders.into_iter().map(account).collect(), resume, reserve }
    }
}
