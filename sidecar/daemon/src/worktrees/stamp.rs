//! Tells without git whether a worktree may have changed, by the sizes and times of its files.

use std::fs::{self, Metadata};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use ignore::WalkBuilder;
use muxhive_git::WorkingTree;
use muxhive_os::text;

/// How a worktree looked at one moment.
#[derive(Clone)]
pub struct Stamp {
    files: u64,
    /// git's own files that tell of a commit on either side, such as the base's ref.
    git_files: Vec<PathBuf>,
    git: u64,
}

impl Stamp {
    /// Stamps a linked worktree, given [`of_files`] of it and the branches whose moves matter.
    pub fn new<'a>(top: &Path, files: u64, branches: impl Iterator<Item = &'a Path>) -> Self {
        let mut git_files = Vec::new();
        if let Some((own, shared)) = git_folders(top) {
            git_files.extend([own.join("HEAD"), own.join("index"), shared.join("reftable/tables.list")]);
            git_files.extend(branches.map(|branch| shared.join("refs/heads").join(branch)));
            git_files.push(shared.join("packed-refs"));
        }
        Self { files, git: of_each(&git_files), git_files }
    }

    /// Whether nothing has changed since, given [`of_files`] of the worktree as it is now.
    pub fn is_current(&self, files: u64) -> bool {
        self.files == files && self.git == of_each(&self.git_files)
    }
}

/// Returns a number that changes with any file under `top` that is not ignored.
pub fn of_files(top: &Path) -> u64 {
    let mut walk = WalkBuilder::new(top);
    // The folder above muxhive's worktrees ignores everything, and git does not read `.ignore` files.
    walk.hidden(false).parents(false).ignore(false).filter_entry(|entry| entry.file_name() != ".git");
    let files = walk.build().flatten().filter(|entry| entry.file_type().is_some_and(|kind| !kind.is_dir()));
    files.fold(0, |sum, file| sum.wrapping_add(of_one(file.path(), file.metadata().ok())))
}

fn of_each(paths: &[PathBuf]) -> u64 {
    paths.iter().fold(0, |sum, path| sum.wrapping_add(of_one(path, fs::metadata(path).ok())))
}

fn of_one(path: &Path, file: Option<Metadata>) -> u64 {
    let mut hasher = DefaultHasher::new();
    (path, file.map(|it| (it.ino(), it.len(), it.ctime(), it.ctime_nsec()))).hash(&mut hasher);
    hasher.finish()
}

/// Returns the top of the linked worktree that a folder is in. The main checkout is not one.
pub fn linked_worktree(folder: &Path) -> Option<PathBuf> {
    WorkingTree::around(folder).map(|tree| tree.top).filter(|top| git_folders(top).is_some())
}

/// Returns a linked worktree's own git folder, and the one that it shares with the others.
fn git_folders(top: &Path) -> Option<(PathBuf, PathBuf)> {
    let read = |path: PathBuf| text::read(&path, text::CONFIG_LIMIT_MIB).ok();
    let own = top.join(read(top.join(".git"))?.strip_prefix("gitdir: ")?.trim_end_matches(['\r', '\n']));
    let shared = own.join(read(own.join("commondir"))?.trim_end_matches(['\r', '\n']));
    Some((own, shared))
}
