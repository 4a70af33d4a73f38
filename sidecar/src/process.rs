//! Running another program on some input, with a deadline.

use std::io::{Seek, Write};
use std::process::{Command, Output, Stdio};
use std::time::Duration;

use anyhow::Result;
use muxhive_hooks::subprocess;

/// Gives the program `input`. It is killed, with its process group, if it outlasts `limit` or prints too much.
pub fn output(command: &mut Command, input: Option<&[u8]>, limit: Duration) -> Result<Output> {
    // A file, unlike a pipe, never blocks its writer.
    let stdin = input.map_or(Ok(Stdio::null()), |input| {
        let mut file = tempfile::tempfile()?;
        file.write_all(input).and_then(|()| file.rewind()).map(|()| file.into())
    })?;
    Ok(subprocess::run(command.stdin(stdin), limit)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn more_than_a_pipe_holds_passes_through() {
        let input = vec![b'x'; 1 << 20];
        assert_eq!(
            output(&mut Command::new("cat"), Some(&input), Duration::from_secs(60)).unwrap().stdout,
            input
        );
    }
}
