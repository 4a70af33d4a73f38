//! Puts the parts of the screen together.

use std::ops::Range;

use muxhive_protocol::Millis;
use ratatui::text::Line;

use super::{LOST_AFTER_MS, View};
use crate::bar::bar_row;
use crate::border::{Border, Size};
use crate::detail::project_overview;
use crate::facts::warnings;
use crate::frame::{self, MIN_FRAMED_ROWS, Split, placeholder};
use crate::keys::Command;
use crate::panel::{Panel, Position, review_draft};
use crate::row::{Body, Row, paragraph};
use crate::target::{ClickTarget, Place};
use crate::text::clip;
use crate::theme::{BOLD, DIM, ERROR, REVERSED};

const HOW_TO_START: &str = "Start claude, codex, gemini or opencode in any pane, and it appears here.";

/// What the last drawing showed, and where.
#[derive(Default)]
pub(super) struct Drawn {
    /// Whether the list or the office was drawn.
    pub shows_agents: bool,
    /// Whether a tab of the selected agent was drawn.
    pub shows_tab: bool,
    /// Whether the screen has room for only one of the list and the tab.
    pub fits_list_or_tab: bool,
    screen_rows: usize,
    /// The row and the column before which the list or the office ends.
    list_end: (usize, usize),
    pub click_targets: Vec<Vec<(Range<usize>, ClickTarget)>>,
}

impl Drawn {
    pub fn target_at(&self, row: usize, column: usize) -> Option<&ClickTarget> {
        self.click_targets
            .get(row)?
            .iter()
            .find(|(columns, _)| columns.contains(&column))
            .map(|(_, target)| target)
    }

    pub fn is_list_at(&self, row: usize, column: usize) -> bool {
        self.shows_agents && row < self.list_end.0 && column < self.list_end.1
    }
}

impl View {
    /// Draws exactly `rows` lines, none wider than `cols`.
    pub fn draw(&mut self, cols: usize, rows: usize, now: Millis) -> Vec<Line<'static>> {
        if self.updated_at.is_some_and(|at| now.saturating_sub(at) > LOST_AFTER_MS) {
            self.mark_lost();
        }
        self.typing_lock.expire(now);
        self.sort_if_calm(now);
        self.drawn = Drawn { screen_rows: rows, ..Drawn::default() };
        let screen = Size { cols, rows };
        let mut drawn =
            if self.floor.is_some() { self.draw_floor(screen, now) } else { self.draw_no_floor(screen) };
        drawn.resize(rows, Row::default());
        let (lines, click_targets) = drawn.into_iter().map(|row| (row.line, row.click_targets)).unzip();
        self.drawn.click_targets = click_targets;
        lines
    }

    /// Draws the screen that is shown until the first floor arrives, or while the sidecar is lost.
    ///
    /// A text box or a confirmation stays open under the heading.
    fn draw_no_floor(&mut self, screen: Size) -> Vec<Row> {
        let fix = "Your agents go on. Run `muxhive up` to bring it back; q closes.";
        let mut lines = match self.updated_at {
            None => placeholder("✗ sidecar lost", fix, ERROR, screen),
            Some(_) => placeholder("Waiting for the sidecar…", "", DIM, screen),
        };
        let half = Size { rows: screen.rows / 2, ..screen };
        let panel = match &mut self.panel {
            Some(panel) if panel.position() == Position::Below => panel.draw_below(half),
            Some(panel) if panel.position() == Position::Beside => panel.draw(half),
            _ => Vec::new(),
        };
        let unsent = Vec::from_iter(self.unsent.feedback());
        lines.extend(frame::feedback(&unsent, None, screen));
        lines.resize(screen.rows - panel.len(), Row::default());
        lines.extend(panel);
        lines
    }

    fn draw_floor(&mut self, screen: Size, now: Millis) -> Vec<Row> {
        let Size { cols, rows } = screen;
        let Some(floor) = &self.floor else { return Vec::new() };
        let mut lines =
            Vec::from_iter(self.banner.map(|text| Row::new(cols).put(&format!(" {text} "), REVERSED)));
        if rows == lines.len() + 1 && self.panel.is_none() {
            lines.push(bar_row(floor, cols).on_click(ClickTarget::Command(Command::JumpToNext)));
            return lines;
        }
        let framed = rows >= MIN_FRAMED_ROWS;
        if framed && !floor.agents.is_empty() {
            lines.push(frame::summary(floor, &self.list.filter, self.list.marked.len(), cols));
        }
        let mut below = match self.panel {
            None => frame::notices(floor, self.elapsed(now), screen),
            Some(_) => Vec::new(),
        };
        let feedback = Vec::from_iter(self.feedback.iter().cloned().chain(self.unsent.feedback()));
        below.extend(frame::feedback(&feedback, self.typing_lock.warning(), screen));
        let mut room = rows.saturating_sub(lines.len() + below.len() + usize::from(framed));
        if let Some(panel) = self.panel.as_mut().filter(|panel| panel.position() == Position::Below) {
            let panel = panel.draw_below(Size { cols, rows: (room / 2).max(room.min(7)) });
            room -= panel.len();
            below.splice(..0, panel);
        }
        let mut body = self.draw_body(screen, Size { cols, rows: room }, now);
        self.drawn.list_end.0 += lines.len();
        body.rows.resize(room, Row::default());
        // An open panel gets every click, so nothing behind it may be clicked.
        if let Some(panel) = &self.panel {
            let behind = if panel.position() == Position::Below { &mut body.rows[..] } else { &mut [] };
            lines.iter_mut().chain(behind).for_each(|row| row.click_targets.clear());
        }
        below.extend(framed.then(|| self.hint_row(body.hidden, cols)));
        lines.into_iter().chain(body.rows).chain(below).collect()
    }

    /// Draws the agents and the selected one, or the panel that covers them, in the `size` that is left for them.
    fn draw_body(&mut self, screen: Size, size: Size, now: Millis) -> Body {
        // The split depends on the whole screen, so that it holds still while feedback comes and goes.
        let is_alone = self.list_only || self.shows_office();
        let split = if is_alone { Split::Alternating } else { Split::of(screen, self.list.len()) };
        self.drawn.fits_list_or_tab = split == Split::Alternating;
        let position =
            self.panel.as_ref().map(Panel::position).filter(|position| *position != Position::Below);
        let keeps_list = position != Some(Position::Over) && !self.detail.zoomed && !self.list.is_empty();
        match split {
            Split::SideBySide(cols) if keeps_list => {
                let left = self.draw_bordered_list(Size { cols, ..size }, now);
                let right = self.draw_right(Size { cols: size.cols - cols, ..size }, now);
                let join = |(left, right)| Row::new(size.cols).column(left, cols).append(right);
                Vec::from_iter(left.into_iter().zip(right).map(join)).into()
            }
            _ if position.is_some() => self.draw_right(size, now).into(),
            _ if self.list.is_empty() => match self.list.filter.is_empty() {
                true => placeholder("No agents yet", HOW_TO_START, BOLD, size).into(),
                false => placeholder("No agent fits the filter", "Esc lifts it.", BOLD, size).into(),
            },
            Split::Stacked(rows) if keeps_list && size.rows >= rows + 4 => {
                let mut lines = self.draw_bordered_list(Size { rows, ..size }, now);
                lines.extend(self.draw_right(Size { rows: size.rows - rows, ..size }, now));
                lines.into()
            }
            _ if self.detail.focused => self.draw_right(size, now).into(),
            Split::Stacked(_) => self.draw_bordered_list(size, now).into(),
            _ if self.shows_office() => self.draw_office(size, now),
            _ => self.draw_bare_list(size, now),
        }
    }

    fn draw_list(&mut self, size: Size, now: Millis) -> Body {
        let elapsed = self.elapsed(now);
        self.drawn.shows_agents = true;
        self.drawn.list_end = (size.rows, size.cols);
        self.list.draw(
            self.floor.as_ref().map_or(&[], |floor| &floor.agents),
            elapsed,
            size,
            self.drawn.screen_rows,
        )
    }

    fn draw_bordered_list(&mut self, size: Size, now: Millis) -> Vec<Row> {
        let body = self.draw_list(size.inner(), now);
        self.drawn.list_end = (size.rows, size.cols);
        let focused = self.panel.is_none() && !self.detail.focused;
        Border { focused, ..Border::titled(self.list.only_project().unwrap_or("Agents"), size) }.around(body)
    }

    /// Draws the list with no border, and in the rows that it leaves free what restrains the selected agent.
    fn draw_bare_list(&mut self, size: Size, now: Millis) -> Body {
        let mut body = self.draw_list(size, now);
        let warnings = self.selected_agent().map(warnings).unwrap_or_default();
        let lines = warnings.iter().flat_map(|(text, style)| paragraph(&clip(text, 300), *style, size.cols));
        body.rows.extend([Row::default()].into_iter().chain(lines));
        body
    }

    /// Draws the office, above a blank line and the selected agent's row.
    fn draw_office(&mut self, size: Size, now: Millis) -> Body {
        let animate = !self.hidden && !self.style().reduced_motion;
        let agents = self.floor.as_ref().map_or(&[][..], |floor| &floor.agents);
        let Some(selected) = self.list.selected_agent(agents) else { return Vec::new().into() };
        let above = Size { rows: size.rows.saturating_sub(2), ..size };
        let mut body =
            self.office.draw(&self.list.listed(agents), selected, &self.list.marked, above, now, animate);
        let row = self.list.selected_row(agents, self.elapsed(now), size.cols);
        body.rows.extend([Row::default(), row].into_iter().skip(2 - size.rows.min(2)));
        self.drawn.shows_agents = true;
        self.drawn.list_end = (size.rows, size.cols);
        body
    }

    /// Draws the panel that is not under the floor, or else what is selected, in exactly this size.
    fn draw_right(&mut self, size: Size, now: Millis) -> Vec<Row> {
        if let Some(panel) = self.panel.as_mut().filter(|panel| panel.position() != Position::Below) {
            return panel.draw(size);
        }
        let elapsed = self.elapsed(now);
        let agents = self.floor.as_ref().map_or(&[][..], |floor| &floor.agents);
        match (self.list.selected(), self.list.selected_agent(agents)) {
            (_, Some(agent)) => {
                self.drawn.shows_tab = true;
                self.detail.draw(agent, self.drafts.text(&review_draft(&agent.name)), elapsed, now, size)
            }
            (Some(Place::Project(name)), _) => {
                project_overview(name, &Vec::from_iter(self.list.selected_agents(agents)), size)
            }
            _ => {
                let note = paragraph("This agent has left the floor.", DIM, size.inner().cols);
                Border { focused: false, ..Border::titled("Gone", size) }.around(note.into())
            }
        }
    }

    /// Returns how long ago the floor was received.
    fn elapsed(&self, now: Millis) -> Millis {
        self.updated_at.map_or(0, |at| now.saturating_sub(at))
    }
}
