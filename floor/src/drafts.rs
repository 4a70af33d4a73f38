//! Text that was written and not sent. The host keeps a copy of each, so that it outlives the view.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

/// One unsent text. An empty one stands for none.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Draft {
    /// Names the kind of text and whom it is for. The host need not understand it.
    pub key: String,
    pub text: String,
}

/// What the view asks of the host's store of drafts. The host carries these out in order.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum DraftRequest {
    /// Read the draft with this key, and pass it to [`crate::View::draft_loaded`].
    Load(String),
    Save(Draft),
}

#[derive(Default)]
pub(crate) struct Drafts {
    texts: BTreeMap<String, String>,
    /// The keys of the texts that are newer than the host's copy.
    unsaved: BTreeSet<String>,
    /// The keys that the host has yet to be asked for.
    to_load: BTreeSet<String>,
    /// The text that each box opened with, until the host's copy has come.
    opened_with: BTreeMap<String, String>,
}

impl Drafts {
    /// Returns the text to open a box with, and asks for the host's copy, which another floor may have changed.
    pub fn open(&mut self, key: &str) -> String {
        let text = self.text(key).to_owned();
        if !self.unsaved.contains(key) {
            self.to_load.insert(key.to_owned());
            self.opened_with.insert(key.to_owned(), text.clone());
        }
        text
    }

    pub fn text(&self, key: &str) -> &str {
        self.texts.get(key).map_or("", String::as_str)
    }

    pub fn set(&mut self, key: String, text: String) {
        if self.text(&key) != text {
            self.unsaved.insert(key.clone());
            self.texts.insert(key, text);
        }
    }

    /// Puts the host's copy in front of what has been typed since the box opened. Returns whether the text changed.
    pub fn loaded(&mut self, stored: &Draft) -> bool {
        let opened_with = self.opened_with.remove(&stored.key).filter(|text| *text != stored.text);
        let typed = opened_with.and_then(|text| self.text(&stored.key).strip_prefix(&text));
        let Some(typed) = typed else { return false };
        self.set(stored.key.clone(), [&stored.text, typed].concat());
        true
    }

    /// Returns what the host has yet to do. Loads come first, so that no save overwrites a copy that is unread.
    pub fn take_requests(&mut self) -> Vec<DraftRequest> {
        let loads = std::mem::take(&mut self.to_load).into_iter().map(DraftRequest::Load);
        let save = |key: String| DraftRequest::Save(Draft { text: self.texts[&key].clone(), key });
        let saves = std::mem::take(&mut self.unsaved).into_iter().map(save);
        loads.chain(saves).collect()
    }
}
