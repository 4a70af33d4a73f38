//! The sidebar: one pane for a session, which runs `muxhive floor --sidebar` at the side of its current window.
//!
//! All that is known of it is in tmux's options, and tmux's hooks run [`follow`] in a process of its own. So it needs
//! no polling, and follows the person and restores layouts whether or not a sidecar runs.

mod hooks;
mod layout;
mod listing;
mod steps;

use std::fs::File;

use muxhive_os::{self as os, paths};
use muxhive_protocol::{error, require};

pub use self::hooks::diagnostics;
use self::listing::{Listing, MIN_WINDOW_WIDTH, STATE, WAITING};
use super::server::Server;
use super::visits;
use crate::multiplexer::Result;

/// How many steps may fail in one go, each because the person changed a window just before it.
const MAX_FAILURES: usize = 5;
/// How many steps one go takes at most for each session, so that it ends even if another program keeps undoing them.
const MAX_STEPS: usize = 20;

/// Switches the sidebar of a pane's session on or off, or with no `on` to what it is not. Returns whether it is on.
///
/// With no pane, the session is the one that was used last.
pub fn switch(tmux: &Server, pane: Option<&str>, on: Option<bool>) -> Result<bool> {
    let _lock = lock()?;
    let id = &*visits::home_session(tmux, pane)?;
    let listing = Listing::read(tmux)?;
    let missing = || error!(NotFound, "cannot tell which tmux session this is; run this in one of its panes");
    let session = listing.sessions.get(id).ok_or_else(missing)?;
    let was_on = !session.state.is_empty();
    let on = on.unwrap_or(!was_on);
    let width = listing.windows.get(&session.current_window).map_or(0, |window| window.width);
    require!(
        !on || was_on || width >= MIN_WINDOW_WIDTH,
        Refused,
        "this window has {width} columns, and the sidebar needs {MIN_WINDOW_WIDTH}; widen it, or use the popup"
    );
    if on {
        hooks::add(tmux, id, &program()?)?;
    }
    let has_pane = listing.sidebars().any(|(sidebar, _)| sidebar.session == id);
    if !on {
        tmux.run(&[&["set", "-u", "-t", id, STATE]])?;
    } else if !was_on || !has_pane {
        tmux.run(&[&["set", "-t", id, STATE, WAITING]])?;
    }
    let settled = settle(tmux);
    if settled.is_err() && !was_on {
        _ = tmux.run(&[&["set", "-u", "-t", id, STATE]]).and_then(|_| settle(tmux));
    }
    settled.map(|()| on)
}

/// Switches the sidebar off in every session.
pub fn down(tmux: &Server) -> Result<()> {
    let _lock = lock()?;
    for (id, _) in Listing::read(tmux)?.sessions_with_sidebar() {
        tmux.run(&[&["set", "-u", "-t", id, STATE]])?;
    }
    settle(tmux)
}

/// Moves each sidebar to its session's current window, and restores the layouts that it has left.
pub fn follow(tmux: &Server) -> Result<()> {
    let _lock = lock()?;
    settle(tmux)
}

/// Takes steps until every sidebar is where it belongs. Each is worked out from a new listing.
fn settle(tmux: &Server) -> Result<()> {
    let program = program()?;
    let mut failures = 0;
    for taken in 0.. {
        let listing = Listing::read(tmux)?;
        let step = steps::next(&listing, &program, os::now());
        let Some(step) = step.filter(|_| taken < MAX_STEPS * listing.sessions.len()) else {
            return hooks::remove_if_unused(tmux, &listing);
        };
        if let Err(error) = tmux.run_in_batches(&step.0) {
            failures += 1;
            require!(failures < MAX_FAILURES, Failed, "cannot place the sidebar: {error}");
        }
    }
    Ok(())
}

/// Waits until no other process moves a sidebar. The lock is on the run folder itself, so that it leaves no file.
fn lock() -> Result<File> {
    let folder = paths::run_dir();
    let locked = File::open(&folder).and_then(|file| file.lock().map(|()| file));
    locked.map_err(|error| error!(Failed, "cannot lock {}: {error}", folder.display()))
}

fn program() -> Result<String> {
    let path = os::binary().map_err(|error| error!(Failed, "{error}"))?;
    Ok(path.to_string_lossy().into_owned())
}
