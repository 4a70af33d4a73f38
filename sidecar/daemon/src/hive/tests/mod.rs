//! Tests of mail between machines, each of which is only a store in memory.

mod cuts;
mod far_mail;

use std::collections::VecDeque;

use anyhow::Result;
use muxhive_core::hive::Rules;
use muxhive_core::hive::address::{Peer, Presence};
use muxhive_protocol::{Act, MAX_MAIL, Mail, MailFrame, MailPeer, Millis};
use muxhive_store::Connection;

use super::queries::mail;
use super::transaction::exchange::Exchange;
use super::transaction::hosts::Hosts;
use super::transaction::{Outcome, Transaction};

/// The longest frame as JSON, in bytes. A byte of text takes up to six.
const MAX_MAIL_FRAME: usize = 8 * MAX_MAIL;

/// A machine's hive.
struct Machine {
    db: Connection,
    peers: Vec<Peer>,
    hosts: Hosts,
    rules: Rules,
    now: Millis,
}

impl Machine {
    /// Returns a machine with one member, that has added these hosts.
    fn new(member: &str, added: &[&str]) -> Self {
        Self {
            db: muxhive_store::open(":memory:".as_ref()).unwrap(),
            peers: vec![Peer { name: member.into(), role: None, presence: Presence::Here }],
            hosts: Hosts {
                added: added.iter().map(|name| name.to_string()).collect(),
                connected: Vec::new(),
            },
            rules: Rules::default(),
            now: 1_800_000_000_000,
        }
    }

    fn transact<T>(&self, by: &str, work: impl FnOnce(&mut Transaction) -> Result<T>) -> Result<T> {
        let uncommitted = self.db.unchecked_transaction()?;
        let answer = work(&mut Transaction {
            db: &self.db,
            by: by.into(),
            hops: 0,
            peers: self.peers.clone(),
            hosts: self.hosts.clone(),
            rules: self.rules,
            now: self.now,
            outcome: Outcome::default(),
        })?;
        uncommitted.commit()?;
        Ok(answer)
    }

    fn try_send(&self, from: &str, to: &str, body: &str) -> Result<Mail> {
        Ok(self.transact(from, |tx| tx.send(to, Act::Request, body))?.remove(0))
    }

    fn send(&self, from: &str, to: &str, body: &str) -> Mail {
        self.try_send(from, to, body).unwrap()
    }

    fn reply(&self, from: &str, id: i64, body: &str) -> Result<Mail> {
        self.transact(from, |tx| tx.reply(id, Act::Inform, body))
    }

    fn inbox(&self, name: &str) -> Vec<Mail> {
        mail::inbox(&self.db, name, u32::MAX).unwrap()
    }

    fn last_mail(&self, name: &str) -> Mail {
        self.inbox(name).pop().unwrap()
    }

    fn mail(&self, id: i64) -> Mail {
        mail::get(&self.db, id).unwrap()
    }

    /// Moves the clock, and does what the watchdog then does.
    fn pass_time(&mut self, span: Millis) {
        self.now += span;
        self.transact("muxhive", |tx| tx.expire_far_mail()).unwrap();
    }
}

/// A link from a machine (side 0) to its host (side 1), with the frames that are on their way to each.
struct Link {
    exchanges: [Exchange; 2],
    frames: [VecDeque<MailFrame>; 2],
}

impl Link {
    fn new(guest: &str, host: &str) -> Self {
        let peers = [MailPeer::Host(host.into()), MailPeer::Guest(guest.into())];
        Self { exchanges: peers.map(Exchange::new), frames: Default::default() }
    }

    /// Has one side take a step, with its next frame if it has one. Returns whether it got or sent any.
    fn step(&mut self, side: usize, machine: &Machine) -> bool {
        let frame = self.frames[side].pop_front();
        let has_received = frame.is_some();
        let sent = machine.transact("muxhive", |tx| tx.exchange(&mut self.exchanges[side], frame)).unwrap();
        for frame in &sent {
            let line = serde_json::to_string(frame).unwrap();
            assert!(line.len() <= MAX_MAIL_FRAME);
            self.frames[1 - side].push_back(serde_json::from_str(&line).unwrap());
        }
        assert!(self.frames[1 - side].len() <= 3);
        has_received || !sent.is_empty()
    }

    /// Takes steps until neither side has anything to say.
    fn drain(&mut self, near: &Machine, far: &Machine) {
        while self.step(0, near) | self.step(1, far) {}
    }
}

/// Links the laptop to its host gpu, until all mail has crossed.
fn connect(laptop: &Machine, gpu: &Machine) {
    Link::new("laptop", "gpu").drain(laptop, gpu);
}

/// Returns a laptop with the member `lead`, and its host gpu with the member `api`. They have been linked once.
fn pair() -> (Machine, Machine) {
    let (laptop, gpu) = (Machine::new("lead", &["gpu"]), Machine::new("api", &[]));
    connect(&laptop, &gpu);
    (laptop, gpu)
}
