//! `muxhive hook HARNESS`: one payload in, one frame to the sidecar, one reply out.

mod input;
mod leash;
mod line;

use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::parent_id;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use muxhive_protocol::{Event, Frame, HEARTBEAT_MS, Hook, HookReply, Request, Restraint};
use serde_json::{Value, json};

use self::leash::Leash;
use self::line::Line;
use crate::harness::{self, Harness};
use crate::install::{HOLD_TIMEOUT_SECS, STATUS_LINE};
use crate::{os, paths, place, tool, trim};

/// How long after the shim's start the sidecar has to answer.
const ANSWER: Duration = Duration::from_millis(700);
/// How long a hold lasts with no heartbeat.
const SILENCE: Duration = Duration::from_millis(3 * HEARTBEAT_MS);
const BEAT: Duration = Duration::from_millis(HEARTBEAT_MS);
const PROCEED: HookReply = HookReply::Proceed { context: None };

/// Always succeeds, and never writes to stderr: harnesses show either to the person or to the model.
pub fn run(id: &str) -> ExitCode {
    std::panic::set_hook(Box::new(|_| {}));
    if let Ok(Some(output)) =
        std::panic::catch_unwind(|| if id == STATUS_LINE { relay() } else { answer(id) })
    {
        // This fails only if the harness has stopped listening, and then nobody is left to tell.
        _ = writeln!(std::io::stdout(), "{output}");
    }
    ExitCode::SUCCESS
}

/// Claude Code's status line: tells the sidecar, and passes the payload on to the person's own command.
fn relay() -> Option<Value> {
    let (at, payload) = (os::now(), input::read(|| false).ok()?);
    if let Some(hook) = harness::translate("claude", &payload, at).filter(|_| run_dir_is_private()) {
        let frame = Frame::new(Request::Hook { hook: Box::new(hook) }, place::from_environment());
        Line::new(serde_json::to_string(&frame).ok()? + "\n").receive(Instant::now() + BEAT);
    }
    Some(payload)
}

fn answer(id: &str) -> Option<Value> {
    let (started, at, parent) = (Instant::now(), os::now(), parent_id());
    // Read first in any case: a harness may take a broken pipe for a failed hook.
    let payload =
        input::read(|| run_dir_is_private() && !Leash::read(&Hook::new(id, "", 0, Event::Other)).is_slack());
    let harness = harness::find(id)?;
    if !run_dir_is_private() {
        return None;
    }
    let mut hook = match payload {
        Ok(payload) => harness.translate(&payload, at)?,
        Err(bytes) => return refuse_unreadable(id, harness, &bytes),
    };
    let before_tool = hook.name == harness.before_tool();
    if before_tool {
        let gate = Leash::read(&hook).gate(&hook);
        if let Event::ToolStart { call } | Event::Ask { call, .. } = &mut hook.event {
            call.gate = gate;
        }
    }
    let decision = Wait { hook: &hook, before_tool, started, parent }.decide()?;
    harness.reply(&hook, &decision)
}

/// Anyone can make a folder in /tmp, and whoever owns this one hears every prompt and grants every permission.
fn run_dir_is_private() -> bool {
    std::fs::symlink_metadata(paths::run_dir()).is_ok_and(|dir| {
        dir.is_dir() && dir.uid() == nix::unistd::getuid().as_raw() && dir.mode() & 0o777 == 0o700
    })
}

/// A call that cannot be read cannot be checked, so an agent on a leash does not get to make it.
fn refuse_unreadable(id: &str, harness: &dyn Harness, bytes: &[u8]) -> Option<Value> {
    let name = harness.before_tool();
    let head = String::from_utf8_lossy(&bytes[..bytes.len().min(8192)]);
    if !head.contains(&json!(name).to_string()) {
        return None;
    }
    let hook = Hook::new(id, name, 0, Event::ToolStart { call: tool::call(harness, "", &Value::Null, None) });
    if Leash::read(&hook).is_slack() {
        return None;
    }
    let reason = "muxhive could not read this call to check it against the operator's limits.".to_owned();
    harness.reply(&hook, &HookReply::Deny { reason })
}

struct Wait<'a> {
    /// Whole, so that gates see all of it.
    hook: &'a Hook,
    before_tool: bool,
    started: Instant,
    parent: u32,
}

impl Wait<'_> {
    fn decide(&self) -> Option<HookReply> {
        let mut hook = self.hook.clone();
        trim::to_fit(&mut hook);
        let frame = Frame::new(Request::Hook { hook: Box::new(hook) }, place::from_environment());
        let mut line = Line::new(serde_json::to_string(&frame).ok()? + "\n");
        let limit = hold_limit();
        // A payload that was slow to come must not use up all of the sidecar's time.
        let mut deadline = (self.started + ANSWER).max(Instant::now() + BEAT);
        loop {
            match line.receive(deadline) {
                Some(HookReply::Hold | HookReply::Heartbeat) => deadline = Instant::now() + SILENCE,
                Some(proceed @ HookReply::Proceed { .. }) => return Some(self.unless_gated(proceed)),
                Some(decision) => return Some(decision),
                None => match self.by_the_leash() {
                    Some(decision) => return Some(decision),
                    None => {
                        line.pace(BEAT);
                        deadline = Instant::now() + BEAT;
                    }
                },
            }
            let orphaned = parent_id() != self.parent;
            // The wall clock also counts the time that the machine slept, as a harness's timer may.
            let held =
                self.started.elapsed().max(Duration::from_millis(os::now().saturating_sub(self.hook.at)));
            if orphaned || held >= limit {
                let reason = "The operator has paused this agent, and the tool did not run. Stop and wait.";
                return Some(if self.before_tool {
                    HookReply::Deny { reason: reason.into() }
                } else {
                    PROCEED
                });
            }
        }
    }

    /// The decision when the sidecar gives none. None means keep holding.
    fn by_the_leash(&self) -> Option<HookReply> {
        if !self.before_tool && !matches!(self.hook.event, Event::ToolEnd { .. } | Event::Thinking) {
            return Some(PROCEED);
        }
        let leash = Leash::read(self.hook);
        match leash.restraint.clone() {
            Some(Restraint::Halt { reason }) => Some(HookReply::Halt { reason }),
            _ if !self.before_tool => Some(PROCEED),
            Some(Restraint::Deny { reason }) => Some(HookReply::Deny { reason }),
            Some(Restraint::Pause) => None,
            None => Some(leash.gate(self.hook).map_or(PROCEED, |gate| gated(&gate))),
        }
    }

    /// A gate binds even where the sidecar cannot tell whose hook this is, or was set during a hold.
    fn unless_gated(&self, proceed: HookReply) -> HookReply {
        let gate = self.before_tool.then(|| Leash::read(self.hook).gate(self.hook)).flatten();
        gate.map_or(proceed, |gate| gated(&gate))
    }
}

fn gated(gate: &str) -> HookReply {
    HookReply::Deny { reason: muxhive_protocol::gated(gate) }
}

/// Ends well before the harness's own timeout. `MUXHIVE_HOLD_SECS` can only lower it.
fn hold_limit() -> Duration {
    let lowered = std::env::var("MUXHIVE_HOLD_SECS").ok().and_then(|seconds| seconds.parse().ok());
    Duration::from_secs(lowered.unwrap_or(u64::MAX).min(HOLD_TIMEOUT_SECS - 600))
}
