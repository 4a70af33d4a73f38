//! Chooses the keys that the last line of the screen names.

use muxhive_protocol::Agent;

use super::View;
use super::commands::{is_unread, would_resume};
use crate::frame::hint_row;
use crate::keys::Command::*;
use crate::keys::Hint;
use crate::panel::review_draft;
use crate::plan;
use crate::row::Row;
use crate::target::{Place, Tab};
use crate::worktree;

impl View {
    /// Draws the hints. `hidden` counts the lines that are out of sight, where no border does.
    pub(super) fn hint_row(&self, hidden: [usize; 2], cols: usize) -> Row {
        match &self.panel {
            Some(panel) => hint_row(&panel.hints(self.can_edit), &[(Back, "back")], hidden, cols),
            None if self.detail.focused => {
                hint_row(&self.hints(), &[(Back, "back"), (Help, "keys")], hidden, cols)
            }
            None => hint_row(&self.hints(), &[(Help, "keys"), (Close, "close")], hidden, cols),
        }
    }

    /// Returns the hints for what is selected or marked, the most useful first.
    fn hints(&self) -> Vec<Hint> {
        let pause = (Pause, if would_resume(&self.chosen_agents()) { "resume" } else { "pause" });
        match (self.list.selected(), self.selected_agent()) {
            (_, Some(_)) if self.detail.tab == Tab::Queue && self.drawn.shows_tab => {
                vec![
                    (MoveFirst, "first"),
                    (Cancel, "cancel"),
                    (Retry, "try again"),
                    (Hold, "hold"),
                    (Release, "release"),
                ]
            }
            (_, Some(agent)) if self.shows_diff() => self.review_hints(agent),
            _ if !self.list.marked.is_empty() => {
                vec![(Message, "message marked"), pause, (Halt, "halt"), (Mark, "mark"), (Back, "unmark")]
            }
            (Some(Place::Project(_)), _) => vec![(Fold, "fold"), (Mark, "mark its agents"), (Spawn, "start")],
            (_, Some(agent)) => self.agent_hints(agent, pause),
            _ => vec![(Spawn, "start an agent")],
        }
    }

    fn review_hints(&self, agent: &Agent) -> Vec<Hint> {
        let has_comments = !self.drafts.text(&review_draft(&agent.name)).is_empty();
        let is_in_worktree = agent.changes.is_some();
        let hints = [
            (!self.detail.focused).then_some((ShowDiff, "move in the diff")),
            Some((Comment, "comment")),
            has_comments.then_some((SendComments, "send comments")),
            worktree::failure(agent).map(|_| (SendFailure, "have it fixed")),
            Some((NextFile, "next file")),
            is_in_worktree.then_some((Merge, "merge")),
            is_in_worktree.then_some((Check, "check")),
            is_in_worktree.then_some((Undo, "undo")),
            is_in_worktree
                .then_some((BranchOrTurn, if self.detail.diffs_turn { "branch" } else { "last turn" })),
            Some((Zoom, "zoom")),
        ];
        hints.into_iter().flatten().collect()
    }

    fn agent_hints(&self, agent: &Agent, pause: Hint) -> Vec<Hint> {
        let asks =
            agent.approval.is_some() || agent.hive.as_ref().is_some_and(|hive| hive.question.is_some());
        let has_mail = self.floor.as_ref().is_some_and(|floor| floor.mail > 0);
        let has_hive = has_mail || self.agents().iter().any(|agent| agent.hive.is_some());
        let hints = [
            asks.then_some((Answer, "answer")),
            plan::reset(agent)
                .map(|_| (GoOn, if plan::will_be_told(agent) { "do not go on" } else { "go on" })),
            crate::trampling::to_allow(agent).map(|_| (Allow, "allow once")),
            is_unread(agent).then_some((MarkRead, "mark read")),
            worktree::failure(agent).map(|_| (SendFailure, "have it fixed")),
            agent.changes.filter(|changes| changes.files > 0).map(|_| (ShowDiff, "review")),
            Some((Enter, "jump")),
            Some((Message, "message")),
            Some((NextTab, if self.drawn.shows_tab { "tabs" } else { "read" })),
            has_hive.then_some((ShowMail, "mail")),
            Some((Mark, "mark")),
            Some(pause),
            has_hive.then_some((ShowTasks, "tasks")),
            Some((SelectNext, "next")),
            self.drawn.shows_tab.then_some((Zoom, "zoom")),
            Some((Office, if self.shows_office() { "list" } else { "office" })),
            Some((Spawn, "start")),
            Some((Steer, "steer")),
            Some((Halt, "halt")),
            Some((Handoff, "hand off")),
            Some((Filter, "filter")),
        ];
        hints.into_iter().flatten().collect()
    }
}
