//! What runs in a pane.

use std::collections::{BTreeMap, VecDeque};

use muxhive_core::light::Claim;
use muxhive_core::profile::Run;
use muxhive_core::screen::Shows;
use muxhive_hooks::os::{self, Process};
use muxhive_protocol::{Activity, Millis, ProcessKey, Source};

use crate::profiles::{GENERIC, Profiles, SHELL};
use crate::wrapper;

/// How many processes of one job are examined. Wrappers around an agent are few.
const MAX_EXAMINED: usize = 16;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Occupant {
    pub harness: String,
    pub process: ProcessKey,
    pub cwd: Option<String>,
}

impl Occupant {
    pub fn new(harness: &str, process: ProcessKey) -> Self {
        Self { harness: harness.to_owned(), process, cwd: cwd(process) }
    }
}

pub fn cwd(process: ProcessKey) -> Option<String> {
    os::cwd(process.pid).map(|path| path.to_string_lossy().into_owned())
}

/// The first process of the job that has the pane's keyboard.
pub fn foreground(pane_pid: u32) -> Option<Process> {
    let root = os::process(pane_pid)?;
    let group = root.foreground?;
    // The first process of a pipeline may have ended.
    let member = || os::children(pane_pid).into_iter().filter_map(os::process).find(|it| it.group == group);
    os::process(group).or_else(member).map(unwrapped)
}

/// For `muxhive run`, the job that has the keyboard inside it.
fn unwrapped(process: Process) -> Process {
    wrapper::leader_of(&process).and_then(foreground).unwrap_or(process)
}

/// The topmost harness in the job that has the keyboard. `vouched` names processes whose hooks say what they are.
pub fn agent(pane_pid: u32, profiles: &Profiles, vouched: &BTreeMap<ProcessKey, String>) -> Option<Occupant> {
    let mut job = VecDeque::from([foreground(pane_pid)?]);
    for _ in 0..MAX_EXAMINED {
        let process = job.pop_front()?;
        match (vouched.get(&process.key), profiles.recognise(process.key.pid)) {
            (Some(harness), _) => return Some(Occupant::new(harness, process.key)),
            (_, Some((SHELL, _)) | None) => {}
            (_, Some((harness, Run::Interactive))) => return Some(Occupant::new(harness, process.key)),
            (_, Some(_)) => continue,
        }
        let children = os::children(process.key.pid).into_iter().filter_map(os::process);
        job.extend(children.filter(|child| child.group == process.group).map(unwrapped));
    }
    None
}

/// An unknown CLI that the person has asked to have watched, by starting it with `run --proxy`.
pub fn proxied(pane_pid: u32, profiles: &Profiles) -> Option<Occupant> {
    let job =
        foreground(pane_pid).filter(|job| wrapper::is_proxied(job) && !is_shell(job.key.pid, profiles))?;
    Some(Occupant::new(GENERIC, job.key))
}

/// What runs in a pane that holds no known agent: a shell, or a program that reads keys.
pub fn other(pane_pid: u32, profiles: &Profiles) -> Option<Occupant> {
    let (root, job) = (os::process(pane_pid)?, foreground(pane_pid)?);
    let at_prompt = is_prompt(&job, profiles);
    Some(if is_shell(pane_pid, profiles) && (at_prompt || !os::reads_keys(job.key.pid)) {
        Occupant::new(SHELL, root.key)
    } else {
        Occupant::new(if is_shell(job.key.pid, profiles) { SHELL } else { GENERIC }, job.key)
    })
}

pub fn is_shell(pid: u32, profiles: &Profiles) -> bool {
    profiles.recognise(pid) == Some((SHELL, Run::Interactive))
}

/// A command of muxhive's own, typed at the prompt, is no work of the shell's.
fn is_prompt(job: &Process, profiles: &Profiles) -> bool {
    is_shell(job.key.pid, profiles) || job.name == "muxhive"
}

/// What a shell is doing. A program that reads keys may be working or waiting, and so gives no claim.
pub fn shell_claim(pane_pid: u32, profiles: &Profiles, now: Millis) -> Option<Claim> {
    let job = foreground(pane_pid)?;
    if is_prompt(&job, profiles) {
        return Some(Claim::new(Source::Process, Shows::Rest, "the shell has the keyboard", now));
    }
    let running =
        Claim::new(Source::Process, Shows::Working(Activity::Tool), format!("runs {}", job.name), now);
    (!os::reads_keys(job.key.pid)).then_some(running)
}
