//! Running another program, with a deadline and a bound on what it may print.
//!
//! `process_control` and `wait-timeout` give the deadline, but deal with the child alone. This module also
//! kills its process group, and stops reading when the child exits though a background job holds the pipe.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Output, Stdio};
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

/// The environment variable that marks a repository's `setup`, `check` or `teardown`, and git with its hooks. These
/// run what an agent may have written, so nothing below them is the operator.
pub const REPOSITORY_COMMAND: &str = "MUXHIVE_COMMAND";

/// The limit on a program's stdout and stderr together, in MiB.
const MAX_OUTPUT_MIB: usize = 32;

/// How long a program has after SIGTERM to clean up, as git does with its lock files.
const KILL_GRACE: Duration = Duration::from_millis(250);

/// The longest wait between two checks of whether a program has exited.
const EXIT_POLL_MS: u16 = 20;

/// Runs a program to its end, and returns what it printed. The caller chooses its stdin.
///
/// A program that outlasts `timeout` or prints too much is killed, with its process group.
/// What a program that ends in time leaves in the background is neither waited for nor killed.
pub fn run(command: &mut Command, timeout: Duration) -> io::Result<Output> {
    let spawned = command.process_group(0).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut child = spawned.map_err(|error| {
        io::Error::new(error.kind(), format!("cannot run {}: {error}", command.get_program().display()))
    })?;
    collect_output(&mut child, timeout).inspect_err(|_| kill_group(child))
}

/// Runs a program as [`run`] does, with `input` as its stdin.
pub fn output(command: &mut Command, input: Option<&[u8]>, timeout: Duration) -> io::Result<Output> {
    // A file, unlike a pipe, never blocks its writer.
    let stdin = input.map_or(Ok(Stdio::null()), |input| {
        let mut file = tempfile::tempfile()?;
        file.write_all(input).and_then(|()| file.rewind()).map(|()| file.into())
    })?;
    run(command.stdin(stdin), timeout)
}

/// Waits for a child to exit, and returns `None` if it still runs after `timeout`.
pub fn wait(child: &mut Child, timeout: Duration) -> io::Result<Option<ExitStatus>> {
    let began = Instant::now();
    loop {
        let status = child.try_wait()?;
        if status.is_some() || began.elapsed() >= timeout {
            return Ok(status);
        }
        // Most programs exit very soon, so the checks start close together.
        let longest = Duration::from_millis(EXIT_POLL_MS.into());
        std::thread::sleep((began.elapsed() / 2).clamp(Duration::from_micros(100), longest));
    }
}

fn collect_output(child: &mut Child, timeout: Duration) -> io::Result<Output> {
    let began = Instant::now();
    let timed_out = || io::Error::new(ErrorKind::TimedOut, format!("it did not finish within {timeout:?}"));
    let pipes = [child.stdout.take().map(OwnedFd::from), child.stderr.take().map(OwnedFd::from)];
    let mut streams = pipes.map(|pipe| Stream { pipe: pipe.map(File::from), bytes: Vec::new() });
    let mut has_exited = false;
    while streams.iter().any(|stream| stream.pipe.is_some()) {
        let had_output = read_ready(&mut streams, if has_exited { 0 } else { EXIT_POLL_MS })?;
        if streams.iter().map(|stream| stream.bytes.len()).sum::<usize>() > MAX_OUTPUT_MIB << 20 {
            return Err(io::Error::other(format!("it printed more than {MAX_OUTPUT_MIB} MiB")));
        }
        // A background job can keep the pipes open long after the program has exited.
        if has_exited && !had_output {
            break;
        }
        if began.elapsed() >= timeout {
            return Err(timed_out());
        }
        has_exited = child.try_wait()?.is_some();
    }
    let status = wait(child, timeout.saturating_sub(began.elapsed()))?.ok_or_else(timed_out)?;
    let [stdout, stderr] = streams.map(|stream| stream.bytes);
    Ok(Output { status, stdout, stderr })
}

/// A child's stdout or stderr, with the bytes that have been read from it.
struct Stream {
    /// The pipe, until it has been read to its end.
    pipe: Option<File>,
    bytes: Vec<u8>,
}

/// Reads once from each pipe that is ready within `wait_ms`.
/// Returns true if a pipe was ready or a signal interrupted the wait, and false if the wait timed out.
fn read_ready(streams: &mut [Stream], wait_ms: u16) -> io::Result<bool> {
    let pipes = streams.iter().filter_map(|stream| stream.pipe.as_ref());
    let mut fds: Vec<_> = pipes.map(|pipe| PollFd::new(pipe.as_fd(), PollFlags::POLLIN)).collect();
    match poll(&mut fds, wait_ms) {
        Ok(0) => return Ok(false),
        Ok(_) | Err(Errno::EINTR) => {}
        Err(error) => return Err(error.into()),
    }
    let ready: Vec<bool> = fds.iter().map(|fd| fd.any() == Some(true)).collect();
    let mut chunk = [0; 16 * 1024];
    for (stream, is_ready) in streams.iter_mut().filter(|stream| stream.pipe.is_some()).zip(ready) {
        let Some(pipe) = stream.pipe.as_mut().filter(|_| is_ready) else { continue };
        match pipe.read(&mut chunk) {
            Ok(0) => stream.pipe = None,
            Ok(length) => stream.bytes.extend_from_slice(&chunk[..length]),
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(true)
}

fn kill_group(mut child: Child) {
    let group = Pid::from_raw(child.id().cast_signed());
    // Signalling fails only when nothing of ours is left in the group.
    _ = killpg(group, Signal::SIGTERM);
    _ = wait(&mut child, KILL_GRACE);
    _ = killpg(group, Signal::SIGKILL);
    // A process that is stuck in the kernel, as on a lost network disk, dies only when its call returns.
    std::thread::spawn(move || child.wait());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn more_than_a_pipe_holds_passes_through() {
        let input = vec![b'x'; 1 << 20];
        let printed = output(&mut Command::new("cat"), Some(&input), Duration::from_secs(60)).unwrap();
        assert_eq!(printed.stdout, input);
    }

    const LONG_TIMEOUT: Duration = Duration::from_secs(60);

    fn sh(script: &str, timeout: Duration) -> io::Result<Output> {
        run(Command::new("sh").args(["-c", script]).stdin(Stdio::null()), timeout)
    }

    #[test]
    fn a_program_that_hangs_times_out_whatever_it_does_with_its_output() {
        for script in [
            "exec sleep 600",
            "exec sleep 600 >/dev/null 2>&1",
            "trap '' TERM; while :; do echo busy; sleep 0.01; done",
        ] {
            let error = sh(script, Duration::from_millis(200)).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::TimedOut, "{script}");
        }
    }

    #[test]
    fn a_program_that_prints_without_end_is_killed() {
        for script in ["yes", "yes >&2"] {
            assert_eq!(sh(script, LONG_TIMEOUT).unwrap_err().to_string(), "it printed more than 32 MiB");
        }
    }

    #[test]
    fn a_background_job_is_neither_waited_for_nor_killed() {
        let output = sh("sleep 600 & echo $!; echo oops >&2; exit 3", LONG_TIMEOUT).unwrap();
        let job = String::from_utf8(output.stdout).unwrap().trim().parse().unwrap();
        let was_running = crate::process(job).is_some();
        nix::sys::signal::kill(Pid::from_raw(job.cast_signed()), Signal::SIGKILL).unwrap();
        assert!(was_running);
        assert_eq!((output.status.code(), &output.stderr[..]), (Some(3), &b"oops\n"[..]));
    }
}
