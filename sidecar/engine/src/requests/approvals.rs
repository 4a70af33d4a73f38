//! `approvals`, `approve` and `deny`.

use std::time::Duration;

use anyhow::{Context, Result};
use muxhive_hooks::harness::{self, Sent};
use muxhive_protocol::{Approval, Approvals, Call, Chosen, HookReply, fail, request, require};
use muxhive_state::{AgentEntry, Answer, TakenAnswer};
use muxhive_store::log;
use tokio::time::timeout;

use super::controls::checked_guidance;
use crate::blocking::blocking;
use crate::caller::Caller;
use crate::engine::Engine;
use crate::gates;
use crate::multiplexers::FIRST_POLL_TIMEOUT;

/// How long an answer waits for its dialog, which is drawn a moment after its hook has fired.
const OPEN_TIMEOUT: Duration = Duration::from_secs(3);

/// How long a dialog may take to close once it has its answer.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(3);

/// Lists the open permission requests, questions and plans, the oldest first.
pub async fn list(caller: &Caller, request: request::Approvals) -> Result<Approvals> {
    caller.engine.refresh().await;
    let mut approvals = caller.engine.query(|state, now| state.approvals(now));
    if let Some(target) = request.target {
        let name = caller.engine.name_of(caller.target(&target).await?);
        approvals.retain(|approval| approval.agent == name);
    }
    // A diff quotes its file, which an agent may be forbidden to read.
    if !caller.is_operator() {
        approvals.iter_mut().for_each(|approval| approval.diff = None);
    }
    // The listed ids must be on disk, so that none is used again after a crash. If the store fails,
    // the list is still of use.
    _ = caller.engine.store().sync().await;
    Ok(Approvals { approvals })
}

/// Grants a permission request, approves a plan, or answers questions.
pub async fn approve(caller: &Caller, request: request::Approve) -> Result<Approval> {
    let checked = |chosen| match chosen {
        Chosen::Text(text) => checked_guidance(text).map(Chosen::Text),
        numbers => Ok(numbers),
    };
    let chosen = request.answers.into_iter().map(checked).collect::<Result<_>>()?;
    answer(caller, request.id, Answer::Approve { always: request.always, chosen }).await
}

/// Refuses a request, and tells the model why.
pub async fn deny(caller: &Caller, request: request::Deny) -> Result<Approval> {
    let reason = request.reason.map(checked_guidance).transpose()?;
    answer(caller, request.id, Answer::Deny { reason }).await
}

/// Gives an open request its answer, and waits for its dialog to close.
async fn answer(caller: &Caller, id: i64, answer: Answer) -> Result<Approval> {
    let engine = &caller.engine;
    let asker = || engine.query(|state, _| state.requester_of(id).map(AgentEntry::id));
    // No hook reports the person's own answer in the pane, so only a poll can show it.
    if let Some(agent) = asker() {
        engine.poll_agent(agent, FIRST_POLL_TIMEOUT).await?;
        let is_undrawn = |entry: &AgentEntry| entry.has_open_request(id) && entry.shows_no_dialog();
        _ = timeout(OPEN_TIMEOUT, engine.wait_while(agent, is_undrawn)).await;
    }
    let Some(agent) = asker() else {
        let is_request = engine.store().read(move |db| log::is_request(db, id)).await?;
        require!(is_request, NotFound, "there is no request {id}; `muxhive approvals` lists them");
        let why = "it has been answered, or its turn has ended";
        fail!(Refused, "request {id} is stale: {why}; see `muxhive approvals`");
    };
    // The answer is given on another thread, which goes on even if the caller hangs up.
    let (shared_engine, by) = (engine.clone(), caller.name().to_owned());
    let mut approval = blocking(move || give_answer(&shared_engine, id, answer, &by)).await?;
    // Another dialog of the same agent may keep its light from showing that this one has closed.
    _ = timeout(CLOSE_TIMEOUT, engine.wait_while(agent, |entry| entry.has_open_request(id))).await;
    approval.lane = engine.view(agent).ok().filter(|agent| agent.lane_approved).and_then(|agent| agent.lane);
    Ok(approval)
}

/// Takes an answer, and sends it to the harness's daemon if no hook carries it. It may block a few seconds.
fn give_answer(engine: &Engine, id: i64, answer: Answer, by: &str) -> Result<Approval> {
    let mut taken = engine.command(|change| change.take_answer(id, answer))?;
    if let Some(call) = &taken.daemon_call {
        let sent = send_to_daemon(engine, &taken, call)
            .inspect_err(|_| engine.command(|change| change.withdraw_answer(&taken)))?;
        taken.request.unconfirmed = sent == Sent::Unconfirmed;
    }
    engine.command(|change| change.log_answer(&taken, by));
    Ok(taken.request)
}

fn send_to_daemon(engine: &Engine, taken: &TakenAnswer, call: &Call) -> Result<Sent> {
    let Approval { id, agent: name, subagent, .. } = &taken.request;
    let (identity, cwd, gate, is_halted) = engine.read_agent(taken.agent, |entry| {
        let gate = gates::matching(engine, entry, call, entry.identity.cwd.as_deref());
        (entry.identity.clone(), entry.surroundings.cwd.clone(), gate, entry.agent.leash.halts())
    })?;
    // No hook waits that could refuse the call, if the agent has been gated or halted since it asked.
    if !matches!(taken.reply, HookReply::Deny { .. }) {
        require!(!is_halted, Refused, "{name} is halted; `muxhive resume {name}` lifts that");
        if let Some(gate) = gate {
            fail!(Refused, "request {id} fits the gate {gate}; deny it, or lift the gate first");
        }
    }
    let harness = harness::find(&identity.harness).context("it has no hooks")?;
    let thread = subagent.as_ref().or(identity.session.as_ref()).context("its session is not known")?;
    let call = call.id.as_deref().context("its call is not known")?;
    let cwd = cwd.or(identity.cwd);
    harness.answer(identity.process, cwd.as_deref(), thread, call, &taken.reply).map_err(|error| {
        error
            .code
            .error(format_args!(
                "cannot answer request {id}: {error}; `muxhive jump {name}` goes to its pane"
            ))
            .into()
    })
}
