//! What the floor says of a refused command, and of a file that two agents edit.

use muxhive_protocol::{Agent, RefusedCommand};

use crate::keys::Command;

/// How many shared files the header names.
const MAX_NAMED: usize = 3;

/// Returns the command that an agent was refused, if the person has yet to allow it.
pub(crate) fn to_allow(agent: &Agent) -> Option<&RefusedCommand> {
    agent.refused.as_ref().filter(|refused| !refused.allowed)
}

/// Returns the header's line about an agent's refused command.
pub(crate) fn refusal(agent: &Agent) -> Option<String> {
    let RefusedCommand { command, harm, allowed, .. } = agent.refused.as_ref()?;
    Some(match allowed {
        true => format!("allowed once: {command}"),
        false => {
            format!("refused a command that would {harm} → {} allows it once", Command::Allow.key_name())
        }
    })
}

/// Returns the header's line about the files that an agent edits together with others.
pub(crate) fn shared_files(agent: &Agent) -> Option<String> {
    let named =
        agent.shared_files.iter().take(MAX_NAMED).map(|file| format!("{} by {}", file.path, file.with));
    let more = if agent.shared_files.len() > MAX_NAMED { ", and more" } else { "" };
    Some(format!("also edited: {}{more}", named.reduce(|all, one| all + ", " + &one)?))
}

/// Returns what the person is asked before a command is allowed. The harm comes first, since a long command is cut.
pub(crate) fn question(RefusedCommand { command, harm, .. }: &RefusedCommand) -> String {
    format!("It would {harm}. The command is: {command}")
}
