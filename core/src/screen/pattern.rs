//! Regular expressions over cells: a group's name can ask for an attribute.

use std::collections::BTreeMap;

use regex::{Captures, Regex, RegexBuilder};

use super::cells::{Cell, Cells};

/// What a group asks of the characters that it matched, spaces aside.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Look {
    Bold,
    Dim,
    NotDim,
    Reverse,
    /// One colour across all the groups that ask for this.
    Same,
}

const LOOKS: [(&str, Look); 5] = [
    ("bold", Look::Bold),
    ("dim", Look::Dim),
    ("not_dim", Look::NotDim),
    ("reverse", Look::Reverse),
    ("same", Look::Same),
];

#[derive(Clone, Debug)]
pub struct Pattern {
    pub regex: Regex,
    /// By group index.
    looks: Vec<(usize, Look)>,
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
            let (name, after) = after.split_once("}}").ok_or("`{{` has no closing `}}`")?;
            let part = self.0.get(name).ok_or_else(|| format!("no part {name:?} in [screen.parts]"))?;
            if depth == DEEPEST {
                return Err(format!("part {name:?} uses itself, or is nested more than {DEEPEST} deep"));
            }
            expanded += &format!("{before}(?:{})", self.expand(part, depth + 1)?);
            rest = after;
        }
        Ok(expanded + rest)
    }
}

impl Pattern {
    fn new(source: &str, groups: &[&str]) -> Result<Self, String> {
        let regex = RegexBuilder::new(source).multi_line(true).build().map_err(|error| error.to_string())?;
        let mut looks = Vec::new();
        for (index, name) in regex.capture_names().enumerate() {
            let Some(name) = name.filter(|name| !groups.contains(name)) else { continue };
            // A name can be used once in a regex, so a second group is `dim2`.
            let stem = name.trim_end_matches(|char: char| char.is_ascii_digit());
            let Some(&(_, look)) = LOOKS.iter().find(|(word, _)| *word == stem) else {
                let known: Vec<_> = groups.iter().copied().chain(LOOKS.map(|(word, _)| word)).collect();
                return Err(format!("the group name {name:?} means nothing here; use {}", known.join(", ")));
            };
            looks.push((index, look));
        }
        Ok(Self { regex, looks })
    }

    /// The first match whose groups look as their names ask.
    pub fn find<'a>(&self, cells: &'a Cells) -> Option<Captures<'a>> {
        self.regex.captures_iter(&cells.text).find(|found| self.looks_right(found, cells, 0))
    }

    /// `found` is a match in the text from byte `offset` on.
    pub fn looks_right(&self, found: &Captures, cells: &Cells, offset: usize) -> bool {
        let mut colour = None;
        self.looks.iter().all(|&(index, look)| {
            let Some(group) = found.get(index) else { return true };
            let cells = cells.at(offset + group.start()..offset + group.end());
            cells.iter().filter(|cell| !cell.char.is_whitespace()).all(|Cell { style, .. }| match look {
                Look::Bold => style.bold,
                Look::Dim => style.dim,
                Look::NotDim => !style.dim,
                Look::Reverse => style.reverse,
                Look::Same => *colour.get_or_insert(style.colour) == style.colour,
            })
        })
    }
}
