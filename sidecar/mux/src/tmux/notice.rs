//! Shows a notice on tmux's status line, while the panes go on redrawing.
//!
//! Before 3.6, `display-message` freezes the client's whole screen. On such a tmux, `up` puts an overlay at the start
//! of the status line's format, which draws the notice over the line until a time on tmux's own clock.

use muxhive_os as os;

use super::server::Server;
use crate::multiplexer::Result;

/// How long a notice shows. The overlay rounds its end up to the next second of the clock.
const NOTICE_MS: u64 = 2500;

/// The most notices that share the status line.
const MAX_JOINED: usize = 4;

/// The option that has the format of the status line's first row.
const FIRST_LINE: &str = "status-format[0]";

/// The format that draws a notice. tmux draws centred text last, so with padding it covers the whole line.
const OVERLAY: &str = "#{?#{&&:#{e|<:%s,#{@muxhive_notice_until}},#{m:#{@muxhive_notice_pane},#{pane_id}}},\
    #[align=absolute-centre #{E:message-style}]#{p2000:@muxhive_notice}#[default noalign],}";

/// The format for a client: whether it draws the overlay, its pane and its name.
const CLIENT_FORMAT: &str = "#{?#{||:#{client_control_mode},#{==:#{status},off}},0,\
    #{m:*@muxhive_notice*,#{status-format[0]}}} #{pane_id} #{client_name}";

/// Adds the overlay to the status line's format, on a tmux that needs it.
pub fn up(tmux: &Server) -> Result<()> {
    if tmux.capabilities.redraws_under_messages {
        return Ok(());
    }
    let line = tmux.option(FIRST_LINE)?;
    // An empty value may be an unset option, which `down` could not restore.
    if line.is_empty() || line.contains(OVERLAY) {
        return Ok(());
    }
    tmux.set_option(FIRST_LINE, &format!("{OVERLAY}{line}"))
}

/// Removes the overlay and its options.
pub fn down(tmux: &Server) -> Result<()> {
    let line = tmux.option(FIRST_LINE)?;
    if line.contains(OVERLAY) {
        tmux.set_option(FIRST_LINE, &line.replace(OVERLAY, ""))?;
    }
    tmux.unset_options(&["@muxhive_notice", "@muxhive_notice_pane", "@muxhive_notice_until"])
}

/// Shows text to the clients that are in `pane`, or else to all.
///
/// The text goes through an option, whose value tmux draws but does not expand.
pub fn show(tmux: &Server, text: &str, pane: Option<&str>) -> Result<()> {
    let text = text.replace('#', "##");
    let listing = tmux.run(&[&["list-clients", "-F", CLIENT_FORMAT]])?;
    let clients = listing.lines().filter_map(super::panes::fields::<3>);
    let (overlaid, others): (Vec<_>, Vec<_>) = clients
        .filter(|[_, current, _]| pane.is_none_or(|pane| *current == pane))
        .partition(|[has_overlay, ..]| *has_overlay == "1");
    if !overlaid.is_empty() {
        show_overlay(tmux, &text, pane)?;
    }
    others.iter().try_for_each(|[.., client]| display_message(tmux, &text, client))
}

/// Shows a notice through the overlay, and schedules the redraw that clears it.
fn show_overlay(tmux: &Server, text: &str, pane: Option<&str>) -> Result<()> {
    let now = os::now();
    let until = (now + NOTICE_MS).div_ceil(1000);
    // The clock that tmux reads can lag by a tick.
    let delay = format!("{:.2}", (until * 1000 - now + 50) as f64 / 1000.0);
    tmux.run(&[
        &["set", "-g", "--", "@muxhive_notice", text],
        &["set", "-g", "--", "@muxhive_notice_pane", pane.unwrap_or("*")],
        &["set", "-g", "@muxhive_notice_until", &until.to_string()],
        // Setting any option redraws the line. The timer is tmux's, so it fires even if the sidecar dies.
        &["run-shell", "-b", "-d", &delay, "-C", "set -s @muxhive_redraw 1 ; set -su @muxhive_redraw"],
    ])
    .map(drop)
}

/// Shows a notice to one client through `display-message`. tmux 3.2a shows it to the one used last instead.
fn display_message(tmux: &Server, text: &str, client: &str) -> Result<()> {
    let delay = NOTICE_MS.to_string();
    let mut show = vec!["display-message", "-d", &delay];
    if !tmux.capabilities.picks_message_client {
        show.extend(["-c", client]);
    }
    show.extend(tmux.capabilities.redraws_under_messages.then_some("-C"));
    show.push("#{@muxhive_message}");
    let set = ["set", "-g", "--", "@muxhive_message", text];
    tmux.run(&[&set, &show, &["set", "-gu", "@muxhive_message"]]).map(drop)
}

/// Joins a notice for all clients with those still showing, since tmux shows only the latest.
/// `notices` keeps each recent text with the time at which it was shown.
pub fn join_recent(notices: &mut Vec<(String, u64)>, text: &str) -> String {
    let now = os::now();
    notices.retain(|(_, at)| now.abs_diff(*at) < NOTICE_MS);
    notices.insert(0, (text.to_owned(), now));
    notices.truncate(MAX_JOINED);
    notices.iter().map(|(text, _)| text.as_str()).collect::<Vec<_>>().join(" | ")
}
