//! The handlers of `worktree list` and `worktree allow`.

use anyhow::Result;
use muxhive_engine::blocking;
use muxhive_git::{Repository, Worktree};
use muxhive_protocol::{RepositoryCommands, WorktreeInfo, error, request, require};

use super::commands::{self, FILE};
use super::feature::{Worktrees, name_text, path_text, running_in};
use super::ports;

impl Worktrees {
    /// Lists the linked worktrees of the repository at `cwd`, and those that muxhive knows in others.
    pub async fn list(&self, request: request::WorktreeList) -> Result<muxhive_protocol::Worktrees> {
        self.engine.refresh().await;
        self.place_agents().await;
        let mut elsewhere = self.known_paths().await?;
        let ports = self.engine.store().read(ports::all).await?;
        let engine = self.engine.clone();
        blocking(move || {
            let repository = request.cwd.and_then(|cwd| Repository::discover(cwd).ok());
            let mut all = repository.map(|it| it.worktrees()).transpose()?.unwrap_or_default();
            elsewhere.retain(|path| path.exists() && all.iter().all(|it| it.path != *path));
            all.extend(
                elsewhere.iter().filter_map(|path| {
                    Worktree::open(path).ok().filter(|it| it.path == *path && !it.is_main)
                }),
            );
            all.sort_by(|a, b| a.path.cmp(&b.path));
            // A damaged worktree is listed with what is known of it, so that it can be found and removed.
            let describe = |worktree: &Worktree| WorktreeInfo {
                name: worktree.name.clone(),
                path: name_text(&worktree.path),
                branch: worktree.branch().ok().flatten().map(name_text),
                base: worktree.base().ok().flatten().map(name_text),
                agent: engine
                    .query(|state, _| Some(running_in(state, &worktree.path).next()?.identity.name.clone())),
                merged: worktree.is_merged().unwrap_or(false),
                own: worktree.is_ours,
                port: ports.get(&name_text(&worktree.path)).copied(),
            };
            Ok(muxhive_protocol::Worktrees { worktrees: all.iter().map(describe).collect() })
        })
        .await
    }

    /// Returns the commands of the repository at `cwd`, and allows them if the request has their digest.
    pub async fn allow(
        &self,
        request::WorktreeAllow { cwd, digest }: request::WorktreeAllow,
    ) -> Result<RepositoryCommands> {
        let worktree = blocking(move || {
            // The top of a bare repository's layout is in no checkout.
            let beside = |error| Repository::discover(&cwd)?.default_checkout()?.ok_or(error);
            Ok(Worktree::open(&cwd).or_else(beside)?)
        })
        .await?;
        let found = self.commands(&worktree).await?;
        let top = name_text(worktree.repository.main.as_ref().unwrap_or(&worktree.path));
        let found = found.ok_or_else(|| error!(NotFound, "{top} has no {FILE}; write one first"))?;
        let Some(digest) = digest else { return Ok(found) };
        require!(
            digest == found.digest,
            Refused,
            "{} has changed since it was shown; run this again",
            found.path
        );
        let repository = path_text(&worktree.repository.common_dir)?;
        self.engine.store().call(move |db| commands::allow(db, &repository, &digest)).await?;
        Ok(RepositoryCommands { allowed: true, ..found })
    }
}
