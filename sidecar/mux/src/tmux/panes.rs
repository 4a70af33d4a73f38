//! Lists and captures tmux's panes, and tracks which of them people have typed in.

use std::collections::HashMap;
use std::sync::Mutex;

use muxhive_core::pane::Pane;
use muxhive_core::screen::Capture;
use muxhive_os::{self as os, lock};
use muxhive_protocol::{Millis, require};

use super::server::Server;
use crate::multiplexer::Result;

/// The pane option that marks a sidebar, with the id of its session.
pub const SIDEBAR_OWNER_OPTION: &str = "@muxhive_sidebar_of";
/// The session option that marks a visit by `muxhive attach`.
pub const VISIT_OPTION: &str = "@muxhive_visit";
/// The format that is true of a pane which was started as a sidebar.
pub const RUNS_SIDEBAR: &str = "#{m:* floor --sidebar,#{pane_start_command}}";

// The last field of each of these formats may contain spaces.
const PANE_FORMAT: &str = "pane #{pid} #{pane_id} #{pane_pid} #{pane_dead} #{pane_in_mode}#{pane_input_off} \
    #{window_activity} #{window_id} #{synchronize-panes} #{session_name}:#{window_index}.#{pane_index}";
const CLIENT_FORMAT: &str = "client #{client_activity} #{pane_id} #{client_control_mode} ,#{client_flags}#{?@muxhive_visit,+visit,} #{client_name}";
const HEADER_FORMAT: &str =
    "#{pane_id} #{pane_width} #{pane_height} #{cursor_x} #{cursor_y} #{cursor_flag} #{pane_title}";

/// The most panes that one call captures, since tmux refuses a much longer command list.
const MAX_BATCH: usize = 40;

/// The id of each pane's window, by the pane's id.
pub type Windows = HashMap<String, String>;

/// A terminal that is attached to tmux.
#[derive(Clone, PartialEq)]
pub struct Client {
    pub name: String,
    pub pane: String,
    /// The Unix second of the client's last input.
    pub activity: u64,
    /// Whether the client's terminal window has the focus, or does not report it.
    focused: bool,
    /// Whether `muxhive attach` has joined the client, whose terminal may then be out of sight.
    pub is_visitor: bool,
}

/// Tracks the last input to each pane. tmux keeps only each client's last input, and not its pane.
#[derive(Default)]
pub struct InputTracker {
    /// The clients as they were at the previous poll.
    clients: Vec<Client>,
    last_input: HashMap<String, Millis>,
}

impl InputTracker {
    /// Whether the clients were exactly these at the previous poll.
    pub fn has_seen(&self, clients: &[Client]) -> bool {
        self.clients == clients
    }

    fn update(&mut self, clients: &[Client]) {
        for client in clients {
            let previous = self.clients.iter().find(|old| old.name == client.name);
            // Input since the previous poll may have gone to the pane that the client was in then.
            for seen in previous.filter(|old| old.activity != client.activity).into_iter().chain([client]) {
                let last = self.last_input.entry(seen.pane.clone()).or_default();
                *last = end_of_second(client.activity).max(*last);
            }
        }
        self.clients = clients.to_vec();
    }
}

/// Returns the last millisecond of a Unix second.
fn end_of_second(second: u64) -> Millis {
    second.saturating_mul(1000).saturating_add(999)
}

fn parse_client(line: &str) -> Option<Client> {
    let [activity, pane, control, flags, name] = fields(line.strip_prefix("client ")?)?;
    // A control client such as iTerm2 passes keys on as commands, which leave no trace.
    let focused = control == "1" || flags.contains(",focused");
    let is_visitor = flags.ends_with("+visit");
    let activity = activity.parse().ok()?;
    Some(Client { name: name.to_owned(), pane: pane.to_owned(), activity, focused, is_visitor })
}

/// Splits a line into exactly `N` fields at its spaces. The last field takes the rest of the line.
pub fn fields<const N: usize>(line: &str) -> Option<[&str; N]> {
    line.splitn(N, ' ').collect::<Vec<_>>().try_into().ok()
}

/// Lists the terminals that are attached to a server.
pub fn clients(tmux: &Server) -> Result<Vec<Client>> {
    clients_after(tmux, &[])
}

/// Runs commands that print nothing, and lists the attached terminals in the same call.
pub fn clients_after(tmux: &Server, commands: &[&[&str]]) -> Result<Vec<Client>> {
    let listing = tmux.run(&[commands, &[&["list-clients", "-F", CLIENT_FORMAT]]].concat())?;
    Ok(listing.lines().filter_map(parse_client).collect())
}

/// Returns the format for the session of a sidebar. It is empty for any other pane, even one respawned in its place.
pub fn sidebar_owner() -> String {
    format!("#{{?{RUNS_SIDEBAR},#{{{SIDEBAR_OWNER_OPTION}}},}}")
}

/// Lists every pane of a server once, except the sidebars, and updates `input` from its clients.
pub fn list(tmux: &Server, input: &Mutex<InputTracker>) -> Result<(Vec<Pane>, Windows)> {
    // A sidebar's line starts with its session's id, and so is not read as a pane's.
    let format = format!("#{{?{SIDEBAR_OWNER_OPTION},{},}}{PANE_FORMAT}", sidebar_owner());
    let listing =
        tmux.run(&[&["list-panes", "-a", "-F", &format], &["list-clients", "-F", CLIENT_FORMAT]])?;
    let clients: Vec<Client> = listing.lines().filter_map(parse_client).collect();
    let rows: Vec<[&str; 9]> =
        listing.lines().filter_map(|line| fields(line.strip_prefix("pane ")?)).collect();
    let is_same_server = rows.iter().all(|[server_pid, ..]| server_pid.parse() == Ok(tmux.pid));
    require!(is_same_server, Unavailable, "another server has its socket");
    let mut input = lock(input);
    input.update(&clients);
    // A time in the future is from before the clock was set back.
    let latest_valid = os::now() + 2000;
    input.last_input.retain(|pane, at| *at < latest_valid && rows.iter().any(|[_, id, ..]| id == pane));
    let mut panes: Vec<Pane> = Vec::new();
    for [_, id, pid, dead, modes, activity, window, synced, position] in &rows {
        // Grouped sessions list a pane once each.
        if panes.iter().any(|pane| pane.id == *id) {
            continue;
        }
        // Under `synchronize-panes`, keys typed in any pane of the window (field 6) reach this pane (field 1).
        let shares_keys = rows.iter().filter(|row| row[1] == *id || *synced == "1" && row[6] == *window);
        panes.push(Pane {
            id: (*id).to_owned(),
            pid: pid.parse().ok().filter(|_| *dead == "0"),
            position: (*position).to_owned(),
            focused: clients.iter().any(|client| client.pane == *id && client.focused && !client.is_visitor),
            last_input: shares_keys.filter_map(|row| input.last_input.get(row[1]).copied()).max(),
            // The two digits are `pane_in_mode` and `pane_input_off`. Either keeps keys from the program.
            scrolled: *modes != "00",
            last_output: activity.parse().ok().map(end_of_second),
            ..Pane::default()
        });
    }
    let windows = rows.iter().map(|[_, id, .., window, _, _]| ((*id).to_owned(), (*window).to_owned()));
    Ok((panes, windows.collect()))
}

/// Captures panes in batches. A pane that has closed gives `None`.
pub fn capture(tmux: &Server, panes: &[&Pane]) -> Result<Vec<Option<Capture>>> {
    let mut captures = Vec::new();
    while captures.len() < panes.len() {
        let batch = &panes[captures.len()..panes.len().min(captures.len() + MAX_BATCH)];
        let mut commands = Vec::new();
        for pane in batch {
            commands.push(["display", "-p", "-t", &pane.id, HEADER_FORMAT]);
            commands.push(["capture-pane", "-p", "-e", "-t", &pane.id]);
        }
        let commands: Vec<&[&str]> = commands.iter().map(|command| &command[..]).collect();
        // A pane that has closed ends the list; the next round starts after it.
        let (output, _) = tmux.run_raw(&commands, None)?;
        let mut lines = output.split_inclusive('\n');
        for pane in batch {
            let capture = parse_capture(&pane.id, &mut lines);
            captures.push(capture.map(|raw| Capture { title: tmux.unescaped(raw.title), ..raw }));
            if captures.last().is_some_and(Option::is_none) {
                break;
            }
        }
    }
    Ok(captures)
}

/// Reads one pane's capture. It counts rows, so that no text in a pane can pass for another pane.
fn parse_capture<'a>(pane: &str, lines: &mut impl Iterator<Item = &'a str>) -> Option<Capture> {
    let [id, cols, rows, x, y, visible, title] = fields(lines.next()?.strip_suffix('\n')?)?;
    let rows: u16 = rows.parse().ok().filter(|_| id == pane)?;
    Some(Capture {
        ansi: (0..rows).map(|_| lines.next()).collect::<Option<String>>()?,
        cols: cols.parse().ok()?,
        rows,
        title: title.to_owned(),
        cursor: x.parse().ok().zip(y.parse().ok()),
        cursor_visible: visible == "1",
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_typed_just_before_leaving_a_pane_still_count_for_it() {
        let mut input = InputTracker::default();
        for line in ["client 10 %1 0 ,attached /dev/pts/1", "client 12 %2 0 ,attached /dev/pts/1"] {
            input.update(&[parse_client(line).unwrap()]);
        }
        assert_eq!(input.last_input["%1"], 12_999);
    }

    #[test]
    fn a_row_that_imitates_a_header_stays_a_row() {
        let mut lines = "%1 80 2 0 0 1 a title\n%2 80 1 0 0 1 x\nrow\n".split_inclusive('\n');
        let capture = parse_capture("%1", &mut lines).unwrap();
        assert_eq!((&*capture.title, &*capture.ansi), ("a title", "%2 80 1 0 0 1 x\nrow\n"));
        assert_eq!(parse_capture("%2", &mut lines), None);
    }

    #[test]
    fn no_time_from_tmux_overflows() {
        assert_eq!(end_of_second(180_000_000_000_000_000), Millis::MAX);
    }

    #[test]
    fn fuzzed_output_gives_a_capture_with_all_its_rows_or_none() {
        let outputs =
            ["%1 80 2 0 1 1 a title\none\n%2 80 2 0 0 0 \n", "client 1800000000 %1 0 ,focused /dev/pts/1"];
        muxhive_fuzz::fuzz_text(&outputs, |output, _| {
            InputTracker::default().update(&Vec::from_iter(output.lines().filter_map(parse_client)));
            if let Some(capture) = parse_capture("%1", &mut output.split_inclusive('\n')) {
                assert_eq!(capture.ansi.lines().count(), usize::from(capture.rows));
            }
        });
    }
}
