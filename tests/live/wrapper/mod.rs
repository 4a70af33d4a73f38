//! An agent under `muxhive run` is the same agent, with its hooks, behind the same guard.

mod terminal;

use std::fs;
use std::path::Path;

use muxhive_protocol::{Control, Hold, Source, State};
use nix::sys::signal::Signal;

use crate::rig::{Agent, HOME, Harness, Journey, MuxKind, REST, Rig};
use crate::rig::{each_harness, matrix, signal, stays, step, until};

pub fn journeys() -> Vec<Journey> {
    let mut journeys = matrix(
        "wrapped_agent_is_one_agent_behind_the_same_guard",
        &["claude::tmux"],
        is_one_agent_behind_the_same_guard,
    );
    journeys.extend(each_harness("wrapped_agent_looks_the_same", &[], looks_like_a_bare_agent));
    journeys.extend(terminal::journeys());
    journeys
}

/// Reads the settings files that `muxhive run` must not change.
fn settings() -> [Option<Vec<u8>>; 3] {
    [".claude/settings.json", ".config/opencode/opencode.json", ".config/opencode/plugins/muxhive.ts"]
        .map(|file| fs::read(Path::new(HOME).join(file)).ok())
}

fn is_one_agent_behind_the_same_guard(harness: &'static Harness, mux: MuxKind) {
    let rig = Rig::new(mux);
    // Starts the sidecar with a debug log, in which `check_hooks_added_at_launch` counts hooks.
    rig.shell().run("MUXHIVE_LOG=debug muxhive ping");
    rig.shell().shows("pid");
    rig.up();
    let (before, gets_hooks_at_launch) = (settings(), ["claude", "opencode"].contains(&harness.id));
    let agent = rig.launch_by(&format!("muxhive run -- {}", harness.id), harness, "api");
    agent.ready();
    let status = agent.await_state(REST);

    step("it is one agent, in its pane");
    agent.deliver("through the wrappedterminal");
    assert_eq!((rig.muxhive.agents().len(), &*status.harness), (1, harness.id));
    assert!(!status.position.is_empty());
    rig.shell().visit();
    rig.muxhive.ok(&["jump", "api"]);
    until("the jump", || rig.mux.focused().as_ref() == Some(&agent.id));
    agent.settles();

    step("a draft, and a permission prompt");
    agent.types("DO[run touch allowed]");
    agent.shows("touch allowed");
    let long = format!("longtext{}", "\nand one more line of it".repeat(400));
    let message = agent.send(&long);
    agent.await_hold(&message, Hold::Draft);
    agent.press(&["Enter"]);
    agent.shows(harness.permission.shows);
    agent.await_hold(&message, Hold::Dialog);
    if harness.id == "codex" {
        let evidence = agent.await_state(&[State::NeedsYou]).evidence;
        assert_eq!((evidence.source, &*evidence.detail), (Source::Report, "OSC 7501: blocked"));
    }
    agent.answer(harness.permission.accept);
    agent.receives(&message);
    agent.settles();

    if gets_hooks_at_launch {
        assert_eq!(settings(), before, "a settings file was changed");
        check_hooks_added_at_launch(&agent);
    }

    // Gemini CLI takes Ctrl-Z for undo.
    if harness.id != "gemini" {
        step("Ctrl-Z");
        agent.press(&["C-z"]);
        agent.returns_to_shell();
        let message = agent.send("after a suspension");
        agent.await_hold(&message, Hold::Gone);
        agent.run("fg");
        agent.receives(&message);
        agent.settles();
    }

    step("it outlives the sidecar");
    signal(rig.muxhive.sidecar_pid(), Signal::SIGKILL);
    agent.prompt("alone");
    agent.deliver("from the nextsidecar");
    agent.settles();
    assert_eq!(agent.await_state(REST).id, status.id);

    step("exit");
    agent.type_command(harness.exit);
    agent.press(&["Enter"]);
    agent.returns_to_shell();
    agent.await_state(&[State::Gone]);
}

fn check_hooks_added_at_launch(agent: &Agent) {
    let muxhive = &agent.rig.muxhive;
    step("its hooks carry a pause");
    assert_eq!(agent.await_state(REST).degraded, []);
    muxhive.ok(&["pause", "api"]);
    let turn = agent.prompt("DO[run mark paused]");
    agent.status_when("the tool to be held", |status| {
        (status.state, status.control) == (State::Working, Control::Paused)
    });
    muxhive.ok(&["resume", "api"]);
    agent.rig.model.receives(&turn.prompt, 1);
    agent.settles();

    step("`setup` during the session doubles no hook");
    let name = if agent.harness.id == "claude" { "hook UserPromptSubmit" } else { "hook chat.message" };
    let log = Path::new(HOME).join(".local/state/muxhive/sidecar.log");
    let prompt_hook_count = || fs::read_to_string(&log).unwrap().matches(name).count();
    muxhive.ok(&["setup", agent.harness.id, "--yes"]);
    let before = prompt_hook_count();
    stays("the CLI has time to reload", || prompt_hook_count() == before);
    agent.deliver("after the setupcommand");
    agent.settles();
    assert_eq!(prompt_hook_count(), before + 1);
}

/// Checks that a wrapped agent looks like a bare one, cell for cell, with attributes, cursor and terminal
/// modes.
fn looks_like_a_bare_agent(harness: &'static Harness) {
    let rig = Rig::new(MuxKind::Tmux);
    let start = |command: &str| {
        let agent = rig.launch_by(&format!("clear; {command}"), harness, "api");
        agent.ready();
        agent.types("/");
        agent.shows(harness.pickers[0].shows);
        agent.press(&["BSpace"]);
        agent.no_longer_shows(harness.pickers[0].shows);
        agent.pastes("a draft 日本語\nof two lines");
        agent.shows("of two lines");
        agent
    };
    let agents = [harness.id, &format!("muxhive run -- {}", harness.id)].map(start);
    // Above the box are greetings and tips that are picked at random.
    terminal::until_alike([&agents[0], &agents[1]], "a draft");
}
