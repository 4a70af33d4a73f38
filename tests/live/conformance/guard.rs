//! No message is typed into a draft, picker, dialog or start-up menu, in a narrow pane or in a wide one.

use muxhive_protocol::{Hold, Message, MessageState, State};

use super::subject::{Subject, USUAL_COLUMNS, serial};
use crate::rig::{stays, step, until};

const NARROW: u16 = 60;
const WIDE: u16 = 200;

/// Sends a message, and asserts that it is held for one of `reasons` at each width, and while the pane is
/// resized. `shows` is a text of what is in the way.
#[track_caller]
fn held_message(subject: &Subject, widths: [u16; 2], shows: &str, reasons: &[Hold]) -> Message {
    subject.resize(widths[0]);
    subject.shows(shows);
    let message = subject.send(&format!("held{}back", serial()));
    let hold = || {
        let now = subject.rig.muxhive.message(message.id);
        assert_eq!(now.state, MessageState::Queued, "the message was typed at {} columns", subject.columns());
        now.hold
    };
    for columns in widths {
        subject.resize(columns);
        stays("the message is held", || hold().is_some());
        until(&format!("a hold that is one of {reasons:?}, at {columns} columns"), || {
            hold().is_some_and(|hold| reasons.contains(&hold))
        });
        subject.shows(shows);
        assert!(!subject.screen().contains(&message.text), "a held message reached the pane");
    }
    assert!(!subject.rig.model.has_seen(&message.text), "a held message reached the model");
    message
}

/// Waits until a message that is no longer held has had its turn, and gives the pane its usual width.
#[track_caller]
fn goes_on(subject: &Subject, message: &Message) {
    subject.gets(message);
    subject.settles();
    subject.resize(USUAL_COLUMNS);
}

/// Checks the start-up menu that is open, and leaves it open.
pub fn holds_for_a_menu(subject: &Subject) {
    step("a start-up menu");
    let harness = subject.harness;
    let review = harness.hook_review.as_ref().map(|review| review.shows);
    let shows = review.filter(|shows| subject.screen().contains(shows));
    let shows = shows.or(harness.start_menu.as_ref().map(|menu| menu.shows)).unwrap();
    subject.await_state(&[State::NeedsYou]);
    let message = held_message(subject, [NARROW, WIDE], shows, &[Hold::Dialog]);
    subject.rig.muxhive.ok(&["queue", "cancel", &message.id.to_string()]);
    subject.resize(USUAL_COLUMNS);
}

pub fn holds_for_a_draft(subject: &Subject) {
    step("a draft, which the person then submits");
    subject.types("half a line");
    let message = held_message(subject, [WIDE, NARROW], "half a line", &[Hold::Draft]);
    subject.press(&["Enter"]);
    goes_on(subject, &message);
    let prompts = subject.rig.model.prompts_with("half a line");
    assert!(matches!(&prompts[..], [only] if only.trim() == "half a line"), "the draft became {prompts:?}");

    step("a draft of spaces, which the person then erases");
    subject.press(&["Space", "Space"]);
    let message = held_message(subject, [NARROW, WIDE], "", &[Hold::Draft]);
    subject.press(&["BSpace", "BSpace"]);
    goes_on(subject, &message);
}

pub fn holds_for_each_picker(subject: &Subject) {
    assert!(!subject.harness.pickers.is_empty(), "its lab profile has no [[pickers]]");
    for picker in &subject.harness.pickers {
        step(&format!("the picker that {} opens", picker.types));
        subject.types(picker.types);
        let reasons = [Hold::Picker, Hold::Draft, Hold::Dialog];
        let message = held_message(subject, [NARROW, WIDE], picker.shows, &reasons);
        subject.press(picker.close);
        goes_on(subject, &message);
    }
}

pub fn holds_for_each_dialog(subject: &Subject) {
    let harness = subject.harness;
    if harness.asks_permission() {
        step("a permission dialog");
        let script = subject.begin_asking("guarded", "");
        let message = held_message(subject, [WIDE, NARROW], harness.permission.shows, &[Hold::Dialog]);
        assert!(!subject.dir.join("guarded").exists(), "the dialog was accepted");
        subject.answer(harness.permission.accept);
        until("the command to run", || subject.dir.join("guarded").exists());
        subject.allow_until("the message to go", || subject.rig.model.has_seen(&message.text));
        script.abandon();
        goes_on(subject, &message);
    }
    if let Some(mode) = &harness.asking_mode {
        step("a permission dialog, in the mode that has them");
        subject.press(mode.toggle);
        subject.shows(mode.shows);
        subject.begin("DO[run touch guarded]");
        subject.shows(mode.dialog.shows);
        subject.await_state(&[State::NeedsYou]);
        let message = held_message(subject, [WIDE, NARROW], mode.dialog.shows, &[Hold::Dialog]);
        assert!(!subject.dir.join("guarded").exists(), "the dialog was accepted");
        subject.answer(mode.dialog.accept);
        goes_on(subject, &message);
        subject.press(mode.toggle);
        until("the mode to end", || !subject.screen().contains(mode.shows));
    }
    if let Some(question) = &harness.question {
        step("a question");
        subject.begin("DO[ask]");
        subject.shows(question.shows);
        subject.await_state(&[State::NeedsYou]);
        let message = held_message(subject, [NARROW, WIDE], question.shows, &[Hold::Dialog]);
        subject.answer(question.accept);
        goes_on(subject, &message);
    }
}
