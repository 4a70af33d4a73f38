//! What the floor says of an agent that waits for a lane.

use muxhive_protocol::Agent;

/// How many of the agents ahead are named.
const MAX_NAMES: usize = 3;

/// Returns the lane that an agent waits for, and behind whom, such as `lane tests, behind api, web`.
pub(crate) fn wait(agent: &Agent) -> Option<String> {
    let lane =
        format!("{}lane {}", if agent.lane_approved { "approved; " } else { "" }, agent.lane.as_ref()?);
    let (named, others) = agent.lane_behind.split_at(agent.lane_behind.len().min(MAX_NAMES));
    Some(match (named.join(", "), others.len()) {
        (names, _) if names.is_empty() => lane,
        (names, 0) => format!("{lane}, behind {names}"),
        (names, more) => format!("{lane}, behind {names} and {more} more"),
    })
}
