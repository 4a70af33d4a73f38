//! The part of the leash file that binds this hook's agent.

use std::cell::LazyCell;

use muxhive_protocol::{Event, Hook, LeashFile, ProcessKey, Restraint};

use crate::gate::Gate;
use crate::{os, paths};

pub struct Leash {
    pub restraint: Option<Restraint>,
    gates: Vec<String>,
}

impl Leash {
    /// A file that is missing or unreadable restrains nobody.
    pub fn read(hook: &Hook) -> Self {
        let bytes = std::fs::read(paths::leash_file()).unwrap_or_default();
        let LeashFile { mut gates, agents } = serde_json::from_slice(&bytes).unwrap_or_default();
        let ancestors: LazyCell<Vec<ProcessKey>> =
            LazyCell::new(|| os::ancestry(std::process::id()).map(|process| process.key).collect());
        let mut restraints = Vec::new();
        for agent in agents {
            let own = match (&agent.session, &hook.session) {
                // Codex's title gives only the start of the id.
                (Some(theirs), Some(ours)) if !theirs.is_empty() && ours.starts_with(theirs) => true,
                _ => ancestors
                    .iter()
                    .take_while(|key| !is_shared(hook, **key))
                    .any(|key| *key == agent.process),
            };
            if own {
                gates.extend(agent.gates);
                restraints.extend(agent.restraint);
            }
        }
        let restraint = restraints.into_iter().max_by_key(|restraint| match restraint {
            Restraint::Pause => 0,
            Restraint::Deny { .. } => 1,
            Restraint::Halt { .. } => 2,
        });
        Self { restraint, gates }
    }

    pub fn is_slack(&self) -> bool {
        self.restraint.is_none() && self.gates.is_empty()
    }

    /// The first gate that the hook's call matches, as the file spells it.
    pub fn gate(&self, hook: &Hook) -> Option<String> {
        let (Event::ToolStart { call } | Event::Ask { call, .. }) = &hook.event else { return None };
        let matches =
            |gate: &&String| gate.parse::<Gate>().is_ok_and(|gate| gate.matches(call, hook.cwd.as_deref()));
        self.gates.iter().find(matches).cloned()
    }
}

/// A daemon may descend from the agent that started it, and yet run every other agent's hooks too.
fn is_shared(hook: &Hook, process: ProcessKey) -> bool {
    crate::harness::find(&hook.harness).is_some_and(|harness| harness.is_daemon(process))
}
