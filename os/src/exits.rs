//! Being told that a process has exited, by pidfds on Linux and by kqueue on macOS.

use std::collections::BTreeSet;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};

use muxhive_protocol::ProcessKey;

use crate::has_ended;
use crate::system::{ExitQueue, ExitWatch};

/// A set of watched processes, with one descriptor that is readable once any of them has exited.
///
/// Register the descriptor for reading alone: macOS refuses to wait until a kqueue is writable.
pub struct Exits {
    queue: ExitQueue,
    _watches: Vec<ExitWatch>,
}

impl Exits {
    /// Watches processes. One that has ended is reported at once.
    ///
    /// After an error, as on a Linux older than 5.3, only polling will show that a process has ended.
    pub fn of(processes: &[ProcessKey]) -> io::Result<Self> {
        let queue = ExitQueue::new()?;
        let watch = |&process: &ProcessKey| {
            let added = (!has_ended(process)).then(|| queue.add(process.pid));
            // The kernel was given the pid alone, which by then may have been another process's.
            added.filter(|_| !has_ended(process)).unwrap_or_else(|| queue.add_ended())
        };
        let watches = BTreeSet::from_iter(processes).into_iter().map(watch).collect::<io::Result<_>>()?;
        Ok(Self { queue, _watches: watches })
    }

    /// Whether any of the processes has exited since the last call. It never blocks.
    pub fn take(&self) -> bool {
        let mut has_exit = false;
        while self.queue.take_one() {
            has_exit = true;
        }
        has_exit
    }
}

impl AsFd for Exits {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.queue.as_fd()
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
    fn each_exit_is_reported_once() {
        let [(mut first, ends), (mut second, stays)] = [(); 2].map(|()| cat());
        let exits = Exits::of(&[ends, ends, stays]).unwrap();
        assert!(!is_readable(&exits, 0) && !exits.take());

        first.kill().unwrap();
        assert!(is_readable(&exits, u16::MAX) && exits.take());
        assert!(has_ended(ends) && !is_readable(&exits, 0) && !exits.take());
        first.wait().unwrap();
        second.wait().unwrap();
        assert!(is_readable(&exits, u16::MAX) && exits.take());
    }

    #[test]
    fn a_process_that_has_ended_is_reported_at_once_and_not_the_one_that_has_its_pid() {
        let (mut child, running) = cat();
        let earlier = ProcessKey { started: running.started - 1, ..running };
        let exits = Exits::of(&[earlier]).unwrap();
        assert!(is_readable(&exits, 0) && exits.take());

        child.wait().unwrap();
        assert!(!exits.take());
        assert!(Exits::of(&[running]).unwrap().take());
    }
}
