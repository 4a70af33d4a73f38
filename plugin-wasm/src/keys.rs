//! Binds muxhive's shortcut keys: for one client, in memory, in one mode, and only keys that are free.

use muxhive_floor::link::{ClientState, Configuration};
use muxhive_protocol::{Keys, Millis, Shortcut};
use serde_json::Value;
use zellij_tile::prelude::actions::Action;
use zellij_tile::prelude::*;

/// The name of the pipe message that a key sends just before it shows the popup.
pub const BEFORE_POPUP: &str = "muxhive-before-popup";
/// The name of the pipe message that every key sends, with its shortcut as the payload.
pub const SHORTCUT: &str = "muxhive-shortcut";

/// How often the keys are bound again. zellij silently drops them on a reattach or an edit of config.kdl.
const REBIND_INTERVAL_MS: Millis = 5000;

/// The shortcut keys that are wanted, and those that have been bound.
#[derive(Default)]
pub struct Bindings {
    wanted: Option<Keys>,
    /// The KDL action that shows the popup.
    show_action: String,
    /// The start of a KDL action that sends this plugin a message.
    send_action: String,
    /// The client's key bindings, as zellij last reported them.
    pub table: Option<KeybindsVec>,
    /// Every key that this plugin has bound.
    own_keys: Vec<(InputMode, KeyWithModifier)>,
    /// The client's base mode, to which a shortcut returns.
    pub base: Option<InputMode>,
    bound_at: Option<Millis>,
}

impl Bindings {
    /// Sets the keys to bind and the plugin pane that they address. The next [`Self::bind`] binds them.
    pub fn configure(&mut self, plugin: u32, url: &str, configuration: &Configuration, keys: Keys) {
        let settings: String =
            configuration.iter().map(|(key, value)| format!("{key} {}; ", quoted(value))).collect();
        let options = format!("floating true; move_to_focused_tab true; {settings}");
        self.show_action = format!("LaunchOrFocusPlugin {} {{ {options}}};", quoted(url));
        self.send_action = format!("MessagePluginId {plugin}");
        if self.wanted.as_ref().is_some_and(|wanted| *wanted != keys) {
            self.unbind();
        }
        self.wanted = Some(keys);
        self.bound_at = None;
    }

    /// Returns the keys that are bound in a mode, with their actions.
    fn bound_in(&self, mode: InputMode) -> impl Iterator<Item = &(KeyWithModifier, Vec<Action>)> {
        let modes = self.table.iter().flatten();
        modes.filter(move |(bound_mode, _)| *bound_mode == mode).flat_map(|(_, keys)| keys)
    }

    /// Whether a key is unbound in a mode, or has a binding of muxhive's.
    fn is_free(&self, mode: InputMode, key: &KeyWithModifier) -> bool {
        self.bound_in(mode).all(|(bound, actions)| bound != key || is_shortcut(actions))
    }

    /// Binds the wanted keys that are free, if that is due, and lists the others in `client.taken`.
    pub fn bind(&mut self, client: &mut ClientState, now: Millis) {
        if self.table.is_none() || self.bound_at.is_some_and(|at| now.abs_diff(at) < REBIND_INTERVAL_MS) {
            return;
        }
        let Some(wanted) = self.wanted.clone() else { return };
        let Ok(mode) = wanted.zellij_mode.word().parse() else { return };
        let base = self.base.unwrap_or(InputMode::Normal);
        let mut binds = String::new();
        let mut in_use = Vec::new();
        for (shortcut, name) in wanted.all().map(|(shortcut, key)| (shortcut, key.in_zellij())) {
            match name.parse::<KeyWithModifier>().ok().filter(|key| self.is_free(mode, key)) {
                Some(key) => {
                    binds += &format!("bind {} {{ {} }}; ", quoted(&name), self.actions(shortcut, base));
                    self.own_keys.retain(|bound| *bound != (mode, key.clone()));
                    self.own_keys.push((mode, key));
                }
                None => in_use.push(name),
            }
        }
        let enters_mode = |actions: &[Action]| actions == [Action::SwitchToMode { input_mode: mode }];
        client.mode_key =
            self.bound_in(base).find(|(_, actions)| enters_mode(actions)).map(|(key, _)| key.to_string());
        client.taken = Some(in_use);
        self.bound_at = Some(now);
        if !binds.is_empty() {
            // `false` leaves the person's config.kdl unwritten.
            reconfigure(format!("keybinds {{ {} {{ {binds}}}; }}", wanted.zellij_mode), false);
        }
    }

    /// Returns the KDL actions that a shortcut's key runs.
    fn actions(&self, shortcut: Shortcut, base: InputMode) -> String {
        let Self { show_action: show, send_action: send, .. } = self;
        let popup = match shortcut {
            Shortcut::Floor | Shortcut::Steer => format!("{send} {{ name \"{BEFORE_POPUP}\"; }}; {show}"),
            Shortcut::Next | Shortcut::Pause | Shortcut::Halt => String::new(),
        };
        let message = format!("{send} {{ name \"{SHORTCUT}\"; payload \"{shortcut}\"; }};");
        let switch = format!("SwitchToMode \"{base:?}\";");
        // The second switch is the mark that `is_shortcut` looks for.
        format!("{switch} {popup} {message} {switch}")
    }

    /// Removes this plugin's bindings, except from keys that the person has rebound since.
    pub fn unbind(&self) {
        let ours = self.own_keys.iter().filter(|(mode, key)| self.is_free(*mode, key));
        // `false` leaves the person's config.kdl unwritten.
        rebind_keys(ours.cloned().collect(), Vec::new(), false);
    }
}

/// Whether these are the actions of a shortcut's key.
///
/// After a reattach, zellij 0.44 starts a new instance and lists the keys of the old one as still bound. It gives no
/// message's name, so they are known by a shape that nobody else has a use for: two switches to the same mode.
fn is_shortcut(actions: &[Action]) -> bool {
    matches!(actions, [first @ Action::SwitchToMode { .. }, .., Action::KeybindPipe { .. }, last] if first == last)
}

/// Quotes text as a KDL string, which has the same escapes as a JSON string.
fn quoted(text: &str) -> String {
    Value::from(text).to_string()
}
