//! The other machines that mail can reach, and the names that they have here.

use anyhow::Result;
use muxhive_core::hive::address::EVERYONE;
use muxhive_protocol::{MUXHIVE, MailHost, MailPeer, Millis, OPERATOR, check_host_name, fail, require};
use muxhive_state::check_name;
use muxhive_store::Connection;

use super::{DAY_MS, Transaction};
use crate::hive::queries::{departures, hosts};

/// How long after its last connection a guest can still be written to.
const GUEST_RETENTION_MS: Millis = 30 * DAY_MS;

/// How many characters of the name that a guest gives are used.
const MAX_GUEST_CHARS: usize = 48;

/// What is known in memory of other machines.
#[derive(Clone, Default)]
pub struct Hosts {
    /// The names of the hosts that the person has added.
    pub added: Vec<String>,
    /// The machine at the other end of each link that carries mail now.
    pub connected: Vec<MailPeer>,
}

impl Hosts {
    /// Returns the names that can follow the `@` in an address: the added hosts, and then the guests.
    pub fn names(&self, db: &Connection) -> Result<Vec<String>> {
        let guests = hosts::guests(db)?.into_iter().filter(|guest| !self.added.contains(guest));
        Ok(self.added.iter().cloned().chain(guests).collect())
    }

    /// Whether mail crosses to the machine with this name now.
    pub fn is_connected(&self, name: &str) -> bool {
        self.connected.iter().any(|peer| peer.name() == name)
    }

    /// Returns the machines as `roster` lists them.
    pub fn list(&self, db: &Connection) -> Result<Vec<MailHost>> {
        let describe = |name: String| {
            let waiting = departures::count_waiting(db, &name)?;
            Ok(MailHost { connected: self.is_connected(&name), waiting, name })
        };
        self.names(db)?.into_iter().map(describe).collect()
    }

    /// Checks that `name` on `host` could be a recipient. Only that host knows whether it has such a member.
    pub fn check_address(&self, db: &Connection, name: &str, host: &str) -> Result<()> {
        let known = self.names(db)?;
        if !known.iter().any(|known| known == host) {
            let fix = match known.is_empty() {
                true => "the person can add one with `muxhive host add NAME`".to_owned(),
                false => format!("mail reaches {}", known.join(", ")),
            };
            fail!(NotFound, "no host is named {host:?}, so nothing was sent; {fix}");
        }
        require!(
            name == OPERATOR || check_name(name).is_ok() && !EVERYONE.contains(&name),
            Invalid,
            "mail to another host goes to one member by its name, as in NAME@{host}, or to operator@{host}"
        );
        Ok(())
    }
}

/// Whether this can be the name of a sender on another machine.
pub fn is_sender_name(name: &str) -> bool {
    [OPERATOR, MUXHIVE].contains(&name) || check_name(name).is_ok()
}

impl Transaction<'_> {
    /// Returns a machine under the name that it has here, and records that with the id of its store.
    ///
    /// A guest is known by its store, and keeps its name unless the person gives that to a host.
    pub(super) fn identify(&mut self, peer: &MailPeer, store: &str) -> Result<MailPeer> {
        let peer = match peer {
            MailPeer::Host(name) => {
                self.take_name_from_guest(name, store)?;
                peer.clone()
            }
            MailPeer::Guest(given) => MailPeer::Guest(match hosts::guest_with_store(self.db, store)? {
                Some(name) => name,
                None => self.free_name(given, store)?,
            }),
        };
        if hosts::store_of(self.db, &peer)?.as_deref() != Some(store) {
            hosts::save(self.db, &peer, store, self.now)?;
        }
        hosts::mark_seen(self.db, peer.name(), self.now.saturating_sub(DAY_MS), self.now)?;
        Ok(peer)
    }

    /// Returns the name that a guest has given, with a number after it if a machine with another store has that.
    fn free_name(&self, given: &str, store: &str) -> Result<String> {
        let given: String = given.chars().take(MAX_GUEST_CHARS).collect();
        let base = if check_host_name(&given).is_ok() { given } else { "guest".to_owned() };
        let numbered = (2..u32::MAX).map(|number| format!("{base}-{number}"));
        for name in std::iter::once(base.clone()).chain(numbered) {
            if !hosts::is_anothers(self.db, &name, store)? {
                return Ok(name);
            }
        }
        fail!(Limit, "every name for {base} is taken")
    }

    /// Moves a guest that has a host's name, and is another machine, to a new name, together with its mail.
    fn take_name_from_guest(&self, name: &str, store: &str) -> Result<()> {
        let guests_store = hosts::store_of(self.db, &MailPeer::Guest(name.into()))?;
        let Some(guests_store) = guests_store.filter(|its| its != store) else { return Ok(()) };
        let host = MailPeer::Host(name.into());
        // The guest was this host before its store was reset, so the mail under this name is the host's.
        if hosts::store_of(self.db, &host)?.as_ref() == Some(&guests_store) {
            return hosts::forget_guest(self.db, name);
        }
        hosts::save(self.db, &host, store, self.now)?;
        hosts::rename_guest(self.db, name, &self.free_name(name, &guests_store)?)
    }

    /// Forgets the guests that have not connected for long.
    pub(super) fn forget_old_guests(&mut self) -> Result<()> {
        let added = self.hosts.added.iter().map(String::as_str);
        for name in self.hosts.connected.iter().map(MailPeer::name).chain(added) {
            hosts::mark_seen(self.db, name, self.now.saturating_sub(DAY_MS), self.now)?;
        }
        hosts::forget(self.db, self.now.saturating_sub(GUEST_RETENTION_MS))
    }
}
