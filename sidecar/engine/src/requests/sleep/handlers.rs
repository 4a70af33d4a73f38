//! The handlers of `sleep`, `wake` and `restart`. Several agents take turns, so that few CLIs start at once.

use anyhow::Result;
use muxhive_protocol::{AgentId, AgentNote, SleepReport, request, require};
use muxhive_state::{AgentEntry, Purpose};

use super::launch::Subject;
use super::outdated::is_outdated;
use super::steps::{end_cli, resume_cli};
use crate::blocking::blocking;
use crate::caller::Caller;
use crate::targets::Selection;

/// What is done to each agent of a request.
#[derive(Clone, Copy)]
enum Action {
    Sleep,
    Wake,
    Restart,
}

/// Puts one or several agents to sleep. One that sleeps already stays so.
pub async fn sleep(caller: &Caller, request: request::Sleep) -> Result<SleepReport> {
    act_on_each(caller, Selection::of(caller, &request.target).await?, Action::Sleep).await
}

/// Wakes one or several agents. One that is awake stays so.
pub async fn wake(caller: &Caller, request: request::Wake) -> Result<SleepReport> {
    act_on_each(caller, Selection::of(caller, &request.target).await?, Action::Wake).await
}

/// Restarts one or several agents, or with no target the outdated ones.
pub async fn restart(caller: &Caller, request: request::Restart) -> Result<SleepReport> {
    match request.target {
        Some(target) => act_on_each(caller, Selection::of(caller, &target).await?, Action::Restart).await,
        None => restart_outdated(caller).await,
    }
}

async fn act_on_each(caller: &Caller, selection: Selection, action: Action) -> Result<SleepReport> {
    let mut report = SleepReport::default();
    for id in selection.agents {
        match act(caller, id, action).await {
            Ok(()) => report.agents.extend(caller.engine.view(id)),
            Err(error) if selection.is_single => return Err(error),
            Err(error) => report.refused.push(format!("{error:#}")),
        }
    }
    Ok(report)
}

async fn act(caller: &Caller, id: AgentId, action: Action) -> Result<()> {
    let engine = &caller.engine;
    let name = engine.name_of(id);
    let read =
        |entry: &AgentEntry| (entry.has_ended(), entry.is_asleep(), entry.agent.queue.worktree_is_busy);
    let (has_ended, is_asleep, worktree_is_busy) = engine.read_agent(id, read)?;
    require!(!has_ended, Refused, "{name} has ended; `muxhive restore {name}` starts it");
    match action {
        Action::Sleep if is_asleep => return Ok(()),
        Action::Sleep => return end_cli(engine, id, Purpose::Sleep, caller.name()).await,
        Action::Wake | Action::Restart if is_asleep => {
            require!(!worktree_is_busy, Refused, "the worktree of {name} is being merged, undone or removed");
            engine.command(|change| change.log(id, caller.name(), "wake", ""));
        }
        Action::Wake => {}
        Action::Restart => end_cli(engine, id, Purpose::Restart, caller.name()).await?,
    }
    resume_cli(engine, id).await
}

/// Restarts each outdated agent that can be restarted now, and marks the others for a restart once they can.
async fn restart_outdated(caller: &Caller) -> Result<SleepReport> {
    let engine = &caller.engine;
    engine.refresh().await;
    // A sleeping agent gets the new CLI and hooks when it wakes.
    let mut outdated: Vec<Subject> = engine.query(|state, _| {
        state
            .running()
            .filter(|entry| !entry.is_asleep())
            .filter_map(|entry| Subject::of(entry).ok())
            .collect()
    });
    let outdated = blocking(move || {
        outdated.retain(is_outdated);
        Ok(outdated)
    });
    let mut report = SleepReport::default();
    for Subject { identity, .. } in outdated.await? {
        let id = identity.id;
        let Err(error) = act(caller, id, Action::Restart).await else {
            report.agents.extend(engine.view(id));
            continue;
        };
        let obstacle = engine.read_agent(id, |entry| {
            entry.why_not_now(Purpose::Restart).filter(|_| !entry.has_ended() && !entry.is_asleep())
        });
        match obstacle.ok().flatten() {
            Some(obstacle) => {
                engine
                    .commit(|change| Ok(change.agent(id).map(|mut agent| agent.set_restart_due(true))?))
                    .await?;
                let note = obstacle.split(';').next().unwrap_or(obstacle).to_owned();
                report.waiting.push(AgentNote { name: identity.name, pane: Some(identity.pane), note });
            }
            None => report.refused.push(format!("{error:#}")),
        }
    }
    Ok(report)
}
