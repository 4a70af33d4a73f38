//! Finding processes and their relatives.
//!
//! A process that cannot be read is not a dead one. The `try_` functions tell the two apart, and the others leave such
//! a process out. So whatever acts on the absence of a process uses [`has_ended`] or a `try_` function.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;

use muxhive_protocol::ProcessKey;
use nix::unistd::{Pid, getsid};

use crate::system;

/// How many ancestors of a process are read at most.
const MAX_ANCESTORS: usize = 128;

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

/// Returns the process with this pid, or `None` if there is certainly none.
pub fn try_process(pid: u32) -> io::Result<Option<Process>> {
    // The first process has the parent 0, which on macOS is the kernel, and its own parent.
    let Ok(pid @ 1..) = i32::try_from(pid) else { return Ok(None) };
    let explained =
        |error: io::Error| io::Error::new(error.kind(), format!("cannot read process {pid}: {error}"));
    system::read_process(pid).map_err(explained)
}

/// Returns the process with this pid, if it runs and can be read.
pub fn process(pid: u32) -> Option<Process> {
    try_process(pid).ok()?
}

/// Returns the process with this pid and start time, or `None` if it has certainly ended.
pub fn try_find(key: ProcessKey) -> io::Result<Option<Process>> {
    Ok(try_process(key.pid)?.filter(|found| found.key == key))
}

/// Returns the process with this pid and start time, if it still runs and can be read.
pub fn find(key: ProcessKey) -> Option<Process> {
    try_find(key).ok()?
}

/// Whether a process has certainly ended.
pub fn has_ended(key: ProcessKey) -> bool {
    matches!(try_find(key), Ok(None))
}

/// Returns the process, its parent, and so on up, with an error last if one of them cannot be read.
pub fn try_ancestry(pid: u32) -> impl Iterator<Item = io::Result<Process>> {
    let mut next = Some(pid);
    let read_next = move || {
        let found = try_process(next.take()?).transpose()?;
        next = found.as_ref().ok().map(|child| child.parent);
        Some(found)
    };
    std::iter::from_fn(read_next).take(MAX_ANCESTORS)
}

/// Returns the process, its parent, and so on up, as far as they can be read.
pub fn ancestry(pid: u32) -> impl Iterator<Item = Process> {
    try_ancestry(pid).map_while(Result::ok)
}

/// Returns every live child of a running process.
pub fn try_children(pid: u32) -> io::Result<Vec<Process>> {
    system::read_children(pid)?.into_iter().filter_map(|child| try_process(child).transpose()).collect()
}

/// Returns the pids of a process's direct children, or none if they cannot be listed.
pub fn children(pid: u32) -> Vec<u32> {
    system::read_children(pid).unwrap_or_default()
}

/// Returns the id of a process's session.
pub fn session(pid: u32) -> Option<u32> {
    Some(getsid(Some(Pid::from_raw(pid.try_into().ok()?))).ok()?.as_raw().cast_unsigned())
}

/// Returns a process's command line, with the program first. An empty argument is kept, as in `--tools ""`.
pub fn arguments(pid: u32) -> Vec<String> {
    without_filler(system::read_arguments(pid))
}

/// Drops the empty words around the first. A program that sets its title, as Node does, fills the rest with NULs.
fn without_filler(words: Vec<String>) -> Vec<String> {
    let mut words = words.into_iter().skip_while(String::is_empty);
    let program = words.next();
    program.into_iter().chain(words.skip_while(String::is_empty)).collect()
}

/// Returns a variable of a process's [`environment`].
pub fn variable(pid: u32, name: &str) -> Option<String> {
    let entries = system::read_environment(pid);
    pairs(&entries).find(|(found, _)| *found == name).map(|(_, value)| value.to_string_lossy().into_owned())
}

/// Returns the names and values of the environment that the process started with. There are none if it is hidden, as
/// macOS hides that of Apple's own programs, such as /bin/zsh.
pub fn environment(pid: u32) -> Vec<(OsString, OsString)> {
    pairs(&system::read_environment(pid)).map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
}

fn pairs(entries: &[u8]) -> impl Iterator<Item = (&OsStr, &OsStr)> {
    entries.split(|byte| *byte == 0).filter_map(|entry| {
        let equals = entry.iter().position(|byte| *byte == b'=').filter(|at| *at > 0)?;
        Some((OsStr::from_bytes(&entry[..equals]), OsStr::from_bytes(&entry[equals + 1..])))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_filler_behind_a_title_is_no_argument() {
        let words = |line: &str| without_filler(line.split('|').map(str::to_owned).collect());
        assert_eq!(words("npm test|||"), ["npm test"]);
        assert_eq!(words("node|||a.js"), ["node", "a.js"]);
        assert_eq!(words("claude|--tools|"), ["claude", "--tools", ""]);
        assert!(words("").is_empty());
    }
}
