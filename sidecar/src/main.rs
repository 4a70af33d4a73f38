//! The `muxhive` binary: the command line, the hook shim and the sidecar.

mod cli;
mod client;

use std::process::ExitCode;

fn main() -> ExitCode {
    // A hook runs at every tool call, so it starts nothing that it does not need.
    if let Some(code) = muxhive_hooks::shim::run_if_hook() {
        return code;
    }
    // `muxhive run` starts this binary again, to lead the session of the agent's own terminal.
    if std::env::args_os().nth(1).is_some_and(|first| first == muxhive_pty::LEADER) {
        return muxhive_pty::lead();
    }
    // A sleeping agent's pane runs this binary, which has to keep the agent's whole environment.
    if std::env::args_os().nth(1).is_some_and(|first| first == muxhive_pty::SLEEPER) {
        return muxhive_pty::sleep();
    }
    // Secrets such as Slack's tokens leave the environment, so that no child process inherits them.
    #[expect(unsafe_code, reason = "no thread has been started yet")]
    unsafe {
        muxhive_daemon::secret_variables::take_from_environment(muxhive_daemon::SECRET_VARIABLES);
    }
    cli::run()
}
