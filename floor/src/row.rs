//! One line of the screen, and what a click on it means.

use std::ops::Range;

use muxhive_protocol::AgentId;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use crate::keys::Input;
use crate::text::{clip, width, wrap};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Hit {
    Agent(AgentId),
    Key(Input),
    /// An entry of a sheet.
    Entry(usize),
}

/// All text enters through it, so none can act or overflow.
#[derive(Clone, Default)]
pub(crate) struct Row {
    spans: Vec<Span<'static>>,
    used: usize,
    room: usize,
    hits: Vec<(Range<usize>, Hit)>,
}

impl Row {
    pub fn new(room: usize) -> Self {
        Self { room, ..Self::default() }
    }

    pub fn room(&self) -> usize {
        self.room
    }

    pub fn used(&self) -> usize {
        self.used
    }

    pub fn put(self, text: &str, style: Style) -> Self {
        let text = clip(text, self.room);
        self.push(text, style)
    }

    pub fn gap(self, columns: usize) -> Self {
        let text = " ".repeat(columns.min(self.room));
        self.push(text, Style::new())
    }

    /// Takes exactly `columns`, cutting or padding the text.
    pub fn field(self, text: &str, columns: usize, style: Style) -> Self {
        let text = clip(text, columns.min(self.room));
        let padding = columns - width(&text);
        self.push(text, style).gap(padding)
    }

    /// A click on what has been drawn from this column on means `hit`.
    pub fn hit_since(mut self, start: usize, hit: Hit) -> Self {
        self.hits.push((start..self.used, hit));
        self
    }

    /// A click anywhere on the line means `hit`.
    pub fn hit(mut self, hit: Hit) -> Self {
        self.hits.push((0..usize::MAX, hit));
        self
    }

    fn push(mut self, text: String, style: Style) -> Self {
        if !text.is_empty() {
            let columns = width(&text);
            (self.used, self.room) = (self.used + columns, self.room - columns);
            self.spans.push(Span::styled(text, style));
        }
        self
    }

    pub fn line(self) -> Line<'static> {
        Line::from(self.spans)
    }

    pub fn finish(self) -> (Line<'static>, Vec<(Range<usize>, Hit)>) {
        (Line::from(self.spans), self.hits)
    }
}

pub(crate) fn paragraph(text: &str, style: Style, cols: usize) -> Vec<Row> {
    wrap(text, cols.saturating_sub(1)).iter().map(|line| Row::new(cols).gap(1).put(line, style)).collect()
}
