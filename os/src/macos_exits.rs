//! The queue of exits on macOS, which is a kqueue.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};

use nix::sys::event::{EvFlags, EventFilter, FilterFlag, KEvent, Kqueue};
use nix::sys::time::TimeSpec;

/// The mark of a process in an [`ExitQueue`]. The kernel keeps the watch itself, until the process exits.
pub struct ExitWatch;

/// A queue that gets an event when a process that was added to it exits.
pub struct ExitQueue(Kqueue);

impl ExitQueue {
    pub fn new() -> io::Result<Self> {
        Ok(Self(Kqueue::new()?))
    }

    pub fn add(&self, pid: u32) -> io::Result<ExitWatch> {
        self.register(event(pid as usize, EventFilter::EVFILT_PROC, FilterFlag::NOTE_EXIT))
    }

    /// Queues an event at once.
    pub fn add_ended(&self) -> io::Result<ExitWatch> {
        self.register(event(0, EventFilter::EVFILT_USER, FilterFlag::NOTE_TRIGGER))
    }

    /// Takes an event from the queue, without blocking, and returns whether there was one.
    pub fn take_one(&self) -> bool {
        let mut room = [event(0, EventFilter::EVFILT_USER, FilterFlag::empty())];
        self.0.kevent(&[], &mut room, Some(*TimeSpec::new(0, 0).as_ref())).is_ok_and(|count| count > 0)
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

fn event(subject: usize, filter: EventFilter, note: FilterFlag) -> KEvent {
    KEvent::new(subject, filter, EvFlags::EV_ADD | EvFlags::EV_ONESHOT, note, 0, 0)
}
