//! Snapshots: commits on no branch that hold a worktree's files, index and head.

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use muxhive_protocol::{Millis, error, require};
use serde::{Deserialize, Serialize};

use crate::command::Git;
use crate::error::{At, Result};
use crate::staging::Staging;
use crate::worktree::Worktree;

/// How many turns' snapshots a worktree keeps. Those that an undo took are all kept, as they hold what it took away.
pub const KEPT_SNAPSHOTS: usize = 20;

/// The refs of all snapshots. `git gc` does not see another worktree's `refs/worktree/`, so they are shared refs.
pub(crate) const REFS: &str = "refs/muxhive/snapshots";

/// The end of the ref of a snapshot that an undo took.
const UNDONE: &str = "-undone";

/// Everything about a worktree that an undo puts back.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct State {
    /// The tree of its files, without the ignored ones.
    pub files: String,
    /// The tree of its index.
    pub index: String,
    pub head: String,
    pub branch: Option<OsString>,
}

/// A saved state. It is stored as the subject of the commit that keeps the state's objects alive.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Snapshot {
    pub state: State,
    /// Whether an undo took it, and not the start of a turn.
    pub is_before_undo: bool,
    pub taken_ms: Millis,
}

impl Worktree {
    /// Saves the state at the start of a turn. It touches neither the index, the branch nor the stash.
    ///
    /// It gives up after `timeout`. The turn then has no snapshot, and no older one is used in its place.
    pub fn snapshot(&self, timeout: Duration) -> Result<()> {
        self.require_ours()?;
        let marker = self.missed_marker();
        fs::write(&marker, "").at(&marker)?;
        let git = self.git().limited_to(timeout);
        let (state, _) = self.capture(&git)?;
        self.save(&git, state, false)?;
        fs::remove_file(&marker).at(&marker)
    }

    /// Reads the present state, and returns it with an index that holds its files.
    pub(crate) fn capture(&self, git: &Git) -> Result<(State, Staging)> {
        let head = git.commit("HEAD")?.ok_or_else(|| error!(Refused, "{} has no commit yet", self.name))?;
        let staging = Staging::copy(git.clone(), &self.git_dir)?;
        // An index with conflicts has no tree.
        let index = staging.write_tree().or_else(|_| git.tree(Some(&head)))?;
        staging.reveal_hidden(&self.path)?;
        Ok((State { files: staging.add_all()?, index, head, branch: git.branch()? }, staging))
    }

    /// Stores a state as the newest snapshot, and drops the oldest ones.
    pub(crate) fn save(&self, git: &Git, state: State, is_before_undo: bool) -> Result<()> {
        let snapshot = Snapshot { state, is_before_undo, taken_ms: muxhive_os::now() };
        let commit = snapshot.state.commit(git, &serde_json::to_string(&snapshot).at(&self.path)?)?;
        let prefix = self.snapshot_refs();
        let existing = list_refs(git, &prefix)?;
        let number = |name: &String| name.strip_prefix(&prefix)?.trim_end_matches(UNDONE).parse::<u64>().ok();
        let next = existing.last().and_then(number).unwrap_or(0) + 1;
        let suffix = if is_before_undo { UNDONE } else { "" };
        let mut script = format!("create {prefix}{next:08}{suffix} {commit}\n");
        let turns = existing.iter().rev().filter(|name| !name.ends_with(UNDONE));
        script.extend(turns.skip(KEPT_SNAPSHOTS - 1).map(|name| format!("delete {name}\n")));
        git.run(&["update-ref", "--stdin"]).input(script).done()
    }

    /// Returns the snapshots, newest first. It fails if the last turn has none.
    pub(crate) fn snapshots(&self) -> Result<Vec<Snapshot>> {
        self.require_ours()?;
        let name = &self.name;
        require!(
            !self.missed_marker().exists(),
            Refused,
            "the last turn of {name} has no snapshot, as git failed or took too long; `muxhive diff {name}` \
             shows the whole branch"
        );
        let format = "--format=%(contents:subject)";
        let listing =
            self.refs().run(&["for-each-ref", "--sort=-refname", format, &self.snapshot_refs()]).text()?;
        let snapshots: Vec<_> = listing.lines().map_while(|line| serde_json::from_str(line).ok()).collect();
        require!(!snapshots.is_empty(), Refused, "{name} has had no turn yet, so it has no snapshot");
        Ok(snapshots)
    }

    /// Returns the commits that hold what each undo took away, oldest first.
    pub(crate) fn undone(&self) -> Result<Vec<String>> {
        let pattern = format!("{}*{UNDONE}", self.snapshot_refs());
        let listing =
            self.repository.git().run(&["for-each-ref", "--format=%(objectname)", &pattern]).text()?;
        Ok(listing.lines().map(str::to_owned).collect())
    }

    /// Deletes the worktree's snapshots.
    pub(crate) fn delete_snapshots(&self) -> Result<()> {
        let git = self.repository.git();
        delete_refs(&git, &list_refs(&git, &self.snapshot_refs())?)
    }

    /// Returns the prefix of the refs of this worktree's snapshots.
    pub(crate) fn snapshot_refs(&self) -> String {
        // git has made the name of this folder unique, and fit for a ref.
        format!("{REFS}/{}/", self.git_dir.file_name().unwrap_or_default().to_string_lossy())
    }

    /// Returns the file that exists from the start of a snapshot until it has succeeded.
    fn missed_marker(&self) -> PathBuf {
        self.git_dir.join("muxhive-snapshot-missed")
    }

    fn require_ours(&self) -> Result<()> {
        require!(
            self.is_ours,
            Refused,
            "turns are saved only in a worktree that muxhive made, which {} is not; use `spawn --worktree`",
            self.name
        );
        Ok(())
    }
}

impl State {
    /// Makes a commit of the files, whose parents are the head and a commit of the index, as a stash has.
    pub fn commit(&self, git: &Git, message: &str) -> Result<String> {
        let index = git.private_commit(&self.index, &[&self.head], "index")?;
        git.private_commit(&self.files, &[&self.head, &index], message)
    }
}

/// Returns the refs under a prefix, in order.
pub(crate) fn list_refs(git: &Git, prefix: &str) -> Result<Vec<String>> {
    Ok(git.run(&["for-each-ref", "--format=%(refname)", prefix]).text()?.lines().map(str::to_owned).collect())
}

/// Deletes refs in one transaction.
pub(crate) fn delete_refs(git: &Git, names: &[String]) -> Result<()> {
    if names.is_empty() {
        return Ok(());
    }
    let script: String = names.iter().map(|name| format!("delete {name}\n")).collect();
    git.run(&["update-ref", "--stdin"]).input(script).done()
}
