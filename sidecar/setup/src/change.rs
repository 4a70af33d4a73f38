//! The change to one file: working it out, describing it and making it.

use std::fs;
use std::path::{Path, PathBuf};

use muxhive_core::secrets;
use muxhive_hooks::install::{Content, McpEdit};
use muxhive_protocol::{Error, error, require};
use similar::TextDiff;

use crate::content::{Edit, FileState};
use crate::manifest::{Direction, FileRecord, Format, Manifest, Owner};
use crate::text::{self, display_path};
use crate::{disk, mcp_edits};

/// One file's content as it is and as it should be, which may be the same.
pub struct Change {
    /// The file's path as the harness names it, which may be a symbolic link.
    pub path: PathBuf,
    /// The file's content when it was read, or `None` if it did not exist.
    before: Option<String>,
    /// The content to write, or `None` if the file should not exist.
    pub(crate) after: Option<String>,
    pub(crate) state: FileState,
    /// Whether the harness's hooks go in this file, so that they do not run without it.
    pub(crate) has_hooks: bool,
    /// Whether muxhive owns the whole file, and not only a part of it.
    owns_file: bool,
    /// Whether the file is a script that has yet to be made executable.
    lacks_mode: bool,
    /// The file's record in the manifest once the change is made.
    record: Option<FileRecord>,
}

impl Change {
    /// Reads a file, and works out its new text from the harness's `content` and, with `--mcp`, its `mcp_edits`.
    ///
    /// MCP edits are added last and removed first, so that each removal sees the text that its addition left.
    pub(crate) fn new(
        owner: Owner,
        path: &Path,
        content: Option<&Content>,
        mcp_edits: &[&McpEdit],
        direction: Direction,
        manifest: &Manifest,
    ) -> Result<Self, Error> {
        let before = disk::read(path)?;
        let old_record = manifest.files.get(path);
        let mut record = old_record.cloned().unwrap_or_default();
        let mut body = text::split_bom(before.as_deref().unwrap_or_default()).1.to_owned();
        if direction == Direction::Remove {
            for edit in mcp_edits.iter().rev() {
                body = mcp_edits::remove(&body, edit, &record.added)?;
            }
        }
        record.harness = owner.harness.to_owned();
        record.folder = Some(owner.folder.to_owned());
        record.format = content.and_then(Format::of);
        record.version = env!("CARGO_PKG_VERSION").to_owned();
        record.created |= before.is_none();
        let last_digest = old_record.map(|old| old.digest.as_str());
        let mut edit =
            Edit { direction, before: before.as_deref(), body: &body, last_digest, record: &mut record };
        let (state, mut after) = edit.apply(content)?;
        for edit in mcp_edits.iter().filter(|_| direction == Direction::Install) {
            let (bom, body) = text::split_bom(after.as_deref().unwrap_or_default());
            after = Some([bom, &mcp_edits::install(body, edit, &mut record.added)?].concat());
        }
        let is_installed = direction == Direction::Install && after.is_some();
        Ok(Self {
            path: path.to_owned(),
            record: is_installed.then_some(record),
            lacks_mode: is_installed
                && matches!(content, Some(Content::Script(_)))
                && !disk::is_executable(path),
            before,
            after,
            state,
            has_hooks: matches!(
                content,
                Some(Content::Json(_) | Content::Toml(_) | Content::File(_) | Content::Script(_))
            ),
            owns_file: matches!(
                content,
                Some(Content::File(_) | Content::Script(_) | Content::InitialFile { .. })
            ),
        })
    }

    /// Marks the change as one of `--mcp`, which the hooks do not need and a plain `setup` leaves in place.
    pub(crate) fn into_optional(mut self) -> Self {
        self.has_hooks = false;
        self.record.iter_mut().for_each(|record| record.format = None);
        self
    }

    /// Marks the change as the removal of what the harness's data no longer asks for.
    pub(crate) fn into_obsolete(self) -> Self {
        let state = if self.is_edited() && self.owns_file { self.state } else { FileState::Obsolete };
        Self { has_hooks: false, state, ..self }
    }

    pub(crate) fn is_pending(&self) -> bool {
        self.before != self.after || self.lacks_mode
    }

    /// Whether the user has edited muxhive's entries in the file.
    pub fn is_edited(&self) -> bool {
        self.state == FileState::Edited
    }

    /// Returns the verb for what a pending change does to its file: create, remove or edit.
    pub fn action(&self) -> &'static str {
        match (&self.before, &self.after) {
            (None, _) => "create",
            (_, None) => "remove",
            _ => "edit",
        }
    }

    /// Returns a unified diff with its secrets masked. It has no lines of context, which may hold other API keys.
    pub fn diff(&self) -> String {
        let [before, after] = [&self.before, &self.after].map(|text| text.as_deref().unwrap_or_default());
        let diff = TextDiff::from_lines(before, after);
        secrets::mask(&diff.unified_diff().context_radius(0).missing_newline_hint(false).to_string())
    }

    /// Returns a heading and the diff. Creating or removing a file of muxhive's has a diff only if `verbose`.
    pub fn describe(&self, verbose: bool) -> String {
        let mut heading = format!("  {} {}", self.action(), display_path(&self.path));
        if self.path.is_symlink() {
            heading += &format!(" (a link to {})", display_path(&disk::target(&self.path)));
        }
        if let Some(backup) = self.backup_path() {
            heading += &format!(" (you have edited it; a copy stays as {})", display_path(&backup));
        }
        if self.before == self.after {
            return heading + " (to make it executable)";
        }
        if self.owns_file && (self.before.is_none() || self.after.is_none()) && !verbose {
            return heading;
        }
        self.diff().lines().fold(heading, |all, line| format!("{all}\n    {}", text::printable(line)))
    }

    /// Returns an unused path for a copy of the file, if muxhive owns the file and the user has edited it.
    fn backup_path(&self) -> Option<PathBuf> {
        let next = |path: &PathBuf| Some(path.with_added_extension("edited"));
        let first = (self.owns_file && self.is_edited()).then(|| self.path.clone());
        std::iter::successors(first, next).find(|path| path.symlink_metadata().is_err())
    }

    /// Writes or removes the file, and records that in the manifest.
    pub(crate) fn apply(&self, manifest: &mut Manifest) -> Result<(), Error> {
        // Two config folders may share a file, so the plan for the first may have made this change already.
        let current = disk::read(&self.path)?;
        let failed = |step| move |error| error!(Failed, "cannot {step}: {error}");
        if self.before != self.after && current != self.after {
            require!(current == self.before, Refused, "another program has just written to it");
            disk::ensure_writable(&self.path)?;
            if let Some(backup) = self.backup_path() {
                fs::copy(&self.path, backup).map_err(failed("keep a copy of it"))?;
            }
            match &self.after {
                Some(text) => {
                    manifest.record_new_folders(&self.path);
                    disk::write(&self.path, text).map_err(failed("write it"))?;
                }
                None => fs::remove_file(disk::target(&self.path)).map_err(failed("remove it"))?,
            }
        }
        if self.lacks_mode {
            disk::make_executable(&self.path).map_err(failed("make it executable"))?;
        }
        match &self.record {
            Some(record) => manifest.files.insert(self.path.clone(), record.clone()),
            None => manifest.files.remove(&self.path),
        };
        Ok(())
    }
}
