//! One client's connection, which carries one JSON object per line in each direction.

use std::time::Duration;

use anyhow::{Result, ensure};
use muxhive_engine::hooks::HookConnection;
use muxhive_protocol::{Frame, HookReply, MAX_FRAME, VERSION, error, fail, require};
use serde::Serialize;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, Interest};
use tokio::net::UnixStream;
use tokio::net::unix::{ReadHalf, WriteHalf};
use tokio::time::{sleep, timeout};

/// How long a client may leave a response unread.
const WRITE_TIMEOUT: Duration = Duration::from_secs(30);

/// How long a client has to finish a request that it has begun.
const READ_TIMEOUT: Duration = Duration::from_secs(10);

/// How long a last read or write may take on a connection that is being closed.
const CLOSE_TIMEOUT: Duration = Duration::from_millis(200);

/// A connection from a process of the sidecar's own user.
pub struct Connection {
    stream: BufReader<UnixStream>,
    /// The pid of the process that connected, if the system reports it.
    pub peer: Option<u32>,
}

impl Connection {
    /// Takes over an accepted socket, unless its peer is another user.
    pub fn new(stream: UnixStream) -> Result<Self> {
        let (user, pid) = muxhive_os::peer(&stream)?;
        ensure!(user == nix::unistd::getuid().as_raw(), "it came from user {user}");
        Ok(Self { stream: BufReader::new(stream), peer: pid })
    }

    /// Reads the next request, or returns `None` once the client has finished writing.
    pub async fn receive(&mut self) -> Result<Option<Frame>> {
        if self.stream.fill_buf().await?.is_empty() {
            return Ok(None);
        }
        let mut limited = (&mut self.stream).take(MAX_FRAME as u64 + 1);
        let mut bytes = Vec::new();
        let Ok(length) = timeout(READ_TIMEOUT, limited.read_until(b'\n', &mut bytes)).await else {
            fail!(Timeout, "a request must be whole within {READ_TIMEOUT:?}; end it with a newline")
        };
        require!(length? <= MAX_FRAME, Limit, "a request is limited to {MAX_FRAME} bytes; send less");
        let fix = "after an upgrade, `muxhive up` restarts it";
        let frame: Frame = serde_json::from_slice(&bytes)
            .map_err(|why| error!(Invalid, "the sidecar does not understand this request; {fix}: {why}"))?;
        if frame.v > VERSION {
            fail!(Invalid, "the sidecar speaks protocol {VERSION}, not {}; run `muxhive up`", frame.v);
        }
        Ok(Some(frame))
    }

    /// Writes one response as a line.
    pub async fn send(&mut self, response: &impl Serialize) -> Result<()> {
        let mut bytes = serde_json::to_vec(response)?;
        bytes.push(b'\n');
        Ok(timeout(WRITE_TIMEOUT, self.stream.write_all(&bytes)).await??)
    }

    /// Returns the socket's two directions, for a client that has sent nothing since its last request.
    pub fn halves(&mut self) -> (BufReader<ReadHalf<'_>>, WriteHalf<'_>) {
        let (reader, writer) = self.stream.get_mut().split();
        (BufReader::new(reader), writer)
    }

    /// Reads and discards one request, so that a client that is refused sees the reason and not a broken pipe.
    pub async fn skip_request(&mut self) {
        _ = timeout(CLOSE_TIMEOUT, self.receive()).await;
    }

    /// Sends a last response and closes the connection, without waiting long for a client that is stuck.
    pub async fn close_with(mut self, response: &impl Serialize) {
        _ = timeout(CLOSE_TIMEOUT, self.send(response)).await;
    }

    /// Waits until the client can no longer read. A client that has only finished writing does not count.
    pub async fn closed(&self) {
        let socket = self.stream.get_ref();
        while socket.ready(Interest::WRITABLE).await.is_ok_and(|ready| !ready.is_write_closed()) {
            sleep(Duration::from_millis(500)).await;
        }
    }
}

impl HookConnection for Connection {
    fn peer(&self) -> Option<u32> {
        self.peer
    }

    async fn reply(&mut self, reply: &HookReply) -> Result<()> {
        self.send(reply).await
    }
}
