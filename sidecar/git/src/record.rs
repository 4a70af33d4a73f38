//! What muxhive remembers of a worktree. It is kept in the worktree's git folder, and so goes with it.

use std::ffi::OsString;
use std::fs;
use std::path::Path;

use muxhive_os::atomic;
use serde::{Deserialize, Serialize};

use crate::error::{At, Result};

const FILE: &str = "muxhive.json";

/// How a worktree began, and what of it has landed. A worktree that someone else made starts with none of it.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    /// The branch that it lands on.
    pub base: Option<OsString>,
    /// The commit that the base was at.
    pub base_commit: Option<String>,
    /// The commit that was first checked out.
    pub start: Option<String>,
    /// The branch that was made for it, unless one was reused.
    pub made_branch: Option<OsString>,
    /// The checkout that ignored files were copied from.
    pub source: Option<OsString>,
    /// Its last merge.
    pub landed: Option<Landed>,
}

/// A merge, of which git's history has no trace after a squash or a rebase.
#[derive(Debug, Serialize, Deserialize)]
pub struct Landed {
    /// The worktree's commit.
    pub tip: String,
    /// The commit that it became on the base.
    pub result: String,
}

impl Record {
    /// Reads a worktree's record. A missing or damaged one is empty, which only makes muxhive more careful.
    pub fn read(git_dir: &Path) -> Self {
        let bytes = fs::read(git_dir.join(FILE)).unwrap_or_default();
        serde_json::from_slice(&bytes).unwrap_or_default()
    }

    /// Replaces a worktree's record.
    pub fn write(&self, git_dir: &Path) -> Result<()> {
        let path = git_dir.join(FILE);
        atomic::write_private(&path, &serde_json::to_vec(self).at(&path)?).at(&path)
    }
}
