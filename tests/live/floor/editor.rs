//! A message that is written in the person's own editor, from tmux's popup.

use std::path::Path;

use muxhive_floor::LOST_AFTER_MS;

use crate::rig::{Journey, MuxKind, PROJECT, Rig, Tier, step, until};

pub fn journeys() -> Vec<Journey> {
    vec![Journey::new(
        "tmux::a_message_is_written_in_vim_from_the_popup",
        Tier::Full,
        message_is_written_in_vim,
    )]
}

fn message_is_written_in_vim() {
    let rig = Rig::new(MuxKind::Tmux);
    rig.up();
    rig.open(&Path::new(PROJECT).join("api")).runs_unknown_cli("api");
    rig.shell().visit();
    let person = &rig.person;
    let open_message = |editor: &str| {
        rig.mux.command(&["set-environment", "-g", "VISUAL", editor]);
        rig.shortcut(person, "F");
        person.sees("m message");
        person.press(&["m"]);
        person.sees("Message to api");
    };

    step("the keys for words, and an editor that is missing");
    open_message("no-such-editor");
    person.types("first wrong line");
    person.press(&["C-Left", "M-BSpace", "M-f", "C-g"]);
    person.sees("cannot run `no-such-editor`");
    person.sees("first line");
    rig.mux.command(&["display-popup", "-C"]);
    person.no_longer_sees("first line");

    step("Ctrl-C ends an editor that waits, and not the floor");
    open_message("echo waiting for the editor; tail -f");
    person.press(&["C-g"]);
    person.sees("waiting for the editor");
    person.press(&["C-c"]);
    person.sees("failed");
    person.sees("first line");
    rig.mux.command(&["display-popup", "-C"]);
    person.no_longer_sees("first line");

    step("vim gets every key, for longer than the sidecar may be silent");
    open_message("vim --clean -n");
    person.press(&["C-g"]);
    person.sees("message.md");
    let age_ms = || rig.muxhive.json::<muxhive_protocol::Floor>(&["status"]).agents[0].state_ms;
    let opened_at = age_ms();
    person.types("osecond line, 日本語");
    person.sees("second line");
    until("the floor's last drawing to be old", || age_ms() > opened_at + LOST_AFTER_MS);
    person.press(&["Escape", "Z", "Z"]);
    until("the floor to be back", || {
        let screen = person.screen();
        assert!(!screen.contains("lost"), "{screen}");
        screen.contains("Message to api")
    });
    person.press(&["!", "Enter"]);
    until("the message", || {
        rig.muxhive.messages().iter().any(|message| message.text == "first line\nsecond line, 日本語!")
    });
}
