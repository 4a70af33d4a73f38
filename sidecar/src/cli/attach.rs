//! `attach`, which shows an agent's pane in this terminal, on whichever host the agent is.

use std::io::{IsTerminal, stdin};
use std::process::Command;

use anyhow::{Context, Result};
use muxhive_protocol::{Attachment, request, require};

use super::out::{Out, sanitize};
use crate::client::call_once;

/// The variables by which tmux and zellij would refuse to attach inside another multiplexer.
const NESTING_VARIABLES: [&str; 5] = ["TMUX", "TMUX_PANE", "ZELLIJ", "ZELLIJ_SESSION_NAME", "ZELLIJ_PANE_ID"];

#[derive(clap::Args)]
pub struct Args {
    /// Keep a failure on the screen until Enter, as in the window that `jump` opens
    #[arg(long, hide = true)]
    window: bool,
    target: String,
}

pub fn run(Args { window, target }: Args, out: Out) -> Result<()> {
    require!(!out.json, Invalid, "attach takes over the terminal, and has no JSON; leave out --json");
    match attach(&target) {
        Err(error) if window => {
            eprintln!("muxhive: {}\nPress Enter to close this.", sanitize(&format!("{error:#}")));
            Ok(stdin().read_line(&mut String::new()).map(drop)?)
        }
        outcome => outcome,
    }
}

fn attach(target: &str) -> Result<()> {
    let fix = "if a host's command leads here, it has to pass the terminal on";
    require!(stdin().is_terminal(), Refused, "attach needs a terminal; {fix}");
    let Attachment { command, environment } = call_once(request::Attach { target: target.to_owned() })?;
    let (program, arguments) = command.split_first().context("the sidecar has named no command")?;
    let mut child = Command::new(program);
    for variable in NESTING_VARIABLES {
        child.env_remove(variable);
    }
    let status = child.args(arguments).envs(environment).status();
    let status = status.with_context(|| format!("cannot run {program}"))?;
    require!(status.success(), Unavailable, "{target} is not shown any more: {program} ended with {status}");
    Ok(())
}
