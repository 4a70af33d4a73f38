//! `sleep`, `wake` and `restart`.

use anyhow::Result;
use muxhive_protocol::{Operation, SleepReport, request, require};

use super::out::Out;
use crate::client::call_long;

#[derive(clap::Subcommand)]
pub enum Command {
    /// End a resting agent's process to free its memory; a message or a key brings it back
    Sleep { target: String },
    /// Bring a sleeping agent back, with its conversation
    Wake { target: String },
    /// Resume a resting agent in a new process, in its pane
    Restart {
        #[arg(required_unless_present = "outdated")]
        target: Option<String>,
        /// Restart each agent whose CLI or hooks have changed since it started, as it comes to rest
        #[arg(long, conflicts_with = "target")]
        outdated: bool,
    },
}

pub fn run(command: Command, out: Out) -> Result<()> {
    match command {
        Command::Sleep { target } => call(
            request::Sleep { target },
            "is asleep; a message, `muxhive wake` or a key in its pane wakes it",
            out,
        ),
        Command::Wake { target } => call(request::Wake { target }, "is awake", out),
        Command::Restart { target, .. } => call(request::Restart { target }, "is restarted", out),
    }
}

/// Makes the request, and prints `outcome` after the name of each agent for which it was carried out.
fn call(request: impl Operation<Reply = SleepReport>, outcome: &str, out: Out) -> Result<()> {
    let report = call_long(request)?;
    let SleepReport { agents, waiting, refused } = &report;
    require!(
        refused.is_empty() || !agents.is_empty() || !waiting.is_empty(),
        Refused,
        "{}",
        refused.join("\n")
    );
    out.print(&report, |_| {
        let done = agents.iter().map(|agent| format!("{} {outcome}.", agent.name));
        let later =
            waiting.iter().map(|it| format!("{} is restarted once it can be: it {}.", it.name, it.note));
        let lines = Vec::from_iter(done.chain(later).chain(refused.iter().map(|why| format!("{why}."))));
        if lines.is_empty() { "No agent is outdated.".to_owned() } else { lines.join("\n") }
    })
}
