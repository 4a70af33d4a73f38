//! Which panes of one multiplexer have printed or been typed at since the last poll, where the system can tell.

use std::collections::BTreeMap;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use muxhive_mux::Pane;
use muxhive_os::{self as os, TerminalActivity};
use muxhive_protocol::Millis;

/// Watches the terminals of one multiplexer's panes for any input or output, without reading it.
#[derive(Default)]
pub struct PaneActivity {
    /// The watch on the terminals, from the first poll on, if the system has one.
    terminal_activity: Option<TerminalActivity>,
    /// The terminal device of each pane, by the pane's id.
    terminals: BTreeMap<String, PathBuf>,
    /// Whether every pane in which something runs is in `terminals`.
    has_all_terminals: bool,
    /// When anything was last typed or printed, or might have been.
    pub last_at: Millis,
}

impl PaneActivity {
    /// Starts to watch these panes, and stops watching others. It must be called before they are read.
    pub fn listen(&mut self, panes: &[Pane], now: Millis) {
        self.record_activity(now);
        self.terminal_activity = self.terminal_activity.take().or_else(TerminalActivity::new);
        let Some(terminal_activity) = &mut self.terminal_activity else { return };
        let terminal = |pane: &Pane| Some((pane.id.clone(), os::terminal(pane.pid?)?));
        self.terminals = panes.iter().filter_map(terminal).collect();
        self.has_all_terminals =
            panes.iter().all(|it| it.pid.is_none() || self.terminals.contains_key(&it.id));
        terminal_activity.listen(&self.terminals.values().map(PathBuf::as_path).collect::<Vec<&Path>>(), now);
    }

    /// Notes any activity since the last call.
    pub fn record_activity(&mut self, now: Millis) {
        if self.terminal_activity.as_mut().is_none_or(TerminalActivity::has_activity) {
            self.last_at = now;
        }
    }

    /// Returns a descriptor that becomes readable at activity, unless some pane's would go unnoticed.
    pub fn descriptor(&self) -> Option<OwnedFd> {
        self.terminal_activity.as_ref().filter(|_| self.has_all_terminals)?.descriptor()
    }

    /// Returns since when a pane is known to have been quiet.
    pub fn quiet_since(&self, pane: &str) -> Option<Millis> {
        self.terminal_activity.as_ref()?.quiet_since(self.terminals.get(pane)?)
    }

    /// Whether a pane is known to have printed since it was last read.
    pub fn has_printed(&self, pane: &str) -> bool {
        self.terminals.contains_key(pane) && self.quiet_since(pane).is_none()
    }
}
