//! Each control does what it says, judged by files on disk and by the model's request log.

mod answers;
mod approvals;
mod breaker;
mod controls;
mod gates;
mod halts;
mod persistence;
mod quirks;
mod refusals;
mod several;
mod stopping;

use muxhive_protocol::{Control, LogEntry};
use serde_json::Value;

use crate::rig::{Agent, Journey, run_count};

pub fn journeys() -> Vec<Journey> {
    [
        controls::journeys(),
        approvals::journeys(),
        answers::journeys(),
        breaker::journeys(),
        persistence::journeys(),
        refusals::journeys(),
        gates::journeys(),
        halts::journeys(),
        quirks::journeys(),
        several::journeys(),
        stopping::journeys(),
    ]
    .into_iter()
    .flatten()
    .collect()
}

/// Waits until the agent's control is `control`, and returns its status.
#[track_caller]
fn await_control(agent: &Agent, control: Control) -> muxhive_protocol::Agent {
    agent.status_when(&format!("the agent to be {control}"), |status| status.control == control)
}

/// Returns how many requests the model has had in the turn with this prompt.
fn request_count(agent: &Agent, prompt: &str) -> usize {
    agent.rig.model.requests(|request| request.prompt.contains(prompt)).len()
}

fn log(agent: &Agent) -> Vec<LogEntry> {
    serde_json::from_value(agent.rig.muxhive.json::<Value>(&["log"])["log"].take()).unwrap()
}

/// Asserts that a command fails with `cause` in its error.
#[track_caller]
fn assert_refused(agent: &Agent, args: &[&str], cause: &str) {
    let output = agent.rig.muxhive.run(args, b"");
    assert!(
        output.code == Some(1) && output.stderr.contains(cause),
        "{args:?} should name {cause:?}: {output}"
    );
}
