//! Whose a file's change is.

use muxhive_core::edits::{ChangedFile, Claim, Edits, MAX_FILES, Worker, owners};
use muxhive_protocol::{AgentId, Call, Event, Hook, Millis, State};

const FILE: &str = "/shop/a.rs";

/// Returns an agent that has been in the tree, and watched, since the time 0.
fn worker(id: i64) -> Worker {
    let mut worker = Worker { id: AgentId(id), in_tree_since: Some(0), ..Worker::default() };
    worker.edits.observe(Some(false), 0);
    worker
}

fn run(worker: &mut Worker, tool: &str, summary: &str, from: Millis, to: Millis) {
    let call = Call { tool: tool.into(), summary: summary.into(), ..Call::default() };
    let events =
        [(from, Event::ToolStart { call: call.clone() }), (to, Event::ToolEnd { call, failed: false })];
    for (at, event) in events {
        let hook = Hook { cwd: Some("/shop".into()), ..Hook::new("claude", "", at, event) };
        worker.runs.hook(&hook, &mut worker.edits);
    }
}

/// Returns the id of each owner of a change at this time, and whether it is sure.
fn owners_at(workers: &[Worker], at: Millis) -> Vec<(i64, bool)> {
    let file = ChangedFile { path: FILE, at, is_deleted: false };
    let found = owners(workers, file, || None, |_, call| call.summary.ends_with("a.rs"));
    found.into_iter().map(|(id, claim)| (id.0, claim.is_sure)).collect()
}

#[test]
fn a_change_belongs_to_whoever_ran_a_tool_and_most_surely_to_one_that_names_the_file() {
    let mut workers = [worker(1), worker(2)];
    run(&mut workers[0], "Bash", "npm test", 1000, 9000);
    run(&mut workers[1], "Bash", "cargo fmt", 2000, 3000);
    run(&mut workers[1], "Bash", "sed -i s/x/y/ a.rs", 4000, 5000);
    run(&mut workers[1], "Edit", "b.rs", 6000, 7000);
    run(&mut workers[1], "Read", "a.rs", 9500, 9900);
    assert_eq!(owners_at(&workers, 1500), [(1, true)]);
    assert_eq!(owners_at(&workers, 2500), [(1, false), (2, false)]);
    assert_eq!(owners_at(&workers, 4500), [(2, true)]);
    assert_eq!(owners_at(&workers, 6500), [(1, true)]);
    assert_eq!(owners_at(&workers, 9700), [], "the person's");
}

#[test]
fn an_agent_without_hooks_may_have_made_any_change_of_its_turn() {
    let mut workers = [Worker { hides_tools: true, ..worker(1) }, worker(2)];
    workers[0].edits.observe(Some(true), 1000);
    run(&mut workers[1], "Bash", "npm test", 2000, 3000);
    assert_eq!(owners_at(&workers, 1500), [(1, false)]);
    assert_eq!(owners_at(&workers, 2500), [(1, false), (2, false)]);
}

#[test]
fn background_work_may_have_made_a_change_during_anothers_command() {
    let mut workers = [worker(1), worker(2)];
    workers[0].runs.observe(State::Done, true, 1000);
    workers[0].runs.observe(State::Done, false, 3000);
    run(&mut workers[1], "Bash", "npm test", 2000, 5000);
    assert_eq!(owners_at(&workers, 2500), [(1, false), (2, false)]);
    assert_eq!(owners_at(&workers, 4000), [(2, true)]);
}

#[test]
fn a_command_changes_nothing_while_its_hook_is_held_or_its_dialog_is_open() {
    let mut workers = [worker(1), worker(2)];
    run(&mut workers[1], "Bash", "npm install", 1000, 90_000);
    let call = Call { tool: "Bash".into(), summary: "make".into(), ..Call::default() };
    let hook = |worker: &mut Worker, at, event| {
        worker.runs.hook(&Hook::new("claude", "", at, event), &mut worker.edits)
    };
    hook(&mut workers[0], 1000, Event::ToolStart { call: call.clone() });
    workers[0].runs.set_held(&call, true, 1100);
    assert_eq!(owners_at(&workers, 5000), [(2, true)]);
    workers[0].runs.set_held(&call, false, 10_000);
    hook(&mut workers[0], 10_100, Event::Ask { call, question: false });
    workers[0].runs.observe(State::NeedsYou, false, 10_100);
    assert_eq!(owners_at(&workers, 15_000), [(2, true)]);
    workers[0].runs.observe(State::Working, false, 30_000);
    assert_eq!([5000, 15_000, 29_500].map(|at| owners_at(&workers, at).len()), [1, 1, 2]);
}

#[test]
fn a_file_that_is_put_back_as_it_was_keeps_its_owner() {
    let mut workers = [worker(1), worker(2)];
    workers[0].edits.claim(FILE, Claim { at: 1000, is_sure: true, digest: Some(7) });
    run(&mut workers[1], "Bash", "git stash pop", 3000, 4000);
    let owners_with = |workers: &[Worker], digest| {
        let file = ChangedFile { path: FILE, at: 3500, is_deleted: false };
        Vec::from_iter(owners(workers, file, || Some(digest), |_, _| false).into_keys().map(|id| id.0))
    };
    assert_eq!([7, 8].map(|digest| owners_with(&workers, digest)), [vec![1], vec![1, 2]]);
    workers[0].edits.release(FILE, 2000);
    assert_eq!([7, 8].map(|digest| owners_with(&workers, digest)), [[1], [2]]);
}

#[test]
fn an_edit_stays_its_agents_until_the_file_is_clean() {
    let mut workers = [worker(1), worker(2)];
    run(&mut workers[0], "Edit", "./a.rs", 1000, 2000);
    run(&mut workers[1], "Bash", "cargo fmt", 3000, 4000);
    assert_eq!(owners_at(&workers, 3500), [(1, true), (2, true)]);
    workers[0].edits.release(FILE, 1500);
    assert_eq!(owners_at(&workers, 3500).len(), 2, "the look at the tree was older than the edit");
    workers[0].edits.release(FILE, 2500);
    assert_eq!(owners_at(&workers, 3500), [(2, true)]);
}

#[test]
fn stored_turns_tell_whose_a_change_is_after_a_restart_and_a_resume() {
    let mut first = worker(1);
    for turn in 1..100 {
        first.edits.observe(Some(true), turn * 10_000);
        first.edits.observe(Some(false), turn * 10_000 + 1000);
    }
    first.edits.add_unwatched(2_000_000, 2_001_000);
    let stored: Edits = serde_json::from_str(&serde_json::to_string(&first.edits).unwrap()).unwrap();
    let mut workers = [worker(2), Worker { in_tree_since: None, ..first }];
    workers[0].edits.inherit(stored, 3_000_000);
    for at in [10_500, 990_500, 2_000_500] {
        assert_eq!(owners_at(&workers, at), [(2, false)], "{at}");
    }
    assert_eq!(owners_at(&workers, 995_000), []);
}

#[test]
fn only_the_latest_files_are_kept() {
    let mut edits = Edits::default();
    (0..=MAX_FILES as Millis)
        .for_each(|at| edits.claim(&format!("/{at}"), Claim { at, is_sure: true, digest: None }));
    assert_eq!((edits.files().len(), edits.files().contains_key("/0")), (MAX_FILES, false));
}
