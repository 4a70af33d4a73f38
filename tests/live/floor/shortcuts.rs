//! muxhive's key bindings in the multiplexer.

use std::path::Path;

use muxhive_protocol::{Control, State};
use serde_json::Value;

use crate::rig::{
    Agent, CLAUDE, Journey, Latch, MuxKind, PROJECT, Person, Rig, each_mux, step, until, write_file,
};

pub fn journeys() -> Vec<Journey> {
    let mut journeys = each_mux(
        "claude::MUX::floor_keys_act_once_with_two_clients_and_after_a_reattach",
        &[],
        keys_act_once,
    );
    journeys.extend(each_mux(
        "MUX::floor_keys_are_configurable_and_replace_none",
        &[],
        configured_keys_spare_the_persons_own,
    ));
    journeys
}

/// Steers, pauses, resumes and halts the agent whose pane this person has in focus.
/// `round` counts the calls of this function, from 1.
fn steer_pause_and_halt(agent: &Agent, person: &Person, round: usize) {
    let (rig, thought) = (agent.rig, Latch::new());
    agent.deliver(&format!("{} DO[run mark key] round{round}", thought.thinking()));
    agent.await_state(&[State::Working]);
    rig.shortcut_once_bound(person, "S");
    person.sees("Steer api");
    person.press(&["x", "Enter"]);
    // The popup has the focus until the steer is accepted, which is after its box has closed.
    person.sees("esc to interrupt");
    for (key, control, notice) in [
        ("P", Control::Pausing, "api is pausing"),
        ("P", Control::None, "api goes on"),
        ("H", Control::Halting, "api is halting"),
    ] {
        rig.shortcut(person, key);
        person.sees(notice);
        assert_eq!(agent.status().unwrap().control, control);
    }
    thought.open();
    agent.status_when("the halt", |status| status.control == Control::Halted);
    let log = rig.muxhive.json::<Value>(&["log"])["log"].take();
    let count = |action| log.as_array().unwrap().iter().filter(|entry| entry["action"] == action).count();
    assert_eq!(["steer", "pause", "halt"].map(count), [round; 3]);
    // The halt came before any hook could carry the steer, so the steer becomes a message.
    agent.status_when("the late steer to be queued", |status| status.queued == 1);
    rig.muxhive.ok(&["resume", "api"]);
    until("the late steer to go", || agent.status().unwrap().queued == 0);
    agent.settles();
    agent.clears_conversation();
}

fn keys_act_once(mux: MuxKind) {
    let rig = Rig::with_hooks(&CLAUDE, mux);
    let agent = rig.start(&CLAUDE, "api");
    let second = rig.second_person(None);
    step("the second client's keys");
    steer_pause_and_halt(&agent, &second, 1);
    step("the first client's keys, after the second has left and the first has attached again");
    second.close_terminal();
    rig.detach();
    rig.attach();
    agent.visit();
    steer_pause_and_halt(&agent, &rig.person, 2);
    // A finished turn still wants attention until the person has watched it for a moment.
    agent.await_state(&[State::Idle]);
    rig.shortcut(&rig.person, "N");
    rig.person.sees("nobody needs you");

    step("next takes the longest need first, then errors, then what is done, and skips a snoozed agent");
    let panes =
        ["done", "error", "long", "short", "snoozed"].map(|name| rig.open(&Path::new(PROJECT).join(name)));
    rig.shell().visit();
    for (index, state) in [(4, "needs_you"), (0, "done"), (1, "error"), (2, "needs_you"), (3, "needs_you")] {
        panes[index].reports(state);
    }
    rig.muxhive.ok(&["snooze", "snoozed"]);
    for index in [2, 3, 1, 0, 2] {
        rig.shortcut(&rig.person, "N");
        until("the jump", || rig.mux.focused().as_ref() == Some(&panes[index].id));
    }
}

fn configured_keys_spare_the_persons_own(mux: MuxKind) {
    let persons_binding = match mux {
        MuxKind::Tmux => "bind N send-keys my-own-key\n",
        _ => {
            "keybinds {\n session {\n bind \"N\" { WriteChars \"my-own-key\"; SwitchToMode \"Normal\"; }\n }\n}\n"
        }
    };
    let rig = Rig::configured(mux, persons_binding);
    let assert_persons_key_works = || {
        rig.person.press(&["C-u"]);
        rig.person.no_longer_sees("my-own-key");
        rig.shortcut(&rig.person, "N");
        rig.person.sees("my-own-key");
    };
    rig.up();
    let printed = rig.muxhive.ok(&["up"]);
    assert!(printed.contains("N is bound already"), "{printed}");
    assert_persons_key_works();

    step("the config moves a key, live");
    write_file(
        ".config/muxhive/config.toml",
        "[keys]\nfloor = 'Y'\nnext = 'F'\n[floor]\nascii = true\nview = 'office'",
    );
    until("the config to be in force", || rig.muxhive.json::<Value>(&["status"])["style"]["ascii"] == true);
    until("the keys to move", || {
        rig.muxhive.ok(&["doctor"]).lines().all(|line| !line.contains("bound already"))
    });
    until("tmux's keys to move", || {
        mux != MuxKind::Tmux || rig.mux.command(&["list-keys", "-N"]).contains("C-b Y")
    });
    rig.shortcut(&rig.person, "F");
    rig.person.sees("nobody needs you");
    rig.shell().reports("working");
    rig.shortcut(&rig.person, "Y");
    // This is the border of the mailbox in the office view, drawn in ASCII.
    rig.person.sees("+ mailbox -");
    rig.person.press(&["q"]);
    rig.person.no_longer_sees("mailbox");
    rig.muxhive.ok(&["down"]);
    assert_persons_key_works();
}
