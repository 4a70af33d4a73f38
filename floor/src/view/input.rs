//! Takes the person's keys, clicks and wheel to the open panel or to the floor, and applies the outcome.

use muxhive_protocol::{Agent, Request, State, error};

use super::{Action, View};
use crate::input::Input;
use crate::keys::Command;
use crate::panel::{Content, NO_KEY, Outcome, Panel, Purpose, REQUEST_CLOSED};
use crate::target::ClickTarget;

/// How many sent messages a text box can recall.
const MAX_SENT_TEXTS: usize = 50;

impl View {
    /// Handles a key, a paste, a click or the wheel, and returns what the embedding program should do about it.
    pub fn input(&mut self, input: Input) -> Option<Action> {
        self.calm_since = None;
        let is_ignored = self.typing_lock.on_key(&input);
        if is_ignored {
            return None;
        }
        self.clear_feedback();
        let outcome = match input {
            Input::Click(row, column) => return self.click(self.drawn.target_at(row, column)?.clone()),
            Input::WheelUp(row, column) => self.wheel(row, column, Command::Up, Command::ScrollUp),
            Input::WheelDown(row, column) => self.wheel(row, column, Command::Down, Command::ScrollDown),
            Input::Paste(_) if !self.panel.as_ref().is_some_and(Panel::takes_text) => {
                Outcome::Fail(error!(Refused, "no text box is open to take that paste; m opens one"))
            }
            input => match (&mut self.panel, Command::of(&input)) {
                (Some(panel), Some(Command::Edit)) if panel.takes_text() => match panel.long_text() {
                    Some(editor) if self.can_edit => return Some(Action::Edit(editor.text())),
                    Some(_) => {
                        Outcome::Fail(error!(Refused, "$EDITOR needs a terminal; `muxhive floor` has one"))
                    }
                    None => Outcome::Stay,
                },
                (Some(_), _) => self.panel_key(input),
                (None, Some(command)) => return self.run_command(command),
                (None, None) if matches!(input, Input::Char(_)) => Outcome::IgnoreWords(NO_KEY),
                (None, None) => Outcome::Stay,
            },
        };
        self.apply_outcome(outcome)
    }

    /// Gives a key to the open panel, and keeps the filter and the draft in step with its text.
    fn panel_key(&mut self, input: Input) -> Outcome<Panel> {
        let Some(panel) = &mut self.panel else { return Outcome::Stay };
        let is_esc = input == Input::Esc;
        let is_enter = input == Input::Enter;
        let outcome = panel.input(input);
        if let Content::TextBox(Purpose::Filter, editor) = &panel.content {
            let filter = if is_esc { String::new() } else { editor.text().to_lowercase() };
            self.set_filter(filter);
        }
        if is_enter && matches!(outcome, Outcome::SendAndClose(_) | Outcome::AddComment(_)) {
            self.typing_lock.ignore_repeated_enter();
        }
        self.update_draft();
        outcome
    }

    pub(super) fn set_filter(&mut self, filter: String) {
        if filter != self.list.filter {
            self.change_list(|list, agents| list.set_filter(filter, agents));
        }
    }

    /// Handles a click. A click on the line that is already selected does what Enter does.
    fn click(&mut self, target: ClickTarget) -> Option<Action> {
        match (target, &mut self.panel) {
            // A digit would be text while a text box is open, and there is none for a tenth choice.
            (
                ClickTarget::Command(Command::Pick(number)),
                Some(Panel { content: Content::Answering(open), .. }),
            ) => {
                let outcome = open.pick(number);
                return self.apply_outcome(outcome);
            }
            (ClickTarget::Command(command), panel) => {
                let takes_text = panel.as_ref().is_some_and(Panel::takes_text);
                return self
                    .input(command.key().filter(|key| !(takes_text && matches!(key, Input::Char(_))))?);
            }
            (ClickTarget::Entry(index), Some(panel)) => panel.click_entry(index),
            (ClickTarget::Entry(index), None) => {
                self.detail.scroll.at = index;
                self.detail.focused = true;
            }
            (ClickTarget::Tab(tab), None) => self.open_tab(tab),
            (ClickTarget::Place(place), None) => {
                let was_selected = self.list.selected() == Some(&place) && !self.detail.focused;
                self.detail.focused &= self.detail.zoomed;
                if was_selected {
                    return self.run_command(Command::Enter);
                }
                self.change_list(|list, _| list.select(&place));
            }
            (ClickTarget::Tab(_) | ClickTarget::Place(_), Some(_)) => {}
        }
        None
    }

    /// Handles a turn of the wheel, which does `in_list` over the list, and `in_page` over a tab or a panel.
    fn wheel(&mut self, row: usize, column: usize, in_list: Command, in_page: Command) -> Outcome<Panel> {
        let is_over_list = self.drawn.is_list_at(row, column);
        match &mut self.panel {
            Some(Panel { content: Content::Receiver(picker), .. }) => {
                return picker.input(if in_list == Command::Up { Input::Up } else { Input::Down }).into();
            }
            Some(panel) if !self.drawn.shows_tab => _ = panel.scroll.apply(in_page),
            None if is_over_list => _ = self.change_list(|list, _| list.move_cursor(in_list)),
            _ => _ = self.detail.scroll.apply(in_page),
        }
        Outcome::Stay
    }

    /// Applies the outcome of a key, or of a panel's contents arriving.
    pub(super) fn apply_outcome(&mut self, outcome: Outcome<Panel>) -> Option<Action> {
        match outcome {
            Outcome::Stay => {}
            Outcome::IgnoreWords(reason) => self.typing_lock.lock_for_words(reason),
            Outcome::SelectionGone => self.typing_lock.lock_for_change("What was selected has left the list"),
            Outcome::Withdraw(reason) => {
                self.panel = None;
                self.typing_lock.lock_for_change(reason);
            }
            Outcome::Fail(error) => self.show_failure(error.message),
            Outcome::Send(request) => return Some(Action::Send(request)),
            Outcome::SendAndClose(request) => {
                self.before_sending(&request);
                self.close_and_delete_draft();
                return Some(Action::Send(request));
            }
            Outcome::AddComment(comment) => self.add_comment(&comment),
            Outcome::PassToFloor(command) => {
                self.panel = None;
                return self.run_command(command);
            }
            Outcome::Open(panel) => self.open_panel(*panel),
            Outcome::Close => {
                self.panel = None;
                return self.steer_only.then_some(Action::Close);
            }
        }
        None
    }

    /// Notes what the open panel is about to send. After an answer, selects the next agent that needs one.
    ///
    /// The selection moves now and not when the sidecar replies, since by then the person may be using it.
    fn before_sending(&mut self, request: &Request) {
        let Some(Panel { target, content, from_mail_list, .. }) = &self.panel else { return };
        let target = target.clone();
        match content {
            Content::Answering(answering) => self.answers_under_way.push((answering.id, target.clone())),
            Content::TextBox(Purpose::Reply(_), _) if !from_mail_list => {}
            Content::TextBox(Purpose::Message | Purpose::MessageToMany, editor) => {
                let text = editor.text();
                self.sent_texts.retain(|sent| *sent != text);
                self.sent_texts.drain(..(self.sent_texts.len() + 1).saturating_sub(MAX_SENT_TEXTS));
                return self.sent_texts.push(text);
            }
            Content::Undo(_) => return self.show_success(format!("Undoing in {target}'s worktree…")),
            Content::Merge(_) => return self.show_success(format!("Merging {target}'s branch…")),
            Content::Spawn(_) => return self.show_success("Starting…".into()),
            _ if matches!(request, Request::Stop(_)) => {
                return self.show_success(format!("Stopping {target}…"));
            }
            _ => return,
        }
        let answered: Vec<i64> = self.answers_under_way.iter().map(|(id, _)| *id).collect();
        let still_asks = |agent: &Agent| {
            let is_answered = agent.name == target || agent.approval.is_some_and(|id| answered.contains(&id));
            agent.state == State::NeedsYou && !agent.snoozed && !is_answered
        };
        if self.change_list(|list, agents| list.select_next(agents, still_asks)) == Some(true) {
            self.show_answer_tab();
        }
    }

    /// Closes the panel of a request that has been answered elsewhere, unless the person is writing in it.
    pub(super) fn withdraw_closed_request(&mut self) {
        if let Some(Panel { content: Content::Answering(answering), .. }) = &self.panel
            && answering.editor.is_none()
            && self.agents().iter().all(|agent| agent.approval != Some(answering.id))
        {
            self.apply_outcome(Outcome::Withdraw(REQUEST_CLOSED));
        }
    }
}
