//! The known state of one zellij session, and the polling that keeps it and muxhive's panes up to date.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::{Duration, Instant};

use muxhive_floor::link::{Instance, ToPlugin};
use muxhive_os as os;
use muxhive_protocol::{Floor, fail};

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
        }
    }

    /// Lists the clients, the panes and the plugin's instances again, without changing the session.
    pub fn relist(&mut self) -> Result<()> {
        self.listing.refresh(&mut self.connection)?;
        self.plugins.discover(&mut self.connection, &self.listing)
    }

    /// Refreshes the listing, the pids and people's input, and then updates the popup, bars and views.
    pub fn poll(&mut self) -> Result<()> {
        self.relist()?;
        self.visits.update(&mut self.connection, &self.listing.clients)?;
        let running: Vec<u32> = self.listing.running().collect();
        self.pids.refresh(self.connection.server, &running);
        let without_pid = running.iter().copied().find(|pane| self.pids.of(*pane).is_none());
        let lit_tabs = self.tab_lights().into_keys().collect();
        let reported_pid = self.plugins.poll(&mut self.connection, without_pid, lit_tabs)?;
        if let (Some(pane), Some(pid)) = (without_pid, reported_pid) {
            self.pids.record(self.connection.server, pane, pid);
        }
        self.track_input(&running)?;
        let before = self.popup;
        self.popup =
            before.step(&mut self.connection, &mut self.plugins, !self.listing.clients.is_empty())?;
        // The step may have opened or closed a pane, so the rest waits for the next poll's listing.
        if self.popup != before {
            return Ok(());
        }
        self.arrange_corners()?;
        self.arrange_tab_lights()?;
        if self.plugins.needs_push { self.push() } else { Ok(()) }
    }

    /// Opens, moves and closes the corner bars. There are none until the plugin has its permissions.
    pub fn arrange_corners(&mut self) -> Result<()> {
        let serving = self.popup == Popup::Serving;
        let floor = self.floor().filter(|_| serving).unwrap_or_default();
        let expired = self.notice.take_if(|(_, since)| since.elapsed() > NOTICE_DURATION || !serving);
        self.plugins.needs_push |= expired.is_some();
        let notice = self.notice.as_ref().map(|(text, _)| text.as_str());
        let wanted = corner::wanted(&floor, notice, &self.connection.socket, &self.listing);
        corner::arrange(&mut self.connection, &mut self.plugins, wanted, self.has_no_focus)
    }

    /// Brings the lights after the tabs' names up to date with the last poll.
    pub fn arrange_tab_lights(&mut self) -> Result<()> {
        let (lights, is_renaming) = self.tab_lights_to_show();
        tab_lights::arrange(&mut self.connection, &mut self.listing, &lights, is_renaming)
    }

    /// Whether the latest floor gives a tab another light than it had at the last poll.
    pub fn has_outdated_tab_lights(&self) -> bool {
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
        let Some(floor) = self.floor().filter(|_| !self.plugins.panes.is_empty()) else { return Ok(()) };
        // A message to a pane that has just been closed would start it again.
        self.relist()?;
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
