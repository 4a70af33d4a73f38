//! What tells the polling task that a rest is over, so that it need not poll to find out.

use std::os::fd::{AsFd, OwnedFd};

use muxhive_os::exits::Exits;
use muxhive_protocol::ProcessKey;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use super::activity::PaneActivity;

/// The system's reports of one multiplexer's terminals and processes.
pub struct Alarms {
    terminals: AsyncFd<OwnedFd>,
    exits: Exits,
    exit_queue: AsyncFd<OwnedFd>,
}

impl Alarms {
    /// Starts to listen for the use of terminals and for the exit of `processes`, unless the system cannot tell of all.
    pub fn new(activity: &PaneActivity, processes: &[ProcessKey]) -> Option<Self> {
        let terminals = register(activity.descriptor()?)?;
        let exits = Exits::of(processes).ok()?;
        let exit_queue = register(exits.as_fd().try_clone_to_owned().ok()?)?;
        Some(Self { terminals, exits, exit_queue })
    }

    /// Waits until a terminal may have been used. [`PaneActivity::record_activity`] then says whether one was.
    pub async fn activity(&self) {
        // This fails only when the runtime is shutting down.
        _ = self.terminals.readable().await.map(|mut ready| ready.clear_ready());
    }

    /// Waits until one of the processes has exited.
    pub async fn exit(&self) {
        while let Ok(mut ready) = self.exit_queue.readable().await {
            ready.clear_ready();
            if self.exits.take() {
                return;
            }
        }
    }
}

#[expect(unsafe_code, reason = "an `OwnedFd` stays open and the same for as long as the `AsyncFd` has it")]
fn register(descriptor: OwnedFd) -> Option<AsyncFd<OwnedFd>> {
    unsafe { AsyncFd::register_with_interest(descriptor, Interest::READABLE) }.ok()
}
