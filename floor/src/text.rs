//! Text for display: untrusted text made safe and cut to fit, and the labels that the CLI shares.

use muxhive_protocol::{Agent, Mail, Membership, Message, Millis, Task, Totals, split_host};
use ratatui::buffer::CellWidth;

/// Returns the text on one line, with every character that a terminal would act on replaced.
pub fn printable(text: &str) -> String {
    text.chars().map(printable_char).collect()
}

/// Returns the character, or a stand-in if a terminal would act on it.
pub(crate) fn printable_char(c: char) -> char {
    const CONTROL_PICTURES: u32 = 0x2400;
    match c {
        '\n' | '\r' | '\t' | '\u{2028}' | '\u{2029}' => ' ',
        '\0'..='\x1f' => char::from_u32(CONTROL_PICTURES + u32::from(c)).unwrap_or('\u{fffd}'),
        '\x7f'..='\u{9f}' => '\u{fffd}',
        // These marks change the direction of the text around them.
        '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => '\u{fffd}',
        other => other,
    }
}

/// Spells out each character that cannot be seen, or that reorders the text around it, as `\u{202e}` or `\r`.
///
/// Whatever a person is to approve goes through this. Line breaks and tabs are kept.
pub fn reveal(text: &str) -> String {
    let is_seen = |c| match c {
        '\n' | '\t' | ' '..='~' => true,
        // These fillers and selectors count as letters or marks, yet have no shape.
        '\u{34f}' | '\u{115f}' | '\u{1160}' | '\u{3164}' | '\u{ffa0}' => false,
        '\u{180b}'..='\u{180f}' | '\u{fe00}'..='\u{fe0e}' | '\u{e0100}'..='\u{e01ef}' => false,
        // After a string's first character, `escape_debug` leaves alone all that print, combining marks included.
        _ => String::from_iter(['a', c]).escape_debug().count() == 2,
    };
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if is_seen(c) { shown.push(c) } else { shown.extend(c.escape_default()) }
    }
    shown
}

/// Formats a duration in its largest unit: `4s`, `12m`, `3h` or `2d`.
pub fn short_duration(ms: Millis) -> String {
    match ms / 1000 {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m", seconds / 60),
        seconds @ ..86_400 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

/// Formats a cost as `$1.50`, or as `~$1.50` if it is an estimate. Returns `None` if it is unknown.
pub fn dollars(totals: &Totals) -> Option<String> {
    Some(format!("{}${:.2}", if totals.cost_estimated { "~" } else { "" }, totals.cost?))
}

/// Formats how full an agent's context is: `40%`, `~40%` if its size is estimated, or else `190k tokens`.
pub fn context(agent: &Agent) -> Option<String> {
    Some(match (agent.context, agent.context_tokens) {
        (Some(percent), _) => format!("{}{percent}%", if agent.context_estimated { "~" } else { "" }),
        (None, Some(tokens @ ..1000)) => format!("{tokens} tokens"),
        (None, tokens) => format!("{}k tokens", tokens? / 1000),
    })
}

/// Returns the most columns that a terminal may give to printable text.
///
/// Terminals disagree on joined emoji, so each part counts in full.
pub fn width(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.chars().map(char_width).sum() }
}

pub(crate) fn char_width(c: char) -> usize {
    match c {
        // The emoji selector widens the character before it.
        ..='\x7f' | '\u{fe0f}' => 1,
        _ => c.encode_utf8(&mut [0; 4]).cell_width().into(),
    }
}

/// Returns printable text of at most `max_width` columns, which ends in an ellipsis if it was cut.
pub(crate) fn clip(text: &str, max_width: usize) -> String {
    // Most text is short and plain. This shortcut matters in zellij's slow wasm interpreter.
    if text.len() <= max_width && text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        return text.to_owned();
    }
    let mut clipped = String::new();
    let mut used = 0;
    let mut ellipsis_at = 0;
    for c in text.chars().map(printable_char) {
        used += char_width(c);
        if used > max_width {
            clipped.truncate(ellipsis_at);
            clipped.extend((max_width > 0).then_some('…'));
            break;
        }
        clipped.push(c);
        if used < max_width {
            ellipsis_at = clipped.len();
        }
    }
    clipped
}

/// Returns printable text of at most `max_width` columns, which starts with an ellipsis if it was cut.
pub(crate) fn clip_start(text: &str, max_width: usize) -> String {
    clip(&String::from_iter(text.chars().rev()), max_width).chars().rev().collect()
}

/// Returns a count with its noun, such as `1 file` or `3 files`.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Breaks text between words into printable lines of at most `max_width` columns. A longer word is broken too.
pub(crate) fn wrap(text: &str, max_width: usize) -> Vec<String> {
    let words = Vec::from_iter(printable(text).split_whitespace()).join(" ");
    rows(&words, max_width, Breaks::BetweenWords).map(|row| clip(row.trim_end(), max_width)).collect()
}

/// Cuts text into printable lines of at most `max_width` columns, and keeps every space and line break.
pub(crate) fn hard_wrap(text: &str, max_width: usize) -> Vec<String> {
    let cut = |line: &str| match line.is_empty() {
        true => vec![String::new()],
        false => rows(line, max_width, Breaks::Anywhere).map(printable).collect(),
    };
    text.split('\n').flat_map(cut).collect()
}

/// Breaks a line into rows. An empty line has none.
fn rows(mut line: &str, cols: usize, breaks: Breaks) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let row;
        (row, line) = line.split_at(row_len(line, cols, breaks));
        (!row.is_empty()).then_some(row)
    })
}

const JOINER: char = '\u{200d}';

/// Where a line may be broken.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Breaks {
    /// After a space or before an ideograph, and inside a word only if the word fills the line.
    BetweenWords,
    /// At the last column.
    Anywhere,
}

/// Returns how many columns a character takes once it has been made printable.
pub(crate) fn shown_width(c: char) -> usize {
    if c.is_ascii() { 1 } else { char_width(printable_char(c)) }
}

/// Returns the length in bytes of the first row of `line`, which is at least one character.
///
/// With [`Breaks::BetweenWords`], the space that ends a row may lie one column past `cols`.
pub(crate) fn row_len(line: &str, cols: usize, breaks: Breaks) -> usize {
    // No character is wider than it is long.
    if line.len() <= cols {
        return line.len();
    }
    let by_words = breaks == Breaks::BetweenWords;
    let mut used = 0;
    let mut word_start = 0;
    let mut symbol_start = 0;
    let mut previous = '\0';
    for (at, c) in line.char_indices() {
        let columns = shown_width(c);
        let continues_emoji = previous == JOINER || matches!(c, '\u{fe0f}' | '\u{1f3fb}'..='\u{1f3ff}');
        if columns > 0 && !continues_emoji {
            symbol_start = at;
        }
        if by_words && (previous == ' ' || columns == 2 && c.is_alphabetic()) {
            word_start = at;
        }
        used += columns;
        if used > cols {
            if by_words && c == ' ' {
                return at + 1;
            }
            return [word_start, symbol_start, at].into_iter().find(|end| *end > 0).unwrap_or(c.len_utf8());
        }
        previous = c;
    }
    line.len()
}

/// Joins the parts that are present with ` · `.
pub(crate) fn join_parts(parts: impl IntoIterator<Item = Option<String>>) -> String {
    parts.into_iter().flatten().collect::<Vec<_>>().join(" · ")
}

/// Says whether a mail waits for an answer, has bounced, or has been read.
pub fn mail_state(mail: &Mail) -> String {
    match (&mail.bounced, mail.read) {
        _ if mail.asks => "waits for an answer".to_owned(),
        (Some(why), _) => format!("bounced: {why}"),
        (None, true) => "read".to_owned(),
        (None, false) => match split_host(&mail.to) {
            Some((_, host)) if mail.forwarded => format!("delivered to {host}"),
            Some((_, host)) => format!("waits for {host}"),
            None => "unread".to_owned(),
        },
    }
}

/// Returns a task's status, followed by the ids of the tasks that it waits for.
pub fn task_state(task: &Task) -> String {
    let waits: Vec<String> = task.waits_for.iter().map(i64::to_string).collect();
    let after = if waits.is_empty() { String::new() } else { format!(" (after {})", waits.join(", ")) };
    format!("{}{after}", task.status)
}

/// Returns a hive member's role, unread mail and task on one line, or `None` if it has none of them.
pub fn membership(Membership { role, mail, task, .. }: &Membership) -> Option<String> {
    let task = task.as_ref().map(|task| format!("task {}: {}", task.id, clip(&task.text, 60)));
    let parts = [role.clone(), (*mail > 0).then(|| format!("unread mail: {mail}")), task];
    parts.iter().any(Option::is_some).then(|| join_parts(parts))
}

/// Returns a message's state, followed by the reason for its hold or by its note.
pub(crate) fn message_state(message: &Message) -> String {
    let why = message.hold.map(|hold| hold.reason().to_owned()).or_else(|| message.note.clone());
    why.map_or(message.state.to_string(), |why| format!("{}: {why}", message.state))
}
