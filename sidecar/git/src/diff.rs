//! What has changed in a checkout, as counts and as a patch.

use std::fs::File;
use std::io::Read;
use std::path::PathBuf;
use std::time::Duration;

use muxhive_protocol::error;

use crate::command::Git;
use crate::error::{At, Result};
use crate::names::{as_path, prefixed, split_nul};
use crate::staging::Staging;
use crate::worktree::{EVERYTHING, Worktree, uncommitted};

/// How long reading a checkout's changes may take.
const TIMEOUT: Duration = Duration::from_secs(60);

/// The command that compares two trees. As plumbing, it heeds none of the person's settings for diffs.
const DIFF_TREE: &[&str] = &["diff-tree", "-r", "--find-renames", "--ignore-submodules=none"];

/// How a checkout differs from its base, with committed, uncommitted and new files together.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Changes {
    /// The number of changed files.
    pub files: u32,
    /// The number of added lines.
    pub added: u32,
    /// The number of removed lines.
    pub removed: u32,
    /// The number of its commits that the base lacks.
    pub ahead: u32,
    /// The number of the base's commits that it lacks.
    pub behind: u32,
    /// Whether anything is uncommitted.
    pub dirty: bool,
    /// What [`Worktree::fingerprint`] would return.
    pub fingerprint: String,
}

/// What the present files are compared with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// The commit at which the branch left its base. Without a base, it is the last commit.
    Branch,
    /// The snapshot from the start of the last turn.
    Turn,
}

/// The changed files of a checkout.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Diff {
    /// Every changed file, in git's order.
    pub files: Vec<FileChange>,
    /// Whether the patches were cut at the limit, so that the last files have part of theirs or none.
    pub is_truncated: bool,
}

/// How one file has changed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileChange {
    /// Its path from the top of the checkout.
    pub path: PathBuf,
    /// The path that it had, if it was renamed.
    pub old_path: Option<PathBuf>,
    /// The kind of the change.
    pub status: FileStatus,
    /// The number of added lines.
    pub added: u32,
    /// The number of removed lines.
    pub removed: u32,
    /// Whether git takes it for binary, and so counts no lines.
    pub is_binary: bool,
    /// Its patch, from `diff --git` on. The bytes are the file's own, so escape them for a terminal.
    pub patch: Vec<u8>,
}

/// The kind of a change to a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileStatus {
    /// The file is new.
    Added,
    /// The file's content, mode or type has changed.
    Modified,
    /// The file is gone.
    Deleted,
    /// The file has moved, and may have changed too.
    Renamed,
}

impl Worktree {
    /// Counts what the checkout has changed.
    pub fn changes(&self) -> Result<Changes> {
        let staging = self.staging_for_reading()?;
        let git = &staging.git;
        // This comes first, since adding hides a staged change that the file no longer has.
        let dirty = !uncommitted(git, EVERYTHING)?.is_empty();
        let fingerprint = staging.add_all()?;
        let position = self.position()?;
        let files = changed_files(git, &position.fork, &fingerprint)?;
        Ok(Changes {
            files: files.len() as u32,
            added: files.iter().fold(0, |sum, file| file.added.saturating_add(sum)),
            removed: files.iter().fold(0, |sum, file| file.removed.saturating_add(sum)),
            ahead: position.ahead,
            behind: position.behind,
            dirty,
            fingerprint,
        })
    }

    /// Returns an id of the content of all files that are not ignored. Committing them does not change it.
    pub fn fingerprint(&self) -> Result<String> {
        self.staging_for_reading()?.add_all()
    }

    /// Lists the changed files, with up to `max_patch_bytes` of patches in all. With 0, it makes no patch.
    pub fn diff(&self, scope: Scope, max_patch_bytes: usize) -> Result<Diff> {
        let staging = self.staging_for_reading()?;
        let from = match scope {
            Scope::Branch => self.position()?.fork,
            Scope::Turn => {
                staging.reveal_hidden(&self.path)?;
                let turn = self.snapshots()?.into_iter().find(|snapshot| !snapshot.is_before_undo);
                turn.ok_or_else(|| error!(Refused, "the last turn's snapshot is no longer kept"))?.state.files
            }
        };
        let to = staging.add_all()?;
        let mut files = changed_files(&staging.git, &from, &to)?;
        if max_patch_bytes == 0 || files.is_empty() {
            return Ok(Diff { files, is_truncated: false });
        }
        let path = staging.path("patch");
        let git = staging.git.clone().config(&["core.quotePath=false", "diff.suppressBlankEmpty=false"]);
        git.run(DIFF_TREE).arg("--patch").arg(prefixed("--output=", &path)).args([&from, &to]).done()?;
        let mut patch = Vec::new();
        let limit = (max_patch_bytes as u64).saturating_add(1);
        File::open(&path).and_then(|file| file.take(limit).read_to_end(&mut patch)).at(&path)?;
        let is_truncated = patch.len() > max_patch_bytes;
        if is_truncated {
            let last_newline = patch[..max_patch_bytes].iter().rposition(|byte| *byte == b'\n');
            patch.truncate(last_newline.map_or(0, |at| at + 1));
        }
        for (file, section) in files.iter_mut().zip(sections(&patch)) {
            file.patch = section;
        }
        Ok(Diff { files, is_truncated })
    }

    fn staging_for_reading(&self) -> Result<Staging> {
        let staging = Staging::copy(self.git().limited_to(TIMEOUT), &self.git_dir)?;
        staging.without_keeping_objects(&self.repository.common_dir)
    }

    fn position(&self) -> Result<Position> {
        let git = self.refs();
        let Some(head) = self.head()? else {
            return Ok(Position { fork: git.tree(None)?, ahead: 0, behind: 0 });
        };
        let base = self.base_and_tip()?.map(|(_, tip)| tip);
        let mut not_its_own: Vec<String> = base.iter().cloned().collect();
        if let Some(commit) = self.record().base_commit {
            not_its_own.extend(git.commit(commit)?);
        }
        if not_its_own.is_empty() {
            return Ok(Position { fork: head, ahead: 0, behind: 0 });
        }
        let mut behind = 0;
        if let Some(base) = base {
            not_its_own.extend(self.landed_tip(&base)?);
            behind = git.count(&base, &[&head])?;
        }
        let fork = git.fork_point(&head, &not_its_own)?.map_or_else(|| git.tree(None), Ok)?;
        Ok(Position { fork, ahead: git.count(&head, &not_its_own)?, behind })
    }
}

/// Where a branch stands against its base.
struct Position {
    /// The commit or tree after which the branch's own work begins.
    fork: String,
    ahead: u32,
    behind: u32,
}

/// Lists the files that differ between two trees, without patches.
pub(crate) fn changed_files(git: &Git, from: &str, to: &str) -> Result<Vec<FileChange>> {
    let listing = git.run(DIFF_TREE).args(["-z", "--raw", "--numstat", from, to]).bytes()?;
    parse_changes(&listing)
        .ok_or_else(|| error!(Failed, "git diff-tree printed a list that muxhive cannot read"))
}

/// Parses the entries of `--raw`, which those of `--numstat` follow in the same order.
fn parse_changes(listing: &[u8]) -> Option<Vec<FileChange>> {
    let mut fields = split_nul(listing).peekable();
    let mut files = Vec::new();
    while let Some(header) = fields.next_if(|field| field.starts_with(b":")) {
        let status = match header.rsplit(|byte| *byte == b' ').next()?.first()? {
            b'A' => FileStatus::Added,
            b'D' => FileStatus::Deleted,
            b'R' => FileStatus::Renamed,
            _ => FileStatus::Modified,
        };
        let old_path =
            if status == FileStatus::Renamed { Some(as_path(fields.next()?).into()) } else { None };
        let path = as_path(fields.next()?).into();
        files.push(FileChange {
            path,
            old_path,
            status,
            added: 0,
            removed: 0,
            is_binary: false,
            patch: vec![],
        });
    }
    for file in &mut files {
        let line = String::from_utf8_lossy(fields.next()?);
        let mut counts = line.split('\t').map(str::parse::<u32>);
        match (counts.next()?, counts.next()?) {
            (Ok(added), Ok(removed)) => {
                file.added = added;
                file.removed = removed;
            }
            _ => file.is_binary = true,
        }
        if file.old_path.is_some() {
            // The two paths of a rename are fields of their own.
            fields.nth(1)?;
        }
    }
    Some(files)
}

/// Splits a patch by file. A file that became a symlink has two parts, under the same header.
fn sections(patch: &[u8]) -> Vec<Vec<u8>> {
    let mut sections: Vec<Vec<u8>> = Vec::new();
    for line in patch.split_inclusive(|byte| *byte == b'\n') {
        match sections.last_mut() {
            Some(last) if !line.starts_with(b"diff --git ") || last.starts_with(line) => last.extend(line),
            _ => sections.push(line.to_vec()),
        }
    }
    sections
}

/// One path that differs between two trees, as `git diff-tree --raw` lists it.
#[derive(Debug)]
pub(crate) struct RawChange {
    pub path: PathBuf,
    /// The mode and the object id before, with a space between them, unless the path is new.
    pub old: Option<String>,
    /// The mode and the object id after, unless the path is deleted.
    pub new: Option<String>,
}

impl RawChange {
    /// Parses an entry from its two fields.
    pub fn parse(header: &[u8], path: &[u8]) -> Option<Self> {
        let words: Vec<&str> = str::from_utf8(header).ok()?.strip_prefix(':')?.split(' ').collect();
        let [old_mode, new_mode, old_id, new_id, _] = words[..] else { return None };
        let side = |mode: &str, id: &str| (mode != "000000").then(|| format!("{mode} {id}"));
        Some(Self { path: as_path(path).into(), old: side(old_mode, old_id), new: side(new_mode, new_id) })
    }

    /// Lists the paths that differ between two trees. A rename is a deletion and an addition.
    pub fn between(git: &Git, from: &str, to: &str) -> Result<Vec<Self>> {
        let listing =
            git.run(&["diff-tree", "-r", "-z", "--raw", "--ignore-submodules=none", from, to]).bytes()?;
        let fields: Vec<_> = split_nul(&listing).collect();
        let changes: Option<_> = fields.chunks(2).map(|pair| Self::parse(pair[0], pair.get(1)?)).collect();
        changes.ok_or_else(|| error!(Failed, "git diff-tree printed a list that muxhive cannot read"))
    }
}
