//! Runs commands on one tmux server, and reads and sets its options.

use std::ffi::OsStr;
use std::io;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::Duration;

use muxhive_os::{self as os, subprocess};
use muxhive_protocol::error;

use super::capabilities::{self, Capabilities};
use super::{client, escapes};
use crate::multiplexer::Result;

const COMMAND_TIMEOUT: Duration = Duration::from_secs(4);

/// The most commands that [`Server::run_in_batches`] gives tmux at once, since it refuses a much longer list.
const MAX_BATCH: usize = 40;

/// The commands that go straight to the server's socket. None of them takes anything from its client, as a new pane
/// takes its `PATH`.
const DIRECT_COMMANDS: [&str; 7] =
    ["capture-pane", "display", "list-clients", "list-panes", "list-windows", "set", "show"];

/// A tmux server, and the binary through which commands reach it.
#[derive(Default)]
pub struct Server {
    pub program: PathBuf,
    pub socket: PathBuf,
    pub pid: u32,
    pub version: String,
    pub capabilities: Capabilities,
    /// Whether the server understands [`client::run`], so that [`DIRECT_COMMANDS`] need no process.
    is_direct: bool,
}

impl Server {
    /// Connects to the tmux server at `socket`, and detects what it can do.
    pub fn connect(socket: &Path) -> Result<Self> {
        let path = socket.display();
        let stream = UnixStream::connect(socket)
            .map_err(|error| error!(Unavailable, "no tmux server listens on {path}: {error}"))?;
        // The server's own binary speaks its protocol, whatever is on the sidecar's PATH.
        let is_tmux = |name: &OsStr| name.as_encoded_bytes().starts_with(b"tmux");
        let program = os::peer_pid(&stream).and_then(os::executable).filter(|path| path.is_file());
        let program = program.filter(|path| path.file_name().is_some_and(is_tmux)).unwrap_or("tmux".into());
        let mut tmux = Self { program, socket: socket.to_owned(), ..Self::default() };
        let question = ["display", "-p", "#{pid} #{version}"];
        let answer = tmux.run(&[&question])?;
        let (pid, version) = answer.trim().split_once(' ').unwrap_or((answer.trim(), "older than 2.4"));
        tmux.capabilities = Capabilities::parse(&tmux.run(&capabilities::PROBE)?, version)?;
        tmux.pid = pid.parse().map_err(|_| error!(Failed, "tmux did not give its pid"))?;
        tmux.version = version.to_owned();
        tmux.is_direct = client::knows_release(version)
            && client::run(socket, tmux.pid, &question.map(str::to_owned), COMMAND_TIMEOUT)
                .is_ok_and(|it| it.has_succeeded && it.stdout == answer.as_bytes());
        Ok(tmux)
    }

    /// Runs commands as one atomic list, up to the first that fails. Returns their raw output and outcome.
    pub fn run_raw(&self, commands: &[&[&str]], input: Option<&[u8]>) -> Result<(String, Result<()>)> {
        let mut arguments = Vec::new();
        for (index, command) in commands.iter().enumerate() {
            arguments.extend((index > 0).then(|| ";".to_owned()));
            arguments.extend(command.iter().map(|word| escapes::argument(word)));
        }
        let is_direct =
            |command: &&[&str]| command.first().is_some_and(|name| DIRECT_COMMANDS.contains(name));
        let output = if self.is_direct && input.is_none() && commands.iter().all(is_direct) {
            client::run(&self.socket, self.pid, &arguments, COMMAND_TIMEOUT)
        } else {
            self.run_binary(&arguments, input)
        };
        let output = output.map_err(|error| error!(Unavailable, "tmux: {error}"))?;
        let stderr = String::from_utf8_lossy(&output.stderr);
        let failure = || error!(Failed, "tmux: {}", stderr.trim());
        let outcome = output.has_succeeded.then_some(()).ok_or_else(failure);
        Ok((String::from_utf8_lossy(&output.stdout).into_owned(), outcome))
    }

    fn run_binary(&self, arguments: &[String], input: Option<&[u8]>) -> io::Result<client::Output> {
        let mut tmux = Command::new(&self.program);
        // Without TMUX_PANE, no command is about the pane that started the sidecar.
        tmux.args(["-u", "-S"]).arg(&self.socket).args(arguments).env_remove("TMUX").env_remove("TMUX_PANE");
        let Output { status, stdout, stderr } = subprocess::output(&mut tmux, input, COMMAND_TIMEOUT)?;
        Ok(client::Output { stdout, stderr, has_succeeded: status.success() })
    }

    /// Runs commands as one atomic list and returns their output, or the error of the first that fails.
    pub fn run(&self, commands: &[&[&str]]) -> Result<String> {
        let (output, outcome) = self.run_raw(commands, None)?;
        outcome.map(|()| self.unescaped(output))
    }

    /// Runs any number of commands, as few atomic lists as they fit in, up to the first that fails.
    pub fn run_in_batches(&self, commands: &[Vec<impl AsRef<str>>]) -> Result<()> {
        commands.chunks(MAX_BATCH).try_for_each(|batch| {
            let words =
                Vec::from_iter(batch.iter().map(|command| Vec::from_iter(command.iter().map(AsRef::as_ref))));
            self.run(&Vec::from_iter(words.iter().map(Vec::as_slice))).map(drop)
        })
    }

    /// Undoes the escaping that tmux 3.4 applies to all output except the rows of a capture.
    pub fn unescaped(&self, printed: String) -> String {
        if self.capabilities.escapes_dollars { escapes::restore_dollars(&printed) } else { printed }
    }

    /// Returns a global option's exact value, which is empty if it is not set.
    pub fn option(&self, name: &str) -> Result<String> {
        Ok(escapes::option_value(&self.run(&[&["show", "-gq", name]])?))
    }

    pub fn set_option(&self, name: &str, value: &str) -> Result<()> {
        self.run(&[&["set", "-g", "--", name, value]]).map(drop)
    }

    pub fn unset_options(&self, names: &[&str]) -> Result<()> {
        let commands: Vec<_> = names.iter().map(|name| ["set", "-gu", name]).collect();
        self.run(&commands.iter().map(|command| &command[..]).collect::<Vec<_>>()).map(drop)
    }

    /// Returns a pane's folder. It goes through an option, since `display -p` can escape control characters.
    pub fn folder_of(&self, pane: &str) -> Result<String> {
        let printed = self.run(&[
            &["set", "-sF", "-t", pane, "@muxhive_folder", "#{pane_current_path}"],
            &["show", "-s", "@muxhive_folder"],
            &["set", "-su", "@muxhive_folder"],
        ])?;
        Ok(escapes::option_value(&printed))
    }
}
