//! Listing folders, and keeping them private.

use std::fs::{self, DirBuilder, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use nix::fcntl::AT_FDCWD;
use nix::sys::stat::{UtimensatFlags, utimensat};
use nix::sys::time::TimeSpec;

/// Returns the paths in a folder, or none if it cannot be read.
pub fn list(dir: impl AsRef<Path>) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// Returns the paths in a folder that have this extension.
pub fn list_with_extension(dir: impl AsRef<Path>, extension: &str) -> impl Iterator<Item = PathBuf> {
    list(dir).filter(move |path| path.extension().is_some_and(|actual| actual == extension))
}

/// Makes a folder, or checks it if it exists, and closes it to other users.
pub fn ensure_private(dir: PathBuf) -> io::Result<PathBuf> {
    match DirBuilder::new().mode(0o700).create(&dir) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => {
            let message = format!("cannot make {} for the socket: {error}", dir.display());
            return Err(io::Error::new(error.kind(), message));
        }
        _ => check_owner(&dir)?,
    }
    fs::set_permissions(&dir, Permissions::from_mode(0o700))?;
    Ok(dir)
}

/// Removes the group's and others' permissions from a folder, and from what is directly in it.
pub fn close_to_others(dir: &Path) {
    let entries = fs::read_dir(dir).into_iter().flatten().flatten();
    let inside = entries.filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink()));
    for path in inside.map(|entry| entry.path()).chain([dir.to_owned()]) {
        let mode = path.metadata().map_or(0, |metadata| metadata.mode());
        // On a read-only disk the change fails, which must not stop the sidecar.
        if mode & 0o077 != 0
            && let Err(error) = fs::set_permissions(&path, Permissions::from_mode(mode & 0o700))
        {
            tracing::warn!("cannot close {} to others: {error}", path.display());
        }
    }
}

/// Marks a folder, and what is directly in it, as just read. macOS deletes each night what in /tmp has not been used for
/// three days, and systemd does so after ten.
pub fn keep_from_cleaners(dir: &Path) {
    for path in list(dir).chain([dir.to_owned()]) {
        let (read_at, changed_at) = (&TimeSpec::UTIME_NOW, &TimeSpec::UTIME_OMIT);
        // This fails only for what has gone since it was listed.
        _ = utimensat(AT_FDCWD, &path, read_at, changed_at, UtimensatFlags::NoFollowSymlink);
    }
}

/// Fails if the path exists and is not a folder of this user's. In /tmp, anyone could have made it first.
pub fn check_owner(dir: &Path) -> io::Result<()> {
    let Ok(found) = fs::symlink_metadata(dir) else { return Ok(()) };
    if found.is_dir() && found.uid() == nix::unistd::getuid().as_raw() {
        return Ok(());
    }
    let dir = dir.display();
    let message = format!("{dir} is not a folder of yours, so the socket cannot go there; have it removed");
    Err(io::Error::other(message))
}
