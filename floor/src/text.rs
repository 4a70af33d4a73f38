//! Other people's text, made safe to draw and cut to fit.

use muxhive_protocol::{Agent, Mail, Membership, Message, Millis, Task, Totals};
use ratatui::buffer::CellWidth;

/// The text on one line, with nothing in it that a terminal would act on.
pub fn printable(text: &str) -> String {
    text.chars().map(inert).collect()
}

fn inert(c: char) -> char {
    const CONTROL_PICTURES: u32 = 0x2400;
    match c {
        '\n' | '\r' | '\t' | '\u{2028}' | '\u{2029}' => ' ',
        '\0'..='\x1f' => char::from_u32(CONTROL_PICTURES + u32::from(c)).unwrap_or('\u{fffd}'),
        // The rest of the controls, and the marks that reorder the text around them.
        '\x7f'..='\u{9f}'
        | '\u{61c}'
        | '\u{200e}'
        | '\u{200f}'
        | '\u{202a}'..='\u{202e}'
        | '\u{2066}'..='\u{2069}' => '\u{fffd}',
        other => other,
    }
}

/// A span of time in its largest unit: `4s`, `12m`, `3h`, `2d`.
pub fn span(ms: Millis) -> String {
    match ms / 1000 {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m", seconds / 60),
        seconds @ ..86_400 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

/// `$1.50`, or `~$1.50` for an estimate.
pub fn dollars(totals: &Totals) -> Option<String> {
    Some(format!("{}${:.2}", if totals.cost_estimated { "~" } else { "" }, totals.cost?))
}

/// Returns `40%`, or `~40%` where the person's profile gives the context's size, or `190k tokens` where nothing does.
pub fn context(agent: &Agent) -> Option<String> {
    Some(match (agent.context, agent.context_tokens) {
        (Some(percent), _) => format!("{}{percent}%", if agent.context_estimated { "~" } else { "" }),
        (None, Some(tokens @ ..1000)) => format!("{tokens} tokens"),
        (None, tokens) => format!("{}k tokens", tokens? / 1000),
    })
}

/// The most columns that a terminal may give to printable text.
///
/// Terminals disagree on joined emoji, so each part counts in full.
pub fn width(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.chars().map(columns).sum() }
}

pub(crate) fn columns(c: char) -> usize {
    match c {
        // The emoji selector widens the character before it.
        ..='\x7f' | '\u{fe0f}' => 1,
        _ => c.encode_utf8(&mut [0; 4]).cell_width().into(),
    }
}

/// Printable text of at most `room` columns, which ends in an ellipsis if it was cut.
pub(crate) fn clip(text: &str, room: usize) -> String {
    // The plugin is interpreted, and most text needs no work.
    if text.len() <= room && text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        return text.to_owned();
    }
    let mut clipped = String::new();
    let (mut used, mut before_ellipsis) = (0, 0);
    for c in text.chars().map(inert) {
        used += columns(c);
        if used > room {
            clipped.truncate(before_ellipsis);
            clipped.extend((room > 0).then_some('…'));
            break;
        }
        clipped.push(c);
        if used < room {
            before_ellipsis = clipped.len();
        }
    }
    clipped
}

/// Printable text broken between words into lines of at most `room` columns.
pub(crate) fn wrap(text: &str, room: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in printable(text).split_whitespace() {
        match lines.last_mut() {
            Some(line) if width(line) + 1 + width(word) <= room => line.extend([" ", word]),
            _ => lines.push(clip(word, room)),
        }
    }
    lines
}

/// Printable text cut into lines of at most `room` columns, with every space and character kept.
pub(crate) fn fold(text: &str, room: usize) -> Vec<String> {
    let mut lines = Vec::new();
    for line in text.split('\n') {
        let (mut piece, mut used) = (String::new(), 0);
        for c in line.chars().map(inert) {
            if used + columns(c) > room && used > 0 {
                lines.push(std::mem::take(&mut piece));
                used = 0;
            }
            piece.push(c);
            used += columns(c);
        }
        lines.push(piece);
    }
    lines
}

pub fn mail_state(mail: &Mail) -> String {
    match (&mail.bounced, mail.read) {
        _ if mail.asks => "waits for an answer".to_owned(),
        (Some(why), _) => format!("bounced: {why}"),
        (None, true) => "read".to_owned(),
        (None, false) => "unread".to_owned(),
    }
}

pub fn task_state(task: &Task) -> String {
    let waits: Vec<String> = task.waits_for.iter().map(i64::to_string).collect();
    if waits.is_empty() {
        task.status.to_string()
    } else {
        format!("{} (after {})", task.status, waits.join(", "))
    }
}

/// A member's role, mail and task, if it has any.
pub fn membership(Membership { role, mail, task, .. }: &Membership) -> Option<String> {
    let task = task.as_ref().map(|task| format!("task {}: {}", task.id, clip(&task.text, 60)));
    let parts = [role.clone(), (*mail > 0).then(|| format!("unread mail: {mail}")), task];
    parts.into_iter().flatten().reduce(|all, part| format!("{all} · {part}"))
}

/// How far a message has come, and why no further.
pub fn message(message: &Message) -> String {
    let why = message.hold.map(|hold| hold.reason().to_owned()).or_else(|| message.note.clone());
    why.map_or(message.state.to_string(), |why| format!("{}: {why}", message.state))
}
