//! Visits: terminals that `muxhive attach` has joined to one pane.
//!
//! A visit is a session of its own, into which the pane's window is linked, so that nobody else's current window
//! changes. It is not a grouped session, and does not use `destroy-unattached`: each can crash the server.

use muxhive_os as os;
use muxhive_protocol::{Attachment, error};

use super::panes::{self, VISIT_OPTION, fields};
use super::server::Server;
use crate::multiplexer::Result;

/// How long a new visit may be without its terminal before another one's end removes it.
const ARRIVAL_SECS: u64 = 10;

/// Makes the session of a visit to a pane, and returns the command that attaches a terminal to it.
pub fn begin(tmux: &Server, pane: &str, visitor: u32) -> Result<Attachment> {
    let name = session_name(visitor);
    let session = format!("={name}:");
    tmux.run(&[
        &["select-pane", "-t", pane],
        // A session cannot start without a window, so `cat` holds the place of the linked one.
        &["new-session", "-d", "-s", &name, "cat"],
        &["set", "-t", &session, VISIT_OPTION, "1"],
        &["set", "-t", &session, "status", "off"],
        &["set", "-t", &session, "detach-on-destroy", "on"],
        &["link-window", "-k", "-s", pane, "-t", &format!("{session}^")],
    ])?;
    let [program, socket] = [&tmux.program, &tmux.socket].map(|path| path.to_string_lossy());
    // With `ignore-size`, the window takes this terminal's size only while no other is attached.
    let command = [&program, "-u", "-S", &socket, "attach", "-E", "-f", "ignore-size", "-t", &session];
    Ok(Attachment { command: command.map(str::to_owned).into(), environment: Vec::new() })
}

/// Returns the name of a visit's session. The `~` sorts it last, so that a pane's position names its own session.
fn session_name(visitor: u32) -> String {
    format!("~muxhive-{visitor}")
}

/// Makes a pane its window's active one, and returns whether a visit now shows it.
pub fn reveal(tmux: &Server, pane: &str) -> Result<bool> {
    tmux.run(&[&["select-pane", "-t", pane]])?;
    Ok(panes::clients(tmux)?.iter().any(|client| client.is_visitor && client.pane == pane))
}

/// Removes the session of a visit whose terminal has left, and any that an earlier sidecar has left behind.
///
/// A window that no other session has is never closed. Its session stays, as an ordinary one.
pub fn end(tmux: &Server, visitor: u32) -> Result<()> {
    let format = format!(
        "#{{{VISIT_OPTION}}} #{{session_attached}} #{{session_created}} #{{session_id}} #{{window_id}} \
         #{{session_name}}"
    );
    let listing = tmux.run(&[&["list-windows", "-a", "-F", &format]])?;
    for [is_visit, clients, created, session, window, name] in listing.lines().filter_map(fields) {
        let is_old = created.parse().is_ok_and(|at: u64| at.abs_diff(os::now() / 1000) > ARRIVAL_SECS);
        if is_visit == "1" && (name == session_name(visitor) || clients == "0" && is_old) {
            // Without `-k`, tmux refuses to unlink a window from its only session.
            _ = tmux.run_raw(
                &[
                    &["set", "-u", "-t", session, VISIT_OPTION],
                    &["set", "-u", "-t", session, "status"],
                    &["unlink-window", "-t", &format!("{session}:{window}")],
                ],
                None,
            )?;
        }
    }
    Ok(())
}

/// Returns the id of the session that was used last, among those that have `pane` or else all.
///
/// tmux would choose the same one, except that it may take a visit, which this does only if there is no other.
pub fn home_session(tmux: &Server, pane: Option<&str>) -> Result<String> {
    let format = format!("#{{pane_id}} #{{{VISIT_OPTION}}} #{{session_activity}} #{{session_id}}");
    let chosen = tmux.run(&[&["display", "-p", "-t", pane.unwrap_or_default(), &format]])?;
    let gone = || error!(NotFound, "that pane has closed; `muxhive status` lists the agents' panes");
    let [_, is_visit, _, chosen] = fields(chosen.trim_end()).ok_or_else(gone)?;
    if is_visit.is_empty() {
        return Ok(chosen.to_owned());
    }
    let listing = tmux.run(&[&["list-panes", "-a", "-F", &format]])?;
    let is_home = |[id, is_visit, ..]: &[&str; 4]| is_visit.is_empty() && pane.is_none_or(|pane| pane == *id);
    let homes = listing.lines().filter_map(fields).filter(is_home);
    let latest = homes.max_by_key(|[_, _, activity, _]| activity.parse::<u64>().ok());
    Ok(latest.map_or(chosen, |[.., session]| session).to_owned())
}
