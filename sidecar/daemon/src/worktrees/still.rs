//! Keeps the agents of a worktree from acting while muxhive reads or changes its files.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use muxhive_engine::Engine;
use muxhive_protocol::{AgentId, State, fail};
use muxhive_state::{AgentChange, AgentEntry};

use super::feature::{may_be_working, running_in};

/// A hold on some agents, which ends when this is dropped.
pub struct Held {
    engine: Arc<Engine>,
    agents: Vec<AgentId>,
    set: fn(&mut AgentChange, bool),
}

impl Held {
    /// Holds the messages for a worktree's agents.
    pub fn messages(engine: &Arc<Engine>, worktree: &Path) -> Self {
        Self::new(engine, worktree, |agent, holds| agent.set_worktree_busy(holds))
    }

    /// Keeps the prompts and tools of a worktree's agents waiting in their hooks, for as long as the engine allows.
    pub fn hooks(engine: &Arc<Engine>, worktree: &Path) -> Self {
        Self::new(engine, worktree, |agent, holds| agent.hold_hooks(holds))
    }

    fn new(engine: &Arc<Engine>, worktree: &Path, set: fn(&mut AgentChange, bool)) -> Self {
        let agents = engine.query(|state, _| running_in(state, worktree).map(AgentEntry::id).collect());
        let held = Self { engine: engine.clone(), agents, set };
        held.set_all(true);
        held
    }

    fn set_all(&self, holds: bool) {
        for id in &self.agents {
            _ = self.engine.change_agent(*id, |agent| (self.set)(agent, holds));
        }
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.set_all(false);
    }
}

/// Fails unless a fresh poll shows every agent in a worktree at rest.
pub async fn require_rest(engine: &Engine, worktree: &Path) -> Result<()> {
    engine.refresh().await;
    let busy = engine.query(|state, _| {
        let entry = running_in(state, worktree).find(|entry| may_be_working(entry))?;
        Some((entry.identity.name.clone(), entry.agent.light.state()))
    });
    match busy {
        None => Ok(()),
        Some((name, State::NeedsYou)) => fail!(Refused, "{name} is waiting for an answer; give it one first"),
        Some((name, State::Unknown)) => {
            fail!(
                Refused,
                "{name} may be working, as its state is unknown; end it first, or see `muxhive explain {name}`"
            )
        }
        Some((name, _)) => fail!(Refused, "{name} is working; wait for its turn to end, or interrupt it"),
    }
}
