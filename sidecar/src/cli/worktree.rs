//! The commands that review, undo, check and merge an agent's work, and `worktree`.

use std::io::{IsTerminal, stdin};
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Subcommand;
use muxhive_floor::printable;
use muxhive_protocol::lists::lines;
use muxhive_protocol::{
    CheckReport, CheckState, ErrorCode, MergeMethod, Merged, Pruned, RepositoryCommands, UndoPlan,
    WorktreeInfo, WorktreeNote, request, require,
};

use super::diff;
use super::out::{self, Out, outcome, sanitize, table_or};
use crate::client::{call_long, call_slow};

#[derive(Subcommand)]
pub enum Command {
    /// Show what an agent has changed: committed, uncommitted and new files
    Diff(diff::Args),
    /// Put the files of an agent's worktree back as they were before its last turn
    Undo {
        target: String,
        /// Do not ask
        #[arg(long, short)]
        yes: bool,
    },
    /// Run the repository's check in an agent's worktree
    Check { target: String },
    /// Check an agent's branch, merge it into its base, and remove its window, worktree and branch
    Merge {
        /// The agent, or the name of a worktree whose agent has ended
        target: String,
        /// Make one commit of all the branch's changes
        #[arg(long, conflicts_with = "rebase")]
        squash: bool,
        /// Put a copy of each commit on the base
        #[arg(long)]
        rebase: bool,
        /// Keep the window, the worktree and the branch
        #[arg(long)]
        keep: bool,
    },
    /// List, remove or prune worktrees, or allow a repository's commands
    Worktree {
        #[command(subcommand)]
        command: Option<WorktreeCommand>,
    },
}

#[derive(Subcommand)]
pub enum WorktreeCommand {
    /// List this repository's worktrees, and those that agents work in elsewhere
    List,
    /// Remove a worktree and its branch, unless that would lose work
    Remove {
        /// The worktree's name or path
        name: String,
        /// Remove it even with work that exists nowhere else, and end the agents in it
        #[arg(long)]
        force: bool,
    },
    /// Remove this repository's merged worktrees that muxhive made and no agent runs in
    Prune,
    /// Let the commands in this repository's .muxhive.toml run, until the file changes
    Allow {
        /// Do not ask
        #[arg(long, short)]
        yes: bool,
    },
}

pub fn run(command: Command, out: Out) -> Result<()> {
    match command {
        Command::Diff(args) => diff::run(args, out),
        Command::Undo { target, yes } => undo(target, yes, out),
        Command::Check { target } => check(target, out),
        Command::Merge { target, squash, rebase, keep } => {
            let method = match (squash, rebase) {
                (true, _) => MergeMethod::Squash,
                (_, true) => MergeMethod::Rebase,
                _ => MergeMethod::Merge,
            };
            out.print(&call_long(request::Merge { target, method, keep })?, describe_merge)
        }
        Command::Worktree { command } => match command.unwrap_or(WorktreeCommand::List) {
            WorktreeCommand::List => list(out),
            WorktreeCommand::Remove { name, force } => out
                .print(&call_long(request::WorktreeRemove { name, cwd: cwd().ok(), force })?, describe_note),
            WorktreeCommand::Prune => {
                out.print(&call_long(request::WorktreePrune { cwd: cwd()? })?, describe_prune)
            }
            WorktreeCommand::Allow { yes } => allow(yes, out),
        },
    }
}

fn cwd() -> Result<String> {
    let cwd: PathBuf = std::env::current_dir().context("this folder no longer exists; change to another")?;
    Ok(cwd.to_str().context("this folder's path is not UTF-8")?.to_owned())
}

/// Shows `details` and asks a question at a terminal. It fails unless the answer is yes.
fn ask(details: &str, question: &str) -> Result<()> {
    eprintln!("{}", sanitize(details));
    require!(stdin().is_terminal(), Refused, "nothing has changed; run this at a terminal, or add --yes");
    require!(out::confirm(question)? == Some(true), Refused, "nothing has changed");
    Ok(())
}

fn undo(target: String, yes: bool, out: Out) -> Result<()> {
    let plan = call_slow(request::Undo { target: target.clone(), plan: None })?;
    if !yes {
        let what = if plan.redo { "Undo the last undo" } else { "Undo the last turn" };
        ask(&describe_plan(&plan), &format!("{what} of {}?", plan.agent))?;
    }
    out.print(&call_slow(request::Undo { target, plan: Some(plan.plan) })?, |done| {
        let UndoPlan { agent, redo, .. } = done;
        let what = if *redo { "last undo" } else { "last turn" };
        let files = if yes { describe_plan(done) + "\n" } else { String::new() };
        format!("{files}The {what} of {agent} is undone; `muxhive undo {agent}` takes that back.")
    })
}

fn describe_plan(UndoPlan { files, notes, .. }: &UndoPlan) -> String {
    diff::stat(files) + &lines(notes)
}

fn check(target: String, out: Out) -> Result<()> {
    let report = call_long(request::Check { target })?;
    let CheckReport { agent, check, output, .. } = &report;
    let failure = match check {
        CheckState::Passed => None,
        CheckState::Stale => Some(format!("files of {agent} changed while the check ran; run it again")),
        _ => Some(format!("the check of {agent} has failed")),
    };
    let passed = if failure.is_none() { format!("The check of {agent} has passed.") } else { String::new() };
    let text = format!("{output}\n{passed}").trim_matches('\n').to_owned();
    out.print_with_outcome(&report, |_| text, outcome(ErrorCode::Failed, failure.as_slice()))
}

fn describe_merge(Merged { branch, base, commit, removed, notes, .. }: &Merged) -> String {
    let removed = if *removed { " Its worktree is removed." } else { "" };
    format!("{branch} is merged into {base}, which is at {commit:.10}.{removed}{}", lines(notes))
}

fn describe_note(WorktreeNote { name, note, .. }: &WorktreeNote) -> String {
    format!("{} {note}", printable(name))
}

fn describe_prune(Pruned { removed, kept }: &Pruned) -> String {
    let notes = removed.iter().chain(kept).map(describe_note);
    notes.reduce(|all, note| all + "\n" + &note).unwrap_or("muxhive has no worktree here.".into())
}

fn list(out: Out) -> Result<()> {
    out.print(&call_slow(request::WorktreeList { cwd: cwd().ok() })?, |list| {
        let row = |WorktreeInfo { name, path, branch, base, agent, merged, port, .. }| {
            let merged = if merged { "yes" } else { "no" }.to_owned();
            let port = port.map_or(String::new(), |port| port.to_string());
            let branch = branch.unwrap_or("(detached)".into());
            [name, branch, base.unwrap_or_default(), agent.unwrap_or_default(), merged, port, path]
        };
        let if_empty = "No worktrees. `muxhive spawn NAME --worktree` makes one.";
        let heading = ["NAME", "BRANCH", "BASE", "AGENT", "MERGED", "PORT", "PATH"];
        table_or(if_empty, heading, list.worktrees.iter().cloned().map(row))
    })
}

fn allow(yes: bool, out: Out) -> Result<()> {
    let shown = call_slow(request::WorktreeAllow { cwd: cwd()?, digest: None })?;
    if !yes && !shown.allowed {
        ask(&describe_commands(&shown), "Let muxhive run these as you, also when an agent asks it to?")?;
    }
    let allowed = call_slow(request::WorktreeAllow { cwd: cwd()?, digest: Some(shown.digest) })?;
    out.print(&allowed, |it| format!("The commands in {} may run, until that file changes.", it.path))
}

/// Lists the commands with their line breaks and invisible characters escaped, so that none can hide a part of itself.
fn describe_commands(RepositoryCommands { path, setup, check, teardown, .. }: &RepositoryCommands) -> String {
    let commands = [("setup", setup), ("check", check), ("teardown", teardown)];
    let line = |(key, command): (&str, &Option<String>)| Some(format!("\n  {key} = {:?}", command.as_ref()?));
    format!("{path} has:{}", commands.into_iter().filter_map(line).collect::<String>())
}
