//! What Claude Code writes about itself: a session file for each process, and transcripts.

use std::path::PathBuf;

use muxhive_os as os;
use muxhive_protocol::{ProcessKey, Usage};
use serde_json::Value;

use super::{classify_error, is_system};
use crate::harness::{Record, Report, Status, agent_folder, common, usage_windows};
use crate::payload::{self, Lenient};

/// Returns the status in the agent's session file.
pub fn report(agent: ProcessKey) -> Option<Report> {
    // A process that has moved its session to the background leaves its last status behind.
    let file = session_file(agent).filter(|file| file["parkedJobId"].is_null())?;
    let word = file["status"].text();
    let awaited = file["waitingFor"].text();
    let status = match (word, awaited) {
        ("busy", _) => Status::Working,
        ("waiting", "permission prompt" | "input needed") => Status::NeedsYou,
        ("waiting", _) => Status::Dialog,
        ("shell", _) => Status::Rest { background: true },
        ("idle", _) => Status::Rest { background: false },
        _ => return None,
    };
    let awaited = if word == "waiting" { format!(" ({awaited})") } else { String::new() };
    Some(Report {
        status,
        detail: format!("session file: {word}{awaited}"),
        session: file["sessionId"].string(),
        at: ["statusUpdatedAt", "updatedAt", "startedAt"].iter().find_map(|key| file[key].as_u64())?,
    })
}

/// Returns the transcript of the session that the agent's session file names.
pub fn transcript(agent: ProcessKey) -> Option<PathBuf> {
    let name = format!("{}.jsonl", session_file(agent)?["sessionId"].as_str()?);
    let projects = os::folder::list(agent_folder("claude", agent).join("projects"));
    common::newest_first(projects.map(|project| project.join(&name))).next()
}

/// Returns the session file that this very process wrote. A file outlives a `kill -9`, and pids are reused.
pub(super) fn session_file(agent: ProcessKey) -> Option<Value> {
    os::find(agent)?;
    let file = payload::read(&agent_folder("claude", agent).join(format!("sessions/{}.json", agent.pid)));
    let same_start = match file["procStart"].text().parse::<u64>() {
        Ok(ticks) => ticks == agent.started,
        // On macOS `procStart` is a date, and process keys count seconds since the epoch.
        Err(_) => file["startedAt"].count() >= agent.started * 1000,
    };
    (file["pid"] == agent.pid && same_start).then_some(file)
}

/// Returns what one row of a transcript records.
pub fn records(row: &Value) -> Vec<Record> {
    let message = &row["message"];
    // A sidechain is Claude Code's word for a subagent's conversation.
    if row["isSidechain"] == true {
        return usage(message).map(Record::SubagentUsage).into_iter().collect();
    }
    if row["isMeta"] == true || row["isCompactSummary"] == true {
        return Vec::new();
    }
    let text = || common::message_text(&message["content"]);
    match row["type"].text() {
        "user" => text().and_then(prompt_record).into_iter().collect(),
        "system" if row["subtype"] == "scheduled_task_fire" => vec![Record::Scheduled],
        // Text that was submitted during a turn, and given to the model within it.
        "attachment" if row["attachment"]["type"] == "queued_command" => {
            common::message_text(&row["attachment"]["prompt"]).and_then(prompt_record).into_iter().collect()
        }
        "assistant" if row["isApiErrorMessage"] == true => {
            let failed = Record::Failed {
                cause: classify_error(row["error"].text()),
                detail: text().unwrap_or_default(),
            };
            usage_windows::in_claude_refusal(&row["quotaLimits"]).into_iter().chain([failed]).collect()
        }
        "assistant" if message["model"] != "<synthetic>" => {
            text().map(Record::Answer).into_iter().chain(usage(message).map(Record::Usage)).collect()
        }
        _ => Vec::new(),
    }
}

/// Returns the record for a user message, unless that is a command or comes from Claude Code itself.
fn prompt_record(text: String) -> Option<Record> {
    if text.starts_with("[Request interrupted by user") {
        return Some(Record::Interrupted);
    }
    let command = ["<command-", "<local-command-", "<bash-"].iter().any(|tag| text.starts_with(tag));
    (!command && !is_system(&text)).then_some(Record::Prompt(text))
}

fn usage(message: &Value) -> Option<Usage> {
    let tokens = &message["usage"];
    Some(Usage {
        request: message["id"].string(),
        model: message["model"].string(),
        input: tokens["input_tokens"].as_u64()?.saturating_add(tokens["cache_creation_input_tokens"].count()),
        cache_write: tokens["cache_creation_input_tokens"].count(),
        cache_write_1h: tokens["cache_creation"]["ephemeral_1h_input_tokens"].count(),
        cache_read: tokens["cache_read_input_tokens"].count(),
        output: tokens["output_tokens"].count(),
        cost: None,
    })
}
