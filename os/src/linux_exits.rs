//! The queue of exits on Linux, which is an epoll of pidfds.

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::event::{EventfdFlags, Timespec, epoll, eventfd};
use rustix::process::{Pid, PidfdFlags, pidfd_open};

/// What keeps a process in an [`ExitQueue`], until it is dropped.
pub type ExitWatch = OwnedFd;

/// A queue that gets a token when the process that it was added with exits.
pub struct ExitQueue(OwnedFd);

impl ExitQueue {
    pub fn new() -> io::Result<Self> {
        Ok(Self(epoll::create(epoll::CreateFlags::CLOEXEC)?))
    }

    pub fn add(&self, pid: u32, token: u64) -> io::Result<ExitWatch> {
        let pid = pid.try_into().ok().and_then(Pid::from_raw).ok_or(io::ErrorKind::InvalidInput)?;
        self.register(pidfd_open(pid, PidfdFlags::empty())?, token)
    }

    /// Queues a token at once.
    pub fn add_ended(&self, token: u64) -> io::Result<ExitWatch> {
        self.register(eventfd(1, EventfdFlags::CLOEXEC)?, token)
    }

    /// Takes a token from the queue, without blocking.
    pub fn next_token(&self) -> Option<u64> {
        let mut room = [MaybeUninit::uninit()];
        let (events, _) = epoll::wait(&self.0, &mut room, Some(&Timespec::default())).ok()?;
        events.first().map(|event| event.data.u64())
    }

    fn register(&self, source: OwnedFd, token: u64) -> io::Result<ExitWatch> {
        let once_readable = epoll::EventFlags::IN | epoll::EventFlags::ONESHOT;
        epoll::add(&self.0, &source, epoll::EventData::new_u64(token), once_readable)?;
        Ok(source)
    }
}

impl AsFd for ExitQueue {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
