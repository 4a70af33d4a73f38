//! `lanes`: which calls have a place in each lane, and which wait for one.

use anyhow::Result;
use muxhive_floor::short_duration;
use muxhive_protocol::{Lane, LaneCall, Lanes, request};

use super::out::{Out, excerpt, table};
use crate::client::call_once;

const NO_LANES: &str =
    "No lanes. To have two test runs at a time, add this to the file that `muxhive config` names:

[lanes.tests]
calls = [\"Bash(cargo test*)\", \"Bash(npm test*)\"]
max = 2";

pub fn run(out: Out) -> Result<()> {
    out.print(&call_once(request::Lanes {})?, |Lanes { lanes }| match &lanes[..] {
        [] => NO_LANES.to_owned(),
        lanes => Vec::from_iter(lanes.iter().map(listing)).join("\n"),
    })
}

fn listing(Lane { name, calls, max, running, waiting, asking }: &Lane) -> String {
    let calls = if calls.is_empty() { "no calls".to_owned() } else { excerpt(&calls.join(", "), 200) };
    let heading =
        format!("{name}: {} of {max} taken, {} waiting; for {calls}\n", running.len(), waiting.len());
    let row = |LaneCall { agent, subagent, call, stage, age_ms }: &LaneCall| {
        let agent = if subagent.is_some() { format!("{agent} (subagent)") } else { agent.clone() };
        [agent, stage.to_string(), short_duration(*age_ms), excerpt(call, 60)]
    };
    let rows: Vec<_> = running.iter().chain(waiting).chain(asking).map(row).collect();
    if rows.is_empty() { heading } else { heading + &table(["AGENT", "STAGE", "FOR", "CALL"], rows) }
}
