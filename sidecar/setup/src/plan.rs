//! The changes that one harness needs in one config folder.

use std::path::{Path, PathBuf};

use muxhive_hooks::harness::Invocation;
use muxhive_hooks::install::{Content, Diagnostic, Installer, LINK, McpEdit, Piece};
use muxhive_protocol::{Error, error};

use crate::change::Change;
use crate::content::FileState;
use crate::manifest::{Direction, Manifest, Owner};
use crate::{disk, status_line, text};

/// The changes that one harness needs in one config folder.
pub struct Plan {
    /// The harness's id, such as `claude`.
    pub id: String,
    /// One entry for each file that has a part of muxhive's, even if that part needs no change.
    pub changes: Vec<Change>,
    /// The files that cannot be changed, each with a reason that calls the file "it".
    pub errors: Vec<(PathBuf, Error)>,
    pub(crate) folder: PathBuf,
    /// The harness's installer, or `None` if its data has been deleted since it was set up.
    installer: Option<Installer>,
}

impl Plan {
    /// Reads the files of one config folder. A removal covers what `--mcp` installs, whatever `mcp` is.
    pub(crate) fn new(id: &str, folder: &Path, direction: Direction, mcp: bool, manifest: &Manifest) -> Self {
        let installer = Installer::find(id);
        let mut plan =
            Self { id: id.to_owned(), installer, folder: folder.to_owned(), changes: vec![], errors: vec![] };
        let is_removal = direction == Direction::Remove;
        let wanted = installer.map(|installer| {
            let mcp_edits = if mcp || is_removal { installer.mcp_edits(folder)? } else { Vec::new() };
            Ok((installer.pieces(folder)?, mcp_edits))
        });
        let (mut pieces, mcp_edits) = match wanted {
            Some(Ok(wanted)) => wanted,
            Some(Err(error)) if !is_removal => {
                plan.errors.push((folder.to_owned(), error));
                return plan;
            }
            // The manifest says enough for a removal.
            _ => Default::default(),
        };
        let owner = Owner { harness: id, folder };
        let mut obsolete = manifest.pieces_of(owner, direction);
        obsolete.retain(|old| pieces.iter().all(|piece| piece.path != old.path));
        if is_removal {
            pieces.append(&mut obsolete);
        }
        let edits_of = |path: &Path| Vec::from_iter(mcp_edits.iter().filter(|edit| path_of(edit) == path));
        for Piece { path, content } in &pieces {
            let change = match manifest.other_owner(path, id) {
                None => Change::new(owner, path, Some(content), &edits_of(path), direction, manifest),
                Some(_) if is_removal || matches!(content, Content::InitialFile { .. }) => continue,
                Some(other) => {
                    Err(error!(Refused, "it has the hooks of {other}, and can serve only one harness"))
                }
            };
            plan.push(path, change);
        }
        for Piece { path, content } in &obsolete {
            let change = Change::new(owner, path, Some(content), &[], Direction::Remove, manifest);
            plan.push(path, change.map(Change::into_obsolete));
        }
        for edit in &mcp_edits {
            let path = path_of(edit);
            let content = if let McpEdit::Piece(piece) = edit { Some(&piece.content) } else { None };
            let is_needed = !is_removal || manifest.files.contains_key(path) || has_our_text(path, content);
            let is_anothers = is_removal && manifest.other_owner(path, id).is_some();
            if is_needed && !is_anothers && !plan.covers(path) {
                let change = Change::new(owner, path, content, &edits_of(path), direction, manifest);
                plan.push(path, change.map(Change::into_optional));
            }
        }
        plan
    }

    /// Plans the plain installation in a folder, which shows whether the hooks are there.
    pub(crate) fn to_inspect(id: &str, folder: &Path, manifest: &Manifest) -> Self {
        Self::new(id, folder, Direction::Install, /* mcp */ false, manifest)
    }

    fn covers(&self, path: &Path) -> bool {
        self.changes.iter().any(|change| change.path == path)
            || self.errors.iter().any(|(file, _)| file == path)
    }

    /// Adds a file's change to the plan, or else the error that prevents it.
    fn push(&mut self, path: &Path, change: Result<Change, Error>) {
        match change {
            Ok(change) => self.changes.push(change),
            Err(error) => self.errors.push((path.to_owned(), error)),
        }
    }

    /// Adds the wrapping of Claude Code's status line to the change of its settings file.
    pub(crate) fn wrap_status_line(&mut self) {
        for change in self.changes.iter_mut().filter(|change| change.has_hooks) {
            let (bom, body) = text::split_bom(change.after.as_deref().unwrap_or_default());
            match status_line::install(body) {
                Ok(body) => change.after = Some([bom, &body].concat()),
                Err(error) => self.errors.push((change.path.clone(), error)),
            }
        }
    }

    /// Records read-only files as errors. An error cancels a whole installation; a removal skips only that file.
    pub(crate) fn drop_impossible_changes(&mut self, direction: Direction, harness_was_named: bool) {
        for change in self.changes.iter().filter(|change| change.is_pending()) {
            if let Err(error) = disk::ensure_writable(&change.path) {
                self.errors.push((change.path.clone(), error));
            }
        }
        // Unless the person named this harness, a removal ignores errors in files that never mention muxhive.
        if direction == Direction::Remove && !harness_was_named {
            self.errors.retain(|(path, _)| disk::mentions_muxhive(path));
        }
        for (path, _) in &self.errors {
            self.changes.retain(|change| change.path != *path && direction == Direction::Remove);
        }
    }

    /// Returns the changes that would alter a file.
    pub fn pending(&self) -> impl Iterator<Item = &Change> {
        self.changes.iter().filter(|change| change.is_pending())
    }

    /// Returns what the user has to do once the hooks are installed, such as restart the harness.
    pub fn next_step(&self) -> &'static str {
        self.installer.map_or("", |installer| installer.next_step())
    }

    /// Whether `--mcp` has anything to install for this harness.
    pub fn has_mcp(&self) -> bool {
        self.installer.is_some_and(|installer| installer.has_mcp())
    }

    /// Returns what would keep the installed hooks from running, in the config folder or this environment.
    pub fn diagnostics(&self) -> Vec<Diagnostic> {
        let Some(installer) = self.installer else { return Vec::new() };
        [installer.diagnostics(&self.folder), installer.hooks_off(&Invocation::current())].concat()
    }

    /// Whether the files had muxhive's hooks in them when they were read.
    pub(crate) fn found_hooks(&self) -> bool {
        let mut files = self.changes.iter().filter(|change| change.has_hooks).peekable();
        files.peek().is_some() && files.all(|change| change.state != FileState::Absent)
    }
}

/// Whether a file names the link to the hook binary, or is exactly what muxhive would install there.
fn has_our_text(path: &Path, content: Option<&Content>) -> bool {
    let Ok(Some(text)) = disk::read(path) else { return false };
    text.contains(LINK) || matches!(content, Some(Content::File(ours)) if *ours == text)
}

fn path_of(edit: &McpEdit) -> &Path {
    match edit {
        McpEdit::Piece(Piece { path, .. })
        | McpEdit::Key { path, .. }
        | McpEdit::Items { path, .. }
        | McpEdit::Table { path, .. } => path,
    }
}
