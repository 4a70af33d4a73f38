//! The queue of exits on macOS, which is a kqueue.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};

use nix::sys::event::{EvFlags, EventFilter, FilterFlag, KEvent, Kqueue};
use nix::sys::time::TimeSpec;

/// The mark of a process in an [`ExitQueue`]. The kernel keeps the watch itself, until the process exits.
pub struct ExitWatch;

/// A queue that gets a token when the process that it was added with exits.
pub struct ExitQueue(Kqueue);

impl ExitQueue {
    pub fn new() -> io::Result<Self> {
        Ok(Self(Kqueue::new()?))
    }

    pub fn add(&self, pid: u32, token: u64) -> io::Result<ExitWatch> {
        self.register(event(pid as usize, EventFilter::EVFILT_PROC, FilterFlag::NOTE_EXIT, token))
    }

    /// Queues a token at once.
    pub fn add_ended(&self, token: u64) -> io::Result<ExitWatch> {
        self.register(event(token as usize, EventFilter::EVFILT_USER, FilterFlag::NOTE_TRIGGER, token))
    }

    /// Takes a token from the queue, without blocking.
    pub fn next_token(&self) -> Option<u64> {
        let mut room = [event(0, EventFilter::EVFILT_USER, FilterFlag::empty(), 0)];
        let count = self.0.kevent(&[], &mut room, Some(*TimeSpec::new(0, 0).as_ref())).ok()?;
        (count > 0).then(|| room[0].udata() as u64)
    }

    fn register(&self, event: KEvent) -> io::Result<ExitWatch> {
        // With no room for events, the call returns at once, and with its error.
        self.0.kevent(&[event], &mut [], None)?;
        Ok(ExitWatch)
    }
}

impl AsFd for ExitQueue {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

fn event(subject: usize, filter: EventFilter, note: FilterFlag, token: u64) -> KEvent {
    KEvent::new(subject, filter, EvFlags::EV_ADD | EvFlags::EV_ONESHOT, note, 0, token as isize)
}
