//! Opening a text box on its draft, and keeping the draft as the person types.

use super::View;
use crate::drafts::{Draft, DraftRequest};
use crate::editor::Editor;
use crate::frame::Remark;
use crate::sheet::{Kind, Purpose, Sheet};

impl View {
    /// Returns what the host has yet to load or save. The host asks after each key and each answer.
    pub fn take_draft_requests(&mut self) -> Vec<DraftRequest> {
        self.drafts.take_requests()
    }

    /// Takes in the host's answer to a [`DraftRequest::Load`].
    pub fn draft_loaded(&mut self, draft: &Draft) {
        if self.drafts.loaded(draft)
            && let Some((key, editor)) = self.sheet.as_mut().and_then(Sheet::draft)
            && key == draft.key
        {
            *editor = Editor::holding(self.drafts.text(&key));
        }
    }

    /// Tells the person that the host could not load or save a draft.
    pub fn draft_failed(&mut self, why: &str) {
        self.remark = Some(Remark::Failure(format!("this draft is lost if the floor closes: {why}")));
    }

    /// Opens a sheet. One with a text box starts on its draft, followed by what the box already holds.
    pub(super) fn open(&mut self, mut sheet: Sheet) {
        if let Some((key, editor)) = sheet.draft() {
            *editor = Editor::holding(&(self.drafts.open(&key) + &editor.text()));
        }
        self.sheet = Some(sheet);
        self.keep_draft();
    }

    pub(super) fn keep_draft(&mut self) {
        if let Some((key, editor)) = self.sheet.as_mut().and_then(Sheet::draft) {
            self.drafts.set(key, editor.text());
        }
    }

    /// Closes the sheet, whose text has been sent and is no draft any more.
    pub(super) fn finish_sheet(&mut self) {
        if let Some((key, _)) = self.sheet.take().as_mut().and_then(Sheet::draft) {
            self.drafts.set(key, String::new());
        }
    }

    /// Moves a steer that was opened on a pane to the agent in it, whose name its draft is kept under.
    pub(super) fn address_steer(&mut self, pane: &str, name: &str) {
        let sheet = self.sheet.as_mut().filter(|sheet| sheet.target == pane && pane != name);
        let Some((_, editor)) = sheet.and_then(Sheet::draft) else { return };
        let typed = Kind::Write(Purpose::Steer, std::mem::take(editor));
        self.finish_sheet();
        self.open(Sheet::new(name.to_owned(), typed));
    }

    /// Makes a text that could not be sent a draft again, and opens it unless the person has opened something else.
    pub(super) fn give_back(&mut self, purpose: Purpose, target: &str, text: &str) {
        let mut text = text.to_owned();
        if let Some(key) = purpose.draft_key(target) {
            // The person may have begun the next one meanwhile.
            let next = self.drafts.text(&key);
            if !next.is_empty() {
                text = format!("{text}\n{next}");
            }
            let open = self.sheet.as_mut().and_then(Sheet::draft).filter(|(open, _)| *open == key);
            if let Some((_, editor)) = open {
                *editor = Editor::holding(&text);
            }
            self.drafts.set(key, text.clone());
        }
        self.sheet.get_or_insert_with(|| {
            Sheet::new(target.to_owned(), Kind::Write(purpose, Editor::holding(&text)))
        });
    }
}
