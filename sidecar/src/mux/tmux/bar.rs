//! What `up` adds to a running tmux: a segment of the status line, and two keys. No file is touched.

use anyhow::{Context, Result};
use muxhive_floor::Segment;
use muxhive_hooks::os;
use muxhive_protocol::{Floor, State};

use super::Tmux;
use crate::sidecar::lock;

/// The sidecar pushes `@muxhive`, and the second until which that is good. `%s` is tmux's own clock.
const SEGMENT: &str = "#{?#{e|<:%s,#{@muxhive_until}},#{@muxhive},muxhive: sidecar lost} ";
const COLUMNS: usize = 48;
const GOOD_FOR_SECS: u64 = 15;

/// In every command that we bind, so that `down` knows ours from the person's.
const MARK: &str = "muxhive";
const KEYS: [(&str, &str); 2] = [("F", "opens the floor"), ("N", "jumps to the agent that needs you")];

pub struct Shown {
    text: String,
    until: u64,
}

fn option(tmux: &Tmux, name: &str) -> Result<String> {
    let value = tmux.run(&[&["show", "-gqv", name]])?;
    Ok(value.strip_suffix('\n').unwrap_or(&value).to_owned())
}

fn set(tmux: &Tmux, name: &str, value: &str) -> Result<()> {
    tmux.run(&[&["set", "-g", "--", name, value]]).map(drop)
}

/// Whether a key of the prefix table is ours; None if it is free.
fn is_ours(tmux: &Tmux, key: &str) -> Result<Option<bool>> {
    let (binding, listed) = tmux.attempt(&[&["list-keys", "-T", "prefix", key]], None)?;
    let (note, _) = tmux.attempt(&[&["list-keys", "-N", "-T", "prefix", key]], None)?;
    Ok((listed.is_ok() && !binding.trim().is_empty()).then(|| note.contains(&format!("{MARK}: "))))
}

pub fn up(tmux: &Tmux) -> Result<Vec<String>> {
    let right = option(tmux, "status-right")?;
    // The person may have put `#{@muxhive}` where they want it.
    if !has_segment(tmux)? {
        let length = option(tmux, "status-right-length")?;
        if option(tmux, "@muxhive_length")?.is_empty() || !is_widened(tmux, &length)? {
            set(tmux, "@muxhive_length", &length)?;
            set(tmux, "status-right-length", &widened(&length).to_string())?;
        }
        set(tmux, "status-right", &format!("{SEGMENT}{right}"))?;
    }
    *lock(&tmux.shown) = None;

    let program = std::env::current_exe().context("cannot find the muxhive binary")?;
    let program = program.to_string_lossy();
    let program = program.trim_end_matches(" (deleted)");
    let quoted = format!("'{}'", program.replace('\'', r"'\''")).replace('#', "##");
    let next = format!("{quoted} next --json | grep -q pane");
    let actions: [&[&str]; 2] = [
        &["display-popup", "-E", "-w", "90%", "-h", "80%", program, "floor"],
        &["if-shell", "-b", &next, "", "display-message 'muxhive: nobody needs you'"],
    ];
    let (prefix, mut notes) = (option(tmux, "prefix")?, Vec::new());
    for ((key, does), action) in KEYS.into_iter().zip(actions) {
        if is_ours(tmux, key)? == Some(false) {
            notes.push(format!("{prefix} {key} is bound already, so no key {does}; see docs/tmux.md"));
        } else {
            tmux.run(&[&[&["bind", "-N", &format!("{MARK}: {does}"), key], action].concat()])?;
            notes.push(format!("{prefix} {key} {does}"));
        }
    }
    notes.extend(problems(tmux)?);
    Ok(notes)
}

fn has_segment(tmux: &Tmux) -> Result<bool> {
    let shown = ["status-left", "status-right", "status-format"].map(|name| ["show", "-gv", name]);
    Ok(tmux.run(&shown.each_ref().map(|command| &command[..]))?.contains("@muxhive}"))
}

fn widened(length: &str) -> usize {
    // 0 means no limit.
    length.parse().map_or(0, |length: usize| if length == 0 { 0 } else { length + COLUMNS + 1 })
}

fn is_widened(tmux: &Tmux, length: &str) -> Result<bool> {
    Ok(length.parse() == Ok(widened(&option(tmux, "@muxhive_length")?)))
}

/// Whatever the person has changed since `up` stays as they have it.
pub fn down(tmux: &Tmux) -> Result<()> {
    let (right, saved) = (option(tmux, "status-right")?, option(tmux, "@muxhive_length")?);
    if right.contains(SEGMENT) {
        set(tmux, "status-right", &right.replace(SEGMENT, ""))?;
    }
    if !saved.is_empty() && is_widened(tmux, &option(tmux, "status-right-length")?)? {
        set(tmux, "status-right-length", &saved)?;
    }
    for (key, _) in KEYS {
        if is_ours(tmux, key)? == Some(true) {
            tmux.run(&[&["unbind", key]])?;
        }
    }
    let unset = ["@muxhive", "@muxhive_until", "@muxhive_length"].map(|name| ["set", "-gu", name]);
    tmux.run(&unset.each_ref().map(|command| &command[..])).map(drop)
}

pub fn show(tmux: &Tmux, floor: &Floor) -> Result<()> {
    let (text, now) = (muxhive_floor::bar(floor, COLUMNS).iter().map(styled).collect(), os::now() / 1000);
    let mut shown = lock(&tmux.shown);
    if !shown.as_ref().is_some_and(|shown| shown.text == text && now + GOOD_FOR_SECS / 2 < shown.until) {
        let next = Shown { text, until: now + GOOD_FOR_SECS };
        let until = next.until.to_string();
        tmux.run(&[&["set", "-g", "--", "@muxhive", &next.text], &["set", "-g", "@muxhive_until", &until]])?;
        *shown = Some(next);
    }
    Ok(())
}

/// Only what wants the person is coloured, and with its own background, so that it shows on any status line.
fn styled(segment: &Segment) -> String {
    let text = segment.text.replace('#', "##");
    let style = match segment.state {
        Some(State::NeedsYou) => "fg=black,bg=yellow,bold",
        Some(State::Error) => "fg=white,bg=red,bold",
        _ => return text,
    };
    let (words, gap) = text.split_at(text.trim_end().len());
    format!("#[{style}]{words}#[default]{gap}")
}

pub fn problems(tmux: &Tmux) -> Result<Vec<String>> {
    let mut problems = Vec::new();
    if !has_segment(tmux)? {
        problems.push("the status line has lost muxhive's segment; run `muxhive up` again".to_owned());
    }
    let sessions =
        "#{?#{m:*@muxhive*,#{status-left}#{status-right}},1,0}#{?#{==:#{status},off},0,1} #{session_name}";
    for line in tmux.run(&[&["list-sessions", "-F", sessions]])?.lines() {
        match line.split_once(' ') {
            Some(("10" | "00", name)) => {
                problems.push(format!(
                    "session {name} has no status line to show the bar in; `tmux set status on`"
                ));
            }
            Some(("01", name)) if problems.is_empty() && option(tmux, "status-right")?.contains(SEGMENT) => {
                problems
                    .push(format!("session {name} has a status-right of its own; add #{{@muxhive}} to it"));
            }
            _ => {}
        }
    }
    Ok(problems)
}
