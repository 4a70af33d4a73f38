//! Waiting for the sidecar's decision on a hook, and deciding by the leash when none comes.

use std::os::unix::process::parent_id;
use std::time::{Duration, Instant};

use muxhive_os as os;
use muxhive_protocol::{Event, HEARTBEAT_MS, Hook, HookReply, Restraint};

use super::connection::Connection;
use super::leash::{Leash, LeashCache};
use super::{HEARTBEAT, panic_point};
use crate::install::{Install, LONGEST_HOLD, REQUEST_GIVE_UP_MS, REQUEST_HOLD_MS};
use crate::{harness, trim};

/// The environment variable that lowers how long a hook may be held, in seconds.
pub const HOLD_VARIABLE: &str = "MUXHIVE_HOLD_SECS";

/// How long after the shim's start the sidecar has to answer.
const REPLY_TIMEOUT: Duration = Duration::from_millis(700);
/// How long a held hook waits for the sidecar's next heartbeat, before the leash file decides.
const HEARTBEAT_TIMEOUT: Duration = Duration::from_millis(3 * HEARTBEAT_MS);
const PROCEED: HookReply = HookReply::Proceed { context: None };

/// A hook that its harness is waiting on.
pub struct PendingHook<'a> {
    /// The hook with nothing trimmed, so that gates see all of it.
    pub hook: &'a Hook,
    /// Whether a tool runs unless this hook refuses it.
    pub is_before_tool: bool,
    /// When the shim started.
    pub started: Instant,
    /// The pid of the shim's parent when the shim started.
    pub parent: u32,
}

impl PendingHook<'_> {
    /// Sends the hook to the sidecar, and blocks until there is a decision.
    pub fn decide(&self) -> HookReply {
        let mut cache = LeashCache::new(self.hook, self.is_before_tool);
        let mut hook = self.hook.clone();
        if self.is_before_tool
            && let Event::ToolStart { call } | Event::Ask { call, .. } = &mut hook.event
        {
            call.gate.clone_from(&cache.current().matched_gate);
        }
        trim::to_fit(&mut hook);
        let mut connection = Connection::new(hook);
        // A payload that was slow to come must not use up all of the sidecar's time.
        let mut deadline = (self.started + REPLY_TIMEOUT).max(Instant::now() + HEARTBEAT);
        loop {
            let reply = connection.receive(deadline);
            // Tests make a debug build panic here with `MUXHIVE_PANIC_AT=reply`.
            panic_point("reply");
            match reply {
                Some(HookReply::Hold | HookReply::Heartbeat) => {
                    cache.expire();
                    deadline = Instant::now() + HEARTBEAT_TIMEOUT;
                }
                // A gate binds even if it was set during a hold, or the sidecar cannot identify the agent.
                Some(proceed @ HookReply::Proceed { .. }) if self.is_before_tool => {
                    return gate_refusal(cache.current()).unwrap_or(proceed);
                }
                Some(decision) => return decision,
                None => {
                    if let Some(decision) = self.decide_by_leash(&mut cache) {
                        return decision;
                    }
                    connection.sleep_if_disconnected(HEARTBEAT);
                    deadline = Instant::now() + HEARTBEAT;
                }
            }
            if self.must_give_up() {
                let reason = "The operator has paused this agent, and the tool did not run. Stop and wait.";
                return if self.is_before_tool { HookReply::Deny { reason: reason.into() } } else { PROCEED };
            }
        }
    }

    /// Returns the decision when the sidecar gives none, or `None` to keep holding.
    fn decide_by_leash(&self, cache: &mut LeashCache) -> Option<HookReply> {
        let event = &self.hook.event;
        if !self.is_before_tool && !matches!(event, Event::ToolEnd { .. } | Event::Thinking) {
            return Some(PROCEED);
        }
        let leash = cache.current();
        if let (Event::Thinking, Some(restraint)) = (event, &leash.restraint) {
            let is_held = hold_or_interrupt(self.hook, restraint);
            if is_held {
                return None;
            }
        }
        match leash.restraint.clone() {
            Some(Restraint::Halt { reason }) => Some(HookReply::Halt { reason }),
            _ if !self.is_before_tool => Some(PROCEED),
            Some(Restraint::Deny { reason }) => Some(HookReply::Deny { reason }),
            Some(Restraint::Pause) => None,
            None => Some(gate_refusal(leash).unwrap_or(PROCEED)),
        }
    }

    /// Whether the harness has exited, or is about to time the hook out and run the tool.
    fn must_give_up(&self) -> bool {
        // The wall clock also counts the time that the machine slept, as a harness's timer may.
        let by_wall_clock = Duration::from_millis(os::now().saturating_sub(self.hook.at));
        parent_id() != self.parent
            || self.started.elapsed().max(by_wall_clock)
                >= hold_limit(&self.hook.harness, std::env::var(HOLD_VARIABLE).ok())
    }
}

/// Stops a restrained agent's model request, which no reply to the hook can do. It interrupts the turn if
/// that is due, and returns whether the request is still to be held.
///
/// A model that has left an interactive command running could type into its terminal with no tool hook
/// firing. So its request is held, and its turn is ended before the hook times out.
/// A halt ends the turn at once.
fn hold_or_interrupt(hook: &Hook, restraint: &Restraint) -> bool {
    let Some(harness) = harness::find(&hook.harness) else { return false };
    let Some(session) = &hook.session else { return false };
    let Some(shim) = os::process(std::process::id()) else { return false };
    let held_ms = os::now().saturating_sub(hook.at);
    if harness.takes_halt(hook) || held_ms >= REQUEST_GIVE_UP_MS {
        return false;
    }
    let has_terminal = harness.has_open_terminal(shim.key.pid, session);
    let ends_turn = matches!(restraint, Restraint::Halt { .. }) || has_terminal && held_ms >= REQUEST_HOLD_MS;
    let thread = hook.subagent.as_ref().unwrap_or(session);
    let Some(turn) = hook.turn.as_ref().filter(|_| ends_turn) else { return has_terminal };
    // The shim has the harness's environment, which says where its API is.
    let interrupted = harness.interrupt(shim.key, thread, turn);
    // The harness ends the held hook together with the turn.
    has_terminal || interrupted.is_ok()
}

fn gate_refusal(leash: &Leash) -> Option<HookReply> {
    Some(HookReply::Deny { reason: muxhive_protocol::gated_reason(leash.matched_gate.as_deref()?) })
}

/// Returns how long a hook may be held: well within its timeout. `lowered` is the hook's [`HOLD_VARIABLE`].
pub fn hold_limit(id: &str, lowered: Option<String>) -> Duration {
    let lowered = lowered.and_then(|seconds| seconds.parse().ok());
    let install = harness::find(id).and_then(|harness| harness.install());
    Duration::from_secs(lowered.unwrap_or(u64::MAX)).min(install.map_or(LONGEST_HOLD, Install::hold_limit))
}
