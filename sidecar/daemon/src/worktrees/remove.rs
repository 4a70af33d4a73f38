//! Removing worktrees: after a merge, when a member leaves, and for `worktree remove` and `worktree prune`.

use std::path::Path;

use anyhow::Result;
use muxhive_core::secrets;
use muxhive_engine::requests::stop;
use muxhive_engine::{Caller, blocking};
use muxhive_git::{Repository, Worktree, quote};
use muxhive_mux::drafts;
use muxhive_protocol::lists::lines;
use muxhive_protocol::{MUXHIVE, Pruned, WorktreeNote, error, fail, request, require};
use muxhive_state::AgentEntry;

use super::commands::not_allowed;
use super::feature::{Worktrees, git, is_inside, may_be_working, name_text, running_in};
use super::still::Held;

/// What a removal may end or drop.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Removal {
    /// It ends no agent, and drops no work.
    Unused,
    /// It ends the agents that rest and have nothing pending, and drops no work.
    Merged,
    /// It ends every agent, and drops whatever the worktree holds.
    Forced,
}

impl Worktrees {
    /// Removes the worktree with a name or a path.
    pub async fn remove(&self, caller: &Caller, request: request::WorktreeRemove) -> Result<WorktreeNote> {
        let request::WorktreeRemove { name, cwd, force } = request;
        let found = self.find(&name, cwd.map(Into::into)).await?;
        let worktree = found
            .ok_or_else(|| error!(NotFound, "no worktree is named {name}; see `muxhive worktree list`"))?;
        let removal = if force { Removal::Forced } else { Removal::Unused };
        match self.remove_alone(caller, &worktree, removal).await {
            Ok(notes) => Ok(note(&worktree, "is removed", &notes)),
            Err(error) => Err(error.context(format!("{} stays", worktree.name))),
        }
    }

    /// Removes each of a repository's worktrees that muxhive made, that is merged, and that no agent runs in.
    pub async fn prune(&self, caller: &Caller, request: request::WorktreePrune) -> Result<Pruned> {
        let repository = blocking(move || Ok(Repository::discover(request.cwd)?)).await?;
        let listed = repository.clone();
        let mut pruned = Pruned::default();
        let mut own = blocking(move || Ok(listed.worktrees()?)).await?;
        own.retain(|worktree| worktree.is_ours);
        for worktree in &own {
            let removal = async {
                self.require_removable(worktree, Removal::Unused).await?;
                require!(git(worktree, Worktree::is_prunable).await?, Refused, "it is locked, or not merged");
                self.remove_alone(caller, worktree, Removal::Unused).await
            };
            match removal.await {
                Ok(notes) => pruned.removed.push(note(worktree, "is removed", &notes)),
                Err(why) => pruned.kept.push(note(worktree, &format!("stays: {why:#}"), &[])),
            }
        }
        for branch in blocking(move || Ok(repository.prune_leftovers()?)).await? {
            let note = "is deleted: it was merged, and had no worktree".to_owned();
            pruned.removed.push(WorktreeNote { name: name_text(branch), path: String::new(), note });
        }
        Ok(pruned)
    }

    /// Removes a member's worktree unless it is in use or holds work, and returns a clause that says what was done.
    pub async fn remove_if_unused(&self, caller: &Caller, path: &str) -> String {
        let removal = async {
            let top = path.to_owned();
            let worktree = blocking(move || Ok(Repository::discover(&top)?.find(&top)?)).await?;
            self.remove_alone(caller, &worktree, Removal::Unused).await
        };
        match removal.await {
            Ok(notes) => format!("its worktree {path} held no work, and is removed{}", lines(&notes)),
            Err(why) => format!("its worktree {path} stays: {why:#}"),
        }
    }

    /// Removes a worktree, unless a merge, an undo or another removal is at work on it.
    async fn remove_alone(
        &self,
        caller: &Caller,
        worktree: &Worktree,
        removal: Removal,
    ) -> Result<Vec<String>> {
        let locks = self.locks(&worktree.path);
        let _changing = locks
            .changing
            .try_lock()
            .map_err(|_| error!(Refused, "it is being merged, undone or removed"))?;
        let _messages = Held::messages(&self.engine, &worktree.path);
        self.take_down(caller, worktree, removal).await
    }

    /// Runs the teardown, closes the agents' panes, and removes the worktree. Returns what the person should know.
    pub(super) async fn take_down(
        &self,
        caller: &Caller,
        worktree: &Worktree,
        removal: Removal,
    ) -> Result<Vec<String>> {
        let force = removal == Removal::Forced;
        let path = &worktree.path;
        self.require_removable(worktree, removal).await?;
        let mut notes = Vec::new();
        match self.tear_down(worktree).await {
            Ok(note) => notes.extend(note),
            Err(error) if force => notes.push(format!("It is forced, although {error:#}")),
            Err(error) => return Err(error),
        }
        // A teardown takes time, in which a person may have given an agent a prompt.
        let _hooks = Held::hooks(&self.engine, path);
        self.require_removable(worktree, removal).await?;
        let agents = self.engine.query(|state, _| {
            let inside = state.on_floor().filter(|it| is_inside(it, path));
            Vec::from_iter(inside.map(|entry| (entry.id(), entry.identity.name.clone())))
        });
        for (agent, name) in agents {
            stop::dismiss(caller, agent, "its worktree is removed").await?;
            let comments = blocking(move || Ok(drafts::take_comments(&name)?)).await?;
            notes.extend(comments.map(|text| format!("These comments were never sent:\n{text}")));
        }
        let removed = git(worktree, move |worktree| worktree.remove(force)).await?;
        let rescue = removed.rescue.map(|commit| {
            format!("Until git collects it, the commit {commit} has its work, without ignored files and submodules.")
        });
        notes.extend(rescue);
        notes.extend(removed.generated.map(|commit| {
            format!("Ignored files from its check or teardown are in {commit:.10}, until git collects that.")
        }));
        if !removed.undone.is_empty() {
            let commits = Vec::from_iter(removed.undone.iter().map(|commit| format!("{commit:.10}")));
            notes.push(format!("What was undone is in {}, until git collects that.", commits.join(", ")));
        }
        self.engine.command(|change| {
            change
                .give_up_restoring(|row| row.identity.cwd.iter().any(|cwd| Path::new(cwd).starts_with(path)));
            change.log_about(
                &worktree.name,
                caller.name(),
                "remove",
                &secrets::mask(&(quote(path) + &lines(&notes))),
            );
        });
        Ok(notes)
    }

    /// Fails with the reason why a worktree has to stay, as a clause.
    async fn require_removable(&self, worktree: &Worktree, removal: Removal) -> Result<()> {
        if removal == Removal::Forced {
            return Ok(());
        }
        self.engine.refresh().await;
        let name = &worktree.name;
        let obstacle = self.engine.query(|state, _| {
            running_in(state, &worktree.path).find_map(|entry| match removal {
                Removal::Merged => pending(entry).map(|what| format!("{} {what}", entry.identity.name)),
                _ if entry.is_asleep() => Some(format!(
                    "an agent sleeps in it, {0}, which `muxhive stop {0}` ends",
                    entry.identity.name
                )),
                _ => Some(format!("an agent runs in it, {}", entry.identity.name)),
            })
        });
        if let Some(obstacle) = obstacle {
            fail!(Refused, "{obstacle}; once that has ended, run `muxhive worktree remove {name}`");
        }
        if let Some(work) = git(worktree, Worktree::unsaved_work).await? {
            fail!(Refused, "{work}; keep what you need, then run `muxhive worktree remove {name} --force`");
        }
        Ok(())
    }

    /// Runs the repository's teardown, and fails if that does. Returns a sentence if it is not allowed to run.
    async fn tear_down(&self, worktree: &Worktree) -> Result<Option<String>> {
        let Some(commands) = self.commands(worktree).await?.filter(|_| worktree.exists()) else {
            return Ok(None);
        };
        let Some(teardown) = &commands.teardown else { return Ok(None) };
        if !commands.allowed {
            return Ok(Some(format!("Its teardown has not run: {}.", not_allowed(&commands))));
        }
        let ending = self.run_command(worktree, "teardown", teardown).await?;
        require!(ending.has_succeeded, Failed, "its teardown `{teardown}` has failed\n{}", ending.output);
        Ok(None)
    }
}

/// Returns what ending an agent would cut short or lose, as a clause that follows its name.
fn pending(entry: &AgentEntry) -> Option<&'static str> {
    let has_messages = entry.agent.queue.messages().iter().any(|it| it.is_open() && it.from != MUXHIVE);
    let losses = [
        (may_be_working(entry), "is working"),
        (entry.background() > 0, "has a command running in the background"),
        (entry.agent.snapshot.input.has_text(), "has a draft"),
        (has_messages, "has queued messages"),
    ];
    losses.into_iter().find_map(|(applies, loss)| applies.then_some(loss))
}

fn note(worktree: &Worktree, outcome: &str, notes: &[String]) -> WorktreeNote {
    WorktreeNote {
        name: worktree.name.clone(),
        path: name_text(&worktree.path),
        note: outcome.to_owned() + &lines(notes),
    }
}
