//! Each state's glyph, word and colour, and how cells reach a terminal.

use muxhive_protocol::State;
use ratatui::style::{Color, Modifier, Style};
use ratatui::text::Line;

pub(crate) const PLAIN: Style = Style::new();
pub(crate) const QUIET: Style = Style::new().dim();
pub(crate) const STRONG: Style = Style::new().bold();
pub(crate) const WARNING: Style = Style::new().fg(Color::Yellow);
pub(crate) const ALARM: Style = Style::new().fg(Color::Red).bold();

pub fn glyph(state: State) -> &'static str {
    match state {
        State::NeedsYou => "▲",
        State::Error => "✗",
        State::Done => "✓",
        State::Working => "●",
        State::Unknown => "?",
        State::Idle => "○",
        State::Gone => "·",
    }
}

pub fn word(state: State) -> &'static str {
    match state {
        State::NeedsYou => "needs you",
        other => other.word(),
    }
}

pub(crate) fn style(state: State) -> Style {
    match state {
        State::NeedsYou => WARNING.bold(),
        State::Error => ALARM,
        State::Done => PLAIN.fg(Color::Green),
        State::Working => PLAIN.fg(Color::Cyan),
        State::Unknown => PLAIN.fg(Color::Magenta),
        State::Idle | State::Gone => QUIET,
    }
}

/// Whether to use the terminal's own colours, or none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Palette {
    #[default]
    Terminal,
    None,
}

impl Palette {
    /// From the value of `NO_COLOR`.
    pub fn from_no_color(value: Option<&str>) -> Self {
        if value.is_some_and(|value| !value.is_empty()) { Self::None } else { Self::Terminal }
    }
}

/// A line as text and SGR sequences, which leaves no attribute switched on.
pub fn ansi(line: &Line, palette: Palette) -> String {
    let mut out = String::new();
    for span in &line.spans {
        let has = |modifier| span.style.add_modifier.contains(modifier);
        let colour = match span.style.fg.filter(|_| palette == Palette::Terminal) {
            Some(Color::Red) => ";31",
            Some(Color::Green) => ";32",
            Some(Color::Yellow) => ";33",
            Some(Color::Magenta) => ";35",
            Some(Color::Cyan) => ";36",
            _ => "",
        };
        let bold = if has(Modifier::BOLD) { ";1" } else { "" };
        let dim = if has(Modifier::DIM) { ";2" } else { "" };
        match [colour, bold, dim] {
            ["", "", ""] => out.push_str(&span.content),
            _ => out.extend(["\x1b[0", colour, bold, dim, "m", &span.content, "\x1b[0m"]),
        }
    }
    out
}
