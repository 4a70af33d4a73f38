//! The arguments of `spawn`, and its request.

use std::path::PathBuf;

use anyhow::{Context, Result};
use muxhive_protocol::request::hive::Spawn;

#[derive(clap::Args)]
pub struct Args {
    name: String,
    /// The harness to start; by default, the caller's own, or claude
    #[arg(long, value_name = "HARNESS")]
    harness: Option<String>,
    /// The member's role, which can be any word
    #[arg(long)]
    role: Option<String>,
    /// The member's first prompt; - reads stdin
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    prompt: Option<String>,
    /// Start it on this host, which `host add` has joined
    #[arg(long, value_name = "HOST")]
    host: Option<String>,
    /// The member's working folder; by default, this one, or with --host the home folder there
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,
    /// Work in a new git worktree, on the branch muxhive/NAME
    #[arg(long)]
    worktree: bool,
    /// The worktree's branch instead, which is made unless it exists
    #[arg(long, value_name = "BRANCH", requires = "worktree")]
    branch: Option<String>,
    /// What the branch starts from and is merged into; by default, what this folder has checked out
    #[arg(long, value_name = "REF", requires = "worktree")]
    base: Option<String>,
    /// The model that the harness starts with
    #[arg(long)]
    model: Option<String>,
    /// Keep the agent out of the hive, so that it is told nothing of mail and tasks
    #[arg(long, conflicts_with = "role")]
    no_join: bool,
    /// The program to run and its arguments, in place of the harness's plain command
    #[arg(value_name = "CMD", last = true)]
    command: Vec<String>,
}

impl Args {
    /// Returns the request. `read` turns the argument of `--prompt` into its text.
    pub fn into_call(self, read: impl FnOnce(String) -> Result<String>) -> Result<Spawn> {
        Ok(Spawn {
            cwd: self.folder()?,
            name: self.name,
            host: self.host,
            harness: self.harness,
            role: self.role,
            prompt: self.prompt.map(read).transpose()?,
            worktree: self.worktree,
            branch: self.branch,
            base: self.base,
            model: self.model,
            no_join: self.no_join,
            command: self.command,
        })
    }

    /// Returns the agent's working folder: on another host as it was typed, and here as a full path.
    fn folder(&self) -> Result<String> {
        let folder: PathBuf = match (&self.host, &self.cwd) {
            (Some(_), typed) => typed.clone().unwrap_or_default(),
            (None, typed) => {
                std::path::absolute(typed.as_deref().unwrap_or(".".as_ref()))?.components().collect()
            }
        };
        Ok(folder.to_str().context("the folder's path is not UTF-8")?.to_owned())
    }
}
