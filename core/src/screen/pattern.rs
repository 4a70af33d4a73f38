//! Regular expressions over cells: a group's name can ask for an attribute.

use std::collections::BTreeMap;

use regex::{Captures, Regex, RegexBuilder};

use super::cells::{Cell, Cells, Colour};

/// What a group asks of the characters that it matched, spaces aside.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Look {
    Bold,
    Dim,
    /// Dim or grey: themes show a hint in either way.
    Faint,
    Coloured,
    Reverse,
    /// One colour across all the groups that ask for this.
    Same,
}

const LOOKS: [(&str, Look); 6] = [
    ("bold", Look::Bold),
    ("dim", Look::Dim),
    ("faint", Look::Faint),
    ("coloured", Look::Coloured),
    ("reverse", Look::Reverse),
    ("same", Look::Same),
];

#[derive(Clone, Debug)]
pub struct Pattern {
    pub regex: Regex,
    /// A group's index, its look, and whether it must have that look or lack it.
    looks: Vec<(usize, Look, bool)>,
}

/// The `[screen.parts]` table: pieces of patterns, used as `{{name}}`.
pub struct Parts<'a>(pub &'a BTreeMap<String, String>);

impl Parts<'_> {
    /// `groups` are the names that mean something where this pattern is used.
    pub fn compile(&self, key: &str, source: &str, groups: &[&str]) -> Result<Pattern, String> {
        self.expand(source, 0)
            .and_then(|source| Pattern::new(&source, groups))
            .map_err(|cause| format!("screen.{key}: {cause}"))
    }

    fn expand(&self, source: &str, depth: usize) -> Result<String, String> {
        const DEEPEST: usize = 4;
        let mut expanded = String::new();
        let mut rest = source;
        while let Some((before, after)) = rest.split_once("{{") {
            let (name, after) =
                after.split_once("}}").ok_or("`{{` has no closing `}}`; write a part as `{{name}}`")?;
            let part = self.0.get(name).ok_or_else(|| {
                format!("no part {name:?} in [screen.parts]; there are {:?}", self.0.keys())
            })?;
            if depth == DEEPEST {
                return Err(format!(
                    "part {name:?} uses itself, or is nested more than {DEEPEST} deep; write it out"
                ));
            }
            expanded += &format!("{before}(?:{})", self.expand(part, depth + 1)?);
            rest = after;
        }
        Ok(expanded + rest)
    }
}

impl Pattern {
    fn new(source: &str, groups: &[&str]) -> Result<Self, String> {
        let regex = RegexBuilder::new(source).multi_line(true).build().map_err(|error| {
            // The last line is the cause; the others repeat the pattern with its parts put in.
            let error = error.to_string();
            let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
            format!(
                "{cause}; mend the regular expression, and put a `\\` before any sign that is meant as text"
            )
        })?;
        let mut looks = Vec::new();
        for (index, name) in regex.capture_names().enumerate() {
            let Some(name) = name.filter(|name| !groups.contains(name)) else { continue };
            // A name can be used once in a regex, so a second group is `dim2`.
            let stem = name.trim_end_matches(|char: char| char.is_ascii_digit());
            let (stem, wanted) = stem.strip_prefix("not_").map_or((stem, true), |stem| (stem, false));
            let Some(&(_, look)) = LOOKS.iter().find(|(word, _)| *word == stem) else {
                let known: Vec<_> = groups.iter().copied().chain(LOOKS.map(|(word, _)| word)).collect();
                return Err(format!("the group name {name:?} means nothing here; use {}", known.join(", ")));
            };
            looks.push((index, look, wanted));
        }
        Ok(Self { regex, looks })
    }

    /// The first match whose groups look as their names ask.
    pub fn find<'a>(&self, cells: &'a Cells) -> Option<Captures<'a>> {
        self.regex.captures_iter(&cells.text).find(|found| self.looks_right(found, cells, 0))
    }

    /// The cells, with spaces in place of every match that looks right.
    pub fn erase(&self, cells: Cells) -> Cells {
        let found = self.regex.captures_iter(&cells.text).filter(|found| self.looks_right(found, &cells, 0));
        let bytes: Vec<_> = found.filter_map(|found| Some(found.get(0)?.range())).collect();
        if bytes.is_empty() { cells } else { cells.blanked(&bytes) }
    }

    /// `found` is a match in the text from byte `offset` on.
    pub fn looks_right(&self, found: &Captures, cells: &Cells, offset: usize) -> bool {
        let mut colour = None;
        self.looks.iter().all(|&(index, look, wanted)| {
            let Some(group) = found.get(index) else { return true };
            let cells = cells.at(offset + group.start()..offset + group.end());
            let mut has = |Cell { style, .. }: &Cell| match look {
                Look::Bold => style.bold,
                Look::Dim => style.dim,
                Look::Faint => style.dim || style.colour.is_grey(),
                Look::Coloured => style.colour != Colour::Default,
                Look::Reverse => style.reverse,
                Look::Same => *colour.get_or_insert(style.colour) == style.colour,
            };
            cells.iter().filter(|cell| !cell.char.is_whitespace()).all(|cell| has(cell) == wanted)
        })
    }
}
