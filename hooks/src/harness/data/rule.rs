//! The format of a rule, which says what an event is and where its fields are.

use muxhive_protocol::{Event, Usage};
use serde::Deserialize;
use serde_json::Value;

use super::condition::{Condition, Count};
use super::template::Template;
use crate::payload::Lenient;

/// One rule of `[hooks.events]`, or `[hooks.fields]`, which gives the fields that a rule leaves out.
/// `docs/harness-files.md` explains each field.
#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table such as { is = \"prompt\", text = \"{prompt}\" }")]
pub struct Rule {
    pub when: Option<Condition>,
    pub is: Option<Kind>,
    pub name: Option<Template>,

    pub session: Option<Template>,
    pub subagent: Option<Template>,
    pub turn: Option<Template>,
    pub transcript: Option<Template>,
    pub cwd: Option<Template>,
    pub at: Option<Template>,
    pub context_size: Option<Template>,
    pub session_cost: Option<Template>,
    pub usage: Option<Box<UsageFields>>,

    pub source: Option<Template>,
    pub text: Option<Template>,
    pub system: Option<Condition>,
    pub manual: Option<Condition>,
    pub answer: Option<Template>,
    pub subagents: Option<Count>,
    pub background: Option<Count>,
    pub timers: Option<Count>,
    pub detail: Option<Template>,
    pub cause: Option<Template>,

    pub tool: Option<Template>,
    pub input: Option<Template>,
    pub output: Option<Template>,
    pub id: Option<Template>,
    pub summary: Option<Template>,
    pub mcp_server: Option<Template>,
    pub mcp_tool: Option<Template>,
    pub mcp_servers: Option<Template>,
    pub failed: Option<Condition>,

    pub question: Option<Condition>,
    pub always: Option<Template>,
    pub why_not: Option<Template>,
    pub plan_file: Option<Template>,
    pub diff: Option<Template>,
    pub refused: Option<Condition>,
}

/// What an event is to muxhive: an [`Event`] without its fields, or nothing at all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    SessionStart,
    SessionEnd,
    Prompt,
    Thinking,
    Retrying,
    ToolStart,
    ToolEnd,
    Ask,
    Answered,
    CompactStart,
    CompactEnd,
    SubagentStart,
    SubagentEnd,
    TurnEnd,
    TurnFailed,
    Interrupted,
    Other,
    Ignored,
}

impl Kind {
    pub fn of(event: &Event) -> Self {
        match event {
            Event::SessionStart { .. } => Self::SessionStart,
            Event::SessionEnd => Self::SessionEnd,
            Event::Prompt { .. } => Self::Prompt,
            Event::Thinking => Self::Thinking,
            Event::Retrying { .. } => Self::Retrying,
            Event::ToolStart { .. } => Self::ToolStart,
            Event::ToolEnd { .. } => Self::ToolEnd,
            Event::Ask { .. } => Self::Ask,
            Event::Answered { .. } => Self::Answered,
            Event::CompactStart => Self::CompactStart,
            Event::CompactEnd { .. } => Self::CompactEnd,
            Event::SubagentStart => Self::SubagentStart,
            Event::SubagentEnd => Self::SubagentEnd,
            Event::TurnEnd { .. } => Self::TurnEnd,
            Event::TurnFailed { .. } => Self::TurnFailed,
            Event::Interrupted => Self::Interrupted,
            Event::Other => Self::Other,
        }
    }
}

/// Where a payload has the tokens of one request.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct UsageFields {
    input: Template,
    #[serde(default)]
    cache_write: Template,
    #[serde(default)]
    cache_read: Template,
    #[serde(default)]
    output: Template,
    #[serde(default)]
    cost: Template,
    #[serde(default)]
    model: Template,
    #[serde(default)]
    request: Template,
}

impl UsageFields {
    /// Returns the usage in a payload, or `None` if it lacks the input tokens.
    pub fn of(&self, payload: &Value) -> Option<Usage> {
        Some(Usage {
            input: self.input.value(payload).as_u64()?,
            cache_write: self.cache_write.value(payload).count(),
            cache_write_1h: 0,
            cache_read: self.cache_read.value(payload).count(),
            output: self.output.value(payload).count(),
            cost: self.cost.value(payload).as_f64(),
            model: self.model.text(payload),
            request: self.request.text(payload),
        })
    }
}

/// The fields of one payload, as its rule and `[hooks.fields]` place them.
pub struct Fields<'a> {
    pub payload: &'a Value,
    pub rule: &'a Rule,
    pub defaults: &'a Rule,
}

impl<'a> Fields<'a> {
    pub fn get<T>(&self, field: fn(&Rule) -> &Option<T>) -> Option<&'a T> {
        field(self.rule).as_ref().or(field(self.defaults).as_ref())
    }

    pub fn value(&self, field: fn(&Rule) -> &Option<Template>) -> std::borrow::Cow<'a, Value> {
        self.get(field).map(|template| template.value(self.payload)).unwrap_or_default()
    }

    pub fn text(&self, field: fn(&Rule) -> &Option<Template>) -> Option<String> {
        self.get(field)?.text(self.payload)
    }

    pub fn holds(&self, field: fn(&Rule) -> &Option<Condition>) -> bool {
        self.get(field).is_some_and(|condition| condition.holds(self.payload))
    }

    pub fn count(&self, field: fn(&Rule) -> &Option<Count>) -> Option<u32> {
        self.get(field)?.of(self.payload)
    }
}
