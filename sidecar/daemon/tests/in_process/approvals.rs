//! Permission requests, questions and plans: what is shown, which answers are taken, and what the hook is told.

use muxhive_hooks::harness;
use muxhive_protocol::{Approval, ApprovalKind, Call, Chosen, Error, ErrorCode, Event, HookReply, request};
use serde_json::{Value, json};

use crate::rig::{self, AGENT, HARNESS, Rig, Screen, Shim};

/// Has the agent open a dialog for a tool, and returns its held hook and its request.
async fn ask(rig: &Rig, tool: &str, input: Value, suggestions: Value) -> (Shim, Approval) {
    let payload = json!({
        "hook_event_name": "PermissionRequest", "tool_name": tool, "tool_input": input,
        "permission_suggestions": suggestions,
    });
    rig.begin_turn("go on").await;
    rig.pane().screen = Screen::Dialog;
    let shim = rig.send_hook("PermissionRequest", harness::translate(HARNESS, &payload, 0).unwrap().event);
    rig.until(|| rig.agent().approval.is_some()).await;
    let mut listed = rig.request(request::Approvals { target: None }).await.unwrap().approvals;
    assert_eq!(listed.len(), 1);
    (shim, listed.remove(0))
}

async fn approve(rig: &Rig, id: i64, always: bool, answers: Vec<Chosen>) -> Result<Approval, Error> {
    rig.request(request::Approve { id, always, answers }).await
}

/// Returns the details of the log's lines that have this action.
async fn logged(rig: &Rig, action: &str) -> Vec<String> {
    let log = rig.request(request::Log { target: None, limit: 100 }).await.unwrap().log;
    log.into_iter().filter(|line| line.action == action).map(|line| line.detail).collect()
}

#[test]
fn questions_take_only_answers_that_fit_them_and_only_once() {
    rig::run(async |rig| {
        let options = json!([{"label": "Red", "description": "Warm"}, {"label": "Green"}, {"label": "Blue"}]);
        let questions = json!([
            {"question": "Which ones?", "options": options, "multiSelect": true},
            {"question": "Which first?", "options": options},
        ]);
        let (shim, asked) = ask(rig, "AskUserQuestion", json!({"questions": questions}), Value::Null).await;
        assert_eq!(
            (asked.kind, &*asked.summary, asked.questions.len()),
            (ApprovalKind::Question, "Which ones?", 2)
        );
        assert_eq!(asked.questions[0].choices[0].description.as_deref(), Some("Warm"));

        let numbers = |numbers: &[u32]| Chosen::Numbers(numbers.into());
        for (always, answers, cause) in [
            (false, vec![], "needs 2 answers, not 0"),
            (false, vec![numbers(&[1]); 3], "needs 2 answers, not 3"),
            (false, vec![numbers(&[1, 4]), numbers(&[1])], "has no choice 4"),
            (false, vec![numbers(&[1]), numbers(&[0])], "has no choice 0"),
            (false, vec![numbers(&[]), numbers(&[1])], "needs a choice"),
            (false, vec![numbers(&[1]), numbers(&[1, 2])], "takes only one choice"),
            (false, vec![numbers(&[1]), Chosen::Text(" ".into())], "empty"),
            (true, vec![numbers(&[1]), numbers(&[1])], "leave out --always"),
        ] {
            let error = approve(rig, asked.id, always, answers).await.unwrap_err();
            assert!(error.code == ErrorCode::Invalid && error.message.contains(cause), "{cause}: {error}");
        }
        assert!(logged(rig, "approve").await.is_empty());

        let answers = vec![numbers(&[3, 1, 3]), Chosen::Text("API_TOKEN=abc123def456 first".into())];
        approve(rig, asked.id, false, answers.clone()).await.unwrap();
        let words = vec![vec!["Red".into(), "Blue".into()], vec!["API_TOKEN=abc123def456 first".into()]];
        assert_eq!(shim.decision().await, HookReply::Answer { answers: words });
        let line = format!("{} (Red, Blue; API_TOKEN=[masked] first): Which ones?", asked.id);
        assert_eq!(logged(rig, "approve").await, [line]);
        assert!(approve(rig, asked.id, false, answers).await.unwrap_err().message.contains("stale"));
    });
}

#[test]
fn always_names_what_it_allows_and_a_permission_takes_no_choice() {
    rig::run(async |rig| {
        let rule = json!({"toolName": "Bash", "ruleContent": "make *"});
        let suggestions = json!([{"type": "addRules", "behavior": "allow", "rules": [rule]}]);
        let (shim, asked) = ask(rig, "Bash", json!({"command": "make all"}), suggestions).await;
        assert_eq!(asked.always.as_deref(), Some("Bash(make *), for the rest of this session"));
        let error = approve(rig, asked.id, false, vec![Chosen::Numbers(vec![1])]).await.unwrap_err();
        assert!(error.message.contains("is no question"), "{error}");

        approve(rig, asked.id, true, Vec::new()).await.unwrap();
        assert_eq!(shim.decision().await, HookReply::AllowAlways);
        assert!(logged(rig, "approve").await[0].contains("always: Bash(make *)"));
    });
}

#[test]
fn a_gate_that_is_set_while_a_dialog_is_open_refuses_its_call() {
    rig::run(async |rig| {
        let (shim, _) = ask(rig, "Bash", json!({"command": "git push"}), Value::Null).await;
        rig.request(request::Gate { target: AGENT.into(), gate: "Bash(git push*)".into() }).await.unwrap();
        assert!(matches!(shim.decision().await, HookReply::Deny { .. }));
    });
}

#[test]
fn a_plan_is_shown_whole_and_its_feedback_reaches_the_hook() {
    rig::run(async |rig| {
        let plan = "\n# Split the parser\n\n1. Move it\n";
        let (shim, asked) = ask(rig, "ExitPlanMode", json!({"plan": plan}), Value::Null).await;
        assert_eq!((asked.kind, &*asked.summary), (ApprovalKind::Plan, "Split the parser"));
        assert_eq!(asked.detail.as_deref(), Some(plan));

        rig.request(request::Deny { id: asked.id, reason: Some("test it first".into()) }).await.unwrap();
        let reason = "The operator denied this: test it first".to_owned();
        assert_eq!(shim.decision().await, HookReply::Deny { reason });
    });
}

#[test]
fn an_edit_is_shown_as_a_diff_against_its_file() {
    rig::run(async |rig| {
        let file = muxhive_os::paths::home().join("notes.txt");
        std::fs::write(&file, "one\ntwo\nthree\n").unwrap();
        let input = json!({"file_path": file, "old_string": "two", "new_string": "2"});
        let (_shim, asked) = ask(rig, "Edit", input, Value::Null).await;
        let diff = format!("--- {0}\n+++ {0}\n@@ -1,3 +1,3 @@\n one\n-two\n+2\n three\n", file.display());
        assert_eq!((asked.diff, asked.answerable), (Some(diff), true));
    });
}

#[test]
fn a_request_that_cannot_be_shown_in_full_is_left_to_the_pane() {
    rig::run(async |rig| {
        let input = json!({"file_path": "/big", "content": "line\n".repeat(200_000)});
        let suggestions = json!([{"type": "setMode", "mode": "acceptEdits"}]);
        let (_shim, asked) = ask(rig, "Write", input, suggestions).await;
        assert_eq!((asked.answerable, asked.always, asked.diff), (false, None, None));
        let error = approve(rig, asked.id, false, Vec::new()).await.unwrap_err();
        assert!(error.message.contains("too long to be shown in full"), "{error}");
    });
}

#[test]
fn only_the_operator_is_shown_what_a_file_holds() {
    rig::run(async |rig| {
        let file = muxhive_os::paths::home().join("private.txt");
        std::fs::write(&file, "hunter2\n").unwrap();
        let (_shim, asked) =
            ask(rig, "Write", json!({"file_path": file, "content": "new"}), Value::Null).await;
        assert!(asked.diff.unwrap().contains("-hunter2"));
        assert_eq!(asked.discards, [file.to_str().unwrap()]);

        let listed = json!(rig.request_as_agent(request::Approvals { target: None }).await.unwrap());
        let recorded = json!(rig.request(request::Record { target: AGENT.into() }).await.unwrap());
        for text in [listed.to_string(), recorded.to_string()] {
            assert!(text.contains("content: new") && !text.contains("hunter2"), "{text}");
        }
    });
}

#[test]
fn a_question_whose_hook_tells_nothing_of_its_dialog_is_left_to_the_pane() {
    rig::run(async |rig| {
        rig.begin_turn("go on").await;
        rig.pane().screen = Screen::Dialog;
        let _shim = rig.send_hook("PermissionRequest", Event::Ask { call: Call::default(), question: true });
        rig.until(|| rig.agent().approval.is_some()).await;
        let asked = rig.request(request::Approvals { target: None }).await.unwrap().approvals.remove(0);
        assert_eq!((asked.kind, asked.answerable), (ApprovalKind::Question, false));
    });
}
