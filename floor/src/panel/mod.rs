//! Panels, which open over the floor and take its keys: a text box, a form, a request, the hive or the help.

mod answering;
mod draw;
mod help;
mod keys;
mod landing;
mod outcome;
mod receiver;
mod spawn;

use muxhive_protocol::request::hive::{MailList, MailRead, TaskList};
use muxhive_protocol::{Mail, OPERATOR, Request, Task, UndoPlan, request};
use serde_json::Value;

use crate::approval::OpenRequest;
use crate::editor::Editor;
use crate::entries::{self, take_list};
use crate::page::{Rendered, Scroll};
use crate::poll::{Poll, Topic};
use crate::review::Subject;
pub(crate) use answering::Answering;
pub(crate) use draw::Position;
pub(crate) use landing::MergeForm;
pub(crate) use outcome::{NO_KEY, Outcome, PANE_ONLY, REQUEST_CLOSED, send};
pub(crate) use receiver::ReceiverPicker;
pub(crate) use spawn::SpawnForm;

/// How many mails are listed. The number is small because parsing is slow in the zellij plugin.
const MAX_MAILS: u32 = 50;

/// The key of the draft of a new agent's first prompt.
pub(crate) const SPAWN_DRAFT: &str = "spawn prompt";

/// Returns the key of the draft that gathers the comments on an agent's diff.
pub fn review_draft(target: &str) -> String {
    format!("review {target}")
}

/// An open panel. It keeps its target, even if the selection on the floor beneath it changes.
pub(crate) struct Panel {
    /// The name of the agent that the panel is about, the names of several with commas, or the id of a pane.
    pub target: String,
    pub content: Content,
    /// The selected entry, or the first visible line.
    pub scroll: Scroll,
    /// The mail that the panel shows in full, with its body: a notice from muxhive, or one that is replied to.
    pub mail: Option<(Mail, Rendered)>,
    /// The id of the mail to show, until that mail has arrived or has failed to load.
    pub awaited_mail: Option<i64>,
    /// Whether the panel was opened from the list of mail, to which Esc then returns.
    pub from_mail_list: bool,
}

/// What a panel shows. A `None` stands for contents that have not arrived yet.
pub(crate) enum Content {
    TextBox(Purpose, Editor),
    Answering(Box<Answering>),
    Spawn(Box<SpawnForm>),
    Receiver(ReceiverPicker),
    MailList(Option<Vec<Mail>>),
    /// A mail from muxhive itself, by its id. Any other mail opens above a text box for the reply.
    Notice(i64),
    TaskList(Option<Vec<Task>>),
    Task(Task),
    Confirm(Danger),
    /// The question whether to allow this command once.
    Allow(muxhive_protocol::RefusedCommand),
    Undo(Option<UndoPlan>),
    Merge(MergeForm),
    Help,
}

/// An action that destroys something, and so asks first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Danger {
    Halt,
    /// A halt that also interrupts the running tool.
    HaltNow,
    Stop,
    /// The cancellation of the task with this id.
    CancelTask(i64),
}

/// What the text in a text box is for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    Message,
    /// The text is a message for each of the marked agents.
    MessageToMany,
    Steer,
    Mail,
    /// The text is a reply to the mail with this id.
    Reply(i64),
    /// The text follows the last answer of the agent with this name.
    Handoff(String),
    /// The text is one comment on a diff, which is gathered with the others.
    Comment(Subject),
    /// The text is all the gathered comments.
    Review,
    Rename,
    Filter,
}

impl Purpose {
    /// Returns the key of the draft for this target, or `None` for a name or a filter, which have no draft.
    pub fn draft_key(&self, target: &str) -> Option<String> {
        match self {
            Self::Message => Some(format!("message {target}")),
            Self::MessageToMany => Some("message @marked".to_owned()),
            Self::Steer => Some(format!("steer {target}")),
            Self::Mail => Some(format!("mail {target}")),
            Self::Reply(id) => Some(format!("reply {id}")),
            Self::Handoff(from) => Some(format!("handoff {from}")),
            Self::Comment(subject) => Some(format!("comment {target} {}", subject.place)),
            Self::Review => Some(review_draft(target)),
            Self::Rename | Self::Filter => None,
        }
    }
}

impl Panel {
    pub fn new(target: String, content: Content) -> Self {
        let awaited_mail = match content {
            Content::TextBox(Purpose::Reply(id), _) | Content::Notice(id) => Some(id),
            _ => None,
        };
        Self { target, content, scroll: Scroll::default(), mail: None, awaited_mail, from_mail_list: false }
    }

    /// Makes an empty text box.
    pub fn text_box(target: String, purpose: Purpose) -> Self {
        Self::new(target, Content::TextBox(purpose, Editor::default()))
    }

    /// Whether letters and pastes are text in this panel.
    pub fn takes_text(&self) -> bool {
        match &self.content {
            Content::Answering(answering) => answering.editor.is_some(),
            content => matches!(content, Content::TextBox(..) | Content::Spawn(_) | Content::Receiver(_)),
        }
    }

    /// Returns the key of the panel's draft and its editor, if the panel has a text that is kept as a draft.
    pub fn draft(&mut self) -> Option<(String, &mut Editor)> {
        match &mut self.content {
            Content::TextBox(purpose, editor) => Some((purpose.draft_key(&self.target)?, editor)),
            Content::Spawn(form) => Some((SPAWN_DRAFT.to_owned(), &mut form.prompt)),
            _ => None,
        }
    }

    /// Returns the editor of the panel's text, if that may have several lines.
    pub fn long_text(&mut self) -> Option<&mut Editor> {
        match &mut self.content {
            Content::TextBox(Purpose::Rename | Purpose::Filter, _) => None,
            Content::TextBox(_, editor) => Some(editor),
            Content::Spawn(form) => Some(&mut form.prompt),
            Content::Answering(answering) => answering.editor.as_mut(),
            _ => None,
        }
    }

    /// Returns the poll that loads or refreshes the panel's contents, if it needs one.
    ///
    /// A request or an undo is loaded only once, so that it never changes while the person reads it.
    pub fn poll(&self) -> Option<Poll> {
        let once = |request: Request| Poll::once(Topic::Panel, request);
        Some(match &self.content {
            _ if self.awaited_mail.is_some() => once(MailRead { id: self.awaited_mail }.into()),
            Content::Answering(answering) if answering.request.is_none() => {
                once(request::Approvals { target: Some(self.target.clone()) }.into())
            }
            Content::Undo(None) => once(request::Undo { target: self.target.clone(), plan: None }.into()),
            Content::MailList(_) => Poll::live(
                Topic::Panel,
                MailList { target: None, sent: false, thread: None, limit: MAX_MAILS },
            ),
            Content::TaskList(_) => Poll::live(Topic::Panel, TaskList { open: false }),
            _ => return None,
        })
    }

    /// Takes in the sidecar's answer to [`Self::poll`], and keeps the cursor on its entry.
    pub fn receive(&mut self, answer: Value) -> Outcome<Self> {
        let selection_gone = match &mut self.content {
            Content::MailList(shown) => {
                let mut all: Vec<Mail> = take_list(answer, "mail");
                // Questions come first, and then the operator's unread mail. Within each, the newest is first.
                all.sort_by_key(|mail| (!mail.asks, mail.read || mail.to != OPERATOR, -mail.id));
                entries::replace(shown, all, &mut self.scroll, |mail| mail.id)
            }
            Content::TaskList(shown) => {
                let mut all: Vec<Task> = take_list(answer, "tasks");
                // Open tasks come first, oldest first. Closed tasks follow, newest first.
                all.sort_by_key(|task| if task.status.is_open() { (0, task.id) } else { (1, -task.id) });
                entries::replace(shown, all, &mut self.scroll, |task| task.id)
            }
            Content::Answering(answering) => match OpenRequest::find(answer, answering.id) {
                None => return Outcome::Withdraw(REQUEST_CLOSED),
                Some(request) if request.why_not().is_some() => return Outcome::Withdraw(PANE_ONLY),
                request => {
                    answering.request = request;
                    false
                }
            },
            Content::Undo(plan) => {
                *plan = serde_json::from_value(answer).ok();
                if plan.is_none() {
                    return Outcome::Withdraw("The sidecar's plan cannot be read");
                }
                false
            }
            _ => {
                let with_body = |mail: Mail| {
                    let body = Rendered::verbatim(&mail.body);
                    (mail, body)
                };
                self.mail = take_list(answer, "mail").pop().map(with_body);
                self.awaited_mail = None;
                false
            }
        };
        if selection_gone { Outcome::SelectionGone } else { Outcome::Stay }
    }
}
