//! Reading the transcripts and session files that the harnesses write.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use muxhive_core::usage::Meter;
use muxhive_hooks::harness::{self, Entry, Record, Status};
use muxhive_os as os;
use muxhive_protocol::{FailureCause, ProcessKey};
use serde_json::json;

/// Returns the records of a transcript that the real CLI wrote.
fn transcript_records(id: &str) -> Vec<Record> {
    let file = format!("{}/../tests/recordings/transcripts/{id}.jsonl", env!("CARGO_MANIFEST_DIR"));
    let text = fs::read_to_string(file).unwrap();
    let harness = harness::find(id).unwrap();
    text.lines().flat_map(|line| harness.entries(line)).map(|entry| entry.record).collect()
}

#[test]
fn a_transcript_gives_each_prompt_whole_and_how_its_turn_ended() {
    for (id, status, cause) in [
        ("claude", 400, FailureCause::Other),
        ("codex", 429, FailureCause::Limit),
        ("gemini", 401, FailureCause::Login),
    ] {
        let events = transcript_records(id).into_iter().filter_map(|record| match record {
            Record::Prompt(text) => Some(format!("> {text}")),
            Record::Answer(text) => Some(text),
            Record::Scheduled => Some("scheduled".into()),
            Record::Interrupted => Some("interrupted".into()),
            Record::Failed { cause, .. } => Some(format!("failed: {cause}")),
            Record::Usage(_) | Record::SubagentUsage(_) | Record::ContextSize(_) => None,
            Record::Windows(_) | Record::LimitReset(_) => None,
        });
        let last = format!("> DO[fail {status}] four");
        let failure = format!("failed: {cause}");
        let mut expected = vec![
            "> DO[run echo hi] DO[say First done]\nsecond line é",
            "First done",
            "> DO[wait 30] two",
            "interrupted",
            "> DO[run touch x] three",
            "interrupted",
            &last,
            &failure,
        ];
        if id == "claude" {
            // Claude Code does not record an Esc that comes before any output.
            expected.remove(3);
        }
        assert_eq!(events.collect::<Vec<_>>(), expected, "{id}");
        let has_usage = |record: &Record| matches!(record, Record::Usage(usage) if usage.input == 1200 && usage.request.is_some());
        assert!(transcript_records(id).iter().any(has_usage), "{id}");
    }
}

#[test]
fn a_transcript_is_read_by_a_harnesss_data() {
    let describe = |record| match record {
        Record::Failed { cause, .. } => format!("failed: {cause}"),
        Record::Usage(usage) => format!("{} in context", usage.input),
        Record::SubagentUsage(usage) => format!("{} more", usage.input),
        other => format!("{other:?}"),
    };
    let described = |id| Vec::from_iter(transcript_records(id).into_iter().map(describe)).join(", ");
    // Copilot's turn has a subagent. Grok's has two requests.
    assert_eq!(
        described("copilot"),
        "1200 in context, 1200 more, 1200 more, 1200 in context, Answer(\"done\"), Interrupted, \
         failed: other, failed: login"
    );
    assert_eq!(described("grok"), "2400 more");
}

/// A process that stands in for an agent, with a HOME of its own.
struct Agent {
    home: tempfile::TempDir,
    child: Child,
    key: ProcessKey,
}

impl Agent {
    fn start() -> Self {
        let home = tempfile::tempdir().unwrap();
        let mut sleep = Command::new("sleep");
        let child = sleep.arg("60").env_clear().env("HOME", home.path()).current_dir(&home).spawn().unwrap();
        while os::variable(child.id(), "HOME").as_deref() != home.path().to_str() {
            std::thread::yield_now();
        }
        Self { key: os::process(child.id()).unwrap().key, home, child }
    }

    fn write(&self, relative: &str, text: impl ToString) -> PathBuf {
        let file = self.home.path().join(relative);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(&file, text.to_string()).unwrap();
        file
    }

    fn transcripts(&self, id: &str) -> Vec<PathBuf> {
        harness::find(id).unwrap().transcripts(self.key)
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}

#[test]
fn claudes_session_file_counts_only_for_the_very_process_that_wrote_it() {
    let agent = Agent::start();
    let report = |started: u64, status: &str, awaited: &str| {
        let file = json!({
            "pid": agent.key.pid, "procStart": started.to_string(), "sessionId": "s",
            "status": status, "waitingFor": awaited, "statusUpdatedAt": 5,
        });
        agent.write(&format!(".claude/sessions/{}.json", agent.key.pid), file);
        harness::find("claude").unwrap().report(agent.key).map(|report| report.status)
    };
    let started = agent.key.started;
    assert_eq!(report(started - 1, "busy", ""), None);
    // A status that this version does not know gives no report.
    assert_eq!(report(started, "a word of tomorrow", ""), None);
    assert_eq!(report(started, "busy", ""), Some(Status::Working));
    assert_eq!(report(started, "waiting", "permission prompt"), Some(Status::NeedsYou));
    assert_eq!(report(started, "waiting", "dialog open"), Some(Status::Dialog));
    assert_eq!(report(started, "shell", ""), Some(Status::Rest { background: true }));
    agent.write(".claude/projects/p/other.jsonl", "");
    let expected_file = agent.write(".claude/projects/p/s.jsonl", "");
    assert_eq!(agent.transcripts("claude"), [expected_file]);
}

#[test]
fn with_no_hook_to_name_one_transcripts_are_found_by_the_working_directory() {
    let agent = Agent::start();
    let own_cwd = agent.home.path().canonicalize().unwrap();
    // Codex calls a transcript a rollout.
    let write_rollout = |name: &str, cwd: &Path, source| {
        agent.write(
            &format!(".codex/sessions/2026/01/02/{name}.jsonl"),
            json!({"payload": {"cwd": cwd, "source": source}}),
        )
    };
    write_rollout("elsewhere", Path::new("/"), json!("cli"));
    write_rollout("subagent", &own_cwd, json!({"subagent": {}}));
    let expected_file = write_rollout("own", &own_cwd, json!("cli"));
    assert_eq!(agent.transcripts("codex"), [expected_file]);

    agent.write(".gemini/tmp/a/.project_root", "/");
    agent.write(".gemini/tmp/a/chats/session.jsonl", "");
    agent.write(".gemini/tmp/b/.project_root", own_cwd.display());
    let expected_file = agent.write(".gemini/tmp/b/chats/session.jsonl", "");
    assert_eq!(agent.transcripts("gemini"), [expected_file]);
}

#[test]
fn claude_codes_cache_writes_are_priced_as_anthropic_bills_them() {
    let usage = json!({"input_tokens": 100_000, "cache_creation_input_tokens": 300_000, "output_tokens": 0,
        "cache_creation": {"ephemeral_5m_input_tokens": 200_000, "ephemeral_1h_input_tokens": 100_000}});
    let row = json!({"type": "assistant", "timestamp": "2026-01-01T00:00:00Z",
        "message": {"id": "m", "model": "claude-opus-5-6", "usage": usage}});
    let entries = harness::find("claude").unwrap().entries(&row.to_string());
    let [Entry { record: Record::Usage(usage), .. }] = &entries[..] else { panic!("{entries:?}") };
    let rules = json!({"prices": {"opus": {"input": 10, "cache_read": 1, "output": 50}}});
    let added = Meter::default().count(usage, 0, &serde_json::from_value(rules).unwrap()).unwrap();
    assert_eq!((added.spent.tokens, added.spent.cost), (400_000, 1.0 + 2.0 * 1.25 + 1.0 * 2.0));
}
