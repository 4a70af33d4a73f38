//! `harness`: what muxhive can do with each agent CLI, and whether that holds for the person's own.

mod check;
mod list;
mod steps;

use anyhow::Result;

use super::out::Out;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the harnesses, yours too, with what each can do
    List,
    /// Walk through your CLI's screens, say which rules hold, and save the screens; exit 1 if one fails
    Check(check::Args),
}

pub fn run(command: Option<Command>, out: Out) -> Result<()> {
    match command {
        None | Some(Command::List) => list::run(out),
        Some(Command::Check(args)) => check::run(args, out),
    }
}
