//! The command line: parses the arguments, makes the requests, and prints the replies.

mod approvals;
mod args;
mod attach;
mod bridge;
mod config;
mod diff;
mod doctor;
mod explain;
mod failure;
mod floor;
mod harness;
mod history;
mod hive;
mod host;
mod lanes;
mod leash;
mod left_out;
mod manual;
mod out;
mod pane;
mod quota;
mod record;
#[cfg(test)]
mod reference;
mod schedule;
mod send;
mod setup;
mod sidebar;
mod sleep;
mod start;
mod status;
mod stop;
mod uninstall;
mod wait;
mod welcome;
mod worktree;

use std::process::ExitCode;

use anyhow::Result;
use clap::FromArgMatches;
use muxhive_protocol::request;
use muxhive_store::file as store;

use crate::client;
use args::{Cli, Command};
use out::Out;

const ZELLIJ_PLUGIN: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/plugin.wasm"));

/// Runs the command that the process's arguments name.
pub fn run() -> ExitCode {
    let cli = args::command().try_get_matches().and_then(|matches| Cli::from_arg_matches(&matches));
    let cli = cli.unwrap_or_else(|error| failure::exit_with_usage(&error));
    let out = Out { json: cli.json };
    dispatch(cli.command, out).map_or_else(|error| out.print_error(error), |()| ExitCode::SUCCESS)
}

fn dispatch(command: Option<Command>, out: Out) -> Result<()> {
    let Some(command) = command else { return welcome::run(out) };
    match command {
        Command::Up => start::up(out),
        Command::Down => start::down(out),
        Command::Setup(args) => setup::run(args, out),
        Command::Doctor => doctor::run(out),
        Command::Config { command } => config::run(command, out),
        Command::Harness { command } => harness::run(command, out),
        Command::Host { command } => host::run(command, out),
        Command::Uninstall { purge } => uninstall::run(purge, out),
        Command::Status { target, resources: false } => status::status(target, out),
        Command::Status { target, resources: true } => {
            status::print_floor(request::Resources { target }, out)
        }
        Command::Demo(args) => floor::demo(args, out),
        Command::Floor(_) if out.json => status::status(None, out),
        Command::Floor(args) => floor::run(args),
        Command::Sidebar(args) => sidebar::run(args, out),
        Command::Snooze { target, seconds, clear } => {
            status::act_on_agent(request::Snooze { target, seconds: if clear { 0 } else { seconds } }, out)
        }
        Command::Unread { target, clear: false } => status::act_on_agent(request::Unread { target }, out),
        Command::Unread { target, clear: true } => {
            out.print_json(&client::call_once(request::MarkRead { target })?)
        }
        Command::Pane(command) => pane::run(command, out),
        Command::Notify { text, target } => {
            out.print_json(&client::call_once(request::Notify { target, text: send::read_text(text)? })?)
        }
        Command::Shortcut { shortcut, pane } => {
            let shown = client::call_once(request::Shortcut { shortcut, pane: Some(pane) })?;
            out.print(&shown, |shown| shown.clone().unwrap_or_default())
        }
        Command::Next => status::next(out),
        Command::Jump { target } => status::act_on_agent(request::Jump { target }, out),
        Command::Attach(args) => attach::run(args, out),
        Command::Watch => status::watch(out),
        Command::Wait(args) => wait::run(args, out),
        Command::Explain(args) => explain::run(args, out),
        Command::Record(args) => record::run(args, out),
        Command::History(args) => history::history(args, out),
        Command::Usage { target, days } => history::usage(target, days, out),
        Command::Quota { command } => quota::run(command, out),
        Command::Log { target, limit } => history::log(target, limit, out),
        Command::Leash(command) => leash::run(command, out),
        Command::Lanes => lanes::run(out),
        Command::Approvals(command) => approvals::run(command, out),
        Command::Send(args) => send::send(args, out),
        Command::Handoff(args) => send::handoff(args, out),
        Command::Queue { command } => send::queue(command, out),
        Command::Name { target, name } => status::act_on_agent(request::Name { target, name }, out),
        Command::Stop(args) => stop::run(args, out),
        Command::Sleep(command) => sleep::run(command, out),
        Command::Allow { target } => status::act_on_agent(request::Allow { target, id: None }, out),
        Command::Schedule { command } => schedule::run(command, out),
        Command::Hive(command) => hive::run(command, out),
        Command::Worktrees(command) => worktree::run(command, out),
        Command::Export { dir } => hive::export::run(dir, out),
        Command::Mcp => hive::mcp::run(),
        Command::Adopt { target, harness } => status::act_on_agent(request::Adopt { target, harness }, out),
        Command::Report(args) => status::report(args, out),
        Command::Hook { harness } => {
            muxhive_hooks::shim::run(&harness, None);
            Ok(())
        }
        Command::Run { proxy, proxy_port, command } => {
            // With port 0, the system picks a free one.
            let proxy_port = proxy.then(|| proxy_port.unwrap_or(0));
            Ok(muxhive_pty::run(command, proxy_port, muxhive_setup::prepare_launch)?)
        }
        Command::ShellInit { shell } => out.print(&muxhive_pty::shell_init(shell), String::clone),
        Command::Completions { shell } => out.print(&manual::completions(shell)?, String::clone),
        Command::Man => out.print(&manual::page()?, String::clone),
        Command::Bridge => bridge::run(),
        Command::Ping => start::ping(out),
        Command::Sidecar { check: true, .. } => store::check_version(&store::path()),
        Command::Sidecar { detach: true, .. } => client::detach(),
        Command::Sidecar { .. } => muxhive_daemon::run(ZELLIJ_PLUGIN),
    }
}
