//! Being told that a process has exited, by pidfds on Linux and by kqueue on macOS.

use std::collections::BTreeMap;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
use std::sync::Mutex;

use muxhive_protocol::ProcessKey;

use crate::system::{ExitQueue, ExitWatch};
use crate::{has_ended, lock};

/// A set of watched processes, with one descriptor that is readable once any of them has exited.
///
/// Register the descriptor for reading alone: macOS refuses to wait until a kqueue is writable.
pub struct Exits {
    queue: ExitQueue,
    watched: Mutex<Watched>,
}

#[derive(Default)]
struct Watched {
    /// Each process, with the token that its exit puts in the queue.
    processes: BTreeMap<ProcessKey, (u64, ExitWatch)>,
    last_token: u64,
}

impl Exits {
    /// Returns an empty set.
    pub fn new() -> io::Result<Self> {
        Ok(Self { queue: ExitQueue::new()?, watched: Mutex::default() })
    }

    /// Watches a process, unless it is watched already. One that has ended is reported at once.
    ///
    /// After an error, as on a Linux older than 5.3, only polling will show that the process has ended.
    pub fn watch(&self, process: ProcessKey) -> io::Result<()> {
        let mut watched = lock(&self.watched);
        if watched.processes.contains_key(&process) {
            return Ok(());
        }
        watched.last_token += 1;
        let token = watched.last_token;
        let added = (!has_ended(process)).then(|| self.queue.add(process.pid, token));
        // The kernel was given the pid alone, which by then may have been another process's.
        let watch = added.filter(|_| !has_ended(process)).unwrap_or_else(|| self.queue.add_ended(token))?;
        watched.processes.insert(process, (token, watch));
        Ok(())
    }

    /// Stops watching the processes that `keeps` rejects.
    pub fn retain(&self, keeps: impl Fn(ProcessKey) -> bool) {
        lock(&self.watched).processes.retain(|process, _| keeps(*process));
    }

    /// Returns the watched processes that have exited, and stops watching them. It never blocks, and may return none
    /// though the descriptor was readable.
    pub fn take(&self) -> Vec<ProcessKey> {
        let mut watched = lock(&self.watched);
        let tokens = Vec::from_iter(std::iter::from_fn(|| self.queue.next_token()));
        let ended = watched.processes.extract_if(.., |_, (token, _)| tokens.contains(token));
        ended.map(|(process, _)| process).collect()
    }
}

impl AsFd for Exits {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.queue.as_fd()
    }
}

impl AsRawFd for Exits {
    fn as_raw_fd(&self) -> RawFd {
        self.as_fd().as_raw_fd()
    }
}

#[cfg(test)]
mod tests {
    use std::process::{Child, Command, Stdio};

    use nix::poll::{PollFd, PollFlags, poll};

    use super::*;

    fn cat() -> (Child, ProcessKey) {
        let child = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
        let key = crate::process(child.id()).unwrap().key;
        (child, key)
    }

    fn is_readable(exits: &Exits, within_ms: u16) -> bool {
        poll(&mut [PollFd::new(exits.as_fd(), PollFlags::POLLIN)], within_ms).unwrap() == 1
    }

    #[test]
    fn an_exit_is_reported_once_and_only_while_it_is_watched() {
        let exits = Exits::new().unwrap();
        let [(mut first, ends), (mut second, dropped), (mut third, stays)] = [(); 3].map(|()| cat());
        [ends, ends, dropped, stays].into_iter().for_each(|process| exits.watch(process).unwrap());
        assert!(!is_readable(&exits, 0));

        exits.retain(|process| process != dropped);
        second.wait().unwrap();
        assert_eq!(exits.take(), []);
        first.kill().unwrap();
        assert!(is_readable(&exits, u16::MAX));
        assert_eq!(exits.take(), [ends]);
        assert!(has_ended(ends) && !is_readable(&exits, 0));
        first.wait().unwrap();
        third.wait().unwrap();
    }

    #[test]
    fn a_process_that_has_ended_is_reported_at_once_and_not_the_one_that_has_its_pid() {
        let exits = Exits::new().unwrap();
        let (mut child, running) = cat();
        let earlier = ProcessKey { started: running.started - 1, ..running };
        exits.watch(running).unwrap();
        exits.watch(earlier).unwrap();
        assert!(is_readable(&exits, 0));
        assert_eq!(exits.take(), [earlier]);

        child.wait().unwrap();
        assert_eq!(exits.take(), [running]);
        exits.watch(running).unwrap();
        assert_eq!(exits.take(), [running]);
    }
}
