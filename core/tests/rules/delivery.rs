//! Cases in which other tools lost, doubled or mixed a message.

use muxhive_core::delivery::guard::{self, HOLD_AFTER_KEYS_MS, MAX_SNAPSHOT_AGE_MS};
use muxhive_core::delivery::{Queue, RECEIPT_MS, text};
use muxhive_core::light::Life;
use muxhive_core::screen::{Input, Shows};
use muxhive_protocol::MessageState::{Delivered, Unconfirmed};
use muxhive_protocol::{
    Event, FailureCause, Hold, KeyBinding, KeyBindings, KeyReload, MessageId, StartCause,
};

use crate::rig::{BUSY, Rig, profile, prompt, stop};

fn draft(text: &str) -> Input {
    Input::Draft(text.into())
}

/// Returns an agent on which this message has just been pasted and entered.
fn rig_with_entered(text: &str) -> (Rig, MessageId) {
    let mut rig = Rig::at_rest("claude");
    rig.queues(text);
    let (id, _) = rig.pastes();
    rig.enters(id, draft(text)).unwrap();
    (rig, id)
}

#[test]
fn a_draft_left_for_an_hour_holds_the_queue_until_it_is_cleared() {
    let mut rig = Rig::at_rest("claude");
    rig.shows(Shows::Rest, draft("half a line")).queues("hello");
    assert!(!rig.waits(59_000).agent.queue.clone().hold_overdue(rig.now));
    assert_eq!(rig.waits(3_600_000).hold(), Some(Hold::Draft));
    assert!(rig.agent.queue.hold_overdue(rig.now));
    assert_eq!(rig.shows(Shows::Rest, Input::Empty).hold(), None);
}

#[test]
fn a_draft_that_opencode_may_still_be_submitting_holds_the_queue() {
    let emptied = || {
        let mut rig = Rig::at_rest("opencode");
        rig.shows(Shows::Rest, draft("half a line")).queues("hello");
        rig.shows(Shows::Rest, Input::Empty);
        rig
    };
    let mut deleted = emptied();
    assert_eq!(deleted.waits(7000).hold(), Some(Hold::Person));
    assert_eq!(deleted.waits(1200).hold(), None);
    let mut submitted = emptied();
    assert_eq!(submitted.gets_hook(prompt("half a line")).gets_hook(stop()).waits(3000).hold(), None);
}

#[test]
fn a_draft_that_opencode_has_reported_holds_nothing_though_no_poll_saw_its_turn() {
    let mut rig = Rig::at_rest("opencode");
    rig.queues("one\ntwo\nthree");
    rig.queues("!touch x");
    let (id, _) = rig.pastes();
    rig.enters(id, Input::Pasted { blank_rows: 0 }).unwrap();
    rig.gets_hook(prompt("one\ntwo\nthree")).gets_hook(stop());
    assert_eq!(rig.shows(Shows::Rest, Input::Empty).waits(600).hold(), None);

    rig.shows(Shows::Rest, draft("mine")).gets_hook(prompt("mine")).gets_hook(stop());
    assert_eq!(rig.shows(Shows::Rest, Input::Empty).waits(600).hold(), None);

    rig.shows(Shows::Rest, draft("mine")).gets_hook(prompt("mine")).gets_hook(stop());
    rig.shows(Shows::Rest, draft("another"));
    assert_eq!(rig.shows(Shows::Rest, Input::Empty).waits(600).hold(), Some(Hold::Person));
}

#[test]
fn a_swallowed_enter_is_not_delivered_and_not_typed_again() {
    let (mut rig, id) = rig_with_entered("hello");
    assert_eq!(rig.waits(RECEIPT_MS).state_of(id), Unconfirmed);
    assert_eq!(std::mem::take(&mut rig.agent.queue.notices).len(), 1);
    assert_eq!(rig.shows(Shows::Rest, Input::Empty).waits(5000).agent.clone().start_delivery(rig.now), None);
}

#[test]
fn a_message_that_only_lacks_a_receipt_is_known_as_entered_after_a_restart() {
    for gives_receipts in [false, true] {
        let (mut rig, id) = rig_with_entered("hello");
        rig.agent.gives_receipts = gives_receipts;
        let stored = rig.waits(RECEIPT_MS).agent.queue.get(id).unwrap().clone();
        assert!(stored.message("api", None).note.is_some());
        let mut queue = Queue::default();
        queue.recover(stored);
        assert_eq!(queue.get(id).unwrap().only_lacks_receipt(), !gives_receipts);
    }
}

#[test]
fn a_late_receipt_confirms_a_message_that_was_not_typed_again() {
    for late in [5000, 3 * RECEIPT_MS] {
        let (mut rig, id) = rig_with_entered("hello");
        assert_eq!(
            rig.shows(Shows::Rest, Input::Empty).waits(late).agent.clone().start_delivery(rig.now),
            None
        );
        assert_eq!(rig.gets_hook(prompt("hello")).state_of(id), Delivered);
    }
}

#[test]
fn the_persons_own_prompt_is_no_receipt() {
    let (mut rig, id) = rig_with_entered("hello");
    assert_eq!(rig.gets_hook(prompt("something else")).waits(RECEIPT_MS).state_of(id), Unconfirmed);
}

#[test]
fn a_message_to_an_agent_that_is_starting_waits_for_its_box() {
    let mut rig = Rig::starting("claude");
    rig.queues(&"x".repeat(7000));
    assert_eq!(
        rig.gets_hook(Event::SessionStart { cause: StartCause::Startup }).waits(5000).hold(),
        Some(Hold::Busy)
    );
    assert_eq!(rig.shows(Shows::Rest, Input::Empty).waits(600).pastes().1.matches('x').count(), 7000);
}

#[test]
fn nothing_is_typed_into_a_dead_suspended_or_unreadable_agents_box() {
    for life in [Life::Dead, Life::Suspended, Life::Unknown] {
        let mut rig = Rig::at_rest("claude");
        rig.life = life;
        rig.waits(1).queues("touch marker");
        assert_eq!(rig.hold(), Some(Hold::Gone));
    }
}

#[test]
fn a_message_queued_at_rest_is_pasted_though_no_hook_ever_comes() {
    let mut rig = Rig::at_rest("claude");
    rig.queues("hello");
    assert_eq!(rig.pastes().1, "\x1b[200~hello\x1b[201~");
}

#[test]
fn a_message_cannot_end_its_bracketed_paste_or_press_control_keys() {
    let mut rig = Rig::at_rest("claude");
    rig.queues("a\x1b[201~\x03\u{9b}201~\rC-c Enter");
    assert_eq!(rig.pastes().1, "\x1b[200~a[201~201~\nC-c Enter\x1b[201~");
}

#[test]
fn a_line_that_a_terminal_would_cut_is_refused() {
    let typing = &profile("generic").typing;
    assert!(text::check_line_length(&"x".repeat(1023), typing).is_ok());
    assert!(text::check_line_length(&"x".repeat(1024), typing).is_err());
}

#[test]
fn a_persons_key_holds_the_queue_for_three_seconds() {
    let mut rig = Rig::at_rest("claude");
    rig.last_input = Some(rig.now);
    rig.queues("hello");
    assert_eq!(rig.waits(HOLD_AFTER_KEYS_MS - 200).hold(), Some(Hold::Person));
    assert_eq!(rig.waits(200).hold(), None);
}

#[test]
fn enter_is_pressed_only_if_the_box_shows_the_message_alone() {
    for (input, hold) in [
        (draft("hellox"), Hold::Draft),
        (draft("xhello"), Hold::Draft),
        (Input::Dialog, Hold::Dialog),
        (Input::Picker, Hold::Picker),
        (Input::Empty, Hold::Unknown),
        (Input::Unrecognised, Hold::Unknown),
    ] {
        let mut rig = Rig::at_rest("claude");
        rig.queues("hello");
        let (id, _) = rig.pastes();
        assert_eq!(rig.enters(id, input), Err(hold));
    }
}

#[test]
fn an_old_snapshot_gives_no_permit() {
    let mut rig = Rig::at_rest("claude");
    let id = rig.queues("hello");
    for now in [rig.now + MAX_SNAPSHOT_AGE_MS + 1, rig.now - 1] {
        assert!(guard::paste(&rig.agent, rig.agent.queue.get(id).unwrap(), now).is_err());
    }
}

#[test]
fn a_message_queued_before_an_esc_waits_for_the_persons_next_turn() {
    let mut rig = Rig::working("claude");
    rig.queues("hello");
    assert_eq!(rig.shows(Shows::Interrupted, Input::Empty).waits(5000).hold(), Some(Hold::Review));
    rig.gets_hook(prompt("mine")).shows(BUSY, Input::Empty).gets_hook(stop());
    assert_eq!(rig.shows(Shows::Rest, Input::Empty).waits(1000).hold(), None);
}

/// Returns a working agent with a queued message, when the person's Esc has been seen but its effect has not.
fn just_after_an_esc() -> Rig {
    let mut rig = Rig::working("claude");
    rig.queues("hello");
    rig.last_input = Some(rig.now);
    rig.waits(1);
    rig
}

#[test]
fn a_release_counts_before_the_stopped_turn_has_settled_or_even_shows() {
    // A release is `muxhive queue release`, which lifts the hold that follows an Esc or a failed turn.
    for screen in [BUSY, Shows::Interrupted] {
        let mut rig = just_after_an_esc();
        let now = rig.shows(screen, Input::Empty).now;
        rig.agent.release(now);
        assert_eq!(rig.shows(Shows::Interrupted, Input::Empty).waits(5000).hold(), None);
    }
    let mut rig = Rig::working("claude");
    rig.queues("hello");
    let now = rig.gets_hook(Event::TurnFailed { cause: FailureCause::Limit, detail: "limit".into() }).now;
    rig.agent.release(now);
    assert_eq!(rig.shows(Shows::Error(FailureCause::Limit), Input::Empty).waits(5000).hold(), None);
}

#[test]
fn a_release_does_not_cover_a_later_esc_or_a_later_usage_limit() {
    let released = || {
        let mut rig = just_after_an_esc();
        rig.agent.release(rig.now);
        rig
    };
    let mut typed_again = released();
    typed_again.last_input = Some(typed_again.now + 1);
    assert_eq!(typed_again.shows(Shows::Interrupted, Input::Empty).waits(5000).hold(), Some(Hold::Review));
    let much_later = released().waits(5000).shows(Shows::Interrupted, Input::Empty).waits(5000).hold();
    assert_eq!(much_later, Some(Hold::Review));
    let failed = released().shows(Shows::Error(FailureCause::Limit), Input::Empty).waits(5000).hold();
    assert_eq!(failed, Some(Hold::Error));
}

#[test]
fn a_message_queued_straight_after_an_esc_needs_no_review() {
    let mut rig = Rig::working("claude");
    rig.shows(Shows::Interrupted, Input::Empty).now += 1;
    rig.queues("do this instead");
    assert_eq!(rig.waits(5000).hold(), None);
}

#[test]
fn an_edit_of_the_key_settings_counts_only_once_the_cli_can_have_loaded_it() {
    let keys = |submit| KeyBindings { submit, interrupt: KeyBinding::Default };
    let holds_after_edit = |reload| {
        let mut rig = Rig::at_rest("claude");
        rig.agent.set_key_settings(keys(KeyBinding::Unavailable), reload, rig.now);
        rig.queues("hello");
        [1000, 4000].map(|span| {
            let now = rig.waits(span).now;
            rig.agent.set_key_settings(keys(KeyBinding::Default), reload, now);
            rig.hold()
        })
    };
    assert_eq!(holds_after_edit(KeyReload::OnEdit), [Some(Hold::Keys), None]);
    assert_eq!(holds_after_edit(KeyReload::OnCommand), [Some(Hold::Keys); 2]);
    assert_eq!(holds_after_edit(KeyReload::AtStart), [Some(Hold::Keys); 2]);
}

#[test]
fn force_waives_the_hold_unknown_and_no_other() {
    let mut rig = Rig::at_rest("claude");
    let id = rig.shows(None, Input::Unrecognised).queues("hello");
    assert_eq!(rig.hold(), Some(Hold::Unknown));
    rig.agent.queue.force(id).unwrap();
    assert_eq!(rig.waits(1).hold(), None);
    assert_eq!(rig.shows(Shows::Rest, draft("mine")).waits(1000).hold(), Some(Hold::Draft));
}

#[test]
fn a_reply_is_the_answer_of_its_own_turn_and_a_failed_turn_has_none() {
    let turn_end_with =
        |answer: &str| Event::TurnEnd { answer: Some(answer.into()), subagents: None, background: None };
    let reply = |rig: &mut Rig, id| rig.waits(3000).agent.queue.get(id).unwrap().reply.clone();
    let (mut rig, id) = rig_with_entered("hello");
    rig.gets_hook(prompt("hello"))
        .gets_hook(turn_end_with("for the sender"))
        .gets_hook(prompt("a follow-up"))
        .gets_hook(turn_end_with("private"));
    assert_eq!(reply(rig.shows(Shows::Rest, Input::Empty), id).as_deref(), Some("for the sender"));

    let (mut rig, id) = rig_with_entered("hello");
    let now = rig.gets_hook(prompt("hello")).now;
    rig.agent.record_answer("I will run the tests".into(), now);
    rig.gets_hook(Event::TurnFailed { cause: FailureCause::Limit, detail: "limit".into() });
    assert_eq!(reply(rig.shows(Shows::Rest, Input::Empty), id).as_deref(), Some(""));
}
