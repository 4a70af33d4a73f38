//! `quota`: each account's usage limits, and which agents go on after a reset.

use anyhow::Result;
use muxhive_floor::{limit_state, window_state};
use muxhive_protocol::{Account, Accounts, Spender, WindowStatus, request};

use super::out::{Out, local_time, table};
use crate::client::call_once;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Have one agent go on by itself when a usage limit has reset, whatever the config says
    Resume {
        target: String,
        /// Have it wait for you instead
        #[arg(long)]
        off: bool,
    },
}

pub fn run(command: Option<Command>, out: Out) -> Result<()> {
    let Some(Command::Resume { target, off }) = command else {
        return out.print(&call_once(request::Quota {})?, describe);
    };
    let outcome = if off { "waits for you" } else { "goes on" };
    let agent = call_once(request::QuotaResume { target, on: !off })?;
    out.print(&agent, |agent| format!("When a usage limit has reset, {} {outcome}.", agent.name))
}

fn describe(Accounts { accounts, resume, reserve }: &Accounts) -> String {
    if accounts.is_empty() {
        return "No agents.".to_owned();
    }
    let reserve = reserve.map_or("not set".to_owned(), |percent| format!("{percent}%"));
    let settings =
        format!("quota.resume is {}, and quota.reserve is {reserve}.", if *resume { "on" } else { "off" });
    Vec::from_iter(accounts.iter().map(describe_account).chain([settings])).join("\n")
}

fn describe_account(Account { harness, folder, windows, agents }: &Account) -> String {
    let folder = folder.as_ref().map_or(String::new(), |folder| format!(" ({folder})"));
    let window = |status: &WindowStatus| {
        let time = status.window.resets_at_ms.map(|at| format!(" ({})", local_time(at, "%a %H:%M")));
        format!("  {}{}\n", window_state(status), time.unwrap_or_default())
    };
    let windows = match harness.as_str() {
        _ if !windows.is_empty() => windows.iter().map(window).collect(),
        "claude" => {
            "  No figures. They need a subscription, and `muxhive setup claude --status-line`.\n".to_owned()
        }
        _ => "  No figures.\n".to_owned(),
    };
    let total: u128 = agents.iter().map(|agent| u128::from(agent.tokens)).sum();
    let row = |agent: &Spender| {
        let share = (u128::from(agent.tokens) * 100 + total / 2).checked_div(total);
        let reserved = agent.paused_by_reserve.then(|| "paused by the reserve".to_owned());
        [
            agent.name.clone(),
            agent.tokens.to_string(),
            share.map(|share| format!("{share}%")).unwrap_or_default(),
            agent.limited.map(limit_state).or(reserved).unwrap_or_default(),
        ]
    };
    let agents = table(["NAME", "TOKENS IN 5H", "SHARE", "NOTES"], agents.iter().map(row));
    let agents: String = agents.lines().flat_map(|line| ["  ", line, "\n"]).collect();
    format!("{harness}{folder}\n{windows}{agents}")
}
