//! The frames in which two machines exchange mail. Both send the same kinds, and each waits for the receipts of one
//! parcel before it sends the next.

use serde::{Deserialize, Serialize};

use crate::{Act, words};

/// How many mails one parcel holds, and how many keys of read mail. Its texts together have up to
/// [`MAX_MAIL`](crate::MAX_MAIL) bytes.
pub const MAX_PARCEL: usize = 32;

/// The machine at the other end of a link, by name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum MailPeer {
    /// This machine has added it as a host, and does not trust it.
    Host(String),
    /// It has added this machine as a host, and so is logged in as the operator.
    Guest(String),
}

impl MailPeer {
    /// Returns the machine's name.
    pub fn name(&self) -> &str {
        let (Self::Host(name) | Self::Guest(name)) = self;
        name
    }

    /// Whether the machine is a guest.
    pub fn is_guest(&self) -> bool {
        matches!(self, Self::Guest(_))
    }
}

/// One step in the exchange of mail.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MailFrame {
    /// The first frame, which has the id of the sender's store.
    Hello(String),
    /// Mail from the sender's outbox.
    Parcel(Parcel),
    /// The last parcel is on disk. Each of its mails has an entry, in order, which is `None` if it was accepted.
    Receipts(Vec<Option<MailRefusal>>),
}

/// What one machine has for another.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Parcel {
    /// The mails, the oldest first.
    pub mails: Vec<FarMail>,
    /// The keys of the operator's mails that both machines have, and that have been read on the sending one.
    pub read: Vec<String>,
}

/// A mail on its way between two machines. Its names have no `@HOST`: the receiver adds that to the sender's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FarMail {
    /// The random key by which both machines know the mail.
    pub key: String,
    /// The sender's name.
    pub from: String,
    /// The recipient's name.
    pub to: String,
    /// What the mail does, such as request or inform.
    pub act: Act,
    /// What the sender wrote.
    pub body: String,
    /// The key of the mail that this one answers.
    pub reply_to: Option<String>,
    /// How many mails between agents led to this one, on any machine, itself included.
    pub hops: u32,
    /// Whether this is a copy of a mail that the sending machine's operator has too.
    pub is_copy: bool,
    /// For a copy of an open question, its id on the sending machine.
    pub question: Option<i64>,
}

words! {
    /// Why a machine has not accepted a mail. It is a word, so that no text of another machine passes for muxhive's.
    MailRefusal {
        /// No member has the recipient's name.
        NoMember,
        /// The recipient has exited, and is not expected back.
        Gone,
        /// The recipient has as much unread mail from this machine as it may.
        InboxFull,
        /// The exchange has reached the receiving machine's limit of hops.
        TooManyHops,
        /// The mail is malformed, or a newer peer gives a reason that this version lacks.
        Invalid,
    } else Invalid
}

/// Another machine that mail can be sent to, as `roster` lists it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MailHost {
    /// The name that follows the `@` in an address.
    pub name: String,
    /// Whether mail crosses now.
    pub connected: bool,
    /// How many mails wait for it.
    pub waiting: u32,
}
