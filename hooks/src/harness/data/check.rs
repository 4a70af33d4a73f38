//! Finds the mistakes in a `[hooks]` table that no single key shows.

use muxhive_protocol::{FailureCause, StartCause};

use super::rule::{Kind, Rule};
use super::template::Template;
use super::{Data, Decision};
use crate::tool;

impl Data {
    /// Returns the first mistake, with its key and its fix.
    pub(crate) fn check(&self) -> Result<(), String> {
        if self.fields.name.is_none() {
            return Err("hooks.fields.name is missing; say where a payload names its event".into());
        }
        if self.fields.is.is_some() || self.fields.when.is_some() {
            return Err("`is` and `when` belong in a rule of [hooks.events], not in [hooks.fields]".into());
        }
        for (name, rules) in &self.events {
            for (index, rule) in rules.iter().enumerate() {
                let is_last = index + 1 == rules.len();
                self.check_rule(rule, is_last)
                    .map_err(|mistake| format!("hooks.events.{name}: {mistake}"))?;
            }
        }
        for (decision, reply) in
            self.replies.iter().flat_map(|(key, all)| all.iter().map(move |it| (key, it)))
        {
            let in_reply = |mistake| format!("hooks.replies, under {decision:?}: {mistake}");
            reply.check(*decision).map_err(in_reply)?;
            if let Some(event) = reply.on.iter().find(|event| !self.events.contains_key(*event)) {
                return Err(in_reply(format!("{event:?} is not in [hooks.events]")));
            }
        }
        let known = tool::KNOWN.iter().map(|(name, ..)| *name);
        if let Some(name) = self.tools.keys().find(|name| !known.clone().any(|known| known == *name)) {
            let known = Vec::from_iter(known).join(", ");
            return Err(format!("hooks.tools.{name} is none of muxhive's tools; there are: {known}"));
        }
        self.before_tool.as_deref().map_or(Ok(()), |name| self.check_before_tool(name))
    }

    fn check_rule(&self, rule: &Rule, is_last: bool) -> Result<(), String> {
        let has =
            |field: fn(&Rule) -> &Option<Template>| field(rule).is_some() || field(&self.fields).is_some();
        let word = |field: &Option<Template>| {
            field.as_ref().filter(|it| it.paths().next().is_none())?.text(&serde_json::Value::Null)
        };
        let mistake = match rule.is {
            None => "a rule needs `is`, which says what the event is",
            _ if rule.name.is_some() => "`name` belongs in [hooks.fields]",
            _ if rule.when.is_none() && !is_last => "a rule with no `when` must be the last",
            Some(Kind::ToolStart | Kind::ToolEnd) if !has(|it| &it.tool) => "the call needs the field `tool`",
            _ if word(&rule.cause).is_some_and(|it| it.parse::<FailureCause>().is_err()) => {
                "`cause` is limit, login or other"
            }
            _ if word(&rule.source).is_some_and(|it| it.parse::<StartCause>().is_err()) => {
                "`source` is startup, resume, clear or compact"
            }
            _ => return Ok(()),
        };
        Err(mistake.into())
    }

    /// Makes sure that each call at the hook before a tool can be refused.
    fn check_before_tool(&self, name: &str) -> Result<(), String> {
        let rules = self.events.get(name).map_or(&[][..], |rules| rules);
        let kinds = rules.iter().filter_map(|rule| rule.is);
        let calls = Vec::from_iter(kinds.filter(|kind| matches!(kind, Kind::ToolStart | Kind::Ask)));
        if calls.is_empty() {
            return Err(format!(
                "hooks.before_tool is {name:?}, which no rule of [hooks.events] makes a tool_start"
            ));
        }
        if self.install.as_ref().is_some_and(|install| install.holds_others_but_not(name)) {
            return Err(format!(
                "hooks.install.held lacks {name:?}, so a pause would outlast its timeout; add it"
            ));
        }
        let denials = self.replies.get(&Decision::Deny).map_or(&[][..], |replies| replies);
        let is_refused =
            |kind| denials.iter().find(|it| it.fits(name, kind)).is_some_and(|it| it.has_output());
        if !calls.into_iter().all(is_refused) {
            return Err(format!("hooks.replies.deny has no reply for {name:?}, so no tool could be refused"));
        }
        Ok(())
    }
}
