//! One attempt to connect: starting the transport, skipping what the login prints, and exchanging hellos.

use std::time::Duration;

use muxhive_protocol::{BRIDGE_MARKER, ErrorCode, FarHello, LINK_VERSION, RowChanges, ToFar, ToNear};
use tokio::io::BufReader;
use tokio::net::unix::pipe;
use tokio::time::timeout;

use super::diagnosis::Failure;
use super::inert;
use super::transport::{Process, Transport};
use super::wire::{self, Broken};

/// How long the login and the start of the far sidecar may take together.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(25);

/// How many lines a login may print before the bridge begins.
const MAX_NOISE_LINES: usize = 10_000;

/// How many bytes a login may print before the bridge begins.
const MAX_NOISE_BYTES: usize = 1 << 20;

/// A link whose far end has said hello, and has sent its floor.
pub struct Opened {
    pub process: Process,
    pub reader: BufReader<pipe::Receiver>,
    pub writer: pipe::Sender,
    pub hello: FarHello,
    pub first_rows: RowChanges,
}

/// Why the exchange of hellos has failed.
enum Stopped {
    Broken(Broken),
    Failed(Failure),
}

impl From<Broken> for Stopped {
    fn from(broken: Broken) -> Self {
        Self::Broken(broken)
    }
}

/// Connects to a host. `own_instance` identifies this sidecar, which is not to be its own host.
pub async fn connect(host: &str, transport: &Transport, own_instance: u64) -> Result<Opened, Failure> {
    let program = transport.program();
    let fix = match transport.command.len() == 1 && program.contains(' ') {
        true => "give the words after `--` without quotes around them",
        false => "install it, or check PATH",
    };
    let cannot_run = |error| Failure::lasting(format!("cannot run {program} ({error}); {fix}"));
    let (process, reader, mut writer) = transport.start(host).map_err(cannot_run)?;
    let mut incoming =
        Incoming { reader, noise_lines: 0, noise_bytes: 0, has_said_hello: false, last_noise: String::new() };
    let greeted = timeout(CONNECT_TIMEOUT, greet(&mut incoming, &mut writer, own_instance)).await;
    match greeted {
        Ok(Ok((hello, first_rows))) => {
            Ok(Opened { process, reader: incoming.reader, writer, hello, first_rows })
        }
        Ok(Err(Stopped::Failed(failure))) => Err(failure),
        Ok(Err(Stopped::Broken(Broken::Closed))) => {
            let (status, stderr) = process.finish().await;
            if incoming.has_said_hello && status.is_some_and(|status| status.success()) {
                return Err(Failure::passing(format!(
                    "its bridge has ended at once; see that {program} passes input on, as `docker exec` does with `-i`"
                )));
            }
            let printed = if stderr.trim().is_empty() { incoming.last_noise } else { stderr };
            Err(Failure::of_exit(host, program, status.and_then(|status| status.code()), &printed))
        }
        Ok(Err(Stopped::Broken(broken))) => {
            Err(Failure::lasting(format!("{broken}; see what `muxhive bridge` prints there")))
        }
        Err(_) => {
            let fix = "see whether its login waits for input, or its sidecar hangs";
            Err(Failure::passing(format!(
                "muxhive has not answered within {} s; {fix}",
                CONNECT_TIMEOUT.as_secs()
            )))
        }
    }
}

/// Exchanges hellos, and returns the far sidecar's and its floor.
async fn greet(
    incoming: &mut Incoming,
    writer: &mut pipe::Sender,
    own_instance: u64,
) -> Result<(FarHello, RowChanges), Stopped> {
    incoming.skip_to(|line| line == BRIDGE_MARKER.as_bytes()).await?;
    let hello = match incoming.frame().await? {
        ToNear::Hello(hello) => hello,
        ToNear::Refused(error) => {
            let reason = format!("its bridge is refused: {}", inert::line(&error.message, 400));
            return Err(Stopped::Failed(Failure {
                reason,
                needs_person: error.code != ErrorCode::Unavailable,
            }));
        }
        _ => return Err(Broken::Malformed.into()),
    };
    if hello.link != LINK_VERSION {
        return Err(Stopped::Failed(Failure::of_version(hello.link, &hello.version)));
    }
    if hello.instance == own_instance {
        let reason = "it is this machine, whose agents are on the floor already; name another";
        return Err(Stopped::Failed(Failure::lasting(reason.into())));
    }
    incoming.has_said_hello = true;
    // Nothing is written earlier, since a login's own commands might read it.
    let name = muxhive_os::paths::machine().split('.').next().unwrap_or_default().to_owned();
    wire::write(writer, &wire::encode(&ToFar::Hello { name })).await?;
    match incoming.frame().await? {
        ToNear::Rows(rows) => Ok((hello, rows)),
        _ => Err(Broken::Malformed.into()),
    }
}

/// What a transport prints while it connects, with a count of the lines that were skipped.
struct Incoming {
    reader: BufReader<pipe::Receiver>,
    noise_lines: usize,
    noise_bytes: usize,
    has_said_hello: bool,
    last_noise: String,
}

impl Incoming {
    /// Returns the next line that `is_wanted` accepts.
    async fn skip_to(&mut self, is_wanted: fn(&[u8]) -> bool) -> Result<Vec<u8>, Broken> {
        loop {
            let line = wire::read_line(&mut self.reader, None).await?;
            if is_wanted(&line) {
                return Ok(line);
            }
            self.noise_lines += 1;
            self.noise_bytes += line.len();
            if self.noise_lines > MAX_NOISE_LINES || self.noise_bytes > MAX_NOISE_BYTES {
                return Err(Broken::Floods);
            }
            self.last_noise = String::from_utf8_lossy(&line).into_owned();
            tokio::task::yield_now().await;
        }
    }

    async fn frame(&mut self) -> Result<ToNear, Broken> {
        wire::decode(self.skip_to(wire::is_frame).await?).await
    }
}
