//! Which agents a list of targets means: `api,web`, `@all` or `@ROLE`.

use anyhow::Result;
use muxhive_protocol::request::names_several;
use muxhive_protocol::{AgentId, require};
use muxhive_state::AgentEntry;

use crate::caller::Caller;

/// How many names, pane ids and groups one list may have.
const MAX_LISTED: usize = 1000;

/// The agents that a request is for.
pub(crate) struct Selection {
    /// The agents, each once, in the order in which they were named.
    pub agents: Vec<AgentId>,
    /// Whether the request names a single agent, whose refusal is then the request's error.
    pub is_single: bool,
}

/// Splits a list of targets at its commas.
pub fn split(list: &str) -> Result<Vec<&str>> {
    let targets: Vec<_> = list.split(',').map(str::trim).collect();
    require!(targets.len() <= MAX_LISTED, Limit, "a list may have {MAX_LISTED} names; use @all or @ROLE");
    let has_gap = targets.iter().any(|target| matches!(*target, "" | "@"));
    require!(!has_gap, Invalid, "{list:?} lacks a name; write it as api,web or @all or @ROLE");
    Ok(targets)
}

impl Selection {
    /// Selects the one agent that a TARGET means.
    pub async fn single(caller: &Caller, target: &str) -> Result<Self> {
        Ok(Self { agents: vec![caller.target(target).await?], is_single: true })
    }

    /// Selects the agents that a TARGET or a list of them means. It fails if any part of the list means none.
    pub async fn of(caller: &Caller, list: &str) -> Result<Self> {
        if !names_several(list) {
            return Self::single(caller, list).await;
        }
        let targets = split(list)?;
        if targets.iter().any(|target| target.starts_with('@')) {
            // A group leaves out the agent that asks.
            caller.must_be_identified("use @all or @ROLE")?;
            caller.engine.refresh().await;
        }
        let mut agents = Vec::new();
        for target in targets {
            let named = match target.strip_prefix('@') {
                Some(group) => caller.engine.query(|state, _| state.group(group, caller.agent()))?,
                None => vec![caller.target(target).await?],
            };
            for id in named {
                if !agents.contains(&id) {
                    agents.push(id);
                }
            }
        }
        Ok(Self { agents, is_single: false })
    }

    /// Selects the agents that `list` means. Without a list, as for `--all`, it selects each agent on the floor that
    /// `is_included` accepts, except shells.
    pub async fn of_or_all(
        caller: &Caller,
        list: Option<&str>,
        is_included: impl Fn(&AgentEntry) -> bool,
    ) -> Result<Self> {
        if let Some(list) = list {
            return Self::of(caller, list).await;
        }
        caller.engine.refresh().await;
        let agents = caller.engine.query(|state, _| {
            state.on_floor().filter(|it| !it.is_shell() && is_included(it)).map(AgentEntry::id).collect()
        });
        Ok(Self { agents, is_single: false })
    }
}

/// Returns how many requests for a single agent a request for this list stands for, which is at least one.
pub fn count_targets(caller: &Caller, list: &str) -> usize {
    let count = |target: &str| match target.strip_prefix('@') {
        Some(group) => {
            caller.engine.query(|state, _| state.group(group, caller.agent())).map_or(1, |all| all.len())
        }
        None => 1,
    };
    split(list).map_or(1, |targets| targets.into_iter().map(count).sum())
}
