//! The parts of the config that views need.

use serde::{Deserialize, Deserializer, Serialize, de};

use crate::{Error, fail, words};

words! {
    /// A way to draw the floor.
    #[derive(Default)]
    Layout {
        /// Each agent is a row of a list.
        #[default]
        List,
        /// Each agent is a figure in an office.
        Office,
    }
}

/// How the floor is drawn: `[floor]` in the config.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Style {
    /// The layout that the floor opens on.
    pub view: Layout,
    /// Whether the floor is drawn in colour.
    pub colour: bool,
    /// Whether the floor is drawn with ASCII alone.
    pub ascii: bool,
    /// Whether animation is switched off.
    pub reduced_motion: bool,
    /// Whether, in zellij, the bar floats over the tab's corner while an agent elsewhere needs attention.
    pub corner: bool,
    /// Whether each tmux window and zellij tab shows its most urgent light after its name.
    pub tab_lights: bool,
    /// Whether each row shows the memory and the processor time of its agent's processes.
    pub resources: bool,
}

impl Style {
    /// Reads a style from the socket, where a layout that this version lacks stands for the default one.
    pub(crate) fn deserialize_from_peer<'de, D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        let mut fields = serde_json::Map::deserialize(source)?;
        fields.retain(|key, value| key != "view" || Layout::deserialize(&*value).is_ok());
        Self::deserialize(fields).map_err(de::Error::custom)
    }
}

impl Default for Style {
    fn default() -> Self {
        Self {
            view: Layout::List,
            colour: true,
            ascii: false,
            reduced_motion: false,
            corner: true,
            tab_lights: false,
            resources: false,
        }
    }
}

words! {
    /// What a key of the multiplexer does.
    Shortcut {
        /// The key opens the floor.
        Floor,
        /// The key jumps to the agent that has needed the person longest.
        Next,
        /// The key pauses or resumes the agent in the focused pane.
        Pause,
        /// The key opens a steer for the agent in the focused pane.
        Steer,
        /// The key halts the agent in the focused pane.
        Halt,
    }
}

/// The name of a key: a letter, digit or sign, alone or after `C-` or `M-`. An empty name binds no key.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Key(String);

impl TryFrom<String> for Key {
    type Error = Error;

    fn try_from(name: String) -> Result<Self, Error> {
        let bare = name.strip_prefix("C-").or(name.strip_prefix("M-")).unwrap_or(&name);
        let is_key = matches!(bare.as_bytes(), [key] if key.is_ascii_graphic() && !br#"";\"#.contains(key));
        if !is_key && !name.is_empty() {
            fail!(Invalid, r#"{name:?} is not a key: write one such as "F", "C-f" or "M-f", or "" for none"#);
        }
        Ok(Self(name))
    }
}

impl Key {
    /// Returns the key's name as tmux spells it, such as `C-f`.
    pub fn in_tmux(&self) -> &str {
        &self.0
    }

    /// Returns the key's name as zellij spells it, such as `Ctrl f`.
    pub fn in_zellij(&self) -> String {
        self.0.replacen("C-", "Ctrl ", 1).replacen("M-", "Alt ", 1)
    }
}

words! {
    /// The zellij mode in which muxhive's keys are bound.
    ZellijMode {
        /// The keys go in zellij's session mode, which Ctrl o enters by default.
        Session,
        /// The keys go in zellij's pane mode, which Ctrl p enters by default.
        Pane,
        /// The keys go in zellij's tab mode, which Ctrl t enters by default.
        Tab,
        /// The keys go in zellij's tmux mode, which Ctrl b enters by default.
        Tmux,
        /// The keys go in zellij's move mode, which Ctrl h enters by default.
        Move,
        /// The keys go in zellij's resize mode, which Ctrl n enters by default.
        Resize,
    }
}

/// The keys of the shortcuts: `[keys]` in the config. They come after tmux's prefix, or in a mode of zellij.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Keys {
    floor: Key,
    next: Key,
    pause: Key,
    steer: Key,
    halt: Key,
    /// The mode of zellij in which the keys are bound.
    pub zellij_mode: ZellijMode,
}

impl Default for Keys {
    fn default() -> Self {
        let [floor, next, pause, steer, halt] = ["F", "N", "P", "S", "H"].map(|key| Key(key.into()));
        Self { floor, next, pause, steer, halt, zellij_mode: ZellijMode::Session }
    }
}

impl Keys {
    /// Returns each shortcut that is not switched off, with its key.
    pub fn all(&self) -> impl Iterator<Item = (Shortcut, &Key)> {
        let Self { floor, next, pause, steer, halt, .. } = self;
        let shortcuts = [Shortcut::Floor, Shortcut::Next, Shortcut::Pause, Shortcut::Steer, Shortcut::Halt];
        shortcuts.into_iter().zip([floor, next, pause, steer, halt]).filter(|(_, key)| !key.0.is_empty())
    }
}
