//! The payload on stdin, which may never end.

use std::io::stdin;
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, poll};
use serde_json::Value;

use crate::payload;

/// A payload that looks finished is taken as soon as stdin has been quiet this long.
const SETTLE_MS: u16 = 20;
const STALL_MS: u16 = 500;
const LONGEST: Duration = Duration::from_secs(2);
/// A harness that is busy writes a large payload in fits and starts.
const LARGE: usize = 64 * 1024;
const LARGE_STALL_MS: u16 = 5000;
const LARGE_LONGEST: Duration = Duration::from_secs(20);
const LARGEST: usize = 128 << 20;

/// To give up on the payload of an agent on a leash would let its tool run unchecked. Gemini takes minutes to draw
/// a huge call before it writes a byte.
const LEASHED_STALL_MINUTES: u32 = 60;

/// The payload, or else the bytes that were not one.
pub fn read(is_leashed: impl Fn() -> bool) -> Result<Value, Vec<u8>> {
    let mut started = Instant::now();
    let mut bytes = Vec::new();
    let mut chunk = [0; 64 * 1024];
    while bytes.len() < LARGEST
        && started.elapsed() < if bytes.len() < LARGE { LONGEST } else { LARGE_LONGEST }
    {
        if !readable(SETTLE_MS) {
            if bytes.trim_ascii_end().ends_with(b"}")
                && let Some(payload) = payload::parse(&bytes)
            {
                return Ok(payload);
            }
            if !readable(if bytes.len() < LARGE { STALL_MS } else { LARGE_STALL_MS }) {
                if !(is_leashed() && (0..LEASHED_STALL_MINUTES).any(|_| readable(60_000))) {
                    break;
                }
                started = Instant::now();
            }
        }
        match nix::unistd::read(stdin(), &mut chunk) {
            Ok(length @ 1..) => bytes.extend_from_slice(&chunk[..length]),
            Err(Errno::EINTR | Errno::EAGAIN) => {}
            Ok(0) | Err(_) => break,
        }
    }
    payload::parse(&bytes).ok_or(bytes)
}

fn readable(within_ms: u16) -> bool {
    poll(&mut [PollFd::new(stdin().as_fd(), PollFlags::POLLIN)], within_ms) != Ok(0)
}
