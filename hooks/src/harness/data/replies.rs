//! Turns the sidecar's decision into what a harness expects from its hook.

use muxhive_protocol::{Hook, HookReply};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Data;
use super::rule::Kind;
use super::template::Template;
use crate::list::List;

/// What a hook prints, and how it exits. The default lets the agent go on.
#[derive(Debug, Default, PartialEq)]
pub struct Output {
    /// What is printed on stdout as JSON.
    pub json: Option<Value>,
    /// What is printed on stdout as it is.
    pub stdout: Option<String>,
    /// What is printed on stderr.
    pub stderr: Option<String>,
    /// The exit code.
    pub exit: u8,
}

impl From<Value> for Output {
    fn from(json: Value) -> Self {
        Self { json: Some(json), ..Self::default() }
    }
}

/// A key of `[hooks.replies]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    /// The agent just goes on.
    Proceed,
    /// A text is added to the model's next request.
    Context,
    /// A line is shown to the person.
    Notice,
    /// A permission is granted, or a plan approved.
    Allow,
    /// A permission is granted, and so are further ones like it.
    AllowAlways,
    /// Questions are answered.
    Answer,
    /// A tool or a permission is refused.
    Deny,
    /// The turn is ended.
    Halt,
}

impl Decision {
    /// Returns the placeholder for what the decision carries.
    fn placeholder(self) -> Option<&'static str> {
        match self {
            Self::Proceed | Self::Allow | Self::AllowAlways => None,
            Self::Context => Some("context"),
            Self::Notice => Some("notice"),
            Self::Answer => Some("answers"),
            Self::Deny | Self::Halt => Some("reason"),
        }
    }
}

/// One reply of `[hooks.replies]`.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table such as { on = \"EVENT\", json = { … } }")]
pub struct Reply {
    pub on: List<String>,
    is: List<Kind>,
    json: Option<Value>,
    stdout: Option<Template>,
    stderr: Option<Template>,
    exit: u8,
}

impl Reply {
    pub fn fits(&self, name: &str, kind: Kind) -> bool {
        (self.on.is_empty() || self.on.iter().any(|on| on == name))
            && (self.is.is_empty() || self.is.contains(&kind))
    }

    /// Whether the reply differs from that of a hook that lets the agent go on.
    pub fn has_output(&self) -> bool {
        self.json.is_some() || self.stdout.is_some() || self.exit != 0
    }

    /// Returns what is wrong with the reply as one for `decision`.
    pub fn check(&self, decision: Decision) -> Result<(), String> {
        if (self.exit != 0 || self.stderr.is_some()) && !matches!(decision, Decision::Deny | Decision::Halt) {
            return Err("only `deny` and `halt` may have `exit` or `stderr`".into());
        }
        if self.json.is_some() && self.stdout.is_some() {
            return Err("a reply has `json` or `stdout`, not both".into());
        }
        let known = Vec::from_iter(["name", "payload"].into_iter().chain(decision.placeholder()));
        let in_json = self.json.as_ref().map(templates).transpose()?.unwrap_or_default();
        let mut paths = in_json.iter().chain(&self.stdout).chain(&self.stderr).flat_map(Template::paths);
        match paths
            .find(|path| !path.starts_with('$') && !known.contains(&path.split('.').next().unwrap_or(path)))
        {
            Some(path) => Err(format!("{{{path}}} stands for nothing here; there are: {}", known.join(", "))),
            None => Ok(()),
        }
    }

    fn fill(&self, values: &Value) -> Output {
        Output {
            json: self.json.as_ref().map(|json| fill(json, values)),
            stdout: self.stdout.as_ref().and_then(|text| text.text(values)),
            stderr: self.stderr.as_ref().and_then(|text| text.text(values)),
            exit: self.exit,
        }
    }
}

impl Data {
    fn reply_for(&self, decision: Decision, hook: &Hook) -> Option<&Reply> {
        self.replies.get(&decision)?.iter().find(|reply| reply.fits(&hook.name, Kind::of(&hook.event)))
    }

    /// Whether the harness has a way to be told this decision at this hook.
    pub fn has_reply(&self, decision: Decision, hook: &Hook) -> bool {
        self.reply_for(decision, hook).is_some()
    }

    /// Returns the output for a decision on the hook that `payload` was translated into.
    pub(crate) fn reply(&self, payload: &Value, hook: &Hook, decision: &HookReply) -> Output {
        let output = |decision: Decision, carried: Value| {
            let reply = self.reply_for(decision, hook)?;
            let mut values = json!({"name": hook.name, "payload": payload});
            values[decision.placeholder().unwrap_or_default()] = carried;
            Some(reply.fill(&values))
        };
        let with_context = |context: &Option<String>| output(Decision::Context, json!(context.as_ref()?));
        let given = match decision {
            HookReply::Hold | HookReply::Heartbeat => None,
            HookReply::Proceed { context } => with_context(context),
            HookReply::Notify { notice, context } => {
                match (with_context(context), output(Decision::Notice, json!(notice))) {
                    (Some(Output { json: Some(mut both), .. }), Some(Output { json: Some(notice), .. })) => {
                        merge(&mut both, notice);
                        Some(both.into())
                    }
                    // The sidecar counts the context as delivered, so that outranks the notice.
                    (context, notice) => context.or(notice),
                }
            }
            HookReply::Allow => output(Decision::Allow, Value::Null),
            HookReply::AllowAlways => output(Decision::AllowAlways, Value::Null),
            HookReply::Answer { answers } => output(Decision::Answer, json!(answers)),
            HookReply::Deny { reason } => output(Decision::Deny, json!(reason)),
            HookReply::Halt { reason } => {
                output(Decision::Halt, json!(reason)).or_else(|| output(Decision::Deny, json!(reason)))
            }
        };
        given.or_else(|| output(Decision::Proceed, Value::Null)).unwrap_or_default()
    }
}

/// Returns each text in a reply's JSON as a template.
fn templates(json: &Value) -> Result<Vec<Template>, String> {
    let inside: Vec<&Value> = match json {
        Value::String(text) => return Ok(vec![text.clone().try_into()?]),
        Value::Array(items) => items.iter().collect(),
        Value::Object(fields) => fields.values().collect(),
        _ => Vec::new(),
    };
    let nested = inside.into_iter().map(templates).collect::<Result<Vec<_>, _>>()?;
    Ok(nested.into_iter().flatten().collect())
}

fn fill(json: &Value, values: &Value) -> Value {
    match json {
        Value::String(text) => {
            Template::try_from(text.clone()).unwrap_or_default().value(values).into_owned()
        }
        Value::Array(items) => items.iter().map(|item| fill(item, values)).collect(),
        Value::Object(fields) => {
            let filled = fields.iter().map(|(key, value)| (key.clone(), fill(value, values)));
            filled.filter(|(_, value)| !value.is_null()).collect()
        }
        other => other.clone(),
    }
}

fn merge(base: &mut Value, other: Value) {
    match (base, other) {
        (Value::Object(base), Value::Object(other)) => {
            other.into_iter().for_each(|(key, value)| merge(base.entry(key).or_insert(Value::Null), value));
        }
        (base, other) => *base = other,
    }
}
