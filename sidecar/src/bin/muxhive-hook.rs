//! The binary that installed hooks call. It holds only the shim and the sleeper of a sleeping agent's pane, so it
//! loads faster than `muxhive`, and takes less memory.
//!
//! Harnesses start the MCP server through the same symlink as their hooks, so any other command is passed
//! to the `muxhive` beside this binary.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

fn main() -> ExitCode {
    // Without HOME the user is looked up, and a static glibc cannot safely load the system's modules for that.
    if std::env::var_os("HOME").is_none_or(|home| home.is_empty()) {
        _ = muxhive_command().map(|mut command| command.exec());
    }
    muxhive_hooks::shim::run_if_hook().unwrap_or_else(|| {
        if std::env::args_os().nth(1).is_some_and(|first| first == muxhive_pty::SLEEPER) {
            return muxhive_pty::sleep();
        }
        let (Ok(error) | Err(error)) = muxhive_command().map(|mut command| command.exec());
        eprintln!("muxhive-hook: cannot run the muxhive beside it: {error}; install muxhive again");
        ExitCode::FAILURE
    })
}

fn muxhive_command() -> io::Result<Command> {
    // On macOS, the path of this process is that of the symlink.
    let own_path = muxhive_os::binary()?.canonicalize()?;
    let path = own_path.with_file_name("muxhive");
    if path.canonicalize()? == own_path {
        return Err(io::Error::other("it is this same file"));
    }
    let mut command = Command::new(path);
    command.args(std::env::args_os().skip(1));
    Ok(command)
}
