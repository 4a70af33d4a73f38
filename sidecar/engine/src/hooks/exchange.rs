//! One hook of a known agent: waiting for the decision on it, and sending that with any notes for the model, such as steers.

use std::time::Duration;

use anyhow::Result;
use muxhive_core::leash::Note;
use muxhive_hooks::harness::{Decision, Harness};
use muxhive_hooks::install::REQUEST_GIVE_UP_MS;
use muxhive_protocol::{AgentId, Call, Event, Hook, HookReply, MUXHIVE, OPERATOR};
use muxhive_state::{AgentChange, AgentEntry, FloorState, HookStep};
use tokio::time::{sleep, timeout};

use super::connection::{HEARTBEAT, HookConnection};
use crate::engine::Engine;
use crate::multiplexers::FIRST_POLL_TIMEOUT;
use crate::{gates, trampling, writer};

/// How long after a prompt's hook began the CLI may still be emptying its box and writing its transcript.
const PROMPT_SETTLE_TIME: Duration = Duration::from_millis(300);

/// The longest that a feature may keep a prompt waiting in its hook.
const MAX_PROMPT_HOLD: Duration = Duration::from_secs(2);

/// The longest that a feature may keep a tool waiting in its hook.
const MAX_TOOL_HOLD: Duration = Duration::from_secs(20);

/// The longest that the reserve holds one tool. After nearly a day the shim would refuse the tool.
const MAX_RESERVE_HOLD_MS: muxhive_protocol::Millis = 23 * 3_600_000;

/// A hook that has been applied to its agent, and awaits its reply.
pub struct Exchange<'a> {
    pub engine: &'a Engine,
    pub agent: AgentId,
    pub harness: &'static dyn Harness,
    pub hook: Hook,
    /// Whether a tool runs unless this hook stops it.
    pub before_tool: bool,
    /// Whether only the leash applies to the hook, which is from a CLI that the agent started, or from another's settings.
    pub nested: bool,
}

impl Exchange<'_> {
    /// Whether the agent is still watched, and passes a test.
    pub fn agent_matches(&self, test: impl FnOnce(&AgentEntry) -> bool) -> bool {
        self.engine.read_agent(self.agent, test).unwrap_or(false)
    }

    /// Changes the agent, if it is still watched.
    pub fn change_agent(&self, command: impl FnOnce(&mut AgentChange)) {
        _ = self.engine.change_agent(self.agent, command);
    }

    /// Lifts the halt if this hook is the person's own prompt, and returns the notice to show in the pane.
    pub async fn lift_halt_if_typed_by_person(&self) -> Option<String> {
        if self.nested || !self.agent_matches(|entry| entry.agent.may_take_over(&self.hook)) {
            return None;
        }
        sleep(PROMPT_SETTLE_TIME).await;
        self.engine.poll_agent(self.agent, FIRST_POLL_TIMEOUT).await.ok()?;
        self.engine.command(|change| {
            let mut agent = change.agent(self.agent).ok()?;
            agent.take_over(&self.hook).then_some(())?;
            let hint = agent.agent.queue.held.then_some(" Messages wait for `muxhive queue release`.");
            change.log(self.agent, OPERATOR, "resume", "by a prompt in its pane");
            Some(format!("muxhive: your prompt lifted the halt.{}", hint.unwrap_or_default()))
        })
    }

    /// Keeps a prompt or a tool waiting while a feature reads or changes the agent's files.
    pub async fn wait_for_holds(&self) {
        let limit = match self.hook.event {
            _ if self.before_tool => MAX_TOOL_HOLD,
            Event::Prompt { .. } => MAX_PROMPT_HOLD,
            _ => return,
        };
        _ = timeout(limit, self.engine.wait_while(self.agent, |entry| entry.hook_holds > 0)).await;
    }

    /// Waits until the hook has nothing more to wait for, and returns its reply.
    pub async fn decide(&self) -> HookReply {
        let limits = self.engine.read_agent(self.agent, |entry| entry.agent.limits()).unwrap_or_default();
        if self.before_tool && (limits.tokens.is_some() || limits.cost.is_some()) {
            // Some harnesses give their usage only in a transcript, which a poll reads.
            _ = self.engine.poll_agent(self.agent, 2 * HEARTBEAT).await;
        }
        let step_now = || self.engine.query(|state, _| self.step(state));
        let suspect = || trampling::suspect_call(self.engine, &self.hook).filter(|_| self.before_tool);
        let mut unchecked = suspect();
        loop {
            match step_now() {
                HookStep::Reply(HookReply::Halt { .. })
                    if !self.nested && !self.harness.takes_halt(&self.hook) =>
                {
                    self.end_halted_turn().await;
                    let HookStep::Reply(reply) = step_now() else {
                        return HookReply::Deny { reason: "The operator has stopped this agent.".into() };
                    };
                    return reply;
                }
                // The check takes a while, so the leash is asked again after it.
                HookStep::Reply(HookReply::Proceed { .. }) | HookStep::AwaitReserve
                    if let Some(call) = unchecked =>
                {
                    unchecked = None;
                    if let Some(reason) = trampling::check(self.engine, self.agent, &self.hook, call).await {
                        return HookReply::Deny { reason };
                    }
                }
                HookStep::Reply(reply) => return reply,
                step => {
                    let _waiting = WaitingHook::begin(self, &step);
                    self.engine.until(|state, _| (self.step(state) != step).then_some(())).await;
                    // Other agents may have made edits during the wait.
                    unchecked = suspect();
                }
            }
        }
    }

    /// Returns what the hook is to do as things stand: reply, or go on waiting.
    pub fn step(&self, state: &FloorState) -> HookStep {
        match state.get(self.agent) {
            Ok(entry) => {
                let step =
                    entry.hook_step(&self.hook, &self.gated_event(entry), self.before_tool, self.nested);
                // A CLI that the agent has started may be on another account.
                let is_own_tool = self.before_tool && !self.nested;
                let now = self.engine.now();
                let can_wait = now < self.hook.at.saturating_add(MAX_RESERVE_HOLD_MS);
                if is_own_tool && can_wait { state.with_reserve(entry, step, now) } else { step }
            }
            Err(_) if self.before_tool => HookStep::Reply(HookReply::Deny {
                reason: "The operator held this call, and muxhive no longer watches this agent.".into(),
            }),
            Err(_) => HookStep::Reply(HookReply::Proceed { context: None }),
        }
    }

    /// Returns the hook's event, with nothing of its call but the gate that it matches now. Gates may have changed
    /// since the shim matched it.
    fn gated_event(&self, entry: &AgentEntry) -> Event {
        let (Event::ToolStart { call } | Event::Ask { call, .. }) = &self.hook.event else {
            return self.hook.event.clone();
        };
        let gate = gates::matching(self.engine, entry, call, self.hook.cwd.as_deref());
        let call = Call { gate, ..Call::default() };
        match self.hook.event {
            Event::Ask { question, .. } => Event::Ask { call, question },
            _ => Event::ToolStart { call },
        }
    }

    /// Whether the hook asks for a permission that a gate refuses, in a harness that asks before its hook for the tool.
    fn is_gated_request(&self) -> bool {
        self.agent_matches(|entry| {
            entry.agent.profile.light.asks_first
                && self.harness.data().has_reply(Decision::Deny, &self.hook)
                && matches!(self.gated_event(entry), Event::Ask { call, .. } if call.gate.is_some())
        })
    }

    /// Keeps the turn frozen in this hook until it can be ended, or the halt is lifted.
    async fn end_halted_turn(&self) {
        let in_subagent = self.hook.subagent.is_some() && self.hook.turn.is_some();
        self.end_turn_while(|entry| {
            // A hook before a tool may wait for hours. Any other is answered before the harness could give up on it.
            let has_time = self.before_tool || self.engine.now() < self.hook.at + REQUEST_GIVE_UP_MS;
            entry.agent.leash.halts() && (in_subagent || !entry.agent.light.state().at_rest()) && has_time
        })
        .await;
    }

    /// Tries to interrupt the hook's turn until that succeeds, or `is_wanted` no longer holds.
    pub async fn end_turn_while(&self, is_wanted: impl Fn(&AgentEntry) -> bool) {
        let subagent = self.hook.subagent.clone().zip(self.hook.turn.clone());
        while self.agent_matches(&is_wanted) {
            match writer::interrupt(self.engine, self.agent, subagent.clone(), &is_wanted).await {
                Ok(()) if self.hook.subagent.is_some() => {
                    return self.change_agent(|agent| agent.end_subagent(&self.hook));
                }
                Ok(()) => return,
                Err(error) => tracing::debug!(agent = self.agent.0, "cannot end the turn yet: {error:#}"),
            }
            sleep(HEARTBEAT).await;
        }
    }

    /// Sends the reply, with the notes for the model that it can carry and a `notice` for the person in the pane.
    pub async fn reply(
        &self,
        connection: &mut impl HookConnection,
        reply: HookReply,
        notice: Option<String>,
    ) -> Result<()> {
        let subagent = self.hook.subagent.as_deref();
        let refuses_tool = self.before_tool && matches!(reply, HookReply::Deny { .. });
        let carries_notes = match reply {
            _ if self.nested => false,
            // Context that is added at a session's start may be dropped with the session.
            _ if matches!(self.hook.event, Event::SessionStart { .. }) => false,
            HookReply::Proceed { .. } => self.harness.takes_context(&self.hook),
            _ => refuses_tool,
        };
        if refuses_tool {
            self.change_agent(|agent| agent.note_refused_tool());
        }
        let take_notes = || self.engine.command(|change| change.take_notes(self.agent, subagent));
        let notes = if carries_notes { take_notes() } else { Vec::new() };
        let context = notes.iter().map(Note::text).reduce(|all, note| format!("{all}\n\n{note}"));
        let reply = match (reply, context, notice) {
            (HookReply::Proceed { .. }, context, Some(notice)) => HookReply::Notify { notice, context },
            (HookReply::Proceed { .. }, context, None) => HookReply::Proceed { context },
            (HookReply::Deny { reason }, Some(text), _) => {
                HookReply::Deny { reason: reason + "\n\n" + &text }
            }
            (reply, ..) => reply,
        };
        if let Err(error) = connection.reply(&reply).await {
            self.change_agent(|agent| agent.put_back_notes(notes, subagent));
            return Err(error);
        }
        let refuses_request = matches!(reply, HookReply::Deny { .. }) && self.is_gated_request();
        if refuses_request && !self.nested {
            self.change_agent(|agent| agent.close_request_of(&self.hook));
        }
        if refuses_request || refuses_tool && matches!(self.hook.event, Event::ToolStart { .. }) {
            self.engine.command(|change| change.log_refusal(self.agent, &self.hook));
        }
        for note in &notes {
            if let Note::Steer(text) | Note::Goal(text) | Note::Reminder(text) = note {
                self.engine.command(|change| change.log(self.agent, MUXHIVE, "tell", text));
            }
        }
        Ok(())
    }
}

/// Counts a hook as waiting until this is dropped, which also happens when the hook's connection ends.
pub struct WaitingHook<'a> {
    exchange: &'a Exchange<'a>,
    step: &'a HookStep,
}

impl<'a> WaitingHook<'a> {
    pub fn begin(exchange: &'a Exchange<'a>, step: &'a HookStep) -> Self {
        exchange.change_agent(|agent| agent.set_hook_waits(&exchange.hook, step, true));
        Self { exchange, step }
    }
}

impl Drop for WaitingHook<'_> {
    fn drop(&mut self) {
        self.exchange.change_agent(|agent| agent.set_hook_waits(&self.exchange.hook, self.step, false));
    }
}
