//! The known state of one zellij session, and the polling that keeps it and muxhive's panes up to date.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use muxhive_floor::LOST_AFTER_MS;
use muxhive_floor::link::{Instance, ToPlugin};
use muxhive_os as os;
use muxhive_protocol::{Floor, Millis, fail};

use super::connection::Connection;
use super::contract::Call;
use super::corner;
use super::input::{Digests, InputTracker};
use super::listing::Listing;
use super::pids::Pids;
use super::plugin::Plugins;
use super::popup::Popup;
use super::tab_lights::{self, Lights};
use super::visits::Visits;
use crate::multiplexer::Result;

/// How long a notice replaces the corner bar.
const NOTICE_DURATION: Duration = Duration::from_secs(4);

/// How long after a poll of the plugin a new floor brings another. Floors come every 4 s, and the plugin takes a
/// sidecar that is silent for 8 s to be lost.
const KEEP_ALIVE_MS: Millis = 2000;

/// A floor that has yet to be shown. It is outside the session's lock, so that a poll under way can show it.
pub type NewFloor = Arc<Mutex<Option<Floor>>>;

/// One zellij session: the connection to it, and what the last poll found.
pub struct Session {
    pub connection: Connection,
    /// Whether the server's actions that open a pane have `no_focus`.
    has_no_focus: bool,
    pub plugins: Plugins,
    pub popup: Popup,
    pub listing: Listing,
    /// The client whose request from the plugin is being carried out.
    pub requester: Option<u16>,
    pub pids: Pids,
    pub input: InputTracker,
    pub visits: Visits,
    /// The latest floor, and when it came.
    pub floor: Option<(Floor, Instant)>,
    /// The notice that replaces the corner bar, and when it appeared.
    pub notice: Option<(String, Instant)>,
    pub new_floor: NewFloor,
    /// When the listing was last known to have the plugin's panes as they are, unless muxhive has changed them since.
    listing_checked_at: Option<Millis>,
    /// When the plugin was last asked for its clients' states.
    plugin_polled_at: Millis,
    /// Whether the panes or a client's state have been seen to change since the last poll.
    has_changed: bool,
}

impl Session {
    pub fn new(connection: Connection, plugins: Plugins, has_no_focus: bool) -> Self {
        Self {
            connection,
            has_no_focus,
            plugins,
            popup: Popup::Absent,
            listing: Listing::default(),
            requester: None,
            pids: Pids::default(),
            input: InputTracker::default(),
            visits: Visits::default(),
            floor: None,
            notice: None,
            new_floor: NewFloor::default(),
            listing_checked_at: None,
            plugin_polled_at: 0,
            has_changed: false,
        }
    }

    /// Lists the clients, the panes and the plugin's instances again, without changing the session.
    pub fn relist(&mut self) -> Result<()> {
        self.listing.refresh_clients(&mut self.connection)?;
        self.relist_panes()
    }

    fn relist_panes(&mut self) -> Result<()> {
        self.listing.refresh_panes(&mut self.connection)?;
        self.listing_checked_at = Some(os::now());
        self.plugins.discover(&mut self.connection, &self.listing)
    }

    /// Does what [`Self::relist`] does, unless a much cheaper question shows that the panes are as they were.
    fn relist_if_changed(&mut self) -> Result<()> {
        // A corner bar closes itself once the sidecar has been silent, as it is while the machine sleeps.
        let is_recent = self.listing_checked_at.is_some_and(|at| os::now().abs_diff(at) < LOST_AFTER_MS);
        if is_recent && self.listing.has_same_outline(&mut self.connection)? {
            self.listing_checked_at = Some(os::now());
            return self.plugins.discover(&mut self.connection, &self.listing);
        }
        self.has_changed = true;
        self.relist()
    }

    /// Refreshes the listing, the pids and people's input, and then updates the popup, bars and views.
    pub fn poll(&mut self) -> Result<()> {
        // Each list takes long with many panes, so a new floor waits for one at most.
        self.show_new_floor()?;
        self.listing.refresh_clients(&mut self.connection)?;
        self.show_new_floor()?;
        self.relist_panes()?;
        self.show_new_floor()?;
        self.has_changed = false;
        self.visits.update(&mut self.connection, &self.listing.clients)?;
        let running: Vec<u32> = self.listing.running().collect();
        self.pids.refresh(self.connection.server, &running);
        let without_pid = running.iter().copied().find(|pane| self.pids.of(*pane).is_none());
        let reported_pid = self.poll_plugin(without_pid)?;
        if let (Some(pane), Some(pid)) = (without_pid, reported_pid) {
            self.pids.record(self.connection.server, pane, pid);
        }
        self.track_input(&running)?;
        let before = self.popup;
        self.popup =
            before.step(&mut self.connection, &mut self.plugins, !self.listing.clients.is_empty())?;
        // The step may have opened or closed a pane, so the rest waits for the next poll's listing.
        if self.popup != before {
            self.has_changed = true;
            return Ok(());
        }
        self.arrange_corners()?;
        self.arrange_tab_lights()?;
        if self.plugins.needs_push { self.push() } else { Ok(()) }
    }

    /// Asks the popup for its clients' states, and for the pid of the pane `pid_of`.
    fn poll_plugin(&mut self, pid_of: Option<u32>) -> Result<Option<u32>> {
        self.plugin_polled_at = os::now();
        let lit_tabs = self.tab_lights().into_keys().collect();
        self.plugins.poll(&mut self.connection, pid_of, lit_tabs)
    }

    /// Sends the new floor, if there is one, to every view that can be seen.
    pub fn show_new_floor(&mut self) -> Result<()> {
        let Some(floor) = os::lock(&self.new_floor).take() else { return Ok(()) };
        self.floor = Some((floor, Instant::now()));
        // While every view is hidden nothing is sent, since a popup asks for the floor when it opens.
        if self.plugins.panes.iter().all(|pane| pane.is_suppressed) { Ok(()) } else { self.push() }
    }

    /// Shows the new floor, and stands in for polls while there are none. The popup then keeps its keys and the tabs'
    /// lights, and reports any input.
    pub fn show_and_keep_alive(&mut self) -> Result<()> {
        let checked_before = self.listing_checked_at;
        self.show_new_floor()?;
        if os::now().abs_diff(self.plugin_polled_at) < KEEP_ALIVE_MS {
            return Ok(());
        }
        // A floor that has just been pushed has had the panes checked.
        if self.listing_checked_at == checked_before {
            self.relist_if_changed()?;
        }
        let before = self.plugins.clients.clone();
        self.poll_plugin(None)?;
        self.has_changed |= self.plugins.clients != before;
        Ok(())
    }

    /// Whether a poll would find a change, or has something to open, move, rename or close.
    pub fn needs_poll(&self) -> bool {
        self.has_changed
            || matches!(self.popup, Popup::Starting { .. } | Popup::Asking { .. })
            || self.popup == Popup::Serving && self.plugins.clients.len() < self.listing.clients.len()
            || self.notice.is_some()
            || self.has_outdated_tab_lights()
            || !corner::are_arranged(&self.plugins, &self.wanted_corners())
    }

    /// Opens, moves and closes the corner bars. There are none until the plugin has its permissions.
    pub fn arrange_corners(&mut self) -> Result<()> {
        let serving = self.popup == Popup::Serving;
        let expired = self.notice.take_if(|(_, since)| since.elapsed() > NOTICE_DURATION || !serving);
        self.plugins.needs_push |= expired.is_some();
        let wanted = self.wanted_corners();
        if corner::are_arranged(&self.plugins, &wanted) {
            return Ok(());
        }
        // An outline does not show a corner bar.
        self.listing_checked_at = None;
        corner::arrange(&mut self.connection, &mut self.plugins, wanted, self.has_no_focus)
    }

    fn wanted_corners(&self) -> corner::Placements {
        let floor = self.floor().filter(|_| self.popup == Popup::Serving).unwrap_or_default();
        let notice = self.notice.as_ref().map(|(text, _)| text.as_str());
        corner::wanted(&floor, notice, &self.connection.socket, &self.listing)
    }

    /// Brings the lights after the tabs' names up to date with the last poll.
    pub fn arrange_tab_lights(&mut self) -> Result<()> {
        let (lights, is_renaming) = self.tab_lights_to_show();
        tab_lights::arrange(&mut self.connection, &mut self.listing, &lights, is_renaming)
    }

    /// Whether the latest floor gives a tab another light than it had at the last poll.
    fn has_outdated_tab_lights(&self) -> bool {
        let (lights, is_renaming) = self.tab_lights_to_show();
        !tab_lights::renames(&self.listing, &lights, is_renaming).is_empty()
    }

    /// Returns the lights that the tabs may show, and whether a person is typing a tab's name.
    ///
    /// There are none unless the plugin answers, since only it can take them out if the sidecar dies.
    fn tab_lights_to_show(&self) -> (Lights, bool) {
        let clients = &self.plugins.clients;
        let is_watched = !clients.is_empty() && !self.plugins.is_outdated();
        let lights = if is_watched { self.tab_lights() } else { Lights::new() };
        (lights, clients.values().any(|client| client.renaming_tab))
    }

    /// Returns the lights that the latest floor gives the tabs.
    fn tab_lights(&self) -> Lights {
        let lights =
            |(floor, _): &(Floor, Instant)| tab_lights::wanted(floor, &self.connection, &self.listing);
        self.floor.as_ref().map(lights).unwrap_or_default()
    }

    /// Returns the client that made a request, in the plugin or in the pane `from`, if that is certain.
    pub fn requester(&self, from: Option<u32>) -> Option<u16> {
        let in_pane =
            Vec::from_iter(self.listing.clients.iter().filter(|(_, pane)| from.is_some() && **pane == from));
        let only_client = if let [(client, _)] = in_pane[..] { Some(*client) } else { None };
        self.requester.or(only_client).filter(|client| self.listing.clients.contains_key(client))
    }

    /// Runs an action that opens a pane, and returns the new pane's id.
    pub fn add_pane(&mut self, open: Call) -> Result<String> {
        self.listing.refresh_panes(&mut self.connection)?;
        let before: Vec<u32> = self.listing.terminals().map(|info| info.id).collect();
        self.connection.run_checked(open)?;
        self.listing.refresh_panes(&mut self.connection)?;
        let new = self.listing.terminals().filter(|info| !before.contains(&info.id));
        // A tab's layout may bring shells of its own.
        let Some(pane) = new.min_by_key(|info| info.terminal_command.is_none()) else {
            fail!(Failed, "zellij has no new pane: there was no room, or its command has ended already")
        };
        Ok(format!("terminal_{}", pane.id))
    }

    /// Sends a message to an instance of the plugin, unless its pane has been closed.
    pub fn reply(&mut self, to: Instance, message: &ToPlugin) -> Result<()> {
        // A message to a pane that has just been closed would start it again.
        self.relist()?;
        self.plugins.send(&mut self.connection, to, message)
    }

    /// Sends the latest floor to every view that can be seen.
    pub fn push(&mut self) -> Result<()> {
        if self.floor.is_none() || self.plugins.panes.is_empty() {
            return Ok(());
        }
        // A message to a pane that has just been closed would start it again.
        self.relist_if_changed()?;
        self.push_as_listed()
    }

    /// Does what [`Self::push`] does, for a caller that has only just listed the panes.
    pub fn push_as_listed(&mut self) -> Result<()> {
        let Some(floor) = self.floor() else { return Ok(()) };
        self.plugins.push(&mut self.connection, &floor, self.notice.as_ref().map(|(text, _)| text.as_str()))
    }

    /// Returns the latest floor, with each agent's time in its state brought up to now.
    fn floor(&self) -> Option<Floor> {
        let (mut floor, at) = self.floor.clone()?;
        floor.agents.iter_mut().for_each(|agent| agent.state_ms += at.elapsed().as_millis() as u64);
        Some(floor)
    }

    /// Updates what is known of people's input, reading the screens that the plugin cannot report on.
    fn track_input(&mut self, running: &[u32]) -> Result<()> {
        let mut digests = Digests::new();
        for pane in self.input.panes_to_read(&self.listing.clients, &self.plugins.clients) {
            if let Some(capture) = self.listing.capture(&mut self.connection, pane)? {
                let mut hasher = DefaultHasher::new();
                (capture.ansi, capture.cursor).hash(&mut hasher);
                digests.insert(pane, hasher.finish());
            }
        }
        self.input.update(&self.listing.clients, &self.plugins.clients, &digests, os::now());
        self.input.retain_panes(running);
        Ok(())
    }
}
