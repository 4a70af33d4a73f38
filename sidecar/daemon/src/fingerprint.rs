//! Tells that a file has changed, with one system call and without reading it.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// The parts of a file's metadata that change when it is written or replaced, or gets another mode.
#[derive(Clone, Copy, PartialEq)]
pub struct Fingerprint {
    inode: u64,
    length: u64,
    mode: u32,
    modified: (i64, i64),
}

impl Fingerprint {
    /// Returns the fingerprint of the file that a path leads to, if there is one.
    pub fn of(path: &Path) -> Option<Self> {
        let file = path.metadata().ok()?;
        let modified = (file.mtime(), file.mtime_nsec());
        Some(Self { inode: file.ino(), length: file.len(), mode: file.mode(), modified })
    }
}
