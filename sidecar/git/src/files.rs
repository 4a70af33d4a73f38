//! Small operations on files, with errors that name the file.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use tempfile::TempDir;
use walkdir::WalkDir;

use crate::error::{At, Result};

/// The prefix of the temporary folders that are made inside git's own folder.
pub const TEMP_PREFIX: &str = "muxhive-tmp-";

/// Whether anything is at a path, be it a broken symlink.
pub fn is_present(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// Makes a temporary folder inside a git folder, which has room for whatever the checkout holds.
pub fn temp_dir(git_dir: &Path) -> Result<TempDir> {
    tempfile::Builder::new().prefix(TEMP_PREFIX).tempdir_in(git_dir).at(git_dir)
}

/// Returns the first parent of `relative` under `root` that is a file or a symlink, and not a folder.
pub fn blocking_parent<'a>(root: &Path, relative: &'a Path) -> Option<&'a Path> {
    let is_no_folder = |parent: &&Path| root.join(parent).symlink_metadata().is_ok_and(|it| !it.is_dir());
    relative.ancestors().skip(1).filter(is_no_folder).last()
}

/// Deletes a folder if it exists, with any read-only folders in it, such as Go's module cache has.
pub fn delete_folder(path: &Path) -> Result<()> {
    match fs::remove_dir_all(path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(()),
        Err(cause) if cause.kind() == ErrorKind::PermissionDenied => {
            for folder in WalkDir::new(path).into_iter().flatten().filter(|it| it.file_type().is_dir()) {
                _ = fs::set_permissions(folder.path(), fs::Permissions::from_mode(0o700));
            }
            fs::remove_dir_all(path).at(path)
        }
        other => other.at(path),
    }
}

/// Whether two paths are separate files with the same bytes, or separate symlinks with the same target.
pub fn is_copy(copy: &Path, original: &Path) -> io::Result<bool> {
    // The original's folder may be a symlink that leads to the copy's.
    let real_folder = |path: &Path| path.parent().map(Path::canonicalize).transpose();
    let (ours, theirs) = (copy.symlink_metadata()?, original.symlink_metadata()?);
    if ours.len() != theirs.len() || real_folder(copy)? == real_folder(original)? {
        return Ok(false);
    }
    if ours.is_symlink() && theirs.is_symlink() {
        return Ok(fs::read_link(copy)? == fs::read_link(original)?);
    }
    if !ours.is_file() || !theirs.is_file() {
        return Ok(false);
    }
    let (mut ours, mut theirs) = (BufReader::new(File::open(copy)?), BufReader::new(File::open(original)?));
    loop {
        let (left, right) = (ours.fill_buf()?, theirs.fill_buf()?);
        let length = left.len().min(right.len());
        if length == 0 || left[..length] != right[..length] {
            return Ok(left.is_empty() && right.is_empty());
        }
        ours.consume(length);
        theirs.consume(length);
    }
}
