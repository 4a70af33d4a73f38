//! What the floor says of an agent that waits for a lane.

use muxhive_protocol::Agent;
use muxhive_protocol::lists::some_of;

/// How many of the agents ahead are named.
const MAX_NAMES: usize = 3;

/// Returns the lane that an agent waits for, and behind whom, such as `lane tests, behind api, web`.
pub(crate) fn wait(agent: &Agent) -> Option<String> {
    let lane =
        format!("{}lane {}", if agent.lane_approved { "approved; " } else { "" }, agent.lane.as_ref()?);
    let ahead = some_of(&agent.lane_behind, MAX_NAMES);
    Some(if ahead.is_empty() { lane } else { format!("{lane}, behind {ahead}") })
}
