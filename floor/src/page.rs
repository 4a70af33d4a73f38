//! Text that scrolls. It is laid out once for each width, and only its visible lines are copied to the screen.

use ratatui::style::Style;
use ratatui::text::Line;

use crate::border::Size;
use crate::keys::Command;
use crate::row::{Body, Row, paragraph};
use crate::text::{clip, hard_wrap};
use crate::theme::WARNING;

/// The most bytes of one text that are laid out.
const MAX_BYTES: usize = 64 * 1024;

/// How many lines a turn of the wheel, or a key for scrolling, moves a page by.
pub(crate) const SCROLL_LINES: usize = 3;

/// A function that lays out a text in printable lines of at most so many columns.
type Render = fn(&str, usize) -> Vec<Line<'static>>;

/// A text with its lines, which are kept until the width changes.
#[derive(Clone)]
pub(crate) struct Rendered {
    text: String,
    /// Whether the text was longer than [`MAX_BYTES`].
    cut: bool,
    render: Render,
    cols: Option<usize>,
    lines: Vec<Line<'static>>,
}

impl Rendered {
    pub fn new(text: &str, render: Render) -> Self {
        let kept = &text[..text.floor_char_boundary(MAX_BYTES)];
        Self { text: kept.to_owned(), cut: kept.len() < text.len(), render, cols: None, lines: Vec::new() }
    }

    /// Keeps a text's own line breaks and spaces.
    pub fn verbatim(text: &str) -> Self {
        Self::new(text, |text, cols| hard_wrap(text, cols).into_iter().map(Line::raw).collect())
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// Whether the end of the text is left out.
    pub fn is_cut(&self) -> bool {
        self.cut
    }

    fn lines(&mut self, cols: usize) -> &[Line<'static>] {
        if self.cols != Some(cols) {
            self.lines = (self.render)(&self.text, cols);
            self.cols = Some(cols);
        }
        &self.lines
    }
}

/// The position of a cursor or of the first visible line, with the limits that the last drawing found.
#[derive(Clone, Copy, Default)]
pub(crate) struct Scroll {
    pub at: usize,
    pub max: usize,
    /// How far a page key moves.
    pub page: usize,
    /// How far the wheel and the keys for scrolling move.
    pub step: usize,
}

impl Scroll {
    /// Moves as a command says. Returns false if the command is no movement.
    pub fn apply(&mut self, command: Command) -> bool {
        let to = match command {
            Command::Up => self.at.saturating_sub(1),
            Command::Down => self.at + 1,
            Command::ScrollUp => self.at.saturating_sub(self.step.max(1)),
            Command::ScrollDown => self.at + self.step.max(1),
            Command::PageUp => self.at.saturating_sub(self.page.max(1)),
            Command::PageDown => self.at + self.page.max(1),
            Command::First => 0,
            Command::Last => self.max,
            _ => return false,
        };
        self.at = to.min(self.max);
        true
    }
}

/// A run of a page's lines.
enum Part<'a> {
    Rows(Vec<Row>),
    /// The lines of a [`Rendered`] text, each after the same margin.
    Lines(Row, &'a [Line<'static>]),
}

impl Part<'_> {
    fn len(&self) -> usize {
        match self {
            Self::Rows(rows) => rows.len(),
            Self::Lines(_, lines) => lines.len(),
        }
    }
}

/// Everything that one scrolling part of the screen holds, from top to bottom.
pub(crate) struct Page<'a> {
    pub cols: usize,
    parts: Vec<Part<'a>>,
}

impl<'a> Page<'a> {
    pub fn new(cols: usize) -> Self {
        Self { cols, parts: Vec::new() }
    }

    pub fn rows(&mut self, rows: impl IntoIterator<Item = Row>) {
        self.parts.push(Part::Rows(rows.into_iter().collect()));
    }

    /// Adds an empty line, unless the page has nothing yet.
    pub fn blank(&mut self) {
        if self.parts.iter().any(|part| part.len() > 0) {
            self.rows([Row::default()]);
        }
    }

    /// Adds a few sentences, wrapped between words.
    pub fn note(&mut self, text: &str, style: Style) {
        self.rows(paragraph(&clip(text, 2000), style, self.cols));
    }

    pub fn text(&mut self, text: &'a mut Rendered) {
        self.quoted("", Style::new(), text);
    }

    /// Adds a text with a margin before each of its lines.
    pub fn quoted(&mut self, margin: &str, style: Style, text: &'a mut Rendered) {
        let margin = Row::new(self.cols).gap(1).put(margin, style);
        let cut = text.cut;
        let lines = text.lines(margin.remaining.saturating_sub(1));
        self.parts.push(Part::Lines(margin, lines));
        if cut {
            self.note("The rest is too long to show here.", WARNING);
        }
    }

    /// Returns the lines that are visible at a scroll position, which it first brings into range.
    pub fn window(self, scroll: &mut Scroll, Size { rows: height, .. }: Size) -> Body {
        let total: usize = self.parts.iter().map(Part::len).sum();
        let max = total.saturating_sub(height);
        let step = SCROLL_LINES.min(height);
        *scroll = Scroll { at: scroll.at.min(max), max, page: height.saturating_sub(1), step };
        let mut to_skip = scroll.at;
        let mut rows = Vec::new();
        for part in self.parts {
            let skipped = to_skip.min(part.len());
            to_skip -= skipped;
            let room = height - rows.len();
            match part {
                Part::Rows(all) => rows.extend(all.into_iter().skip(skipped).take(room)),
                Part::Lines(margin, all) => {
                    rows.extend(all[skipped..].iter().take(room).map(|line| margin.clone().put_line(line)));
                }
            }
        }
        Body { rows, hidden: [scroll.at, max - scroll.at] }
    }
}
