//! `halt --now` ends a running tool, `stop` ends the agent, and `restore` brings it back.

use muxhive_protocol::{Control, MessageState, Restored, State};

use super::{assert_refused, run_count};
use crate::rig::{Agent, CLAUDE, CODEX, Harness, Journey, Latch, MuxKind, Rig, Tier};
use crate::rig::{each_harness, pid_by_last_args, stays, step, until};

/// What the agent says in its first turn, by which its conversation is known again.
const KEEPSAKE: &str = "keepsake";

pub fn journeys() -> Vec<Journey> {
    let mut journeys = each_harness("halt_now_then_stop_and_restore", &[], |harness| {
        interrupts_and_stops(harness, MuxKind::Tmux, harness.id)
    });
    journeys.extend([
        Journey::new("claude::zellij::halt_now_then_stop_and_restore", Tier::Full, || {
            interrupts_and_stops(&CLAUDE, MuxKind::Zellij, "claude")
        }),
        Journey::new("codex::tmux::halt_now_then_stop_with_a_wrapper_and_no_daemon", Tier::Full, || {
            interrupts_and_stops(&CODEX, MuxKind::Tmux, "muxhive run -- codex --no-daemon")
        }),
    ]);
    journeys
}

fn is_running(tool: &Latch) -> bool {
    pid_by_last_args(&["await-file", tool.path().to_str().unwrap()]).is_some()
}

/// Has the agent start a tool that does not end.
fn start_tool(agent: &Agent) -> Latch {
    let tool = Latch::new();
    agent.prompt(&format!("DO[run {}]", tool.command()));
    tool.await_running();
    tool
}

/// Has the agent start a tool that does not end, and the person type a draft meanwhile.
fn start_tool_and_draft(agent: &Agent) -> Latch {
    let tool = start_tool(agent);
    agent.types("halfathought");
    agent.shows("halfathought");
    tool
}

fn interrupts_and_stops(harness: &'static Harness, mux: MuxKind, command: &str) {
    let rig = Rig::with_hooks(harness, mux);
    let agent = rig.launch_by(command, harness, "api");
    agent.ready();
    agent.settles();
    agent.prompt(&format!("DO[say {KEEPSAKE}]"));
    agent.settles();
    let has_daemon = command == "codex";
    // The daemon descends from the first Codex, and runs the tools of every other.
    let neighbours_tool = has_daemon.then(|| start_tool(&rig.start(harness, "web")));
    interrupt_a_tool(&agent, has_daemon);
    stop_and_restore(&agent);
    stop_while_paused(&rig);
    assert!(neighbours_tool.is_none_or(|tool| is_running(&tool)), "another agent's tool was ended");
}

fn interrupt_a_tool(agent: &Agent, has_daemon: bool) {
    let muxhive = &agent.rig.muxhive;
    let tool = start_tool_and_draft(agent);
    // Codex's daemon ends a turn with no key, so there a draft is not in the way.
    let needs_key = !has_daemon;
    if needs_key {
        step("with a draft, halt --now is refused and changes nothing");
        assert_refused(agent, &["halt", "api", "--now"], "draft");
        assert!(is_running(&tool) && agent.screen().contains("halfathought"));
        assert_eq!(agent.status().unwrap().control, Control::None);
        agent.erase_line();
        agent.no_longer_shows("halfathought");
    }

    step("halt --now ends the turn and its tool");
    muxhive.ok(&["halt", "api", "--now"]);
    muxhive.ok(&["wait", "api", "--for", "halted"]);
    until("the tool to end", || !is_running(&tool));
    if !needs_key {
        agent.shows("halfathought");
        agent.erase_line();
    }
    agent.settles();
    muxhive.ok(&["resume", "api"]);
}

fn stop_and_restore(agent: &Agent) {
    let rig = agent.rig;
    let tool = start_tool_and_draft(agent);
    let message = agent.send("waitinglong");

    step("at a terminal, stop says what would be lost, and takes no for an answer");
    let shell = rig.shell();
    shell.run("muxhive stop api");
    shell.shows("is working, and");
    // Codex counts the running command as background work, which the question names in between.
    shell.shows("has a draft");
    shell.run("n");
    shell.shows("api runs on");
    assert!(is_running(&tool));

    step("stop leaves no tool running, and a shell that works");
    assert_eq!(rig.muxhive.json::<muxhive_protocol::Agent>(&["stop", "api"]).state, State::Gone);
    assert!(!is_running(&tool));
    let ran_on =
        rig.model.requests(|request| request.prompt.contains(&tool.command()) && request.tool_results > 0);
    assert!(ran_on.is_empty(), "the turn went on while its agent was being stopped");
    assert_eq!(rig.muxhive.message(message.id).state, MessageState::Cancelled);
    agent.returns_to_shell();
    if rig.mux.kind == MuxKind::Tmux {
        let modes = "#{alternate_on} #{mouse_any_flag} #{cursor_flag}";
        assert_eq!(rig.mux.command(&["display", "-p", "-t", &agent.id, modes]).trim(), "0 0 1");
    }
    // With the CLI's keyboard modes still set, the shell would not read these keys as erasing the line.
    agent.types("junk");
    agent.erase_line();
    agent.run("clear; echo $((6 * 7))sane");
    agent.shows("42sane");

    step("only its name restores it, with its conversation and the message that is retried");
    assert_eq!(rig.muxhive.json::<Restored>(&["restore"]), Restored::default());
    rig.muxhive.ok(&["restore", "api"]);
    rig.muxhive.ok(&["queue", "retry", &message.id.to_string()]);
    assert!(rig.model.receives("waitinglong", 0).raw.contains(KEEPSAKE), "it has lost its conversation");
    assert!(!rig.model.has_seen("halfathought"), "a draft was submitted");
}

fn stop_while_paused(rig: &Rig) {
    step("a tool that a pause holds does not run when its agent is stopped");
    let thought = Latch::new();
    rig.muxhive.send("api", &format!("{} DO[run mark held]", thought.thinking()));
    rig.model.receives("mark held", 0);
    rig.muxhive.ok(&["pause", "api"]);
    thought.open();
    rig.muxhive.ok(&["wait", "api", "--for", "paused"]);
    rig.muxhive.ok(&["stop", "api"]);
    stays("the held tool has not run", || run_count("held") == 0);
}
