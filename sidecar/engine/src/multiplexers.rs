//! The multiplexers that the sidecar watches, and asking one for a poll.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use anyhow::Result;
use muxhive_mux::{Mux, Pane};
use muxhive_os::{self as os, lock};
use muxhive_protocol::{AgentId, Error, Floor, MuxKind, Place, ProcessKey, error, fail};
use muxhive_store::Store;
use muxhive_store::muxes::{self, Mode, MuxRow};
use tokio::sync::{Notify, OwnedMutexGuard, oneshot, watch};
use tokio::time::{Instant, timeout};

use crate::blocking::blocking;

/// How long the reply to a request waits for a fresh poll, before it makes do with the last one.
pub const QUICK_POLL_TIMEOUT: Duration = Duration::from_millis(400);

/// How long the reply to a request waits for a poll when there may be no earlier poll to fall back on.
pub const FIRST_POLL_TIMEOUT: Duration = Duration::from_secs(5);

/// The time between two polls while something is about to happen. Hooks trigger polls no more often than this.
pub const FAST_INTERVAL: Duration = Duration::from_millis(200);

/// A multiplexer that has not listed its panes for this long is not waited for.
const HANGS_AFTER: Duration = Duration::from_secs(2);

/// How long after a failed connection a hook may trigger another attempt.
const RECONNECT_AFTER: Duration = Duration::from_secs(10);

/// One tmux server or zellij session that is being watched.
pub struct Multiplexer {
    pub kind: MuxKind,
    pub socket: String,
    pub server: ProcessKey,
    pub adapter: Arc<dyn Mux>,
    /// The lock of each agent whose turn is being interrupted.
    interrupting: Mutex<BTreeMap<AgentId, Weak<tokio::sync::Mutex<()>>>>,
    /// What the polling task shares with those who wait for it.
    pub polling: Polling,
    no_colour: bool,
}

/// The requests to a multiplexer's polling task, and its results.
#[derive(Default)]
pub struct Polling {
    /// Wakes the task to poll every pane.
    pub all_requested: Notify,
    /// Wakes the task to poll the agents in `agents_requested`.
    pub agent_requested: Notify,
    /// The agents that are to be polled alone. Each sender is dropped once its agent has been polled.
    pub agents_requested: Mutex<Vec<(AgentId, oneshot::Sender<()>)>>,
    /// Whether a hook has moved a light since the last poll of every pane began.
    pub hook_arrived: AtomicBool,
    /// Whether polls have slowed down, because nothing happens.
    pub is_idle: AtomicBool,
    /// Whether polls have all but stopped, because nothing happens and the system would tell if anything did.
    pub is_resting: AtomicBool,
    /// Since when the multiplexer has been asked for its panes without an answer.
    pub unanswered_since: Mutex<Option<Instant>>,
    /// When the last finished poll of every pane began.
    pub last_began: watch::Sender<Option<Instant>>,
    /// The panes at the last poll or why they could not be listed, and `None` before the first poll.
    pub panes: Mutex<Option<Result<Vec<Pane>, Error>>>,
}

impl Multiplexer {
    pub fn new(place: &Place, server: ProcessKey, adapter: Arc<dyn Mux>) -> Self {
        Self {
            kind: place.mux,
            socket: place.socket.clone(),
            server,
            adapter,
            interrupting: Default::default(),
            polling: Polling::default(),
            no_colour: os::variable(server.pid, "NO_COLOR").is_some_and(|value| !value.is_empty()),
        }
    }

    /// Waits until nobody else interrupts this agent's turn, since a second Esc would open a menu.
    pub async fn lock_interrupt(&self, agent: AgentId) -> OwnedMutexGuard<()> {
        let agent_lock = {
            let mut locks = lock(&self.interrupting);
            locks.retain(|_, other| other.strong_count() > 0);
            let agent_lock = locks.get(&agent).and_then(Weak::upgrade).unwrap_or_default();
            locks.insert(agent, Arc::downgrade(&agent_lock));
            agent_lock
        };
        agent_lock.lock_owned().await
    }

    /// Calls the adapter on another thread, since its calls block.
    pub async fn call<T: Send + 'static>(
        &self,
        call: impl FnOnce(&dyn Mux) -> Result<T, Error> + Send + 'static,
    ) -> Result<T> {
        let adapter = self.adapter.clone();
        blocking(move || Ok(call(&*adapter)?)).await
    }

    /// Asks for a poll of every pane soon.
    pub fn request_poll(&self) {
        self.polling.all_requested.notify_one();
    }

    /// Asks for a poll after a hook or a drawing. Hundreds may come in a second, so this keeps to the fast interval.
    pub fn request_poll_after_hook(&self) {
        let is_first = !self.polling.hook_arrived.swap(true, Ordering::Relaxed);
        let is_due = self.polling.last_began.borrow().is_none_or(|began| began.elapsed() >= FAST_INTERVAL);
        if is_first && is_due && lock(&self.polling.unanswered_since).is_none() {
            self.request_poll();
        }
    }

    /// Waits up to `limit` for a poll of every pane that begins after this call.
    pub async fn poll(&self, limit: Duration) {
        let requested_at = Some(Instant::now());
        let mut last_began = self.polling.last_began.subscribe();
        self.request_poll();
        // A timeout is no error: a caller that needs a fresh snapshot checks the snapshot's age.
        _ = timeout(limit, last_began.wait_for(|began| *began >= requested_at)).await;
    }

    /// Waits up to `limit` for a poll of one agent's pane that begins after this call.
    pub async fn poll_agent(&self, agent: AgentId, limit: Duration) {
        let (done, polled) = oneshot::channel();
        lock(&self.polling.agents_requested).push((agent, done));
        self.polling.agent_requested.notify_one();
        _ = timeout(limit, polled).await;
    }

    /// Whether the multiplexer is left unpolled until something happens.
    pub fn is_resting(&self) -> bool {
        self.polling.is_resting.load(Ordering::Relaxed)
    }

    /// Whether the multiplexer has left a request for its panes unanswered for too long.
    pub fn hangs(&self) -> bool {
        lock(&self.polling.unanswered_since).is_some_and(|since| since.elapsed() > HANGS_AFTER)
    }

    /// Returns why the last poll could not list the panes, if it could not.
    pub fn error(&self) -> Option<String> {
        match &*lock(&self.polling.panes) {
            None => Some("it has not answered yet".into()),
            Some(panes) => panes.as_ref().err().map(ToString::to_string),
        }
    }

    /// Returns the panes that the last poll found.
    pub fn panes(&self) -> Vec<Pane> {
        lock(&self.polling.panes).clone().and_then(Result::ok).unwrap_or_default()
    }

    /// Returns a pane as the last poll found it.
    pub fn pane(&self, id: &str) -> Result<Pane> {
        if let Some(error) = self.error() {
            fail!(Unavailable, "{} does not list its panes: {error}", self.kind);
        }
        let missing = || {
            error!(NotFound, "this {} has no pane {id}; `muxhive status` lists the agents' panes", self.kind)
        };
        Ok(self.panes().into_iter().find(|pane| pane.id == id).ok_or_else(missing)?)
    }

    /// Takes the colour out of a floor, if this multiplexer was started with `NO_COLOR`.
    pub fn styled(&self, mut floor: Floor) -> Floor {
        floor.style.colour &= !self.no_colour;
        floor
    }
}

struct KnownMux {
    row: MuxRow,
    /// The connection, or `None` until the multiplexer has been reached.
    connected: Option<Arc<Multiplexer>>,
}

/// Every multiplexer that `up` or a hook has made known to the sidecar.
#[derive(Default)]
pub struct Multiplexers {
    known: Mutex<BTreeMap<ProcessKey, KnownMux>>,
    /// The server behind each socket. A renamed zellij session answers at two.
    aliases: Mutex<HashMap<String, ProcessKey>>,
    /// When a connection to each socket was last begun in the background, until it succeeds.
    attempts: Mutex<HashMap<String, Instant>>,
    socket_locks: Mutex<HashMap<String, Arc<tokio::sync::Mutex<()>>>>,
    /// Wakes whoever waits for a multiplexer that does not rest.
    pub rest_ended: Notify,
}

impl Multiplexers {
    /// Adds a multiplexer that has yet to be connected to, unless it is known already.
    pub fn add_unreached(&self, row: MuxRow) {
        lock(&self.known).entry(row.server).or_insert(KnownMux { row, connected: None });
    }

    /// Adds a connected multiplexer, or changes whether `up` has been run in it, and saves that.
    pub fn set(&self, mux: &Arc<Multiplexer>, mode: Mode, store: &Store) {
        let row = MuxRow { socket: mux.socket.clone(), kind: mux.kind, server: mux.server, mode };
        lock(&self.known).insert(mux.server, KnownMux { row: row.clone(), connected: Some(mux.clone()) });
        store.save(move |db| muxes::save(db, &row));
    }

    pub fn add_alias(&self, socket: &str, server: ProcessKey) {
        lock(&self.aliases).insert(socket.to_owned(), server);
    }

    /// Returns the connected multiplexer with this server.
    pub fn get(&self, server: ProcessKey) -> Result<Arc<Multiplexer>> {
        let connected = lock(&self.known).get(&server).and_then(|known| known.connected.clone());
        let missing = || error!(Unavailable, "that agent's multiplexer has ended, or cannot be reached");
        Ok(connected.ok_or_else(missing)?)
    }

    /// Returns the connected multiplexer that answers at this socket, if its server still runs.
    pub fn at_socket(&self, socket: &str) -> Option<Arc<Multiplexer>> {
        let known = lock(&self.known);
        let rows = known.values().filter(|known| known.row.socket == socket).map(|known| known.row.server);
        let alias = lock(&self.aliases).get(socket).copied();
        let server = rows.chain(alias).find(|server| !os::has_ended(*server))?;
        known.get(&server)?.connected.clone()
    }

    /// Returns every connected multiplexer.
    pub fn all(&self) -> Vec<Arc<Multiplexer>> {
        lock(&self.known).values().filter_map(|known| known.connected.clone()).collect()
    }

    /// Whether this multiplexer is still watched, through this connection.
    pub fn is_current(&self, mux: &Arc<Multiplexer>) -> bool {
        self.get(mux.server).is_ok_and(|current| Arc::ptr_eq(&current, mux))
    }

    /// Whether `up` has added the bar and the keys to the multiplexer with this server.
    pub fn is_up(&self, server: ProcessKey) -> bool {
        lock(&self.known).get(&server).is_some_and(|known| known.row.mode == Mode::Up)
    }

    /// Whether there are multiplexers, and nothing happens in any of them.
    pub fn are_idle(&self) -> bool {
        let all = self.all();
        !all.is_empty() && all.iter().all(|mux| mux.polling.is_idle.load(Ordering::Relaxed))
    }

    /// Whether there are multiplexers, and all of them rest.
    pub fn are_resting(&self) -> bool {
        let all = self.all();
        !all.is_empty() && all.iter().all(|mux| mux.is_resting())
    }

    /// Locks a socket, so that one connection, `up`, `down` or drawing of the bar is in progress at a time.
    pub async fn lock_socket(&self, socket: &str) -> OwnedMutexGuard<()> {
        let socket_lock = lock(&self.socket_locks).entry(socket.to_owned()).or_default().clone();
        socket_lock.lock_owned().await
    }

    /// Notes an attempt to connect in the background, and returns false if a recent attempt has not succeeded.
    pub fn begin_attempt(&self, socket: &str) -> bool {
        let mut attempts = lock(&self.attempts);
        attempts.retain(|_, began| began.elapsed() < RECONNECT_AFTER);
        let is_new = !attempts.contains_key(socket);
        attempts.entry(socket.to_owned()).or_insert_with(Instant::now);
        is_new
    }

    /// Notes that an attempt to connect has succeeded.
    pub fn end_attempt(&self, socket: &str) {
        lock(&self.attempts).remove(socket);
    }

    /// Forgets the multiplexers that have ended, and returns those that have not been connected to.
    pub fn prune_and_list_unreached(&self, store: &Store) -> Vec<Place> {
        let mut known = lock(&self.known);
        for (server, _) in known.extract_if(.., |server, _| os::has_ended(*server)) {
            store.save(move |db| muxes::forget(db, server));
        }
        lock(&self.aliases).retain(|_, server| known.contains_key(server));
        let rows = known.values().filter(|known| known.connected.is_none()).map(|known| &known.row);
        rows.map(|row| Place { mux: row.kind, socket: row.socket.clone(), pane: None }).collect()
    }
}
