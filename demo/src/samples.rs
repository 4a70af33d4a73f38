//! The contents of `samples.toml`.

use muxhive_protocol::{ApprovalKind, CheckState, Outcome, Question, State, Station};
use serde::Deserialize;

/// Everything that the simulated agents say and do.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Samples {
    /// The answer to every message of the person's.
    pub reply: String,
    pub screen: ScreenParts,
    #[serde(rename = "agent")]
    pub agents: Vec<Sample>,
}

/// The lines of a simulated pane, with their colours. `{}` stands for a line's text.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ScreenParts {
    pub header: String,
    pub prompt: String,
    pub tool: String,
    pub working: String,
    pub dialog: String,
    pub footer: String,
}

/// One agent's part.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Sample {
    pub name: String,
    pub harness: String,
    pub project: String,
    pub branch: String,
    pub topic: String,
    pub role: Option<String>,
    /// The state in which the demo finds the agent.
    pub state: State,
    /// How full the agent's context is, in percent.
    pub context: u8,
    pub ports: Vec<u16>,
    pub todo: Vec<String>,
    /// The tool calls of a turn, in order.
    pub tools: Vec<(Station, String)>,
    /// What the agent asks of the person after its tool calls.
    pub asks: Option<Ask>,
    /// The files that the agent has changed in its worktree.
    #[serde(rename = "file")]
    pub files: Vec<SampleFile>,
    pub check: Option<CheckState>,
    /// The agent's turns, the oldest first. It takes the last one again and again.
    #[serde(rename = "turn")]
    pub turns: Vec<SampleTurn>,
}

/// A changed file, and its unified diff from the first `@@` on.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SampleFile {
    pub path: String,
    pub hunks: String,
}

/// A permission request, a question or a plan. The fields are those of an `Approval`.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Ask {
    pub kind: ApprovalKind,
    pub tool: String,
    pub summary: String,
    pub detail: Option<String>,
    pub diff: Option<String>,
    pub always: Option<String>,
    pub questions: Vec<Question>,
}

/// A prompt, and how the agent answers it.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SampleTurn {
    pub prompt: String,
    pub answer: String,
    pub outcome: Outcome,
}

impl Samples {
    /// Reads the samples that are built in.
    pub fn built_in() -> Self {
        toml::from_str(include_str!("../samples.toml")).expect("samples.toml is parsed by this crate's tests")
    }
}
