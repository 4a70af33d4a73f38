//! Opens text boxes on their drafts, and keeps each draft up to date as the person types.

use muxhive_protocol::Turn;

use super::View;
use crate::detail::HISTORY_CHARS;
use crate::drafts::{Draft, DraftRequest};
use crate::panel::{Content, Panel, Purpose};
use crate::poll::Topic;

impl View {
    /// Returns the drafts to load or save. The host (the embedding program) calls this after each key, and
    /// after each answer that it gives the view.
    pub fn take_draft_requests(&mut self) -> Vec<DraftRequest> {
        self.drafts.take_requests()
    }

    /// Takes in the host's answer to a [`DraftRequest::Load`].
    pub fn draft_loaded(&mut self, draft: &Draft) {
        let changed = self.drafts.merge_stored(draft);
        if changed
            && let Some((key, editor)) = self.panel.as_mut().and_then(Panel::draft)
            && key == draft.key
        {
            editor.set_text(self.drafts.text(&key));
        }
    }

    /// Warns the person that the host could not load or save a draft.
    pub fn draft_failed(&mut self, why: &str) {
        self.show_failure(format!("this draft is lost if the floor closes: {why}"));
    }

    /// Takes in the text that the person's own editor made of an [`super::Action::Edit`], or why that failed.
    pub fn edited(&mut self, result: Result<String, String>) {
        match (result, self.panel.as_mut().and_then(Panel::long_text)) {
            (Ok(text), Some(editor)) => editor.set_text(text.trim_end_matches(['\r', '\n'])),
            (Ok(_), None) => {}
            (Err(why), _) => self.show_failure(why),
        }
        self.update_draft();
    }

    /// Lets a message's text box recall the prompts of these turns, and then what this floor has sent.
    pub(super) fn offer_earlier(&mut self, turns: Vec<Turn>) {
        let Some(Content::TextBox(Purpose::Message | Purpose::MessageToMany, editor)) =
            self.panel.as_mut().map(|panel| &mut panel.content)
        else {
            return;
        };
        // A prompt that the sidecar may have cut is left out, since half a prompt could mean something else.
        let is_whole = |turn: &Turn| {
            !turn.cut || turn.prompt.iter().all(|prompt| prompt.chars().count() + 1 < HISTORY_CHARS as usize)
        };
        let prompts = turns.into_iter().filter(is_whole).filter_map(|turn| turn.prompt);
        let older = prompts.filter(|prompt| !self.sent_texts.contains(prompt));
        editor.set_earlier(older.chain(self.sent_texts.iter().cloned()).collect());
    }

    /// Opens a panel. A text box starts with its draft, followed by any text that it already has.
    pub(super) fn open_panel(&mut self, mut panel: Panel) {
        if let Some((key, editor)) = panel.draft() {
            editor.set_text(&(self.drafts.open(&key) + &editor.text()));
            self.unsent.dismiss(&key);
        }
        // Another floor may have added to the comments that this one will follow.
        if matches!(panel.content, Content::TextBox(Purpose::Comment(_), _)) {
            self.load_comments();
        }
        self.drawn.click_targets.clear();
        self.panel = Some(panel);
        self.poller.forget(Topic::is_for_panel);
        self.offer_earlier(Vec::new());
        self.update_draft();
    }

    /// Copies the text of the open text box to its draft.
    pub(super) fn update_draft(&mut self) {
        if let Some((key, editor)) = self.panel.as_mut().and_then(Panel::draft) {
            self.drafts.set(key, editor.draft());
        }
    }

    /// Closes the panel, and deletes its draft.
    pub(super) fn close_and_delete_draft(&mut self) {
        if let Some((key, editor)) = self.panel.take().as_mut().and_then(Panel::draft) {
            self.drafts.set(key, editor.draft_after_sending());
        }
    }

    /// Readdresses a steer's text box from a pane's id to its agent's name, since drafts are kept by name.
    pub(super) fn retarget_steer(&mut self, pane: &str, name: &str) {
        let panel = self.panel.as_mut().filter(|panel| panel.target == pane && pane != name);
        let Some((_, editor)) = panel.and_then(Panel::draft) else { return };
        let typed = Content::TextBox(Purpose::Steer, std::mem::take(editor));
        self.close_and_delete_draft();
        self.open_panel(Panel::new(name.to_owned(), typed));
    }
}
