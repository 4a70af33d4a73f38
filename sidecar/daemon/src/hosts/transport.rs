//! The program that carries a link: the person's own ssh, or the command that they gave.

use std::collections::BTreeMap;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use muxhive_engine::Caller;
use muxhive_os::lock;
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, BufReader};
use tokio::net::unix::pipe;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep, timeout_at};

/// The variable that names the socket of the person's ssh agent.
pub const SSH_AGENT: &str = "SSH_AUTH_SOCK";

/// The variables that are taken from `host add`, since the sidecar may have been started by anything.
const VARIABLES: [&str; 7] =
    ["PATH", SSH_AGENT, "KRB5CCNAME", "DOCKER_HOST", "DOCKER_CONTEXT", "CONTAINER_HOST", "KUBECONFIG"];

/// The variables that name a multiplexer of this machine.
const PLACE_VARIABLES: [&str; 5] = ["TMUX", "TMUX_PANE", "ZELLIJ", "ZELLIJ_SESSION_NAME", "ZELLIJ_PANE_ID"];

/// The settings that override the person's ssh config, for links and windows alike. None of them weakens a check.
const SSH_OPTIONS: [&str; 3] = [
    "ClearAllForwardings=yes",
    // muxhive uses a shared connection if there is one, but the person's own sessions never depend on muxhive's.
    "ControlMaster=no",
    "RemoteCommand=none",
];

/// The further settings of a link.
const LINK_OPTIONS: [&str; 4] = [
    "BatchMode=yes",
    "PermitLocalCommand=no",
    "ConnectTimeout=10",
    // With `QUIET`, ssh would not say why it has failed.
    "LogLevel=INFO",
];

/// How many bytes of the end of the program's stderr are kept.
const MAX_STDERR: usize = 4096;

/// How long a program whose stdout has ended gets to exit.
const EXIT_TIMEOUT: Duration = Duration::from_secs(1);

/// The pause between two checks for the exit, and between two reads of stderr, which bounds their cost.
const PAUSE: Duration = Duration::from_millis(10);

/// How a host is reached.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Transport {
    /// The words before `muxhive bridge`. If there are none, ssh is run with the host's name.
    pub command: Vec<String>,
    /// The person's values of the variables by which the command is found and logs in.
    pub environment: BTreeMap<String, String>,
}

impl Transport {
    /// Returns the transport that runs `command` as the caller would.
    pub fn of(caller: &Caller, mut command: Vec<String>) -> Self {
        if let Some((program, folder)) =
            command.first_mut().filter(|it| it.contains('/')).zip(caller.folder())
        {
            *program = folder.join(program.as_str()).to_string_lossy().into_owned();
        }
        let with_value = |name: &&str| Some((name.to_string(), caller.variable(name)?));
        Self { command, environment: VARIABLES.iter().filter_map(with_value).collect() }
    }

    /// Returns the name of the program that is run here.
    pub fn program(&self) -> &str {
        self.command.first().map_or("ssh", String::as_str)
    }

    /// Starts `muxhive bridge` on the host, and returns its process, its stdout and its stdin.
    pub fn start(&self, host: &str) -> io::Result<(Process, BufReader<pipe::Receiver>, pipe::Sender)> {
        let mut command = Command::new(self.program());
        command.args(ssh_flags(self.program(), "-T", &LINK_OPTIONS));
        match self.command.split_first() {
            Some((_, arguments)) => command.args(arguments),
            None => command.args(["--", host]),
        };
        for name in VARIABLES.iter().chain(&PLACE_VARIABLES) {
            command.env_remove(name);
        }
        // The ssh that reaches a jump host is not in batch mode, and would open a dialog.
        command.args(["muxhive", "bridge"]).envs(&self.environment).env("SSH_ASKPASS_REQUIRE", "never");
        let (stdin, to_child) = io::pipe()?;
        let (from_child, stdout) = io::pipe()?;
        let (errors, stderr) = io::pipe()?;
        let reader = BufReader::with_capacity(32 * 1024, pipe::Receiver::from_owned_fd(from_child.into())?);
        let writer = pipe::Sender::from_owned_fd(to_child.into())?;
        let errors = pipe::Receiver::from_owned_fd(errors.into())?;
        command.stdin(Stdio::from(stdin)).stdout(stdout).stderr(stderr);
        let child = command.process_group(0).spawn()?;
        let stderr = Arc::<Mutex<Vec<u8>>>::default();
        let draining = tokio::spawn(keep_end(errors, stderr.clone()));
        Ok((Process { child: Some(child), stderr, draining }, reader, writer))
    }
}

/// Returns the flags that go right after `program` if it is ssh, and none for any other. `terminal` is `-t` or `-T`.
pub fn ssh_flags(program: &str, terminal: &str, further_options: &[&str]) -> Vec<String> {
    if !Path::new(program).ends_with("ssh") {
        return Vec::new();
    }
    let options = further_options.iter().chain(&SSH_OPTIONS).flat_map(|&option| ["-o", option]);
    [terminal, "-a", "-x"].into_iter().chain(options).map(str::to_owned).collect()
}

/// A transport's process. Dropping it kills its process group.
pub struct Process {
    /// The child, until it has been waited for.
    child: Option<Child>,
    stderr: Arc<Mutex<Vec<u8>>>,
    draining: JoinHandle<()>,
}

impl Process {
    /// Waits briefly for the process to end, and returns its status if it does, with the end of its stderr.
    pub async fn finish(mut self) -> (Option<ExitStatus>, String) {
        let deadline = Instant::now() + EXIT_TIMEOUT;
        let mut status = None;
        while status.is_none() && Instant::now() < deadline {
            sleep(PAUSE).await;
            status = self.child.as_mut().and_then(|child| child.try_wait().ok()?);
        }
        // The id of a process that has been waited for may be given to another.
        self.child.take_if(|_| status.is_some());
        _ = timeout_at(deadline, &mut self.draining).await;
        let stderr = String::from_utf8_lossy(&lock(&self.stderr)).into_owned();
        (status, stderr)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.draining.abort();
        if let Some(mut child) = self.child.take() {
            _ = killpg(Pid::from_raw(child.id().cast_signed()), Signal::SIGKILL);
            std::thread::spawn(move || child.wait());
        }
    }
}

/// Reads a pipe to its end, and keeps its last bytes.
async fn keep_end(mut pipe: pipe::Receiver, kept: Arc<Mutex<Vec<u8>>>) {
    let mut piece = vec![0; MAX_STDERR];
    while let Ok(length @ 1..) = pipe.read(&mut piece).await {
        {
            let mut kept = lock(&kept);
            kept.extend_from_slice(&piece[..length]);
            let excess = kept.len().saturating_sub(MAX_STDERR);
            kept.drain(..excess);
        }
        sleep(PAUSE).await;
    }
}
