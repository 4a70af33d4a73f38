//! The listening socket, with the lock of its folder.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use muxhive_os::{self as os, folder, paths};
use muxhive_protocol::Millis;
use tokio::net::UnixListener;

use super::admission::Admission;
use super::connection::Connection;
use super::session;
use crate::features::Features;
use crate::instance;

/// How long accepting pauses after it has failed, so that a lack of file descriptors does not make it spin.
const ACCEPT_BACKOFF: Duration = Duration::from_millis(20);

/// How often the files in the socket's folder are marked as in use, by the wall clock.
const MARK_INTERVAL_MS: Millis = 3_600_000;

/// The sidecar's socket.
pub struct Listener {
    socket: UnixListener,
    /// The inode of the socket's file, which shows whether that file has been replaced.
    inode: u64,
    folder_lock: File,
    /// When the folder's files were last marked as in use.
    marked_at: Millis,
    admission: Arc<Admission>,
}

impl Listener {
    /// Makes the socket's folder if it is missing, and locks it. This fails if another sidecar runs.
    pub fn lock_folder() -> Result<File> {
        instance::lock(&folder::ensure_private(paths::run_dir())?)
    }

    /// Starts to listen, given the lock of the socket's folder.
    pub fn bind(folder_lock: File) -> Result<Self> {
        let (socket, inode) = bind()?;
        Ok(Self { socket, inode, folder_lock, marked_at: 0, admission: Arc::new(Admission::new()) })
    }

    /// Accepts one connection, and serves it in a task of its own.
    pub async fn accept(&self, features: &Arc<Features>) {
        match self.socket.accept().await.map_err(Into::into).and_then(|(stream, _)| Connection::new(stream)) {
            Ok(connection) => {
                let task = session::serve(features.clone(), self.admission.clone(), connection);
                // The text names the task if it panics.
                features.engine.spawn("a request or a hook", task);
            }
            Err(error) => {
                tracing::warn!("refused a connection: {error:#}");
                tokio::time::sleep(ACCEPT_BACKOFF).await;
            }
        }
    }

    /// Keeps the socket's folder from the cleaners of /tmp, and makes the lock and the socket again if one has taken
    /// them all the same, as after days of sleep.
    pub fn rebind_if_removed(&mut self) -> Result<()> {
        let is_unbound = fs::metadata(paths::socket()).map_or(true, |socket| socket.ino() != self.inode);
        if is_unbound || !paths::run_dir().join(instance::LOCK_FILE).exists() {
            self.folder_lock.unlock()?;
            self.folder_lock = Self::lock_folder()?;
        }
        if is_unbound {
            (self.socket, self.inode) = bind()?;
        }
        if os::now().abs_diff(self.marked_at) >= MARK_INTERVAL_MS {
            folder::keep_from_cleaners(&paths::run_dir());
            self.marked_at = os::now();
        }
        Ok(())
    }
}

/// Returns a new listening socket, and the inode of its file.
fn bind() -> Result<(UnixListener, u64)> {
    let path = paths::socket();
    // The folder is locked, so whatever is at the path was left behind.
    let bound = match fs::remove_file(&path) {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
        _ => UnixListener::bind(&path),
    };
    let socket =
        bound.with_context(|| format!("cannot listen on {}; remove what is there", path.display()))?;
    Ok((socket, fs::metadata(&path)?.ino()))
}
