//! The queue of exits on Linux, which is an epoll of pidfds.

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::event::{EventfdFlags, Timespec, epoll, eventfd};
use rustix::process::{Pid, PidfdFlags, pidfd_open};

/// What keeps a process in an [`ExitQueue`], until it is dropped.
pub type ExitWatch = OwnedFd;

/// A queue that gets an event when a process that was added to it exits.
pub struct ExitQueue(OwnedFd);

impl ExitQueue {
    pub fn new() -> io::Result<Self> {
        Ok(Self(epoll::create(epoll::CreateFlags::CLOEXEC)?))
    }

    pub fn add(&self, pid: u32) -> io::Result<ExitWatch> {
        let pid = pid.try_into().ok().and_then(Pid::from_raw).ok_or(io::ErrorKind::InvalidInput)?;
        self.register(pidfd_open(pid, PidfdFlags::empty())?)
    }

    /// Queues an event at once.
    pub fn add_ended(&self) -> io::Result<ExitWatch> {
        self.register(eventfd(1, EventfdFlags::CLOEXEC)?)
    }

    /// Takes an event from the queue, without blocking, and returns whether there was one.
    pub fn take_one(&self) -> bool {
        let mut room = [MaybeUninit::uninit()];
        epoll::wait(&self.0, &mut room, Some(&Timespec::default()))
            .is_ok_and(|(events, _)| !events.is_empty())
    }

    fn register(&self, source: OwnedFd) -> io::Result<ExitWatch> {
        let once_readable = epoll::EventFlags::IN | epoll::EventFlags::ONESHOT;
        epoll::add(&self.0, &source, epoll::EventData::new_u64(0), once_readable)?;
        Ok(source)
    }
}

impl AsFd for ExitQueue {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
