//! The panels that ask before a turn is undone or a branch is merged.

use muxhive_protocol::{MergeMethod, UndoPlan, request};

use super::outcome::{Outcome, send_and_close};
use crate::keys::Command;
use crate::page::Page;
use crate::row::{Row, paragraph};
use crate::target::ClickTarget;
use crate::text::counted;
use crate::theme::{BOLD, DIM, PLAIN, WARNING};
use crate::worktree::put_file;

/// Each way to merge, in the order of its digit, with its name and what it does.
const METHODS: [(MergeMethod, &str, &str); 3] = [
    (MergeMethod::Merge, "Merge", "keeps its commits as they are"),
    (MergeMethod::Squash, "Squash", "makes one commit of them"),
    (MergeMethod::Rebase, "Rebase", "copies each onto the base"),
];

/// The choices for a merge that has yet to be confirmed.
#[derive(Default)]
pub(crate) struct MergeForm {
    method: MergeMethod,
    keep: bool,
}

impl MergeForm {
    /// Runs a command. Returns `None` if the form has no use for it.
    pub fn command<Panel>(&mut self, command: Command, target: String) -> Option<Outcome<Panel>> {
        match command {
            Command::Pick(number) => self.method = METHODS.get(number.checked_sub(1)? as usize)?.0,
            Command::Mark => self.keep = !self.keep,
            Command::Yes => {
                return Some(send_and_close(request::Merge { target, method: self.method, keep: self.keep }));
            }
            _ => return None,
        }
        Some(Outcome::Stay)
    }

    pub fn draw(&self, cols: usize) -> Vec<Row> {
        let consequence = match self.keep {
            true => "Its check runs first. The agent, its worktree and its branch stay.",
            false => "Its check runs first. Then the agent ends, and its window, worktree and branch go.",
        };
        let choice = |((method, name, effect), number): (&(MergeMethod, &str, &str), u32)| {
            let row =
                Row::selectable(cols, *method == self.method, ClickTarget::Command(Command::Pick(number)));
            row.put(&format!("{number} "), BOLD).field(name, 8, PLAIN).put(effect, DIM)
        };
        paragraph(consequence, PLAIN, cols).into_iter().chain(METHODS.iter().zip(1..).map(choice)).collect()
    }

    /// Returns the label of the key that switches between keeping and removing the worktree.
    pub fn keep_label(&self) -> &'static str {
        if self.keep { "remove the worktree" } else { "keep the worktree" }
    }
}

/// Writes what an undo would change.
pub(super) fn write_undo(plan: &UndoPlan, page: &mut Page) {
    // The notes come first, since a long list would push them out of sight.
    for note in &plan.notes {
        page.note(note, WARNING);
    }
    let what = if plan.redo { "the last undo" } else { "its last turn" };
    let files = counted(plan.files.len(), "file");
    page.note(&format!("This undoes {what}, and changes {files}:"), BOLD);
    let cols = page.cols;
    page.rows(plan.files.iter().map(|file| put_file(Row::new(cols).gap(1), file, PLAIN)));
    page.blank();
    page.note("The present files are saved first, so this can be undone too.", DIM);
}
