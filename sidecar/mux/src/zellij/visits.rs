//! Visits: clients that `muxhive attach` has joined to the session, each for the sake of one pane.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::{Duration, Instant};

use muxhive_os as os;
use muxhive_protocol::Attachment;

use super::connection::{Connection, call};
use super::contract::{Action, Call, Focus, PaneId};
use super::listing::Clients;
use crate::multiplexer::Result;

/// How long after a visit has begun the next new client is taken for its terminal.
const ARRIVAL_TIMEOUT: Duration = Duration::from_secs(10);

/// The visits to one session. zellij does not say which process a client is, so one is known by when it came.
#[derive(Default)]
pub struct Visits {
    /// The pane of each visit whose client has yet to come, and when the visit began, the oldest first.
    expected: Vec<(u32, Instant)>,
    /// The clients at the last update.
    known: BTreeSet<u16>,
    /// The pane that each visiting client came for.
    panes: BTreeMap<u16, u32>,
}

impl Visits {
    /// Expects a client for this pane, other than those of the last update.
    pub fn expect(&mut self, pane: u32) {
        self.expected.push((pane, Instant::now()));
    }

    /// Forgets the clients that have left, and takes each expected one that has come to its pane.
    pub fn update(&mut self, connection: &mut Connection, clients: &Clients) -> Result<()> {
        self.panes.retain(|client, _| clients.contains_key(client));
        self.expected.retain(|(_, began)| began.elapsed() < ARRIVAL_TIMEOUT);
        let known = std::mem::replace(&mut self.known, clients.keys().copied().collect());
        for &client in clients.keys().filter(|client| !known.contains(client)).take(self.expected.len()) {
            let (pane, _) = self.expected.remove(0);
            self.panes.insert(client, pane);
            focus(connection, client, pane)?;
        }
        Ok(())
    }

    /// Takes the clients that came for a pane back to it, and returns whether there is one.
    pub fn reveal(&self, connection: &mut Connection, pane: u32) -> Result<bool> {
        let clients = Vec::from_iter(self.panes.iter().filter(|(_, wanted)| **wanted == pane));
        clients.iter().try_for_each(|(client, _)| focus(connection, **client, pane))?;
        Ok(!clients.is_empty())
    }

    pub fn has_client(&self, client: u16) -> bool {
        self.panes.contains_key(&client)
    }
}

/// Moves one client to a pane. zellij's refusal, as for a pane that has the focus already, changes nothing.
fn focus(connection: &mut Connection, client: u16, pane: u32) -> Result<()> {
    let focus = call(Action::Focus(Focus { pane: PaneId::of_terminal(pane) }));
    connection.run(Call { client: Some(client.into()), ..focus }).map(drop)
}

/// Returns the command that attaches a terminal to the session at `socket`, whose server has this pid.
pub fn attachment(server: u32, socket: &Path) -> Attachment {
    let text = |path: &Path| path.to_string_lossy().into_owned();
    let program = os::executable(server).filter(|path| path.is_file()).unwrap_or("zellij".into());
    let session = text(socket.file_name().unwrap_or_default().as_ref());
    // A login over ssh may have another runtime folder than the session had.
    let sockets = socket.ancestors().nth(2).map(|folder| ("ZELLIJ_SOCKET_DIR".to_owned(), text(folder)));
    Attachment {
        command: vec![text(&program), "attach".into(), session],
        environment: Vec::from_iter(sockets),
    }
}
