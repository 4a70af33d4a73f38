//! What we know of one session, and each thing that we do to it.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use muxhive_core::screen::Capture;
use muxhive_hooks::os;
use muxhive_protocol::Floor;

use super::contract::{Action, Call, Focus, PaneId, WriteChars};
use super::corner;
use super::listing::{self, Clients, Entry};
use super::person::{Look, People};
use super::pids::Pids;
use super::plugin::{Plugins, Sensed};
use super::popup::Popup;
use super::wire::{Wire, call};
use crate::mux::{Pane, WriteError};

/// The list of panes holds their cursors, so a capture needs one that is no older than this.
const LIST_LASTS: Duration = Duration::from_millis(50);

pub struct Session {
    name: String,
    pub wire: Wire,
    pub plugins: Plugins,
    pub popup: Popup,
    pub clients: Clients,
    pub sensed: Sensed,
    /// The client whose request from the plugin is being carried out.
    pub asker: Option<u16>,
    entries: Vec<Entry>,
    listed: Option<Instant>,
    pids: Pids,
    people: People,
    floor: Option<(Floor, Instant)>,
}

impl Session {
    pub fn new(name: String, wire: Wire, plugins: Plugins) -> Self {
        Self {
            name,
            wire,
            plugins,
            popup: Popup::default(),
            clients: Clients::new(),
            sensed: Sensed::default(),
            asker: None,
            entries: Vec::new(),
            listed: None,
            pids: Pids::default(),
            people: People::default(),
            floor: None,
        }
    }

    /// Looks at the clients, the panes and our plugins, without changing anything.
    pub fn look(&mut self) -> Result<()> {
        self.clients = listing::clients(&mut self.wire)?;
        self.list()?;
        self.plugins.discover(&mut self.wire, &self.entries, &self.clients)
    }

    /// Brings everything up to date.
    pub fn survey(&mut self) -> Result<()> {
        self.look()?;
        let running: Vec<u32> = self.entries.iter().filter(|it| it.is_running()).map(|it| it.id).collect();
        self.pids.refresh(self.wire.server, &running);
        let unknown = running.iter().copied().find(|pane| self.pids.of(*pane).is_none());
        self.sensed = self.plugins.sense(&mut self.wire, unknown)?;
        if let (Some(pane), Some(pid)) = (unknown, self.sensed.pid) {
            self.pids.learn(self.wire.server, pane, pid);
        }
        self.watch_people(&running)?;
        let before = self.popup;
        self.popup.tend(&mut self.wire, &mut self.plugins, !self.clients.is_empty())?;
        if self.popup != before {
            return Ok(());
        }
        self.arrange_corners()?;
        if self.plugins.hungry { self.push() } else { Ok(()) }
    }

    /// There are none until the plugin has its permissions.
    pub fn arrange_corners(&mut self) -> Result<()> {
        let floor = self.floor().filter(|_| self.popup == Popup::Serving).unwrap_or_default();
        let wanted = corner::wanted(&floor, &self.wire.socket, &self.entries, &self.clients);
        corner::arrange(&mut self.wire, &mut self.plugins, wanted, self.clients.len() == 1)
    }

    pub fn panes(&self) -> Vec<Pane> {
        let pane = |entry: &Entry| Pane {
            id: format!("terminal_{}", entry.id),
            pid: self.pids.of(entry.id),
            position: format!("{}:{}", self.name, entry.tab_name),
            focused: self.clients.values().any(|pane| *pane == Some(entry.id)),
            last_input: self.people.last_input(entry.id),
            scrolled: self.people.is_scrolled(entry.id),
            ..Pane::default()
        };
        self.entries.iter().filter(|entry| !entry.is_plugin).map(pane).collect()
    }

    pub fn capture(&mut self, panes: &[Option<u32>]) -> Result<Vec<Option<Capture>>> {
        if !panes.is_empty() && self.listed.is_none_or(|at| at.elapsed() > LIST_LASTS) {
            self.list()?;
        }
        panes.iter().map(|pane| pane.map_or(Ok(None), |pane| self.read(pane))).collect()
    }

    pub fn write(&mut self, pane: u32, pid: u32, text: &str) -> Result<(), WriteError> {
        let input_before = self.people.last_input(pane);
        self.survey().map_err(|error| WriteError::Refused(format!("{error:#}")))?;
        if self.pids.of(pane) != Some(pid) {
            return Err(WriteError::Refused("the pane's process has exited".into()));
        }
        if self.people.is_scrolled(pane) || self.people.last_input(pane) != input_before {
            return Err(WriteError::Refused("a person has just used the pane".into()));
        }
        // A write through the socket scrolls an attached person's pane to the bottom; a plugin's does not.
        if let Some(hand) = self.sensed.hand {
            return self.plugins.write(&mut self.wire, hand, pane, text);
        }
        let write = Action::WriteChars(WriteChars { pane: PaneId::of_terminal(pane), text: text.into() });
        match self.wire.run(call(write)) {
            Ok(None) => Ok(()),
            Ok(Some(complaint)) => Err(WriteError::Unsure(complaint)),
            Err(error) => Err(WriteError::Unsure(format!("{error:#}"))),
        }
    }

    pub fn focus(&mut self, pane: u32, from: Option<u32>) -> Result<()> {
        self.look()?;
        let detached =
            || format!("nobody is attached to this zellij session; run `zellij attach {}`", self.name);
        let anyone = *self.clients.keys().next().with_context(detached)?;
        let mut in_from = self.clients.iter().filter(|(_, focus)| from.is_some() && **focus == from);
        let only_one_there = in_from.next().filter(|_| in_from.next().is_none()).map(|(client, _)| *client);
        let asker = only_one_there.or(self.asker).filter(|client| self.clients.contains_key(client));
        let focus = Call {
            client: Some(asker.unwrap_or(anyone).into()),
            as_last_active: asker.is_none(),
            ..call(Action::Focus(Focus { pane: PaneId::of_terminal(pane) }))
        };
        match self.wire.run(focus)? {
            Some(complaint) if !complaint.contains("already focused") => bail!("zellij: {complaint}"),
            _ => Ok(()),
        }
    }

    pub fn show(&mut self, floor: &Floor) -> Result<()> {
        self.floor = Some((floor.clone(), Instant::now()));
        self.push()
    }

    /// Sends the latest floor to every view that can be seen.
    pub fn push(&mut self) -> Result<()> {
        let Some(floor) = self.floor().filter(|_| !self.plugins.panes.is_empty()) else {
            return Ok(());
        };
        // An order to a pane that has just been closed would start it again.
        self.look()?;

        self.plugins.push(&mut self.wire, &floor)
    }

    fn floor(&self) -> Option<Floor> {
        let (mut floor, at) = self.floor.clone()?;
        floor.agents.iter_mut().for_each(|agent| agent.state_ms += at.elapsed().as_millis() as u64);
        Some(floor)
    }

    fn watch_people(&mut self, running: &[u32]) -> Result<()> {
        let (clients, senses) = (self.clients.clone(), self.sensed.clients.clone());
        let look = Look { clients: &clients, senses: &senses };
        let mut prints = BTreeMap::new();
        for pane in self.people.to_watch(&look) {
            if let Some(capture) = self.read(pane)? {
                let mut hasher = DefaultHasher::new();
                (capture.ansi, capture.cursor).hash(&mut hasher);
                prints.insert(pane, hasher.finish());
            }
        }
        self.people.update(&look, &prints, os::now());
        self.people.forget_all_but(running);
        Ok(())
    }

    fn list(&mut self) -> Result<()> {
        self.entries = listing::entries(&mut self.wire)?;
        self.listed = Some(Instant::now());
        Ok(())
    }

    fn read(&mut self, pane: u32) -> Result<Option<Capture>> {
        let Some(entry) = self.entries.iter().find(|entry| !entry.is_plugin && entry.id == pane) else {
            return Ok(None);
        };
        Ok(listing::dump(&mut self.wire, pane)?.map(|ansi| entry.capture(ansi)))
    }
}
