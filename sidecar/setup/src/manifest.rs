//! The manifest, `installed.json`: what setup has written, so that it can undo that and detect the user's edits.
//!
//! The manifest has no copy of the user's files, which may contain API keys.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use muxhive_hooks::install::{Content, JsonHooks, Piece, Setting, TomlHooks};
use muxhive_os::paths;
use muxhive_protocol::{Error, error, fail};
use serde::{Deserialize, Serialize};

use crate::disk;
use crate::text::display_path;

/// The harness and the config folder that a file is installed for.
#[derive(Clone, Copy)]
pub struct Owner<'a> {
    pub harness: &'a str,
    pub folder: &'a Path,
}

/// Whether setup installs or removes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Direction {
    /// Add muxhive's entries to each file, or bring them up to date.
    #[default]
    Install,
    /// Take muxhive's entries out of each file.
    Remove,
}

/// Everything that setup has installed on this machine.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Manifest {
    /// The config folders that each harness was set up in.
    pub harnesses: BTreeMap<String, BTreeSet<PathBuf>>,
    pub files: BTreeMap<PathBuf, FileRecord>,
    /// The folders that setup created.
    folders: BTreeSet<PathBuf>,
}

/// What setup last wrote to one file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct FileRecord {
    pub harness: String,
    /// The config folder that the file was installed for.
    pub folder: Option<PathBuf>,
    /// How the hooks are written in the file, so that they can be removed once the harness's data has changed.
    pub format: Option<Format>,
    /// The version of muxhive that last wrote the file.
    pub version: String,
    /// The digest of muxhive's part of the file, as it was written.
    pub digest: String,
    /// Whether setup created the file.
    pub created: bool,
    /// The initial text of a file that setup creates once, and that the harness may then rewrite.
    pub seed: Option<String>,
    /// The JSON objects and arrays that the file had before muxhive's hooks were added.
    #[serde(rename = "containers")]
    pub existing_containers: BTreeSet<String>,
    /// The JSON keys and list items that were added beside the hooks.
    #[serde(rename = "made")]
    pub added: BTreeSet<String>,
}

/// As much of a file's [`Content`] as its removal needs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    Json { flat: bool, top: BTreeMap<String, serde_json::Value> },
    Toml { array: String },
    File,
    Script,
    Setting { table: Option<String>, key: String, value: String },
}

impl Format {
    pub fn of(content: &Content) -> Option<Self> {
        Some(match content {
            Content::Json(hooks) => Self::Json { flat: hooks.flat, top: hooks.top.clone() },
            Content::Toml(hooks) => Self::Toml { array: hooks.array.clone() },
            Content::File(_) => Self::File,
            Content::Script(_) => Self::Script,
            Content::Setting(Setting { table, key, value }) => {
                Self::Setting { table: table.clone(), key: key.clone(), value: value.clone() }
            }
            Content::InitialFile { .. } => return None,
        })
    }

    fn into_content(self) -> Content {
        match self {
            Self::Json { flat, top } => Content::Json(JsonHooks { handlers: Vec::new(), flat, top }),
            Self::Toml { array } => Content::Toml(TomlHooks { array, entries: Vec::new() }),
            Self::File => Content::File(String::new()),
            Self::Script => Content::Script(String::new()),
            Self::Setting { table, key, value } => Content::Setting(Setting { table, key, value }),
        }
    }
}

fn path() -> PathBuf {
    paths::data_dir().join("installed.json")
}

impl Manifest {
    /// Reads the manifest. Without one, setup still finds its own parts, but takes outdated ones for edited.
    pub fn load() -> Self {
        fs::read(path()).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default()
    }

    /// Returns the config folders that a harness was set up in.
    pub fn folders_of(&self, harness: &str) -> impl Iterator<Item = PathBuf> {
        self.harnesses.get(harness).into_iter().flatten().cloned()
    }

    /// Returns the harness that a file was written for, if that is not `harness`.
    pub fn other_owner(&self, path: &Path, harness: &str) -> Option<&str> {
        self.files.get(path).map(|record| record.harness.as_str()).filter(|owner| *owner != harness)
    }

    /// Returns what was installed for a harness in a config folder, in a form that serves only to remove it.
    ///
    /// A file's initial text counts only in a removal, since its path may depend on variables that are not set now.
    pub fn pieces_of(&self, owner: Owner, direction: Direction) -> Vec<Piece> {
        let piece = |(path, record): (&PathBuf, &FileRecord)| {
            let content = match record.seed.clone().filter(|_| direction == Direction::Remove) {
                Some(text) => Content::InitialFile { text, unless_exists: path.clone() },
                None if record.folder.as_deref() == Some(owner.folder) => {
                    record.format.clone()?.into_content()
                }
                None => return None,
            };
            Some(Piece { path: path.clone(), content })
        };
        self.files.iter().filter(|(_, record)| record.harness == owner.harness).filter_map(piece).collect()
    }

    /// Records the folders that writing a file will create. Call this before the write.
    pub fn record_new_folders(&mut self, file: &Path) {
        let file = disk::target(file);
        self.folders
            .extend(file.ancestors().skip(1).take_while(|folder| !folder.exists()).map(Path::to_owned));
    }

    /// Writes the manifest, or removes it if nothing is installed. Also removes empty folders that setup created.
    pub fn save(&mut self) -> Result<(), Error> {
        let is_empty = self.harnesses.is_empty() && self.files.is_empty();
        if is_empty
            && let Err(error) = fs::remove_file(path())
            && error.kind() != ErrorKind::NotFound
        {
            fail!(Failed, "cannot remove {}: {error}", display_path(&path()));
        }
        // `remove_dir` leaves a folder that is not empty. Reverse order puts children before their parents.
        self.folders.iter().rev().for_each(|folder| _ = fs::remove_dir(folder));
        self.folders.retain(|folder| folder.exists());
        if is_empty {
            return Ok(());
        }
        self.record_new_folders(&path());
        let write = || disk::write(&path(), &(serde_json::to_string_pretty(self)? + "\n"));
        write().map_err(|error| error!(Failed, "cannot write {}: {error}", display_path(&path())))
    }
}
