//! Removing a worktree, with its branch and its snapshots.

use std::ffi::{OsStr, OsString};
use std::fs;

use muxhive_protocol::{fail, require};

use crate::error::{At, Result};
use crate::files::{delete_folder, is_present};
use crate::names::{branch_ref, prefixed, quote};
use crate::record::Record;
use crate::repository::Repository;
use crate::worktree::Worktree;

/// The prefix of a worktree's folder from the moment that it may be deleted.
pub(crate) const TRASH_PREFIX: &str = ".muxhive-removed-";

/// What went with a worktree.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Removed {
    /// The branch that was deleted.
    pub deleted_branch: Option<OsString>,
    /// After a forced removal, a commit with the work that was dropped, but for ignored files and submodules.
    /// It is on no branch, so git keeps it only until its garbage collection, by default for two weeks.
    pub rescue: Option<String>,
    /// The commits with what each undo took away. They too are on no branch.
    pub undone: Vec<String>,
    /// A commit with the small ignored files that appeared during a check or a teardown. It too is on no branch.
    pub generated: Option<String>,
}

impl Worktree {
    /// Removes the worktree, its snapshots, and its branch if that is muxhive's.
    ///
    /// Without `force` it refuses if [`Worktree::unsaved_work`] finds any.
    pub fn remove(&self, force: bool) -> Result<Removed> {
        let _turn = self.repository.lock()?;
        self.require_removable()?;
        let unsaved = match self.unsaved_work() {
            Ok(None) => false,
            _ if force => true,
            Ok(Some(reason)) => {
                let name = &self.name;
                fail!(
                    Refused,
                    "{reason}; keep what you need, or drop it with `muxhive worktree remove {name} --force`"
                )
            }
            Err(cause) => return Err(cause),
        };
        let rescue = if unsaved { self.rescue()? } else { None };
        let current = self.branch()?;
        // An agent may have left the branch that was made for it.
        let mut candidates: Vec<_> = current.iter().cloned().chain(self.record().made_branch).collect();
        candidates.dedup();
        let mut doomed = Vec::new();
        for branch in candidates.into_iter().filter(|branch| self.owns(branch)) {
            let Some(tip) = self.refs().tip(&branch)? else { continue };
            let is_forced = force && current.as_ref() == Some(&branch);
            if is_forced || self.is_kept_elsewhere(&tip, Some(&branch))? {
                doomed.push((branch, tip));
            }
        }
        let undone = self.undone()?;
        let generated = self.save_generated().or_else(|cause| if force { Ok(None) } else { Err(cause) })?;
        for (branch, tip) in &doomed {
            self.hand_over_base(branch, tip)?;
        }
        Ok(Removed { deleted_branch: self.delete(doomed)?, rescue, undone, generated })
    }

    /// Takes back [`create`](crate::create) after a later step of a spawn has failed. A reused branch stays.
    ///
    /// It refuses if the worktree has gained any work.
    pub fn discard(&self) -> Result<()> {
        let _turn = self.repository.lock()?;
        self.require_removable()?;
        if let Some(reason) = self.unsaved_files()? {
            fail!(Refused, "{reason}");
        }
        let record = self.record();
        let is_unmoved = record.start.is_some() && self.head()? == record.start;
        require!(is_unmoved, Refused, "it has commits that are not merged");
        self.delete(record.made_branch.zip(record.start).into_iter().collect()).map(drop)
    }

    /// Has the worktrees that were to land on a merged branch land where that did.
    fn hand_over_base(&self, branch: &OsStr, tip: &str) -> Result<()> {
        for child in self.repository.worktrees()? {
            let record = child.record();
            if record.base.as_deref() == Some(branch) && self.is_in_base(tip)? {
                let landed = self.record().landed.or(record.landed);
                Record { base: self.base()?, landed, ..record }.write(&child.git_dir)?;
            }
        }
        Ok(())
    }

    fn require_removable(&self) -> Result<()> {
        let path = quote(&self.path);
        require!(!self.is_main, Refused, "{path} is the main checkout, which is never removed");
        let linked = self.repository.linked();
        let is_listed = linked.iter().any(|(git_dir, path)| *git_dir == self.git_dir && *path == self.path);
        require!(
            is_listed,
            NotFound,
            "git lists no worktree at {path}; if it was moved, run `git worktree repair`"
        );
        require!(!self.is_locked(), Refused, "it is locked; run `git worktree unlock {path}` first");
        let mut others = linked.iter().map(|(_, path)| path).chain([&self.repository.common_dir]);
        if let Some(inner) = others.find(|it| **it != self.path && it.starts_with(&self.path) && it.exists())
        {
            fail!(Refused, "it holds the checkout {}; remove or move that first", quote(inner));
        }
        Ok(())
    }

    /// Returns a commit with as much of the worktree as git can still read.
    fn rescue(&self) -> Result<Option<String>> {
        let git = self.git();
        let message = format!("Work of the removed worktree {}", self.name);
        match self.capture(&git).and_then(|(state, _)| state.commit(&git, &message)) {
            Ok(commit) => Ok(Some(commit)),
            Err(_) => self.head(),
        }
    }

    /// Deletes the worktree, and those of some branches that are still at the given commits. Returns the first.
    fn delete(&self, branches: Vec<(OsString, String)>) -> Result<Option<OsString>> {
        // The folder goes in one step, since half of one would look like uncommitted work.
        let trash =
            self.path.with_file_name(prefixed(TRASH_PREFIX, self.path.file_name().unwrap_or_default()));
        delete_folder(&trash)?;
        if is_present(&self.path) {
            fs::rename(&self.path, &trash).at(&self.path)?;
        }
        self.repository.forget(&self.git_dir)?;
        delete_folder(&trash)?;
        self.repository.remove_folder_if_empty();
        self.delete_snapshots()?;
        let mut deleted = None;
        for (branch, tip) in branches {
            if self.repository.delete_branch(&branch, &tip)? {
                deleted.get_or_insert(branch);
            }
        }
        Ok(deleted)
    }
}

impl Repository {
    /// Deletes a branch, unless it has moved from `tip` or is checked out. Returns whether it did.
    pub(crate) fn delete_branch(&self, branch: &OsStr, tip: &str) -> Result<bool> {
        let git = self.git();
        if self.checkout_of(branch)?.is_some() || git.tip(branch)?.as_deref() != Some(tip) {
            return Ok(false);
        }
        git.run(&["update-ref", "--no-deref", "-d"]).arg(branch_ref(branch)).arg(tip).done()?;
        // A later branch of this name must not inherit its upstream. This fails if it has no settings.
        git.run(&["config", "--local", "--remove-section"]).arg(prefixed("branch.", branch)).output()?;
        Ok(true)
    }
}
