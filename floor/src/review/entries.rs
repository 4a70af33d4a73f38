//! Turns a diff into the lines that the cursor moves over: the list of files, and then each file's patch.

use std::ops::Range;

use muxhive_protocol::{ChangedFile, Diff};

/// One line of the Diff tab, which may wrap over several rows.
pub(super) struct Entry {
    /// The index of the file that the line is about.
    pub file: usize,
    pub kind: Kind,
    /// The line's bytes in the file's patch, without its sign.
    pub text: Range<usize>,
}

/// What an [`Entry`] is. A number is the line's in the new file, or for a removed line in the old one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// The file's line in the list at the top.
    Listed,
    /// The line above the file's patch.
    Heading,
    /// The line that stands for a patch that was left out.
    LeftOut,
    /// A line of git's about the file, such as its new mode.
    Remark,
    HunkHeader,
    Unchanged(u32),
    Added(u32),
    Removed(u32),
}

impl Kind {
    /// Returns the sign and the number of a line of a file, or `None` for any other entry.
    pub fn sign_and_number(self) -> Option<(&'static str, u32)> {
        match self {
            Self::Unchanged(number) => Some((" ", number)),
            Self::Added(number) => Some(("+", number)),
            Self::Removed(number) => Some(("-", number)),
            _ => None,
        }
    }
}

pub(super) fn of(diff: &Diff) -> Vec<Entry> {
    let listed = (0..diff.files.len()).map(|file| Entry { file, kind: Kind::Listed, text: 0..0 });
    let mut entries = Vec::from_iter(listed);
    for (index, file) in diff.files.iter().enumerate() {
        add_patch(&mut entries, index, file);
    }
    entries
}

fn add_patch(entries: &mut Vec<Entry>, index: usize, file: &ChangedFile) {
    let mut add = |kind, text| entries.push(Entry { file: index, kind, text });
    add(Kind::Heading, 0..0);
    let Some(patch) = &file.patch else {
        if !file.binary {
            add(Kind::LeftOut, 0..0);
        }
        return;
    };
    // The numbers of the next line in the old and the new file, or `None` outside a hunk.
    let mut next: Option<(u32, u32)> = None;
    let mut start = 0;
    for line in patch.split_terminator('\n') {
        let whole = start..start + line.len();
        start = whole.end + 1;
        let unsigned = (whole.start + 1).min(whole.end)..whole.end;
        match (line.bytes().next(), &mut next) {
            (Some(b'+'), Some((_, new))) => add(Kind::Added(advance(new)), unsigned),
            (Some(b'-'), Some((old, _))) => add(Kind::Removed(advance(old)), unsigned),
            (Some(b' ') | None, Some((old, new))) => {
                advance(old);
                add(Kind::Unchanged(advance(new)), unsigned);
            }
            (Some(b'\\'), _) => add(Kind::Remark, whole),
            _ => {
                next = hunk_start(line);
                if next.is_some() {
                    add(Kind::HunkHeader, whole);
                } else if !is_redundant(line) {
                    add(Kind::Remark, whole);
                }
            }
        }
    }
}

/// Returns a line number, and moves it on to the next line.
fn advance(number: &mut u32) -> u32 {
    std::mem::replace(number, number.saturating_add(1))
}

/// Reads the first line numbers in a header such as `@@ -1,3 +1,4 @@`.
fn hunk_start(header: &str) -> Option<(u32, u32)> {
    let mut words = header.strip_prefix("@@ ")?.split(' ');
    let mut first = |sign: char| words.next()?.strip_prefix(sign)?.split(',').next()?.parse().ok();
    Some((first('-')?, first('+')?))
}

/// Whether a line before a patch's first hunk says nothing more than the file's heading does.
fn is_redundant(line: &str) -> bool {
    let starts = ["diff ", "index ", "--- ", "+++ ", "rename ", "similarity ", "Binary "];
    starts.iter().any(|start| line.starts_with(start)) || line.ends_with(" file mode 100644")
}
