//! Copying the ignored files that `.worktreeinclude` names into a new worktree.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::symlink;
use std::path::Path;

use crate::command::Git;
use crate::error::{At, Result};
use crate::files::{blocking_parent, is_present};
use crate::ignored::ignored_among;
use crate::names::{as_path, prefixed, some_of, split_nul};
use crate::repository::FOLDER;

/// The file that names what to copy, with the patterns of a `.gitignore`.
pub const INCLUDE_FILE: &str = ".worktreeinclude";

/// Copies the named files from the checkout `source` to the checkout `target`, and returns their number.
///
/// A file that `target` does not ignore is left out with a warning, since an agent would commit it.
pub fn copy(source: &Path, target: &Path, warnings: &mut Vec<String>) -> Result<usize> {
    let patterns = [source, target].map(|top| top.join(INCLUDE_FILE)).into_iter().find(|file| file.is_file());
    let Some(patterns) = patterns else { return Ok(0) };
    let git = Git::checkout(source);
    let named =
        git.run(&["ls-files", "-z", "--others", "--ignored"]).arg(prefixed("--exclude-from=", patterns));
    let listing = named.bytes()?;
    // An entry that ends in a slash is a repository of its own, such as another worktree.
    let files = split_nul(&listing).filter(|entry| !entry.ends_with(b"/")).map(as_path);
    let has_room = |path: &&Path| !is_present(&target.join(path)) && blocking_parent(target, path).is_none();
    let files: Vec<&Path> = files.filter(|path| !path.starts_with(FOLDER)).filter(has_room).collect();
    let ignored = ignored_among(&Git::checkout(target), files.iter().copied())?;
    let left_out: Vec<_> = files.into_iter().filter(|path| !ignored.contains(*path)).collect();
    if !left_out.is_empty() {
        let names = some_of(&left_out);
        warnings.push(format!("not copied, since no committed .gitignore ignores them: {names}"));
    }
    for path in &ignored {
        let original = source.join(path);
        copy_file(&original, &target.join(path)).at(&original)?;
    }
    Ok(ignored.len())
}

/// Copies a symlink as a symlink, and a file by reflink where the file system can.
fn copy_file(original: &Path, copy: &Path) -> io::Result<()> {
    copy.parent().map_or(Ok(()), fs::create_dir_all)?;
    let metadata = original.symlink_metadata()?;
    if metadata.is_symlink() {
        return symlink(fs::read_link(original)?, copy);
    }
    reflink_copy::reflink_or_copy(original, copy)?;
    fs::set_permissions(copy, metadata.permissions())?;
    // With a new time, a build tool would take an old output for newer than its sources.
    File::open(copy)?.set_modified(metadata.modified()?)
}
