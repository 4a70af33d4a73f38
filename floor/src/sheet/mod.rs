//! What opens over the floor: a text to write, a queue, a pane, a request to answer, a question, the hive, or the keys.

mod draw;
mod hive;

use muxhive_protocol::{Act, Approval, HiveCall, Message, MessageState, PaneText, Request};
use serde_json::Value;

pub(crate) use hive::Page;

use crate::editor::Editor;
use crate::keys::{HELP, Hint, Input};

/// The entries that a page key moves by.
const PAGE: usize = 10;

/// It stays with its agent, whatever happens on the floor beneath.
pub(crate) struct Sheet {
    /// The agent's name, or its pane's id.
    pub target: String,
    pub kind: Kind,
    /// The selected entry, or the first line shown.
    pub at: usize,
    /// How many entries or lines there were at the last drawing.
    count: usize,
}

pub(crate) enum Kind {
    Write(Purpose, Editor),
    Queue(Option<Vec<Message>>),
    Preview(Option<String>),
    Approval(Option<Approval>),
    Hive(Page),
    Halt,
    Help,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Purpose {
    Message,
    Steer,
    Mail,
    /// To this mail.
    Reply(i64),
    Rename,
    Filter,
}

impl Purpose {
    /// It goes to an agent, and is kept as a draft until then.
    pub fn is_letter(self) -> bool {
        !matches!(self, Self::Rename | Self::Filter)
    }
}

pub(crate) enum Outcome {
    Stay,
    Fail(&'static str),
    /// Ask, and stay open.
    Ask(Request),
    /// Ask, and close.
    Finish(Request),
    /// Close, and take this key on the floor.
    Pass(Input),
    /// Make way for a sheet with this target.
    Open(String, Kind),
    Close,
}

impl Sheet {
    pub fn new(target: String, kind: Kind) -> Self {
        Self { target, kind, at: 0, count: 0 }
    }

    /// What it needs from the sidecar now. A request that is shown is never swapped for another.
    pub fn wants(&self) -> Option<Request> {
        let target = self.target.clone();
        match &self.kind {
            Kind::Hive(page) => page.wants(),
            Kind::Queue(_) => Some(Request::QueueList { target: Some(target) }),
            Kind::Preview(_) => Some(Request::PaneRead { target }),
            Kind::Approval(None) => Some(Request::Approvals),
            Kind::Approval(Some(_)) | Kind::Write(..) | Kind::Halt | Kind::Help => None,
        }
    }

    /// Takes in the answer to what it wants.
    pub fn fill(&mut self, mut answer: Value) -> Outcome {
        match &mut self.kind {
            Kind::Queue(shown) => {
                let mut messages: Vec<Message> =
                    serde_json::from_value(answer["messages"].take()).unwrap_or_default();
                messages.retain(|message| message.state != MessageState::Delivered);
                messages.sort_by_key(|message| {
                    !matches!(message.state, MessageState::Queued | MessageState::Sending)
                });
                let selected = shown.as_ref().and_then(|shown| shown.get(self.at)).map(|message| message.id);
                self.at = messages.iter().position(|message| Some(message.id) == selected).unwrap_or(0);
                *shown = Some(messages);
            }
            Kind::Hive(page) => self.at = page.fill(answer, self.at),
            Kind::Preview(shown) => {
                *shown = serde_json::from_value(answer).ok().map(|read: PaneText| read.text)
            }
            Kind::Approval(shown) => {
                let all: Vec<Approval> =
                    serde_json::from_value(answer["approvals"].take()).unwrap_or_default();
                *shown =
                    all.into_iter().find(|approval| approval.agent == self.target && approval.answerable);
                if shown.is_none() {
                    return Outcome::Finish(Request::Jump { target: self.target.clone() });
                }
            }
            Kind::Write(..) | Kind::Halt | Kind::Help => {}
        }
        Outcome::Stay
    }

    pub fn input(&mut self, input: Input) -> Outcome {
        let target = self.target.clone();
        if let Kind::Write(purpose, editor) = &mut self.kind {
            return write(*purpose, editor, target, input);
        }
        if let Some(to) = input.moves(self.at, self.count, PAGE) {
            self.at = to;
            return Outcome::Stay;
        }
        match (&self.kind, input) {
            (Kind::Hive(page), input) => page.input(input, self.at),
            (_, Input::Esc | Input::Char('q')) | (Kind::Halt, Input::Char('n')) => Outcome::Close,
            (Kind::Help, Input::Char('?')) | (Kind::Preview(_), Input::Char('v')) => Outcome::Close,
            (Kind::Halt, Input::Char('y')) => {
                Outcome::Finish(Request::Halt { target: Some(target), reason: None })
            }
            (Kind::Approval(Some(it)), Input::Char('y')) => Outcome::Finish(Request::Approve { id: it.id }),
            (Kind::Approval(Some(it)), Input::Char('n')) => {
                Outcome::Finish(Request::Deny { id: it.id, reason: None })
            }
            (Kind::Approval(_) | Kind::Preview(_), Input::Enter) => Outcome::Finish(Request::Jump { target }),
            (Kind::Queue(_), Input::Char('h')) => Outcome::Ask(Request::QueueHold { target: Some(target) }),
            (Kind::Queue(_), Input::Char('r')) => {
                Outcome::Ask(Request::QueueRelease { target: Some(target) })
            }
            (Kind::Queue(Some(messages)), Input::Char(key)) => {
                match (key, messages.get(self.at).map(|it| it.id)) {
                    ('f', Some(id)) => Outcome::Ask(Request::QueueFirst { id }),
                    ('x', Some(id)) => Outcome::Ask(Request::QueueCancel { id }),
                    ('t', Some(id)) => Outcome::Ask(Request::QueueRetry { id }),
                    _ => Outcome::Stay,
                }
            }
            (Kind::Help, key) if HELP.iter().any(|(listed, _)| *listed == key) => Outcome::Pass(key),
            _ => Outcome::Stay,
        }
    }

    /// The most needed first.
    pub fn hints(&self) -> Vec<Hint> {
        let (key, back) = (|key, does| (Input::Char(key), does), (Input::Esc, "back"));
        match &self.kind {
            Kind::Hive(page) => page.hints(),
            Kind::Write(purpose, _) if purpose.is_letter() => {
                vec![(Input::Enter, "send"), back, (Input::Newline, "new line")]
            }
            Kind::Write(..) => vec![(Input::Enter, "done"), back],
            Kind::Queue(_) => {
                vec![
                    back,
                    key('f', "first"),
                    key('x', "cancel"),
                    key('t', "try again"),
                    key('h', "hold"),
                    key('r', "release"),
                ]
            }
            Kind::Preview(_) => vec![back, (Input::Enter, "jump")],
            Kind::Approval(_) => vec![key('y', "approve"), key('n', "deny"), back, (Input::Enter, "jump")],
            Kind::Halt => vec![key('y', "halt"), back],
            Kind::Help => vec![back],
        }
    }
}

fn write(purpose: Purpose, editor: &mut Editor, target: String, input: Input) -> Outcome {
    let text = editor.text();
    match (input, purpose) {
        (Input::Esc, _) | (Input::Enter, Purpose::Filter) => Outcome::Close,
        (Input::Enter, _) if text.trim().is_empty() => Outcome::Stay,
        (Input::Enter, Purpose::Message) => Outcome::Finish(Request::Send { target, text }),
        (Input::Enter, Purpose::Steer) => Outcome::Finish(Request::Steer { target, text }),
        (Input::Enter, Purpose::Mail) => {
            Outcome::Finish(HiveCall::MailSend { to: target, body: text, act: Act::Request }.into())
        }
        (Input::Enter, Purpose::Reply(id)) => {
            Outcome::Finish(HiveCall::MailReply { id, body: text, act: None }.into())
        }
        (Input::Enter, Purpose::Rename) => {
            Outcome::Finish(Request::Name { target, name: text.trim().to_owned() })
        }
        (Input::Newline | Input::Control('j'), Purpose::Rename | Purpose::Filter) => Outcome::Stay,
        (input, _) => editor.input(input).map_or_else(Outcome::Fail, |()| Outcome::Stay),
    }
}
