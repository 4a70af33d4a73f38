//! Ends processes, and puts right the terminal of one that does not do so itself.

use std::fs::OpenOptions;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;

use muxhive_protocol::ProcessKey;
use nix::fcntl::OFlag;
use nix::sys::signal::{self, Signal};
use nix::sys::termios::{InputFlags, LocalFlags, OutputFlags, SetArg, tcgetattr, tcsetattr};
use nix::unistd::Pid;

/// How many descendants of one process are listed at most.
const MAX_DESCENDANTS: usize = 10_000;

/// The output that undoes what a full-screen program asks of a terminal.
const RESET_MODES: &str = concat!(
    "\x1b[?2026l",                                             // Synchronised output.
    "\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1006l\x1b[?1007l", // The mouse.
    "\x1b[?1004l\x1b[?2004l\x1b[?2031l", // Reports of focus, pastes and the colour scheme.
    "\x1b[<u\x1b[?1049l\x1b[<u",         // The alternate screen, and the extended keys of each screen.
    "\x1b[>4;0m\x1b[?7h\x1b[0m\x1b[?25h", // Modified keys, wrapping, attributes and the cursor.
    "\x1b]0;\x07",                       // The title.
);

/// The signal that wakes a sleeping agent's sleeper. Any other program ignores it by default.
pub const WAKE_SIGNAL: Signal = Signal::SIGURG;

/// Asks a sleeper to start its agent again. A process that has ended, or whose pid is reused, gets no signal.
pub fn wake(sleeper: ProcessKey) {
    send(sleeper, WAKE_SIGNAL);
}

/// Asks a process to exit, even if it is suspended. A process that has ended, or whose pid is reused, gets no signal.
pub fn terminate(process: ProcessKey) {
    send(process, Signal::SIGTERM);
    send(process, Signal::SIGCONT);
}

/// Ends a process at once. A process that has ended, or whose pid is reused, gets no signal.
pub fn kill(process: ProcessKey) {
    send(process, Signal::SIGKILL);
}

fn send(process: ProcessKey, signal: Signal) {
    let pid = crate::find(process).and_then(|found| i32::try_from(found.key.pid).ok());
    // To the kernel, 0 means the caller's own process group.
    if let Some(pid) = pid.filter(|pid| *pid > 0) {
        signal::kill(Pid::from_raw(pid), signal)
            .unwrap_or_else(|error| tracing::debug!("cannot send {signal} to {pid}: {error}"));
    }
}

/// Returns those of `roots` that still run, and all their descendants, the oldest generation first.
/// A process that `is_spared` is left out, with everything below it.
pub fn with_descendants(roots: &[ProcessKey], is_spared: impl Fn(ProcessKey) -> bool) -> Vec<ProcessKey> {
    let running = roots.iter().copied().filter(|root| crate::find(*root).is_some());
    let mut found: Vec<_> = running.filter(|root| !is_spared(*root)).collect();
    for index in 0..MAX_DESCENDANTS {
        let Some(parent) = found.get(index) else { break };
        let children = crate::children(parent.pid).into_iter().filter_map(crate::process);
        let new = children.map(|child| child.key).filter(|key| !found.contains(key) && !is_spared(*key));
        found.extend(new.collect::<Vec<_>>());
    }
    found
}

/// Sets a process's terminal as a shell expects to find it, if the process has that terminal's keyboard.
/// This is output to the terminal, and types nothing.
pub fn reset_terminal(process: ProcessKey) -> io::Result<()> {
    let in_foreground = crate::find(process).filter(crate::Process::has_keyboard);
    let Some(path) = in_foreground.and_then(|found| crate::terminal(found.key.pid)) else { return Ok(()) };
    let flags = OFlag::O_NOCTTY | OFlag::O_NONBLOCK;
    let mut terminal = OpenOptions::new().write(true).custom_flags(flags.bits()).open(path)?;
    let mut modes = tcgetattr(&terminal)?;
    modes.input_flags |= InputFlags::ICRNL;
    modes.output_flags |= OutputFlags::OPOST;
    modes.local_flags |= LocalFlags::ICANON | LocalFlags::ECHO | LocalFlags::ISIG | LocalFlags::IEXTEN;
    tcsetattr(&terminal, SetArg::TCSANOW, &modes)?;
    terminal.write_all(RESET_MODES.as_bytes())
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;

    use super::*;

    #[test]
    fn a_process_that_only_has_the_same_pid_gets_no_signal() {
        let mut child = std::process::Command::new("sleep").arg("60").spawn().unwrap();
        let key = crate::process(child.id()).unwrap().key;
        let this_process = crate::process(std::process::id()).unwrap().key;
        assert!(with_descendants(&[this_process], |_| false).contains(&key));
        assert!(!with_descendants(&[this_process], |other| other == key).contains(&key));

        kill(ProcessKey { started: key.started + 1, ..key });
        terminate(key);
        assert_eq!(child.wait().unwrap().signal(), Some(Signal::SIGTERM as i32));
    }
}
