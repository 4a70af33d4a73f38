//! Adds muxhive's bar to the status line of a running tmux, through options alone. No file is touched.

use muxhive_floor::Segment;
use muxhive_protocol::{Floor, State, Style};

use super::panes::{self, Client, fields};
use super::server::Server;
use crate::multiplexer::Result;

/// The format that shows `@muxhive` until tmux's clock (`%s`) passes `@muxhive_until`, and then a warning.
const SEGMENT: &str = "#{?#{e|<:%s,#{@muxhive_until}},#{@muxhive},muxhive: sidecar lost} ";
/// The format that is true until tmux's clock passes `@muxhive_until`.
pub const IS_CURRENT: &str = "#{e|<:%s,#{@muxhive_until}}";
/// The greatest width of the bar.
const MAX_COLUMNS: usize = 48;
/// How long the bar stays valid without an update from the sidecar.
const VALID_FOR_SECS: u64 = 15;

/// The bar that tmux was last given, and the Unix second at which it expires.
#[derive(Default)]
pub struct SentBar {
    text: String,
    until: u64,
    /// The clients as they were when the bar was sent. Listing them then costs tmux far less than a call of its own.
    pub clients: Option<Vec<Client>>,
}

/// Prepends the bar to `status-right` and makes room for it.
pub fn up(tmux: &Server) -> Result<()> {
    let right = tmux.option("status-right")?;
    // The person may have put `#{@muxhive}` where they want it.
    if !has_segment(tmux)? {
        let length = tmux.option("status-right-length")?;
        // `@muxhive_length` keeps the person's own length, for `down` to put back.
        if tmux.option("@muxhive_length")?.is_empty() || !is_widened(tmux, &length)? {
            tmux.set_option("@muxhive_length", &length)?;
            tmux.set_option("status-right-length", &widened(&length).to_string())?;
        }
        tmux.set_option("status-right", &format!("{SEGMENT}{right}"))?;
    }
    Ok(())
}

/// Whether any part of the status line shows the option that has the bar.
fn has_segment(tmux: &Server) -> Result<bool> {
    let commands = ["status-left", "status-right", "status-format"].map(|name| ["show", "-gv", name]);
    Ok(tmux.run(&commands.each_ref().map(|command| &command[..]))?.contains("@muxhive}"))
}

/// Returns a `status-right-length` that has room for the bar too.
fn widened(length: &str) -> usize {
    // A length of 0 means no limit.
    length.parse().map_or(0, |length: usize| if length == 0 { 0 } else { length + MAX_COLUMNS + 1 })
}

/// Whether `length` is still the `status-right-length` that [`up`] set.
fn is_widened(tmux: &Server, length: &str) -> Result<bool> {
    Ok(length.parse() == Ok(widened(&tmux.option("@muxhive_length")?)))
}

/// Removes the bar, and leaves whatever the person has changed since [`up`].
pub fn down(tmux: &Server) -> Result<()> {
    let right = tmux.option("status-right")?;
    if right.contains(SEGMENT) {
        tmux.set_option("status-right", &right.replace(SEGMENT, ""))?;
    }
    let saved = tmux.option("@muxhive_length")?;
    if !saved.is_empty() && is_widened(tmux, &tmux.option("status-right-length")?)? {
        tmux.set_option("status-right-length", &saved)?;
    }
    tmux.unset_options(&["@muxhive", "@muxhive_until", "@muxhive_length"])
}

/// Sends the bar to tmux if its text has changed, or if it is halfway to expiring.
pub fn show(tmux: &Server, floor: &Floor, sent: &mut SentBar) -> Result<()> {
    let segments = muxhive_floor::bar(floor, MAX_COLUMNS);
    let text: String = segments.iter().map(|segment| styled(segment, &floor.style)).collect();
    let now = muxhive_os::now() / 1000;
    if sent.text != text || now + VALID_FOR_SECS / 2 >= sent.until {
        let until = now + VALID_FOR_SECS;
        let set_until = ["set", "-g", "@muxhive_until", &until.to_string()];
        let clients = panes::clients_after(tmux, &[&["set", "-g", "--", "@muxhive", &text], &set_until])?;
        *sent = SentBar { text, until, clients: Some(clients) };
    }
    Ok(())
}

/// Formats a segment for tmux. Only urgent ones get a colour, with a background that suits any status line.
pub fn styled(segment: &Segment, style: &Style) -> String {
    let text = muxhive_floor::asciify(&segment.text, style).replace('#', "##");
    let attributes = match segment.state {
        Some(State::NeedsYou | State::Error) if !style.colour => "reverse",
        Some(State::NeedsYou) => "fg=black,bg=yellow,bold",
        Some(State::Error) => "fg=white,bg=red,bold",
        _ => return text,
    };
    let (words, gap) = text.split_at(text.trim_end().len());
    format!("#[{attributes}]{words}#[default]{gap}")
}

/// Returns a warning for each reason why the bar does not show.
pub fn diagnostics(tmux: &Server) -> Result<Vec<String>> {
    let mut warnings = Vec::new();
    if !has_segment(tmux)? {
        warnings.push("the status line has lost muxhive's segment; run `muxhive up` again".to_owned());
    }
    let is_in_global_right = tmux.option("status-right")?.contains(SEGMENT);
    // Each line says whether the session's status line is on, whether it has the segment, and its name.
    let format =
        "#{?#{==:#{status},off},0,1} #{?#{m:*@muxhive*,#{status-left}#{status-right}},1,0} #{session_name}";
    for [is_on, has_bar, name] in tmux.run(&[&["list-sessions", "-F", format]])?.lines().filter_map(fields) {
        if is_on == "0" {
            warnings
                .push(format!("session {name} has no status line to show the bar in; `tmux set status on`"));
        } else if has_bar == "0" && is_in_global_right {
            warnings.push(format!("session {name} has a status-right of its own; add #{{@muxhive}} to it"));
        }
    }
    Ok(warnings)
}
