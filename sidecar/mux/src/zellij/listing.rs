//! Queries a zellij session for its panes, its clients and each pane's screen.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use muxhive_core::screen::Capture;
use muxhive_floor::tab_name;
use muxhive_protocol::{error, require};
use serde::Deserialize;

use super::connection::Connection;
use super::contract::{Action, DumpScreen, ListPanes, PaneId};
use crate::multiplexer::Result;

/// A terminal or plugin pane as zellij lists it, under zellij's own field names.
#[derive(Clone, Debug, Deserialize)]
pub struct PaneInfo {
    pub id: u32,
    pub is_plugin: bool,
    pub is_floating: bool,
    pub is_suppressed: bool,
    pub plugin_url: Option<String>,
    pub is_fullscreen: bool,
    pub is_selectable: bool,
    pub tab_id: u32,
    pub tab_name: String,
    pub title: String,
    pub terminal_command: Option<String>,
    pub pane_x: u16,
    pub pane_y: u16,
    pub pane_columns: u16,
    pub pane_content_columns: u16,
    pane_content_rows: u16,
    pane_rows: u16,
    is_focused: bool,
    exited: bool,
    is_held: bool,
    pane_content_x: u16,
    pane_content_y: u16,
    cursor_coordinates_in_pane: Option<(u16, u16)>,
}

impl PaneInfo {
    /// Whether this is a terminal pane whose command runs. Once the command has ended, Enter starts it again.
    pub fn is_running(&self) -> bool {
        !self.is_plugin && !self.exited && !self.is_held
    }

    /// Returns the pane's row of zellij's short table, as [`parse_outlines`] gives it.
    fn outline(&self) -> String {
        let Self {
            tab_id, id, is_focused, is_floating, exited, pane_x, pane_y, pane_rows, pane_columns, ..
        } = self;
        let kind = if self.is_plugin { "plugin" } else { "terminal" };
        format!(
            "{tab_id} {kind}_{id} {is_focused} {is_floating} {exited} {pane_x} {pane_y} {pane_rows} {pane_columns}"
        )
    }

    /// Returns the name of the pane's tab, without the light that muxhive may have put after it.
    pub fn own_tab_name(&self) -> String {
        tab_name::without_light(self.tab_id, &self.tab_name).unwrap_or_else(|| self.tab_name.clone())
    }
}

/// Each attached client, and the terminal pane that it has in focus.
pub type Clients = BTreeMap<u16, Option<u32>>;

/// The clients and panes of a session, as zellij last listed them.
#[derive(Default)]
pub struct Listing {
    pub clients: Clients,
    pub panes: Vec<PaneInfo>,
    pub panes_listed_at: Option<Instant>,
}

impl Listing {
    pub fn refresh_clients(&mut self, connection: &mut Connection) -> Result<()> {
        self.clients = parse_clients(&connection.query(Action::ListClients(()))?)?;
        Ok(())
    }

    /// Whether the panes that can take the focus are still the listed ones, in the same places and with the same focus.
    ///
    /// It asks for zellij's short table, for which zellij does not look up each pane's command and folder. That leaves
    /// out the bars, but one that is closed gives its room to other panes, or goes with its tab.
    pub fn has_same_outline(&self, connection: &mut Connection) -> Result<bool> {
        let short = ListPanes { tab: true, state: true, geometry: true, ..ListPanes::default() };
        let table = connection.query(Action::ListPanes(short))?;
        let listed = self.panes.iter().filter(|pane| pane.is_selectable).map(PaneInfo::outline);
        Ok(parse_outlines(&table) == Some(listed.collect()))
    }

    pub fn refresh_panes(&mut self, connection: &mut Connection) -> Result<()> {
        let json = connection.query(Action::ListPanes(ListPanes {
            all: true,
            json: true,
            ..ListPanes::default()
        }))?;
        self.panes = serde_json::from_str(&json)
            .map_err(|error| error!(Failed, "cannot read zellij's list of panes: {error}"))?;
        self.panes_listed_at = Some(Instant::now());
        Ok(())
    }

    /// Returns the panes that are terminals, and not plugins.
    pub fn terminals(&self) -> impl Iterator<Item = &PaneInfo> {
        self.panes.iter().filter(|pane| !pane.is_plugin)
    }

    /// Returns the number of each terminal pane whose command runs.
    pub fn running(&self) -> impl Iterator<Item = u32> {
        self.panes.iter().filter(|pane| pane.is_running()).map(|pane| pane.id)
    }

    /// Dumps a pane's screen, and adds its listed size, title and cursor. Returns `None` if it has no screen.
    pub fn capture(&self, connection: &mut Connection, id: u32) -> Result<Option<Capture>> {
        let Some(pane) = self.terminals().find(|pane| pane.id == id) else { return Ok(None) };
        let dump = DumpScreen { pane: PaneId::of_terminal(id), as_reply: true, ansi: true };
        let ansi = connection.query(Action::DumpScreen(dump))?;
        let left = pane.pane_content_x.saturating_sub(pane.pane_x);
        let top = pane.pane_content_y.saturating_sub(pane.pane_y);
        let in_content = |(x, y): (u16, u16)| (x.saturating_sub(left), y.saturating_sub(top));
        let cursor = pane.cursor_coordinates_in_pane.map(in_content);
        let (cols, rows) = (pane.pane_content_columns, pane.pane_content_rows);
        let title = pane.title.clone();
        let capture = Capture { ansi, cols, rows, title, cursor, cursor_visible: cursor.is_some() };
        // An empty dump is a failed read, since even a blank screen has an SGR sequence.
        Ok(Some(capture).filter(|capture| !capture.ansi.is_empty()))
    }
}

/// Returns the number in a pane id such as `terminal_3`.
pub fn terminal_number(id: &str) -> Option<u32> {
    id.strip_prefix("terminal_")?.parse().ok()
}

/// Returns the rows of zellij's short table of panes without the names and titles, which change all the time.
fn parse_outlines(table: &str) -> Option<BTreeSet<String>> {
    /// How many columns follow the title.
    const LAST_COLUMNS: usize = 7;
    let outline = |row: &str| {
        let words = Vec::from_iter(row.split_whitespace());
        let (first, last) = words.split_at(words.len().checked_sub(LAST_COLUMNS)?);
        // A pane's id, such as `plugin_3`, is followed by its kind.
        let is_id = |pair: &&[&str]| pair[0].split_once('_').is_some_and(|(kind, _)| kind == pair[1]);
        Some(format!("{} {} {}", first.first()?, first.windows(2).find(is_id)?[0], last.join(" ")))
    };
    table.lines().skip(1).map(outline).collect()
}

fn parse_clients(table: &str) -> Result<Clients> {
    require!(table.starts_with("CLIENT_ID"), Failed, "cannot read zellij's list of clients");
    // The last column is a command line, which may go on over further lines.
    let client = |row: &str| {
        // The `CLIENT_ID` column is 10 characters wide.
        let (id, rest) = row.split_at_checked(10)?;
        let pane = rest.split(' ').next()?;
        (pane.starts_with("terminal_") || pane.starts_with("plugin_"))
            .then_some((id.trim_end().parse().ok()?, terminal_number(pane)))
    };
    Ok(table.lines().filter_map(client).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_of_several_lines_adds_no_client() {
        let table = "CLIENT_ID ZELLIJ_PANE_ID RUNNING_COMMAND\n\
                     1         terminal_4     claude -p fix\n\
                     2 terminal_9 and é more\n\
                     3         plugin_0       zellij:strider";
        assert_eq!(parse_clients(table).unwrap(), Clients::from([(1, Some(4)), (3, None)]));
        assert!(parse_clients("").is_err());
    }

    #[test]
    fn an_outline_leaves_out_the_tabs_name_and_the_panes_title() {
        let table = |name, title| {
            format!("TAB_ID\n4  0  {name}  terminal_7  terminal  {title}  true  false  false  0  1  20  80")
        };
        let outline = BTreeSet::from(["4 terminal_7 true false false 0 1 20 80".to_owned()]);
        for (name, title) in [("Tab #1", "✳ plugin_2  plugin"), ("my_tab ●", "")] {
            assert_eq!(parse_outlines(&table(name, title)).as_ref(), Some(&outline));
        }
        assert_eq!(parse_outlines(&table("two\nlines", "")), None);
    }

    #[test]
    fn fuzzed_tables_give_no_client_that_they_do_not_list() {
        let table = "CLIENT_ID ZELLIJ_PANE_ID RUNNING_COMMAND\n1         terminal_3     vim é\n2         plugin_1       x";
        muxhive_fuzz::fuzz_text(&[table], |table, _| {
            assert!(parse_outlines(table).unwrap_or_default().len() <= table.lines().count());
            for client in parse_clients(table).unwrap_or_default().keys() {
                assert!(table.contains(&client.to_string()));
            }
        });
    }
}
