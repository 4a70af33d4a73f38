//! Making a worktree for a spawn, and taking it back if the agent does not start.

use std::ffi::OsStr;
use std::path::Path;

use anyhow::Result;
use muxhive_engine::blocking;
use muxhive_engine::launch::Launch;
use muxhive_git::{Created, NewWorktree, Worktree};
use muxhive_protocol::request::hive::Spawn;
use muxhive_protocol::{AgentId, Error, PORT_VARIABLE, require};

use super::commands::not_allowed;
use super::feature::{Worktrees, git, name_text, path_text};

/// A worktree in which no agent has started yet.
pub struct Fresh {
    created: Created,
    cwd: String,
    port: u16,
    /// The setup that may run.
    setup: Option<String>,
    /// What the person is to be told.
    notes: Vec<String>,
}

impl Fresh {
    /// Returns where and how the worktree's agent starts.
    pub fn launch(&self) -> Launch {
        Launch {
            cwd: self.cwd.clone(),
            variables: vec![(PORT_VARIABLE, self.port.to_string())],
            setup: self.setup.clone(),
            ..Launch::default()
        }
    }
}

impl Worktrees {
    /// Makes the worktree that a spawn asks for. If this fails, nothing of it is left.
    pub async fn create(&self, request: &Spawn) -> Result<Fresh> {
        let Spawn { name, cwd, branch, base, .. } = request.clone();
        let created = blocking(move || {
            require!(Path::new(&cwd).is_dir(), Invalid, "{cwd} is not a folder; make it first");
            let branch = branch.as_deref().map(OsStr::new);
            let base = base.as_deref().map(OsStr::new);
            Ok(muxhive_git::create(cwd, &NewWorktree { name: &name, branch, base })?)
        });
        let created = created.await?;
        let mut fresh =
            Fresh { notes: created.warnings.clone(), created, cwd: String::new(), port: 0, setup: None };
        let Err(error) = self.prepare(&mut fresh).await else { return Ok(fresh) };
        Err(self.roll_back(fresh, error).await)
    }

    async fn prepare(&self, fresh: &mut Fresh) -> Result<()> {
        let worktree = &fresh.created.worktree;
        fresh.cwd = path_text(&fresh.created.cwd)?;
        fresh.port = self.port(&worktree.path).await?;
        let Some(commands) = self.commands(worktree).await? else { return Ok(()) };
        match &commands.setup {
            Some(setup) if commands.allowed => fresh.setup = Some(setup.clone()),
            Some(_) => fresh.notes.push(format!("its setup has not run: {}", not_allowed(&commands))),
            None => {}
        }
        Ok(())
    }

    /// Notes that a worktree's agent has started. Returns its path, and what the person is to be told.
    pub async fn mark_ready(&self, fresh: Fresh, agent: AgentId) -> (String, Vec<String>) {
        self.record_setup(&fresh).await;
        let Fresh { created, mut notes, .. } = fresh;
        self.place_agents().await;
        self.wake.notify_one();
        self.engine.command(|change| {
            notes.iter().for_each(|note| change.notify(change.name_of(agent), note.clone()));
        });
        if created.reused_branch {
            notes.push("its branch existed already, and goes on from its last commit".into());
        }
        (name_text(created.worktree.path), notes)
    }

    /// Removes a worktree whose spawn has failed, and returns the spawn's error with what became of the worktree.
    pub async fn roll_back(&self, fresh: Fresh, error: anyhow::Error) -> anyhow::Error {
        self.record_setup(&fresh).await;
        let Created { worktree, reused_branch, .. } = &fresh.created;
        // What a setup has left among the tracked and new files is nobody's work. A commit keeps it all the same.
        let may_force = fresh.setup.is_some() && !reused_branch;
        let removal = git(worktree, move |worktree| match worktree.discard() {
            Err(_) if may_force && worktree.changes()?.ahead == 0 => Ok(worktree.remove(true)?.rescue),
            discarded => discarded.map(|()| None),
        });
        let path = name_text(&worktree.path);
        let outcome = match removal.await {
            Ok(None) => format!("Its worktree {path} held no work, and is removed"),
            Ok(Some(commit)) => {
                format!("Its worktree {path} is removed; the commit {commit:.10} has its files")
            }
            Err(why) => format!("Its worktree {path} stays: {why:#}"),
        };
        let error = Error::from_chain(error.as_ref());
        error.code.error(format!("{error}\n{outcome}")).into()
    }

    /// Records the ignored files that a worktree's setup has made or changed, so that they do not count as work.
    async fn record_setup(&self, fresh: &Fresh) {
        if fresh.setup.is_none() {
            return;
        }
        let marked = git(&fresh.created.worktree, Worktree::mark_installed).await;
        marked.unwrap_or_else(|error| tracing::info!("cannot record what setup made: {error:#}"));
    }
}
