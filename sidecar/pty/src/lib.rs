//! The wrapper behind `muxhive run`: a pseudo-terminal around an agent, which keeps the person's keys apart
//! from the messages that muxhive types.
//!
//! Three processes take part. The wrapper ([`run`]) stays in the pane's job and relays bytes and signals. Its
//! child, the leader ([`lead`]), leads the session on the inner terminal. The agent is the leader's child.
//! The sidecar reads the agent's screen with [`snapshot`], and types through a [`Fence`].
//!
//! # Why not `portable-pty`
//!
//! `docs/run.md` promises that inherited files and a redirected stderr pass through, and `portable-pty` 0.9
//! cannot keep that promise. Its `spawn_command` closes every descriptor above 2 and puts stderr on the
//! terminal, with no way to turn either off, so `muxhive run -- CMD <(...) 2>log` would break. The journey
//! `wrapper_passes_on_bytes_signals_and_exit_codes` tests both. Its writer also types a newline and EOF when
//! it is dropped, which is input that no guard has allowed.
//!
//! Using only its `openpty` and `resize` avoids all that, but takes more code than the calls that they would
//! replace: the inner end has to be reopened by name, the outer end is available only as a raw descriptor,
//! which needs `unsafe`, and the terminal's settings have to be copied separately.

mod keyboard;
mod launch;
mod leader;
mod proxy;
mod relay;
mod screen;
mod shell;
mod sleeper;
mod socket;

use muxhive_os::{self as os, Process};
use nix::unistd::{Pid, getsid};

pub use launch::run;
pub use leader::{LEADER, lead};
pub use proxy::upstream::tls_config;
pub use shell::{Shell, shell_init};
pub use sleeper::{Resume, SLEEPER, SleeperFile, sleep, sleeper_under};
pub use socket::{Fence, snapshot};

/// Whether a process is the leader of a wrapper's inner session.
fn is_leader(pid: u32) -> bool {
    os::arguments(pid).get(1).is_some_and(|argument| argument == LEADER)
}

/// Returns the wrapper on whose terminal a process runs, if there is one.
pub fn wrapper_of(pid: u32) -> Option<Process> {
    let session = getsid(Some(Pid::from_raw(pid.try_into().ok()?))).ok()?.as_raw().try_into().ok();
    os::process(os::process(session.filter(|session| is_leader(*session))?)?.parent)
}

/// Returns the pid of the inner session's leader, if `process` is a wrapper.
pub fn leader_of(process: &Process) -> Option<u32> {
    let children = process.name.starts_with("muxhive").then(|| os::children(process.key.pid))?;
    children.into_iter().find(|child| is_leader(*child))
}

/// The arguments that a wrapper was started with.
#[derive(Debug, PartialEq, Eq)]
pub struct Invocation {
    /// Whether `--proxy` was given.
    pub proxied: bool,
    /// The command as the person typed it, without what the wrapper adds for hooks or the proxy.
    pub command: Vec<String>,
}

impl Invocation {
    fn parse(arguments: Vec<String>) -> Self {
        let mut words = arguments.into_iter().skip(1).skip_while(|word| word != "run").skip(1).peekable();
        let mut proxied = false;
        while let Some(option) = words.next_if(|word| word.starts_with('-')) {
            match option.as_str() {
                "--" => break,
                "--proxy" => proxied = true,
                "--proxy-port" => _ = words.next(),
                _ => {}
            }
        }
        Self { proxied, command: words.collect() }
    }
}

/// Returns how the wrapper around a process was started, or `None` if no wrapper is around it.
pub fn invocation(pid: u32) -> Option<Invocation> {
    Some(Invocation::parse(os::arguments(wrapper_of(pid)?.key.pid)))
}

/// Whether a process is itself the command of a `muxhive run --proxy`, and not a child of that command.
pub fn is_proxied(process: &Process) -> bool {
    is_leader(process.parent) && invocation(process.key.pid).is_some_and(|invocation| invocation.proxied)
}

/// Whether the pane's keys reach a process, through any wrappers around it.
pub fn has_keyboard(process: &Process) -> bool {
    process.has_keyboard() && wrapper_of(process.key.pid).is_none_or(|wrapper| has_keyboard(&wrapper))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wrappers_options_end_where_its_command_begins() {
        for (line, proxied, command) in [
            ("muxhive run claude --proxy", false, "claude --proxy"),
            ("muxhive run -- --proxy run", false, "--proxy run"),
            ("muxhive run --proxy --proxy-port 80 -- 7 -c", true, "7 -c"),
            ("muxhive --json run --proxy-port=80 --proxy pi", true, "pi"),
        ] {
            let invocation = Invocation::parse(line.split(' ').map(String::from).collect());
            assert_eq!((invocation.proxied, &*invocation.command.join(" ")), (proxied, command), "{line}");
        }
    }
}
