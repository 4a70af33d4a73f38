//! Reads the arguments of a program all of whose options are known, as `getopt_long` does.

use crate::gate::programs::has_word;

/// A program's arguments, sorted into options and operands.
#[derive(Default)]
pub struct Options<'a> {
    /// Each option with its value. `-fd` gives `-f` and `-d`.
    pub given: Vec<(String, Option<&'a str>)>,
    pub operands: Vec<&'a str>,
    /// How many operands come before `--`, if that is among the arguments.
    pub dashes_at: Option<usize>,
}

impl<'a> Options<'a> {
    /// Reads arguments. `with_value` lists the options that take a value, separated by spaces.
    pub fn parse(arguments: impl IntoIterator<Item = &'a String>, with_value: &str) -> Self {
        let mut options = Self::default();
        let mut words = arguments.into_iter().map(String::as_str);
        while let Some(word) = words.next() {
            if options.dashes_at.is_some() || !word.starts_with('-') || word == "-" {
                options.operands.push(word);
            } else if word == "--" {
                options.dashes_at = Some(options.operands.len());
            } else if word.starts_with("--") {
                options.given.push(match word.split_once('=') {
                    Some((name, value)) => (name.to_owned(), Some(value)),
                    None if has_word(with_value, word) => (word.to_owned(), words.next()),
                    None => (word.to_owned(), None),
                });
            } else {
                for (at, letter) in word.char_indices().skip(1) {
                    let name = format!("-{letter}");
                    if has_word(with_value, &name) {
                        let attached = Some(&word[at + letter.len_utf8()..]).filter(|rest| !rest.is_empty());
                        options.given.push((name, attached.or_else(|| words.next())));
                        break;
                    }
                    options.given.push((name, None));
                }
            }
        }
        options
    }

    /// Whether any option of a list is given.
    pub fn has(&self, list: &str) -> bool {
        self.given.iter().any(|(name, _)| has_word(list, name))
    }

    /// Returns the values that the options of a list are given.
    pub fn values(&self, list: &str) -> Vec<&'a str> {
        self.given.iter().filter(|(name, _)| has_word(list, name)).filter_map(|(_, value)| *value).collect()
    }
}
