//! The things on the screen that can be selected or clicked.

use muxhive_protocol::AgentId;

use crate::keys::Command;

/// What a click on a part of the screen selects or presses.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum ClickTarget {
    Place(Place),
    Tab(Tab),
    Command(Command),
    /// The entry or field with this index in a panel, in the queue or in a diff.
    Entry(usize),
}

/// A line of the list, named so that it is found again after any change.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    Agent(AgentId),
    /// The heading of the project with this name.
    Project(String),
}

/// One of the views of the selected agent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Tab {
    #[default]
    Answer,
    Screen,
    History,
    Diff,
    Queue,
    Evidence,
}

impl Tab {
    pub const ALL: [Self; 6] =
        [Self::Answer, Self::Screen, Self::History, Self::Diff, Self::Queue, Self::Evidence];

    pub fn name(self) -> &'static str {
        ["Answer", "Screen", "History", "Diff", "Queue", "Evidence"][self as usize]
    }

    pub fn next(self) -> Self {
        Self::ALL[(self as usize + 1) % Self::ALL.len()]
    }

    pub fn previous(self) -> Self {
        Self::ALL[(self as usize + Self::ALL.len() - 1) % Self::ALL.len()]
    }
}
