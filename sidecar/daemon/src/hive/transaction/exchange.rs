//! The exchange of mail over one link, a step at a time. Each step is one transaction, whose frames are sent after it.
//!
//! A mail leaves the outbox only with its receipt, and the receiver records its key together with the mail. So after a
//! cut or a crash at any point the last parcel is sent again, and what had arrived of it changes nothing.

use anyhow::{Result, bail, ensure};
use muxhive_protocol::{MAX_PARCEL, MailFrame, MailPeer, Parcel};
use serde::{Deserialize, Serialize};

use super::Transaction;
use crate::hive::queries::copies;

/// How many of one parcel's mails for the operator raise a notice.
const MAX_NOTICES: usize = 3;

/// The error for a frame that no muxhive sends. It ends the link.
#[derive(Debug, thiserror::Error)]
#[error("it has sent {0}")]
pub struct BadFrame(&'static str);

/// How far the exchange over one link has come. A new link starts anew.
#[derive(Clone, Serialize, Deserialize)]
pub struct Exchange {
    /// The other machine, as the link names it.
    given: MailPeer,
    /// The other machine under its name here, and the id of its store, once it has said hello.
    known: Option<(MailPeer, String)>,
    has_said_hello: bool,
    /// The keys of the mails, and of the read copies, in the parcel that awaits its receipts.
    in_flight: Option<(Vec<String>, Vec<String>)>,
}

impl Exchange {
    pub fn new(peer: MailPeer) -> Self {
        Self { given: peer, known: None, has_said_hello: false, in_flight: None }
    }

    /// Returns the other machine under its name here, once it has said hello.
    pub fn peer(&self) -> Option<&MailPeer> {
        self.known.as_ref().map(|(peer, _)| peer)
    }
}

/// Whether a text has the form of a mail's key, or of a store's id.
fn is_key(text: &str) -> bool {
    text.len() == 32 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

impl Transaction<'_> {
    /// Takes in a frame, if there is one, and returns the frames to send. If it fails, `exchange` is not to be used again.
    pub fn exchange(&mut self, exchange: &mut Exchange, frame: Option<MailFrame>) -> Result<Vec<MailFrame>> {
        let mut frames = Vec::new();
        if !exchange.has_said_hello {
            exchange.has_said_hello = true;
            frames.push(MailFrame::Hello(muxhive_store::identity(self.db)?));
        }
        let (store, frame) = match (exchange.known.take(), frame) {
            (None, None) => return Ok(frames),
            (None, Some(MailFrame::Hello(store))) if is_key(&store) => (store, None),
            (None, Some(_)) => bail!(BadFrame("no hello")),
            (Some((_, store)), frame) => (store, frame),
        };
        let peer = self.identify(&exchange.given, &store)?;
        match frame {
            None => {}
            Some(MailFrame::Hello(_)) => bail!(BadFrame("a second hello")),
            Some(MailFrame::Parcel(parcel)) => frames.push(self.unpack(&peer, &parcel)?),
            Some(MailFrame::Receipts(receipts)) => {
                let in_flight = exchange.in_flight.take().filter(|(mails, _)| mails.len() == receipts.len());
                let (mails, read) = in_flight.ok_or(BadFrame("receipts for no parcel"))?;
                self.settle(&mails, &receipts)?;
                read.iter().try_for_each(|key| copies::remove(self.db, peer.name(), key).map(drop))?;
            }
        }
        if exchange.in_flight.is_none() {
            let parcel = self.pack(&peer, &store)?;
            if parcel != Parcel::default() {
                let keys = parcel.mails.iter().map(|mail| mail.key.clone()).collect();
                exchange.in_flight = Some((keys, parcel.read.clone()));
                frames.push(MailFrame::Parcel(parcel));
            }
        }
        exchange.known = Some((peer, store));
        Ok(frames)
    }

    /// Returns the next parcel for a machine, which is empty if there is nothing for it.
    fn pack(&mut self, peer: &MailPeer, store: &str) -> Result<Parcel> {
        if let MailPeer::Guest(name) = peer {
            self.copy_for_guest(name)?;
            // Two machines that have added each other have two links. Only over its own is the person the operator there.
            if self.hosts.connected.contains(&MailPeer::Host(name.clone())) {
                return Ok(Parcel::default());
            }
        }
        let mails = self.offer(peer.name(), store)?;
        Ok(Parcel { mails, read: copies::read_here(self.db, peer.name(), MAX_PARCEL)? })
    }

    /// Takes in a parcel, and returns its receipts.
    fn unpack(&mut self, peer: &MailPeer, Parcel { mails, read }: &Parcel) -> Result<MailFrame> {
        ensure!(mails.len().max(read.len()) <= MAX_PARCEL, BadFrame("too large a parcel"));
        ensure!(mails.iter().all(|mail| is_key(&mail.key)), BadFrame("a mail with no key"));
        let receipts = mails.iter().map(|mail| self.receive(peer, mail)).collect::<Result<_>>()?;
        self.outcome.for_operator.truncate(MAX_NOTICES);
        self.mark_copies_read(peer.name(), read)?;
        Ok(MailFrame::Receipts(receipts))
    }
}
