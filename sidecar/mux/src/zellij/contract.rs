//! The messages of zellij's client-server contract (version 1) that muxhive uses.
//!
//! Most of its `oneof`s are declared as optional fields, which are the same on the wire.
//! prost encodes `()` as an empty message, and `u32` as a message with that number in field 1.

use std::collections::BTreeMap;
use std::path::Path;

use prost::{Message, Oneof};

/// A message to zellij's server.
#[derive(Clone, PartialEq, Message)]
pub struct ToServer {
    #[prost(message, optional, tag = "9")]
    pub call: Option<Call>,
}

/// An action, and on whose behalf zellij carries it out.
#[derive(Clone, PartialEq, Message)]
pub struct Call {
    #[prost(message, optional, tag = "1")]
    pub action: Option<AnyAction>,
    /// The pane that the action counts as coming from.
    #[prost(uint32, optional, tag = "2")]
    pub terminal: Option<u32>,
    /// The client to act as. Plugins count the call as that client's input.
    #[prost(uint32, optional, tag = "3")]
    pub client: Option<u32>,
    /// Whether to act as the client that last pressed a key, if there is one.
    #[prost(bool, tag = "4")]
    pub as_last_active: bool,
}

/// The message that wraps the `oneof` of all actions.
#[derive(Clone, PartialEq, Message)]
pub struct AnyAction {
    #[prost(oneof = "Action", tags = "15, 34, 35, 42, 70, 73, 74, 84, 85, 86, 89, 98, 99, 103, 104, 135")]
    pub action: Option<Action>,
}

#[derive(Clone, PartialEq, Oneof)]
pub enum Action {
    #[prost(message, tag = "15")]
    DumpScreen(DumpScreen),
    #[prost(message, tag = "34")]
    OpenTiled(OpenTiled),
    #[prost(message, tag = "35")]
    OpenInPlace(OpenInPlace),
    #[prost(message, tag = "42")]
    OpenTab(OpenTab),
    #[prost(message, tag = "70")]
    OpenFloating(OpenFloating),
    #[prost(message, tag = "73")]
    CloseTerminal(u32),
    #[prost(message, tag = "74")]
    ClosePlugin(u32),
    #[prost(message, tag = "84")]
    CliPipe(CliPipe),
    #[prost(message, tag = "85")]
    KeybindPipe(KeybindPipe),
    #[prost(message, tag = "86")]
    ListClients(()),
    #[prost(message, tag = "89")]
    MoveFloating(MoveFloating),
    #[prost(message, tag = "98")]
    ListPanes(ListPanes),
    #[prost(message, tag = "99")]
    WriteChars(WriteChars),
    #[prost(message, tag = "103")]
    RenameTab(RenameTab),
    #[prost(message, tag = "104")]
    ListTabs(()),
    #[prost(message, tag = "135")]
    Focus(Focus),
}

#[derive(Clone, Copy, PartialEq, Message)]
pub struct PaneId {
    #[prost(uint32, optional, tag = "1")]
    terminal: Option<u32>,
    #[prost(uint32, optional, tag = "2")]
    plugin: Option<u32>,
}

impl PaneId {
    pub fn of_terminal(id: u32) -> Option<Self> {
        Some(Self { terminal: Some(id), plugin: None })
    }

    pub fn of_plugin(id: u32) -> Option<Self> {
        Some(Self { terminal: None, plugin: Some(id) })
    }
}

#[derive(Clone, PartialEq, Message)]
pub struct DumpScreen {
    #[prost(message, optional, tag = "3")]
    pub pane: Option<PaneId>,
    #[prost(bool, tag = "4")]
    pub as_reply: bool,
    #[prost(bool, tag = "5")]
    pub ansi: bool,
}

#[derive(Clone, PartialEq, Message)]
pub struct OpenTiled {
    #[prost(int32, optional, tag = "1")]
    pub direction: Option<i32>,
    #[prost(message, optional, tag = "2")]
    pub command: Option<RunCommand>,
    /// Whether to open it in the tab of the call's pane. zellij 0.44 then leaves the focus alone, but takes no direction.
    #[prost(bool, tag = "7")]
    pub near_caller: bool,
    #[prost(bool, tag = "10")]
    pub no_focus: bool,
}

impl OpenTiled {
    pub const RIGHT: i32 = 2;
    pub const DOWN: i32 = 4;
}

/// The action that opens a pane in the place of another.
#[derive(Clone, PartialEq, Message)]
pub struct OpenInPlace {
    #[prost(message, optional, tag = "1")]
    pub command: Option<RunCommand>,
    /// Whether to replace `pane`. Without this, zellij 0.44 replaces the pane that the person is in.
    #[prost(bool, tag = "3")]
    pub at_pane: bool,
    #[prost(message, optional, tag = "4")]
    pub pane: Option<PaneId>,
    #[prost(bool, tag = "5")]
    pub close_replaced: bool,
    #[prost(bool, tag = "7")]
    pub no_focus: bool,
}

/// The action that opens a tab in the session's layout for new tabs, without taking the focus.
#[derive(Clone, PartialEq, Message)]
pub struct OpenTab {
    #[prost(string, optional, tag = "5")]
    pub name: Option<String>,
    #[prost(string, optional, tag = "7")]
    pub cwd: Option<String>,
    #[prost(message, repeated, tag = "8")]
    pub first_panes: Vec<FirstPane>,
}

#[derive(Clone, PartialEq, Message)]
pub struct FirstPane {
    #[prost(message, optional, tag = "1")]
    pub command: Option<RunCommand>,
}

#[derive(Clone, PartialEq, Message)]
pub struct RunCommand {
    #[prost(string, tag = "1")]
    pub program: String,
    #[prost(string, repeated, tag = "2")]
    pub arguments: Vec<String>,
    #[prost(string, optional, tag = "3")]
    pub cwd: Option<String>,
    #[prost(bool, tag = "8")]
    pub use_terminal_title: bool,
}

/// The action that ties a pipe to the connection and, if `name` is set, sends a message to every plugin.
#[derive(Clone, PartialEq, Message)]
pub struct CliPipe {
    #[prost(string, tag = "1")]
    pub pipe: String,
    #[prost(string, optional, tag = "2")]
    pub name: Option<String>,
    #[prost(string, optional, tag = "3")]
    pub payload: Option<String>,
}

/// The action that sends a message to the plugins with this URL and configuration, or else starts one.
#[derive(Clone, PartialEq, Message)]
pub struct KeybindPipe {
    #[prost(string, optional, tag = "1")]
    pub name: Option<String>,
    #[prost(string, optional, tag = "2")]
    pub payload: Option<String>,
    #[prost(string, optional, tag = "4")]
    pub url: Option<String>,
    #[prost(btree_map = "string, string", tag = "6")]
    pub configuration: BTreeMap<String, String>,
    /// Whether to start a plugin in any case. zellij adds a unique entry to its configuration.
    #[prost(bool, tag = "7")]
    pub launch_new: bool,
    #[prost(bool, tag = "8")]
    pub skip_cache: bool,
    #[prost(string, optional, tag = "12")]
    pub pane_title: Option<String>,
}

#[derive(Clone, PartialEq, Message)]
pub struct OpenFloating {
    #[prost(message, optional, tag = "1")]
    pub plugin: Option<PluginOrAlias>,
    #[prost(string, optional, tag = "2")]
    pub title: Option<String>,
    #[prost(message, optional, tag = "5")]
    pub at: Option<Coordinates>,
    #[prost(bool, tag = "7")]
    pub no_focus: bool,
}

#[derive(Clone, PartialEq, Message)]
pub struct PluginOrAlias {
    #[prost(message, optional, tag = "1")]
    plugin: Option<Plugin>,
}

impl PluginOrAlias {
    pub fn file(path: &Path, entries: BTreeMap<String, String>) -> Option<Self> {
        const FILE: i32 = 1;
        let location = Some(Location { kind: FILE, path: path.display().to_string() });
        Some(Self { plugin: Some(Plugin { location, configuration: Some(Configuration { entries }) }) })
    }
}

#[derive(Clone, PartialEq, Message)]
struct Plugin {
    #[prost(message, optional, tag = "2")]
    location: Option<Location>,
    #[prost(message, optional, tag = "3")]
    configuration: Option<Configuration>,
}

#[derive(Clone, PartialEq, Message)]
struct Location {
    #[prost(int32, tag = "1")]
    kind: i32,
    #[prost(string, tag = "2")]
    path: String,
}

#[derive(Clone, PartialEq, Message)]
struct Configuration {
    #[prost(btree_map = "string, string", tag = "1")]
    entries: BTreeMap<String, String>,
}

#[derive(Clone, PartialEq, Message)]
pub struct MoveFloating {
    #[prost(message, optional, tag = "1")]
    pub pane: Option<PaneId>,
    #[prost(message, optional, tag = "2")]
    pub to: Option<Coordinates>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Coordinates {
    #[prost(message, optional, tag = "1")]
    pub x: Option<Cells>,
    #[prost(message, optional, tag = "2")]
    pub y: Option<Cells>,
    #[prost(message, optional, tag = "3")]
    pub width: Option<Cells>,
    #[prost(message, optional, tag = "4")]
    pub height: Option<Cells>,
    #[prost(bool, optional, tag = "5")]
    pub pinned: Option<bool>,
    #[prost(bool, optional, tag = "6")]
    pub borderless: Option<bool>,
}

impl Coordinates {
    /// Returns a pinned position, which shows even while the tab's floating panes are hidden.
    pub fn on_top(x: u16, y: u16, width: u16, height: u16) -> Self {
        let [x, y, width, height] =
            [x, y, width, height].map(|count| Some(Cells { count: Some(count.into()) }));
        Self { x, y, width, height, pinned: Some(true), borderless: None }
    }
}

/// A length in terminal cells.
#[derive(Clone, PartialEq, Message)]
pub struct Cells {
    #[prost(uint32, optional, tag = "1")]
    pub count: Option<u32>,
}

#[derive(Clone, PartialEq, Message)]
pub struct ListPanes {
    #[prost(bool, tag = "1")]
    pub tab: bool,
    #[prost(bool, tag = "3")]
    pub state: bool,
    #[prost(bool, tag = "4")]
    pub geometry: bool,
    #[prost(bool, tag = "5")]
    pub all: bool,
    #[prost(bool, tag = "6")]
    pub json: bool,
}

#[derive(Clone, PartialEq, Message)]
pub struct WriteChars {
    #[prost(message, optional, tag = "1")]
    pub pane: Option<PaneId>,
    #[prost(string, tag = "2")]
    pub text: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct RenameTab {
    #[prost(uint64, tag = "1")]
    pub id: u64,
    #[prost(string, tag = "2")]
    pub name: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct Focus {
    #[prost(message, optional, tag = "1")]
    pub pane: Option<PaneId>,
}

/// A message from zellij's server. One field is set, or none for a kind that muxhive ignores.
#[derive(Clone, PartialEq, Message)]
pub struct ToClient {
    #[prost(message, optional, tag = "3")]
    pub exit: Option<()>,
    #[prost(message, optional, tag = "5")]
    pub log: Option<Lines>,
    #[prost(message, optional, tag = "6")]
    pub error: Option<Lines>,
    #[prost(message, optional, tag = "9")]
    pub output: Option<PipeOutput>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Lines {
    #[prost(string, repeated, tag = "1")]
    pub lines: Vec<String>,
}

#[derive(Clone, PartialEq, Message)]
pub struct PipeOutput {
    #[prost(string, tag = "1")]
    pub pipe: String,
    #[prost(string, tag = "2")]
    pub text: String,
}
