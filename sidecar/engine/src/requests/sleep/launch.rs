//! Works out how a running agent would be resumed, and refuses if it would not come back as it is.

use std::ffi::OsString;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use muxhive_core::profile::{Ability, Profile};
use muxhive_core::stored::{Identity, LaunchSpec};
use muxhive_hooks::harness;
use muxhive_os as os;
use muxhive_protocol::{error, fail, require};
use muxhive_pty::{Resume, SleeperFile};
use muxhive_state::{AgentEntry, Purpose};

/// What the state knows of an agent that is to be resumed. It is a copy, so that the reads need no lock.
#[derive(Clone)]
pub struct Subject {
    pub identity: Identity,
    pub launch: LaunchSpec,
    pub profile: Arc<Profile>,
    /// The start of the session's id, if the pane's title shows that.
    title_session: Option<String>,
    /// Whether the screen shows a conversation with no prompt yet.
    is_new_conversation: bool,
    /// The permission mode that the screen shows, if the profile knows its modes.
    mode: Option<String>,
    /// The agent's last answer, or its error.
    last_words: Option<String>,
}

/// How a running agent was started, going by its processes.
pub struct Start {
    /// The path by which its program is run again. An upgrade changes what is there.
    pub program: PathBuf,
    arguments: Vec<String>,
    environment: Vec<(OsString, OsString)>,
    cwd: String,
}

impl Subject {
    /// Copies what is needed of an agent, and fails if its process is not one that muxhive can start.
    pub fn of(entry: &AgentEntry) -> Result<Self> {
        let (name, profile) = (&entry.identity.name, entry.agent.profile.clone());
        require!(
            entry.is_recognised(),
            Refused,
            "{name} is not a known agent CLI, so it could not be resumed"
        );
        let can_resume = profile.can(Ability::Restore) && !profile.start.resume.is_empty();
        require!(can_resume, Refused, "{name} could not be resumed, as its harness lacks `restore`");
        let light = &entry.agent.light;
        Ok(Self {
            identity: entry.identity.clone(),
            launch: entry.launch.clone(),
            profile,
            title_session: entry.title_session().map(str::to_owned),
            is_new_conversation: entry.reading().is_some_and(|reading| reading.is_new_conversation),
            mode: entry.reading().and_then(|reading| entry.agent.profile.start.modes.shown_in(&reading.text)),
            last_words: match light.failure_cause() {
                Some(_) => Some(light.evidence(light.since()).detail),
                None => entry.agent.turns.answer(light).map(str::to_owned),
            },
        })
    }

    /// Returns the session that is to be resumed. A restart of an agent that has no conversation yet needs none.
    pub fn session(&self, purpose: Purpose) -> Result<Option<&str>> {
        let Identity { name, session, transcript, .. } = &self.identity;
        let is_shown = |id: &&str| self.title_session.as_ref().is_none_or(|start| id.starts_with(start));
        let session = session.as_deref().filter(|id| !id.starts_with('-')).filter(is_shown);
        if session.is_none() || !self.launch.has_turns {
            let is_empty =
                self.is_new_conversation || session.is_some() && self.profile.can(Ability::ReportStart);
            let fix = if self.identity.hooked {
                "give it a prompt first"
            } else {
                "give it a prompt first, with its hooks installed"
            };
            require!(
                is_empty && purpose == Purpose::Restart,
                Refused,
                "{name} has no conversation that could be resumed; {fix}"
            );
            return Ok(None);
        }
        if let Some(lost) = transcript.as_ref().filter(|path| !path.exists()) {
            fail!(Refused, "{name} could not be resumed, as its conversation is not in {}", lost.display());
        }
        Ok(session)
    }

    /// Reads how the agent was started. It blocks.
    pub fn start(&self) -> Result<Start> {
        let Identity { name, process, cwd, .. } = &self.identity;
        // The wrapper has the person's own command and environment, without what it adds for one launch.
        let wrapper = muxhive_pty::wrapper_of(process.pid);
        let environment = os::environment(wrapper.map_or(process.pid, |wrapper| wrapper.key.pid));
        require!(
            !environment.is_empty(),
            Refused,
            "{name} could not be resumed, as its environment is hidden"
        );
        let (command, executable) = match muxhive_pty::invocation(process.pid) {
            Some(invocation) => (invocation.command, None),
            None => (os::arguments(process.pid), os::executable(process.pid)),
        };
        let index =
            self.profile.process.program_index(&command, executable.as_deref().and_then(Path::to_str));
        let Some(index) = index else {
            fail!(
                Refused,
                "{name} could not be resumed, as another program has started it; start it directly"
            )
        };
        let cwd = cwd.clone().filter(|cwd| Path::new(cwd).is_dir());
        let cwd = cwd.ok_or_else(|| error!(Refused, "{name} could not be resumed, as its folder is gone"))?;
        let path = environment.iter().find(|(name, _)| name == "PATH").map(|(_, path)| path.clone());
        let (used, usual) = (&command[index], self.profile.start.command.first().unwrap_or(&command[index]));
        // A program under another name may be one version's own file, which an upgrade leaves behind.
        let is_usual = Path::new(used).file_name() == Path::new(usual).file_name();
        let names = if is_usual { [used, usual] } else { [usual, used] };
        let program = names.into_iter().find_map(|name| find_program(name, path.as_ref(), &cwd));
        let program =
            program.ok_or_else(|| error!(Refused, "{name} could not be resumed, as {used} is gone"))?;
        Ok(Start { program, arguments: command[index + 1..].to_vec(), environment, cwd })
    }

    /// Returns what a sleeper needs to resume the agent, in `session` or else in a new conversation. It blocks.
    pub fn sleeper_file(&self, session: Option<&str>) -> Result<SleeperFile> {
        let Identity { name, harness, process, .. } = &self.identity;
        if harness::services().any(|service| service.is_worker(*process)) {
            fail!(Refused, "{name} runs in its CLI's background service, which starts and ends it");
        }
        let Start { program, arguments, environment, cwd } = self.start()?;
        let rules = &self.profile.start;
        if let Some(option) = rules.lost_option(&arguments) {
            let fix = format!("add it to start.flags or start.options in harnesses/{harness}.toml");
            fail!(Refused, "{name} would be resumed without its {option}; {fix}");
        }
        let mut command = Vec::new();
        if self.launch.wrapped {
            command.extend([os::binary()?.to_string_lossy().into_owned(), "run".into()]);
            command.extend(self.launch.proxied.then(|| "--proxy".to_owned()));
            command.push("--".into());
        }
        command.push(program.to_string_lossy().into_owned());
        command.extend(rules.command.iter().skip(1).cloned());
        if let Some(session) = session {
            command.extend(rules.resume.iter().cloned().chain([session.to_owned()]));
        }
        // A CLI may have overwritten its command line since it was first read.
        let kept = rules.kept_arguments(&arguments);
        let kept = if kept.is_empty() { self.launch.arguments.clone() } else { kept };
        let Some(kept) = rules.modes.set(kept, self.mode.as_deref()) else {
            fail!(Unavailable, "the screen of {name} does not show its permission mode; try again")
        };
        command.extend(kept);
        let resume = Resume {
            name: self.profile.name.clone(),
            command,
            cwd,
            earlier: *process,
            has_session: session.is_some(),
            last_words: self.last_words.clone(),
        };
        Ok(SleeperFile { resume, environment })
    }
}

/// Finds a program as a shell in `cwd` would, without following links.
fn find_program(name: &str, path: Option<&OsString>, cwd: &str) -> Option<PathBuf> {
    let folders: Vec<PathBuf> = match name.contains('/') {
        true => vec![PathBuf::new()],
        false => std::env::split_paths(path?).collect(),
    };
    let can_run =
        |file: &PathBuf| file.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0);
    folders.into_iter().map(|folder| Path::new(cwd).join(folder).join(name)).find(can_run)
}
