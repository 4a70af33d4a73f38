//! The handler of `merge`.

use anyhow::Result;
use muxhive_engine::Caller;
use muxhive_git::{MergeOutcome, Strategy, Worktree, quote};
use muxhive_os::lock;
use muxhive_protocol::lists::some_of;
use muxhive_protocol::{MergeMethod, Merged, State, error, fail, request, require};

use super::feature::{Subject, Worktrees, git, name_text, running_in};
use super::remove::Removal;
use super::still::{Held, require_rest};
use super::tracked::Conflict;

/// How many conflicting files the error names.
const NAMED_FILES: usize = 5;

impl Worktrees {
    /// Checks and merges a branch, and then removes its worktree if it may. Also returns the worktree's path.
    pub async fn merge(&self, caller: &Caller, request: request::Merge) -> Result<(Merged, String)> {
        let request::Merge { target, method, keep } = request;
        let Subject { name, worktree, .. } = self.subject(caller, &target).await?;
        require!(
            !worktree.is_main,
            Refused,
            "{name} works in the main checkout; only a worktree can be merged"
        );
        let path = &worktree.path;
        let locks = self.locks(path);
        let _changing = locks
            .changing
            .try_lock()
            .map_err(|_| error!(Refused, "{name} is being merged, undone or removed"))?;
        let _messages = Held::messages(&self.engine, path);
        require_rest(&self.engine, path).await?;
        let strategy = match method {
            MergeMethod::Merge => Strategy::Merge,
            MergeMethod::Squash => Strategy::Squash,
            MergeMethod::Rebase => Strategy::Rebase,
        };
        let mut merged = self.land(&name, &worktree, strategy).await?;
        let detail = format!("{} into {}", merged.branch, merged.base);
        self.engine.command(|change| change.log_about(&name, caller.name(), "merge", &detail));
        if !keep {
            match self.clear_away(caller, &worktree).await {
                Ok(notes) => {
                    merged.removed = true;
                    merged.notes.extend(notes);
                }
                Err(why) => merged.notes.push(format!("Its worktree stays: {why:#}")),
            }
        }
        if !merged.removed {
            self.refresh(path).await;
        }
        Ok((merged, name_text(path)))
    }

    /// Waits for the repository's other merges, runs the check, and moves the base.
    async fn land(&self, name: &str, worktree: &Worktree, strategy: Strategy) -> Result<Merged> {
        let command = self.check_command(worktree).await?;
        let merging = lock(&self.merging).entry(worktree.repository.common_dir.clone()).or_default().clone();
        let _turn = merging.lock().await;
        // A dry run comes first, so that nobody waits for a check only to hear of a conflict.
        let mut outcome = git(worktree, move |it| it.check_merge(strategy)).await?;
        if let MergeOutcome::Merged { .. } = outcome {
            self.require_base_at_rest(worktree).await?;
            let checked = match command {
                Some(command) => Some(self.pass_check(worktree, &command, "nothing is merged").await?),
                None => None,
            };
            let _hooks = Held::hooks(&self.engine, &worktree.path);
            require_rest(&self.engine, &worktree.path).await?;
            self.require_base_at_rest(worktree).await?;
            outcome = git(worktree, move |it| it.merge(strategy, checked.as_deref())).await?;
        }
        self.with_tracked(&worktree.path, |tracked| tracked.conflict = None);
        let branch = git(worktree, Worktree::branch).await?.map_or("HEAD".into(), name_text);
        let merged = Merged { name: name.to_owned(), branch, ..Merged::default() };
        match outcome {
            MergeOutcome::Merged { base, commit } => Ok(Merged { base: name_text(base), commit, ..merged }),
            MergeOutcome::AlreadyMerged { base } => {
                let base = name_text(base);
                require!(
                    git(worktree, Worktree::is_merged).await?,
                    Refused,
                    "{name} has no commit that {base} lacks; \
                    `muxhive worktree remove {}` removes its worktree",
                    worktree.name
                );
                let commit = git(worktree, Worktree::base_commit).await?.unwrap_or_default();
                Ok(Merged {
                    notes: vec![format!("{base} had all of its work already.")],
                    base,
                    commit,
                    ..merged
                })
            }
            MergeOutcome::Conflict { base, files } => {
                let files = Vec::from_iter(files.iter().map(quote));
                let named = some_of(&files, NAMED_FILES);
                let base = quote(base);
                let conflict =
                    Conflict { base: base.clone(), files, head: git(worktree, Worktree::head).await? };
                self.with_tracked(&worktree.path, |tracked| tracked.conflict = Some(conflict));
                self.refresh(&worktree.path).await;
                fail!(
                    Refused,
                    "{name} conflicts with {base} in {named}, so nothing is merged; have it merge {base} and \
                     resolve that, as ctrl-f on the floor asks it to"
                )
            }
        }
    }

    /// Fails if an agent is in a turn in the checkout whose files a merge would change.
    async fn require_base_at_rest(&self, worktree: &Worktree) -> Result<()> {
        let Some(top) = git(worktree, Worktree::base_checkout).await? else { return Ok(()) };
        self.place_agents().await;
        let working = self.engine.query(|state, _| {
            let in_turn = running_in(state, &top)
                .filter(|it| matches!(it.agent.light.state(), State::Working | State::NeedsYou));
            Vec::from_iter(in_turn.map(|entry| (entry.id(), entry.identity.name.clone())))
        });
        // The main checkout's folder holds the other worktrees too.
        let is_there = |(id, _): &(_, _)| self.worktree_of(*id).is_none_or(|path| path == top);
        let Some((_, name)) = working.into_iter().find(is_there) else { return Ok(()) };
        fail!(
            Refused,
            "{name} is working in {}, whose files this would change; wait for its turn to end",
            quote(top)
        )
    }

    /// Removes a merged worktree with its agents' windows, or fails with the reason why it stays.
    async fn clear_away(&self, caller: &Caller, worktree: &Worktree) -> Result<Vec<String>> {
        let name = &worktree.name;
        require!(
            worktree.is_ours,
            Refused,
            "muxhive did not make it; `muxhive worktree remove {name}` removes it"
        );
        self.take_down(caller, worktree, Removal::Merged).await
    }
}
