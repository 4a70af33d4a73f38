//! The commands that review an agent's work, check it, undo it and merge it, and their results.

use muxhive_protocol::{Agent, CheckReport, CheckState, Merged, UndoPlan, request};

use super::View;
use crate::frame::Feedback;
use crate::keys::Command;
use crate::panel::{Content, MergeForm, NO_KEY, Outcome, Panel, Purpose, review_draft, send};
use crate::poll::Topic;
use crate::target::Tab;
use crate::text::counted;
use crate::worktree;

impl View {
    /// Whether the Diff tab is in sight, so that its keys apply.
    pub(super) fn shows_diff(&self) -> bool {
        self.detail.tab == Tab::Diff && self.drawn.shows_tab
    }

    /// Asks the host for the unsent comments on the selected agent, if the tab that marks them is open.
    pub(super) fn load_comments(&mut self) {
        if let Some(agent) = self.selected_agent().filter(|_| self.detail.tab == Tab::Diff) {
            let key = review_draft(&agent.name);
            self.drafts.open(&key);
        }
    }

    /// Adds the comment of the open text box to the unsent ones, and closes the box.
    pub(super) fn add_comment(&mut self, comment: &str) {
        let Some(Panel { target, .. }) = &self.panel else { return };
        let key = review_draft(target);
        let earlier = self.drafts.text(&key);
        // The person may have edited the end of the earlier ones.
        let gap = if earlier.is_empty() || earlier.ends_with("\n\n") { "" } else { "\n\n" };
        let all = [earlier, gap, comment].concat();
        self.drafts.set(key, all);
        self.close_and_delete_draft();
        let key = Command::SendComments.key_name();
        self.show_success(format!("Noted. {key} shows all your comments, and sends them as one message."));
    }

    /// Returns the outcome of a command that acts on an agent's work.
    pub(super) fn outcome_for_work(&self, command: Command, agent: &Agent) -> Outcome<Panel> {
        let target = agent.name.clone();
        match command {
            Command::Comment if self.shows_diff() => match self.detail.comment_subject() {
                Some(subject) => Panel::text_box(target, Purpose::Comment(subject)).open(),
                None => Outcome::IgnoreWords("There is no line to comment on"),
            },
            Command::SendComments if self.shows_diff() => Panel::text_box(target, Purpose::Review).open(),
            Command::SendFailure if worktree::failure(agent).is_some() => {
                send(request::SendFailure { target })
            }
            Command::SendFailure => Outcome::IgnoreWords("It has no failed check and no conflict"),
            Command::Check | Command::Undo | Command::Merge if agent.changes.is_none() => {
                Outcome::IgnoreWords("It is not known to be in a worktree")
            }
            Command::Check if agent.check == Some(CheckState::Running) => {
                Outcome::IgnoreWords("Its check is running")
            }
            Command::Check => send(request::Check { target }),
            Command::Undo => Panel::new(target, Content::Undo(None)).open(),
            Command::Merge => Panel::new(target, Content::Merge(MergeForm::default())).open(),
            _ => Outcome::IgnoreWords(NO_KEY),
        }
    }

    /// Shows a check's result, and the last line that a failed one printed.
    pub(super) fn show_checked(&mut self, CheckReport { agent, check, output, .. }: CheckReport) {
        match check {
            CheckState::Passed => self.show_success(format!("{agent}'s check has passed.")),
            CheckState::Failed => {
                let last = output.lines().rfind(|line| !line.trim().is_empty());
                let last = last.map(|line| format!(": {line}")).unwrap_or_default();
                self.show_failure(format!("{agent}'s check has failed{last}"));
            }
            other => self.show_success(format!("{agent}'s check is {other}.")),
        }
    }

    pub(super) fn show_undone(&mut self, UndoPlan { agent, files, .. }: UndoPlan) {
        self.poller.forget(|topic| topic == Topic::Diff);
        let files = counted(files.len(), "file");
        let key = Command::Undo.key_name();
        self.show_success(format!("Undone, in {files} of {agent}. {key} takes that back."));
    }

    pub(super) fn show_merged(&mut self, Merged { name, branch, base, removed, notes, .. }: Merged) {
        if removed {
            self.drafts.set(review_draft(&name), String::new());
        }
        let end = if removed { ", and its worktree is removed" } else { "" };
        self.show_success(format!("{branch} is merged into {base}{end}."));
        self.feedback.extend(notes.into_iter().map(Feedback::Success));
    }
}
