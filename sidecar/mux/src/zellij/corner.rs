//! The bar in the corner of the person's tab, shown while an agent elsewhere needs them or a notice is up.
//!
//! zellij cannot add a row to a running tab without rearranging it, so this bar floats over the first row.

use std::collections::BTreeMap;
use std::path::Path;

use muxhive_floor::link::{Configuration, MESSAGE_NAME};
use muxhive_floor::{bar_line, message_line};
use muxhive_protocol::{Agent, Floor};

use super::connection::{Connection, call};
use super::contract::{
    Action, Call, Coordinates, KeybindPipe, MoveFloating, OpenFloating, PaneId, PluginOrAlias,
};
use super::listing::{Listing, PaneInfo, terminal_number};
use super::plugin::{self, CORNER_TITLE, Plugins};
use crate::multiplexer::Result;

/// Where a tab's bar belongs.
pub struct Placement {
    /// A client that is viewing the tab. It is `None` if only one client is attached.
    client: Option<u32>,
    x: u16,
    y: u16,
    width: u16,
}

impl Placement {
    fn fits(&self, bar: &PaneInfo) -> bool {
        (self.x, self.width) == (bar.pane_x, bar.pane_columns)
    }
}

/// The position of the bar in each tab that should have one, by tab id.
pub type Placements = BTreeMap<u32, Placement>;

/// Returns the bars that the session at `socket` should have.
pub fn wanted(floor: &Floor, notice: Option<&str>, socket: &Path, listing: &Listing) -> Placements {
    let placement = |(&client, &focus): (&u16, &Option<u32>)| {
        let tab = listing.terminals().find(|pane| Some(pane.id) == focus)?.tab_id;
        let in_tab = listing.panes.iter().filter(|pane| pane.tab_id == tab && !pane.is_suppressed);
        let in_focus = |agent: &Agent| *socket == *agent.mux_socket && terminal_number(&agent.pane) == focus;
        let needs_person = |agent: &Agent| {
            agent.hold_overdue && !agent.snoozed || agent.needs_attention() && !in_focus(agent)
        };
        let wants_bar = notice.is_some() || floor.style.corner && floor.agents.iter().any(needs_person);
        // A new floating pane would end the fullscreen.
        if !wants_bar || in_tab.clone().any(|pane| pane.is_fullscreen) {
            return None;
        }
        let tiled = in_tab.filter(|pane| pane.is_selectable && !pane.is_floating);
        let right = tiled.clone().map(|pane| pane.pane_x + pane.pane_columns).max()?;
        let y = tiled.map(|pane| pane.pane_y).min()?;
        let cols = usize::from(right) * 2 / 3;
        let width =
            notice.map_or_else(|| bar_line(floor, cols).width() + 1, |text| message_line(text, cols).width());
        let width = u16::try_from(width).ok()?;
        // Naming a client opens the bar in its tab, but also counts as that person's input.
        let client = (listing.clients.len() > 1).then_some(client.into());
        Some((tab, Placement { client, x: right.saturating_sub(width), y, width }))
    };
    listing.clients.iter().filter_map(placement).collect()
}

/// Whether the bars that were last listed are the wanted ones.
pub fn are_arranged(plugins: &Plugins, wanted: &Placements) -> bool {
    let bars = plugins.corners();
    let is_placed = |bar: &PaneInfo| wanted.get(&bar.tab_id).is_some_and(|placement| placement.fits(bar));
    bars.len() == wanted.len() && bars.iter().all(is_placed)
}

/// Opens, moves and closes bars until only the wanted ones exist.
pub fn arrange(
    connection: &mut Connection,
    plugins: &mut Plugins,
    mut wanted: Placements,
    has_no_focus: bool,
) -> Result<()> {
    for bar in plugins.corners() {
        let pane = PaneId::of_plugin(bar.id);
        let action = match wanted.remove(&bar.tab_id) {
            Some(placement) if placement.fits(&bar) => continue,
            Some(placement) => Action::MoveFloating(MoveFloating { pane, to: coordinates(&placement) }),
            None => Action::ClosePlugin(bar.id),
        };
        connection.run(call(action))?;
        // A bar that has changed must be sent the floor again.
        plugins.needs_push = true;
    }
    let open = if has_no_focus { open_unfocused } else { open_through_pipe };
    wanted.into_iter().try_for_each(|(tab, placement)| open(connection, tab, &placement))
}

/// Opens a bar in its place.
fn open_unfocused(connection: &mut Connection, _tab: u32, placement: &Placement) -> Result<()> {
    let plugin = PluginOrAlias::file(&plugin::path(), configuration());
    let open =
        OpenFloating { plugin, title: Some(CORNER_TITLE.into()), at: coordinates(placement), no_focus: true };
    connection.run(Call { client: placement.client, ..call(Action::OpenFloating(open)) }).map(drop)
}

/// Opens a bar and then moves it to its place. In zellij 0.44, only a plugin that a pipe starts takes no focus.
fn open_through_pipe(connection: &mut Connection, tab: u32, placement: &Placement) -> Result<()> {
    let start = KeybindPipe {
        name: Some(MESSAGE_NAME.into()),
        url: Some(format!("file:{}", plugin::path().display())),
        configuration: configuration(),
        launch_new: true,
        pane_title: Some(CORNER_TITLE.into()),
        ..KeybindPipe::default()
    };
    connection.run(Call { client: placement.client, ..call(Action::KeybindPipe(start)) })?;
    let mut listing = Listing::default();
    listing.refresh_panes(connection)?;
    let is_bar = |pane: &&PaneInfo| pane.is_plugin && pane.tab_id == tab && pane.title == CORNER_TITLE;
    // A bar that is not listed yet is moved by the next poll.
    let Some(bar) = listing.panes.iter().find(is_bar) else { return Ok(()) };
    let place = MoveFloating { pane: PaneId::of_plugin(bar.id), to: coordinates(placement) };
    connection.run(call(Action::MoveFloating(place))).map(drop)
}

/// Returns the configuration that makes the plugin a corner bar.
fn configuration() -> Configuration {
    [("show".into(), "corner".into())].into()
}

/// Returns the position of a bar: one row with no border, on top of the other panes.
fn coordinates(&Placement { x, y, width, .. }: &Placement) -> Option<Coordinates> {
    Some(Coordinates { borderless: Some(true), ..Coordinates::on_top(x, y, width, 1) })
}
