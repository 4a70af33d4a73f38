//! What the hook shim tells the sidecar, and what it is told. The same for every harness.

use serde::{Deserialize, Serialize};

use crate::{Millis, Station, words};

/// One hook call, translated.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hook {
    pub harness: String,
    /// When the shim started; frames can arrive out of order.
    pub at: Millis,
    /// The harness's own name for the event, shown as evidence.
    pub name: String,
    /// The top-level session, also on a subagent's events.
    pub session: Option<String>,
    /// Set on a subagent's events.
    pub subagent: Option<String>,
    /// The harness's id for the running turn.
    pub turn: Option<String>,
    pub transcript: Option<String>,
    pub cwd: Option<String>,
    /// Tokens that one model request used, where the event says.
    pub usage: Option<Usage>,
    /// The model's context size in tokens, where the event says.
    pub context_size: Option<u64>,
    /// What the session has cost so far, in US dollars, where the event says.
    pub session_cost: Option<f64>,
    pub event: Event,
}

impl Hook {
    /// One that says nothing of its session or its usage.
    pub fn new(harness: &str, name: &str, at: Millis, event: Event) -> Self {
        Self {
            harness: harness.to_owned(),
            at,
            name: name.to_owned(),
            session: None,
            subagent: None,
            turn: None,
            transcript: None,
            cwd: None,
            usage: None,
            context_size: None,
            session_cost: None,
            event,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Event {
    SessionStart {
        cause: StartCause,
    },
    SessionEnd,
    /// A prompt was submitted. `system` marks one that the harness wrote itself.
    Prompt {
        text: String,
        system: bool,
    },
    /// A model request began.
    Thinking,
    /// A model request failed. Unless a turn's end follows, the harness may try again.
    Retrying {
        fault: Fault,
        detail: String,
    },
    /// Before a tool runs: the boundary at which a pause or a gate counts.
    ToolStart {
        call: Call,
    },
    ToolEnd {
        call: Call,
        failed: bool,
    },
    /// A permission prompt or a question opens.
    Ask {
        call: Call,
        question: bool,
    },
    /// The harness says that one was answered.
    Answered {
        id: Option<String>,
        refused: bool,
    },
    CompactStart,
    /// `manual` means that no turn goes on after it.
    CompactEnd {
        manual: bool,
    },
    SubagentStart,
    SubagentEnd,
    /// The counts are of work that outlives the turn, where the harness lists it.
    TurnEnd {
        answer: Option<String>,
        subagents: Option<u32>,
        background: Option<u32>,
    },
    TurnFailed {
        fault: Fault,
        detail: String,
    },
    Interrupted,
    /// Proves that hooks arrive, and says nothing about the light.
    #[serde(other)]
    Other,
}

words! {
    /// Why a session starts.
    StartCause { Startup = "startup", Resume = "resume", Clear = "clear", Compact = "compact" }
}

words! {
    /// Why a turn failed. The first two would fail the next turn as well, so they hold the queue.
    Fault { Limit = "limit", Login = "login", Other = "other" }
}

/// A tool call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    /// The harness's id for the call or the request, where it has one.
    pub id: Option<String>,
    /// One spelling for every harness: `Bash`, `Read`, `Write`, `Edit`, `WebFetch`…
    pub tool: String,
    pub station: Station,
    /// The command, path or URL.
    pub summary: String,
    /// The edit or the other arguments, for a person to judge.
    pub detail: Option<String>,
    /// `summary` or `detail` was cut to fit the frame.
    pub trimmed: bool,
    /// Of the whole input; equal for equal calls. None when the event has no input.
    pub digest: Option<String>,
    /// The gate in the leash file that the whole call matched.
    pub gate: Option<String>,
}

/// Tokens of one model request.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    /// The same for repeated reports of one request.
    pub request: Option<String>,
    pub model: Option<String>,
    /// Input that was not read from a cache.
    pub input: u64,
    /// The part of `input` that was written to a cache at a higher price, as Anthropic's is.
    #[serde(default)]
    pub cache_write: u64,
    /// The part of `cache_write` that is kept for an hour, at a higher price still.
    #[serde(default)]
    pub cache_write_1h: u64,
    pub cache_read: u64,
    pub output: u64,
    /// In US dollars, where the harness says.
    pub cost: Option<f64>,
}

/// The sidecar's answer to a hook: a decision at once, or `hold`, heartbeats and then a decision.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "reply", rename_all = "snake_case")]
pub enum HookReply {
    Hold,
    Heartbeat,
    /// Go on as if muxhive were not there; `context` is added to the model's next request.
    Proceed {
        context: Option<String>,
    },
    /// Go on as for `Proceed`, and show `notice` to the person in the pane. Only a prompt gets this reply.
    Notify {
        notice: String,
        context: Option<String>,
    },
    /// Grant the permission that was asked for.
    Allow,
    /// Refuse this tool or permission; the turn goes on, and the model is told why.
    Deny {
        reason: String,
    },
    /// Refuse it, and end the turn.
    Halt {
        reason: String,
    },
}

/// The sidecar sends a heartbeat this often while it holds a hook.
pub const HEARTBEAT_MS: Millis = 250;

/// The leash file: what the shim enforces by itself when the sidecar does not answer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LeashFile {
    /// Gates on every agent, such as `Bash(git push*)`.
    #[serde(default)]
    pub gates: Vec<String>,
    #[serde(default)]
    pub agents: Vec<Leashed>,
}

/// One restrained agent. A hook is its own if the session matches, or if the shim descends from the process.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Leashed {
    pub process: ProcessKey,
    pub session: Option<String>,
    pub restraint: Option<Restraint>,
    #[serde(default)]
    pub gates: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Restraint {
    /// Hold every tool.
    Pause,
    /// Refuse every tool.
    Deny {
        reason: String,
    },
    Halt {
        reason: String,
    },
}

/// A process for all time: pids are reused, but not with the same start time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ProcessKey {
    pub pid: u32,
    /// In the operating system's own unit.
    pub started: u64,
}
