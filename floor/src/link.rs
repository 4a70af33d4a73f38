//! What the sidecar and the zellij plugin say to each other, as JSON in zellij's pipes.
//!
//! zellij runs one instance of the plugin for each pane and each client, and every one of them gets each order.

use std::collections::BTreeMap;

use muxhive_protocol::{Floor, Keys, Millis, Request, Response};
use serde::{Deserialize, Serialize};

use crate::change::Change;
use crate::drafts::{Draft, DraftRequest};

/// The name of the pipe messages that carry an [`Order`].
pub const ORDER: &str = "muxhive";

/// A plugin pane's configuration, which is also its address.
pub type Configuration = BTreeMap<String, String>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    /// The hidden floor that `up` adds. It also binds the keys, senses input and writes.
    Popup,
    /// One line, in the person's layout.
    Bar,
    /// One line, which the sidecar floats over a corner of the tab.
    Corner,
    /// The list, in the person's layout.
    #[default]
    Docked,
}

impl Role {
    pub fn of(configuration: &Configuration) -> Self {
        match configuration.get("show").map(String::as_str) {
            Some("popup") => Self::Popup,
            Some("bar") => Self::Bar,
            Some("corner") => Self::Corner,
            _ => Self::Docked,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Instance {
    /// The number of its pane.
    pub plugin: u32,
    pub client: u16,
}

/// From the sidecar.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Order {
    /// Answered with [`News::Hello`] on `pipe`, as soon as the person has granted the permissions.
    Hello {
        pipe: String,
        url: String,
        keys: Keys,
    },
    /// Answered with [`News::Sensed`] by the instances of attached clients. An instance outlives its client.
    Sense {
        id: u64,
        attached: Vec<u16>,
        pid_of: Option<u32>,
    },
    /// Answered with [`News::Wrote`] by the one instance `hand`, which writes nothing after `until`.
    Write {
        id: u64,
        hand: Instance,
        until: Millis,
        pane: u32,
        text: String,
    },
    /// Numbered, so that a view knows whether a change is to the floor that it has.
    Floor(u64, Floor),
    Change(u64, Change),
    /// Takes one instance's client to a pane of another session.
    Switch {
        to: Instance,
        session: String,
        pane: u32,
    },
    /// The bar, ready to print.
    Bar(String),
    Hide,
    /// How an instance's [`News::Ask`] ended.
    Answer {
        to: Instance,
        id: u64,
        response: Response,
    },
    /// The draft that an instance asked for with [`News::Draft`].
    Draft {
        to: Instance,
        draft: Draft,
    },
}

/// From an instance, which is sent along with it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum News {
    Hello(Configuration),
    Sensed {
        id: u64,
        senses: Senses,
        pid: Option<u32>,
    },
    Wrote {
        id: u64,
        in_time: bool,
    },
    /// A view has come into sight, or has missed a change, and needs the whole floor.
    Opened,
    Ask(u64, Request),
    /// The sidecar keeps the drafts, since they would go with the plugin's pane.
    Draft(DraftRequest),
}

/// What an instance knows of its client.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Senses {
    pub last_input: Option<Millis>,
    /// In scroll or search mode, which zellij enters by itself on a pane that is scrolled back.
    pub scrolling: bool,
    /// Those of our keys that the person has bound to something else. None until the others are bound.
    pub taken: Option<Vec<String>>,
    /// The key that enters the mode which holds them.
    pub mode_key: Option<String>,
}
