//! The handlers of `diff` and `undo`.

use anyhow::Result;
use muxhive_engine::Caller;
use muxhive_git::{FileChange, Scope, Worktree};
use muxhive_protocol::lists::some_of;
use muxhive_protocol::{ChangedFile, Diff, FileStatus, UndoPlan, error, request};
use muxhive_state::AgentEntry;

use super::feature::{Subject, Worktrees, git, is_inside, name_text, running_in};
use super::still::{Held, require_rest};

/// The most that the patches of one diff may have, in bytes.
const MAX_PATCH_BYTES: usize = 16 << 20;

/// How many bytes of a diff's limit allow for one more file in its list.
const BYTES_PER_FILE: usize = 128;

/// How many files an agent is told of by name after an undo.
const NAMED_FILES: usize = 20;

impl Worktrees {
    /// Returns what an agent has changed, on its branch or in its last turn.
    pub async fn diff(&self, caller: &Caller, request: request::Diff) -> Result<Diff> {
        let request::Diff { target, turn, stat, max_bytes } = request;
        let Subject { worktree, .. } = self.subject(caller, &target).await?;
        let limit = max_bytes.map_or(MAX_PATCH_BYTES, |bytes| MAX_PATCH_BYTES.min(bytes as usize));
        let locks = self.locks(&worktree.path);
        let _snapshot = if turn { Some(locks.snapshots.lock().await) } else { None };
        git(&worktree, move |worktree| {
            let scope = if turn { Scope::Turn } else { Scope::Branch };
            let diff = worktree.diff(scope, if stat { 0 } else { limit })?;
            let max_files = limit / BYTES_PER_FILE + 1;
            Ok(Diff {
                base: worktree.base()?.filter(|_| !turn).map(name_text),
                cut: diff.is_truncated || diff.files.len() > max_files,
                files: diff.files.iter().take(max_files).map(changed_file).collect(),
            })
        })
        .await
    }

    /// Says what undoing an agent's last turn would change or, given that plan, does it and tells the agent.
    pub async fn undo(
        &self,
        caller: &Caller,
        request::Undo { target, plan }: request::Undo,
    ) -> Result<UndoPlan> {
        let Subject { name, worktree, .. } = self.subject(caller, &target).await?;
        let path = &worktree.path;
        let locks = self.locks(path);
        let _changing = locks
            .changing
            .try_lock()
            .map_err(|_| error!(Refused, "{name} is being merged, undone or removed"))?;
        let _messages = Held::messages(&self.engine, path);
        let _hooks = Held::hooks(&self.engine, path);
        require_rest(&self.engine, path).await?;
        let _snapshot = locks.snapshots.lock().await;
        let Some(token) = plan else {
            return Ok(self.describe_undo(name, &worktree, &git(&worktree, Worktree::plan_undo).await?));
        };
        let undone = git(&worktree, move |worktree| worktree.undo(Some(&token))).await?;
        self.engine.command(|change| {
            for agent in
                Vec::from_iter(change.on_floor().filter(|it| is_inside(it, path)).map(AgentEntry::id))
            {
                _ = change.agent(agent).map(|mut agent| agent.set_reminder(reminder(&undone)));
            }
            let files = match undone.files.len() {
                1 => "1 file".to_owned(),
                count => format!("{count} files"),
            };
            change.log_about(&name, caller.name(), "undo", &files);
        });
        self.engine.flush().await;
        self.refresh(path).await;
        Ok(UndoPlan { done: true, ..self.describe_undo(name, &worktree, &undone) })
    }

    fn describe_undo(&self, agent: String, worktree: &Worktree, plan: &muxhive_git::UndoPlan) -> UndoPlan {
        let mut notes = Vec::new();
        if plan.commits_dropped > 0 {
            notes.push(format!("Commits taken off the branch: {}.", plan.commits_dropped));
        }
        if plan.commits_restored > 0 {
            notes.push(format!("Commits put back on the branch: {}.", plan.commits_restored));
        }
        notes.extend(
            plan.checks_out
                .iter()
                .map(|it| format!("{it} is checked out again. Other branches keep their commits.")),
        );
        let lacks_hooks = self
            .engine
            .query(|state, _| running_in(state, &worktree.path).any(|it| !state.hooks_carry_notes(it)));
        if lacks_hooks {
            notes.push(format!("No hook can tell {agent} of this, so only your next `muxhive send` will."));
        }
        let files = plan.files.iter().map(changed_file).collect();
        UndoPlan { agent, files, redo: plan.is_redo, plan: plan.token.clone(), done: false, notes }
    }
}

/// Returns what an agent is told of an undo.
fn reminder(undone: &muxhive_git::UndoPlan) -> String {
    let news = match undone.is_redo {
        false => {
            "The operator has undone your last turn that changed anything, with its commits on this branch."
        }
        true => "The operator has taken back an undo, so the files and commits are as they were before it.",
    };
    // A CLI would attach the file that a word with `@` names.
    let names = undone.files.iter().map(|file| format!("{:?}", file.path).replace(" @", " \\@"));
    let branch = undone.checks_out.as_ref().map_or(String::new(), |it| format!(" You are on {it:?} again."));
    format!("{news}{branch} Read a file again before you edit it. Changed: {}", some_of(names, NAMED_FILES))
}

fn changed_file(file: &FileChange) -> ChangedFile {
    ChangedFile {
        path: name_text(&file.path),
        old_path: file.old_path.as_ref().map(name_text),
        status: match file.status {
            muxhive_git::FileStatus::Added => FileStatus::Added,
            muxhive_git::FileStatus::Modified => FileStatus::Modified,
            muxhive_git::FileStatus::Deleted => FileStatus::Deleted,
            muxhive_git::FileStatus::Renamed => FileStatus::Renamed,
        },
        added: file.added,
        removed: file.removed,
        binary: file.is_binary,
        patch: (!file.patch.is_empty()).then(|| String::from_utf8_lossy(&file.patch).into_owned()),
    }
}
