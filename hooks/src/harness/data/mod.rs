//! A harness's `[hooks]` table, and its interpreter. `docs/harness-files.md` is the manual of the format.

mod calls;
mod check;
mod condition;
mod events;
mod lazy;
mod replies;
mod rule;
mod template;
#[cfg(test)]
mod tests;
mod transcript;

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use self::condition::Condition;
use self::lazy::Lazy;
use self::replies::Reply;
pub use self::replies::{Decision, Output};
use self::rule::Rule;
use self::template::Template;
use self::transcript::Transcript;
use super::built_in::BuiltIn;
use crate::install::Install;
use crate::list::List;

/// The key under which a payload is given the word that follows the harness's id on the hook's command line.
pub(crate) const WORD: &str = "$1";

/// What one agent CLI's hooks say, and how they are answered.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Data {
    /// The harness's name for the hook that comes before a tool.
    pub before_tool: Option<String>,
    /// Whether the harness can wait to retry a failed request with no sign of that in its hooks or its pane.
    pub hides_retries: bool,
    /// Whether the harness starts a call without waiting for the hooks of the calls that the model made with it.
    pub starts_calls_alone: bool,
    /// The warning for a person who pauses an agent of this harness.
    pub pause_caveat: Option<String>,
    /// The warning for a person who gates an agent of this harness.
    pub gate_caveat: Option<String>,
    /// The tool whose call lasts as long as a subagent, in a harness that has no events for subagents.
    pub subagent_tool: Option<String>,
    /// An argument that marks a process which runs the hooks of many agents.
    pub(crate) daemon_argument: Option<String>,
    /// The built-in harness that this one's data starts from.
    pub(crate) like: Option<String>,
    pub(crate) code: Option<Module>,
    pub(crate) install: Option<Install>,
    /// The other CLIs that run this one's hooks, each with what gives its payloads away.
    callers: BTreeMap<String, Condition>,
    /// What marks a payload in which the CLI has cut a call's arguments short.
    cut_short: Option<Condition>,
    mcp_separator: Option<String>,
    fields: Rule,
    events: BTreeMap<String, Lazy<List<Box<Rule>>>>,
    /// muxhive's name for each tool, with the harness's own names for it.
    tools: BTreeMap<String, List<String>>,
    /// The harness's name for a tool, with where it has each of muxhive's arguments.
    arguments: BTreeMap<String, BTreeMap<String, Template>>,
    replies: BTreeMap<Decision, Lazy<List<Reply>>>,
    transcript: Option<Box<Transcript>>,
}

/// The Rust that a harness uses beside its data.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Module {
    Claude,
    Codex,
    Gemini,
    OpenCode,
}

impl Data {
    /// Returns a built-in harness's data, if it has hooks.
    pub(crate) fn built_in(built_in: &BuiltIn) -> Option<Self> {
        let mut data: Self = serde_json::from_str(built_in.hooks?).ok()?;
        for &(name, json) in built_in.events {
            data.events.insert(name.to_owned(), Lazy::embedded(json));
        }
        for &(name, json) in built_in.replies {
            data.replies.insert(Decision::deserialize(Value::from(name)).ok()?, Lazy::embedded(json));
        }
        Some(data)
    }

    /// Returns the same data, with nothing for `setup` to install.
    pub(crate) fn without_install(self) -> Self {
        Self { install: None, ..self }
    }

    /// Whether a tool runs unless the hook with this name refuses it.
    pub fn is_before_tool(&self, name: &str) -> bool {
        self.before_tool.as_deref() == Some(name)
    }

    /// Whether a payload comes from another CLI that runs this harness's hooks.
    pub fn is_from_other_cli(&self, payload: &Value) -> bool {
        self.callers.values().any(|sign| sign.holds(payload))
    }

    /// Whether a payload has only a part of its call's arguments.
    pub fn is_cut_short(&self, payload: &Value) -> bool {
        self.cut_short.as_ref().is_some_and(|sign| sign.holds(payload))
    }
}
