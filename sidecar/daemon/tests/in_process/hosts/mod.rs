//! Links between machines. The transport is bash, which joins its stdin and stdout to a port of the test's.

mod hostile;
mod paired;

use muxhive_protocol::{BRIDGE_MARKER, LINK_VERSION, request};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::net::TcpListener;
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};

/// The name of the host.
const HOST: &str = "gpu";

/// The port at which the test plays the host.
struct Port(TcpListener);

impl Port {
    async fn open() -> Self {
        Self(TcpListener::bind("127.0.0.1:0").await.unwrap())
    }

    /// Returns the request that adds this port as the host.
    fn host_add(&self) -> request::HostAdd {
        let port = self.0.local_addr().unwrap().port();
        let script = format!("exec 3<>/dev/tcp/127.0.0.1/{port}; cat <&3 & exec cat >&3");
        request::HostAdd { name: HOST.into(), command: vec!["/bin/bash".into(), "-c".into(), script] }
    }

    /// Takes the next connection, and prints what a login and `muxhive bridge` would.
    async fn accept(&self) -> Wire {
        self.accept_with_version(LINK_VERSION).await
    }

    async fn accept_with_version(&self, link: u32) -> Wire {
        let (stream, _) = self.0.accept().await.unwrap();
        stream.set_nodelay(true).unwrap();
        let (reader, writer) = stream.into_split();
        let mut wire = Wire { lines: BufReader::new(reader).lines(), writer };
        wire.write(&format!("\x1b[32mWelcome\n{{\"frame\":\"hello\"}}\nno newline\n{BRIDGE_MARKER}")).await;
        wire.send(json!({"frame": "hello", "link": link, "version": "9.9.9", "instance": 1})).await;
        wire
    }
}

/// The far end of one connection.
struct Wire {
    lines: Lines<BufReader<OwnedReadHalf>>,
    writer: OwnedWriteHalf,
}

impl Wire {
    /// Writes a line, and returns whether the near end was still there.
    async fn write(&mut self, line: &str) -> bool {
        self.writer.write_all(format!("{line}\n").as_bytes()).await.is_ok()
    }

    async fn send(&mut self, frame: Value) {
        assert!(self.write(&frame.to_string()).await);
    }

    /// Returns the next frame of this kind.
    async fn expect(&mut self, kind: &str) -> Value {
        loop {
            let frame: Value = serde_json::from_str(&self.lines.next_line().await.unwrap().unwrap()).unwrap();
            if frame["frame"] == kind {
                return frame;
            }
        }
    }
}
