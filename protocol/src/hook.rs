//! The messages between the hook shim and the sidecar, in the same terms for every harness.

use serde::{Deserialize, Serialize};

use crate::{Dialog, Millis, Station, TodoChange, words};

/// One hook call, translated from its harness's payload.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Hook {
    /// The id of the harness that ran the hook, such as `claude`.
    pub harness: String,
    /// When the shim started, since hooks can arrive out of order.
    pub at: Millis,
    /// The harness's own name for the event, shown as evidence.
    pub name: String,
    /// The id of the top-level session, also on a subagent's events.
    pub session: Option<String>,
    /// The id of the subagent, if the event is a subagent's.
    pub subagent: Option<String>,
    /// The harness's id for the running turn.
    pub turn: Option<String>,
    /// The path of the file in which the harness keeps the conversation.
    pub transcript: Option<String>,
    /// The agent's working folder.
    pub cwd: Option<String>,
    /// The tokens that one model request used, if the payload has it.
    pub usage: Option<Usage>,
    /// The model's context size in tokens, if the payload has it.
    pub context_size: Option<u64>,
    /// What the session has cost so far, in US dollars, if the payload has it.
    pub session_cost: Option<f64>,
    /// How many prompts the CLI has scheduled for itself, if the payload says.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timers: Option<u32>,
    /// How full the windows of the agent's plan are, if the payload has it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub windows: Vec<crate::UsageWindow>,
    /// What a tool has done to the agent's own to-do list, if anything.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub todo: Option<TodoChange>,
    /// The event that the hook reports.
    pub event: Event,
}

impl Hook {
    /// Makes a hook that says nothing of its session or its usage.
    pub fn new(harness: &str, name: &str, at: Millis, event: Event) -> Self {
        Self { harness: harness.to_owned(), at, name: name.to_owned(), event, ..Self::default() }
    }
}

/// What a hook says has happened in an agent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[allow(missing_docs, reason = "the doc of a variant explains its fields")]
pub enum Event {
    /// A conversation has started, or started over.
    SessionStart { cause: StartCause },
    /// The conversation has ended.
    SessionEnd,
    /// A prompt was submitted. `system` marks one that the harness wrote itself.
    Prompt { text: String, system: bool },
    /// A model request began.
    Thinking,
    /// A model request failed. Unless a turn's end follows, the harness may try again.
    Retrying {
        #[serde(rename = "fault")]
        cause: FailureCause,
        detail: String,
    },
    /// A tool is about to run. A pause or a gate takes effect at this event.
    ToolStart { call: Call },
    /// A tool has finished, or has `failed`.
    ToolEnd { call: Call, failed: bool },
    /// A permission prompt opens, or with `question` a question to the person.
    Ask { call: Call, question: bool },
    /// The permission prompt or question with this `id` was answered, or `refused`.
    Answered { id: Option<String>, refused: bool },
    /// The harness has begun to compact the context.
    CompactStart,
    /// The context has been compacted. After a `manual` compaction no turn goes on.
    CompactEnd { manual: bool },
    /// A subagent has started.
    SubagentStart,
    /// A subagent has finished.
    SubagentEnd,
    /// The turn has ended. The counts are of work that outlives it, if the harness reports them.
    TurnEnd { answer: Option<String>, subagents: Option<u32>, background: Option<u32> },
    /// The turn has ended with an error.
    TurnFailed {
        #[serde(rename = "fault")]
        cause: FailureCause,
        detail: String,
    },
    /// The turn was interrupted.
    Interrupted,
    /// The event proves that hooks arrive, and says nothing about the light.
    #[default]
    #[serde(other)]
    Other,
}

words! {
    /// Why a session starts.
    StartCause {
        /// The agent CLI has started a new conversation.
        Startup,
        /// An earlier conversation has been resumed.
        Resume,
        /// The person has cleared the conversation.
        Clear,
        /// The conversation has been compacted, and goes on.
        Compact,
        /// A newer peer names a cause that this version lacks.
        Unknown,
    } else Unknown
}

words! {
    /// Why a turn or a request to the model failed.
    FailureCause {
        /// A usage limit was reached. The queue is held, since later turns fail too.
        Limit,
        /// The login has failed. The queue is held, since later turns fail too.
        Login,
        /// The turn failed for any other reason.
        Other,
    } else Other
}

/// A tool call.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Call {
    /// The harness's id for the call or the request, where it has one.
    pub id: Option<String>,
    /// The tool's name, in one spelling for every harness: `Bash`, `Read`, `Write`, `Edit`, `WebFetch`…
    pub tool: String,
    /// Where the office view draws an agent that runs this tool.
    pub station: Station,
    /// The call's command, path or URL.
    pub summary: String,
    /// The call's edit or its other arguments, for a person to judge.
    pub detail: Option<String>,
    /// Whether `summary`, `detail` or `dialog` was cut to fit the size limit of a line on the socket.
    pub trimmed: bool,
    /// A hash of the call's whole input, if the event has the input. Equal calls have equal digests.
    pub digest: Option<String>,
    /// The gate in the leash file that the whole call matched.
    pub gate: Option<String>,
    /// What the call's dialog shows and offers, if the call asks something of the person.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dialog: Option<Box<Dialog>>,
}

/// The tokens that one request to a model used.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    /// The id of the request, by which repeated reports of it are counted once.
    pub request: Option<String>,
    /// The name of the model, by which its price is looked up.
    pub model: Option<String>,
    /// The input tokens that were not read from a cache.
    pub input: u64,
    /// The part of `input` that was written to a cache at a higher price, as Anthropic's is.
    #[serde(default)]
    pub cache_write: u64,
    /// The part of `cache_write` that is kept for an hour, at a higher price still.
    #[serde(default)]
    pub cache_write_1h: u64,
    /// The input tokens that were read from a cache.
    pub cache_read: u64,
    /// The tokens that the model wrote.
    pub output: u64,
    /// The request's cost in US dollars, if the harness reports it.
    pub cost: Option<f64>,
}

/// The sidecar's answer to a hook: a decision at once, or `hold`, heartbeats and then a decision.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "reply", rename_all = "snake_case")]
#[allow(missing_docs, reason = "the doc of a variant explains its fields")]
pub enum HookReply {
    /// The shim is to wait for a decision.
    Hold,
    /// The sidecar is alive, and still holds the hook.
    Heartbeat,
    /// The agent goes on as if muxhive were not there; `context` is added to the model's next request.
    Proceed { context: Option<String> },
    /// The agent goes on with `context`, and `notice` is shown in its pane. Only a prompt gets this reply.
    Notify { notice: String, context: Option<String> },
    /// The permission that was asked for is granted, or the plan is approved.
    Allow,
    /// The request is granted, and with it what its dialog offers as `always`.
    AllowAlways,
    /// The questions are answered. For each, `answers` has the labels that were chosen, or the person's own words.
    Answer { answers: Vec<Vec<String>> },
    /// The tool or permission is refused; the turn goes on, and the model is given the `reason`.
    Deny { reason: String },
    /// The tool or prompt is refused with this `reason`, and the turn is ended.
    Halt { reason: String },
}

/// The sidecar sends a heartbeat this often while it holds a hook.
pub const HEARTBEAT_MS: Millis = 250;

/// The leash file: what the shim enforces by itself when the sidecar does not answer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LeashFile {
    /// The gates on every agent, such as `Bash(git push*)`.
    pub gates: Vec<String>,
    /// The agents that are paused, halted or gated.
    pub agents: Vec<Leashed>,
}

/// One restrained agent. A hook belongs to it if the session matches, or the shim descends from its process.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Leashed {
    /// The agent's process.
    pub process: ProcessKey,
    /// The harness's own id for the agent's conversation.
    pub session: Option<String>,
    /// The agent's pause or halt.
    pub restraint: Option<Restraint>,
    /// The agent's own gates.
    #[serde(default)]
    pub gates: Vec<String>,
}

/// How a paused or halted agent is kept from running tools.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[allow(missing_docs, reason = "the doc of a variant explains its fields")]
pub enum Restraint {
    /// Every tool is refused, and the model is given the `reason`. The turn goes on.
    Deny { reason: String },
    /// Every tool is refused, the model is given the `reason`, and the turn is ended.
    Halt { reason: String },
    /// Every tool is held. A restraint from a newer version is read as a pause.
    #[serde(other)]
    Pause,
}

/// The identity of a process: pids are reused, but not with the same start time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ProcessKey {
    /// The operating system's id for the process.
    pub pid: u32,
    /// When the process started, in the operating system's own unit.
    pub started: u64,
}
