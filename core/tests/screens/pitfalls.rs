//! Tests on screens that other agent monitors have misread. A test of recordings runs at every recorded
//! width, with and without the title and cursor.

use muxhive_core::screen::{Capture, Input, Shows};
use muxhive_protocol::{FailureCause, State};

use crate::recordings::{Recording, assert_all, original_of, rules};

/// Asserts `is_right` for each recording whose name contains one of `names`.
fn assert_named(names: &[&str], is_right: impl Fn(&Recording) -> bool) {
    for name in names {
        assert_all(|recording| recording.label.name.contains(name).then(|| is_right(recording)));
    }
}

#[test]
fn a_running_turn_is_never_at_rest_though_a_draft_or_a_narrow_pane_hides_the_busy_hint() {
    assert_all(|recording| {
        (recording.label.state == State::Working).then(|| !recording.reading.state().at_rest())
    });
}

#[test]
fn a_spinner_is_enough_when_the_interrupt_key_is_unbound() {
    for (harness, hint) in
        [("claude", "to interrupt"), ("codex", "to interrupt"), ("gemini", "esc to cancel")]
    {
        let rules = rules(harness);
        assert_all(|Recording { harness: recorded, label, capture, .. }| {
            (recorded == harness && label.name == "working" && capture.ansi.contains(hint)).then(|| {
                let ansi = capture.ansi.replace(hint, "");
                rules.read(&Capture { ansi, ..capture.clone() }).state() == State::Working
            })
        });
    }
}

#[test]
fn a_usage_limit_is_an_error_with_its_reset_time() {
    assert_all(|recording| {
        (recording.label.name == "usage_limit" && recording.label.state == State::Error).then(|| {
            recording.reading.rule_match().is_some_and(|rule_match| {
                let detail = rule_match.detail.as_deref().unwrap_or_default();
                // Each recorded limit resets at 45 minutes past the hour.
                rule_match.shows == Shows::Error(FailureCause::Limit) && detail.contains(":45")
            })
        })
    });
}

#[test]
fn a_trust_or_resume_menu_at_the_start_needs_you() {
    assert_named(&["trust", "resume_menu"], |Recording { reading, .. }| {
        reading.state() == State::NeedsYou && reading.input == Input::Dialog
    });
}

#[test]
fn a_menu_that_the_person_opened_does_not_need_them() {
    assert_named(&["model_menu", "dialog_model", "picker"], |Recording { reading, .. }| {
        // In a small pane, a menu may cover every sign of rest.
        matches!(reading.state(), State::Idle | State::Unknown) && !reading.safe_to_type()
    });
}

#[test]
fn an_answer_that_imitates_dialogs_and_spinners_is_read_as_idle() {
    assert_named(&["imitation"], |recording| {
        recording.reading.state() == State::Idle && recording.reading.safe_to_type()
    });
}

#[test]
fn a_draft_that_imitates_a_border_a_dialog_or_a_placeholder_is_a_draft() {
    assert_named(&["paste_border", "paste_dialog", "paste_marker", "imitates_placeholder"], |recording| {
        recording.reading.state() == State::Idle && matches!(recording.reading.input, Input::Draft(_))
    });
}

#[test]
fn another_clis_screen_is_never_safe_to_type_into() {
    for harness in ["claude", "codex", "gemini", "opencode", "pi"] {
        let rules = rules(harness);
        assert_all(|recording| {
            let other = recording.label.name.starts_with("done")
                && recording.harness != harness
                && original_of(&recording.harness).as_deref() != Some(harness);
            other.then(|| !rules.read(&recording.capture).safe_to_type())
        });
    }
}

#[test]
fn a_menu_of_the_persons_under_an_answer_that_quotes_a_dialog_does_not_need_them() {
    let ansi = "• The end.\n\n  Would you like to run the following command?\n\n  › 1. Yes, proceed (y)\n\n\
                \x20 Where should the new conversation run?\n\n› 1. Here\n  2. There\n\n  enter select · esc back\n";
    let reading =
        rules("codex").read(&Capture { ansi: ansi.into(), cols: 80, rows: 24, ..Capture::default() });
    assert_eq!((reading.state(), reading.input), (State::Idle, Input::Dialog));
}

#[test]
fn a_newline_at_the_end_of_geminis_box_is_a_blank_row() {
    let rules = rules("gemini");
    for (top, bottom) in [("", ""), ("▄▄▄▄", "▀▀▀▀")] {
        for blank_rows in 0..3 {
            let newlines = "\n".repeat(blank_rows);
            let read = |text: &str| {
                let ansi = format!("────\n Shift+Tab\n{top}\n > {text}{newlines}\n{bottom}\n workspace\n");
                rules.read(&Capture { ansi, cols: 80, rows: 24, ..Capture::default() }).input
            };
            assert_eq!(read("hello"), Input::Draft(format!("hello{newlines}")));
            assert_eq!(read("[Pasted Text: 31 lines]"), Input::Pasted { blank_rows });
        }
    }
}

#[test]
fn an_input_box_with_an_unknown_prompt_symbol_is_unrecognised() {
    let rules = rules("claude");
    assert_all(|Recording { harness, label, capture, .. }| {
        (harness == "claude" && label.name == "done").then(|| {
            let ansi = capture.ansi.replace('❯', "»");
            rules.read(&Capture { ansi, ..capture.clone() }).input == Input::Unrecognised
        })
    });
}

#[test]
fn masking_changes_no_screen_that_holds_no_secret() {
    assert_all(|Recording { capture, .. }| {
        Some(muxhive_core::secrets::mask_screen(&capture.ansi, capture.cols) == capture.ansi)
    });
}

#[test]
fn background_work_is_counted_only_on_the_screens_that_tell_of_it() {
    assert_all(|Recording { harness, label, reading, .. }| {
        let tells = reading.text.to_lowercase().contains(" 1 background ");
        let is_counted = reading.background == u32::from(tells);
        (["codex", "gemini"].contains(&harness.as_str()) && !label.name.contains("imitation"))
            .then_some(is_counted)
    });
}

#[test]
fn a_codex_conversation_is_new_only_until_its_first_prompt() {
    assert_all(|Recording { harness, label, capture, reading, .. }| {
        let is_new = match label.name.as_str() {
            "idle" if capture.ansi.contains("OpenAI Codex") => true,
            "done" | "working" | "interrupted" | "interrupted_answer" | "streaming" | "menu_closed" => false,
            _ => return None,
        };
        (harness == "codex").then_some(reading.is_new_conversation == is_new)
    });
}

#[test]
fn spaces_in_pis_box_are_a_draft_unless_the_box_is_padded() {
    let rules = rules("pi");
    let rule = "\u{1b}[34m────────\u{1b}[0m";
    let holds = |rows: &[&str]| {
        let mut last = None;
        let read = |text: &&str| {
            let ansi = format!("{rule}\n{text}\u{1b}[7m \u{1b}[0m\n{rule}\n~/api\n0.0%/128k\n");
            let ansi = if *text == "redraw" { String::new() } else { ansi };
            let capture = Capture { ansi, cols: 80, rows: 24, ..Capture::default() };
            let reading = rules.read_after(last.as_ref(), &capture);
            !last.insert(reading).safe_to_type()
        };
        rows.iter().map(read).collect::<Vec<_>>()
    };
    assert_eq!(holds(&["", " ", "  ", "  a", "  ", ""]), [false, true, true, true, true, false]);
    assert_eq!(holds(&["", "redraw", "  ", "redraw", "  "]), [false, true, true, true, true]);
    assert_eq!(holds(&["a", " "]), [true, true]);
    assert_eq!(holds(&["  ", "  a", "  "]), [false, true, false]);
}
