//! Panes, the same in every multiplexer.

use serde::{Deserialize, Serialize};

use crate::MuxKind;

/// A pane, as `pane tree` lists it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PaneInfo {
    /// Which kind of multiplexer the pane is in.
    pub mux: MuxKind,
    /// The path of the multiplexer's socket, which identifies its server or session.
    pub mux_socket: String,
    /// The pane's id, such as `%3` or `terminal_3`.
    pub pane: String,
    /// Where the pane is, in the multiplexer's own words: `work:2.1`.
    pub position: String,
    /// Whether the pane has the focus.
    pub focused: bool,
    /// The program that has the pane's keyboard.
    pub command: Option<String>,
    /// The working folder of the program that has the pane's keyboard.
    pub cwd: Option<String>,
    /// The name of the agent that runs in the pane.
    pub agent: Option<String>,
}

/// What a pane shows, without attributes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PaneText {
    /// The id of the pane that was read.
    pub pane: String,
    /// The rows of the screen, one to a line.
    pub text: String,
}

/// How to split a pane.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Split {
    /// Whether the new pane goes below the old one, and not to its right.
    pub down: bool,
    /// The new pane's working folder, which defaults to that of the pane that is split.
    pub cwd: Option<String>,
    /// The program to run and its arguments. If this is empty, the new pane runs a shell.
    pub command: Vec<String>,
}

/// The reply to `pane tree`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Panes {
    /// The panes, grouped by multiplexer.
    pub panes: Vec<PaneInfo>,
}

/// What a pane shows, with its colours.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PaneScreen {
    /// The rows of the screen, one to a line, without blank rows at the end. Its only escape sequences are SGR.
    pub ansi: String,
}

/// The reply to `sidebar`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SidebarState {
    /// Whether the caller's tmux session has the sidebar.
    pub on: bool,
}

/// The reply to `attach`: what the caller runs in its terminal to see a pane.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Attachment {
    /// The program and its arguments.
    pub command: Vec<String>,
    /// The variables that the program gets beside the caller's own, each with its value.
    pub environment: Vec<(String, String)>,
}
