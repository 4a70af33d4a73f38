//! Finds the process of each pane, which zellij's socket does not report.

use std::collections::BTreeMap;

use muxhive_os::{self as os, Process};
use muxhive_protocol::ProcessKey;

/// The process that zellij started in each pane, by pane number.
#[derive(Default)]
pub struct Pids(BTreeMap<u32, ProcessKey>);

impl Pids {
    /// Returns the pid of a pane's process, if it has been found.
    pub fn of(&self, pane: u32) -> Option<u32> {
        self.0.get(&pane).map(|key| key.pid)
    }

    /// Searches the server's children for the process of each `running` pane that has none yet.
    pub fn refresh(&mut self, server: u32, running: &[u32]) {
        self.0.retain(|pane, key| running.contains(pane) && !os::has_ended(*key));
        if running.iter().all(|pane| self.0.contains_key(pane)) {
            return;
        }
        let server_arguments = os::arguments(server);
        for child in os::children(server).into_iter().filter_map(os::process).filter(has_a_terminal) {
            // Until it execs, a child has the server's environment, which may name a pane of an outer zellij.
            let pid = child.key.pid;
            let has_execed = os::arguments(pid) != server_arguments;
            // macOS hides the environment of its own shells, but not that of an agent in their foreground.
            let pane_of = |pid| os::variable(pid, "ZELLIJ_PANE_ID")?.parse().ok();
            let pane = has_execed.then(|| pane_of(pid).or_else(|| pane_of(child.foreground?))).flatten();
            if let Some(pane) = pane.filter(|pane| running.contains(pane)) {
                self.0.entry(pane).or_insert(child.key);
            }
        }
    }

    /// Records a pid that the plugin reported, for a process that has dropped or hidden its environment.
    pub fn record(&mut self, server: u32, pane: u32, pid: u32) {
        if let Some(process) = os::process(pid).filter(|process| process.parent == server) {
            self.0.insert(pane, process.key);
        }
    }
}

/// Whether a child of the server leads a job on a terminal, which the commands that plugins run do not.
fn has_a_terminal(child: &Process) -> bool {
    child.group == child.key.pid && child.foreground.is_some()
}
