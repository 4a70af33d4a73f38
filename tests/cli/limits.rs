//! Clients that take too much of the socket, or stall on it.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use crate::commands::Hive;
use crate::setup::home::Home;
use crate::upgrades::until;

const PING: &[u8] = b"{\"v\":1,\"op\":\"ping\"}\n";

fn connect(hive: &Hive, bytes: &[u8]) -> UnixStream {
    let mut socket = UnixStream::connect(hive.0.run_dir().join("sock")).unwrap();
    socket.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    // One that is refused may be closed already.
    _ = socket.write_all(bytes);
    socket
}

fn answer(socket: &UnixStream) -> String {
    BufReader::new(socket).lines().next().unwrap().unwrap()
}

#[test]
fn a_process_with_too_many_connections_is_refused_and_others_are_served() {
    let hive = Hive(Home::new());
    let pid = hive.json(&["ping"])["pid"].take();
    let mut hoard: Vec<UnixStream> = (0..256).map(|_| connect(&hive, PING)).collect();
    assert!(hoard.iter().all(|socket| answer(socket).starts_with("{\"ok\"")));
    assert!(answer(&connect(&hive, PING)).contains("may have 256 connections"));
    assert_eq!(hive.json(&["ping"])["pid"], pid);
    hoard.pop();
    until("room for another", || answer(&connect(&hive, PING)).starts_with("{\"ok\""));
}

#[test]
fn a_client_that_never_reads_or_never_finishes_its_request_keeps_nobody_waiting() {
    let hive = Hive(Home::new());
    hive.json(&["ping"]);
    let (unfinished, mut deaf) = (connect(&hive, b"{\"v\":1,"), connect(&hive, b""));
    // Its answers fill the socket, so that the sidecar can neither write to it nor read on.
    deaf.set_write_timeout(Some(Duration::from_secs(1))).unwrap();
    while deaf.write_all(&PING.repeat(100)).is_ok() {}
    assert_eq!(hive.json(&["status"])["agents"], serde_json::json!([]));
    assert!(answer(&unfinished).contains("whole within 10s"));
}
