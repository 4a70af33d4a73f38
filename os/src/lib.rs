//! What muxhive needs of the operating system.
//! All code that differs between Linux and macOS is in this crate.

pub mod atomic;
pub mod case;
pub mod ending;
pub mod exits;
pub mod folder;
pub mod lines;
pub mod owner;
pub mod paths;
pub mod place;
pub mod shell;
pub mod subprocess;
pub mod text;

use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{SystemTime, UNIX_EPOCH};

use muxhive_protocol::Millis;
use nix::fcntl::{OFlag, open};
use nix::sys::stat::Mode;
use nix::sys::termios::{LocalFlags, tcgetattr};

#[cfg(any(test, target_os = "macos"))]
mod macos_formats;
mod processes;
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod system;

pub use processes::{
    Process, ancestry, arguments, children, environment, find, has_ended, process, session, try_ancestry,
    try_children, try_find, try_process, variable,
};
pub use system::{
    HAS_RUNTIME_DIR, TerminalActivity, ZELLIJ_CACHE, age, all_pids, cpu_time, cwd, desktop_notice,
    executable, is_on_network, listening_ports, memory, names, peer, peer_pid, terminal,
};

/// Whether the process's terminal passes on each key, as for a full-screen program, and not whole lines.
pub fn reads_keys(pid: u32) -> bool {
    let flags = OFlag::O_RDONLY | OFlag::O_NOCTTY | OFlag::O_NONBLOCK | OFlag::O_CLOEXEC;
    let terminal = terminal(pid).and_then(|path| open(&path, flags, Mode::empty()).ok());
    let modes = terminal.and_then(|fd| tcgetattr(fd).ok());
    modes.is_some_and(|modes| !modes.local_flags.contains(LocalFlags::ICANON))
}

/// Returns the wall clock's time, in milliseconds since the Unix epoch.
pub fn now() -> Millis {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as Millis)
}

/// Returns the path that this program was started from. After an upgrade, the new binary is at that path.
pub fn binary() -> std::io::Result<PathBuf> {
    let path = std::env::current_exe()?;
    let replaced = path.to_str().and_then(|path| path.strip_suffix(" (deleted)")).map(PathBuf::from);
    Ok(replaced.unwrap_or(path))
}

/// Locks a mutex even if a thread panicked while it held it, so that one panic does not spread.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
