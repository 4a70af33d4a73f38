//! The process that waits in a sleeping agent's pane, and becomes its CLI again at a key or a signal.
//!
//! It needs no sidecar. It runs with the agent's environment, so that whatever muxhive reads from an agent's process,
//! such as its PATH or its config folder, can still be read, and so that no secret stays on disk.

use std::convert::Infallible;
use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode, exit};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use muxhive_os::{self as os, ending};
use muxhive_protocol::ProcessKey;
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::Signal;
use nix::sys::termios::{LocalFlags, SetArg, SpecialCharacterIndices, tcgetattr, tcsetattr};
use serde::{Deserialize, Serialize};

/// The first argument of the process that waits in a sleeping agent's pane.
pub const SLEEPER: &str = "--asleep";

/// The environment variable that holds the sleeper's [`Resume`], as JSON.
const RESUME_VARIABLE: &str = "MUXHIVE_RESUME";

/// The environment variables that name a pane, and so must be those of the sleeper's pane.
const PANE_VARIABLES: [&str; 2] = ["TMUX_PANE", "ZELLIJ_PANE_ID"];

/// How long after a single key, or the Enter that ends a line, the CLI starts.
const QUIET_MS: u16 = 800;

/// How long the CLI waits for a line that a person has begun. Its rest would be a prompt with no beginning.
const LINE_MS: u16 = 15_000;

/// How long the CLI's earlier process gets to exit, before the conversation is opened a second time.
const EXIT_TIMEOUT: Duration = Duration::from_secs(15);

/// How often the CLI's earlier process is checked, while it exits.
const EXIT_CHECK_MS: u16 = 50;

/// How many bytes of keys are read at a time. The standard input does not buffer a read of this size.
const READ_BYTES: usize = 16 << 10;

const CLEAR_SCREEN: &str = "\x1b[H\x1b[2J";

/// How a sleeping agent is started again.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Resume {
    /// The CLI's name, as it is shown to the person.
    pub name: String,
    /// The program and its arguments.
    pub command: Vec<String>,
    /// The folder that the command starts in.
    pub cwd: String,
    /// The CLI's earlier process.
    pub earlier: ProcessKey,
    /// Whether the command resumes the agent's conversation, and does not start a new one.
    pub has_session: bool,
    /// The agent's last answer or error, which the pane goes on showing.
    pub last_words: Option<String>,
}

/// The contents of the file that a sleeper is started with, and deletes.
#[derive(Serialize, Deserialize)]
pub struct SleeperFile {
    /// How the agent is started again.
    pub resume: Resume,
    /// The environment that the agent was started with.
    pub environment: Vec<(OsString, OsString)>,
}

/// What has ended the sleeper's wait.
#[derive(Clone, Copy)]
enum Cause {
    /// Keys have come. `is_text` says that they were several, and `ends_line` that the last was Enter.
    Keys {
        is_text: bool,
        ends_line: bool,
    },
    /// The sidecar has sent the signal to wake.
    Wake,
    Timeout,
    /// The sleeper has been asked to exit, or its pane has closed.
    End,
}

/// Runs this process as a sleeper, with the path of its file as the argument. Returns only on an error.
pub fn sleep() -> ExitCode {
    let Err(error) = match std::env::args_os().nth(2) {
        Some(file) => take_environment(file.as_ref()),
        None => wait_and_resume(),
    };
    eprintln!("muxhive: cannot wake this agent: {error:#}; `muxhive restore NAME` starts it");
    ExitCode::FAILURE
}

/// Returns the sleeper that the process of a pane has started, with what it is to resume.
pub fn sleeper_under(pane_pid: u32) -> Option<(ProcessKey, Resume)> {
    let is_sleeper = |pid: &u32| os::arguments(*pid).get(1).is_some_and(|first| first == SLEEPER);
    let pid = os::children(pane_pid).into_iter().find(is_sleeper)?;
    Some((os::process(pid)?.key, serde_json::from_str(&os::variable(pid, RESUME_VARIABLE)?).ok()?))
}

/// Deletes the sleeper's file, and runs this program again in the environment that the file gave.
fn take_environment(path: &Path) -> Result<Infallible> {
    let contents = std::fs::read(path).context("its environment is lost")?;
    std::fs::remove_file(path)?;
    let SleeperFile { resume, environment } = serde_json::from_slice(&contents)?;
    let pane = PANE_VARIABLES.iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
    let mut command = Command::new(os::binary()?);
    // tmux names a window after the first word of its command.
    command.arg0("asleep").arg(SLEEPER).env_clear().envs(environment).envs(pane);
    Err(command.env(RESUME_VARIABLE, serde_json::to_string(&resume)?).exec().into())
}

fn wait_and_resume() -> Result<Infallible> {
    let resume: Resume = serde_json::from_str(&std::env::var(RESUME_VARIABLE)?)?;
    let (program, arguments) = resume.command.split_first().context("it has no command")?;
    let usual = tcgetattr(io::stdin())?;
    let mut each_key = usual.clone();
    each_key.local_flags.remove(LocalFlags::ICANON | LocalFlags::ECHO | LocalFlags::ISIG);
    each_key.control_chars[SpecialCharacterIndices::VMIN as usize] = 1;
    tcsetattr(io::stdin(), SetArg::TCSAFLUSH, &each_key)?;
    let is_woken = wait_until_woken(&resume);
    // This fails only if the pane has closed.
    _ = tcsetattr(io::stdin(), SetArg::TCSAFLUSH, &usual);
    show(CLEAR_SCREEN);
    if !is_woken? {
        exit(0);
    }
    let cwd = &resume.cwd;
    let error = Command::new(program).args(arguments).current_dir(cwd).env_remove(RESUME_VARIABLE).exec();
    Err(error).context(format!("{program} does not start in {cwd}"))
}

/// Waits until the CLI is to start, and may. Returns false if the sleeper is to exit instead.
fn wait_until_woken(resume: &Resume) -> Result<bool> {
    let signals =
        [(Cause::End, listen_for(Signal::SIGTERM)?), (Cause::Wake, listen_for(ending::WAKE_SIGNAL)?)];
    if let Some(words) = &resume.last_words {
        show(&(words.replace(|c: char| c.is_control() && c != '\n', " ") + "\n\n"));
    }
    show(&format!("{} is asleep. Press a key to wake it.\n", resume.name));
    let mut cause = wait(&signals, PollTimeout::NONE)?;
    let began = Instant::now();
    show("Waking it. Wait for its input box before you type.\n");
    let mut batches = 0;
    loop {
        let must_wait = !os::has_ended(resume.earlier) && began.elapsed() < EXIT_TIMEOUT;
        let timeout_ms = match cause {
            Cause::End => return Ok(false),
            Cause::Keys { is_text, ends_line } => {
                batches += 1;
                let is_in_line = (is_text || batches > 1) && !ends_line;
                if is_text || batches > 1 {
                    show(
                        "\rWhat you have typed is dropped. Press Enter, and type it again in its input box.",
                    );
                }
                if is_in_line { LINE_MS } else { QUIET_MS }
            }
            Cause::Wake | Cause::Timeout if must_wait => EXIT_CHECK_MS,
            Cause::Wake | Cause::Timeout => return Ok(true),
        };
        // The signal to wake has had its effect, and is no longer listened for.
        cause = wait(&signals[..1], timeout_ms.into())?;
    }
}

/// Returns a socket that becomes readable when this process gets the signal.
fn listen_for(signal: Signal) -> Result<UnixStream> {
    let (reader, writer) = UnixStream::pair()?;
    signal_hook::low_level::pipe::register(signal as i32, writer)?;
    Ok(reader)
}

/// Waits for one of these signals, or for keys, which it drops.
fn wait(signals: &[(Cause, UnixStream)], timeout: PollTimeout) -> Result<Cause> {
    let keyboard = io::stdin();
    let sources = signals.iter().map(|(_, socket)| socket.as_fd()).chain([keyboard.as_fd()]);
    let mut sources = Vec::from_iter(sources.map(|source| PollFd::new(source, PollFlags::POLLIN)));
    while let Err(error) = poll(&mut sources, timeout) {
        ensure!(error == Errno::EINTR, error);
    }
    let Some(ready) = sources.iter().position(|source| source.any().unwrap_or(false)) else {
        return Ok(Cause::Timeout);
    };
    if let Some((cause, _)) = signals.get(ready) {
        return Ok(*cause);
    }
    let mut keys = [0; READ_BYTES];
    let length = keyboard.lock().read(&mut keys).unwrap_or(0);
    Ok(match String::from_utf8_lossy(&keys[..length]) {
        keys if keys.is_empty() => Cause::End,
        // An arrow or a function key is one key of several characters.
        keys => Cause::Keys {
            is_text: keys.chars().count() > 1 && !keys.starts_with('\x1b'),
            ends_line: keys.ends_with(['\r', '\n']),
        },
    })
}

/// Prints to the pane, which may have closed.
fn show(text: &str) {
    let mut pane = io::stdout();
    _ = pane.write_all(text.as_bytes()).and_then(|()| pane.flush());
}
