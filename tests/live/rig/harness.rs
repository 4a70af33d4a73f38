//! What differs between the agent CLIs, for a person who drives them. docs/testing.md describes each key.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result};
use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer};

use super::seal;

/// Keys, as tmux names them.
type Keys = &'static [&'static str];

/// The lab's folder that Claude Code, Codex, Gemini CLI and OpenCode share.
const SHARED_FOLDER: &str = "agents";

const DEFAULTS: &str = "erase = ['C-e', 'C-u']\nfatal_status = 401\nblocking_status = 401";

pub static CLAUDE: LazyLock<Harness> = LazyLock::new(|| Harness::load("claude").unwrap());
pub static CODEX: LazyLock<Harness> = LazyLock::new(|| Harness::load("codex").unwrap());
pub static GEMINI: LazyLock<Harness> = LazyLock::new(|| Harness::load("gemini").unwrap());
pub static OPENCODE: LazyLock<Harness> = LazyLock::new(|| Harness::load("opencode").unwrap());
pub static PI: LazyLock<Harness> = LazyLock::new(|| Harness::load("pi").unwrap());

/// Returns the four CLIs that most journeys are run with.
pub fn main_harnesses() -> [&'static Harness; 4] {
    [&CLAUDE, &CODEX, &GEMINI, &OPENCODE]
}

/// A dialog of a CLI: a text that shows while it is open, and the keys that accept it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Dialog {
    pub shows: &'static str,
    #[serde(deserialize_with = "keys")]
    pub accept: Keys,
}

/// The menu that a CLI opens as it starts in a folder that it does not know.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StartMenu {
    pub shows: &'static str,
    #[serde(deserialize_with = "keys")]
    pub accept: Keys,
    /// The shell line that provokes the menu, if the harness's own does not.
    pub command: Option<&'static str>,
    /// Whether `accept` leaves the CLI.
    #[serde(default)]
    pub exits: bool,
}

/// The dialog in which a CLI asks whether to run a command. Its texts are empty if the CLI never asks.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Permission {
    pub shows: &'static str,
    #[serde(deserialize_with = "keys")]
    pub accept: Keys,
    #[serde(deserialize_with = "keys")]
    pub refuse: Keys,
    /// A command that the CLI asks about, if `touch` is none. It creates the file that is named after it.
    pub asks_for: Option<&'static str>,
    /// A copy of the dialog's text, which the model prints to test that it is not taken for the dialog.
    pub imitation: &'static str,
}

/// A mode in which a CLI that usually never asks has a permission dialog.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AskingMode {
    #[serde(deserialize_with = "keys")]
    pub toggle: Keys,
    /// A text that shows only in this mode.
    pub shows: &'static str,
    pub dialog: Dialog,
}

/// A picker or a mode of the input box.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Picker {
    pub types: &'static str,
    pub shows: &'static str,
    #[serde(deserialize_with = "keys")]
    pub close: Keys,
}

/// The part of `[install]` that says where the CLI is. The rest is for tests/lab/install-cli.
#[derive(Default, Deserialize)]
pub struct Install {
    folder: Option<String>,
    pub runtime: Option<String>,
}

/// How to drive one agent CLI, from `tests/lab/profiles/ID.toml`.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Harness {
    #[serde(skip)]
    pub id: &'static str,
    /// The shell line that starts the CLI.
    pub command: &'static str,
    /// Whether the CLI's conformance journey in tmux runs by default.
    pub quick: bool,
    /// Whether the CLI has a conformance journey in zellij too.
    pub zellij: bool,
    pub install: Install,
    /// The flags of `muxhive setup` that the CLI needs for all that its profile claims.
    pub setup_flags: Vec<&'static str>,
    /// Another harness whose hooks the CLI runs too. The conformance journey installs both.
    pub runs_hooks_of: Option<&'static str>,
    /// A text that is on the screen once a fresh session takes input.
    pub ready: &'static str,
    pub start_menu: Option<StartMenu>,
    /// The dialog that opens at the first start after `muxhive setup`.
    pub hook_review: Option<Dialog>,
    pub permission: Permission,
    pub asking_mode: Option<AskingMode>,
    /// The dialog that opens when the scripted model asks a question (`DO[ask]`), if that blocks a plain session.
    pub question: Option<Dialog>,
    pub pickers: Vec<Picker>,
    #[serde(deserialize_with = "keys")]
    pub interrupt: Keys,
    /// The keys that empty a draft of one line.
    #[serde(deserialize_with = "keys")]
    pub erase: Keys,
    /// The text before the prompt, if an interrupt before any output puts the prompt back as a draft.
    pub restored_prompt: Option<&'static str>,
    /// Whether a busy machine makes the CLI drop a paste, or take the Enter after it for a newline.
    pub drops_input: bool,
    /// Whether a daemon runs the CLI's hooks, and only a prompt ties them to its pane.
    pub tied_by_prompt: bool,
    /// Whether a turn ends with its first command, whose result the model is not told.
    pub ends_at_tool: bool,
    /// Whether the model is not told why a hook has refused a tool.
    pub refuses_silently: bool,
    /// An HTTP status on which the CLI gives up at once.
    pub fatal_status: u16,
    /// An HTTP status that the CLI gives up on and reads as a usage limit or a login failure.
    pub blocking_status: u16,
    /// The slash command that clears the conversation.
    pub clear: &'static str,
    pub compact: &'static str,
    pub exit: &'static str,
    /// The shell command that resumes the last session.
    pub resume: &'static str,
    /// The person's own file that `muxhive setup` edits, under HOME.
    pub settings: Option<&'static str>,
    /// The table that the scripted model reads.
    #[serde(rename = "tools")]
    _tools: IgnoredAny,
}

impl Harness {
    /// Returns the id of each CLI that has a lab profile.
    pub fn ids() -> Vec<String> {
        let files = muxhive_os::folder::list_with_extension(seal::scripts().join("profiles"), "toml");
        let mut ids: Vec<_> = files.filter_map(|file| Some(file.file_stem()?.to_str()?.to_owned())).collect();
        ids.sort();
        ids
    }

    /// Reads a CLI's lab profile. Its texts live as long as the test does.
    pub fn load(id: &str) -> Result<Self> {
        let file = seal::scripts().join(format!("profiles/{id}.toml"));
        let read = || {
            let mut table: toml::Table = DEFAULTS.parse()?;
            table.extend(fs::read_to_string(&file)?.parse::<toml::Table>()?);
            let value: &'static serde_json::Value = Box::leak(Box::new(serde_json::to_value(table)?));
            let harness = Self { id: id.to_owned().leak(), ..Self::deserialize(value)? };
            let is_complete = !(harness.command.is_empty() || harness.ready.is_empty());
            anyhow::ensure!(is_complete, "it needs `command` and `ready`");
            Ok(harness)
        };
        read().with_context(|| format!("cannot use {}", file.display()))
    }

    /// Returns a harness that has no lab profile, for a journey that drives the CLI by itself.
    pub fn with_only_an_id(id: &'static str) -> &'static Self {
        Box::leak(Box::new(Self { id, ..Self::default() }))
    }

    /// Returns the CLI's folder, from the lab's.
    pub fn folder(&self) -> PathBuf {
        self.install.folder.as_ref().map_or_else(|| Path::new("clis").join(self.id), PathBuf::from)
    }

    /// Whether the CLI's conformance journey has no other CLI on its `PATH`.
    pub fn is_alone_on_path(&self) -> bool {
        self.folder() != Path::new(SHARED_FOLDER)
    }

    /// Whether the CLI has a permission dialog.
    pub fn asks_permission(&self) -> bool {
        !self.permission.shows.is_empty()
    }

    /// Makes the CLI start in a folder of the project without asking for trust. Only Codex has to be told.
    pub fn trust_folder(&self, dir: &Path) {
        if self.id != "codex" {
            return;
        }
        let file = Path::new(super::HOME).join(".codex/config.toml");
        let config = fs::read_to_string(&file).unwrap();
        let table = format!("[projects.{dir:?}]");
        if !config.contains(&table) {
            fs::write(file, format!("{config}\n{table}\ntrust_level = \"trusted\"\n")).unwrap();
        }
    }
}

fn keys<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Keys, D::Error> {
    let keys = Vec::<String>::deserialize(deserializer)?;
    Ok(keys.into_iter().map(|key| &*key.leak()).collect::<Vec<_>>().leak())
}
