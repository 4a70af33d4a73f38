//! Draws a unified diff, and code, so that none of it is out of sight.

use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::styled::Styled;
use crate::text::{Breaks, reveal};
use crate::theme::{ADDED, BOLD, DIM, HUNK, PLAIN, REMOVED};

/// The mark before the rest of a wrapped line, which keeps that rest from passing for a line of its own.
pub(super) const CONTINUED: &str = "↳";

/// Draws a unified diff in colour. Long lines wrap, and characters that would be invisible are spelt out.
pub fn diff(text: &str, cols: usize) -> Vec<Line<'static>> {
    let mut drawn = Vec::new();
    if cols == 0 {
        return drawn;
    }
    let mut hunk = Hunk::default();
    let mut lines = text.split_terminator('\n').peekable();
    let mut names_new_file = false;
    while let Some(line) = lines.next() {
        // Inside a hunk, `--- a` is the removal of the line `-- a`.
        let names_old_file = hunk.is_over()
            && line.starts_with("--- ")
            && lines.peek().is_some_and(|next| next.starts_with("+++ "));
        let style = if names_old_file || names_new_file { BOLD } else { hunk.read(line) };
        names_new_file = names_old_file;
        draw_line(&mut drawn, &reveal(line), style, cols);
    }
    drawn
}

/// How many lines of the old and of the new file are still to come in a hunk.
#[derive(Default)]
struct Hunk {
    old: usize,
    new: usize,
}

impl Hunk {
    /// Reads the lengths in a header such as `@@ -1,3 +1,4 @@`. A length that is left out is 1.
    fn of_header(header: &str) -> Option<Self> {
        let length = |range: &str| range.split_once(',').map_or(Some(1), |(_, length)| length.parse().ok());
        let mut words = header.split(' ').skip(1);
        let old = length(words.next()?.strip_prefix('-')?)?;
        Some(Self { old, new: length(words.next()?.strip_prefix('+')?)? })
    }

    fn is_over(&self) -> bool {
        self.old == 0 && self.new == 0
    }

    /// Counts a line of the diff, and returns its style.
    fn read(&mut self, line: &str) -> Style {
        let (style, old, new) = match line.bytes().next() {
            Some(b'+') => (ADDED, 0, 1),
            Some(b'-') => (REMOVED, 1, 0),
            Some(b' ') | None => (PLAIN, 1, 1),
            Some(b'\\') => (DIM, 0, 0),
            _ if line.starts_with("@@") => {
                *self = Self::of_header(line).unwrap_or_default();
                (HUNK, 0, 0)
            }
            _ => (BOLD, 0, 0),
        };
        self.old = self.old.saturating_sub(old);
        self.new = self.new.saturating_sub(new);
        style
    }
}

fn draw_line(drawn: &mut Vec<Line<'static>>, line: &str, style: Style, cols: usize) {
    // A mark would leave no room for a wide character.
    if cols < 3 {
        return drawn
            .extend(Styled::new(line, style).wrap(cols, Breaks::Anywhere).into_iter().map(Line::from));
    }
    let has_sign = line.as_bytes().first().is_some_and(|byte| matches!(byte, b' '..=b'~'));
    let (sign, rest) = if has_sign { line.split_at(1) } else { ("", line) };
    for (index, mut row) in Styled::new(rest, style).wrap(cols - 1, Breaks::Anywhere).into_iter().enumerate()
    {
        row.insert(
            0,
            if index == 0 { Span::styled(sign.to_owned(), style) } else { Span::styled(CONTINUED, DIM) },
        );
        drawn.push(row.into());
    }
}
