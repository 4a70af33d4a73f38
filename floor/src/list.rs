//! The list: a summary, the cards, recent notices and the keys.

use muxhive_protocol::{AgentId, Floor, Millis};
use ratatui::style::Style;
use ratatui::text::Line;

use crate::bar::summary;
use crate::card::{Card, Columns};
use crate::look::{self, ALARM, PLAIN, QUIET, STRONG};
use crate::text::{Row, span, wrap};

const MOST_NOTICES: usize = 3;

/// A drawn line, and the agent that a click on it means.
pub(crate) type Drawn = (Line<'static>, Option<AgentId>);

pub(crate) struct List<'a> {
    pub floor: &'a Floor,
    pub selected: usize,
    pub elapsed: Millis,
    pub failure: Option<&'a str>,
    pub cols: usize,
    pub rows: usize,
}

impl List<'_> {
    /// `top` is the first agent shown. It moves only as far as it must to show the selected one.
    pub fn draw(&self, top: &mut usize) -> Vec<Drawn> {
        let (mut above, mut below) = (Vec::new(), Vec::new());
        if self.rows >= 6 && !self.floor.agents.is_empty() {
            above.extend([self.summary(), Line::default()]);
        }
        if self.rows >= 12 && !self.floor.notices.is_empty() {
            below.push(Line::default());
            below.extend(self.notices());
        }
        if let Some(failure) = self.failure {
            below.extend(paragraph(failure, ALARM, self.cols).into_iter().take(self.rows / 2));
        }
        let keys = usize::from(self.rows >= 6);
        let room = self.rows.saturating_sub(above.len() + below.len() + keys);
        let (mut body, hidden) = match self.floor.agents.as_slice() {
            [] => (inert(message(NO_AGENTS, STRONG, self.cols, room)), 0),
            _ => self.cards(room, top),
        };
        body.resize(room, (Line::default(), None));
        below.extend((keys > 0).then(|| self.keys(*top, hidden)));
        [inert(above), body, inert(below)].concat()
    }

    /// Every card in full if they fit, and otherwise only the selected one. Also how many are left below.
    fn cards(&self, room: usize, top: &mut usize) -> (Vec<Drawn>, usize) {
        let agents = &self.floor.agents;
        let columns = Columns::new(agents, self.cols);
        let lines = |index: usize, most_details: usize| {
            let agent = &agents[index];
            let card = Card { agent, columns, selected: index == self.selected, elapsed: self.elapsed };
            let details = if most_details > 0 { card.details() } else { Vec::new() };
            let lines = std::iter::once(card.head()).chain(details.into_iter().take(most_details));
            lines.map(|line| (line, Some(agent.id))).collect::<Vec<Drawn>>()
        };
        if agents.len() * 2 <= room {
            let cards: Vec<_> = (0..agents.len()).map(|index| lines(index, room)).collect();
            for body in [cards.join(&(Line::default(), None)), cards.concat()] {
                if body.len() <= room {
                    *top = 0;
                    return (body, 0);
                }
            }
        }
        let open = lines(self.selected, room.saturating_sub(1));
        let others = room.saturating_sub(open.len());
        *top = (*top).min(agents.len().saturating_sub(others + 1));
        *top = (*top).clamp(self.selected.saturating_sub(others), self.selected);
        let end = agents.len().min(*top + others + 1);
        let card = |index| if index == self.selected { open.clone() } else { lines(index, 0) };
        ((*top..end).flat_map(card).collect(), agents.len() - end)
    }

    fn summary(&self) -> Line<'static> {
        let row = Row::new(self.cols).gap(1);
        let segments = summary(self.floor, row.room());
        segments.iter().fold(row, |row, it| row.put(&it.text, it.state.map_or(PLAIN, look::style))).line()
    }

    fn notices(&self) -> Vec<Line<'static>> {
        let mut notices: Vec<_> = self.floor.notices.iter().collect();
        notices.sort_by_key(|notice| notice.age_ms);
        let lines = notices.into_iter().take(MOST_NOTICES).map(|notice| {
            let age = format!("{:>4} ", span(notice.age_ms.saturating_add(self.elapsed)));
            let agent = notice.agent.as_ref().map(|name| format!("{name}: ")).unwrap_or_default();
            Row::new(self.cols).put(&age, QUIET).put(&(agent + &notice.text), PLAIN).line()
        });
        lines.collect()
    }

    fn keys(&self, above: usize, below: usize) -> Line<'static> {
        let mut row = Row::new(self.cols).gap(1);
        if self.floor.agents.is_empty() {
            return row.put("q close", QUIET).line();
        }
        for (arrow, count) in [("↑", above), ("↓", below)] {
            if count > 0 {
                row = row.put(&format!("{arrow}{count} more  "), PLAIN);
            }
        }
        let forms = ["j/k move · enter jump · q close", "enter jump · q close", "q close"];
        let keys = forms.into_iter().find(|keys| keys.len() <= row.room());
        row.put(keys.unwrap_or_default(), QUIET).line()
    }
}

/// A heading, and what to do about it.
pub(crate) type Message = (&'static str, &'static str);

const NO_AGENTS: Message =
    ("No agents yet", "Start claude, codex, gemini or opencode in any pane, and it appears here.");

pub(crate) fn message(
    (heading, help): Message,
    style: Style,
    cols: usize,
    rows: usize,
) -> Vec<Line<'static>> {
    let mut lines = [paragraph(heading, style, cols), paragraph(help, QUIET, cols)].concat();
    if lines.len() < rows {
        lines.insert(0, Line::default());
    }
    lines.resize(rows, Line::default());
    lines
}

fn paragraph(text: &str, style: Style, cols: usize) -> Vec<Line<'static>> {
    let lines = wrap(text, cols.saturating_sub(1));
    lines.iter().map(|line| Row::new(cols).gap(1).put(line, style).line()).collect()
}

pub(crate) fn inert(lines: Vec<Line<'static>>) -> Vec<Drawn> {
    lines.into_iter().map(|line| (line, None)).collect()
}
