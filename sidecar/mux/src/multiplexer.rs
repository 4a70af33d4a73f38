//! The trait that both adapters implement, and the wording that they share.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use muxhive_core::delivery::PaneWriter;
use muxhive_core::pane::Pane;
use muxhive_core::screen::Capture;
use muxhive_protocol::{Attachment, Floor, Keys, Request, Response, Shortcut, Split, fail};

pub type Result<T, E = muxhive_protocol::Error> = std::result::Result<T, E>;

/// One tmux server or zellij session.
///
/// Calls block, come from several threads, and give up within a few seconds when the multiplexer hangs.
/// Only `focus`, `switch`, `sidebar`, `up` and visits may change what the person sees or where their keys go.
pub trait Mux: PaneWriter {
    /// Returns the pid of the multiplexer's server, which lives as long as the multiplexer does.
    fn server_pid(&self) -> u32;

    /// Returns the server's version as it states it, such as `3.3a`.
    fn version(&self) -> String;

    /// Lists every terminal pane but the sidebar, including those of background tabs and detached sessions.
    fn panes(&self) -> Result<Vec<Pane>>;

    /// Captures the screen of each pane, in order. A pane that cannot be read gives `None`.
    fn capture(&self, panes: &[&Pane]) -> Result<Vec<Option<Capture>>>;

    /// Moves the person to a pane. `from` is the pane that they asked from, if it is in this multiplexer.
    fn focus(&self, pane: &str, from: Option<&str>) -> Result<()>;

    /// Adds the bar, the floor and the keys, unless they are present already. Returns notes to print for the person.
    fn up(&self) -> Result<Vec<String>>;

    /// Removes what [`Mux::up`] added, the sidebar and the windows' lights, even if an earlier sidecar added them.
    fn down(&self) -> Result<()>;

    /// Updates the bar, the windows' lights and the floor's views. Call it at each change, and at least every 5 s.
    fn show(&self, floor: &Floor) -> Result<()>;

    /// Whether the last [`Mux::show`] came upon a change since the panes were listed, or left something to show that
    /// only a listing can place. While the agents rest, nothing else reveals what a script does to the focus.
    fn needs_poll(&self) -> bool {
        false
    }

    /// Returns the warnings that `muxhive doctor` prints about this multiplexer, each with its fix.
    fn diagnostics(&self) -> Vec<String>;

    /// Sets the keys that [`Mux::up`] adds, in place of any earlier ones.
    fn bind(&self, keys: &Keys) -> Result<()>;

    /// Shows printable text briefly to everyone attached. tmux can limit that to the clients in `pane`.
    fn show_message(&self, text: &str, pane: Option<&str>) -> Result<()>;

    /// Returns the devices through which an escape sequence reaches the attached people's terminals.
    fn terminals(&self) -> Result<Vec<PathBuf>>;

    /// Moves the person to a pane of another server of this kind. Returns false if that is not possible.
    fn switch(&self, _socket: &Path, _pane: &str, _from: Option<&str>) -> Result<bool> {
        Ok(false)
    }

    /// Switches the sidebar of `pane`'s session on or off, or with no `on` to what it is not. Returns whether it is on.
    fn sidebar(&self, _pane: Option<&str>, _on: Option<bool>) -> Result<bool> {
        fail!(
            Refused,
            "only tmux can add a sidebar to a running session; in zellij, start one with `zellij --layout \
             layouts/sidebar.kdl`, or add a tab with `zellij action new-tab --layout layouts/sidebar.kdl`. \
             That file is in muxhive's repository and in its release archive"
        )
    }

    /// Prepares for the terminal of the process `visitor` to show a pane, and returns the command that attaches it.
    ///
    /// That terminal's keys count as a person's, but its pane is not listed as focused: it may be out of sight.
    fn begin_visit(&self, _pane: &str, _visitor: u32) -> Result<Attachment> {
        fail!(Refused, "no terminal can be attached to this multiplexer")
    }

    /// Brings a pane to the front for the terminals that visit it, and returns whether there is one.
    fn reveal(&self, _pane: &str) -> Result<bool> {
        Ok(false)
    }

    /// Removes what [`Mux::begin_visit`] has added for a process that has ended.
    fn end_visit(&self, _visitor: u32) -> Result<()> {
        Ok(())
    }

    /// Splits a pane without moving the focus, and returns the new pane's id.
    fn split(&self, pane: &str, split: &Split) -> Result<String>;

    /// Starts a command in a new window or tab without moving the focus, and returns its pane's id.
    fn open(&self, window: &NewWindow) -> Result<String>;

    /// Closes a pane, which ends what runs in it.
    fn close(&self, pane: &str) -> Result<()>;
}

/// A command to start in a tmux window or zellij tab of its own.
pub struct NewWindow {
    /// The name of the window or tab.
    pub title: String,
    /// The folder that the command starts in.
    pub cwd: String,
    /// The program and its arguments. Give at least two words, since tmux passes a single word to a shell.
    pub command: Vec<String>,
    /// Any pane of the tmux session that gets the window.
    pub near: Option<String>,
    /// A pane to replace, so that no window is added. What runs in that pane is ended.
    pub instead_of: Option<String>,
}

/// A blocking callback that carries out a request which the person made in the zellij plugin.
pub type RequestHandler = Arc<dyn Fn(Request) -> Response + Send + Sync>;

/// Describes what a shortcut does, for the notes of `muxhive up`.
pub fn purpose(shortcut: Shortcut) -> &'static str {
    match shortcut {
        Shortcut::Floor => "opens the floor",
        Shortcut::Next => "jumps to the agent that needs you",
        Shortcut::Pause => "pauses or resumes this pane's agent",
        Shortcut::Steer => "steers this pane's agent",
        Shortcut::Halt => "halts this pane's agent",
    }
}

/// Returns the warning for a shortcut whose key the person has bound to something else.
pub fn key_conflict(key: &str, shortcut: Shortcut) -> String {
    format!("{key} is bound already and stays yours; set keys.{shortcut} in the config")
}
