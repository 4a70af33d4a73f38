//! What is known of one worktree while an agent or a request uses it. None of it is stored.

use std::sync::Arc;

use muxhive_protocol::{Changes, CheckState, PullRequest};
use muxhive_state::WorktreeStatus;
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::commands::Ending;
use super::stamp::Stamp;

/// One worktree's state.
#[derive(Default)]
pub struct Tracked {
    pub locks: Arc<Locks>,
    /// What git last said, unless it failed.
    pub reading: Option<Reading>,
    /// How the files looked just before git was last asked.
    pub stamp: Option<Stamp>,
    /// When the files are next looked at. `None` is at once.
    pub scan_at: Option<Instant>,
    /// When the files last changed, or an agent was last seen at work in them.
    pub used_at: Option<Instant>,
    /// How many turns have begun in the worktree.
    pub turns: u64,
    pub is_checking: bool,
    pub check: Option<Checked>,
    pub conflict: Option<Conflict>,
    pub pr: Option<PullRequest>,
    /// Whether `gh` failed when it was last asked.
    pub gh_fails: bool,
    /// When `gh` is next asked. `None` is at once.
    pub pr_at: Option<Instant>,
}

/// The locks of one worktree. Whoever needs several takes them in this order.
#[derive(Default)]
pub struct Locks {
    /// Held by a merge, an undo or a removal.
    pub changing: Mutex<()>,
    /// Held while the check runs.
    pub checking: Mutex<()>,
    /// Held while a snapshot is taken or used.
    pub snapshots: Mutex<()>,
    /// Held while git is asked for a [`Reading`], so that an older one never replaces a newer.
    pub reading: Mutex<()>,
}

/// What git says of a worktree.
pub struct Reading {
    pub changes: Changes,
    /// Identifies the contents of the files.
    pub fingerprint: String,
    pub head: Option<String>,
    pub branch: Option<String>,
}

/// A check that has ended.
#[derive(Clone)]
pub struct Checked {
    pub command: String,
    /// Identifies the contents of the files when the check began.
    pub fingerprint: String,
    pub ending: Ending,
}

/// A merge that was refused because the two sides conflict.
#[derive(Clone)]
pub struct Conflict {
    pub base: String,
    pub files: Vec<String>,
    /// The commit that conflicted.
    pub head: Option<String>,
}

impl Tracked {
    /// Returns the last check's result. Unless git says that the files are the same, it is stale.
    pub fn check_state(&self) -> Option<CheckState> {
        if self.is_checking {
            return Some(CheckState::Running);
        }
        let checked = self.check.as_ref()?;
        let is_current = self.reading.as_ref().is_some_and(|it| it.fingerprint == checked.fingerprint);
        Some(match (is_current, checked.ending.has_succeeded) {
            (false, _) => CheckState::Stale,
            (true, true) => CheckState::Passed,
            (true, false) => CheckState::Failed,
        })
    }

    /// Returns the last merge's conflict, unless the branch has moved since.
    pub fn open_conflict(&self) -> Option<&Conflict> {
        self.conflict.as_ref().filter(|it| self.reading.as_ref().is_some_and(|now| now.head == it.head))
    }

    /// Returns what the floor shows.
    pub fn status(&self) -> WorktreeStatus {
        WorktreeStatus {
            changes: self.reading.as_ref().map(|reading| reading.changes),
            check: self.check_state(),
            conflicts: self.open_conflict().map(|conflict| conflict.files.len() as u32),
            pr: self.pr,
        }
    }
}
