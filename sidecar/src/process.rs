//! Running another program, with a deadline.

use std::io::{ErrorKind, Read, Seek, Write};
use std::os::fd::AsFd;
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, poll};

/// Why a program gave no output.
#[derive(Debug, thiserror::Error)]
#[error("it did not answer within {0:?}")]
pub struct TimedOut(Duration);

/// Gives the program `input`, and kills it if it has not closed its output within `limit`.
pub fn output(command: &mut Command, input: Option<&[u8]>, limit: Duration) -> Result<Output> {
    // A file, unlike a pipe, never blocks its writer.
    let stdin = input.map_or(Ok(Stdio::null()), |input| {
        let mut file = tempfile::tempfile()?;
        file.write_all(input).and_then(|()| file.rewind()).map(|()| file.into())
    })?;
    let spawned = command.stdin(stdin).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut child = spawned.with_context(|| format!("cannot run {}", command.get_program().display()))?;
    let pipes = child.stdout.take().zip(child.stderr.take()).context("the program has no pipes")?;
    let read = drain([pipes.0.into(), pipes.1.into()], limit);
    if read.is_err() {
        child.kill()?;
    }
    let status = child.wait()?;
    let [stdout, stderr] = read?;
    Ok(Output { status, stdout, stderr })
}

fn drain(pipes: [std::os::fd::OwnedFd; 2], limit: Duration) -> Result<[Vec<u8>; 2]> {
    let (deadline, mut read) = (Instant::now() + limit, [Vec::new(), Vec::new()]);
    let mut open: Vec<(usize, std::fs::File)> = pipes.into_iter().map(Into::into).enumerate().collect();
    let mut chunk = [0; 16 * 1024];
    while !open.is_empty() {
        let left = deadline.saturating_duration_since(Instant::now());
        let mut fds: Vec<PollFd> =
            open.iter().map(|(_, it)| PollFd::new(it.as_fd(), PollFlags::POLLIN)).collect();
        match poll(&mut fds, u16::try_from(left.as_millis()).unwrap_or(u16::MAX)) {
            Ok(0) => bail!(TimedOut(limit)),
            Ok(_) | Err(Errno::EINTR) => {}
            Err(error) => return Err(error.into()),
        }
        let Some(ready) = fds.iter().position(|fd| fd.any() == Some(true)) else { continue };
        let (stream, pipe) = &mut open[ready];
        match pipe.read(&mut chunk) {
            Ok(0) => drop(open.remove(ready)),
            Ok(length) => read[*stream].extend_from_slice(&chunk[..length]),
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(read)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_that_hangs_is_given_up_on() {
        let hung = output(Command::new("sleep").arg("600"), None, Duration::from_millis(20));
        assert!(hung.unwrap_err().is::<TimedOut>());
    }

    #[test]
    fn more_than_a_pipe_holds_passes_through() {
        let input = vec![b'x'; 1 << 20];
        assert_eq!(
            output(&mut Command::new("cat"), Some(&input), Duration::from_secs(60)).unwrap().stdout,
            input
        );
    }
}
