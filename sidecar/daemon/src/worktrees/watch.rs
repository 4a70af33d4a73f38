//! Follows the agents in worktrees: a snapshot as each turn begins, and their changes for the floor.
//!
//! git runs only when a [`Stamp`] shows that something has changed, so an idle agent costs none.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use muxhive_engine::blocking;
use muxhive_git::{Worktree, own_worktree_containing};
use muxhive_os::lock;
use muxhive_protocol::{AgentId, Changes, State};
use muxhive_state::{AgentEntry, Event};
use tokio::time::{Instant, sleep_until};

use super::feature::{Worktrees, name_text, running_in};
use super::stamp::{self, Stamp};
use super::still::Held;
use super::tracked::Reading;
use crate::pace::Rounds;

/// How long a snapshot may take. The turn's first tool waits for it, and its prompt for part of that time.
const SNAPSHOT_TIMEOUT: Duration = Duration::from_secs(15);

/// The shortest time between two scans of a worktree.
const SHORTEST_PAUSE: Duration = Duration::from_secs(2);

/// The scans of the worktrees whose agents work take at most one part in this many of the time.
const WORKING_SHARE: u32 = 20;

/// The scans of the other worktrees take at most one part in this many of the time.
const IDLE_SHARE: u32 = 200;

/// A worktree in which nothing has happened for this long is dormant.
const DORMANT_AFTER: Duration = Duration::from_secs(60);

/// A dormant worktree's scans are this many times as far apart as an idle one's.
const DORMANT_FACTOR: u32 = 10;

impl Worktrees {
    /// Subscribes to the agents' turns, and starts the tasks that keep the floor up to date.
    pub fn start(self: &Arc<Self>) {
        let subscriber = self.clone();
        self.engine.subscribe(move |event| match event {
            Event::TurnBegan(agent) => subscriber.begin_turn(*agent),
            Event::Rests(agent) => subscriber.scan_soon(*agent),
            _ => {}
        });
        self.engine.supervise("the watching of worktrees", self.clone(), Self::keep_scanning);
        self.engine.supervise("the polling of pull requests", self.clone(), Self::keep_polling_pull_requests);
    }

    /// Takes a snapshot if the agent is in a worktree of muxhive's. Its hooks wait from before this returns.
    fn begin_turn(self: &Arc<Self>, agent: AgentId) {
        if let Some(path) = self.worktree_of(agent) {
            self.with_tracked(&path, |tracked| {
                tracked.turns += 1;
                tracked.scan_at = tracked.scan_at.min(Some(Instant::now() + SHORTEST_PAUSE));
            });
        }
        let own = |entry: &AgentEntry| Some(own_worktree_containing(Path::new(entry.folder()?))?.to_owned());
        let Ok(Some(path)) = self.engine.read_agent(agent, own) else { return };
        let held = Held::hooks(&self.engine, &path);
        let locks = self.locks(&path);
        self.engine.spawn("a snapshot of a worktree", async move {
            let _held = held;
            let _turn = locks.snapshots.lock().await;
            let taken = blocking(move || Ok(Worktree::open(path)?.snapshot(SNAPSHOT_TIMEOUT)?)).await;
            taken.unwrap_or_else(|error| {
                tracing::warn!(agent = agent.0, "the turn has no snapshot: {error:#}")
            });
        });
    }

    fn scan_soon(&self, agent: AgentId) {
        if let Some(path) = self.worktree_of(agent) {
            self.with_tracked(&path, |tracked| tracked.scan_at = None);
        }
        self.wake.notify_one();
    }

    /// Returns the linked worktree that an agent is in.
    pub(super) fn worktree_of(&self, agent: AgentId) -> Option<PathBuf> {
        lock(&self.places).get(&agent)?.1.clone()
    }

    async fn keep_scanning(self: Arc<Self>) {
        let mut rounds = Rounds::new(&self.engine);
        loop {
            self.place_agents().await;
            let paths = self.paths_with_agents();
            for path in &paths {
                if self.with_tracked(path, |tracked| tracked.scan_at.is_none_or(|at| at <= Instant::now())) {
                    self.scan(path, paths.len() as u32).await;
                }
            }
            let scan_times = paths.iter().map(|path| self.with_tracked(path, |tracked| tracked.scan_at));
            let next_scan = scan_times.min().flatten().unwrap_or_else(Instant::now);
            tokio::select! {
                () = sleep_until(next_scan), if !paths.is_empty() => {}
                () = self.wake.notified() => {}
                // An agent may have come, left or changed its folder.
                () = rounds.next(/* is_due_soon */ false) => {}
            }
        }
    }

    /// Returns the linked worktrees that have an agent on the floor, each once.
    pub(super) fn paths_with_agents(&self) -> Vec<PathBuf> {
        let mut paths = Vec::from_iter(lock(&self.places).values().filter_map(|(_, path)| path.clone()));
        paths.sort();
        paths.dedup();
        paths
    }

    /// Finds the worktree of each agent whose folder is new, and forgets the worktrees that nothing uses.
    pub(super) async fn place_agents(&self) {
        let folders: BTreeMap<_, _> = self.engine.query(|state, _| {
            state.on_floor().filter_map(|entry| Some((entry.id(), entry.folder()?.to_owned()))).collect()
        });
        lock(&self.places).retain(|agent, _| folders.contains_key(agent));
        for (agent, folder) in folders {
            if lock(&self.places).get(&agent).is_some_and(|(known, _)| *known == folder) {
                continue;
            }
            let found = blocking(move || Ok((stamp::linked_worktree(Path::new(&folder)), folder))).await;
            let Ok((path, folder)) = found else { continue };
            lock(&self.places).insert(agent, (folder, path));
        }
        let paths = self.paths_with_agents();
        lock(&self.tracked)
            .retain(|path, tracked| paths.contains(path) || Arc::strong_count(&tracked.locks) > 1);
        self.publish();
    }

    /// Looks at one of `count` worktrees, and plans the next look by how long this one took.
    async fn scan(&self, path: &Path, count: u32) {
        let began = Instant::now();
        // A turn that ends during the scan sets this back to `None`, and so gets a scan of its own.
        self.with_tracked(path, |tracked| tracked.scan_at = Some(began));
        let walk_time = self.read_changes(path, /* trusts_stamp */ true).await;
        let is_working = |entry: &AgentEntry| entry.agent.light.state() == State::Working;
        let has_worker = self.engine.query(|state, _| running_in(state, path).any(is_working));
        self.with_tracked(path, |tracked| {
            let pause = if has_worker { began.elapsed() * WORKING_SHARE } else { walk_time * IDLE_SHARE };
            let mut pause = (pause * count).max(SHORTEST_PAUSE);
            if has_worker {
                tracked.used_at = Some(began);
            } else if tracked.used_at.is_some_and(|at| at.elapsed() >= DORMANT_AFTER) {
                pause *= DORMANT_FACTOR;
            }
            tracked.scan_at = tracked.scan_at.and(Some(Instant::now() + pause));
        });
    }

    /// Asks git for a worktree's changes now, and shows them on the floor.
    pub(super) async fn refresh(&self, path: &Path) {
        let _tracked = self.locks(path);
        self.place_agents().await;
        self.read_changes(path, /* trusts_stamp */ false).await;
    }

    /// Brings a worktree's changes up to date, and returns how long it took to stamp its files.
    async fn read_changes(&self, path: &Path, trusts_stamp: bool) -> Duration {
        let locks = self.locks(path);
        let _turn = locks.reading.lock().await;
        let last = self.with_tracked(path, |tracked| tracked.stamp.clone()).filter(|_| trusts_stamp);
        let top = path.to_owned();
        let scanned = blocking(move || {
            let began = Instant::now();
            let files = stamp::of_files(&top);
            let walk_time = began.elapsed();
            let has_changed = last.is_none_or(|last| !last.is_current(files));
            Ok((walk_time, has_changed.then(|| stamp_and_read(&top, files))))
        });
        let Ok((walk_time, news)) = scanned.await else { return Duration::ZERO };
        if let Some((stamp, reading)) = news {
            let reading = reading.inspect_err(|error| tracing::info!("cannot read {path:?}: {error:#}")).ok();
            self.with_tracked(path, |tracked| {
                tracked.stamp = Some(stamp);
                tracked.reading = reading;
                tracked.used_at = Some(Instant::now());
            });
            self.publish();
        }
        walk_time
    }
}

/// Stamps a worktree and then asks git, so that a change in between is found by the next scan.
fn stamp_and_read(top: &Path, files: u64) -> (Stamp, Result<Reading>) {
    let opened = Worktree::open(top).and_then(|it| Ok(([it.branch()?, it.base()?], it)));
    let branches = opened.iter().flat_map(|(branches, _)| branches).flatten();
    let stamp = Stamp::new(top, files, branches.map(Path::new));
    let read = || -> Result<Reading> {
        let ([branch, _], worktree) = opened?;
        let muxhive_git::Changes { files, added, removed, ahead, behind, dirty, fingerprint } =
            worktree.changes()?;
        let changes = Changes { files, added, removed, ahead, behind, dirty };
        Ok(Reading { changes, fingerprint, head: worktree.head()?, branch: branch.map(name_text) })
    };
    (stamp, read())
}
