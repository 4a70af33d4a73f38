//! The socket's folder. It is in /tmp, where anyone could have made it first.

use std::fs::{self, DirBuilder, Permissions};
use std::io::ErrorKind;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

/// Makes the folder, or checks the one that is there, and closes it to everyone else.
pub fn private(dir: PathBuf) -> Result<PathBuf> {
    match DirBuilder::new().mode(0o700).create(&dir) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => {
            return Err(error).context(format!("cannot make {} for the socket", dir.display()));
        }
        _ => check(&dir)?,
    }
    fs::set_permissions(&dir, Permissions::from_mode(0o700))?;
    Ok(dir)
}

/// A folder that does not exist yet passes.
pub fn check(dir: &Path) -> Result<()> {
    let Ok(found) = fs::symlink_metadata(dir) else { return Ok(()) };
    ensure!(
        found.is_dir() && found.uid() == nix::unistd::getuid().as_raw(),
        "{} is not a folder of yours, so the socket cannot go there; have it removed",
        dir.display()
    );
    Ok(())
}
