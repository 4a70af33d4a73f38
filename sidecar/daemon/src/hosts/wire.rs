//! Reading and writing the lines of a link, within its limits of size and silence.

use std::time::Duration;

use muxhive_engine::blocking;
use muxhive_protocol::{MAX_LINK_LINE, ToNear};
use serde::Serialize;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncWrite, AsyncWriteExt};
use tokio::time::{Instant, timeout, timeout_at};

/// A far sidecar that has sent nothing for this long sends a heartbeat.
pub const HEARTBEAT: Duration = Duration::from_secs(4);

/// A link that is silent for this long is taken for lost.
pub const MAX_SILENCE: Duration = Duration::from_secs(9);

/// How long the other end may take to read one line.
const WRITE_TIMEOUT: Duration = Duration::from_secs(120);

/// How many JSON values a host's line may have. Parsed, a tiny value takes forty times its length.
const MAX_VALUES: usize = 300_000;

/// Why a link has ended, as a clause about the other end.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Broken {
    #[error("the connection was closed")]
    Closed,
    #[error("it has been silent for {} s", MAX_SILENCE.as_secs())]
    Silent,
    #[error("it does not read what is sent to it")]
    Unread,
    #[error("it has sent a line of more than {} MiB", MAX_LINK_LINE >> 20)]
    TooLong,
    #[error("it has sent a line that is not understood")]
    Malformed,
    #[error("it floods the link")]
    Floods,
    #[error("the exchange of mail has failed")]
    Mail,
}

/// Whether a line is a frame, or the start of one. Any other is a heartbeat, or comes from a job of the login's.
pub fn is_frame(line: &[u8]) -> bool {
    line.starts_with(b"{\"frame\":")
}

/// Reads a line, and returns it without its line break. A frame that is still arriving puts the deadline off.
pub async fn read_line(
    reader: &mut (impl AsyncBufRead + Unpin),
    mut deadline: Option<Instant>,
) -> Result<Vec<u8>, Broken> {
    let mut line = Vec::new();
    loop {
        let filled = match deadline {
            Some(deadline) => timeout_at(deadline, reader.fill_buf()).await.map_err(|_| Broken::Silent)?,
            None => reader.fill_buf().await,
        };
        let bytes = filled.ok().filter(|bytes| !bytes.is_empty()).ok_or(Broken::Closed)?;
        let end = bytes.iter().position(|byte| *byte == b'\n');
        let length = end.unwrap_or(bytes.len());
        line.extend_from_slice(&bytes[..length]);
        reader.consume(length + usize::from(end.is_some()));
        if line.len() > MAX_LINK_LINE {
            return Err(Broken::TooLong);
        }
        if end.is_some() {
            return Ok(line);
        }
        if is_frame(&line) {
            deadline = deadline.map(|deadline| deadline.max(Instant::now() + MAX_SILENCE));
        }
        // A long line must not keep the thread from hooks.
        tokio::task::yield_now().await;
    }
}

/// Parses a host's line, on another thread than the one that answers hooks.
pub async fn decode(line: Vec<u8>) -> Result<ToNear, Broken> {
    let parse = move || Ok((count_values(&line) <= MAX_VALUES).then(|| serde_json::from_slice(&line)));
    blocking(parse).await.ok().flatten().and_then(Result::ok).ok_or(Broken::Malformed)
}

/// Counts the commas and opening brackets of a JSON text that are outside its strings.
fn count_values(json: &[u8]) -> usize {
    let (mut count, mut is_in_string) = (0, false);
    let mut bytes = json.iter();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => _ = bytes.next(),
            b'"' => is_in_string = !is_in_string,
            b',' | b'[' | b'{' if !is_in_string => count += 1,
            _ => {}
        }
    }
    count
}

/// Returns a frame as a line, with its line break.
pub fn encode(frame: &impl Serialize) -> Vec<u8> {
    let mut line = serde_json::to_vec(frame).expect("a frame has only text as keys");
    line.push(b'\n');
    line
}

/// Writes whole lines.
pub async fn write(writer: &mut (impl AsyncWrite + Unpin), lines: &[u8]) -> Result<(), Broken> {
    let written = timeout(WRITE_TIMEOUT, writer.write_all(lines)).await.map_err(|_| Broken::Unread)?;
    written.map_err(|_| Broken::Closed)
}
