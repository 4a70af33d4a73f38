//! Draws the visible lines of the list, in aligned columns.

use muxhive_protocol::{Agent, Millis, State};

use super::{Item, List, markable};
use crate::bar::put_counts;
use crate::border::Size;
use crate::facts::{badges, headline, is_nearly_full};
use crate::row::{Body, Row};
use crate::target::{ClickTarget, Place};
use crate::text::{clip, short_duration, width};
use crate::theme::{self, ACCENT, BOLD, DIM, ERROR, PLAIN, REVERSED, WARNING};
use crate::{resources, worktree};

/// The columns before a name: the selection, the mark, the light and a space.
const MARGIN: usize = 4;
const AGE_WIDTH: usize = " 59m".len();
const CONTEXT_WIDTH: usize = " ~100%".len();
/// The narrowest list whose rows have a headline and the context.
const MIN_WIDTH_FOR_HEADLINE: usize = 44;
/// The narrowest list whose rows have the branch.
const MIN_WIDTH_FOR_BRANCH: usize = 66;

/// The widths that all rows share. A column that does not fit has none.
#[derive(Clone, Copy)]
struct Columns {
    total: usize,
    name: usize,
    changes: usize,
    branch: usize,
    resources: usize,
}

impl Columns {
    fn has_headline(self) -> bool {
        self.total >= MIN_WIDTH_FOR_HEADLINE
    }
}

impl List {
    fn columns(&self, total: usize) -> Columns {
        let changes = self.longest_changes.min(total / 4 + 1);
        let resources = if self.has_resources { resources::COLUMN_WIDTH } else { 0 };
        let branch = if total >= MIN_WIDTH_FOR_BRANCH + changes + resources {
            self.longest_branch.min(total / 5)
        } else {
            0
        };
        Columns { total, name: self.longest_name.min(total / 4).min(24), changes, branch, resources }
    }

    /// Draws the lines around the selection. `elapsed` is how long ago the floor was received.
    pub fn draw(&mut self, agents: &[Agent], elapsed: Millis, size: Size, screen_rows: usize) -> Body {
        let columns = self.columns(size.cols);
        // A narrow list gives each agent a second line for its headline, if all agents then fit on the screen.
        // That must not depend on `size`, or feedback under the list would move its rows.
        let two_lines = !columns.has_headline() && 2 * self.sorted_lines < screen_rows;
        let size = if two_lines { Size { rows: size.rows.div_ceil(2), ..size } } else { size };
        let cursor = self.cursor.at;
        // The line above the selection stays in sight too, since it may be the heading.
        let highest = cursor.saturating_sub(usize::from(size.rows > 2));
        let lowest = (cursor + 1).saturating_sub(size.rows.max(1));
        self.top = self.top.min(self.len().saturating_sub(size.rows)).clamp(lowest, highest);
        self.cursor.page = size.rows;
        let mut rows = Vec::new();
        for (index, item) in self.items.iter().enumerate().skip(self.top).take(size.rows) {
            let start =
                || Row::selectable(size.cols, index == cursor, ClickTarget::Place(item.place.clone()));
            match (&item.place, item.agents.first().and_then(|at| agents.get(*at))) {
                (Place::Project(name), _) => rows.push(self.heading(start(), name, item, agents)),
                (Place::Agent(_), None) => rows.push(start().gap(1).put("· has left the floor", DIM)),
                (Place::Agent(_), Some(agent)) => {
                    rows.push(self.agent_row(start(), agent, index == cursor, elapsed, columns));
                    if two_lines {
                        rows.push(put_headline(start().gap(MARGIN - 1), agent));
                    }
                }
            }
        }
        Body { rows, hidden: [self.top, self.len().saturating_sub(self.top + size.rows)] }
    }

    /// Draws the selected agent's row by itself, as the office shows it.
    pub fn selected_row(&self, agents: &[Agent], elapsed: Millis, cols: usize) -> Row {
        let Some(agent) = self.selected_agent(agents) else { return Row::default() };
        let selected = true;
        let row = Row::selectable(cols, selected, ClickTarget::Place(Place::Agent(agent.id)));
        self.agent_row(row, agent, selected, elapsed, self.columns(cols))
    }

    /// Draws a project's name, and counts its agents by state.
    fn heading(&self, row: Row, name: &str, item: &Item, agents: &[Agent]) -> Row {
        let members: Vec<&Agent> = item.agents.iter().filter_map(|at| agents.get(*at)).collect();
        let is_folded = self.folded.contains(name);
        let name = clip(name, row.remaining / 2);
        let row = row.put(if is_folded { "▸ " } else { "▾ " }, DIM).put(&name, BOLD).gap(2);
        // A folded project says how many marks it hides.
        let marked =
            if is_folded { markable(members.iter().copied()).intersection(&self.marked).count() } else { 0 };
        let row = if marked > 0 { row.put(&format!("◆{marked} "), ACCENT) } else { row };
        put_counts(row, &members)
    }

    /// Appends an agent's mark, light, name, headline, changes, age, context and branch, as far as they fit.
    fn agent_row(&self, row: Row, agent: &Agent, selected: bool, elapsed: Millis, columns: Columns) -> Row {
        let row = row.field(if self.marked.contains(&agent.id) { "◆" } else { "" }, 1, ACCENT).field(
            theme::glyph(agent.state),
            2,
            theme::light_style(agent),
        );
        let name_style = match theme::name_style(agent) {
            _ if selected => REVERSED.bold(),
            style if agent.needs_attention() => style,
            style => style.not_bold(),
        };
        let age = format!("{:>AGE_WIDTH$}", short_duration(agent.state_ms.saturating_add(elapsed)));
        if !columns.has_headline() {
            // A narrow row ends in its age, or else in its context if that is nearly full.
            let end = Row::new(if columns.total < 14 { 0 } else { CONTEXT_WIDTH + 1 });
            let end = if is_nearly_full(agent) { put_context(end, agent) } else { end.put(&age, DIM).gap(1) };
            let room = row.remaining.saturating_sub(end.used);
            let flags = badges(agent);
            let name = clip(self.shown_name(agent), room.saturating_sub(width(&flags)).max(room / 2));
            let middle = Row::new(room).put(&name, name_style).gap(1).put(flags.trim_end(), WARNING);
            let changes = worktree::summary(agent, middle.remaining);
            return row.column(middle.append(changes), room).append(end);
        }
        let branch_width = if columns.branch > 0 { columns.branch + 2 } else { 0 };
        let row = row.field(self.shown_name(agent), columns.name, name_style).gap(2);
        let figures = columns.changes + columns.resources;
        let room = row.remaining.saturating_sub(AGE_WIDTH + CONTEXT_WIDTH + 1 + branch_width + figures);
        let row = row.column(put_headline(Row::new(room).put(&badges(agent), WARNING), agent), room);
        let row = row.column(worktree::summary(agent, columns.changes), columns.changes);
        let row = row.field(&resources::column(agent), columns.resources, DIM);
        let branch = agent.branch.as_deref().unwrap_or_default();
        put_context(row.put(&age, DIM), agent).gap(1).field(branch, columns.branch, DIM)
    }
}

fn put_headline(row: Row, agent: &Agent) -> Row {
    let style = match agent.state {
        _ if agent.snoozed => DIM,
        State::NeedsYou | State::Error => theme::style(agent.state).not_bold(),
        State::Done | State::Working => PLAIN,
        State::Idle | State::Unknown | State::Gone => DIM,
    };
    row.put(&headline(agent), style)
}

/// Appends how full an agent's context is, followed by `!` if it is nearly full.
fn put_context(row: Row, agent: &Agent) -> Row {
    let used = match (agent.context, agent.context_tokens) {
        (Some(percent), _) => format!("{}{percent}%", if agent.context_estimated { "~" } else { "" }),
        (None, Some(tokens)) => format!("{}k", tokens.div_ceil(1000)),
        (None, None) => String::new(),
    };
    let row = row.gap(CONTEXT_WIDTH.saturating_sub(used.len()));
    if is_nearly_full(agent) { row.put(&(used + "!"), ERROR.reversed()) } else { row.put(&used, DIM).gap(1) }
}
