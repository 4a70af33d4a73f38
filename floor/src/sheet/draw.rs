//! Drawing a sheet.

use muxhive_protocol::{Approval, Message, MessageState};
use ratatui::style::Style;

use super::hive::about_mail;
use super::{Kind, Purpose, Quote, Sheet};
use crate::keys::HELP;
use crate::look::{PLAIN, QUIET, STRONG, WARNING};
use crate::row::{Hit, Row, paragraph};
use crate::text::{self, fold};

impl Sheet {
    /// Whether the floor stays in sight above it.
    pub fn is_low(&self) -> bool {
        matches!(self.kind, Kind::Write(..) | Kind::Halt) && matches!(self.quote, Quote::None)
    }

    /// At most `rows` lines, and how many lines or entries are out of sight above and below.
    pub fn draw(&mut self, cols: usize, rows: usize) -> (Vec<Row>, [usize; 2]) {
        let mut reply = Vec::new();
        if let (Quote::Reading(_) | Quote::Read(_), Kind::Write(purpose, editor)) = (&self.quote, &self.kind)
        {
            reply.push(heading(&purpose.title(&self.target), cols));
            reply.extend(editor.draw(cols, (rows / 3).max(1)));
        }
        let (mut lines, hidden) = self.draw_contents(cols, rows.saturating_sub(reply.len()));
        lines.extend(reply);
        lines.truncate(rows);
        (lines, hidden)
    }

    /// Draws all of the sheet but a reply under its mail.
    fn draw_contents(&mut self, cols: usize, rows: usize) -> (Vec<Row>, [usize; 2]) {
        let (target, room) = (&self.target, rows.saturating_sub(1));
        let note = |text: &str| paragraph(text, QUIET, cols);
        let (title, lines) = match &self.kind {
            Kind::Write(purpose, editor) => match &self.quote {
                Quote::None => (purpose.title(target), editor.draw(cols, room)),
                Quote::Reading(_) => ("Mail".to_owned(), note("Reading…")),
                Quote::Read(mail) => (about_mail(mail), folded(&mail.body, PLAIN, cols)),
            },
            Kind::Halt => {
                (format!("Halt {target}?"), note("Its turn ends, and its queue waits until you resume it."))
            }
            Kind::Hive(page) => page.draw(self.at, cols),
            Kind::Help => ("Keys".to_owned(), help(cols)),
            Kind::Queue(Some(messages)) if messages.is_empty() => {
                (format!("{target}'s queue"), note("Nothing waits."))
            }
            Kind::Queue(Some(messages)) => (format!("{target}'s queue"), queue(messages, self.at, cols)),
            Kind::Preview(Some(screen)) => (format!("{target}'s pane"), preview(screen, cols, room)),
            Kind::Approval(Some(approval)) => (
                format!("{target} asks to use {}", approval.tool.as_deref().unwrap_or("a tool")),
                request(approval, cols),
            ),
            Kind::Queue(None) | Kind::Preview(None) | Kind::Approval(None) => {
                (target.clone(), note("Reading…"))
            }
        };
        let entries = match &self.kind {
            Kind::Queue(messages) => Some(messages.as_ref().map_or(0, Vec::len)),
            Kind::Hive(page) => page.entries(),
            _ => None,
        };
        let first = match entries {
            Some(entries) => {
                self.count = entries;
                (2 * (self.at + 1)).saturating_sub(room)
            }
            None => {
                self.count = lines.len().saturating_sub(room) + 1;
                self.at.min(self.count - 1)
            }
        };
        let hidden = [first, lines.len().saturating_sub(first + room)];
        let lines = std::iter::once(heading(&title, cols)).chain(lines.into_iter().skip(first));
        (lines.take(rows).collect(), hidden)
    }
}

fn heading(title: &str, cols: usize) -> Row {
    let row = Row::new(cols).put("─ ", QUIET).put(title, STRONG).gap(1);
    let rule = "─".repeat(row.room());
    row.put(&rule, QUIET)
}

/// Draws a text in full, with its own line breaks and spaces.
pub(super) fn folded(text: &str, style: Style, cols: usize) -> Vec<Row> {
    fold(text, cols.saturating_sub(2)).iter().map(|line| Row::new(cols).gap(1).put(line, style)).collect()
}

impl Purpose {
    fn title(self, target: &str) -> String {
        match self {
            Self::Message => format!("Message to {target}"),
            Self::Steer => format!("Steer {target}"),
            Self::Mail => format!("Mail to {target}"),
            Self::Reply(id) => format!("Reply to {target}, on mail {id}"),
            Self::Rename => format!("Rename {target}"),
            Self::Filter => "Filter".to_owned(),
        }
    }
}

fn help(cols: usize) -> Vec<Row> {
    let line = |(key, does): crate::keys::Hint| {
        Row::new(cols).gap(1).field(&key.name(), 6, STRONG).put(does, PLAIN).hit(Hit::Key(key))
    };
    HELP.map(line).into()
}

/// Two lines to a message.
fn queue(messages: &[Message], selected: usize, cols: usize) -> Vec<Row> {
    let entry = |(index, message): (usize, &Message)| {
        let row = || {
            Row::new(cols).field(if index == selected { "▌" } else { "" }, 1, STRONG).hit(Hit::Entry(index))
        };
        let style = if message.state == MessageState::Unconfirmed { WARNING } else { QUIET };
        let about = format!("{} from {} · {}", message.id, message.from, text::message(message));
        [row().put(&message.text, PLAIN), row().gap(2).put(&about, style)]
    };
    messages.iter().enumerate().flat_map(entry).collect()
}

/// The end of the screen, which is where an agent is.
fn preview(screen: &str, cols: usize, rows: usize) -> Vec<Row> {
    let lines: Vec<&str> = screen.trim_end().lines().collect();
    lines[lines.len().saturating_sub(rows)..].iter().map(|line| Row::new(cols).put(line, PLAIN)).collect()
}

fn request(approval: &Approval, cols: usize) -> Vec<Row> {
    let lines = |text: &str, style| folded(text, style, cols);
    let detail = approval.detail.iter().flat_map(|detail| lines(&format!("\n{detail}"), PLAIN));
    lines(&approval.summary, STRONG).into_iter().chain(detail).collect()
}
