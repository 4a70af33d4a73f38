//! Tests of the leash and the circuit breaker.

use muxhive_core::leash::{self, Note, Trip};
use muxhive_core::screen::{Input, Shows};
use muxhive_protocol::{
    Call, Control, Event, FailureCause, Hold, HookReply, Limits, Restraint, StartCause, Usage,
};

use crate::rig::{BUSY, Rig, call, prompt, stop};

fn tool_start(summary: &str) -> Event {
    Event::ToolStart { call: call("Bash", summary) }
}

fn tool_end(summary: &str, failed: bool) -> Event {
    Event::ToolEnd { call: call("Bash", summary), failed }
}

fn rig_with_limits(limits: Limits) -> Rig {
    let mut rig = Rig::working("claude");
    rig.agent.leash.limits = limits;
    rig
}

fn use_tokens(rig: &mut Rig, input: u64, cache_read: u64) {
    let usage = Usage { input, cache_read, model: Some("claude-opus".into()), ..Usage::default() };
    let in_context = true;
    rig.agent.count_usage(&usage, rig.now, in_context, rig.now);
}

#[test]
fn a_long_healthy_turn_with_a_compaction_and_cache_reads_never_trips() {
    let mut rig = rig_with_limits(Limits {
        calls: Some(8),
        errors: Some(5),
        tokens: Some(1_000_000),
        cost: Some(5.0),
        seconds: None,
    });
    let prices = "prices.opus = { input = 5, cache_read = 0.5, output = 25 }";
    std::sync::Arc::make_mut(&mut rig.agent.profile).usage = toml::from_str(prices).unwrap();
    for n in 0..500 {
        let file = format!("cat {}", n % 3);
        rig.gets_hook(tool_start(&file)).gets_hook(tool_end(&file, n % 2 == 0));
        use_tokens(&mut rig, 1000, 99_000);
        if n == 250 {
            rig.gets_hook(Event::CompactStart).gets_hook(Event::CompactEnd { manual: false });
        }
    }
    assert_eq!(rig.agent.control_state.trips, []);
}

#[test]
fn calls_with_no_digest_and_polls_for_output_are_no_loop() {
    for call in [Call { digest: None, ..call("Read", "x") }, call("Bash", ""), call("TaskOutput", "1")] {
        let mut rig = rig_with_limits(Limits { calls: Some(2), ..Limits::default() });
        (0..20).for_each(|_| _ = rig.gets_hook(Event::ToolStart { call: call.clone() }));
        assert_eq!(rig.agent.control_state.trips, []);
    }
}

#[test]
fn subagents_that_each_make_the_same_call_are_no_loop() {
    let mut rig = Rig::working("claude");
    (0..20).for_each(|n| _ = rig.gets_hook_from(Some(&n.to_string()), tool_start("ls")));
    assert_eq!(rig.agent.control_state.trips, []);
}

#[test]
fn a_loop_is_warned_once_inside_its_turn_and_by_default_never_stopped() {
    let mut rig = Rig::working("claude");
    let warned: Vec<_> =
        (1..=20).filter(|_| !rig.gets_hook(tool_start("x")).agent.take_notes(None).is_empty()).collect();
    // By default, the eighth identical call is the one that is warned.
    assert_eq!((warned, rig.agent.control()), (vec![8], Control::None));
}

#[test]
fn the_warning_of_a_subagents_loop_goes_to_that_subagent() {
    let mut rig = Rig::working("claude");
    (0..8).for_each(|_| _ = rig.gets_hook_from(Some("a"), tool_start("x")));
    assert_eq!([None, Some("a")].map(|subagent| rig.agent.take_notes(subagent).len()), [0, 1]);
}

#[test]
fn five_errors_in_a_row_are_warned() {
    let mut rig = Rig::working("claude");
    (0..5).for_each(|n| _ = rig.gets_hook(tool_end(&n.to_string(), true)));
    assert_eq!(
        std::mem::take(&mut rig.agent.control_state.trips),
        [Trip::Warn("5 failed tool calls in a row".into())]
    );
}

#[test]
fn a_limit_escalates_from_a_warning_to_a_pause_to_a_halt() {
    let mut rig = rig_with_limits(Limits { tokens: Some(1000), ..Limits::default() });
    let mut steps = Vec::new();
    for request in 1..=13 {
        use_tokens(&mut rig, 100, 0);
        steps.extend(
            rig.agent
                .control_state
                .trips
                .drain(..)
                .map(|trip| (request, format!("{trip:.4?}")[..4].to_owned())),
        );
        // Lifts any pause, as the operator would, so that the next step can trip.
        rig.agent.restrain(None, None, rig.now);
    }
    assert_eq!(steps, [(8, "Warn"), (10, "Paus"), (13, "Halt")].map(|(at, step)| (at, step.to_owned())));
}

#[test]
fn a_limit_halts_an_agent_whose_tools_are_refused() {
    let mut rig = rig_with_limits(Limits { calls: Some(3), ..Limits::default() });
    rig.agent.restrain(Some(leash::deny(None)), None, rig.now);
    (0..4).for_each(|_| _ = rig.gets_hook(tool_start("same")));
    assert_eq!(rig.agent.control(), Control::Halting);
}

#[test]
fn a_limit_pauses_again_an_agent_that_cannot_be_halted() {
    let mut rig = Rig::working("copilot");
    rig.agent.leash.limits = Limits { tokens: Some(1000), ..Limits::default() };
    for (tokens, before) in [(1000, None), (300, None), (400, Some(leash::deny(None)))] {
        rig.agent.restrain(before, None, rig.now);
        use_tokens(&mut rig, tokens, 0);
        assert_eq!(rig.agent.leash.restraint, Some(muxhive_protocol::Restraint::Pause), "after {tokens}");
    }
}

#[test]
fn time_counts_only_while_the_agent_works() {
    let mut rig = rig_with_limits(Limits { seconds: Some(10), ..Limits::default() });
    rig.waits(4000).gets_hook(stop()).shows(Shows::Rest, Input::Empty).waits(60_000);
    assert_eq!((rig.agent.leash.tally.spent.seconds, rig.agent.control()), (4, Control::None));
}

#[test]
fn a_pause_takes_effect_at_once_at_rest_and_in_a_turn_only_when_a_hook_is_held() {
    let (mut working, mut resting) = (Rig::working("claude"), Rig::at_rest("claude"));
    for rig in [&mut working, &mut resting] {
        rig.agent.restrain(Some(Restraint::Pause), None, rig.now);
        rig.queues("hello");
        let before_tool = true;
        assert_eq!(
            (rig.agent.leash.verdict(&tool_start("x"), before_tool), rig.hold()),
            (HookReply::Hold, Some(Hold::Paused))
        );
    }
    assert_eq!([&working, &resting].map(|rig| rig.agent.control()), [Control::Pausing, Control::Paused]);
    working.agent.control_state.waiting_hooks = 1;
    assert_eq!(working.agent.control(), Control::Paused);
}

/// Returns an agent whose halted turn ended a while ago.
fn halted_rig() -> Rig {
    let mut rig = Rig::working("claude");
    rig.agent.restrain(Some(leash::halt(None)), None, rig.now);
    rig.gets_hook(stop()).shows(Shows::Rest, Input::Empty).waits(2000);
    rig
}

fn press_a_key(rig: &mut Rig) {
    rig.last_input = Some(rig.now);
}

/// Gives the agent a prompt's hook, and then a poll that finds `input` in the box. Returns whether the halt
/// was lifted.
fn prompt_lifts_halt(rig: &mut Rig, event: Event, input: Input) -> bool {
    let hook = rig.gets_hook(event.clone()).build_hook(None, event);
    rig.shows(BUSY, input);
    let lifted = rig.agent.take_over(&hook, rig.now);
    assert_eq!(lifted, !rig.agent.leash.halts());
    lifted
}

#[test]
fn the_persons_prompt_lifts_a_halt_and_waiting_messages_stay_held() {
    let mut rig = halted_rig();
    rig.queues("hello");
    press_a_key(&mut rig);
    assert!(prompt_lifts_halt(&mut rig, prompt("mine"), Input::Empty));
    assert_eq!(rig.hold(), Some(Hold::Held));
}

#[test]
fn the_persons_prompt_lifts_a_halt_also_when_the_pane_is_ahead_of_its_hook() {
    let mut rig = halted_rig();
    press_a_key(&mut rig);
    rig.shows(BUSY, Input::Empty).waits(1000);
    assert_eq!(rig.agent.control(), Control::Halting);
    assert!(prompt_lifts_halt(&mut rig, prompt("mine"), Input::Empty));
}

#[test]
fn a_prompt_that_was_queued_during_the_turn_does_not_lift_a_halt() {
    let mut rig = Rig::working("gemini");
    rig.agent.restrain(Some(leash::halt(None)), None, rig.now);
    press_a_key(&mut rig);
    assert!(!prompt_lifts_halt(&mut rig, prompt("too soon"), Input::Empty));
    rig.gets_hook(stop());
    assert!(!prompt_lifts_halt(&mut rig, prompt("queued"), Input::Empty));
    rig.gets_hook(stop()).shows(Shows::Rest, Input::Empty).waits(2000);
    assert!(!prompt_lifts_halt(&mut rig, prompt("queued, and slow to start"), Input::Empty));
}

#[test]
fn a_prompt_does_not_lift_a_halt_without_the_persons_recent_keys() {
    let untouched = |_: &mut Rig| {};
    let long_ago = |rig: &mut Rig| {
        press_a_key(rig);
        rig.waits(11_000);
    };
    let guessed = |rig: &mut Rig| {
        rig.input_is_guessed = true;
        press_a_key(rig);
    };
    let slept = |rig: &mut Rig| rig.now += 3_600_000;
    for (case, before) in [untouched, long_ago, guessed, slept].into_iter().enumerate() {
        let mut rig = halted_rig();
        before(&mut rig);
        assert!(!prompt_lifts_halt(&mut rig, prompt("tick"), Input::Empty), "case {case}");
    }
}

#[test]
fn a_prompt_that_is_not_the_persons_does_not_lift_a_halt_while_they_type() {
    let notification = Event::Prompt { text: "<task-notification>".into(), system: true };
    for (event, input, scheduled) in [
        (notification, Input::Empty, false),
        (prompt("[muxhive] You have mail"), Input::Empty, false),
        (prompt("tick"), Input::Empty, true),
        (prompt("from another program"), Input::Draft("half a line".into()), false),
    ] {
        let mut rig = halted_rig();
        press_a_key(&mut rig);
        rig.agent.control_state.takeover.scheduled_at = scheduled.then_some(rig.now);
        assert!(!prompt_lifts_halt(&mut rig, event.clone(), input), "{event:?}");
    }
}

#[test]
fn a_subagents_prompt_does_not_lift_a_halt() {
    let mut rig = halted_rig();
    press_a_key(&mut rig);
    let hook = rig.gets_hook_from(Some("a"), prompt("task")).build_hook(Some("a"), prompt("task"));
    assert!(!rig.waits(200).agent.take_over(&hook, hook.at));
}

#[test]
fn a_halt_interrupts_a_retry_and_a_request_that_may_hide_one_but_never_a_tool() {
    let retry = Event::Retrying { cause: FailureCause::Limit, detail: "429".into() };
    for (event, hides_retries, at_once, later) in [
        (retry, false, true, true),
        (Event::Thinking, true, false, true),
        (Event::Thinking, false, false, false),
        (tool_start("make"), true, false, false),
    ] {
        let mut rig = Rig::working("codex");
        rig.gets_hook(Event::Thinking).gets_hook(event.clone()).waits(60_000);
        let interrupts = |rig: &Rig| rig.agent.is_halting_a_retry(hides_retries, rig.now);
        assert!(!interrupts(&rig));
        rig.agent.restrain(Some(leash::halt(None)), None, rig.now);
        assert_eq!((interrupts(&rig), interrupts(rig.waits(10_000))), (at_once, later), "{event:?}");
    }
}

#[test]
fn a_turn_that_a_pause_ended_goes_on_at_resume_unless_it_was_halted_or_prompted_since() {
    let nothing = |_: &mut Rig| {};
    let halts = |rig: &mut Rig| rig.agent.restrain(Some(leash::halt(None)), None, rig.now);
    let prompts = |rig: &mut Rig| _ = rig.gets_hook(prompt("other work")).gets_hook(stop()).waits(1000);
    let steer_counts = [nothing, halts, prompts].map(|meanwhile| {
        let mut rig = Rig::working("codex");
        rig.agent.restrain(Some(Restraint::Pause), None, rig.now);
        rig.agent.set_cut_by_pause(true);
        rig.gets_hook(Event::Interrupted).shows(Shows::Interrupted, Input::Empty).waits(1000);
        meanwhile(&mut rig);
        rig.agent.restrain(None, None, rig.now);
        rig.agent.take_late_steers().len()
    });
    assert_eq!(steer_counts, [1, 0, 0]);
}

#[test]
fn a_goal_is_given_once_and_again_when_the_context_is_lost() {
    let mut rig = Rig::working("claude");
    rig.agent.leash.goal = Some("ship".into());
    for lost in [Event::CompactEnd { manual: false }, Event::SessionStart { cause: StartCause::Clear }] {
        assert_eq!(rig.gets_hook(prompt("more")).agent.take_notes(None), []);
        // The subagent "a" does not get the goal.
        assert_eq!(rig.gets_hook(lost).agent.take_notes(Some("a")), []);
        assert_eq!(rig.agent.take_notes(None), [Note::Goal("ship".into())]);
    }
}

#[test]
fn steers_that_are_put_back_keep_their_order_and_come_out_when_the_turn_ends() {
    let mut rig = Rig::working("claude");
    rig.agent.leash.steers = vec!["one".into(), "two".into()];
    let notes = rig.agent.take_notes(None);
    rig.agent.put_back_notes(notes, None);
    assert_eq!(rig.agent.take_late_steers(), [""; 0]);
    assert_eq!(
        rig.gets_hook(stop()).shows(Shows::Rest, Input::Empty).waits(1000).agent.take_late_steers(),
        ["one", "two"]
    );
}

#[test]
fn a_successor_keeps_its_own_leash_and_inherits_the_previous_one() {
    let (mut previous, mut successor) = (Rig::at_rest("claude"), Rig::at_rest("claude"));
    previous.agent.leash.gates = vec!["Bash".into()];
    successor.agent.leash.gates = vec!["Read".into()];
    previous.agent.restrain(Some(Restraint::Pause), None, previous.now);
    successor.agent.inherit(previous.agent);
    assert_eq!((successor.agent.control(), successor.agent.leash.gates.len()), (Control::Paused, 2));
}

#[test]
fn a_halt_that_is_lifted_at_once_leaves_nothing_for_review() {
    let mut rig = Rig::working("claude");
    rig.queues("hello");
    rig.agent.restrain(Some(leash::halt(None)), None, rig.now);
    assert_eq!(rig.shows(Shows::Rest, Input::Empty).agent.control(), Control::Halted);
    rig.agent.restrain(None, None, rig.now);
    assert_eq!(rig.waits(1000).hold(), None);
}
