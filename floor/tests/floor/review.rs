//! Tests the review of an agent's work: its row, its diff, comments, and the keys that check, undo and merge.

use muxhive_floor::{Action, Draft, DraftRequest, Input, View};
use muxhive_protocol::*;
use serde_json::json;

use crate::fixtures::*;

const CHANGES: Changes = Changes { files: 4, added: 40, removed: 2, ahead: 1, behind: 3, dirty: true };

fn floor_in_worktrees() -> Floor {
    let mut floor = idle_floor(4);
    for (agent, name) in floor.agents.iter_mut().zip(["api", "web", "docs", "plain"]) {
        agent.name = name.into();
    }
    let pr = |ci| Some(PullRequest { number: 12, state: PullRequestState::Open, ci: Some(ci), review: None });
    let [api, web, docs, _] = &mut floor.agents[..] else { unreachable!() };
    *api = Agent {
        changes: Some(CHANGES),
        check: Some(CheckState::Passed),
        pr: pr(CiState::Passed),
        ..api.clone()
    };
    *web = Agent {
        changes: Some(CHANGES),
        check: Some(CheckState::Failed),
        pr: pr(CiState::Failed),
        ..web.clone()
    };
    *docs =
        Agent { changes: Some(CHANGES), check: Some(CheckState::Stale), conflicts: Some(2), ..docs.clone() };
    floor
}

/// Returns a view with the diff of the agent `api` open.
fn reviewing(diff: Diff) -> View {
    let mut view = view_of(floor_in_worktrees());
    press(&mut view, "D");
    load(&mut view, json!(diff));
    view
}

fn one_file(path: &str, patch: &str) -> Diff {
    let file = ChangedFile { path: path.into(), patch: Some(patch.into()), ..ChangedFile::default() };
    Diff { files: vec![file], ..Diff::default() }
}

fn comment_on(view: &mut View, line: &str, text: &str) {
    click(view, line);
    assert_eq!(type_all(view, &format!("c{text}\n")), []);
}

/// Returns the text of the message that the comments are sent as.
fn send_comments(view: &mut View) -> String {
    match &type_all(view, "C\n")[..] {
        [Action::Send(Request::Send(send))] if send.target == "api" => send.text.clone(),
        other => panic!("not one message to api: {other:?}"),
    }
}

#[test]
fn each_row_has_its_changes_check_and_pull_request_as_far_as_they_fit() {
    let mut view = view_of(floor_in_worktrees());
    press(&mut view, "j");
    let sizes = [(160, 20), (80, 22), (30, 12)];
    insta::assert_snapshot!("rows", sizes.map(|(cols, rows)| screen(&mut view, cols, rows, 0)).concat());
}

#[test]
fn the_tab_lists_the_files_and_shows_their_diff_in_colour() {
    let mut view = reviewing(diff());
    insta::assert_snapshot!("diff", screen(&mut view, 120, 35, 0));
    let lines = view.draw(120, 35, 0);
    let drawn: String = lines.iter().map(|line| muxhive_floor::ansi(line, &Style::default())).collect();
    assert!(drawn.contains("\x1b[0;32mconst total") && drawn.contains("\x1b[0;31mlet total"), "{drawn}");
}

#[test]
fn a_diff_is_asked_for_again_only_when_the_floor_shows_a_change() {
    let mut view = reviewing(diff());
    view.update(floor_in_worktrees(), 4000);
    assert_eq!(poll(&mut view, 4000), None);
    let mut floor = floor_in_worktrees();
    floor.agents[0].turn_ended_ms = Some(1);
    view.update(floor, 4000);
    assert!(matches!(poll(&mut view, 4000), Some(Action::Send(Request::Diff(diff))) if !diff.turn));

    let mut view = reviewing(diff());
    press(&mut view, "b");
    let action = poll(&mut view, 0);
    assert!(matches!(&action, Some(Action::Send(Request::Diff(diff))) if diff.turn));
    respond(&mut view, action, json!(Diff::default()));
    assert_shows(&mut view, &["Nothing changed in the last turn"]);
}

#[test]
fn comments_go_as_one_message_with_their_files_and_lines() {
    let mut view = reviewing(diff());
    comment_on(&mut view, "const total", "Round this");
    comment_on(&mut view, "let total", "Why not keep it?");
    comment_on(&mut view, "-- a comment", "Keep");
    comment_on(&mut view, "logo.png", "Too large");
    assert_shows(&mut view, &["✎  11 +const total", "✎  11 -let total", "C send comments"]);
    assert_eq!(
        send_comments(&mut view),
        "Please address these review comments on your changes:\n\n\
         src/cart.ts:11\n> const total = sum(items);\nRound this\n\n\
         src/cart.ts:11 (a removed line, by its old number)\n> let total = 0;\nWhy not keep it?\n\n\
         old.sql:1 (a removed line, by its old number)\n> -- a comment\nKeep\n\n\
         logo.png\nToo large"
    );
    assert!(!screen(&mut view, 120, 35, 0).contains('✎'));
}

#[test]
fn comments_outlive_the_floor_and_a_failed_send() {
    let mut first = reviewing(diff());
    comment_on(&mut first, "const total", "Round this");
    let saved = first.take_draft_requests().into_iter().find_map(|request| match request {
        DraftRequest::Save(draft) if draft.key == "review api" => Some(draft),
        _ => None,
    });
    let saved: Draft = saved.unwrap();

    let mut second = reviewing(diff());
    assert!(second.take_draft_requests().contains(&DraftRequest::Load(saved.key.clone())));
    second.draft_loaded(&saved);
    comment_on(&mut second, "logo.png", "Too large");
    let text = send_comments(&mut second);
    assert!(text.contains("Round this\n\nlogo.png"), "{text}");
    second.answer(&message_to_api(&text), Response::Error(error!(Limit, "the queue is full")), 0);
    assert_eq!(press(&mut second, "m\n"), sends(message_to_api(&text)));
}

#[test]
fn the_cursor_stays_on_its_line_when_the_diff_changes() {
    let mut view = reviewing(one_file("a", "@@ -0,0 +1,2 @@\n+one\n+two\n"));
    click(&mut view, "+two");
    let mut floor = floor_in_worktrees();
    floor.agents[0].turn_ended_ms = Some(1);
    view.update(floor, 0);
    let mut later = one_file("a", "@@ -0,0 +1,3 @@\n+zero\n+one\n+two\n");
    later.files.splice(..0, diff().files);
    load(&mut view, json!(later));
    type_all(&mut view, "c");
    assert_shows(&mut view, &["Comment on a:3"]);
}

#[test]
fn keys_move_between_files_and_the_cursor_stays_in_sight() {
    let long: String = (1..=300).map(|n| format!("+line {n}.\n")).collect();
    let mut files = one_file("long", &format!("@@ -0,0 +1,300 @@\n{long}"));
    files.files.extend(diff().files);
    let mut view = reviewing(files);
    assert_eq!(type_all(&mut view, "j\n"), []);
    assert_shows(&mut view, &["▌ M src/cart.ts", "+const total"]);
    type_all(&mut view, "k");
    assert_shows(&mut view, &["▌  300 +line 300."]);
    type_all(&mut view, "[");
    assert_shows(&mut view, &["▌ M long", "+line 1."]);
    type_all(&mut view, "]]");
    assert_shows(&mut view, &["▌ R old.sql → new.sql"]);
}

#[test]
fn odd_names_and_lines_stay_text_and_what_is_left_out_is_said() {
    let patch = format!("@@ -1 +1,2 @@\n+\x1b[2Ja\u{202e}b\r\n+{}\n", "x".repeat(100_000));
    let mut view = reviewing(one_file("-a\nb\x1b", &patch));
    assert_shows(&mut view, &[r"M -a\nb\u{1b}", r"+\u{1b}[2Ja\u{202e}b\r", "↳xxx", "Too long to show here"]);
    comment_on(&mut view, "[2Ja", "What?");
    let text = send_comments(&mut view);
    assert!(text.contains("\n-a\\nb\\u{1b}:1\n> ") && !text.contains(['\x1b', '\r', '\u{202e}']), "{text:?}");
}

#[test]
fn a_diff_that_fails_says_why_and_takes_no_comment() {
    let mut view = reviewing(diff());
    let mut floor = floor_in_worktrees();
    floor.agents[0].turn_ended_ms = Some(1);
    view.update(floor, 0);
    let Some(Action::Send(request)) = poll(&mut view, 0) else { panic!("no diff was asked for") };
    view.answer(&request, Response::Error(error!(Failed, "git timed out")), 0);
    type_all(&mut view, "c");
    assert_shows(&mut view, &["git timed out", "no line to comment on"]);
}

#[test]
fn one_key_runs_the_check_and_one_sends_its_failure_or_a_conflict() {
    let mut view = view_of(floor_in_worktrees());
    let check = press(&mut view, "V");
    assert_eq!(check, sends(request::Check { target: "api".into() }));
    let report =
        json!({"agent": "api", "check": "failed", "command": "npm test", "output": "a\n2 failing\n\n"});
    respond(&mut view, check, report);
    assert_shows(&mut view, &["api's check has failed: 2 failing"]);
    assert_eq!(view.input(Input::Control('f')), None);
    for name in ["web", "docs"] {
        view.input(Input::Down);
        assert_eq!(view.input(Input::Control('f')), sends(request::SendFailure { target: name.into() }));
    }
    assert_shows(&mut view, &["conflicts in 2 files"]);
    assert_eq!(press(&mut view, "jV"), None);
}

#[test]
fn an_undo_is_confirmed_only_once_its_plan_is_shown_and_names_that_plan() {
    let mut view = view_of(floor_in_worktrees());
    assert_eq!(type_all(&mut view, "Zy"), []);

    let mut view = view_of(floor_in_worktrees());
    press(&mut view, "Z");
    let preview = poll(&mut view, 0);
    assert_eq!(preview, sends(request::Undo { target: "api".into(), plan: None }));
    let notes = vec!["1 commit leaves the branch".into()];
    let plan = UndoPlan {
        agent: "api".into(),
        files: diff().files,
        plan: "p1".into(),
        notes,
        ..UndoPlan::default()
    };
    respond(&mut view, preview, json!(plan));
    insta::assert_snapshot!("undo", screen(&mut view, 80, 16, 0));
    assert_eq!(poll(&mut view, 4000), None);
    let undo = press(&mut view, "y");
    assert_eq!(undo, sends(request::Undo { target: "api".into(), plan: Some("p1".into()) }));
    respond(&mut view, undo, json!(UndoPlan { done: true, ..plan }));
    assert_shows(&mut view, &["Undone, in 4 files of api"]);
}

#[test]
fn a_merge_asks_first_and_says_what_it_has_kept() {
    let mut view = view_of(floor_in_worktrees());
    assert_eq!(type_all(&mut view, "L\n2"), []);
    insta::assert_snapshot!("merge", screen(&mut view, 80, 24, 0));
    let merge = press(&mut view, " y");
    assert_eq!(
        merge,
        sends(request::Merge { target: "api".into(), method: MergeMethod::Squash, keep: true })
    );
    let notes = vec!["teardown has failed".into()];
    let merged = Merged { branch: "muxhive/api".into(), base: "main".into(), notes, ..Merged::default() };
    respond(&mut view, merge, json!(merged));
    assert_shows(&mut view, &["muxhive/api is merged into main.", "teardown has failed"]);
}

#[test]
fn words_that_start_with_these_keys_send_nothing_and_change_nothing() {
    for words in ["Let y go\n", "Fix it\n", "Can you\n", "continue\n", "Zap y\n", "by\n"] {
        let mut view = view_of(floor_in_worktrees());
        assert_eq!(type_all(&mut view, &format!("j{words}")), [], "{words}");
    }
}
