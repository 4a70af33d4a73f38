//! Our keys in tmux's prefix table. Each carries a note, by which it is told from the person's.

use anyhow::Result;
use muxhive_protocol::{Keys, Shortcut};

use super::{Tmux, bar};
use crate::mux::purpose;
use crate::upgrade;

const NOTE: &str = "muxhive: ";

fn is_bound(tmux: &Tmux, key: &str) -> Result<bool> {
    let (binding, listed) = tmux.attempt(&[&["list-keys", "-T", "prefix", "--", key]], None)?;
    Ok(listed.is_ok() && !binding.trim().is_empty())
}

pub fn unbind(tmux: &Tmux) -> Result<()> {
    let (noted, _) = tmux.attempt(&[&["list-keys", "-N", "-P", "", "-T", "prefix"]], None)?;
    let keys = noted.lines().filter_map(|line| line.trim_start().split_once(' '));
    let mut ours = keys.filter(|(_, note)| note.trim_start().starts_with(NOTE));
    ours.try_for_each(|(key, _)| tmux.run(&[&["unbind", "--", key]]).map(drop))
}

/// Returns a line for each key.
pub fn bind(tmux: &Tmux, keys: &Keys) -> Result<Vec<String>> {
    unbind(tmux)?;
    let program = format!("'{}'", upgrade::binary()?.to_string_lossy().replace('\'', r"'\''"));
    let (prefix, mut notes) = (bar::option(tmux, "prefix")?, Vec::new());
    for (shortcut, key) in keys.all().map(|(shortcut, key)| (shortcut, key.in_tmux())) {
        if is_bound(tmux, key)? {
            notes.push(format!(
                "{prefix} {key} is bound already and stays yours; set keys.{shortcut} in the config"
            ));
        } else {
            let (note, (flags, command)) =
                (format!("{NOTE}{}", purpose(shortcut)), action(shortcut, &program));
            tmux.run(&[&["bind", "-N", &note, "--", key, "run-shell", flags, &command]])?;
            notes.push(format!("{prefix} {key} {}", purpose(shortcut)));
        }
    }
    Ok(notes)
}

/// The flags of `run-shell`, and its command, in which it expands the pane's id.
fn action(shortcut: Shortcut, program: &str) -> (&'static str, String) {
    let program = program.replace('#', "##");
    let popup = |size: &str, arguments: &str| {
        let program = program.replace('\\', r"\\").replace('"', "\\\"").replace('$', r"\$");
        ("-C", format!("display-popup -E {size} \"{program} floor --popup{arguments}\""))
    };
    match shortcut {
        Shortcut::Floor => popup("-w 90% -h 80%", ""),
        Shortcut::Steer => popup("-w 70% -h 60%", " --steer #{pane_id}"),
        // tmux would show any output or failure over the pane.
        _ => ("-b", format!("{program} shortcut {shortcut} #{{pane_id}} >/dev/null 2>&1 || true")),
    }
}
