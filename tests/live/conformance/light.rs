//! The light follows a turn, a dialog, an interrupt and a failure, and says what it goes by.

use muxhive_core::profile::Ability;
use muxhive_protocol::State::{Done, Error, Idle, NeedsYou, Working};
use muxhive_protocol::{Activity, Source, State, Station};

use super::subject::Subject;
use crate::rig::{Latch, REST, step, until, write_file};

/// Waits for one of `states`, and checks and prints the evidence for it.
#[track_caller]
fn await_light(subject: &Subject, states: &[State]) {
    let status = subject.await_state(states);
    let (source, detail) = (status.evidence.source, status.evidence.detail);
    step(&format!("  {}, by {source}: {detail}", status.state));
    let is_possible = match source {
        Source::Hook => subject.can(Ability::Hook),
        Source::Title | Source::Screen | Source::Report => true,
        Source::Process | Source::Unknown => false,
    };
    assert!(is_possible && !detail.is_empty(), "the evidence cannot be {source}: {detail:?}");
}

fn hooks_say(subject: &Subject, states: &[State]) -> bool {
    let sources = subject.explain().sources;
    sources.iter().any(|verdict| verdict.source == Source::Hook && states.contains(&verdict.state))
}

/// Checks the light at a start-up menu. That also outlasts the moment for which a CLI may ignore keys there.
pub fn stays_at_a_menu(subject: &Subject) {
    subject.await_state(&[NeedsYou]);
    subject.remains(&[NeedsYou]);
}

pub fn follows_a_turn(subject: &Subject) {
    await_light(subject, REST);
    step("a turn that thinks");
    let thought = Latch::new();
    let script = subject.begin(&thought.thinking());
    await_light(subject, &[Working]);
    subject.remains(&[Working]);

    step("a turn that ends unseen is done, until the person comes back");
    subject.rig.shell().visit();
    thought.open();
    await_light(subject, &[Done]);
    subject.visit();
    subject.shows(&script.last_word);
    await_light(subject, &[Idle]);

    step("a tool");
    let (tool, script) = subject.begin_tool("");
    await_light(subject, &[Working]);
    subject.remains(&[Working]);
    tool.open();
    subject.finish(&script);
    let on_floor = subject.rig.muxhive.agents().into_iter().filter(|agent| agent.state != State::Gone);
    let here = on_floor.filter(|agent| agent.pane == subject.id).count();
    assert_eq!(here, 1, "the floor should have it once");
}

pub fn follows_a_permission(subject: &Subject) {
    let permission = &subject.harness.permission;
    if !subject.harness.asks_permission() {
        step("it never asks");
        subject.turn("DO[run touch unasked]");
        return assert!(subject.dir.join("unasked").exists());
    }
    step("Yes");
    let thought = Latch::new();
    let script = subject.begin_asking("yes", &thought.thinking());
    await_light(subject, &[NeedsYou]);
    subject.answer(permission.accept);
    until("the command to run", || subject.dir.join("yes").exists());
    if !subject.harness.ends_at_tool {
        await_light(subject, &[Working]);
    }
    thought.open();
    subject.finish(&script);

    step("No");
    let script = subject.begin_asking("no", "");
    subject.answer(permission.refuse);
    await_light(subject, REST);
    subject.recover_from(&script);
    assert!(!subject.dir.join("no").exists(), "the refused tool ran");
}

pub fn follows_an_interrupt(subject: &Subject) {
    step("while it thinks");
    let script = subject.begin(&Latch::new().thinking());
    subject.await_state(&[Working]);
    subject.interrupt();
    await_light(subject, REST);
    subject.recover_from(&script);

    step("during a tool");
    let (tool, script) = subject.begin_tool("");
    subject.await_state(&[Working]);
    subject.interrupt();
    subject.allow_until("rest", || subject.status().is_some_and(|status| REST.contains(&status.state)));
    await_light(subject, REST);
    // A CLI may leave the command running, and report its end after the turn's.
    tool.open();
    subject.remains(REST);
    subject.recover_from(&script);
}

pub fn shows_a_failed_turn(subject: &Subject) {
    let thought = Latch::new();
    let script = subject.begin(&format!("{} DO[fail {}]", thought.thinking(), subject.harness.fatal_status));
    subject.await_state(&[Working]);
    thought.open();
    await_light(subject, &[Error]);
    subject.remains(&[Error]);
    step("the next turn ends the error");
    script.abandon();
    subject.turn("");
}

pub fn ignores_an_imitated_dialog(subject: &Subject) {
    let imitation = match subject.harness.permission.imitation {
        "" => "Do you want to proceed?\n> 1. Yes\n  2. No",
        own => own,
    };
    let answer = write_file("imitation", &format!("Imitated below.\n\n{imitation}"));
    let thought = Latch::new();
    subject.begin(&format!("{} DO[recite {}]", thought.thinking(), answer.display()));
    subject.await_state(&[Working]);
    thought.open();
    subject.shows("Imitated below.");
    await_light(subject, REST);
    subject.remains(REST);
    step("the copy is scrolled away, so that no later step takes it for the dialog");
    let lines: String = (0..45).map(|number| format!("- line {number}\n")).collect();
    let answer = write_file("filler", &format!("{lines}\nFilled up."));
    subject.begin(&format!("DO[recite {}]", answer.display()));
    subject.shows("Filled up.");
    subject.settles();
}

pub fn hook_tells_of_the_start(subject: &Subject) {
    until("a hook before the first prompt", || hooks_say(subject, REST));
}

pub fn hooks_tell_of_a_tool(subject: &Subject) {
    let (tool, script) = subject.begin_tool("");
    until("the hooks to say that it works", || hooks_say(subject, &[Working]));
    let status = subject.status_when("a tool at the terminal", |status| {
        (status.activity, status.station) == (Some(Activity::Tool), Station::Terminal)
    });
    assert_eq!(status.degraded, [], "it should have no mark");
    tool.open();
    subject.finish(&script);
    assert_eq!(subject.await_state(REST).degraded, [], "it should have no mark");

    step("with the sidecar dead, its tools still run");
    subject.rig.kill_sidecar();
    // Nothing may ask muxhive until the tool has run, since any command starts a sidecar.
    let script = subject.begin("DO[run mark unwatched]");
    until("the tool to run", || crate::rig::run_count("unwatched") == 1);
    subject.finish(&script);
}
