//! An agent in a real git worktree: its changes, and undoing, checking and merging them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use muxhive_core::light::SETTLE_MS;
use muxhive_git::NewWorktree;
use muxhive_mux::drafts;
use muxhive_os::paths;
use muxhive_protocol::request::hive::{Roster, TaskAdd, TaskChange, TaskClaim};
use muxhive_protocol::{
    CheckState, Diff, Error, ErrorCode, Event, Hold, HookReply, MergeMethod, Merged, TaskStatus, request,
};

use crate::rig::{self, AGENT, PROCEED, Rig, Screen};

fn main_checkout() -> PathBuf {
    paths::home().join("shop")
}

fn worktree() -> PathBuf {
    main_checkout().join(".muxhive/worktrees").join(AGENT)
}

/// Runs a script in a folder, and returns what it printed.
#[track_caller]
pub fn sh(folder: &Path, script: &str) -> String {
    let output = Command::new("sh").args(["-ec", script]).current_dir(folder).output().unwrap();
    assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

fn make_worktree() -> PathBuf {
    let script = "git config --global user.name Ann; git config --global user.email ann@example.com
        git init -q -b main shop; cd shop; echo one >a.txt; echo '*.log' >.gitignore; git add .; git commit -qm first";
    sh(&paths::home(), script);
    muxhive_git::create(main_checkout(), &NewWorktree { name: AGENT, ..NewWorktree::default() }).unwrap().cwd
}

pub fn run(test: impl AsyncFnOnce(&Rig)) {
    rig::run_in(make_worktree, test);
}

/// Plays a turn in which the agent runs this script.
async fn turn(rig: &Rig, script: &str) {
    rig.begin_turn("work").await;
    assert_eq!(rig.start_tool(script).decision().await, PROCEED);
    sh(&worktree(), script);
    rig.advance(1000).await;
    rig.end_turn("done").await;
    rig.advance(SETTLE_MS).await;
}

fn write_commands(commands: &str) {
    fs::write(main_checkout().join(".muxhive.toml"), format!("[worktree]\n{commands}\n")).unwrap();
}

fn allow_request(digest: Option<String>) -> request::WorktreeAllow {
    request::WorktreeAllow { cwd: main_checkout().to_str().unwrap().into(), digest }
}

async fn allow(rig: &Rig, commands: &str) {
    write_commands(commands);
    let shown = rig.request(allow_request(None)).await.unwrap();
    assert!(rig.request(allow_request(Some(shown.digest))).await.unwrap().allowed);
}

async fn diff(rig: &Rig, turn: bool) -> Diff {
    rig.request(request::Diff { target: AGENT.into(), turn, stat: false, max_bytes: None }).await.unwrap()
}

fn paths_of(diff: &Diff) -> Vec<&str> {
    diff.files.iter().map(|file| file.path.as_str()).collect()
}

fn check() -> request::Check {
    request::Check { target: AGENT.into() }
}

async fn merge(rig: &Rig) -> Result<Merged, Error> {
    rig.request(request::Merge { target: AGENT.into(), method: MergeMethod::Squash, keep: false }).await
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T, Error>, why: &str) {
    let error = result.unwrap_err();
    assert!(error.code == ErrorCode::Refused && error.message.contains(why), "{error:?}");
}

#[test]
fn the_row_and_the_diff_show_the_branch_and_the_last_turn() {
    run(async |rig| {
        turn(rig, "echo two >>a.txt; git commit -qam second").await;
        turn(rig, "echo new >'-b \"c\"'").await;
        rig.until(|| rig.agent().changes.is_some_and(|changes| changes.files == 2)).await;
        let changes = rig.agent().changes.unwrap();
        assert_eq!((changes.added, changes.ahead, changes.behind, changes.dirty), (2, 1, 0, true));
        assert_eq!(paths_of(&diff(rig, false).await), ["-b \"c\"", "a.txt"]);
        let last = diff(rig, true).await;
        assert_eq!(paths_of(&last), ["-b \"c\""]);
        assert!(last.files[0].patch.as_ref().unwrap().ends_with("+new\n"));

        sh(&main_checkout(), "git commit -q --allow-empty -m later");
        rig.until(|| rig.agent().changes.is_some_and(|changes| changes.behind == 1)).await;
    });
}

#[test]
fn an_undo_does_what_it_showed_tells_the_agent_once_and_can_be_undone() {
    run(async |rig| {
        let undo = |plan| rig.request(request::Undo { target: AGENT.into(), plan });
        turn(rig, "echo kept >kept.txt").await;
        turn(rig, "echo wrong >a.txt").await;
        let outdated = undo(None).await.unwrap();
        sh(&worktree(), "echo worse >a.txt");
        assert_refused(undo(Some(outdated.plan)).await, "has changed since");

        for expected in ["one\nkept", "worse\nkept", "one\nkept"] {
            let shown = undo(None).await.unwrap();
            assert!(undo(Some(shown.plan)).await.unwrap().done);
            assert_eq!(sh(&worktree(), "cat a.txt kept.txt"), expected);
        }
        let prompt = Event::Prompt { text: "again".into(), system: false };
        let reply = rig.send_hook("UserPromptSubmit", prompt).decision().await;
        let HookReply::Proceed { context: Some(told) } = reply else { panic!("{reply:?}") };
        assert!(told.contains("a.txt") && !told.contains("kept.txt"), "{told}");
        rig.pane().screen = Screen::Working;
        assert_eq!(rig.start_tool("ls").decision().await, PROCEED);
        assert_refused(undo(None).await, "is working");
    });
}

#[test]
fn a_check_runs_only_as_the_operator_has_allowed_it() {
    run(async |rig| {
        write_commands("check = 'touch ~/ran'");
        assert_refused(rig.request(check()).await, "worktree allow");
        let shown = rig.request(allow_request(None)).await.unwrap();
        let by_agent = rig.request_as_agent(allow_request(Some(shown.digest.clone()))).await;
        assert_eq!(by_agent.unwrap_err().code, ErrorCode::Forbidden);

        allow(rig, "check = 'echo $MUXHIVE_PORT'").await;
        fs::write(worktree().join(".muxhive.toml"), "[worktree]\ncheck = 'touch ~/ran'").unwrap();
        let port: u16 = rig.request_as_agent(check()).await.unwrap().output.parse().unwrap();
        assert!((20_000..30_000).contains(&port));

        assert_refused(rig.request(allow_request(Some(shown.digest))).await, "has changed since");
        write_commands("check = 'touch ~/ran'");
        assert_refused(rig.request(check()).await, "worktree allow");
        assert!(!paths::home().join("ran").exists());
    });
}

#[test]
fn a_failed_check_goes_to_the_agent_and_is_stale_once_a_file_changes() {
    run(async |rig| {
        allow(rig, "check = 'echo see @notes >&2; test -e fixed'").await;
        assert_eq!(rig.request(check()).await.unwrap().check, CheckState::Failed);
        assert_eq!(rig.agent().check, Some(CheckState::Failed));
        rig.request(request::QueueHold { target: None }).await.unwrap();
        let sent = rig.request(request::SendFailure { target: AGENT.into() }).await.unwrap();
        assert!(sent.text.ends_with("\n> see \\@notes"), "{}", sent.text);

        sh(&worktree(), "touch fixed");
        rig.until(|| rig.agent().check == Some(CheckState::Stale)).await;
        assert_eq!(rig.request(check()).await.unwrap().check, CheckState::Passed);
    });
}

#[test]
fn a_task_is_done_only_once_the_check_passes() {
    run(async |rig| {
        allow(rig, "check = 'test -e fixed'").await;
        let task = TaskAdd { title: "fix it".into(), detail: None, to: None, after: Vec::new() };
        let id = rig.request(task).await.unwrap().id;
        rig.request_as_agent(TaskClaim { id: Some(id), name: None }).await.unwrap();
        let done = TaskChange { id, change: muxhive_protocol::TaskChange::Done { result: None } };
        assert_refused(rig.request_as_agent(done.clone()).await, "the task is not done");
        sh(&worktree(), "touch fixed");
        assert_eq!(rig.request_as_agent(done).await.unwrap().status, TaskStatus::Done);
    });
}

#[test]
fn a_merge_that_is_refused_changes_nothing_and_a_conflict_goes_to_the_agent() {
    run(async |rig| {
        allow(rig, "check = 'test -e fixed'").await;
        assert_refused(merge(rig).await, "has no commit that main lacks");
        turn(rig, "echo mine >a.txt").await;
        assert_refused(merge(rig).await, "uncommitted");
        turn(rig, "git commit -qam mine").await;
        assert_refused(merge(rig).await, "the check `test -e fixed` fails");
        sh(&main_checkout(), "echo theirs >a.txt; git commit -qam theirs");
        assert_refused(merge(rig).await, "conflicts with main in a.txt");
        assert_eq!(rig.agent().conflicts, Some(1));
        rig.request(request::QueueHold { target: None }).await.unwrap();
        let sent = rig.request(request::SendFailure { target: AGENT.into() }).await.unwrap();
        assert!(sent.text.ends_with("conflict:\n> a.txt"), "{}", sent.text);
        rig.begin_turn("work").await;
        assert_refused(merge(rig).await, "is working");
        assert_eq!(sh(&main_checkout(), "git log --format=%s; cat a.txt"), "theirs\nfirst\ntheirs");
    });
}

#[test]
fn a_merge_leaves_nothing_of_the_agent() {
    run(async |rig| {
        allow(rig, "check = 'echo ok >check.log'\nteardown = 'touch ~/torn-down'").await;
        turn(rig, "echo two >a.txt; git commit -qam second").await;
        rig.request(request::hive::Join { target: Some(AGENT.into()), role: None }).await.unwrap();
        let merged = merge(rig).await.unwrap();
        assert!(merged.removed, "{merged:?}");
        assert_eq!(
            sh(&main_checkout(), "cat a.txt; git for-each-ref --format='%(refname)'"),
            "two\nrefs/heads/main"
        );
        assert!(paths::home().join("torn-down").exists() && !main_checkout().join(".muxhive").exists());
        assert!(rig.pane().is_closed && rig.floor().agents.is_empty());
        assert_eq!(rig.request(Roster {}).await.unwrap().members, []);
    });
}

#[test]
fn a_message_waits_during_a_merge_and_keeps_its_agent() {
    run(async |rig| {
        allow(rig, "check = 'until test -e ~/go; do sleep 0.05; done'").await;
        turn(rig, "echo two >a.txt; git commit -qam second").await;
        let send = async {
            rig.until(|| rig.agent().check == Some(CheckState::Running)).await;
            let id = rig.send("one more thing").await;
            rig.wait_for_polls().await;
            assert_eq!(rig.message(id).hold, Some(Hold::Worktree));
            fs::write(paths::home().join("go"), "").unwrap();
        };
        let (merged, ()) = tokio::join!(merge(rig), send);
        let merged = merged.unwrap();
        assert!(!merged.removed && merged.notes[0].contains("has queued messages"), "{merged:?}");
        rig.until(|| !rig.writes().is_empty()).await;
    });
}

#[test]
fn a_merge_keeps_a_worktree_whose_ignored_file_exists_nowhere_else() {
    run(async |rig| {
        turn(rig, "echo two >a.txt; git commit -qam second; echo findings >notes.log").await;
        let merged = merge(rig).await.unwrap();
        assert!(!merged.removed && merged.notes[0].contains("notes.log"), "{merged:?}");
        let listed = rig.request(request::WorktreeList { cwd: None }).await.unwrap().worktrees;
        assert!(listed[0].merged && listed[0].agent.as_deref() == Some(AGENT), "{listed:?}");
        let remove = |force| rig.request(request::WorktreeRemove { name: AGENT.into(), cwd: None, force });
        assert_refused(remove(false).await, "an agent runs in it");
        remove(true).await.unwrap();
        assert!(!worktree().exists());
    });
}

#[test]
fn a_merge_waits_for_the_agent_in_the_bases_checkout() {
    run(async |rig| {
        let kid =
            muxhive_git::create(worktree(), &NewWorktree { name: "kid", ..NewWorktree::default() }).unwrap();
        sh(&kid.cwd, "echo two >a.txt; git commit -qam second");
        let merge_kid = async || {
            let kid = kid.cwd.to_str().unwrap().to_owned();
            rig.request(request::Merge { target: kid, method: MergeMethod::Merge, keep: true }).await
        };
        rig.begin_turn("work").await;
        assert_refused(merge_kid().await, "api is working in");
        rig.advance(1000).await;
        rig.end_turn("done").await;
        rig.advance(SETTLE_MS).await;
        merge_kid().await.unwrap();
        assert_eq!(sh(&worktree(), "cat a.txt"), "two");
    });
}

#[test]
fn unsent_comments_go_with_their_agent_and_are_shown() {
    run(async |rig| {
        let draft = muxhive_floor::Draft { key: muxhive_floor::review_draft(AGENT), text: "Too curt".into() };
        drafts::serve(muxhive_floor::DraftRequest::Save(draft)).unwrap();
        turn(rig, "echo two >a.txt; git commit -qam second").await;
        assert_eq!(merge(rig).await.unwrap().notes, ["These comments were never sent:\nToo curt"]);
        assert_eq!(drafts::take_comments(AGENT).unwrap(), None);
    });
}
