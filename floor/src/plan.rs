//! An agent's plan and its usage limit, in words.

use muxhive_protocol::{Agent, Limited, ResumedBy, WindowStatus, minutes_in_words};

use crate::text::join_parts;

/// Says when the limit that has stopped an agent resets, and whether the agent then goes on.
pub fn limit_state(limited: Limited) -> String {
    let reset = match limited.resets_in_minutes {
        None => "limit, reset time unknown".to_owned(),
        Some(0) => "limit has reset".to_owned(),
        Some(minutes) => format!("limit resets in {}", minutes_in_words(minutes)),
    };
    match limited.resumed_by {
        ResumedBy::Muxhive => reset + ", will go on",
        ResumedBy::Harness => reset + ", its CLI will go on",
        ResumedBy::Person => reset,
    }
}

/// Says how much of a window is used, and when it resets.
pub fn window_state(status: &WindowStatus) -> String {
    let reset = status.resets_in_minutes.map(|minutes| format!(", resets in {}", minutes_in_words(minutes)));
    let stale = if status.stale { " (stale)" } else { "" };
    format!("{} {}%{stale}{}", status.window.name(), status.window.used_percent, reset.unwrap_or_default())
}

/// Returns the state of an agent that a usage limit has stopped.
pub(crate) fn limited(agent: &Agent) -> Option<Limited> {
    agent.plan.as_ref()?.limited
}

/// Returns [`limit_state`] for an agent that a limit has stopped, if the limit's reset time is known.
pub(crate) fn reset(agent: &Agent) -> Option<String> {
    limited(agent).filter(|limited| limited.resets_in_minutes.is_some()).map(limit_state)
}

/// Whether muxhive will tell an agent to go on: after the limit that has stopped it, or else after its next.
pub(crate) fn will_be_told(agent: &Agent) -> bool {
    let is_left_to_person = limited(agent).is_some_and(|limited| limited.resumed_by == ResumedBy::Person);
    agent.plan.as_ref().is_some_and(|plan| plan.resumes) && !is_left_to_person
}

/// Returns the line about the fullest window of an agent's account, with who spends most.
pub(crate) fn summary(agent: &Agent) -> Option<String> {
    let plan = agent.plan.as_ref()?;
    let fullest = plan.windows.iter().max_by_key(|status| status.window.used_percent)?;
    let spender = plan.top_spender.as_ref().map(|name| format!("{name} spends most"));
    Some(join_parts([Some(format!("plan {}", window_state(fullest))), spender]))
}
