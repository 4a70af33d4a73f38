//! `diff`, which shows an agent's changes through the person's pager.

use std::io::{ErrorKind, IsTerminal, Write, stdout};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use muxhive_floor::printable;
use muxhive_os::subprocess;
use muxhive_protocol::{ChangedFile, Diff, request, require};

use super::out::Out;
use crate::client::call_slow;

/// How long git has to name the person's pager.
const GIT_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct Args {
    target: String,
    /// Show only what has changed since the last turn began
    #[arg(long)]
    turn: bool,
    /// List the files, without their lines
    #[arg(long)]
    stat: bool,
}

pub fn run(Args { target, turn, stat: only_files }: Args, out: Out) -> Result<()> {
    let diff = call_slow(request::Diff { target, turn, stat: only_files, max_bytes: None })?;
    if out.json {
        return out.print_json(&diff);
    }
    if diff.files.is_empty() {
        eprintln!("Nothing has changed.");
    } else if only_files {
        out.print(&diff, |diff| stat(&diff.files))?;
    } else if stdout().is_terminal() {
        let has_colour = std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        page(&if has_colour { coloured(&patch(&diff)) } else { patch(&diff) })?;
    } else {
        stdout().write_all(patch(&diff).as_bytes())?;
    }
    if diff.cut {
        eprintln!("The diff is too long to show whole; use git in the worktree for the rest.");
    }
    Ok(())
}

/// Returns the patches with their control characters replaced. Line ends stay, so that `git apply` can read it.
fn patch(diff: &Diff) -> String {
    let lines = diff.files.iter().flat_map(|file| &file.patch).flat_map(|patch| patch.split_inclusive('\n'));
    let safe = |line: &str| {
        let text = line.strip_suffix("\r\n").or(line.strip_suffix('\n')).unwrap_or(line);
        text.replace(|c: char| c.is_control() && c != '\t', "\u{fffd}") + &line[text.len()..]
    };
    lines.map(safe).collect()
}

/// Lists files, each with what has happened to it and how many of its lines have changed.
pub fn stat(files: &[ChangedFile]) -> String {
    let shown = |name: &str| if printable(name) == name { name.to_owned() } else { format!("{name:?}") };
    let line = |ChangedFile { path, old_path, status, added, removed, binary, .. }: &ChangedFile| {
        let lines = if *binary { "binary".to_owned() } else { format!("+{added} -{removed}") };
        let from = old_path.as_deref().map_or(String::new(), |old| format!("{} -> ", shown(old)));
        format!("{:<9} {lines:<12} {from}{}", status.word(), shown(path))
    };
    Vec::from_iter(files.iter().map(line)).join("\n")
}

/// Colours a patch's lines as git does.
fn coloured(patch: &str) -> String {
    let mut is_header = false;
    let mut text = String::new();
    for line in patch.lines() {
        is_header = line.starts_with("diff --git ") || is_header && !line.starts_with("@@");
        let style = match line.chars().next() {
            _ if is_header => Some(1),
            Some('-') => Some(31),
            Some('+') => Some(32),
            Some('@') => Some(36),
            _ => None,
        };
        text += &style.map_or_else(|| format!("{line}\n"), |style| format!("\x1b[{style}m{line}\x1b[m\n"));
    }
    text
}

/// Shows text through the pager that git would use.
fn page(text: &str) -> Result<()> {
    let asked = subprocess::output(Command::new("git").args(["var", "GIT_PAGER"]), None, GIT_TIMEOUT);
    let pager =
        asked.map(|output| String::from_utf8_lossy(&output.stdout).trim().to_owned()).unwrap_or_default();
    let mut command = Command::new("/bin/sh");
    command.args(["-c", if pager.is_empty() { "cat" } else { &pager }]).stdin(Stdio::piped());
    if std::env::var_os("LESS").is_none() {
        command.env("LESS", "FRX");
    }
    let mut child = command.spawn().context("cannot start the pager")?;
    let written = child.stdin.take().context("the pager has no input")?.write_all(text.as_bytes());
    // 127 is the shell's status for a command that does not exist.
    require!(child.wait()?.code() != Some(127), Failed, "the pager `{pager}` is missing; set GIT_PAGER");
    match written {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_patch_gets_gits_colours_and_keeps_none_of_its_own() {
        let text = "diff --git a/x b/x\n--- a/x\n@@ -1 +1 @@\n--- old\n+\x1b[2Jnew\n same\n";
        let expected = "\x1b[1mdiff --git a/x b/x\x1b[m\n\x1b[1m--- a/x\x1b[m\n\x1b[36m@@ -1 +1 @@\x1b[m\n\
                        \x1b[31m--- old\x1b[m\n\x1b[32m+\u{fffd}[2Jnew\x1b[m\n same\n";
        let files = vec![ChangedFile { patch: Some(text.into()), ..ChangedFile::default() }];
        assert_eq!(coloured(&patch(&Diff { files, ..Diff::default() })), expected);
    }
}
