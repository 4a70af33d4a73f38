//! The remarks that follow an agent's state in plain text, as in `muxhive status` and in Slack.

use muxhive_protocol::{Agent, Control};

use crate::{membership, printable, short_duration};

/// Returns a short remark for each thing of note about an agent, such as its pause, queue, gates or goal.
pub fn remarks(agent: &Agent) -> Vec<String> {
    let counted = |count: u32, what: &str| (count > 0).then(|| format!("{what}: {count}"));
    let hold = agent.hold.map_or(String::new(), |hold| format!(", held: {hold}"));
    let remarks = [
        agent.asleep.then(|| "asleep".to_owned()),
        agent.restart_due.then(|| "restart due".to_owned()),
        (agent.control != Control::None).then(|| agent.control.to_string()),
        agent.control_reason.as_ref().map(|reason| excerpt(reason, 100)),
        (agent.queued > 0).then(|| format!("{} queued{hold}", agent.queued)),
        crate::lane::wait(agent).map(|wait| excerpt(&wait, 200)),
        agent.next_run_ms.map(|ms| format!("next run in {}", short_duration(ms))),
        agent.warning.as_ref().filter(|_| agent.control == Control::None).map(|why| format!("warned: {why}")),
        (!agent.gates.is_empty()).then(|| format!("gated: {}", excerpt(&agent.gates.join(", "), 60))),
        agent.goal.as_ref().map(|goal| format!("goal: {}", excerpt(goal, 40))),
        counted(agent.steers, "steers waiting"),
        agent.approval.map(|id| format!("request {id}")),
        crate::plan::reset(agent),
        agent.snoozed.then(|| "snoozed".to_owned()),
        counted(agent.unseen(), "unread"),
        agent.hive.as_ref().and_then(membership),
        counted(agent.subagents, "subagents"),
        counted(agent.background, "background"),
        agent.progress.map(|percent| format!("{percent}%")),
        agent.log.as_ref().map(|log| excerpt(log, 60)),
    ];
    remarks.into_iter().flatten().chain(agent.degraded.iter().map(|mark| mark.label().to_owned())).collect()
}

/// Returns the first `limit` characters of a text as one printable line, with an ellipsis if it was cut.
pub fn excerpt(text: &str, limit: usize) -> String {
    let mut excerpt: String = text.chars().take(limit).collect();
    if excerpt.len() < text.len() {
        excerpt.push('…');
    }
    printable(&excerpt)
}
