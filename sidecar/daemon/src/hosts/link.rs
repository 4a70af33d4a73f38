//! One host, across its connections: how it is reached, whether it is, and what is remembered between them.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use muxhive_core::rate::RateLimiter;
use muxhive_engine::Engine;
use muxhive_os::lock;
use muxhive_protocol::{Error, Host, HostState, Millis, ToFar, error};
use tokio::sync::{Notify, watch};
use tokio::time::sleep;

use super::connect::Opened;
use super::origin::Origin;
use super::queries::{HostRow, Unsettled};
use super::session::{Answer, Session, Unanswered};
use super::transport::Transport;

/// How long a request that may be repeated waits before it is.
const REPEAT_AFTER: Duration = Duration::from_millis(50);

/// Where a link stands.
#[derive(Clone)]
enum Phase {
    Down,
    Up(Arc<Session>),
    Removed,
}

/// What is known of a host from one connection to the next.
pub struct Memory {
    pub origin: Origin,
    /// The time on the host's clock up to which its notices have been heard.
    pub heard_until: Option<Millis>,
    pub notice_limiter: RateLimiter,
}

/// The link to one host.
pub struct Link {
    pub engine: Arc<Engine>,
    pub number: u32,
    pub name: String,
    pub transport: Mutex<Transport>,
    pub memory: Mutex<Memory>,
    /// The sends whose senders were told that their fate is not known.
    pub doubts: watch::Sender<VecDeque<Unsettled>>,
    /// A connection that `host add` has opened, until the link's task takes it.
    pub opened: Mutex<Option<Opened>>,
    /// Has the link's task drop what it does, and connect now.
    pub restart: Notify,
    /// Tells the task that announces the host's agents that their rows have changed.
    pub rows_changed: Notify,
    phase: watch::Sender<Phase>,
    host: Mutex<Host>,
}

impl Link {
    /// Makes a link that is not connected yet, and puts its host on the floor.
    pub fn new(engine: &Arc<Engine>, row: HostRow, doubts: Vec<Unsettled>) -> Arc<Self> {
        let HostRow { number, name, transport } = row;
        let origin = Origin { number, name: name.clone(), ..Origin::default() };
        let host = Host { name: name.clone(), ..Host::default() };
        engine.command(|change| change.set_host(number, host.clone()));
        Arc::new(Self {
            engine: engine.clone(),
            number,
            name,
            transport: Mutex::new(transport),
            memory: Mutex::new(Memory { origin, heard_until: None, notice_limiter: RateLimiter::default() }),
            doubts: watch::Sender::new(doubts.into()),
            opened: Mutex::default(),
            restart: Notify::new(),
            rows_changed: Notify::new(),
            phase: watch::Sender::new(Phase::Down),
            host: Mutex::new(host),
        })
    }

    /// Returns the host as `host list` shows it.
    pub fn host(&self) -> Host {
        lock(&self.host).clone()
    }

    /// Shows on the floor how the link is, if that has changed.
    pub fn show(&self, state: HostState, reason: Option<String>) {
        let host = Host { name: self.name.clone(), state, reason };
        let old = std::mem::replace(&mut *lock(&self.host), host.clone());
        if old != host && !self.is_removed() {
            tracing::info!(
                "host {} is {state}: {}",
                self.name,
                host.reason.as_deref().unwrap_or("all is well")
            );
            self.engine.command_unhurried(|change| change.set_host(self.number, host));
        }
    }

    /// Lets requests use a connection, or with `None` ends the one that they use.
    pub fn set_session(&self, session: Option<Arc<Session>>) {
        if !self.is_removed()
            && let Phase::Up(old) = self.phase.send_replace(session.map_or(Phase::Down, Phase::Up))
        {
            old.end();
        }
    }

    /// Ends the link for good, and takes its host off the floor.
    pub fn remove(&self) {
        self.set_session(None);
        self.phase.send_replace(Phase::Removed);
        self.engine.command(|change| change.remove_host(self.number));
    }

    /// Whether the host has been removed.
    pub fn is_removed(&self) -> bool {
        matches!(*self.phase.borrow(), Phase::Removed)
    }

    /// Waits until the host has been removed.
    pub async fn removed(&self) {
        _ = self.phase.subscribe().wait_for(|phase| matches!(phase, Phase::Removed)).await;
    }

    /// Returns the connection, or the refusal of a request while there is none.
    pub fn session(&self) -> Result<Arc<Session>, Error> {
        if let Phase::Up(session) = &*self.phase.borrow() {
            return Ok(session.clone());
        }
        let Host { name, reason, .. } = self.host();
        let why = reason.unwrap_or("it is still being connected to; try again in a moment".into());
        Err(error!(Unavailable, "{name} is not reached, so nothing is done or queued there: {why}"))
    }

    /// Waits until there is a connection. It fails once the host has been removed.
    pub async fn next_session(&self) -> Result<Arc<Session>, Error> {
        _ = self.phase.subscribe().wait_for(|phase| !matches!(phase, Phase::Down)).await;
        self.session().map_err(|_| error!(NotFound, "the host {} has been removed", self.name))
    }

    /// Sends a frame that may be repeated, on each connection in turn, until it has been answered.
    pub async fn call_until_answered(&self, frame: impl Fn(u64) -> ToFar) -> Result<Answer, Error> {
        loop {
            match self.next_session().await?.call(&frame).await {
                Ok(answer) => return Ok(answer),
                Err(Unanswered::NotSent | Unanswered::Lost) => sleep(REPEAT_AFTER).await,
            }
        }
    }
}
