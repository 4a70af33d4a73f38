//! Finding a repository and its folders, whatever its layout.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File, TryLockError};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use muxhive_protocol::{ErrorCode, error, fail};

use crate::command::Git;
use crate::error::{At, Result};
use crate::names::{as_path, branch_ref, quote, without_newline};

/// The folder of muxhive's worktrees. It is in the main checkout, so that a harness that trusts that trusts them.
pub const FOLDER: &str = ".muxhive/worktrees";

/// How long a change waits for its turn.
const LOCK_TIMEOUT: Duration = Duration::from_secs(600);

/// A git repository, with all of its checkouts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Repository {
    /// The git folder that all checkouts share. It identifies the repository.
    pub common_dir: PathBuf,
    /// The main checkout, which a bare repository lacks.
    pub main: Option<PathBuf>,
}

impl Repository {
    /// Finds the repository that a folder is in. In a submodule, that is the submodule.
    pub fn discover(dir: impl AsRef<Path>) -> Result<Self> {
        let dir = dir.as_ref();
        let git = Git::within(dir);
        let common_dir = match git.run(&["rev-parse", "--git-common-dir"]).path() {
            Err(cause) if cause.code == ErrorCode::Failed => {
                fail!(NotFound, "this needs a git repository, which {} is not in: {cause}", quote(dir))
            }
            found => dir.join(found?).canonicalize().at(dir)?,
        };
        let main = main_checkout(&git, &common_dir)?;
        Ok(Self { common_dir, main })
    }

    /// Runs git on the repository, apart from any checkout.
    pub(crate) fn git(&self) -> Git {
        Git::folder(&self.common_dir)
    }

    /// Returns the folder for new worktrees, which is beside a bare repository.
    pub(crate) fn folder(&self) -> PathBuf {
        self.main.as_deref().or(self.common_dir.parent()).unwrap_or(&self.common_dir).join(FOLDER)
    }

    /// Returns the git folder and the path of each linked worktree, whether or not it still exists.
    ///
    /// This reads the files of gitrepository-layout(5), since `worktree list` has `-z` only from git 2.36.
    pub(crate) fn linked(&self) -> Vec<(PathBuf, PathBuf)> {
        let entries = fs::read_dir(self.common_dir.join("worktrees")).into_iter().flatten().flatten();
        let read = |git_dir: PathBuf| {
            let link = fs::read(git_dir.join("gitdir")).ok().filter(|link| !link.is_empty())?;
            let path = git_dir.join(as_path(without_newline(&link))).parent()?.to_owned();
            Some((git_dir, path.canonicalize().unwrap_or(path)))
        };
        let mut linked: Vec<_> = entries.filter_map(|entry| read(entry.path())).collect();
        linked.sort();
        linked
    }

    /// Returns the git folder and the path of the checkout that has a branch checked out, or is rebasing it.
    pub(crate) fn checkout_of(&self, branch: &OsStr) -> Result<Option<(PathBuf, PathBuf)>> {
        let main = self.main.clone().map(|main| (self.common_dir.clone(), main));
        for (git_dir, path) in main.into_iter().chain(self.linked()) {
            let is_rebasing = ["rebase-merge/head-name", "rebase-apply/head-name"].iter().any(|file| {
                let name = fs::read(git_dir.join(file));
                name.is_ok_and(|name| without_newline(&name) == branch_ref(branch).as_bytes())
            });
            // git cannot open the folder of a worktree whose creation was cut short.
            let is_whole = git_dir == self.common_dir || git_dir.join("commondir").exists();
            if is_rebasing || is_whole && Git::folder(&git_dir).branch()?.as_deref() == Some(branch) {
                return Ok(Some((git_dir, path)));
            }
        }
        Ok(None)
    }

    /// Returns the branch of the main checkout, or the default branch of a bare repository.
    pub(crate) fn default_branch(&self) -> Result<Option<OsString>> {
        self.git().branch()
    }

    /// Waits until no other thread or process of muxhive changes the repository. Dropping the file ends the turn.
    pub(crate) fn lock(&self) -> Result<File> {
        // A lock on the folder itself leaves no file behind, and ends with the process.
        let folder = File::open(&self.common_dir).at(&self.common_dir)?;
        let began = Instant::now();
        loop {
            match folder.try_lock() {
                Ok(()) => return Ok(folder),
                Err(TryLockError::Error(cause)) => return Err(cause).at(&self.common_dir),
                Err(TryLockError::WouldBlock) if began.elapsed() > LOCK_TIMEOUT => {
                    let dir = quote(&self.common_dir);
                    return Err(error!(Timeout, "another change to {dir} has not ended; try again later"));
                }
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(20)),
            }
        }
    }

    /// Removes the folder of the worktrees, and `.muxhive` above it, once they hold nothing else.
    pub(crate) fn remove_folder_if_empty(&self) {
        let folder = self.folder();
        let mut entries = fs::read_dir(&folder).into_iter().flatten().flatten();
        if entries.all(|entry| entry.file_name() == ".gitignore") {
            _ = fs::remove_file(folder.join(".gitignore"));
        }
        folder.ancestors().take(2).for_each(|empty| drop(fs::remove_dir(empty)));
    }
}

/// Finds the main checkout. `git worktree list` names the git folder instead, for a submodule.
fn main_checkout(git: &Git, common_dir: &Path) -> Result<Option<PathBuf>> {
    let shared = Git::folder(common_dir);
    let is_bare = shared.run(&["config", "--type=bool", "core.bare"]).optional()?;
    if is_bare.is_some_and(|value| value.starts_with(b"true")) {
        return Ok(None);
    }
    if let Some(path) = shared.run(&["config", "core.worktree"]).optional()? {
        return Ok(common_dir.join(as_path(without_newline(&path))).canonicalize().ok());
    }
    if common_dir.ends_with(".git") {
        return Ok(common_dir.parent().map(Path::to_owned));
    }
    // After `--separate-git-dir`, nothing in the git folder leads back to the checkout.
    let Ok(top) = git.run(&["rev-parse", "--show-toplevel"]).path() else { return Ok(None) };
    if git.run(&["rev-parse", "--absolute-git-dir"]).path()? == common_dir {
        return Ok(Some(top));
    }
    let around = top.ancestors().nth(3).filter(|main| top.parent() == Some(main.join(FOLDER).as_path()));
    let is_main = |main: &&Path| {
        let git_dir = Git::checkout(main).run(&["rev-parse", "--absolute-git-dir"]).path();
        git_dir.is_ok_and(|git_dir| git_dir == common_dir)
    };
    Ok(around.filter(is_main).map(Path::to_owned))
}
