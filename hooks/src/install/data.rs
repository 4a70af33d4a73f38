//! The `[hooks.install]` table of a harness. `docs/harness-install.md` is its manual.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::folders::Folder;
use super::timeouts::Timeouts;
use crate::list::List;

/// Where a harness's hooks are installed, and in which format.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Install {
    pub(super) folder: Folder,
    pub(super) also_reads: Option<Folder>,
    #[serde(default)]
    pub(super) events: Vec<String>,
    #[serde(default)]
    pub(super) held: Vec<String>,
    #[serde(default)]
    pub(super) brief: Vec<String>,
    #[serde(default)]
    pub(super) pass_event: bool,
    pub(super) shell: Option<bool>,
    pub(super) after: Option<String>,
    #[serde(default)]
    pub(super) detect: Detect,
    #[serde(default)]
    pub(super) timeout: Timeouts,
    pub(super) files: Vec<File>,
    pub(super) npm: Option<Npm>,
    pub(super) launch: Option<OneLaunch>,
    #[serde(default)]
    pub(super) off: Switches,
    #[serde(default)]
    pub(super) mcp: Vec<McpFile>,
}

/// How to tell that a CLI is installed, without running it.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Detect {
    pub commands: Vec<String>,
    pub signs: Vec<String>,
    pub paths: Option<Vec<String>>,
}

/// A file that `setup` writes or edits.
#[derive(Clone, Debug, Deserialize)]
#[serde(tag = "format", rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum File {
    Json(JsonFile),
    Toml {
        path: String,
        array: Option<String>,
        entry: String,
    },
    Executables {
        path: String,
        #[serde(default)]
        or: Vec<String>,
    },
    Text(TextFile),
    Setting {
        path: String,
        key: String,
        value: String,
    },
}

/// A JSON file that has its hooks under `hooks.EVENT`.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct JsonFile {
    pub path: String,
    #[serde(default)]
    pub shared: bool,
    #[serde(default)]
    pub flat: bool,
    pub entry: Option<String>,
    #[serde(default)]
    pub top: BTreeMap<String, serde_json::Value>,
    #[serde(default)]
    pub skipped_with: Vec<JsonExtra>,
}

/// Something beyond plain JSON that a person's file may have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum JsonExtra {
    Comments,
    Bom,
}

/// A file that is all muxhive's: `text`, followed by the harness's file `source`.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct TextFile {
    pub path: String,
    #[serde(default)]
    pub text: String,
    pub source: Option<String>,
}

/// The SDK that a CLI fetches from npm into each of its config folders before it loads a plugin.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Npm {
    pub sdk: String,
    #[serde(default)]
    pub folders: Vec<String>,
}

/// How one launch of a CLI is pointed at a file of hooks.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct OneLaunch {
    pub file: String,
    #[serde(default)]
    pub argument: List<String>,
    #[serde(default)]
    pub unless: Vec<String>,
    pub variable: Option<ListInVariable>,
}

/// An item for a list in the JSON object that a variable holds.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ListInVariable {
    pub name: String,
    pub list: String,
    pub item: String,
}

/// The flags, variables and settings that turn a CLI's hooks off.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Switches {
    pub flags: Vec<String>,
    pub variables: Vec<String>,
    pub settings: Vec<SettingSwitch>,
}

/// A key of a JSON or TOML file that turns the hooks off when it has `value`.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SettingSwitch {
    pub path: String,
    pub key: String,
    pub value: serde_json::Value,
}

/// A file that only `setup --mcp` writes or edits.
#[derive(Clone, Debug, Deserialize)]
#[serde(tag = "format", rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum McpFile {
    JsonKey { path: String, usual_path: Option<String>, key: String, value: String },
    JsonItems { path: String, key: String, items: Vec<String> },
    TomlTable { path: String, key: String, value: String },
    Text(TextFile),
    Skill { path: String },
}
