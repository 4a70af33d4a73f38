//! The engine's handle: the one lock around the state, and carrying out the effects of each change.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result};
use muxhive_core::stored::{AgentRow, Identity};
use muxhive_hooks::gate::Gate;
use muxhive_hooks::profiles::Profiles;
use muxhive_mux::Mux;
use muxhive_os::lock;
use muxhive_protocol::{AgentId, Keys, Millis, MuxKind};
use muxhive_state::{
    AgentChange, AgentEntry, Cause, Change, Effect, Event, FloorState, LastIds, MAX_EXITED, Stored, Write,
};
use muxhive_store::{Connection, Store, agents, last_id, log, messages, muxes, turns, usage};
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::harnesses::KnownHarnesses;
use crate::leash_file::{self, LeashFile};
use crate::multiplexers::{Multiplexer, Multiplexers, QUICK_POLL_TIMEOUT};

/// What the engine needs from the program around it. Tests give it a fake clock and a fake multiplexer.
pub trait System: Send + Sync {
    /// Returns the time.
    fn now(&self) -> Millis;

    /// Connects to the multiplexer at this socket. It may block.
    fn connect(&self, kind: MuxKind, socket: &Path) -> Result<Arc<dyn Mux>>;

    /// Returns the environment variables that an agent which muxhive starts must not have.
    fn secret_variables(&self) -> &[&str] {
        &[]
    }
}

/// The parts of the config that the engine uses.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    /// The gates on every agent.
    pub gates: Vec<Gate>,
    /// The lanes, in which calls take turns.
    pub lanes: crate::lanes::Lanes,
    /// The keys that `up` binds in a multiplexer.
    pub keys: Keys,
    /// Whether a command that would harm another agent is refused.
    pub refuses_trampling: bool,
    /// How many lines of the log of who did what are kept. With `None`, every line is kept.
    pub log_lines: Option<u32>,
    /// How much of the history of turns is kept.
    pub history: turns::Bounds,
    /// The settings of the state's rules.
    pub state: muxhive_state::Settings,
}

type Subscriber = Arc<dyn Fn(&Event) + Send + Sync>;

/// The handle to the running agents.
pub struct Engine {
    /// The one lock. Nothing that can block is done under it.
    state: Mutex<FloorState>,
    changed: watch::Sender<()>,
    /// The same as `changed`, without the changes that hosts make.
    changed_here: watch::Sender<()>,
    subscribers: Mutex<Vec<Subscriber>>,
    settings: Mutex<Arc<Settings>>,
    profiles: Mutex<Arc<Profiles>>,
    store: Store,
    pub(crate) leash_file: LeashFile,
    /// Why the sidecar has to exit, once it has to.
    pub(crate) failure: watch::Sender<Option<String>>,
    pub(crate) system: Arc<dyn System>,
    pub(crate) muxes: Multiplexers,
    /// Held for a whole `spawn` or `restore`, so that two do not take the same name.
    pub(crate) launching: tokio::sync::Mutex<()>,
}

impl Engine {
    /// Rebuilds the floor from the store. Nothing runs until [`start`](crate::start) is called.
    pub fn restore(db: Connection, profiles: Profiles, system: Arc<dyn System>) -> Result<Arc<Self>> {
        let with_messages =
            |row: AgentRow| messages::to_restore(&db, row.identity.id).map(|live| (row, live));
        let last = |table| last_id(&db, table);
        let stored = Stored {
            agents: agents::on_the_floor(&db)?.into_iter().map(with_messages).collect::<Result<_>>()?,
            exited: agents::exited(&db, MAX_EXITED)?,
            turns: turns::states(&db)?,
            last_ids: LastIds { agent: last("agents")?, message: last("messages")?, log: last("log")? },
        };
        let muxes = Multiplexers::default();
        muxes::all(&db)?.into_iter().for_each(|row| muxes.add_unreached(row));
        let profiles = Arc::new(profiles);
        let state = FloorState::restore(stored, Arc::new(KnownHarnesses(profiles.clone())), system.now())?;
        Ok(Arc::new(Self {
            state: Mutex::new(state),
            changed: Default::default(),
            changed_here: Default::default(),
            subscribers: Default::default(),
            settings: Default::default(),
            profiles: Mutex::new(profiles),
            muxes,
            store: Store::start(db),
            leash_file: LeashFile::default(),
            failure: Default::default(),
            system,
            launching: Default::default(),
        }))
    }

    /// Returns the time.
    pub fn now(&self) -> Millis {
        self.system.now()
    }

    /// Returns the store, in which features keep their own tables.
    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Returns the harness profiles in force.
    pub fn profiles(&self) -> Arc<Profiles> {
        lock(&self.profiles).clone()
    }

    /// Returns the settings in force.
    pub fn settings(&self) -> Arc<Settings> {
        lock(&self.settings).clone()
    }

    /// Reads the state, given the time.
    pub fn query<T>(&self, query: impl FnOnce(&FloorState, Millis) -> T) -> T {
        query(&lock(&self.state), self.now())
    }

    /// Reads one agent, unless it has left the floor.
    pub fn read_agent<T>(&self, id: AgentId, read: impl FnOnce(&AgentEntry) -> T) -> Result<T> {
        Ok(self.query(|state, _| state.get(id).map(read))?)
    }

    /// Changes one agent, unless it has left the floor.
    pub fn change_agent<T>(&self, id: AgentId, command: impl FnOnce(&mut AgentChange) -> T) -> Result<T> {
        self.command(|change| Ok(command(&mut change.agent(id)?)))
    }

    /// Returns an agent as the floor shows it.
    pub fn view(&self, id: AgentId) -> Result<muxhive_protocol::Agent> {
        Ok(self.query(|state, now| state.view_of(id, now))?)
    }

    /// Changes the state, starts to store what has changed, and tells subscribers and whoever waits.
    pub fn command<T>(&self, command: impl FnOnce(&mut Change) -> T) -> T {
        let result = self.command_unhurried(command);
        self.changed_here.send_replace(());
        result
    }

    /// Does as [`Self::command`], but lets views show the change at their own pace. It is for what hosts cause:
    /// however many of these come, no view shows a local change later.
    pub fn command_unhurried<T>(&self, command: impl FnOnce(&mut Change) -> T) -> T {
        let result = self.apply(command);
        self.changed.send_replace(());
        result
    }

    /// Keeps a pane that is not on the floor watched. It wakes no waiter, so a waiter can call it without waking itself.
    pub(crate) fn keep_watching(&self, id: AgentId) {
        _ = self.apply(|change| change.agent(id).map(|mut agent| agent.keep_watching()));
    }

    fn apply<T>(&self, command: impl FnOnce(&mut Change) -> T) -> T {
        let _guard = ExitOnPanic(self);
        let (result, effects) = lock(&self.state).apply(self.now(), |change| {
            change.set_store_fails(self.store.is_failing());
            command(change)
        });
        let mut events = Vec::new();
        for effect in effects {
            match effect {
                Effect::Store(write) => self.save(write),
                Effect::Publish(event) => events.push(event),
                Effect::Info(line) => tracing::info!("{line}"),
                Effect::Debug(line) => tracing::debug!("{line}"),
            }
        }
        for event in &events {
            // A subscriber may itself change the state, so the list is not locked while it runs.
            let subscribers = lock(&self.subscribers).clone();
            subscribers.iter().for_each(|subscriber| subscriber(event));
        }
        result
    }

    fn save(&self, write: Write) {
        let log_lines = self.settings().log_lines.unwrap_or(u32::MAX);
        let history = self.settings().history;
        self.store.save(move |db| match &write {
            Write::Agent(row) => agents::save(db, row),
            Write::AgentLeft(id, at) => agents::mark_exited(db, *id, *at),
            Write::Merge { from, into } => agents::merge(db, *from, *into),
            Write::Message(id, message) => messages::save(db, *id, message),
            Write::Log(id, line) => log::save(db, *id, line, log_lines),
            Write::Turns(id, state, finished) => turns::save(db, *id, state, finished, history),
            Write::Usage(id, harness, totals) => {
                usage::add(db, *id, harness, &usage::date_days_ago(0), totals)
            }
        });
    }

    /// Makes a change and returns once it is on disk. If the store cannot be written, it fails and changes nothing.
    pub async fn commit<T>(&self, command: impl FnOnce(&mut Change) -> Result<T>) -> Result<T> {
        self.store.check_writable().await.context("nothing has changed")?;
        let result = self.command(command)?;
        self.flush().await;
        Ok(result)
    }

    /// Waits until every change so far is on disk. On a full disk it tells the person and returns: pauses and halts are in
    /// the leash file, and the rest is stored once there is disk space.
    pub async fn flush(&self) {
        // The task that keeps the leash file up to date tells the person if the write fails.
        _ = self.sync_leash_file().await;
        if let Err(error) = self.store.sync().await {
            let text = format!("restraints hold, but other changes are refused: {error:#}");
            if !self.query(|state, _| state.shows_notice(Cause::Store)) {
                self.command(|change| change.notify_while(Cause::Store, None, text));
            }
        }
    }

    /// Returns once the leash file and its copy match the state.
    pub(crate) async fn sync_leash_file(&self) -> Result<()> {
        let contents = || self.query(|state, _| leash_file::Contents::of(state, &self.settings().gates));
        self.leash_file.sync(contents).await
    }

    /// Waits until a query returns something, trying it again after each change.
    pub async fn until<T>(&self, mut query: impl FnMut(&FloorState, Millis) -> Option<T>) -> T {
        let mut changes = self.changes();
        loop {
            if let Some(result) = self.query(&mut query) {
                return result;
            }
            // `changed` cannot fail, since the sender lives as long as `self`.
            _ = changes.changed().await;
        }
    }

    /// Waits until an agent no longer passes a test, or has left the floor.
    pub(crate) async fn wait_while(&self, id: AgentId, test: impl Fn(&AgentEntry) -> bool) {
        self.until(|state, _| (!state.get(id).is_ok_and(&test)).then_some(())).await;
    }

    /// Returns a receiver that is marked as changed after each command.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.changed.subscribe()
    }

    /// Returns a receiver that is marked as changed after each command that no host has caused.
    pub(crate) fn local_changes(&self) -> watch::Receiver<()> {
        self.changed_here.subscribe()
    }

    /// Calls `subscriber` with each event, outside the lock and before the command that caused it returns.
    pub fn subscribe(&self, subscriber: impl Fn(&Event) + Send + Sync + 'static) {
        lock(&self.subscribers).push(Arc::new(subscriber));
    }

    /// Puts new settings in force.
    pub fn configure(&self, settings: Settings) {
        let for_state = settings.state.clone();
        *lock(&self.settings) = Arc::new(settings);
        self.command(|change| change.set_settings(for_state));
    }

    /// Puts profiles in force, and tells the person of each override file that has an error.
    pub(crate) fn set_profiles(&self, profiles: Arc<Profiles>) {
        // This is the key by which the notices of broken profiles are shown and withdrawn.
        const BROKEN: Cause = Cause::External("profile", 0);
        *lock(&self.profiles) = profiles.clone();
        self.command(|change| {
            change.withdraw_notices(BROKEN);
            profiles.errors.iter().for_each(|error| change.notify_while(BROKEN, None, error.clone()));
            change.set_harnesses(Arc::new(KnownHarnesses(profiles)));
        });
    }

    /// Asks every multiplexer for a poll soon, so that a message that has just been queued does not wait for the next.
    pub fn request_poll(&self) {
        self.muxes.all().iter().for_each(|mux| mux.request_poll());
    }

    /// Whether nothing happens in any multiplexer, so that none is polled until something does.
    pub fn is_resting(&self) -> bool {
        self.muxes.are_resting()
    }

    /// Waits briefly for a fresh poll of every multiplexer that does not hang, so that an answer is about the live panes.
    pub async fn refresh(&self) {
        let poll = async |mux: Arc<Multiplexer>| {
            mux.poll(if mux.hangs() { Duration::ZERO } else { QUICK_POLL_TIMEOUT }).await
        };
        JoinSet::from_iter(self.muxes.all().into_iter().map(poll)).join_all().await;
    }

    /// Returns who an agent is, and where it runs.
    pub(crate) fn identity(&self, id: AgentId) -> Result<Identity> {
        self.read_agent(id, |entry| entry.identity.clone())
    }

    /// Returns an agent's name for an error's message, even if the agent has just left the floor.
    pub(crate) fn name_of(&self, id: AgentId) -> String {
        self.query(|state, _| state.name_of(id)).unwrap_or("an agent".into())
    }

    /// Returns the multiplexer that an agent runs in.
    pub(crate) fn mux_of(&self, id: AgentId) -> Result<Arc<Multiplexer>> {
        self.muxes.get(self.read_agent(id, |entry| entry.identity.server)?)
    }

    /// Waits up to `limit` for a fresh poll of one agent's pane.
    pub(crate) async fn poll_agent(&self, id: AgentId, limit: Duration) -> Result<()> {
        self.mux_of(id)?.poll_agent(id, limit).await;
        Ok(())
    }

    /// Returns the multiplexers in which `up` has been run, except those that hang.
    pub fn muxes_with_bar(&self) -> Vec<Arc<dyn Mux>> {
        let up = self.muxes.all().into_iter().filter(|mux| self.muxes.is_up(mux.server) && !mux.hangs());
        up.map(|mux| mux.adapter.clone()).collect()
    }

    /// Waits until the sidecar has to exit, and returns why.
    pub async fn wait_for_failure(&self) -> String {
        _ = self.failure.subscribe().wait_for(Option::is_some).await;
        self.failure.borrow().clone().unwrap_or_default()
    }
}

/// Has the sidecar exit if a change panics. The state may be half changed, and the next sidecar rebuilds it.
struct ExitOnPanic<'a>(&'a Engine);

impl Drop for ExitOnPanic<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0.failure.send_replace(Some("a change of the floor panicked".into()));
        }
    }
}
