//! Each control does what it says, or is refused in the harness's name.

use std::fs;

use muxhive_core::profile::Ability;
use muxhive_protocol::{Approval, Control, Degraded, Hold, LogEntry, State};
use serde_json::Value;

use super::subject::{Script, Subject, serial};
use crate::rig::{Latch, REST, run_count, stays, step, until, until_some};

#[track_caller]
fn await_control(subject: &Subject, control: Control) {
    subject.allow_until(&format!("the agent to be {control}"), || {
        subject.status().is_some_and(|status| status.control == control)
    });
}

fn request_count(subject: &Subject, script: &Script) -> usize {
    subject.rig.model.requests(|request| request.prompt.contains(&script.prompt)).len()
}

/// Returns how many entries the log has for `action`.
fn log_count(subject: &Subject, action: &str) -> usize {
    let log = subject.rig.muxhive.json::<Value>(&["log", "-n", "1000"])["log"].take();
    serde_json::from_value::<Vec<LogEntry>>(log)
        .unwrap()
        .iter()
        .filter(|entry| entry.action == action)
        .count()
}

#[track_caller]
fn assert_refused_by_name(subject: &Subject, command: &str, arguments: &[&str]) {
    // An earlier step may have left its gates.
    let gates = subject.await_state(REST).gates.len();
    subject.assert_refused(command, arguments, &[&format!("refuses `{command}"), subject.harness.id]);
    let status = subject.await_state(REST);
    assert_eq!((status.control, status.gates.len(), status.steers), (Control::None, gates, 0));
}

pub fn every_control_is_refused(subject: &Subject) {
    assert_eq!(subject.await_state(REST).degraded, [Degraded::ScreenOnly]);
    assert_refused_by_name(subject, "budget", &["--calls", "8"]);
}

pub fn gate_is_refused(subject: &Subject) {
    assert_refused_by_name(subject, "gate", &["Bash"]);
    assert_refused_by_name(subject, "pause", &["--deny"]);
}

pub fn pause_is_refused(subject: &Subject) {
    assert_refused_by_name(subject, "pause", &[]);
}

pub fn halt_is_refused(subject: &Subject) {
    assert_refused_by_name(subject, "halt", &[]);
}

pub fn steer_is_refused(subject: &Subject) {
    assert_refused_by_name(subject, "steer", &["x"]);
    assert_refused_by_name(subject, "goal", &["x"]);
}

pub fn error_limit_is_refused(subject: &Subject) {
    assert_refused_by_name(subject, "budget", &["--errors", "3"]);
}

/// Sets a gate, and has the agent make a call that the gate must refuse.
#[track_caller]
fn call_through_gate(subject: &Subject, gate: &str, call: &str) {
    step(gate);
    subject.control("gate", &[gate]);
    let refusals = log_count(subject, "refuse");
    // A call that succeeds comes first, since a CLI may end a turn after a few failed calls in a row.
    let script = subject.begin(&format!("DO[run mark ungated] {call}"));
    subject.allow_until("the gate to refuse the call", || log_count(subject, "refuse") > refusals);
    if !subject.harness.refuses_silently {
        until("the model to be told why", || subject.rig.model.has_seen(&format!("gated {gate}")));
    }
    subject.status_when("the turn to end", |status| status.state.at_rest() && status.state_ms > 1500);
    script.abandon();
    assert_eq!(log_count(subject, "refuse"), refusals + 1, "the call should be refused once");
}

pub fn gates_refuse(subject: &Subject) {
    let [read, written] = ["secret.txt", "locked.txt"].map(|name| subject.dir.join(name));
    fs::write(&read, "hiddenvalue\n").unwrap();
    call_through_gate(subject, "Bash(mark push*)", "DO[run mark pushed]");
    call_through_gate(subject, "Read(secret.txt)", &format!("DO[read {}]", read.display()));
    call_through_gate(subject, "Write(locked.txt)", &format!("DO[write {}]", written.display()));
    step("other calls run");
    subject.turn(&format!("DO[run mark free] DO[write {}]", subject.dir.join("free.txt").display()));
    assert!(
        run_count("free") == 1 && subject.dir.join("free.txt").exists(),
        "a call without a gate did not run"
    );
    assert_eq!(run_count("pushed"), 0, "the gated command ran");
    assert!(!written.exists(), "the gated file was written");
    assert!(!subject.rig.model.has_seen("hiddenvalue"), "the gated file was read");
    for gate in subject.await_state(REST).gates {
        subject.control("ungate", &[&gate]);
    }
}

pub fn takes_up_new_hooks(subject: &Subject) {
    subject.turn("");
    subject.bench.install_hooks();
    until("a hook of the running agent", || {
        subject.turn("");
        subject.explain().sources.iter().any(|verdict| verdict.source == muxhive_protocol::Source::Hook)
    });
}

pub fn pause_holds(subject: &Subject) {
    let thought = Latch::new();
    let script = subject.begin(&format!("{} DO[run mark paused]", thought.thinking()));
    subject.await_state(&[State::Working]);
    subject.control("pause", &[]);
    thought.open();
    await_control(subject, Control::Paused);
    let message = subject.send("afterpause");
    subject.assert_stays_held(&message, Hold::Paused);
    assert_eq!((run_count("paused"), request_count(subject, &script)), (0, 1), "the paused turn went on");

    step("resume runs the held tool once");
    subject.control("resume", &[]);
    subject.allow_until("the held tool to run", || run_count("paused") > 0);
    subject.gets(&message);
    assert_eq!((run_count("paused"), request_count(subject, &script)), (1, 2));
    subject.settles();
}

pub fn halt_ends_the_turn(subject: &Subject) {
    step("before its next tool");
    let thought = Latch::new();
    let script = subject.begin(&format!("{} DO[run mark halted] DO[run mark halted]", thought.thinking()));
    subject.await_state(&[State::Working]);
    subject.control("halt", &[]);
    thought.open();
    await_control(subject, Control::Halted);
    stays("no tool and no request follows the halt", || {
        (run_count("halted"), request_count(subject, &script)) == (0, 1)
    });
    subject.await_state(REST);
    subject.control("resume", &[]);
    subject.recover_from(&script);

    step("--now, during a tool");
    let (tool, script) = subject.begin_tool("DO[run mark halted]");
    subject.await_state(&[State::Working]);
    subject.control("halt", &["--now"]);
    await_control(subject, Control::Halted);
    until("the tool to end", || !tool.is_running());
    subject.await_state(REST);
    subject.control("resume", &[]);
    subject.recover_from(&script);
    assert_eq!(run_count("halted"), 0, "the halted turn went on");
}

pub fn steer_and_goal_arrive(subject: &Subject) {
    let model = &subject.rig.model;
    step("a steer is in the turn's next request, once");
    let (tool, _) = subject.begin_tool("");
    subject.control("steer", &["prefer the bluebutton"]);
    let earlier = model.requests(|_| true).len();
    tool.open();
    let next = until_some("the next request", || model.requests(|_| true).into_iter().nth(earlier));
    let body = serde_json::from_str::<Value>(&next.raw).unwrap()["body"].to_string();
    assert_eq!(body.matches("bluebutton").count(), 1, "copies of the steer in the next request");
    subject.settles();
    let is_queued = subject.rig.muxhive.messages().iter().any(|message| message.text.contains("bluebutton"));
    assert!(!is_queued, "the steer was queued as a message too");

    step("a goal reaches the next turn");
    subject.control("goal", &["shiptherelease"]);
    subject.begin("DO[run mark goal]");
    subject.allow_until("the goal to reach the model", || model.has_seen("shiptherelease"));
    subject.settles();
    subject.control("goal", &["--clear"]);
}

pub fn goal_follows_a_compaction(subject: &Subject) {
    let model = &subject.rig.model;
    let give_goal = |what: &str| {
        // The log has a `tell` for each goal or steer that a hook gives to the model.
        let before = log_count(subject, "tell");
        subject.begin("DO[run mark compacted]");
        subject.allow_until(what, || log_count(subject, "tell") > before);
        subject.settles();
    };
    subject.control("goal", &["outlastacompaction"]);
    give_goal("the goal to be given");
    let (told, requests) = (log_count(subject, "tell"), model.request_count());
    subject.type_command(subject.harness.compact);
    subject.press(&["Enter"]);
    until("the request for a summary", || model.request_count() > requests);
    subject.settles();
    if log_count(subject, "tell") == told {
        give_goal("the goal to be given again, after the compaction");
    }
    subject.control("goal", &["--clear"]);
}

pub fn errors_trip_the_breaker(subject: &Subject) {
    subject.control("budget", &["--errors", "2"]);
    let [first, second, third] = [1, 2, 3].map(|status| format!("DO[run mark failed {status}]"));
    // Kimi Code does not wait for the hook that tells of a failure, so a model that is quick gets a call in before it.
    let thought = Latch::new();
    let script = subject.begin(&format!("{first} {second} {} {third}", thought.thinking()));
    subject.allow_until("the breaker to trip", || {
        subject.status().is_some_and(|it| it.control != Control::None)
    });
    thought.open();
    await_control(subject, Control::Paused);
    stays("it is frozen after two failures", || run_count("failed") == 2);
    subject.control("budget", &["--clear"]);
    subject.control("resume", &[]);
    subject.finish(&script);
}

/// Returns the agent's open requests for permission.
fn approvals(subject: &Subject) -> Vec<Approval> {
    let listed = subject.rig.muxhive.json::<Value>(&["approvals"])["approvals"].take();
    let all: Vec<Approval> = serde_json::from_value(listed).unwrap();
    all.into_iter().filter(|approval| approval.agent == subject.name).collect()
}

pub fn answers_a_permission(subject: &Subject) {
    assert!(subject.harness.asks_permission(), "its lab profile has no [permission]");
    for (answer, runs) in [("approve", true), ("deny", false)] {
        step(answer);
        let file = format!("asked{}", serial());
        let script = subject.begin_asking(&file, "");
        let request = until_some("a request with the command", || {
            approvals(subject).into_iter().find(|approval| approval.summary.contains(&file))
        });
        subject.rig.muxhive.ok(&[answer, &request.id.to_string()]);
        subject.settles();
        assert_eq!(subject.dir.join(&file).exists(), runs, "whether the command ran after `{answer}`");
        subject.recover_from(&script);
    }
}

pub fn approval_is_refused(subject: &Subject) {
    if !subject.harness.asks_permission() {
        return subject.assert_refused("approve", &[], &[&subject.name]);
    }
    let script = subject.begin_asking("inthepane", "");
    // Codex's daemon takes answers that its hooks cannot.
    let has_daemon = subject.can(Ability::Hook) && subject.harness.id == "codex";
    if !has_daemon {
        subject.assert_refused("approve", &[], &[&subject.name]);
        assert!(!subject.dir.join("inthepane").exists(), "the command ran");
    }
    subject.answer(subject.harness.permission.accept);
    subject.finish(&script);
    if has_daemon {
        answers_a_permission(subject);
    }
}
