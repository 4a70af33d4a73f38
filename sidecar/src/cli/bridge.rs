//! `bridge`, which joins its stdin and stdout to this machine's sidecar, for a sidecar on another machine.

use std::io::{self, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;

use anyhow::Result;
use muxhive_protocol::{BRIDGE_MARKER, FarHello, Frame, ToNear, request};

use super::failure::classify;
use crate::client::Client;

/// Carries a link until either end closes it.
pub fn run() -> Result<()> {
    let opened = open();
    let first = match &opened {
        Ok((hello, _)) => ToNear::Hello(hello.clone()),
        Err(error) => ToNear::Refused(classify(error).0),
    };
    // The line break before the marker ends whatever a login has left unfinished.
    writeln!(io::stdout(), "\n{BRIDGE_MARKER}\n{}", serde_json::to_string(&first)?)?;
    let (_, socket) = opened?;
    let to_sidecar = socket.try_clone()?;
    std::thread::spawn(move || {
        _ = copy(io::stdin(), &to_sidecar);
        to_sidecar.shutdown(Shutdown::Write)
    });
    Ok(copy(&socket, io::stdout())?)
}

fn open() -> Result<(FarHello, UnixStream)> {
    let mut client = Client::start()?;
    // A multiplexer that this process has inherited may be the other machine's, so none is named.
    let hello = client.call_frame(&Frame::new(request::Bridge {}, Vec::new()))?;
    Ok((hello, client.into_socket()?))
}

/// Copies as [`io::copy`] does, but flushes each piece, and never splices, which can block the reader of a pipe.
fn copy(mut from: impl Read, mut to: impl Write) -> io::Result<()> {
    let mut piece = [0; 16 * 1024];
    loop {
        match from.read(&mut piece) {
            Ok(0) => return Ok(()),
            Ok(length) => to.write_all(&piece[..length]).and_then(|()| to.flush())?,
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
}
