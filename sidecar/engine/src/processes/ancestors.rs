//! Who is on the other end of a connection, going by the processes that it descends from.

use std::io::{self, ErrorKind};
use std::path::Path;

use muxhive_core::profile::{LaunchMode, SHELL};
use muxhive_core::report::Job;
use muxhive_hooks::harness;
use muxhive_hooks::profiles::Profiles;
use muxhive_os::subprocess::REPOSITORY_COMMAND;
use muxhive_os::{self as os, Process, paths};
use muxhive_protocol::{MuxKind, Place, ProcessKey};
use muxhive_state::Origin;

use super::occupant;

/// A process, its parent, and so on up. It is empty if the process has already ended.
#[derive(Clone, Debug, Default)]
pub struct Ancestors(Vec<Process>);

impl Ancestors {
    /// Reads the ancestors, stopping at a harness's background service, whose workers do not belong to whoever started it.
    pub fn of(pid: Option<u32>) -> Self {
        Self(up_to_service(pid).map_while(Result::ok).collect())
    }

    /// Reads the ancestors as [`Self::of`] does, but fails if one cannot be read, since that one may be an agent.
    pub fn all_of(pid: Option<u32>) -> io::Result<Self> {
        up_to_service(pid).collect::<Result<_, _>>().map(Self)
    }

    /// Reads only the process and its parent, which is enough for most hooks.
    pub fn parent_of(pid: Option<u32>) -> Self {
        Self(pid.into_iter().flat_map(|pid| os::ancestry(pid).take(2)).collect())
    }

    /// Returns the processes' keys, the nearest first.
    pub fn keys(&self) -> Vec<ProcessKey> {
        self.0.iter().map(|process| process.key).collect()
    }

    /// Returns the session of a background service that the process belongs to, with that service's harness.
    pub fn job(&self) -> Option<(&'static str, Job)> {
        let job_of = |process: &Process| {
            harness::SERVICES.iter().find_map(|(id, service)| Some((*id, service.job(process.key)?)))
        };
        self.0.iter().find_map(job_of)
    }

    /// Works out which process ran a hook of this harness: an agent, a daemon, a headless CLI, another CLI or an unknown one.
    pub fn origin(&self, harness: &str, profiles: &Profiles) -> Origin {
        let cli_of = |process: &Process| profiles.recognise(process.key.pid).filter(|(id, _)| *id != SHELL);
        let Some((index, (nearest, mode))) =
            self.0.iter().enumerate().find_map(|(index, process)| Some((index, cli_of(process)?)))
        else {
            let is_leader = |process: &&Process| process.group == process.key.pid && process.has_keyboard();
            // No known CLI is among them, so the hook is put down to the leader of the terminal's foreground group.
            let leader = self.0.iter().skip(1).find(is_leader);
            let leader = leader.filter(|leader| !occupant::is_shell(leader.key.pid, profiles));
            return leader.map_or(Origin::Untraced, |leader| Origin::Unknown(leader.key));
        };
        match mode {
            // One harness can be made to run another's hooks, in a format that is not its own.
            _ if nearest != harness => Origin::OtherCli,
            LaunchMode::Headless => Origin::Headless,
            LaunchMode::Daemon => Origin::Daemon,
            // A launcher and the program that it starts are one agent, known by the launcher's process.
            LaunchMode::Interactive => {
                let same_cli = |parent: &&Process| {
                    parent.group == self.0[index].group
                        && cli_of(parent) == Some((nearest, LaunchMode::Interactive))
                };
                Origin::Agent(
                    self.0[index..].iter().take_while(same_cli).last().unwrap_or(&self.0[index]).key,
                )
            }
        }
    }

    /// Returns the harness of the nearest daemon among the ancestors.
    pub fn daemon_harness(&self, profiles: &Profiles) -> Option<String> {
        let mut clis = self.0.iter().filter_map(|process| profiles.recognise(process.key.pid));
        clis.find(|(_, mode)| *mode == LaunchMode::Daemon).map(|(harness, _)| harness.to_owned())
    }

    /// Whether any ancestor with this HOME is an agent CLI, on the floor or not, or a repository's command.
    pub fn has_harness(&self, profiles: &Profiles) -> bool {
        let is_harness = |pid| profiles.recognise(pid).is_some_and(|(harness, _)| harness != SHELL);
        let same_home = |pid| os::variable(pid, "HOME").is_none_or(|home| paths::home() == Path::new(&home));
        let is_command = |pid| os::variable(pid, REPOSITORY_COMMAND).is_some();
        let mut pids = self.0.iter().map(|process| process.key.pid);
        pids.any(|pid| (is_harness(pid) || is_command(pid)) && same_home(pid))
    }

    /// Picks the nearest of the multiplexers that the environment names. It names two if one runs inside the other.
    pub fn innermost_mux(&self, places: Vec<Place>) -> Option<Place> {
        let depth = |kind: MuxKind| self.0.iter().position(|process| process.name.starts_with(kind.word()));
        places.into_iter().min_by_key(|place| depth(place.mux).unwrap_or(usize::MAX))
    }
}

/// Returns the ancestors below any background service, and below any process that the system hides as another user's.
fn up_to_service(pid: Option<u32>) -> impl Iterator<Item = io::Result<Process>> {
    pid.into_iter().flat_map(os::try_ancestry).take_while(|found| match found {
        Ok(process) => !harness::services().any(|service| service.is_service(process.key)),
        Err(error) => error.kind() != ErrorKind::PermissionDenied,
    })
}
