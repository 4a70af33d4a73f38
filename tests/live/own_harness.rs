//! The manual's example of a person's own harness works as it is printed, in a sidecar that already runs.

use std::fs;
use std::path::Path;

use muxhive_protocol::{Control, Hold, State};
use serde_json::Value;

use crate::rig::{
    Agent, HOME, Harness, Journey, Latch, MuxKind, PROJECT, REST, Rig, Tier, run_count, stays, step,
    until_some, write_file,
};

const MANUAL: &str = include_str!("../../docs/harness-files.md");

pub fn journeys() -> Vec<Journey> {
    vec![Journey::new("tmux::own_harness_from_the_manual_works", Tier::Quick, example_works)]
}

/// Returns the first block of TOML under the heading of the manual's example.
fn example() -> &'static str {
    let (_, section) = MANUAL.split_once("## An example").unwrap();
    let (_, block) = section.split_once("```toml\n").unwrap();
    block.split_once("```").unwrap().0
}

fn example_works() {
    let rig = Rig::new(MuxKind::Tmux);
    rig.up();
    write_file(".config/muxhive/harnesses/acme.toml", example());
    rig.muxhive.ok(&["config", "check"]);
    fs::copy("/opt/lab/acme/acme.py", Path::new(HOME).join(".local/bin/acme")).unwrap();
    let agent = Agent::new(Harness::with_only_an_id("acme"), rig.open(&Path::new(PROJECT).join("api")));
    agent.run("acme");
    agent.shows("acme is ready");
    assert_eq!(agent.await_state(REST).harness, "acme");

    check_light_and_steer(&agent);
    check_gate_and_pause(&agent);
    check_approvals(&agent);

    step("what it does not claim is refused");
    let halt = rig.muxhive.run(&["halt", "api"], b"");
    assert!(halt.code == Some(1) && halt.stderr.contains("acme"), "{halt}");

    step("a failed turn");
    agent.run("fail brokenpipe");
    agent.await_state(&[State::Error]);
    agent.run("again");
    agent.settles();

    step("with no screen rules, a message is held unless it is forced");
    let held = agent.send("fromafar");
    agent.assert_stays_held(&held, Hold::Unknown);
    rig.muxhive.ok(&["queue", "force", &held.id.to_string(), "--yes"]);
    agent.await_receipt(&held);
    agent.shows("did fromafar");
}

fn check_light_and_steer(agent: &Agent) {
    step("a tool, a steer and an answer");
    let tool = Latch::new();
    agent.run(&format!("run {}", tool.command()));
    tool.await_running();
    agent.await_state(&[State::Working]);
    agent.rig.muxhive.ok(&["steer", "api", "bluebutton"]);
    tool.open();
    agent.shows(r#"after_tool exited with 0: {"note":"#);
    let answer = Some(format!("did run {}", tool.command()));
    agent.status_when("the answer", |status| REST.contains(&status.state) && status.answer == answer);
    assert!(agent.screen().replace('\n', "").contains("bluebutton"), "the note lacks the steer");
}

fn check_gate_and_pause(agent: &Agent) {
    let muxhive = &agent.rig.muxhive;
    step("a gate");
    muxhive.ok(&["gate", "api", "Bash(mark push*)"]);
    agent.run("run mark pushed");
    agent.shows("did run mark pushed");
    agent.shows("before_tool exited with 2");
    assert_eq!(run_count("pushed"), 0, "the gated command ran");

    step("a pause");
    muxhive.ok(&["pause", "api"]);
    agent.run("run mark paused");
    agent.status_when("the pause", |status| status.control == Control::Paused);
    stays("the tool is held", || run_count("paused") == 0);
    muxhive.ok(&["resume", "api"]);
    agent.shows("did run mark paused");
    assert_eq!(run_count("paused"), 1);
}

fn check_approvals(agent: &Agent) {
    let muxhive = &agent.rig.muxhive;
    for (answer, runs) in [("approve", 1), ("deny", 0)] {
        step(answer);
        agent.run(&format!("ask mark {answer}"));
        agent.await_state(&[State::NeedsYou]);
        let id =
            until_some("a request", || muxhive.json::<Value>(&["approvals"])["approvals"][0]["id"].as_u64());
        muxhive.ok(&[answer, &id.to_string()]);
        agent.shows(&format!("did ask mark {answer}"));
        assert_eq!(run_count(answer), runs, "how often the command ran");
        agent.await_state(REST);
    }
    agent.shows(r#""approved":false"#);
}
