//! What stands around the list or the office: a summary, a sheet, recent notices and the keys.

use muxhive_protocol::{Agent, Control, Floor, Millis, State};
use ratatui::style::Style;

use crate::bar::{bar_row, summary};
use crate::keys::{Hint, Input};
use crate::list::{Body, Scene};
use crate::look::{self, ALARM, MARKED, PLAIN, QUIET, STRONG, WARNING};
use crate::row::{Hit, Row, paragraph};
use crate::sheet::Sheet;
use crate::text::{span, width};

const MOST_NOTICES: usize = 3;

/// Under this many rows there is room for the agents alone.
const FRAMED: usize = 6;

/// What came of the last action. It shows until the next key.
pub(crate) enum Remark {
    Success(String),
    Warning(String),
    Failure(String),
}

pub(crate) struct Frame<'a> {
    pub floor: &'a Floor,
    /// Those that the filter lets through.
    pub agents: &'a [&'a Agent],
    pub selected: usize,
    pub elapsed: Millis,
    pub banner: Option<&'a str>,
    pub filter: &'a str,
    pub remarks: [Option<&'a Remark>; 2],
    pub office: bool,
    pub cols: usize,
    pub rows: usize,
}

impl Frame<'_> {
    pub fn draw(&self, sheet: Option<&mut Sheet>, body: impl FnOnce(&Scene) -> Body) -> Vec<Row> {
        let (cols, framed) = (self.cols, self.rows >= FRAMED);
        let mut above =
            Vec::from_iter(self.banner.map(|text| Row::new(cols).put(&format!(" {text} "), MARKED)));
        if self.rows == above.len() + 1 && sheet.is_none() {
            return [above, vec![bar_row(self.floor, cols).hit(Hit::Key(Input::Char('n')))]].concat();
        }
        if framed && !self.floor.agents.is_empty() {
            above.extend([self.summary(), Row::default()]);
        }
        let mut below = self.notes(sheet.is_none());
        let mut room = self.rows.saturating_sub(above.len() + below.len() + usize::from(framed));
        let hints = sheet.as_ref().map_or_else(|| self.hints(), |sheet| sheet.hints());
        let (mut lines, hidden) = match sheet {
            Some(sheet) if !sheet.is_low() => sheet.draw(cols, room),
            low => {
                let (sheet, _) =
                    low.map(|sheet| sheet.draw(cols, (room / 2).max(room.min(3)))).unwrap_or_default();
                room -= sheet.len();
                below.splice(..0, sheet);
                self.body(room, body)
            }
        };
        lines.resize(room, Row::default());
        below.extend(framed.then(|| keys(&hints, hidden, cols)));
        above.into_iter().chain(lines).chain(below).collect()
    }

    fn body(&self, rows: usize, body: impl FnOnce(&Scene) -> Body) -> Body {
        let Self { agents, selected, elapsed, cols, .. } = *self;
        let (heading, help) = match (agents, self.filter) {
            ([], "") => {
                ("No agents yet", "Start claude, codex, gemini or opencode in any pane, and it appears here.")
            }
            ([], _) => ("No agent fits the filter", "Esc lifts it."),
            _ => {
                return body(&Scene {
                    agents,
                    selected: selected.min(agents.len() - 1),
                    elapsed,
                    cols,
                    rows,
                });
            }
        };
        (message(heading, help, STRONG, cols, rows), [0, 0])
    }

    fn summary(&self) -> Row {
        let mut row = Row::new(self.cols).gap(1);
        if !self.filter.is_empty() {
            row =
                row.put(&format!("/{}", self.filter), MARKED).hit_since(1, Hit::Key(Input::Char('/'))).gap(2);
        }
        let segments = summary(self.floor, row.room());
        segments.iter().fold(row, |row, it| row.put(&it.text, it.state.map_or(PLAIN, look::style)))
    }

    /// The remark, under the latest notices if there is room for those.
    fn notes(&self, with_notices: bool) -> Vec<Row> {
        let mut lines = Vec::new();
        if with_notices && self.rows >= 2 * FRAMED && !self.floor.notices.is_empty() {
            lines.push(Row::default());
            lines.extend(self.floor.notices.iter().take(MOST_NOTICES).map(|notice| {
                let age = format!("{:>4} ", span(notice.age_ms.saturating_add(self.elapsed)));
                let agent = notice.agent.as_ref().map(|name| format!("{name}: ")).unwrap_or_default();
                Row::new(self.cols).put(&age, QUIET).put(&(agent + &notice.text), PLAIN)
            }));
        }
        let remarks = self.remarks.into_iter().flatten().flat_map(|remark| match remark {
            Remark::Success(text) => paragraph(text, PLAIN, self.cols),
            Remark::Warning(text) => paragraph(text, WARNING, self.cols),
            Remark::Failure(why) => paragraph(&format!("✗ {why}"), ALARM, self.cols),
        });
        lines.extend(remarks.take(self.rows / 3));
        lines
    }

    fn hints(&self) -> Vec<Hint> {
        let key = |key, does| Some((Input::Char(key), does));
        let Some(agent) = self.agents.get(self.selected) else { return vec![(Input::Char('q'), "close")] };
        let has_hive = self.floor.mail > 0 || self.floor.agents.iter().any(|agent| agent.hive.is_some());
        let hints = [
            key('?', "keys"),
            key('a', "answer").filter(|_| agent.state == State::NeedsYou),
            Some((Input::Enter, "jump")),
            key('M', "mail").filter(|_| has_hive),
            key('T', "tasks").filter(|_| has_hive),
            key('m', "message"),
            key('p', if agent.control == Control::None { "pause" } else { "resume" }),
            key('q', "close"),
            key('o', if self.office { "list" } else { "office" }),
            key('v', "preview"),
            key('s', "steer"),
            key('H', "halt"),
            key('Q', "queue"),
        ];
        hints.into_iter().flatten().collect()
    }
}

/// As many hints as fit. Each can be clicked.
fn keys(hints: &[Hint], [above, below]: [usize; 2], cols: usize) -> Row {
    let mut row = Row::new(cols).gap(1);
    for (arrow, count, key) in [("↑", above, Input::PageUp), ("↓", below, Input::PageDown)] {
        if count > 0 {
            let start = row.used();
            row = row.put(&format!("{arrow}{count}"), PLAIN).hit_since(start, Hit::Key(key)).gap(2);
        }
    }
    for (key, does) in hints {
        let (start, name) = (row.used(), key.name());
        if width(&name) + 1 + does.len() > row.room() {
            break;
        }
        row = row.put(&name, STRONG).gap(1).put(does, QUIET).hit_since(start, Hit::Key(key.clone())).gap(2);
    }
    row
}

fn message(heading: &str, help: &str, style: Style, cols: usize, rows: usize) -> Vec<Row> {
    let mut lines = [paragraph(heading, style, cols), paragraph(help, QUIET, cols)].concat();
    if lines.len() < rows {
        lines.insert(0, Row::default());
    }
    lines
}

/// With no floor to show, only what the person is writing stays.
fn bare(mut lines: Vec<Row>, sheet: Option<&mut Sheet>, cols: usize, rows: usize) -> Vec<Row> {
    let (sheet, _) = sheet
        .filter(|it| it.is_low() || it.has_editor())
        .map(|it| it.draw(cols, rows / 2))
        .unwrap_or_default();
    lines.resize(rows - sheet.len(), Row::default());
    lines.extend(sheet);
    lines
}

pub(crate) fn waiting(sheet: Option<&mut Sheet>, cols: usize, rows: usize) -> Vec<Row> {
    bare(message("Waiting for the sidecar…", "", QUIET, cols, rows), sheet, cols, rows)
}

pub(crate) fn lost(sheet: Option<&mut Sheet>, cols: usize, rows: usize) -> Vec<Row> {
    let help = "Your agents go on. Run `muxhive up` to bring it back; q closes.";
    bare(message("✗ sidecar lost", help, ALARM, cols, rows), sheet, cols, rows)
}
