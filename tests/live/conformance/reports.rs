//! What a harness tells of its work is shown, and what it does not tell is left blank.

use muxhive_core::profile::Ability;
use muxhive_protocol::{Outcome, Restored, State, Turns};

use super::subject::{START_TIMEOUT, Script, Subject};
use crate::rig::{Latch, REST, step, until_some, within};

pub fn answer_is_told(subject: &Subject) {
    let script = subject.turn("DO[run mark answered]");
    let answer = Some(&script.last_word);
    subject.status_when("the answer", |status| status.answer.as_ref() == answer);
    let turn = until_some("the turn in the history", || {
        let turns = subject.rig.muxhive.json::<Turns>(&["history", &subject.name]).turns;
        turns.into_iter().find(|turn| turn.answer.as_ref() == answer)
    });
    assert_eq!(turn.outcome, Outcome::Done);
    if subject.can(Ability::Receipt) {
        step("send --reply");
        let script = Script::new("");
        assert_eq!(
            subject.control("send", &[&script.prompt, "--reply", "--wait", "55"]).trim(),
            script.last_word
        );
    }
    subject.settles();
}

pub fn no_answer_is_shown(subject: &Subject) {
    subject.turn("");
    subject.settles();
    assert_eq!(subject.await_state(REST).answer, None, "it tells answers, so its profile should claim that");
}

pub fn tokens_are_counted(subject: &Subject) {
    let input = |status: &muxhive_protocol::Agent| status.usage.map_or(0, |usage| usage.input);
    subject.settles();
    let before = input(&subject.await_state(REST));
    subject.turn("DO[tokens 20000] DO[run mark counted]");
    subject.status_when("two requests of 20,000 tokens", |status| input(status) >= before + 40_000);
    subject.settles();
    // A request for a title, or a late count of the turn before, adds 1,200.
    let added = input(&subject.await_state(REST)) - before;
    assert!(added < 50_000, "two requests of 20,000 tokens were counted as {added}");
}

pub fn no_usage_is_shown(subject: &Subject) {
    subject.turn("DO[tokens 20000]");
    subject.settles();
    let tokens = subject.await_state(REST).usage.map_or(0, |usage| usage.tokens());
    assert_eq!(tokens, 0, "it tells its usage, so its profile should claim that");
    subject.assert_refused("budget", &["--tokens", "1m"], &["refuses `budget`", subject.harness.id]);
}

pub fn background_work_is_counted(subject: &Subject) {
    let task = Latch::new();
    let script = subject.begin(&format!("DO[background {}]", task.command()));
    subject.allow_until("the task to start", || task.is_running());
    subject.finish(&script);
    subject.status_when("one background task, at rest", |status| {
        status.background == 1 && REST.contains(&status.state)
    });
    step("the task ends, which a CLI may tell only in its next turn");
    script.abandon();
    task.open();
    until_some("the task to end", || (!task.is_running()).then_some(()));
    subject.settles();
    subject.turn("");
    subject.status_when("no background task", |status| status.background == 0);
}

pub fn subagent_is_counted(subject: &Subject) {
    let tool = Latch::new();
    subject.begin(&format!("DO[subagent {}]", tool.command()));
    subject.allow_until("the subagent's tool to start", || tool.is_running());
    subject.status_when("one subagent", |status| status.subagents == 1 && status.state == State::Working);
    tool.open();
    subject.status_when("no subagent", |status| status.subagents == 0);
    subject.settles();
}

pub fn todo_list_is_told(subject: &Subject) {
    let thought = Latch::new();
    let script = subject.begin(&format!("DO[todo] {}", thought.thinking()));
    subject.allow_until("one of three items to be done", || {
        subject.status().and_then(|status| status.todo).is_some_and(|todo| (todo.done, todo.total) == (1, 3))
    });
    thought.open();
    subject.finish(&script);
}

pub fn stops_and_restores(subject: &Subject) {
    let (muxhive, model) = (&subject.rig.muxhive, &subject.rig.model);
    let earlier = subject.turn("");
    step("stop leaves no tool running, and a shell that works");
    let (tool, script) = subject.begin_tool("");
    assert_eq!(muxhive.json::<muxhive_protocol::Agent>(&["stop", &subject.name]).state, State::Gone);
    assert!(!tool.is_running(), "its tool still runs");
    script.abandon();
    subject.returns_to_shell();
    // With the CLI's keyboard modes still set, the shell would not read these keys as erasing the line.
    subject.types("junk");
    subject.press(&["C-e", "C-u"]);
    subject.run("clear; echo $((6 * 7))sane");
    subject.shows("42sane");

    step("restore, and a message that is sent while it starts");
    let restored: Restored = muxhive.json(&["restore", &subject.name]);
    let resumes = subject.can(Ability::Restore);
    let how = if resumes { "with its conversation" } else { "in a new conversation" };
    assert!(matches!(&restored.restored[..], [only] if only.note.starts_with(how)), "{how}? {restored:?}");
    let message = muxhive.send(&subject.name, "afterrestore");
    let request = within(START_TIMEOUT, "the restored agent to take a message", || {
        model.requests(|request| request.prompt.contains(&message.text)).pop()
    });
    assert_eq!(request.raw.contains(&earlier.last_word), resumes, "whether it has its conversation");
    if subject.can(Ability::Receipt) {
        subject.await_receipt(&message);
    }
}
