//! What Claude Code needs beyond its data: its status line, its dialogs, its files and its service.

mod dialogs;
mod files;
mod service;
mod settings;

use std::path::{Path, PathBuf};

use muxhive_os::folder;
use muxhive_protocol::{Error, Event, FailureCause, Hook, HookReply, Millis, ProcessKey};
use serde_json::{Value, json};

pub use self::service::BackgroundService;
use super::{Entry, Harness, Invocation, Loaded, Output, Report, Service, common, usage_windows};
use crate::install::Diagnostic;
use crate::payload::Lenient;
use crate::redirect::{Redirect, ToProxy};

pub struct Claude(pub Loaded);

impl Harness for Claude {
    fn loaded(&self) -> &Loaded {
        &self.0
    }

    fn translate(&self, payload: &Value, at: Millis) -> Option<Hook> {
        let hook = self.data().translate(self.id(), payload, at);
        if payload["context_window"].is_object()
            && hook.as_ref().is_none_or(|hook| matches!(hook.event, Event::Other))
        {
            return Some(self.status_line(payload, at));
        }
        let mut hook = hook?;
        if let Some((_, dialog)) = common::dialog_of(&mut hook) {
            dialog.always = dialogs::always(payload);
        }
        Some(hook)
    }

    fn reply(&self, payload: &Value, hook: &Hook, decision: &HookReply) -> Output {
        if let Event::Ask { .. } = hook.event
            && let Some(grant) = dialogs::allow_decision(payload, decision)
        {
            return json!({"hookSpecificOutput": {"hookEventName": hook.name, "decision": grant}}).into();
        }
        self.data().reply(payload, hook, decision)
    }

    fn hooks_off(&self, invocation: &Invocation) -> Vec<Diagnostic> {
        settings::hooks_off(invocation, &self.install().map(|it| it.folder(invocation)).unwrap_or_default())
    }

    fn service(&self) -> Option<&'static dyn Service> {
        Some(&BackgroundService)
    }

    fn redirect(&self, arguments: &[String], to_proxy: ToProxy) -> Option<Result<Redirect, Error>> {
        Some(settings::redirect(&self.folder(), arguments, to_proxy))
    }

    fn report(&self, agent: ProcessKey) -> Option<Report> {
        files::report(agent)
    }

    fn transcripts(&self, agent: ProcessKey) -> Vec<PathBuf> {
        files::transcript(agent).into_iter().collect()
    }

    fn subagent_transcripts(&self, transcript: &Path) -> Vec<PathBuf> {
        let files = folder::list(transcript.with_extension("").join("subagents"));
        common::newest_first(files).take(2 * common::MAX_TRANSCRIPTS).collect()
    }

    fn entries(&self, line: &str) -> Vec<Entry> {
        common::entries(line, files::records)
    }
}

impl Claude {
    /// Translates the status line's payload, which has the context window and names no hook.
    fn status_line(&self, payload: &Value, at: Millis) -> Hook {
        Hook {
            session: payload["session_id"].string(),
            subagent: payload["agent_id"].string(),
            transcript: payload["transcript_path"].string(),
            cwd: payload["cwd"].string(),
            context_size: payload["context_window"]["context_window_size"].as_u64(),
            session_cost: payload["cost"]["total_cost_usd"].as_f64(),
            windows: usage_windows::in_claude_status_line(&payload["rate_limits"]),
            ..Hook::new(self.id(), "status line", at, Event::Other)
        }
    }
}

/// Returns the cause of a failed turn, from Claude Code's error code.
fn classify_error(error: &str) -> FailureCause {
    match error {
        "rate_limit" | "billing_error" => FailureCause::Limit,
        "authentication_failed" | "oauth_org_not_allowed" => FailureCause::Login,
        _ => FailureCause::Other,
    }
}

/// Whether Claude Code itself submitted this prompt.
fn is_system(prompt: &str) -> bool {
    ["<task-notification>", "Your claude.ai usage limit has reset."]
        .iter()
        .any(|start| prompt.starts_with(start))
}
