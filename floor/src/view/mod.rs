//! The view's state: the latest floor, and what the person has selected, opened and typed.

mod answers;
mod commands;
mod draw;
mod hints;
mod input;
mod polls;
mod review;
mod sent;
mod text_box;
mod typing_lock;
mod unsent;

use muxhive_protocol::{Agent, Floor, HiveCall, Layout, Millis, Request, Style, request};

use crate::change::Change;
use crate::detail::Detail;
use crate::drafts::Drafts;
use crate::frame::Feedback;
use crate::list::List;
use crate::office::Office;
use crate::panel::{Panel, Purpose};
use crate::poll::{Poller, Topic};
pub use answers::is_poll;
use draw::Drawn;
use sent::Tracked;
use typing_lock::TypingLock;
use unsent::Unsent;

/// How long the sidecar may be silent before it is shown as lost. It sends a floor at least every 5 s.
pub const LOST_AFTER_MS: Millis = 8000;

/// How long no key must be pressed before the list is sorted again.
const SORT_AFTER_MS: Millis = 5000;

/// What the view asks of its host, the program that embeds it.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// Sends the request to the sidecar. The response, or an error if none comes, must go to [`View::answer`].
    Send(Request),
    /// Opens this text in the person's own editor. The result goes to [`View::edited`].
    Edit(String),
    /// Hides a popup, because the person has jumped to a pane. A docked view stays.
    Jumped,
    /// Closes the view.
    Close,
}

/// Whether a request waits for git, or for an agent to start or stop, so that a host must not let it hold up the others.
pub fn is_slow(request: &Request) -> bool {
    match request {
        Request::Stop(_) | Request::Diff(_) | Request::Undo(_) | Request::SendFailure(_) => true,
        Request::Halt(halt) => halt.now,
        Request::Hive(hive) => matches!(hive.call, HiveCall::Spawn(_)),
        _ => runs_repository_command(request),
    }
}

/// Whether a request may wait for a repository's `setup`, `check` or `teardown`, which can take many minutes.
pub fn runs_repository_command(request: &Request) -> bool {
    match request {
        Request::Check(_) | Request::Merge(_) => true,
        Request::Hive(hive) => matches!(&hive.call, HiveCall::Spawn(spawn) if spawn.worktree),
        _ => false,
    }
}

/// The interactive floor. The host may use any clock, but must take every `now` from the same one.
#[derive(Default)]
pub struct View {
    /// A line that is always shown above the floor.
    pub banner: Option<&'static str>,
    /// Whether the view is out of sight, in which case it neither animates nor polls.
    pub hidden: bool,
    /// The layout that overrides the config's.
    pub layout: Option<Layout>,
    /// Whether the list fills the screen at any size, as in a sidebar. A key still opens a tab in its place.
    pub list_only: bool,
    /// Whether the host can carry out [`Action::Edit`].
    pub can_edit: bool,
    /// The latest floor, or `None` until one arrives and while the sidecar is lost.
    floor: Option<Floor>,
    /// When the latest floor arrived or the wait for the first began, or `None` while the sidecar is lost.
    updated_at: Option<Millis>,
    list: List,
    /// Whether a floor has arrived since the list was sorted.
    needs_sorting: bool,
    /// When the view was first drawn after it opened or after the last key, since keys carry no time.
    calm_since: Option<Millis>,
    detail: Detail,
    office: Office,
    panel: Option<Panel>,
    /// Whether the view was opened to send one steer, and closes after that.
    steer_only: bool,
    drafts: Drafts,
    /// The latest messages that were sent from this view, oldest first.
    sent_texts: Vec<String>,
    typing_lock: TypingLock,
    poller: Poller,
    unsent: Unsent,
    /// The id and the agent's name of each request whose answer is on its way to the sidecar.
    answers_under_way: Vec<(i64, String)>,
    feedback: Vec<Feedback>,
    /// The sent messages or mail that the feedback is about.
    tracked: Option<Tracked>,
    drawn: Drawn,
}

impl View {
    /// Makes a view that waits for its first floor.
    pub fn new(now: Millis) -> Self {
        Self { updated_at: Some(now), ..Self::default() }
    }

    /// Resets the view, and keeps only its texts, the answers that are on their way, and what the host has set.
    pub fn reopen(&mut self, now: Millis) {
        let Self { drafts, sent_texts, unsent, answers_under_way, layout, list_only, can_edit, .. } =
            std::mem::take(self);
        *self = Self {
            drafts,
            sent_texts,
            unsent,
            answers_under_way,
            layout,
            list_only,
            can_edit,
            ..Self::new(now)
        };
    }

    /// Opens a text box to steer the agent in this pane, and returns the request that finds out its name.
    pub fn steer(&mut self, pane: String) -> Action {
        self.open_panel(Panel::text_box(pane.clone(), Purpose::Steer));
        self.steer_only = true;
        Action::Send(request::Status { target: Some(pane) }.into())
    }

    /// Shows a floor that has just been received.
    pub fn update(&mut self, floor: Floor, now: Millis) {
        let had_selection = self.selected_agent().is_some();
        self.set_floor(floor, had_selection, now);
    }

    /// Applies a change to the floor. Returns false if the view has no floor to change.
    pub fn apply(&mut self, change: Change, now: Millis) -> bool {
        let had_selection = self.selected_agent().is_some();
        let Some(mut floor) = self.floor.take() else { return false };
        change.apply(&mut floor);
        self.set_floor(floor, had_selection, now);
        true
    }

    fn set_floor(&mut self, floor: Floor, had_selection: bool, now: Millis) {
        self.list.flat = self.layout.unwrap_or(floor.style.view) == Layout::Office;
        self.needs_sorting = !self.list.is_empty();
        let replaced = match self.needs_sorting {
            true => self.list.refresh(&floor.agents),
            false => self.list.sort(&floor.agents),
        };
        self.floor = Some(floor);
        self.updated_at = Some(now);
        if (replaced || had_selection && self.selected_agent().is_none()) && self.panel.is_none() {
            self.typing_lock.lock_for_change("The selected agent has left the list");
        }
        self.follow_selection();
        self.withdraw_closed_request();
    }

    /// Sorts the list again, unless the person may be choosing from it.
    fn sort_if_calm(&mut self, now: Millis) {
        let is_calm = now.abs_diff(*self.calm_since.get_or_insert(now)) >= SORT_AFTER_MS;
        let is_busy = self.panel.is_some() || self.detail.focused || !self.list.marked.is_empty();
        let Some(floor) = self.floor.as_ref().filter(|_| self.needs_sorting && is_calm && !is_busy) else {
            return;
        };
        self.needs_sorting = false;
        if self.list.sort(&floor.agents) {
            self.typing_lock.lock_for_change("The selected agent has left the list");
        }
        self.follow_selection();
    }

    /// Has the tabs show the agent that is selected now.
    fn follow_selection(&mut self) {
        if self.detail.follow(self.selected_agent().map(|agent| agent.id)) {
            self.poller.forget(Topic::is_for_tab);
            self.load_comments();
        }
    }

    /// Shows the sidecar as lost at once, without waiting for [`LOST_AFTER_MS`] to pass.
    pub fn mark_lost(&mut self) {
        self.floor = None;
        self.updated_at = None;
        self.poller = Poller::default();
        self.follow_selection();
        if self.tracked.is_some() {
            self.clear_feedback();
        }
    }

    /// Returns the style that came with the floor, or the default if there is no floor.
    pub fn style(&self) -> Style {
        self.floor.as_ref().map(|floor| floor.style).unwrap_or_default()
    }

    /// Whether the agents are drawn as the office, and not as the list.
    pub fn shows_office(&self) -> bool {
        self.layout.unwrap_or(self.style().view) == Layout::Office
    }

    fn agents(&self) -> &[Agent] {
        self.floor.as_ref().map_or(&[], |floor| &floor.agents)
    }

    fn selected_agent(&self) -> Option<&Agent> {
        self.list.selected_agent(self.agents())
    }

    /// Returns the marked agents, or if none is marked the selected one.
    fn chosen_agents(&self) -> Vec<&Agent> {
        match self.list.marked.is_empty() {
            true => Vec::from_iter(self.selected_agent()),
            false => self.agents().iter().filter(|agent| self.list.marked.contains(&agent.id)).collect(),
        }
    }

    /// Changes the list, if there is a floor, and has the tabs follow its selection.
    fn change_list<T>(&mut self, change: impl FnOnce(&mut List, &[Agent]) -> T) -> Option<T> {
        let result = change(&mut self.list, &self.floor.as_ref()?.agents);
        self.follow_selection();
        Some(result)
    }
}
