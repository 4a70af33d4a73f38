//! Draws a panel.

use muxhive_protocol::{Act, Mail, OPERATOR, Task, TaskStatus};

use super::{Content, Danger, Panel, Purpose, help, landing};
use crate::border::{Border, Size};
use crate::entries::{self, Entry};
use crate::page::{Page, Rendered};
use crate::row::{Body, Row, paragraph};
use crate::text::{join_parts, mail_state, task_state};
use crate::theme::{DIM, PLAIN};

const NO_MAIL: &str = "None yet. On the floor, w writes to an agent.";
const NO_TASKS: &str = "None yet. `muxhive task add TITLE` adds one.";

/// Where a panel is drawn.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Position {
    /// The panel is under the floor, in the rows that it needs.
    Below,
    /// The panel takes the selected agent's place, and the list's too unless they are side by side.
    Beside,
    /// The panel covers the floor.
    Over,
}

impl Panel {
    pub fn position(&self) -> Position {
        match self.content {
            _ if self.mail.is_some() || self.awaited_mail.is_some() => Position::Beside,
            Content::TextBox(..)
            | Content::Confirm(_)
            | Content::Allow(_)
            | Content::Merge(_)
            | Content::Spawn(_)
            | Content::Receiver(_) => Position::Below,
            Content::Answering(_) | Content::Undo(_) => Position::Beside,
            _ => Position::Over,
        }
    }

    /// Draws a panel that goes under the floor, in as few of these rows as it needs.
    pub fn draw_below(&mut self, most: Size) -> Vec<Row> {
        let inner = most.inner();
        let needed = match &self.content {
            Content::Receiver(picker) => picker.rows(),
            Content::Spawn(form) => form.draw(inner).rows.len().max(form.rows()),
            _ => self.draw_contents(inner).rows.len(),
        };
        self.draw(Size { rows: most.rows.min(needed.max(1) + 2), ..most })
    }

    /// Draws the panel in exactly this size.
    pub fn draw(&mut self, size: Size) -> Vec<Row> {
        // A mail is drawn above the text box for its reply.
        let reply = match &self.content {
            Content::TextBox(purpose, editor) if self.position() != Position::Below => {
                let most = Size { rows: (size.rows / 3).max(3).min(size.rows), ..size };
                let rows = editor.draw(most.inner().cols, most.inner().rows);
                let size = Size { rows: most.rows.min(rows.len() + 2), ..size };
                Border::titled(&purpose.title(&self.target), size).around(rows.into())
            }
            _ => Vec::new(),
        };
        let size = Size { rows: size.rows - reply.len(), ..size };
        let border = Border { focused: reply.is_empty(), ..Border::titled(&self.title(), size) };
        let mut rows = border.around(self.draw_contents(size.inner()));
        rows.extend(reply);
        rows
    }

    fn title(&self) -> String {
        match (&self.content, &self.mail) {
            (_, Some((mail, _))) => mail_caption(mail),
            _ if self.awaited_mail.is_some() => "Mail".into(),
            (Content::MailList(_) | Content::Notice(_), _) => "Mail".into(),
            (Content::TextBox(purpose, _), _) => purpose.title(&self.target),
            (Content::Answering(answering), _) => answering.title(),
            (Content::Spawn(_), _) => "Start an agent".into(),
            (Content::Receiver(_), _) => format!("Hand {}'s last answer to", self.target),
            (Content::Confirm(Danger::Halt), _) => format!("Halt {}?", names(&self.target)),
            (Content::Confirm(Danger::HaltNow), _) => format!("Halt {} now?", names(&self.target)),
            (Content::Confirm(Danger::Stop), _) => format!("Stop {}?", self.target),
            (Content::Confirm(Danger::CancelTask(id)), _) => format!("Cancel task {id}, {}?", self.target),
            (Content::Allow(_), _) => format!("Allow {}'s command once?", self.target),
            (Content::Undo(_), _) => format!("Undo in {}'s worktree?", self.target),
            (Content::Merge(_), _) => format!("Merge {}'s branch?", self.target),
            (Content::Help, _) => "Keys".into(),
            (Content::TaskList(_), _) => "Tasks".into(),
            (Content::Task(task), _) => format!("Task {} from {}", task.id, task.creator),
        }
    }

    fn draw_contents(&mut self, size: Size) -> Body {
        let mut task_body;
        let mut page = Page::new(size.cols);
        let scroll = &mut self.scroll;
        match (&mut self.content, &mut self.mail) {
            (_, Some((_, body))) => page.text(body),
            _ if self.awaited_mail.is_some() => page.note("Reading…", DIM),
            (Content::TextBox(_, editor), _) => return editor.draw(size.cols, size.rows).into(),
            (Content::Answering(answering), _) => return answering.draw(scroll, size),
            (Content::Spawn(form), _) => return form.draw(size),
            (Content::Receiver(picker), _) => return picker.draw(size),
            (Content::Confirm(danger), _) => return paragraph(danger.consequence(), PLAIN, size.cols).into(),
            (Content::Allow(refused), _) => {
                return paragraph(&crate::trampling::question(refused), PLAIN, size.cols).into();
            }
            (Content::MailList(Some(all)), _) => {
                return entries::draw(all, mail_entry, NO_MAIL, scroll, size);
            }
            (Content::TaskList(Some(all)), _) => {
                return entries::draw(all, task_entry, NO_TASKS, scroll, size);
            }
            (Content::Task(task), _) => {
                task_body = Rendered::verbatim(&task_text(task));
                page.text(&mut task_body);
            }
            (Content::Undo(Some(plan)), _) => landing::write_undo(plan, &mut page),
            (Content::Merge(form), _) => return form.draw(size.cols).into(),
            (Content::Help, _) => page.rows(help::rows(size.cols)),
            (
                Content::MailList(None) | Content::TaskList(None) | Content::Undo(None) | Content::Notice(_),
                _,
            ) => page.note("Reading…", DIM),
        }
        page.window(scroll, size)
    }
}

/// Names the agents of a target, after their number if there are several, since the names may be cut.
fn names(target: &str) -> String {
    match target.split(',').count() {
        1 => target.to_owned(),
        count => format!("{count} agents: {}", target.replace(',', ", ")),
    }
}

impl Danger {
    fn consequence(self) -> &'static str {
        match self {
            Self::Halt => "The turn ends, and the queue waits until you resume.",
            Self::HaltNow => {
                "A running tool is interrupted, the turn ends, and the queue waits until you resume."
            }
            Self::Stop => "Its process ends. `muxhive restore` starts it again with its conversation.",
            Self::CancelTask(_) => "A cancelled task cannot be taken up again.",
        }
    }
}

impl Purpose {
    fn title(&self, target: &str) -> String {
        match self {
            Self::Message | Self::MessageToMany => format!("Message to {}", names(target)),
            Self::Steer => format!("Steer {target}"),
            Self::Mail => format!("Mail to {target}"),
            Self::Reply(id) => format!("Reply to {target}, on mail {id}"),
            Self::Handoff(from) => format!("Hand {from}'s last answer to {target}, with a text if you like"),
            Self::Comment(subject) => format!("Comment on {}", subject.place),
            Self::Review => format!("Comments for {target}"),
            Self::Rename => format!("Rename {target}"),
            Self::Filter => "Filter".to_owned(),
        }
    }
}

/// Returns a mail's id, sender, recipient, kind and state on one line.
fn mail_caption(mail: &Mail) -> String {
    let act = if mail.asks && mail.act == Act::Query { String::new() } else { format!(" · {}", mail.act) };
    format!("{} {} → {}{act} · {}", mail.id, mail.from, mail.to, mail_state(mail))
}

fn mail_entry(mail: &Mail) -> Entry<'_> {
    (&mail.body, mail_caption(mail), mail.asks || mail.bounced.is_some() || !mail.read && mail.to == OPERATOR)
}

fn task_entry(task: &Task) -> Entry<'_> {
    let parts = [Some(format!("{} {}", task.id, task_state(task))), task.assignee.clone(), task.note.clone()];
    (&task.title, join_parts(parts), task.status == TaskStatus::Blocked)
}

/// Returns a task's title, detail and note as paragraphs.
fn task_text(task: &Task) -> String {
    let note = task.note.as_ref().zip(task.note_by.as_ref());
    let note = note.map(|(note, by)| format!("A note from {by}: {note}"));
    Vec::from_iter([Some(task.title.clone()), task.detail.clone(), note].into_iter().flatten()).join("\n\n")
}
