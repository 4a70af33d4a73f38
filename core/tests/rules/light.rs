//! Tests of the light, in the cases where other tools' lights got stuck or were wrong.

use muxhive_core::light::{Life, SEEN_AFTER_MS};
use muxhive_core::profile::LaunchMode;
use muxhive_core::screen::{Input, RuleMatch, Shows};
use muxhive_protocol::State::{Done, Error, Gone, Idle, NeedsYou, Unknown, Working};
use muxhive_protocol::{Activity, Event, FailureCause, Hold, Source};

use crate::rig::{BUSY, Rig, call, profile, prompt, stop};

/// Returns an agent that waits at a permission dialog.
fn rig_at_dialog(harness: &str) -> Rig {
    let mut rig = Rig::working(harness);
    rig.gets_hook(Event::Ask { call: call("Bash", "make"), question: false });
    assert_eq!(rig.shows(Shows::NeedsYou, Input::Dialog).state(), NeedsYou);
    rig
}

#[test]
fn esc_ends_a_turn_though_no_hook_follows() {
    for harness in ["claude", "gemini"] {
        assert_eq!(Rig::working(harness).shows(Shows::Rest, Input::Empty).state(), Idle);
    }
}

#[test]
fn a_refusal_ends_needs_you_though_no_hook_follows() {
    for harness in ["claude", "gemini"] {
        assert_eq!(rig_at_dialog(harness).shows(Shows::Interrupted, Input::Empty).state(), Idle);
    }
}

#[test]
fn an_approved_slow_tool_is_working_at_once() {
    for harness in ["claude", "codex", "gemini"] {
        let mut rig = rig_at_dialog(harness);
        assert_eq!(rig.shows(BUSY, Input::Empty).state(), Working);
        assert_eq!(rig.waits(60_000).state(), Working);
    }
}

#[test]
fn a_permission_request_whose_dialog_is_drawn_late_keeps_its_command() {
    let mut rig = Rig::working("gemini");
    rig.gets_hook(Event::Ask { call: call("Bash", "make"), question: false });
    assert_eq!(rig.shows(BUSY, Input::Empty).waits(3000).state(), Working);
    assert_eq!(rig.shows(Shows::NeedsYou, Input::Dialog).agent.light.asks()[0].call.summary, "make");
    assert_eq!(rig.shows(BUSY, Input::Empty).state(), Working);
    assert_eq!(rig.shows(Shows::NeedsYou, Input::Dialog).agent.light.asks(), []);
}

#[test]
fn a_turn_that_is_slow_to_show_is_not_taken_for_done() {
    let mut rig = Rig::at_rest("opencode");
    rig.gets_hook(prompt("go")).queues("more");
    // The screen of a new session is unreadable for a moment.
    rig.shows(None, Input::Empty).shows(Shows::Rest, Input::Empty).waits(20_000);
    assert_eq!((rig.state(), rig.agent.turns.ended_ms()), (Working, None));
    assert!(rig.hold().is_some());
    assert_eq!(rig.shows(BUSY, Input::Empty).gets_hook(stop()).state(), Done);
}

#[test]
fn a_turn_that_never_shows_or_whose_end_is_lost_does_not_stay_working() {
    assert!(Rig::at_rest("opencode").gets_hook(prompt("go")).waits(31_000).state().at_rest());
    assert_eq!(Rig::working("opencode").shows(Shows::Rest, Input::Empty).waits(3000).state(), Done);
    let mut rig = Rig::at_rest("opencode");
    assert_eq!(rig.gets_hook(prompt("go")).gets_hook(Event::Thinking).waits(3000).state(), Done);
}

#[test]
fn a_slow_clear_command_is_not_taken_for_a_turn_without_hooks() {
    let mut rig = Rig::at_rest("claude");
    rig.waits(60_000).shows(BUSY, Input::Empty);
    rig.gets_hook(Event::SessionStart { cause: muxhive_protocol::StartCause::Clear }).waits(3000);
    assert_eq!(rig.shows(Shows::Rest, Input::Empty).waits(3000).state(), Idle);
    assert!(!rig.agent.light.missed_hooks);
}

#[test]
fn one_subagents_permission_request_stays_open_when_anothers_tool_ends() {
    let mut rig = Rig::working("claude");
    rig.gets_hook_from(Some("a"), Event::SubagentStart).gets_hook_from(Some("b"), Event::SubagentStart);
    rig.gets_hook_from(Some("a"), Event::Ask { call: call("Bash", "rm x"), question: false });
    rig.gets_hook_from(Some("b"), Event::ToolStart { call: call("Read", "y") });
    rig.gets_hook_from(Some("b"), Event::ToolEnd { call: call("Read", "y"), failed: false });
    assert_eq!(rig.gets_hook(stop()).state(), NeedsYou);
}

#[test]
fn a_turns_end_while_a_subagent_runs_shows_as_waiting() {
    let mut rig = Rig::working("claude");
    rig.gets_hook_from(Some("a"), Event::SubagentStart).gets_hook(stop()).shows(Shows::Rest, Input::Empty);
    assert_eq!((rig.waits(10_000).state(), rig.agent.light.activity()), (Working, Some(Activity::Waiting)));
    assert_eq!(rig.gets_hook_from(Some("a"), Event::SubagentEnd).state(), Done);
}

#[test]
fn a_turns_end_while_only_a_shell_runs_is_done_with_a_background_count() {
    let mut rig = Rig::working("claude");
    rig.gets_hook(Event::TurnEnd { answer: None, subagents: Some(0), background: Some(1) });
    assert_eq!((rig.shows(Shows::Rest, Input::Empty).state(), rig.agent.light.background()), (Done, 1));
}

#[test]
fn a_menu_before_any_hook_needs_you_and_holds_the_queue() {
    let mut rig = Rig::starting("claude");
    rig.queues("hello");
    assert_eq!(
        (rig.shows(Shows::NeedsYou, Input::Dialog).state(), rig.hold()),
        (NeedsYou, Some(Hold::Dialog))
    );
}

#[test]
fn a_missing_busy_hint_does_not_end_a_turn() {
    let mut rig = Rig::working("claude");
    // `None` is a screen from which no rule reads a state.
    assert_eq!(rig.shows(None, Input::Draft("half".into())).waits(60_000).state(), Working);
}

#[test]
fn a_usage_limit_is_an_error_that_outlasts_rest_and_holds_the_queue() {
    let mut rig = Rig::working("claude");
    rig.queues("more");
    rig.gets_hook(Event::TurnFailed { cause: FailureCause::Limit, detail: "resets 3pm".into() });
    rig.shows(Shows::Rest, Input::Empty).waits(10_000);
    assert_eq!((rig.state(), rig.hold()), (Error, Some(Hold::Error)));
    assert!(rig.agent.light.evidence(rig.now).detail.contains("resets 3pm"));
}

#[test]
fn work_after_the_first_rest_is_a_turn_only_if_it_leaves_a_conversation() {
    for (is_new, state, missed_hooks) in [(true, Idle, false), (false, Done, true)] {
        let mut rig = Rig::at_rest("codex");
        rig.shows(BUSY, Input::Empty).shows(None, Input::Empty);
        rig.reading.is_new_conversation = is_new;
        rig.reading.screen = Some(RuleMatch { shows: Shows::Rest, rule: "rest".into(), detail: None });
        assert_eq!(rig.waits(1).state(), state);
        assert_eq!((rig.waits(5000).state(), rig.agent.light.missed_hooks), (state, missed_hooks));
    }
}

#[test]
fn a_hook_that_trails_its_turn_starts_no_new_one() {
    let mut rig = Rig::working("claude");
    rig.gets_hook(stop()).shows(Shows::Rest, Input::Empty).waits(60_000);
    for event in [Event::Other, Event::Thinking, Event::ToolEnd { call: call("Bash", "x"), failed: false }] {
        assert_eq!(rig.gets_hook(event).state(), Done);
    }
}

#[test]
fn a_hook_that_is_overtaken_by_the_turns_end_is_ignored() {
    let mut rig = Rig::working("claude");
    let late = rig.build_hook(None, Event::ToolStart { call: call("Bash", "x") });
    rig.gets_hook(stop());
    rig.agent.hook(&late, rig.now);
    assert_eq!(rig.state(), Done);
}

#[test]
fn a_turn_whose_end_hook_is_lost_ends_after_two_seconds_of_a_resting_screen() {
    let mut rig = Rig::working("opencode");
    assert_eq!(rig.shows(Shows::Rest, Input::Empty).waits(1600).state(), Working);
    assert!(rig.waits(400).state().at_rest());
    assert_eq!(rig.agent.light.evidence(rig.now).source, Source::Screen);
}

#[test]
fn a_screen_from_before_the_prompt_does_not_end_its_turn() {
    let mut rig = Rig::at_rest("claude");
    assert_eq!(rig.gets_hook(prompt("go")).waits(600).state(), Working);
}

#[test]
fn a_screen_that_no_rule_matches_is_unknown_and_never_idle() {
    assert_eq!(Rig::at_rest("claude").shows(None, Input::Unrecognised).state(), Unknown);
}

#[test]
fn a_dead_process_beats_every_other_source() {
    let mut rig = rig_at_dialog("claude");
    rig.life = Life::Dead;
    assert_eq!(rig.waits(1).state(), Gone);
}

#[test]
fn done_turns_idle_when_the_person_stays_and_not_when_they_pass_through() {
    let mut rig = Rig::working("claude");
    rig.gets_hook(stop()).shows(Shows::Rest, Input::Empty).waits(1000);
    for (stay, state) in [(1000, Done), (SEEN_AFTER_MS + 200, Idle)] {
        rig.focused = true;
        rig.waits(stay).focused = false;
        assert_eq!(rig.waits(5000).state(), state);
    }
}

#[test]
fn a_harness_is_recognised_when_its_process_is_named_node_or_a_version_number() {
    let recognise = |harness, command: &str, executable| {
        let command: Vec<String> = command.split(' ').map(Into::into).collect();
        profile(harness).process.recognise(&command, executable)
    };
    let versioned = Some("/home/a/.local/share/claude/versions/2.1.246");
    assert_eq!(recognise("claude", "2.1.246", versioned), Some(LaunchMode::Interactive));
    assert_eq!(
        recognise("gemini", "node --no-warnings /usr/bin/gemini", None),
        Some(LaunchMode::Interactive)
    );
    assert_eq!(recognise("codex", "node /opt/bin/codex.js app-server", None), Some(LaunchMode::Daemon));
    assert_eq!(recognise("claude", "claude -p hello", None), Some(LaunchMode::Headless));
    assert_eq!(recognise("claude", "vim claude", None), None);
}

#[test]
fn a_failure_that_only_the_screen_explains_holds_the_queue() {
    let mut rig = Rig::working("gemini");
    rig.gets_hook(Event::TurnFailed { cause: FailureCause::Other, detail: "no response".into() });
    rig.shows(Shows::Error(FailureCause::Login), Input::Empty).queues("more");
    assert_eq!(rig.waits(1000).hold(), Some(Hold::Error));
}

#[test]
fn a_state_gets_one_notice_unless_it_is_brief_or_the_first_one_seen() {
    let (mut rig, mut debounce) =
        (rig_at_dialog("claude"), muxhive_core::debounce::NoticeDebounce::default());
    let mut notices = |rig: &mut Rig| {
        Vec::from_iter((0..10).filter_map(|_| debounce.take_notice(&rig.waits(1).agent.clone(), rig.now)))
    };
    assert_eq!(notices(&mut rig), []);
    rig.shows(BUSY, Input::Empty).gets_hook(Event::Ask { call: call("Bash", "x"), question: false });
    assert_eq!(notices(rig.gets_hook(Event::Answered { id: None, refused: false })), []);
    assert_eq!(notices(rig.gets_hook(stop()).shows(Shows::Rest, Input::Empty)), [Done]);
}

#[test]
fn a_short_turn_whose_hooks_are_lost_ends_an_error() {
    let mut rig = Rig::working("claude");
    rig.gets_hook(Event::TurnFailed { cause: FailureCause::Limit, detail: String::new() });
    rig.shows(Shows::Error(FailureCause::Limit), Input::Empty).waits(1000);
    assert_eq!(rig.shows(BUSY, Input::Empty).shows(Shows::Rest, Input::Empty).waits(1000).state(), Done);
}

#[test]
fn hooks_still_count_after_the_clock_is_set_back() {
    let mut rig = Rig::working("claude");
    rig.gets_hook(stop()).shows(Shows::Rest, Input::Empty).now -= 600_000;
    assert_eq!(rig.gets_hook(prompt("again")).state(), Working);
}
