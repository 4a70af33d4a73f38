//! Refuses a shell command that would destroy another agent's edits, or kill another agent or the multiplexer.

mod processes;
mod search;
mod trees;
mod watch;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::pin::pin;
use std::time::Duration;

use anyhow::Result;
use muxhive_hooks::gate::hazard::{self, Hazard};
use muxhive_protocol::{AgentId, Call, Event, Hook};
use muxhive_state::{AgentEntry, Harm};
use tokio::time::timeout;
pub use watch::{note_downtime, start};

use crate::blocking::blocking;
use crate::engine::Engine;

/// How long a hook waits before its tool counts as held.
const HELD_AFTER: Duration = Duration::from_millis(100);

/// Waits for the decision on a hook. While that holds a tool, no change of a file is put down to the tool.
pub async fn noting_hold<T>(
    engine: &Engine,
    agent: AgentId,
    hook: &Hook,
    decision: impl Future<Output = T>,
) -> T {
    let mut decision = pin!(decision);
    if let Ok(decided) = timeout(HELD_AFTER, &mut decision).await {
        return decided;
    }
    _ = engine.change_agent(agent, |agent| agent.set_tool_held(hook, true));
    let decided = decision.await;
    _ = engine.change_agent(agent, |agent| agent.set_tool_held(hook, false));
    decided
}

/// Returns the call of a hook before a tool, if it has to be checked. For any other call this costs next to nothing.
pub fn suspect_call<'a>(engine: &Engine, hook: &'a Hook) -> Option<&'a Call> {
    let (Event::ToolStart { call } | Event::Ask { call, .. }) = &hook.event else { return None };
    (hazard::may_have_hazards(call) && engine.settings().refuses_trampling).then_some(call)
}

/// Checks an agent's call. If it is refused, returns what the model is told.
pub async fn check(engine: &Engine, agent: AgentId, hook: &Hook, call: &Call) -> Option<String> {
    let harms = harms(engine, agent, hook, call).await.unwrap_or_else(|error| {
        tracing::warn!(agent = agent.0, "cannot check a command: {error:#}");
        BTreeSet::new()
    });
    engine.command(|change| change.judge_command(agent, hook, harms))
}

async fn harms(engine: &Engine, agent: AgentId, hook: &Hook, call: &Call) -> Result<BTreeSet<Harm>> {
    let own_folder = engine.read_agent(agent, |entry: &AgentEntry| entry.folder().map(str::to_owned))?;
    let cwd = PathBuf::from(hook.cwd.clone().or(own_folder).unwrap_or("/".into()));
    let call = call.clone();
    let mut discards = Vec::new();
    let mut victims = Vec::new();
    for hazard in blocking(move || Ok(hazard::hazards(&call, &cwd))).await? {
        match hazard {
            Hazard::Discard(discard) => discards.push(discard),
            Hazard::Signal(signalled) => victims.push(signalled),
        }
    }
    let mut harms = trees::harms(engine, agent, discards).await?;
    harms.extend(processes::harms(engine, agent, victims).await?);
    Ok(harms)
}
