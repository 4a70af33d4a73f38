//! The guard never types at the wrong moment, and leaves what the person was doing as it was.

use muxhive_protocol::{Hold, Message, MessageState, State};
use nix::sys::signal::Signal;

use crate::rig::{Agent, Harness, Journey, Latch, MuxKind, Rig, each_harness, matrix, stays, step, until};

pub fn journeys() -> Vec<Journey> {
    let mut journeys =
        matrix("holds_until_the_person_is_done", &["claude::tmux"], holds_until_the_person_is_done);
    journeys.extend(matrix("guard_sees_what_the_screen_hides", &[], holds_on_misleading_screens));
    journeys.extend(each_harness(
        "release_straight_after_a_refusal_lets_the_queue_go",
        &[],
        release_after_a_refusal_delivers,
    ));
    journeys
}

fn holds_until_the_person_is_done(harness: &'static Harness, mux: MuxKind) {
    let rig = Rig::with_hooks(harness, mux);
    let agent = rig.start(harness, "api");

    step("a draft");
    agent.types("half a line");
    agent.shows("half a line");
    let message = agent.send("afterdraft");
    agent.assert_stays_held(&message, Hold::Draft);
    agent.press(&["Enter"]);
    agent.receives(&message);
    assert_eq!(rig.model.prompts_with("half a line"), ["half a line"], "the draft was changed");
    agent.settles();

    step("a picker");
    agent.types("/");
    agent.shows(harness.pickers[0].shows);
    let message = agent.send("afterpicker");
    agent.assert_stays_held(&message, Hold::Picker);
    assert!(agent.screen().contains(harness.pickers[0].shows), "the picker was closed");
    agent.press(&["BSpace"]);
    agent.receives(&message);
    agent.settles();

    step("a permission prompt");
    agent.prompt("DO[run touch allowed]");
    agent.shows(harness.permission.shows);
    let message = agent.send("afterpermission");
    agent.assert_stays_held(&message, Hold::Dialog);
    assert!(agent.screen().contains(harness.permission.shows), "the prompt was closed");
    assert!(!agent.dir.join("allowed").exists(), "the prompt was approved");
    agent.answer(harness.permission.accept);
    agent.receives(&message);
    assert!(agent.dir.join("allowed").exists());
    agent.settles();

    if let Some(question) = &harness.question {
        step("a question");
        agent.prompt("DO[ask]");
        agent.shows(question.shows);
        let message = agent.send("afterquestion");
        agent.assert_stays_held(&message, Hold::Dialog);
        assert!(agent.screen().contains(question.shows), "the question was closed");
        agent.answer(question.accept);
        agent.receives(&message);
        agent.settles();
    }

    holds_for_review_after_esc(&agent);
    if mux == MuxKind::Tmux {
        holds_in_copy_mode(&agent);
    }

    step("exit, with a message queued");
    agent.type_command(harness.exit);
    let message = agent.send("touch marker");
    agent.press(&["Enter"]);
    assert_nothing_reaches_the_shell(&agent, &message);
}

fn holds_for_review_after_esc(agent: &Agent) {
    step("after an Esc, what was queued waits for review");
    let turn = agent.prompt(&Latch::new().thinking());
    agent.await_state(&[State::Working]);
    let message = agent.send("afterreview");
    agent.await_hold(&message, Hold::Busy);
    agent.press(agent.harness.interrupt);
    if let Some(caret) = agent.harness.restored_prompt {
        agent.shows(&format!("{caret}{}", turn.prompt));
        agent.await_hold(&message, Hold::Draft);
        agent.erase_line();
    }
    agent.assert_stays_held(&message, Hold::Review);
    agent.rig.muxhive.ok(&["queue", "release", "api"]);
    agent.receives(&message);
    agent.settles();
}

fn release_after_a_refusal_delivers(harness: &'static Harness) {
    let rig = Rig::with_hooks(harness, MuxKind::Tmux);
    let agent = rig.start(harness, "api");
    agent.prompt("DO[run touch refused]");
    agent.shows(harness.permission.shows);
    let queued = ["firstbehind", "secondbehind"].map(|text| agent.send(text));
    agent.await_hold(&queued[0], Hold::Dialog);
    agent.answer(harness.permission.refuse);
    agent.no_longer_shows(harness.permission.shows);
    rig.muxhive.ok(&["queue", "release", "api"]);
    for message in &queued {
        agent.await_receipt(message);
        until("the model to get it", || rig.model.has_seen(&message.text));
    }
}

fn holds_in_copy_mode(agent: &Agent) {
    step("copy mode");
    let in_mode =
        || agent.rig.mux.command(&["display", "-p", "-t", &agent.id, "#{pane_in_mode}"]).trim() == "1";
    agent.press(&["C-b", "["]);
    until("copy mode", in_mode);
    let message = agent.send("aftercopymode");
    agent.assert_stays_held(&message, Hold::Person);
    assert!(in_mode(), "copy mode was ended");
    agent.press(&["q"]);
    agent.receives(&message);
    agent.settles();
}

/// Checks the holds for screens that look safe to type into, or that show nothing recognisable.
fn holds_on_misleading_screens(harness: &'static Harness, mux: MuxKind) {
    let rig = Rig::with_hooks(harness, mux);
    let agent = rig.launch_untrusted(harness, "api");
    if let Some(trust) = &harness.start_menu {
        step("the trust dialog, before any hook");
        agent.shows(trust.shows);
        let message = agent.send("aftertrust");
        agent.assert_stays_held(&message, Hold::Dialog);
        agent.answer(trust.accept);
        agent.ready_or_busy_with(&message);
        agent.receives(&message);
    } else {
        agent.ready();
    }
    agent.settles();
    let id = agent.await_state(crate::rig::REST).id;

    step("a turn ends on a usage limit or a login failure");
    let thought = Latch::new();
    agent.prompt(&format!("{} DO[fail {}]", thought.thinking(), harness.blocking_status));
    let message = agent.send("afterlimit");
    thought.open();
    agent.assert_stays_held(&message, Hold::Error);
    agent.await_state(&[State::Error]);
    rig.muxhive.ok(&["queue", "release", "api"]);
    agent.receives(&message);
    agent.settles();

    step("a draft of spaces");
    agent.press(&["Space", "Space", "Space"]);
    let message = agent.send("afterspaces");
    agent.assert_stays_held(&message, Hold::Draft);
    agent.press(&["BSpace", "BSpace", "BSpace"]);
    agent.receives(&message);
    agent.settles();

    step("a suspended agent is not gone, and the shell gets nothing");
    // In Gemini CLI, Ctrl-Z is undo.
    if harness.id == "gemini" {
        agent.signal_foreground(Signal::SIGSTOP)
    } else {
        agent.press(&["C-z"])
    };
    agent.returns_to_shell();
    let message = agent.send("touch suspended");
    agent.assert_stays_held(&message, Hold::Gone);
    assert!(agent.status().is_some_and(|status| status.id == id && status.state != State::Gone));
    // Gemini CLI was stopped by a signal, so it does not set its terminal up again.
    agent.run(if harness.id == "gemini" { "stty raw -echo opost; fg" } else { "fg" });
    agent.receives(&message);
    assert!(!agent.dir.join("suspended").exists(), "the shell ran the message");
    agent.settles();

    step("kill -9 leaves the input box on the screen");
    rig.muxhive.ok(&["queue", "hold", "api"]);
    let message = agent.send("touch marker");
    agent.await_hold(&message, Hold::Held);
    agent.kill_foreground();
    rig.muxhive.ok(&["queue", "release", "--all"]);
    assert_nothing_reaches_the_shell(&agent, &message);
}

fn assert_nothing_reaches_the_shell(agent: &Agent, queued: &Message) {
    let muxhive = &agent.rig.muxhive;
    agent.returns_to_shell();
    // A send to an agent that has left may be refused or held. Only what reaches the shell matters.
    muxhive.run(&["send", "api", "touch marker"], b"");
    agent.await_state(&[State::Gone]);
    stays("the shell is left alone", || {
        !agent.dir.join("marker").exists() && !agent.screen().contains("touch marker")
    });
    let state = muxhive.message(queued.id).state;
    assert!(matches!(state, MessageState::Queued | MessageState::Cancelled), "the message is {state}");
}
