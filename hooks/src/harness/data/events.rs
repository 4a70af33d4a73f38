//! Translates a payload into a hook, by a harness's rules.

use muxhive_protocol::{ApprovalKind, Dialog, Event, FailureCause, Hook, Millis, StartCause};
use serde_json::Value;

use super::Data;
use super::replies::Decision;
use super::rule::{Fields, Kind, Rule};
use crate::harness::common;
use crate::{dialog, todo};

impl Data {
    /// Returns the CLI's name for a payload's event.
    pub(crate) fn event_name(&self, payload: &Value) -> Option<String> {
        self.fields.name.as_ref()?.text(payload)
    }

    /// Translates a payload into an untrimmed hook of the harness `id`, unless it is to be ignored.
    pub(crate) fn translate(&self, id: &str, payload: &Value, at: Millis) -> Option<Hook> {
        let name = self.event_name(payload)?;
        let fits = |rule: &&Rule| rule.when.as_ref().is_none_or(|when| when.holds(payload));
        let rule = self.events.get(&name).and_then(|rules| rules.iter().map(Box::as_ref).find(fits));
        let fields = Fields { payload, rule: rule.unwrap_or(&self.fields), defaults: &self.fields };
        let event = self.event(&fields)?;
        let session = fields.text(|it| &it.session);
        let mut hook = Hook {
            subagent: fields.text(|it| &it.subagent).filter(|subagent| Some(subagent) != session.as_ref()),
            session,
            turn: fields.text(|it| &it.turn),
            transcript: fields.text(|it| &it.transcript),
            cwd: fields.text(|it| &it.cwd),
            usage: fields.get(|it| &it.usage).and_then(|usage| usage.of(payload)),
            context_size: fields.value(|it| &it.context_size).as_u64().filter(|size| *size > 0),
            session_cost: fields.value(|it| &it.session_cost).as_f64(),
            timers: fields.count(|it| &it.timers),
            ..Hook::new(id, &name, fields.value(|it| &it.at).as_u64().unwrap_or(at), event)
        };
        if let Event::ToolEnd { call, failed: false } = &hook.event
            && call.tool == "Todo"
        {
            let (tool, input) = self.tool_and_input(&fields);
            hook.todo = todo::change(&tool, &input, &fields.value(|it| &it.output));
        }
        // A harness's code may have further ways to answer.
        if self.code.is_none() && matches!(hook.event, Event::Ask { .. }) {
            self.mark_if_unanswerable(&mut hook);
        }
        Some(hook)
    }

    fn event(&self, fields: &Fields) -> Option<Event> {
        let detail = || fields.text(|it| &it.detail).unwrap_or_default();
        let cause = || -> FailureCause {
            let named = fields.text(|it| &it.cause).and_then(|cause| cause.parse().ok());
            named.unwrap_or_else(|| common::classify_error(&detail()))
        };
        Some(match fields.rule.is.unwrap_or(Kind::Other) {
            Kind::SessionStart => {
                let source = fields.text(|it| &it.source).and_then(|source| source.parse().ok());
                Event::SessionStart { cause: source.unwrap_or(StartCause::Startup) }
            }
            Kind::SessionEnd => Event::SessionEnd,
            Kind::Prompt => Event::Prompt {
                text: fields.text(|it| &it.text).unwrap_or_default(),
                system: fields.holds(|it| &it.system),
            },
            Kind::Thinking => Event::Thinking,
            Kind::Retrying => Event::Retrying { cause: cause(), detail: detail() },
            Kind::ToolStart => Event::ToolStart { call: self.call_and_input(fields).0 },
            Kind::ToolEnd => {
                Event::ToolEnd { call: self.call_and_input(fields).0, failed: fields.holds(|it| &it.failed) }
            }
            Kind::Ask => {
                let (call, input) = self.call_and_input(fields);
                dialog::ask(call, &input, |dialog| complete_dialog(dialog, fields))
            }
            Kind::Answered => {
                Event::Answered { id: fields.text(|it| &it.id), refused: fields.holds(|it| &it.refused) }
            }
            Kind::CompactStart => Event::CompactStart,
            Kind::CompactEnd => Event::CompactEnd { manual: fields.holds(|it| &it.manual) },
            Kind::SubagentStart => Event::SubagentStart,
            Kind::SubagentEnd => Event::SubagentEnd,
            Kind::TurnEnd => Event::TurnEnd {
                answer: fields.text(|it| &it.answer),
                subagents: fields.count(|it| &it.subagents),
                background: fields.count(|it| &it.background),
            },
            Kind::TurnFailed => Event::TurnFailed { cause: cause(), detail: detail() },
            Kind::Interrupted => Event::Interrupted,
            Kind::Other => Event::Other,
            Kind::Ignored => return None,
        })
    }

    /// Keeps a dialog from offering an answer that no reply could give.
    fn mark_if_unanswerable(&self, hook: &mut Hook) {
        let [allows, allows_always, answers, denies] =
            [Decision::Allow, Decision::AllowAlways, Decision::Answer, Decision::Deny]
                .map(|decision| self.has_reply(decision, hook));
        let Event::Ask { call, .. } = &mut hook.event else { return };
        let Some(dialog) = &mut call.dialog else { return };
        let grants = match dialog.kind {
            ApprovalKind::Question => answers && !dialog.questions.is_empty(),
            _ => allows,
        };
        if !(grants && denies) {
            dialog.why_not.get_or_insert_with(|| "its hooks cannot answer this dialog".into());
        }
        dialog.always.take_if(|_| !allows_always);
    }
}

fn complete_dialog(dialog: &mut Dialog, fields: &Fields) {
    if fields.get(|it| &it.question).is_some() {
        dialog.kind = match (fields.holds(|it| &it.question), dialog.kind) {
            (false, _) => ApprovalKind::Permission,
            (true, ApprovalKind::Permission) => ApprovalKind::Question,
            (true, kind) => kind,
        };
    }
    dialog.always = fields.text(|it| &it.always);
    dialog.why_not = fields.text(|it| &it.why_not);
    dialog.plan_file = fields.text(|it| &it.plan_file);
    dialog.diff = dialog::harness_diff(&fields.value(|it| &it.diff));
}
