//! Codex's transcripts, which it calls rollouts.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use muxhive_os::{self as os, folder};
use muxhive_protocol::ProcessKey;
use serde_json::Value;

use super::{is_system, usage};
use crate::harness::{Record, agent_folder, common, usage_windows};
use crate::payload::{self, Lenient};

/// How many days' folders are searched. A rollout stays in the folder of its session's first day.
const MAX_DAYS: usize = 30;

/// Returns the recent rollouts of the agent's working directory. Nothing else ties a rollout to an agent.
pub fn transcripts(agent: ProcessKey) -> Vec<PathBuf> {
    let Some(cwd) = os::cwd(agent.pid) else { return Vec::new() };
    let years = folder::list(agent_folder("codex", agent).join("sessions"));
    let mut days: Vec<_> = years.flat_map(folder::list).flat_map(folder::list).collect();
    days.sort();
    let recent = common::newest_first(days.into_iter().rev().take(MAX_DAYS).flat_map(folder::list)).take(32);
    let started_here = recent.filter(|file| start_dir(file).is_some_and(|dir| dir == cwd));
    started_here.take(common::MAX_TRANSCRIPTS).collect()
}

/// Returns the working directory in which a rollout began, or `None` for a subagent's rollout.
fn start_dir(rollout: &Path) -> Option<PathBuf> {
    let mut line = Vec::new();
    BufReader::new(File::open(rollout).ok()?.take(1 << 20)).read_until(b'\n', &mut line).ok()?;
    let payload = &payload::parse(&line)?["payload"];
    payload["source"]["subagent"].is_null().then(|| Path::new(payload["cwd"].text()).canonicalize().ok())?
}

/// Returns what one row of a rollout records.
pub fn records(row: &Value) -> Vec<Record> {
    let payload = &row["payload"];
    let item = &payload["item"];
    let record = match (row["type"].text(), payload["type"].text()) {
        ("event_msg", "item_completed") if item["type"] == "UserMessage" => {
            common::message_text(&item["content"]).filter(|text| !is_system(text)).map(Record::Prompt)
        }
        ("event_msg", "turn_aborted") if payload["reason"] == "interrupted" => Some(Record::Interrupted),
        ("event_msg", "task_complete") => match payload["error"]["message"].string() {
            Some(detail) => Some(Record::Failed { cause: common::classify_error(&detail), detail }),
            None => payload["last_agent_message"].string().map(Record::Answer),
        },
        ("event_msg", "task_started") => payload["model_context_window"].as_u64().map(Record::ContextSize),
        ("event_msg", "token_count") => return usage_windows::in_codex_transcript(&payload["rate_limits"]),
        ("token_usage_record", _) => {
            let request = payload["response_id"].string();
            usage(&payload["usage"], request, payload["model"].string()).map(Record::Usage)
        }
        _ => None,
    };
    record.into_iter().collect()
}
