//! `send` and `queue`.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result};
use muxhive_core::delivery::text;
use muxhive_protocol::{
    AgentId, Error, Floor, Hold, Message, MessageId, MessageState, Messages, SentToMany, error, fail, request,
};
use muxhive_state::{AgentEntry, Change, FloorState, QueueEdit};
use muxhive_store::erase;
use muxhive_store::messages::{self, StoredMessage};
use tokio::task::JoinSet;
use tokio::time::timeout;

use crate::caller::Caller;
use crate::engine::Engine;
use crate::multiplexers::QUICK_POLL_TIMEOUT;
use crate::targets::Selection;

/// How long `send` watches a message that nothing holds, so that it can say how the delivery went.
const OUTCOME_TIMEOUT: Duration = Duration::from_millis(1500);

/// Queues a message for an agent.
pub async fn send(caller: &Caller, request: request::Send) -> Result<Message> {
    enqueue(caller, &request.target, request.text, /* is_command */ false).await
}

/// Queues one of the harness's own slash commands for an agent.
pub async fn send_command(caller: &Caller, request: request::SendCommand) -> Result<Message> {
    enqueue(caller, &request.target, request.text, /* is_command */ true).await
}

/// Queues a message for each of several agents. One that cannot take it does not keep it from the others.
pub async fn send_many(
    caller: &Caller,
    request::SendMany { target, text }: request::SendMany,
) -> Result<SentToMany> {
    text::check(&text)?;
    let agents = Selection::of(caller, &target).await?.agents;
    let results = queue_and_store(caller, &agents, &text, /* is_command */ false).await?;
    let mut sent = SentToMany::default();
    let mut outcomes = JoinSet::new();
    for (agent, result) in agents.into_iter().zip(results) {
        let engine = caller.engine.clone();
        match result {
            Ok(id) => _ = outcomes.spawn(async move { await_outcome(&engine, agent, id).await }),
            Err(error) => sent.refused.push(format!("{} gets no message: {error}", engine.name_of(agent))),
        }
    }
    sent.messages = outcomes.join_all().await.into_iter().collect::<Result<_>>()?;
    sent.messages.sort_by_key(|message| message.id);
    Ok(sent)
}

async fn enqueue(caller: &Caller, target: &str, text: String, is_command: bool) -> Result<Message> {
    text::check(&text)?;
    let agent = caller.target(target).await?;
    if is_command {
        check_may_command(caller, agent, &text)?;
    }
    let id = queue_and_store(caller, &[agent], &text, is_command).await?.remove(0)?;
    await_outcome(&caller.engine, agent, id).await
}

/// Queues a text for each agent, and returns each one's message or refusal once the messages are on disk.
/// If they cannot be stored, none stays queued.
async fn queue_and_store(
    caller: &Caller,
    agents: &[AgentId],
    text: &str,
    is_command: bool,
) -> Result<Vec<Result<MessageId, Error>>> {
    const NOT_QUEUED: &str = "the message is not queued";
    let engine = &caller.engine;
    // Refused messages would pile up in memory while the store fails.
    engine.store().sync().await.context(NOT_QUEUED)?;
    let results: Vec<Result<MessageId, Error>> = engine.command(|change| {
        let queue = |agent: &AgentId| {
            change.get(*agent)?.check_not_shell()?;
            change.queue_keyed_message(
                *agent,
                caller.name(),
                text.to_owned(),
                is_command,
                caller.send_key.clone(),
            )
        };
        agents.iter().map(queue).map(|result| result.map(|message| message.id)).collect()
    });
    if let Err(error) = engine.store().sync().await {
        // The sender is told that the message failed, so it must not go later.
        for (agent, id) in agents.iter().zip(results).filter_map(|(agent, id)| Some((*agent, id.ok()?))) {
            _ = engine.change_agent(agent, |agent| agent.withdraw_unstored(id));
        }
        return Err(error.context(NOT_QUEUED));
    }
    Ok(results)
}

/// Checks that the caller may send this slash command. Agents may only compact, since other commands can loosen a leash.
pub fn check_may_command(caller: &Caller, agent: AgentId, text: &str) -> Result<()> {
    let compact = caller.engine.read_agent(agent, |it| it.agent.profile.typing.compact.clone())?;
    let compacts = compact.as_deref() == text.split_whitespace().next();
    if compacts { Ok(()) } else { caller.must_be_operator("send a command that is not a compaction") }
}

/// Returns a message once it has ended, or has a hold other than the wait for the last turn to settle.
async fn await_outcome(engine: &Engine, agent: AgentId, id: MessageId) -> Result<Message> {
    _ = engine.poll_agent(agent, QUICK_POLL_TIMEOUT).await;
    let outcome_is_known = |state: &FloorState, _| {
        let Some(AgentEntry { agent, .. }) = state.recipient(id) else { return Some(()) };
        let is_sending = agent.queue.get(id)?.state == MessageState::Sending;
        let is_next = agent.queue.next().is_some_and(|next| next.id == id) && agent.queue.sending().is_none();
        let settling =
            agent.light.state().at_rest() && agent.queue.hold().is_none_or(|hold| hold == Hold::Busy);
        (!(is_sending || is_next && settling)).then_some(())
    };
    // After the timeout the message is reported as `sending` or `queued`, which is the truth.
    _ = timeout(OUTCOME_TIMEOUT, engine.until(outcome_is_known)).await;
    current_message(engine, id).await
}

async fn load_stored(engine: &Engine, id: MessageId) -> Result<StoredMessage> {
    let found = engine.store().read(move |db| messages::get(db, id)).await?;
    Ok(found.ok_or_else(|| error!(NotFound, "there is no message {id}; `muxhive queue list` shows them"))?)
}

async fn current_message(engine: &Engine, id: MessageId) -> Result<Message> {
    match engine.query(|state, _| state.message(id)) {
        Some(message) => Ok(message),
        None => Ok(load_stored(engine, id).await?.view()),
    }
}

/// Returns the messages that another machine has sent with this key. It fails unless every message is on disk.
pub async fn sent_with_key(engine: &Engine, key: String) -> Result<Messages> {
    let mut messages = Vec::new();
    for id in engine.store().call(move |db| messages::sent_with_key(db, &key)).await? {
        let pruned = |_| Message { id, state: MessageState::Unknown, ..Message::default() };
        messages.push(current_message(engine, id).await.unwrap_or_else(pruned));
    }
    Ok(Messages { messages })
}

/// Returns a message once it has ended or, with `reply`, once its turn has.
pub async fn await_end(caller: &Caller, request::Await { id, reply }: request::Await) -> Result<Message> {
    let has_ended = |state: &FloorState, _| {
        let Some(entry) = state.recipient(id) else { return Some(()) };
        let message = entry.agent.queue.get(id)?;
        let awaits_reply = reply && message.state == MessageState::Delivered && message.reply.is_none();
        (!message.is_open() && (!awaits_reply || entry.has_ended())).then_some(())
    };
    caller.engine.until(has_ended).await;
    current_message(&caller.engine, id).await
}

/// Lists the open and the latest ended messages, of one agent or of all.
pub async fn list(caller: &Caller, request: request::QueueList) -> Result<Messages> {
    let agent = caller.target_or_exited(request.target).await?;
    let stored = caller.engine.store().read(move |db| messages::list(db, agent)).await?;
    let live = |id| caller.engine.query(|state, _| state.message(id));
    let messages =
        stored.iter().map(|stored| live(stored.message.id).unwrap_or_else(|| stored.view())).collect();
    Ok(Messages { messages })
}

/// Cancels, moves, retries or forces a message. An agent may change only its own.
pub async fn edit(caller: &Caller, id: MessageId, edit: QueueEdit) -> Result<Message> {
    let engine = &caller.engine;
    let StoredMessage { agent, name, message } = load_stored(engine, id).await?;
    if message.from != caller.name() {
        caller.must_be_operator("change another sender's message")?;
    }
    if edit == QueueEdit::Retry && erase::was_masked(&message, engine.now()) {
        let advice = "send it again with `muxhive send`";
        fail!(Refused, "message {id} is over a day old, and its secrets have been masked; {advice}");
    }
    let apply = |change: &mut Change| match change.agent(agent) {
        Ok(mut agent) => Ok(agent.edit_message(message, edit, caller.name())?),
        Err(_) => fail!(Refused, "message {id} is {}, and {name} has left the floor", message.state),
    };
    engine.commit(apply).await?;
    await_outcome(engine, agent, id).await
}

/// Holds or releases one agent's queue, or all queues, and returns their agents.
pub async fn set_held(caller: &Caller, target: Option<String>, held: bool) -> Result<Floor> {
    let engine = &caller.engine;
    let only = match target {
        Some(target) => Some(caller.target(&target).await?),
        None => None,
    };
    let is_chosen = |id: AgentId| only.is_none_or(|only| only == id);
    if !held {
        // An Esc or a refused permission holds the queue too. Poll first, so that a recent one is released as well.
        let unsettled: BTreeSet<_> = engine.query(|state, now| {
            let agents = state.on_floor().filter(|it| is_chosen(it.id()) && !it.agent.light.settled(now));
            agents.map(|entry| entry.identity.server).collect()
        });
        for mux in unsettled.into_iter().filter_map(|server| engine.muxes.get(server).ok()) {
            mux.poll(QUICK_POLL_TIMEOUT).await;
        }
        engine.store().check_writable().await.context("nothing has changed")?;
    }
    engine.command(|change| {
        // A target that is only watched, such as a shell, comes onto the floor when its queue is held.
        only.filter(|_| held).map_or(Ok(()), |id| change.put_on_floor(id).map(drop))?;
        let chosen = change.ids(|entry| is_chosen(entry.id()));
        chosen.into_iter().try_for_each(|id| change.agent(id).map(|mut agent| agent.set_queue_held(held)))
    })?;
    let mut agents = engine.query(|state, now| state.floor(now).agents);
    agents.retain(|agent| agent.host.is_none() && is_chosen(agent.id));
    engine.flush().await;
    engine.request_poll();
    Ok(Floor { agents, ..Floor::default() })
}
