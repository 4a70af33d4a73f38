//! The file that the sidecar's log goes to.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use file_rotate::compression::Compression;
use file_rotate::suffix::AppendCount;
use file_rotate::{ContentLimit, FileRotate};
use muxhive_core::secrets;

/// The log is cut at this size, and one older file is kept.
const LOG_BYTES: usize = 2 << 20;

/// A log that only its owner can read, and in which secrets are masked. Each write must be one whole event.
pub struct LogFile(FileRotate<AppendCount>);

impl LogFile {
    pub fn open(path: &Path) -> Self {
        let mut options = File::options();
        options.read(true).create(true).append(true).mode(0o600);
        let limit = ContentLimit::BytesSurpassed(LOG_BYTES);
        Self(FileRotate::new(path, AppendCount::new(1), limit, Compression::None, Some(options)))
    }
}

impl Write for LogFile {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        self.0.write_all(secrets::mask(&String::from_utf8_lossy(event)).as_bytes())?;
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
