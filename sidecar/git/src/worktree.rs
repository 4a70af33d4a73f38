//! One checkout, and the simple facts about it.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use muxhive_protocol::{error, fail, require};

use crate::command::Git;
use crate::error::{At, Result};
use crate::files::temp_dir;
use crate::names::{as_path, quote, some_of, split_nul};
use crate::record::Record;
use crate::repository::{FOLDER, Repository};

/// The files by which git knows that an operation is unfinished, each with the operation's command.
const UNFINISHED: [(&str, &str); 6] = [
    ("MERGE_HEAD", "merge"),
    ("rebase-merge", "rebase"),
    ("rebase-apply", "rebase"),
    ("CHERRY_PICK_HEAD", "cherry-pick"),
    ("REVERT_HEAD", "revert"),
    ("BISECT_LOG", "bisect"),
];

/// A checkout of a repository: the main one, or a linked worktree, whoever made it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Worktree {
    /// The repository that it belongs to.
    pub repository: Repository,
    /// Its top folder.
    pub path: PathBuf,
    /// The name of that folder, which is safe to print.
    pub name: String,
    /// Whether muxhive made it.
    pub is_ours: bool,
    /// Whether it is the repository's main checkout.
    pub is_main: bool,
    /// The folder of its HEAD and its index.
    pub(crate) git_dir: PathBuf,
}

impl Worktree {
    /// Opens the checkout that a folder is in.
    pub fn open(dir: impl AsRef<Path>) -> Result<Self> {
        let dir = dir.as_ref();
        let repository = Repository::discover(dir)?;
        let git = Git::within(dir);
        let path = git.run(&["rev-parse", "--show-toplevel"]).path();
        let path = path.map_err(|cause| error!(NotFound, "{} is in no checkout: {cause}", quote(dir)))?;
        // A worktree that has lost its `.git` file must not pass for the checkout around it.
        let is_remnant = dir.canonicalize().at(dir)?.starts_with(path.join(FOLDER));
        require!(!is_remnant, NotFound, "{} is no longer a worktree", quote(dir));
        let git_dir = git.run(&["rev-parse", "--absolute-git-dir"]).path()?;
        Ok(Self::new(repository, git_dir, path))
    }

    pub(crate) fn new(repository: Repository, git_dir: PathBuf, path: PathBuf) -> Self {
        let is_main = git_dir == repository.common_dir;
        let is_in_folder = own_worktree_containing(&path) == Some(path.as_path());
        let is_ours = !is_main && (is_in_folder || Record::read(&git_dir).start.is_some());
        let name = quote(path.file_name().unwrap_or_default());
        Self { repository, path, name, is_ours, is_main, git_dir }
    }

    /// Whether the checkout is still on disk. This runs no git.
    pub fn exists(&self) -> bool {
        self.path.join(".git").exists()
    }

    /// Returns the branch that is checked out, or `None` for a detached head.
    pub fn branch(&self) -> Result<Option<OsString>> {
        self.refs().branch()
    }

    /// Returns the commit that is checked out, or `None` before the first commit.
    pub fn head(&self) -> Result<Option<String>> {
        self.refs().commit("HEAD")
    }

    /// Returns the branch that it lands on: the one that it started from, or else that of the main checkout.
    pub fn base(&self) -> Result<Option<OsString>> {
        Ok(self.base_and_tip()?.map(|(base, _)| base))
    }

    /// Returns the commit that its base is at now.
    pub fn base_commit(&self) -> Result<Option<String>> {
        Ok(self.base_and_tip()?.map(|(_, tip)| tip))
    }

    /// Returns the checkout that it was spawned from, or else the main one. This runs no git.
    pub fn source(&self) -> Option<PathBuf> {
        let recorded = self.record().source.map(PathBuf::from).filter(|source| source.exists());
        recorded.or_else(|| self.repository.main.clone())
    }

    pub(crate) fn base_and_tip(&self) -> Result<Option<(OsString, String)>> {
        if self.is_main {
            return Ok(None);
        }
        let own = self.branch()?;
        let with_tip = |base: Option<OsString>| match base.filter(|base| Some(base) != own.as_ref()) {
            Some(base) => self.refs().tip_here_or_remote(&base).map(|tip| tip.map(|tip| (base, tip))),
            None => Ok(None),
        };
        let Record { base, base_commit, .. } = self.record();
        if let Some(recorded) = with_tip(base.clone())? {
            return Ok(Some(recorded));
        }
        let Some((default, tip)) = with_tip(self.repository.default_branch()?)? else { return Ok(None) };
        // A base that is gone gives way only to a branch that has its work, or that work would land too.
        let has_its_work = match base.and(base_commit) {
            Some(commit) => self.repository.has_work_of(&tip, &commit).unwrap_or(false),
            None => true,
        };
        Ok(has_its_work.then_some((default, tip)))
    }

    /// Returns the top of the checkout that has its base, if any has.
    pub fn base_checkout(&self) -> Result<Option<PathBuf>> {
        let Some(base) = self.base()? else { return Ok(None) };
        Ok(self.repository.checkout_of(&base)?.map(|(_, path)| path))
    }

    /// Runs git in the checkout.
    pub(crate) fn git(&self) -> Git {
        Git::checkout(&self.path)
    }

    /// Runs git on the checkout's refs and index, which outlive its files.
    pub(crate) fn refs(&self) -> Git {
        Git::folder(&self.git_dir)
    }

    pub(crate) fn record(&self) -> Record {
        Record::read(&self.git_dir)
    }

    /// Returns the git command, such as `rebase`, that has been started in the checkout and not finished.
    pub(crate) fn unfinished(&self) -> Option<&'static str> {
        UNFINISHED.iter().find(|(file, _)| self.git_dir.join(file).exists()).map(|(_, command)| *command)
    }

    /// Fails if git is in the middle of something in the checkout.
    pub(crate) fn require_at_rest(&self) -> Result<()> {
        if let Some(command) = self.unfinished() {
            fail!(
                Refused,
                "a git {command} is unfinished in {}; finish or abort it first",
                quote(&self.path)
            );
        }
        let lock = self.git_dir.join("index.lock");
        require!(
            !lock.exists(),
            Refused,
            "git is busy; try again, or delete {} if no git runs",
            quote(&lock)
        );
        Ok(())
    }
}

/// Returns the worktree of muxhive's that a folder is in, judging by the path alone.
pub fn own_worktree_containing(dir: &Path) -> Option<&Path> {
    dir.ancestors().find(|it| it.parent().is_some_and(|parent| parent.ends_with(FOLDER)))
}

/// Returns the files of a checkout that differ from its commit, whatever the person's settings hide.
pub(crate) fn uncommitted(git: &Git, options: &[&str]) -> Result<Vec<PathBuf>> {
    let status = git.run(&["status", "--porcelain", "-z", "--no-renames"]).args(options).bytes()?;
    Ok(split_nul(&status).filter_map(|entry| entry.get(3..)).map(|path| as_path(path).to_owned()).collect())
}

/// The options of [`uncommitted`] that count new files, and any change in a submodule.
pub(crate) const EVERYTHING: &[&str] = &["--untracked-files=normal", "--ignore-submodules=none"];

impl Repository {
    /// Lists the linked worktrees, whoever made them, and those whose folder is gone too.
    pub fn worktrees(&self) -> Result<Vec<Worktree>> {
        let linked = self.linked().into_iter().filter(|(_, path)| *path != self.merge_folder());
        Ok(linked.map(|(git_dir, path)| Worktree::new(self.clone(), git_dir, path)).collect())
    }

    /// Returns the checkout that has the default branch, if any has.
    pub fn default_checkout(&self) -> Result<Option<Worktree>> {
        let found = self.default_branch()?.map(|branch| self.checkout_of(&branch)).transpose()?.flatten();
        Ok(found.map(|(git_dir, path)| Worktree::new(self.clone(), git_dir, path)))
    }

    /// Finds a linked worktree by its name or its absolute path. Of several with one name, muxhive's own is meant.
    pub fn find(&self, name: impl AsRef<OsStr>) -> Result<Worktree> {
        let name = name.as_ref();
        let path = Some(Path::new(name)).filter(|path| path.is_absolute());
        let path = path.map(|path| path.canonicalize().unwrap_or(path.to_owned()));
        let mut found = self.worktrees()?;
        found.retain(|it| {
            it.path.file_name() == Some(name) || *it.name == *name || Some(&it.path) == path.as_ref()
        });
        if found.iter().any(|it| it.is_ours) {
            found.retain(|it| it.is_ours);
        }
        let name = quote(name);
        let paths: Vec<_> = found.iter().map(|it| &it.path).collect();
        require!(paths.len() < 2, Invalid, "{name} could be any of {}; give its path", some_of(&paths));
        found
            .pop()
            .ok_or_else(|| error!(NotFound, "no worktree is named {name}; see `muxhive worktree list`"))
    }

    /// Returns the path of the temporary checkout in which merges are worked out.
    pub(crate) fn merge_folder(&self) -> PathBuf {
        self.common_dir.join("muxhive-merge")
    }

    /// Drops git's entry for a worktree whose folder is gone. `git worktree prune` would drop the person's too.
    pub(crate) fn forget(&self, git_dir: &Path) -> Result<()> {
        let entries = self.common_dir.join("worktrees");
        require!(
            git_dir.parent() == Some(entries.as_path()),
            Failed,
            "{} is no worktree's entry",
            quote(git_dir)
        );
        // The entry goes in one step, since half of one makes some git commands fail.
        let trash = temp_dir(&self.common_dir)?;
        std::fs::rename(git_dir, trash.path().join("entry")).at(git_dir)?;
        _ = std::fs::remove_dir(entries);
        Ok(())
    }
}
