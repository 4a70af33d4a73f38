//! One connection to a host: the requests that are on their way, each of which waits for its reply.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use muxhive_os::lock;
use muxhive_protocol::{Response, ToFar};
use tokio::sync::{mpsc, oneshot};

use super::origin::Origin;

/// How many requests may wait for one host.
pub const MAX_OPEN: usize = 256;

/// A host's response, with the host as it was then.
pub type Answer = (Response, Origin);

/// Why a request has no answer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unanswered {
    /// The request was not sent, since the link had ended or has too many.
    NotSent,
    /// The link ended after the request was sent, or may have been.
    Lost,
}

/// The near end of one connection.
pub struct Session {
    /// The number that identifies this run of the far sidecar.
    pub instance: u64,
    outgoing: mpsc::Sender<ToFar>,
    /// Whoever waits for each reply, by the request's id, or `None` once the connection has ended.
    open: Mutex<Option<HashMap<u64, oneshot::Sender<Answer>>>>,
    last_id: AtomicU64,
}

impl Session {
    /// Makes a session, and returns it with the frames that are to be written for it.
    pub fn new(instance: u64) -> (Self, mpsc::Receiver<ToFar>) {
        let (outgoing, frames) = mpsc::channel(MAX_OPEN);
        (
            Self { instance, outgoing, open: Mutex::new(Some(HashMap::new())), last_id: AtomicU64::new(0) },
            frames,
        )
    }

    /// Sends the frame that `frame` makes from a new id, and waits for its reply.
    pub async fn call(&self, frame: impl FnOnce(u64) -> ToFar) -> Result<Answer, Unanswered> {
        let id = self.last_id.fetch_add(1, Ordering::Relaxed) + 1;
        let (sender, answer) = oneshot::channel();
        match &mut *lock(&self.open) {
            Some(open) if open.len() < MAX_OPEN => {
                self.outgoing.try_send(frame(id)).map_err(|_| Unanswered::NotSent)?;
                open.insert(id, sender);
            }
            _ => return Err(Unanswered::NotSent),
        }
        let _waiting = Waiting { session: self, id };
        answer.await.map_err(|_| Unanswered::Lost)
    }

    /// Hands a reply to whoever waits for it, and returns whether anybody does.
    pub fn resolve(&self, id: u64, answer: Answer) -> bool {
        self.take(id).is_some_and(|waiter| waiter.send(answer).is_ok())
    }

    /// Whether any request has been made.
    pub fn was_used(&self) -> bool {
        self.last_id.load(Ordering::Relaxed) > 0
    }

    /// Tells everyone who waits that the connection has ended.
    pub fn end(&self) {
        lock(&self.open).take();
    }

    fn take(&self, id: u64) -> Option<oneshot::Sender<Answer>> {
        lock(&self.open).as_mut()?.remove(&id)
    }
}

/// Tells the host when it is dropped that nobody waits any more for a reply that has not come.
struct Waiting<'a> {
    session: &'a Session,
    id: u64,
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        if self.session.take(self.id).is_some() {
            _ = self.session.outgoing.try_send(ToFar::Cancel { id: self.id });
        }
    }
}
