//! The Diff tab: an agent's files and their diff, with a cursor on the line that a comment would be about.

mod draw;
mod entries;

use muxhive_protocol::{ChangedFile, Diff};

use crate::page::Scroll;
use crate::text::{clip, reveal};
use crate::worktree::shown_path;
use entries::{Entry, Kind};

/// The most columns of a line that a comment quotes.
const MAX_QUOTE_WIDTH: usize = 200;

/// A diff that is being read. Only its visible lines are ever laid out.
pub(crate) struct Review {
    diff: Diff,
    entries: Vec<Entry>,
    /// The index of the first visible entry.
    top: usize,
}

/// The file or line that a comment is about.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Subject {
    /// The file and the line, such as `src/cart.ts:12`.
    pub place: String,
    /// The line as the diff has it, unless the comment is about the whole file.
    pub quote: Option<String>,
}

impl Subject {
    /// Returns a comment as the agent gets it: the place, the quoted line, the text and an empty line.
    pub fn with_comment(&self, text: &str) -> String {
        let quote = self.quote.as_ref().map(|line| format!("> {line}\n")).unwrap_or_default();
        format!("{}\n{quote}{}\n\n", self.place, text.trim())
    }
}

impl Review {
    /// Makes the review of a diff. If it replaces an `earlier` one, the cursor stays on its line or else its file.
    pub fn new(diff: Diff, earlier: Option<Self>, cursor: &mut Scroll) -> Self {
        let mut review = Self { entries: entries::of(&diff), diff, top: 0 };
        let found = earlier.as_ref().and_then(|earlier| review.find(earlier, cursor.at));
        if let Some((at, earlier)) = found.zip(earlier) {
            review.top = at.saturating_sub(cursor.at.saturating_sub(earlier.top));
        }
        cursor.at = found.unwrap_or(0);
        cursor.max = review.entries.len().saturating_sub(1);
        review
    }

    /// Returns the index of the entry that is most like the one at `index` of another review.
    fn find(&self, other: &Self, index: usize) -> Option<usize> {
        let wanted = other.entries.get(index)?;
        let file = self.diff.files.iter().position(|file| file.path == other.file(wanted).path)?;
        let heading = self.heading(file)?;
        if wanted.kind == Kind::Listed {
            return Some(file);
        }
        let expected = heading + index - other.heading(wanted.file)?;
        let is_same = |entry: &Entry| {
            std::mem::discriminant(&entry.kind) == std::mem::discriminant(&wanted.kind)
                && self.text(entry) == other.text(wanted)
        };
        let in_file = (heading..self.entries.len()).take_while(|at| self.entries[*at].file == file);
        let same = in_file.filter(|at| is_same(&self.entries[*at]));
        Some(same.min_by_key(|at| at.abs_diff(expected)).unwrap_or(heading))
    }

    fn heading(&self, file: usize) -> Option<usize> {
        self.entries.iter().position(|entry| entry.file == file && entry.kind == Kind::Heading)
    }

    fn file(&self, entry: &Entry) -> &ChangedFile {
        &self.diff.files[entry.file]
    }

    fn text(&self, entry: &Entry) -> &str {
        &self.file(entry).patch.as_deref().unwrap_or_default()[entry.text.clone()]
    }

    /// Moves the cursor from a file in the list to its patch. On anything else it stays.
    pub fn open_listed(&mut self, cursor: &mut Scroll) {
        let listed = self.entries.get(cursor.at).filter(|entry| entry.kind == Kind::Listed);
        if let Some(heading) = listed.and_then(|entry| self.heading(entry.file)) {
            self.show_from(heading, cursor);
        }
    }

    /// Moves the cursor to the next file's patch, if there is one.
    pub fn next_file(&mut self, cursor: &mut Scroll) {
        let mut later = cursor.at + 1..self.entries.len();
        if let Some(heading) = later.find(|at| self.entries[*at].kind == Kind::Heading) {
            self.show_from(heading, cursor);
        }
    }

    /// Moves the cursor back to the start of a patch, or from the first one to the list.
    pub fn previous_file(&mut self, cursor: &mut Scroll) {
        let heading = self.entries.iter().take(cursor.at).rposition(|entry| entry.kind == Kind::Heading);
        self.show_from(heading.unwrap_or(0), cursor);
    }

    fn show_from(&mut self, index: usize, cursor: &mut Scroll) {
        cursor.at = index;
        self.top = index;
    }

    /// Returns what a comment on the entry with this index is about.
    pub fn subject(&self, index: usize) -> Option<Subject> {
        let entry = self.entries.get(index)?;
        let text = clip(self.text(entry).trim(), MAX_QUOTE_WIDTH);
        let quote = entry.kind.sign_and_number().filter(|_| !text.is_empty()).map(|_| reveal(&text));
        Some(Subject { place: self.place(entry), quote })
    }

    fn place(&self, entry: &Entry) -> String {
        let file = self.file(entry);
        match entry.kind {
            Kind::Added(number) | Kind::Unchanged(number) => format!("{}:{number}", shown_path(&file.path)),
            Kind::Removed(number) => {
                let path = shown_path(file.old_path.as_ref().unwrap_or(&file.path));
                format!("{path}:{number} (a removed line, by its old number)")
            }
            _ => shown_path(&file.path),
        }
    }
}
