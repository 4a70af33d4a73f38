//! What the person has selected, and what their keys ask for.

use muxhive_protocol::{Agent, AgentId, Floor, Millis, Request};
use ratatui::text::Line;

use crate::list::{List, Message, inert, message};
use crate::look::{ALARM, QUIET};

/// The sidecar pushes at least every 5 s; after this much silence it counts as lost.
pub const LOST_AFTER: Millis = 8000;

const WAITING: Message = ("Waiting for the sidecar…", "");
const LOST: Message = ("✗ sidecar lost", "Your agents go on. Run `muxhive up` to bring it back; q closes.");

/// A key or a click, as the host read it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Input {
    Char(char),
    Up,
    Down,
    PageUp,
    PageDown,
    Home,
    End,
    Enter,
    Esc,
    /// On this row of the last drawing, from 0.
    Click(usize),
}

/// What the host should do.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// Send this to the sidecar, and pass an error to [`View::fail`].
    Ask(Request),
    Close,
}

enum Feed {
    Waiting { since: Millis },
    Live { floor: Floor, received: Millis },
    Lost,
}

/// Every `now` is read from one clock of the host's choice.
pub struct View {
    feed: Feed,
    selected: usize,
    top: usize,
    failure: Option<String>,
    targets: Vec<Option<AgentId>>,
}

impl View {
    pub fn new(now: Millis) -> Self {
        Self { feed: Feed::Waiting { since: now }, selected: 0, top: 0, failure: None, targets: Vec::new() }
    }

    pub fn update(&mut self, mut floor: Floor, now: Millis) {
        floor.agents.sort_by_key(|agent| agent.state);
        let selected = self.agents().get(self.selected).map(|agent| agent.id);
        let moved_to = floor.agents.iter().position(|agent| Some(agent.id) == selected);
        self.feed = Feed::Live { floor, received: now };
        self.select(moved_to.unwrap_or(self.selected));
    }

    /// The host knows that the sidecar has gone.
    pub fn lose(&mut self) {
        self.feed = Feed::Lost;
    }

    /// Shows why an action failed, until the next key.
    pub fn fail(&mut self, why: String) {
        self.failure = Some(why);
    }

    pub fn input(&mut self, input: Input) -> Option<Action> {
        self.failure = None;
        let page = (self.targets.len() / 2).max(1);
        match input {
            Input::Up | Input::Char('k') => self.select(self.selected.saturating_sub(1)),
            Input::Down | Input::Char('j') => self.select(self.selected + 1),
            Input::PageUp => self.select(self.selected.saturating_sub(page)),
            Input::PageDown => self.select(self.selected + page),
            Input::Home | Input::Char('g') => self.select(0),
            Input::End | Input::Char('G') => self.select(usize::MAX),
            Input::Enter => return self.jump(),
            Input::Click(row) => {
                let id = (*self.targets.get(row)?)?;
                self.selected = self.agents().iter().position(|agent| agent.id == id)?;
                return self.jump();
            }
            Input::Esc | Input::Char('q') => return Some(Action::Close),
            Input::Char(_) => {}
        }
        None
    }

    /// Exactly `rows` lines, none wider than `cols`.
    pub fn draw(&mut self, cols: usize, rows: usize, now: Millis) -> Vec<Line<'static>> {
        if let Feed::Waiting { since } | Feed::Live { received: since, .. } = self.feed
            && now.saturating_sub(since) > LOST_AFTER
        {
            self.lose();
        }
        let drawn = match &self.feed {
            Feed::Waiting { .. } => inert(message(WAITING, QUIET, cols, rows)),
            Feed::Lost => inert(message(LOST, ALARM, cols, rows)),
            Feed::Live { floor, received } => {
                let (elapsed, failure) = (now.saturating_sub(*received), self.failure.as_deref());
                List { floor, selected: self.selected, elapsed, failure, cols, rows }.draw(&mut self.top)
            }
        };
        let lines;
        (lines, self.targets) = drawn.into_iter().take(rows).unzip();
        lines
    }

    fn agents(&self) -> &[Agent] {
        match &self.feed {
            Feed::Live { floor, .. } => &floor.agents,
            Feed::Waiting { .. } | Feed::Lost => &[],
        }
    }

    fn select(&mut self, index: usize) {
        self.selected = index.min(self.agents().len().saturating_sub(1));
    }

    fn jump(&self) -> Option<Action> {
        Some(Action::Ask(Request::Jump { target: self.agents().get(self.selected)?.name.clone() }))
    }
}
