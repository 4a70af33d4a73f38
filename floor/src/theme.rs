//! Each state's glyph, word and colour.

use muxhive_protocol::{Agent, State};
use ratatui::style::{Color, Style};

pub(crate) const PLAIN: Style = Style::new();
pub(crate) const DIM: Style = Style::new().dim();
pub(crate) const BOLD: Style = Style::new().bold();
pub(crate) const WARNING: Style = Style::new().fg(Color::Yellow);
pub(crate) const ERROR: Style = Style::new().fg(Color::Red).bold();
/// The colour of the selection, the marks and the focused border, which no state has.
pub(crate) const ACCENT: Style = Style::new().fg(Color::LightBlue);
pub(crate) const ADDED: Style = Style::new().fg(Color::Green);
pub(crate) const REMOVED: Style = Style::new().fg(Color::Red);
pub(crate) const HUNK: Style = Style::new().fg(Color::Cyan);
pub(crate) const REVERSED: Style = Style::new().reversed();

/// Returns the style of an agent's light. A snoozed agent's light has no colour.
pub(crate) fn light_style(agent: &Agent) -> Style {
    if agent.snoozed { DIM } else { style(agent.state) }
}

/// Returns the style of an agent's name, which is dim if the agent has exited or is snoozed.
pub(crate) fn name_style(agent: &Agent) -> Style {
    if agent.state == State::Gone || agent.snoozed { DIM } else { BOLD }
}

/// Returns the one-column symbol that stands for a state.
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

/// Returns a state's name as a person reads it, such as `needs you`.
pub fn word(state: State) -> &'static str {
    match state {
        State::NeedsYou => "needs you",
        other => other.word(),
    }
}

/// Returns the colour and weight in which a state is drawn.
pub(crate) fn style(state: State) -> Style {
    match state {
        State::NeedsYou => WARNING.bold(),
        State::Error => ERROR,
        State::Done => PLAIN.fg(Color::Green),
        State::Working => PLAIN.fg(Color::Cyan),
        State::Unknown => PLAIN.fg(Color::Magenta),
        State::Idle | State::Gone => DIM,
    }
}
