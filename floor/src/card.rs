//! One agent in the list: a head line, and details under it.

use muxhive_protocol::{Activity, Agent, Control, Millis, State};
use ratatui::style::Style;
use ratatui::text::Line;

use crate::look::{self, PLAIN, QUIET, STRONG, WARNING};
use crate::text::{Row, clip, span, width, wrap};

const GUTTER: usize = 1;
const GLYPH: usize = 2;
const WORD: usize = "needs you ".len();
const TIME: usize = " 59m".len();
/// From this width the head line says what the agent is doing.
const ROOMY: usize = 56;

/// The column widths that all cards share.
#[derive(Clone, Copy)]
pub(crate) struct Columns {
    all: usize,
    word: usize,
    name: usize,
}

impl Columns {
    pub fn new(agents: &[Agent], all: usize) -> Self {
        let word = if all >= 24 { WORD } else { 0 };
        let longest = agents.iter().map(|agent| width(&clip(&agent.name, 24))).max().unwrap_or(0);
        let name = match all {
            ROOMY.. => longest.min(all / 4),
            ..12 => all.saturating_sub(GUTTER + GLYPH),
            _ => all - (GUTTER + GLYPH + word + TIME),
        };
        Self { all, word, name }
    }

    fn indent(self) -> usize {
        if self.all >= ROOMY { GLYPH + WORD } else { GLYPH }
    }
}

pub(crate) struct Card<'a> {
    pub agent: &'a Agent,
    pub columns: Columns,
    pub selected: bool,
    /// How long ago the floor was received.
    pub elapsed: Millis,
}

impl Card<'_> {
    pub fn head(&self) -> Line<'static> {
        let (agent, columns) = (self.agent, self.columns);
        let style = look::style(agent.state);
        let name = if agent.state == State::Gone { QUIET } else { STRONG };
        let row = self
            .row()
            .field(look::glyph(agent.state), GLYPH, style)
            .field(look::word(agent.state), columns.word, style)
            .field(&agent.name, columns.name, name)
            .put(&format!("{:>TIME$}", span(agent.state_ms.saturating_add(self.elapsed))), QUIET);
        if columns.all < ROOMY {
            return row.line();
        }
        let (row, marks) = (row.gap(2), self.marks());
        let place = match columns.all {
            ..76 => String::new(),
            _ => clip(&format!(" {} · {}", agent.harness, agent.position), columns.all / 4),
        };
        let room = row.room().saturating_sub(width(&marks) + width(&place) + 1);
        row.put(&marks, WARNING).field(&self.doing(), room, PLAIN).put(&place, QUIET).line()
    }

    pub fn details(&self) -> Vec<Line<'static>> {
        let agent = self.agent;
        let mut lines = Vec::new();
        let mut add = |text: &str, style: Style, most: usize| {
            let row = || self.row().gap(self.columns.indent());
            let mut parts = wrap(&clip(text, self.columns.all * most), row().room());
            if parts.len() > most || most == 1 {
                let rest = parts.split_off(most - 1).join(" ");
                parts.extend((!rest.is_empty()).then_some(rest));
            }
            lines.extend(parts.iter().map(|part| row().put(part, style).line()));
        };
        if self.columns.all < ROOMY {
            add(&self.doing(), PLAIN, 1);
        }
        add(&self.control(), WARNING, 2);
        add(&self.queue(), if agent.hold_overdue { WARNING } else { PLAIN }, 4);
        add(&self.report(), PLAIN, 1);
        add(&joined(agent.degraded.iter().map(|part| Some(part.label().to_owned()))), WARNING, 2);
        add(&self.evidence(), QUIET, 1);
        lines
    }

    fn row(&self) -> Row {
        Row::new(self.columns.all).field(if self.selected { "▌" } else { "" }, GUTTER, STRONG)
    }

    /// What must not be missed when the details are folded away.
    fn marks(&self) -> String {
        let agent = self.agent;
        let marks = [
            (agent.control != Control::None).then(|| format!("[{}] ", agent.control)),
            (agent.queued > 0).then(|| format!("»{} ", agent.queued)),
        ];
        marks.into_iter().flatten().collect()
    }

    fn doing(&self) -> String {
        let agent = self.agent;
        let activity = match (agent.activity, &agent.tool) {
            (None | Some(Activity::Tool), Some(tool)) => Some(tool.clone()),
            (activity, _) => activity.map(|activity| activity.to_string()),
        };
        let counted = |n: u32, what: &str| (n > 0).then(|| format!("{n} {what}"));
        joined([
            activity,
            counted(agent.subagents, if agent.subagents == 1 { "subagent" } else { "subagents" }),
            counted(agent.background, "in background"),
            counted(agent.unread, "unread"),
            agent.topic.clone(),
        ])
    }

    fn control(&self) -> String {
        match (self.agent.control, &self.agent.control_reason) {
            (Control::None, _) => String::new(),
            (_, None) if self.columns.all >= ROOMY => String::new(),
            (control, None) => control.to_string(),
            (control, Some(reason)) => format!("{control}: {reason}"),
        }
    }

    fn queue(&self) -> String {
        match (self.agent.queued, self.agent.hold) {
            (0, _) => String::new(),
            (n, None) => format!("» {n} queued"),
            (n, Some(hold)) => {
                let remedy = hold.remedy().map(|remedy| format!(" → {remedy}")).unwrap_or_default();
                format!("» {n} queued: {}{remedy}", hold.reason())
            }
        }
    }

    fn report(&self) -> String {
        let meter = self.agent.progress.map(|percent| {
            let percent = usize::from(percent.min(100));
            format!("{}{} {percent}%", "━".repeat(percent / 10), "╌".repeat(10 - percent / 10))
        });
        joined([meter, self.agent.log.clone()])
    }

    fn evidence(&self) -> String {
        let evidence = &self.agent.evidence;
        let context = crate::context(self.agent).map(|full| format!("context {full}"));
        joined([Some(format!("{}: {}", evidence.source, evidence.detail)), context])
    }
}

fn joined(parts: impl IntoIterator<Item = Option<String>>) -> String {
    parts.into_iter().flatten().collect::<Vec<_>>().join(" · ")
}
