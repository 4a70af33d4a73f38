//! Panes that give no hooks: a shell, any CLI, an agent that is only a screen, and a CLI known from data alone.

use std::path::Path;

use muxhive_protocol::State::{Done, Error, Gone, NeedsYou, Unknown, Working};
use muxhive_protocol::{Degraded, Floor, Hold, MessageState, Source};

use crate::rig::{Agent, CLAUDE, Journey, Latch, MuxKind, PI, PROJECT, Pane, REST, Rig};
use crate::rig::{each_mux, stays, step, until, until_some};

pub fn journeys() -> Vec<Journey> {
    [
        each_mux(
            "shell::MUX::a_shell_and_any_cli_claim_no_more_than_they_know",
            &[MuxKind::Tmux],
            shell_and_unknown_cli_are_read,
        ),
        each_mux(
            "claude::MUX::adopted_agent_is_read_from_its_screen",
            &[],
            adopted_agent_is_read_from_its_screen,
        ),
        each_mux(
            "pi::MUX::profile_data_alone_gives_a_light_and_a_guard",
            &[MuxKind::Tmux],
            profile_alone_gives_light_and_guard,
        ),
    ]
    .into_iter()
    .flatten()
    .collect()
}

/// Waits until what runs in the pane, on the floor or not, has this harness and one of these states.
#[track_caller]
fn await_occupant(pane: &Pane, harness: &str, states: &[muxhive_protocol::State]) -> muxhive_protocol::Agent {
    until_some(&format!("{harness} to be one of {states:?}"), || {
        let mut agents = pane.rig.muxhive.json::<Floor>(&["status", &pane.id]).agents;
        agents.pop().filter(|agent| agent.harness == harness && states.contains(&agent.state))
    })
}

fn shell_and_unknown_cli_are_read(mux: MuxKind) {
    let rig = Rig::new(mux);
    rig.up();
    check_shell(&rig.open(&Path::new(PROJECT).join("build")));
    check_unknown_cli(&rig.open(&Path::new(PROJECT).join("repl")));
}

fn check_shell(pane: &Pane) {
    let muxhive = &pane.rig.muxhive;
    step("a shell works while a command has its keyboard");
    await_occupant(pane, "shell", REST);
    assert_eq!(muxhive.agents(), [], "asking about a shell put it on the floor");
    let command = Latch::new();
    pane.run(&command.command());
    assert_eq!(await_occupant(pane, "shell", &[Working]).evidence.source, Source::Process);
    command.open();
    await_occupant(pane, "shell", REST);

    step("a script reports its own status");
    let (before_needs_you, before_error) = (Latch::new(), Latch::new());
    pane.run(&format!(
        "muxhive report working --log 'step #2 of 5' --progress 40; {}; muxhive report needs_you; {}; \
         muxhive report error",
        before_needs_you.command(),
        before_error.command()
    ));
    before_needs_you.await_running();
    let status = await_occupant(pane, "shell", &[Working]);
    assert_eq!((status.log.as_deref(), status.progress), (Some("step #2 of 5"), Some(40)));
    before_needs_you.open();
    assert_eq!(await_occupant(pane, "shell", &[NeedsYou]).evidence.source, Source::Report);
    stays("the report stands", || muxhive.agents().iter().map(|agent| agent.state).eq([NeedsYou]));
    before_error.open();
    await_occupant(pane, "shell", &[Error]);

    step("a message for a shell is refused");
    let refused = muxhive.run(&["send", &pane.id, "touch marker"], b"");
    assert!(refused.code == Some(1) && refused.stderr.contains("is a shell"), "{refused}");
    assert_eq!(muxhive.messages(), []);
}

fn check_unknown_cli(pane: &Pane) {
    let muxhive = &pane.rig.muxhive;
    step("any CLI is unknown while it is silent");
    pane.run("python3 -q");
    pane.shows(">>>");
    await_occupant(pane, "generic", &[Unknown]);

    step("its messages wait until they are forced");
    let message = muxhive.send(&pane.id, "print('ran', file=open('forced', 'a'))");
    until("the hold", || muxhive.message(message.id).hold == Some(Hold::Unknown));
    stays("the pane is left alone", || !pane.screen().contains("forced"));
    muxhive.ok(&["queue", "force", &message.id.to_string(), "--yes"]);
    until("it to run once", || std::fs::read(pane.dir.join("forced")).is_ok_and(|text| text == b"ran\n"));
    until("it to end with no receipt", || muxhive.message(message.id).state == MessageState::Unconfirmed);

    step("a line that a terminal may cut is refused");
    let refused = muxhive.run(&["send", &pane.id, &"x".repeat(1024)], b"");
    assert!(refused.code != Some(0) && refused.stderr.contains("1023"), "{refused}");

    step("it works while it prints, and needs you at a yes-or-no question");
    let latch = Latch::new();
    pane.run("import os, time");
    pane.run(&format!("while not os.path.exists({:?}): print(time.time()); time.sleep(.2)", latch.path()));
    pane.press(&["Enter"]);
    await_occupant(pane, "generic", &[Working]);
    latch.open();
    await_occupant(pane, "generic", &[Unknown]);
    pane.run("input('Overwrite? [y/N] ')");
    await_occupant(pane, "generic", &[NeedsYou]);
    pane.run("n");
    await_occupant(pane, "generic", &[Unknown]);
}

fn adopted_agent_is_read_from_its_screen(mux: MuxKind) {
    let rig = Rig::new(mux);
    rig.up();
    let agent = Agent::new(&CLAUDE, rig.open(Path::new(PROJECT)));
    agent.run(&crate::identity::as_if_behind_ssh("claude"));
    agent.ready();
    assert_eq!(rig.muxhive.agents(), []);

    step("adopt");
    rig.muxhive.ok(&["adopt", &agent.id, "--harness", "claude"]);
    assert_eq!(agent.await_state(REST).degraded, [Degraded::ScreenOnly]);

    step("its light and its guard go by the screen");
    let thought = Latch::new();
    let turn = agent.prompt(&format!("{} DO[run touch x]", thought.thinking()));
    agent.time_state(&[Working], "a prompt", turn.at);
    thought.open();
    agent.time_state(&[NeedsYou], "a permission prompt", agent.shows(CLAUDE.permission.shows));
    assert_eq!(agent.await_state(&[NeedsYou]).evidence.source, Source::Screen);
    let message = agent.send("throughtherelay");
    agent.assert_stays_held(&message, Hold::Dialog);
    agent.answer(CLAUDE.permission.accept);
    agent.arrives_without_receipt(&message);

    step("exit");
    agent.settles();
    agent.type_command(CLAUDE.exit);
    agent.press(&["Enter"]);
    agent.time_state(&[Gone], "exit", agent.returns_to_shell());
}

fn profile_alone_gives_light_and_guard(mux: MuxKind) {
    let rig = Rig::new(mux);
    rig.up();
    let agent = rig.start(&PI, "api");

    step("a turn");
    let tool = Latch::new();
    let turn = agent.prompt(&format!("DO[run {}]", tool.command()));
    agent.time_state(&[Working], "a prompt", turn.at);
    rig.shell().visit();
    agent.time_state(&[Done], "a turn ends", tool.open());

    step("a draft holds a message");
    agent.types("half a line");
    agent.shows("half a line");
    let message = agent.send("afterdraft");
    agent.assert_stays_held(&message, Hold::Draft);
    agent.erase_line();
    agent.arrives_without_receipt(&message);

    step("texts");
    let long = format!("longtext{}", "\nand one more line of it".repeat(100));
    for text in ["!touch x", "/new slashcommand", "日本語 🐝\ntwolines", "backslash \\", &long] {
        agent.arrives_without_receipt(&agent.send(text));
    }
    assert!(!agent.dir.join("x").exists(), "`!touch x` ran");
    agent.settles();

    step("Esc, an API error, and exit");
    let turn = agent.prompt(&Latch::new().thinking());
    agent.time_state(&[Working], "a prompt", turn.at);
    agent.time_state(REST, "Esc while thinking", agent.press(PI.interrupt));
    agent.prompt(&format!("DO[fail {}]", PI.fatal_status));
    agent.time_state(&[Error], "an API error", agent.shows("scripted failure"));
    agent.type_command(PI.exit);
    agent.press(&["Enter"]);
    agent.time_state(&[Gone], "exit", agent.returns_to_shell());
}
