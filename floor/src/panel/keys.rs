//! What each command does in a panel, and the hints that name the commands.

use muxhive_protocol::request::hive::{MailReply, MailSend};
use muxhive_protocol::request::{self, Halt};
use muxhive_protocol::{Act, MUXHIVE, Mail, OPERATOR, TaskChange};

use super::outcome::{send, send_and_close};
use super::{Content, Danger, Outcome, Panel, Purpose};
use crate::editor::Editor;
use crate::input::Input;
use crate::keys::{Command, Hint};

/// The first line of the message that carries the comments on a diff.
const REVIEW_INTRO: &str = "Please address these review comments on your changes:";

const CANNOT_REPLY: &str = "muxhive's own notices take no reply";

impl Panel {
    /// Returns the outcome that opens this panel.
    pub fn open(self) -> Outcome<Self> {
        Outcome::Open(Box::new(self))
    }

    /// Handles a key. In a reply, the keys that the editor has no use for scroll the quoted mail.
    pub fn input(&mut self, input: Input) -> Outcome<Self> {
        let target = self.target.clone();
        match &mut self.content {
            Content::TextBox(..) if input == Input::Esc && self.from_mail_list => {
                return open(Content::MailList(None));
            }
            Content::TextBox(purpose, editor) => {
                let scrolls = match input {
                    Input::PageUp | Input::PageDown => true,
                    Input::Up | Input::Down => !editor.text().contains('\n'),
                    _ => false,
                };
                if !scrolls || self.mail.is_none() {
                    return text_box_key(purpose, editor, target, input);
                }
            }
            Content::Answering(answering) => return answering.input(input, &mut self.scroll),
            Content::Spawn(form) => return form.input(input),
            Content::Receiver(picker) => {
                return match (input, picker.selected()) {
                    (Input::Esc, _) => Outcome::Close,
                    (Input::Enter, Some(to)) => Self::text_box(to, Purpose::Handoff(target)).open(),
                    (input, _) => picker.input(input).into(),
                };
            }
            _ => {}
        }
        match Command::of(&input).and_then(|command| self.command(command)) {
            Some(outcome) => outcome,
            None if matches!(input, Input::Char(_)) => Outcome::IgnoreWords("That is no key here"),
            None => Outcome::Stay,
        }
    }

    /// Runs a command in a panel that takes no text. Returns `None` if the panel has no use for it.
    fn command(&mut self, command: Command) -> Option<Outcome<Self>> {
        if let Content::Merge(form) = &mut self.content
            && let Some(outcome) = form.command(command, self.target.clone())
        {
            return Some(outcome);
        }
        if !matches!(self.content, Content::Confirm(_) | Content::Allow(_) | Content::Merge(_))
            && self.scroll.apply(command)
        {
            return Some(Outcome::Stay);
        }
        let index = self.scroll.at;
        let target = self.target.clone();
        let change = |id, change| request::hive::TaskChange { id, change };
        Some(match (&self.content, command) {
            (Content::Notice(_), Command::Back) => open(Content::MailList(None)),
            (Content::Task(_) | Content::Confirm(Danger::CancelTask(_)), Command::Back) => {
                open(Content::TaskList(None))
            }
            (_, Command::Back | Command::Close) | (Content::Help, Command::Help) => Outcome::Close,
            (Content::Help, command) => Outcome::PassToFloor(command),

            (Content::Confirm(Danger::Halt), Command::HaltNow) => {
                Self::new(target, Content::Confirm(Danger::HaltNow)).open()
            }
            (Content::Confirm(danger), Command::Yes) => match *danger {
                Danger::Halt | Danger::HaltNow => send_and_close(Halt {
                    target: Some(target),
                    reason: None,
                    now: *danger == Danger::HaltNow,
                }),
                Danger::Stop => send_and_close(request::Stop { target }),
                Danger::CancelTask(id) => send_and_close(change(id, TaskChange::Cancel)),
            },

            (Content::Allow(refused), Command::Yes) => {
                send_and_close(request::Allow { target, id: Some(refused.id) })
            }
            (Content::Undo(Some(undo)), Command::Yes) => {
                send_and_close(request::Undo { target, plan: Some(undo.plan.clone()) })
            }

            (Content::MailList(Some(all)), Command::Enter) => read_mail(all.get(index)?),
            (Content::MailList(Some(all)), Command::Answer) => reply_to(all.get(index)?),
            (Content::Notice(_), Command::Answer) => Outcome::IgnoreWords(CANNOT_REPLY),

            (Content::TaskList(Some(all)), _) => {
                let task = all.get(index)?;
                match command {
                    Command::Enter => open(Content::Task(task.clone())),
                    Command::Release => send(change(task.id, TaskChange::Release)),
                    Command::Unblock => send(change(task.id, TaskChange::Unblock)),
                    Command::Cancel => {
                        Self::new(task.title.clone(), Content::Confirm(Danger::CancelTask(task.id))).open()
                    }
                    _ => return None,
                }
            }
            _ => return None,
        })
    }

    /// Handles a click on the entry or the field with this index.
    pub fn click_entry(&mut self, index: usize) {
        match &mut self.content {
            Content::Spawn(form) => form.focus_on(index),
            Content::Receiver(picker) => picker.cursor = index,
            _ => self.scroll.at = index,
        }
    }

    /// Returns the panel's key hints, the most useful first. `can_edit` offers the person's own editor.
    pub fn hints(&self, can_edit: bool) -> Vec<Hint> {
        use Command::*;
        let edit = can_edit.then_some((Edit, "editor"));
        match &self.content {
            Content::TextBox(Purpose::Rename | Purpose::Filter, _) => vec![(Enter, "done")],
            Content::TextBox(purpose, _) => {
                let label = if matches!(purpose, Purpose::Comment(_)) { "add" } else { "send" };
                [(Enter, label), (Newline, "new line")].into_iter().chain(edit).collect()
            }
            Content::Answering(answering) => answering.hints(),
            Content::Spawn(_) => {
                [(Enter, "start"), (NextHarness, "harness"), (Worktree, "worktree"), (NextTab, "next field")]
                    .into_iter()
                    .chain(edit)
                    .collect()
            }
            Content::Receiver(_) => vec![(Enter, "pick")],
            Content::MailList(_) => vec![(Enter, "read"), (Answer, "reply")],
            Content::TaskList(_) => {
                vec![(Enter, "show"), (Release, "release"), (Unblock, "unblock"), (Cancel, "cancel")]
            }
            Content::Confirm(Danger::Halt) => vec![(Yes, "halt"), (HaltNow, "interrupt its tool too")],
            Content::Confirm(Danger::HaltNow) => vec![(Yes, "halt now")],
            Content::Confirm(Danger::Stop) => vec![(Yes, "stop")],
            Content::Confirm(Danger::CancelTask(_)) => vec![(Yes, "cancel the task")],
            Content::Allow(_) => vec![(Yes, "allow once")],
            Content::Undo(None) => Vec::new(),
            Content::Undo(Some(_)) => vec![(Yes, "undo")],
            Content::Merge(form) => vec![(Yes, "merge"), (Mark, form.keep_label())],
            Content::Notice(_) | Content::Task(_) | Content::Help => vec![(PageDown, "more")],
        }
    }
}

/// Returns the outcome that opens a panel with no target agent.
fn open(content: Content) -> Outcome<Panel> {
    Panel::new(String::new(), content).open()
}

/// Opens a mail above a text box for the reply, or by itself if it is a notice from muxhive.
fn read_mail(mail: &Mail) -> Outcome<Panel> {
    if mail.from == MUXHIVE { open(Content::Notice(mail.id)) } else { reply_to(mail) }
}

/// Opens a text box for a reply to the other party of a mail. muxhive's notices take no reply.
fn reply_to(mail: &Mail) -> Outcome<Panel> {
    if mail.from == MUXHIVE {
        return Outcome::IgnoreWords(CANNOT_REPLY);
    }
    let to = if mail.from == OPERATOR { &mail.to } else { &mail.from };
    Panel { from_mail_list: true, ..Panel::text_box(to.clone(), Purpose::Reply(mail.id)) }.open()
}

/// Handles a key in a text box: Enter submits the text, Esc closes the box, and other keys edit.
fn text_box_key(purpose: &Purpose, editor: &mut Editor, target: String, input: Input) -> Outcome<Panel> {
    let is_one_line = matches!(purpose, Purpose::Rename | Purpose::Filter);
    match input {
        Input::Esc => Outcome::Close,
        Input::Enter => submit(purpose, target, editor.text()),
        Input::Newline | Input::Control('j') if is_one_line => Outcome::Stay,
        input => editor.input(input).into(),
    }
}

fn submit(purpose: &Purpose, target: String, text: String) -> Outcome<Panel> {
    let is_blank = text.trim().is_empty();
    match purpose {
        Purpose::Filter => Outcome::Close,
        Purpose::Handoff(from) => send_and_close(request::Handoff {
            from: from.clone(),
            to: target,
            text: (!is_blank).then_some(text),
        }),
        _ if is_blank => Outcome::Stay,
        Purpose::Message => send_and_close(request::Send { target, text }),
        Purpose::MessageToMany => send_and_close(request::SendMany { target, text }),
        Purpose::Steer => send_and_close(request::Steer { target, text }),
        Purpose::Mail => send_and_close(MailSend { to: target, body: text, act: Act::Request }),
        Purpose::Reply(id) => send_and_close(MailReply { id: *id, body: text, act: None }),
        Purpose::Comment(subject) => Outcome::AddComment(subject.with_comment(&text)),
        Purpose::Review => {
            send_and_close(request::Send { target, text: format!("{REVIEW_INTRO}\n\n{}", text.trim()) })
        }
        Purpose::Rename => send_and_close(request::Name { target, name: text.trim().to_owned() }),
    }
}
