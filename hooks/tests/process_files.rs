//! The files that a harness keeps for a running process.

// macOS hides the environment of `sleep`, which stands in for the agent.
#![cfg(target_os = "linux")]

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use muxhive_hooks::harness::{self, Status};
use muxhive_os as os;
use muxhive_protocol::ProcessKey;
use serde_json::json;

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
