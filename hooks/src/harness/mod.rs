//! Each harness's hooks: the interpreter of its data, and the code for whatever data cannot say.

pub(crate) mod built_in;
mod claude;
mod codex;
mod common;
mod data;
mod gemini;
mod invocation;
mod load;
pub(crate) mod merge;
pub(crate) mod opencode;
pub(crate) mod own_files;
pub(crate) mod registry;
mod usage_windows;

use std::path::{Path, PathBuf};

use muxhive_os as os;
use muxhive_protocol::{Call, Error, Hook, HookReply, Millis, ProcessKey, fail};
use serde_json::Value;

pub(crate) use data::WORD;
pub use data::{Data, Decision, Output};
pub use invocation::Invocation;
pub use muxhive_core::report::{Entry, Job, Record, Report, Status};
pub use registry::{Loaded, all, error, find, ids};

use crate::install::{Diagnostic, Install};
use crate::redirect::{Redirect, ToProxy};
use crate::tool;

/// Each background service, with the id of its harness. Listing them loads no harness's data.
pub const SERVICES: &[(&str, &dyn Service)] = &[("claude", &claude::BackgroundService)];

/// Returns the background service of each harness that has one.
pub fn services() -> impl Iterator<Item = &'static dyn Service> {
    SERVICES.iter().map(|(_, service)| *service)
}

/// Translates a payload into the trimmed hook that the shim would send. No gate is matched.
pub fn translate(id: &str, payload: &Value, at: Millis) -> Option<Hook> {
    let mut hook = find(id)?.translate(payload, at)?;
    crate::trim::to_fit(&mut hook);
    Some(hook)
}

/// Translates a tool call of an unknown CLI, as the first harness that has a tool of that name would.
pub fn translate_call(name: &str, input: &Value) -> Call {
    let our_name = built_in::TOOL_NAMES.iter().find(|(theirs, _)| *theirs == name);
    tool::call(our_name.map_or(name, |(_, ours)| ours), input, None)
}

/// Returns the config folder of a running agent of the harness `id`.
fn agent_folder(id: &str, agent: ProcessKey) -> PathBuf {
    find(id).map(|harness| harness.agent_folder(agent)).unwrap_or_default()
}

/// What is known of an answer that has been sent to a harness's daemon.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sent {
    /// The daemon has said that the request is closed.
    Confirmed,
    /// The daemon has not said in time that the request is closed. It may well have acted on the answer.
    Unconfirmed,
}

/// One agent CLI's hooks. Each method's default goes by the harness's data, which is all that most harnesses need.
pub trait Harness: Sync {
    /// Returns the harness's id and data.
    fn loaded(&self) -> &Loaded;

    /// Returns the harness's id, such as `claude`.
    fn id(&self) -> &'static str {
        self.loaded().id
    }

    /// Returns the harness's `[hooks]` table.
    fn data(&self) -> &Data {
        &self.loaded().data
    }

    /// Returns the harness's `[hooks.install]` table, if it has hooks to install.
    fn install(&self) -> Option<&Install> {
        self.loaded().install()
    }

    /// Returns the text of a plugin or a script in the harness's folder. The person's outranks the built-in one.
    fn file(&self, name: &str) -> Option<String> {
        let own = own_files::folder().join(self.id()).join(name);
        let built_in = || built_in::find(self.id())?.files.iter().find(|(file, _)| *file == name);
        let own_text = os::text::read(&own, os::text::CONFIG_LIMIT_MIB).ok();
        own_text.or_else(|| built_in().map(|(_, text)| (*text).to_owned()))
    }

    /// Translates a payload into an untrimmed hook, or returns `None` if it is to be ignored.
    fn translate(&self, payload: &Value, at: Millis) -> Option<Hook> {
        let mut hook = self.data().translate(self.id(), payload, at)?;
        self.complete(payload, &mut hook);
        Some(hook)
    }

    /// Adds to a hook what the harness's data cannot read from its payload.
    fn complete(&self, _payload: &Value, _hook: &mut Hook) {}

    /// Returns the output for a decision on the hook that `payload` was translated into.
    fn reply(&self, payload: &Value, hook: &Hook, decision: &HookReply) -> Output {
        self.data().reply(payload, hook, decision)
    }

    /// Answers the dialog of the call with the id `call` in `thread`, a session or a subagent, by the harness's
    /// daemon. `cwd` is the folder that the person knows the agent to work in. It may block a few seconds.
    fn answer(
        &self,
        _agent: ProcessKey,
        _cwd: Option<&str>,
        _thread: &str,
        _call: &str,
        _answer: &HookReply,
    ) -> Result<Sent, Error> {
        fail!(Refused, "it has no API for that")
    }

    /// Whether `Proceed { context }` on this hook reaches the model.
    fn takes_context(&self, hook: &Hook) -> bool {
        self.data().has_reply(Decision::Context, hook)
    }

    /// Whether `Halt` on this hook ends the turn.
    fn takes_halt(&self, hook: &Hook) -> bool {
        self.data().has_reply(Decision::Halt, hook)
    }

    /// Ends a turn of `thread`, a session or a subagent, by the harness's API. It may block a few seconds.
    /// The error's code is `Unavailable` if the harness did not reply.
    fn interrupt(&self, _agent: ProcessKey, _thread: &str, _turn: &str) -> Result<(), Error> {
        fail!(Refused, "it has no API for that")
    }

    /// Whether a daemon may be running that could go on with this agent's turn.
    fn daemon_may_run(&self, _agent: ProcessKey) -> bool {
        false
    }

    /// Whether this session's model has a terminal that it can type into with no hook, so that a pause must
    /// hold its requests. `hook_pid` is the pid of one of the session's hooks.
    fn has_open_terminal(&self, _hook_pid: u32, _session: &str) -> bool {
        false
    }

    /// Returns the processes of a session's shell commands, if the harness lets them outlast an interrupt.
    fn lasting_commands(&self, _agent: ProcessKey, _session: &str) -> Vec<ProcessKey> {
        Vec::new()
    }

    /// Returns the harness's config folder, in this process's environment.
    fn folder(&self) -> PathBuf {
        self.install().map(|install| install.folder(&Invocation::current())).unwrap_or_default()
    }

    /// Returns the harness's config folder, in a running agent's environment.
    fn agent_folder(&self, agent: ProcessKey) -> PathBuf {
        self.install().map(|install| install.folder(&Invocation::of(agent))).unwrap_or_default()
    }

    /// Returns the config folders whose hooks this invocation reads. `setup` writes to the first.
    fn folders(&self, invocation: &Invocation) -> Vec<PathBuf> {
        self.install().map(|install| install.folders(invocation)).unwrap_or_default()
    }

    /// Returns what turns this invocation's hooks off, beyond the switches that the data lists.
    fn hooks_off(&self, _invocation: &Invocation) -> Vec<Diagnostic> {
        Vec::new()
    }

    /// Returns the background service that the harness can move a session to, if it has one.
    fn service(&self) -> Option<&'static dyn Service> {
        None
    }

    /// Returns what keeps the hooks in a config folder from working, beyond what the data tells.
    fn diagnostics(&self, _folder: &Path) -> Vec<Diagnostic> {
        Vec::new()
    }

    /// Returns how one launch is pointed at the proxy, or `None` if the vendors' usual variables do that.
    fn redirect(&self, _arguments: &[String], _via: ToProxy) -> Option<Result<Redirect, Error>> {
        None
    }

    /// Whether this process runs the hooks of many agents, so that a hook's ancestors do not name its agent.
    fn is_daemon(&self, process: ProcessKey) -> bool {
        let argument = self.data().daemon_argument.as_ref();
        argument.is_some_and(|argument| os::arguments(process.pid).contains(argument))
    }

    /// Returns the status that the agent publishes outside hooks. It is cheap enough for every poll.
    fn report(&self, _agent: ProcessKey) -> Option<Report> {
        None
    }

    /// Returns a few transcripts that the agent may be writing, newest first, for when no hook names one.
    fn transcripts(&self, _agent: ProcessKey) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Returns a few transcripts of a session's subagents, newest first, if no hook gives their usage.
    fn subagent_transcripts(&self, _transcript: &Path) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Parses one line of a transcript into the events that it records.
    fn entries(&self, line: &str) -> Vec<Entry> {
        self.data().entries(line)
    }
}

/// A harness's background service, which runs each session in a worker process that any terminal can view.
pub trait Service: Sync {
    /// Whether this process is the service itself. It descends from whichever agent needed it first.
    fn is_service(&self, process: ProcessKey) -> bool;

    /// Whether this process runs a session for the service.
    fn is_worker(&self, process: ProcessKey) -> bool;

    /// Returns the session that this process runs for the service, and where the session came from.
    fn job(&self, process: ProcessKey) -> Option<Job>;

    /// Whether this process runs no session of its own, and only shows those of the service.
    fn is_viewer(&self, process: ProcessKey) -> bool;

    /// Returns the worker whose session a viewer shows under this terminal title, unless that is in doubt.
    /// `last` is the previous result for the same viewer.
    fn shown_worker(&self, viewer: ProcessKey, title: &str, last: Option<ProcessKey>) -> Option<ProcessKey>;
}
