//! Tests that the simulated agents show what the floor can draw, and follow its requests.

use muxhive_demo::Simulation;
use muxhive_protocol::*;
use serde_json::{Value, from_value, json};

const NOW: Millis = 1_800_000_000_000;

fn demo(size: usize) -> Simulation {
    Simulation::new(size, Style::default(), NOW)
}

fn ask(demo: &mut Simulation, request: Value) -> Result<Value, Error> {
    demo.answer(&from_value(request).unwrap(), NOW)
}

/// Returns an agent as it is after the demo has run for some seconds.
fn after(demo: &mut Simulation, seconds: Millis, name: &str) -> Agent {
    let floors = Vec::from_iter((0..=seconds).map(|second| demo.floor(NOW + 1000 * second)));
    floors.last().unwrap().agents.iter().find(|agent| agent.name == name).unwrap().clone()
}

#[test]
fn every_agent_has_something_for_each_tab_and_three_are_enough_to_show_the_floor() {
    let mut many = demo(50);
    for agent in many.floor(NOW).agents {
        let mut read = |op| ask(&mut many, json!({"op": op, "target": agent.name, "limit": 9})).unwrap();
        let last = from_value::<Turns>(read("history")).unwrap().turns.pop().unwrap();
        assert!(last.answer.unwrap().starts_with(agent.answer.as_ref().unwrap()), "{}", agent.name);
        assert!(from_value::<PaneScreen>(read("pane_colours")).unwrap().ansi.contains("\x1b[38;5;"));
        assert_eq!(from_value::<Explanation>(read("explain")).unwrap().agent, agent);
    }
    let open =
        from_value::<Approvals>(ask(&mut many, json!({"op": "approvals"})).unwrap()).unwrap().approvals;
    let kinds = Vec::from_iter(open.iter().map(|approval| approval.kind.word()));
    assert_eq!(kinds, ["permission", "question", "plan", "permission"]);

    let [asks, done, works] = &demo(3).floor(NOW).agents[..] else { panic!("there are not three agents") };
    assert!(asks.approval.is_some() && done.context > Some(90) && works.todo.is_some());
    assert_ne!(asks.project, works.project);
}

#[test]
fn a_request_waits_for_its_answer_and_takes_only_one() {
    let mut demo = demo(3);
    let approve = json!({"op": "approve", "id": after(&mut demo, 300, "api").approval.unwrap()});
    assert!(ask(&mut demo, approve.clone()).is_ok());
    assert_eq!(ask(&mut demo, approve).unwrap_err().code, ErrorCode::NotFound);
    assert!(after(&mut demo, 10, "api").answer.unwrap().starts_with("Sessions now refresh"));
}

#[test]
fn agents_are_started_stopped_paused_and_messaged_together() {
    let mut demo = demo(3);
    for request in [
        json!({"op": "hive", "call": "spawn", "name": "new", "cwd": "/demo/shop"}),
        json!({"op": "stop", "target": "search"}),
        json!({"op": "pause", "target": "api,web"}),
        json!({"op": "handoff", "from": "api", "to": "web"}),
    ] {
        ask(&mut demo, request).unwrap();
    }
    let sent = ask(&mut demo, json!({"op": "send_many", "target": "@all", "text": "hi"})).unwrap();
    assert_eq!(sent["refused"], json!(["search has exited"]));
    assert!(after(&mut demo, 10, "new").answer.unwrap().contains("simulated"));
    assert_eq!(after(&mut demo, 0, "web").queued, 2);
    assert_eq!(ask(&mut demo, json!({"op": "jump", "target": "api"})).unwrap_err().code, ErrorCode::Refused);
}

#[test]
fn an_agents_row_counts_the_lines_of_its_diff() {
    let mut demo = demo(3);
    let diff: Diff = from_value(ask(&mut demo, json!({"op": "diff", "target": "web"})).unwrap()).unwrap();
    let changes = after(&mut demo, 0, "web").changes.unwrap();
    assert_eq!((changes.files, changes.added, changes.removed), (2, 13, 5));
    assert_eq!(diff.files[1].status, FileStatus::Added);
}
