//! What muxhive knows of each harness that a profile cannot say.

use std::path::PathBuf;

use muxhive_protocol::{Millis, ProcessKey, Usage};

/// The code for a harness, if it has any; some are a profile alone.
pub fn find(_id: &str) -> Option<&'static dyn Harness> {
    None
}

pub trait Harness: Sync {
    /// The agent's own statement about itself, outside hooks. Cheap enough to call several times a second.
    fn report(&self, _agent: ProcessKey) -> Option<Report> {
        None
    }

    /// Transcripts that this agent may be writing, for when no hook has named one. The newest first, and few.
    fn transcripts(&self, _agent: ProcessKey) -> Vec<PathBuf> {
        Vec::new()
    }

    /// What one line of a transcript records.
    fn entries(&self, _line: &str) -> Vec<Entry> {
        Vec::new()
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report {
    pub status: Status,
    /// In the harness's words: `session file: waiting (permission prompt)`.
    pub detail: String,
    pub session: Option<String>,
    /// When the harness last changed its status.
    pub at: Millis,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Working,
    NeedsYou,
    /// A dialog is open, which the person may have opened themselves.
    Dialog,
    Rest {
        background: bool,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub at: Millis,
    pub record: Record,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Record {
    /// A prompt that was submitted in the input box.
    Prompt(String),
    Answer(String),
    /// The person interrupted the turn, or refused a tool.
    Interrupted,
    Usage(Usage),
    ContextSize(u64),
}
