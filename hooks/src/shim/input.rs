//! Reads the payload from stdin, which a harness may never close.

use std::io::stdin;
use std::os::fd::AsFd;
use std::panic::catch_unwind;
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, poll};
use serde_json::Value;

use crate::payload;

/// How long stdin must be quiet before a payload that seems complete is taken.
const SETTLE_MS: u16 = 20;
/// How long stdin may be silent before the payload is given up on.
const IDLE_TIMEOUT_MS: u16 = 500;
const READ_TIMEOUT: Duration = Duration::from_secs(2);
/// The size in bytes from which a payload gets longer timeouts, since a busy harness writes it in bursts.
const LARGE_BYTES: usize = 64 * 1024;
const LARGE_IDLE_TIMEOUT_MS: u16 = 5000;
const LARGE_READ_TIMEOUT: Duration = Duration::from_secs(20);
/// The size of the first read. Most payloads fit, and each further page would cost a page fault.
const FIRST_CHUNK_BYTES: usize = 4096;
const MAX_PAYLOAD: usize = 128 << 20;

/// How long stdin may be silent for an agent on a leash, whose tool must not run unchecked.
/// Gemini CLI takes minutes to draw a huge call before it writes a byte.
const LEASHED_IDLE_TIMEOUT_MINUTES: u32 = 60;

/// Returns the payload, or else the bytes that could not be parsed as one.
pub fn read(is_leashed: impl Fn() -> bool) -> Result<Value, Vec<u8>> {
    let mut started = Instant::now();
    let mut bytes = Vec::new();
    let mut chunk = Vec::new();
    while bytes.len() < MAX_PAYLOAD
        && started.elapsed() < if bytes.len() < LARGE_BYTES { READ_TIMEOUT } else { LARGE_READ_TIMEOUT }
    {
        if !wait_for_input(SETTLE_MS) {
            if bytes.trim_ascii_end().ends_with(b"}")
                && let Some(payload) = parse(&bytes)
            {
                return Ok(payload);
            }
            let idle_ms = if bytes.len() < LARGE_BYTES { IDLE_TIMEOUT_MS } else { LARGE_IDLE_TIMEOUT_MS };
            if !wait_for_input(idle_ms) {
                if !(is_leashed() && (0..LEASHED_IDLE_TIMEOUT_MINUTES).any(|_| wait_for_input(60_000))) {
                    break;
                }
                started = Instant::now();
            }
        }
        chunk.resize(bytes.len().clamp(FIRST_CHUNK_BYTES, LARGE_BYTES), 0);
        match nix::unistd::read(stdin(), &mut chunk) {
            Ok(length @ 1..) => bytes.extend_from_slice(&chunk[..length]),
            Err(Errno::EINTR | Errno::EAGAIN) => {}
            Ok(0) | Err(_) => break,
        }
    }
    parse(&bytes).ok_or(bytes)
}

/// Parses a payload. One that makes the parser panic counts as unreadable, so that its tool can be refused.
fn parse(bytes: &[u8]) -> Option<Value> {
    let parsed = catch_unwind(|| {
        // Tests can make a debug build panic here, with `MUXHIVE_PANIC_AT=payload`.
        super::panic_point("payload");
        payload::parse(bytes)
    });
    parsed.ok()?
}

fn wait_for_input(within_ms: u16) -> bool {
    poll(&mut [PollFd::new(stdin().as_fd(), PollFlags::POLLIN)], within_ms) != Ok(0)
}
