//! What muxhive needs of the operating system.
//! All code that differs between Linux and macOS is in this crate.

pub mod atomic;
pub mod ending;
pub mod folder;
pub mod lines;
pub mod paths;
pub mod place;
pub mod shell;
pub mod subprocess;
pub mod text;

use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{SystemTime, UNIX_EPOCH};

use muxhive_protocol::{Millis, ProcessKey};
use nix::fcntl::{OFlag, open};
use nix::sys::stat::Mode;
use nix::sys::termios::{LocalFlags, tcgetattr};

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "macos.rs")]
mod system;

pub use system::{
    HAS_RUNTIME_DIR, TerminalActivity, ZELLIJ_CACHE, age, arguments, children, cpu_time, cwd, desktop_notice,
    environment, executable, is_on_network, listening_ports, memory, peer_pid, process, terminal, variable,
};

/// A live process, which excludes a zombie.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Process {
    /// The pid and the start time, which together are never reused.
    pub key: ProcessKey,
    /// The pid of the parent process.
    pub parent: u32,
    /// The id of the process group.
    pub group: u32,
    /// The process group that has the keyboard of this process's terminal.
    pub foreground: Option<u32>,
    /// Whether a signal such as SIGSTOP has suspended the process.
    pub stopped: bool,
    /// The kernel's short name for the process.
    pub name: String,
}

impl Process {
    /// Whether the process is running in the foreground of its terminal.
    pub fn has_keyboard(&self) -> bool {
        self.foreground == Some(self.group) && !self.stopped
    }
}

/// Returns the process with this pid and start time, if it still runs.
pub fn find(key: ProcessKey) -> Option<Process> {
    process(key.pid).filter(|found| found.key == key)
}

/// Returns the process, its parent, and so on up.
pub fn ancestry(pid: u32) -> impl Iterator<Item = Process> {
    std::iter::successors(process(pid), |child| process(child.parent)).take(128)
}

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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_child_is_found_with_its_arguments_and_environment_until_it_dies() {
        let mut command = std::process::Command::new("sleep");
        let mut child = command.arg("60").env("MARK", "a b").current_dir("/").spawn().unwrap();
        let pid = child.id();
        while arguments(pid) != ["sleep", "60"] {
            std::thread::yield_now();
        }
        let key = process(pid).unwrap().key;
        assert!(children(std::process::id()).contains(&pid));
        assert_eq!(ancestry(pid).nth(1).unwrap().key.pid, std::process::id());
        assert_eq!(variable(pid, "MARK").as_deref(), Some("a b"));
        let this_process = process(std::process::id()).unwrap().key;
        assert!(age(key).unwrap() <= age(this_process).unwrap());
        assert_eq!(cwd(pid).unwrap().to_str(), Some("/"));
        assert_eq!(find(ProcessKey { started: key.started + 1, ..key }), None);
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        assert!(listening_ports(&[std::process::id()]).contains(&listener.local_addr().unwrap().port()));
        assert_eq!(listening_ports(&[pid]), [0; 0]);
        child.kill().unwrap();
        assert!(!cfg!(target_os = "linux") || find(key).is_none(), "it counts as alive while it dies");
        child.wait().unwrap();
        assert_eq!(find(key), None);
    }
}
