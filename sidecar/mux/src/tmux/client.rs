//! Runs a command list on tmux's socket as tmux's own client does, but with no process.
//!
//! Like `tmux list-panes`, such a connection has no terminal and attaches to no session. The messages are an
//! internal interface of tmux, whose server exits on one that is malformed. So only a release that [`knows_release`]
//! accepts is sent any, and [`Server`](super::server::Server) reaches every other through its binary.

use std::io::{self, BufReader, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use muxhive_os as os;
use socket2::{Domain, SockAddr, Socket, Type};

/// The version of tmux's protocol. A server of another version says so, and runs nothing.
const PROTOCOL_VERSION: u32 = 8;

/// The size of a message's header: its kind, its whole length, the protocol's version and a pid.
const HEADER_BYTES: usize = 16;

/// The size limit of one message, with its header.
const MAX_MESSAGE_BYTES: usize = 16384;

// The kinds of messages.
const WRONG_VERSION: u32 = 12;
const TERMINAL_TYPE: u32 = 101;
const TERMINAL_NAME: u32 = 102;
const INTRODUCTION_DONE: u32 = 106;
const CLIENT_PID: u32 = 107;
const FOLDER: u32 = 108;
const CLIENT_FLAGS: u32 = 111;
const COMMAND: u32 = 200;
const EXIT: u32 = 203;
const SHUTDOWN: u32 = 210;
const OPEN_STREAM: u32 = 303;
const STREAM_DATA: u32 = 304;
const STREAM_READY: u32 = 305;

/// The client's flag that `tmux -u` sets, without which tmux prints `_` for what is not ASCII.
const UTF8_FLAG: u64 = 0x10000;

const STDOUT: u32 = 1;

/// What a command list printed, and whether all of it ran.
#[derive(Debug, Default, PartialEq)]
pub struct Output {
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    pub has_succeeded: bool,
}

/// Whether a server's `#{version}` is of the releases on which these messages are tested, 3.2 to 3.7.
pub fn knows_release(version: &str) -> bool {
    matches!(version.as_bytes(), [b'3', b'.', b'2'..=b'7'] | [b'3', b'.', b'2'..=b'7', b'a'..=b'z'])
}

/// Runs the command list that has these arguments, if the process `server` still has the socket.
///
/// It fails if the server is silent for `timeout`.
pub fn run(socket: &Path, server: u32, arguments: &[String], timeout: Duration) -> io::Result<Output> {
    let request = request(arguments)?;
    let exchange = || {
        let stream = connect(socket, timeout)?;
        // A server that has taken over the socket may be of any release.
        if os::peer_pid(&stream) != Some(server) {
            return Err(io::Error::other("another server has taken its socket"));
        }
        (&stream).write_all(&request)?;
        receive(BufReader::new(&stream), &stream)
    };
    exchange().map_err(|error| match error.kind() {
        io::ErrorKind::WouldBlock => io::Error::other(format!("it did not answer within {timeout:?}")),
        io::ErrorKind::UnexpectedEof => io::Error::other("the server closed the connection"),
        _ => error,
    })
}

fn connect(path: &Path, timeout: Duration) -> io::Result<UnixStream> {
    let socket = Socket::new(Domain::UNIX, Type::STREAM, None)?;
    // This also limits the wait for room in the backlog of a stopped server.
    socket.set_write_timeout(Some(timeout))?;
    socket.set_read_timeout(Some(timeout))?;
    socket.connect(&SockAddr::unix(path)?)?;
    Ok(OwnedFd::from(socket).into())
}

/// Returns the messages that introduce a client with no terminal, and then give its command list.
fn request(arguments: &[String]) -> io::Result<Vec<u8>> {
    let mut command = (arguments.len() as u32).to_ne_bytes().to_vec();
    for argument in arguments {
        if argument.contains('\0') {
            return Err(io::Error::other("an argument has a NUL character"));
        }
        command.extend(argument.bytes().chain([0]));
    }
    if HEADER_BYTES + command.len() > MAX_MESSAGE_BYTES {
        return Err(io::Error::other("the command is too long"));
    }
    let messages = [
        message(CLIENT_FLAGS, &UTF8_FLAG.to_ne_bytes()),
        message(TERMINAL_TYPE, b"\0"),
        message(TERMINAL_NAME, b"\0"),
        message(FOLDER, b"/\0"),
        message(CLIENT_PID, &std::process::id().to_ne_bytes()),
        message(INTRODUCTION_DONE, &[]),
        message(COMMAND, &command),
    ];
    Ok(messages.concat())
}

fn message(kind: u32, body: &[u8]) -> Vec<u8> {
    let header = [kind, (HEADER_BYTES + body.len()) as u32, PROTOCOL_VERSION, u32::MAX];
    [header.map(u32::to_ne_bytes).as_flattened(), body].concat()
}

/// Collects what the server prints, until it tells the client to exit.
fn receive(mut from_server: impl Read, mut to_server: impl Write) -> io::Result<Output> {
    let mut output = Output::default();
    loop {
        let mut header = [[0; 4]; 4];
        from_server.read_exact(header.as_flattened_mut())?;
        let [kind, length, ..] = header.map(u32::from_ne_bytes);
        if !(HEADER_BYTES..=MAX_MESSAGE_BYTES).contains(&(length as usize)) || kind == WRONG_VERSION {
            return Err(io::Error::other("the server speaks another protocol"));
        }
        let mut body = vec![0; length as usize - HEADER_BYTES];
        from_server.read_exact(&mut body)?;
        // The server does not exit until its clients have hung up.
        if kind == SHUTDOWN {
            return Err(io::Error::other("the server is exiting"));
        }
        // Each body of interest begins with a number: a stream, or the exit status.
        let Some((number, rest)) = body.split_first_chunk() else { continue };
        match (kind, u32::from_ne_bytes(*number)) {
            // The zeros say that the stream has opened with no error.
            (OPEN_STREAM, _) => {
                to_server.write_all(&message(STREAM_READY, [*number, [0; 4]].as_flattened()))?
            }
            (STREAM_DATA, STDOUT) => output.stdout.extend(rest),
            (STREAM_DATA, _) => output.stderr.extend(rest),
            (EXIT, status) => return Ok(Output { has_succeeded: status == 0, ..output }),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn numbered(kind: u32, number: u32, text: &str) -> Vec<u8> {
        message(kind, &[&number.to_ne_bytes(), text.as_bytes()].concat())
    }

    #[test]
    fn a_reply_that_is_cut_short_anywhere_is_an_error() {
        let reply = [
            numbered(OPEN_STREAM, 1, ""),
            numbered(STREAM_DATA, 1, "one\n"),
            numbered(STREAM_DATA, 2, "no pane\n"),
            numbered(EXIT, 1, ""),
        ]
        .concat();
        let whole = Output { stdout: b"one\n".into(), stderr: b"no pane\n".into(), has_succeeded: false };
        assert_eq!(receive(&reply[..], io::sink()).unwrap(), whole);
        assert!((0..reply.len()).all(|end| receive(&reply[..end], io::sink()).is_err()));
    }

    #[test]
    fn a_server_of_another_protocol_is_not_waited_for() {
        for reply in [message(WRONG_VERSION, &[]), vec![0xff; HEADER_BYTES], vec![0; HEADER_BYTES]] {
            assert!(receive(&reply[..], io::sink()).unwrap_err().to_string().contains("another protocol"));
        }
    }

    #[test]
    fn a_server_that_is_exiting_is_not_kept_waiting() {
        let error = receive(&message(SHUTDOWN, &[])[..], io::sink()).unwrap_err();
        assert_eq!(error.to_string(), "the server is exiting");
    }

    #[test]
    fn only_the_tested_releases_are_known() {
        for version in ["3.2a", "3.4", "3.7c"] {
            assert!(knows_release(version), "{version}");
        }
        for version in ["3.1c", "3.8", "3.20", "4.2", "3.7-rc", "next-3.7", "master", "openbsd-7.6", ""] {
            assert!(!knows_release(version), "{version}");
        }
    }

    #[test]
    fn a_server_that_has_taken_over_the_socket_is_sent_nothing() {
        let folder = tempfile::tempdir_in("/tmp").unwrap();
        let socket = folder.path().join("tmux");
        let listener = std::os::unix::net::UnixListener::bind(&socket).unwrap();
        let error = run(&socket, std::process::id() + 1, &["show".into()], Duration::from_secs(1));
        assert!(error.unwrap_err().to_string().contains("another server"));
        assert_eq!(listener.accept().unwrap().0.read(&mut [0]).unwrap(), 0);
    }

    #[test]
    fn a_command_that_tmux_would_misread_is_not_sent() {
        assert!(request(&["a\0b".into()]).is_err());
        assert!(request(&["a".repeat(MAX_MESSAGE_BYTES)]).is_err());
    }
}
