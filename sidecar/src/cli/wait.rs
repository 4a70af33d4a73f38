//! `wait`, which returns once one or several agents are in a state, or are paused or halted.

use std::time::Duration;

use anyhow::{Result, bail};
use muxhive_protocol::request::{self, names_several};
use muxhive_protocol::{Control, Error, Floor, State, error, units};

use super::failure::Failure::TimedOut;
use super::out::Out;
use super::status::line;
use crate::client::{self, call_once};

/// The shortest timeout. Even with no time to wait, the sidecar needs a moment to poll the pane.
const MIN_TIMEOUT: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
pub struct Args {
    /// An agent, or several: api,web or @all or @ROLE
    target: String,
    /// working, needs_you, idle, done, error, unknown, gone, paused or halted. idle and done both mean at rest with nothing queued
    #[arg(long = "for", value_name = "STATE[,STATE]", value_delimiter = ',')]
    #[arg(default_value = "idle", value_parser = parse_condition)]
    conditions: Vec<Condition>,
    /// Of several agents, wait only for the first
    #[arg(long)]
    any: bool,
    /// Give up after this long, and exit 3
    #[arg(long, value_name = "SPAN", value_parser = units::span)]
    timeout: Option<Duration>,
}

/// One word of `--for`.
#[derive(Clone, Copy)]
enum Condition {
    State(State),
    Control(Control),
}

fn parse_condition(word: &str) -> Result<Condition, Error> {
    match word.parse() {
        Ok(control @ (Control::Paused | Control::Halted)) => Ok(Condition::Control(control)),
        _ => word.parse().map(Condition::State).map_err(|why| error!(Invalid, "{why}, paused, halted")),
    }
}

pub fn run(Args { target, conditions, any, timeout }: Args, out: Out) -> Result<()> {
    let mut request = request::WaitMany { target: target.clone(), states: vec![], controls: vec![], any };
    for condition in conditions {
        match condition {
            Condition::State(state) => request.states.push(state),
            Condition::Control(control) => request.controls.push(control),
        }
    }
    if target.split(',').any(|target| target.trim().starts_with('@')) {
        super::left_out::warn_of_rowless();
    }
    let lines = |floor: &Floor| floor.agents.iter().map(line).collect::<Vec<_>>().join("\n");
    let Some(floor) = client::wait_for(&request, timeout.map(|limit| limit.max(MIN_TIMEOUT)))? else {
        // One of the agents may have left by now, which is no reason for another exit code.
        let status = call_once(request::Status { target: Some(target) });
        let detail = status.map_or_else(|error| format!("{error:#}"), |floor| lines(&floor));
        bail!(TimedOut(format!("timed out; {detail}")))
    };
    match &floor.agents[..] {
        [agent] if !names_several(&target) => out.print(agent, line),
        _ => out.print(&floor, lines),
    }
}
