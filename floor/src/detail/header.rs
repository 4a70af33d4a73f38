//! Draws the border with the tabs' names, and the header that says how the selected agent is.

use muxhive_protocol::{Agent, Millis};

use super::Detail;
use crate::border::{Border, Size};
use crate::facts::{badges, headline, location, warnings, work};
use crate::row::{Body, Row, paragraph};
use crate::target::{ClickTarget, Place, Tab};
use crate::text::{clip, short_duration, width};
use crate::theme::{self, BOLD, DIM, PLAIN, REVERSED, WARNING};

/// The fewest rows inside the border that leave room for a rule under the header.
const MIN_ROWS_FOR_RULE: usize = 12;

impl Detail {
    /// Draws an agent's header and its open tab, in a border. `elapsed` is how long ago the floor was received,
    /// and `comments` are the unsent ones on its diff.
    pub fn draw(
        &mut self,
        agent: &Agent,
        comments: &str,
        elapsed: Millis,
        now: Millis,
        size: Size,
    ) -> Vec<Row> {
        let inner = size.inner();
        let mut rows = header(agent, elapsed, inner);
        if inner.rows >= MIN_ROWS_FOR_RULE {
            rows.push(Row::new(inner.cols).gap(1).put(&"─".repeat(inner.cols.saturating_sub(2)), DIM));
        }
        let tab =
            self.draw_tab(agent, comments, elapsed, now, Size { rows: inner.rows - rows.len(), ..inner });
        rows.extend(tab.rows);
        let caption = format!("{}: {}", agent.evidence.source, agent.evidence.detail);
        let border = Border { size, title: self.tab_names(agent, size), caption, focused: self.focused };
        border.around(Body { rows, hidden: tab.hidden })
    }

    /// Draws the name of each tab. Where they do not fit, all but the open one are shortened.
    fn tab_names(&self, agent: &Agent, size: Size) -> Row {
        let name = |tab: Tab| match tab {
            Tab::Queue if agent.queued > 0 => format!("{} {}", tab.name(), agent.queued),
            _ => tab.name().to_owned(),
        };
        let mut row = size.title_row();
        let fits = Tab::ALL.iter().map(|tab| name(*tab).len() + 2).sum::<usize>() <= row.remaining;
        for tab in Tab::ALL {
            let start = row.used;
            row = match tab == self.tab {
                true => row.put(&format!(" {} ", name(tab)), REVERSED.bold()),
                false if fits => row.put(&format!(" {} ", name(tab)), PLAIN),
                false => row.put(&format!(" {:.1} ", name(tab)), PLAIN),
            };
            row = row.on_click_from(start, ClickTarget::Tab(tab));
        }
        row
    }
}

/// Draws the agent's light and its warnings in at most half of the rows, and other facts up to a quarter.
fn header(agent: &Agent, elapsed: Millis, Size { cols, rows }: Size) -> Vec<Row> {
    let style = theme::light_style(agent);
    let title = Row::new(cols.saturating_sub(1))
        .gap(1)
        .field(theme::glyph(agent.state), 2, style)
        .put(&clip(&agent.name, cols / 2), BOLD)
        .put(" · ", DIM)
        .put(theme::word(agent.state), style)
        .put(&format!(" {}  ", short_duration(agent.state_ms.saturating_add(elapsed))), DIM);
    let pane = format!("{} · {}", agent.harness, agent.position);
    let room = title.remaining.saturating_sub(width(&pane) + 2);
    let topic = Row::new(room).put(agent.topic.as_deref().filter(|_| room > 8).unwrap_or_default(), PLAIN);
    let padded = title.remaining.saturating_sub(width(&pane));
    let mut lines = vec![title.column(topic, padded).put(&pane, DIM)];
    for (text, style) in warnings(agent) {
        lines.extend(paragraph(&clip(&text, 2 * cols), style, cols).into_iter().take(3));
    }
    let other = [(location(agent), DIM)].into_iter().chain(work(agent, elapsed));
    let line = |(text, style): (String, _)| Row::new(cols.saturating_sub(1)).gap(1).put(&text, style);
    let spare = (rows / 4).saturating_sub(lines.len());
    lines.extend(other.filter(|(text, _)| !text.is_empty()).take(spare).map(line));
    lines.truncate(rows.div_ceil(2));
    lines
}

/// Draws what each of a project's agents asks, does or last said, for when its heading is selected.
pub(crate) fn project_overview(name: &str, agents: &[&Agent], size: Size) -> Vec<Row> {
    let Size { cols, rows } = size.inner();
    let visible = rows / 2;
    let draw = |agent: &&Agent| {
        let row = || Row::new(cols).on_click(ClickTarget::Place(Place::Agent(agent.id))).gap(1);
        let light = row().field(theme::glyph(agent.state), 2, theme::light_style(agent));
        let title =
            light.put(&agent.name, BOLD).gap(2).put(&badges(agent), WARNING).put(&location(agent), DIM);
        [title, row().gap(2).put(&headline(agent), PLAIN)]
    };
    let rows = agents.iter().take(visible).flat_map(draw).collect();
    let body = Body { rows, hidden: [0, agents.len().saturating_sub(visible)] };
    Border { focused: false, ..Border::titled(name, size) }.around(body)
}
