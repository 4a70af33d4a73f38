//! The light follows everything that a person and an agent do in a day.

use std::fs;
use std::path::Path;
use std::time::Instant;

use muxhive_protocol::State::{Done, Error, Gone, Idle, NeedsYou, Working};
use muxhive_protocol::{Activity, Degraded, Station};

use crate::rig::{Agent, HOME, Harness, Journey, Latch, MuxKind, REST, Rig, matrix, step};

pub fn journeys() -> Vec<Journey> {
    let quick = ["claude", "codex::tmux", "gemini::tmux", "opencode::zellij"];
    let mut journeys = matrix("light_follows_every_transition", &quick, light_follows_every_transition);
    journeys.extend(matrix(
        "without_hooks_the_light_and_a_send_still_work",
        &[],
        light_and_send_work_without_hooks,
    ));
    journeys
}

fn light_follows_every_transition(harness: &'static Harness, mux: MuxKind) {
    let rig = Rig::with_hooks(harness, mux);
    let agent = start_in_an_untrusted_folder(&rig, harness);
    check_prompt(&agent);
    let status = agent.await_state(REST);
    assert_eq!((status.name.as_str(), status.mux, status.degraded), ("other", mux, vec![]));

    step("a tool");
    let tool = Latch::new();
    agent.prompt(&format!("DO[run {}]", tool.command()));
    let started = tool.await_running();
    agent.status_when("a tool at the terminal", |status| {
        (status.activity, status.station) == (Some(Activity::Tool), Station::Terminal)
    });
    agent.time_state(&[Working], "a tool", started);

    step("a turn that ends in a background window is done, until the person comes back");
    rig.shell().visit();
    agent.time_state(&[Done], "a turn ends in the background", tool.open());
    assert_eq!(rig.mux.focused(), Some(rig.shell().id), "the person's focus moved");
    agent.visit();
    agent.await_state(&[Idle]);

    check_permissions(&agent);
    check_interrupts(&agent);
    check_question(&agent);
    agent.time_state(&[Error], "an API error", cause_api_error(&agent));
    check_subagent(&agent);
    check_imitated_dialog(&agent);

    step("clear");
    agent.type_command(harness.clear);
    agent.press(&["Enter"]);
    if harness.id == "codex" {
        // In a repository Codex opens a menu. The person opened it, so the light must not turn
        // `needs_you`, even with an imitated dialog right above it.
        agent.shows("Use current Git worktree");
        agent.remains(REST);
        agent.answer(&["Enter"]);
    }
    // `The end.` begins the answer that imitated a dialog, which clearing takes off the screen.
    agent.time_state(REST, "clear", agent.no_longer_shows("The end."));
    check_prompt(&agent);
    assert_eq!(agent.await_state(REST).id, status.id, "clearing made it another agent");

    check_exit_and_kill(&agent);
}

fn light_and_send_work_without_hooks(harness: &'static Harness, mux: MuxKind) {
    let rig = Rig::new(mux);
    rig.up();
    let agent = rig.start(harness, "api");
    check_prompt(&agent);
    agent.status_when("the floor to say that hooks are missing", |status| {
        status.degraded.contains(&Degraded::NoHooks)
    });
    check_permissions(&agent);
    check_interrupts(&agent);
    check_question(&agent);
    check_narrow_pane_with_draft(&agent);

    step("a send");
    let message = agent.send("sent with no hooks installed");
    // OpenCode keeps no transcript that could give a receipt.
    if harness.id == "opencode" {
        agent.arrives_without_receipt(&message)
    } else {
        agent.receives(&message)
    }
    agent.await_state(REST);

    agent.time_state(&[Error, Idle, Done], "an API error", cause_api_error(&agent));
    check_imitated_dialog(&agent);
    check_exit_and_kill(&agent);
}

fn start_in_an_untrusted_folder<'a>(rig: &'a Rig, harness: &'static Harness) -> Agent<'a> {
    let agent = rig.launch_untrusted(harness, "other");
    if let Some(trust) = &harness.start_menu {
        step("the trust dialog");
        agent.time_state(&[NeedsYou], "the trust dialog", agent.shows(trust.shows));
        agent.answer(trust.accept);
        agent.no_longer_shows(trust.shows);
    }
    step("start");
    agent.time_state(REST, "start", agent.ready());
    agent
}

fn check_prompt(agent: &Agent) {
    step("a prompt");
    let thought = Latch::new();
    agent.timed_prompt(&thought.thinking());
    agent.time_state(REST, "a turn ends", thought.open());
}

fn check_permissions(agent: &Agent) {
    let dialog = &agent.harness.permission;
    step("a permission prompt, and Yes to a slow tool");
    let tool = Latch::new();
    agent.prompt(&format!("DO[run touch yes && {}]", tool.command()));
    agent.time_state(&[NeedsYou], "a permission prompt", agent.shows(dialog.shows));
    agent.time_state(&[Working], "Yes to a slow tool", agent.answer(dialog.accept));
    tool.await_running();
    agent.remains(&[Working]);
    agent.time_state(REST, "a turn ends", tool.open());

    step("No");
    agent.prompt("DO[run touch no]");
    agent.time_state(&[NeedsYou], "a permission prompt", agent.shows(dialog.shows));
    agent.time_state(REST, "No", agent.answer(agent.harness.permission.refuse));
    agent.no_longer_shows(dialog.shows);
    assert!(!agent.dir.join("no").exists(), "the refused tool ran");
}

fn check_interrupts(agent: &Agent) {
    step("Esc while thinking");
    let turn = agent.timed_prompt(&Latch::new().thinking());
    agent.time_state(REST, "Esc while thinking", agent.press(agent.harness.interrupt));
    if let Some(caret) = agent.harness.restored_prompt {
        let draft = format!("{caret}{}", turn.prompt);
        agent.shows(&draft);
        agent.erase_line();
        agent.no_longer_shows(&draft);
    }

    step("Esc during a tool");
    let tool = Latch::new();
    agent.prompt(&format!("DO[run {}]", tool.command()));
    agent.time_state(&[Working], "a tool", tool.await_running());
    agent.time_state(REST, "Esc during a tool", agent.press(agent.harness.interrupt));
    // Codex leaves the command running, and other CLIs report its end after the turn's.
    tool.open();
    agent.remains(REST);
}

fn check_question(agent: &Agent) {
    let Some(dialog) = &agent.harness.question else { return };
    step("a question to the person");
    let thought = Latch::new();
    agent.prompt(&format!("DO[ask] {}", thought.thinking()));
    agent.time_state(&[NeedsYou], "a question", agent.shows(dialog.shows));
    agent.time_state(&[Working], "a question is answered", agent.answer(dialog.accept));
    agent.time_state(REST, "a turn ends", thought.open());
}

fn check_narrow_pane_with_draft(agent: &Agent) {
    step("a draft in a narrow pane, while it works");
    let thought = Latch::new();
    agent.prompt(&thought.thinking());
    agent.await_state(&[Working]);
    // The terminal becomes 40 columns wide.
    agent.rig.person.resizes_to(40);
    agent.types("half a line");
    agent.shows("half a line");
    agent.remains(&[Working]);
    agent.time_state(REST, "a turn ends", thought.open());
    agent.rig.person.resizes_to(120);
    agent.erase_line();
    agent.no_longer_shows("half a line");
}

fn cause_api_error(agent: &Agent) -> Instant {
    step("an API error");
    agent.prompt(&format!("DO[fail {}]", agent.harness.fatal_status));
    agent.shows("scripted failure")
}

fn check_subagent(agent: &Agent) {
    step("a subagent");
    let tool = Latch::new();
    agent.prompt(&format!("DO[subagent {}]", tool.command()));
    let started = tool.await_running();
    agent.status_when("one subagent", |status| status.subagents == 1);
    agent.time_state(&[Working], "a subagent", started);
    agent.remains(&[Working]);
    agent.time_state(REST, "a subagent ends", tool.open());
    agent.status_when("no subagent", |status| status.subagents == 0);
    // Claude starts a turn of its own to read the result.
    agent.settles();
}

fn check_imitated_dialog(agent: &Agent) {
    step("an answer that imitates a dialog");
    let answer = Path::new(HOME).join("answer");
    fs::write(&answer, format!("The end.\n\n{}", agent.harness.permission.imitation)).unwrap();
    let thought = Latch::new();
    agent.timed_prompt(&format!("{} DO[recite {}]", thought.thinking(), answer.display()));
    thought.open();
    agent.time_state(REST, "an answer imitates a dialog", agent.shows(agent.harness.permission.shows));
    agent.remains(REST);
}

fn check_exit_and_kill(agent: &Agent) {
    step("exit");
    agent.type_command(agent.harness.exit);
    agent.press(&["Enter"]);
    agent.time_state(&[Gone], "exit", agent.returns_to_shell());

    step("kill -9 in the middle of a turn");
    agent.restart();
    agent.timed_prompt(&Latch::new().thinking());
    agent.time_state(&[Gone], "kill -9", agent.kill_foreground());
}
