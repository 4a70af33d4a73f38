//! Finding the work that would be lost with a worktree.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::command::Git;
use crate::error::{At, Result};
use crate::files::is_present;
use crate::names::{is_muxhive_branch, quote, some_of};
use crate::staging::Staging;
use crate::submodules;
use crate::worktree::{EVERYTHING, Worktree, uncommitted};

impl Worktree {
    /// Says what work exists only in this worktree, as a clause such as "it has uncommitted work in a.rs".
    pub fn unsaved_work(&self) -> Result<Option<String>> {
        if let Some(reason) = self.unsaved_files()? {
            return Ok(Some(reason));
        }
        let Some(head) = self.head()? else { return Ok(None) };
        if let Some(commit) = self.abandoned_commit()? {
            return Ok(Some(format!("its commit {commit:.10} is on no branch")));
        }
        let is_pushed = self.refs().count(&head, &["--remotes"])? == 0;
        let branch = self.branch()?;
        let branch_stays = branch.as_deref().is_some_and(|branch| !self.owns(branch));
        if branch_stays || is_pushed || self.is_kept_elsewhere(&head, branch.as_deref())? {
            return Ok(None);
        }
        Ok(Some("it has commits that are not merged".into()))
    }

    /// Whether `prune` may remove it: muxhive made it, it is not locked, and all its work is merged.
    pub fn is_prunable(&self) -> Result<bool> {
        if !self.is_ours || self.is_locked() {
            return Ok(false);
        }
        let Some(head) = self.head()? else { return Ok(false) };
        Ok(self.is_kept_elsewhere(&head, self.branch()?.as_deref())? && self.unsaved_work()?.is_none())
    }

    /// Whether `git worktree lock` protects it.
    pub(crate) fn is_locked(&self) -> bool {
        self.git_dir.join("locked").exists()
    }

    /// Whether a branch goes with the worktree. A branch of the person's never does.
    pub(crate) fn owns(&self, branch: &OsStr) -> bool {
        self.is_ours && (is_muxhive_branch(branch) || self.record().made_branch.as_deref() == Some(branch))
    }

    /// Whether a commit's work is in the base, or on a branch of the person's other than `own`.
    pub(crate) fn is_kept_elsewhere(&self, commit: &str, own: Option<&OsStr>) -> Result<bool> {
        let branches = self.refs().branches(&["--contains", commit, "refs/heads"])?;
        if branches.iter().any(|branch| Some(branch.as_os_str()) != own && !self.owns(branch)) {
            return Ok(true);
        }
        // It may have started from a tag, a remote's branch or a detached head, and have added nothing.
        if self.record().base_commit.as_deref() == Some(commit) {
            let git = self.repository.git();
            let kept = ["rev-list", "-1", commit, "--not", "--tags", "--remotes", "HEAD", "--"];
            if git.run(&kept).bytes().is_ok_and(|lacking| lacking.is_empty()) {
                return Ok(true);
            }
        }
        self.is_in_base(commit)
    }

    /// Says what would be lost with the worktree's folder and its git folder, apart from its commits.
    pub(crate) fn unsaved_files(&self) -> Result<Option<String>> {
        if let Some(command) = self.unfinished() {
            return Ok(Some(format!("a git {command} is unfinished in it")));
        }
        if !is_present(&self.path) {
            let staged = self.refs().run(&["diff-index", "--cached", "--quiet", "HEAD", "--"]).optional()?;
            if staged.is_none() {
                return Ok(Some("its folder is gone, but git still has uncommitted work of it".into()));
            }
            return self.unsaved_module();
        }
        if !self.exists() {
            return Ok(Some("its folder is no longer a checkout, so git cannot tell what it holds".into()));
        }
        let submodules = submodules::checked_out(&self.path)?;
        for inner in std::iter::once(&PathBuf::new()).chain(&submodules) {
            let files: Vec<_> =
                all_uncommitted(&self.path.join(inner))?.iter().map(|it| inner.join(it)).collect();
            if !files.is_empty() {
                return Ok(Some(format!("it has uncommitted work in {}", some_of(&files))));
            }
        }
        if let Some(inner) = self.submodule_with_unique_commits()? {
            return Ok(Some(format!("its submodule {} has commits that are not pushed", quote(inner))));
        }
        let ignored: Vec<_> = self.unique_ignored_files()?.into_keys().collect();
        if !ignored.is_empty() {
            return Ok(Some(format!("it has ignored files that exist nowhere else: {}", some_of(&ignored))));
        }
        self.unsaved_module()
    }

    /// Returns a checked-out submodule with commits that neither a remote nor the person's own checkout has.
    pub(crate) fn submodule_with_unique_commits(&self) -> Result<Option<PathBuf>> {
        for inner in submodules::checked_out(&self.path)? {
            let originals = self.originals().into_iter().map(|top| top.join(&inner));
            if submodules::has_unique_commits(&Git::checkout(&self.path.join(&inner)), originals)? {
                return Ok(Some(inner));
            }
        }
        Ok(None)
    }

    /// Returns a commit that was left behind on a detached head, to which only the worktree's reflog leads.
    fn abandoned_commit(&self) -> Result<Option<String>> {
        let git = self.refs();
        let log = git
            .run(&["log", "--walk-reflogs", "--no-show-signature", "--format=%gs", "HEAD", "--"])
            .text()?;
        let left =
            log.lines().filter_map(|line| line.strip_prefix("checkout: moving from ")?.split(' ').next());
        for commit in left.filter(|it| it.len() >= 40 && it.bytes().all(|byte| byte.is_ascii_hexdigit())) {
            let kept = ["rev-list", "-1", commit, "--not", "--branches", "--tags", "--remotes", "HEAD", "--"];
            if git.run(&kept).bytes().is_ok_and(|lacking| !lacking.is_empty()) && !self.is_in_base(commit)? {
                return Ok(Some(commit.to_owned()));
            }
        }
        Ok(None)
    }

    /// Looks for unpushed commits in the submodules that git keeps for the worktree, checked out or not.
    fn unsaved_module(&self) -> Result<Option<String>> {
        let modules = self.git_dir.join("modules");
        for entry in WalkDir::new(&modules).into_iter().flatten() {
            let git_dir = entry.path();
            if !entry.file_type().is_dir()
                || !git_dir.join("HEAD").is_file()
                || !git_dir.join("objects").is_dir()
            {
                continue;
            }
            let name = git_dir.strip_prefix(&modules).unwrap_or(git_dir);
            let originals = self.originals().into_iter().map(|top| top.join(name));
            if submodules::has_unique_commits(&Git::folder(git_dir), originals)? {
                return Ok(Some(format!("its submodule {} has commits that are not pushed", quote(name))));
            }
        }
        Ok(None)
    }
}

/// Returns a checkout's uncommitted files, with those that `git status` does not show.
fn all_uncommitted(top: &Path) -> Result<Vec<PathBuf>> {
    let git = Git::checkout(top);
    let git_dir = git.run(&["rev-parse", "--absolute-git-dir"]).path()?;
    let staging = Staging::copy(git, &git_dir)?;
    staging.reveal_hidden(top)?;
    let mut files = uncommitted(&staging.git, EVERYTHING)?;
    // git does not look into the folder of a submodule that is not checked out.
    for (path, _) in submodules::listed(top)? {
        let folder = top.join(&path);
        if folder.is_dir()
            && !folder.join(".git").exists()
            && fs::read_dir(&folder).at(&folder)?.next().is_some()
        {
            files.push(path);
        }
    }
    Ok(files)
}
