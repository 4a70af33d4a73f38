//! Worktrees from their creation to their merge, through the command line of git 2.34 or later.
//!
//! Every function blocks. Three rules hold throughout:
//!
//! - Reading never takes the lock of a checkout's index, since it works on a copy.
//! - Steps are ordered so that a process that is killed between any two has lost no work.
//! - A name is bytes. It reaches git as a full ref, as a commit id, or in a list that NULs separate.

mod command;
mod create;
mod diff;
mod error;
mod files;
mod ignored;
mod include;
mod merge;
mod merged;
mod names;
mod prune;
mod record;
mod remove;
mod repository;
mod snapshot;
mod staging;
mod submodules;
mod uncommitted;
mod undo;
mod unsaved;
mod worktree;

pub use create::{Created, NewWorktree, create};
pub use diff::{Changes, Diff, FileChange, FileStatus, Scope};
pub use error::Result;
pub use ignored::IgnoredFiles;
pub use merge::{MergeOutcome, Strategy};
pub use names::quote;
pub use remove::Removed;
pub use repository::Repository;
pub use snapshot::KEPT_SNAPSHOTS;
pub use uncommitted::{Uncommitted, WorkingTree};
pub use undo::UndoPlan;
pub use worktree::{Worktree, own_worktree_containing};
