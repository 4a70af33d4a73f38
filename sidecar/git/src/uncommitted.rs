//! The files of any working tree that have uncommitted changes.

use std::ffi::OsString;
use std::fs::Metadata;
use std::hash::{DefaultHasher, Hasher};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use muxhive_protocol::Millis;

use crate::command::Git;
use crate::error::Result;
use crate::names::{as_path, prefixed, split_nul};

/// A variable that is always empty, to give a setting that value whatever characters its key has.
const EMPTY: &str = "MUXHIVE_EMPTY";

/// The size of the largest file whose contents are hashed.
const MAX_HASHED_BYTES: u64 = 4 << 20;

/// A file that differs from the last commit, or is untracked and not ignored.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Uncommitted {
    /// The file's path from the top of the working tree.
    pub path: PathBuf,
    /// Whether git tracks the file.
    pub is_tracked: bool,
    /// Whether some of the file's changes are in the index.
    pub is_staged: bool,
    /// Whether the file has been deleted.
    pub is_deleted: bool,
    /// When the file last changed. For a deleted file, this is when the nearest folder above it did.
    pub changed_at: Millis,
}

/// A checkout, a linked worktree or a submodule, which is only ever read.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct WorkingTree {
    /// The tree's top folder, with its links followed.
    pub top: PathBuf,
}

impl WorkingTree {
    /// Finds the innermost working tree around a path, without running git.
    pub fn around(path: &Path) -> Option<Self> {
        let real = path.ancestors().find_map(|start| start.canonicalize().ok())?;
        real.ancestors().find(|folder| folder.join(".git").exists()).map(|top| Self { top: top.to_owned() })
    }

    /// Lists all files with uncommitted changes.
    pub fn uncommitted(&self, timeout: Duration) -> Result<Vec<Uncommitted>> {
        self.matching(&self.top, &[], /* enters_untracked_folders */ true, timeout)
    }

    /// Lists the files with uncommitted changes that some pathspecs match, as git reads them in `folder`.
    pub fn matching(
        &self,
        folder: &Path,
        pathspecs: &[String],
        enters_untracked_folders: bool,
        timeout: Duration,
    ) -> Result<Vec<Uncommitted>> {
        let untracked = if enters_untracked_folders { "-uall" } else { "-unormal" };
        let status =
            ["status", "--porcelain", "-z", "--no-renames", "--ignore-submodules=all", untracked, "--"];
        let listing = without_programs(folder, timeout)?.run(&status).args(pathspecs).bytes()?;
        let file = |line: &[u8]| {
            let path = as_path(line.get(3..).filter(|path| !path.ends_with(b"/"))?);
            let whole = self.top.join(path);
            let mut found = whole.ancestors().map(Path::symlink_metadata).enumerate();
            let (steps_up, metadata) = found.find_map(|(steps_up, it)| Some((steps_up, it.ok()?)))?;
            let is_tracked = !line.starts_with(b"??");
            Some(Uncommitted {
                path: path.to_owned(),
                is_tracked,
                is_staged: is_tracked && !line.starts_with(b" "),
                is_deleted: steps_up > 0,
                changed_at: changed_at(&metadata)?,
            })
        };
        Ok(split_nul(&listing).filter_map(file).collect())
    }

    /// Returns a hash of a listed file's contents, unless it is large, is no plain file or has changed again.
    pub fn digest(&self, file: &Uncommitted) -> Option<u64> {
        let path = self.top.join(&file.path);
        path.symlink_metadata().ok().filter(|it| it.is_file() && it.len() <= MAX_HASHED_BYTES)?;
        let mut hasher = DefaultHasher::new();
        hasher.write(&std::fs::read(&path).ok()?);
        (changed_at(&path.symlink_metadata().ok()?)? == file.changed_at).then(|| hasher.finish())
    }

    /// Whether a word names a commit, such as a branch.
    pub fn has_revision(&self, word: &str, timeout: Duration) -> Result<bool> {
        let git = Git::checkout(&self.top).limited_to(timeout);
        // A word that starts with a colon is a pathspec, and would be read as a search of the commit messages.
        Ok(!word.starts_with(':') && git.commit(word)?.is_some())
    }
}

/// Returns a file's change time. Unlike the time of its last write, that also moves when it is renamed into place.
fn changed_at(file: &Metadata) -> Option<Millis> {
    Millis::try_from(file.ctime() * 1000 + file.ctime_nsec() / 1_000_000).ok()
}

/// Returns a git that starts none of the programs that the repository's config names, since an agent can write that.
fn without_programs(folder: &Path, timeout: Duration) -> Result<Git> {
    let git = Git::within(folder).limited_to(timeout).config(&["core.fsmonitor=false"]);
    let list = ["config", "-z", "--name-only", "--get-regexp", r"^filter\..*\.(clean|process|required)$"];
    let keys = git.run(&list).optional()?.unwrap_or_default();
    let emptied = |key: &[u8]| -> OsString {
        let mut option = prefixed("--config-env=", std::ffi::OsStr::from_bytes(key));
        option.push(format!("={EMPTY}"));
        option
    };
    let git = git.variable(EMPTY, "").variable("GIT_NO_LAZY_FETCH", "1");
    Ok(split_nul(&keys).map(emptied).fold(git, Git::option))
}
