//! Permission requests, answered from the list or in the pane.

use std::fs;

use muxhive_protocol::{Approval, Control, State};
use serde_json::Value;

use super::{assert_refused, await_control, request_count};
use crate::rig::{
    Agent, CODEX, Harness, Journey, Latch, MuxKind, REST, Rig, Tier, each_harness, stays, step, until,
    until_some,
};

pub fn journeys() -> Vec<Journey> {
    let mut journeys =
        each_harness("leash_answers_a_permission_once", &["claude"], answers_a_permission_once);
    journeys.push(Journey::new(
        "codex::tmux::leash_answers_only_through_the_daemon",
        Tier::Full,
        needs_the_daemon,
    ));
    journeys
}

/// Waits until the agent's only open request passes a test, and returns it.
#[track_caller]
pub(super) fn await_request(agent: &Agent, what: &str, test: impl Fn(&Approval) -> bool) -> Approval {
    until_some(what, || {
        let name = agent.status()?.name;
        let listed = agent.rig.muxhive.json::<Value>(&["approvals"])["approvals"].take();
        let mut open: Vec<Approval> = serde_json::from_value(listed).unwrap();
        open.retain(|approval| approval.agent == name);
        let [approval] = <[Approval; 1]>::try_from(open).ok()?;
        test(&approval).then_some(approval)
    })
}

/// Waits until the only open permission request is for `command`, and returns it.
#[track_caller]
pub(super) fn await_approval(agent: &Agent, command: &str) -> Approval {
    agent.shows(agent.harness.permission.shows);
    await_request(agent, &format!("a request for {command}"), |approval| approval.summary == command)
}

fn answers_a_permission_once(harness: &'static Harness) {
    let rig = Rig::with_hooks(harness, MuxKind::Tmux);
    let agent = rig.start(harness, "api");
    let (muxhive, exists) = (&rig.muxhive, |file| agent.dir.join(file).exists());

    step("the list has the whole command");
    let command = "touch first && echo once >>runs";
    let turn = agent.prompt(&format!("DO[run {command}] DO[run touch second]"));
    let first = await_approval(&agent, command);
    assert_eq!((&*first.agent, first.tool.as_deref()), ("api", Some("Bash")));
    assert_eq!(first.answerable, harness.id != "gemini");
    if !first.answerable {
        step("this harness is answered in its pane");
        assert_refused(&agent, &["approve", &first.id.to_string()], "muxhive jump api");
        agent.answer(harness.permission.accept);
        await_approval(&agent, "touch second");
        assert_refused(&agent, &["deny", &first.id.to_string()], "stale");
        return check_halt_on_a_dialog(&agent, &turn.prompt);
    }

    step("approve runs it once, and cannot be repeated on the next dialog");
    muxhive.ok(&["approve", &first.id.to_string()]);
    await_approval(&agent, "touch second");
    assert_refused(&agent, &["approve", &first.id.to_string()], "stale");
    assert_eq!(
        (fs::read_to_string(agent.dir.join("runs")).unwrap().as_str(), exists("second")),
        ("once\n", false)
    );

    step("deny tells the model why, and the turn goes on");
    muxhive.ok(&["deny", "api", "--reason", "notonfridays"]);
    until("the reason to reach the model", || rig.model.has_seen("notonfridays"));
    assert!(!exists("second"));
    agent.settles();

    step("the person answers first, in the pane");
    let tool = Latch::new();
    let slow = format!("touch slow && {}", tool.command());
    let turn = agent.prompt(&format!("DO[run {slow}] DO[run touch next]"));
    let answered = await_approval(&agent, &slow).id.to_string();
    agent.answer(harness.permission.accept);
    tool.await_running();
    assert_refused(&agent, &["approve", &answered], "stale");
    tool.open();
    await_approval(&agent, "touch next");
    assert_refused(&agent, &["approve", &answered], "stale");
    stays("the next dialog is untouched", || {
        !exists("next") && agent.status().unwrap().state == State::NeedsYou
    });
    assert_refused(&agent, &["approve", "99999"], "no request");
    check_halt_on_a_dialog(&agent, &turn.prompt);
}

fn check_halt_on_a_dialog(agent: &Agent, prompt: &str) {
    step("a halt ends a turn that waits on a dialog");
    let before = request_count(agent, prompt);
    agent.rig.muxhive.ok(&["halt", "api"]);
    if agent.harness.id == "gemini" {
        // Only a key closes Gemini's dialog, and muxhive leaves that key to the person.
        await_control(agent, Control::Halting);
        agent.answer(agent.harness.permission.refuse);
    }
    await_control(agent, Control::Halted);
    agent.no_longer_shows(agent.harness.permission.shows);
    stays("nothing follows", || request_count(agent, prompt) == before);
    assert!(!agent.dir.join("next").exists() && !agent.dir.join("second").exists());
}

fn needs_the_daemon() {
    let rig = Rig::with_hooks(&CODEX, MuxKind::Tmux);
    let agent = rig.launch_by("codex --no-daemon", &CODEX, "api");
    agent.time_state(REST, "start", agent.ready());
    agent.prompt("DO[run touch asked]");
    let request = await_approval(&agent, "touch asked");
    assert_eq!((request.answerable, request.always), (false, None));
    assert_refused(&agent, &["approve", "api"], "runs without its harness's daemon");
    agent.answer(CODEX.permission.accept);
    until("the command to run", || agent.dir.join("asked").exists());
}
