//! The feature's handle, and how its requests find their worktree and its commands.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::Result;
use muxhive_engine::{Caller, Engine, blocking};
use muxhive_git::{Repository, Worktree};
use muxhive_os::{self as os, lock};
use muxhive_protocol::{AgentId, ErrorCode, RepositoryCommands, error, require};
use muxhive_state::{AgentEntry, FloorState};
use serde::Deserialize;
use tokio::sync::{Mutex as AsyncMutex, Notify, watch};

use super::commands::{self, Ending, Run};
use super::ports;
use super::tracked::{Locks, Tracked};

/// The config's `[worktrees]` table.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Whether `gh` is asked for the pull request of each agent's branch.
    pub pull_requests: bool,
}

/// The worktrees feature. No mutex of its own is held while the engine is called.
pub struct Worktrees {
    pub(super) engine: Arc<Engine>,
    pub(super) settings: watch::Sender<Settings>,
    /// The worktrees that are in use, by their top folders.
    pub(super) tracked: Mutex<BTreeMap<PathBuf, Tracked>>,
    /// Each agent's folder, with the linked worktree that this is in.
    pub(super) places: Mutex<BTreeMap<AgentId, (String, Option<PathBuf>)>>,
    /// The lock by which each repository's merges take turns, checks included.
    pub(super) merging: Mutex<BTreeMap<PathBuf, Arc<AsyncMutex<()>>>>,
    /// Wakes the task that looks for changes.
    pub(super) wake: Notify,
}

/// The checkout that a TARGET means.
pub(super) struct Subject {
    /// The name of the agent, or of the worktree if the TARGET is no agent.
    pub name: String,
    pub agent: Option<AgentId>,
    pub worktree: Worktree,
}

impl Worktrees {
    /// Makes the feature, which runs no git until it has been started.
    pub fn new(engine: &Arc<Engine>) -> Arc<Self> {
        Arc::new(Self {
            engine: engine.clone(),
            settings: Default::default(),
            tracked: Default::default(),
            places: Default::default(),
            merging: Default::default(),
            wake: Notify::new(),
        })
    }

    /// Puts the config's `[worktrees]` in force.
    pub fn configure(&self, settings: Settings) {
        self.settings.send_if_modified(|old| std::mem::replace(old, settings) != settings);
    }

    /// Reads or changes what is known of a worktree.
    pub(super) fn with_tracked<T>(&self, path: &Path, edit: impl FnOnce(&mut Tracked) -> T) -> T {
        edit(lock(&self.tracked).entry(path.to_owned()).or_default())
    }

    /// Returns a worktree's locks. It stays tracked for as long as they are kept.
    pub(super) fn locks(&self, path: &Path) -> Arc<Locks> {
        self.with_tracked(path, |tracked| tracked.locks.clone())
    }

    /// Shows each agent's worktree on the floor as it is now known.
    pub(super) fn publish(&self) {
        let places = lock(&self.places).clone();
        for (id, (_, path)) in places {
            let status =
                path.and_then(|path| Some(lock(&self.tracked).get(&path)?.status())).unwrap_or_default();
            if self.engine.read_agent(id, |entry| entry.worktree != status).unwrap_or(false) {
                _ = self.engine.change_agent(id, |agent| agent.set_worktree_status(status));
            }
        }
    }

    /// Returns the checkout that an agent works in. A TARGET that is no agent may name a worktree.
    pub(super) async fn subject(&self, caller: &Caller, target: &str) -> Result<Subject> {
        match caller.target(target).await {
            Ok(agent) => self.subject_of(agent).await,
            Err(error) => {
                let worktree = self.find(target, caller.folder()).await?.ok_or(error)?;
                Ok(Subject { name: worktree.name.clone(), agent: None, worktree })
            }
        }
    }

    /// Returns the checkout that this agent works in.
    pub(super) async fn subject_of(&self, agent: AgentId) -> Result<Subject> {
        let read = |entry: &AgentEntry| (entry.identity.name.clone(), entry.folder().map(PathBuf::from));
        let (name, folder) = self.engine.read_agent(agent, read)?;
        let folder =
            folder.ok_or_else(|| error!(Refused, "the folder of {name} is not known; name an agent"))?;
        let worktree = blocking(move || Ok(Worktree::open(folder)?)).await?;
        Ok(Subject { name, agent: Some(agent), worktree })
    }

    /// Returns the paths of the worktrees that have ports or an agent, in any repository.
    pub(super) async fn known_paths(&self) -> Result<BTreeSet<PathBuf>> {
        let with_ports = self.engine.store().read(ports::all).await?.into_keys().map(PathBuf::from);
        Ok(with_ports.chain(lock(&self.places).values().filter_map(|(_, path)| path.clone())).collect())
    }

    /// Finds a worktree by its path or name in the repository at `cwd`, or else among those that muxhive knows.
    pub(super) async fn find(&self, name: &str, cwd: Option<PathBuf>) -> Result<Option<Worktree>> {
        let wanted = name.to_owned();
        let here = blocking(move || {
            let itself = Some(PathBuf::from(&wanted)).filter(|path| path.is_absolute() && path.is_dir());
            let Some(cwd) = itself.or(cwd) else { return Ok(None) };
            let Ok(repository) = Repository::discover(&cwd) else { return Ok(None) };
            match repository.find(if wanted.contains('/') { cwd.join(wanted) } else { wanted.into() }) {
                Err(error) if error.code == ErrorCode::NotFound => Ok(None),
                found => Ok(Some(found?)),
            }
        });
        match here.await? {
            None => self.find_known(name).await,
            found => Ok(found),
        }
    }

    /// Finds a known worktree by its name or its path.
    async fn find_known(&self, name: &str) -> Result<Option<Worktree>> {
        let mut paths = self.known_paths().await?;
        let name = name.to_owned();
        blocking(move || {
            paths.retain(|path| {
                (path == Path::new(&name) || path.file_name() == Some(name.as_ref())) && path.exists()
            });
            require!(paths.len() < 2, Invalid, "{name} could be any of {paths:?}; give its path");
            Ok(paths.first().map(Worktree::open).transpose()?)
        })
        .await
    }

    /// Reads the `.muxhive.toml` that applies to a checkout. The person's own copy comes before an agent's.
    pub(super) async fn commands(&self, worktree: &Worktree) -> Result<Option<RepositoryCommands>> {
        let Worktree { repository, path, .. } = worktree;
        let checkouts = Vec::from_iter(
            [repository.main.clone(), worktree.source(), Some(path.clone())].into_iter().flatten(),
        );
        let Some(found) = blocking(move || commands::read(&checkouts)).await? else { return Ok(None) };
        let key = path_text(&repository.common_dir)?;
        let digest = found.digest.clone();
        let allowed = self.engine.store().read(move |db| commands::is_allowed(db, &key, &digest)).await?;
        Ok(Some(RepositoryCommands { allowed, ..found }))
    }

    /// Returns the first of a worktree's ports, and gives it ten if it has none.
    pub(super) async fn port(&self, worktree: &Path) -> Result<u16> {
        let path = path_text(worktree)?;
        self.engine.store().call(move |db| ports::reserve(db, &path)).await
    }

    /// Returns the PATH of an agent that runs in a worktree.
    pub(super) fn search_path(&self, worktree: &Path) -> Option<String> {
        let process =
            self.engine.query(|state, _| Some(running_in(state, worktree).next()?.identity.process));
        os::variable(process?.pid, "PATH")
    }

    /// Runs one of the repository's commands in a worktree. If no agent worked meanwhile, the ignored files that have
    /// appeared count as the command's output, which does not keep the worktree from being removed.
    pub(super) async fn run_command(
        &self,
        worktree: &Worktree,
        key: &'static str,
        command: &str,
    ) -> Result<Ending> {
        let path = &worktree.path;
        let run = Run {
            key,
            command: command.to_owned(),
            folder: path.clone(),
            port: self.port(path).await?,
            search_path: self.search_path(path),
        };
        if worktree.is_main {
            return blocking(move || Ok(run.wait())).await;
        }
        let turns_if_quiet = || {
            let is_quiet = |entry: &AgentEntry| !may_be_working(entry) && entry.background() == 0;
            let all_quiet = self.engine.query(|state, _| running_in(state, path).all(is_quiet));
            all_quiet.then(|| self.with_tracked(path, |tracked| tracked.turns))
        };
        let turns = turns_if_quiet();
        let before = git(worktree, Worktree::ignored_files).await;
        let ending = blocking(move || Ok(run.wait())).await?;
        if let Ok(before) = before
            && turns.is_some()
            && turns == turns_if_quiet()
        {
            let marked = git(worktree, move |it| it.mark_generated(&before)).await;
            marked.unwrap_or_else(|error| tracing::info!("cannot record what {key} made: {error:#}"));
        }
        Ok(ending)
    }
}

/// Runs git for a worktree, on a thread that may block.
pub(super) async fn git<T: Send + 'static>(
    worktree: &Worktree,
    work: impl FnOnce(&Worktree) -> muxhive_git::Result<T> + Send + 'static,
) -> Result<T> {
    let worktree = worktree.clone();
    blocking(move || Ok(work(&worktree)?)).await
}

/// Returns a path as the store and the socket take it.
pub(super) fn path_text(path: &Path) -> Result<String> {
    let text =
        path.to_str().ok_or_else(|| error!(Invalid, "the path {path:?} is not UTF-8; rename the folder"))?;
    Ok(text.to_owned())
}

/// Returns a branch's or a file's name as text. One that is not UTF-8 is quoted and escaped.
pub(super) fn name_text(name: impl AsRef<std::ffi::OsStr>) -> String {
    name.as_ref().to_str().map_or_else(|| muxhive_git::quote(&name), str::to_owned)
}

/// Whether an agent works in a worktree, or in a folder below its top.
pub(super) fn is_inside(entry: &AgentEntry, worktree: &Path) -> bool {
    entry.folder().is_some_and(|folder| Path::new(folder).starts_with(worktree))
}

/// Returns the agents that run in a worktree.
pub(super) fn running_in<'a>(
    state: &'a FloorState,
    worktree: &'a Path,
) -> impl Iterator<Item = &'a AgentEntry> {
    state.running().filter(move |entry| is_inside(entry, worktree))
}

/// Whether an agent is not known to be at rest, or is about to begin a turn.
pub(super) fn may_be_working(entry: &AgentEntry) -> bool {
    entry.is_in_turn() || entry.agent.queue.sending().is_some() || entry.agent.light.subagents() > 0
}
