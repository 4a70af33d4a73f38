//! Tracks a running agent's key bindings, since a CLI does not load an edit of its settings at once.

use muxhive_protocol::{KeyBinding, KeyBindings, KeyReload, Millis};

use crate::Agent;

/// How long a CLI may take to load key settings that have changed. Claude Code takes about a second.
const RELOAD_MS: Millis = 3000;

/// The key settings that an agent's process is taken to have loaded.
#[derive(Clone, Debug)]
pub(crate) struct KeySettings {
    keys: KeyBindings,
    changed_at: Option<Millis>,
}

impl Agent {
    /// Whether the agent's key settings have been read yet.
    pub fn has_key_settings(&self) -> bool {
        self.key_settings.is_some()
    }

    /// Forgets the key settings of an earlier process, so that they are read again.
    pub fn forget_key_settings(&mut self) {
        self.key_settings = None;
    }

    /// Records what the agent's settings files say. No key is pressed while the CLI may be loading a change.
    pub fn set_key_settings(&mut self, mut on_disk: KeyBindings, reload: KeyReload, now: Millis) {
        let known = self.key_settings.get_or_insert(KeySettings { keys: on_disk.clone(), changed_at: None });
        // This CLI loads an edit only when told to, so a submit key that is new on disk may not work yet.
        if reload == KeyReload::OnCommand && known.keys.submit == KeyBinding::Unavailable {
            on_disk.submit = KeyBinding::Unavailable;
        }
        if reload != KeyReload::AtStart && known.keys != on_disk {
            *known = KeySettings { keys: on_disk, changed_at: Some(now) };
        }
        self.keys = match known.changed_at.is_some_and(|changed| now.abs_diff(changed) < RELOAD_MS) {
            true => KeyBindings { submit: KeyBinding::Unavailable, interrupt: KeyBinding::Unavailable },
            false => known.keys.clone(),
        };
        self.update_hold(now);
    }
}
