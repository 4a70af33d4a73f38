//! The lock that lets only one sidecar use a folder.

use std::fs::{File, TryLockError};
use std::path::Path;

use anyhow::{Context, Result};
use muxhive_protocol::fail;

/// The error with which a second sidecar exits. The client that started it then waits for the first sidecar.
pub const ALREADY_RUNNING: &str = "a sidecar is already running";

/// The file in a folder that is locked.
pub const LOCK_FILE: &str = "lock";

/// Locks a folder for as long as the returned file is open.
pub fn lock(dir: &Path) -> Result<File> {
    let path = dir.join(LOCK_FILE);
    let file = File::options().create(true).append(true).open(&path);
    // A lock can be taken on a read-only disk too, where the sidecar can still show each agent's light.
    let file = file.or_else(|error| File::open(&path).map_err(|_| error));
    let file = file.with_context(|| format!("cannot open {}", path.display()))?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => fail!(Refused, "{ALREADY_RUNNING}; `muxhive ping` gives its pid"),
        Err(TryLockError::Error(error)) => Err(error).context(format!("cannot lock {}", path.display())),
    }
}
