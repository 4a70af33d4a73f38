//! One connection: a JSON object to a line, each way.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use muxhive_protocol::{Frame, MAX_FRAME, VERSION};
use serde::Serialize;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, Interest};
use tokio::net::UnixStream;
use tokio::time::{sleep, timeout};

/// How long a client may leave an answer unread.
const WRITE: Duration = Duration::from_secs(30);

pub struct Line {
    stream: BufReader<UnixStream>,
    /// The process that connected.
    pub peer: Option<u32>,
}

impl Line {
    pub fn new(stream: UnixStream) -> Result<Self> {
        let peer = stream.peer_cred()?;
        ensure!(peer.uid() == nix::unistd::getuid().as_raw(), "it came from user {}", peer.uid());
        let pid = peer.pid().and_then(|pid| u32::try_from(pid).ok()).filter(|pid| *pid != 0);
        Ok(Self { stream: BufReader::new(stream), peer: pid })
    }

    /// None once the client has no more to say.
    pub async fn receive(&mut self) -> Result<Option<Frame>> {
        let mut bytes = Vec::new();
        if (&mut self.stream).take(MAX_FRAME as u64 + 1).read_until(b'\n', &mut bytes).await? == 0 {
            return Ok(None);
        }
        ensure!(bytes.len() <= MAX_FRAME, "a request is limited to {MAX_FRAME} bytes; send less");
        let frame: Frame = serde_json::from_slice(&bytes).context(
            "the sidecar does not understand this request; after an upgrade, `muxhive up` restarts it",
        )?;
        ensure!(
            frame.v <= VERSION,
            "the sidecar speaks protocol {VERSION}, not {}; run `muxhive up`",
            frame.v
        );
        Ok(Some(frame))
    }

    pub async fn send(&mut self, answer: &impl Serialize) -> Result<()> {
        let mut bytes = serde_json::to_vec(answer)?;
        bytes.push(b'\n');
        Ok(timeout(WRITE, self.stream.write_all(&bytes)).await??)
    }

    /// Returns once nobody can read an answer. A client that has only finished writing still can.
    pub async fn closed(&self) {
        while self.stream.get_ref().ready(Interest::WRITABLE).await.is_ok_and(|it| !it.is_write_closed()) {
            sleep(Duration::from_millis(500)).await;
        }
    }
}
