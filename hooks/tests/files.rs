//! Reading the transcripts that the harnesses write.

use std::fs;

use muxhive_core::usage::Meter;
use muxhive_hooks::harness::{self, Entry, Record};
use muxhive_protocol::FailureCause;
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
