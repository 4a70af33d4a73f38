//! Tests that the rules for an unknown CLI claim no more than they know.

use muxhive_core::screen::{Capture, Input};
use muxhive_protocol::State;

use crate::recordings::{CaptureParts, assert_all, rules};

#[test]
fn the_generic_rules_are_right_or_say_unknown_and_never_find_a_box() {
    let rules = rules("generic");
    assert_all(|recording| {
        // With no box to anchor to, a draft that quotes a hint or a question is read as that.
        let quotes = ["paste_dialog", "paste_question"].contains(&recording.label.name.as_str());
        let judged = !recording.label.needs_more_than_screen && !quotes;
        // Grok Build's title spins on after a turn, and Copilot CLI offers to interrupt a background command.
        let looks_busy = recording.harness == "grok"
            || recording.harness == "copilot" && recording.label.name == "background";
        (recording.parts == CaptureParts::All && judged && !looks_busy).then(|| {
            let reading = rules.read(&recording.capture);
            let input = if reading.state() == State::NeedsYou { Input::Dialog } else { Input::Unrecognised };
            let is_right = [Input::Unrecognised, input].contains(&reading.input);
            is_right && [State::Unknown, recording.label.state].contains(&reading.state())
        })
    });
}

#[test]
fn only_an_open_question_or_a_live_hint_gives_a_state() {
    let rules = rules("generic");
    for (ansi, state) in [
        ("", State::Unknown),
        ("> ", State::Unknown),
        ("Overwrite a.txt? [y/N] ", State::NeedsYou),
        ("Overwrite a.txt? [y/N] y", State::Unknown),
        ("Overwrite a.txt? [y/N]\ndone", State::Unknown),
        ("Add file to the chat? (Y)es/(N)o [Yes]: ", State::NeedsYou),
        ("[sudo] password for dev: ", State::NeedsYou),
        ("thinking\nesc to interrupt", State::Working),
        ("thinking\nesc to interrupt\ndev@box:~$ ", State::Unknown),
    ] {
        let reading = rules.read(&Capture { ansi: ansi.into(), cols: 80, rows: 24, ..Capture::default() });
        assert_eq!((reading.state(), reading.safe_to_type()), (state, false), "{ansi:?}");
    }
}
