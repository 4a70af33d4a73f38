//! One change to the hive, inside a transaction of the store. The submodules have the changes to mail and tasks.

mod arrivals;
pub mod exchange;
pub mod hosts;
pub mod mail;
pub mod outbox;
mod tasks;

use std::collections::BTreeSet;

use muxhive_core::hive::Rules;
use muxhive_core::hive::address::{Peer, Presence};
use muxhive_protocol::{Mail, Millis, OPERATOR, split_host};
use muxhive_store::Connection;

use self::hosts::Hosts;

const DAY_MS: Millis = 24 * 60 * 60_000;

/// One change to the hive's tables, which runs on the store's thread.
pub struct Transaction<'a> {
    pub db: &'a Connection,
    /// The name on whose behalf the change is made.
    pub by: String,
    /// How many mails between agents have led to a mail that `by` sends now.
    pub hops: u32,
    /// The members, as they were when the transaction began.
    pub peers: Vec<Peer>,
    /// The other machines, as they were when the transaction began.
    pub hosts: Hosts,
    /// The config's `[hive]` table.
    pub rules: Rules,
    pub now: Millis,
    pub outcome: Outcome,
}

/// The effects of a transaction, which are applied to the floor and the members once it is committed.
#[derive(Default)]
pub struct Outcome {
    /// The names whose work summary may have changed.
    pub touched: BTreeSet<String>,
    /// Lines for the log, each the name that it is about, an action and its detail.
    pub log: Vec<(String, &'static str, String)>,
    /// The new mail for the operator.
    pub for_operator: Vec<Mail>,
    /// Who has read mail, the id of the newest that it read, and the hop count that its next mail continues from.
    pub read: Option<(String, i64, u32)>,
    /// Whether mail has been put in the outbox for another machine.
    pub has_news_for_hosts: bool,
}

impl Transaction<'_> {
    /// Adds a line to the log about a name, and has its work summary read again unless it is on another machine.
    pub fn log(&mut self, about: &str, action: &'static str, detail: String) {
        if split_host(about).is_none() {
            self.outcome.touched.insert(about.to_owned());
        }
        self.outcome.log.push((about.to_owned(), action, detail));
    }

    /// Returns the member with this name.
    fn peer(&self, name: &str) -> Option<&Peer> {
        self.peers.iter().find(|peer| peer.name == name)
    }

    /// Whether this name is the operator's or a running member's.
    fn is_live(&self, name: &str) -> bool {
        name == OPERATOR || self.peer(name).is_some_and(|peer| peer.presence == Presence::Here)
    }

    /// Whether this name is the operator's, or that of a member which runs or has only just exited.
    fn is_reachable(&self, name: &str) -> bool {
        name == OPERATOR || self.peer(name).is_some_and(|peer| peer.presence != Presence::Away)
    }
}
