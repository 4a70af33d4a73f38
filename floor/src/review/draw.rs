//! Draws the lines of a diff that are around the cursor.

use std::collections::BTreeSet;

use super::Review;
use super::entries::Kind;
use crate::border::Size;
use crate::page::{SCROLL_LINES, Scroll};
use crate::row::{Body, Row};
use crate::target::ClickTarget;
use crate::text::{counted, hard_wrap, reveal};
use crate::theme::{ACCENT, ADDED, BOLD, DIM, HUNK, PLAIN, REMOVED, WARNING};
use crate::worktree::put_file;

const NUMBER_WIDTH: usize = 4;
/// The most rows that one line wraps over, so that a minified file does not fill the screen.
const MAX_ROWS_OF_LINE: usize = 8;
const LEFT_OUT: &str = "Too long to show here; `muxhive diff` has it.";

impl Review {
    /// Draws the title and the lines around the cursor. A line that `comments` names gets a mark.
    pub fn draw(&mut self, is_of_turn: bool, comments: &str, cursor: &mut Scroll, size: Size) -> Body {
        let mut rows = vec![self.title(is_of_turn, size.cols)];
        let Some(last) = self.entries.len().checked_sub(1) else { return rows.into() };
        rows.truncate(size.rows.saturating_sub(1));
        let height = size.rows - rows.len();
        let page = height.saturating_sub(1);
        *cursor = Scroll { at: cursor.at.min(last), max: last, page, step: SCROLL_LINES };
        let commented = BTreeSet::from_iter(comments.lines());
        let draw = |index: usize| self.entry_rows(index, index == cursor.at, &commented, size.cols);
        // The first entry from which everything up to `end` fits.
        let first_that_shows = |end: usize| {
            let mut used = 0;
            let fitting = (0..=end).rev().take_while(|index| {
                used += draw(*index).len();
                used <= height
            });
            fitting.min().unwrap_or(end)
        };
        let top = self.top.min(first_that_shows(last)).clamp(first_that_shows(cursor.at), cursor.at);
        let mut next = top;
        while next <= last && rows.len() < size.rows {
            rows.extend(draw(next));
            next += 1;
        }
        rows.truncate(size.rows);
        self.top = top;
        Body { rows, hidden: [top, last + 1 - next] }
    }

    fn title(&self, is_of_turn: bool, cols: usize) -> Row {
        let what = match &self.diff.base {
            _ if is_of_turn => "in the last turn".to_owned(),
            Some(base) => format!("since it left {base}"),
            None => "since the last commit".to_owned(),
        };
        let files = match self.diff.files.len() {
            0 => "Nothing".to_owned(),
            count => counted(count, "file"),
        };
        let row = Row::new(cols).gap(1).put(&format!("{files} changed {what}"), BOLD);
        if self.diff.cut { row.put(" · not all is shown", WARNING) } else { row }
    }

    fn entry_rows(&self, index: usize, selected: bool, commented: &BTreeSet<&str>, cols: usize) -> Vec<Row> {
        let entry = &self.entries[index];
        let start = || Row::selectable(cols, selected, ClickTarget::Entry(index));
        let marked = || {
            let has_comment = !commented.is_empty() && commented.contains(&*self.place(entry));
            start().field(if has_comment { "✎" } else { "" }, 1, ACCENT)
        };
        let text = self.text(entry);
        let style = match entry.kind {
            Kind::Listed => return vec![put_file(marked(), self.file(entry), PLAIN)],
            Kind::Heading => return vec![Row::default(), put_file(marked(), self.file(entry), BOLD)],
            Kind::LeftOut => return vec![start().gap(1).put(LEFT_OUT, WARNING)],
            Kind::Remark => return vec![start().gap(1).put(text, DIM)],
            Kind::HunkHeader => return vec![start().gap(1).put(text, HUNK)],
            Kind::Unchanged(_) => PLAIN,
            Kind::Added(_) => ADDED,
            Kind::Removed(_) => REMOVED,
        };
        let (sign, number) = entry.kind.sign_and_number().unwrap_or_default();
        let first = marked().put(&format!("{number:>NUMBER_WIDTH$} "), DIM).put(sign, style);
        let continued = start().gap(first.used.saturating_sub(2)).put("↳", DIM);
        // No character is longer than four bytes.
        let kept = &text[..text.floor_char_boundary(4 * MAX_ROWS_OF_LINE * cols)];
        let mut parts = hard_wrap(&reveal(kept).replace('\t', "    "), first.remaining.max(2));
        let is_cut = kept.len() < text.len() || parts.len() > MAX_ROWS_OF_LINE;
        parts.truncate(MAX_ROWS_OF_LINE);
        let margins = [first].into_iter().chain(std::iter::repeat(continued.clone()));
        let rows = margins.zip(&parts).map(|(margin, part)| margin.put(part, style));
        rows.chain(is_cut.then(|| continued.put(LEFT_OUT, WARNING))).collect()
    }
}
