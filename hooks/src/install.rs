//! What a harness needs installed. `muxhive setup` does the writing.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::paths;

/// The link to the binary, as hook lines spell it.
pub const LINK: &str = "$HOME/.local/share/muxhive/muxhive";

/// The timeout of hooks that may be held. When it passes the harness runs the tool, so the shim denies first.
pub const HOLD_TIMEOUT_SECS: u64 = 86_400;

/// The timeout of all other hooks.
pub const TIMEOUT_SECS: u64 = 30;

pub struct Installation {
    /// The CLI's name on PATH.
    pub program: &'static str,
    /// The harness's config folder.
    pub folder: PathBuf,
    pub pieces: Vec<Piece>,
    /// What the person has to do once it is installed.
    pub next_step: &'static str,
    /// Looks for what keeps the harness from running hooks that are installed.
    pub obstacle: fn() -> Option<Obstacle>,
}

pub struct Piece {
    pub path: PathBuf,
    pub content: Content,
}

pub enum Content {
    /// Handlers under `hooks.EVENT` of a JSON file that the person may have hooks in too.
    Hooks(Vec<(&'static str, Value)>),
    /// A file that is all ours.
    File(String),
    /// A key of a TOML file, set only where the person has not set it.
    Setting { table: &'static str, key: &'static str, value: &'static str },
    /// A file that is made only where there is none, and that the harness may then take over.
    Seed(&'static str),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Obstacle {
    Disabled { mend: String },
    Untrusted { mend: String },
}

pub fn link() -> PathBuf {
    paths::data_dir().join("muxhive")
}

/// Whether this command is one that `setup` wrote, however it has been edited since.
pub fn is_ours(command: &str) -> bool {
    command.contains(LINK) && command.contains(" hook ")
}

/// A hook line. Codex asks the person to trust it again if one byte of it changes.
pub(crate) fn handler(harness: &str, timeout: u64) -> Value {
    let command = format!(r#"test -x "{LINK}" && exec "{LINK}" hook {harness}; exit 0"#);
    json!({"type": "command", "command": command, "timeout": timeout})
}

/// The folder that a variable of this process names.
pub(crate) fn folder_from(variable: &str) -> Option<PathBuf> {
    std::path::absolute(std::env::var_os(variable)?).ok()
}

/// A settings file, or null if it cannot be read.
pub(crate) fn settings(path: &std::path::Path) -> Value {
    let text = std::fs::read_to_string(path).unwrap_or_default();
    let parsed = jsonc_parser::parse_to_serde_value(text.trim_start_matches('\u{feff}'), &Default::default());
    parsed.unwrap_or_default()
}
