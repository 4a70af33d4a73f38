//! The parts of the config that views need.

use serde::{Deserialize, Serialize};

use crate::words;

words! {
    /// A way to draw the floor.
    #[derive(Default)]
    Layout {
        #[default]
        List = "list",
        Office = "office",
    }
}

/// `[floor]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Style {
    /// What the floor opens on.
    pub view: Layout,
    pub colour: bool,
    pub ascii: bool,
    pub reduced_motion: bool,
    /// In zellij, float the bar over the tab's corner while an agent elsewhere calls for the person.
    pub corner: bool,
}

impl Default for Style {
    fn default() -> Self {
        Self { view: Layout::List, colour: true, ascii: false, reduced_motion: false, corner: true }
    }
}

words! {
    /// What a key of the multiplexer does. The last three are about the agent in the focused pane.
    Shortcut { Floor = "floor", Next = "next", Pause = "pause", Steer = "steer", Halt = "halt" }
}

/// A letter, digit or sign, alone or after `C-` or `M-`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Key(String);

impl TryFrom<String> for Key {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let bare = name.strip_prefix("C-").or(name.strip_prefix("M-")).unwrap_or(&name);
        match bare.as_bytes() {
            [] if name.is_empty() => Ok(Self(name)),
            [key] if key.is_ascii_graphic() && !br#"";\"#.contains(key) => Ok(Self(name)),
            _ => Err(format!(
                r#"{name:?} is not a key: write one such as "F", "C-f" or "M-f", or "" for none"#
            )),
        }
    }
}

impl Key {
    pub fn in_tmux(&self) -> &str {
        &self.0
    }

    pub fn in_zellij(&self) -> String {
        self.0.replacen("C-", "Ctrl ", 1).replacen("M-", "Alt ", 1)
    }
}

words! {
    /// The zellij modes that can hold our keys.
    ZellijMode { Session = "session", Pane = "pane", Tab = "tab", Tmux = "tmux", Move = "move", Resize = "resize" }
}

/// `[keys]`. They come after tmux's prefix, or in a mode of zellij.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Keys {
    floor: Key,
    next: Key,
    pause: Key,
    steer: Key,
    halt: Key,
    pub zellij_mode: ZellijMode,
}

impl Default for Keys {
    fn default() -> Self {
        let [floor, next, pause, steer, halt] = ["F", "N", "P", "S", "H"].map(|key| Key(key.into()));
        Self { floor, next, pause, steer, halt, zellij_mode: ZellijMode::Session }
    }
}

impl Keys {
    /// Those that are not switched off.
    pub fn all(&self) -> impl Iterator<Item = (Shortcut, &Key)> {
        let Self { floor, next, pause, steer, halt, .. } = self;
        let shortcuts = [Shortcut::Floor, Shortcut::Next, Shortcut::Pause, Shortcut::Steer, Shortcut::Halt];
        shortcuts.into_iter().zip([floor, next, pause, steer, halt]).filter(|(_, key)| !key.0.is_empty())
    }
}
