//! Worktrees: what an agent has changed, and checking, undoing and merging it.
//!
//! A file's name is text here. Bytes in it that are not UTF-8 are replaced, so it is only ever shown.

use serde::{Deserialize, Serialize};

use crate::words;

/// The environment variable that has the first of a worktree's ports.
pub const PORT_VARIABLE: &str = "MUXHIVE_PORT";

/// How an agent's work differs from the commit at which it left its base.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Changes {
    /// How many files differ: committed, uncommitted and new ones.
    pub files: u32,
    /// How many lines have been added.
    pub added: u32,
    /// How many lines have been removed.
    pub removed: u32,
    /// How many commits the branch has that its base lacks.
    pub ahead: u32,
    /// How many commits the base has that the branch lacks.
    pub behind: u32,
    /// Whether any change is not committed.
    pub dirty: bool,
}

words! {
    /// The result of the repository's `check` command in an agent's worktree.
    CheckState {
        /// The command has succeeded, and no file has changed since.
        Passed,
        /// The command has failed, and no file has changed since.
        Failed,
        /// The command is running.
        Running,
        /// A file has changed since the command began.
        Stale,
        /// A newer peer names a result that this version lacks.
        Unknown,
    } else Unknown
}

words! {
    /// Whether a pull request is still open.
    PullRequestState {
        /// The pull request is open.
        Open,
        /// The pull request is open, and marked as a draft.
        Draft,
        /// The pull request has been merged.
        Merged,
        /// The pull request has been closed without a merge.
        Closed,
        /// The forge, or a newer peer, names a state that this version lacks.
        Unknown,
    } else Unknown
}

words! {
    /// The combined result of a pull request's CI jobs.
    CiState {
        /// Every job has passed, or was skipped.
        Passed,
        /// A job has failed.
        Failed,
        /// No job has failed, and some have yet to finish.
        Running,
        /// The forge, or a newer peer, names a result that this version lacks.
        Unknown,
    } else Unknown
}

words! {
    /// What the reviewers of a pull request have decided.
    ReviewState {
        /// The pull request is approved.
        Approved,
        /// A reviewer has asked for changes.
        ChangesRequested,
        /// The pull request needs a review that it has not had.
        Required,
        /// The forge, or a newer peer, names a decision that this version lacks.
        Unknown,
    } else Unknown
}

/// The pull request of an agent's branch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PullRequest {
    /// The pull request's number.
    pub number: u64,
    /// Whether the pull request is open.
    pub state: PullRequestState,
    /// The result of its CI, if it has any.
    pub ci: Option<CiState>,
    /// What its reviewers have decided, if it has any.
    pub review: Option<ReviewState>,
}

words! {
    /// What has happened to a file.
    #[derive(Default)]
    FileStatus {
        /// The file is new.
        Added,
        /// The file's contents, mode or type have changed.
        #[default]
        Modified,
        /// The file has been deleted.
        Deleted,
        /// The file has another name, and may have changed too.
        Renamed,
        /// A newer peer names a status that this version lacks.
        Unknown,
    } else Unknown
}

/// One file of a diff.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChangedFile {
    /// The file's path from the top of the worktree.
    pub path: String,
    /// The path that a renamed file had.
    pub old_path: Option<String>,
    /// What has happened to the file.
    pub status: FileStatus,
    /// How many lines have been added.
    pub added: u32,
    /// How many lines have been removed.
    pub removed: u32,
    /// Whether the file is binary, and so has no lines.
    pub binary: bool,
    /// The file's unified diff from its `diff --git` line on, unless it was not asked for or is too long.
    pub patch: Option<String>,
}

/// The reply to `diff`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Diff {
    /// The branch that the work is compared with, or `None` for the last turn and for uncommitted changes alone.
    pub base: Option<String>,
    /// The files that differ.
    pub files: Vec<ChangedFile>,
    /// Whether files or patches have been left out, to keep within the size that was asked for.
    pub cut: bool,
}

/// The reply to `undo`: what it would change, or has changed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct UndoPlan {
    /// The name of the agent.
    pub agent: String,
    /// What the undo does to each file: `deleted` is a file that it deletes.
    pub files: Vec<ChangedFile>,
    /// Whether this undoes an earlier undo, and so brings the turn's work back.
    pub redo: bool,
    /// Identifies this plan. A request that names it is refused if a file has changed since.
    pub plan: String,
    /// Whether the files have been changed.
    pub done: bool,
    /// What else the person should know, a line each.
    pub notes: Vec<String>,
}

/// The reply to `check`, also when the command fails.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CheckReport {
    /// The name of the agent.
    pub agent: String,
    /// The result, which is `stale` if a file changed while the command ran.
    pub check: CheckState,
    /// The command that was run.
    pub command: String,
    /// The end of what the command printed, with secrets masked.
    pub output: String,
}

words! {
    /// How a branch gets onto its base.
    #[derive(Default)]
    MergeMethod {
        /// The base is fast-forwarded if it can be, and else gets a merge commit.
        #[default]
        Merge,
        /// The base gets one commit with all of the branch's changes.
        Squash,
        /// The base gets a copy of each of the branch's commits.
        Rebase,
    }
}

/// The reply to `merge`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Merged {
    /// The name of the agent, or of the worktree if it has none.
    pub name: String,
    /// The branch that was merged.
    pub branch: String,
    /// The branch that it was merged into.
    pub base: String,
    /// The commit that the base is at now.
    pub commit: String,
    /// Whether the worktree has been removed.
    pub removed: bool,
    /// What was kept and why, a line each.
    pub notes: Vec<String>,
}

/// One linked worktree, as `worktree list` prints it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct WorktreeInfo {
    /// The name of the worktree's folder.
    pub name: String,
    /// The path of the worktree's folder.
    pub path: String,
    /// The worktree's branch, unless its head is detached.
    pub branch: Option<String>,
    /// The branch that `merge` would merge it into.
    pub base: Option<String>,
    /// The name of the agent that runs in the worktree.
    pub agent: Option<String>,
    /// Whether the base has all of the branch's work, by a merge, a squash or a rebase.
    pub merged: bool,
    /// Whether muxhive made the worktree.
    pub own: bool,
    /// The first of the worktree's ten ports, if it has been given any.
    pub port: Option<u16>,
}

/// The reply to `worktree list`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Worktrees {
    /// The worktrees, in the order of their paths.
    pub worktrees: Vec<WorktreeInfo>,
}

/// What became of one worktree in `worktree remove` or `worktree prune`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct WorktreeNote {
    /// The name of the worktree's folder.
    pub name: String,
    /// The path of the worktree's folder.
    pub path: String,
    /// What was done, or why the worktree stays, in words.
    pub note: String,
}

/// The reply to `worktree prune`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pruned {
    /// The worktrees that were removed.
    pub removed: Vec<WorktreeNote>,
    /// The worktrees of muxhive's that stay.
    pub kept: Vec<WorktreeNote>,
}

/// A repository's `.muxhive.toml`, as `worktree allow` shows it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RepositoryCommands {
    /// The path of the file.
    pub path: String,
    /// The command that prepares a new worktree.
    pub setup: Option<String>,
    /// The command that checks the work in a worktree.
    pub check: Option<String>,
    /// The command that runs before a worktree is removed.
    pub teardown: Option<String>,
    /// Identifies the file's contents.
    pub digest: String,
    /// Whether the commands may run.
    pub allowed: bool,
}
