//! What the worktrees feature publishes about an agent. Its own state and rules are in the daemon.

use muxhive_protocol::{Changes, CheckState, PullRequest};

/// What the floor shows of the worktree that an agent works in.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct WorktreeStatus {
    /// How the work differs from its base.
    pub changes: Option<Changes>,
    /// The result of the last check.
    pub check: Option<CheckState>,
    /// How many files conflicted in the last merge.
    pub conflicts: Option<u32>,
    /// The pull request of the worktree's branch.
    pub pr: Option<PullRequest>,
}
