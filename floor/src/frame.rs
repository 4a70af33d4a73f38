//! How the screen is divided, and the lines around its panes: the summary, notices, feedback and key hints.

use muxhive_protocol::{Floor, Millis};
use ratatui::style::Style;

use crate::bar::put_summary;
use crate::border::{Size, scroll_position};
use crate::hosts::host_trouble;
use crate::keys::{Command, Hint};
use crate::row::{Row, paragraph};
use crate::target::ClickTarget;
use crate::text::{clip, short_duration};
use crate::theme::{ACCENT, BOLD, DIM, ERROR, PLAIN, REVERSED, WARNING};

/// The fewest rows that have room for the summary and the key hints beside the agents.
pub(crate) const MIN_FRAMED_ROWS: usize = 6;
/// The narrowest screen with the list and the selected agent side by side.
const MIN_COLS_SIDE_BY_SIDE: usize = 100;
/// The narrowest screen with more than the list.
const MIN_COLS_STACKED: usize = 46;
/// The fewest rows that the selected agent needs under the list, with the summary and the hints.
const MIN_ROWS_UNDER_LIST: usize = 11;

/// Where the list and the selected agent are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Split {
    /// The list is on the left, and takes this many columns.
    SideBySide(usize),
    /// The list is above, and takes this many rows.
    Stacked(usize),
    /// Only one of the two is drawn.
    #[default]
    Alternating,
}

impl Split {
    /// Divides a screen, for a list of so many lines.
    pub fn of(Size { cols, rows }: Size, lines: usize) -> Self {
        let list_rows = (lines + 2).min((rows * 9 / 20).max(7));
        if cols >= MIN_COLS_SIDE_BY_SIDE && rows >= MIN_FRAMED_ROWS + 2 {
            Self::SideBySide((cols * 12 / 25).min(96))
        } else if cols >= MIN_COLS_STACKED && rows >= list_rows + MIN_ROWS_UNDER_LIST {
            Self::Stacked(list_rows)
        } else {
            Self::Alternating
        }
    }
}

/// One line of the result of the last action, which is shown until the next key.
#[derive(Clone)]
pub(crate) enum Feedback {
    Success(String),
    Failure(String),
}

/// Draws the filter, the number of marks, and the number of agents in each state.
pub(crate) fn summary(floor: &Floor, filter: &str, marked: usize, cols: usize) -> Row {
    let mut row = Row::new(cols).gap(1);
    if !filter.is_empty() {
        row = row.put(&format!("/{filter}"), REVERSED);
        row = row.on_click_from(1, ClickTarget::Command(Command::Filter)).gap(2);
    }
    if marked > 0 {
        row = row.put("◆ ", ACCENT).put(&format!("{marked} marked"), BOLD).gap(2);
    }
    put_summary(row, floor)
}

/// Draws what is wrong with hosts, and then the latest notices, as many as a screen of this size can spare rows for.
pub(crate) fn notices(floor: &Floor, elapsed: Millis, Size { cols, rows }: Size) -> Vec<Row> {
    let room = if rows < 12 { 0 } else { (rows / 6).min(3) };
    let troubles = floor.hosts.iter().filter_map(host_trouble).take(room.saturating_sub(1));
    let troubles = troubles.map(|line| Row::new(cols).gap(1).put(&format!("@{line}"), WARNING));
    let notices = floor.notices.iter().map(|notice| {
        let age = format!("{:>4} ", short_duration(notice.age_ms.saturating_add(elapsed)));
        let agent = notice.agent.as_ref().map(|name| format!("{name}: ")).unwrap_or_default();
        Row::new(cols).put(&age, DIM).put(&(agent + &notice.text), PLAIN)
    });
    troubles.chain(notices).take(room).collect()
}

/// Draws the feedback and the warning that letters are being ignored, in at most a third of the screen.
pub(crate) fn feedback(
    feedback: &[Feedback],
    warning: Option<String>,
    Size { cols, rows }: Size,
) -> Vec<Row> {
    let room = rows / 3;
    let wrapped = |text: &str, style| paragraph(&clip(text, cols * rows), style, cols);
    let results = feedback.iter().take(room + 1).flat_map(|feedback| match feedback {
        Feedback::Success(text) => wrapped(text, PLAIN),
        Feedback::Failure(why) => wrapped(&format!("✗ {why}"), ERROR),
    });
    let mut lines: Vec<Row> = results.chain(warning.iter().flat_map(|text| wrapped(text, WARNING))).collect();
    if lines.len() > room && room > 2 {
        lines[room - 1] = Row::new(cols).put(" … and more, for which there is no room", DIM);
    }
    lines.truncate(room);
    lines
}

/// Draws how much is scrolled out of view, and the hints that fit. Each hint can be clicked.
///
/// The hints in `kept` come last, and are dropped last.
pub(crate) fn hint_row(hints: &[Hint], kept: &[Hint], hidden: [usize; 2], cols: usize) -> Row {
    let put = |row: Row, &(command, label): &Hint, reserved: usize| {
        let name = command.key_name();
        if name.len() + 1 + label.len() + reserved > row.remaining {
            return row;
        }
        let start = row.used;
        row.put(&name, BOLD).gap(1).put(label, DIM).on_click_from(start, ClickTarget::Command(command)).gap(2)
    };
    let reserved = kept.iter().map(|(command, label)| command.key_name().len() + label.len() + 3).sum();
    let row = Row::new(cols).put(&scroll_position(hidden), PLAIN).gap(1);
    let row = hints.iter().fold(row, |row, hint| put(row, hint, reserved));
    kept.iter().fold(row, |row, hint| put(row, hint, 0))
}

/// Draws a heading and a line of help in place of the agents.
pub(crate) fn placeholder(heading: &str, help: &str, style: Style, Size { cols, rows }: Size) -> Vec<Row> {
    let mut lines = [paragraph(heading, style, cols), paragraph(help, DIM, cols)].concat();
    if lines.len() < rows {
        lines.insert(0, Row::default());
    }
    lines
}
