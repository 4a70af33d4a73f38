//! Reads from each agent CLI's key settings which keys submit a prompt and interrupt a turn.

mod key;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use muxhive_protocol::{KeyBinding, KeyBindings, KeyReload, ProcessKey};
use serde_json::Value;
use toml_edit::{DocumentMut, Item};

use crate::harness::{self, Invocation};
use crate::install;
use crate::payload::Lenient;
use key::{Key, choose};

/// Returns the keys of a running agent, from the settings files that its own environment names.
pub fn read(harness: &str, agent: ProcessKey) -> KeyBindings {
    let invocation = Invocation::of(agent);
    let folder = || harness::find(harness).map(|code| code.agent_folder(agent)).unwrap_or_default();
    let json = |folder: PathBuf| install::settings(&folder.join("keybindings.json"));
    match harness {
        "claude" => claude(&json(folder())),
        "codex" => codex(&install::settings_text(&folder().join("config.toml"))),
        "gemini" => gemini(&json(folder())),
        "opencode" => opencode(&opencode_settings(&invocation)),
        "pi" => pi(&json(folder())),
        _ => KeyBindings::default(),
    }
}

/// Returns when a harness loads its key settings.
pub fn reload(harness: &str) -> KeyReload {
    match harness {
        "claude" => KeyReload::OnEdit,
        "codex" | "pi" => KeyReload::OnCommand,
        _ => KeyReload::AtStart,
    }
}

/// Returns the names in a setting that is one string or a list of strings.
fn key_names_in(setting: &Value) -> impl Iterator<Item = &str> {
    setting.as_str().into_iter().chain(setting.items().iter().filter_map(Value::as_str))
}

fn parse_all<'a>(key_names: impl IntoIterator<Item = &'a str>) -> Vec<Key> {
    key_names.into_iter().filter_map(Key::parse).collect()
}

/// Reads Claude Code's settings, which map keys and chords to actions. The last entry for a key counts.
fn claude(file: &Value) -> KeyBindings {
    let chord = |name: &str| name.split_whitespace().map(Key::parse).collect::<Option<Vec<_>>>();
    let defaults = [("escape", "chat:cancel"), ("ctrl+x enter", "chat:queueSubmit")];
    let blocks = file["bindings"].items().iter();
    let custom = blocks
        .filter(|block| matches!(block["context"].text(), "Chat" | "Global"))
        .flat_map(|block| block["bindings"].as_object().into_iter().flatten())
        .map(|(name, action)| (name.as_str(), action.text()));
    let mut bound: Vec<(Vec<Key>, &str)> = Vec::new();
    for (name, action) in defaults.into_iter().chain(custom) {
        let Some(keys) = chord(name).filter(|keys| !keys.is_empty()) else { continue };
        bound.retain(|(earlier, _)| !earlier.starts_with(&keys));
        bound.insert(0, (keys, action));
    }
    let action_of = |key: Key| bound.iter().find(|(keys, _)| *keys == [key]).map(|(_, action)| *action);
    let rebound = |wanted: &[&str]| {
        let found = wanted.iter().find_map(|wanted| bound.iter().find(|(_, action)| action == wanted));
        let bytes = found.map(|(keys, _)| keys.iter().map(|key| key.bytes()).collect());
        bytes.map_or(KeyBinding::Unavailable, KeyBinding::Rebound)
    };
    let submit = match action_of(Key::ENTER) {
        // The input box itself submits on an Enter that has no action.
        None | Some("" | "chat:submit" | "chat:queueSubmit") => KeyBinding::Default,
        Some(_) => rebound(&["chat:submit", "chat:queueSubmit"]),
    };
    let interrupt = match action_of(Key::ESCAPE) {
        Some("chat:cancel") => KeyBinding::Default,
        _ => rebound(&["chat:cancel"]),
    };
    KeyBindings { submit, interrupt }
}

/// Reads Codex's `tui.keymap`, which maps actions to keys. The composer's entry overrides the global one.
fn codex(config: &str) -> KeyBindings {
    let config = config.parse::<DocumentMut>().unwrap_or_default();
    let setting = |context, action| config.get("tui")?.get("keymap")?.get(context)?.get(action);
    let binding = |setting: Option<&Item>, default| {
        setting.map_or(KeyBinding::Default, |setting| {
            let key_names = setting.as_array().into_iter().flatten().filter_map(toml_edit::Value::as_str);
            choose(&parse_all(setting.as_str().into_iter().chain(key_names)), default)
        })
    };
    KeyBindings {
        submit: binding(setting("composer", "submit").or(setting("global", "submit")), Key::ENTER),
        interrupt: binding(setting("chat", "interrupt_turn"), Key::ESCAPE),
    }
}

/// Reads Gemini CLI's settings, which add keys to a command's defaults, or remove them after a `-`. A key
/// that also makes a new line does not submit, and Esc always interrupts.
fn gemini(file: &Value) -> KeyBindings {
    let bound = |command: &str, defaults: &[&str]| {
        let mut bound = parse_all(defaults.iter().copied());
        for entry in file.items() {
            // In Gemini CLI, `meta` is the Command key, and not Alt.
            let named = key_names_in(&entry["key"]).chain(key_names_in(&entry["keys"]));
            let keys = parse_all(named.filter(|name| !name.to_lowercase().contains("meta")));
            if entry["command"] == command {
                bound.extend(keys);
            } else if entry["command"].text().strip_prefix('-') == Some(command) {
                bound.retain(|key| !keys.contains(key));
            }
        }
        bound
    };
    let newline = bound("input.newline", &["ctrl+enter", "alt+enter", "shift+enter", "ctrl+j"]);
    let mut submit = bound("input.submit", &["enter"]);
    submit.retain(|key| !newline.contains(key));
    KeyBindings { submit: choose(&submit, Key::ENTER), interrupt: KeyBinding::Default }
}

/// Reads each file that OpenCode takes its keys from. A later one overrides an earlier one.
fn opencode_settings(invocation: &Invocation) -> Vec<Value> {
    let tui_files = |folder: &Path| [folder.join("tui.json"), folder.join("tui.jsonc")];
    let cwd = invocation.cwd().unwrap_or_default();
    let ancestors: Vec<&Path> = cwd.ancestors().collect();
    let mut files = Vec::from(tui_files(&harness::opencode::global_folder(invocation)));
    files.extend(invocation.path("OPENCODE_TUI_CONFIG"));
    files.extend(ancestors.iter().rev().flat_map(|folder| tui_files(folder)));
    files.extend(ancestors.iter().flat_map(|folder| tui_files(&folder.join(".opencode"))));
    files.extend(invocation.path("OPENCODE_CONFIG_DIR").iter().flat_map(|folder| tui_files(folder)));
    files.iter().map(|file| install::settings(file)).collect()
}

/// Reads OpenCode's settings, which map each action to a list of keys, or to keys separated by commas.
fn opencode(files: &[Value]) -> KeyBindings {
    let bound = |action: &str, default: &str| {
        let mut settings = files.iter().rev().map(|file| &file["keybinds"][action]);
        let Some(setting) = settings.find(|setting| !setting.is_null()) else { return parse_all([default]) };
        let entries = std::iter::once(setting).chain(setting.items());
        parse_all(entries.flat_map(|entry| entry.as_str().unwrap_or(entry["key"].text()).split(',')))
    };
    // The second argument of `bound` is the key to assume if no file sets one. `none` is no key.
    let submit = [bound("input_submit", "return"), bound("prompt_submit", "none")].concat();
    let newline = bound("input_newline", "none");
    let only_submit: Vec<Key> = submit.iter().copied().filter(|key| !newline.contains(key)).collect();
    KeyBindings {
        submit: choose(if only_submit.is_empty() { &submit } else { &only_submit }, Key::ENTER),
        interrupt: choose(&bound("session_interrupt", "escape"), Key::ESCAPE),
    }
}

/// Reads Pi's settings, which map actions to keys. A key that also makes a new line does not submit.
fn pi(file: &Value) -> KeyBindings {
    let bound = |action: &str, default| match &file[action] {
        Value::Null => parse_all([default]),
        setting => parse_all(key_names_in(setting)),
    };
    let newline = bound("tui.input.newLine", "shift+enter");
    let mut submit = bound("tui.input.submit", "enter");
    submit.retain(|key| !newline.contains(key));
    let interrupt = bound("app.interrupt", "escape");
    KeyBindings { submit: choose(&submit, Key::ENTER), interrupt: choose(&interrupt, Key::ESCAPE) }
}
