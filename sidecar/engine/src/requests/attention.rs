//! `snooze`, `unread`, `notify`, and the multiplexer's keys.

use anyhow::Result;
use muxhive_core::delivery::text;
use muxhive_core::secrets;
use muxhive_floor::printable;
use muxhive_protocol::{Agent, AgentId, Control, Controlled, Notice, Shortcut, error, request, require};
use muxhive_state::{AgentChange, Change};

use super::{controls, focus};
use crate::caller::Caller;
use crate::targets::Selection;

/// How many characters of a notice are kept.
const MAX_NOTICE_CHARS: usize = 500;

/// Leaves an agent out of `next` and of notices for a while.
pub async fn snooze(caller: &Caller, request: request::Snooze) -> Result<Agent> {
    change_target(caller, &request.target, |agent| agent.snooze(request.seconds)).await
}

/// Marks an agent as not yet seen.
pub async fn unread(caller: &Caller, request: request::Unread) -> Result<Agent> {
    change_target(caller, &request.target, |agent| agent.mark_unread()).await
}

/// Marks one or several agents as seen.
pub async fn mark_read(caller: &Caller, request: request::MarkRead) -> Result<Controlled> {
    let engine = &caller.engine;
    let ids = Selection::of(caller, &request.target).await?.agents;
    let mark =
        |change: &mut Change, id: &AgentId| change.put_on_floor(*id).map(|mut agent| agent.mark_read());
    engine.commit(|change| Ok(ids.iter().try_for_each(|id| mark(change, id))?)).await?;
    let agents = ids.into_iter().map(|id| engine.view(id)).collect::<Result<_>>()?;
    Ok(Controlled { agents, refused: Vec::new() })
}

/// Puts an agent on the floor if it is not there, changes it, and returns it once the change is stored.
async fn change_target(caller: &Caller, target: &str, apply: impl FnOnce(&mut AgentChange)) -> Result<Agent> {
    let id = caller.target(target).await?;
    caller.engine.commit(|change| Ok(change.put_on_floor(id).map(|mut agent| apply(&mut agent))?)).await?;
    caller.engine.view(id)
}

/// Shows the person a notice, about an agent or about none.
pub async fn notify(caller: &Caller, request: request::Notify) -> Result<Notice> {
    text::check(&request.text)?;
    let id = match request.target {
        Some(target) => Some(caller.target(&target).await?),
        None => caller.agent(),
    };
    if id != caller.agent() {
        caller.must_be_operator("notify for another agent")?;
    }
    let text = secrets::mask_and_cut(request.text.trim(), MAX_NOTICE_CHARS);
    caller.engine.command(|change| {
        let mut agent = (!caller.is_operator()).then(|| caller.name().to_owned());
        if let Some(id) = id {
            change.put_on_floor(id)?.add_unread();
            agent = change.name_of(id);
        }
        change.notify(agent.clone(), text.clone());
        Ok(Notice { agent, text, age_ms: 0 })
    })
}

/// Carries out a shortcut key. Any message about the outcome is returned, and shown in the multiplexer.
pub async fn shortcut(caller: &Caller, request: request::Shortcut) -> Result<Option<String>> {
    let mut caller = caller.clone();
    if let Some(place) = &mut caller.place {
        place.pane.clone_from(&request.pane);
    }
    let outcome = run_shortcut(&caller, request.shortcut, request.pane.clone()).await;
    show_outcome(&caller, request.pane, outcome).await
}

/// Shows in a pane of the caller's multiplexer what a shortcut key has done, or why it has failed, and returns that.
pub async fn show_outcome(
    caller: &Caller,
    pane: Option<String>,
    outcome: Result<Option<String>>,
) -> Result<Option<String>> {
    let outcome = outcome.unwrap_or_else(|error| Some(format!("{error:#}")));
    if let Some(text) = outcome.as_deref().map(|text| printable(&format!("muxhive: {text}"))) {
        caller.own_mux().await?.call(move |mux| mux.show_message(&text, pane.as_deref())).await?;
    }
    Ok(outcome)
}

async fn run_shortcut(caller: &Caller, shortcut: Shortcut, pane: Option<String>) -> Result<Option<String>> {
    if shortcut == Shortcut::Next {
        let Some(agent) = focus::next(caller, request::Next {}).await? else {
            return Ok(Some("nobody needs you".into()));
        };
        // An agent of another host has just been given a window here.
        let is_elsewhere = agent.host.is_none()
            && caller.place.as_ref().is_none_or(|place| place.socket != agent.mux_socket);
        let Agent { name, mux, position, .. } = agent;
        return Ok(is_elsewhere.then(|| format!("{name} is in another {mux}: {position}")));
    }
    require!(matches!(shortcut, Shortcut::Pause | Shortcut::Halt), Invalid, "that key opens `muxhive floor`");
    let pane = pane.ok_or_else(|| error!(NotFound, "no agent runs in this pane"))?;
    let control = caller.engine.view(caller.target(&pane).await?)?.control;
    let target = Some(pane);
    let controlled = if shortcut == Shortcut::Halt {
        controls::halt(caller, request::Halt { target, reason: None, now: false }).await?
    } else if control == Control::None {
        controls::pause(caller, request::Pause { target, deny: false, reason: None }).await?
    } else {
        caller.must_be_operator("resume an agent")?;
        controls::resume(caller, request::Resume { target }).await?
    };
    Ok(describe_control(&controlled))
}

/// Says how a shortcut key has left the agent that it has paused, resumed or halted.
pub fn describe_control(controlled: &Controlled) -> Option<String> {
    controlled.agents.first().map(|agent| match agent.control {
        Control::None => format!("{} goes on", agent.name),
        control => format!("{} is {control}", agent.name),
    })
}
