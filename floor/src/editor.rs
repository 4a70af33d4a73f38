//! Text that the person is writing.

use muxhive_protocol::MAX_MESSAGE;

use crate::keys::Input;
use crate::look::{MARKED, PLAIN};
use crate::row::Row;
use crate::text::{columns, fold};

#[derive(Clone, Debug, Default)]
pub(crate) struct Editor {
    before: String,
    after: String,
}

impl Editor {
    pub fn holding(text: &str) -> Self {
        Self { before: text.to_owned(), after: String::new() }
    }

    pub fn text(&self) -> String {
        [&*self.before, &self.after].concat()
    }

    pub fn input(&mut self, input: Input) -> Result<(), &'static str> {
        let line_start = self.before.rfind('\n').map_or(0, |at| at + 1);
        let line_end = self.after.find('\n').unwrap_or(self.after.len());
        let next = self.after.chars().next().map_or(0, char::len_utf8);
        match input {
            Input::Char(c) => return self.insert(&c.to_string()),
            Input::Paste(text) => return self.insert(&text.replace("\r\n", "\n").replace('\r', "\n")),
            Input::Newline | Input::Control('j') => return self.insert("\n"),
            Input::Backspace => drop(self.before.pop()),
            Input::Delete => drop(self.after.drain(..next)),
            Input::Control('u') => self.before.truncate(line_start),
            Input::Control('w') => {
                let kept = self.before.trim_end().trim_end_matches(|c: char| !c.is_whitespace());
                self.before.truncate(kept.len());
            }
            Input::Left => self.back_to(self.before.char_indices().next_back().map_or(0, |(at, _)| at)),
            Input::Right => self.before.extend(self.after.drain(..next)),
            Input::Home | Input::Control('a') => self.back_to(line_start),
            Input::End | Input::Control('e') => self.before.extend(self.after.drain(..line_end)),
            Input::Up => self.back_to(line_start.saturating_sub(1)),
            Input::Down => self.before.extend(self.after.drain(..self.after.len().min(line_end + 1))),
            _ => {}
        }
        Ok(())
    }

    fn insert(&mut self, text: &str) -> Result<(), &'static str> {
        if self.before.len() + self.after.len() + text.len() > MAX_MESSAGE {
            return Err("that would be over 256 KiB; put it in a file, and send the path");
        }
        self.before.push_str(text);
        Ok(())
    }

    fn back_to(&mut self, at: usize) {
        self.after.insert_str(0, &self.before.split_off(at));
    }

    /// At most `rows` lines, with the cursor among them.
    pub fn draw(&self, cols: usize, rows: usize) -> Vec<Row> {
        // Only so much of a long paste can be in sight, and each character is up to four bytes.
        let (room, reach) = (cols.saturating_sub(3), 4 * cols * rows);
        let mut above = fold(
            &self.before[self.before.floor_char_boundary(self.before.len().saturating_sub(reach))..],
            room,
        );
        let left = above.pop().unwrap_or_default();
        let after = &self.after[..self.after.floor_char_boundary(reach)];
        let under = after.chars().next().filter(|c| *c != '\n' && columns(*c) > 0);
        let row = || Row::new(cols).gap(1);
        let here = row().put(&left, PLAIN).put(&under.unwrap_or(' ').to_string(), MARKED);
        let rest = &after[under.map_or(0, char::len_utf8)..];
        // Padding stands in for the start of the cursor's line, so that the rest folds where it should.
        let padding = here.used().saturating_sub(1).min(room);
        let mut below = fold(&(" ".repeat(padding) + rest), room).into_iter();
        let here = here.put(below.next().unwrap_or_default().get(padding..).unwrap_or_default(), PLAIN);
        let skipped = above.len().saturating_sub(rows.saturating_sub(1 + below.len().min(rows / 2)));
        let line = |text: String| row().put(&text, PLAIN);
        above.into_iter().skip(skipped).map(line).chain([here]).chain(below.map(line)).take(rows).collect()
    }
}
