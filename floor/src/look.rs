//! Each state's glyph, word and colour, and how cells reach a terminal.

use std::borrow::Cow;

use muxhive_protocol::{Agent, State};
use ratatui::style::{Color, Modifier, Style};
use ratatui::text::Line;

pub(crate) const PLAIN: Style = Style::new();
pub(crate) const QUIET: Style = Style::new().dim();
pub(crate) const STRONG: Style = Style::new().bold();
pub(crate) const WARNING: Style = Style::new().fg(Color::Yellow);
pub(crate) const ALARM: Style = Style::new().fg(Color::Red).bold();
pub(crate) const MARKED: Style = Style::new().reversed();

/// A snoozed agent keeps its glyph and word, and loses its colour.
pub(crate) fn style_of(agent: &Agent) -> Style {
    if agent.snoozed { QUIET } else { style(agent.state) }
}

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

/// The text with each of our own marks as one ASCII character, if the style asks for that.
pub fn plain<'a>(text: &'a str, style: &muxhive_protocol::Style) -> Cow<'a, str> {
    const MARKS: [(&str, char); 14] = [
        ("▲", '!'),
        ("✗", 'x'),
        ("✓", '+'),
        ("●", '*'),
        ("○", 'o'),
        ("·╌", '.'),
        ("…", '~'),
        ("▌»→", '>'),
        ("↑", '^'),
        ("↓", 'v'),
        ("─", '-'),
        ("━‖", '='),
        ("■", '#'),
        ("↻", '@'),
    ];
    let ascii = |c: char| match c {
        '│' => '|',
        '╭' | '╮' | '╰' | '╯' => '+',
        '\u{2400}'..='\u{2421}' | '\u{fffd}' => '?',
        _ => MARKS.iter().find(|(marks, _)| marks.contains(c)).map_or(c, |(_, ascii)| *ascii),
    };
    if style.ascii && !text.is_ascii() {
        text.chars().map(ascii).collect::<String>().into()
    } else {
        text.into()
    }
}

/// A line as text and SGR sequences, which leaves no attribute switched on.
pub fn ansi(line: &Line, style: &muxhive_protocol::Style) -> String {
    let mut out = String::new();
    for span in &line.spans {
        let has = |modifier| span.style.add_modifier.contains(modifier);
        let colour = match span.style.fg.filter(|_| style.colour) {
            Some(Color::Red) => ";31",
            Some(Color::Green) => ";32",
            Some(Color::Yellow) => ";33",
            Some(Color::Magenta) => ";35",
            Some(Color::Cyan) => ";36",
            _ => "",
        };
        let bold = if has(Modifier::BOLD) { ";1" } else { "" };
        let dim = if has(Modifier::DIM) { ";2" } else { "" };
        let reverse = if has(Modifier::REVERSED) { ";7" } else { "" };
        let text = plain(&span.content, style);
        match [colour, bold, dim, reverse] {
            ["", "", "", ""] => out.push_str(&text),
            _ => out.extend(["\x1b[0", colour, bold, dim, reverse, "m", &text, "\x1b[0m"]),
        }
    }
    out
}
