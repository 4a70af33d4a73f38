//! `muxhive harness check`, with a person who follows its steps in a real CLI.

use std::fs;

use muxhive_protocol::State::{NeedsYou, Working};
use serde_json::Value;

use crate::rig::{Agent, CLAUDE, HOME, Journey, Latch, MuxKind, Pane, Rig, each_mux, step, write_file};

pub fn journeys() -> Vec<Journey> {
    each_mux("claude::MUX::harness_check_says_which_rules_hold", &[], says_which_rules_hold)
}

fn says_which_rules_hold(mux: MuxKind) {
    let rig = Rig::with_hooks(&CLAUDE, mux);
    let agent = rig.start(&CLAUDE, "api");
    let shell = rig.open(&std::path::Path::new(HOME).join("project"));
    every_rule_holds(&agent, &shell);
    a_wrong_rule_is_named(&agent, &shell);
}

/// Waits until the check asks for a step, lets the person do it in the agent's pane, and then types `reply`.
fn follow(agent: &Agent, shell: &Pane, number: u8, reply: &str, action: impl FnOnce()) {
    shell.shows(&format!("{number}/5 "));
    agent.visit();
    action();
    shell.visit();
    shell.types(reply);
    shell.press(&["Enter"]);
}

fn report(folder: &str) -> Value {
    serde_json::from_slice(&fs::read(format!("{HOME}/{folder}/report.json")).unwrap()).unwrap()
}

fn every_rule_holds(agent: &Agent, shell: &Pane) {
    step("the person shows each kind of screen");
    shell.run("muxhive harness check claude --out ~/good; echo exit=$?");
    follow(agent, shell, 1, "", || {});
    follow(agent, shell, 2, "", || {
        agent.types("half a line");
        agent.shows("half a line");
    });
    follow(agent, shell, 3, "", || {
        agent.erase_line();
        agent.types("/hel");
        agent.shows("/help");
    });
    follow(agent, shell, 4, "", || {
        agent.erase_line();
        let thought = Latch::new();
        agent.prompt(&thought.thinking());
        agent.remains(&[Working]);
        thought.open();
        agent.settles();
    });
    follow(agent, shell, 5, "", || {
        agent.prompt("DO[run touch x]");
        agent.shows(CLAUDE.permission.shows);
        agent.await_state(&[NeedsYou]);
    });
    shell.shows("exit=0");
    let report = report("good");
    let checks = Vec::from_iter(report["findings"].as_array().unwrap().iter().map(|it| &it["check"]));
    let all = [
        "rest",
        "empty box",
        "draft",
        "picker",
        "working",
        "rest after a turn",
        "hooks",
        "needs you",
        "dialog",
    ];
    assert_eq!(checks, all, "{report}");

    step("each saved screen reads the same without a sidecar");
    for (name, said) in
        [("rest", "Safe to type: yes"), ("turn", "State: working"), ("dialog", "Input: dialog")]
    {
        let facts: Value =
            serde_json::from_slice(&fs::read(format!("{HOME}/good/{name}.json")).unwrap()).unwrap();
        let output =
            std::process::Command::new("sh").args(["-c", facts["replay"].as_str().unwrap()]).output();
        let printed = String::from_utf8(output.unwrap().stdout).unwrap();
        assert!(printed.contains(said), "{name}: {printed}");
    }
    agent.visit();
    agent.answer(&["Enter"]);
    agent.settles();
}

fn a_wrong_rule_is_named(agent: &Agent, shell: &Pane) {
    step("a rule of the person's takes a draft for an empty box");
    let rule = "[screen.rules.careless]\norder = 0\npanel = 'input'\ninput = 'empty'\n";
    write_file(".config/muxhive/harnesses/claude.toml", rule);
    crate::rig::until("the sidecar to load the rule", || {
        agent.rig.muxhive.json::<Value>(&["explain", "api"])["rule"] == "careless"
    });
    shell.visit();
    shell.run("clear");
    shell.no_longer_shows("5/5");
    shell.run("muxhive harness check claude --out ~/bad; echo exit=$?");
    follow(agent, shell, 1, "s", || {});
    follow(agent, shell, 2, "", || {
        agent.types("another line");
        agent.shows("another line");
    });
    shell.shows("3/5 ");
    shell.press(&["C-d"]);
    shell.shows("exit=1");
    let report = report("bad");
    assert_eq!(report["findings"][0]["found"], "empty, by the rule careless; a message would be typed here");
    assert_eq!(report["skipped"], serde_json::json!(["rest", "picker", "turn", "dialog"]));
}
