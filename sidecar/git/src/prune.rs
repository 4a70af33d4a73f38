//! Clearing away what killed commands, and worktrees that were removed with git, have left.

use std::ffi::OsString;
use std::fs::{self, DirEntry};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::Duration;

use crate::error::Result;
use crate::files::{TEMP_PREFIX, delete_folder};
use crate::names::BRANCH_PREFIX;
use crate::remove::TRASH_PREFIX;
use crate::repository::Repository;
use crate::snapshot::{REFS, delete_refs, list_refs};

/// The age at which no command can still be using a temporary folder.
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);

impl Repository {
    /// Deletes temporary files, and the snapshots and merged `muxhive/` branches of worktrees that are gone.
    ///
    /// It removes no worktree, and returns the branches that it has deleted.
    pub fn prune_leftovers(&self) -> Result<Vec<OsString>> {
        let _turn = self.lock()?;
        self.remove_merge_checkout()?;
        for trash in entries(&self.folder(), TRASH_PREFIX) {
            delete_folder(&trash.path())?;
        }
        self.remove_folder_if_empty();
        let worktrees = self.worktrees()?;
        for git_dir in worktrees.iter().map(|it| &it.git_dir).chain([&self.common_dir]) {
            for temporary in entries(git_dir, TEMP_PREFIX).filter(is_abandoned) {
                delete_folder(&temporary.path())?;
            }
        }

        let git = self.git();
        let mut snapshots = list_refs(&git, REFS)?;
        snapshots.retain(|name| !worktrees.iter().any(|it| name.starts_with(&it.snapshot_refs())));
        delete_refs(&git, &snapshots)?;

        let default = self.default_branch()?;
        let Some(base) = default.as_ref().map(|it| git.tip(it)).transpose()?.flatten() else {
            return Ok(vec![]);
        };
        let mut deleted = Vec::new();
        for branch in git.branches(&[&format!("refs/heads/{BRANCH_PREFIX}")])? {
            let Some(tip) = git.tip(&branch)?.filter(|_| default.as_ref() != Some(&branch)) else { continue };
            if self.has_work_of(&base, &tip)? && self.delete_branch(&branch, &tip)? {
                deleted.push(branch);
            }
        }
        Ok(deleted)
    }
}

/// Returns the entries of a folder whose names start with a prefix.
fn entries(folder: &Path, prefix: &'static str) -> impl Iterator<Item = DirEntry> + use<> {
    let all = fs::read_dir(folder).into_iter().flatten().flatten();
    all.filter(move |entry| entry.file_name().as_bytes().starts_with(prefix.as_bytes()))
}

fn is_abandoned(entry: &DirEntry) -> bool {
    let modified = entry.metadata().and_then(|metadata| metadata.modified());
    modified.is_ok_and(|modified| modified.elapsed().is_ok_and(|age| age > ABANDONED_AFTER))
}
