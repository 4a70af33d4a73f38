//! An agent's light: its state, the evidence for it, and what is known to be missing from that evidence.

use serde::{Deserialize, Serialize};

use crate::{Millis, words};

words! {
    /// An agent's light, the most urgent first.
    #[derive(Default)]
    State {
        /// A permission prompt or a question waits for the person.
        NeedsYou,
        /// The last turn failed.
        Error,
        /// A turn has ended, and the person has not seen that yet.
        Done,
        /// A turn is running.
        Working,
        /// No source shows the state, or a newer peer names one that this version lacks.
        #[default]
        Unknown,
        /// The agent waits for a prompt.
        Idle,
        /// The agent's process has exited.
        Gone,
    } else Unknown
}

impl State {
    /// Whether no turn is running and no dialog is open.
    pub fn at_rest(self) -> bool {
        matches!(self, Self::Idle | Self::Done | Self::Error)
    }
}

words! {
    /// What a working agent is doing.
    Activity {
        /// The agent waits for its model.
        Thinking,
        /// One of the agent's tools is running.
        Tool,
        /// A request to the model failed, and is being sent again.
        Retrying,
        /// The agent's context is being compacted.
        Compacting,
        /// The agent's own turn is over, and its subagents still run.
        Waiting,
        /// A newer peer names an activity that this version lacks.
        Unknown,
    } else Unknown
}

words! {
    /// Where the office view draws an agent, which depends on the kind of its running tool.
    #[derive(Default)]
    Station {
        /// The agent runs no tool.
        #[default]
        Desk,
        /// The agent waits for the person.
        Mailbox,
        /// The agent reads, searches or edits files.
        Files,
        /// The agent runs a shell command.
        Terminal,
        /// The agent fetches from the web, or searches it.
        Web,
        /// The agent plans, or delegates work to a subagent.
        Tasks,
        /// The agent runs a tool of an MCP server.
        Mcp,
        /// The agent runs a tool of any other kind.
        Other,
    } else Other
}

words! {
    /// Where evidence comes from, the highest rank first.
    #[derive(Default)]
    Source {
        /// The evidence is whether the agent's process runs.
        Process,
        /// The evidence is a hook that the agent CLI ran.
        Hook,
        /// The evidence was stated by `muxhive report` or by the wrapper, `muxhive run`.
        Report,
        /// The evidence is the pane's title.
        Title,
        /// The evidence is the text on the pane's screen.
        #[default]
        Screen,
        /// A newer peer names a source that this version lacks.
        Unknown,
    } else Unknown
}

/// Why the light shows what it shows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    /// The source that decides the light.
    pub source: Source,
    /// What the source saw, such as the name of a hook or of a screen rule.
    pub detail: String,
    /// How old the observation is.
    pub age_ms: Millis,
}

/// What one source says about an agent, for `explain`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SourceVerdict {
    /// The source whose verdict this is.
    pub source: Source,
    /// The state that this source alone would give.
    pub state: State,
    /// What the source saw, such as the name of a hook or of a screen rule.
    pub detail: String,
    /// How old the observation is.
    pub age_ms: Millis,
    /// Whether this source decides the light.
    pub won: bool,
    /// Why this source won or lost.
    pub why: String,
}

words! {
    /// A mark on an agent whose light or queue is less reliable, because a part has failed.
    Degraded {
        /// No hook has arrived from this agent.
        NoHooks,
        /// The agent runs behind ssh or a container, and is read from its title and screen.
        ScreenOnly,
        /// The multiplexer does not give the pane's contents.
        PaneUnreadable,
        /// No rule of the profile matches the screen.
        ScreenUnrecognised,
        /// Hooks come from a shared daemon, and none is tied to this pane yet.
        Untied,
        /// The agent was started with `run --proxy`, and its requests do not go through the proxy.
        NoProxy,
        /// The agent runs in a background service or an editor's terminal, and its pane is not known to show it.
        Detached,
        /// The link to the agent's host is down, so its row is as it was last heard of.
        Stale,
        /// A newer peer names a mark that this version lacks.
        Unknown,
    } else Unknown
}

impl Degraded {
    /// Returns the words that stand for this mark on the floor.
    pub fn label(self) -> &'static str {
        match self {
            Self::NoHooks => "no hooks",
            Self::ScreenOnly => "screen only",
            Self::PaneUnreadable => "pane unreadable",
            Self::ScreenUnrecognised => "screen not recognised",
            Self::Untied => "hooks not tied",
            Self::NoProxy => "no proxy",
            Self::Detached => "detached",
            Self::Stale => "stale",
            Self::Unknown => "unknown mark",
        }
    }

    /// Returns what the person can do about this mark.
    pub fn fix(self) -> &'static str {
        match self {
            Self::NoHooks => "run `muxhive setup`, restart the agent, and accept its hooks if it asks",
            Self::ScreenOnly => "none is needed; there are no receipts and no leash",
            Self::PaneUnreadable => "see whether the multiplexer hangs",
            Self::ScreenUnrecognised => {
                "`muxhive record` saves the screen, and docs/screen-rules.md shows how to add a rule"
            }
            Self::Untied => {
                "give it a prompt; for Codex, `muxhive setup` puts the session in its title, which is certain"
            }
            Self::NoProxy => "the floor's notice says why; fix that, and restart the agent",
            Self::Stale => "`muxhive host list` says why its host is cut off",
            Self::Unknown => "the sidecar is newer than this program; upgrade muxhive",
            Self::Detached => {
                "messages wait until a pane shows it; open its session there, or run it in a pane of its own"
            }
        }
    }
}
