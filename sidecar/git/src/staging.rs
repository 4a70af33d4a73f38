//! A private copy of a checkout's index, in which its files become a tree without git's lock being taken.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::command::Git;
use crate::error::{At, Result};
use crate::files::{is_present, temp_dir};
use crate::names::{as_path, join_nul, split_nul};

/// Settings under which a private index leaves no trace, and is not refused for its line endings.
const SETTINGS: &[&str] = &["core.splitIndex=false", "core.safecrlf=false", "core.hooksPath=/dev/null"];

/// A temporary index.
pub struct Staging {
    /// Runs git with this index.
    pub git: Git,
    folder: TempDir,
}

impl Staging {
    /// Makes an index that holds nothing.
    pub fn empty(git: Git, git_dir: &Path) -> Result<Self> {
        let folder = temp_dir(git_dir)?;
        Ok(Self { git: git.config(SETTINGS).variable("GIT_INDEX_FILE", folder.path().join("index")), folder })
    }

    /// Copies the index of a checkout, which spares git from reading the files that have not changed.
    pub fn copy(git: Git, git_dir: &Path) -> Result<Self> {
        let staging = Self::empty(git, git_dir)?;
        let index = git_dir.join("index");
        let mut original = match File::open(&index) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(staging),
            opened => opened.at(&index)?,
        };
        let path = staging.path("index");
        let mut copy = File::create(&path).at(&path)?;
        io::copy(&mut original, &mut copy).at(&path)?;
        // git reads a file again if it is as new as the index. A newer copy would hide such a change.
        copy.set_modified(original.metadata().and_then(|it| it.modified()).at(&index)?).at(&path)?;
        Ok(staging)
    }

    /// Sends new objects to the temporary folder too, so that looking does not make the repository grow.
    pub fn without_keeping_objects(self, common_dir: &Path) -> Result<Self> {
        let objects = self.path("objects");
        fs::create_dir(&objects).at(&objects)?;
        // git splits this variable at colons, unless it is quoted as in C.
        let mut quoted = vec![b'"'];
        for byte in common_dir.join("objects").as_os_str().as_bytes() {
            quoted.extend(matches!(byte, b'"' | b'\\').then_some(b'\\'));
            quoted.push(*byte);
        }
        quoted.push(b'"');
        let git = self.git.variable("GIT_OBJECT_DIRECTORY", objects).config(&["core.looseCompression=0"]);
        let git = git.variable("GIT_ALTERNATE_OBJECT_DIRECTORIES", std::ffi::OsString::from_vec(quoted));
        Ok(Self { git, folder: self.folder })
    }

    /// Returns a path in the temporary folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Makes git notice edits to the files under `top` that are marked assume-unchanged or skip-worktree.
    /// Returns whether there are any such files.
    pub fn reveal_hidden(&self, top: &Path) -> Result<bool> {
        let listing = self.git.run(&["ls-files", "-v", "-z"]).bytes()?;
        let marked = split_nul(&listing).filter(|entry| entry[0] == b'S' || entry[0].is_ascii_lowercase());
        let paths = marked.filter_map(|entry| entry.get(2..)).map(as_path);
        let hidden = join_nul(paths.filter(|path| is_present(&top.join(path))));
        if hidden.is_empty() {
            return Ok(false);
        }
        for flag in ["--no-assume-unchanged", "--no-skip-worktree"] {
            self.git.run(&["update-index", flag, "-z", "--stdin"]).input(hidden.clone()).done()?;
        }
        Ok(true)
    }

    /// Adds every file that is not ignored, and returns the tree.
    pub fn add_all(&self) -> Result<String> {
        // The status 1 means that something was left out, such as a nested repository that has no commit.
        self.git.run(&["add", "--all", "--sparse", "--ignore-errors"]).optional()?;
        self.write_tree()
    }

    /// Returns the tree of what the index holds.
    pub fn write_tree(&self) -> Result<String> {
        self.git.run(&["write-tree"]).text()
    }
}
