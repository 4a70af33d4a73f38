//! A message arrives once, whole, and as text.

use std::fs;

use crate::rig::{Agent, CLAUDE, Harness, Journey, MuxKind, Rig, each_mux, matrix, step};

pub fn journeys() -> Vec<Journey> {
    let quick = ["claude::zellij", "codex::tmux", "gemini::tmux", "opencode::zellij"];
    let mut journeys = matrix("send_arrives_once_whole_and_as_text", &quick, texts);
    journeys.extend(each_mux("claude::MUX::crowd_of_senders_each_arrive_in_order", &[], crowd));
    journeys
}

fn texts(harness: &'static Harness, mux: MuxKind) {
    let rig = Rig::with_hooks(harness, mux);

    step("7 KB to an agent that is still starting");
    let agent = rig.launch(harness, "api");
    agent.status_when("the agent to be adopted", |status| status.harness == harness.id);
    let early = agent.send(&lines("early", 7_000));
    agent.ready_or_busy_with(&early);
    agent.receives(&early);
    let mut sent = vec![early];

    fs::write(agent.dir.join("notes.txt"), "attached").unwrap();
    for (name, text) in [
        ("a short message", "a shortmessage".to_owned()),
        ("300 characters", format!("threehundred{}", " word ok".repeat(36))),
        ("several lines", "multiline one\n\n  line two\nline three\nline four".to_owned()),
        ("CJK", "日本語と中文と한국어 🐝 混ぜる".to_owned()),
        ("20 KB", lines("large", 20_000)),
        ("a leading !", "!touch x".to_owned()),
        ("a slash command", format!("{} slashcommand", harness.clear)),
        ("a trailing backslash", "backslash at the end \\".to_owned()),
        ("a trailing @word", "mentioning @notes".to_owned()),
        ("tmux key names", "C-c Escape Enter ; keynames #{pane_id} $(id) \"'".to_owned()),
    ] {
        step(name);
        sent.push(agent.deliver(&text));
    }
    assert!(!agent.dir.join("x").exists(), "`!touch x` ran");

    control_characters(&agent);

    step("to a background window");
    rig.shell().visit();
    sent.push(agent.deliver("into the backgroundwindow"));
    assert_eq!(rig.mux.focused(), Some(rig.shell().id), "the person's focus moved");

    step("to a detached session");
    rig.detach();
    sent.push(agent.deliver("into a detachedsession"));

    step("no second copy came later");
    agent.settles();
    sent.iter().for_each(|message| agent.receives(message));
}

fn control_characters(agent: &Agent) {
    step("the end of a paste, Ctrl-C and CR");
    let message = agent.send("beforecontrols\u{1b}[201~\u{3}\u{3}\r!touch y\raftercontrols");
    agent.has_receipt(&message);
    agent.rig.model.receives("aftercontrols", 0);
    let prompts = agent.rig.model.prompts_with("controls");
    let [prompt] = &prompts[..] else { panic!("it should be one prompt: {prompts:?}") };
    assert!(prompt.contains("beforecontrols") && prompt.contains("!touch y"), "text was lost: {prompt:?}");
    assert!(!prompt.contains(['\u{1b}', '\u{3}']), "control characters got through: {prompt:?}");
    assert!(!agent.dir.join("y").exists(), "`!touch y` ran");
}

fn crowd(mux: MuxKind) {
    let rig = Rig::with_hooks(&CLAUDE, mux);
    let agent = rig.start(&CLAUDE, "api");

    step("20 senders at once, two messages each");
    let text = |sender: usize, part: usize| format!("sender{sender:02}part{part} of a crowd");
    let mut sent: Vec<_> = std::thread::scope(|scope| {
        let agent = &agent;
        let senders: Vec<_> = (0..20)
            .map(|sender| scope.spawn(move || [1, 2].map(|part| agent.send(&text(sender, part)))))
            .collect();
        senders.into_iter().flat_map(|sender| sender.join().unwrap()).collect()
    });
    sent.sort_by_key(|message| message.id);
    sent.iter().for_each(|message| agent.receives(message));

    agent.settles();
    let arrived = rig.model.prompts_with("of a crowd");
    assert_eq!(arrived.len(), 40);
    for sender in 0..20 {
        let [first, second] =
            [1, 2].map(|part| arrived.iter().position(|prompt| prompt.trim() == text(sender, part)));
        assert!(first.is_some() && first < second, "sender {sender} is out of order: {arrived:#?}");
    }
}

/// Numbered lines, so that a lost or repeated piece shows.
fn lines(word: &str, bytes: usize) -> String {
    let line = |n: usize| format!("{word}line {n:04} of a text that goes on and on");
    (0..=bytes / (line(0).len() + 1)).map(line).collect::<Vec<_>>().join("\n")
}
