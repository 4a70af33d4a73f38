//! Holding a tool's hook until its call has a place in each lane that it fits.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use muxhive_core::lanes::{Arrival, Refusal, TicketId};
use muxhive_hooks::gate::Gate;
use muxhive_hooks::shim::{HOLD_VARIABLE, hold_limit};
use muxhive_os as os;
use muxhive_protocol::{Call, Event, HookReply, Millis};
use muxhive_state::{FloorState, HookStep};

use super::exchange::{Exchange, WaitingHook};
use super::lane_command::Command;
use crate::engine::Engine;

/// How long before the shim would give up a call is refused, so that the model is told the true reason.
const TIMEOUT_MARGIN: Duration = Duration::from_secs(10);

/// Returns the reply that `decide` gives to a hook, once the hook's call may run as far as the lanes go.
///
/// After a wait `decide` is asked again, since much may have changed. `peer` is the hook's process.
pub async fn take_turn<Decision: Future<Output = HookReply>>(
    engine: &Arc<Engine>,
    exchange: &Exchange<'_>,
    peer: Option<u32>,
    decide: impl Fn() -> Decision,
) -> HookReply {
    let Exchange { agent, hook, .. } = exchange;
    if engine.settings().lanes.0.is_empty() {
        return decide().await;
    }
    if engine.query(|state, _| state.lanes().has_call_of(*agent)) {
        engine.command(|change| change.apply_hook_to_lanes(*agent, hook));
    }
    let reply = decide().await;
    // The waits are boxed, so that the task of every other hook need not have room for them.
    match (&hook.event, &reply) {
        (Event::ToolStart { call }, HookReply::Proceed { .. }) if exchange.before_tool => {
            let (lanes, patterns) = fitting(engine, call, hook.cwd.as_deref());
            if lanes.is_empty() {
                return reply;
            }
            let command = Command::of(*agent, call, patterns);
            let turn = Turn { engine, exchange, lanes, command, deadline: deadline(exchange, peer) };
            Box::pin(turn.wait(reply, decide)).await
        }
        (Event::Ask { .. }, HookReply::Allow | HookReply::AllowAlways) => {
            Box::pin(hold_approval(exchange, reply, decide)).await
        }
        _ => reply,
    }
}

/// Returns the names of the lanes that a call fits, and the patterns by which it does.
fn fitting(engine: &Engine, call: &Call, cwd: Option<&str>) -> (Vec<String>, Vec<Gate>) {
    let (mut names, mut patterns) = (Vec::new(), Vec::new());
    let settings = engine.settings();
    for (name, lane) in &settings.lanes.0 {
        let count_before = patterns.len();
        patterns.extend(lane.calls.iter().filter(|pattern| pattern.matches_by_name(call, cwd)).cloned());
        if patterns.len() > count_before {
            names.push(name.clone());
        }
    }
    (names, patterns)
}

/// Returns when a hook has to be answered, ahead of its timeout.
fn deadline(exchange: &Exchange<'_>, peer: Option<u32>) -> Millis {
    let lowered = peer.and_then(|pid| os::variable(pid, HOLD_VARIABLE));
    let limit = hold_limit(exchange.harness.id(), lowered).saturating_sub(TIMEOUT_MARGIN);
    exchange.hook.at.saturating_add(limit.as_millis() as Millis)
}

/// Keeps back a permission that was granted through muxhive, until its call has a place again.
async fn hold_approval<Decision: Future<Output = HookReply>>(
    exchange: &Exchange<'_>,
    reply: HookReply,
    decide: impl Fn() -> Decision,
) -> HookReply {
    let engine = exchange.engine;
    let Some(id) = engine.command(|change| change.approve_in_lanes(exchange.agent, &exchange.hook)) else {
        return reply;
    };
    let granted = HookStep::Reply(reply);
    let waits = |state: &FloorState| {
        state.lanes().get(id).is_some_and(|ticket| ticket.waits()) && exchange.step(state) == granted
    };
    engine.until(|state, _| (!waits(state)).then_some(())).await;
    decide().await
}

/// A call that fits some lanes, and that nothing else keeps from running.
struct Turn<'a> {
    engine: &'a Arc<Engine>,
    exchange: &'a Exchange<'a>,
    lanes: Vec<String>,
    command: Option<Command>,
    deadline: Millis,
}

/// How a call's wait for a place has ended.
enum Outcome {
    Placed,
    /// The model is to be given this reason.
    Refused(String),
    /// Something else, such as a pause, now holds or refuses the call.
    Restrained,
}

impl Turn<'_> {
    /// Waits for a place. While something else holds the call, it is out of the lanes, and keeps only its turn.
    async fn wait<Decision: Future<Output = HookReply>>(
        self,
        mut reply: HookReply,
        decide: impl Fn() -> Decision,
    ) -> HookReply {
        while matches!(reply, HookReply::Proceed { .. }) {
            let Some(ticket) = self.join() else { break };
            let id = ticket.id;
            if self.engine.query(|state, _| state.lanes().get(id).is_some_and(|it| it.has_place())) {
                self.let_through(ticket);
                break;
            }
            let outcome = self.await_outcome(id).await;
            if let Outcome::Refused(reason) = outcome {
                return HookReply::Deny { reason };
            }
            let mut decision = pin!(decide());
            // The place is kept while the decision is merely slow, as when it asks git.
            let decided = match outcome {
                Outcome::Placed => tokio::select! {
                    biased;
                    reply = &mut decision => Some(reply),
                    () = self.engine.until(|state, _| self.is_restrained(state).then_some(())) => None,
                },
                _ => None,
            };
            if let Some(reply) = decided {
                if matches!(reply, HookReply::Proceed { .. }) {
                    self.let_through(ticket);
                }
                return reply;
            }
            drop(ticket);
            reply = decision.await;
        }
        reply
    }

    fn join(&self) -> Option<HeldTicket<'_>> {
        let arrival = Arrival {
            agent: self.exchange.agent,
            hook: &self.exchange.hook,
            lanes: self.lanes.clone(),
            is_command: self.command.is_some(),
            starts_alone: self.exchange.harness.data().starts_calls_alone,
            nested: self.exchange.nested,
            deadline: self.deadline,
        };
        let id = self.engine.command(|change| change.join_lanes(arrival))?;
        Some(HeldTicket { engine: self.engine, id })
    }

    fn is_restrained(&self, state: &FloorState) -> bool {
        !matches!(self.exchange.step(state), HookStep::Reply(HookReply::Proceed { .. }))
    }

    async fn await_outcome(&self, id: TicketId) -> Outcome {
        // As under a pause, the wait does not count against a budget of time.
        let _waiting = WaitingHook::begin(self.exchange, &HookStep::AwaitResume);
        let outcome = |state: &FloorState, _| {
            let Some(ticket) = state.lanes().get(id).filter(|_| !self.is_restrained(state)) else {
                return Some(Outcome::Restrained);
            };
            match ticket.refusal() {
                Some(refusal) => {
                    let lane = ticket.blocked_in.as_deref().unwrap_or(&self.lanes[0]);
                    Some(Outcome::Refused(reason(refusal, lane)))
                }
                None => (!ticket.waits()).then_some(Outcome::Placed),
            }
        };
        self.engine.until(outcome).await
    }

    /// Leaves the ticket to the state, which frees the place when the call is over.
    fn let_through(&self, ticket: HeldTicket<'_>) {
        if let Some(command) = self.command.clone() {
            self.engine.spawn(
                "the following of a command in a lane",
                command.follow(self.engine.clone(), ticket.id),
            );
        }
        std::mem::forget(ticket);
    }
}

/// Returns what the model is told of a call that is refused.
fn reason(refusal: Refusal, lane: &str) -> String {
    let advice = match refusal {
        Refusal::Timeout => "it could wait no longer. Make the same call again; it keeps its turn",
        Refusal::Batch => "another of your calls has to end first. Make it again after that, by itself",
    };
    format!(
        "This call did not run: the operator has such calls take turns in the lane \"{lane}\", and {advice}."
    )
}

/// Takes a call out of its lanes when this is dropped, which also happens when the hook's connection ends.
struct HeldTicket<'a> {
    engine: &'a Engine,
    id: TicketId,
}

impl Drop for HeldTicket<'_> {
    fn drop(&mut self) {
        self.engine.command(|change| change.leave_lanes(self.id));
    }
}
