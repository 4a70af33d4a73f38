//! A command's connection to the sidecar, which it starts if none runs.

use std::convert::Infallible;
use std::fmt::Display;
use std::fs;
use std::io::{self, ErrorKind, Seek};
use std::os::unix::net::UnixStream;
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use muxhive_daemon::{ALREADY_RUNNING, log_file, secret_variables};
use muxhive_os::lines::JsonLines;
use muxhive_os::{self as os, paths, place};
use muxhive_protocol::{Floor, Frame, MAX_FRAME, Operation, Request, Response};
use muxhive_protocol::{error, fail, request, require};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde::de::DeserializeOwned;

/// How long the sidecar has to answer a request that does not wait for anything.
const REPLY_TIMEOUT: Duration = Duration::from_secs(15);

/// How long the sidecar has to answer a request that starts, stops or interrupts agents.
pub const SLOW_REPLY_TIMEOUT: Duration = Duration::from_secs(120);

/// How long the sidecar has to answer the ping that shows that it runs at all.
const PING_TIMEOUT: Duration = Duration::from_secs(5);

const SANDBOX_ERROR: &str = "a sandbox keeps this command from muxhive's socket; use the muxhive MCP tools, or run it \
                         outside the sandbox. The person can allow both with `muxhive setup --mcp`";

/// How long a new sidecar has to open its socket.
const START_TIMEOUT: Duration = Duration::from_secs(20);

/// Why no reply came from the sidecar.
#[derive(Debug, thiserror::Error)]
pub enum ConnectionError {
    #[error("the sidecar has stopped; any command starts it again")]
    Closed,
    /// The sidecar did not answer in time. The value is its pid, unless a sandbox hides that.
    #[error("{}", no_answer_message(*.0))]
    TimedOut(Option<u32>),
}

fn no_answer_message(pid: Option<u32>) -> String {
    let Some(pid) = pid else { return "the sidecar does not answer; run this outside the sandbox".into() };
    format!(
        "the sidecar (pid {pid}) does not answer; continue it with `kill -CONT {pid}`, or end it with `kill -9 {pid}`"
    )
}

/// Whether an error says that no sidecar runs, or that it stopped before it had answered.
pub fn is_closed(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(ConnectionError::Closed))
}

/// The size limit of a reply, in bytes. A recording comes as one reply.
const MAX_REPLY: usize = 1 << 30;

/// An open connection to the sidecar.
pub struct Client {
    lines: JsonLines,
    reply_timeout: Duration,
}

impl Client {
    /// Connects to a sidecar that already runs.
    pub fn connect() -> Result<Self> {
        os::folder::check_owner(&paths::run_dir())?;
        let stream = UnixStream::connect(paths::socket()).map_err(|error| match error.kind() {
            ErrorKind::PermissionDenied => anyhow!(error!(Unavailable, "{SANDBOX_ERROR}")),
            _ => ConnectionError::Closed.into(),
        })?;
        let mut client = Self { lines: JsonLines::new(stream, MAX_REPLY)?, reply_timeout: PING_TIMEOUT };
        // A suspended sidecar's socket still accepts connections, so only a reply shows that it runs.
        client.call(request::Ping {})?;
        client.set_timeout(REPLY_TIMEOUT);
        Ok(client)
    }

    /// Connects to the sidecar, and starts one if none runs.
    pub fn start() -> Result<Self> {
        let deadline = Instant::now() + START_TIMEOUT;
        let mut stderr = None::<fs::File>;
        loop {
            match Self::connect() {
                Err(error) if is_closed(&error) => {}
                connected => return connected,
            }
            match &mut stderr {
                Some(file) if file.metadata()?.len() > 0 => {
                    sleep(Duration::from_millis(50));
                    file.rewind()?;
                    let printed = io::read_to_string(file)?;
                    let error = printed.trim().trim_start_matches("muxhive: ");
                    // A sidecar that holds the lock and has no socket is either starting or stopping.
                    require!(error.contains(ALREADY_RUNNING), Unavailable, "{error}");
                    stderr = None;
                }
                Some(_) => sleep(Duration::from_millis(10)),
                None => stderr = Some(launch()?),
            }
            let has_time = Instant::now() < deadline;
            require!(has_time, Unavailable, "the sidecar did not start; see {}", log_file().display());
        }
    }

    /// Connects again after a connection was lost. It first gives an upgrade or an uninstall time to finish.
    pub fn reconnect() -> Result<Self> {
        wait_until(PING_TIMEOUT, || paths::socket().exists());
        require!(paths::run_dir().exists(), Unavailable, "muxhive has been uninstalled");
        Self::start()
    }

    /// Sets how long each reply is waited for. [`Duration::MAX`] waits without end.
    pub fn set_timeout(&mut self, timeout: Duration) {
        self.reply_timeout = timeout.max(Duration::from_millis(1));
    }

    /// Makes a request, and waits for its reply.
    pub fn call<R: Operation>(&mut self, request: R) -> Result<R::Reply> {
        self.call_any(request.into())
    }

    /// Makes a request whose kind is not known at compile time.
    pub fn call_any<T: DeserializeOwned>(&mut self, request: Request) -> Result<T> {
        self.call_frame(&Frame::new(request, place::from_environment()))
    }

    /// Sends a frame, which may name another multiplexer than this terminal's, and waits for its reply.
    pub fn call_frame<T: DeserializeOwned>(&mut self, frame: &Frame) -> Result<T> {
        let length = serde_json::to_vec(frame)?.len();
        require!(length < MAX_FRAME, Limit, "a request is limited to {MAX_FRAME} bytes as JSON; send less");
        self.lines.send(frame, REPLY_TIMEOUT).map_err(|error| self.connection_error(&error))?;
        self.receive()
    }

    /// Calls `on_floor` with the floor now and at each change, until the connection or `on_floor` fails.
    pub fn watch(mut self, mut on_floor: impl FnMut(Floor) -> Result<()>) -> Result<Infallible> {
        on_floor(self.call(request::Watch {})?)?;
        loop {
            on_floor(self.receive()?)?;
        }
    }

    /// Waits for the next reply, which for a subscription is its next item.
    pub fn receive<T: DeserializeOwned>(&mut self) -> Result<T> {
        let mismatch = |error: &dyn Display| {
            error!(Unavailable, "the sidecar is of another version; `muxhive up` restarts it: {error}")
        };
        let response = self.lines.receive(self.reply_timeout).map_err(|error| match error.kind() {
            ErrorKind::InvalidData => anyhow!(mismatch(&error)),
            _ => self.connection_error(&error).into(),
        })?;
        match response {
            Response::Ok(reply) => Ok(serde_json::from_value(reply).map_err(|error| mismatch(&error))?),
            Response::Error(error) => Err(error.into()),
        }
    }

    /// Gives up the connection's socket, in blocking mode. The sidecar must have sent nothing since its last reply.
    pub fn into_socket(self) -> Result<UnixStream> {
        let socket = self.lines.stream().try_clone()?;
        socket.set_nonblocking(false)?;
        Ok(socket)
    }

    /// Ends the sidecar, which stores everything as it stops.
    pub fn stop(self) -> Result<()> {
        let sidecar = os::peer_pid(self.lines.stream()).and_then(os::process);
        let unreachable =
            || error!(Unavailable, "the sidecar is out of this sandbox's reach; run this outside it");
        let sidecar = sidecar.ok_or_else(unreachable)?.key;
        kill(Pid::from_raw(sidecar.pid.try_into()?), Signal::SIGTERM)?;
        let stopped = wait_until(REPLY_TIMEOUT, || os::has_ended(sidecar));
        require!(stopped, Unavailable, "the sidecar does not stop; end it with `kill -9 {}`", sidecar.pid);
        Ok(())
    }

    fn connection_error(&self, error: &io::Error) -> ConnectionError {
        match error.kind() {
            ErrorKind::TimedOut => ConnectionError::TimedOut(os::peer_pid(self.lines.stream())),
            _ => ConnectionError::Closed,
        }
    }
}

/// Polls a condition until it is true or `timeout` has passed, and returns whether it is true.
pub fn wait_until(timeout: Duration, is_done: impl Fn() -> bool) -> bool {
    let began = Instant::now();
    while !is_done() && began.elapsed() < timeout {
        sleep(Duration::from_millis(10));
    }
    is_done()
}

/// Makes one request that does not wait for anything, and starts the sidecar if none runs.
pub fn call_once<R: Operation>(request: R) -> Result<R::Reply> {
    Client::start()?.call(request)
}

/// Makes one request that waits for agents to react, and starts the sidecar if none runs.
pub fn call_slow<R: Operation>(request: R) -> Result<R::Reply> {
    let mut client = Client::start()?;
    client.set_timeout(SLOW_REPLY_TIMEOUT);
    client.call(request)
}

/// Makes one request with no timeout, and starts the sidecar if none runs. The sidecar bounds each of its steps, but
/// they may have to take turns, as merges and waking agents do.
pub fn call_long<R: Operation>(request: R) -> Result<R::Reply> {
    let mut client = Client::start()?;
    client.set_timeout(Duration::MAX);
    client.call(request)
}

/// Makes a request that waits, and repeats it if the sidecar restarts. Returns `None` if `timeout` passes first.
pub fn wait_for<R: Operation + Clone>(request: &R, timeout: Option<Duration>) -> Result<Option<R::Reply>> {
    let began = Instant::now();
    let mut client = Client::start()?;
    loop {
        client.set_timeout(timeout.unwrap_or(Duration::MAX).saturating_sub(began.elapsed()));
        match client.call(request.clone()) {
            Ok(answer) => return Ok(Some(answer)),
            Err(error) => match error.downcast::<ConnectionError>()? {
                ConnectionError::TimedOut(_) => return Ok(None),
                ConnectionError::Closed => {
                    sleep(Duration::from_millis(200));
                    client = Client::reconnect()?;
                }
            },
        }
    }
}

/// How long `muxhive sidecar --detach` has to start the sidecar and exit. Only a stuck system takes this long.
const LAUNCH_TIMEOUT: Duration = Duration::from_secs(30);

/// Starts a sidecar with the secret variables that `main` took out of this process's environment. Returns the
/// file that takes its stderr.
fn launch() -> Result<fs::File> {
    let stderr = tempfile::tempfile_in(os::folder::ensure_private(paths::run_dir())?)?;
    let mut launcher = Command::new(os::binary()?);
    launcher.envs(secret_variables::removed());
    launcher.args(["sidecar", "--detach"]).stdin(Stdio::null()).stdout(Stdio::null());
    let mut launcher = launcher.stderr(stderr.try_clone()?).spawn().context("cannot start the sidecar")?;
    if os::subprocess::wait(&mut launcher, LAUNCH_TIMEOUT)?.is_none() {
        launcher.kill()?;
        fail!(Unavailable, "cannot start the sidecar: its launcher did not finish within {LAUNCH_TIMEOUT:?}");
    }
    Ok(stderr)
}

/// Starts the sidecar in a new session, with no terminal, and with none of the caller's files open.
pub fn detach() -> Result<()> {
    nix::unistd::setsid()?;
    let names = fs::read_dir("/dev/fd")?.flatten().map(|entry| entry.file_name());
    let open: Vec<i32> = names.filter_map(|name| name.to_str()?.parse().ok()).collect();
    for fd in open.into_iter().filter(|fd| *fd > 2) {
        // The descriptor of the listing itself is closed already.
        _ = nix::unistd::close(fd);
    }
    Command::new(os::binary()?).arg("sidecar").envs(secret_variables::removed()).current_dir("/").spawn()?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::ConnectionError::TimedOut;

    #[test]
    fn a_sidecar_with_no_visible_pid_gets_no_advice_to_kill_it() {
        assert!(TimedOut(Some(42)).to_string().contains("kill -9 42"));
        assert!(!TimedOut(None).to_string().contains("kill"));
    }
}
