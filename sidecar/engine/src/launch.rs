//! Starting an agent in a window or tab of its own, for `spawn` and `restore`.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use muxhive_mux::NewWindow;
use muxhive_os::{self as os, shell::quoted};
use muxhive_protocol::{AgentId, MuxKind, fail, require};
use muxhive_state::{AgentEntry, FloorState};
use tokio::sync::MutexGuard;
use tokio::time::{Instant, sleep};

use crate::caller::Caller;
use crate::engine::Engine;
use crate::multiplexers::Multiplexer;
use crate::poll;
use crate::processes::occupant::{self, Occupant};
use crate::setup_command::SetupCommand;

/// How long the person's shell has to get as far as the agent's command.
const START_TIMEOUT: Duration = Duration::from_secs(30);

/// How long each poll for the new agent is waited for.
const POLL_TIMEOUT: Duration = Duration::from_secs(2);

/// The shells that can read the line that `wrap_in_shell` writes.
const KNOWN_SHELLS: [&str; 5] = ["bash", "zsh", "fish", "ksh", "dash"];

/// An agent to start.
#[derive(Default)]
pub struct Launch {
    /// The title of the agent's window or tab.
    pub title: String,
    /// The folder that the agent starts in.
    pub cwd: String,
    /// The agent's own program and arguments.
    pub command: Vec<String>,
    /// The words before the command, such as `env` or the wrapper.
    pub prefix: Vec<String>,
    /// The harness to read the agent as, if its program is not recognised.
    pub adopt_as: Option<String>,
    /// A pane that the agent replaces, instead of opening a new window.
    pub instead_of: Option<String>,
    /// The names and values of environment variables for the agent and its setup.
    pub variables: Vec<(&'static str, String)>,
    /// A shell command that has to succeed in the pane before the agent starts.
    pub setup: Option<String>,
}

/// Starts agents in a caller's multiplexer.
pub struct Launcher<'a> {
    pub(crate) engine: &'a Engine,
    pub(crate) mux: Arc<Multiplexer>,
    /// The caller's pane, whose session the new windows go into.
    pub(crate) near: Option<String>,
    /// While this is held, no other launcher can be acquired, so that no name is given twice.
    exclusive: Option<MutexGuard<'a, ()>>,
}

impl<'a> Launcher<'a> {
    /// Finds the caller's multiplexer, or the only one that is watched, and waits until no other launcher exists.
    pub async fn acquire(caller: &'a Caller) -> Result<Self> {
        let engine = &*caller.engine;
        let (mux, near) = match (caller.agent(), &engine.muxes.all()[..]) {
            (Some(id), _) => (engine.mux_of(id)?, Some(engine.identity(id)?.pane)),
            (None, [only]) if caller.place.is_none() => (only.clone(), None),
            (None, all) if caller.is_bridged => {
                let Some(mux) = all.iter().min_by_key(|mux| !engine.muxes.is_up(mux.server)) else {
                    fail!(
                        Unavailable,
                        "no tmux or zellij is watched there; start one, and run `muxhive up` in it"
                    )
                };
                (mux.clone(), None)
            }
            (None, _) => (caller.own_mux().await?, caller.pane()),
        };
        Ok(Self { engine, mux, near, exclusive: Some(engine.launching.lock().await) })
    }

    /// Lets other launchers go on, once the caller has reserved its agent's name in another way.
    pub fn let_others_start(&mut self) {
        drop(self.exclusive.take());
    }

    /// Starts an agent, and returns once it is on the floor.
    pub async fn launch(&self, launch: Launch) -> Result<AgentId> {
        let Self { engine, mux, .. } = self;
        let Launch { title, cwd, command, prefix, adopt_as, instead_of, variables, setup } = launch;
        require!(Path::new(&cwd).is_dir(), Invalid, "{cwd} is not a folder; make it first");
        let setup = setup.map(|command| SetupCommand::new(command, &title));
        let steps = setup.iter().map(SetupCommand::words).chain([[prefix, command.clone()].concat()]);
        let line = self.wrap_in_shell(&variables, &steps.collect::<Vec<_>>());
        let window = NewWindow { title, cwd, command: line, near: self.near.clone(), instead_of };
        let pane_id = mux.call(move |adapter| adapter.open(&window)).await?;
        if let Some(setup) = setup {
            setup.wait(mux, &pane_id).await?;
        }
        let began = Instant::now();
        while began.elapsed() < START_TIMEOUT {
            mux.poll(POLL_TIMEOUT).await;
            let is_started = |entry: &&AgentEntry| entry.is_recognised() && !entry.has_ended();
            let started =
                |state: &FloorState, _| Some(state.in_pane(mux.server, &pane_id).find(is_started)?.id());
            if let Some(id) = engine.query(started) {
                return Ok(id);
            }
            let pane = mux.pane(&pane_id).unwrap_or_default();
            // The job is the shell's foreground process, once that is the agent's command.
            let job = pane.pid.and_then(occupant::foreground).filter(|job| is_running(job.key.pid, &command));
            if let Some((job, harness)) = job.zip(adopt_as.as_ref()) {
                return engine.command(|change| {
                    let occupant = Occupant::new(harness, job.key);
                    // `true` says that the process has only just started.
                    let id = poll::watch_process(change, mux, &pane, occupant, true)?;
                    change.agent(id)?.adopt(os::arguments(job.key.pid));
                    change.put_on_floor(id)?;
                    Ok(id)
                });
            }
            // The command has ended if the shell has replaced itself with a shell that has no arguments.
            if pane.pid.is_some_and(|pid| os::arguments(pid).len() == 1) && began.elapsed() > POLL_TIMEOUT {
                break;
            }
            sleep(Duration::from_millis(50)).await;
        }
        let command = command.join(" ");
        fail!(Failed, "`{command}` did not start, or ended at once; `muxhive pane read {pane_id}` shows why")
    }

    /// Wraps commands in the person's shell, which has their PATH, keys and aliases, and stays when the agent ends.
    /// Each command runs only if the one before it has succeeded.
    fn wrap_in_shell(&self, variables: &[(&str, String)], commands: &[Vec<String>]) -> Vec<String> {
        let user_shell = os::variable(self.mux.server.pid, "SHELL").unwrap_or("/bin/sh".into());
        let is_known = KNOWN_SHELLS.iter().any(|name| Path::new(&user_shell).ends_with(name));
        let quote = |words: &Vec<String>| Vec::from_iter(words.iter().map(|word| quoted(word))).join(" ");
        let commands = Vec::from_iter(commands.iter().map(quote)).join(" && ");
        let exports: String =
            variables.iter().map(|(name, value)| format!("export {name}={}; ", quoted(value))).collect();
        // The shell's start-up files, or the multiplexer, may export the secret variables.
        let unset = if Path::new(&user_shell).ends_with("fish") { "set -e" } else { "unset" };
        let secrets = self.engine.system.secret_variables();
        let unset_all: String = secrets.iter().map(|name| format!("{unset} {name}; ")).collect();
        let line = format!("{unset_all}{exports}{commands}; exec {}", quoted(&user_shell));
        let shell = if is_known { user_shell } else { "/bin/sh".into() };
        let login = (self.mux.kind == MuxKind::Tmux).then(|| "-l".to_owned());
        [shell].into_iter().chain(login).chain(["-i".into(), "-c".into(), line]).collect()
    }
}

/// Whether a process runs this command, directly or as a script that is its interpreter's argument.
fn is_running(pid: u32, command: &[String]) -> bool {
    let Some((program, rest)) = command.split_first() else { return false };
    let arguments = os::arguments(pid);
    let program_word = arguments.strip_suffix(rest).and_then(<[String]>::last);
    program_word.is_some_and(|word| Path::new(word).file_name() == Path::new(program).file_name())
}
