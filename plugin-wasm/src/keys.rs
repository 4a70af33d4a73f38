//! Our two keys. They are bound for one client, in memory, and only where the person has left them free.

use muxhive_floor::link::{Configuration, FLOOR_KEY, NEXT_KEY};
use muxhive_protocol::Millis;
use serde_json::Value;
use zellij_tile::prelude::actions::Action;
use zellij_tile::prelude::*;

/// The names of the pipe messages that the keys send.
pub const BEFORE_FLOOR: &str = "muxhive-before-floor";
pub const FLOOR: &str = "muxhive-floor";
pub const NEXT: &str = "muxhive-next";

/// zellij drops the bindings, and does not say so, when a client attaches again or config.kdl is edited.
const REBIND_EVERY: Millis = 5000;

#[derive(Default)]
pub struct Keys {
    /// Each key, and its actions in KDL.
    actions: Vec<(&'static str, String)>,
    free: Vec<&'static str>,
    bound_at: Option<Millis>,
}

impl Keys {
    pub fn aim(&mut self, plugin: u32, url: &str, configuration: &Configuration) {
        // A JSON string is a KDL string.
        let quoted = |text: &str| Value::from(text).to_string();
        let settings: String =
            configuration.iter().map(|(key, it)| format!("{key} {}; ", quoted(it))).collect();
        let show = format!(
            "LaunchOrFocusPlugin {} {{ floating true; move_to_focused_tab true; {settings}}};",
            quoted(url)
        );
        let send = |name| format!("MessagePluginId {plugin} {{ name \"{name}\"; }};");
        self.actions = vec![
            (FLOOR_KEY, format!("{} {show} {}", send(BEFORE_FLOOR), send(FLOOR))),
            (NEXT_KEY, send(NEXT)),
        ];
        self.bound_at = None;
    }

    /// Reads the client's bindings, and returns those of our keys that are the person's.
    pub fn learn(&mut self, table: &KeybindsVec) -> Vec<String> {
        let is_free = |name: &&str| {
            let key = name.parse::<KeyWithModifier>().ok();
            let mut bound =
                table.iter().flat_map(|(_, keys)| keys).filter(|(it, _)| Some(it) == key.as_ref());
            bound.all(|(_, actions)| {
                self.free.contains(name) && matches!(actions.last(), Some(Action::KeybindPipe { .. }))
            })
        };
        let (free, taken): (Vec<_>, Vec<_>) = [FLOOR_KEY, NEXT_KEY].into_iter().partition(is_free);
        self.free = free;
        self.bound_at = None;
        taken.into_iter().map(String::from).collect()
    }

    pub fn bind(&mut self, now: Millis) {
        if self.free.is_empty() || self.bound_at.is_some_and(|at| now.abs_diff(at) < REBIND_EVERY) {
            return;
        }
        self.bound_at = Some(now);
        let free = self.actions.iter().filter(|(key, _)| self.free.contains(key));
        let binds: String = free.map(|(key, actions)| format!("bind \"{key}\" {{ {actions} }}; ")).collect();
        reconfigure(format!("keybinds {{ shared_except \"locked\" {{ {binds}}}; }}"), false);
    }

    pub fn unbind(&self) {
        use InputMode::*;
        let modes = [
            Normal,
            Resize,
            Pane,
            Tab,
            Scroll,
            EnterSearch,
            Search,
            RenameTab,
            RenamePane,
            Session,
            Move,
            Prompt,
            Tmux,
        ];
        let keys = self.free.iter().filter_map(|key| key.parse::<KeyWithModifier>().ok());
        let bound = keys.flat_map(|key| modes.map(|mode| (mode, key.clone()))).collect();
        rebind_keys(bound, Vec::new(), false);
    }
}
