//! What the person writes on the floor, and what the floor and the bar then say of it.

use std::path::Path;

use muxhive_protocol::{Activity, Control, State};
use nix::sys::signal::Signal;

use crate::rig::{CLAUDE, Journey, Latch, MuxKind, PROJECT, Rig, Tier};
use crate::rig::{each_mux, pid_by_last_args, signal, step, until, until_some};

pub fn journeys() -> Vec<Journey> {
    let mut journeys =
        each_mux("MUX::a_draft_outlives_the_floor_however_it_closes", &[], draft_outlives_the_floor);
    journeys.extend(each_mux(
        "claude::MUX::the_floor_follows_a_message_until_it_arrives",
        &[],
        floor_shows_a_messages_progress,
    ));
    journeys.push(Journey::new(
        "claude::tmux::the_bar_counts_paused_halted_and_retrying",
        Tier::Full,
        bar_counts_paused_halted_and_retrying,
    ));
    journeys
}

fn draft_outlives_the_floor(mux: MuxKind) {
    let rig = Rig::new(mux);
    rig.up();
    rig.open(&Path::new(PROJECT).join("api")).runs_unknown_cli("api");
    rig.shell().visit();
    let person = &rig.person;
    let open_message = || {
        rig.shortcut_once_bound(person, "F");
        person.sees("m message");
        person.press(&["m"]);
        person.sees("Message to api");
    };

    step("Esc, and q");
    open_message();
    person.types("half");
    person.sees(" half");
    person.press(&["Escape"]);
    person.sees("q close");
    person.press(&["q"]);
    person.no_longer_sees("q close");
    open_message();
    person.sees(" half");

    step("the multiplexer closes the floor");
    person.types(" written");
    person.sees("half written");
    match mux {
        MuxKind::Tmux => _ = rig.mux.command(&["display-popup", "-C"]),
        // These are zellij's keys for closing the pane in focus.
        _ => _ = person.press(&["C-p", "x"]),
    }
    person.no_longer_sees("half written");
    rig.up();
    open_message();
    person.sees("half written");

    if mux == MuxKind::Tmux {
        step("the floor is killed");
        person.types(" twice");
        person.sees("half written twice");
        signal(until_some("the floor", || pid_by_last_args(&["floor", "--popup"])), Signal::SIGKILL);
        person.no_longer_sees("half written");
        open_message();
        person.sees("half written twice");
    }

    step("once sent, it is no draft");
    person.press(&["Enter"]);
    until("the message", || {
        rig.muxhive.messages().iter().any(|message| message.text.starts_with("half written"))
    });
    person.press(&["q"]);
    person.no_longer_sees("q close");
    open_message();
    person.types("fresh");
    person.sees(" fresh");
    assert!(!person.screen().contains("half written"), "{}", person.screen());
}

fn floor_shows_a_messages_progress(mux: MuxKind) {
    let rig = Rig::with_hooks(&CLAUDE, mux);
    let (agent, person, thought) = (rig.start(&CLAUDE, "api"), &rig.person, Latch::new());
    agent.prompt(&thought.thinking());
    agent.await_state(&[State::Working]);
    rig.shell().visit();
    rig.shortcut(person, "F");
    person.sees("m message");
    // `m` opens the message, and the rest is its text.
    person.types("mafterwards");
    person.press(&["Enter"]);
    person.sees("The message to api is queued");
    thought.open();
    rig.model.receives("afterwards", 0);
    person.sees("The message to api is delivered");
    println!("{}", person.screen());
}

fn bar_counts_paused_halted_and_retrying() {
    let rig = Rig::with_hooks(&CLAUDE, MuxKind::Tmux);
    let agent = rig.launch_by("CLAUDE_CODE_MAX_RETRIES=10 claude", &CLAUDE, "api");
    agent.ready();
    let (person, thought) = (&rig.person, Latch::new());
    agent.prompt(&format!("{} DO[run mark held]", thought.thinking()));
    person.sees("1 working");
    rig.muxhive.ok(&["pause", "api"]);
    thought.open();
    agent.status_when("the pause", |status| status.control == Control::Paused);
    person.sees("1 paused");
    rig.muxhive.ok(&["halt", "api"]);
    person.sees("1 halted");
    rig.muxhive.ok(&["resume", "api"]);
    agent.settles();
    agent.prompt("DO[fail 429]");
    agent.status_when("a retry", |status| status.activity == Some(Activity::Retrying));
    person.sees("1 retrying");
}
