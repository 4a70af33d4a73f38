//! Detects the use of terminals with inotify, which reveals nothing of what was typed or printed.

use std::collections::HashMap;
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};

use muxhive_protocol::Millis;
use nix::sys::inotify::{AddWatchFlags as Flags, InitFlags, Inotify, WatchDescriptor};

const TERMINALS: &str = "/dev/pts";

/// Watches terminals, so that a pane in which nothing has happened need not be read.
pub struct TerminalActivity {
    inotify: Inotify,
    /// The watch on [`TERMINALS`] itself, which reports terminals that open or close.
    folder: WatchDescriptor,
    /// The terminals with no activity yet. Each watch fires once, so endless output costs one event.
    quiet: HashMap<PathBuf, QuietTty>,
    /// Whether a terminal has been used since the last [`Self::listen`], or might have been.
    is_active: bool,
}

/// A watched terminal that has not been used since its watch was added.
struct QuietTty {
    watch: WatchDescriptor,
    /// Since when the terminal has printed nothing, or `None` if only its input is watched.
    since: Option<Millis>,
}

impl TerminalActivity {
    /// Returns a watcher, or `None` if a trial on a new terminal shows that the kernel reports nothing.
    pub fn new() -> Option<Self> {
        let inotify = Inotify::init(InitFlags::IN_NONBLOCK | InitFlags::IN_CLOEXEC).ok()?;
        let folder = inotify.add_watch(TERMINALS, Flags::IN_CREATE | Flags::IN_DELETE).ok()?;
        let mut activity = Self { inotify, folder, quiet: HashMap::new(), is_active: false };
        let probe = nix::pty::openpty(None, None).ok()?;
        let path = nix::unistd::ttyname(&probe.slave).ok()?;
        activity.listen(&[&path], 0);
        activity.quiet_since(&path)?;
        nix::unistd::write(&probe.slave, b".").ok()?;
        (activity.has_activity() && activity.quiet_since(&path).is_none()).then_some(activity)
    }

    /// Watches for output on `panes`, for new terminals, and for input on any terminal of this user's, since
    /// the multiplexer's own keys reach no pane.
    pub fn listen(&mut self, panes: &[&Path], now: Millis) {
        // This drains the events so far, so that each watch that has fired is added again.
        self.has_activity();
        self.is_active = false;
        for path in crate::folder::list(TERMINALS) {
            let is_pane = panes.iter().any(|pane| pane.as_os_str() == path.as_os_str());
            let is_watched = self.quiet.get(&path).is_some_and(|quiet| quiet.since.is_some() == is_pane);
            if is_watched || path.ends_with("ptmx") {
                continue;
            }
            let events = if is_pane { Flags::IN_ACCESS | Flags::IN_MODIFY } else { Flags::IN_ACCESS };
            match self.inotify.add_watch(&path, events | Flags::IN_ONESHOT) {
                Ok(watch) => drop(self.quiet.insert(path, QuietTty { watch, since: is_pane.then_some(now) })),
                Err(_) => drop(self.quiet.remove(&path)),
            }
        }
        self.is_active = panes.iter().any(|pane| self.quiet_since(pane).is_none());
    }

    /// Whether a watched terminal has been used since [`Self::listen`], or might have been.
    pub fn has_activity(&mut self) -> bool {
        while let Ok(events) = self.inotify.read_events() {
            for event in events {
                let before = self.quiet.len();
                match event.name {
                    _ if event.mask.contains(Flags::IN_Q_OVERFLOW) => self.quiet.clear(),
                    Some(name) => drop(self.quiet.remove(&Path::new(TERMINALS).join(name))),
                    None => self.quiet.retain(|_, quiet| quiet.watch != event.wd),
                }
                self.is_active |= event.wd == self.folder || self.quiet.len() < before;
            }
        }
        self.is_active
    }

    /// Returns a descriptor that becomes readable when [`Self::has_activity`] may have a new answer.
    pub fn descriptor(&self) -> Option<OwnedFd> {
        self.inotify.as_fd().try_clone_to_owned().ok()
    }

    /// Returns since when a pane's terminal has printed nothing, as of the last call of another method.
    pub fn quiet_since(&self, pane: &Path) -> Option<Millis> {
        self.quiet.get(pane)?.since
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_terminal_is_quiet_until_it_prints_or_is_read() {
        let mut activity = TerminalActivity::new().unwrap();
        let ptys = [(); 3].map(|()| nix::pty::openpty(None, None).unwrap());
        let paths = ptys.each_ref().map(|pty| nix::unistd::ttyname(&pty.slave).unwrap());
        let paths = paths.each_ref().map(PathBuf::as_path);
        activity.listen(&paths, 1);
        nix::unistd::write(&ptys[0].slave, b"x").unwrap();
        nix::unistd::write(&ptys[1].master, b"\n").unwrap();
        nix::unistd::read(&ptys[1].slave, &mut [0]).unwrap();
        assert!(activity.has_activity());
        assert_eq!(paths.map(|path| activity.quiet_since(path)), [None, None, Some(1)]);
        activity.listen(&paths, 2);
        assert_eq!(paths.map(|path| activity.quiet_since(path)), [Some(2), Some(2), Some(1)]);
    }
}
