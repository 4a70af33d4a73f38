//! Making a host's text inert and short, before anything else here sees it.

use muxhive_core::screen::{Capture, coloured_text};
use muxhive_floor::printable;
use serde_json::Value;

/// How much of a JSON value is kept.
#[derive(Clone, Copy)]
pub struct Bounds {
    /// The most characters of a string.
    pub chars: usize,
    /// The most items of a list.
    pub items: usize,
}

impl Bounds {
    /// Keeps everything, for a value that the length of a line bounds well enough.
    pub const NONE: Self = Self { chars: usize::MAX, items: usize::MAX };
}

/// The most characters of a screen with its colours.
const MAX_SCREEN_CHARS: usize = 200_000;

/// The most characters of a name.
const MAX_WORD_CHARS: usize = 48;

/// Cuts every string and list of a value to its bounds, and replaces whatever a terminal would act on. Line breaks
/// and tabs stay, as they do in the text of this machine's agents, and so do the colours of a screen.
pub fn value(value: &mut Value, bounds: Bounds) {
    match value {
        Value::String(text) => *text = keeping(&['\n', '\t'], &cut(text, bounds.chars)),
        Value::Array(items) => {
            items.truncate(bounds.items);
            items.iter_mut().for_each(|item| self::value(item, bounds));
        }
        Value::Object(fields) => {
            for (name, field) in fields {
                match field {
                    Value::String(ansi) if name == "ansi" => *ansi = screen(ansi),
                    _ => self::value(field, bounds),
                }
            }
        }
        _ => {}
    }
}

/// Returns a text as one inert line of up to `chars` characters.
pub fn line(text: &str, chars: usize) -> String {
    printable(&cut(text.trim(), chars))
}

/// Returns a text as a name or a pane id, which can pass for no option, list, group or host.
pub fn word(text: &str) -> String {
    let plain = |c: char| if c.is_alphanumeric() || matches!(c, '-' | '_' | '.' | '%') { c } else { '_' };
    let word: String = text.trim_start_matches('-').chars().take(MAX_WORD_CHARS).map(plain).collect();
    if word.is_empty() { "_".into() } else { word }
}

/// Returns a screen whose only escape sequences are colours.
fn screen(ansi: &str) -> String {
    let capture = Capture { ansi: cut(ansi, MAX_SCREEN_CHARS), ..Capture::default() };
    keeping(&['\n', '\x1b'], &coloured_text(&capture))
}

/// Replaces each character that a terminal would act on, except these.
fn keeping(kept: &[char], text: &str) -> String {
    let keep_end = |part: &str| match part.strip_suffix(kept) {
        Some(start) => printable(start) + &part[start.len()..],
        None => printable(part),
    };
    text.split_inclusive(kept).map(keep_end).collect()
}

fn cut(text: &str, chars: usize) -> String {
    match text.char_indices().nth(chars) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_line_breaks_tabs_and_the_colours_of_a_screen_are_left() {
        let mut reply = json!({
            "list": ["a\x1b[2J\n\tb\u{9b}\u{202e}", "0123456789ab", "third"],
            "ansi": "\x1b]52;c;eA==\x07\x1b[31mred\x1b[2J\u{202e}",
        });
        value(&mut reply, Bounds { chars: 10, items: 2 });
        assert_eq!(reply["list"], json!(["a␛[2J\n\tb\u{fffd}\u{fffd}", "0123456789…"]));
        let ansi = reply["ansi"].as_str().unwrap();
        assert!(
            ansi.starts_with("\x1b[0;31mred") && !ansi.contains(['\x07', ']', 'J', '\u{202e}']),
            "{ansi:?}"
        );
    }

    #[test]
    fn a_name_cannot_pass_for_an_option_a_list_or_an_agent_of_another_host() {
        assert_eq!(
            ["--all", "a,b", "api@lab", "#(x)", "", "%3"].map(word),
            ["all", "a_b", "api_lab", "__x_", "_", "%3"]
        );
    }
}
